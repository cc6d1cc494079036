//! This machine's processes and mounts, and the files that they use.

use serde::{Deserialize, Serialize};

use super::{FileId, Text, Time};

/// All that is in use on this machine, as far as lapse may see.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Processes {
    pub users: Vec<User>,
    pub namespaces: Vec<Namespace>,
    /// The pid of one that lapse may not look into.
    pub hidden: Option<u32>,
    /// `/proc` does not even list other users' processes.
    pub hidepid: bool,
    /// Set if lapse has no right to look into other users' processes.
    #[serde(default)]
    pub blindness: Option<Blindness>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Blindness {
    /// One of those processes may be in lapse's own group.
    pub shares_group: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct User {
    pub pid: u32,
    pub parent: u32,
    pub command: Text,
    /// The id of the container it runs in.
    pub container: Option<String>,
    pub uses: Vec<Use>,
}

/// A file that is used. It is known by its inode, by its path, or by both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Use {
    pub id: Option<FileId>,
    pub how: How,
    /// As lapse sees it.
    pub path: Option<Text>,
}

/// The mounts that some processes share.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Namespace {
    /// Empty for lapse's own, whose mounts last whichever processes are stopped.
    pub pids: Vec<u32>,
    pub needs: Vec<MountNeed>,
}

/// A path that a mount or a device needs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MountNeed {
    /// As lapse sees it.
    pub path: Text,
    pub how: How,
    /// The mount point in its own namespace, or the device.
    pub at: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum How {
    WorksIn,
    Open,
    Mapped,
    /// It has a `flock` on the folder.
    Locks,
    /// It is an interpreter, and this is its script.
    Runs,
    /// Its script was named through a link that has been switched since, and may have been this one.
    MayRun,
    /// Its script is in this folder.
    RunsIn,
    /// Its script may load packages from this folder.
    Loads,
    Watches,
    /// It is a mount's source.
    Mounts,
    /// It is the source of a mount that is no sign of use, such as one onto itself.
    MountsIdly,
    /// It is a mount point. If that is in another namespace, deleting it would undo the mount.
    MountsOn,
    /// It is a layer of an overlay.
    Layer,
    /// It is the file behind a loop device, or a swap file.
    Backs,
}

/// What a use of a folder keeps below it, if that folder is below a rule's fixed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Downward {
    Nothing,
    Folders,
    Everything,
}

impl How {
    pub fn reach(self) -> Downward {
        match self {
            Self::Locks => Downward::Everything,
            Self::WorksIn | Self::RunsIn | Self::Mounts | Self::Layer => Downward::Folders,
            Self::Open
            | Self::Mapped
            | Self::Runs
            | Self::MayRun
            | Self::Loads
            | Self::Watches
            | Self::MountsIdly
            | Self::MountsOn
            | Self::Backs => Downward::Nothing,
        }
    }
}

/// A process that lives.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// Clock ticks from boot to its start, which tell it from a later process with its pid.
    pub ticks: u64,
    pub started: Time,
    /// It is lapse, or lapse runs under it.
    pub ours: bool,
    /// The start of its command line: `node /srv/app/index.js`.
    pub command: Text,
}

pub fn parse_pid(text: &Text) -> Option<u32> {
    text.utf8()?
        .trim()
        .parse::<i32>()
        .ok()
        .filter(|pid| *pid > 0)
        .map(i32::unsigned_abs)
}
