//! All that is known of one host: readings, keyed by their questions.
//!
//! A question carries all that its answer depends on, so two rules, or two policies, that ask the
//! same thing share one reading. A snapshot is this map written out.

use std::cell::RefCell;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Answer, Host, Question};
use crate::model::{Asked, Doubt, HashMap, Missing, Pending, Reading};

/// A question, with the type of its answer.
pub trait Ask: Into<Question> {
    type Answer;

    fn wrap(answer: Self::Answer) -> Answer;
    fn unwrap(answer: &Answer) -> Option<&Self::Answer>;
}

/// Declares a provider's questions: a struct for each in a module `ask`, and the enums `Question` and
/// `Answer`.
macro_rules! questions {
    ($provider:ident; $($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } -> $answer:ty;)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Question { $($name(ask::$name),)* }

        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub enum Answer { $($name($answer),)* }

        pub mod ask {
            #[allow(unused_imports, clippy::wildcard_imports, reason = "the fields' types are named in the caller's scope")]
            use super::*;
            $(
                $(#[$doc])*
                #[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
                pub struct $name { $(pub $field: $type),* }
            )*
        }

        impl From<Question> for $crate::providers::Question {
            fn from(question: Question) -> Self {
                Self::$provider(question)
            }
        }

        impl From<Answer> for $crate::providers::Answer {
            fn from(answer: Answer) -> Self {
                Self::$provider(Box::new(answer))
            }
        }

        $(
            impl From<ask::$name> for $crate::providers::Question {
                fn from(question: ask::$name) -> Self {
                    Self::$provider(Question::$name(question))
                }
            }

            impl $crate::providers::Ask for ask::$name {
                type Answer = $answer;

                fn wrap(answer: $answer) -> $crate::providers::Answer {
                    $crate::providers::Answer::$provider(Box::new(Answer::$name(answer)))
                }

                fn unwrap(answer: &$crate::providers::Answer) -> Option<&$answer> {
                    let $crate::providers::Answer::$provider(answer) = answer else { return None };

                    let Answer::$name(answer) = &**answer else { return None };
                    Some(answer)
                }
            }
        )*
    };
}
pub(super) use questions;

#[derive(Clone, Debug, Default)]
pub struct Inventory(HashMap<Question, Reading<Answer>>);

impl Inventory {
    /// `None` if the question has not been put.
    pub fn get<Q: Ask>(&self, question: Q) -> Option<Reading<&Q::Answer>> {
        self.look_up::<Q>(&question.into())
    }

    fn look_up<Q: Ask>(&self, question: &Question) -> Option<Reading<&Q::Answer>> {
        Some(match self.0.get(question)? {
            Reading::Known(answer) => Q::unwrap(answer)
                .ok_or_else(|| Doubt::Invalid.because("a stored answer does not fit its question"))
                .into(),
            Reading::Unknown(cause) => Reading::Unknown(cause.clone()),
        })
    }

    pub fn set<Q: Ask>(&mut self, question: Q, reading: Reading<Q::Answer>) {
        self.0.insert(question.into(), reading.map(Q::wrap));
    }

    pub fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn has(&self, question: &Question) -> bool {
        self.0.contains_key(question)
    }

    /// Drops readings, so that the planner asks for them again.
    pub fn forget(&mut self, is_stale: impl Fn(&Question, &Reading<Answer>) -> bool) {
        self.0
            .retain(|question, reading| !is_stale(question, reading));
    }

    /// Changes each question and its reading, for a snapshot. If two questions become one and were
    /// answered differently, it has no answer.
    pub fn rewrite(&mut self, mut change: impl FnMut(&mut Question, &mut Reading<Answer>)) {
        let same = |a: &Reading<Answer>, b: &Reading<Answer>| matches!((serde_json::to_vec(a), serde_json::to_vec(b)), (Ok(a), Ok(b)) if a == b);
        for (mut question, mut reading) in std::mem::take(&mut self.0) {
            change(&mut question, &mut reading);
            if self
                .0
                .get(&question)
                .is_some_and(|other| !same(other, &reading))
            {
                reading =
                    Reading::Unknown(Doubt::Uncovered.because("the snapshot does not cover it"));
            }
            self.0.insert(question, reading);
        }
    }

    pub fn reading(&self, question: &Question) -> Option<&Reading<Answer>> {
        self.0.get(question)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Question, &Reading<Answer>)> {
        self.0.iter()
    }
}

impl Extend<(Question, Reading<Answer>)> for Inventory {
    fn extend<Readings: IntoIterator<Item = (Question, Reading<Answer>)>>(
        &mut self,
        readings: Readings,
    ) {
        self.0.extend(readings);
    }
}

impl Inventory {
    /// In an order that makes two snapshots of one host easy to compare.
    #[expect(clippy::disallowed_methods, reason = "it only sorts")]
    pub fn sorted(&self) -> Vec<(&Question, &Reading<Answer>)> {
        let mut readings: Vec<_> = self.iter().collect();
        readings.sort_by_cached_key(|(question, _)| serde_json::to_vec(question).ok());
        readings
    }
}

impl Serialize for Inventory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.sorted())
    }
}

impl<'de> Deserialize<'de> for Inventory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(
            Vec::<(Question, Reading<Answer>)>::deserialize(deserializer)?
                .into_iter()
                .collect(),
        ))
    }
}

/// Looks readings up, and notes the questions that have none yet.
pub struct Asker<'a> {
    inventory: &'a Inventory,
    open: RefCell<Vec<Question>>,
    /// Set while [`Self::readings_behind`] runs.
    used: RefCell<Option<Vec<Question>>>,
    /// Set if [`Self::read`] may look at the host.
    live: Option<Host<'a>>,
    taken: RefCell<Inventory>,
}

/// What an attempt has asked that was not at hand.
pub struct Open {
    pub questions: Vec<Question>,
    /// The answers to those of them that [`Asker::read`] has answered itself.
    pub taken: Inventory,
}

impl<'a> Asker<'a> {
    /// Runs `attempt` on the readings at hand. If it asked anything new, returns those questions
    /// instead of its result.
    pub fn attempt<T>(
        inventory: &Inventory,
        live: Option<Host>,
        attempt: impl FnOnce(&Asker) -> Result<T, Pending>,
    ) -> Result<T, Open> {
        let asker = Asker {
            inventory,
            open: RefCell::default(),
            used: RefCell::default(),
            live,
            taken: RefCell::default(),
        };
        let result = attempt(&asker);
        let open = asker.open.into_inner();
        if open.is_empty() {
            Ok(result.expect("only a noted question is pending"))
        } else {
            Err(Open {
                questions: open,
                taken: asker.taken.into_inner(),
            })
        }
    }

    pub fn ask<Q: Ask>(&self, question: Q) -> Asked<&'a Q::Answer> {
        let question = question.into();
        if let Some(used) = &mut *self.used.borrow_mut() {
            used.push(question.clone());
        }
        match self.inventory.look_up::<Q>(&question) {
            Some(reading) => Ok(reading.need()?),
            None => {
                self.open.borrow_mut().push(question);
                Err(Missing::Pending)
            }
        }
    }

    /// As [`Self::ask`], for a question that only the caller knows how to answer. The answer is at hand in the
    /// next attempt.
    pub fn read<Q: Ask + Clone>(
        &self,
        question: Q,
        read: impl FnOnce() -> Result<Q::Answer, crate::model::Unknown>,
    ) -> Asked<&'a Q::Answer> {
        if self.host_for(&question).is_some() {
            let reading = read().into();
            self.taken.borrow_mut().set(question.clone(), reading);
        }
        self.ask(question)
    }

    /// As [`Self::read`], for many questions side by side. [`Self::ask`] gives each answer.
    pub fn read_each<Q: Ask<Answer: Send> + Clone + Sync>(
        &self,
        questions: impl IntoIterator<Item = Q>,
        read: impl Fn(Host, &Q) -> Result<Q::Answer, crate::model::Unknown> + Sync,
    ) {
        const AT_ONCE: usize = 8;
        let is_new = |question: &Q| self.host_for(question).is_some();
        let new: Vec<Q> = questions.into_iter().filter(is_new).collect();
        let Some(host) = self.live else { return };
        let readings = crate::os::side_by_side(&new, AT_ONCE, |question| read(host, question));
        for (question, reading) in new.into_iter().zip(readings) {
            self.taken.borrow_mut().set(question, reading.into());
        }
    }

    /// `None` if the question has an answer, or the host is not to be asked.
    fn host_for<Q: Ask + Clone>(&self, question: &Q) -> Option<Host<'a>> {
        let question = question.clone().into();
        let is_new = !self.inventory.has(&question) && !self.taken.borrow().has(&question);
        self.live.filter(|host| is_new && !host.is_cancelled())
    }

    /// Asks `question`, unless the answer to a broader one is at hand.
    pub fn ask_or<Q: Ask>(&self, broader: Q, question: Q) -> Asked<&'a Q::Answer> {
        match self.inventory.get(broader) {
            Some(reading) => Ok(reading.need()?),
            None => self.ask(question),
        }
    }

    /// The answer, if an earlier round happened to get one.
    pub fn at_hand<Q: Ask>(&self, question: Q) -> Option<&'a Q::Answer> {
        match self.inventory.get(question)? {
            Reading::Known(answer) => Some(answer),
            Reading::Unknown(_) => None,
        }
    }

    /// All that has been read so far.
    pub fn readings(&self) -> &'a Inventory {
        self.inventory
    }

    /// Notes a question whose answer a later stage reads, to save a round.
    pub fn prefetch<Q: Ask>(&self, question: Q) {
        let _ = self.ask(question);
    }

    /// The readings at hand that `look` uses. It notes no new question.
    pub fn readings_behind<T>(
        &self,
        look: impl FnOnce() -> Asked<T>,
    ) -> impl Iterator<Item = (&'a Question, &'a Reading<Answer>)> {
        self.used.replace(Some(Vec::new()));
        let _ = self.without_asking(look);
        let used = self.used.take().into_iter().flatten();
        used.filter_map(|question| self.inventory.0.get_key_value(&question))
    }

    /// Runs `look`, and forgets whatever it asked. It is pending if it asked anything.
    pub fn without_asking<T>(&self, look: impl FnOnce() -> Asked<T>) -> Asked<T> {
        let noted = self.open.borrow().len();
        let result = look();
        let has_asked = self.open.borrow_mut().drain(noted..).count() > 0;
        if has_asked {
            Err(Missing::Pending)
        } else {
            result
        }
    }
}
