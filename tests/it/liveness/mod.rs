//! What is alive stays, however old it is, and so does what could not be asked.

mod conditions;
mod due_for;
mod git;
mod lists;
mod probes;
mod processes;

use crate::harness::World;
use crate::paths::JOBS;

const GOES: &str = "delete expired";
const LIVE: &str = "keep live";
const FAILED: &str = "unknown probe-failed";

/// Gives [`JOBS`] these conditions, and `more` after them.
fn keep_if(world: &World, conditions: &str, more: &str) {
    world.policy(&format!("{JOBS}keep_if = [{conditions}]\n{more}"));
}

/// Plans, and checks the decision for each of these jobs and the exit code that follows from them.
#[track_caller]
fn expect(world: &World, decisions: &[(&str, &str)]) {
    let is_complete = decisions
        .iter()
        .all(|(_, decision)| !decision.starts_with("unknown"));
    let plan = world.plan("", if is_complete { 0 } else { 3 });
    for (job, decision) in decisions {
        plan.says(&format!("jobs/{job}"), decision);
    }
}
