//! Reading what every kind of rule has: retention, floors, ceilings and hooks.

use std::time::Duration;

use super::conditions::{self, Lists};
use super::table::{Field, Table};
use super::{records, scope};
use crate::model::Clock;
use crate::policy::dates::check_format;
use crate::policy::units::parse_size;
use crate::policy::vars::Spelled;
use crate::policy::*;

const DRAIN: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn read(kind: RuleKind, field: Field, lists: &Lists) -> Option<Rule> {
    if !field.value.get_ref().is_table() {
        field.misplaced(
            "a rule needs a name and a table of its own",
            format!("write [{}.NAME] above its keys", kind.word()),
        );
        return None;
    }
    let table = field.table(&keys::of_rule(kind))?;
    let timeout = table.timeout(TIMEOUT);
    let (scope, vocabulary) = match kind {
        RuleKind::Folders | RuleKind::Files | RuleKind::Logs => scope::paths(kind, &table),
        RuleKind::Records => records::read(&table, timeout),
        _ => scope::docker(kind, &table),
    };
    let hook = |key| table.get(key)?.command(Some(&vocabulary), timeout);
    let count = |key| table.get(key)?.positive_count();
    let default_group = match kind {
        RuleKind::Images => Some(Template::of_placeholder("repo")),
        RuleKind::Logs => Some(Template::new(&Spelled::written("{parent}/{family}"))),
        _ => None,
    };
    let since = since(kind, &table, &vocabulary);
    let asking = conditions::Asking { kind, vocabulary: &vocabulary, since: &since, lists, timeout };
    let rule = Rule {
        kind,
        address: format!("{}.{}", kind.word(), field.key),
        keep_if: table.each("keep_if", |item| conditions::read(item, &asking)),
        retention: table.get("retention").and_then(|field| field.parsed(retention)),
        min_age: table.get("min_age").and_then(|field| field.duration(Minutes::Ambiguous)),
        floors: Floor::ALL.into_iter().filter_map(|floor| Some((floor, count(floor.key())? as usize))).collect(),
        max_count: count("max_count"),
        max_size: table.get("max_size").and_then(|field| field.parsed(parse_size)),
        min_free: table.get("min_free").and_then(|field| field.parsed(Sizing::parse)),
        group_by: table.get("group_by").and_then(|field| field.template(&vocabulary)).or(default_group),
        quarantine: table.get("quarantine").and_then(|field| field.positive_duration(Minutes::Ambiguous)),
        before_delete: hook("before_delete"),
        after_delete: hook("after_delete"),
        drain: table.get("drain").and_then(|field| field.duration(Minutes::Implied)).unwrap_or(DRAIN),
        since,
        scope: scope?,
        vocabulary,
    };
    check_together(&rule, &table);
    Some(rule)
}

fn retention(text: &str) -> Result<Retention, Invalid> {
    match text.trim().to_lowercase().as_str() {
        "off" => Ok(Retention::Off),
        "immediate" => Ok(Retention::Immediate),
        word if word.starts_with(char::is_alphabetic) => Err(Invalid::new(format!("`{text}` is not a retention"))
            .help("write a duration such as \"30d\", or \"immediate\", or \"off\"")),
        _ => match parse_duration(text, Minutes::Ambiguous)? {
            Duration::ZERO => Err(Invalid::new("a retention of zero could mean two things")
                .help("write \"off\" to keep everything, or \"immediate\" to delete at any age")),
            span => Ok(Retention::After(span)),
        },
    }
}

fn since(kind: RuleKind, table: &Table, vocabulary: &Vocabulary) -> Since {
    use Since::{Activity, Created, Stopped, Used};
    let mut words = match kind {
        RuleKind::Folders | RuleKind::Files | RuleKind::Logs => vec![
            ("modified", Activity(Clock::Modified)),
            ("changed", Activity(Clock::Changed)),
            ("used", Activity(Clock::Used)),
            ("created", Created),
        ],
        RuleKind::Containers => vec![("stopped", Stopped), ("created", Created)],
        RuleKind::Networks => vec![("created", Created)],
        RuleKind::Volumes => vec![("created", Created), ("used", Used)],
        RuleKind::Images => vec![("used", Used), ("created", Created)],
        RuleKind::BuildCache => vec![("used", Used)],
        RuleKind::Records if records::is_ledger(table) => vec![("created", Created), ("stopped", Stopped)],
        RuleKind::Records => vec![],
    };
    let mut chosen = 0;
    if let Some(field) = table.get("since") {
        let Some(template) = field.template(vocabulary) else { return Since::Never };
        if template.placeholders().next().is_some() {
            let format = table
                .get("since_format")
                .and_then(|field| field.parsed(|text| check_format(text).map(|()| text.to_owned())));
            return Since::Template { template, format };
        }
        let word = template.lead().trim().to_lowercase();
        chosen = words.iter().position(|(known, _)| *known == word).unwrap_or_else(|| {
            let known: String = words.iter().map(|(word, _)| format!("\"{word}\", ")).collect();
            let example = if kind == RuleKind::Records { "{field.created_at}" } else { "{date}" };
            field.wrong::<()>(
                format!("{} have no age since `{word}`", kind.word()),
                format!("write {known}a template such as \"{example}\""),
            );
            0
        });
    }
    table.refuse(&["since_format"], "unless `since` is a template");
    if words.is_empty() { Since::Never } else { words.swap_remove(chosen).1 }
}

/// Checks the keys that depend on each other.
fn check_together(rule: &Rule, table: &Table) {
    let any = |keys: &[&str]| keys.iter().any(|key| table.has(key));
    let has_floor = any(&Floor::ALL.map(Floor::key));
    let has_ceiling = any(&["max_count", "max_size", "min_free"]);
    if !table.has("retention") && !has_ceiling {
        table.lacks(
            format!("the rule {} never says what is due", rule.address),
            "add a `retention` such as \"30d\", or a ceiling",
        );
    }
    if rule.retention == Some(Retention::Immediate) {
        for field in ["max_count", "max_size", "min_free"].into_iter().filter_map(|key| table.get(key)) {
            field.misplaced(
                format!("`{}` has no effect, since \"immediate\" makes everything due", field.key),
                "take out `retention` to delete down to the ceiling",
            );
        }
    }
    if !has_floor && !table.has("max_count") {
        table.refuse(&["group_by"], "without a floor or `max_count`");
    }
    let probes =
        rule.keep_if.iter().any(|condition| matches!(condition.test, Test::Command { .. } | Test::Exec { .. }));
    if !probes && !any(&["before_delete", "after_delete", "list"]) {
        table.refuse(&["timeout"], "in a rule without commands");
    }
    if let Some(field) = table.get("quarantine").filter(|_| table.has("min_free")) {
        field.misplaced("`quarantine` frees no space, so it cannot meet `min_free`", "take one of them out");
    }
    let needs_age = matches!(rule.retention, Some(Retention::After(_)))
        || has_floor
        || has_ceiling
        || any(&["min_age", "gone_after"]);
    if needs_age && matches!(rule.since, Since::Never) && !table.has("since") {
        table.lacks("these entries have no age without `since`", "add one such as since = \"{field.created_at}\"");
    }
    if rule.kind == RuleKind::Records && !table.has("owns") {
        table.refuse(&["gone_after", "drain", "max_size", "min_free"], "without `owns`");
    }
}
