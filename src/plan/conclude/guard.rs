//! `[guard]`'s limits on a whole plan.

use crate::model::{Resource, counted};
use crate::plan::input::Input;
use crate::policy::{Guard, show_bytes};

pub fn refusal(input: Input, resources: &[Resource]) -> Option<String> {
    if input.selection.ignore_limits {
        return None;
    }
    let Guard {
        max_deletes,
        max_bytes,
        ..
    } = input.policy.guard;
    let going = || resources.iter().filter(|resource| resource.goes());
    let too_many = max_deletes.and_then(|most| {
        let count = going().count();
        (count as u64 > most).then(|| {
            format!(
                "the plan has {}, and [guard] max_deletes is {most}",
                counted(count, "deletion")
            )
        })
    });
    let too_large = max_bytes.and_then(|most| {
        let bytes: u64 = going().filter_map(|resource| resource.bytes).sum();
        (bytes > most).then(|| {
            format!(
                "the plan deletes {}, and [guard] max_bytes is {}",
                show_bytes(bytes),
                show_bytes(most)
            )
        })
    });
    too_many
        .or(too_large)
        .map(|why| why + "; pass --ignore-limits to go on")
}
