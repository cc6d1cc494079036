//! When each deletion was last looked at, and which to look at together.

use std::time::{Duration, Instant};

use crate::model::*;

/// How long a reading is fresh.
pub const FRESH: Duration = Duration::from_secs(5);
/// A second look takes at least this many resources along, and walks about this many files at most.
const LOOK_AHEAD: usize = 32;
const LOOK_FILES: u64 = 300_000;

#[derive(Clone, Copy)]
enum Seen {
    Never,
    At(Instant),
    /// It is settled, or its removal is under way.
    PastLooking,
}

pub struct Freshness<'p> {
    plan: &'p Plan,
    seen: Vec<Seen>,
    /// The deletions that a look may take along early, in the order of their steps.
    upcoming: Vec<usize>,
    /// What goes together with each resource, and so has to be looked at with it.
    companions: HashMap<usize, Vec<usize>>,
    passed_since_look: usize,
}

impl<'p> Freshness<'p> {
    pub fn new(plan: &'p Plan, taken: Option<Instant>) -> Self {
        let (mut companions, mut stores) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for edge in &plan.edges {
            if plan.resources[edge.from].goes() && edge.link.holds() && (!edge.orders || edge.link == Link::OwnedBy) {
                companions.entry(edge.to).or_default().push(edge.from);
            }
            stores.extend((edge.link == Link::StoredIn).then_some(edge.to));
        }
        // A store file is not the one to be deleted until its entries have gone.
        let mut upcoming: Vec<_> =
            plan.deletions().map(|(index, _)| index).filter(|index| !stores.contains(index)).collect();
        upcoming.sort_by_key(|index| plan.resources[*index].step());
        let seen = vec![taken.map_or(Seen::Never, Seen::At); plan.resources.len()];
        Self { plan, seen, upcoming, companions, passed_since_look: 0 }
    }

    pub fn is_stale(&self, resource: usize) -> bool {
        match self.seen[resource] {
            Seen::Never => true,
            Seen::At(time) => time.elapsed() >= FRESH,
            Seen::PastLooking => false,
        }
    }

    fn is_pending(&self, resource: usize) -> bool {
        !matches!(self.seen[resource], Seen::PastLooking)
    }

    pub fn saw(&mut self, resource: usize, time: Instant) {
        if self.is_pending(resource) {
            self.seen[resource] = Seen::At(time);
        }
    }

    /// Notes that no look can change what becomes of it.
    pub fn pass(&mut self, resource: usize) {
        self.passed_since_look += usize::from(self.is_pending(resource));
        self.seen[resource] = Seen::PastLooking;
    }

    /// `needed`, and about as much as will be deleted while the look is fresh. Those that are `ready` come first.
    pub fn focus(&mut self, mut needed: Vec<usize>, ready: impl Iterator<Item = usize>) -> Vec<usize> {
        self.upcoming.retain(|resource| !matches!(self.seen[*resource], Seen::PastLooking));
        let most = LOOK_AHEAD.max(4 * std::mem::take(&mut self.passed_since_look));
        let is_stale = |resource: &usize| self.is_stale(*resource);
        let ahead = ready.filter(is_stale).take(most).chain(self.upcoming.iter().copied().filter(is_stale).take(most));
        let (mut files, mut taken) = (0, needed.iter().copied().collect::<HashSet<_>>());
        let fits = |resource: &usize| {
            files += self.plan.resources[*resource].removal().map_or(0, |removal| removal.entries);
            files <= LOOK_FILES
        };
        needed.extend(ahead.filter(|resource| taken.insert(*resource)).take_while(fits));
        let mut next = 0;
        while let Some(companions) = needed.get(next).map(|resource| self.companions.get(resource)) {
            next += 1;
            needed.extend(
                companions.into_iter().flatten().filter(|other| self.is_pending(**other) && taken.insert(**other)),
            );
        }
        needed
    }
}
