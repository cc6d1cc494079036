//! Reading `keep_if` conditions, and the lists that they look things up in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::table::{Field, Table};
use crate::model::{Clock, Tries};
use crate::policy::*;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(1);
const MAX_TRIES: u64 = 1000;

/// `None` for a list with mistakes of its own.
pub type Lists<'a> = BTreeMap<&'a str, Option<Arc<List>>>;

/// The rule that a condition stands in.
pub struct Asking<'a> {
    pub kind: RuleKind,
    pub vocabulary: &'a Vocabulary,
    pub since: &'a Since,
    pub lists: &'a Lists<'a>,
    pub timeout: Duration,
}

pub fn read(item: Field, rule: &Asking) -> Option<Condition> {
    let table = item.table(keys::CONDITION)?;
    let names: Vec<_> = keys::CONDITION.iter().map(|key| key.name).collect();
    let (tests, options) = names.split_at(names.iter().position(|name| *name == "is")?);
    let field = table.one_of(tests)?;
    let allowed: &[&str] = match field.key {
        "value" => &["not", "is"],
        "listed_in" => &["not", "key"],
        "command" => &["not", "no_says", "timeout", "tries", "interval"],
        "exec" => &["not", "no_says", "timeout", "tries", "interval", "user"],
        _ => &[],
    };
    let stray: Vec<_> = options.iter().copied().filter(|option| !allowed.contains(option)).collect();
    table.refuse(&stray, &format!("beside `{}`", field.key));

    let not = table.flag("not");
    let vocabulary = rule.vocabulary;
    let only_for = |kinds: &[RuleKind], what: &str| {
        if !kinds.contains(&rule.kind) {
            field.misplaced(
                format!("`{}` has no effect on {}", field.key, rule.kind.word()),
                format!("it asks about {what}"),
            );
        }
    };
    let probe = || {
        let tries = tries(&table);
        Some((field.command(Some(vocabulary), table.timeout(PROBE_TIMEOUT.min(rule.timeout)))?, tries))
    };
    let test = match field.key {
        "path" => Test::Path(field.place(Some(vocabulary))?),
        "container" => Test::Container(field.template(vocabulary)?),
        "linked_from" => {
            only_for(&[RuleKind::Folders, RuleKind::Files, RuleKind::Logs, RuleKind::Records], "paths");
            Test::LinkedFrom(field.place(Some(vocabulary))?)
        }
        "pid" => Test::Pid(field.template(vocabulary)?),
        "pid_file" => Test::PidFile(field.place(Some(vocabulary))?),
        "lock" => Test::Lock(field.place(Some(vocabulary))?),
        "git" => {
            only_for(&[RuleKind::Folders, RuleKind::Records], "folders");
            git(field, rule.since)?
        }
        "value" => {
            table.need("is", "[\"…\"]");
            let is = table.some("is", |field| {
                let text = field.spelled()?;
                let is_meant_as_template = Template::new(&text).placeholders().any(|name| vocabulary.has(name));
                if is_meant_as_template {
                    return field.wrong("`is` takes plain text", "put the placeholder in `value`");
                }
                Some(text.text())
            });
            Test::Value { value: varying(field, vocabulary)?, is }
        }
        "listed_in" => {
            let key = table.need("key", "\"{name}\"").and_then(|field| varying(field, vocabulary));
            Test::ListedIn { list: named_list(field, rule)?, key: key? }
        }
        "command" => probe().map(|(command, tries)| Test::Command { command, tries })?,
        _ => {
            only_for(&[RuleKind::Containers], "containers");
            let user = table.get("user").and_then(|field| field.template(vocabulary));
            probe().map(|(command, tries)| Test::Exec { command, tries, user })?
        }
    };
    Some(Condition { test, not })
}

/// A template that tells one resource from another. With a slip in its braces, it would never say yes.
fn varying(field: Field, vocabulary: &Vocabulary) -> Option<Template> {
    let template = field.template(vocabulary)?;
    if template.is_constant() {
        return field.wrong(
            format!("`{}` holds no placeholder, so it is the same for every resource", field.key),
            "write one as \"{name}\", in lower case and with no `$` or spaces",
        );
    }
    Some(template)
}

fn git(field: Field, since: &Since) -> Option<Test> {
    if !field.text()?.eq_ignore_ascii_case("unsaved") {
        return field.wrong("`git` asks one thing", "write git = \"unsaved\"");
    }
    if matches!(since, Since::Activity(Clock::Used)) {
        return field.wrong(
            "asking git reads files, which makes them young under since = \"used\"",
            "use since = \"modified\"",
        );
    }
    Some(Test::GitUnsaved)
}

fn tries(table: &Table) -> Tries {
    let count = table.get("tries").and_then(|field| match field.positive_count()? {
        count @ ..=MAX_TRIES => Some(count as u32),
        _ => field.wrong(format!("`tries` is over the limit of {MAX_TRIES}"), "use fewer, with a longer `interval`"),
    });
    if !table.has("tries") {
        table.refuse(&["interval"], "without `tries`");
    }
    Tries {
        count: count.unwrap_or(1),
        keeping: !table.flag("not"),
        interval: table.get("interval").and_then(|field| field.duration(Minutes::Implied)).unwrap_or(INTERVAL),
        no_says: table.each("no_says", |field| field.text()),
    }
}

fn named_list(field: Field, rule: &Asking) -> Option<Arc<List>> {
    let name = field.text()?;
    let Some(list) = rule.lists.get(name.as_str()) else {
        let help = nearest(&name, rule.lists.keys().copied())
            .map_or(format!("add a [lists.{name}] table"), |near| format!("did you mean `{near}`?"));
        return field.wrong(format!("there is no list `{name}`"), help);
    };
    let list = list.clone()?;
    match &list.source {
        ListKind::Command(command) => command.argv.iter().for_each(|arg| field.understood(arg, rule.vocabulary)),
        ListKind::Files(places) | ListKind::Paths(places) => {
            places.iter().for_each(|place| field.understood(&place.template, rule.vocabulary))
        }
    }
    Some(list)
}

/// Remarks on each of the `[lists.X]` tables that no rule looks anything up in.
pub fn remark_on_unused(lists: &[Field], rules: &[Rule]) {
    let mut used = BTreeSet::new();
    for condition in rules.iter().flat_map(|rule| &rule.keep_if) {
        if let Test::ListedIn { list, .. } = &condition.test {
            used.insert(list.name.as_str());
        }
    }
    for list in lists.iter().filter(|list| !used.contains(list.key)) {
        list.remark(format!("no rule uses the list `{}`", list.key), "name it in a `listed_in`, or take it out");
    }
}

pub fn list(field: Field) -> Option<Arc<List>> {
    let table = field.table(keys::LIST)?;
    let (ignore_case, allow_empty) = (table.flag("ignore_case"), table.flag("allow_empty"));
    let source = table.one_of(&["command", "files", "paths"])?;
    let places = || {
        table.refuse(&["timeout"], "without `command`");
        table.some(source.key, |field| field.place(None))
    };
    let source = match source.key {
        "command" => ListKind::Command(source.command(None, table.timeout(PROBE_TIMEOUT))?),
        "files" => ListKind::Files(places()),
        _ => ListKind::Paths(places()),
    };
    Some(Arc::new(List { name: field.key.into(), source, ignore_case, allow_empty }))
}
