//! Questions about the filesystem, and their answers. Snapshots store these types, field by field.
#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};

use super::catalogue::{self, CATALOGUE};
use crate::model::{FileId, FileKind, Glob, Place, Reading, Text, Time, Unknown};
use crate::providers::inventory::questions;
use crate::providers::{self, Inventory};
use crate::providers::{Effects, Lifetime, Speed};

questions! {
    Files;
    Host {} -> self::Host;
    Processes {} -> crate::model::Processes;
    /// Each watched file, with the pid of a watcher, sorted.
    Watches {} -> Vec<(FileId, u32)>;
    /// A path with the links resolved in as much of it as exists.
    Real { path: Text } -> Text;
    /// How the filesystem compares the names below a folder, which has no link in it.
    Case { folder: Text } -> crate::model::Case;
    /// The paths that a rule's pattern matches.
    Scan { search: Arc<Search> } -> Matches;
    /// As `Scan`, for files that may hold others. A second look searches for those again.
    Stores { search: Arc<Search> } -> Matches;
    /// All that the catalogue knows in a folder, which has no link in it.
    Recognised { folder: Text } -> self::Recognised;
    /// The repositories in a folder that read their objects from another.
    Borrowers { folder: Text } -> Vec<Borrower>;
    /// Each path as it is now; `None` if it is missing.
    Stat { paths: Arc<[Text]> } -> Vec<Reading<Option<Entry>>>;
    /// All that is in a folder. The walk may end at the first entry that is newer than `until`.
    Tree { path: Text, keep: Arc<Keep>, until: Option<(TimeField, Time)> } -> self::Tree;
    /// The newest activity at or below a path; `None` if it is missing from a folder that exists.
    /// `ignore` has patterns for the names that do not count, with all below them, and the absolute paths of such folders.
    Activity { path: Text, until: Option<(TimeField, Time)>, ignore: Vec<Text> } -> Option<Times>;
    /// An entry at or below a path that is newer than `than`.
    Newer { path: Text, than: (TimeField, Time), ignore: Vec<Text> } -> Option<Text>;
    /// The nearest folder, at or above a path, that is the top of a git working tree.
    GitRoot { path: Text } -> Option<Text>;
    /// The folders in which worktrees were quarantined, each with the address of the rule.
    Trashes {} -> Vec<(Text, String)>;
    Above { folder: Text } -> self::Above;
    Listing { folder: Text } -> self::Listing;
    Owned { within: Text, path: Text } -> Located;
    Trash { folder: Text } -> self::Trash;
    /// Of the filesystem that the path is on, or would be on.
    Space { path: Text } -> crate::model::Space;
    /// Where that filesystem is mounted.
    MountPoint { path: Text } -> Text;
    /// What a log has beyond its last `keep` bytes.
    Surplus { path: Text, keep: u64 } -> self::Surplus;
    /// The logs that earlier runs have trimmed.
    Trimmed {} -> Vec<self::Trimmed>;
    Find { place: Place } -> Vec<Found>;
    /// When paths came back from the trash.
    Restored {} -> Vec<(Text, Time)>;
    /// The folders that an earlier run was removing from when it ended.
    Unfinished {} -> Vec<self::Unfinished>;
    /// The folders that an earlier run was to prune when it ended.
    Unpruned {} -> Vec<Text>;
    /// The name of a folder's keep marker, in whichever letter case it is written.
    Marker { folder: Text } -> Option<Text>;
    /// Whether a path has no content: no bytes, nothing but such files, or a compressed nothing.
    Hollow { path: Text } -> bool;
    /// As `Hollow` for each match of a `Scan`, in its order: `1` for yes, `0` for no, and `?` for unknown.
    Hollows { search: Arc<Search> } -> String;
    /// What earlier applies found where the rules search.
    Sightings {} -> self::Sightings;
    /// Who else has the filesystem that a folder is on. The folder has no link in it.
    Outsiders { folder: Text } -> Option<self::Outsiders>;
    /// The mount that a folder is on, or would be on.
    Footing { folder: Text } -> self::Footing;
    /// Whether a folder has anything in it, or ever had.
    Filling { folder: Text } -> self::Filling;
    /// Whether an earlier apply found a store by this search, and did not delete it.
    HadStores { search: Arc<Search> } -> bool;
}

impl Question {
    pub fn effects(&self) -> Effects {
        let speed = match self {
            Self::Processes(_)
            | Self::Watches(_)
            | Self::Tree(_)
            | Self::Activity(_)
            | Self::Newer(_)
            | Self::Borrowers(_)
            | Self::Surplus(_) => Speed::Walks,
            Self::Host(_)
            | Self::Real(_)
            | Self::Case(_)
            | Self::Scan(_)
            | Self::Recognised(_)
            | Self::Stores(_)
            | Self::Stat(_)
            | Self::Above(_)
            | Self::Listing(_)
            | Self::Owned(_)
            | Self::Trash(_)
            | Self::Space(_)
            | Self::Find(_)
            | Self::Restored(_)
            | Self::Trimmed(_)
            | Self::MountPoint(_)
            | Self::GitRoot(_)
            | Self::Trashes(_)
            | Self::Unpruned(_)
            | Self::Marker(_)
            | Self::Hollow(_)
            | Self::Hollows(_)
            | Self::Sightings(_)
            | Self::Outsiders(_)
            | Self::Footing(_)
            | Self::Filling(_)
            | Self::HadStores(_)
            | Self::Unfinished(_) => Speed::Quick,
        };
        Effects {
            runs_a_command: false,
            uses_network: false,
            speed,
        }
    }

    pub fn lifetime(&self, answer: Option<&Answer>) -> Lifetime {
        match self {
            // A search may take long, and only nominates. A second look reads each of its paths
            // anew.
            Self::Host(_)
            | Self::Real(_)
            | Self::Case(_)
            | Self::Scan(_)
            | Self::Recognised(_)
            | Self::Listing(_)
            | Self::Trash(_)
            | Self::Trashes(_)
            | Self::MountPoint(_)
            | Self::Unpruned(_)
            | Self::Sightings(_)
            | Self::Outsiders(_)
            | Self::Filling(_)
            | Self::HadStores(_)
            | Self::Unfinished(_) => Lifetime::Run,
            Self::Stores(_) => Lifetime::Destroy,
            Self::Tree(_) => Lifetime::Checked,
            Self::Owned(_)
                if matches!(answer, Some(Answer::Owned(Located { entry: Some(_), .. }))) =>
            {
                Lifetime::Run
            }
            Self::Owned(_)
            | Self::Processes(_)
            | Self::Watches(_)
            | Self::Stat(_)
            | Self::Activity(_)
            | Self::Above(_)
            | Self::Space(_)
            | Self::Find(_)
            | Self::Surplus(_)
            | Self::Trimmed(_)
            | Self::Newer(_)
            | Self::GitRoot(_)
            | Self::Marker(_)
            | Self::Hollow(_)
            | Self::Hollows(_)
            | Self::Footing(_)
            | Self::Borrowers(_)
            | Self::Restored(_) => Lifetime::Look,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    pub name: String,
    /// Tells hosts with one name apart.
    pub machine: String,
    /// The home folder and the policy's files, each with a word for it.
    pub protected: Vec<(Text, String)>,
    pub state: Text,
    /// Tells this policy from others that share a trash with it.
    pub policy: String,
    /// The container that lapse runs in.
    pub container: Option<String>,
    /// Whether every process of the machine is visible.
    pub initial_pid_namespace: bool,
}

/// The word for it in [`Host::protected`].
pub const HOME_FOLDER: &str = "the home folder";

impl Host {
    /// The home folder, under each of its names.
    pub fn homes(&self) -> impl Iterator<Item = &Text> {
        let homes = self
            .protected
            .iter()
            .filter(|(_, what)| what == HOME_FOLDER);
        homes.map(|(path, _)| path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Search {
    pub glob: Glob,
    /// [`FileKind::File`] stands for links too.
    pub kind: FileKind,
    pub hidden: bool,
    pub exclude: Vec<Glob>,
    pub contains: Option<Text>,
    pub beside: Option<Text>,
    /// Find only this path and the folders above it, and list no folder.
    #[serde(skip)]
    pub only: Option<Text>,
}

impl Search {
    /// Tells it from a search that could have other matches.
    pub fn key(&self) -> String {
        crate::model::digest(serde_json::to_vec(self).expect("plain data serialises"))
    }
    /// Every match of a pattern, hidden names aside.
    pub fn of(glob: Glob, kind: FileKind) -> Self {
        Self {
            glob,
            kind,
            hidden: false,
            exclude: Vec::new(),
            contains: None,
            beside: None,
            only: None,
        }
    }
}

/// Patterns for paths that keep the folder they are in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Keep {
    pub protect: Vec<Glob>,
    pub exclude: Vec<Glob>,
    /// As `protect`, for folders alone and for files alone.
    pub protect_folders: Vec<Glob>,
    pub protect_files: Vec<Glob>,
}

/// The file whose presence keeps a folder.
pub const KEEP_MARKER: &str = ".lapse-keep";
/// How the name of a folder starts while it is being removed.
pub const LEFTOVER_PREFIX: &str = ".lapse-rm-";
/// How the name of a folder starts during the last look at it. It is still whole then.
pub const ASIDE_PREFIX: &str = ".lapse-aside-";
/// How the name of a store's new text starts until it takes the store's place.
pub const TEMPORARY_PREFIX: &str = ".lapse-tmp-";
/// The folder that quarantined paths are moved into.
pub const TRASH: &str = ".lapse-trash";

/// Which timestamps count as activity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TimeField {
    Modified,
    /// The mtime and the ctime.
    Changed,
    /// The mtime, and a file's atime. The ctime also moves when another name of a file goes, so a cache
    /// would be made young by deleting what was linked from it.
    Read,
    /// All three.
    Used,
}

impl TimeField {
    /// What both count.
    pub fn shared_with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Used, narrower) | (narrower, Self::Used) => narrower,
            _ if self == other => self,
            _ => Self::Modified,
        }
    }
}

/// The newest activity by each [`TimeField`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub modified: Time,
    pub changed: Time,
    /// A snapshot from before version 3 lacks it, and has nothing that goes by it.
    #[serde(default)]
    pub read: Time,
    pub used: Time,
}

impl Times {
    pub fn by(self, clock: TimeField) -> Time {
        match clock {
            TimeField::Modified => self.modified,
            TimeField::Changed => self.changed,
            TimeField::Read => self.read,
            TimeField::Used => self.used,
        }
    }

    pub fn newest(self, other: Self) -> Self {
        Self {
            modified: self.modified.max(other.modified),
            changed: self.changed.max(other.changed),
            read: self.read.max(other.read),
            used: self.used.max(other.used),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub id: FileId,
    pub kind: FileKind,
    pub born: Option<Time>,
    pub times: Times,
    /// Allocated bytes.
    pub bytes: u64,
    pub links: u32,
    pub mount_point: bool,
    /// Who but lapse's user may write to it.
    #[serde(default, skip_serializing_if = "Others::is_nobody")]
    pub writers: Others,
}

/// Other users who have some right to a path, from the fewest to the most. Root's power to go anywhere
/// does not count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Others {
    #[default]
    Nobody,
    /// Those in lapse's own group, which often has no other member.
    OwnGroup,
    /// Another group, an access list or everybody.
    Strangers,
    /// It belongs to one of them.
    Owner,
}

impl Others {
    fn is_nobody(&self) -> bool {
        *self == Self::Nobody
    }
}

/// Those who can use a filesystem without lapse seeing their processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outsiders {
    /// Other hosts, by this mount point.
    Network(Text),
    /// Whatever runs outside lapse's container, which has it at this mount point.
    Host(Text),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Footing {
    pub point: Text,
    /// What is on it does not outlast its mount.
    pub is_memory: bool,
    /// A mount point on the way that an earlier apply found mounted, and that is not now.
    pub unmounted: Option<Text>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Filling {
    /// With what tells it from another folder at that path.
    Filled(Text),
    /// An earlier apply found something in this very folder.
    Emptied,
    /// It looks as a mount point does while nothing is mounted on it.
    NeverFilled,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sightings {
    /// `None` until the policy's first apply.
    pub first: Option<Time>,
    /// By [`Search::key`].
    pub searches: BTreeMap<String, Sighted>,
}

/// What one search found in an earlier apply. Each path stands here by its [`Stat::key`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sighted {
    /// The fixed folder, as the policy writes it.
    pub folder: Text,
    pub at: Time,
    /// Sorted.
    pub paths: Vec<u64>,
    /// Those that arrived later than their own times say, sorted.
    pub arrivals: Vec<(u64, Time)>,
}

impl Stat {
    /// The same for a file under any name, and after a restart, which may number the devices anew.
    pub fn key(&self) -> u64 {
        file_key(self.id, self.born)
    }
}

/// The state has these, so the sum must never change.
pub fn file_key(id: FileId, born: Option<Time>) -> u64 {
    let born = born.map_or(0, |time| time.nanos().cast_unsigned());
    id.inode
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .wrapping_add(born)
}

/// A path with no symbolic link among its folders.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub path: Text,
    pub stat: Stat,
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.stat.kind == FileKind::Folder
    }
}

/// What a search for one pattern found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matches {
    /// The fixed folder with links resolved; `None` if it does not exist.
    pub folder: Option<Text>,
    /// Sorted by path.
    pub entries: Arc<Vec<Entry>>,
    /// Folders that an interrupted removal left where a match could be.
    pub leftovers: Vec<Entry>,
    /// Places below the fixed folder that could not be searched.
    pub unreadable: Vec<(Text, Unknown)>,
    /// Mount points that a part of the pattern other than `**` leads into.
    pub mounts: Vec<Text>,
    pub has_trash: bool,
    pub asides: Vec<Aside>,
    /// The keep markers in the folders that were searched, sorted by the bytes of their folders.
    #[serde(default)]
    pub markers: Vec<Text>,
}

/// What the catalogue knows in one folder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recognised {
    pub is_missing: bool,
    /// Sorted by path.
    pub made: Vec<Made>,
    /// The main clones and bare repositories, wherever they are, that have a linked worktree in it.
    pub repositories: Vec<Text>,
    /// Each of those worktrees that a link or `PATH` leads into, with that in words.
    pub needed_worktrees: Vec<(Text, String)>,
    /// The `lapse.toml` files below it.
    pub policies: Vec<Text>,
    /// What those protect, if the search is for `lapse clean`.
    pub protect: Vec<Glob>,
    /// The folders that lapse's user may not read.
    pub barred: Vec<Text>,
    /// The folders in which an interrupted run may have left something.
    pub with_leftovers: Vec<Text>,
    pub unreadable: Vec<(Text, Unknown)>,
}

/// A folder that a tool has made, and that can go by itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Made {
    pub entry: Entry,
    /// The name of its entry in the catalogue.
    pub kind: String,
    /// The folder that was recognised: itself, or one that it is a part of.
    pub place: Text,
    pub project: Option<Text>,
    /// The top of the working tree that may track it.
    pub repository: Option<Text>,
    /// Why its entry keeps it.
    pub held: Option<String>,
    /// What needs it that is in no project, in words.
    pub needed_by: Option<String>,
    /// The other projects that need it.
    pub users: Vec<Text>,
}

impl Made {
    /// A snapshot may name an entry that this lapse lacks. No rule matches such a folder.
    pub fn tool(&self) -> &'static catalogue::Entry {
        static UNKNOWN: LazyLock<catalogue::Entry> = LazyLock::new(Default::default);
        CATALOGUE.entries.get(&self.kind).unwrap_or(&UNKNOWN)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Borrower {
    /// A clone, or a bare repository.
    pub path: Text,
    /// The folder of objects that it reads.
    pub objects: Text,
}

/// A folder that another run has renamed for its last look.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Aside {
    pub path: Text,
    /// Where it belongs.
    pub origin: Text,
    pub state: AsideState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AsideState {
    /// That run is still at work.
    InHand,
    /// That run has ended, and the folder can be put back.
    Abandoned,
    /// That run has ended, and something else has the folder's name.
    Displaced,
}

/// What a run that did not finish has left in one folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unfinished {
    pub folder: Text,
    /// The address of the rule that it was removing for.
    pub rule: String,
    pub left: Reading<(Vec<Entry>, Vec<Aside>)>,
}

/// What a walk of one folder found, the folder itself included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tree {
    pub times: Times,
    /// The walk ended at something young, so every other field is a lower bound.
    pub cut_short: bool,
    /// What ended it, as a path from the folder.
    #[serde(skip)]
    pub young_entry: Option<Text>,
    pub entries: u64,
    /// Less those of `links`.
    pub inodes: u64,
    /// Allocated bytes, less those of `links`.
    pub bytes: u64,
    /// Hard-linked files that also have a name outside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<HardLink>,
    /// Paths inside that some process uses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<(Text, FileId)>,
    /// Git repositories: each path is a `.git` file or folder, or a bare repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repositories: Vec<Text>,
    /// Those of `repositories` that are files, as a linked worktree's is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git_files: Vec<Text>,
    /// A path inside that keeps the whole folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pinned: Option<(Text, Pin)>,
    /// A part that could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<Unknown>,
    /// A part that could be read but not removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stuck: Option<Unknown>,
    /// The latest birth of something that bears an older time, as what is unpacked does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unpacked: Option<Time>,
    /// The path inside that the most other users may write to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writers: Option<(Others, Text)>,
    /// The folders inside that have a trash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trashes: Vec<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Pin {
    Marker,
    Protected,
    Excluded,
    MountPoint,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HardLink {
    pub id: FileId,
    pub bytes: u64,
    pub names_here: u32,
    pub names: u32,
}

/// A folder above a resource.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Above {
    pub id: FileId,
    pub marked: bool,
    /// lapse may not remove what is in it.
    pub is_read_only: bool,
    /// Who but lapse's user may enter it.
    #[serde(default)]
    pub visitors: Others,
    #[serde(default)]
    pub times: Times,
}

/// A folder that a plan may leave empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub entry: Entry,
    pub children: usize,
}

/// A path that a condition's pattern matches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub path: Text,
    /// For a symbolic link: each other link on its way, and where it ends.
    pub leads_to: Vec<Text>,
}

/// A path that a record owns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Located {
    pub within: Text,
    /// `None` if it is missing.
    pub entry: Option<Entry>,
}

/// One quarantined path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trashed {
    /// The folder in the trash that holds the path and its label.
    pub entry: Entry,
    pub label: TrashLabel,
}

/// What is known of a quarantined path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrashLabel {
    /// Where it was, relative to the folder that holds the trash.
    pub path: Text,
    pub rule: String,
    pub run: String,
    pub at: Time,
    /// The policy that put it there, and when that policy would purge it.
    pub promise: Option<(String, Time)>,
    /// The `.git` files, as paths from it, whose entries in their repositories lie beside it. Each
    /// has the commit that was checked out.
    pub worktrees: Vec<(Text, Text)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trash {
    pub items: Vec<Trashed>,
    pub leftovers: Vec<Entry>,
    pub unreadable: Vec<(Text, Unknown)>,
}

impl Trash {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && self.leftovers.is_empty() && self.unreadable.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Surplus {
    /// Not even one block.
    None,
    Compressed,
    Binary,
    /// `start` is a digest of the first lines, which changes when the log is trimmed or begun anew.
    Lines {
        bytes: u64,
        start: Text,
    },
}

/// A log whose ctime a trim has moved. While it has that ctime, it has the times from before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trimmed {
    pub path: Text,
    pub changed_by_trim: Time,
    pub before: Times,
}

impl Trimmed {
    /// The times that the log would have but for the trim.
    pub fn undone(&self, found: Times) -> Times {
        if found.changed != self.changed_by_trim {
            return found;
        }
        let read_since = Some(found.used).filter(|used| *used > found.changed);
        Times {
            used: read_since.unwrap_or(self.before.used),
            ..self.before
        }
    }
}

/// This provider's questions that have been answered, each with its answer.
pub fn known(inventory: &Inventory) -> impl Iterator<Item = (&Question, &Answer)> {
    inventory.iter().filter_map(|pair| match pair {
        (
            providers::Question::Files(question),
            Reading::Known(providers::Answer::Files(answer)),
        ) => Some((question, &**answer)),
        _ => None,
    })
}
