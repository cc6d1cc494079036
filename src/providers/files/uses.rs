//! Who uses which path. The planner and the last look before a removal both ask here.

use crate::model::{
    Downward, FileId, HashMap, How, MountNeed, Namespace, NodeId, Processes, Text, Use, User,
    at_or_below, below, path_order,
};

#[derive(Clone)]
pub struct Usage {
    /// A pid and its command. `None` for lapse's own mounts, and for devices.
    process: Option<(u32, Text)>,
    pub how: How,
    /// For a mount, where it is.
    at: Option<Text>,
    /// The resource whose deletion ends this use.
    pub stopper: Option<NodeId>,
}

#[derive(Default)]
pub struct Uses {
    by_id: HashMap<FileId, Vec<Usage>>,
    /// The uses that have no id.
    by_path: HashMap<Box<[u8]>, Vec<Usage>>,
    /// All that have a path, sorted by it.
    sorted: Vec<(Text, Usage)>,
    /// Each process's command and stopper.
    processes: HashMap<u32, (Text, Option<NodeId>)>,
    has_locks: bool,
}

impl Uses {
    /// `stopper_of` gives the resource whose deletion stops a process.
    pub fn new(processes: &Processes, stopper_of: impl Fn(&User) -> Option<NodeId>) -> Self {
        let mut uses = Self::default();
        for user in &processes.users {
            uses.processes
                .insert(user.pid, (user.command.clone(), stopper_of(user)));
            for Use { id, how, path } in &user.uses {
                uses.add(*id, path.as_ref(), uses.by_process(user.pid, *how));
            }
        }
        for namespace in &processes.namespaces {
            let keepers = uses.keepers(namespace);
            for MountNeed { path, how, at } in &namespace.needs {
                for keeper in &keepers {
                    let usage = Usage {
                        how: *how,
                        at: Some(at.clone()),
                        ..keeper.clone()
                    };
                    uses.add(None, Some(path), usage);
                }
            }
        }
        uses.sorted.sort_by(|a, b| a.0.cmp(&b.0));
        uses
    }

    fn add(&mut self, id: Option<FileId>, path: Option<&Text>, usage: Usage) {
        self.has_locks |= usage.how == How::Locks;
        self.sorted
            .extend(path.map(|path| (path.clone(), usage.clone())));
        match (id, path) {
            (Some(id), _) => self.by_id.entry(id).or_default().push(usage),
            (None, Some(path)) => self.by_path.entry(path[..].into()).or_default().push(usage),
            (None, None) => {}
        }
    }

    /// What keeps a namespace's mounts: a process that nothing stops, or else all the stoppers.
    fn keepers(&self, namespace: &Namespace) -> Vec<Usage> {
        let of_process = |pid: &u32| self.by_process(*pid, How::Mounts);
        let mut keepers: Vec<Usage> = namespace.pids.iter().map(of_process).collect();
        keepers.sort_by_key(|keeper| keeper.stopper);
        keepers.dedup_by_key(|keeper| keeper.stopper);
        match keepers.first() {
            None => vec![Usage {
                process: None,
                how: How::Mounts,
                at: None,
                stopper: None,
            }],
            Some(first) if first.stopper.is_none() => vec![first.clone()],
            Some(_) => keepers,
        }
    }

    pub fn by_process(&self, pid: u32, how: How) -> Usage {
        let (command, stopper) = self.processes.get(&pid).cloned().unwrap_or_default();
        Usage {
            process: Some((pid, command)),
            how,
            at: None,
            stopper,
        }
    }

    /// Whether a file can be held from a folder above it.
    pub fn has_locks(&self) -> bool {
        self.has_locks
    }

    pub fn ids(&self) -> impl Iterator<Item = FileId> {
        self.by_id.keys().copied()
    }

    /// The uses of one file or folder.
    pub fn of(&self, path: &[u8], id: FileId) -> impl Iterator<Item = &Usage> {
        self.by_id
            .get(&id)
            .into_iter()
            .chain(self.by_path.get(path))
            .flatten()
    }

    /// The uses of a folder that keep a file, or a folder, below it.
    pub fn reaching_down(
        &self,
        folder: &[u8],
        id: FileId,
        to_a_folder: bool,
    ) -> impl Iterator<Item = &Usage> {
        let needed = if to_a_folder {
            Downward::Folders
        } else {
            Downward::Everything
        };
        self.of(folder, id)
            .filter(move |usage| usage.how.reach() >= needed)
    }

    /// The uses of a folder and of all below it, by path.
    pub fn at_or_inside(&self, folder: &[u8]) -> impl Iterator<Item = (&Usage, &[u8])> {
        let start = self
            .sorted
            .partition_point(|(path, _)| path_order(path, folder).is_lt());
        let inside = self.sorted[start..]
            .iter()
            .take_while(|(path, _)| at_or_below(path, folder));
        inside.map(|(path, usage)| (usage, &path[..]))
    }

    /// The uses strictly below a folder, by path. A walk finds most of them by inode too, but may be
    /// the older reading.
    pub fn inside(&self, folder: &[u8]) -> impl Iterator<Item = (&Usage, &[u8])> {
        self.at_or_inside(folder)
            .skip_while(move |(_, path)| *path == folder)
    }
}

/// The pids that watch a folder, among sorted `watches`.
pub fn watchers(watches: &[(FileId, u32)], folder: FileId) -> impl Iterator<Item = u32> {
    let start = watches.partition_point(|(id, _)| *id < folder);
    watches[start..]
        .iter()
        .take_while(move |(id, _)| *id == folder)
        .map(|(_, pid)| *pid)
}

/// A path, as a message about the resource at `resource` names it.
pub fn within(path: &[u8], resource: &[u8]) -> Text {
    if path == resource {
        "it".into()
    } else {
        below(path, resource).unwrap_or(path).into()
    }
}

impl Usage {
    pub fn is_by_a_mount(&self) -> bool {
        self.at.is_some()
    }

    /// `process 41 (node)`, or `the mount at /data`.
    pub fn holder(&self) -> String {
        match (&self.process, &self.at) {
            (Some((pid, command)), _) => format!("process {pid} ({command})"),
            (None, Some(at)) if self.how == How::Backs => at.to_string(),
            (None, at) => format!("the mount at {}", at.clone().unwrap_or_default()),
        }
    }

    /// `process 41 (node) works in src`.
    pub fn describe(&self, path: impl std::fmt::Display) -> String {
        let holder = self.holder();
        let mut at = self.at.clone().unwrap_or_default().to_string();
        if self.process.is_some() {
            at = format!("{at} for {holder}");
        }
        match self.how {
            How::WorksIn => format!("{holder} works in {path}"),
            How::Open => format!("{holder} has {path} open"),
            How::Mapped => format!("{holder} has {path} mapped"),
            How::Locks => format!("{holder} has {path} locked"),
            How::Runs => format!("{holder} runs {path}"),
            How::MayRun => format!(
                "{holder} may have been started from {path}, through a link that was switched since"
            ),
            How::RunsIn => format!("{holder} runs a script in {path}"),
            How::Loads => format!("{holder} runs a script that loads from {path}"),
            How::Watches => format!("{holder} watches {path}"),
            How::Mounts | How::MountsIdly => format!("{path} is mounted at {at}"),
            How::MountsOn => format!("{path} is the mount point {at}"),
            How::Layer => format!("{path} is a layer of the overlay at {at}"),
            How::Backs => format!("{path} is the file behind {at}"),
        }
    }
}
