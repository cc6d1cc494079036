//! Adds a cluster's resources to the graph, with their passengers and with what holds them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::super::keys::{OBJECT, ObjectScope, Settings};
use super::super::readings::{Activity, Cluster, Type, ask};
use super::catalogue::{Catalogue, Listed};
use super::holds::{reservation, termination};
use super::listing::{Lister, Listing};
use super::matching::failing_key;
use crate::model::sources::{Gap, Reach, Source};
use crate::model::{
    Answered, Doubt, Firmness, HashMap, HashSet, Keeping, Link, Need, NodeId, Pending, Reading,
    RuleId, Unknown, all_answered,
};
use crate::plan::{Claim, Hold, Item, Life, Role};
use crate::policy::Captures;
use crate::providers::draft::Draft;
use crate::providers::names::Respell;

const fn need(verb: &'static str, phrase: &'static str, firmness: Firmness) -> Need {
    Need {
        verb,
        phrase,
        firmness,
        edits_it: false,
    }
}

const USES: Link = Link::Needs(&need("uses", "used by", Firmness::Prudent));
const HAS_A_USER: Link = Link::Needs(&need(
    "uses indirectly",
    "used by something that belongs to",
    Firmness::Prudent,
));
const USES_A_PART: Link = Link::Needs(&need(
    "uses part of",
    "something that would go with it is used by",
    Firmness::Prudent,
));
/// If both go, the controller goes first. Otherwise it would make the other anew.
const CONTROLS: Link = Link::Needs(&need("controls", "controlled by", Firmness::Prudent));
const BELONGS_TO: Link = Link::Needs(&need(
    "belongs to",
    "deleting it would delete",
    Firmness::Preferred,
));

#[derive(Default)]
pub struct Gathered<'a> {
    pub cluster: Option<&'a Cluster>,
    pub endpoint: Option<Arc<String>>,
    pub catalogue: Catalogue<'a>,
    pub objects: BTreeMap<NodeId, Listed<'a>>,
    /// By uid: the objects that are resources.
    resources: HashMap<&'a str, NodeId>,
    pub passengers: HashMap<NodeId, Vec<Listed<'a>>>,
    /// For each namespace, its bound claims that are resources, but have no retention of their own.
    /// They would go with it, just as passengers do.
    pub unretained_claims: HashMap<NodeId, Vec<Listed<'a>>>,
    gaps: Vec<Gap>,
}

const CLUSTER: &str = "the cluster";

/// Any object may need another.
pub fn sources() -> Vec<Source> {
    vec![Source::new(CLUSTER, [Reach::all(&[OBJECT])])]
}

/// An object that is to be a resource.
struct Chosen<'a> {
    listed: Listed<'a>,
    rules: Vec<RuleId>,
    /// The names by which records can own it.
    aliases: Vec<String>,
}

/// In the order of the graph: namespaces first, since they are the others' parents.
type Choice<'a> = BTreeMap<(bool, Option<&'a str>, &'a str, &'a str, &'a str), Chosen<'a>>;

fn choose<'c, 'a>(choice: &'c mut Choice<'a>, listed: Listed<'a>) -> &'c mut Chosen<'a> {
    let Listed { of, object } = listed;
    let key = (
        !of.is("Namespace"),
        listed.namespace(),
        &of.kind[..],
        &object.name[..],
        &object.uid[..],
    );
    choice.entry(key).or_insert(Chosen {
        listed,
        rules: Vec::new(),
        aliases: Vec::new(),
    })
}

pub fn gather<'a>(settings: &Settings, draft: &mut Draft<'a>) -> Result<Gathered<'a>, Pending> {
    let mut gathered = Gathered::default();
    if !settings.is_used() {
        return Ok(gathered);
    }
    let asker = draft.context.asker;
    let (cluster, discovery) = (
        asker.ask(ask::Cluster {}).answered(),
        asker.ask(ask::Discovery {}).answered(),
    );
    let (cluster, discovery) = (cluster?, discovery?);
    if let Reading::Known(cluster) = cluster {
        gathered.cluster = Some(cluster);
    }
    gathered.endpoint = gathered
        .cluster
        .map(|cluster| Arc::new(cluster.address.clone()));
    if let Some(cluster) = gathered
        .cluster
        .filter(|_| draft.context.selection.is_survey())
    {
        asker.prefetch(ask::ClaimUses {
            cluster: cluster.address.clone(),
        });
    }
    let lister = cluster
        .need()
        .and(discovery.need())
        .map(|discovery| Lister {
            settings,
            asker,
            discovery,
        });
    let mut choice = Choice::new();
    let matched =
        all_answered::<(), ()>(settings.rules.iter().map(|(rule, scope)| {
            gathered.choose_matches(draft, &lister, (*rule, scope), &mut choice)
        }));
    gathered.choose_ownable(draft, settings, &lister, &mut choice)?;
    matched?;
    draft
        .sources
        .list(CLUSTER, gathered.gaps.drain(..).collect());
    gathered.add(draft, choice);
    gathered.link(draft);
    Ok(gathered)
}

/// The namespaces to list a rule's kind in. `None` is the whole cluster.
fn areas<'s>(scope: &'s ObjectScope, of: &Type) -> Result<Vec<Option<&'s str>>, Unknown> {
    let invalid = |what: &str| Err(Doubt::Invalid.because(format_args!("{} {what}", of.kind)));
    match (of.is_namespaced, scope.literal_namespaces()) {
        (true, _) if scope.namespaces.is_empty() => {
            invalid("is in namespaces, so the rule needs `namespaces`")
        }
        (false, _) if !scope.namespaces.is_empty() => {
            invalid("is in no namespace, so the rule cannot have `namespaces`")
        }
        (true, Some(names)) => Ok(names.into_iter().map(Some).collect()),
        _ => Ok(vec![None]),
    }
}

impl<'a> Gathered<'a> {
    fn choose_matches(
        &mut self,
        draft: &mut Draft,
        lister: &Result<Lister<'_, 'a>, Unknown>,
        (rule, scope): (RuleId, &ObjectScope),
        choice: &mut Choice<'a>,
    ) -> Result<(), Pending> {
        let mut note_unread = |namespace: Option<&str>, cause: &Unknown| {
            let name = [Some(&scope.kind[..]), namespace, Some("*")]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("/");
            let values: Captures =
                Vec::from_iter(namespace.map(|name| ("namespace".into(), name.into())));
            draft.add_source(name.into(), rule, cause, values);
        };
        let found = lister.clone().and_then(|lister| {
            let of = lister.discovery.resolve(&scope.kind)?;
            Ok((lister, of, areas(scope, of)?))
        });
        let (lister, of, areas) = match found {
            Ok(found) => found,
            Err(cause) => {
                note_unread(None, &cause);
                return Ok(());
            }
        };
        all_answered(areas.into_iter().map(|namespace| {
            match lister.list(&mut self.catalogue, of, namespace)? {
                Ok(Listing { objects, gap }) => {
                    self.gaps.extend(gap);
                    for listed in objects
                        .into_iter()
                        .filter(|listed| failing_key(scope, *listed).is_none())
                    {
                        let rules = &mut choose(choice, listed).rules;
                        rules.extend((!rules.contains(&rule)).then_some(rule));
                    }
                }
                Err(cause) => note_unread(namespace, &cause),
            }
            Ok(())
        }))
    }

    /// Records come later, so each object that one could name becomes a resource.
    fn choose_ownable(
        &mut self,
        draft: &mut Draft,
        settings: &Settings,
        lister: &Result<Lister<'_, 'a>, Unknown>,
        choice: &mut Choice<'a>,
    ) -> Result<(), Pending> {
        let listings: Vec<Result<(), Unknown>> =
            all_answered(settings.owned.iter().map(|owned| {
                let found = lister
                    .clone()
                    .and_then(|lister| Ok((lister, lister.discovery.resolve(&owned.kind)?)));
                let listing = match found {
                    Ok((_, of)) if of.is_namespaced != owned.has_a_namespace() => {
                        Err(super::nodes::misnamed(of))
                    }
                    Ok((lister, of)) => {
                        lister.list(&mut self.catalogue, of, owned.namespace().as_deref())?
                    }
                    Err(cause) => Err(cause),
                };
                Ok(listing.map(|Listing { objects, gap }| {
                    self.gaps.extend(gap);
                    let could_be_named = |listed: &Listed| {
                        owned
                            .name
                            .could_give(listed.address().as_bytes(), &Captures::new())
                    };
                    for listed in objects.into_iter().filter(could_be_named) {
                        choose(choice, listed).aliases.push(format!(
                            "{}/{}",
                            owned.kind,
                            listed.address()
                        ));
                    }
                }))
            }))?;
        let as_written: Respell = |_| None;
        draft.names.declare(
            OBJECT,
            listings
                .into_iter()
                .collect::<Result<(), Unknown>>()
                .map(|()| as_written),
        );
        Ok(())
    }

    /// The nearest resources whose deletion deletes an object: its owners, or failing those its namespace.
    pub fn carriers(&self, listed: Listed<'a>) -> Vec<NodeId> {
        let mut carriers = self.owning(listed).0;
        carriers.extend(self.namespace_node(listed).filter(|_| carriers.is_empty()));
        carriers
    }

    /// The object's own node, or else its carriers.
    pub fn standing_for(&self, listed: Listed<'a>) -> Vec<NodeId> {
        self.resources
            .get(&listed.object.uid[..])
            .map_or_else(|| self.carriers(listed), |node| vec![*node])
    }

    fn namespace_node(&self, listed: Listed<'a>) -> Option<NodeId> {
        self.resources
            .get(&self.catalogue.namespace_of(listed)?.object.uid[..])
            .copied()
    }

    /// The nearest resources among its owners, theirs and so on. Also whether it is sure to go if those all
    /// do: the cluster keeps an object for as long as it has any owner.
    fn owning(&self, listed: Listed<'a>) -> (Vec<NodeId>, bool) {
        let (mut found, mut is_sure) = (Vec::new(), true);
        let mut seen = HashSet::default();
        let mut to_visit = vec![listed];
        while let Some(next) = to_visit.pop() {
            is_sure &= !next.object.owners.is_empty();
            for owner in next
                .object
                .owners
                .iter()
                .filter(|owner| seen.insert(&owner.uid))
            {
                match (
                    self.resources.get(&owner.uid[..]),
                    self.catalogue.get(&owner.uid),
                ) {
                    (Some(node), _) => found.push(*node),
                    (None, Some(owner)) => to_visit.push(owner),
                    (None, None) => is_sure = false,
                }
            }
        }
        let is_sure = is_sure && !found.is_empty();
        (found, is_sure)
    }

    fn add(&mut self, draft: &mut Draft<'a>, choice: Choice<'a>) {
        let first = draft.graph.next_node().index();
        let nodes = || (first..).map(NodeId::at);
        self.resources = choice
            .values()
            .map(|chosen| &chosen.listed.object.uid[..])
            .zip(nodes())
            .collect();
        let mut passengers: HashMap<NodeId, Vec<Listed>> = HashMap::default();
        let is_passenger = |listed: &&Listed| {
            !self.resources.contains_key(&listed.object.uid[..])
                && listed.object.terminating.is_none()
        };
        for listed in self.catalogue.all.iter().filter(is_passenger) {
            self.carriers(*listed)
                .into_iter()
                .for_each(|carrier| passengers.entry(carrier).or_default().push(*listed));
        }
        self.passengers = passengers;
        for (
            node,
            Chosen {
                listed,
                rules,
                aliases,
            },
        ) in nodes().zip(choice.into_values())
        {
            let hold = reservation(listed, self.cluster).or_else(|| termination(draft, listed));
            let role = if hold.is_some() {
                Role::Reserved
            } else {
                Role::Match
            };
            let policy = draft.context.policy;
            let has_retention = rules
                .iter()
                .any(|rule| policy.rule(*rule).retention.is_some());
            let claims = rules.into_iter().map(|rule| Claim {
                node,
                rule,
                role,
                origin: 0,
                generation: 0,
                is_orphan: false,
            });
            let is_there = listed.object.terminating.is_none();
            let parent = self.namespace_node(listed).filter(|_| is_there);
            if let Some(namespace) = parent.filter(|_| listed.object.is_bound && !has_retention) {
                self.unretained_claims
                    .entry(namespace)
                    .or_default()
                    .push(listed);
            }
            let life = self.life(node, listed).filter(|_| is_there);
            draft.graph.add(
                Item {
                    kind: OBJECT,
                    name: listed.full_name().into(),
                    parent,
                    life,
                },
                claims,
            );
            draft.graph.findings.note(node, Reading::Known(hold));
            aliases
                .into_iter()
                .for_each(|alias| draft.names.add(OBJECT, alias.into(), node));
            self.objects.insert(node, listed);
        }
    }

    fn life(&self, node: NodeId, listed: Listed) -> Option<Box<Life>> {
        let runs = |it: &Listed| it.object.activity == Activity::Running;
        let word = |it: Listed| {
            if it.of.is("Job") {
                "unfinished"
            } else {
                "running"
            }
        };
        let passenger = || self.passengers.get(&node)?.iter().copied().find(runs);
        let evidence = match runs(&listed) {
            true => word(listed).into(),
            false => passenger().map(|it| format!("its {} is {}", it.short_name(), word(it)))?,
        };
        Some(Box::new(Life {
            evidence,
            is_stopped_first: true,
        }))
    }

    fn link(&mut self, draft: &mut Draft<'a>) {
        // What this run has deleted takes a moment to go, and must not keep the rest of the plan.
        let is_second_look = draft.context.selection.focus().is_some();
        let mut needs = Vec::new();
        for &listed in &self.catalogue.all {
            let is_doomed = self.catalogue.is_doomed(listed);
            if !is_doomed || (listed.object.activity == Activity::Running && !is_second_look) {
                needs.extend(
                    self.catalogue
                        .needed_by(listed)
                        .into_iter()
                        .map(|needed| (listed, needed)),
                );
            }
            let account = listed.object.account.as_deref().and_then(|name| {
                self.catalogue
                    .named(listed.namespace(), "ServiceAccount", name)
            });
            needs.extend(account.map(|account| (account, listed)));
        }
        let mut outsiders = HashMap::default();
        for (holder, needed) in needs {
            for held in self.standing_for(needed) {
                for (from, link) in self.holding(draft, holder, &mut outsiders) {
                    let is_a_passenger = !self.resources.contains_key(&needed.object.uid[..]);
                    draft.graph.findings.link(
                        from,
                        held,
                        if is_a_passenger { USES_A_PART } else { link },
                    );
                }
            }
        }
        for (node, listed) in self
            .objects
            .iter()
            .filter(|(node, listed)| self.resources.get(&listed.object.uid[..]) == Some(node))
        {
            self.link_to_owners(draft, *node, *listed);
        }
    }

    /// The nodes through which an object holds what it needs. If it may outlast every resource, it joins the
    /// graph itself, with no claim on it.
    fn holding(
        &mut self,
        draft: &mut Draft<'a>,
        holder: Listed<'a>,
        outsiders: &mut HashMap<&'a str, NodeId>,
    ) -> Vec<(NodeId, Link)> {
        let uid = &holder.object.uid[..];
        if let Some(node) = self.resources.get(uid) {
            return vec![(*node, USES)];
        }
        let through = match self.owning(holder) {
            (owners, true) => owners,
            (_, false) => Vec::from_iter(self.namespace_node(holder)),
        };
        if !through.is_empty() {
            return through.into_iter().map(|node| (node, HAS_A_USER)).collect();
        }
        let node = *outsiders.entry(uid).or_insert_with(|| {
            draft.graph.add(
                Item {
                    kind: OBJECT,
                    name: holder.full_name().into(),
                    parent: None,
                    life: None,
                },
                [],
            )
        });
        self.objects.insert(node, holder);
        vec![(node, USES)]
    }

    fn link_to_owners(&self, draft: &mut Draft, node: NodeId, listed: Listed<'a>) {
        if listed.object.terminating.is_some() {
            return;
        }
        let findings = &mut draft.graph.findings;
        self.owning(listed)
            .0
            .into_iter()
            .for_each(|owner| findings.link(node, owner, BELONGS_TO));
        let Some(controller) = listed
            .controller()
            .filter(|owner| !self.catalogue.has_lost(listed, owner))
        else {
            return;
        };
        let through = match (
            self.resources.get(&controller.uid[..]),
            self.catalogue
                .get(&controller.uid)
                .map(|it| self.owning(it)),
        ) {
            (Some(own), _) => vec![*own],
            (None, Some((owners, true))) => owners,
            (None, _) => Vec::from_iter(self.namespace_node(listed)),
        };
        if through.is_empty() {
            let name = format!("{}/{}", controller.kind, controller.name);
            findings.hold(
                node,
                Hold::new(Keeping::InUse, format!("controlled by {name}")).by(name),
            );
        }
        through
            .into_iter()
            .for_each(|holder| findings.link(holder, node, CONTROLS));
    }
}
