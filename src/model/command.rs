//! Commands from a policy, ready to run.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Text;

/// A command with its placeholders filled in.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<Text>,
    pub env: Vec<(String, Text)>,
    pub timeout: Duration,
    #[serde(skip)]
    pub key: Key,
}

/// What a snapshot knows an invocation by, since its arguments may hold secrets. It plays no part in
/// comparing two.
#[derive(Clone, Debug, Default, Eq)]
pub struct Key(pub Text);

impl PartialEq for Key {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::hash::Hash for Key {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

/// How a probe's exit is read, and how often it is tried.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tries {
    pub count: u32,
    /// The answer that keeps the resource. One try is enough for that answer; the other needs every
    /// try.
    pub keeping: bool,
    pub interval: Duration,
    pub no_says: Vec<String>,
}

impl Invocation {
    /// The start of the command, for a message.
    pub fn shown(&self) -> String {
        const LONGEST: usize = 60;
        let line = self
            .argv
            .iter()
            .map(Text::to_string)
            .collect::<Vec<_>>()
            .join(" ");
        let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
        if line.chars().count() > LONGEST {
            line.chars().take(LONGEST).chain(['…']).collect()
        } else {
            line
        }
    }
}
