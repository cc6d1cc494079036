//! Reading a shelf, and removing a toy.

use crate::kinds::Permitted;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::{fs, io};

use super::keys::Settings;
use super::readings::{Answer, Question, Toy, ask};
use crate::kinds::contract;
use crate::kinds::contract::{Absence, Attempt, Batch, Deletion, Lane, Occasion};
use crate::kinds::inventory::{Asker, Inventory};
use crate::kinds::local::Local;
use crate::model::{
    Asked, Identity, Outcome, Pending, Plan, Report, Resource, Text, Undo, Unknown, Version,
    Warning, plainly,
};

pub struct Io;

fn read_shelf(folder: &Text) -> io::Result<BTreeMap<String, Toy>> {
    let toy = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok((
            entry.file_name().to_string_lossy().into_owned(),
            serde_json::from_slice(&fs::read(entry.path())?)?,
        ))
    };
    fs::read_dir(folder.path())?.map(toy).collect()
}

impl contract::Io for Io {
    type Settings = Settings;
    type Question = Question;
    type Answer = Answer;
    type Ticket = Infallible;

    fn new(_: &Settings, _: &Local) -> Self {
        Self
    }

    fn is_remote_by_policy(&self) -> bool {
        false
    }

    fn answer(
        &self,
        _: &Local,
        _: &Inventory,
        questions: &[&Question],
    ) -> Vec<Result<Answer, Unknown>> {
        let answer = |Question::Shelf(ask::Shelf { folder }): &Question| {
            read_shelf(folder)
                .map(Answer::Shelf)
                .map_err(|error| Unknown::cannot_read(folder, error))
        };
        questions.iter().copied().map(answer).collect()
    }

    fn refresh(&self) {}

    fn remember(&self, _: &Local, _: &Asker, _: &Plan) -> Result<Option<Warning>, Pending> {
        Ok(None)
    }

    fn begin(&self, _: &Local, _: &Plan, _: &str) {}

    fn end(&self, _: &Local, _: &Plan, _: &Report) {}

    fn lane(_: Deletion<Infallible>) -> Lane {
        Lane {
            name: "toys",
            instance: None,
            width: 1,
            batch: Batch::One,
        }
    }

    fn cost_of_look(_: Deletion<Infallible>) -> u64 {
        1
    }

    fn expected(
        &self,
        _: &Local,
        Deletion { resource, .. }: Deletion<Infallible>,
    ) -> (Identity, Option<Version>) {
        (resource.identity.clone(), Some(resource.version.clone()))
    }

    fn absence(_: &Asker, _: &Resource) -> Asked<Absence> {
        Ok(Absence::NotListed)
    }

    fn check(&self, _: &Local, deletions: &[Deletion<Infallible>]) -> Vec<Option<Outcome>> {
        vec![None; deletions.len()]
    }

    fn undo(_: Deletion<Infallible>) -> Option<Undo> {
        None
    }

    fn remove(&self, _: &Local, _: &Occasion, deletions: &[Permitted<Infallible>]) -> Vec<Attempt> {
        let remove = |it: &Permitted<Infallible>| {
            let resource = it.permit.resource();
            let shelf = Text::from(
                resource
                    .identity
                    .endpoint
                    .as_deref()
                    .map_or("", String::as_str),
            );
            match fs::remove_file(shelf.join(&resource.name).path()) {
                Ok(()) => Outcome::Deleted(None),
                Err(error) if error.kind() == io::ErrorKind::NotFound => Outcome::AlreadyGone,
                Err(error) => Outcome::Failed(plainly(error)),
            }
        };
        deletions.iter().map(remove).map(Attempt::from).collect()
    }

    fn went_with(_: &Resource, _: &Resource) -> bool {
        false
    }
}
