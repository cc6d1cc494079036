//! An added provider's things in a policy's test, and the readings that they give.

use std::collections::BTreeSet;

use super::parts::split;
use super::readings::{Answer, Memory, Question, ask};
use super::{Item, User};
use crate::model::{Sighting, Sightings, Unknown};
use crate::policy::{Policy, Thing};
use crate::providers::described::{DescribedHost, TestedThing};
use crate::providers::images::{Holder, Usage};
use crate::providers::{Settings, docker};

/// A test's items. Each is in every place of its provider, unless it names a rule.
#[derive(Default)]
pub struct Given {
    items: Vec<Item>,
    /// The names of those that a cluster or an engine uses.
    used: BTreeSet<String>,
}

impl Given {
    pub fn read(
        &mut self,
        settings: &Settings,
        policy: &Policy,
        thing: &Thing,
    ) -> Option<TestedThing> {
        let (kind, name) = (thing.kind.resource?, thing.field.text()?);
        let kinds = settings.provider_of(kind).describe().items;
        let own = kinds.iter().find(|it| it.kind() == kind)?;
        if let Some(words) = own.parts.filter(|_| split(&name).0.is_empty()) {
            let part = words.placeholder;
            let help = format!("write \"{}:{name}\"", part.to_uppercase());
            return thing
                .field
                .wrong(format!("this does not start with its {part}"), help);
        }
        if thing.table.flag("in_use") {
            self.used.insert(name.clone());
        }
        let twin = thing.table.get("twin").and_then(|field| field.text());
        let values = own
            .placeholders
            .iter()
            .map(|it| (it.to_string(), name.clone()));
        self.items.push(Item {
            kind: kind.word().into(),
            name: name.clone(),
            id: name.clone(),
            version: String::new(),
            used: Some(thing.ago("age").unwrap_or(thing.now)),
            bytes: Some(thing.size()),
            alive: thing.table.flag("alive").then(|| "alive".into()),
            labels: thing.labels("labels"),
            values: values.collect(),
            uses: thing.texts("uses"),
            follows: None,
            thing: Some(twin.unwrap_or(name.clone())),
            shares: Vec::new(),
            only_for: thing.table.get("rule").and_then(|field| {
                match policy.find_rule(&field.text()?) {
                    Ok(rule) => Some(rule),
                    Err(why) => field.wrong(why.to_string(), "name one of the policy's rules"),
                }
            }),
        });
        Some(TestedThing::named(kind, name))
    }

    pub fn answer(&self, host: &DescribedHost, question: &Question) -> Result<Answer, Unknown> {
        let settings = &host.rulebook.settings;
        let items_of = |provider: &str| {
            let kind = settings.kind_named(provider);
            let kinds = kind.map_or(&[][..], |kind| settings.provider_of(kind).describe().items);
            let is_own = |item: &&Item| kinds.iter().any(|kind| kind.word() == item.kind);
            self.items
                .iter()
                .filter(is_own)
                .cloned()
                .collect::<Vec<_>>()
        };
        Ok(match question {
            Question::Items(asked) => Answer::Items(items_of(&asked.provider)),
            Question::Parts(asked) => {
                let part = |item: &Item| split(&item.name).0.into();
                Answer::Parts(items_of(&asked.provider).iter().map(part).collect())
            }
            Question::Part(asked) => {
                let mut items = items_of(&asked.provider);
                items.retain(|item| split(&item.name).0 == asked.part);
                Answer::Part(Some(items))
            }
            Question::Unlisted(_) => Answer::Unlisted(Vec::new()),
            Question::Hold(_) => Answer::Hold(None),
            Question::Usage(asked) => Answer::Usage(self.usage(host, asked)?),
            Question::Memory(_) => {
                let seen = |item: &Item| {
                    let first = item.used?;
                    Some((item.id.clone(), Sighting { first, used: None }))
                };
                Answer::Memory(Memory {
                    at: host.now,
                    saved: Some(host.now),
                    sightings: Sightings {
                        seen: self.items.iter().filter_map(seen).collect(),
                        ..Sightings::default()
                    },
                })
            }
        })
    }

    /// The test's engine stands for every engine, and its cluster for every cluster.
    fn usage(&self, host: &DescribedHost, asked: &ask::Usage) -> Result<Usage, Unknown> {
        let things = &host.things;
        let mut usage = match asked.user {
            User::Engine(_) => docker::usage(&asked.hosts, |it| things.docker.answer(host, it))?,
            #[cfg(feature = "kubernetes")]
            User::Cluster(_) if things.kubernetes.is_down => {
                return Err(crate::model::Doubt::Unreadable.because("the cluster is down"));
            }
            User::Cluster(_) => Usage::default(),
        };
        usage
            .holders
            .push(Holder::of("an object", self.used.clone()));
        Ok(usage)
    }
}
