//! Takes the readings that the planner asks for, a round at a time, until it has no more questions.

mod batch;

use jiff::tz::TimeZone;

use crate::kinds;
use crate::kinds::{Ask, Asker, Effects, Inventory, Planned, Providers, Question, Rulebook, Speed};
use crate::model::{Answered, Doubt, HashSet, Pending, Reading, Time, Unknown};
use crate::os::interrupt;
use crate::plan::Selection;

/// Where answers come from.
#[derive(Clone, Copy)]
pub enum Observer<'a> {
    Host(&'a Providers),
    /// Runs no command from the policy.
    NoExec(&'a Providers),
    /// Uses no network, runs no command and walks nothing.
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
        rulebook: &Rulebook,
        inventory: &mut Inventory,
        selection: &Selection,
        now: Time,
        zone: &TimeZone,
    ) -> Result<Planned, Interrupted> {
        self.settle(inventory, |asker| {
            kinds::plan(rulebook, asker, selection, now, zone)
        })
    }

    /// Repeats `attempt`, and answers its questions in between.
    pub fn settle<T>(
        self,
        inventory: &mut Inventory,
        attempt: impl Fn(&Asker) -> Result<T, Pending>,
    ) -> Result<T, Interrupted> {
        loop {
            match Asker::attempt(inventory, &attempt) {
                Ok(result) => return Ok(result),
                Err(questions) => self.answer(inventory, &questions)?,
            }
        }
    }

    pub fn ask<Q: Ask<Answer: Clone> + Clone>(
        self,
        inventory: &mut Inventory,
        question: Q,
    ) -> Result<Reading<Q::Answer>, Interrupted> {
        self.settle(inventory, |asker| {
            asker.ask(question.clone()).cloned().answered()
        })
    }

    fn answer(self, inventory: &mut Inventory, questions: &[Question]) -> Result<(), Interrupted> {
        if matches!(self, Self::Snapshot) {
            inventory.infer(questions);
        }
        let mut seen = HashSet::default();
        let mut allowed = Vec::new();
        let mut refused = Vec::new();
        for question in questions
            .iter()
            .filter(|question| !inventory.has(question) && seen.insert(*question))
        {
            match self.refusal(question) {
                Some(cause) => refused.push((question.clone(), Reading::Unknown(cause))),
                None => allowed.push(question),
            }
        }
        tracing::debug!(
            asked = allowed.len(),
            refused = refused.len(),
            "a round of questions"
        );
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
        inventory.extend(answers.into_iter().chain(refused));
        Ok(())
    }

    fn refusal(self, question: &Question) -> Option<Unknown> {
        let Effects {
            runs_a_command,
            uses_network,
            speed,
        } = question.effects();
        match self {
            Self::Snapshot => Some(Doubt::Uncovered.because("the snapshot does not cover it")),
            Self::NoExec(_) if runs_a_command => {
                Some(Doubt::ProbeFailed.because("--no-exec runs no command from the policy"))
            }
            Self::NoExec(providers) if uses_network && providers.is_remote_by_policy(question) => {
                Some(Doubt::Unreadable.because(
                    "--no-exec connects to no cluster, and to no engine that the policy names, but for a Unix socket",
                ))
            }
            Self::Light(_)
                if runs_a_command
                    || uses_network
                    || matches!(speed, Speed::Walks | Speed::Probes) =>
            {
                Some(Doubt::Unreadable.because("--light does not measure it"))
            }
            Self::Host(_) | Self::NoExec(_) | Self::Light(_) => None,
        }
    }
}
