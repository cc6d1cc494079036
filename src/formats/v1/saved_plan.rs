//! A saved plan.

use std::time::Duration;

use serde::Deserialize;

use super::upgrade::{Nanos, Upgrade, frozen};
use crate::formats::saved_plan::{
    SavedCause, SavedDeletion, SavedEndpoint, SavedSerial, SavedVersion, {self as today},
};
use crate::model::Text;

frozen! {
    SavedPlan => today::SavedPlan {
        origin: Origin, hypothetical: Option<String>, at: Nanos, only: Vec<String>, filters: Vec<(String, Text)>,
        older_than: Option<Duration>, deletions: Vec<Deletion>
    } + except + free
    Origin => today::Origin { policy: String, variables: String, host: String, machine: String }
}

/// Kinds and causes are stored as the words of the JSON plan, which never change.
#[derive(Deserialize)]
pub(in crate::formats) struct Deletion {
    kind: std::borrow::Cow<'static, str>,
    name: Text,
    rules: Vec<String>,
    identity: Identity,
    shown: Shown,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Identity {
    Path {
        path: Text,
        file: FileId,
        born: Option<Nanos>,
    },
    Docker(Text),
    Image {
        id: Text,
        tag: Option<Text>,
    },
    Record(Text),
    Process {
        pid: u32,
        ticks: u64,
    },
}

#[derive(Deserialize)]
struct FileId {
    device: u64,
    inode: u64,
}

#[derive(Deserialize)]
struct Shown {
    version: Version,
    cause: SavedCause,
    since: Option<Nanos>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Version {
    None,
    Time(Nanos),
    Digest(Text),
}

impl Upgrade for Deletion {
    type Today = SavedDeletion;

    fn upgrade(self) -> SavedDeletion {
        let Self {
            kind,
            name,
            rules,
            identity,
            shown:
                Shown {
                    version,
                    cause,
                    since,
                },
        } = self;
        let (endpoint, alias, serial) = match identity {
            Identity::Path { path, file, born } => (
                SavedEndpoint::ThisHost,
                Some(path),
                SavedSerial::Numbers(file.device, file.inode, born.upgrade()),
            ),
            Identity::Docker(id) => (SavedEndpoint::SomeEngine, None, SavedSerial::Text(id)),
            Identity::Image { id, tag } => (SavedEndpoint::SomeEngine, tag, SavedSerial::Text(id)),
            Identity::Record(digest) => (SavedEndpoint::ThisHost, None, SavedSerial::Text(digest)),
            Identity::Process { pid, ticks } => (
                SavedEndpoint::ThisHost,
                None,
                SavedSerial::Numbers(pid.into(), ticks, None),
            ),
        };
        let version = match version {
            Version::None => SavedVersion::None,
            Version::Time(time) => SavedVersion::Time(time.upgrade()),
            Version::Digest(digest) => SavedVersion::Digest(digest),
        };
        SavedDeletion {
            kind,
            name,
            rules,
            endpoint,
            alias: alias.unwrap_or_default(),
            serial,
            version,
            cause,
            since: since.upgrade(),
            bytes: None,
            forced: false,
        }
    }
}
