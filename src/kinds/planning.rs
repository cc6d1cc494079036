//! From a policy and readings to a plan: the families build the graph, and answer the planner's
//! questions about it.

use crate::kinds::Question;
use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::draft::{Context, Draft, View};
use super::inventory::Asker;
use super::joined::{AllNodes, Family};
use super::names::Names;
use super::{Settings, Ticket, probes};
use crate::kinds::{Glance, Glances, files};
use crate::model::{
    Asked, Cause, Doubt, HashMap, Identity, Link, NodeId, Notes, Pending, Plan, Pool, Reading,
    Resource, RuleId, SOURCE, Serial, Text, Time, Version, WarningCode,
};
use crate::plan::{
    AgeRequest, Asking, Claim, Effort, Findings, Fit, Graph, Input, Kinds, Likeness, Measure, Name,
    Purpose, Said, Selection, Size, Trash,
};
use crate::policy;
use crate::policy::{Captures, Condition, Mistakes, Pattern, Policy, Source, Surroundings, Values};

/// A checked policy, with what it says about each family.
#[derive(Debug)]
pub struct Rulebook {
    pub policy: Policy,
    pub settings: Settings,
}

/// A plan, with what applying it needs.
pub struct Planned {
    pub plan: Plan,
    /// By the index of the resource. Most deletions need none.
    pub tickets: Tickets,
    pub glances: Glances,
    /// The folders that an interrupted run has set aside, and that this plan therefore lacks.
    pub abandoned: Vec<files::readings::Aside>,
    /// For `why`: the resources that its name means, and how well it fits them.
    pub subjects: Vec<(usize, Fit)>,
    /// For `why`: the rules that nearly match its name, and why they do not.
    pub near_misses: Vec<(RuleId, String)>,
}

pub type Tickets = HashMap<usize, Ticket>;

impl Rulebook {
    pub fn parse(files: &[Source], surroundings: &Surroundings) -> Result<Self, Mistakes> {
        let mut settings = Settings::default();
        let policy = policy::parse(files, surroundings, &mut settings)?;
        Ok(Self { policy, settings })
    }

    /// The policy language's JSON Schema.
    pub fn schema() -> serde_json::Value {
        policy::schema(&Settings::default())
    }
}

pub fn plan(
    rulebook: &Rulebook,
    asker: &Asker,
    selection: &Selection,
    now: Time,
    zone: &TimeZone,
) -> Result<Planned, Pending> {
    plan_in(
        &rulebook.settings,
        Context {
            policy: &rulebook.policy,
            selection,
            asker,
            now,
            zone,
            described: None,
        },
    )
}

pub(super) fn plan_in<'a>(
    settings: &'a Settings,
    context: Context<'a>,
) -> Result<Planned, Pending> {
    let Context {
        policy, selection, ..
    } = context;
    let mut draft = Draft::new(context);
    let nodes = AllNodes::gather(settings, &mut draft)?;
    let (mut graph, names, source_values, gaps) = draft.finish();
    graph.doubt(gaps.clone());
    let mut joined = Joined {
        context,
        graph,
        names,
        source_values,
        nodes,
        clock_jump: OnceCell::new(),
    };

    let mut plan = crate::plan::plan(joined.input())?;
    // Which folders a plan empties is known only once it is made. They join the graph, and it is
    // planned again.
    if joined
        .nodes
        .files
        .add_emptied(context, &mut joined.graph, &mut plan)?
    {
        while joined.nodes.owners.len() < joined.graph.next_node().index() {
            joined.nodes.owners.push(Family::Files);
        }
        joined.graph.doubt(gaps);
        drop(plan);
        plan = crate::plan::plan(joined.input())?;
    }

    joined
        .nodes
        .files
        .warn_of_fresh_copies(joined.view(), &mut plan);

    if selection.shows_exposures {
        plan.exposures = crate::plan::exposures(joined.input())?;
    }
    let allowed = &policy.guard.allow;
    plan.warnings
        .retain(|warning| !allowed.contains(&warning.code));
    if selection.focus().is_none() {
        joined.add_notes(&mut plan);
    }
    let ticket = |(index, _)| {
        Some((
            index,
            joined
                .nodes
                .ticket(joined.view(), NodeId::at(index), &plan)?,
        ))
    };

    let needs_one = |(_, resource): &(usize, &Resource)| {
        selection.focus().is_none() || resource.kind().renews_ticket()
    };
    let tickets = plan
        .deletions()
        .filter(needs_one)
        .filter_map(ticket)
        .collect();
    let mut subjects = Vec::new();
    let mut near_misses = Vec::new();
    if let Purpose::Explain(name) = &selection.purpose {
        near_misses = joined.nodes.near_misses(joined.view(), name);
        let with_fit = |node: NodeId| Some((node.index(), joined.fit(node, name)?));
        subjects.extend(
            joined
                .input()
                .subjects(name)
                .into_iter()
                .filter_map(with_fit),
        );
    }
    Ok(Planned {
        glances: joined.glances(&plan),
        plan,
        tickets,
        abandoned: std::mem::take(&mut joined.nodes.files.abandoned),
        subjects,
        near_misses,
    })
}

/// All the families as one. It answers for unread sources itself, and passes all else to the family
/// that has the node.
struct Joined<'a> {
    context: Context<'a>,
    graph: Graph,
    names: Names,
    source_values: Vec<Captures>,
    nodes: AllNodes<'a>,
    clock_jump: OnceCell<Asked<Duration>>,
}

impl<'a> Joined<'a> {
    fn input(&self) -> Input<'_> {
        let Context {
            policy,
            selection,
            now,
            zone,
            ..
        } = self.context;
        Input {
            policy,
            selection,
            graph: &self.graph,
            kinds: self,
            now,
            zone,
        }
    }

    fn why_gone(&self, node: NodeId) -> Vec<String> {
        let mut evidence = Vec::new();
        for (_, claim) in self.graph.matches(node) {
            evidence.extend(
                claim
                    .is_orphan
                    .then(|| "all that it owns is missing".into()),
            );
            let conditions = self.context.policy.rule(claim.rule).keep_if.iter();
            evidence.extend(
                conditions.flat_map(|condition| self.nodes.denial(self.view(), claim, condition)),
            );
        }
        evidence
    }

    fn add_notes(&self, plan: &mut Plan) {
        for disk in &mut plan.disks {
            let path = disk.pool.path.clone();
            if let Ok(point) = self
                .context
                .asker
                .ask(files::readings::ask::MountPoint { path })
            {
                disk.mount_point = Some(point.clone());
            }
        }
        for node in self
            .graph
            .nodes()
            .filter(|node| self.graph.is_claimed(*node) && !self.graph.is_source(*node))
        {
            let mut notes = self.nodes.notes(self.view(), node, plan);
            if plan.resources[node.index()].cause() == Some(Cause::Gone) {
                notes.remarks.splice(..0, self.why_gone(node));
            }
            if notes != Notes::default() {
                plan.resources[node.index()].notes = Some(Box::new(notes));
            }
        }
    }

    /// For each deletion, the quick readings behind its conditions and those of all that it goes with.
    fn glances(&self, plan: &Plan) -> Glances {
        let Context { policy, asker, .. } = self.context;
        let mut glances = Glances::default();
        if policy.rules.iter().all(|rule| rule.keep_if.is_empty()) {
            return glances;
        }
        let mut known: HashMap<&Question, Option<Arc<Glance>>> = HashMap::default();
        for (index, _) in plan
            .deletions()
            .filter(|(_, resource)| !resource.is_forced())
        {
            for (_, claim) in self.graph.governing(NodeId::at(index)) {
                for condition in policy
                    .rule(claim.rule)
                    .keep_if
                    .iter()
                    .filter(|it| !it.is_costly)
                {
                    let ask = || self.nodes.condition(self.view(), claim, condition);
                    for (question, reading) in asker.readings_behind(ask) {
                        let glance = known
                            .entry(question)
                            .or_insert_with(|| Glance::of(question, reading).map(Arc::new));
                        glances.entry(index).or_default().extend(glance.clone());
                    }
                }
            }
        }
        // A unit's links all pass through its first member, so they are followed twice.
        for link in [Link::Unit, Link::Unit, Link::Owns] {
            for edge in plan.edges.iter().filter(|edge| edge.link == link) {
                if let Some(theirs) = glances.get(&edge.from).cloned() {
                    let own = glances.entry(edge.to).or_default();
                    own.extend(theirs);
                    own.sort_by_key(Arc::as_ptr);
                    own.dedup_by_key(|glance| Arc::as_ptr(glance));
                }
            }
        }
        glances
    }

    /// How far the clock may be ahead. Unknown if that is too far to judge any age by.
    fn clock_jump(&self) -> Asked<Duration> {
        self.clock_jump
            .get_or_init(|| probes::clock_jump(self.context))
            .clone()
    }

    fn view(&self) -> View<'_, 'a> {
        View {
            context: self.context,
            graph: &self.graph,
            names: &self.names,
            paths: &self.nodes.files,
            kinds: self,
        }
    }
}

impl Kinds for Joined<'_> {
    fn identity(&self, node: NodeId) -> Identity {
        if self.graph.is_source(node) {
            let serial = Serial::Text(self.graph[node].name.clone());
            return Identity {
                kind: SOURCE,
                endpoint: None,
                alias: Text::default(),
                serial,
            };
        }
        self.nodes.identity(self.view(), node)
    }

    fn version(&self, node: NodeId) -> Version {
        if self.graph.is_source(node) {
            Version::None
        } else {
            self.nodes.version(node)
        }
    }

    fn fit(&self, node: NodeId, name: &Name) -> Option<Fit> {
        if self.graph.is_source(node) {
            let own = &self.graph[node].name;
            return (name.path.as_ref() == Some(own)).then_some(Fit::Name);
        }
        self.nodes.fit(self.view(), node, name)
    }

    fn is_there(&self, name: &Name) -> Asked<bool> {
        files::is_there(self.context.asker, name)
    }

    fn is_named_by(&self, node: NodeId, pattern: &Pattern) -> bool {
        !self.graph.is_source(node) && self.nodes.is_named_by(node, pattern)
    }

    fn placeholders(&self, claim: &Claim) -> Box<dyn Values + '_> {
        if self.graph.is_source(claim.node) {
            return Box::new(self.source_values[claim.origin as usize].clone());
        }
        self.nodes.placeholders(self.view(), claim)
    }

    fn age(
        &self,
        claim: &Claim,
        AgeRequest {
            stated,
            young_after,
        }: AgeRequest,
    ) -> Asked<Time> {
        let jump = self.clock_jump();
        let since = match stated {
            Some(stated) => stated,
            None => self.nodes.age(self.view(), claim, young_after)?,
        };
        let since = self
            .nodes
            .files
            .renewed(self.view(), claim, since, young_after)?;
        Ok(since.plus(jump?))
    }

    fn arrival(&self, claim: &Claim, since: Time) -> Asked<Option<Time>> {
        let jump = self.clock_jump()?;
        let arrival = self
            .nodes
            .files
            .arrival(self.view(), claim, since.minus(jump))?;
        Ok(arrival.map(|time| time.plus(jump)))
    }

    fn is_empty(&self, node: NodeId) -> Asked<bool> {
        self.nodes.files.is_empty(self.view(), node)
    }

    fn likeness(&self, node: NodeId, stated: Option<Time>) -> Likeness {
        self.nodes.likeness(node, stated)
    }

    fn inspect(&self, node: NodeId, findings: &mut Findings) -> Result<(), Pending> {
        self.nodes.inspect(self.view(), node, findings)
    }

    fn size(&self, node: NodeId, measure: Measure, effort: Effort) -> Result<Size, Pending> {
        if self.graph.is_source(node) {
            Ok(Size::NotApplicable)
        } else {
            self.nodes.size(self.view(), node, measure, effort)
        }
    }

    fn pool(&self, node: NodeId) -> Asked<Option<Pool>> {
        self.nodes.pool(self.view(), node)
    }

    fn pools(&self, rule: RuleId) -> Result<Vec<Reading<Pool>>, Pending> {
        self.nodes.pools(self.view(), rule)
    }

    fn due_since(&self, node: NodeId) -> Asked<Option<Time>> {
        if let Some(told) = self.view().told(node) {
            return Ok(told.due_since);
        }
        let noted = self.context.asker.ask(probes::readings::ask::DueSince {})?;
        let key = probes::readings::due_key(
            &self.context.policy.variables_digest,
            &self.identity(node),
            &self.version(node),
        );
        let jump = self.clock_jump()?;
        Ok(noted.get(&key).map(|since| since.plus(jump)))
    }

    fn trash(&self, claim: &Claim) -> Option<Trash> {
        self.nodes.files.trash(claim)
    }

    fn condition(&self, claim: &Claim, condition: &Condition, asking: Asking) -> Asked<Said> {
        let is_allowed = self
            .context
            .policy
            .guard
            .allow
            .contains(&WarningCode::NotAPlaceholder);
        if let Some(slip) = condition.slip.as_ref().filter(|_| !is_allowed) {
            return Err(Doubt::Invalid.because(slip).into());
        }
        let answer = || self.nodes.condition(self.view(), claim, condition);
        match asking {
            Asking::IfAtHand => self.context.asker.without_asking(answer),
            Asking::Now => answer(),
        }
    }
}
