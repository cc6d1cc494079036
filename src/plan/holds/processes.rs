//! Which processes use which files, and which resource, if any, would take each process down with it.

use crate::model::*;
use crate::plan::world::{Thing, World};

#[derive(Clone, Copy)]
pub struct Usage<'a> {
    pub user: &'a User,
    pub how: How,
    /// The owned process or the container whose deletion stops it.
    pub stopper: Option<usize>,
}

pub struct Usages<'a> {
    by_id: HashMap<FileId, Vec<Usage<'a>>>,
    /// For each folder node, the uses below it by path. A walk finds them by inode too, but may be the older reading.
    inside: HashMap<usize, Vec<(Usage<'a>, &'a Text)>>,
}

impl<'a> Usages<'a> {
    pub fn new(world: &World<'a>, processes: &'a Processes) -> Self {
        let parents: HashMap<_, _> = processes.users.iter().map(|user| (user.pid, user.parent)).collect();
        let pid_of = |node: usize| {
            if let Thing::Process(process) = world.nodes[node].thing { Some((process.pid, node)) } else { None }
        };
        let owned: HashMap<_, _> = (0..world.paths.start).filter_map(pid_of).collect();
        let (mut by_id, mut inside) = (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        for user in &processes.users {
            let mut line = std::iter::successors(Some(user.pid), |pid| parents.get(pid).copied()).take(parents.len());
            let container =
                || world.by_name.get(&(Kind::Container, user.container.as_deref()?.into())).map(|nodes| nodes[0]);
            let stopper = line.find_map(|pid| owned.get(&pid).copied()).or_else(container);
            for Use { id, how, path } in &user.uses {
                let usage = Usage { user, how: *how, stopper };
                by_id.entry(*id).or_default().push(usage);
                let Some((path, nearest)) =
                    path.as_ref().and_then(|path| Some((path, world.enclosing(parent_of(path)?)?)))
                else {
                    continue;
                };
                [nearest]
                    .into_iter()
                    .chain(world.above(nearest))
                    .for_each(|folder| inside.entry(folder).or_default().push((usage, path)));
            }
        }
        Self { by_id, inside }
    }

    pub fn of(&self, id: FileId) -> impl Iterator<Item = Usage<'a>> {
        self.by_id.get(&id).into_iter().flatten().copied()
    }

    pub fn inside(&self, folder: usize) -> impl Iterator<Item = (Usage<'a>, &'a Text)> {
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
