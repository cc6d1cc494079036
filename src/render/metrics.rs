//! One run as a Prometheus text file.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::model::{Plan, Report, RuleId, Time};

const LAST_SUCCESS: &str = "lapse_last_success_timestamp_seconds";

pub struct Run<'a> {
    /// Tells this file's series from another policy's on the same host.
    pub policy: &'a str,
    pub started: Time,
    pub ended: Time,
    pub exit_code: u8,
    /// `None` if it did not get as far as a plan.
    pub plan: Option<&'a Plan>,
    pub report: Option<&'a Report>,
    /// The text of the previous file, from which the time of the last success is carried over.
    pub previous: &'a str,
}

fn label(name: &str, value: &str) -> String {
    format!(
        "{name}=\"{}\"",
        value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    )
}

pub fn metrics(run: &Run) -> String {
    let mut out = String::new();
    let policy = label("policy", run.policy);
    let mut gauge = |name: &str, help: &str, series: Vec<(String, f64)>| {
        if !series.is_empty() {
            let _ = writeln!(out, "# HELP {name} {help}\n# TYPE {name} gauge");
        }
        for (labels, value) in series {
            let _ = writeln!(
                out,
                "{name}{{{policy}{}{labels}}} {value}",
                if labels.is_empty() { "" } else { "," }
            );
        }
    };
    let one = |value: f64| vec![(String::new(), value)];
    let earlier = run
        .previous
        .lines()
        .find(|line| line.starts_with(LAST_SUCCESS))
        .and_then(|line| line.rsplit(' ').next()?.parse().ok());
    let last_success = if run.exit_code == 0 {
        run.ended.seconds() as f64
    } else {
        earlier.unwrap_or(0.0)
    };
    gauge(
        "lapse_last_run_timestamp_seconds",
        "When the last run ended.",
        one(run.ended.seconds() as f64),
    );
    gauge(
        LAST_SUCCESS,
        "When a run last ended with exit code 0; 0 if none has.",
        one(last_success),
    );
    gauge(
        "lapse_last_run_duration_seconds",
        "How long the last run took.",
        one(run.ended.since(run.started).as_secs_f64()),
    );
    gauge(
        "lapse_last_run_exit_code",
        "0 done, 1 refused, 3 incomplete.",
        one(run.exit_code.into()),
    );
    let Some(plan) = run.plan else { return out };

    let mut counts: BTreeMap<_, usize> = (0..plan.rules.len() as RuleId)
        .flat_map(|rule| ["delete", "keep", "unknown"].map(|action| ((rule, action), 0)))
        .collect();
    for (_, resource) in plan.listed() {
        for rule in resource.rules.iter() {
            *counts
                .entry((*rule, resource.decision.action()))
                .or_default() += 1;
        }
    }
    let of_rule = |rule: RuleId, name: &str, value: &str| {
        format!(
            "{},{}",
            label("rule", plan.address(rule)),
            label(name, value)
        )
    };
    gauge(
        "lapse_resources",
        "Resources in the last plan.",
        counts
            .iter()
            .map(|((rule, action), count)| (of_rule(*rule, "action", action), *count as f64))
            .collect(),
    );
    gauge(
        "lapse_unknown_resources",
        "Resources and sources that the last plan could not judge.",
        one(plan.summary().unknown as f64),
    );
    let mut unmet = BTreeMap::<_, bool>::new();
    for ceiling in &plan.ceilings {
        *unmet.entry((ceiling.rule, ceiling.key)).or_default() |= ceiling.met != Some(true);
    }
    let unmet = unmet
        .iter()
        .map(|((rule, key), unmet)| (of_rule(*rule, "ceiling", key.word()), f64::from(*unmet)));
    gauge(
        "lapse_ceiling_unmet",
        "1 if the last plan could not meet or measure this ceiling.",
        unmet.collect(),
    );
    let outcomes = ["deleted", "quarantined", "skipped", "failed"].map(|word| {
        (
            label("outcome", word),
            run.report.map_or(0, |report| report.count(word)) as f64,
        )
    });
    gauge(
        "lapse_last_run_deletions",
        "Planned deletions of the last run, by outcome.",
        outcomes.into(),
    );
    gauge(
        "lapse_last_run_freed_bytes",
        "What the last run freed, as far as it was measured.",
        one(run.report.map_or(0, |report| report.freed(plan)) as f64),
    );
    out
}
