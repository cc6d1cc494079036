//! The search for what a rule's pattern matches.

use crate::providers::Local;
use std::ffi::CStr;
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex, OnceLock};

use rayon::Scope;
use rayon::slice::ParallelSliceMut;
use rustix::fs::CWD;
use rustix::io::Errno;

use super::aside;
use crate::model::{Case, Doubt, FileKind, HashSet, Text, Time, Unknown, parent_of, parts};
use crate::os::names::{Name, Names};
use crate::os::sys::{self, Meta, if_present};
use crate::os::{now, real_path, shares};
use crate::policy::{PathMatcher, PathSet, Pattern, Progress};
use crate::providers::files::readings::{
    ASIDE_PREFIX, Entry, KEEP_MARKER, LEFTOVER_PREFIX, Matches, Search, TRASH,
};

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
    only: Option<&'a Text>,
    now: Time,
    local: &'a Local,
    share_points: Vec<Text>,
    found: Mutex<Matches>,
    entries: Mutex<Vec<Entry>>,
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

/// The names in each fixed folder that many searches of one round share. With 2,000 rules such as `logs/app1-*`, each
/// would otherwise list all the others' files.
#[derive(Default)]
pub struct Listings(crate::model::HashMap<Text, OnceLock<Result<Names, Errno>>>);

impl Listings {
    pub fn for_all<'s>(searches: impl Iterator<Item = &'s Search>) -> Self {
        let mut seen = HashSet::default();
        let shared = searches
            .map(|it| &it.glob.folder)
            .filter(|folder| !seen.insert(*folder));
        Self(
            shared
                .map(|folder| (folder.clone(), OnceLock::new()))
                .collect(),
        )
    }
}

fn invalid(error: impl std::fmt::Display) -> Unknown {
    Doubt::Invalid.because(error)
}

pub fn scan(search: &Search, local: &Local, listings: &Listings) -> Result<Matches, Unknown> {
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
        only: search.only.as_ref(),
        now: now(),
        local,
        share_points: shares::points(local),
        entries: Mutex::default(),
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
        let listing = listings
            .0
            .get(&search.glob.folder)
            .filter(|_| search.only.is_none())
            .map(|it| it.get_or_init(|| Names::all(&top.open).map(Names::by_name)));
        local.parallel(|| {
            rayon::scope(|scope| match listing {
                None => scanner.list(scope, top),
                Some(all) => {
                    let start = if scanner.case == Case::Matters {
                        scanner.matcher.literal_start()
                    } else {
                        ""
                    };
                    // lapse's own names start with a dot.
                    let names = all
                        .as_ref()
                        .map(|all| all.starting_with([".", start]))
                        .map_err(|error| *error);
                    if let Some(names) = scanner.note(|| top.path.clone(), names) {
                        scanner.share_out(scope, top.into(), names);
                    }
                }
            })
        });
    }
    let mut found = scanner.found.into_inner().expect("no search panics");
    let mut entries = scanner.entries.into_inner().expect("no search panics");
    local.parallel(|| entries.par_sort_by(|a, b| a.path.cmp(&b.path)));
    entries.shrink_to_fit();
    found.entries = entries.into();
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
        if let Some(only) = self.only {
            let next = crate::model::below(only, &folder.path)
                .and_then(|rest| rest.split(|byte| *byte == b'/').next());
            return self.examine_all(
                scope,
                &folder,
                &next.map_or_else(Names::default, Names::one),
            );
        }
        while let Some(Some(names)) = self
            .note(|| folder.path.clone(), Names::next(&folder.open, BATCH))
            .filter(|_| !self.local.is_cancelled())
        {
            let is_last = names.len() < BATCH;
            self.share_out(scope, folder.clone(), names);
            if is_last {
                break;
            }
        }
    }

    fn share_out<'s>(&'s self, scope: &Scope<'s>, folder: Arc<Folder>, names: Names) {
        scope.spawn(move |scope| {
            // Paths that are made in order lie in order in memory, which speeds every later pass over them.
            for piece in names.by_name().in_pieces(PIECE) {
                let folder = folder.clone();
                scope.spawn(move |scope| self.examine_all(scope, &folder, &piece));
            }
        });
    }

    fn examine_all<'s>(&'s self, scope: &Scope<'s>, folder: &Arc<Folder>, names: &Names) {
        let (mut paths, mut found) = (Vec::new(), Vec::new());
        for (name, kind) in names.iter() {
            let start = paths.len();
            for part in [
                folder.path.strip_suffix(b"/").unwrap_or(&folder.path),
                b"/",
                name.to_bytes(),
            ] {
                paths.extend_from_slice(part);
            }
            let path = &paths[start..];
            match self
                .note(
                    || path.into(),
                    self.examine(scope, folder, (name, kind), path),
                )
                .flatten()
            {
                Some(stat) => found.push((start..paths.len(), stat)),
                None => paths.truncate(start),
            }
        }
        let paths = Text::from(&paths[..]);
        let entries = found.into_iter().map(|(range, stat)| Entry {
            path: paths.slice(&paths[range]),
            stat,
        });
        self.entries
            .lock()
            .expect("no search panics")
            .extend(entries);
    }

    fn examine<'s>(
        &'s self,
        scope: &Scope<'s>,
        folder: &Arc<Folder>,
        (name, listed): Name,
        path: &[u8],
    ) -> Result<Option<crate::providers::files::readings::Stat>, Errno> {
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
                    aside::recognise(&folder.open, &folder.path.join(bytes), &meta, self.local)?;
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
        if self.exclude.matches(path) {
            return Ok(None);
        }
        let is_a_share = self.share_points.iter().any(|point| point[..] == *path);
        let meta = if is_a_share {
            sys::cached_meta(&folder.open, name)?
        } else {
            sys::meta(&folder.open, name)?
        };
        let stat = || meta.stat(path, &folder.meta, self.now, self.local);
        if is_leftover && meta.kind == FileKind::Folder {
            if self.kind == FileKind::Folder && self.matcher.ends_here(folder.progress) {
                self.found().leftovers.push(Entry {
                    path: path.into(),
                    stat: stat(),
                });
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
                .filter(|_| !is_a_share)
                .map_or(Ok(true), |pattern| has(&folder.open, name, pattern))?
        {
            return Ok(Some(stat()));
        }
        if goes_on(meta.kind)
            && meta.is_mounted_on(self.local, &folder.meta)
            && !self.matcher.is_open_ended(folder.progress)
        {
            self.found().mounts.push(path.into());
        }
        if goes_on(meta.kind)
            && !meta.is_mounted_on(self.local, &folder.meta)
            && bytes != b"lost+found"
        {
            let parent = folder.clone();
            let (name, path) = (name.to_owned(), Text::from(path));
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
