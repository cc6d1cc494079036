//! Who else needs what the search has found, although no process has it open.

use super::{Disk, Entry, Use};
use crate::model::{HashSet, Text, Unknown, at_or_below, last_part, parent_of, path_order};
use crate::os::names::Names;
use crate::providers::files::readings::{Made, Recognised};

#[derive(Default)]
pub struct Users {
    pub links: Vec<Link>,
    /// Each with the name of an entry that it runs from.
    pub of_entries: Vec<(&'static String, Text)>,
    pub pins: Vec<Pin>,
    /// The linked worktrees in the searched folder.
    pub worktrees: Vec<Text>,
}

/// A symbolic link, with one place that it leads to or through.
pub struct Link {
    pub path: Text,
    pub target: Text,
    /// The project that it is in.
    pub project: Option<Text>,
    /// It names a program or a package, which needs the dependencies of the folder that it is in.
    pub runs_it: bool,
}

/// A package that may pin some of a place's units.
pub struct Pin {
    place: Text,
    package: Text,
    revisions: String,
}

impl Entry {
    pub(super) fn pins(
        &self,
        disk: &impl Disk,
        place: &Text,
        names: &Names,
    ) -> Result<Vec<Pin>, Unknown> {
        let Some(pinned_by) = &self.pinned_by else {
            return Ok(Vec::new());
        };
        let mut pins = Vec::new();
        for (note, _) in pinned_by.notes.find(disk, place, names)? {
            let named = Text::from(disk.start_of(&note)?.trim_ascii());
            if let Some(package) = disk.real(&named)? {
                let revisions = disk.start_of(&package.join(&pinned_by.file))?;
                pins.push(Pin {
                    place: place.clone(),
                    package,
                    revisions: String::from_utf8_lossy(&revisions).into(),
                });
            }
        }
        Ok(pins)
    }
}

impl Users {
    /// A user in a project keeps a unit for as long as that project is active. Any other keeps it for good.
    /// `programs` are the folders of `PATH`.
    pub fn attach(mut self, found: &mut Recognised, programs: &[Text]) {
        let all = &mut found.made;
        self.links
            .sort_by(|a, b| (&a.target, &a.path).cmp(&(&b.target, &b.path)));
        let project_of = |path: &Text| {
            let around = all.iter().find(|it| at_or_below(path, &it.entry.path));
            around.and_then(|it| it.project.clone())
        };
        let pins = Vec::from_iter(self.pins.iter().map(|pin| (pin, project_of(&pin.package))));
        for made in all {
            let path = &made.entry.path;
            let mut users = Vec::from_iter(
                self.links_to(made)
                    .into_iter()
                    .map(|it| (&it.path, &it.project)),
            );
            let revision = last_part(path).rsplit(|byte| *byte == b'-').next();
            let revision = || format!("\"{}\"", Text::from(revision.unwrap_or_default()));
            let pinning = pins
                .iter()
                .filter(|(pin, _)| pin.place == made.place && pin.revisions.contains(&revision()));
            users.extend(pinning.map(|(pin, project)| (&pin.package, project)));

            let lasting = users.iter().find(|(_, project)| project.is_none());
            let on_path = programs
                .iter()
                .find(|it| at_or_below(it, made.package().unwrap_or(path)));
            made.needed_by = lasting
                .map(|(user, _)| format!("{user} leads to it"))
                .or(on_path.map(|folder| format!("PATH has {folder}")));
            let of_entry = self
                .of_entries
                .iter()
                .filter(|(name, _)| **name == made.kind);
            let projects = users.iter().filter_map(|(_, project)| project.as_ref());
            made.users = projects
                .chain(of_entry.map(|(_, it)| it))
                .cloned()
                .collect();
            made.users.sort();
            made.users.dedup();
        }

        self.worktrees.sort();
        for worktree in &self.worktrees {
            let link = self
                .leading_into(worktree)
                .iter()
                .find(|it| !at_or_below(&it.path, worktree));
            let on_path = programs.iter().find(|it| at_or_below(it, worktree));
            let why = link
                .map(|it| format!("{} leads to it", it.path))
                .or(on_path.map(|it| format!("PATH has {it}")));
            found
                .needed_worktrees
                .extend(why.map(|why| (worktree.clone(), why)));
        }
    }

    fn leading_into(&self, folder: &[u8]) -> &[Link] {
        let rest = &self.links[self
            .links
            .partition_point(|it| path_order(&it.target, folder).is_lt())..];
        &rest[..rest.partition_point(|it| at_or_below(&it.target, folder))]
    }

    /// Those from outside its own project, and those to each project that has one, and so on.
    fn links_to(&self, made: &Made) -> Vec<&Link> {
        let path = &made.entry.path;
        let own = made.project.as_ref().unwrap_or(path);
        let needs_it = |it: &&Link| {
            // A link to a `target` needs the `target/debug` that goes in its stead.
            let is_to_its_place = made.project.is_some() && it.target == made.place;
            (it.runs_it || is_to_its_place || at_or_below(&it.target, path))
                && !at_or_below(&it.path, own)
        };
        let mut links = Vec::from_iter(
            self.leading_into(made.package().unwrap_or(path))
                .iter()
                .filter(needs_it),
        );
        let (mut seen, mut next) = (HashSet::from_iter([own]), 0);
        while let Some(link) = links.get(next) {
            if let Some(project) = link.project.as_ref().filter(|it| seen.insert(it)) {
                let further = self.leading_into(project).iter();
                links.extend(further.filter(|it| it.runs_it && !at_or_below(&it.path, project)));
            }
            next += 1;
        }
        links
    }
}

impl Made {
    /// The folder of the programs that run from it, such as the one with the `package.json`.
    fn package(&self) -> Option<&[u8]> {
        let is_run_from = self.tool().shows_use == Use::Read && self.project.is_some();
        parent_of(&self.place).filter(|_| is_run_from)
    }
}
