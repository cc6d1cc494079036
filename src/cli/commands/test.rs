//! `lapse test`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::{Ending, Exit, session};
use crate::kinds::{Check, Planned, Settings, Tested, run_test};
use crate::model::{counted, printable};
use crate::policy::{self, KindReader, Source, Test};
use crate::render::json::FORMAT_VERSION;
use crate::render::{BOLD, GREEN, RED, paint, why};

fn has_passed(tested: &Tested) -> bool {
    tested.checks.iter().all(|check| check.failure.is_none())
}

pub fn run(common: &Common, console: &Console) -> Ending {
    let sources = session::read_sources(common)?;
    let here = session::surroundings(common, &sources);
    let tests = policy::tests(&sources.files, Settings::default().dialects())?;
    if tests.is_empty() {
        return Err(Failure::NoTests);
    }
    let mut results = Vec::new();
    for test in &tests {
        let tested = run_test(&sources.files, &here, test).inspect_err(|_| {
            console.aside(&(printable(format_args!("In the test \"{}\":", test.name)) + "\n"));
        })?;
        session::check_variables(common, &tested.variable_names)?;
        results.push((test, tested));
    }
    let reached: BTreeSet<&String> = results
        .iter()
        .flat_map(|(_, tested)| &tested.reached)
        .collect();
    let unreached: Vec<&str> = results[0]
        .1
        .rules
        .iter()
        .filter(|rule| !reached.contains(rule))
        .map(String::as_str)
        .collect();
    let failed = results
        .iter()
        .filter(|(_, tested)| !has_passed(tested))
        .count();
    let passed = results.len() - failed;
    if console.is_json() {
        let tests: Value = results
            .iter()
            .map(|(test, tested)| as_json(&sources.files, test, tested))
            .collect();
        console.json(&json!({ "format_version": FORMAT_VERSION, "passed": passed, "failed": failed, "tests": tests, "unreached": unreached }));
    } else {
        let shown = results
            .iter()
            .filter(|(_, tested)| !console.quiet || !has_passed(tested));
        let mut out: String = shown
            .map(|(test, tested)| as_text(&sources.files, test, tested))
            .collect();
        if !unreached.is_empty() {
            out += &format!(
                "\n{}\n",
                printable(format_args!(
                    "No test has a match for {}.",
                    unreached.join(", ")
                ))
            );
        }
        console.print(&format!(
            "{out}\n{} {passed} passed, {failed} failed.\n",
            paint(BOLD, "Tests:")
        ));
    }
    Ok(if failed == 0 {
        Exit::Done
    } else {
        Exit::Refused
    })
}

fn as_text(files: &[Source], test: &Test, tested: &Tested) -> String {
    let name = printable(&test.name);
    if has_passed(tested) {
        return format!(
            "{}      {name} ({})\n",
            paint(GREEN, "ok"),
            counted(tested.checks.len(), "expectation")
        );
    }
    let mut out = format!("{}  {name}\n\n", paint(RED.bold(), "FAILED"));
    for Check {
        label,
        spot,
        expected,
        action,
        reason,
        failure,
    } in &tested.checks
    {
        let Some((planned, deciding)) = failure else {
            continue;
        };
        let found = format!("{action} ({})", reason.unwrap_or("no rule matches it"));
        out += &spot.render(
            files,
            &format!("{label}: expected {expected}, but the plan says {found}"),
        );
        out.extend(
            explanation(planned, deciding)
                .lines()
                .map(|line| format!("  {line}\n")),
        );
        out.push('\n');
    }
    out
}

fn explanation(
    Planned {
        plan, near_misses, ..
    }: &Planned,
    deciding: &[usize],
) -> String {
    let mut out: String = deciding
        .iter()
        .map(|index| why::explain(plan, *index))
        .collect();
    out += &why::near_misses(plan, near_misses);
    out.extend(
        plan.refusal
            .iter()
            .map(|why| printable(format_args!("The whole plan is refused: {why}.")) + "\n"),
    );
    out
}

fn as_json(files: &[Source], test: &Test, tested: &Tested) -> Value {
    let check = |check: &Check| {
        let (file, line) = check.spot.place(files);
        json!({
            "thing": check.label,
            "file": file,
            "line": line,
            "expect": check.expected,
            "action": check.action,
            "reason": check.reason,
            "passed": check.failure.is_none(),
        })
    };
    json!({ "name": test.name, "passed": has_passed(tested), "checks": tested.checks.iter().map(check).collect::<Value>() })
}
