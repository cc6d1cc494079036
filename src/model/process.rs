//! This machine's processes, and the files that they use.

use serde::{Deserialize, Serialize};

use super::{FileId, Text, Time};

/// What every process that lapse may see has open, has mapped or works in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Processes {
    pub users: Vec<User>,
    /// The pid of one that lapse may not see.
    pub hidden: Option<u32>,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Use {
    pub id: FileId,
    pub how: How,
    /// Its path as lapse sees it, where that is known.
    pub path: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum How {
    WorksIn,
    Open,
    Mapped,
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
}

pub fn parse_pid(text: &Text) -> Option<u32> {
    text.utf8()?
        .trim()
        .parse::<i32>()
        .ok()
        .filter(|pid| *pid > 0)
        .map(i32::unsigned_abs)
}
