//! Answers the family's questions, and removes its resources.

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::remove::{Method, Remover, Target, leftover_name};
use super::touched::Touched;
use super::tree::Walk;
use super::{find, host, look, scan, trash, tree};
use crate::kinds::contract;
use crate::kinds::contract::{Absence, Batch, Deletion, Lane};
use crate::kinds::files::graph::Ticket;
use crate::kinds::files::keys::{FILE, Settings};
use crate::kinds::files::readings::{Answer, Question, TimeField, Times, Tree, ask};
use crate::kinds::inventory::{Asker, Inventory};
use crate::kinds::local::Local;
use crate::model::{
    Asked, Cause, FileId, HashSet, Identity, Outcome, Pending, Plan, Quarantine, Reading, Resource,
    Serial, Text, Time, Unknown, Version, Warning, below, parent_of,
};
use crate::os;

/// Deleting files that hold data waits on the disk, not on a core.
const DISK: Lane = Lane {
    name: "disk",
    instance: None,
    width: 16,
    batch: Batch::Siblings(FILE),
};

pub struct Io {
    remover: Remover,
}

/// Walks one folder for its times and size.
pub fn walk_one(path: &Text, until: Option<(TimeField, Time)>, touched: &Touched) -> Tree {
    tree::walk(
        &[Walk {
            path: path.clone(),
            keep: None,
            until,
        }],
        &HashSet::default(),
        touched,
    )
    .remove(0)
}

fn activity(
    ask::Activity { path, until }: &ask::Activity,
    touched: &Touched,
) -> Reading<Option<Times>> {
    let Some(root) = tree::activity_root(path)? else {
        return Ok(None);
    };
    match walk_one(&root, *until, touched) {
        Tree {
            unreadable: Some(cause),
            cut_short: false,
            ..
        } => Err(cause),
        tree => Ok(Some(tree.times)),
    }
}

/// `None` for a tree, since all the trees of a round are walked together.
#[deny(clippy::wildcard_enum_match_arm)]
fn answer_one(local: &Local, question: &Question) -> Option<Reading<Answer>> {
    let touched = &*local.touched;
    Some(match question {
        Question::Tree(_) => return None,
        Question::Host(_) => host::host(local).map(Answer::Host),
        Question::Processes(_) => os::processes().map(Answer::Processes),
        Question::Real(asked) => look::real(&asked.path).map(Answer::Real),
        Question::Scan(asked) => scan::scan(&asked.search, touched).map(Answer::Scan),
        Question::Stat(asked) => Ok(Answer::Stat(look::stat_all(&asked.paths, touched))),
        Question::Activity(asked) => activity(asked, touched).map(Answer::Activity),
        Question::Above(asked) => look::above(&asked.folder).map(Answer::Above),
        Question::Listing(asked) => look::listing(&asked.folder, touched).map(Answer::Listing),
        Question::Owned(asked) => {
            look::owned(&asked.within, &asked.path, touched).map(Answer::Owned)
        }
        Question::Trash(asked) => trash::trash(&asked.folder, touched).map(Answer::Trash),
        Question::Space(asked) => look::space(&asked.path).map(Answer::Space),
        Question::Find(asked) => find::found(&asked.place).map(Answer::Find),
        Question::Restored(_) => local
            .state
            .restored()
            .map(Answer::Restored)
            .map_err(Unknown::from),
    })
}

fn walk_trees(local: &Local, inventory: &Inventory, questions: &[&Question]) -> Vec<Tree> {
    let walk = |question: &&'_ Question| {
        let Question::Tree(ask::Tree { path, keep, until }) = question else {
            return None;
        };
        Some((path.clone(), keep.clone(), *until))
    };
    let asked: Vec<_> = questions.iter().filter_map(walk).collect();
    if asked.is_empty() {
        return Vec::new();
    }
    let walks: Vec<Walk> = asked
        .iter()
        .map(|(path, keep, until)| Walk {
            path: path.clone(),
            keep: Some(keep),
            until: *until,
        })
        .collect();
    // If the processes could not be read, the planner knows, and every path is unknown.
    let users = inventory
        .get(ask::Processes {})
        .into_iter()
        .flatten()
        .flat_map(|processes| &processes.users);
    let open = users
        .flat_map(|user| &user.uses)
        .map(|used| used.id)
        .collect();
    tree::walk(&walks, &open, &local.touched)
}

/// The device, inode and birth time in a path's identity.
fn file_of(identity: &Identity) -> (FileId, Option<Time>) {
    let Serial::Numbers(device, inode, born) = identity.serial else {
        unreachable!("a path is identified by its inode")
    };
    (FileId { device, inode }, born)
}

impl contract::Io for Io {
    type Settings = Settings;
    type Question = Question;
    type Answer = Answer;
    type Ticket = Ticket;

    fn new(_: &Settings, local: &Local) -> Self {
        Self {
            remover: Remover::new(local.touched.clone()),
        }
    }

    fn is_remote_by_policy(&self) -> bool {
        false
    }

    fn answer(
        &self,
        local: &Local,
        inventory: &Inventory,
        questions: &[&Question],
    ) -> Vec<Reading<Answer>> {
        let answers: Vec<_> = questions
            .par_iter()
            .map(|question| answer_one(local, question))
            .collect();
        let mut trees = walk_trees(local, inventory, questions)
            .into_iter()
            .map(|tree| Ok(Answer::Tree(tree)));
        answers
            .into_iter()
            .filter_map(|answer| answer.or_else(|| trees.next()))
            .collect()
    }

    fn refresh(&self) {}

    fn remember(&self, _: &Local, _: &Asker, _: Time) -> Result<Option<Warning>, Pending> {
        Ok(None)
    }

    fn lane(_: Deletion<Ticket>) -> Lane {
        DISK
    }

    fn cost_of_look(deletion: Deletion<Ticket>) -> u64 {
        deletion.ticket.map_or(1, |ticket| ticket.entries)
    }

    fn expected(&self, local: &Local, deletion: Deletion<Ticket>) -> (Identity, Option<Version>) {
        let (identity, version) = local.touched.as_now(deletion.resource);
        (identity, Some(version))
    }

    fn absence(asker: &Asker, resource: &Resource) -> Asked<Absence> {
        let readings = asker.ask(ask::Stat {
            paths: [resource.name.clone()].into(),
        })?;
        Ok(if readings[0].clone()?.is_some() {
            Absence::StillThere
        } else {
            Absence::Gone
        })
    }

    fn check(&self, _: &Local, deletions: &[Deletion<Ticket>]) -> Vec<Option<Outcome>> {
        vec![None; deletions.len()]
    }

    fn remove(
        &self,
        local: &Local,
        plan: &Plan,
        run: &str,
        deletions: &[Deletion<Ticket>],
    ) -> Vec<Outcome> {
        let mut targets = Vec::with_capacity(deletions.len());
        for Deletion { resource, ticket } in deletions {
            if let Some(ticket) = ticket.filter(|ticket| !ticket.links.is_empty()) {
                local.touched.add(ticket.links.iter().copied());
            }
            let method = match resource
                .removal()
                .and_then(|removal| removal.quarantine.as_ref())
            {
                Some(Quarantine { folder, rule }) => Method::Quarantine {
                    folder,
                    rule: plan.address(*rule),
                    run,
                },
                None if resource.cause() == Some(Cause::Emptied) => Method::IfEmpty,
                None => Method::Whole,
            };
            let (identity, version) = local.touched.as_now(resource);
            let (file, born) = file_of(&identity);
            let modified = match version {
                Version::Time(time) if !resource.is_forced() => Some(time),
                _ => None,
            };
            targets.push(Target {
                path: &resource.name,
                file,
                born,
                modified,
                method,
            });
        }
        self.remover.remove(&targets)
    }

    /// A folder is renamed aside before it is emptied, so what is left of it may be under either
    /// name.
    fn went_with(content: &Resource, parent: &Resource) -> bool {
        let Some((above, rest)) = parent_of(&parent.name).zip(below(&content.name, &parent.name))
        else {
            return false;
        };
        let aside = Text::from(above)
            .join(leftover_name(file_of(&parent.identity).0.inode))
            .join(rest);
        [&content.name, &aside]
            .into_iter()
            .all(|path| matches!(look::stat(path, &Touched::default()), Ok(None)))
    }
}
