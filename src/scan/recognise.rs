//! Telling what a folder is, from its name and from what is in it and beside it.

use crate::os::System;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::sync::LazyLock;

use super::catalogue::{ARTEFACTS, Artefact, CACHE_SIGNATURE, LOGS, Proof, is_installed};
use crate::model::{FileKind, HashMap, Text, last_part, parent_of};
use crate::os::names::Names;
use crate::os::sys;
use crate::policy::Pattern;
use crate::providers::files::readings::{KEEP_MARKER, TRASH};
use crate::providers::probes::io::entry_of;

#[derive(Clone, Debug)]
pub enum Class {
    Artefact(&'static Artefact),
    /// It has a `CACHEDIR.TAG`.
    Cache,
    /// With its main clone, or its bare repository.
    Worktree(Text),
    Workspace(Runner),
    Trash,
    /// One log that rotation has not touched.
    LiveLog,
    /// Those of one folder that are too small to list one by one.
    SmallLogs,
    /// Those of one folder.
    RotatedLogs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    GitHub,
    /// GitLab's and Jenkins' have a sibling with this ending.
    WithSibling(&'static str),
}

/// How much is looked for below a folder. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    Nothing,
    /// Below a hidden folder, a `node_modules` is an editor's or a tool's.
    AllButArtefacts,
    All,
}

impl Class {
    pub fn what(&self) -> &'static str {
        match self {
            Self::Artefact(artefact) => artefact.what,
            Self::Cache => "cache",
            Self::Worktree(_) => "git worktree",
            Self::Workspace(_) => "runner workspace",
            Self::Trash => "lapse's trash",
            Self::LiveLog => "live log",
            Self::SmallLogs => "small logs",
            Self::RotatedLogs => "rotated logs",
        }
    }

    pub fn is_log(&self) -> bool {
        matches!(self, Self::LiveLog | Self::SmallLogs | Self::RotatedLogs)
    }
}

/// The telling names in a folder.
#[derive(Clone, Copy, Default)]
pub struct Signs {
    pub git: bool,
    pub cache_tag: bool,
    pub keep_marker: bool,
}

impl Signs {
    pub fn of(names: &Names) -> Self {
        let mut signs = Self::default();
        for name in names.iter().map(|(name, _)| name.to_bytes()) {
            signs.git |= name == b".git";
            signs.cache_tag |= name == b"CACHEDIR.TAG";
            signs.keep_marker |= name == KEEP_MARKER.as_bytes();
        }
        signs
    }

    /// For a folder that is too large to be listed at once.
    pub fn in_folder(folder: &OwnedFd) -> Self {
        Self {
            git: has(folder, ".git"),
            cache_tag: has(folder, "CACHEDIR.TAG"),
            keep_marker: has(folder, KEEP_MARKER),
        }
    }
}

pub fn is_log(name: &[u8]) -> bool {
    static PATTERN: LazyLock<Pattern> =
        LazyLock::new(|| Pattern::new(LOGS).expect("a tested pattern"));
    let may_be = name.windows(3).any(|three| three == b"log") || name.starts_with(b"messages");
    may_be && !name.starts_with(b".") && PATTERN.matches(name)
}

fn has(folder: &OwnedFd, name: impl AsRef<[u8]>) -> bool {
    sys::meta(folder, name.as_ref()).is_ok()
}

fn artefact(folder: &OwnedFd, name: &[u8]) -> Option<&'static Artefact> {
    static BY_NAME: LazyLock<HashMap<&[u8], Vec<&Artefact>>> = LazyLock::new(|| {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        for artefact in ARTEFACTS {
            for name in artefact.names {
                by_name.entry(name.as_bytes()).or_default().push(artefact);
            }
        }
        by_name
    });
    let is_beside = |marker: &str| {
        let pattern = Pattern::new(marker).expect("a tested pattern");
        if pattern.exact().is_some() {
            return has(folder, format!("../{marker}"));
        }
        let siblings = sys::open_folder(folder, c"..").and_then(Names::all);
        siblings.is_ok_and(|names| {
            names
                .iter()
                .any(|(name, _)| pattern.matches(name.to_bytes()))
        })
    };
    BY_NAME
        .get(name)?
        .iter()
        .copied()
        .find(|artefact| match artefact.proof {
            Proof::Beside(marker) => is_beside(marker),
            Proof::Contains(marker) => has(folder, marker),
            Proof::Name => true,
        })
}

fn is_tagged(path: &Text) -> bool {
    let mut start = [0; CACHE_SIGNATURE.len()];
    let read = sys::open_file(&path.join("CACHEDIR.TAG"), false)
        .and_then(|mut tag| tag.read_exact(&mut start));
    read.is_ok() && start == CACHE_SIGNATURE
}

fn repository_of(system: &System, folder: &OwnedFd, path: &Text) -> Option<Text> {
    sys::meta(folder, c".git")
        .ok()
        .filter(|meta| meta.kind == FileKind::File)?;
    let entry = entry_of(system, &path.join(".git")).ok()??;
    let common = parent_of(parent_of(&entry)?)?;
    Some(
        if last_part(common) == b".git" {
            parent_of(common)?
        } else {
            common
        }
        .into(),
    )
}

fn runner(folder: &OwnedFd, path: &Text, signs: Signs) -> Option<Runner> {
    let name = last_part(path);
    if last_part(parent_of(path)?) == b"_work"
        && !name.starts_with(b"_")
        && has(folder, "../_PipelineMapping")
    {
        return Some(Runner::GitHub);
    }
    let has_sibling =
        |ending: &&str| signs.git && has(folder, [b"../", name, ending.as_bytes()].concat());
    [".tmp", "@tmp"]
        .into_iter()
        .find(has_sibling)
        .map(Runner::WithSibling)
}

/// What the open folder at `path` is, if anything, and what to look for below it.
pub fn classify(
    system: &System,
    folder: &OwnedFd,
    path: &Text,
    signs: Signs,
    interest: Interest,
) -> (Option<Class>, Interest) {
    let name = last_part(path);
    if interest == Interest::Nothing {
        return (None, interest);
    }
    if name == TRASH.as_bytes() {
        return (Some(Class::Trash), Interest::Nothing);
    }
    if interest == Interest::All
        && let Some(artefact) = artefact(folder, name)
    {
        return (Some(Class::Artefact(artefact)), Interest::Nothing);
    }
    if signs.cache_tag && is_tagged(path) {
        return (Some(Class::Cache), Interest::Nothing);
    }
    // A workspace goes whole, so what is in it would only be counted twice.
    if let Some(runner) = runner(folder, path, signs) {
        return (Some(Class::Workspace(runner)), Interest::Nothing);
    }
    if signs.git
        && let Some(repository) = repository_of(system, folder, path)
    {
        return (Some(Class::Worktree(repository)), Interest::All);
    }
    let below = if is_installed(path, name) {
        Interest::Nothing
    } else if name.starts_with(b".") {
        Interest::AllButArtefacts
    } else {
        interest
    };
    (None, below)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_marker_is_a_pattern_and_every_rule_has_its_own_name() {
        for (place, artefact) in ARTEFACTS.iter().enumerate() {
            if let Proof::Beside(marker) = artefact.proof {
                assert!(Pattern::new(marker).is_ok(), "{marker}");
            }
            assert!(
                ARTEFACTS[..place]
                    .iter()
                    .all(|earlier| earlier.rule != artefact.rule)
            );
        }
    }

    #[test]
    fn a_databases_files_are_no_logs() {
        for name in [
            "app.log",
            "app.log.2.gz",
            "app.log-20260101",
            "syslog.1",
            "access_log",
        ] {
            assert!(is_log(name.as_bytes()), "{name}");
        }
        for name in [
            "000003.log",
            "changelog",
            "login.js",
            "app.log.go",
            "messages.json",
        ] {
            assert!(!is_log(name.as_bytes()), "{name}");
        }
    }
}
