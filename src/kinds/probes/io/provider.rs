//! Answers the family's questions. It has nothing to remove.
#![deny(clippy::wildcard_enum_match_arm)]

use std::convert::Infallible;

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::{files, git};
use crate::kinds::contract::{Absence, Attempt, Deletion, Lane, Occasion};
use crate::kinds::inventory::{Asker, Inventory};
use crate::kinds::local::Local;
use crate::kinds::probes::graph::no_resource;
use crate::kinds::probes::keys::Settings;
use crate::kinds::probes::readings::{Answer, Question};
use crate::kinds::{Permitted, contract};
use crate::model::{
    Asked, Identity, Outcome, Pending, Plan, Report, Resource, Undo, Unknown, Version, Warning,
};
use crate::os;

pub struct Io;

fn answer_one(local: &Local, question: &Question) -> Result<Answer, Unknown> {
    match question {
        Question::Pid(asked) => os::process(asked.pid).map(Answer::Pid),
        Question::PidFiles(asked) => files::pid_files(&asked.place).map(Answer::PidFiles),
        Question::Locked(asked) => files::locked(&asked.place).map(Answer::Locked),
        Question::Git(asked) => git::git(&asked.repository).map(Answer::Git),
        Question::Command(asked) => {
            os::probe(&asked.run, &asked.tries, &local.folder).map(Answer::Command)
        }
        Question::List(asked) => super::lists::list(asked, &local.folder).map(Answer::List),
        Question::Tracked(asked) => git::tracks(&asked.root, &asked.path).map(Answer::Tracked),
        Question::Worktrees(asked) => git::worktrees(&asked.repository).map(Answer::Worktrees),
        Question::WorktreeEntry(asked) => {
            git::worktree_entry(&asked.link).map(Answer::WorktreeEntry)
        }
        Question::DueSince(_) => Ok(Answer::DueSince(local.state.due_since()?)),
        Question::ClockJump(_) => Ok(Answer::ClockJump(local.state.clock_jump()?)),
    }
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
        local: &Local,
        _: &Inventory,
        questions: &[&Question],
    ) -> Vec<Result<Answer, Unknown>> {
        match questions {
            // What waits comes alone, on a thread of its own, and must not take one of the cores'
            // threads.
            [alone] => vec![answer_one(local, alone)],
            _ => questions
                .par_iter()
                .map(|question| answer_one(local, question))
                .collect(),
        }
    }

    fn refresh(&self) {}

    fn remember(&self, local: &Local, _: &Asker, plan: &Plan) -> Result<Option<Warning>, Pending> {
        let noted = local.state.note_due(plan, local.clock.now());
        if noted.is_err() {
            local.state.mark_missed_apply();
        }
        // Without the note a later jump goes unseen, and whatever else the state lacks is warned of.
        let _ = local.state.note_clock(plan.ignores_limits);
        let has_due_for = plan.rules.iter().any(|rule| rule.has_due_for);
        let warning = |error| Warning::of_state("`due_for` cannot count this apply", error);
        Ok(noted.err().filter(|_| has_due_for).map(warning))
    }

    fn begin(&self, _: &Local, _: &Plan, _: &str) {}

    fn end(&self, local: &Local, plan: &Plan, report: &Report) {
        // The history fails too then, and is warned of.
        if local.state.note_due_settled(plan, report).is_err() {
            local.state.mark_missed_apply();
        }
    }

    fn lane(_: Deletion<Infallible>) -> Lane {
        no_resource()
    }

    fn cost_of_look(_: Deletion<Infallible>) -> u64 {
        no_resource()
    }

    fn expected(&self, _: &Local, _: Deletion<Infallible>) -> (Identity, Option<Version>) {
        no_resource()
    }

    fn absence(_: &Asker, _: &Resource) -> Asked<Absence> {
        no_resource()
    }

    fn check(&self, _: &Local, _: &[Deletion<Infallible>]) -> Vec<Option<Outcome>> {
        no_resource()
    }

    fn undo(_: Deletion<Infallible>) -> Option<Undo> {
        no_resource()
    }

    fn remove(&self, _: &Local, _: &Occasion, _: &[Permitted<Infallible>]) -> Vec<Attempt> {
        no_resource()
    }

    fn went_with(_: &Resource, _: &Resource) -> bool {
        no_resource()
    }
}
