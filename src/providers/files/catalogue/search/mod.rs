//! One pass over a folder for all that the catalogue knows. It lists folders, and measures nothing.
//!
//! It starts at `/`, and goes straight to the folder that it was asked about, so that it knows which
//! project or application that folder is in. If that is in the home folder, it passes through the rest
//! of the home folder too, since a project there may link to what it finds. Elsewhere, a project's
//! siblings are passed through for that reason.

mod needs;
mod projects;

use std::sync::{Arc, Mutex, MutexGuard};

use super::disk::is_lapses;
use super::users::Users;
use super::{CATALOGUE, Disk, Entry, Places};
use crate::model::{
    Doubt, FileKind, Text, Unknown, at_or_below, below, last_part, parent_of, parts,
};
use crate::os::names::Names;
use crate::providers::files::readings::{
    self, ASIDE_PREFIX, LEFTOVER_PREFIX, Made, Recognised, Stat,
};

/// What a `CACHEDIR.TAG` starts with, by the Cache Directory Tagging Specification.
pub const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

pub struct Search<'a, D> {
    disk: &'a D,
    places: Places,
    root: &'a Text,
    /// All below this folder is passed through.
    reach: Text,
    found: Mutex<(Recognised, Users)>,
}

/// A folder that is yet to be listed.
pub struct Folder {
    path: Text,
    zone: Zone,
    parent: Arc<Parent>,
}

/// What a folder passes on to those in it.
#[derive(Default)]
struct Parent {
    names: Names,
    /// The top of the working tree that it is in.
    repository: Option<Text>,
    /// The same, but never a submodule or the home folder.
    clone: Option<Text>,
    above: Option<Arc<Parent>>,
    path: Text,
}

/// What is looked for in a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Zone {
    Projects,
    /// Below a hidden folder, a `node_modules` is an editor's or a tool's. Only a worktree is a project.
    Hidden,
    /// As [`Self::Hidden`], and a `CACHEDIR.TAG` is believed.
    Caches,
    /// Nothing but the catalogue's places.
    Installed,
}

impl Folder {
    /// Where every search starts.
    pub fn top() -> Self {
        Self {
            path: "/".into(),
            zone: Zone::Projects,
            parent: Arc::default(),
        }
    }
}

impl<'a, D: Disk> Search<'a, D> {
    /// `root` has no link in it.
    pub fn new(disk: &'a D, places: Places, root: &'a Text) -> Self {
        let home = places.home.clone().filter(|it| at_or_below(root, it));
        // If it cannot be read, the search itself says so.
        let is_a_project =
            |_: &&[u8]| matches!(disk.list(root), Ok(names) if CATALOGUE.marks_a_project(&names));
        let siblings = || {
            parent_of(root)
                .filter(|it| *it != b"/")
                .filter(is_a_project)
                .map(Text::from)
        };
        Self {
            reach: home.or_else(siblings).unwrap_or(root.clone()),
            disk,
            places,
            root,
            found: Mutex::new((
                Recognised {
                    is_missing: true,
                    ..Recognised::default()
                },
                Users::default(),
            )),
        }
    }

    fn found(&self) -> MutexGuard<'_, (Recognised, Users)> {
        self.found.lock().expect("no search panics")
    }

    /// Looks at one folder, and returns those in it that have to be looked at too.
    pub fn visit(&self, folder: Folder) -> Vec<Folder> {
        let path = folder.path.clone();
        if path == *self.root {
            self.found().0.is_missing = false;
        }
        let may_have_something = (folder.zone == Zone::Projects && !self.is_hidden(&path))
            || self.places.entries.contains_key(&path)
            || path == *self.root;
        self.try_to_visit(folder).unwrap_or_else(|cause| {
            self.note_unreadable(path, cause, may_have_something);
            Vec::new()
        })
    }

    /// Every home folder has something that its user may not read, such as `.Trash` on a Mac. That is
    /// worth a word only where something could have been found.
    fn note_unreadable(&self, path: Text, cause: Unknown, may_have_something: bool) {
        let is_inside = at_or_below(&path, self.root);
        if cause.doubt == Doubt::Barred {
            self.found().0.barred.push(path.clone());
        }
        if cause.doubt != Doubt::Barred || (is_inside && may_have_something) {
            let reach = if is_inside { path } else { self.root.clone() };
            self.found().0.unreadable.push((reach, cause));
        }
    }

    fn try_to_visit(&self, Folder { path, zone, parent }: Folder) -> Result<Vec<Folder>, Unknown> {
        let way_to_root = below(self.root, &path).and_then(|rest| parts(rest).next());
        let names = match (self.disk.list(&path), way_to_root) {
            (Err(cause), Some(next)) if cause.doubt == Doubt::Barred => {
                Names::of([(next, FileKind::Folder)])
            }
            (names, _) => names?,
        };
        let is_leaving = |(name, _): (&[u8], _)| {
            name.starts_with(LEFTOVER_PREFIX.as_bytes())
                || name.starts_with(ASIDE_PREFIX.as_bytes())
        };
        if at_or_below(&path, self.root) && names.each().any(is_leaving) {
            self.found().0.with_leftovers.push(path.clone());
        }

        let is_closed = self.recognise(&path, &names, zone, &parent)?
            || (CATALOGUE.has_installed(&names) && self.places.may_be_a_project(&path));
        let mut zone = if is_closed {
            Zone::Installed
        } else if zone == Zone::Projects && self.is_hidden(&path) {
            Zone::Hidden
        } else {
            zone
        };
        let mut own = Parent {
            names,
            repository: parent.repository.clone(),
            clone: parent.clone.clone(),
            above: Some(parent),
            path,
        };
        if zone != Zone::Installed && self.note_git(&mut own)? {
            zone = Zone::Projects;
        }
        let own = Arc::new(own);
        let is_searched = at_or_below(&own.path, &self.reach);
        if below(&own.path, self.root).is_some()
            && zone == Zone::Projects
            && own.names.has(b"lapse.toml")
        {
            self.found().0.policies.push(own.path.join("lapse.toml"));
        }
        if is_searched && zone != Zone::Installed {
            self.note_users(&own, zone)?;
        }

        let mut inner = Vec::new();
        for (name, kind) in own.names.each() {
            let leads_to_root = Some(name) == way_to_root;
            let is_passed_over = is_lapses(name) || matches!(name, b".git" | b"lost+found");
            if kind != FileKind::Folder || is_passed_over || !(is_searched || leads_to_root) {
                continue;
            }
            let path = own.path.join(name);
            let is_wanted = || {
                zone != Zone::Installed
                    || self.places.ways.contains(&path)
                    || self.places.entries.contains_key(&path)
            };
            if leads_to_root || (is_wanted() && !self.disk.is_mount_point(&path)) {
                inner.push(Folder {
                    zone: self.zone_of(&path, zone),
                    path,
                    parent: own.clone(),
                });
            }
        }
        Ok(inner)
    }

    /// The zone that a folder is in by its path, if its parent is in `zone`.
    fn zone_of(&self, path: &Text, zone: Zone) -> Zone {
        let Places {
            home,
            caches,
            installed,
            ..
        } = &self.places;
        if home.as_ref() == Some(path) {
            Zone::Projects
        } else if caches.contains(path) || (last_part(path) == b".cache" && zone != Zone::Installed)
        {
            Zone::Caches
        } else if installed.contains(path) && !self.is_overruled(path) {
            Zone::Installed
        } else {
            zone
        }
    }

    fn is_hidden(&self, folder: &Text) -> bool {
        last_part(folder).starts_with(b".")
            && self.places.may_be_a_project(folder)
            && !self.is_overruled(folder)
    }

    /// Whoever asks about `/opt/builds` or `/tmp/.x/work` means it. That is not so for `~/.vscode/extensions`.
    fn is_overruled(&self, folder: &Text) -> bool {
        let home = self.places.home.as_ref();
        below(self.root, folder).is_some() && home.is_none_or(|home| below(folder, home).is_none())
    }

    /// Notes the folder if the catalogue knows it. Returns whether nothing in it is a project.
    fn recognise(
        &self,
        path: &Text,
        names: &Names,
        zone: Zone,
        parent: &Parent,
    ) -> Result<bool, Unknown> {
        let mut is_a_place = false;
        for (name, needs_proof) in self.places.entries.get(path).into_iter().flatten() {
            let entry = &CATALOGUE.entries[*name];
            let is_proved = !needs_proof
                || entry.proof.is_empty()
                || !entry.proof.find(self.disk, path, names)?.is_empty();
            if is_proved && self.places.may_be_a_project(path) {
                let shared = entry.stranger_among(names).filter(|_| *needs_proof);
                is_a_place |= self.add(name, entry, path, names, None, shared)? || !needs_proof;
            }
        }
        if is_a_place {
            return Ok(true);
        }
        // Cargo's settings may put a tagged `target` in any hidden folder.
        let may_be_moved = zone != Zone::Installed
            && names.has(b"CACHEDIR.TAG")
            && !CATALOGUE.has_installed(names);
        let in_a_project = ((zone == Zone::Projects || may_be_moved)
            && self.places.may_be_a_project(path))
        .then(|| CATALOGUE.recognise(path, names, &parent.names));
        if let Some((name, entry)) = in_a_project.flatten() {
            self.add(
                name,
                entry,
                path,
                names,
                Some(parent).filter(|_| zone == Zone::Projects),
                None,
            )?;
            return Ok(true);
        }
        // A clone of a web site may well be called `example.app`.
        if CATALOGUE.is_installed(path) && !names.has(b".git") {
            return Ok(true);
        }
        let is_tagged = zone == Zone::Caches
            && may_be_moved
            && last_part(path) != b".cache"
            && !self.places.ways.contains(path)
            && self
                .disk
                .start_of(&path.join("CACHEDIR.TAG"))?
                .starts_with(CACHE_SIGNATURE);
        let mut entries = CATALOGUE.entries.iter();
        if let Some((name, entry)) = entries.find(|(_, it)| is_tagged && it.in_caches) {
            self.add(name, entry, path, names, None, None)?;
        }
        Ok(is_tagged)
    }

    /// Notes the units of a folder, and returns whether it has any. It has a `parent` if it is in a project. All its
    /// units are `held` if that is given.
    fn add(
        &self,
        name: &str,
        entry: &Entry,
        folder: &Text,
        names: &Names,
        parent: Option<&Parent>,
        held: Option<String>,
    ) -> Result<bool, Unknown> {
        let project = parent.and_then(|parent| {
            let folder = self
                .places
                .may_be_a_project(&parent.path)
                .then(|| parent.path.clone());
            self.project_of(parent).or(folder)
        });
        for (path, kind) in entry.links.find(self.disk, folder, names)? {
            if kind == FileKind::Link {
                self.note_link(path, project.clone(), true)?;
            }
        }
        if !at_or_below(folder, self.root) && !at_or_below(self.root, folder) {
            return Ok(true);
        }
        let units = entry.units_of(self.disk, folder, names)?;
        let has_units = !units.is_empty();
        let pins = entry.pins(self.disk, folder, names)?;
        let mut found = self.found();
        found.1.pins.extend(pins);
        let inside = units
            .into_iter()
            .filter(|it| at_or_below(&it.path, self.root));
        found.0.made.extend(inside.map(|unit| Made {
            entry: readings::Entry {
                path: unit.path,
                stat: Stat::default(),
            },
            kind: name.into(),
            place: folder.clone(),
            project: project.clone(),
            repository: parent.and_then(|it| it.repository.clone()),
            held: unit.held.or(held.clone()),
            needed_by: None,
            users: Vec::new(),
        }));
        Ok(has_units)
    }

    /// All that was found. `stat` looks at each of some paths.
    pub fn finish(
        self,
        stat: impl FnOnce(&[Text]) -> Vec<Result<Option<readings::Entry>, Unknown>>,
    ) -> Recognised {
        let has_found = {
            let (found, users) = &*self.found();
            !(found.made.is_empty() && users.worktrees.is_empty())
        };
        let Places {
            programs,
            launchers,
            ..
        } = &self.places;
        for folder in programs.iter().chain(launchers).filter(|_| has_found) {
            self.note_programs(folder)
                .unwrap_or_else(|cause| self.note_unreadable(folder.clone(), cause, false));
        }
        let (mut found, users) = self.found.into_inner().expect("no search panics");
        found.made.sort_by(|a, b| a.entry.path.cmp(&b.entry.path));
        found.made.dedup_by(|a, b| a.entry.path == b.entry.path);
        let paths = Vec::from_iter(found.made.iter().map(|it| it.entry.path.clone()));
        for (made, entry) in std::mem::take(&mut found.made)
            .into_iter()
            .zip(stat(&paths))
        {
            match entry {
                Ok(Some(entry)) if entry.is_folder() => found.made.push(Made { entry, ..made }),
                Ok(_) => {}
                Err(cause) => found.unreadable.push((made.entry.path, cause)),
            }
        }
        users.attach(&mut found, &self.places.programs);
        found.barred.sort();
        found.policies.sort();
        found.repositories.sort();
        found.repositories.dedup();
        found.with_leftovers.sort();
        found.unreadable.sort_by(|a, b| a.0.cmp(&b.0));
        found.unreadable.dedup_by(|a, b| a.0 == b.0);
        found
    }
}
