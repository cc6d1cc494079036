//! Asks the providers what the planner needs, a batch at a time, until it has no more questions.

mod answer;
mod batch;
mod survey;

use foldhash::HashSetExt;
use jiff::tz::TimeZone;

use crate::model::*;
use crate::plan::{self, Questions, Selection};
use crate::policy::Policy;
use crate::providers::Providers;
use crate::providers::system::interrupt;

/// Where answers come from.
#[derive(Clone, Copy)]
pub enum Observer<'a> {
    Host(&'a Providers),
    /// Runs no command from the policy.
    NoExec(&'a Providers),
    /// Makes no Docker call, runs no command and measures no tree.
    Light(&'a Providers),
    /// Has nothing but the readings that it is given.
    Snapshot,
}

/// Ctrl-C or SIGTERM came before the readings were complete.
#[derive(Debug)]
pub struct Interrupted;

impl Observer<'_> {
    pub fn plan(
        self,
        policy: &Policy,
        inventory: &mut Inventory,
        selection: &Selection,
        now: Time,
        zone: &TimeZone,
    ) -> Result<Plan, Interrupted> {
        self.settle(inventory, |inventory| plan::plan(policy, inventory, selection, now, zone))
    }

    /// Repeats `attempt`, answering its questions in between.
    pub fn settle<T>(
        self,
        inventory: &mut Inventory,
        attempt: impl Fn(&Inventory) -> Result<T, Questions>,
    ) -> Result<T, Interrupted> {
        loop {
            match attempt(inventory) {
                Ok(result) => return Ok(result),
                Err(questions) => self.answer(inventory, questions)?,
            }
        }
    }

    pub fn ask<Q: Ask + Clone>(self, inventory: &mut Inventory, question: Q) -> Result<Reading<Q::Answer>, Interrupted>
    where
        Q::Answer: Clone,
    {
        self.settle(inventory, |inventory| {
            inventory.get(question.clone()).map(|reading| reading.cloned()).ok_or_else(|| vec![question.clone().into()])
        })
    }

    fn answer(self, inventory: &mut Inventory, questions: Questions) -> Result<(), Interrupted> {
        let mut distinct = HashSet::with_capacity(questions.len());
        let (mut allowed, mut refused) = (Vec::new(), Vec::new());
        for question in questions.iter().filter(|question| distinct.insert(*question)) {
            match self.refusal(question) {
                Some(unknown) => refused.push((question, Err(unknown))),
                None => allowed.push(question),
            }
        }
        let answers = match self {
            Self::Host(providers) | Self::NoExec(providers) | Self::Light(providers) => {
                batch::answer(providers, inventory, allowed)
            }
            Self::Snapshot => Vec::new(),
        };
        // A search or a walk that an interrupt cut short looks like a whole one.
        if interrupt::requested() {
            return Err(Interrupted);
        }
        inventory.reserve(answers.len() + refused.len());
        answers.into_iter().chain(refused).for_each(|(question, reading)| inventory.insert(question.clone(), reading));
        Ok(())
    }

    fn refusal(self, question: &Question) -> Option<Unknown> {
        let is_heavy = question.runs_a_command()
            || question.calls_docker()
            || matches!(
                question,
                Question::Tree(_) | Question::Activity(_) | Question::Git(_) | Question::Processes(_)
            );
        match self {
            Self::Snapshot => Some(Doubt::Unreadable.because("the snapshot does not cover it")),
            Self::NoExec(_) if question.runs_a_command() => {
                Some(Doubt::ProbeFailed.because("--no-exec runs no command from the policy"))
            }
            Self::NoExec(providers) if question.calls_docker() && providers.engine.is_remote_by_policy() => Some(
                Doubt::Unreadable
                    .because("--no-exec connects to no engine that the policy names, but for a Unix socket"),
            ),
            Self::Light(_) if is_heavy => Some(Doubt::Unreadable.because("--light does not measure it")),
            _ => None,
        }
    }
}
