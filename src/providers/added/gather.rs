//! Takes the readings of an added provider's places: their items, what uses those, and what earlier applies have seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use super::parts::split;
use super::readings::{Memory, ask};
use super::{Added, Failure, Item, Parts, User};
use crate::model::sources::Reach;
use crate::model::{
    Answered, Cause, Doubt, HashMap, HashSet, Identity, Kind, Pending, Reading, RuleId, Unknown,
    WarningCode, all_answered,
};
use crate::policy::{Captures, ItemKind};
use crate::providers::draft::{Context, Draft};
use crate::providers::images::{Holder, Usage};
use crate::providers::{Listing, Provider};

/// One provider's places, while it lists them.
pub struct Gathering<'a> {
    pub(super) added: &'a Added,
    pub(super) kinds: &'static [ItemKind],
    /// By their place and part.
    pub(super) shelves: BTreeMap<(String, String), Shelf<'a>>,
    /// The rules that the provider has named a place for.
    placed: BTreeSet<RuleId>,
}

/// The items of one part, or of a place that has no parts.
pub struct Shelf<'a> {
    pub place: Arc<String>,
    /// Empty for a whole place.
    pub part: String,
    pub rules: BTreeSet<RuleId>,
    pub items: Vec<&'a Item>,
    /// What may stand before an item's name.
    pub hosts: &'a [String],
    /// Each with the name, id or thing that it is of.
    pub uses: Vec<(String, Use<'a>)>,
    /// What could be read of its users.
    pub usages: Vec<(&'a User, &'a Usage)>,
    /// `None` if its provider's kinds need none.
    pub memory: Option<Reading<&'a Memory>>,
    /// Why something may use its items, although `uses` does not say so.
    pub doubt: Option<Unknown>,
    /// In a second look: the ids that the plan deletes only because others go. Those may have gone by now.
    pub following: Vec<String>,
}

/// An object of a cluster or an engine that uses an item.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub user: &'a User,
    pub holder: &'a Holder,
}

impl Display for Use<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {}", self.holder.name, self.user)
    }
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

fn unreadable(what: impl Display, error: impl Display) -> Unknown {
    Doubt::Unreadable.because(format_args!("cannot read {what} ({error})"))
}

fn checked(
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
    pub fn new(added: &'a Added) -> Self {
        Self {
            added,
            kinds: added.describe().items,
            shelves: BTreeMap::new(),
            placed: BTreeSet::new(),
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
    fn provider(&self) -> String {
        self.kinds[0].word().into()
    }

    fn shelf(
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

    fn read_parts(
        &mut self,
        draft: &mut Draft<'a>,
        rules: &BTreeSet<RuleId>,
        place: &str,
        parts: &'a dyn Parts,
    ) -> Result<(), Pending> {
        let (asker, kinds) = (draft.context.asker, self.kinds);
        let names = self.part_names(draft, rules, place, parts)?;
        let question = |part: &String| ask::Part {
            provider: self.provider(),
            place: place.into(),
            part: part.clone(),
        };
        asker.read_each(
            names.iter().map(question),
            |host, ask::Part { part, .. }| {
                let items = parts
                    .read(host, part)
                    .map_err(|it| unreadable(format_args!("{place}/{part}"), it))?;
                items
                    .map(|items| checked(kinds, place, part, items))
                    .transpose()
            },
        );
        let readings: Vec<_> =
            all_answered(names.iter().map(|it| asker.ask(question(it)).answered()))?;

        let listed = names.iter().zip(readings);
        let shelves = listed.filter_map(|(part, items)| {
            self.shelf_of_part(draft, rules, (place, part), items)
                .transpose()
        });
        let shelves: Result<Vec<Shelf>, Pending> = all_answered(shelves);
        // The users come after the items, so that an item which is listed was there before any use that is missed.
        let users = parts.users();
        let users = users.all.iter().filter(|_| !names.is_empty()).map(|user| {
            let question = ask::Usage {
                user: user.clone(),
                hosts: users.hosts.clone(),
            };
            Ok((user, asker.ask(question).answered()?))
        });
        let users: Vec<_> = all_answered(users)?;
        let mut shelves = shelves?;
        hand_out_uses(draft, rules, &users, &mut shelves);

        let unlisted: Vec<_> = shelves
            .iter_mut()
            .map(|it| self.unlisted(draft.context, it))
            .collect();
        asker.read_each(unlisted.concat(), |host, ask::Unlisted { id, .. }| {
            let part = split(id).0;
            let items = parts
                .find(host, part, id)
                .map_err(|it: Failure| unreadable(format_args!("{place}/{id}"), it));
            checked(kinds, place, part, items?)
        });
        let found = unlisted
            .into_iter()
            .map(|all| all_answered(all.into_iter().map(|it| asker.ask(it).answered())));
        let found: Vec<Vec<_>> = all_answered(found)?;
        for (mut shelf, found) in shelves.into_iter().zip(found) {
            shelf.hosts = &parts.users().hosts;
            shelf.take_in(found);
            self.shelves
                .insert((place.into(), shelf.part.clone()), shelf);
        }
        Ok(())
    }

    /// What a second look is about, of this place.
    fn in_focus<'i>(
        &self,
        all: &'i [Identity],
        place: &'i str,
    ) -> impl Iterator<Item = &'i Identity> + use<'i> {
        let kinds = self.kinds;
        all.iter().filter(move |it| {
            kinds.iter().any(|own| own.kind() == it.kind)
                && it.endpoint.as_deref().is_some_and(|own| own == place)
        })
    }

    /// The parts to read: those that the rules name, or those that a second look is about.
    fn part_names(
        &self,
        draft: &mut Draft<'a>,
        rules: &BTreeSet<RuleId>,
        place: &str,
        parts: &dyn Parts,
    ) -> Result<BTreeSet<String>, Pending> {
        let Context {
            asker, selection, ..
        } = draft.context;
        if let Some(focus) = selection.focus() {
            let all =
                [&focus.judged, &focus.related, &focus.picked].map(|it| self.in_focus(it, place));
            let part = |it: &Identity| split(&it.serial.to_string()).0.into();
            return Ok(all.into_iter().flatten().map(part).collect());
        }
        let question = ask::Parts {
            provider: self.provider(),
            place: place.into(),
        };
        let mut names = BTreeSet::new();
        for rule in rules {
            for pattern in &self.added.rules[rule].parts {
                if let Some(name) = pattern.exact() {
                    names.insert(name.into());
                    continue;
                }
                asker.read_each([question.clone()], |host, _| {
                    parts.names(host).map_err(|it| unreadable(place, it))
                });
                match asker.ask(question.clone()).answered()? {
                    Reading::Known(all) => {
                        let mut own = all
                            .iter()
                            .filter(|it| pattern.matches(it.as_bytes()))
                            .peekable();
                        if own.peek().is_none() {
                            self.warn_of_no_part(draft, *rule, place, pattern.text());
                        }
                        names.extend(own.cloned());
                    }
                    Reading::Unknown(cause) => {
                        let name = format!("{place}/{}", pattern.text());
                        draft.add_source(name.into(), *rule, &cause, Captures::new());
                    }
                }
            }
        }
        Ok(names)
    }

    fn warn_of_no_part(&self, draft: &mut Draft, rule: RuleId, place: &str, name: &str) {
        let word = self.added.rules[&rule]
            .kind
            .parts
            .map_or("part", |it| it.placeholder);
        let complaint =
            WarningCode::MatchesNothing.says(format_args!("{place} has no {word} {name}"));
        let complaint = complaint.of_rule(&draft.context.policy.rule(rule).address);
        draft.warn(complaint.help("check its spelling, and that lapse's login may see it"));
    }

    /// `None` for a part that could not be read.
    fn shelf_of_part(
        &self,
        draft: &mut Draft<'a>,
        rules: &BTreeSet<RuleId>,
        (place, part): (&str, &str),
        items: Reading<&'a Option<Vec<Item>>>,
    ) -> Result<Option<Shelf<'a>>, Pending> {
        let all = rules.iter().map(|rule| (*rule, &self.added.rules[rule]));
        let own: Vec<_> = all.filter(|(_, it)| it.has_part(part)).collect();
        for (rule, selectors) in &own {
            let word = selectors.kind.parts.map_or("part", |it| it.placeholder);
            let is_named = || selectors.parts.iter().any(|it| it.exact() == Some(part));
            match &items {
                Reading::Unknown(cause) => {
                    let values = vec![(word.into(), part.into())];
                    draft.add_source(format!("{place}/{part}").into(), *rule, cause, values);
                }
                Reading::Known(None) if is_named() => {
                    self.warn_of_no_part(draft, *rule, place, part)
                }
                Reading::Known(_) => {}
            }
        }
        let Reading::Known(items) = items else {
            return Ok(None);
        };
        Ok(Some(Shelf {
            rules: own.iter().map(|(rule, _)| *rule).collect(),
            ..self.shelf(draft.context, place, part, items.as_deref().unwrap_or(&[]))?
        }))
    }

    /// Asks for what the shelf's listing lacks, although something uses it or it is still to be deleted.
    fn unlisted(&self, context: Context, shelf: &mut Shelf) -> Vec<ask::Unlisted> {
        if let Some(bound) = &context.selection.bound {
            let judged = bound
                .focus
                .iter()
                .flat_map(|it| self.in_focus(&it.judged, &shelf.place));
            let follows = |it: &&Identity| {
                let cause = bound.shown.get(*it).map(|shown| shown.cause);
                matches!(cause, Some(Cause::Owned | Cause::Leftover))
            };
            let ids = judged.filter(follows).map(|it| it.serial.to_string());
            shelf.following = ids.filter(|id| split(id).0 == shelf.part).collect();
        }
        let listed = shelf.keys();
        let used = shelf
            .uses
            .iter()
            .filter(|(key, it)| it.holder.images.contains(key));
        let mut wanted: BTreeSet<&str> = used.map(|(key, _)| &key[..]).collect();
        wanted.extend(shelf.following.iter().map(String::as_str));
        for (id, after) in shelf.owed().filter(|_| context.selection.focus().is_none()) {
            if !after.iter().any(|it| listed.contains(&it[..])) {
                wanted.extend(after.iter().chain([id]).map(String::as_str));
            }
        }
        let question = |id: &str| ask::Unlisted {
            provider: self.provider(),
            place: shelf.place.to_string(),
            id: id.into(),
        };
        wanted
            .into_iter()
            .filter(|it| !listed.contains(it))
            .map(question)
            .collect()
    }
}

/// Gives each shelf the uses of its items, or the reason why those are not known.
fn hand_out_uses<'a>(
    draft: &mut Draft,
    rules: &BTreeSet<RuleId>,
    users: &[(&'a User, Reading<&'a Usage>)],
    shelves: &mut [Shelf<'a>],
) {
    let (mut usages, mut doubt) = (Vec::new(), None);
    for (user, usage) in users {
        match usage {
            Reading::Known(usage) => usages.push((*user, *usage)),
            Reading::Unknown(cause) => {
                for rule in rules {
                    draft.add_source(user.to_string().into(), *rule, cause, Captures::new());
                }
                doubt.get_or_insert(
                    cause
                        .doubt
                        .because(format_args!("{user} may use it: {cause}")),
                );
            }
        }
    }
    let all = || {
        usages
            .iter()
            .flat_map(|&(user, it)| it.holders.iter().map(move |holder| Use { user, holder }))
    };
    let mut by_part: HashMap<&str, Vec<(String, Use)>> = HashMap::default();
    for it in all() {
        for key in &it.holder.images {
            by_part
                .entry(split(key).0)
                .or_default()
                .push((key.clone(), it));
        }
    }
    let in_pieces: Vec<Use> = all().filter(|it| it.holder.has_pieces()).collect();
    for shelf in shelves {
        shelf.uses = by_part.remove(&shelf.part[..]).unwrap_or_default();
        for it in &in_pieces {
            shelf.uses.extend(
                it.holder
                    .guesses(&shelf.part)
                    .into_iter()
                    .map(|key| (key, *it)),
            );
        }
        (shelf.usages, shelf.doubt) = (usages.clone(), doubt.clone());
    }
}

impl<'a> Shelf<'a> {
    /// All that its items go by.
    fn keys(&self) -> HashSet<&'a str> {
        self.items.iter().flat_map(|item| item.keys(true)).collect()
    }

    pub fn owed(&self) -> impl Iterator<Item = (&'a String, &'a Vec<String>)> + use<'a> {
        let memory = match self.memory {
            Some(Reading::Known(memory)) => Some(memory),
            Some(Reading::Unknown(_)) | None => None,
        };
        memory.into_iter().flat_map(|it| &it.sightings.owed)
    }

    /// Adds the items that were looked up, unless it has them under another name.
    fn take_in(&mut self, found: Vec<Reading<&'a Vec<Item>>>) {
        let mut known = if found.is_empty() {
            HashSet::default()
        } else {
            self.keys()
        };
        for reading in found {
            match reading {
                Reading::Known(items) => self
                    .items
                    .extend(items.iter().filter(|it| known.insert(&it.id))),
                Reading::Unknown(cause) => self.doubt = self.doubt.take().or(Some(cause)),
            }
        }
    }
}
