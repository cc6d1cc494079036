//! What every stage may read, and none can change.

use jiff::tz::TimeZone;

use super::graph::{Claim, Graph};
use super::kinds::{Fit, Kinds};
use super::selection::{Name, Selection};
use crate::model::{NodeId, RuleId, Time};
use crate::policy::{Policy, Rule};

#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub policy: &'a Policy,
    pub selection: &'a Selection,
    pub graph: &'a Graph,
    pub kinds: &'a dyn Kinds,
    pub now: Time,
    pub zone: &'a TimeZone,
}

impl<'a> Input<'a> {
    pub(super) fn rule(self, claim: &Claim) -> &'a Rule {
        self.policy.rule(claim.rule)
    }

    /// The rules whose floors and ceilings this run works out.
    pub(super) fn weighed_rules(self) -> impl Iterator<Item = (RuleId, &'a Rule)> {
        self.policy
            .each_rule()
            .filter(move |(_, rule)| self.selection.weighs_groups() && !rule.is_off())
    }

    /// What `why` means by a name: the resources that it fits best. A path and a Docker name fit
    /// equally well.
    pub fn subjects(self, name: &Name) -> Vec<NodeId> {
        let fits = self.fits(name);
        let Some(best) = fits.iter().map(|(fit, _)| *fit).min() else {
            return Vec::new();
        };
        let nodes = fits
            .into_iter()
            .filter(|(fit, _)| *fit <= best.max(Fit::Name))
            .map(|(_, node)| node);
        // Of several folders around a path, the innermost tells its decision.
        if best == Fit::Inside {
            nodes.max().into_iter().collect()
        } else {
            nodes.collect()
        }
    }

    /// The resources that `name` fits, each with how well.
    pub(super) fn fits(self, name: &Name) -> Vec<(Fit, NodeId)> {
        self.graph
            .nodes()
            .filter_map(|node| Some((self.kinds.fit(node, name)?, node)))
            .collect()
    }
}
