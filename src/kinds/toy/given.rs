//! The toys of a policy's test.

use std::collections::BTreeMap;

use super::keys::TOY;
use super::readings::Toy;
use super::{Answer, Question, Settings};
use crate::kinds::contract::Described;
use crate::kinds::described::{DescribedHost, Subject};
use crate::model::Unknown;
use crate::policy::keys::SIZE;
use crate::policy::{Key, Policy, Shape, Thing, ThingKind};

pub const THINGS: &[ThingKind] = &[ThingKind {
    key: Key::new("toy", Shape::Text, "A toy, which is on every shelf."),
    resource: Some(TOY),
    options: &[SIZE],
}];

#[derive(Default)]
pub struct Given(BTreeMap<String, Toy>);

impl Described for Given {
    type Settings = Settings;
    type Question = Question;
    type Answer = Answer;

    fn read(&mut self, _: &Settings, _: &Policy, thing: &Thing) -> Option<Subject> {
        let name = thing.field.text()?;
        let made = thing.ago("age").unwrap_or(thing.now).to_string();
        self.0.insert(
            name.clone(),
            Toy {
                made,
                bytes: thing.size(),
            },
        );
        Some(Subject::named(TOY, name))
    }

    fn answer(&self, _: &DescribedHost, Question::Shelf(_): &Question) -> Result<Answer, Unknown> {
        Ok(Answer::Shelf(self.0.clone()))
    }
}
