//! From a policy and readings to a plan: the providers build the graph, and answer the planner's
//! questions about it.

use crate::model::Missing;
use crate::providers::Question;
use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::draft::{Context, View};
use super::inspection::{Inspection, Wanted};
use super::inventory::Asker;
use super::listing::{Found, Listing};
use super::names::Names;
use super::{Prototype, Provider};
use super::{Settings, Ticket, probes};
use crate::model::{
    Asked, Cause, Doubt, HashMap, Identity, Link, NodeId, Notes, Pending, Plan, Pool, Reading,
    Resource, RuleId, SOURCE, Serial, Text, Time, Version, WarningCode,
};
use crate::plan::{
    AgeRequest, Asking, Claim, Counted, Effort, Findings, Fit, Graph, Input, Kinds, Measure, Name,
    Purpose, Said, Selection, Size, Trash,
};
use crate::policy;
use crate::policy::{Captures, Condition, Mistakes, Pattern, Policy, Source, Surroundings, Values};
use crate::providers::{Glance, Glances, files};

/// A checked policy, with what it says about each provider.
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
    pub fn parse(
        added: &[Prototype],
        files: &[Source],
        surroundings: &Surroundings,
    ) -> Result<Self, Mistakes> {
        let mut settings = Settings::with(added);
        let policy = policy::parse(files, surroundings, &mut settings)?;
        Ok(Self { policy, settings })
    }

    /// The policy language's JSON Schema.
    pub fn schema() -> serde_json::Value {
        policy::schema(&Settings::with(&[]))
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

/// A resource that a name means.
pub struct Meant {
    pub kind: crate::model::Kind,
    /// Its rules say that it owns things, and they are all missing.
    pub is_orphan: bool,
}

/// What the name of a check means. It only lists.
pub fn find(
    rulebook: &Rulebook,
    asker: &Asker,
    selection: &Selection,
    now: Time,
    zone: &TimeZone,
) -> Result<Reading<Vec<Meant>>, Pending> {
    let context = Context {
        policy: &rulebook.policy,
        selection,
        asker,
        now,
        zone,
        described: None,
    };
    let (joined, _) = Joined::list(&rulebook.settings, context)?;
    let (graph, name) = (
        &joined.graph,
        selection.checked().expect("it is for a check"),
    );
    let is_it = |node: &NodeId| {
        !graph.is_source(*node) && joined.fit(*node, name).is_some_and(Fit::is_the_resource)
    };
    let found = joined.input().subjects(name).into_iter().filter(is_it);
    // What a record owns may be on an engine that could not be read.
    let is_orphan = |node| {
        !graph.is_incomplete(node)
            && graph.matches(node).any(|(_, claim)| claim.is_orphan)
            && graph.parts(node).is_empty()
    };
    let found: Vec<_> = found
        .map(|node| Meant {
            kind: graph[node].kind,
            is_orphan: is_orphan(node),
        })
        .collect();
    Ok(match graph.unread_source().filter(|_| found.is_empty()) {
        Some(cause) => Reading::Unknown(cause.clone()),
        None => Reading::Known(found),
    })
}

pub(super) fn plan_in<'a>(
    settings: &'a Settings,
    context: Context<'a>,
) -> Result<Planned, Pending> {
    let Context {
        policy, selection, ..
    } = context;
    let (mut joined, gaps) = Joined::list(settings, context)?;

    let mut plan = crate::plan::plan(joined.input())?;
    // Which folders a plan empties is known only once it is made. They join the graph, and it is
    // planned again.
    if joined
        .files
        .add_emptied(context, &mut joined.graph, &mut plan)?
    {
        joined.graph.doubt(gaps);
        drop(plan);
        plan = crate::plan::plan(joined.input())?;
    }

    joined.files.warn_of_fresh_copies(joined.view(), &mut plan);
    // Nobody reads a second look's warnings.
    if selection.focus().is_none() {
        joined.found.added.warn_of_other_hosts(&mut plan);
    }

    if selection.is_compared {
        plan.exposures = crate::plan::exposures(joined.input())?;
    }
    let allowed = &policy.guard.allow;
    plan.warnings
        .retain(|warning| !allowed.contains(&warning.code));
    if selection.focus().is_none() {
        joined.add_notes(&mut plan);
        plan.sighted = joined.found.added.sighted(&plan);
    }
    let ticket = |(index, _)| {
        let mut ticket = None;
        joined.ask(NodeId::at(index), Wanted::Ticket(&plan, &mut ticket));
        Some((index, ticket?))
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
    if let Purpose::Explain(name) | Purpose::Check(name) = &selection.purpose {
        for provider in &joined.providers {
            joined.ask_of(
                *provider,
                NodeId::at(0),
                Wanted::NearMisses(name, &mut near_misses),
            );
        }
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
        abandoned: std::mem::take(&mut joined.files.abandoned),
        subjects,
        near_misses,
    })
}

/// All the providers as one. It answers for unread sources itself, and passes all else to the provider
/// that has the node.
struct Joined<'a> {
    context: Context<'a>,
    graph: Graph,
    names: Names,
    source_values: Vec<Captures>,
    providers: Vec<&'a dyn Provider>,
    /// The first node of each.
    starts: Vec<NodeId>,
    found: Found<'a>,
    files: files::Nodes<'a>,
    clock_jump: OnceCell<Asked<Duration>>,
}

impl<'a> Joined<'a> {
    fn list(
        settings: &'a Settings,
        context: Context<'a>,
    ) -> Result<(Self, Arc<crate::model::sources::Gaps>), Pending> {
        let providers = settings.providers();
        let (
            Listing {
                draft, mut found, ..
            },
            starts,
        ) = Listing::of(&providers, context)?;
        let files = found.files.take().ok_or(Pending)?;
        let (mut graph, names, source_values, gaps) = draft.finish();
        graph.doubt(gaps.clone());
        Ok((
            Self {
                context,
                graph,
                names,
                source_values,
                providers,
                starts,
                found,
                files,
                clock_jump: OnceCell::new(),
            },
            gaps,
        ))
    }

    fn starts_of(&self, node: NodeId) -> Option<crate::model::Starts> {
        let mut starts = None;
        self.ask(node, Wanted::Starts(&mut starts));
        starts
    }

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

    /// Asks the provider that has the node.
    fn ask<'v>(&'v self, node: NodeId, wanted: Wanted<'_, 'v>) {
        let after = self.starts.partition_point(|start| *start <= node);
        self.ask_of(self.providers[after - 1], node, wanted);
    }

    fn ask_of<'v>(&'v self, provider: &dyn Provider, node: NodeId, wanted: Wanted<'_, 'v>) {
        provider.inspect(&mut Inspection {
            view: self.view(),
            node,
            wanted,
        });
    }

    fn provider_of(&self, condition: &Condition) -> &'a dyn Provider {
        let has_it = |it: &&dyn Provider| {
            it.describe()
                .conditions
                .iter()
                .any(|own| own.key.name == condition.key)
        };
        self.providers
            .iter()
            .copied()
            .find(has_it)
            .expect("only a provider declares conditions")
    }

    fn said(&self, claim: &Claim, condition: &Condition) -> Asked<Said> {
        let mut said = Err(Missing::Pending);
        self.ask_of(
            self.provider_of(condition),
            claim.node,
            Wanted::Condition(claim, condition, &mut said),
        );
        said
    }

    fn denial(
        &self,
        claim: &Claim,
        condition: &Condition,
    ) -> Result<String, crate::model::Unknown> {
        let mut words = Ok(String::new());
        self.ask_of(
            self.provider_of(condition),
            claim.node,
            Wanted::Denial(claim, condition, &mut words),
        );
        words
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
            evidence.extend(conditions.flat_map(|condition| self.denial(claim, condition)));
        }
        evidence
    }

    fn add_notes(&self, plan: &mut Plan) {
        let mut previous = Arc::<Notes>::default();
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
            let mut notes = Notes::default();
            self.ask(node, Wanted::Notes(plan, &mut notes));
            (notes.aliases, notes.starts) = (self.aliases(node), self.starts_of(node));
            if self.context.selection.ignores_leases {
                let overruled = plan.leases.get(&node.index()).into_iter().flatten();
                notes
                    .remarks
                    .extend(overruled.map(|lease| format!("{lease}, which is overruled")));
            }
            if plan.resources[node.index()].cause() == Some(Cause::Gone) {
                notes.remarks.splice(..0, self.why_gone(node));
            }
            if notes != Notes::default() {
                if *previous != notes {
                    previous = notes.into();
                }
                plan.resources[node.index()].notes = Some(previous.clone());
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
                    let ask = || self.said(claim, condition);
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
            found: &self.found,
            paths: &self.files,
            kinds: self,
        }
    }
}

impl Kinds for Joined<'_> {
    fn subject(&self, node: NodeId) -> crate::model::Subject {
        let mut subject = None;
        if !self.graph.is_source(node) {
            self.ask(node, Wanted::Subject(&mut subject));
        }
        subject.unwrap_or_else(|| {
            let name = &self.graph[node].name;
            let identity = Identity {
                kind: SOURCE,
                endpoint: None,
                alias: Text::default(),
                serial: Serial::Text(name.clone()),
            };
            crate::model::Subject::new(name.clone(), identity, Version::None)
        })
    }

    fn fit(&self, node: NodeId, name: &Name) -> Option<Fit> {
        if self.graph.is_source(node) {
            let own = &self.graph[node].name;
            return (name.path.as_ref() == Some(own)).then_some(Fit::Name);
        }
        let mut fit = None;
        self.ask(node, Wanted::Fit(name, &mut fit));
        fit
    }

    fn aliases(&self, node: NodeId) -> Vec<crate::model::Alias> {
        let mut aliases = Vec::new();
        if !self.graph[node].kind.is_path() {
            self.ask(node, Wanted::Aliases(&mut aliases));
        }
        aliases
    }

    fn leases(&self) -> Asked<&[Arc<crate::model::Lease>]> {
        Ok(self.context.asker.ask(probes::readings::ask::Leases {})?)
    }

    fn tallies(&self) -> Asked<Option<std::collections::BTreeMap<Text, crate::model::Tally>>> {
        let mut tallies = self
            .context
            .asker
            .ask(probes::readings::ask::Tallies {})?
            .clone();
        for since in tallies
            .iter_mut()
            .flatten()
            .filter_map(|(_, tally)| tally.doubted_since.as_mut())
        {
            *since = since.plus(self.clock_jump()?);
        }
        Ok(tallies)
    }

    fn own_list(&self, claim: &Claim, condition: &Condition) -> Option<Text> {
        let mut list = None;
        self.ask_of(
            self.provider_of(condition),
            claim.node,
            Wanted::OwnList(claim, condition, &mut list),
        );
        list
    }

    fn is_there(&self, name: &Name) -> Asked<bool> {
        files::is_there(self.context.asker, name)
    }

    fn is_named_by(&self, node: NodeId, pattern: &Pattern) -> bool {
        let mut is_named = false;
        if !self.graph.is_source(node) {
            self.ask(node, Wanted::IsNamedBy(pattern, &mut is_named));
        }
        is_named
    }

    fn placeholders(&self, claim: &Claim) -> Box<dyn Values + '_> {
        if self.graph.is_source(claim.node) {
            return Box::new(self.source_values[claim.origin as usize].clone());
        }
        let mut values = None;
        self.ask(claim.node, Wanted::Placeholders(claim, &mut values));
        values.expect("every provider has placeholders")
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
            None => {
                let mut age = Err(Missing::Pending);
                self.ask(claim.node, Wanted::Age(claim, young_after, &mut age));
                age?
            }
        };
        let since = self.files.renewed(self.view(), claim, since, young_after)?;
        Ok(since.plus(jump?))
    }

    fn arrival(&self, claim: &Claim, since: Time) -> Asked<Option<Time>> {
        let jump = self.clock_jump()?;
        let mut arrival = Ok(None);
        self.ask(
            claim.node,
            Wanted::Arrival(claim, since.minus(jump), &mut arrival),
        );
        let arrival = arrival?;
        Ok(arrival.map(|time| time.plus(jump)))
    }

    fn is_restored(&self, node: NodeId, since: Time) -> bool {
        self.files.is_restored(node, since)
    }

    fn is_empty(&self, node: NodeId) -> Asked<bool> {
        self.files.is_empty(self.view(), node)
    }

    fn counted(&self, node: NodeId, stated: Option<Time>) -> Counted {
        let mut counted = Counted::Single;
        self.ask(node, Wanted::Counted(stated, &mut counted));
        counted
    }

    fn inspect(&self, node: NodeId, findings: &mut Findings) -> Result<(), Pending> {
        let mut result = Ok(());
        self.ask(node, Wanted::Holds(findings, &mut result));
        result
    }

    fn size(&self, node: NodeId, measure: Measure, effort: Effort) -> Result<Size, Pending> {
        let mut size = Ok(Size::NotApplicable);
        if !self.graph.is_source(node) {
            self.ask(node, Wanted::Size(measure, effort, &mut size));
        }
        size
    }

    fn pool(&self, node: NodeId) -> Asked<Option<Pool>> {
        let mut pool = Ok(None);
        self.ask(node, Wanted::Pool(&mut pool));
        pool
    }

    fn pools(&self, rule: RuleId) -> Result<Vec<Reading<Pool>>, Pending> {
        let pools: Vec<_> = crate::model::all_answered(self.providers.iter().map(|provider| {
            let mut pools = Ok(Vec::new());
            self.ask_of(*provider, NodeId::at(0), Wanted::Pools(rule, &mut pools));
            pools
        }))?;
        Ok(pools.into_iter().flatten().collect())
    }

    fn due_since(&self, node: NodeId) -> Asked<Option<Time>> {
        if let Some(told) = self.view().told(node) {
            return Ok(told.due_since);
        }
        let noted = self.context.asker.ask(probes::readings::ask::DueSince {})?;
        let key = probes::readings::due_key(
            &self.context.policy.variables_digest,
            &self.subject(node).identity(),
            &self.subject(node).version(),
        );
        let jump = self.clock_jump()?;
        if let Some(starts) = self.starts_of(node)
            && let Some(earlier) = self
                .context
                .asker
                .ask(probes::readings::ask::DueStarts {})?
                .get(&key)
            && !starts.follows(*earlier)
        {
            return Ok(None);
        }
        Ok(noted.get(&key).map(|since| since.plus(jump)))
    }

    fn trash(&self, claim: &Claim) -> Option<Trash> {
        self.files.trash(claim)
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
        let answer = || self.said(claim, condition);
        match asking {
            Asking::IfAtHand => self.context.asker.without_asking(answer),
            Asking::Now => answer(),
        }
    }
}
