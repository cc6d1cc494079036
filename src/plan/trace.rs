//! Tracing: whatever stays holds what it needs, transitively. A cycle that nothing holds is not reached.

use std::collections::VecDeque;

use super::world::{Node, World};
use crate::model::Link;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Goes,
    /// For a reason of its own, or because `through` holds it.
    Stays {
        through: Option<(u32, Link)>,
    },
    /// It would go but for a doubt, its own or that of `through`.
    Unknown {
        through: Option<(u32, Link)>,
    },
}

/// Marks `roots` and all that they hold, among what still goes. Breadth first, so chains are as short as can be.
pub fn spread(
    world: &World,
    fates: &mut [Fate],
    roots: impl IntoIterator<Item = usize>,
    fate: fn(Option<(u32, Link)>) -> Fate,
) {
    let mut queue: VecDeque<_> = roots.into_iter().filter(|&root| fates[root] == Fate::Goes).collect();
    queue.iter().for_each(|&root| fates[root] = fate(None));
    while let Some(holder) = queue.pop_front() {
        for (node, link) in world.held_by(holder) {
            if fates[node] == Fate::Goes {
                fates[node] = fate(Some((holder as u32, link)));
                queue.push_back(node);
            }
        }
    }
}

pub fn nodes_that(world: &World, is: impl Fn(&Node) -> bool) -> impl Iterator<Item = usize> {
    (0..world.nodes.len()).filter(move |&node| is(&world.nodes[node]))
}

/// What goes if just these nodes stay for reasons of their own.
pub fn from_roots(world: &World, is_root: impl Fn(&Node) -> bool) -> Vec<Fate> {
    let mut fates = vec![Fate::Goes; world.nodes.len()];
    spread(world, &mut fates, nodes_that(world, is_root), |through| Fate::Stays { through });
    fates
}

/// What is sure to stay comes first, so that only what might otherwise be deleted is unknown.
pub fn decide(world: &World) -> Vec<Fate> {
    let mut fates = from_roots(world, |node| !node.is_loose() || !node.selected);
    spread(world, &mut fates, nodes_that(world, |node| node.doubt.is_some()), |through| Fate::Unknown { through });
    fates
}
