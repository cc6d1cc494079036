//! Looks at the one thing that a name means, and at as little else as can be.

use super::session::Session;
use crate::Error;
use crate::model::{Processes, Reading};
use crate::plan::{Name, Purpose, Selection};
use crate::providers::{self, Inventory, Planned, files};

/// The readings of one look.
pub struct Lookup<'s> {
    session: &'s Session<'s>,
    inventory: Inventory,
}

/// What a name may mean, the likelier first: a path from the caller's folder or an id, and then the last part of a path.
pub fn meanings(session: &Session, name: &Name) -> Vec<Name> {
    let may_be_a_last_part = !name.text.contains(&b'/')
        && session
            .rulebook
            .policy
            .rules
            .iter()
            .any(|rule| rule.kind.resource.is_path());
    let last_part = may_be_a_last_part.then(|| Name {
        text: name.text.clone(),
        path: None,
    });
    [name.clone()].into_iter().chain(last_part).collect()
}

fn about(name: &Name) -> Selection {
    Selection {
        purpose: Purpose::Check(name.clone()),
        ..Selection::default()
    }
}

impl<'s> Lookup<'s> {
    /// It takes no process to use any path, until [`Self::read_processes`]. Reading those is slow, and can only keep more.
    pub fn new(session: &'s Session<'s>) -> Self {
        session
            .world
            .local
            .stores
            .is_for_an_owner
            .store(true, std::sync::atomic::Ordering::Relaxed);
        let mut inventory = Inventory::default();
        inventory.set(
            files::readings::ask::Processes {},
            Reading::Known(Processes::default()),
        );
        Self { session, inventory }
    }

    pub fn read_processes(&mut self) {
        let processes = files::readings::ask::Processes {}.into();
        self.inventory.forget(|question, _| *question == processes);
    }

    /// The resources that have this name. It asks no condition.
    pub fn find(&mut self, name: &Name) -> Result<Reading<Vec<providers::Meant>>, Error> {
        let Session {
            rulebook,
            world,
            setup,
        } = self.session;
        let (selection, now) = (about(name), world.local.clock.now());
        Ok(self
            .session
            .observer()
            .settle(&mut self.inventory, |asker| {
                providers::find(rulebook, asker, &selection, now, &setup.zone)
            })?)
    }

    pub fn plan(&mut self, name: &Name) -> Result<Planned, Error> {
        self.session
            .plan(self.session.observer(), &mut self.inventory, &about(name))
    }
}
