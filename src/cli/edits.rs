//! For `-v`: each planned edit of a JSON store, as a diff.

use super::console::Console;
use crate::model::*;
use crate::providers::records::{self, Planned};
use crate::render::{coloured_diff, diff};

pub fn show(console: &Console, plan: &Plan) {
    // The entries of each store, with the stores in the order of the plan.
    let mut stores = Vec::<Vec<Planned>>::new();
    let mut places = HashMap::default();
    for entry in plan.deletions().filter_map(|(_, resource)| resource.removal()?.entry.as_ref()) {
        let place = *places.entry(&entry.store).or_insert_with(|| {
            stores.push(Vec::new());
            stores.len() - 1
        });
        stores[place].push((entry, false));
    }
    for preview in stores.iter().filter_map(|entries| records::preview(entries)) {
        match preview {
            Ok((file, before, after)) => {
                let name = file.to_string();
                let edit = diff([&name, &name], [&before, &after]);
                console.print(&format!("\n{}", coloured_diff(&edit)));
            }
            Err(why) => console.warn(format_args!("cannot show the edit: {why}")),
        }
    }
}
