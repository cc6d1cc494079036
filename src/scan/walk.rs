//! One parallel walk of a filesystem, in memory that does not grow with its files.
//!
//! Each folder is a task with a [`Tally`]. The tasks below it share that tally, and whichever ends
//! last adds it to its parent's. So depth costs no stack, and a finished folder leaves only its totals,
//! its larger children and its findings.

use crate::os::System;
use std::cmp::Reverse;
use std::ffi::CStr;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use rayon::Scope;
use rustix::io::Errno;

use super::recognise::{Class, Signs, classify, is_binary, is_log};
use crate::model::census::{Branch, Unreadable};
use crate::model::{FileId, FileKind, HashSet, Text, Time, Unknown, last_part, parent_of};
use crate::os::names::Names;
use crate::os::sys::{self, Meta};
use crate::os::{now, shares};
use crate::providers::files::catalogue::CATALOGUE;
use crate::providers::files::io::tree;
use crate::providers::files::is_rotated;
use crate::providers::files::readings::{Pin, Tree};

/// A folder or file is kept as a branch only if it has one part in this many of all the bytes so far.
const SMALLEST_SHARE: u64 = 200;
const MOST_CHILDREN: usize = 12;
/// A live log of this size is a finding of its own.
const LARGE_LOG: u64 = 1 << 20;
const EXAMPLES: usize = 5;

pub struct Walked {
    pub top: Branch,
    pub found: Vec<Found>,
    pub unreadable: Unreadable,
    /// The paths that some process uses, sorted.
    pub open: Vec<(Text, FileId)>,
}

/// Folders that a plan wants walked. Those that lie on the way cost no walk of their own.
pub struct Wanted {
    pub walks: Vec<tree::Walk>,
    /// The folders that the catalogue knows. A log in one is that tool's own.
    pub made: HashSet<Text>,
    pub open: HashSet<FileId>,
    pub local: crate::providers::Local,
}

/// A wanted folder that the walk is in, by its number, and where in it.
type Within = Vec<(usize, tree::Folder)>;

pub struct Found {
    pub class: Class,
    pub path: Text,
    pub bytes: u64,
    pub newest: Time,
    /// It has a keep marker in it, or in a folder above.
    pub is_marked: bool,
    /// A pattern for these logs would match something that is no log.
    pub is_beside_a_journal: bool,
}

/// What has been found at and below one folder so far.
#[derive(Default)]
struct Totals {
    bytes: u64,
    /// Not counting `.git`.
    newest: Time,
    has_marker: bool,
    /// One of its own files has a log's name, and is not text.
    has_journal: bool,
    children: Vec<Branch>,
    found: Vec<Found>,
    /// The bytes and the newest time of its own small logs, and of its rotated ones.
    logs: [Option<(u64, Time)>; 2],
}

struct Tally {
    path: Text,
    parent: Option<Arc<Tally>>,
    class: Option<Class>,
    signs: Signs,
    /// It is no part of something else, such as installed software or a workspace.
    may_have_findings: bool,
    within: Within,
    totals: Mutex<Totals>,
}

/// A folder that is being listed. Its descriptor is closed as soon as its children have their own.
struct Opened {
    open: OwnedFd,
    meta: Meta,
}

struct Walker<'a> {
    used: &'a HashSet<FileId>,
    made: &'a HashSet<Text>,
    wanted: &'a [tree::Walker<'a>],
    /// The numbers of those, by their paths.
    wanted_at: crate::model::HashMap<&'a Text, Vec<usize>>,
    share_points: Vec<Text>,
    now: Time,
    system: &'a System,
    /// For a progress bar.
    entries: &'a AtomicU64,
    bytes: AtomicU64,
    /// Batches of large folders that wait for a thread.
    queued: AtomicUsize,
    linked: Mutex<HashSet<FileId>>,
    result: Mutex<Walked>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no walk panics")
}

/// Walks the folder `root`, which has no link in it. `used` has the files that processes use, and
/// `entries` counts those that have been seen. Also returns a tree for each that is `wanted`, which has no entries if the
/// walk did not come by it.
pub fn walk(
    system: &System,
    root: &Text,
    used: HashSet<FileId>,
    entries: Arc<AtomicU64>,
    Wanted {
        walks,
        made,
        open: open_files,
        local,
    }: Wanted,
) -> Result<(Walked, Vec<Tree>), Unknown> {
    let (own, system_of_work) = (root.clone(), system.clone());
    let work = move || {
        let system = &system_of_work;
        let open = sys::open_folder(rustix::fs::CWD, &own[..])?;
        let meta = sys::meta_of(&open)?;
        let walk = |wanted: &[tree::Walker]| {
            let mut wanted_at = crate::model::HashMap::<_, Vec<usize>>::default();
            for (number, tree) in wanted.iter().enumerate() {
                wanted_at.entry(tree.root()).or_default().push(number);
            }
            let result = Walked {
                top: Branch::default(),
                found: Vec::new(),
                unreadable: Unreadable::default(),
                open: Vec::new(),
            };
            let walker = Walker {
                system,
                used: &used,
                made: &made,
                wanted,
                wanted_at,
                share_points: shares::points(system),
                now: now(),
                entries: &entries,
                bytes: AtomicU64::new(0),
                queued: AtomicUsize::new(0),
                linked: Mutex::default(),
                result: Mutex::new(result),
            };
            system.parallel(|| {
                rayon::scope(|scope| {
                    walker.list(scope, Opened { open, meta }, own, None, Vec::new())
                })
            });
            walker.result.into_inner().expect("no walk panics")
        };
        let (trees, mut walked) = tree::with_walkers(&walks, &open_files, &local, walk);
        walked.open.sort();
        Ok((walked, trees))
    };
    shares::on(system, root, work)
        .flatten()
        .map_err(|error| Unknown::cannot_read(root, error))
}

impl Totals {
    fn add(&mut self, more: Self) {
        self.bytes += more.bytes;
        self.newest = self.newest.max(more.newest);
        self.has_marker |= more.has_marker;
        self.has_journal |= more.has_journal;
        self.found.extend(more.found);
        for (which, logs) in more.logs.into_iter().enumerate() {
            logs.into_iter()
                .for_each(|(bytes, newest)| self.add_logs(which, bytes, newest));
        }
        if !more.children.is_empty() {
            self.children.extend(more.children);
            self.children
                .sort_by(|a, b| (Reverse(a.bytes), &a.path).cmp(&(Reverse(b.bytes), &b.path)));
            self.children.truncate(MOST_CHILDREN);
        }
    }

    fn add_logs(&mut self, which: usize, bytes: u64, newest: Time) {
        let (sum, latest) = self.logs[which].get_or_insert_default();
        *sum += bytes;
        *latest = newest.max(*latest);
    }
}

impl Found {
    fn new(class: Class, path: Text, bytes: u64, newest: Time) -> Self {
        Self {
            class,
            path,
            bytes,
            newest,
            is_marked: false,
            is_beside_a_journal: false,
        }
    }
}

impl Walker<'_> {
    fn unreadable(&self, within: &Within, path: Text, error: Errno) {
        within
            .iter()
            .for_each(|(number, _)| self.wanted[*number].unreadable(&path, error));
        if error != Errno::NOENT {
            let unreadable = &mut locked(&self.result).unreadable;
            unreadable.count += 1;
            unreadable
                .examples
                .push((path.clone(), Unknown::cannot_read(path, error)));
            unreadable.examples.sort_by(|a, b| a.0.cmp(&b.0));
            unreadable.examples.truncate(EXAMPLES);
        }
    }

    fn is_large(&self, bytes: u64) -> bool {
        bytes > self.bytes.load(Relaxed) / SMALLEST_SHARE
    }

    /// A time that cannot be believed gives way to the ctime, as in a plan.
    fn modified(&self, meta: &Meta) -> Time {
        meta.modified
            .believed()
            .filter(|time| *time <= self.now)
            .unwrap_or(meta.changed)
    }

    fn list<'s>(
        &'s self,
        scope: &Scope<'s>,
        folder: Opened,
        path: Text,
        parent: Option<Arc<Tally>>,
        mut within: Within,
    ) {
        let starting = self.wanted_at.get(&path).into_iter().flatten();
        within.extend(starting.map(|number| (*number, self.wanted[*number].top(folder.meta))));
        let next = |folder: &Opened, path: &Text, within: &Within| {
            let names = Names::next(&folder.open, 1).unwrap_or_else(|error| {
                self.unreadable(within, path.clone(), error);
                None
            });
            names
                .filter(|_| !self.system.is_cancelled())
                .map(Names::by_inode)
        };
        let first = next(&folder, &path, &within).unwrap_or_default();
        for (number, place) in within.iter_mut().filter(|_| first.len() > 0) {
            self.wanted[*number].enter(&folder.open, place, &first);
        }
        // A batch with fewer names than that is the whole folder, however long they are.
        let signs = if first.len() < 100 {
            Signs::of(&first)
        } else {
            Signs::in_folder(&folder.open)
        };
        let is_open = parent.as_ref().is_none_or(|parent| {
            parent.may_have_findings
                && !(self.made.contains(&path) || CATALOGUE.is_installed(&path))
                && !matches!(&path[..], b"/usr" | b"/nix" | b"/snap")
                && last_part(&path) != b".git"
        });
        let class = (is_open && parent.is_some())
            .then(|| classify(&folder.open, &path, signs))
            .flatten();
        let totals = Totals {
            bytes: folder.meta.bytes,
            newest: self.modified(&folder.meta),
            has_marker: signs.keep_marker,
            ..Totals::default()
        };
        let tally = Arc::new(Tally {
            path,
            parent,
            class,
            signs,
            may_have_findings: is_open && class.is_none(),
            within,
            totals: Mutex::new(totals),
        });
        let folder = Arc::new(folder);
        self.examine(scope, &folder, &tally, &first);
        while let Some(names) = next(&folder, &tally.path, &tally.within) {
            if self.queued.load(Relaxed) >= 2 * rayon::current_num_threads() {
                self.examine(scope, &folder, &tally, &names);
                continue;
            }
            self.queued.fetch_add(1, Relaxed);
            let (folder, tally) = (folder.clone(), tally.clone());
            scope.spawn(move |scope| {
                self.examine(scope, &folder, &tally, &names);
                self.queued.fetch_sub(1, Relaxed);
                self.release(tally);
            });
        }
        self.release(tally);
    }

    fn examine<'s>(
        &'s self,
        scope: &Scope<'s>,
        folder: &Arc<Opened>,
        tally: &Arc<Tally>,
        names: &Names,
    ) {
        let mut part = Totals::default();
        let is_a_database =
            std::cell::LazyCell::new(|| CATALOGUE.is_a_database(&tally.path, names));
        let mut tree_parts = vec![Tree::default(); tally.within.len()];
        for (name, listed) in names.iter() {
            let path = || tally.path.join(name.to_bytes());
            if !self.share_points.is_empty() && self.share_points.contains(&path()) {
                tally
                    .within
                    .iter()
                    .for_each(|(number, _)| self.wanted[*number].pin(path(), Pin::MountPoint));
                continue;
            }
            let meta = match listed {
                // Opening a folder tells all that a `stat` would.
                Some(FileKind::Folder) => None,
                _ => match sys::meta(&folder.open, name) {
                    Ok(meta) => Some(meta).filter(|meta| meta.kind != FileKind::Folder),
                    Err(error) => {
                        self.unreadable(&tally.within, path(), error);
                        continue;
                    }
                },
            };
            for ((number, place), part) in tally.within.iter().zip(&mut tree_parts) {
                meta.and_then(|meta| {
                    self.wanted[*number].note(place, name.to_bytes(), &meta, part)
                });
            }
            match meta {
                None => self.descend(scope, folder.clone(), tally.clone(), name),
                Some(meta) if meta.is_mounted_on(self.system, &folder.meta) => {}
                Some(meta) => {
                    let name = name.to_bytes();
                    let is_named_so =
                        tally.may_have_findings && meta.kind == FileKind::File && is_log(name);
                    let is_a_journal =
                        is_named_so && (*is_a_database || is_binary(&folder.open, name));
                    part.has_journal |= is_a_journal;
                    self.add_file(&mut part, tally, name, &meta, is_named_so && !is_a_journal)
                }
            }
        }
        for ((number, _), part) in tally.within.iter().zip(tree_parts) {
            self.wanted[*number].add(part);
        }
        self.entries.fetch_add(names.len() as u64, Relaxed);
        self.bytes.fetch_add(part.bytes, Relaxed);
        locked(&tally.totals).add(part);
    }

    fn add_file(&self, part: &mut Totals, tally: &Tally, name: &[u8], meta: &Meta, is_a_log: bool) {
        let path = || tally.path.join(name);
        let modified = self.modified(meta);
        part.newest = part.newest.max(modified);
        self.note_if_used(meta, path);
        if meta.links > 1 && !locked(&self.linked).insert(meta.id) {
            return;
        }
        part.bytes += meta.bytes;
        if self.is_large(meta.bytes) {
            part.children.push(Branch {
                path: path(),
                bytes: meta.bytes,
                ..Branch::default()
            });
        }
        if is_a_log {
            let is_rotated = is_rotated(name) && !self.used.contains(&meta.id);
            if !is_rotated && meta.bytes >= LARGE_LOG {
                part.found
                    .push(Found::new(Class::LiveLog, path(), meta.bytes, modified));
            } else {
                part.add_logs(usize::from(is_rotated), meta.bytes, modified);
            }
        }
    }

    fn note_if_used(&self, meta: &Meta, path: impl FnOnce() -> Text) {
        if self.used.contains(&meta.id) {
            locked(&self.result).open.push((path(), meta.id));
        }
    }

    fn descend<'s>(
        &'s self,
        scope: &Scope<'s>,
        parent: Arc<Opened>,
        tally: Arc<Tally>,
        name: &CStr,
    ) {
        let name = name.to_owned();
        scope.spawn(move |scope| {
            let path = tally.path.join(name.to_bytes());
            let opened = sys::open_folder(&parent.open, name.as_c_str()).and_then(|open| {
                Ok(Opened {
                    meta: sys::meta_of(&open)?,
                    open,
                })
            });
            let note = |meta: &Meta| -> Within {
                let inner = |(number, place): &(usize, tree::Folder)| {
                    let mut part = Tree::default();
                    let inner = self.wanted[*number].note(place, name.to_bytes(), meta, &mut part);
                    self.wanted[*number].add(part);
                    Some((*number, inner?))
                };
                tally.within.iter().filter_map(inner).collect()
            };
            let is_here = |meta: &Meta| !meta.is_mounted_on(self.system, &parent.meta);
            match opened {
                Ok(folder) if is_here(&folder.meta) => {
                    drop(parent);
                    self.note_if_used(&folder.meta, || path.clone());
                    let within = note(&folder.meta);
                    return self.list(scope, folder, path, Some(tally), within);
                }
                Ok(mounted) => drop(note(&mounted.meta)),
                Err(error) => match sys::meta(&parent.open, name.as_c_str()) {
                    Ok(meta) if !is_here(&meta) => drop(note(&meta)),
                    Err(Errno::NOENT) => {}
                    found => {
                        locked(&tally.totals).bytes += found.map_or(0, |meta| meta.bytes);
                        found.iter().for_each(|meta| drop(note(meta)));
                        self.unreadable(&tally.within, path, error);
                    }
                },
            }
            self.release(tally);
        });
    }

    /// Gives up one task's share of a tally. The last one hands it to its parent, and so on.
    fn release(&self, mut shared: Arc<Tally>) {
        while let Some(mut tally) = Arc::into_inner(shared) {
            let parent = tally.parent.take();
            let (branch, mut totals) = tally.finish();
            let Some(parent) = parent else {
                let mut result = locked(&self.result);
                result.top = branch;
                result.found = totals.found;
                return;
            };
            totals
                .children
                .extend(self.is_large(branch.bytes).then_some(branch));
            locked(&parent.totals).add(totals);
            shared = parent;
        }
    }
}

impl Tally {
    /// The folder as a branch, and what it adds to its parent.
    fn finish(self) -> (Branch, Totals) {
        let mut totals = self.totals.into_inner().expect("no walk panics");
        for (class, logs) in [Class::SmallLogs, Class::RotatedLogs]
            .into_iter()
            .zip(std::mem::take(&mut totals.logs))
        {
            totals.found.extend(
                logs.map(|(bytes, newest)| Found::new(class, self.path.clone(), bytes, newest)),
            );
        }
        for found in &mut totals.found {
            found.is_marked |= self.signs.keep_marker;
            let folder = if found.class == Class::LiveLog {
                parent_of(&found.path)
            } else {
                Some(&found.path[..])
            };
            found.is_beside_a_journal |= totals.has_journal && folder == Some(&self.path);
        }
        totals.has_journal = false;
        if let Some(class) = self.class {
            totals.found.push(Found {
                is_marked: totals.has_marker,
                ..Found::new(class, self.path.clone(), totals.bytes, totals.newest)
            });
        }
        if last_part(&self.path) == b".git" {
            totals.newest = Time::default();
        }
        let children = std::mem::take(&mut totals.children);
        (
            Branch {
                path: self.path,
                is_folder: true,
                bytes: totals.bytes,
                children,
            },
            totals,
        )
    }
}
