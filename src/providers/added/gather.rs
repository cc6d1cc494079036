//! Takes the readings of an added provider's places.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use super::parts::split;
use super::readings::ask;
use super::shelf::Shelf;
use super::{Added, Item, Parts};
use crate::model::sources::Reach;
use crate::model::{Answered, Doubt, HashSet, Kind, Pending, Reading, RuleId, Unknown};
use crate::policy::{Captures, ItemKind};
use crate::providers::draft::{Context, Draft};
use crate::providers::{Listing, Provider};

/// One provider's places, while it lists them.
pub struct Gathering<'a> {
    pub(super) added: &'a Added,
    pub(super) kinds: &'static [ItemKind],
    /// By their place and part.
    pub(super) shelves: BTreeMap<(String, String), Shelf<'a>>,
    /// The rules that the provider has named a place for.
    placed: BTreeSet<RuleId>,
    /// A provider before it, such as Docker's, still lacks a reading.
    pub(super) are_others_pending: bool,
}

impl<'a> Listing<'a> {
    /// Lists one place, such as a queue, a bucket or a server, for all the provider's rules.
    ///
    /// `read` returns **all** that the place has, also what no rule matches, since that may use something
    /// that a rule does match. If it cannot read a part, it returns an error and never a shorter list. An error
    /// makes all the provider's resources unknown, so none is deleted.
    ///
    /// lapse calls `read` once for each look at the host, and not at all for a snapshot, for a policy's test or
    /// under [`Review::no_exec`](crate::Review::no_exec).
    /// `place` has to be the same from run to run, and has no secret in it: plans show it.
    pub fn read<E: Display>(&mut self, place: &str, read: impl FnOnce() -> Result<Vec<Item>, E>) {
        self.read_for(|_| true, place, read);
    }

    /// As [`Self::read`], where a rule's own keys say which place it is about. `is_for` is given each rule's
    /// [address](super::super::Setting::rule).
    ///
    /// Of several calls for one place, only the first has its `read` called, so that has to list every kind. Give a
    /// place one spelling: under two, what one rule keeps is not kept from the other.
    pub fn read_for<E: Display>(
        &mut self,
        is_for: impl Fn(&str) -> bool,
        place: &str,
        read: impl FnOnce() -> Result<Vec<Item>, E>,
    ) {
        if let Some(gathering) = &mut self.added {
            let rules = gathering.take_rules(self.draft.context, is_for);
            let gathered = gathering.read_whole(&mut self.draft, rules, place, read);
            self.is_pending |= gathered.is_err();
        }
    }

    /// As [`Self::read_for`], for a kind that is [in parts](crate::provider::Kind::in_parts). Call it once for each place.
    pub fn read_parts(&mut self, is_for: impl Fn(&str) -> bool, place: &str, parts: &'a dyn Parts) {
        if let Some(gathering) = &mut self.added {
            let rules = gathering.take_rules(self.draft.context, is_for);
            let gathered = gathering.read_parts(&mut self.draft, &rules, place, parts);
            self.is_pending |= gathered.is_err();
        }
    }
}

pub fn unreadable(what: impl Display, error: impl Display) -> Unknown {
    Doubt::Unreadable.because(format_args!("cannot read {what} ({error})"))
}

pub fn checked(
    kinds: &[ItemKind],
    place: &str,
    part: &str,
    items: Vec<Item>,
) -> Result<Vec<Item>, Unknown> {
    let mut ids = HashSet::default();
    let invalid = |what: String| Err(Doubt::Invalid.because(format_args!("{place} lists {what}")));
    for Item { kind, name, id, .. } in &items {
        if kinds.iter().all(|it| it.word() != kind) {
            return invalid(format!("a {kind}, which its provider does not describe"));
        } else if !ids.insert(id) {
            return invalid(format!("the id `{id}` twice"));
        } else if !part.is_empty() && [name, id].iter().any(|it| split(it).0 != part) {
            return invalid(format!(
                "`{name}`, whose name or id does not start with {part}"
            ));
        }
    }
    Ok(items)
}

impl<'a> Gathering<'a> {
    pub fn new(added: &'a Added, are_others_pending: bool) -> Self {
        Self {
            added,
            kinds: added.describe().items,
            shelves: BTreeMap::new(),
            placed: BTreeSet::new(),
            are_others_pending,
        }
    }

    pub fn finish(self, listing: &mut Listing<'a>) {
        let draft = &mut listing.draft;
        for rule in self
            .added
            .rules
            .keys()
            .filter(|it| !self.placed.contains(it))
        {
            let address = &draft.context.policy.rule(*rule).address;
            let cause = Doubt::Unreadable.because("its provider has listed no place for it");
            draft.add_source(address.as_str().into(), *rule, &cause, Captures::new());
        }
        super::graph::add(self, listing);
    }

    fn take_rules(&mut self, context: Context, is_for: impl Fn(&str) -> bool) -> BTreeSet<RuleId> {
        let all = self.added.rules.keys().copied();
        let own: BTreeSet<_> = all
            .filter(|rule| is_for(&context.policy.rule(*rule).address))
            .collect();
        self.placed.extend(&own);
        own
    }

    /// What questions call the provider.
    pub(super) fn provider(&self) -> String {
        self.kinds[0].word().into()
    }

    pub(super) fn shelf(
        &self,
        context: Context<'a>,
        place: &str,
        part: &str,
        items: &'a [Item],
    ) -> Result<Shelf<'a>, Pending> {
        let needs_memory = self
            .kinds
            .iter()
            .any(|it| it.is_dated_by_sight || !it.has_rules());
        let ask = || {
            let (place, part) = (place.into(), part.into());
            context.asker.ask(ask::Memory { place, part }).answered()
        };
        Ok(Shelf {
            place: Arc::new(place.into()),
            part: part.into(),
            rules: BTreeSet::new(),
            items: items.iter().collect(),
            hosts: &[],
            uses: Vec::new(),
            usages: Vec::new(),
            memory: needs_memory.then(ask).transpose()?,
            doubt: None,
            following: Vec::new(),
        })
    }

    fn read_whole<E: Display>(
        &mut self,
        draft: &mut Draft<'a>,
        rules: BTreeSet<RuleId>,
        place: &str,
        read: impl FnOnce() -> Result<Vec<Item>, E>,
    ) -> Result<(), Pending> {
        let question = ask::Items {
            provider: self.provider(),
            place: place.into(),
        };
        let read = || {
            checked(
                self.kinds,
                place,
                "",
                read().map_err(|it| unreadable(place, it))?,
            )
        };
        match draft.context.asker.read(question, read).answered()? {
            Reading::Known(items) => {
                let new = self.shelf(draft.context, place, "", items)?;
                let shelf = self
                    .shelves
                    .entry((place.into(), String::new()))
                    .or_insert(new);
                shelf.rules.extend(rules);
            }
            Reading::Unknown(cause) => {
                // What it has may use an item of any other place.
                let kinds: Vec<Kind> = self.kinds.iter().map(ItemKind::kind).collect();
                draft.sources.doubt(Reach::all(&kinds).unread(&cause));
                for rule in rules {
                    draft.add_source(place.into(), rule, &cause, Captures::new());
                }
            }
        }
        Ok(())
    }
}
