//! Puts an added provider's items in the graph, with what holds what.
//!
//! No rule matches an item that is there only for others, as a signature is for its image. It *follows* them: each of
//! them holds it, and it has their rules' claims, so it goes once they all do.

use std::collections::{BTreeMap, BTreeSet};

use super::gather::Gathering;
use super::nodes::{Node, Nodes};
use super::selectors::Selectors;
use super::shelf::{Shelf, Use};
use super::{Item, User};
use crate::model::{Doubt, Firmness, HashMap, Keeping, Link, Need, NodeId, RuleId};
use crate::plan::{self, Claim, Hold, Life, Role};
use crate::policy::ItemKind;
use crate::providers::Listing;
use crate::providers::docker::CONTAINER;
use crate::providers::draft::Draft;
use crate::providers::listing::Found;

const USES: Link = Link::Needs(&Need::new("uses", "used by", Firmness::Required));
const HAS: Link = Link::Needs(&Need::new("has", "it goes only with", Firmness::Required));
const IS_ALSO: Link = Link::Needs(&Need::new(
    "is also",
    "deleting it would delete",
    Firmness::Required,
));

/// The nodes of one shelf, by all that their items go by.
type Keys<'a> = HashMap<&'a str, Vec<NodeId>>;

pub(super) fn add<'a>(gathering: Gathering<'a>, listing: &mut Listing<'a>) {
    let mut builder = Builder {
        draft: &mut listing.draft,
        nodes: std::mem::take(&mut listing.found.added),
        kinds: gathering.kinds,
        rules: &gathering.added.rules,
        claims: BTreeMap::new(),
    };
    let first = builder.nodes.shelves.len();
    let shelves: Vec<Shelf> = gathering.shelves.into_values().collect();
    let numbered = (first..).zip(&shelves);
    let keys: Vec<Keys> = numbered
        .map(|(number, it)| builder.add_items(number, it))
        .collect();
    for (shelf, own) in shelves.iter().zip(&keys) {
        // Only the items of a place without parts may use those of another.
        let others = if shelf.part.is_empty() {
            &keys[..]
        } else {
            &[]
        };
        let all: BTreeSet<NodeId> = own.values().flatten().copied().collect();
        all.iter().for_each(|node| builder.link(*node, own, others));
        builder.claim_followers(shelf, own, &all);
        builder.link_twins(&all);
        builder.note_uses(shelf, own, &listing.found);
    }
    builder.nodes.shelves.extend(shelves);
    builder
        .nodes
        .warn_of_no_memory(builder.rules, builder.draft);
    listing.found.added = builder.nodes;
}

struct Builder<'b, 'a> {
    draft: &'b mut Draft<'a>,
    nodes: Nodes<'a>,
    kinds: &'static [ItemKind],
    rules: &'a BTreeMap<RuleId, Selectors>,
    /// The rules that have a claim on each node so far.
    claims: BTreeMap<NodeId, BTreeSet<RuleId>>,
}

impl<'a> Builder<'_, 'a> {
    fn add_items(&mut self, number: usize, shelf: &Shelf<'a>) -> Keys<'a> {
        let is_here = |it: &&Item| it.only_for.is_none_or(|rule| shelf.rules.contains(&rule));
        let items: Vec<&Item> = shelf.items.iter().copied().filter(is_here).collect();
        // All that one apply has first seen have one age. Of those, the last to be made is the newest, and then `pr-10`
        // before `pr-9`. One with no date may be the last.
        let mut newest_first: Vec<usize> = (0..items.len()).collect();
        newest_first.sort_by(|a, b| {
            let (a, b) = (items[*a], items[*b]);
            let made = |it: &Item| (it.used.is_none(), it.used);
            made(b)
                .cmp(&made(a))
                .then_with(|| natord::compare(&b.name, &a.name))
        });
        let mut generations = vec![u16::MAX; items.len()];
        for (generation, at) in (0..u16::MAX).zip(newest_first) {
            generations[at] = generation;
        }
        let mut keys = Keys::default();
        for (item, generation) in items.into_iter().zip(generations) {
            let node = self.add_item(number, shelf, item, generation);
            for key in item.keys(!shelf.part.is_empty()) {
                let nodes = keys.entry(key).or_default();
                nodes.extend((nodes.last() != Some(&node)).then_some(node));
            }
        }
        keys
    }

    fn add_item(
        &mut self,
        number: usize,
        shelf: &Shelf,
        item: &'a Item,
        generation: u16,
    ) -> NodeId {
        let mut kinds = self.kinds.iter();
        let kind = kinds
            .find(|it| it.word() == item.kind)
            .expect("its listing was checked");
        let graph = &mut self.draft.graph;
        let node = graph.next_node();
        let mut claims = Vec::new();
        for &rule in shelf.rules.iter().filter(|_| item.follows.is_none()) {
            let selectors = &self.rules[&rule];
            if selectors.kind.word() != item.kind {
                continue;
            } else if selectors.cannot_tell(item) {
                let cause =
                    Doubt::Uncovered.because("the snapshot was taken without the value of a label");
                graph.findings.mark_unknown(node, cause);
            } else if selectors.failing_key(item).is_some() {
                continue;
            }
            self.claims.entry(node).or_default().insert(rule);
            claims.push(Claim {
                generation,
                ..Claim::new(node, rule, Role::Match)
            });
        }
        if let Some(cause) = &shelf.doubt {
            graph.findings.mark_unknown(node, cause.clone());
        }
        let life = |evidence| Life {
            evidence,
            is_stopped_first: false,
            reported: None,
        };
        let own = plan::Item {
            kind: kind.kind(),
            name: item.name.as_str().into(),
            parent: None,
            life: item.alive.clone().map(life).map(Box::new),
        };
        self.nodes.all.insert(node, Node::new(number, kind, item));
        graph.add(own, claims)
    }

    fn link(&mut self, node: NodeId, own: &Keys, others: &[Keys]) {
        let item = self.nodes.all[&node].item;
        for id in &item.uses {
            let elsewhere = || {
                others
                    .iter()
                    .filter_map(|it| it.get(&id[..]))
                    .flatten()
                    .copied()
                    .collect()
            };
            for used in own.get(&id[..]).cloned().unwrap_or_else(elsewhere) {
                self.draft.graph.findings.link(node, used, USES);
                if !self.nodes.all[&used].kind.has_rules() {
                    self.nodes.lead(node, used);
                }
            }
        }
        for &subject in item
            .follows
            .iter()
            .filter_map(|id| own.get(&id[..]))
            .flatten()
        {
            self.draft.graph.findings.link(subject, node, HAS);
            self.nodes.lead(subject, node);
        }
    }

    fn claim_followers(&mut self, shelf: &Shelf, keys: &Keys, all: &BTreeSet<NodeId>) {
        let policy = self.draft.context.policy;
        let rules = shelf
            .rules
            .iter()
            .copied()
            .filter(|it| !policy.rule(*it).is_off());
        let rules: Vec<RuleId> = rules.collect();
        let followers = |id: &String| {
            let nodes = keys.get(&id[..]).into_iter().flatten().copied();
            nodes.filter(|it| self.nodes.all[it].is_a_follower())
        };
        let mut to_claim = Vec::new();
        for node in shelf.following.iter().flat_map(followers) {
            to_claim.extend(
                rules
                    .iter()
                    .map(|rule| Claim::new(node, *rule, Role::Follows)),
            );
        }
        let is_due =
            |(_, after): &(_, &Vec<String>)| after.iter().all(|it| !keys.contains_key(&it[..]));
        let owed = shelf
            .owed()
            .filter(is_due)
            .flat_map(|(id, _)| followers(id));
        for node in owed.filter(|it| self.nodes.all[it].leaders.is_empty()) {
            to_claim.extend(
                rules
                    .iter()
                    .map(|rule| Claim::new(node, *rule, Role::Leftover)),
            );
        }
        let passed_on = |nodes: &Nodes, leader: NodeId, rule| {
            let followers = nodes.all[&leader].followers.iter();
            followers
                .map(|it| Claim::new(*it, rule, Role::Follows))
                .collect::<Vec<_>>()
        };
        for node in all {
            let rules = self.claims.get(node).into_iter().flatten();
            to_claim.extend(rules.flat_map(|rule| passed_on(&self.nodes, *node, *rule)));
        }
        let mut next = 0;
        while let Some(&claim) = to_claim.get(next) {
            next += 1;
            if self
                .claims
                .entry(claim.node)
                .or_default()
                .insert(claim.rule)
            {
                self.draft.claim_later(claim);
                to_claim.extend(passed_on(&self.nodes, claim.node, claim.rule));
            }
        }
    }

    fn link_twins(&mut self, all: &BTreeSet<NodeId>) {
        let mut by_thing: BTreeMap<&str, Vec<NodeId>> = BTreeMap::new();
        for node in all {
            if let Some(thing) = &self.nodes.all[node].item.thing {
                by_thing.entry(thing).or_default().push(*node);
            }
        }
        let graph = &mut self.draft.graph;
        for twins in by_thing.into_values().filter(|it| it.len() > 1) {
            let (claimed, others): (Vec<_>, Vec<_>) =
                twins.iter().partition(|it| self.claims.contains_key(it));
            for &twin in &claimed {
                // One that no rule has always stays, so one such is enough.
                if let Some(other) = others.first() {
                    graph.findings.link(*other, twin, IS_ALSO);
                }
                graph.findings.link(twin, claimed[0], Link::Unit);
                graph.findings.link(claimed[0], twin, Link::Unit);
            }
            if claimed.len() > 1 {
                graph.twin(claimed);
            }
        }
    }

    /// A use of one name is a use of all its twins.
    fn note_uses(&mut self, shelf: &Shelf<'a>, keys: &Keys, found: &Found) {
        for (key, it) in &shelf.uses {
            let Some(named) = keys.get(&key[..]) else {
                continue;
            };
            let Some(through) = resources_of(self.draft, found, *it) else {
                continue;
            };
            let thing = self.nodes.all[&named[0]].item.thing.as_deref();
            let graph = &mut self.draft.graph;
            for node in thing.and_then(|it| keys.get(it)).unwrap_or(named) {
                if through.is_empty() {
                    let hold = Hold::new(Keeping::InUse, format!("used by {it}"));
                    graph.findings.hold(*node, hold.by(it.holder.name.as_str()));
                }
                for holder in &through {
                    graph
                        .findings
                        .link_explained(*holder, *node, USES, || format!("{it} names it"));
                }
                let own = self.nodes.all.get_mut(node).expect("it was added");
                own.is_held |=
                    through.is_empty() || through.iter().any(|it| !graph.is_claimed(*it));
                own.first_use.get_or_insert(*it);
            }
        }
    }
}

/// The resources of this plan whose deletion would end a use; none if no rule could end it. `None` if this run has ended it.
#[cfg_attr(not(feature = "kubernetes"), expect(unused_variables))]
fn resources_of(draft: &Draft, found: &Found, Use { user, holder }: Use) -> Option<Vec<NodeId>> {
    match user {
        User::Engine(_) => Some(draft.names.exactly(CONTAINER, holder.id.as_str()).into()),
        #[cfg(feature = "kubernetes")]
        User::Cluster(_) if let Some(objects) = &found.kubernetes => {
            let is_second_look = draft.context.selection.focus().is_some();
            (!is_second_look || !objects.is_leaving(&holder.id))
                .then(|| objects.deleting(&holder.id))
        }
        User::Cluster(_) => Some(Vec::new()),
    }
}
