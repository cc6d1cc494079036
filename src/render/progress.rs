//! What came of each deletion, and of the run.

use super::{BOLD, GREEN, RED, YELLOW, paint};
use crate::model::{Outcome, Plan, Report, Resource, printable};
use crate::policy::show_bytes;

/// `deleted container job-1`, or `skipped folder /a: why`.
pub fn outcome(resource: &Resource, outcome: &Outcome) -> String {
    let colour = match outcome {
        Outcome::Deleted(_) | Outcome::AlreadyGone | Outcome::Quarantined => GREEN,
        Outcome::Skipped(_) | Outcome::Abandoned(_) => YELLOW,
        Outcome::Failed(_) => RED.bold(),
    };
    line(paint(colour, outcome.word()), resource, outcome.why())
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
            resource.name
        ))
    )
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
    if freed > 0 {
        line += &format!(" ({} freed)", show_bytes(freed));
    }
    let counts = [
        (report.count("quarantined"), "quarantined"),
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
    format!("{line}. Run {}.", report.run)
}
