//! Reading what every kind of rule has: retention, floors, ceilings and hooks.

use std::time::Duration;

use super::conditions;
use super::kinds::{AskingRule, KindReader, RuleHead};
use super::table::{Field, Table};
use crate::model::RuleId;
use crate::policy::dates::check_format;
use crate::policy::deadline::DeadlineKeys;
use crate::policy::description::RuleKind;
use crate::policy::invalid::Invalid;
use crate::policy::rule::{Floor, GroupBy, Retention, Rule, Since, TimeTemplate, Vocabulary};
use crate::policy::template::Template;
use crate::policy::units::{Minutes, Sizing, parse_duration, parse_percent, parse_size};

const DRAIN: Duration = Duration::from_secs(5);
const CEILINGS: [&str; 4] = ["max_count", "max_size", "min_free", "min_free_inodes"];
const DEADLINES: [&str; 2] = ["ttl", "expires"];
const TIMEOUT: Duration = Duration::from_secs(60);

/// Also says whether the rule needs the policy to have a `name`.
pub fn read(
    id: RuleId,
    kind: RuleKind,
    field: Field,
    kinds: &mut dyn KindReader,
) -> Option<(Rule, bool)> {
    if !field.value.get_ref().is_table() {
        field.misplaced(
            "a rule needs a name and a table of its own",
            format!("write [{}.NAME] above its keys", kind.word),
        );
        return None;
    }
    let table = field.table(&kind.all_keys())?;
    let timeout = table.timeout(TIMEOUT);
    let head = RuleHead { id, kind, timeout };
    let mut scope = None;
    kinds.read(super::Part::Rule(head, &table, &mut scope));
    let scope = scope.expect("a provider reads the rules that it describes");
    let keep_if = table.each("keep_if", |item| {
        conditions::read(
            item,
            &AskingRule {
                head,
                scope: &scope,
            },
            kinds,
        )
    });
    for item in table
        .get("owns")
        .iter()
        .flat_map(Field::items)
        .filter(|item| item.value.get_ref().is_table())
    {
        let owned = Table::of(item, item.entries());
        for (kind, _) in &item.reader.language.ownable {
            owned
                .get(kind.word())
                .into_iter()
                .for_each(|field| kinds.read(super::Part::Owned(field, &owned)));
        }
    }
    let vocabulary = scope.vocabulary;
    let hook = |key| table.get(key)?.command(Some(&vocabulary), timeout);
    let count = |key| table.get(key)?.positive_count();
    let age = |key| table.get(key)?.positive_duration(Minutes::Ambiguous);
    let rule = Rule {
        kind,
        address: format!("{}.{}", kind.word, field.key),
        since: scope.since,
        includes_live: scope.includes_live,
        owns: scope.owns,
        keep_if,
        retention: table
            .get("retention")
            .and_then(|field| field.parsed(retention)),
        deadline: DeadlineKeys {
            ttl: own_value(&table, "ttl", &vocabulary),
            expires: own_value(&table, "expires", &vocabulary),
        },
        min_age: table
            .get("min_age")
            .and_then(|field| field.duration(Minutes::Ambiguous)),
        due_for: age("due_for"),
        gone_after: age("gone_after"),
        floors: Floor::ALL
            .into_iter()
            .filter_map(|floor| Some((floor, count(floor.key())? as usize)))
            .collect(),
        max_count: count("max_count"),
        max_size: table
            .get("max_size")
            .and_then(|field| field.parsed(parse_size)),
        min_free: table
            .get("min_free")
            .and_then(|field| field.parsed(Sizing::parse)),
        min_free_inodes: table.get("min_free_inodes").and_then(inodes),
        trim_to: table
            .get("trim_to")
            .and_then(|field| field.parsed(parse_size)),
        max_deletes: table.get("max_deletes").and_then(|field| field.count()),
        max_share: table
            .get("max_share")
            .and_then(|field| field.parsed(parse_percent)),
        group_by: group_by(&table, &vocabulary, scope.default_group),
        unit: table
            .get("unit")
            .and_then(|field| field.template(&vocabulary)),
        quarantine: age("quarantine"),
        before_delete: hook("before_delete"),
        after_delete: hook("after_delete"),
        drain: table
            .get("drain")
            .and_then(|field| field.duration(Minutes::Implied))
            .unwrap_or(DRAIN),
        vocabulary,
        written: kind
            .all_keys()
            .iter()
            .filter(|key| key.lean.is_some())
            .filter_map(|key| Some((key.name, table.get(key.name)?.written_items())))
            .collect(),
    };
    check_together(&rule, &table, scope.has_commands);
    Some((rule, scope.needs_policy_name))
}

/// Writing out the kind's default changes nothing, so a template with the same placeholders keeps
/// its fallback.
fn group_by(table: &Table, vocabulary: &Vocabulary, default: Option<GroupBy>) -> Option<GroupBy> {
    let Some(template) = table
        .get("group_by")
        .and_then(|field| field.template(vocabulary))
    else {
        return default;
    };
    let default =
        default.filter(|default| default.template.placeholders().eq(template.placeholders()));
    Some(GroupBy {
        template,
        fallback: default.and_then(|default| default.fallback),
    })
}

/// A template that is to give each resource a value of its own.
fn own_value(table: &Table, key: &str, vocabulary: &Vocabulary) -> Option<Template> {
    let field = table.get(key)?;
    let template = field.template(vocabulary)?;
    if template.placeholders().next().is_none() {
        return field.wrong(
            format!(
                "`{key}` says where each resource has its own value, but this has no placeholder"
            ),
            "write a template such as \"{label.ttl}\", or use `retention`",
        );
    }
    Some(template)
}

fn inodes(field: Field) -> Option<Sizing> {
    if field.value.get_ref().is_integer() {
        field.positive_count().map(Sizing::Count)
    } else {
        field.parsed(Sizing::parse_count)
    }
}

fn retention(text: &str) -> Result<Retention, Invalid> {
    match text.trim().to_lowercase().as_str() {
        "off" => Ok(Retention::Off),
        "immediate" => Ok(Retention::Immediate),
        word if word.starts_with(char::is_alphabetic) => {
            Err(Invalid::new(format!("`{text}` is not a retention"))
                .help("write a duration such as \"30d\", or \"immediate\", or \"off\""))
        }
        _ => match parse_duration(text, Minutes::Ambiguous)? {
            Duration::ZERO => Err(Invalid::new("a retention of zero could mean two things")
                .help("write \"off\" to keep everything, or \"immediate\" to delete at any age")),
            span => Ok(Retention::After(span)),
        },
    }
}

impl Table<'_> {
    /// Whether the rule can delete only what has a deadline of its own.
    #[cfg(feature = "kubernetes")]
    pub fn has_only_deadlines(&self) -> bool {
        let any = |keys: &[&str]| keys.iter().any(|key| self.has(key));
        any(&DEADLINES) && !self.has("retention") && !any(&CEILINGS)
    }
    /// A rule that would match everything has to say so.
    pub fn check_selects(&self, rule: RuleHead, has_selector: bool) {
        match (has_selector, self.flag("all")) {
            (false, false) => self.lacks(
                format!("this rule would match all {}", rule.kind.word),
                "narrow it with `names` or `labels`, or say all = true",
            ),
            (true, true) => self.refuse(&["all"], "beside a selector"),
            (true, false) | (false, true) => {}
        }
    }
    /// Reads `since`. `words` has the kind's own, the default first; the one that is chosen is
    /// returned too. `example` is a template to suggest.
    pub fn since<T: Copy>(
        &self,
        rule: RuleHead,
        vocabulary: &Vocabulary,
        words: &[(&'static str, T)],
        example: &str,
    ) -> (Since, Option<(&'static str, T)>) {
        let mut chosen = words.first();
        if let Some(field) = self.get("since") {
            let Some(template) = field.template(vocabulary) else {
                return (Since::Never, None);
            };
            if template.placeholders().next().is_some() {
                let format = self.get("since_format").and_then(|field| {
                    field.parsed(|text| check_format(text).map(|()| text.to_owned()))
                });
                return (Since::Template(TimeTemplate { template, format }), None);
            }
            let word = template.lead().trim().to_lowercase();
            chosen = words.iter().find(|(known, _)| *known == word).or_else(|| {
                let known: String = words
                    .iter()
                    .map(|(word, _)| format!("\"{word}\", "))
                    .collect();
                field.wrong(
                    format!("{} have no age since `{word}`", rule.kind.word),
                    format!("write {known}a template such as \"{example}\""),
                )
            });
        }
        self.refuse(&["since_format"], "unless `since` is a template");
        (
            if chosen.is_some() {
                Since::Own
            } else {
                Since::Never
            },
            chosen.copied(),
        )
    }
}

/// Checks the keys that depend on each other.
fn check_together(rule: &Rule, table: &Table, has_own_commands: bool) {
    let any = |keys: &[&str]| keys.iter().any(|key| table.has(key));
    let has_floor = any(&Floor::ALL.map(Floor::key));
    let has_ceiling = any(&CEILINGS);
    if !any(&["retention", "trim_to"]) && !any(&DEADLINES) && !has_ceiling {
        table.lacks(
            format!("the rule {} never says what is due", rule.address),
            "add a `retention` such as \"30d\", or a limit such as `max_count`",
        );
    }
    if rule.retention == Some(Retention::Immediate) && !any(&DEADLINES) {
        for field in CEILINGS.into_iter().filter_map(|key| table.get(key)) {
            field.misplaced(
                format!(
                    "`{}` has no effect, since \"immediate\" makes everything due",
                    field.key
                ),
                "take out `retention` to delete only down to that limit",
            );
        }
    }
    if !has_floor && !any(&["max_count", "max_share"]) {
        table.refuse(
            &["group_by"],
            "without a key such as `keep_last`, `max_count` or `max_share`",
        );
    }
    let has_probes = rule
        .keep_if
        .iter()
        .any(|condition| condition.runs_a_command);
    if !has_probes && !has_own_commands && !any(&["before_delete", "after_delete"]) {
        table.refuse(&["timeout"], "in a rule without commands");
    }
    if let Some(field) = table.get("quarantine") {
        for key in ["min_free", "min_free_inodes"]
            .into_iter()
            .filter(|key| table.has(key))
        {
            field.misplaced(
                format!("`quarantine` frees no space, so it cannot meet `{key}`"),
                "take one of them out",
            );
        }
        if table.has("trim_to") {
            field.misplaced(
                "what `trim_to` cuts cannot be quarantined",
                "give `trim_to` a rule of its own",
            );
        }
    }
    let needs_age = matches!(rule.retention, Some(Retention::After(_)))
        || has_floor
        || has_ceiling
        || any(&["min_age", "gone_after", "ttl"]);
    if needs_age && matches!(rule.since, Since::Never) && !table.has("since") {
        table.lacks(
            "these entries have no age without `since`",
            "add one such as since = \"{field.created_at}\"",
        );
    }
}
