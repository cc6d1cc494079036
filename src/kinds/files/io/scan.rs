//! The search for what a rule's pattern matches.

use std::ffi::CStr;
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock};

use rayon::Scope;
use rayon::slice::ParallelSliceMut;
use rustix::fs::CWD;
use rustix::io::Errno;

use super::{Touched, aside};
use crate::kinds::files::readings::{
    ASIDE_PREFIX, Entry, KEEP_MARKER, LEFTOVER_PREFIX, Matches, Search, TRASH,
};
use crate::model::{Case, Doubt, FileKind, HashSet, Text, Time, Unknown, parent_of, parts};
use crate::os::names::{Name, Names};
use crate::os::sys::{self, Meta, if_present};
use crate::os::{interrupt, now, real_path, shares, start_thread_pool};
use crate::policy::{PathMatcher, PathSet, Pattern, Progress};

/// How many names of one folder are sorted at a time, and how many one thread takes.
const BATCH: usize = 1 << 15;
const PIECE: usize = 512;

struct Scanner<'a> {
    kind: FileKind,
    matcher: PathMatcher,
    case: Case,
    exclude: PathSet,
    contains: Option<Pattern>,
    beside: Option<Pattern>,
    now: Time,
    touched: &'a Touched,
    share_points: HashSet<Text>,
    found: Mutex<Matches>,
}

struct Folder {
    open: OwnedFd,
    path: Text,
    meta: Meta,
    progress: Progress,
    is_fixed: bool,
    /// Whether it has an entry that `beside` matches. All its candidates share that.
    has_beside: OnceLock<Result<bool, Errno>>,
}

fn invalid(error: impl std::fmt::Display) -> Unknown {
    Doubt::Invalid.because(error)
}

pub fn scan(search: &Search, touched: &Touched) -> Result<Matches, Unknown> {
    start_thread_pool();
    let path = match real_path(&search.glob.folder) {
        Ok(path) => path,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Matches::default()),
        Err(error) => return Err(Unknown::cannot_read(&search.glob.folder, error)),
    };
    let name = |text: &Option<Text>| {
        text.as_ref()
            .map(|text| Pattern::new(&text.to_string()).map_err(invalid))
            .transpose()
    };
    let scanner = Scanner {
        kind: search.kind,
        matcher: PathMatcher::new(&search.glob.case.fold(&search.glob.rest), search.hidden)
            .map_err(invalid)?,
        case: search.glob.case,
        exclude: PathSet::new(&search.exclude).map_err(invalid)?,
        contains: name(&search.contains)?,
        beside: name(&search.beside)?,
        now: now(),
        touched,
        share_points: shares::points().into_iter().collect(),
        found: Mutex::new(Matches {
            folder: Some(path.clone()),
            ..Matches::default()
        }),
    };
    let in_trash = parts(&path).any(|name| name == TRASH.as_bytes());
    if scanner.exclude.covering(&path).is_none() && !in_trash {
        let cannot = |error| Unknown::cannot_enter(&path, error);
        let open = sys::open_folder(CWD, &path[..]).map_err(cannot)?;
        let top = Folder {
            meta: sys::meta_of(&open).map_err(cannot)?,
            open,
            path,
            progress: scanner.matcher.start(),
            is_fixed: true,
            has_beside: OnceLock::new(),
        };
        rayon::scope(|scope| scanner.list(scope, top));
    }
    let mut found = scanner.found.into_inner().expect("no search panics");
    found.entries.par_sort_by(|a, b| a.path.cmp(&b.path));
    found.leftovers.sort_by(|a, b| a.path.cmp(&b.path));
    found.asides.sort();
    found.mounts.sort();
    found
        .markers
        .sort_by(|a, b| parent_of(a).cmp(&parent_of(b)));
    found.unreadable.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(found)
}

/// Whether the folder `name` has an entry that matches.
fn has(at: impl AsFd, name: &CStr, pattern: &Pattern) -> Result<bool, Errno> {
    match pattern.exact() {
        Some(exact) => Ok(if_present(sys::meta(
            at,
            [name.to_bytes(), b"/", exact.as_bytes()].concat(),
        ))?
        .is_some()),
        None => Ok(Names::all(sys::open_folder(at, name)?)?
            .iter()
            .any(|(name, _)| pattern.matches(name.to_bytes()))),
    }
}

impl Scanner<'_> {
    fn found(&self) -> std::sync::MutexGuard<'_, Matches> {
        self.found.lock().expect("no search panics")
    }

    /// What has vanished meanwhile is no failure.
    fn note<T>(&self, path: impl FnOnce() -> Text, result: Result<T, Errno>) -> Option<T> {
        if_present(result).unwrap_or_else(|error| {
            let path = path();
            self.found()
                .unreadable
                .push((path.clone(), Unknown::cannot_enter(path, error)));
            None
        })
    }

    fn list<'s>(&'s self, scope: &Scope<'s>, folder: Folder) {
        let folder = Arc::new(folder);
        while let Some(Some(names)) = self
            .note(|| folder.path.clone(), Names::next(&folder.open, BATCH))
            .filter(|_| !interrupt::requested())
        {
            let folder = folder.clone();
            let is_last = names.len() < BATCH;
            scope.spawn(move |scope| {
                // Paths that are made in order lie in order in memory, which speeds every later
                // pass over them.
                for piece in names.in_sorted_pieces(PIECE) {
                    let folder = folder.clone();
                    scope.spawn(move |scope| self.examine_all(scope, &folder, &piece));
                }
            });
            if is_last {
                break;
            }
        }
    }

    fn examine_all<'s>(&'s self, scope: &Scope<'s>, folder: &Arc<Folder>, names: &Names) {
        let entry = |(name, kind): Name| {
            self.note(
                || folder.path.join(name.to_bytes()),
                self.examine(scope, folder, name, kind),
            )?
        };
        let entries: Vec<_> = names.iter().filter_map(entry).collect();
        self.found().entries.extend(entries);
    }

    fn examine<'s>(
        &'s self,
        scope: &Scope<'s>,
        folder: &Arc<Folder>,
        name: &CStr,
        listed: Option<FileKind>,
    ) -> Result<Option<Entry>, Errno> {
        let bytes = name.to_bytes();
        if bytes == TRASH.as_bytes() {
            self.found().has_trash |= folder.is_fixed;
            return Ok(None);
        }
        if bytes.eq_ignore_ascii_case(KEEP_MARKER.as_bytes()) {
            self.found().markers.push(folder.path.join(bytes));
        }
        if bytes.starts_with(ASIDE_PREFIX.as_bytes()) {
            let meta = sys::meta(&folder.open, name)?;
            if meta.kind == FileKind::Folder {
                let found =
                    aside::recognise(&folder.open, &folder.path.join(bytes), &meta, self.touched)?;
                self.found().asides.extend(found);
                return Ok(None);
            }
        }
        let progress = self.matcher.step(folder.progress, &self.case.fold(bytes));
        let is_leftover = bytes.starts_with(LEFTOVER_PREFIX.as_bytes());
        let is_match = |kind: FileKind| {
            self.matcher.is_match(progress)
                && (kind == self.kind || (kind, self.kind) == (FileKind::Link, FileKind::File))
        };
        let goes_on = |kind: FileKind| {
            kind == FileKind::Folder && (is_leftover || self.matcher.goes_on(progress))
        };
        if listed.is_some_and(|kind| !is_match(kind) && !goes_on(kind)) {
            return Ok(None);
        }
        let path = folder.path.join(bytes);
        if self.exclude.matches(&path) {
            return Ok(None);
        }
        let meta = if self.share_points.contains(&path) {
            sys::cached_meta(&folder.open, name)?
        } else {
            sys::meta(&folder.open, name)?
        };
        let entry = |path| meta.entry(path, &folder.meta, self.now, self.touched);
        if is_leftover && meta.kind == FileKind::Folder {
            if self.kind == FileKind::Folder && self.matcher.ends_here(folder.progress) {
                self.found().leftovers.push(entry(path));
            }
            return Ok(None);
        }
        // To look for `contains` is to enter it, and a mount point stays in any case.
        if is_match(meta.kind)
            && self.beside.as_ref().map_or(Ok(true), |pattern| {
                *folder
                    .has_beside
                    .get_or_init(|| has(&folder.open, c".", pattern))
            })?
            && self
                .contains
                .as_ref()
                .filter(|_| !self.share_points.contains(&path))
                .map_or(Ok(true), |pattern| has(&folder.open, name, pattern))?
        {
            return Ok(Some(entry(path)));
        }
        if goes_on(meta.kind)
            && meta.is_mounted_on(&folder.meta)
            && !self.matcher.is_open_ended(folder.progress)
        {
            self.found().mounts.push(path.clone());
        }
        if goes_on(meta.kind) && !meta.is_mounted_on(&folder.meta) && bytes != b"lost+found" {
            let parent = folder.clone();
            let name = name.to_owned();
            scope.spawn(move |scope| {
                let open = self.note(
                    || path.clone(),
                    sys::open_folder(&parent.open, name.as_c_str()),
                );
                drop(parent);
                if let Some(open) = open {
                    self.list(
                        scope,
                        Folder {
                            open,
                            path,
                            meta,
                            progress,
                            is_fixed: false,
                            has_beside: OnceLock::new(),
                        },
                    );
                }
            });
        }
        Ok(None)
    }
}
