//! A snapshot, and every reading that one can hold.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;

use super::upgrade::{Nanos, Upgrade, frozen, frozen_enums};
use crate::formats::snapshot;
use crate::model::{self, Reading, Text};
use crate::providers::docker::readings as docker;
use crate::providers::files::readings as files;
use crate::providers::probes::readings as probes;
use crate::providers::records::readings as records;
use crate::providers::{self, Ask};

type Labels = BTreeMap<String, String>;

frozen! {
    Snapshot => snapshot::Snapshot {
        host: String, at: Nanos, zone: Option<String>, offset_seconds: i32, folder: Text, home: Option<String>,
        env: BTreeMap<String, String>, overrides: BTreeMap<String, String>, readings: Readings
    } + system + digests

    Unknown => model::Unknown { doubt: Doubt, cause: Text }
    FileId => model::FileId { device: u64, inode: u64 }
    Glob => model::Glob { folder: Text, rest: Text } + case
    Place => model::Place { fixed: Text, glob: Glob }
    Invocation => model::Invocation { argv: Vec<Text>, env: Vec<(String, Text)>, timeout: Duration } + key
    Tries => model::Tries { count: u32, keeping: bool, interval: Duration, no_says: Vec<String> }
    Processes => model::Processes { users: Vec<User>, hidden: Option<u32> } + namespaces + hidepid + blindness
    User => model::User { pid: u32, parent: u32, command: Text, container: Option<String>, uses: Vec<Use> }
    Use => model::Use { id: FileId, how: How, path: Option<Text> }
    Process => model::Process { pid: u32, ticks: u64, started: Nanos, ours: bool } + command

    Host => files::Host {
        name: String, machine: String, protected: Vec<(Text, String)>, state: Text, container: Option<String>,
        initial_pid_namespace: bool
    } + policy
    Search => files::Search {
        glob: Glob, kind: FileKind, hidden: bool, exclude: Vec<Glob>, contains: Option<Text>, beside: Option<Text>
    } + only
    Keep => files::Keep { protect: Vec<Glob>, exclude: Vec<Glob> } + protect_folders + protect_files
    Times => files::Times { modified: Nanos, changed: Nanos, used: Nanos } + read
    Stat => files::Stat {
        id: FileId, kind: FileKind, born: Option<Nanos>, times: Times, bytes: u64, links: u32, mount_point: bool
    } + writers
    Entry => files::Entry { path: Text, stat: Stat }
    Matches => files::Matches {
        folder: Option<Text>, entries: Vec<Entry>, leftovers: Vec<Entry>, unreadable: Vec<(Text, Unknown)>,
        has_trash: bool
    } + asides + mounts + markers
    Tree => files::Tree {
        times: Times, cut_short: bool, entries: u64, bytes: u64, links: Vec<HardLink>, open: Vec<(Text, FileId)>,
        repositories: Vec<Text>, pinned: Option<(Text, Pin)>, unreadable: Option<Unknown>, stuck: Option<Unknown>
    } + inodes + young_entry + git_files + trashes + unpacked + writers
    HardLink => files::HardLink { id: FileId, bytes: u64, names_here: u32, names: u32 }
    Above => files::Above { id: FileId, marked: bool } + is_read_only + times + visitors
    Listing => files::Listing { entry: Entry, children: usize }
    Found => files::Found { path: Text, leads_to: Vec<Text> }
    Located => files::Located { within: Text, entry: Option<Entry> }
    Trashed => files::Trashed { entry: Entry, label: TrashLabel }
    TrashLabel => files::TrashLabel { path: Text, rule: String, run: String, at: Nanos } + promise + worktrees
    Trash => files::Trash { items: Vec<Trashed>, leftovers: Vec<Entry>, unreadable: Vec<(Text, Unknown)> }
    Space => model::Space { device: u64, total: u64, free: u64 } + unused + inodes + free_inodes
    GitWork => probes::GitWork { unsaved: Option<String>, worktrees: Vec<Text> } + copies + work

    Endpoint => docker::Endpoint { address: String, local: bool, absent: bool }
    Container => docker::Container {
        id: String, name: Text, labels: Labels, image: String, image_id: String, running: bool, state: String,
        created: Nanos, started: Option<Nanos>, finished: Option<Nanos>, networks: Vec<String>, volumes: Vec<String>,
        shares: Vec<String>, binds: Vec<Text>
    } + mounted_images + restarts
    Network => docker::Network { id: String, name: Text, labels: Labels, created: Option<Nanos>, reserved: bool }
        + is_config_only
    Volume => docker::Volume {
        name: Text, labels: Labels, created: Option<Nanos>, folder: Option<Text>, reserved: bool
    }
    Image => docker::Image {
        id: String, tags: Vec<String>, labels: Labels, created: Option<Nanos>, tagged: Option<Nanos>,
        parents: Vec<String>, layers: Vec<Layer>
    } + digests + is_kept_by_digest
    Layer => docker::Layer { chain: String, bytes: u64 } + unpacked + created
    CacheRecord => docker::CacheRecord {
        id: String, parents: Vec<String>, in_use: bool, bytes: u64, used: Option<Nanos>
    } + shared_bytes + created + description
    Memory => docker::Memory { saved: Option<Nanos>, sightings: BTreeMap<String, Sighting> }
    Sighting => docker::Sighting { arrived: Option<Nanos>, used: Option<Nanos> }

    Layout => records::Layout { select: Vec<Text>, require: Vec<(String, String)> }
    Step => records::Step { key: Option<std::sync::Arc<str>>, position: usize }
    Record => records::Record {
        steps: Vec<Step>, value: serde_json::Value, version: Text, written: Option<Nanos>,
        ledger: Option<Box<LedgerFacts>>
    }
    LedgerFacts => records::LedgerFacts {
        id: String, group: Option<String>, live: bool, created: Nanos, stopped: Option<Nanos>
    } + reports
}

frozen_enums! {
    Doubt => model::Doubt { Unreadable, ProbeFailed, EmptyReading, Invalid }
    FileKind => model::FileKind { File, Folder, Link, Special }
    How => model::How { WorksIn, Open, Mapped }
    Clock => files::TimeField { Modified, Changed, Used }
    Pin => files::Pin { Marker, Protected, Excluded, MountPoint }
    ListSource => probes::ListSource { Command(run: Invocation), Files(places: Vec<Place>), Paths(places: Vec<Place>) }
    Store => records::Store { Entries(records: Vec<Record>), Foreign(why: String) }
}

/// Declares the stored questions and answers, each with the provider that has it today.
macro_rules! frozen_questions {
    ($($provider:ident::$name:ident { $($field:ident: $type:ty),* } $(+ $added:ident)* -> $answer:ty;)*) => {
        #[derive(Deserialize)]
        enum Question { $($name { $($field: $type),* },)* }

        #[derive(Deserialize)]
        enum Answer { $($name($answer),)* }

        impl Question {
            fn upgrade(self) -> providers::Question {
                match self {
                    $(Self::$name { $($field),* } => $provider::ask::$name {
                        $($field: $field.upgrade().into(),)*
                        $($added: Default::default(),)*
                    }.into(),)*
                }
            }
        }

        impl Answer {
            fn upgrade(self) -> providers::Answer {
                match self { $(Self::$name(answer) => $provider::ask::$name::wrap(answer.upgrade()),)* }
            }
        }
    };
}

frozen_questions! {
    files::Host {} -> Host;
    files::Processes {} -> Processes;
    files::Real { path: Text } -> Text;
    files::Scan { search: Search } -> Matches;
    files::Tree { path: Text, keep: Keep, until: Option<(Clock, Nanos)> } -> Tree;
    files::Activity { path: Text, until: Option<(Clock, Nanos)> } + ignore -> Option<Times>;
    files::Above { folder: Text } -> Above;
    files::Listing { folder: Text } -> Listing;
    files::Owned { within: Text, path: Text } -> Located;
    files::Trash { folder: Text } -> Trash;
    files::Space { path: Text } -> Space;
    files::Find { place: Place } -> Vec<Found>;
    files::Restored {} -> Vec<(Text, Nanos)>;
    probes::Pid { pid: u32 } -> Option<Process>;
    probes::PidFiles { place: Place } -> Vec<PidFile>;
    probes::Locked { place: Place } -> bool;
    probes::Git { repository: Text } -> GitWork;
    probes::Command { run: Invocation, tries: Tries } -> bool;
    probes::List { source: ListSource, lowercase: bool } + select + each -> BTreeSet<Text>;
    docker::Exec { container: String, user: Option<Text>, run: Invocation, tries: Tries } -> bool;
    docker::Endpoint {} -> Endpoint;
    docker::Containers { inspected: bool } -> Vec<Container>;
    docker::Networks {} -> Vec<Network>;
    docker::Volumes {} -> Vec<Volume>;
    docker::Images {} -> Vec<Image>;
    docker::BuildCache {} -> Vec<CacheRecord>;
    docker::Events {} -> BTreeMap<String, Nanos>;
    docker::ContainerSize { id: String } -> u64;
    docker::VolumeSize { name: Text, folder: Option<Text>, insist: bool } -> u64;
    docker::EngineSpace {} -> EngineSpace;
    docker::Memory { engine: String } -> Memory;
    records::JsonStore { file: Text, layout: Layout, lock: Option<Text> } -> Store;
    records::CommandStore { run: Invocation } + select -> Store;
    records::Ledger { rule: String } -> Store;
}

/// Version 1 did not say when a pid file was written.
#[derive(Deserialize)]
struct PidFile(u32);

impl Upgrade for PidFile {
    type Today = probes::PidFile;

    fn upgrade(self) -> probes::PidFile {
        probes::PidFile {
            pid: self.0,
            written: None,
        }
    }
}

/// Version 1 took all of an engine's objects to be in its own folder, and did not say where that is.
#[derive(Deserialize)]
struct EngineSpace(Space);

impl Upgrade for EngineSpace {
    type Today = docker::Storage;

    fn upgrade(self) -> docker::Storage {
        let folder = Ok(docker::Folder {
            path: "the engine's data folder".into(),
            space: self.0.upgrade(),
        });
        docker::Storage {
            is_containerd: false,
            layers: folder.clone().into(),
            rest: folder.into(),
        }
    }
}

#[derive(Deserialize)]
pub struct Readings(Vec<(Question, Result<Answer, Unknown>)>);

impl Upgrade for Readings {
    type Today = providers::Inventory;

    fn upgrade(self) -> providers::Inventory {
        let upgrade = |(question, reading): (Question, Result<Answer, Unknown>)| {
            (
                question.upgrade(),
                reading
                    .map(Answer::upgrade)
                    .map_err(Unknown::upgrade)
                    .into(),
            )
        };
        let mut inventory = providers::Inventory::default();
        inventory.extend(self.0.into_iter().map(upgrade));
        // Version 1 knew of no watches and no services, and remembered no binds.
        inventory.set(docker::ask::LastBinds {}, Reading::Known(BTreeMap::new()));
        inventory.set(docker::ask::Services {}, Reading::Known(Vec::new()));
        inventory.set(files::ask::Watches {}, Reading::Known(Vec::new()));
        inventory
    }
}
