//! The paths and disks of a policy's test.

mod answers;
mod paths;
mod recognise;

use self::paths::Paths;
use super::keys::{FILE, FOLDER};
use super::{Answer, Question, Settings};
use crate::model::{FileKind, Space, Text, Time, Unknown, at_or_below, parent_of};
use crate::policy::keys::SIZE;
use crate::policy::{Key, Policy, Shape, Sizing, Thing, ThingKind, absolute};
use crate::providers::described::{DescribedHost, TestedThing, tidy};
use crate::providers::probes::readings::Worktree;

const CHANGED: Key = Key::new(
    "changed",
    Shape::Text,
    "How long ago its ctime is. Default: its age.",
);
const USED: Key = Key::new(
    "used",
    Shape::Text,
    "How long ago it was last read. Default: its age.",
);
const OPEN: Key = Key::new("open", Shape::Flag, "A process has it open.");

pub const THINGS: &[ThingKind] = &[
    ThingKind {
        key: Key::new(
            "folder",
            Shape::Text,
            "A folder. Those above a path need not be given.",
        ),
        resource: Some(FOLDER),
        options: &[SIZE, CHANGED, USED, OPEN],
    },
    ThingKind {
        key: Key::new("file", Shape::Text, "A file."),
        resource: Some(FILE),
        options: &[SIZE, CHANGED, USED, OPEN],
    },
    ThingKind {
        key: Key::new("link", Shape::Text, "A symbolic link."),
        resource: Some(FILE),
        options: &[Key::new(
            "to",
            Shape::Text,
            "Where it leads, from its own folder. Required.",
        )],
    },
    ThingKind {
        key: Key::new(
            "worktree",
            Shape::Text,
            "A linked worktree. With `keep_if = \"yes\"` it has unsaved work.",
        ),
        resource: Some(FOLDER),
        options: &[
            Key::new("repo", Shape::Text, "Its main clone. Required."),
            Key::new(
                "branch",
                Shape::Text,
                "Default: `HEAD`, as when it is detached.",
            ),
            SIZE,
            CHANGED,
            OPEN,
        ],
    },
    ThingKind {
        key: Key::new(
            "disk",
            Shape::Text,
            "A filesystem, by its mount point. Without one, `/` is an empty disk.",
        ),
        resource: None,
        options: &[
            Key::new("size", Shape::Text, "Default: `\"1TB\"`."),
            Key::new(
                "free",
                Shape::Text,
                "A size or a share. Default: all of it.",
            ),
            Key::new(
                "free_inodes",
                Shape::Count,
                "A number or a share, of a million. Default: all.",
            ),
        ],
    },
];

const DISK_BYTES: u64 = 1_000_000_000_000;
const DISK_INODES: u64 = 1_000_000;

#[derive(Default)]
pub struct Given {
    paths: Paths,
    /// Each with its mount point.
    disks: Vec<(Text, Space)>,
    /// Each with its main clone.
    worktrees: Vec<(Text, Worktree)>,
}

/// One path, as far as the test describes it.
#[derive(Clone, Default)]
struct Node {
    kind: FileKind,
    modified: Option<Time>,
    changed: Option<Time>,
    used: Option<Time>,
    bytes: u64,
    is_open: bool,
    target: Option<Text>,
}

impl Node {
    fn bare(kind: FileKind) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }
}

impl Given {
    pub fn read(&mut self, _: &Settings, _: &Policy, thing: &Thing) -> Option<TestedThing> {
        let path = tidy(&thing.field.absolute_path()?);
        if thing.word() == "disk" {
            self.read_disk(path, thing);
            return None;
        }
        let mut node = Node {
            kind: if thing.kind.resource == Some(FOLDER) {
                FileKind::Folder
            } else {
                FileKind::File
            },
            modified: thing.ago("age"),
            changed: thing.ago("changed"),
            used: thing.ago("used"),
            bytes: thing.size(),
            is_open: thing.table.flag("open"),
            target: None,
        };
        if thing.word() == "link" {
            let target = thing.table.need("to", "\"releases/3\"")?.path()?.text();
            node.kind = FileKind::Link;
            node.target = Some(tidy(&absolute(
                &parent_of(&path).unwrap_or(b"/").into(),
                target.as_bytes(),
            )));
        }
        if thing.word() == "worktree" {
            let repository = tidy(
                &thing
                    .table
                    .need("repo", "\"~/code/app\"")?
                    .absolute_path()?,
            );
            let branch = thing.table.get("branch").and_then(|field| field.text());
            let branch = branch.as_deref().unwrap_or("HEAD").into();
            self.paths.imply(&repository.join(".git"), FileKind::Folder);
            self.paths.imply(&path.join(".git"), FileKind::File);
            self.worktrees.push((
                repository,
                Worktree {
                    path: path.clone(),
                    branch,
                    moved: None,
                },
            ));
        }
        if let Some(other) = self.paths.add(&path, node) {
            return thing.field.wrong(
                format!("{other} would have to be a folder, and is not"),
                "give each path one kind, and none below a file or a link",
            );
        }
        Some(TestedThing::named(thing.kind.resource?, path))
    }

    pub fn answer(&self, host: &DescribedHost, question: &Question) -> Result<Answer, Unknown> {
        answers::Disk { given: self, host }.answer(question)
    }
}

impl Given {
    fn read_disk(&mut self, point: Text, thing: &Thing) {
        let total = Some(thing.size())
            .filter(|size| *size > 0)
            .unwrap_or(DISK_BYTES);
        let amount = |key, parse: fn(&str) -> _, whole: u64| {
            let Some(field) = thing.table.get(key) else {
                return whole;
            };
            // No ceiling can be zero, but a disk can be full.
            let is_zero = |text: &str| text.trim_end_matches(|c: char| !c.is_ascii_digit()) == "0";
            let sizing = field.parsed(|text| {
                if is_zero(text) {
                    Ok(Sizing::Count(0))
                } else {
                    parse(text)
                }
            });
            sizing.map_or(whole, |sizing| sizing.of(whole).min(whole))
        };
        let free = amount("free", Sizing::parse, total);
        let free_inodes = amount("free_inodes", Sizing::parse_count, DISK_INODES);
        let device = self.disks.len() as u64 + 1;
        self.paths.imply(&point, FileKind::Folder);
        self.disks.push((
            point,
            Space {
                device,
                total,
                free,
                unused: free,
                inodes: DISK_INODES,
                free_inodes,
            },
        ));
    }

    pub fn imply_file(&mut self, path: &Text) {
        self.paths.imply(path, FileKind::File);
    }

    /// The filesystem that a path is on, with its mount point.
    pub fn disk_of(&self, path: &[u8]) -> (Text, Space) {
        let around = self
            .disks
            .iter()
            .filter(|(point, _)| at_or_below(path, point));
        around
            .max_by_key(|(point, _)| point.len())
            .cloned()
            .unwrap_or_else(|| {
                let space = Space {
                    device: 0,
                    total: DISK_BYTES,
                    free: DISK_BYTES,
                    unused: DISK_BYTES,
                    inodes: DISK_INODES,
                    free_inodes: DISK_INODES,
                };
                ("/".into(), space)
            })
    }

    pub fn worktrees_of(&self, repository: &Text) -> Vec<Worktree> {
        let own = self
            .worktrees
            .iter()
            .filter(|(clone, _)| clone == repository);
        own.map(|(_, worktree)| worktree.clone()).collect()
    }

    pub fn real(&self, path: &Text) -> Text {
        self.paths.real(path)
    }

    pub fn find(&self, place: &crate::model::Place) -> Result<Vec<Text>, Unknown> {
        self.paths.find(&place.glob)
    }
}
