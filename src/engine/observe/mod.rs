//! Takes the readings that the planner asks for, a round at a time, until it has no more questions.

mod batch;

use crate::os::Cancel;
use jiff::tz::TimeZone;

use crate::model::{Answered, Doubt, HashSet, Pending, Reading, Time, Unknown};
use crate::plan::Selection;
use crate::providers::{
    self, Ask, Asker, Effects, Inventory, Planned, Question, Rulebook, Speed, World,
};

/// Where answers come from.
#[derive(Clone, Copy)]
pub enum Observer<'a> {
    Host(&'a World),
    /// Runs no command from the policy.
    NoExec(&'a World),
    /// Uses no network, runs no command and walks nothing.
    Light(&'a World),
    /// Has nothing but the readings that it is given.
    Snapshot(&'a Cancel),
}

/// Ctrl-C or SIGTERM came before the readings were complete.
#[derive(Debug)]
pub struct Interrupted;

/// Makes the observer for a host.
pub type Way = fn(&World) -> Observer;

impl Observer<'_> {
    pub fn with(no_exec: bool) -> Way {
        if no_exec {
            |it| Observer::NoExec(it)
        } else {
            |it| Observer::Host(it)
        }
    }
    pub fn plan(
        self,
        rulebook: &Rulebook,
        inventory: &mut Inventory,
        selection: &Selection,
        now: Time,
        zone: &TimeZone,
    ) -> Result<Planned, Interrupted> {
        self.settle(inventory, |asker| {
            providers::plan(rulebook, asker, selection, now, zone)
        })
    }

    /// Repeats `attempt`, and answers its questions in between.
    pub fn settle<T>(
        self,
        inventory: &mut Inventory,
        attempt: impl Fn(&Asker) -> Result<T, Pending>,
    ) -> Result<T, Interrupted> {
        self.settle_with(inventory, attempt, |_, _| {})
    }

    /// As [`Self::settle`]. `answer_some` sees each round's questions first, and may answer any.
    pub fn settle_with<T>(
        self,
        inventory: &mut Inventory,
        attempt: impl Fn(&Asker) -> Result<T, Pending>,
        mut answer_some: impl FnMut(&mut Inventory, &[Question]),
    ) -> Result<T, Interrupted> {
        loop {
            let live = if let Self::Host(world) = self {
                Some(world.local.host())
            } else {
                None
            };
            match Asker::attempt(inventory, live, &attempt) {
                Ok(result) => return Ok(result),
                Err(open) => {
                    inventory.merge(open.taken);
                    answer_some(inventory, &open.questions);
                    self.answer(inventory, &open.questions)?;
                }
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
        if matches!(self, Self::Snapshot(_)) {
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
            Self::Host(world) | Self::NoExec(world) | Self::Light(world) => {
                batch::answer(world, inventory, allowed)
            }
            Self::Snapshot(_) => Vec::new(),
        };
        let cancel = match self {
            Self::Host(it) | Self::NoExec(it) | Self::Light(it) => &it.local.cancel,
            Self::Snapshot(cancel) => cancel,
        };
        // A search or a walk that an interrupt cut short looks like a whole one.
        if cancel.is_cancelled() {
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
            Self::Snapshot(_) => Some(Doubt::Uncovered.because("the snapshot does not cover it")),
            Self::NoExec(_) if runs_a_command => {
                Some(Doubt::ProbeFailed.because("--no-exec runs no command from the policy"))
            }
            Self::NoExec(_) if uses_network && matches!(question, Question::Added(_)) => {
                Some(Doubt::Unreadable.because("--no-exec asks no registry, and no provider that a program has added"))
            }
            Self::NoExec(world) if uses_network && world.is_remote_by_policy(question) => {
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
