//! One resource, as an added provider lists it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::policy::ItemKind;

/// What lapse has to know of every resource. No fact has a default, since a guess could delete.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Tells it from every other in its place, also from a later one with the same name. Another place may
    /// have the same id.
    pub id: String,
    /// Any text that changes when the resource does. One that has changed since the plan stays.
    pub version: String,
    /// When it was last made, changed or used. Its age counts from then. With `None` it is unknown to
    /// every rule that needs an age.
    pub used: Option<Timestamp>,
    /// What deleting it frees; `None` if it takes no space. If its size cannot be read, fail the listing.
    pub bytes: Option<u64>,
    /// How it is alive, such as `running`. What is alive stays.
    pub alive: Option<String>,
}

/// One resource in a listing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct Item {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) id: String,
    pub(super) version: String,
    pub(super) used: Option<Time>,
    pub(super) bytes: Option<u64>,
    pub(super) alive: Option<String>,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) values: BTreeMap<String, String>,
    pub(super) uses: Vec<String>,
    pub(super) follows: Option<String>,
    pub(super) thing: Option<String>,
    pub(super) shares: Vec<(String, u64)>,
    /// In a policy's test: it is only in this rule's place.
    #[serde(skip)]
    pub(super) only_for: Option<crate::model::RuleId>,
}

impl Item {
    /// `name` is what plans show, and what `names` matches. `exclude`, `protect` and `why` match the id too.
    pub fn new(kind: &ItemKind, name: impl Into<String>, facts: Facts) -> Self {
        let Facts {
            id,
            version,
            used,
            bytes,
            alive,
        } = facts;
        Self {
            kind: kind.word().into(),
            name: name.into(),
            id,
            version,
            used: used.map(Time::from),
            bytes,
            alive,
            labels: BTreeMap::new(),
            values: BTreeMap::new(),
            uses: Vec::new(),
            follows: None,
            thing: None,
            shares: Vec::new(),
            only_for: None,
        }
    }

    /// Adds a label. A rule selects by it with `labels`, and its templates have it as `{label.KEY}`. A snapshot
    /// has its value only if the policy names it. The labels `lapse.keep` and `lapse.keep-until` protect the item.
    pub fn label(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Gives one of [its kind's placeholders](ItemKind::placeholders) a value. Snapshots have it.
    pub fn value(mut self, placeholder: &str, value: impl Into<String>) -> Self {
        self.values.insert(placeholder.into(), value.into());
        self
    }

    /// Says that it is one name for `thing`, as a tag is for an image, so that deleting it deletes every other. Those all
    /// go together or not at all, and count as one. Other items may use or follow the thing in place of an id.
    pub fn name_for(mut self, thing: impl Into<String>) -> Self {
        self.thing = Some(thing.into());
        self
    }

    /// Says that it is only about the item with this id, as a signature is. No rule matches it. It goes after that
    /// item, and never without it.
    pub fn follows(mut self, id: impl Into<String>) -> Self {
        self.follows = Some(id.into());
        self
    }

    /// Says that it also has these bytes, which others in its place may have under the same `id`. They count as freed
    /// once all those go.
    pub fn shares(mut self, id: impl Into<String>, bytes: u64) -> Self {
        self.shares.push((id.into(), bytes));
        self
    }

    /// Says that it needs the item with this id: that of its own place, or else those of the provider's other places.
    /// That item stays for as long as this one does, and if both go, this one goes first.
    pub fn uses(mut self, id: impl Into<String>) -> Self {
        self.uses.push(id.into());
        self
    }

    /// All by which another item or a user can mean it. Only in a part does a name tell it from all others.
    pub(super) fn keys(&self, with_name: bool) -> impl Iterator<Item = &str> {
        let keys = [
            Some(&self.id),
            self.thing.as_ref(),
            with_name.then_some(&self.name),
        ];
        keys.into_iter().flatten().map(String::as_str)
    }

    pub(super) fn thing_or_id(&self) -> &str {
        self.thing.as_ref().unwrap_or(&self.id)
    }

    /// As it was given to [`Self::new`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// As in [`Facts::version`].
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Its labels.
    pub fn labels(&self) -> &BTreeMap<String, String> {
        &self.labels
    }

    /// As in [`Facts::id`].
    pub fn id(&self) -> &str {
        &self.id
    }
}
