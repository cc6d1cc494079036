//! What lapse does for a provider that has only the public API, so that the provider only lists and removes.
//!
//! [`Added`] wraps it. The wrapper reads the keys that select (`names`, `labels` and so on), puts the listed
//! items in the graph, and tells the planner their facts. The provider's reads are stored as readings, like
//! those of the built-in providers. That is why a snapshot, or a policy's test, can answer in its stead.

mod gather;
mod given;
mod graph;
mod in_parts;
pub mod io;
mod item;
mod memory;
mod nodes;
mod other_hosts;
mod parts;
mod permit;
mod readings;
mod selectors;
mod shelf;
mod sizes;
mod users;

use std::collections::BTreeMap;
use std::fmt;

pub use gather::Gathering;
pub use given::Given;
pub use item::{Facts, Item};
pub use nodes::Nodes;
pub use parts::{Failure, Parts};
pub use permit::Permit;
pub use readings::{Answer, Question, redact};
#[cfg(feature = "kubernetes")]
pub use users::ClusterUser;
pub use users::{User, Users};

use self::selectors::Selectors;
use super::inspection::Wanted;
use super::{Inspection, Listing, Moment, Permits, Provider, Removed, Setting};
use crate::model::RuleId;
use crate::policy::{Description, Part, Shape};

pub struct Added {
    provider: Box<dyn Provider>,
    rules: BTreeMap<RuleId, Selectors>,
    /// All that its tables and rules name.
    pub users: Vec<User>,
}

impl Added {
    pub fn new(provider: Box<dyn Provider>) -> Self {
        Self {
            provider,
            rules: BTreeMap::new(),
            users: Vec::new(),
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
        let description = self.describe();
        match &mut setting.0 {
            Part::Rule(head, table, scope) => {
                let mut kinds = description.items.iter();
                let kind = kinds.find(|it| it.kind() == head.kind.resource);
                let (selectors, own) = Selectors::read(kind.expect("it is its rule"), *head, table);
                **scope = Some(own);
                self.rules.insert(head.id, selectors);
            }
            Part::Table(key, field) => {
                let own = description.tables.iter().find(|it| it.name == *key);
                let Some(Shape::Named(keys)) = own.map(|it| it.shape) else {
                    return;
                };
                if !field.value.get_ref().is_table() {
                    let help = format!("write [{key}.NAME] above its keys");
                    return field.misplaced("this needs a name and a table of its own", help);
                }
                field.table(keys);
            }
            Part::Condition(..) | Part::Owned(..) | Part::TableAfterRules(..) => return,
        }
        self.provider.configure(setting);
        self.users.append(setting.1.get_mut());
    }

    fn list<'a>(&'a self, listing: &mut Listing<'a>) {
        if !self.rules.is_empty() {
            listing.added = Some(Gathering::new(self, listing.is_pending));
            self.provider.list(listing);
            if let Some(gathering) = listing.added.take().filter(|_| !listing.is_pending) {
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
