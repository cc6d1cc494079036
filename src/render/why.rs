//! The decision for one resource, with the chain of its holders down to the root cause.

use super::words::{name_with_place, why};
use super::{BOLD, CYAN, RED, YELLOW, paint};
use crate::model::{
    Decision, Plan, Resource, RuleId, Time, Unit, chain, counted, printable, show_bytes,
};
use crate::policy::show_age;

pub fn due(resource: &Resource) -> Option<Time> {
    if let Decision::Keep { due, .. } = resource.decision {
        due
    } else {
        None
    }
}

fn verdict(resource: &Resource) -> String {
    match resource.decision {
        _ if !resource.is_listed() && resource.decision.evidence().is_none() => {
            "no rule matches it, so it stays".into()
        }
        Decision::Delete { step, .. } => {
            format!(
                "{} in step {step}, {}",
                paint(RED, "delete"),
                printable(why(resource))
            )
        }
        Decision::Keep { .. } => format!("{}, {}", paint(CYAN, "keep"), printable(why(resource))),
        Decision::Unknown { .. } => {
            format!("{}, {}", paint(YELLOW, "keep"), printable(why(resource)))
        }
    }
}

/// Why a rule whose pattern fits a name does not match it, a line for each.
pub fn near_misses(plan: &Plan, misses: &[(RuleId, String)]) -> String {
    let line = |(rule, why): &(RuleId, String)| {
        printable(format_args!(
            "{} does not match it: {why}.",
            plan.address(*rule)
        )) + "\n"
    };
    misses.iter().map(line).collect()
}

pub fn explain(plan: &Plan, index: usize) -> String {
    let resource = &plan.resources[index];
    let title = |resource: &Resource| {
        printable(format_args!(
            "{} {}",
            resource.kind().word(),
            name_with_place(resource)
        ))
    };
    let mut out = paint(BOLD, title(resource)) + "\n";
    let mut row = |label: &str, text: String| out += &format!("  {label:<9} {text}\n");
    for rule in resource
        .rules
        .iter()
        .map(|rule| &plan.rules[*rule as usize])
    {
        row(
            "rule",
            format!("{}  ({})", printable(&rule.address), rule.terms),
        );
    }
    if let Some(Unit { name, members }) = plan.units.of(index) {
        row(
            "unit",
            printable(format_args!(
                "{name}, with {}",
                counted(members.len(), "member")
            )),
        );
    }
    resource.since.inspect(|since| {
        row(
            "age",
            format!("{}, since {since}", show_age(plan.at.since(*since))),
        )
    });
    if let Some(entry) = resource
        .notes
        .as_ref()
        .and_then(|notes| notes.dated_by.as_ref())
    {
        row("newest", printable(entry));
    }
    resource
        .bytes
        .filter(|_| resource.is_listed())
        .inspect(|bytes| row("frees", show_bytes(*bytes)));
    for lease in plan.leases.get(&index).into_iter().flatten() {
        row("lease", printable(lease));
    }
    row("decision", verdict(resource));
    for other in resource.notes.iter().flat_map(|notes| &notes.takes_along) {
        row("takes", printable(other));
    }
    for earlier in plan.order().filter(|edge| edge.to == index).take(20) {
        row("after", title(&plan.resources[earlier.from]));
    }
    let chain = chain(&plan.resources, index);
    for holder in chain[1..].iter().map(|holder| &plan.resources[*holder]) {
        let rules: String = holder
            .rules
            .iter()
            .map(|rule| format!(" [{}]", printable(plan.address(*rule))))
            .collect();
        row(
            "held by",
            format!("{}{rules}: {}", title(holder), verdict(holder)),
        );
    }
    if let Some((root, due)) = chain
        .last()
        .and_then(|root| Some((*root, due(&plan.resources[*root])?)))
    {
        row(
            "falls due",
            format!(
                "{due}, in {}{}",
                show_age(due.since(plan.at)),
                if root == index {
                    ""
                } else {
                    ", with what holds it"
                }
            ),
        );
    }
    out
}
