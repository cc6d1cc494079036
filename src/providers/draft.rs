//! The graph while the providers add to it, and once they have.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::described::{DescribedHost, Told};
use super::inventory::{Ask, Asker};
use super::names::Names;
use crate::model::sources::{Gaps, Sources};
use crate::model::{Asked, Doubt, HashMap, NodeId, RuleId, SOURCE, Text, Time, Unknown, Warning};
use crate::plan::{Claim, Graph, Item, Kinds, Role, Said, Selection};
use crate::policy::{Captures, Policy, Probed, Rule};
use crate::providers::files;

/// What one planning is about.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policy: &'a Policy,
    pub selection: &'a Selection,
    pub asker: &'a Asker<'a>,
    pub now: Time,
    pub zone: &'a TimeZone,
    /// Set in a policy's test.
    pub described: Option<&'a DescribedHost>,
}

pub struct Draft<'a> {
    pub context: Context<'a>,
    pub graph: Graph,
    pub names: Names,
    /// Each provider lists here the sources that it has declared, once it has read them.
    pub sources: Sources,
    /// What other providers have to say about paths, which `files` reads when its turn comes.
    pub paths: files::Pointers<'a>,
    /// What stands in the plan for each source that could not be read.
    stand_ins: HashMap<Text, NodeId>,
    /// What is known of each unread source for `--where`, by its claims' `origin`.
    source_values: Vec<Captures>,
    late_claims: Vec<Claim>,
}

/// The finished graph.
#[derive(Clone, Copy)]
pub struct View<'v, 'a> {
    pub context: Context<'a>,
    pub graph: &'v Graph,
    pub names: &'v Names,
    pub found: &'v super::listing::Found<'a>,
    pub paths: &'v files::Nodes<'a>,
    /// The placeholders of a claim of any provider.
    pub kinds: &'v dyn Kinds,
}

impl<'a> Draft<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            graph: Graph::default(),
            names: Names::default(),
            paths: files::Pointers::default(),
            sources: Sources::default(),
            stand_ins: HashMap::default(),
            source_values: Vec::new(),
            late_claims: Vec::new(),
        }
    }

    /// Notes an engine, store or pattern that `rule` could not read. `values` is what is known of
    /// it for `--where`.
    pub fn add_source(&mut self, name: Text, rule: RuleId, cause: &Unknown, values: Captures) {
        let item = Item {
            kind: SOURCE,
            name: name.clone(),
            parent: None,
            life: None,
        };
        let node = *self
            .stand_ins
            .entry(name)
            .or_insert_with(|| self.graph.add(item, []));
        self.graph.findings.mark_unknown(node, cause.clone());
        self.claim_later(Claim {
            origin: self.source_values.len() as u32,
            ..Claim::new(node, rule, Role::Match)
        });
        self.source_values.push(values);
    }

    /// Adds a claim on a resource that is already in the graph. It shows there after
    /// [`Self::settle_claims`].
    pub fn claim_later(&mut self, claim: Claim) {
        self.late_claims.push(claim);
    }

    pub fn settle_claims(&mut self) {
        self.graph.add_claims(std::mem::take(&mut self.late_claims));
    }

    pub fn warn(&mut self, warning: Warning) {
        self.graph.findings.warn(warning);
    }

    pub(super) fn finish(self) -> (Graph, Names, Vec<Captures>, Arc<Gaps>) {
        let gaps = Arc::new(self.sources.into_gaps());
        (self.graph, self.names, self.source_values, gaps)
    }
}

impl<'a> View<'_, 'a> {
    pub fn ask<Q: Ask>(&self, question: Q) -> Asked<&'a Q::Answer> {
        self.context.asker.ask(question)
    }

    /// What a test says of the resource besides its readings.
    pub fn told(&self, node: NodeId) -> Option<&'a Told> {
        let item = &self.graph[node];
        let mut all = self.context.described?.told.iter();
        all.find(|told| {
            told.subject
                .is(item.kind, &item.name, &self.kinds.subject(node).version())
        })
    }

    /// A probe's answer, unless a test gives another.
    pub fn probed(&self, node: NodeId, said: Said) -> Asked<Said> {
        match self.told(node).map(|told| told.probed) {
            None | Some(Probed::No) => Ok(said),
            Some(Probed::Yes) => Ok(Said::Yes("its keep_if says yes".into())),
            Some(Probed::Unknown) => {
                Err(Doubt::ProbeFailed.because("its keep_if cannot tell").into())
            }
        }
    }

    pub fn subject(
        &self,
        node: NodeId,
        identity: crate::model::Identity,
        version: crate::model::Version,
    ) -> Option<crate::model::Subject> {
        Some(crate::model::Subject::new(
            self.graph[node].name.clone(),
            identity,
            version,
        ))
    }

    pub fn rule(&self, claim: &Claim) -> &'a Rule {
        self.context.policy.rule(claim.rule)
    }
}
