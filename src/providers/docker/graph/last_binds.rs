//! What stands in for an engine that does not answer: the binds that earlier applies saw.

use std::collections::BTreeMap;

use crate::model::{Answered, NodeId, Pending, Reading, Text};
use crate::plan::Item;
use crate::providers::docker::keys::CONTAINER;
use crate::providers::docker::readings::ask;
use crate::providers::draft::Draft;

/// Adds a holder for each container that had a path mounted. Unknown if the state cannot be read;
/// `None` if no engine was ever seen.
pub fn add(draft: &mut Draft) -> Result<Reading<Option<Vec<NodeId>>>, Pending> {
    let engines = match draft.context.asker.ask(ask::LastBinds {}).answered()? {
        Reading::Known(engines) => engines,
        Reading::Unknown(cause) => return Ok(Reading::Unknown(cause)),
    };
    let mut holders: BTreeMap<&Text, NodeId> = BTreeMap::new();
    for (container, source) in engines.values().flatten() {
        let holder = *holders.entry(container).or_insert_with(|| {
            let name = format!("{container} (as last seen)").into();
            draft.graph.add(
                Item {
                    kind: CONTAINER,
                    name,
                    parent: None,
                    life: None,
                },
                [],
            )
        });
        draft
            .paths
            .mounts
            .entry(source.clone())
            .or_default()
            .push(holder);
    }
    Ok(Reading::Known(
        (!engines.is_empty()).then(|| holders.into_values().collect()),
    ))
}
