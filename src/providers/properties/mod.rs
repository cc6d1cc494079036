//! The planner's promises, on generated hosts and policies of paths, records and Docker objects.
//! `PROPTEST_CASES` runs more of them.

mod host;
mod promises;
mod rare;
mod sketch;
mod verified;

use std::collections::BTreeSet;

use crate::model::{Plan, Text};

fn deleted(plan: &Plan) -> BTreeSet<Text> {
    plan.deletions()
        .map(|(_, resource)| resource.name().clone())
        .collect()
}
