//! The items of one place or part, with all that has been read about them.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use super::parts::split;
use super::readings::Memory;
use super::{Item, User};
use crate::model::{HashMap, HashSet, Reading, RuleId, Unknown};
use crate::policy::Captures;
use crate::providers::draft::Draft;
use crate::providers::images::{Holder, Usage};

/// The items of one part, or of a place that has no parts.
pub struct Shelf<'a> {
    pub place: Arc<String>,
    /// Empty for a whole place.
    pub part: String,
    pub rules: BTreeSet<RuleId>,
    pub items: Vec<&'a Item>,
    /// What may stand before an item's name.
    pub hosts: &'a [String],
    /// Each with the name, id or thing that it is of.
    pub uses: Vec<(String, Use<'a>)>,
    /// What could be read of its users.
    pub usages: Vec<(&'a User, &'a Usage)>,
    /// `None` if its provider's kinds need none.
    pub memory: Option<Reading<&'a Memory>>,
    /// Why something may use its items, although `uses` does not say so.
    pub doubt: Option<Unknown>,
    /// In a second look: the ids that the plan deletes only because others go. Those may have gone by now.
    pub following: Vec<String>,
}

/// An object of a cluster or an engine that uses an item.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub user: &'a User,
    pub holder: &'a Holder,
}

impl Display for Use<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {}", self.holder.name, self.user)
    }
}

/// Gives each shelf the uses of its items, or the reason why those are not known.
pub fn hand_out_uses<'a>(
    draft: &mut Draft,
    rules: &BTreeSet<RuleId>,
    users: &[(&'a User, Reading<&'a Usage>)],
    shelves: &mut [Shelf<'a>],
) {
    let (mut usages, mut doubt) = (Vec::new(), None);
    for (user, usage) in users {
        match usage {
            Reading::Known(usage) => usages.push((*user, *usage)),
            Reading::Unknown(cause) => {
                for rule in rules {
                    draft.add_source(user.to_string().into(), *rule, cause, Captures::new());
                }
                doubt.get_or_insert(
                    cause
                        .doubt
                        .because(format_args!("{user} may use it: {cause}")),
                );
            }
        }
    }
    let all = || {
        usages
            .iter()
            .flat_map(|&(user, it)| it.holders.iter().map(move |holder| Use { user, holder }))
    };
    let mut by_part: HashMap<&str, Vec<(String, Use)>> = HashMap::default();
    for it in all() {
        for key in &it.holder.images {
            by_part
                .entry(split(key).0)
                .or_default()
                .push((key.clone(), it));
        }
    }
    let in_pieces: Vec<Use> = all().filter(|it| it.holder.has_pieces()).collect();
    for shelf in shelves {
        shelf.uses = by_part.remove(&shelf.part[..]).unwrap_or_default();
        for it in &in_pieces {
            shelf.uses.extend(
                it.holder
                    .guesses(&shelf.part)
                    .into_iter()
                    .map(|key| (key, *it)),
            );
        }
        (shelf.usages, shelf.doubt) = (usages.clone(), doubt.clone());
    }
}

impl<'a> Shelf<'a> {
    /// All that its items go by.
    pub fn keys(&self) -> HashSet<&'a str> {
        self.items.iter().flat_map(|item| item.keys(true)).collect()
    }

    pub fn owed(&self) -> impl Iterator<Item = (&'a String, &'a Vec<String>)> + use<'a> {
        let memory = match self.memory {
            Some(Reading::Known(memory)) => Some(memory),
            Some(Reading::Unknown(_)) | None => None,
        };
        memory.into_iter().flat_map(|it| &it.sightings.owed)
    }

    /// Adds the items that were looked up, unless it has them under another name.
    pub fn take_in(&mut self, found: Vec<Reading<&'a Vec<Item>>>) {
        let mut known = if found.is_empty() {
            HashSet::default()
        } else {
            self.keys()
        };
        for reading in found {
            match reading {
                Reading::Known(items) => self
                    .items
                    .extend(items.iter().filter(|it| known.insert(&it.id))),
                Reading::Unknown(cause) => self.doubt = self.doubt.take().or(Some(cause)),
            }
        }
    }
}
