//! What lapse does for a provider that a program has added, so that the provider only lists and removes.
//!
//! [`Added`] wraps it. The wrapper reads the keys that select (`names`, `labels` and so on), puts the listed
//! items in the graph, and tells the planner their facts. The provider's reads are stored as readings, like
//! those of the built-in providers. That is why a snapshot, or a policy's test, can answer in its stead.

mod graph;
mod item;
mod readings;
mod selectors;

use std::collections::BTreeMap;
use std::fmt;

pub use graph::{Gathering, Nodes};
pub use item::{Facts, Item};
pub use readings::{Answer, Given, Question, redact};

use self::selectors::Selectors;
use super::inspection::Wanted;
use super::{Inspection, Listing, Moment, Permits, Provider, Removed, Setting};
use crate::model::RuleId;
use crate::policy::{Description, Part};

pub struct Added {
    provider: Box<dyn Provider>,
    rules: BTreeMap<RuleId, Selectors>,
}

impl Added {
    pub fn new(provider: Box<dyn Provider>) -> Self {
        Self {
            provider,
            rules: BTreeMap::new(),
        }
    }
}

impl fmt::Debug for Added {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rules.fmt(f)
    }
}

impl Provider for Added {
    fn describe(&self) -> Description {
        self.provider.describe()
    }

    fn configure(&mut self, setting: &mut Setting) {
        if let Part::Rule(head, table, scope) = &mut setting.0 {
            let selectors = Selectors::read(*head, table);
            **scope = Some(selectors.scope(*head, table));
            self.rules.insert(head.id, selectors);
            self.provider.configure(setting);
        }
    }

    fn list<'a>(&'a self, listing: &mut Listing<'a>) {
        if !self.rules.is_empty() {
            listing.added = Some(graph::Gathering::new(self));
            self.provider.list(listing);
            if let Some(gathering) = listing.added.take() {
                gathering.finish(listing);
            }
        }
    }

    fn inspect(&self, it: &mut Inspection) {
        it.view.found.added.tell(&self.rules, it);
        if matches!(it.wanted, Wanted::Holds(..)) {
            self.provider.inspect(it);
        }
    }

    fn remove(&self, permits: Permits) -> Removed {
        self.provider.remove(permits)
    }

    fn remember(&self, moment: &mut Moment) {
        if !self.rules.is_empty() {
            self.provider.remember(moment);
        }
    }
}
