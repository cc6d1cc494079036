//! What tools leave on a disk and can make again, and the search for it.
//!
//! `catalogue.toml` has the facts, and this file says what they mean. The search reads folders only
//! through [`Disk`], so the same code serves a real host and one that a policy's test describes.

mod disk;
mod patterns;
mod places;
mod precious;
mod search;
mod units;
mod users;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

pub use crate::os::names::Names;
pub use disk::{Disk, Real};
pub use places::Places;
pub use precious::precious_among;
pub use search::{CACHE_SIGNATURE, Folder, Search};

use self::patterns::{NamePatterns, PathPatterns};
use crate::model::{last_part, parent_of};
use crate::policy::nearest;
use crate::providers::files::readings::TimeField;
use crate::providers::probes::readings::Work;

pub static CATALOGUE: LazyLock<Catalogue> =
    LazyLock::new(|| toml::from_str(include_str!("catalogue.toml")).expect("it is tested"));

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Catalogue {
    /// The folders of files that start programs.
    launchers: Vec<String>,
    /// Files whose `NAME=VALUE` lines count as variables.
    settings: Vec<String>,
    installed: Installed,
    precious: Precious,
    databases: Databases,
    /// By their names, which are also those of the rules that `clean` and `init` make of them.
    pub entries: BTreeMap<String, Entry>,
}

/// One kind of thing that one tool makes.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Entry {
    /// What a person would call it.
    pub what: String,

    /// How to recognise it in a project. One of these is enough.
    in_projects: Vec<Sign>,
    /// A folder that has one of these names in it is not the thing after all.
    unless: NamePatterns,
    /// Where it is by default, if it is in no project.
    at: Vec<String>,
    /// Where it is if a variable is set.
    moved_by: Vec<String>,
    /// A variable may name any folder, so a moved one counts only with one of these in it.
    proof: PathPatterns,
    /// It is any other folder in a cache folder that has a `CACHEDIR.TAG`.
    in_caches: bool,

    /// The folders in it that can each go alone. With none, it goes whole.
    units: PathPatterns,
    /// What stays in a unit. The folders beside that go one by one instead of the unit.
    keep: PathPatterns,
    /// The folders in a unit where a program may have left a precious file, which is then kept in the same way. So is
    /// one directly in such a unit. Any other unit is of no use in part, so a precious file in it keeps all of it.
    precious_in: PathPatterns,
    /// What keeps a whole unit.
    held_by: Vec<HeldBy>,
    /// The tool makes these names itself, so they keep nothing. A moved folder goes whole only if it has no others.
    own: NamePatterns,
    /// Which work counts in a repository inside, if not all. That is for a tool that keeps clones of
    /// its own.
    pub unsaved: Option<Vec<Work>>,
    /// The tool's own command, if nothing else can remove it safely.
    pub remove_with: Option<String>,

    #[serde(rename = "use")]
    pub shows_use: Use,
    /// A process that has one of these open, or anything in one, holds all the units beside it.
    locks: PathPatterns,
    /// Where it has symbolic links to other projects, which it then needs.
    links: PathPatterns,
    /// A project with a file of such a name runs from it, and so keeps it young.
    used_by: NamePatterns,
    pinned_by: Option<PinnedBy>,
}

/// What shows that a unit is still used. In a project, so does all activity in that project.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Use {
    /// A file in it is written. A read says nothing, since no program runs from it.
    #[default]
    Written,
    /// A file in it is read or written.
    Read,
    /// The same, in it or in any other unit of the same place.
    ReadNearby,
}

/// A folder has to pass every key that is given.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Sign {
    names: NamePatterns,
    /// All of these are in it.
    contains: Vec<String>,
    /// One of these is next to it.
    beside: NamePatterns,
    /// Its parent has one of these names.
    inside: NamePatterns,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct HeldBy {
    paths: PathPatterns,
    /// Only a file with this text in it counts.
    saying: Option<String>,
    /// It does not count beside a folder with one of these names, or such a file that is not empty.
    #[serde(default)]
    unless_beside: NamePatterns,
    /// The same for a file with one of these names, if it has the text.
    #[serde(default)]
    unless_beside_saying: BTreeMap<String, String>,
    /// It follows "it has PATH, ".
    why: String,
}

/// Each of the `notes` has the path of a package that uses the place. A unit `NAME-REVISION` is
/// pinned by a package whose `file` has that revision in quotes.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PinnedBy {
    notes: PathPatterns,
    file: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Installed {
    names: NamePatterns,
    contains: NamePatterns,
    receipts: NamePatterns,
    endings: Vec<String>,
    at: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Precious {
    names: NamePatterns,
    except: NamePatterns,
    not_in: NamePatterns,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Databases {
    names: NamePatterns,
    contains: NamePatterns,
}

/// The entries that one word of a rule's `catalogue` stands for.
pub const GROUPS: [&str; 2] = ["projects", "caches"];

impl Catalogue {
    /// The names of the entries that a word stands for: its own, or those of its group.
    pub fn named(&'static self, word: &str) -> impl Iterator<Item = &'static str> {
        let entries = self.entries.iter();
        entries
            .filter(move |(name, entry)| *name == word || entry.group() == Some(word))
            .map(|(name, _)| name.as_str())
    }

    /// The entries that a person may mean by a word such as `target` or `npm`.
    pub fn resembling(&self, word: &str) -> Vec<&str> {
        let word = word.to_lowercase();
        let entries = self.entries.iter().filter(|(_, it)| it.group().is_some());
        let near = nearest(&word, entries.clone().map(|(name, _)| name.as_str()));
        let fits = |(name, entry): &(&String, &Entry)| {
            let mut words = name.split('_').chain(entry.what.split(' '));
            words.any(|it| it.eq_ignore_ascii_case(&word))
                || entry
                    .in_projects
                    .iter()
                    .any(|it| it.is_named(word.as_bytes()))
                || near == Some(name)
        };
        entries
            .filter(fits)
            .map(|(name, _)| name.as_str())
            .collect()
    }

    /// The entry that a folder in a project is. It has `names` in it, and `siblings` beside it.
    fn recognise(&self, path: &[u8], names: &Names, siblings: &Names) -> Option<(&String, &Entry)> {
        let (name, parent) = (last_part(path), last_part(parent_of(path)?));
        let fits = |sign: &Sign| {
            sign.names.matches(name)
                && (sign.inside.is_empty() || sign.inside.matches(parent))
                && sign.contains.iter().all(|it| names.has(it.as_bytes()))
                && (sign.beside.is_empty() || sign.beside.is_among(siblings))
        };
        let mut entries = self.entries.iter();
        entries
            .find(|(_, entry)| entry.in_projects.iter().any(fits) && !entry.unless.is_among(names))
            .filter(|_| !self.installed.receipts.is_among(names))
    }

    /// Whether one of these names, such as `Cargo.toml`, shows their folder to be a project.
    fn marks_a_project(&self, names: &Names) -> bool {
        let mut signs = self.entries.values().flat_map(|it| &it.in_projects);
        signs.any(|sign| sign.beside.is_among(names))
    }

    /// Whether its path alone shows a folder to be installed software, or a container's files.
    pub fn is_installed(&self, path: &[u8]) -> bool {
        let (name, installed) = (last_part(path), &self.installed);
        let is_an_id = name.len() == 64 && name.iter().all(u8::is_ascii_hexdigit);
        is_an_id
            || installed.names.matches(name)
            || installed
                .endings
                .iter()
                .any(|it| path.ends_with(it.as_bytes()))
    }

    /// Whether the names in a folder show that.
    pub fn has_installed(&self, names: &Names) -> bool {
        self.installed.contains.is_among(names)
    }

    pub fn is_a_database(&self, path: &[u8], names: &Names) -> bool {
        self.databases.names.matches(last_part(path)) || self.databases.contains.is_among(names)
    }

    /// Whether a folder's name is one that tools give theirs.
    fn may_be_a_tools(&self, name: &[u8]) -> bool {
        let mut signs = self.entries.values().flat_map(|it| &it.in_projects);
        self.precious.not_in.matches(name) || signs.any(|it| it.is_named(name))
    }

    fn is_precious(&self, name: &[u8]) -> bool {
        self.precious.names.matches(name) && !self.precious.except.matches(name)
    }
}

impl Sign {
    /// A sign that takes any name has none of its own.
    fn is_named(&self, name: &[u8]) -> bool {
        self.names.matches(name) && !self.names.matches(b"any name")
    }
}

impl Entry {
    /// `None` for what only its own tool removes.
    pub fn group(&self) -> Option<&'static str> {
        let group = GROUPS[usize::from(self.in_projects.is_empty())];
        self.remove_with.is_none().then_some(group)
    }

    pub fn time_field(&self) -> TimeField {
        match self.shows_use {
            Use::Written => TimeField::Modified,
            Use::Read | Use::ReadNearby => TimeField::Read,
        }
    }

    /// Whether a path, from the entry's place, is one of its locks or is in one.
    pub fn is_lock(&self, path: &[u8]) -> bool {
        self.locks.covers(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_variable_can_make_a_whole_folder_go_without_proof() {
        for (name, entry) in &CATALOGUE.entries {
            let is_found = entry.in_caches
                || !(entry.in_projects.is_empty()
                    && entry.at.is_empty()
                    && entry.moved_by.is_empty());
            assert!(is_found && !entry.what.is_empty(), "{name}");
            let is_safe = entry.moved_by.is_empty()
                || entry.remove_with.is_some()
                || !(entry.proof.is_empty() || (entry.units.is_empty() && entry.own.is_empty()))
                || (!entry.units.is_empty() && !entry.units.covers(b"any/other/folder/at/all"));
            assert!(is_safe && !GROUPS.contains(&name.as_str()), "{name}");
        }
    }
}
