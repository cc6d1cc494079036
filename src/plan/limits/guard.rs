//! `[guard]`'s limits on a whole run.

use crate::model::{Spent, counted, show_bytes};
use crate::plan::input::Input;

/// `spent` includes the plan's own deletions.
pub fn refusal(input: Input, spent: &Spent) -> Option<String> {
    let Input {
        policy, selection, ..
    } = input;
    let guard = &policy.guard;
    let subject = if selection.spent.deletions == 0 {
        "plan"
    } else {
        "run"
    };
    let excess = if selection.ignore_limits {
        return None;
    } else if let Some(most) = guard.max_deletes.filter(|most| spent.deletions > *most) {
        let deletions = counted(spent.deletions as usize, "deletion");
        format!("has {deletions}, and [guard] max_deletes is {most}")
    } else {
        let most = guard.max_bytes.filter(|most| spent.bytes > *most)?;
        format!(
            "deletes {}, and [guard] max_bytes is {}",
            show_bytes(spent.bytes),
            show_bytes(most)
        )
    };
    Some(format!(
        "the {subject} {excess}; pass --ignore-limits to go on"
    ))
}
