//! Takes the readings of a place that is read in parts: the parts, then their users, and then what those use but no
//! listing has.

use std::collections::BTreeSet;

use super::gather::{Gathering, checked, unreadable};
use super::parts::split;
use super::readings::ask;
use super::shelf::{Shelf, hand_out_uses};
use super::{Failure, Item, Parts};
use crate::model::{
    Answered, Cause, Identity, Pending, Reading, RuleId, WarningCode, all_answered,
};
use crate::policy::Captures;
use crate::providers::draft::{Context, Draft};

impl<'a> Gathering<'a> {
    pub(super) fn read_parts(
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
        // They also come after the policy's own engine and cluster. Otherwise a container that this run deletes between
        // the two readings would be a user that the graph lacks, and would keep its tag as a new container does.
        if self.are_others_pending {
            return Err(Pending);
        }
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
