//! Adds a cluster's resources to the graph, with their passengers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::super::keys::{OBJECT, ObjectScope, Settings};
use super::super::readings::{Activity, Cluster, ask};
use super::catalogue::{Catalogue, Listed, full_name};
use super::holds::{reservation, termination};
use super::listing::{Lister, Listing};
use super::matching::failing_key;
use super::unlisted::{Unlisted, accepting_line};
use crate::model::sources::{Reach, Source};
use crate::model::{
    Answered, HashMap, HashSet, NodeId, Pending, Reading, RuleId, Unknown, all_answered,
};
use crate::plan::{Claim, Item, Life, Role};
use crate::policy::Captures;
use crate::providers::draft::Draft;
use crate::providers::names::Respell;

#[derive(Default)]
pub struct Gathered<'a> {
    pub cluster: Option<&'a Cluster>,
    pub endpoint: Option<Arc<String>>,
    pub catalogue: Catalogue<'a>,
    pub objects: BTreeMap<NodeId, Listed<'a>>,
    /// By uid: the objects that are resources.
    pub resources: HashMap<&'a str, NodeId>,
    pub passengers: HashMap<NodeId, Vec<Listed<'a>>>,
    /// For each namespace, its bound claims that are resources, but have no retention of their own.
    /// They would go with it, just as passengers do.
    pub unretained_claims: HashMap<NodeId, Vec<Listed<'a>>>,
    /// What bears on the resources whose names have this start, and could not be listed.
    unlisted: Vec<(String, Unlisted)>,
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
        !of.is_namespace(),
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
        .map(|discovery| Lister::new(settings, asker, discovery));
    let mut choice = Choice::new();
    let kinds = settings.rules.iter().flat_map(|(rule, scope)| {
        scope
            .kinds
            .iter()
            .map(move |kind| (*rule, scope, &kind[..]))
    });
    let matched = all_answered::<(), ()>(
        kinds.map(|of_rule| gathered.choose_matches(draft, &lister, of_rule, &mut choice)),
    );
    gathered.choose_ownable(draft, settings, &lister, &mut choice)?;
    matched?;
    gathered.catalogue.connect();
    gathered.add(settings, draft, choice);
    gathered.note_doubts(settings, draft, &lister);
    gathered.link(settings, draft);
    Ok(gathered)
}

impl<'a> Gathered<'a> {
    /// Lists the cluster as a source, with a gap wherever something could not be listed.
    fn note_doubts(
        &self,
        settings: &Settings,
        draft: &mut Draft,
        lister: &Result<Lister<'_, 'a>, Unknown>,
    ) {
        let of_resource = |(node, listed): (&NodeId, &Listed<'a>)| {
            let mut unlisted = Unlisted::default();
            for on_board in self
                .passengers
                .get(node)
                .into_iter()
                .flatten()
                .chain([listed])
            {
                lister
                    .iter()
                    .for_each(|it| it.unlisted_with(&self.catalogue, *on_board, &mut unlisted));
            }
            (!unlisted.is_empty()).then_some((*node, unlisted))
        };
        let of_resources: Vec<(NodeId, Unlisted)> =
            self.objects.iter().filter_map(of_resource).collect();
        let all = self
            .unlisted
            .iter()
            .map(|(_, it)| it)
            .chain(of_resources.iter().map(|(_, it)| it));
        let line = accepting_line(settings, all);
        let gap = |(start, unlisted): &(String, Unlisted)| {
            Some(Reach::starting(&[OBJECT], start.as_str().into()).unread(&unlisted.doubt(&line)?))
        };
        draft
            .sources
            .list(CLUSTER, self.unlisted.iter().filter_map(gap).collect());
        for (node, unlisted) in of_resources {
            unlisted
                .doubt(&line)
                .into_iter()
                .for_each(|cause| draft.graph.findings.mark_unknown(node, cause));
        }
    }

    /// The listing's objects, each as the catalogue has it.
    fn take(
        &mut self,
        Listing { objects, unlisted }: Listing<'a>,
        namespace: Option<&str>,
    ) -> Vec<Listed<'a>> {
        let objects: Vec<Listed> = objects
            .into_iter()
            .filter_map(|it| self.catalogue.get(it.uid()))
            .collect();
        if let Some(first) = objects.first() {
            self.unlisted
                .push((full_name(&first.of.kind, namespace, ""), unlisted));
        }
        objects
    }
    fn choose_matches(
        &mut self,
        draft: &mut Draft,
        lister: &Result<Lister<'_, 'a>, Unknown>,
        (rule, scope, kind): (RuleId, &ObjectScope, &str),
        choice: &mut Choice<'a>,
    ) -> Result<(), Pending> {
        let mut note_unread = |namespace: Option<&str>, cause: &Unknown| {
            let name = full_name(kind, namespace, "*");
            let values: Captures =
                Vec::from_iter(namespace.map(|name| ("namespace".into(), name.into())));
            draft.add_source(name.into(), rule, cause, values);
        };
        let found = lister.clone().and_then(|lister| {
            let of = lister.discovery.resolve(kind)?;
            Ok((lister, of, scope.areas(of)?))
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
                Ok(listing) => {
                    for listed in self
                        .take(listing, namespace)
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
                Ok(listing.map(|listing| {
                    let objects = self.take(listing, owned.namespace().as_deref());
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

    /// The nearest resources whose deletion deletes an object. A namespace is left out if another is in it.
    pub fn carriers(&self, listed: Listed<'a>) -> Vec<NodeId> {
        let (mut found, mut seen, mut visited) = (Vec::new(), vec![listed], 0);
        while let Some(&next) = seen.get(visited) {
            visited += 1;
            if visited > 1 && self.resources.contains_key(next.uid()) {
                found.push(next);
                continue;
            }
            for above in self.catalogue.above(next) {
                if seen.iter().all(|it| it.uid() != above.uid()) {
                    seen.push(above);
                }
            }
        }
        let has_another = |it: &Listed| {
            it.of.is_namespace() && found.iter().any(|other| other.namespace() == it.place())
        };
        found
            .iter()
            .filter(|it| !has_another(it))
            .map(|it| self.resources[it.uid()])
            .collect()
    }

    /// The object's own node, or else its carriers.
    pub fn standing_for(&self, listed: Listed<'a>) -> Vec<NodeId> {
        self.resources
            .get(&listed.object.uid[..])
            .map_or_else(|| self.carriers(listed), |node| vec![*node])
    }

    pub fn namespace_node(&self, listed: Listed<'a>) -> Option<NodeId> {
        self.resources
            .get(&self.catalogue.namespace_of(listed)?.object.uid[..])
            .copied()
    }

    /// The nearest resources among its owners, theirs and so on. Also whether it is sure to go if those all
    /// do: the cluster keeps an object for as long as it has any owner.
    pub fn owning(&self, listed: Listed<'a>) -> (Vec<NodeId>, bool) {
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

    fn add(&mut self, settings: &Settings, draft: &mut Draft<'a>, choice: Choice<'a>) {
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
            let has_retention = rules.iter().any(|rule| {
                policy.rule(*rule).retention.is_some() || settings.rules[rule].deadlines.is_some()
            });
            let claims = rules.into_iter().map(|rule| Claim::new(node, rule, role));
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
            if it.of.is("Pod") {
                "running"
            } else {
                "unfinished"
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
            reported: None,
        }))
    }
}
