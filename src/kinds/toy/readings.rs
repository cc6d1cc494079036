//! The one question about toys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::kinds::contract::{Effects, Lifetime, Questions, Speed};
use crate::kinds::inventory::{Inventory, questions};
use crate::model::Text;

questions! {
    Toy;
    /// By name.
    Shelf { folder: Text } -> BTreeMap<String, Toy>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Toy {
    pub made: String,
    pub bytes: u64,
}

impl Questions for Question {
    type Answer = Answer;

    fn effects(&self) -> Effects {
        Effects {
            runs_a_command: false,
            uses_network: false,
            speed: Speed::Quick,
        }
    }

    fn lifetime(&self, _: Option<&Answer>) -> Lifetime {
        Lifetime::Look
    }

    fn infer(_: &Inventory, questions: &[&Self]) -> Vec<Option<Answer>> {
        vec![None; questions.len()]
    }

    fn redact(_: &mut Inventory, _: &crate::policy::Policy) {}
}
