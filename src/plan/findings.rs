//! What has been found out about resources that may keep them.

use std::collections::BTreeSet;

use crate::model::{HashMap, Keeping, Link, NodeId, Reading, Text, Time, Unknown, Warning};
use crate::policy::keeping_mark;

#[derive(Clone, Default)]
pub struct Findings {
    pub(super) holds: HashMap<NodeId, Hold>,
    pub(super) doubts: HashMap<NodeId, Unknown>,
    pub(super) links: Vec<Dependency>,
    /// What a provider has said of a link, such as the field that makes it.
    pub(super) explanations: HashMap<(NodeId, NodeId, Link), String>,
    pub(super) warnings: BTreeSet<Warning>,
    /// The resources whose kinds have been asked what holds them.
    pub(super) inspected: Vec<NodeId>,
}

/// What keeps a resource, whatever becomes of the rest of the graph.
#[derive(Clone, Debug)]
pub struct Hold {
    pub reason: Keeping,
    pub detail: String,
    /// The names of holders that are no resources, such as a process or a marker file.
    pub by: Vec<Text>,
    /// What would lift it, where a key of the policy can.
    pub remedy: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    pub from: NodeId,
    pub to: NodeId,
    pub link: Link,
}

impl Hold {
    pub fn new(reason: Keeping, detail: impl Into<String>) -> Self {
        Self {
            reason,
            detail: detail.into(),
            by: Vec::new(),
            remedy: None,
        }
    }

    /// That of the label `lapse.keep` or `lapse.keep-until`.
    pub fn of_labels<'l>(
        labels: impl IntoIterator<Item = (&'l String, &'l String)>,
        now: Time,
    ) -> Reading<Option<Self>> {
        let hold = |mark| Self::new(Keeping::Protected, format!("labelled {mark}"));
        keeping_mark(labels, now).map(|mark| mark.map(hold)).into()
    }

    pub fn by(mut self, holder: impl Into<Text>) -> Self {
        self.by.push(holder.into());
        self
    }
}

impl Findings {
    /// Of several holds, the plan reports the first protection, or else the first hold.
    pub fn hold(&mut self, node: NodeId, hold: Hold) {
        let is_protection = |hold: &Hold| hold.reason == Keeping::Protected;
        if self
            .holds
            .get(&node)
            .is_none_or(|earlier| is_protection(&hold) && !is_protection(earlier))
        {
            self.holds.insert(node, hold);
        }
    }

    /// Notes that something which might keep `node` could not be read. The first cause is the one
    /// reported.
    pub fn mark_unknown(&mut self, node: NodeId, cause: Unknown) {
        self.doubts.entry(node).or_insert(cause);
    }

    /// Notes the hold that a reading found, or that the reading failed.
    pub fn note(&mut self, node: NodeId, reading: Reading<Option<Hold>>) {
        match reading {
            Reading::Known(Some(hold)) => self.hold(node, hold),
            Reading::Known(None) => {}
            Reading::Unknown(cause) => self.mark_unknown(node, cause),
        }
    }

    pub fn link(&mut self, from: NodeId, to: NodeId, link: Link) {
        if from != to {
            self.links.push(Dependency { from, to, link });
        }
    }

    /// As [`Self::link`], with words for `why`. Of several explanations, the first stands.
    pub fn link_explained(
        &mut self,
        from: NodeId,
        to: NodeId,
        link: Link,
        how: impl FnOnce() -> String,
    ) {
        if let std::collections::hash_map::Entry::Vacant(entry) =
            self.explanations.entry((from, to, link))
        {
            entry.insert(how());
            self.link(from, to, link);
        }
    }

    pub fn warn(&mut self, warning: Warning) {
        self.warnings.insert(warning);
    }

    pub(super) fn extend(&mut self, later: Self) {
        for (node, hold) in later.holds {
            self.hold(node, hold);
        }
        for (node, cause) in later.doubts {
            self.mark_unknown(node, cause);
        }
        self.links.extend(later.links);
        self.warnings.extend(later.warnings);
        self.inspected.extend(later.inspected);
    }
}
