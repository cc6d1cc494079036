//! What the planner can ask about a record or its process.

use std::sync::Arc;

use super::fields::Fields;
use super::gather;
use super::gather::{Gathered, Placed};
use super::stores::StoreAddress;
use crate::model::sources::Source;
use crate::model::{
    Answered, Asked, Doubt, Identity, Invocation, NodeId, Notes, Pending, Pool, Reading, RuleId,
    Serial, Text, Time, Unknown, Version, all_answered,
};
use crate::plan::{Claim, Findings};
use crate::policy::{Captures, Policy, Values, absolute};
use crate::providers::draft::{Draft, View};
use crate::providers::files;
use crate::providers::records::keys::{LedgerSince, Owns, PROCESS, Settings, StoreKind};
use crate::providers::records::liveness::Liveness;
use crate::providers::records::readings::{Anchor, Record};

pub struct Nodes<'a> {
    settings: &'a Settings,
    gathered: Gathered<'a>,
}

/// Where a record is, and what it said when it was planned.
#[derive(Clone)]
pub struct Ticket {
    pub store: Arc<StoreAddress>,
    pub lane: Text,
    pub record: Record,
    pub anchor: Anchor,
    /// Another entry of its store has the same anchor.
    pub has_namesake: bool,
    /// The `delete` command, for a store behind commands.
    pub command: Option<Invocation>,
}

impl<'a> Nodes<'a> {
    fn fields(&self, view: View<'_, 'a>, claim: &Claim) -> Option<Fields<'_>> {
        Some(Fields {
            rule: view.rule(claim),
            scope: &self.settings.rules[&claim.rule],
            record: self.gathered.entries.get(&claim.node)?.record,
            store: &self.gathered.stores[claim.origin as usize].values,
        })
    }

    fn delete_command(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
    ) -> Result<Option<Invocation>, Unknown> {
        let Some(fields) = view
            .graph
            .matches(node)
            .next()
            .and_then(|(_, claim)| self.fields(view, claim))
        else {
            return Ok(None);
        };
        let StoreKind::Commands { delete, .. } = &fields.scope.store else {
            return Ok(None);
        };
        delete.render(&fields).map(Some)
    }
}

impl<'a> Nodes<'a> {
    pub fn sources(settings: &Settings, policy: &Policy) -> Vec<Source> {
        let source = |(rule, scope): (&RuleId, _)| {
            Source::new(
                &policy.rule(*rule).address,
                super::reach::declared(policy, scope),
            )
        };
        settings.rules.iter().map(source).collect()
    }

    pub fn gather(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Self, Pending> {
        Ok(Self {
            settings,
            gathered: gather::gather(settings, draft)?,
        })
    }

    pub fn identity(&self, node: NodeId) -> Identity {
        let Some(process) = self.gathered.belongings.processes.get(&node) else {
            return gather::identity(&self.gathered.entries[&node].serial);
        };
        Identity {
            kind: PROCESS,
            endpoint: None,
            alias: Text::default(),
            serial: Serial::Numbers(process.pid.into(), process.ticks, None),
        }
    }

    pub fn version(&self, node: NodeId) -> Version {
        self.gathered
            .entries
            .get(&node)
            .map_or(Version::None, |entry| {
                Version::Digest(Box::new(entry.record.version.clone()))
            })
    }

    pub fn placeholders<'v>(&'v self, view: View<'v, 'a>, claim: &Claim) -> Box<dyn Values + 'v> {
        match self.fields(view, claim) {
            Some(fields) => Box::new(fields),
            None => Box::new(Captures::new()),
        }
    }

    pub fn age(&self, view: View<'_, 'a>, claim: &Claim) -> Asked<Time> {
        let found = self
            .fields(view, claim)
            .and_then(|fields| Some((fields, fields.record.ledger.as_deref()?)));
        let (fields, facts) =
            found.ok_or_else(|| Doubt::Invalid.because("only the ledger dates its entries"))?;
        if fields.scope.since != Some(LedgerSince::Stopped) {
            return Ok(facts.created);
        }
        match gather::liveness(view.context, fields)? {
            Liveness::No(Some(stopped)) => Ok(stopped),
            Liveness::Doubted(cause) => Err(cause.into()),
            Liveness::Live(..) | Liveness::No(None) => Ok(facts.created),
        }
    }

    /// The ledger's own id, where the rule's `id` makes another name of it.
    pub fn alias(&self, view: View<'_, 'a>, node: NodeId) -> Option<crate::model::Alias> {
        let id = self
            .gathered
            .entries
            .get(&node)?
            .record
            .ledger
            .as_ref()?
            .id
            .as_bytes();
        (*id != *view.graph[node].name).then(|| crate::model::Alias::Exactly(id.into()))
    }

    pub fn inspect(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        findings: &mut Findings,
    ) -> Result<(), Pending> {
        if let Err(cause) = self.delete_command(view, node) {
            findings.mark_unknown(node, cause);
        }
        Ok(())
    }

    pub fn pool(&self, view: View<'_, 'a>, node: NodeId) -> Asked<Option<Pool>> {
        if view.graph.is_source(node) || self.gathered.belongings.with_unseen.contains(&node) {
            return Err(Doubt::Unreadable
                .because("what it owns may be on any filesystem")
                .into());
        }
        Ok(None)
    }

    /// The folders that its entries own paths in, where those are the same for every entry.
    pub fn pools(&self, view: View<'_, 'a>, rule: RuleId) -> Result<Vec<Reading<Pool>>, Pending> {
        let owns = self
            .settings
            .rules
            .get(&rule)
            .into_iter()
            .flat_map(|scope| &scope.owns);
        let fixed = owns.filter_map(Owns::fixed_folder);
        let pool = |within: Text| {
            let path = absolute(&view.context.policy.folder, &within);
            let real = view.ask(files::readings::ask::Real { path })?;
            files::pool_at(view, real)
        };
        all_answered(fixed.map(|within| pool(within).answered()))
    }

    pub fn notes(&self, view: View<'_, 'a>, node: NodeId) -> Notes {
        let fields = view
            .graph
            .matches(node)
            .next()
            .and_then(|(_, claim)| self.fields(view, claim));
        Notes {
            remarks: self
                .gathered
                .belongings
                .left_running
                .get(&node)
                .cloned()
                .unwrap_or_default(),
            verb: (view.graph[node].kind == PROCESS).then_some("stopped"),
            place: fields.and_then(|fields| fields.place(&view.context.policy.folder)),
            ..Notes::default()
        }
    }

    pub fn ticket(&self, view: View<'_, 'a>, node: NodeId) -> Option<Ticket> {
        let Placed {
            record,
            anchor,
            has_namesake,
            ..
        } = self.gathered.entries.get(&node)?;
        let claims = view.graph.matches(node);
        let stores = claims.map(|(_, claim)| &self.gathered.stores[claim.origin as usize]);
        // If any of its rules knows the owner's lock, the edit takes it.
        let store = stores.min_by_key(|store| {
            !matches!(*store.address, StoreAddress::Json { lock: Some(_), .. })
        })?;
        Some(Ticket {
            store: store.address.clone(),
            lane: store.lane.clone(),
            record: Record::clone(record),
            anchor: anchor.clone(),
            has_namesake: *has_namesake,
            // A record whose command cannot be filled in is unknown, and so is no deletion.
            command: match self.delete_command(view, node) {
                Ok(command) => command,
                Err(_) => return None,
            },
        })
    }
}
