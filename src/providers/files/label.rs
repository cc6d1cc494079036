//! The file that lies beside each quarantined path. Its fields are frozen: a change needs a new
//! version.

use serde::{Deserialize, Serialize};

use super::readings::TrashLabel;
use crate::model::{Text, Time};

const VERSION: u32 = 2;

/// Times are in nanoseconds since 1970.
#[derive(Serialize, Deserialize)]
struct Stored {
    format_version: u32,
    path: Text,
    rule: String,
    run: String,
    at: i64,
    /// Version 1 has none of these.
    policy: Option<String>,
    until: Option<i64>,
    #[serde(default)]
    worktrees: Vec<(Text, Text)>,
}

pub fn encode(label: TrashLabel) -> serde_json::Result<Vec<u8>> {
    let (policy, until) = label.promise.unzip();
    serde_json::to_vec(&Stored {
        format_version: VERSION,
        path: label.path,
        rule: label.rule,
        run: label.run,
        at: label.at.nanos(),
        policy,
        until: until.map(Time::nanos),
        worktrees: label.worktrees,
    })
}

pub fn decode(json: serde_json::Value) -> std::io::Result<TrashLabel> {
    if json["format_version"]
        .as_u64()
        .is_some_and(|version| version > VERSION.into())
    {
        return Err(std::io::Error::other("it needs a newer lapse"));
    }
    let stored: Stored = serde_json::from_value(json)?;
    Ok(TrashLabel {
        path: stored.path,
        rule: stored.rule,
        run: stored.run,
        worktrees: stored.worktrees,
        at: Time::from_nanos(stored.at),
        promise: stored.policy.zip(stored.until.map(Time::from_nanos)),
    })
}
