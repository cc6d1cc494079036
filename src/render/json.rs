//! The plan as JSON. A change that takes a field away, or alters its meaning, raises the version.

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
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    kind: &'static str,
    id: Shown<Serial>,
    name: Shown<&'a Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    place: Option<Shown<&'a Text>>,
    rules: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<Shown<&'a Text>>,
    action: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    was: Option<Option<&'static str>>,
    #[serde(flatten)]
    comparison: Option<ComparisonView<'a>>,
    reason: &'static str,
    detail: String,
    age_seconds: Option<u64>,
    bytes: Option<u64>,
    held_by: Vec<Shown<&'a Text>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    takes_along: Vec<Shown<&'a Text>>,
    step: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome_detail: Option<&'a str>,
}

#[derive(Serialize)]
struct ComparisonView<'a> {
    change: Option<&'static str>,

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
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    rule: &'a str,
    #[serde(flatten)]
    ceiling: &'a Ceiling,
}

/// A filesystem that has a ceiling. What it is like afterwards is known only to an apply.
#[derive(Serialize)]
pub struct FilesystemView<'a> {
    path: Shown<&'a Text>,
    total_bytes: u64,
    free_bytes_before: u64,
    free_bytes_after: Option<u64>,
    free_inodes_before: u64,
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
    host: &'a str,
    at: Shown<Time>,
    summary: Summary,
    /// `None` if its snapshot cannot be read.
    age_seconds: Option<u64>,
    free_bytes: Option<u64>,
    total_bytes: Option<u64>,
    held: usize,
    refused: Option<&'a str>,
}

#[derive(Serialize)]
pub struct Document<'a> {
    format_version: u32,
    /// A fleet has a time for each host instead.
    at: Option<Shown<Time>>,
    run: Option<&'a str>,
    summary: Summary,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hosts: Vec<HostView<'a>>,
    resources: Resources<'a>,
    ceilings: Vec<CeilingView<'a>>,
    /// Only for a single host.
    filesystems: Vec<FilesystemView<'a>>,
    warnings: Vec<crate::model::Warning>,
    refused: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    policy_diff: Option<&'a str>,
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
