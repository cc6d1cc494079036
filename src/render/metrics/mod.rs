//! One run as a Prometheus text file.

mod file;

use std::collections::BTreeMap;

use self::file::{File, Previous, Series, labels};
use crate::model::{Plan, Report, RuleId, Space, Time, WarningCode};

const CEILING_UNMET: &str = "lapse_ceiling_unmet";
const LAST_SUCCESS: &str = "lapse_last_success_timestamp_seconds";

pub struct PolicyFacts {
    /// Tells this file's series from another policy's on the same host.
    pub label: String,
    pub digest: String,
}

pub struct Run<'a> {
    /// `None` if the policy did not load. Its series then keep the label that they had, or else get
    /// its path.
    pub policy: Option<&'a PolicyFacts>,
    pub policy_path: &'a str,
    pub started: Time,
    pub ended: Time,
    pub exit_code: u8,
    pub is_dry_run: bool,
    /// `None` if it did not get as far as a plan.
    pub plan: Option<&'a Plan>,
    pub report: Option<&'a Report>,
    /// The text of the previous file.
    pub previous: &'a str,
}

fn one(value: impl Into<f64>) -> Series {
    Series::from([(String::new(), value.into())])
}

pub fn metrics(run: &Run) -> String {
    let previous = &Previous::parse(run.previous);
    let policy = match (run.policy, &previous.policy) {
        (Some(policy), _) => labels(&[("policy", &policy.label)]),
        (None, Some(earlier)) => earlier.clone(),
        (None, None) => labels(&[("policy", run.policy_path)]),
    };
    let mut file = File {
        text: String::new(),
        policy,
        previous,
    };
    of_run(&mut file, run);
    of_plan(&mut file, run);
    of_deletions(&mut file, run);
    file.text
}

fn of_run(file: &mut File, run: &Run) {
    let ended = run.ended.seconds() as f64;
    let last_success = if run.exit_code == 0 {
        Some(ended)
    } else {
        file.previous.series(LAST_SUCCESS).into_values().next()
    };
    file.gauge(
        "lapse_last_run_timestamp_seconds",
        "When the last run ended.",
        Some(one(ended)),
    );
    file.gauge(
        LAST_SUCCESS,
        "When a run last ended with exit code 0; 0 if none has.",
        Some(one(last_success.unwrap_or(0.0))),
    );
    file.gauge(
        "lapse_last_run_duration_seconds",
        "How long the last run took.",
        Some(one(run.ended.since(run.started).as_secs_f64())),
    );
    file.gauge(
        "lapse_last_run_exit_code",
        "0 done, 1 refused, 3 incomplete.",
        Some(one(run.exit_code)),
    );
    file.gauge(
        "lapse_dry_run",
        "1 if the last run only planned.",
        Some(one(run.is_dry_run)),
    );
    let digest =
        |policy: &PolicyFacts| Series::from([(labels(&[("digest", &policy.digest)]), 1.0)]);
    file.gauge(
        "lapse_policy_info",
        "The digest of the policy's text, as last loaded.",
        run.policy.map(digest),
    );
    let runs = [0, 1, 3].map(|code: u8| {
        (
            labels(&[("exit_code", &code.to_string())]),
            f64::from(code == run.exit_code),
        )
    });
    file.counter("lapse_runs_total", "Runs, by exit code.", runs.into());
}

fn of_plan(
    file: &mut File,
    Run {
        plan,
        report,
        is_dry_run,
        ..
    }: &Run,
) {
    let deleted_nothing = report.is_none() && !is_dry_run;
    file.gauge(
        "lapse_resources",
        "Resources in the last plan.",
        plan.map(resources),
    );
    file.gauge(
        "lapse_resource_bytes",
        "Sizes in the last plan. What is not due has a series only if the run had to measure all of it anyway.",
        plan.map(bytes),
    );
    file.gauge(
        "lapse_unknown_resources",
        "How many resources the last plan found unknown. An engine or a store that could not be read counts as one.",
        plan.map(|plan| one(plan.summary().unknown as f64)),
    );
    let unmet =
        plan.map(|plan| ceilings(plan, deleted_nothing, file.previous.series(CEILING_UNMET)));
    file.gauge(
        CEILING_UNMET,
        "1 if the last run could not meet or measure this limit, such as min_free. In a dry run, 1 if the plan would not meet it.",
        unmet,
    );
    file.gauge(
        "lapse_warnings",
        "Warnings of the last plan, by code.",
        plan.map(warnings),
    );
    file.gauge(
        "lapse_free_bytes",
        "Free space after the last run, on each filesystem with a min_free.",
        plan.map(|plan| free(plan, *report)),
    );
}

fn of_deletions(file: &mut File, Run { plan, report, .. }: &Run) {
    let count = |word| {
        (
            labels(&[("outcome", word)]),
            report.map_or(0, |report| report.count(word)) as f64,
        )
    };
    let outcomes = Series::from(crate::model::Outcome::WORDS.map(count));
    let freed = one(plan
        .zip(*report)
        .map_or(0, |(plan, report)| report.freed(plan)) as f64);
    file.gauge(
        "lapse_last_run_deletions",
        "Planned deletions of the last run that had a plan, by outcome.",
        plan.map(|_| outcomes.clone()),
    );
    file.gauge(
        "lapse_last_run_freed_bytes",
        "What the last run with a plan freed, as far as it was measured.",
        plan.map(|_| freed.clone()),
    );
    file.counter(
        "lapse_deletions_total",
        "Planned deletions of all runs, by outcome.",
        outcomes,
    );
    file.counter(
        "lapse_freed_bytes_total",
        "What all runs freed, as far as it was measured.",
        freed,
    );
}

fn resources(plan: &Plan) -> Series {
    let none = |rule: RuleId| ["delete", "keep", "unknown"].map(|action| ((rule, action), 0.0));
    let mut counts: BTreeMap<_, f64> = (0..plan.rules.len() as RuleId).flat_map(none).collect();
    for (_, resource) in plan.listed() {
        for rule in resource.rules.iter() {
            *counts
                .entry((*rule, resource.decision.action()))
                .or_default() += 1.0;
        }
    }
    let series = |((rule, action), count)| {
        (
            labels(&[("rule", plan.address(rule)), ("action", action)]),
            count,
        )
    };
    counts.into_iter().map(series).collect()
}

/// A resource counts for its first rule, so that the series add up. Those that were measured add up to
/// nothing useful if others of their sort were not, unless they are what is held or deleted.
fn bytes(plan: &Plan) -> Series {
    let mut sums: BTreeMap<_, Option<u64>> = BTreeMap::new();
    for (_, resource) in plan.listed() {
        let key = (
            resource.rules[0],
            resource.decision.action(),
            resource.decision.reason(),
        );
        let is_quiet = super::words::quiet_word(resource).is_some();
        let bytes = resource.bytes.or((!is_quiet).then_some(0));
        let sum = sums.entry(key).or_insert(Some(0));
        *sum = sum.zip(bytes).map(|(sum, bytes)| sum.saturating_add(bytes));
    }
    let series = |((rule, action, reason), sum): (_, Option<u64>)| {
        Some((
            labels(&[
                ("rule", plan.address(rule)),
                ("action", action),
                ("reason", reason),
            ]),
            sum? as f64,
        ))
    };
    sums.into_iter().filter_map(series).collect()
}

/// Every ceiling of the policy has a series. One that this run has left out keeps its `earlier` value.
/// An apply that has deleted nothing has not met what its plan would have.
fn ceilings(plan: &Plan, deleted_nothing: bool, earlier: Series) -> Series {
    let key = |rule: &str, ceiling: &str| labels(&[("rule", rule), ("ceiling", ceiling)]);
    let mut unmet = Series::new();
    for ceiling in &plan.ceilings {
        let value = unmet
            .entry(key(plan.address(ceiling.rule), ceiling.key.word()))
            .or_default();
        let was_broken = if ceiling.key.is_free_space() {
            ceiling.before < ceiling.target
        } else {
            ceiling.before > ceiling.target
        };
        *value = value.max(f64::from(
            ceiling.met != Some(true) || (deleted_nothing && was_broken),
        ));
    }
    for rule in &plan.rules {
        for key in rule
            .ceilings
            .iter()
            .map(|ceiling| key(&rule.address, ceiling.word()))
        {
            let earlier = earlier.get(&key).copied().unwrap_or(0.0);
            unmet.entry(key).or_insert(earlier);
        }
    }
    unmet
}

fn warnings(plan: &Plan) -> Series {
    let count = |code: &WarningCode| {
        let count = plan
            .warnings
            .iter()
            .filter(|warning| warning.code == *code)
            .count();
        (labels(&[("code", code.word())]), count as f64)
    };
    let given = WarningCode::ALL.iter().filter(|code| code.is_given());
    given.map(count).collect()
}

fn free(plan: &Plan, report: Option<&Report>) -> Series {
    let mut series = Series::new();
    for (place, disk) in plan.disks.iter().enumerate() {
        let after = report.and_then(|report| report.disks.get(place)?.after.clone().ok());
        let Space { free, .. } = after.unwrap_or(disk.pool.space);
        series.insert(
            labels(&[("path", &disk.pool.path.to_string())]),
            free as f64,
        );
    }
    series
}
