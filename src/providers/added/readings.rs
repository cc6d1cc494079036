//! What is read of an added provider, and what stands in for that in a policy's test.

use super::Item;
use crate::model::{Reading, conceal};
use crate::policy::{Policy, Thing};
use crate::providers::described::TestedThing;
use crate::providers::inventory::{Inventory, questions};

questions! {
    Added;
    /// All that one place has. `provider` is the word of the provider's first kind.
    Items { provider: String, place: String } -> Vec<Item>;
    /// What a closer look has found to hold one item, if anything.
    Hold { kind: String, place: String, id: String, look: String } -> Option<String>;
}

/// A label may hold a password, so a snapshot has only the values that its policy asks about.
pub fn redact(inventory: &mut Inventory, policy: &Policy) {
    inventory.rewrite(|_, reading| {
        if let Reading::Known(crate::providers::Answer::Added(answer)) = reading
            && let Answer::Items(items) = &mut **answer
        {
            let labels = items.iter_mut().flat_map(|item| &mut item.labels);
            for (_, value) in labels.filter(|(key, _)| !policy.named.has_label(key)) {
                *value = conceal(value.as_bytes());
            }
        }
    });
}

/// A test's items. Each is in every place of its provider, unless it names a rule.
#[derive(Default)]
pub struct Given(Vec<Item>);

impl Given {
    pub fn read(&mut self, policy: &Policy, thing: &Thing) -> Option<TestedThing> {
        let (kind, name) = (thing.kind.resource?, thing.field.text()?);
        self.0.push(Item {
            kind: kind.word().into(),
            name: name.clone(),
            id: name.clone(),
            version: String::new(),
            used: Some(thing.ago("age").unwrap_or(thing.now)),
            bytes: Some(thing.size()),
            alive: thing.table.flag("alive").then(|| "alive".into()),
            labels: thing.labels("labels"),
            uses: thing.texts("uses"),
            only_for: thing.table.get("rule").and_then(|field| {
                match policy.find_rule(&field.text()?) {
                    Ok(rule) => Some(rule),
                    Err(why) => field.wrong(why.to_string(), "name one of the policy's rules"),
                }
            }),
        });
        Some(TestedThing::named(kind, name))
    }

    pub fn answer(&self, settings: &crate::providers::Settings, question: &Question) -> Answer {
        match question {
            Question::Items(asked) => {
                let own = settings
                    .kind_named(&asked.provider)
                    .map(|kind| settings.provider_of(kind).describe());
                let is_own = |item: &&Item| {
                    own.iter()
                        .flat_map(|it| it.items)
                        .any(|kind| kind.word() == item.kind)
                };
                Answer::Items(self.0.iter().filter(is_own).cloned().collect())
            }
            Question::Hold(_) => Answer::Hold(None),
        }
    }
}
