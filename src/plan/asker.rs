//! Looking readings up, and noting the questions that have none yet.

use std::cell::RefCell;

use super::Questions;
use crate::model::{Ask, Doubt, Inventory, Reading, Text, Unknown};

pub struct Asker<'a> {
    inventory: &'a Inventory,
    open: RefCell<Questions>,
    pending: Text,
}

impl<'a> Asker<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        Self { inventory, open: RefCell::default(), pending: "not asked yet".into() }
    }

    /// A question with no reading is unknown for now, and keeps [`Self::settled`] from passing.
    pub fn ask<Q: Ask>(&self, question: Q) -> Reading<&'a Q::Answer> {
        let question = question.into();
        self.inventory.lookup::<Q>(&question).unwrap_or_else(|| {
            self.open.borrow_mut().push(question);
            Err(Unknown { doubt: Doubt::Unreadable, cause: self.pending.clone() })
        })
    }

    /// Asks `question`, unless the answer to a broader one is at hand.
    pub fn ask_or<Q: Ask>(&self, broader: Q, question: Q) -> Reading<&'a Q::Answer> {
        self.inventory.get(broader).unwrap_or_else(|| self.ask(question))
    }

    /// Notes a question whose answer a later stage reads, to save a round.
    pub fn prefetch<Q: Ask>(&self, question: Q) {
        let _ = self.ask(question);
    }

    pub fn note(&self, questions: Questions) {
        self.open.borrow_mut().extend(questions);
    }

    pub fn take_open(&self) -> Questions {
        self.open.take()
    }

    pub fn settled(&self) -> Result<(), Questions> {
        let open = self.take_open();
        if open.is_empty() { Ok(()) } else { Err(open) }
    }
}
