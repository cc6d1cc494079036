//! A starter policy, with a rule for each kind of clutter that a scan finds, all off.

use super::scan_plans::plan_on_the_way;
use crate::Error;
use crate::model::{Plan, Resource, RuleId, SOURCE, counted, printable, show_bytes};
use crate::plan::{Purpose, Selection};
use crate::policy::show_age;
use crate::providers::Inventory;
use crate::scan::{ON_THE_ENGINE, Suggestion, of_catalogue, suggest, unnamed};

const HEADER: &str = r#"# Every rule below is "off": it deletes nothing, and keeps what it matches. To see what they
# would take, run `lapse plan --include-off --older-than 30d`. Then give one a retention such
# as "30d", and read `lapse plan` before you run `lapse apply`.
# Relative paths start at this file's folder. `lapse clean` has rules of its own: from this file
# it heeds only `protect` in [guard].
version = 1
"#;

const EXAMPLE: &str = r#"
# Each folder in workspaces/, whole. Its age is that of its newest file.
# [folders.jobs]
# paths = ["workspaces/{job}"]
# retention = "off"
# keep_if = [{ git = "unsaved" }]
"#;

/// For `lapse init`: a policy with a rule for each kind of clutter that the scan finds, all off. Also returns how many
/// rules it has.
pub fn starter(scan: &super::Scan) -> Result<(String, usize), Error> {
    let (session, mut inventory, mut walked) = (scan.clean.session()?, Inventory::default(), None);
    let system = &session.world.local;
    let root = scan.root(system)?;
    plan_on_the_way(&session, false, &mut inventory, |wanted| {
        let result = walked.insert(scan.walk(system, &root, &mut Vec::new(), wanted));
        result
            .as_mut()
            .map_or(Vec::new(), |it| std::mem::take(&mut it.2))
    })?;
    let (walked, ..) = walked.expect("it walks once")?;
    let mut suggestions = of_catalogue();
    suggestions.extend(suggest(&walked));
    suggestions.extend(ON_THE_ENGINE.iter().map(Suggestion::from));

    // What each matches is taken from a plan, so that the comments are true.
    let tables: String = suggestions.iter().map(|it| it.table("off")).collect();
    let text = format!("version = 1\ndocker = {{ timeout = \"10s\" }}\n{tables}");
    let lapse = super::scan::of_own_policy(scan.clean, &text)?;
    let session = lapse.session()?;
    let selection = Selection {
        purpose: Purpose::Count,
        ..Selection::default()
    };
    let plan = session
        .plan(session.observer(), &mut inventory, &selection)?
        .plan;
    let rules: Vec<String> = (0..)
        .zip(suggestions)
        .filter_map(|(id, rule)| commented(&plan, id, &rule))
        .collect();
    let left_out = |path| {
        format!(
            "\n# No rule covers {}: its name is not UTF-8, or files there that are named like logs are not text.\n",
            printable(path)
        )
    };
    let left_out: String = unnamed(&walked).map(left_out).collect();
    Ok((
        [HEADER, &rules.concat(), &left_out, EXAMPLE].concat(),
        rules.len(),
    ))
}

/// `None` for a rule that matches nothing.
fn commented(plan: &Plan, id: RuleId, rule: &Suggestion) -> Option<String> {
    let matched = plan
        .listed()
        .map(|(_, it)| it)
        .filter(|it| it.rules.contains(&id) && it.kind() != SOURCE);
    let inside: Vec<&Resource> = matched.collect();
    let place = if inside.first()?.kind().is_path() {
        "today"
    } else {
        "today on the Docker engine, whoever made them"
    };
    let mut facts = vec![format!(
        "Matches {} {place}",
        counted(inside.len(), &inside[0].kind().word().replace('_', " "))
    )];
    facts.extend(
        inside
            .iter()
            .filter_map(|it| it.bytes)
            .reduce(u64::saturating_add)
            .map(show_bytes),
    );
    facts.extend(
        inside
            .iter()
            .filter_map(|it| it.since)
            .min()
            .map(|since| format!("the oldest {} old", show_age(plan.at.since(since)))),
    );
    Some(format!("\n# {}.\n{}", facts.join("; "), rule.table("off")))
}
