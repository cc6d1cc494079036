//! Ceilings: each takes the oldest that can really go, and no more than it needs.

mod gauge;
mod queues;
mod report;
mod taking;

pub use queues::Queue;
pub use report::report;

use self::taking::Taking;
use super::world::{Want, World};

/// What is `unprobed` may yet be held, and is never probed if the selection leaves it out.
pub fn meet(world: &mut World, unprobed: impl Iterator<Item = usize>) -> Vec<Queue> {
    let queues = if world.selection.weighs_groups() { queues::all(world) } else { Vec::new() };
    if queues.is_empty() {
        return queues;
    }
    let mut taking = Taking::new(world, unprobed);
    // A later queue can free what an earlier one had to pass over.
    while (0..queues.len()).filter(|at| taking.take(world, &queues[*at..])).count() > 0 {
        taking.first_pass = false;
    }
    // What a ceiling could neither measure nor place might be due, for all anyone knows.
    for node in world.nodes.iter_mut().filter(|node| node.want == Want::Spare && node.doubt.is_some()) {
        if node.claims.iter().any(|claim| claim.reached) {
            node.evict();
        }
    }
    queues
}
