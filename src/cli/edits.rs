//! For `-v`: each planned edit of a JSON store, as a diff.

use super::console::Console;
use crate::kinds;
use crate::kinds::Tickets;
use crate::kinds::records::io::{Planned, preview};
use crate::model::{HashMap, Plan, WarningCode};
use crate::render::{coloured_diff, diff};

pub fn show(console: &Console, plan: &Plan, tickets: &Tickets) {
    // The entries of each store, with the stores in the order of the plan.
    let mut stores = Vec::<Vec<Planned>>::new();
    let mut places = HashMap::default();
    for (index, _) in plan.deletions() {
        let Some(kinds::Ticket::Records(entry)) = tickets.get(&index) else {
            continue;
        };
        let place = *places.entry(&entry.store).or_insert_with(|| {
            stores.push(Vec::new());
            stores.len() - 1
        });
        stores[place].push((entry, false));
    }
    for edit in stores.iter().filter_map(|entries| preview(entries)) {
        match edit {
            Ok((file, before, after)) => {
                let name = file.to_string();
                let edit = diff([&name, &name], [&before, &after]);
                console.print(&format!("\n{}", coloured_diff(&edit)));
            }
            Err(why) => console.warn(
                &WarningCode::NotShown
                    .says(format_args!("cannot show the edit: {why}"))
                    .help("plan again once the store can be read"),
            ),
        }
    }
}
