//! All the findings so far, indexed for looking up what holds what.

use super::findings::{Dependency, Findings, Hold};
use crate::model::{NodeId, Unknown, Warning};

pub struct Obstacles {
    /// Its links are sorted by where they start.
    findings: Findings,
    /// The links that hold, sorted by where they end.
    by_end: Vec<Dependency>,
}

impl Obstacles {
    pub fn new(parts: impl IntoIterator<Item = Findings>) -> Self {
        let none = Self {
            findings: Findings::default(),
            by_end: Vec::new(),
        };
        parts.into_iter().fold(none, Self::with)
    }

    pub fn with(mut self, more: Findings) -> Self {
        let has_new_links = !more.links.is_empty();
        self.findings.extend(more);
        if has_new_links {
            self.findings.links.sort();
            self.findings.links.dedup();
            self.by_end = self.holding_links().collect();
            self.by_end.sort_by_key(|dependency| dependency.to);
        }
        self
    }

    pub fn hold(&self, node: NodeId) -> Option<&Hold> {
        self.findings.holds.get(&node)
    }

    pub fn has_hold(&self, node: NodeId) -> bool {
        self.hold(node).is_some()
    }

    pub fn doubt(&self, node: NodeId) -> Option<&Unknown> {
        self.findings.doubts.get(&node)
    }

    pub fn has_doubt(&self, node: NodeId) -> bool {
        self.doubt(node).is_some()
    }

    /// What has been inspected, and has neither a hold nor a doubt of its own.
    pub fn clear(&self) -> impl Iterator<Item = NodeId> {
        let inspected = self.findings.inspected.iter().copied();
        inspected.filter(|node| !self.has_hold(*node) && !self.has_doubt(*node))
    }

    pub fn links(&self) -> &[Dependency] {
        &self.findings.links
    }

    pub fn holding_links(&self) -> impl Iterator<Item = Dependency> {
        self.links()
            .iter()
            .copied()
            .filter(|dependency| dependency.link.holds())
    }

    /// The links by which `holder` holds others.
    pub fn held_by(&self, holder: NodeId) -> impl Iterator<Item = Dependency> {
        let first = self
            .links()
            .partition_point(|dependency| dependency.from < holder);
        let from_holder = self.links()[first..]
            .iter()
            .take_while(move |dependency| dependency.from == holder);
        from_holder
            .copied()
            .filter(|dependency| dependency.link.holds())
    }

    /// The links by which others hold `node`.
    pub fn holders(&self, node: NodeId) -> impl Iterator<Item = Dependency> {
        let first = self
            .by_end
            .partition_point(|dependency| dependency.to < node);
        self.by_end[first..]
            .iter()
            .copied()
            .take_while(move |dependency| dependency.to == node)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.findings.warnings.iter()
    }
}
