//! All that is known of one host: readings, keyed by their questions.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Answer, Ask, Doubt, HashMap, Question, Reading};

#[derive(Clone, Debug, Default)]
pub struct Inventory(HashMap<Question, Reading<Answer>>);

impl Inventory {
    /// `None` if the question has not been put.
    pub fn get<Q: Ask>(&self, question: Q) -> Option<Reading<&Q::Answer>> {
        self.lookup::<Q>(&question.into())
    }

    pub fn lookup<Q: Ask>(&self, question: &Question) -> Option<Reading<&Q::Answer>> {
        Some(match self.0.get(question)? {
            Ok(answer) => {
                Q::unwrap(answer).ok_or_else(|| Doubt::Invalid.because("a stored answer does not fit its question"))
            }
            Err(unknown) => Err(unknown.clone()),
        })
    }

    pub fn has(&self, question: &Question) -> bool {
        self.0.contains_key(question)
    }

    pub fn insert(&mut self, question: Question, reading: Reading<Answer>) {
        self.0.insert(question, reading);
    }

    pub fn reserve(&mut self, more: usize) {
        self.0.reserve(more);
    }

    /// Drops readings, so that the planner asks for them again.
    pub fn forget(&mut self, stale: impl Fn(&Question, &Reading<Answer>) -> bool) {
        self.0.retain(|question, reading| !stale(question, reading));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Question, &Reading<Answer>)> {
        self.0.iter()
    }
}

impl Serialize for Inventory {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Inventory {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Vec::<(Question, Reading<Answer>)>::deserialize(deserializer)?.into_iter().collect()))
    }
}
