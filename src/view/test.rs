//! `lapse test`.

use super::{Page, Style};
use crate::Error;
use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::{counted, printable};
use crate::policy::{self, KindReader, Source, Test};
use crate::providers::{Check, Planned, Settings, Tested, run_test};
use crate::render::json::FORMAT_VERSION;
use crate::render::{BOLD, GREEN, RED, paint, why};

fn has_passed(tested: &Tested) -> bool {
    tested.checks.iter().all(|check| check.failure.is_none())
}

/// `lapse test`: runs the policy's `[[test]]` tables on the hosts that they describe. Each gives the policy's variables
/// their values, so it takes a builder. It touches no disk, engine or command.
pub fn test(crate::Builder(setup): &crate::Builder, style: Style) -> Result<Page, Error> {
    let (sources, here) = (&setup.policy.sources, setup.surroundings());
    let tests = policy::tests(
        &sources.files,
        Settings::with(&setup.providers).descriptions(),
    )?;
    if tests.is_empty() {
        return Err(crate::ErrorKind::Policy
            .says("the policy has no test; add a [[test]] table with a `name` and a `given`"));
    }
    let mut results = Vec::new();
    for test in &tests {
        let tested = run_test(&setup.providers, &sources.files, &here, test)
            .map_err(|mistakes| mistakes.in_test(&test.name))?;
        setup.check_variables(&tested.variable_names)?;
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
    let mut page = Page {
        is_incomplete: failed > 0,
        ..Page::default()
    };
    if style.is_json() {
        let tests: Value = results
            .iter()
            .map(|(test, tested)| as_json(&sources.files, test, tested))
            .collect();
        page.json = Some(
            json!({ "format_version": FORMAT_VERSION, "passed": passed, "failed": failed, "tests": tests, "unreached": unreached }),
        );
    } else {
        let shown = results
            .iter()
            .filter(|(_, tested)| !style.quiet || !has_passed(tested));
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
        page.text += &(format!(
            "{out}\n{} {passed} passed, {failed} failed.\n",
            paint(BOLD, "Tests:")
        ));
    }
    Ok(page)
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
