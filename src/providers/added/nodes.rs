//! What the planner can ask about an added provider's item.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fmt::Display;

use super::Item;
use super::parts::split;
use super::readings::ask;
use super::selectors::Selectors;
use super::shelf::{Shelf, Use};
use super::sizes::Sharers;
use crate::model::{
    Alias, Doubt, Identity, Invocation, Keeping, Missing, NodeId, Notes, Pending, Plan, RuleId,
    Serial, Text, Time, Unknown, Version,
};
use crate::plan::{Claim, Counted, Fit, Hold, Measure, Role, Said};
use crate::policy::{ItemKind, Values};
use crate::providers::draft::View;
use crate::providers::inspection::Wanted;
use crate::providers::placeholders::Placeholders;
use crate::providers::{Inspection, Ticket};

type Rules = BTreeMap<RuleId, Selectors>;

/// The items of all added providers.
#[derive(Default)]
pub struct Nodes<'a> {
    pub(super) shelves: Vec<Shelf<'a>>,
    pub(super) all: BTreeMap<NodeId, Node<'a>>,
    pub(super) sharers: OnceCell<Sharers<'a>>,
}

pub struct Node<'a> {
    /// An index into [`Nodes::shelves`].
    pub shelf: usize,
    pub kind: &'static ItemKind,
    pub item: &'a Item,
    /// What it is there for, and what is there for it.
    pub leaders: Vec<NodeId>,
    pub followers: Vec<NodeId>,
    pub first_use: Option<Use<'a>>,
    /// Something uses it that no rule can delete.
    pub is_held: bool,
}

impl<'a> Node<'a> {
    pub fn new(shelf: usize, kind: &'static ItemKind, item: &'a Item) -> Self {
        Self {
            shelf,
            kind,
            item,
            leaders: Vec::new(),
            followers: Vec::new(),
            first_use: None,
            is_held: false,
        }
    }

    /// Whether no rule can match it.
    pub fn is_a_follower(&self) -> bool {
        !self.kind.has_rules() || self.item.follows.is_some()
    }
}

impl<'a> Nodes<'a> {
    pub(super) fn lead(&mut self, leader: NodeId, follower: NodeId) {
        if leader != follower {
            self.all
                .entry(leader)
                .and_modify(|it| it.followers.push(follower));
            self.all
                .entry(follower)
                .and_modify(|it| it.leaders.push(leader));
        }
    }

    /// Each name that a person may give it, but for its own: its id and its thing, and all three after any host.
    fn other_names(&self, node: &Node) -> Vec<String> {
        let hosts = self.shelves[node.shelf].hosts;
        let with_hosts = |key| hosts.iter().map(move |host| format!("{host}/{key}"));
        let keys = node.item.keys(false).map(String::from);
        keys.chain(node.item.keys(true).flat_map(with_hosts))
            .collect()
    }

    /// `pr-1`, of `team/app:pr-1`.
    fn last_part<'n>(&self, node: &'n Node) -> Option<&'n str> {
        (!self.shelves[node.shelf].part.is_empty()).then(|| split(&node.item.name).1)
    }

    fn fit(&self, node: &Node, name: &Text) -> Option<Fit> {
        let is_it = |own: &str| own.as_bytes() == &name[..];
        // An id gives way to another item's name.
        let is_taken = || self.all.values().any(|it| is_it(&it.item.name));
        let is_another_name = node.item.keys(true).any(|it| name.ends_with(it.as_bytes()))
            && self.other_names(node).iter().any(|it| is_it(it));
        if is_it(&node.item.name) || (is_another_name && !is_taken()) {
            Some(Fit::Name)
        } else {
            self.last_part(node)
                .is_some_and(is_it)
                .then_some(Fit::LastPart)
        }
    }

    fn near_misses(&self, rules: &Rules, name: &Text) -> Vec<(RuleId, String)> {
        let mut misses = Vec::new();
        for node in self.all.values().filter(|it| self.fit(it, name).is_some()) {
            let own = rules.iter().filter(|(rule, it)| {
                it.kind.word() == node.item.kind && self.shelves[node.shelf].rules.contains(rule)
            });
            misses.extend(own.filter_map(|(rule, it)| {
                let why = match (&node.item.follows, it.failing_key(node.item)) {
                    (Some(subject), _) if node.leaders.is_empty() => {
                        format!("it goes only with {subject}, which is not listed")
                    }
                    (None, Some(key)) if key != "names" => format!("`{key}` leaves it out"),
                    _ => return None,
                };
                Some((*rule, why))
            }));
        }
        misses.dedup();
        misses
    }

    fn placeholders<'v>(
        &'v self,
        view: View<'v, 'a>,
        rules: &Rules,
        claim: &Claim,
    ) -> Box<dyn Values + 'v> {
        let (node, selectors) = (&self.all[&claim.node], &rules[&claim.rule]);
        let (item, shelf, kind) = (node.item, &self.shelves[node.shelf], selectors.kind);
        let captures = selectors.captures(item);
        let built_in = move |placeholder: &str| {
            let value = match placeholder {
                "name" => &item.name,
                "id" => &item.id,
                "place" => &shelf.place[..],
                _ if kind.parts.is_some_and(|it| it.placeholder == placeholder) => &shelf.part,
                _ if placeholder == item.kind && kind.parts.is_some() => split(&item.name).1,
                _ => match placeholder.strip_prefix("label.") {
                    Some(key) => item.labels.get(key)?,
                    None => item.values.get(placeholder)?,
                },
            };
            Some(value.into())
        };
        let keyed = item
            .labels
            .keys()
            .map(|key| format!("label.{key}"))
            .collect();
        Placeholders::boxed(view.rule(claim), || captures, built_in, keyed)
    }

    /// The commands of its rules, filled in.
    fn commands(
        &self,
        view: View<'_, 'a>,
        rules: &Rules,
        node: NodeId,
    ) -> Result<Vec<(&'static str, Invocation)>, Unknown> {
        let mut all = Vec::new();
        for (_, claim) in view.graph.claims_on(node) {
            // A record may own it.
            for (key, command) in rules
                .get(&claim.rule)
                .into_iter()
                .flat_map(|it| &it.commands)
            {
                let filled = command.render(&*self.placeholders(view, rules, claim));
                let unusable = |cause: Unknown| {
                    cause
                        .doubt
                        .because(format_args!("`{key}` cannot be run for it: {cause}"))
                };
                all.push((*key, filled.map_err(unusable)?));
            }
        }
        Ok(all)
    }

    fn notes(&self, view: View, rules: &Rules, plan: &Plan, number: NodeId, notes: &mut Notes) {
        let (node, resource) = (&self.all[&number], &plan.resources[number.index()]);
        let place = &self.shelves[node.shelf].place;
        // A place is worth showing only beside others. A provider's shelves are in the order of their places.
        let ends = [self.shelves.first(), self.shelves.last()];
        if ends.iter().flatten().any(|other| other.place != *place) {
            notes.place = Some(place.as_str().into());
        }
        let is_dated_by_sight = |(_, claim): (_, &Claim)| rules[&claim.rule].is_dated_by_sight;
        if let Some(first) = node.first_use.filter(|_| !resource.goes()) {
            let says_so = resource
                .decision
                .evidence()
                .is_some_and(|it| it.detail.contains(&first.to_string()));
            notes
                .remarks
                .extend((!says_so).then(|| format!("used by {first}")));
        } else if resource.is_young()
            && self.is_new(node)
            && view.graph.matches(number).any(is_dated_by_sight)
        {
            notes.remarks.push("no earlier apply has seen it".into());
        }
    }

    pub(super) fn tell<'v>(&'v self, rules: &Rules, it: &mut Inspection<'_, 'v, 'a>) {
        let (view, number, now) = (it.view, it.node, it.view.context.now);
        if let Wanted::NearMisses(name, misses) = &mut it.wanted {
            return misses.extend(self.near_misses(rules, &name.text));
        }
        let Some(node) = self.all.get(&number) else {
            return;
        };
        let (item, shelf) = (node.item, &self.shelves[node.shelf]);
        let is_dated_by_sight =
            |claim: &Claim| claim.role == Role::Match && rules[&claim.rule].is_dated_by_sight;
        match &mut it.wanted {
            Wanted::Subject(subject) => {
                let identity = Identity {
                    kind: view.graph[number].kind,
                    endpoint: Some(shelf.place.clone()),
                    alias: Text::default(),
                    serial: Serial::Text(item.id.as_str().into()),
                };
                let version = Version::Digest(Box::new(item.version.as_str().into()));
                **subject = view.subject(number, identity, version);
            }
            Wanted::Fit(name, fit) => **fit = self.fit(node, &name.text),
            Wanted::Aliases(aliases) => {
                let names = self
                    .other_names(node)
                    .into_iter()
                    .chain(self.last_part(node).map(Into::into));
                aliases.extend(names.map(|it| Alias::Exactly(it.into())));
            }
            Wanted::Notes(plan, notes) => self.notes(view, rules, plan, number, notes),
            Wanted::IsNamedBy(pattern, is_named) => {
                let part = Some(&shelf.part[..]).filter(|it| !it.is_empty());
                let own = [Some(&item.name[..]), self.last_part(node), part]
                    .into_iter()
                    .flatten();
                let whole_parts = shelf
                    .hosts
                    .iter()
                    .map(|host| format!("{host}/{}", shelf.part));
                let mut all = own
                    .map(String::from)
                    .chain(self.other_names(node))
                    .chain(whole_parts);
                **is_named = all.any(|it| pattern.matches(it.as_bytes()));
            }
            Wanted::Placeholders(claim, values) => {
                **values = Some(self.placeholders(view, rules, claim))
            }
            Wanted::Age(claim, _, age) if is_dated_by_sight(claim) => {
                **age = self.first_seen(node, now).map_err(Into::into);
            }
            Wanted::Age(_, _, age) => {
                let help = if node.kind.is_dated_by_sight {
                    "; with no `since`, it needs none"
                } else {
                    ""
                };
                let undated = || {
                    Doubt::Unreadable
                        .because(format_args!("it has no plausible time{help}"))
                        .into()
                };
                **age = item.used.and_then(Time::believed).ok_or_else(undated);
            }
            Wanted::Arrival(claim, since, arrival) if is_dated_by_sight(claim) => {
                let last = self.last_use(node, view.rule(claim), now);
                **arrival = last
                    .map(|it| it.filter(|time| time > since))
                    .map_err(Into::into);
            }
            // Nothing tells which of those that one apply has first seen is the newest, so a floor keeps them all.
            Wanted::Counted(None, counted)
                if node.kind.is_dated_by_sight && item.used.is_none() =>
            {
                if let Ok(first) = self.first_seen(node, now) {
                    **counted = Counted::Alike(format!("{} {}", shelf.part, first.nanos()).into());
                }
            }
            Wanted::Holds(findings, _) => {
                findings.note(number, Hold::of_labels(&item.labels, now));
                findings.note(
                    number,
                    self.commands(view, rules, number).map(|_| None).into(),
                );
            }
            Wanted::Ticket(_, ticket) => {
                if let Ok(commands) = self.commands(view, rules, number) {
                    **ticket = (!commands.is_empty()).then_some(Ticket::Commands(commands));
                }
            }
            Wanted::Size(Measure::Freed | Measure::Taken, _, size)
                if view.context.selection.focus().is_none() =>
            {
                **size = Ok(self.size(number));
            }
            _ => {}
        }
    }
}

impl Inspection<'_, '_, '_> {
    /// Keeps the resource if `look`, which is given its place and the item, returns a reason such as `a worker has it open`.
    /// If `look` fails, the resource is unknown, and stays too.
    ///
    /// `name` tells this look from the provider's others in a snapshot. In a policy's test `look` is not called,
    /// and the thing's `keep_if` answers.
    pub fn hold_if<E: Display>(
        &mut self,
        name: &str,
        look: impl FnOnce(&str, &Item) -> Result<Option<String>, E>,
    ) {
        let (view, node, nodes) = (self.view, self.node, &self.view.found.added);
        let (Wanted::Holds(findings, result), Some(Node { shelf, item, .. })) =
            (&mut self.wanted, nodes.all.get(&node))
        else {
            return;
        };
        let place = &nodes.shelves[*shelf].place;
        let question = ask::Hold {
            kind: item.kind.clone(),
            place: place.to_string(),
            id: item.id.clone(),
            look: name.into(),
        };
        let look = || {
            look(place, item)
                .map_err(|error| Doubt::ProbeFailed.because(format_args!("{name}: {error}")))
        };
        let reason = view.context.asker.read(question, look);
        match reason
            .and_then(|reason| view.probed(node, reason.clone().map_or(Said::NO, Said::Yes)))
        {
            Ok(Said::Yes(reason)) => findings.hold(node, Hold::new(Keeping::InUse, reason)),
            Ok(Said::No(_)) => {}
            Err(Missing::Unknown(cause)) => findings.mark_unknown(node, cause),
            Err(Missing::Pending) => **result = Err(Pending),
        }
    }
}
