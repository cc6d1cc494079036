//! The lists of a policy's test, and what its probes answer where it says nothing.

#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::{BTreeMap, BTreeSet};

use super::readings::{GitWork, ListSource};
use super::{Answer, Question, Settings};
use crate::model::{Doubt, Text, Unknown, last_part, list_item};
use crate::policy::{Key, Policy, Shape, Thing, ThingKind};
use crate::providers::described::{DescribedHost, TestedThing};

pub const THINGS: &[ThingKind] = &[ThingKind {
    key: Key::new(
        "list",
        Shape::Text,
        "One of the policy's lists. One of `paths` is worked out; any other is unknown unless it is given.",
    ),
    resource: None,
    options: &[Key::new(
        "items",
        Shape::Plains,
        "What it holds. Default: nothing.",
    )],
}];

#[derive(Default)]
pub struct Given {
    lists: BTreeMap<String, BTreeSet<Text>>,
}

impl Given {
    pub fn items(&self, list: &str) -> Option<&BTreeSet<Text>> {
        self.lists.get(list)
    }
}

impl Given {
    pub fn read(&mut self, settings: &Settings, _: &Policy, thing: &Thing) -> Option<TestedThing> {
        let list = settings.list_named(thing.field)?;
        let items = thing.table.each("items", |field| field.plain());
        let items = items
            .iter()
            .map(|item| list_item(item.as_bytes(), list.ignore_case));
        self.lists
            .entry(list.name.clone())
            .or_default()
            .extend(items);
        None
    }

    pub fn answer(&self, host: &DescribedHost, question: &Question) -> Result<Answer, Unknown> {
        Ok(match question {
            Question::Pid(asked) => Answer::Pid(host.things.records.process(asked.pid)),
            Question::PidFiles(_) => Answer::PidFiles(Vec::new()),
            Question::Locked(_) => Answer::Locked(false),
            Question::ClockJump(_)
            | Question::DueStarts(_)
            | Question::Leases(_)
            | Question::Tallies(_) => question.without_state().expect("these are the state's"),
            Question::Git(asked) => {
                let clone = asked
                    .repository
                    .strip_suffix(b"/.git")
                    .unwrap_or(&asked.repository);
                let worktrees = host.things.files.worktrees_of(&clone.into());
                Answer::Git(GitWork {
                    worktrees: worktrees.into_iter().map(|it| it.path).collect(),
                    ..GitWork::default()
                })
            }
            Question::Command(asked) => Answer::Command(!asked.tries.keeping),
            Question::Tracked(_) => Answer::Tracked(false),
            Question::TrackedAmong(_) => Answer::TrackedAmong(BTreeSet::new()),
            Question::Worktrees(asked) => {
                Answer::Worktrees(host.things.files.worktrees_of(&asked.repository))
            }
            Question::WorktreeEntry(_) => Answer::WorktreeEntry(None),
            Question::DueSince(_) => Answer::DueSince(BTreeMap::new()),
            Question::List(asked) => {
                let ListSource::Paths(places) = &asked.source else {
                    return Err(
                        Doubt::ProbeFailed.because("the test does not give the items of its list")
                    );
                };
                let mut items = BTreeSet::new();
                for place in places {
                    items.extend(
                        host.things
                            .files
                            .find(place)?
                            .iter()
                            .map(|path| list_item(last_part(path), asked.lowercase)),
                    );
                }
                Answer::List(items)
            }
        })
    }
}
