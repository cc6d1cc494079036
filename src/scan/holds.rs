//! What holds each log and workspace, by the same readings that a plan takes.

use super::recognise::{Class, is_log};
use super::walk::{Found, Walked};
use crate::model::census::{Fate, Finding};
use crate::model::{FileId, Text, at_or_below, last_part, parent_of};
use crate::providers::docker::readings::Container;
use crate::providers::files::readings::KEEP_MARKER;
use crate::providers::files::{Uses, within};

pub fn describe(walked: &Walked, uses: &Uses, containers: &[Container]) -> Vec<Finding> {
    let finding = |found: &Found| {
        let mut held_by = if found.class.is_log() {
            log_users(walked, uses, found)
        } else {
            folder_users(walked, uses, found)
        };
        held_by.extend(mounters(containers, found));
        if found.is_marked {
            held_by.push(format!("a {KEEP_MARKER} file"));
        }
        Finding {
            what: found.class.what(),
            entry: None,
            name: found.path.clone(),
            bytes: found.bytes,
            is_several: matches!(
                found.class,
                Class::SmallLogs | Class::RotatedLogs | Class::Trash
            ),
            since: Some(found.newest),
            held_by,
            fate: Fate::LeftTo(match found.class {
                Class::Trash => "lapse trash empty",
                _ => "lapse init",
            }),
            rule: None,
        }
    };
    walked.found.iter().map(finding).collect()
}

fn open_at<'w>(walked: &'w Walked, path: &Text) -> impl Iterator<Item = &'w (Text, FileId)> {
    let first = walked.open.partition_point(|(open, _)| open < path);
    walked.open[first..]
        .iter()
        .take_while(move |(open, _)| at_or_below(open, path))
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
fn mounters(containers: &[Container], found: &Found) -> Vec<String> {
    let holds = |source: &Text| !found.class.is_log() && at_or_below(source, &found.path);
    let stopped = containers
        .iter()
        .filter(|container| !container.running && container.binds.iter().any(holds));
    stopped
        .map(|container| format!("mounted by container {}", container.name))
        .collect()
}
