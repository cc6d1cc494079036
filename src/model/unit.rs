//! The resources of a plan that go together or not at all.

use super::{HashMap, Text};

#[derive(Debug, Default)]
pub struct Units {
    all: Vec<Unit>,
    by_member: HashMap<usize, usize>,
}

#[derive(Debug)]
pub struct Unit {
    pub name: Text,
    /// Indices into the plan's resources, sorted.
    pub members: Vec<usize>,
}

impl Units {
    pub fn new(units: impl Iterator<Item = (Text, Vec<usize>)>) -> Self {
        let mut all = Self::default();
        for (name, members) in units {
            all.by_member
                .extend(members.iter().map(|member| (*member, all.all.len())));
            all.all.push(Unit { name, members });
        }
        all
    }

    pub fn of(&self, resource: usize) -> Option<&Unit> {
        Some(&self.all[*self.by_member.get(&resource)?])
    }

    /// Those with more than one member.
    pub fn joint(&self) -> impl Iterator<Item = &Unit> {
        self.all.iter().filter(|unit| unit.members.len() > 1)
    }
}
