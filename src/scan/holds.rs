//! What holds each finding, by the same readings that a plan takes.

use crate::os::System;
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::recognise::{Class, is_log};
use super::walk::{Found, Walked};
use crate::model::census::Finding;
use crate::model::{FileId, Text, at_or_below, below, folders_above, last_part, parent_of};
use crate::providers::docker::readings::Container;
use crate::providers::files::io::git_root;
use crate::providers::files::readings::KEEP_MARKER;
use crate::providers::files::{Uses, within};
use crate::providers::probes::io::git;

pub fn describe(
    system: &System,
    walked: &Walked,
    uses: &Uses,
    containers: &[Container],
) -> Vec<Finding> {
    let finding = |found: &Found| {
        let mut held_by = if found.class.is_log() {
            log_users(walked, uses, found)
        } else {
            folder_users(walked, uses, found)
        };
        held_by.extend(mounters(walked, containers, found));
        if found.is_marked {
            held_by.push(format!("a {KEEP_MARKER} file"));
        }
        if let Class::Worktree(_) = found.class {
            match git(system, &found.path.join(".git")) {
                Ok(work) => held_by.extend(
                    work.unsaved
                        .map(|what| format!("unsaved git work ({what})")),
                ),
                Err(cause) => held_by.push(cause.to_string()),
            }
        }
        held_by.dedup();
        Finding {
            what: found.class.what(),
            name: found.path.clone(),
            bytes: found.bytes,
            own_bytes: found.own_bytes,
            is_several: matches!(
                found.class,
                Class::SmallLogs | Class::RotatedLogs | Class::Trash
            ),
            since: Some(found.newest),
            held_by,
            rule: None,
        }
    };
    system.parallel(|| walked.found.par_iter().map(finding).collect())
}

fn open_at<'w>(walked: &'w Walked, path: &Text) -> impl Iterator<Item = &'w (Text, FileId)> {
    let first = walked.open.partition_point(|(open, _)| open < path);
    walked.open[first..]
        .iter()
        .take_while(move |(open, _)| at_or_below(open, path))
}

/// The top of the working tree that `folder` is in, if that is below `root`. Otherwise `folder`.
pub fn project_of(folder: &[u8], root: &Text) -> Text {
    let top = git_root(&folder.into()).ok().flatten();
    top.filter(|top| below(top, root).is_some())
        .unwrap_or_else(|| folder.into())
}

/// The folders above a finding whose use holds it, as under the rule that `init` writes for it.
fn holding_folders<'f>(walked: &Walked, found: &'f Found) -> impl Iterator<Item = &'f [u8]> {
    let root = &walked.top.path;
    let folder = parent_of(&found.path).filter(|_| matches!(found.class, Class::Artefact(_)));
    let project = folder.map(|folder| project_of(folder, root));
    let is_in_project = move |folder: &&[u8]| {
        project
            .as_ref()
            .is_some_and(|project| at_or_below(folder, project))
    };
    folders_above(&found.path)
        .take_while(|folder| below(folder, root).is_some())
        .take_while(is_in_project)
}

fn folder_users(walked: &Walked, uses: &Uses, found: &Found) -> Vec<String> {
    let mut users = Vec::new();
    for (path, id) in open_at(walked, &found.path) {
        users.extend(
            uses.of(path, *id)
                .map(|usage| (usage.holder(), usage.describe(within(path, &found.path)))),
        );
    }
    users.extend(
        uses.inside(&found.path)
            .map(|(usage, path)| (usage.holder(), usage.describe(within(path, &found.path)))),
    );
    for folder in holding_folders(walked, found).map(Text::from) {
        let id = open_at(walked, &folder)
            .next()
            .filter(|(path, _)| *path == folder)
            .map(|(_, id)| *id);
        let reaching = uses.reaching_down(&folder, id.unwrap_or_default(), true);
        users.extend(reaching.map(|usage| {
            (
                usage.holder(),
                usage.describe(within(&folder, &walked.top.path)),
            )
        }));
    }
    one_for_each_holder(users)
}

fn log_users(walked: &Walked, uses: &Uses, found: &Found) -> Vec<String> {
    // A log that is open counts as live, whatever its name.
    if matches!(found.class, Class::RotatedLogs) {
        return Vec::new();
    }
    let is_listed_alone = |path: &Text| walked.found.iter().any(|other| other.path == *path);
    let is_its_own = |path: &Text| match found.class {
        Class::LiveLog => *path == found.path,
        _ => {
            parent_of(path) == Some(&found.path)
                && is_log(last_part(path))
                && !is_listed_alone(path)
        }
    };
    let mut users = Vec::new();
    for (path, id) in open_at(walked, &found.path).filter(|(path, _)| is_its_own(path)) {
        users.extend(
            uses.of(path, *id)
                .map(|usage| (usage.holder(), usage.describe(within(path, &found.path)))),
        );
    }
    one_for_each_holder(users)
}

/// From each use, as its holder and in words.
fn one_for_each_holder(mut users: Vec<(String, String)>) -> Vec<String> {
    users.sort_by(|a, b| a.0.cmp(&b.0));
    users.dedup_by(|a, b| a.0 == b.0);
    users.into_iter().map(|(_, words)| words).collect()
}

/// A running container's mounts show among the processes.
fn mounters(walked: &Walked, containers: &[Container], found: &Found) -> Vec<String> {
    let holds = |source: &Text| {
        !found.class.is_log()
            && (at_or_below(source, &found.path)
                || holding_folders(walked, found).any(|folder| folder == &source[..]))
    };
    let stopped = containers
        .iter()
        .filter(|container| !container.running && container.binds.iter().any(holds));
    stopped
        .map(|container| format!("mounted by container {}", container.name))
        .collect()
}
