//! One walk of a folder for all that the planner wants to know of it: age, size, and what holds it.
//!
//! Each folder is a task that gives up its parent's descriptor once it has its own, so depth costs
//! neither stack nor descriptors, and memory does not grow with the files.

use crate::providers::Local;
use rustix::fs::CWD;
use std::ffi::CStr;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use rayon::Scope;
use rustix::fs::{Access, AtFlags, Mode};
use rustix::io::Errno;

use super::young;
use crate::model::{
    Doubt, FileId, FileKind, HashMap, HashSet, Text, Time, Unknown, below, parent_of, plainly,
};
use crate::os::names::Names;
use crate::os::sys::{self, Meta, at_path};
use crate::os::{now, shares};
use crate::policy::Pattern;
use crate::providers::files::arrivals::SETTLING;
use crate::providers::files::io::rights::Rights;
use crate::providers::files::pins::Pins;
use crate::providers::files::readings::{
    HardLink, KEEP_MARKER, Keep, LEFTOVER_PREFIX, Others, Pin, TRASH, TimeField, Times, Tree,
};

/// One folder to walk.
pub struct Walk {
    /// It has no link in it.
    pub path: Text,
    pub keep: Arc<Keep>,
    pub until: Option<(TimeField, Time)>,
    /// A path from the folder to look at first.
    pub likely_young: Option<Text>,
    /// The names that are passed over, with all below them.
    pub ignore: Vec<Pattern>,
    /// The same for single folders.
    pub ignore_folders: HashSet<Text>,
}

impl Walk {
    pub fn of(path: Text) -> Self {
        Self {
            path,
            keep: Arc::default(),
            until: None,
            likely_young: None,
            ignore: Vec::new(),
            ignore_folders: HashSet::default(),
        }
    }
}

struct Shared<'a> {
    /// The files that processes use.
    open: &'a HashSet<FileId>,
    local: &'a Local,
    /// A walk has to see these, and must not wait for them.
    share_points: HashSet<Text>,
    /// The folders that those are in.
    share_parents: HashSet<Text>,
    now: Time,
    user: u32,
    rights: Rights,
    /// Chunks of large folders that wait for a thread.
    queued: AtomicUsize,
}

/// What is being found out about one folder.
pub struct Walker<'a> {
    shared: &'a Shared<'a>,
    root: &'a Text,
    until: Option<(TimeField, Time)>,
    likely_young: Option<&'a Text>,
    ignore: &'a [Pattern],
    ignore_folders: &'a HashSet<Text>,
    patterns: Result<Arc<Pins>, Unknown>,
    has_patterns: bool,
    stop: AtomicBool,
    found: Mutex<(Tree, HashMap<FileId, HardLink>)>,
}

/// The folder itself, or one inside it.
pub struct Folder {
    path: Text,
    meta: Meta,
    /// Inside a repository's own folder, where nothing is another repository.
    in_git: bool,
    /// Inside a working tree or a repository. Asking git reads files there, so a read is no sign of use.
    in_clone: bool,
    /// Inside a folder that is being removed, whose times say nothing.
    in_leftover: bool,
    /// Who else can get here from the top.
    visitors: Others,
}

/// Walks all the folders, those of one mount side by side.
pub fn walk(walks: Vec<Walk>, open: HashSet<FileId>, local: &Local) -> Vec<Tree> {
    let open = Arc::new(open);
    let mut trees = Vec::with_capacity(walks.len());
    let mut walks = walks.into_iter().peekable();
    while let Some(first) = walks.next() {
        let path = first.path.clone();
        let share = shares::point_of(local, &path);
        let mut together = vec![first];
        together.extend(std::iter::from_fn(|| {
            walks.next_if(|next| shares::point_of(local, &next.path) == share)
        }));
        let count = together.len();
        let open = open.clone();
        match local.on(&path, move |local| walk_together(&together, &open, local)) {
            Ok(walked) => trees.extend(walked),
            Err(error) => {
                let unreadable = Some(Unknown::cannot_read("it", error));
                trees.extend(vec![
                    Tree {
                        unreadable,
                        ..Tree::default()
                    };
                    count
                ]);
            }
        }
    }
    trees
}

fn walk_together(walks: &[Walk], open: &HashSet<FileId>, local: &Local) -> Vec<Tree> {
    let start_all = |walkers: &[Walker]| {
        local.parallel(|| {
            rayon::scope(|scope| {
                walkers
                    .iter()
                    .for_each(|walker| scope.spawn(|scope| walker.start(scope)))
            })
        })
    };
    with_walkers(walks, open, local, start_all).0
}

/// Has `drive` take a walker for each of `walks` through its folder. `lapse scan`, which walks everything anyway, does
/// that with [`Walker::top`], [`Walker::enter`] and [`Walker::note`].
pub fn with_walkers<T>(
    walks: &[Walk],
    open: &HashSet<FileId>,
    local: &Local,
    drive: impl FnOnce(&[Walker]) -> T,
) -> (Vec<Tree>, T) {
    let points = shares::points(local);
    let shared = Shared {
        open,
        local,
        share_parents: points
            .iter()
            .filter_map(|point| parent_of(point))
            .map(Text::from)
            .collect(),
        share_points: points.into_iter().collect(),
        now: now(),
        user: rustix::process::geteuid().as_raw(),
        rights: Rights::own(),
        queued: AtomicUsize::new(0),
    };
    let mut compiled = HashMap::default();
    let nothing = Keep::default();
    let mut walkers = Vec::with_capacity(walks.len());
    for Walk {
        path,
        keep,
        until,
        likely_young,
        ignore,
        ignore_folders,
    } in walks
    {
        let keep = &**keep;
        let patterns = compiled
            .entry(keep)
            .or_insert_with(|| Pins::new(keep).map(Arc::new))
            .clone();
        walkers.push(Walker {
            shared: &shared,
            root: path,
            until: *until,
            likely_young: likely_young.as_ref(),
            ignore,
            ignore_folders,
            patterns,
            has_patterns: *keep != nothing,
            stop: AtomicBool::new(false),
            found: Mutex::default(),
        });
    }
    let driven = drive(&walkers);
    (walkers.into_iter().map(Walker::finish).collect(), driven)
}

/// Where to walk for the activity of a path, or `None` if it is missing from a folder that exists.
pub fn activity_root(path: &Text) -> Result<Option<Text>, Unknown> {
    let is_missing = |error: &std::io::Error| {
        error.kind() == std::io::ErrorKind::NotFound
            && parent_of(path).is_some_and(|folder| matches!(sys::kind_at(folder), Ok(Some(FileKind::Folder))))
            // A link that leads nowhere may lead to a share that is not mounted.
            && matches!(sys::meta(CWD, &path[..]), Err(Errno::NOENT))
    };
    match std::fs::canonicalize(path.path()) {
        Ok(real) => Ok(Some(Text::of_path(real))),
        Err(error) if is_missing(&error) => Ok(None),
        Err(error) => Err(Unknown::cannot_read(path, error)),
    }
}

/// Keeps the lesser of two findings, so that the result does not depend on which thread came first.
fn keep_first<T, K: Ord>(slot: &mut Option<T>, new: T, key: impl Fn(&T) -> K) {
    if slot.as_ref().is_none_or(|old| key(&new) < key(old)) {
        *slot = Some(new);
    }
}

impl Walker<'_> {
    fn found(&self) -> std::sync::MutexGuard<'_, (Tree, HashMap<FileId, HardLink>)> {
        self.found.lock().expect("no walk panics")
    }

    fn inner(&self, path: &[u8]) -> Text {
        below(path, self.root).unwrap_or(path).into()
    }

    pub fn unreadable(&self, path: &[u8], error: Errno) {
        // What has vanished is no failure, and takes no space.
        if error != Errno::NOENT {
            keep_first(
                &mut self.found().0.unreadable,
                Unknown::cannot_enter(self.inner(path), error),
                |unknown| unknown.cause.clone(),
            );
        }
    }

    fn stuck(&self, path: &[u8], why: impl std::fmt::Display) {
        let unknown = Doubt::Barred.because(format_args!(
            "cannot remove all of {} ({why})",
            self.inner(path)
        ));
        keep_first(&mut self.found().0.stuck, unknown, |unknown| {
            unknown.cause.clone()
        });
    }

    pub fn pin(&self, path: Text, pin: Pin) {
        keep_first(&mut self.found().0.pinned, (path, pin), |(path, pin)| {
            (*pin, path.clone())
        });
    }

    fn start<'s>(&'s self, scope: &Scope<'s>) {
        let opened = at_path(self.root, |at, name| match sys::open_folder(at, name) {
            Ok(open) => Ok((sys::meta_of(&open)?, Some(open))),
            Err(Errno::NOTDIR | Errno::LOOP) => Ok((sys::meta(at, name)?, None)),
            Err(error) => Err(error),
        });
        let (meta, open) = match opened {
            Ok(opened) => opened,
            Err(error) => return self.unreadable(self.root, error),
        };
        let top = self.top(meta);
        if let Some(open) = open {
            self.try_hint(&open, &meta);
            self.list(scope, open, top);
        }
    }

    pub fn root(&self) -> &Text {
        self.root
    }

    /// Notes the folder itself.
    pub fn top(&self, meta: Meta) -> Folder {
        self.add(Tree {
            times: meta.times(self.shared.now, self.shared.local),
            entries: 1,
            inodes: 1,
            bytes: meta.bytes,
            ..Tree::default()
        });
        if meta.frozen {
            self.stuck(self.root, "it is immutable");
        }
        Folder {
            path: self.root.clone(),
            meta,
            in_git: false,
            in_clone: false,
            in_leftover: false,
            visitors: self.shared.rights.visitors(&meta),
        }
    }

    fn is_young(&self, times: Times) -> bool {
        self.until
            .is_some_and(|(clock, until)| times.by(clock) > until)
    }

    fn try_hint(&self, folder: &OwnedFd, top: &Meta) {
        // A share inside may hang, and only the walk itself steps around those.
        let has_share = self
            .shared
            .share_points
            .iter()
            .any(|point| below(point, self.root).is_some());
        let Some(entry) = self.likely_young.filter(|_| !has_share) else {
            return;
        };
        let found = young::look_at(self.shared.local, folder, top, entry)
            .map(|meta| meta.times(self.shared.now, self.shared.local));
        if let Some(times) = found.filter(|times| self.is_young(*times)) {
            self.add(Tree {
                times,
                ..Tree::default()
            });
            self.found().0.young_entry = Some(entry.clone());
        }
    }

    pub fn add(&self, part: Tree) {
        let tree = &mut self.found().0;
        tree.times = tree.times.newest(part.times);
        tree.entries += part.entries;
        tree.inodes += part.inodes;
        tree.unpacked = tree.unpacked.max(part.unpacked);
        tree.writers = tree.writers.take().max(part.writers);
        if tree.young_entry.is_none() {
            tree.young_entry = part.young_entry;
        }
        tree.bytes = tree.bytes.saturating_add(part.bytes);
        if self.is_young(tree.times) {
            tree.cut_short = true;
            self.stop.store(true, Relaxed);
        }
    }

    fn is_over(&self) -> bool {
        self.stop.load(Relaxed) || self.shared.local.is_cancelled()
    }

    /// Notes what a folder's first names and its mode tell.
    pub fn enter(&self, open: &OwnedFd, folder: &mut Folder, first: &Names) {
        let signs = first
            .iter()
            .filter(|(name, _)| matches!(name.to_bytes(), b"HEAD" | b"objects" | b"refs"))
            .count();
        if signs == 3 && !std::mem::replace(&mut folder.in_git, true) {
            self.found().0.repositories.push(folder.path.clone());
        }
        folder.in_clone |= folder.in_git || first.has(b".git");
        // Its owner can make a folder writable, unless it is a read-only snapshot. Anyone else needs it
        // to be so already.
        const SUBVOLUME: u64 = 256;
        let is_owner = [0, folder.meta.owner].contains(&self.shared.user);
        if (!is_owner || folder.meta.id.inode == SUBVOLUME)
            && let Err(error) = rustix::fs::accessat(
                open,
                c".",
                Access::WRITE_OK | Access::EXEC_OK,
                AtFlags::EACCESS,
            )
            && (!is_owner || error == Errno::ROFS)
        {
            self.stuck(&folder.path, plainly(error));
        }
    }

    fn list<'s>(&'s self, scope: &Scope<'s>, open: OwnedFd, mut folder: Folder) {
        let next = |open: &OwnedFd, folder: &Folder| {
            if self.is_over() {
                return None;
            }
            let names = Names::next(open, 1).unwrap_or_else(|error| {
                self.unreadable(&folder.path, error);
                None
            });
            names.map(Names::by_inode)
        };
        let Some(first) = next(&open, &folder) else {
            return;
        };
        self.enter(&open, &mut folder, &first);
        let folder = Arc::new((open, folder));
        self.examine(scope, &folder, &first);
        while let Some(names) = next(&folder.0, &folder.1) {
            if self.shared.queued.load(Relaxed) >= 2 * rayon::current_num_threads() {
                self.examine(scope, &folder, &names);
                continue;
            }
            self.shared.queued.fetch_add(1, Relaxed);
            let folder = folder.clone();
            scope.spawn(move |scope| {
                self.examine(scope, &folder, &names);
                self.shared.queued.fetch_sub(1, Relaxed);
            });
        }
    }

    fn examine<'s>(&'s self, scope: &Scope<'s>, opened: &Arc<(OwnedFd, Folder)>, names: &Names) {
        let (open, folder) = &**opened;
        let mut part = Tree::default();
        let has_shares = self.shared.share_parents.contains(&folder.path);
        // The highest inodes are mostly the newest files, at which a search for activity ends.
        for (name, listed) in names.iter().rev() {
            let path = || folder.path.join(name.to_bytes());
            let may_be_ignored =
                !self.ignore_folders.is_empty() && listed.is_none_or(|it| it == FileKind::Folder);
            if self
                .ignore
                .iter()
                .any(|pattern| pattern.matches(name.to_bytes()))
                || (may_be_ignored && self.ignore_folders.contains(&path()))
            {
                continue;
            }
            if has_shares && self.shared.share_points.contains(&path()) {
                self.pin(path(), Pin::MountPoint);
            } else {
                match sys::meta(open, name)
                    .map(|meta| self.note(folder, name.to_bytes(), &meta, &mut part))
                {
                    Ok(Some(inner)) => self.descend(scope, opened.clone(), name, inner),
                    Ok(None) => {}
                    Err(error) => self.unreadable(&path(), error),
                }
            }
            if self.is_young(part.times) {
                part.young_entry = Some(self.inner(&path()));
                break;
            }
        }
        self.add(part);
    }

    fn descend<'s>(
        &'s self,
        scope: &Scope<'s>,
        parent: Arc<(OwnedFd, Folder)>,
        name: &CStr,
        inner: Folder,
    ) {
        let name = name.to_owned();
        scope.spawn(move |scope| {
            let open = (!self.is_over()).then(|| sys::open_folder(&parent.0, name.as_c_str()));
            drop(parent);
            match open {
                Some(Ok(open)) => self.list(scope, open, inner),
                Some(Err(error)) => self.unreadable(&inner.path, error),
                None => {}
            }
        });
    }

    /// Notes one entry of a folder in `part`, for [`Self::add`]. Returns it if it is a folder to go into.
    #[inline]
    pub fn note(
        &self,
        folder: &Folder,
        bytes: &[u8],
        meta: &Meta,
        part: &mut Tree,
    ) -> Option<Folder> {
        let path = || folder.path.join(bytes);
        if meta.is_mounted_on(self.shared.local, &folder.meta) {
            self.pin(path(), Pin::MountPoint);
            return None;
        }
        let is_folder = meta.kind == FileKind::Folder;
        let in_leftover =
            folder.in_leftover || (is_folder && bytes.starts_with(LEFTOVER_PREFIX.as_bytes()));
        part.entries += 1;
        if !in_leftover {
            let mut times = meta.times(self.shared.now, self.shared.local);
            // Backup programs read a cache's tag in order to leave the cache alone.
            let is_a_tag = bytes == b"CACHEDIR.TAG";
            // uv and pnpm link one file into every project, so a read may have been for another. Cargo gives
            // a program two names too. A library such as `_speedups.so` is no program, whatever its mode.
            let is_a_program = || meta.mode.contains(Mode::XUSR) && !bytes.contains(&b'.');
            let is_shared = meta.links > 1 && !is_a_program();
            if folder.in_clone || is_a_tag || is_shared {
                times.read = times.modified;
            }
            part.times = part.times.newest(times);
        }
        let is_unpacked = |born: &Time| {
            *born > meta.modified.plus(SETTLING)
                && Some(*born) > part.unpacked
                && *born <= self.shared.now
        };
        if let Some(born) = meta.born.filter(is_unpacked)
            && !in_leftover
            && !self.shared.local.touched.has_made(meta)
        {
            part.unpacked = Some(born);
        }
        self.note_writers(folder, meta, path, part);
        if is_folder && bytes == TRASH.as_bytes() {
            self.found().0.trashes.push(folder.path.clone());
        }
        if is_folder || meta.links == 1 {
            part.bytes = part.bytes.saturating_add(meta.bytes);
            part.inodes += 1;
        } else {
            self.found()
                .1
                .entry(meta.id)
                .or_insert(HardLink {
                    id: meta.id,
                    bytes: meta.bytes,
                    names_here: 0,
                    names: meta.links,
                })
                .names_here += 1;
        }

        if self.shared.open.contains(&meta.id) {
            self.found().0.open.push((path(), meta.id));
        }
        if bytes.eq_ignore_ascii_case(KEEP_MARKER.as_bytes()) {
            self.pin(path(), Pin::Marker);
        }
        if self.has_patterns
            && let Ok(patterns) = &self.patterns
            && let Some(pin) = patterns.of(&path(), is_folder)
        {
            self.pin(path(), pin);
        }
        if meta.frozen {
            self.stuck(&path(), "it is immutable");
        }
        if folder.meta.mode.contains(Mode::SVTX)
            && ![0, meta.owner, folder.meta.owner].contains(&self.shared.user)
        {
            self.stuck(&folder.path, "it is sticky, and holds another user's file");
        }
        // A linked worktree may lie inside a repository's own folder, as is usual with a bare clone.
        let may_be_git = !in_leftover && (!folder.in_git || meta.kind == FileKind::File);
        let is_git = bytes == b".git" && may_be_git;
        // A worktree in the trash has lost its repository on purpose.
        let is_link = is_git && meta.kind == FileKind::File;
        if is_link && crate::model::parts(&folder.path).any(|name| name == TRASH.as_bytes()) {
            return None;
        }
        if is_link {
            self.found().0.git_files.push(path());
        }
        if is_git {
            self.found().0.repositories.push(path());
        }

        is_folder.then(|| Folder {
            path: path(),
            meta: *meta,
            in_git: folder.in_git || is_git,
            in_clone: folder.in_clone,
            in_leftover,
            visitors: folder.visitors.min(self.shared.rights.visitors(meta)),
        })
    }

    #[inline]
    fn note_writers(&self, folder: &Folder, meta: &Meta, path: impl Fn() -> Text, part: &mut Tree) {
        let rights = self.shared.rights;
        let writers = match rights.writers(meta) {
            Others::Nobody => return,
            Others::Owner => Others::Owner,
            // Tools such as uv leave an empty lock file that anybody may write to.
            _ if meta.kind != FileKind::Folder && meta.length == 0 => return,
            Others::OwnGroup if meta.kind == FileKind::Folder => {
                rights.listed_writers(meta, &path).min(folder.visitors)
            }
            writers => writers.min(folder.visitors),
        };
        if writers
            > part
                .writers
                .as_ref()
                .map_or(Others::Nobody, |(most, _)| *most)
        {
            part.writers = Some((writers, path()));
        }
    }

    fn finish(self) -> Tree {
        let (mut tree, links) = self.found.into_inner().expect("no walk panics");
        let (whole, mut shared): (Vec<_>, Vec<_>) = links
            .into_values()
            .partition(|link| link.names_here >= link.names);
        shared.sort_by_key(|link| link.id);
        tree.bytes = whole
            .iter()
            .fold(tree.bytes, |sum, link| sum.saturating_add(link.bytes));
        tree.inodes += whole.len() as u64;
        tree.links = shared;
        tree.open.sort();
        tree.repositories.sort();
        tree.git_files.sort();
        tree.trashes.sort();
        tree.unreadable = self.patterns.err().or(tree.unreadable);
        tree
    }
}
