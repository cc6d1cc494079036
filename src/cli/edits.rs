//! For `-v`: each planned edit of a JSON store, as a diff.

use super::console::Console;
use crate::model::*;
use crate::providers::records::{self, Planned};
use crate::render::{coloured_diff, diff};

pub fn show(console: &Console, plan: &Plan) {
    let (mut stores, mut places) = (Vec::<Vec<Planned>>::new(), HashMap::default());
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
                console.print(&format!("\n{}", coloured_diff(&diff([&file.to_string(); 2], [&before, &after]))))
            }
            Err(why) => console.warn(format_args!("cannot show the edit: {why}")),
        }
    }
}
