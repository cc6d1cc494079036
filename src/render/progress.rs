//! What came of each deletion, and of the run.

use super::{BOLD, GREEN, RED, YELLOW, paint};
use crate::model::*;
use crate::policy::show_bytes;

/// `deleted container job-1`, or `skipped folder /a: why`.
pub fn outcome(resource: &Resource, outcome: &Outcome) -> String {
    let colour = match outcome {
        Outcome::Deleted(_) | Outcome::Quarantined => GREEN,
        Outcome::Skipped(_) | Outcome::Abandoned(_) => YELLOW,
        Outcome::Failed(_) => RED.bold(),
    };
    line(paint(colour, outcome.word()), resource, outcome.why())
}

pub fn unknown(resource: &Resource) -> String {
    line(paint(YELLOW, "unknown"), resource, resource.decision.evidence().map(|evidence| evidence.detail.as_str()))
}

fn line(word: String, resource: &Resource, why: Option<&str>) -> String {
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    format!("{word} {}", printable(format_args!("{} {}{why}", resource.kind.word(), resource.name)))
}

/// `Applied: 5 deleted (1.2 GB freed), 1 skipped.`
pub fn summary(plan: &Plan, report: &Report) -> String {
    let freed =
        Some(report.freed(plan)).filter(|bytes| *bytes > 0).map(|bytes| format!(" ({} freed)", show_bytes(bytes)));
    let counts = ["quarantined", "skipped", "failed"].map(|word| (report.count(word), word));
    let counts = counts
        .into_iter()
        .chain([(report.failed_hooks, "with a failed after_delete"), (plan.summary().unknown, "unknown")]);
    let rest: String =
        counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!(", {count} {word}")).collect();
    let title = paint(BOLD, if report.interrupted { "Interrupted:" } else { "Applied:" });
    format!("{title} {} deleted{}{rest}. Run {}.", report.count("deleted"), freed.unwrap_or_default(), report.run)
}
