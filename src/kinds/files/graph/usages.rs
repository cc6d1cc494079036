//! Which processes use which files, and which resource, if any, would take each process down with
//! it.

use super::index::PathIndex;
use super::pointers::Pointers;
use crate::model::{FileId, HashMap, How, NodeId, Processes, Text, Use, User, parent_of};
use crate::plan::Graph;

#[derive(Clone, Copy)]
pub struct Usage<'a> {
    pub user: &'a User,
    pub how: How,
    /// The resource whose deletion stops the process.
    pub stopper: Option<NodeId>,
}

#[derive(Default)]
pub struct Usages<'a> {
    by_id: HashMap<FileId, Vec<Usage<'a>>>,
    /// For each folder, the uses below it by path. A walk finds them by inode too, but may be the
    /// older reading.
    inside: HashMap<NodeId, Vec<(Usage<'a>, &'a Text)>>,
}

impl<'a> Usages<'a> {
    pub fn new(
        processes: &'a Processes,
        graph: &Graph,
        index: &PathIndex,
        pointers: &Pointers,
    ) -> Self {
        let parents: HashMap<u32, u32> = processes
            .users
            .iter()
            .map(|user| (user.pid, user.parent))
            .collect();
        let mut usages = Self::default();
        for user in &processes.users {
            let mut lineage =
                std::iter::successors(Some(user.pid), |pid| parents.get(pid).copied())
                    .take(parents.len());
            let by_container = || pointers.stops_container.get(user.container.as_deref()?);
            let stopper = lineage
                .find_map(|pid| pointers.stops_pid.get(&pid))
                .or_else(by_container)
                .copied();
            for Use { id, how, path } in &user.uses {
                let usage = Usage {
                    user,
                    how: *how,
                    stopper,
                };
                usages.by_id.entry(*id).or_default().push(usage);
                let Some(path) = path else { continue };
                let Some(nearest) = parent_of(path).and_then(|folder| index.enclosing(folder))
                else {
                    continue;
                };
                for folder in std::iter::once(nearest).chain(graph.ancestors(nearest)) {
                    usages.inside.entry(folder).or_default().push((usage, path));
                }
            }
        }
        usages
    }

    pub fn of(&self, id: FileId) -> impl Iterator<Item = Usage<'a>> {
        self.by_id.get(&id).into_iter().flatten().copied()
    }

    pub fn inside(&self, folder: NodeId) -> impl Iterator<Item = (Usage<'a>, &'a Text)> {
        self.inside.get(&folder).into_iter().flatten().copied()
    }
}

impl Usage<'_> {
    pub fn process(&self) -> String {
        format!("process {} ({})", self.user.pid, self.user.command)
    }

    /// `process 41 (node) works in src`.
    pub fn describe(&self, path: impl std::fmt::Display) -> String {
        match self.how {
            How::WorksIn => format!("{} works in {path}", self.process()),
            How::Open => format!("{} has {path} open", self.process()),
            How::Mapped => format!("{} has {path} mapped", self.process()),
        }
    }
}
