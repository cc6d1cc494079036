//! How near a queue is to its target, between two bounds: nobody knows whether what is in doubt will go.

use super::queues::{Progress, Queue, might_free_anything};
use crate::model::CeilingKey;
use crate::plan::world::World;

pub struct Gauge<'q, 'a> {
    queue: &'q Queue,
    /// If all that is in doubt went.
    hoped: Progress<'a>,
    /// If none of it did; `None` where the total itself leaves something out.
    sure: Option<Progress<'a>>,
}

impl<'q, 'a> Gauge<'q, 'a> {
    pub fn new(
        world: &World<'a>,
        queue: &'q Queue,
        is_partial: bool,
        goes: impl Fn(usize) -> bool,
        is_certain: impl Fn(usize) -> bool,
    ) -> Self {
        let mut hoped = queue.progress(world, &goes);
        if queue.obscured_by(world, &goes).is_some() {
            hoped.done = u64::MAX;
        }
        let sure = (!is_partial).then(|| queue.progress(world, |node| goes(node) && is_certain(node)));
        Self { queue, hoped, sure }
    }

    pub fn add(&mut self, world: &World<'a>, gone: &[usize], is_certain: impl Fn(usize) -> bool) {
        if let Some(sure) = &mut self.sure {
            self.queue.advance(world, sure, gone.iter().copied().filter(|node| is_certain(*node)));
        }
        self.queue.advance(world, &mut self.hoped, gone.iter().copied());
        if self.queue.key == CeilingKey::MinFree && gone.iter().any(|node| might_free_anything(world, *node)) {
            self.hoped.done = u64::MAX;
        }
    }

    /// Whether more has to go, however every doubt turns out.
    pub fn is_short_of(&self, excess: u64) -> bool {
        self.hoped.done < excess
    }

    /// Whether more has to go if the doubts turn out to be holds.
    pub fn may_be_short_of(&self, excess: u64) -> bool {
        self.sure.as_ref().is_none_or(|sure| sure.done < excess)
    }

    /// Whether something in doubt might free any amount.
    pub fn is_boundless(&self) -> bool {
        self.hoped.done == u64::MAX
    }
}
