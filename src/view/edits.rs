//! For `-v`: each planned edit of a JSON store, as a diff.

use super::Page;
use crate::model::{HashMap, WarningCode};
use crate::providers;
use crate::providers::records::io::{Planned, preview};
use crate::render::{coloured_diff, diff};
use crate::{Error, Lapse};

/// Each planned edit of a JSON store on this host, as a diff.
pub fn edits(lapse: &Lapse, whole: &crate::Plan) -> Result<Page, Error> {
    let (plan, tickets, session) = (whole.own(), &whole.tickets, lapse.session()?);
    let mut page = Page::default();
    // The entries of each store, with the stores in the order of the plan.
    let mut stores = Vec::<Vec<Planned>>::new();
    let mut places = HashMap::default();
    for (index, _) in plan.deletions() {
        let Some(providers::Ticket::Record(entry)) = tickets.get(&index) else {
            continue;
        };
        let place = *places.entry(&entry.store).or_insert_with(|| {
            stores.push(Vec::new());
            stores.len() - 1
        });
        stores[place].push((entry, false));
    }
    for edit in stores
        .iter()
        .filter_map(|entries| preview(&session.world.local, entries))
    {
        match edit {
            Ok((file, before, after)) => {
                let name = file.to_string();
                let edit = diff([&name, &name], [&before, &after]);
                page.text += &format!("\n{}", coloured_diff(&edit));
            }
            Err(why) => page.warnings.push(
                WarningCode::NotShown
                    .says(format_args!("cannot show the edit: {why}"))
                    .help("plan again once the store can be read"),
            ),
        }
    }
    page.warnings.retain(|it| session.rulebook.policy.gives(it));
    Ok(page)
}
