//! A starter policy, with a rule for each kind of clutter that a scan finds, all off.

use crate::Error;
use crate::model::{
    Plan, Resource, RuleId, SOURCE, Text, at_or_below, counted, printable, show_bytes,
};
use crate::plan::{Purpose, Selection};
use crate::policy::{escape, show_age};
use crate::providers::Inventory;
use crate::scan::{Suggestion, suggest, unnamed};

const HEADER: &str = r#"# Every rule below is "off": it deletes nothing, and keeps what it matches. To see what they
# would take, run `lapse plan --include-off --older-than 30d`. Then give one a retention such
# as "30d", and read `lapse plan` before you run `lapse apply`.
# Relative paths start at this file's folder.
version = 1

[guard]
# A larger plan is refused whole.
max_deletes = 1000
"#;

const EXAMPLE: &str = r#"
# Each folder in workspaces/, whole. Its age is that of its newest file.
# [folders.jobs]
# paths = ["workspaces/{job}"]
# retention = "off"
# keep_if = [{ git = "unsaved" }]
"#;

const ON_THE_ENGINE: [(&str, &str); 5] = [
    ("containers.stopped", "all = true\n"),
    ("networks.unused", "all = true\n"),
    ("volumes.anonymous", "anonymous = true\n"),
    ("images.dangling", "dangling = true\n"),
    ("build_cache.all", "all = true\n"),
];

fn table(Suggestion { address, keys }: &Suggestion) -> String {
    format!("[{address}]\n{keys}retention = \"off\"\n")
}

/// For `lapse init`: a policy with a rule for each kind of clutter that the scan finds, all off. Also returns how many
/// rules it has.
pub fn starter(scan: &super::Scan) -> Result<(String, usize), Error> {
    let (system, root) = &scan.start()?;
    let (walked, ..) = scan.walk(system, root, &mut Vec::new(), None)?;
    let mut suggestions = suggest(&walked);
    suggestions.extend(ON_THE_ENGINE.map(|(address, keys)| Suggestion {
        address: address.into(),
        keys: keys.into(),
    }));

    // What each matches is taken from a plan, so that the comments are true.
    let tables: String = suggestions.iter().map(table).collect();
    let lapse = super::scan::of_own_policy(
        scan.builder,
        &format!("version = 1\ndocker = {{ timeout = \"10s\" }}\n{tables}"),
        root,
    )?;
    let session = lapse.session()?;
    let selection = Selection {
        purpose: Purpose::Count,
        ..Selection::default()
    };
    let plan = session
        .plan(session.observer(), &mut Inventory::default(), &selection)?
        .plan;
    let rules: Vec<String> = (0..)
        .zip(suggestions)
        .filter_map(|(id, rule)| commented(&plan, id, rule, root))
        .collect();
    let left_out = |path| {
        format!(
            "\n# No rule covers {}: its name is not UTF-8, or its repository is outside this folder.\n",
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
fn commented(plan: &Plan, id: RuleId, mut rule: Suggestion, root: &Text) -> Option<String> {
    let matched = plan
        .listed()
        .map(|(_, it)| it)
        .filter(|it| it.rules.contains(&id) && it.kind() != SOURCE);
    let (inside, outside): (Vec<&Resource>, Vec<&Resource>) =
        matched.partition(|it| !it.kind().is_path() || at_or_below(it.name(), root));
    let place = if inside.first()?.kind().is_path() {
        "today"
    } else {
        "today on the Docker engine, whoever made them"
    };
    // A repository's worktrees may be anywhere.
    if !outside.is_empty() {
        let names = outside.iter().map(|it| escape(&it.name().to_string()));
        rule.keys += &format!(
            "exclude = {}\n",
            toml::Value::from(names.collect::<Vec<_>>())
        );
    }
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
    Some(format!("\n# {}.\n{}", facts.join("; "), table(&rule)))
}
