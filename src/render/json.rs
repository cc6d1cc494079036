//! The plan as JSON. A change that takes a field away, or alters its meaning, raises the version.
//!
//! The comments on the fields are the book's page on this JSON.

use serde::{Serialize, Serializer};

use super::comparison::Change;
use super::review::{HostPlan, Review};
use super::words::detail;
use crate::model::{Ceiling, Disk, Outcome, Plan, Report, Serial, Summary, Text, Time};

pub const FORMAT_VERSION: u32 = 2;

/// Serializes a value as its `Display` text, so that a name which is not UTF-8 is still a JSON
/// string.
struct Shown<T>(T);

impl<T: std::fmt::Display> Serialize for Shown<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

#[derive(Serialize)]
pub struct ResourceView<'a> {
    /// With `--snapshot`: the host that it is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    /// `folder`, `file`, `log_start`, `container`, `network`, `volume`, `image`, `build_cache`, `record`, `process`, a
    /// cluster's `object`, or a registry's `tag` or `manifest`. A swarm service that holds something is a `service`. An
    /// engine, store or pattern that could not be read is a `source`.
    kind: &'static str,
    /// An opaque identity, which tells it from another resource of the same name.
    id: Shown<Serial>,
    /// An absolute path with links resolved, a name in an engine, cluster or registry, or a record's id.
    name: Shown<&'a Text>,
    /// For a record: its group in the ledger, or its file and the keys above it. For the build cache: the step that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<Shown<&'a Text>>,
    /// The rules that match it, such as `folders.jobs`. Those that delete it come first.
    rules: Vec<&'a str>,
    /// The value of its rule's `unit`, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<Shown<&'a Text>>,
    /// `delete`, `keep` or `unknown`.
    action: &'static str,
    /// With `--against`: its action under the other policy, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    was: Option<Option<&'static str>>,
    #[serde(flatten)]
    comparison: Option<ComparisonView<'a>>,
    /// One word for why, such as `expired` or `in-use`.
    reason: &'static str,
    /// The evidence, in words for people.
    detail: String,
    /// Null if it has no age. A young folder may be younger than this, since lapse stops reading it at the first young entry.
    age_seconds: Option<u64>,
    /// Null where it was not measured.
    bytes: Option<u64>,
    /// The names of what holds it.
    held_by: Vec<Shown<&'a Text>>,
    /// What else its deletion removes: a namespace's contents, or git's entry for a worktree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    takes_along: Vec<Shown<&'a Text>>,
    /// For a deletion: lower steps go first.
    step: Option<u32>,
    /// After an apply: what came of the deletion, such as `deleted` or `skipped`.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    /// Why that was the outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome_detail: Option<&'a str>,
}

#[derive(Serialize)]
struct ComparisonView<'a> {
    /// With `--against`: `newly-deleted`, `newly-at-risk`, `newly-unknown`, `cannot-tell`, `newly-kept`, or null.
    change: Option<&'static str>,
    /// With `--against`: why this policy could one day delete it although the other never could, or null. A newly
    /// deleted resource can have this too.
    risk: Option<&'a str>,
}

pub fn resource<'a>(
    plan: &'a Plan,
    index: usize,
    outcome: Option<&'a Outcome>,
) -> ResourceView<'a> {
    let resource = &plan.resources[index];
    ResourceView {
        host: None,
        kind: resource.kind().word(),
        id: Shown(resource.identity().serial),
        name: Shown(resource.name()),
        place: resource.place().map(Shown),
        rules: resource
            .rules
            .iter()
            .map(|rule| plan.address(*rule))
            .collect(),
        unit: plan.units.of(index).map(|unit| Shown(&unit.name)),
        action: resource.decision.action(),
        was: None,
        comparison: None,
        reason: resource.decision.reason(),
        detail: detail(resource),
        age_seconds: resource.since.map(|since| plan.at.since(since).as_secs()),
        bytes: resource.bytes,
        held_by: resource
            .decision
            .evidence()
            .iter()
            .flat_map(|evidence| &evidence.held_by)
            .map(Shown)
            .collect(),
        takes_along: resource
            .notes
            .iter()
            .flat_map(|notes| &notes.takes_along)
            .map(Shown)
            .collect(),
        step: resource.step(),
        outcome: outcome.map(Outcome::word),
        outcome_detail: outcome.and_then(Outcome::why),
    }
}

/// Serializes the resources one at a time, so that a large plan is not copied in memory.
struct Resources<'a>(&'a Review, Option<&'a Report>);

impl Serialize for Resources<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(review, report) = *self;
        serializer.collect_seq(review.hosts.iter().flat_map(|host| {
            let mut order: Vec<usize> = host.shown().map(|(index, _)| index).collect();
            if review.is_by_size {
                order.sort_by_key(|index| std::cmp::Reverse(host.plan.resources[*index].bytes));
            }
            order.into_iter().map(move |index| ResourceView {
                host: host.name(),
                was: host.compared(index).map(|it| it.was),
                comparison: host.compared(index).map(|it| ComparisonView {
                    change: it.change.map(Change::word),

                    risk: it.risk.as_deref(),
                }),
                ..resource(
                    &host.plan,
                    index,
                    report.and_then(|report| report.outcomes[index].as_ref()),
                )
            })
        }))
    }
}

#[derive(Serialize)]
struct CeilingView<'a> {
    /// With `--snapshot`: its host.
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    /// The rule that has it.
    rule: &'a str,
    #[serde(flatten)]
    ceiling: &'a Ceiling,
}

/// A filesystem that has a ceiling. What it is like afterwards is known only to an apply.
#[derive(Serialize)]
pub struct FilesystemView<'a> {
    /// A folder on it.
    path: Shown<&'a Text>,
    /// Its size.
    total_bytes: u64,
    /// Its free space before the deletions.
    free_bytes_before: u64,
    /// The same after an apply, or null.
    free_bytes_after: Option<u64>,
    /// Its free inodes before the deletions.
    free_inodes_before: u64,
    /// The same after an apply, or null.
    free_inodes_after: Option<u64>,
}

pub fn filesystems<'a>(plan: &'a Plan, report: Option<&Report>) -> Vec<FilesystemView<'a>> {
    let view = |(place, disk): (usize, &'a Disk)| {
        let measured = report.and_then(|report| report.disks.get(place));
        let before = measured.map_or(disk.pool.space, |measured| measured.before);
        let after = measured.and_then(|measured| measured.after.as_ref().ok());
        FilesystemView {
            path: Shown(&disk.pool.path),
            total_bytes: before.total,
            free_bytes_before: before.free,
            free_bytes_after: after.map(|after| after.free),
            free_inodes_before: before.free_inodes,
            free_inodes_after: after.map(|after| after.free_inodes),
        }
    };
    plan.disks.iter().enumerate().map(view).collect()
}

#[derive(Serialize)]
struct HostView<'a> {
    /// Its name.
    host: &'a str,
    /// The time that its plan is made for.
    at: Shown<Time>,
    /// Its own totals.
    summary: Summary,
    /// The age of its snapshot. Null if that cannot be read.
    age_seconds: Option<u64>,
    /// The free space of its fullest disk.
    free_bytes: Option<u64>,
    /// The size of that disk.
    total_bytes: Option<u64>,
    /// How many of its resources are held.
    held: usize,
    /// Why its plan is refused, or null.
    refused: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Document<'a> {
    /// 2.
    format_version: u32,
    /// The time that the plan is made for. Null with several snapshots, where each host has its own.
    at: Option<Shown<Time>>,
    /// The run's id if deletions were tried, or null.
    run: Option<&'a str>,
    /// The totals.
    summary: Summary,
    /// With `--snapshot`: an object for each host.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<HostView<'a>>,
    /// An object for each resource, in a stable order.
    resources: Resources<'a>,
    /// An object for each `max_count`, `max_size`, `min_free` and `min_free_inodes`.
    ceilings: Vec<CeilingView<'a>>,
    /// An object for each filesystem with a limit on its free space. Empty with several snapshots.
    filesystems: Vec<FilesystemView<'a>>,
    /// An object for each warning.
    warnings: Vec<crate::model::Warning>,
    /// Why the whole plan is refused, or null.
    refused: Option<String>,
    /// With `--against`: the policy's diff.
    #[serde(skip_serializing_if = "Option::is_none")]
    policy_diff: Option<&'a str>,
    /// With `--against`: the safeguards that are weaker, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    loosened: Option<&'a [String]>,
}

/// With a report, each planned deletion has its outcome.
pub fn document<'a>(review: &'a Review, report: Option<&'a Report>) -> Document<'a> {
    let ceilings = |host: &'a HostPlan| {
        host.plan.ceilings.iter().map(|ceiling| CeilingView {
            host: host.name(),
            rule: host.plan.address(ceiling.rule),
            ceiling,
        })
    };
    let host = |host: &'a HostPlan| {
        Some(HostView {
            host: host.name()?,
            at: Shown(host.plan.at),
            summary: host.plan.summary(),
            age_seconds: host.host.as_ref()?.age.map(|age| age.as_secs()),
            free_bytes: host.host.as_ref()?.fullest.map(|space| space.free),
            refused: host.plan.refusal.as_deref(),
            total_bytes: host.host.as_ref()?.fullest.map(|space| space.total),
            held: host.plan.listed().filter(|(_, it)| it.is_held()).count(),
        })
    };
    Document {
        format_version: FORMAT_VERSION,
        at: if let [host] = &review.hosts[..] {
            Some(Shown(host.plan.at))
        } else {
            None
        },
        run: report.map(|report| report.run.as_str()),
        summary: review.summary(),
        hosts: review.hosts.iter().filter_map(host).collect(),
        resources: Resources(review, report),
        ceilings: review.hosts.iter().flat_map(ceilings).collect(),
        filesystems: match &review.hosts[..] {
            [host] => filesystems(&host.plan, report),
            _ => Vec::new(),
        },
        warnings: review.warnings().collect(),
        refused: review.refusal(),
        policy_diff: review.policy_diff.as_deref(),
        loosened: review.policy_diff.as_ref().map(|_| &review.loosened[..]),
    }
}

/// One line of `watch`.
#[derive(Serialize)]
pub struct EventLine<T> {
    format_version: u32,
    event: &'static str,
    at: Shown<Time>,
    #[serde(flatten)]
    fields: T,
}

pub fn event<T: Serialize>(event: &'static str, time: Time, fields: T) -> EventLine<T> {
    EventLine {
        format_version: FORMAT_VERSION,
        event,
        at: Shown(time),
        fields,
    }
}
