//! Readings of this machine and its processes, and the commands that lapse runs on it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{FileId, Text, Time};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    /// Tells hosts with one name apart.
    pub machine: String,
    /// The home folder and the policy's files, each with a word for it.
    pub protected: Vec<(Text, String)>,
    pub state: Text,
    /// The container that lapse runs in.
    pub container: Option<String>,
    /// Whether every process of the machine is visible.
    pub initial_pid_namespace: bool,
}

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

/// A command with its placeholders filled in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<Text>,
    pub env: Vec<(String, Text)>,
    pub timeout: Duration,
}

/// How a probe's exit is read, and how often it is tried.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tries {
    pub count: u32,
    /// The answer that keeps the resource. One try is enough for that; the other needs them all.
    pub keeping: bool,
    pub interval: Duration,
    pub no_says: Vec<String>,
}

impl Invocation {
    /// The start of the command, for a message.
    pub fn shown(&self) -> String {
        const LONGEST: usize = 60;
        let line = self.argv.iter().map(Text::to_string).collect::<Vec<_>>().join(" ");
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.chars().count() > LONGEST { line.chars().take(LONGEST).chain(['…']).collect() } else { line }
    }
}

/// A line of a list, or a key to look up in one, as they are compared.
pub fn list_item(text: &[u8], lowercase: bool) -> Text {
    match str::from_utf8(text).map(|text| super::without_bom(text).trim()) {
        Ok(text) if lowercase => text.to_lowercase().into(),
        Ok(text) => text.into(),
        Err(_) if lowercase => text.trim_ascii().to_ascii_lowercase().as_slice().into(),
        Err(_) => text.trim_ascii().into(),
    }
}

pub fn parse_pid(text: &Text) -> Option<u32> {
    text.utf8()?.trim().parse::<i32>().ok().filter(|pid| *pid > 0).map(i32::unsigned_abs)
}
