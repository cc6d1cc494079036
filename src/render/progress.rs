//! What came of each deletion, and of the run.

use super::screen::{Screen, cut_start};
use super::words::{freed_later, name_with_place};
use super::{BOLD, GREEN, RED, YELLOW, paint};
use crate::model::{
    CeilingKey, Disk, Measured, Outcome, Plan, Report, Resource, printable, show_bytes,
};
use crate::policy::show_age;

/// `deleted container job-1`, or `skipped folder /a: why`.
pub fn outcome(resource: &Resource, outcome: &Outcome) -> String {
    let colour = match outcome {
        Outcome::Deleted
        | Outcome::AlreadyGone
        | Outcome::Quarantined
        | Outcome::Terminating(_) => GREEN,
        Outcome::Skipped(_) | Outcome::Spared | Outcome::Abandoned(_) => YELLOW,
        Outcome::Failed(_) => RED.bold(),
    };
    let verb = resource
        .notes
        .as_ref()
        .and_then(|notes| notes.verb)
        .filter(|_| outcome.frees());
    line(
        paint(colour, verb.unwrap_or(outcome.word())),
        resource,
        outcome.why(),
    )
}

/// One line of a pick list, no wider than `room`. `what` is the word for the resource.
pub fn choice(
    screen: &Screen,
    plan: &Plan,
    resource: &Resource,
    what: &str,
    room: usize,
) -> String {
    let age = resource
        .since
        .map(|since| show_age(plan.at.since(since)))
        .unwrap_or_default();
    let bytes = resource.bytes.map(show_bytes).unwrap_or_default();
    let start = format!("{bytes:>9} {age:>5}  {what} ");
    let name = cut_start(
        &screen.words(name_with_place(resource)),
        room.saturating_sub(start.len()),
    );
    start + &name
}

pub fn unknown(resource: &Resource) -> String {
    line(
        paint(YELLOW, "unknown"),
        resource,
        resource
            .decision
            .evidence()
            .map(|evidence| evidence.detail.as_str()),
    )
}

fn line(word: String, resource: &Resource, why: Option<&str>) -> String {
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    format!(
        "{word} {}",
        printable(format_args!(
            "{} {}{why}",
            resource.kind().word(),
            resource.name()
        ))
    )
}

/// `Free space on /srv: 1.2 GB → 5.0 GB.`, for each filesystem that has a ceiling.
pub fn free_space(plan: &Plan, report: &Report) -> Vec<String> {
    let line = |(disk, Measured { before, after }): (&Disk, &Measured)| {
        let label = printable(disk.name());
        let Ok(after) = after else {
            return format!(
                "Free space on {label}: {} before, and unknown now.",
                show_bytes(before.free)
            );
        };
        let mut line = format!(
            "Free space on {label}: {} → {}",
            show_bytes(before.free),
            show_bytes(after.free)
        );
        if disk
            .goals
            .iter()
            .any(|goal| goal.key == CeilingKey::MinFreeInodes)
        {
            line += &format!(
                ", and {} → {} inodes",
                before.free_inodes, after.free_inodes
            );
        }
        line + "."
    };
    plan.disks.iter().zip(&report.disks).map(line).collect()
}

/// `Applied: 5 deleted (1.2 GB freed), 1 skipped.`
pub fn summary(plan: &Plan, report: &Report) -> String {
    let title = paint(
        BOLD,
        if report.interrupted {
            "Interrupted:"
        } else {
            "Applied:"
        },
    );
    let mut line = format!("{title} {} deleted", report.count("deleted"));
    let freed = report.freed(plan);
    let is_deleted =
        |(index, _): &(usize, _)| report.outcomes[*index].as_ref().is_some_and(Outcome::frees);
    let later = freed_later(plan.deletions().filter(is_deleted).map(|(_, it)| it));
    if freed > 0 {
        let verb = if later.is_empty() { " freed" } else { "" };
        line += &format!(" ({}{verb})", show_bytes(freed));
    }
    let counts = [
        (report.count("already-gone"), "already gone"),
        (report.count("quarantined"), "quarantined"),
        (report.count("terminating"), "terminating"),
        (report.count("spared"), "spared"),
        (report.count("skipped"), "skipped"),
        (report.count("failed"), "failed"),
        (report.failed_hooks, "with a failed after_delete"),
        (plan.summary().unknown, "unknown"),
    ];
    for (count, word) in counts {
        if count > 0 {
            line += &format!(", {count} {word}");
        }
    }
    format!("{line}.{later} Run {}.", report.run)
}
