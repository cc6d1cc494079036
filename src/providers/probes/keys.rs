//! The conditions that any rule can have, and the lists that they look things up in.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::readings::Work;
use crate::model::Text;
use crate::policy;
use crate::policy::{
    AskingRule, Command, Condition, ConditionKey, Description, Field, Key, Lean, PlaceTemplate,
    Probe, Shape, Template, Vocabulary, nearest,
};
use crate::providers::files::FOLDER;

const LIST_KEYS: &[Key] = &[
    Key::new(
        "command",
        Shape::Command,
        "Source: each line that this command prints.",
    ).leaning(Lean::Either),
    Key::new(
        "files",
        Shape::Texts,
        "Source: the lines of the files that these patterns match.",
    ).leaning(Lean::Keeps),
    Key::new(
        "paths",
        Shape::Texts,
        "Source: the last part of each path that these patterns match.",
    ).leaning(Lean::Keeps),
    Key::new(
        "select",
        Shape::Text,
        "With `command` or `files`: the dotted path to the items in a JSON document, such as `\"items.*.metadata.name\"`.",
    ).leaning(Lean::Either),
    Key::new(
        "each",
        Shape::Text,
        "A pattern that every line has to fit, or the list is unknown. If it has a capture, that is the item.",
    ).leaning(Lean::Either),
    Key::new(
        "ignore_case",
        Shape::Flag,
        "Compare without regard to letter case.",
    ).leaning(Lean::Keeps),
    Key::new(
        "timeout",
        Shape::Text,
        "How long `command` may take. Default: `\"10s\"`.",
    ),
    Key::new(
        "allow_empty",
        Shape::Flag,
        "Accept a list that is empty, or suddenly keeps almost nothing. Otherwise such a list is unknown.",
    ).leaning(Lean::Waives),
];

#[derive(Debug, Default)]
pub struct Settings {
    /// `None` for a list with mistakes of its own.
    lists: BTreeMap<String, Option<Arc<List>>>,
    pub(super) tests: Vec<Test>,
}

#[derive(Debug)]
pub enum Test {
    Path(PlaceTemplate),
    LinkedFrom(PlaceTemplate),
    Pid(Template),
    PidFile(PlaceTemplate),
    Lock(PlaceTemplate),
    /// With the kinds of work that count.
    GitUnsaved(Vec<Work>),
    GitTracked,
    Value {
        value: Template,
        is: Vec<String>,
        not: bool,
    },
    ListedIn {
        list: Arc<List>,
        key: Template,
        not: bool,
    },
    Command(Probe),
}

impl Test {
    /// Whether it asks something that a policy's test cannot describe, and answers by `keep_if` instead.
    pub fn is_a_probe(&self) -> bool {
        match self {
            Self::Pid(_)
            | Self::PidFile(_)
            | Self::Lock(_)
            | Self::GitUnsaved(_)
            | Self::GitTracked
            | Self::Command(_) => true,
            Self::Path(_) | Self::LinkedFrom(_) | Self::Value { .. } | Self::ListedIn { .. } => {
                false
            }
        }
    }
}

#[derive(Debug)]
pub struct List {
    pub name: String,
    pub source: ListKind,
    /// A pattern for each level of a JSON document. Empty for a list of lines.
    pub select: Vec<Text>,
    pub each: Option<Text>,
    pub ignore_case: bool,
    pub allow_empty: bool,
}

#[derive(Debug)]
pub enum ListKind {
    Command(Command),
    Files(Vec<PlaceTemplate>),
    Paths(Vec<PlaceTemplate>),
}

impl List {
    /// Those of its source.
    pub fn templates(&self) -> Vec<&Template> {
        match &self.source {
            ListKind::Command(command) => command.argv.iter().collect(),
            ListKind::Files(places) | ListKind::Paths(places) => {
                places.iter().map(|place| &place.template).collect()
            }
        }
    }
}

pub const DESCRIPTION: Description = Description {
    kinds: &[],
    items: &[],
    things: super::given::THINGS,
    rules: &[],
    tables: &[Key::new(
        "lists",
        Shape::Named(LIST_KEYS),
        "Sets of strings for `listed_in`.",
    )],
    conditions: &[
        ConditionKey {
            key: Key::new(
                "path",
                Shape::Text,
                "Yes if this path exists, and the plan leaves it.",
            ),
            options: &[],
        },
        ConditionKey {
            key: Key::new(
                "linked_from",
                Shape::Text,
                "Yes if a symbolic link that matches points at or into the resource. No such link at all is unknown.",
            ),
            options: &[],
        },
        ConditionKey {
            key: Key::new("pid", Shape::Text, "Yes if the process with this id lives."),
            options: &[],
        },
        ConditionKey {
            key: Key::new(
                "pid_file",
                Shape::Text,
                "Yes if the process named in this file lives. No file is no; an empty or garbled one is unknown, and so is one that is older than its process.",
            ),
            options: &[],
        },
        ConditionKey {
            key: Key::new(
                "lock",
                Shape::Text,
                "Yes if a process holds a `flock` or `fcntl` lock on this file.",
            ),
            options: &[],
        },
        ConditionKey {
            key: Key::new(
                "git",
                Shape::Text,
                "`\"unsaved\"`: yes if deleting it would lose work in a repository at or in it. `\"tracked\"`: yes if the repository around it tracks it, or a file in it.",
            ),
            options: &["only"],
        },
        ConditionKey {
            key: Key::new("value", Shape::Text, "Yes if this text is one of `is`."),
            options: &["not", "is"],
        },
        ConditionKey {
            key: Key::new(
                "listed_in",
                Shape::Text,
                "Yes if the list of this name holds `key`.",
            ),
            options: &["not", "key"],
        },
        ConditionKey {
            key: Key::new(
                "command",
                Shape::Command,
                "Yes if it exits 0. No if it exits 1, with nothing on stderr or with one of `no_says`. Else unknown.",
            ),
            options: &["not", "no_says", "timeout", "tries", "interval"],
        },
    ],
    condition_options: &[
        Key::new("is", Shape::Texts, "With `value`: the texts that mean yes."),
        Key::new("key", Shape::Text, "With `listed_in`: what to look up."),
        Key::new(
            "only",
            Shape::Texts,
            "With `git = \"unsaved\"`: which of `\"changes\"`, `\"untracked\"`, `\"ignored\"`, `\"stashes\"` and `\"commits\"` count. Default: all.",
        ),
    ],
    ownable: &[],
};

impl Settings {
    pub(super) fn read_table(&mut self, field: Field) {
        self.lists.insert(field.key.into(), list(field));
    }

    pub(super) fn review_table(&self, field: Field) {
        if !self
            .tests
            .iter()
            .any(|test| matches!(test, Test::ListedIn { list, .. } if list.name == field.key))
        {
            field.misplaced(
                format!("no rule uses the list `{}`", field.key),
                "name it in a `listed_in`, or take it out",
            );
        }
    }

    pub(super) fn read_condition(
        &mut self,
        field: Field,
        table: &policy::Table,
        rule: &AskingRule,
    ) -> Option<Condition> {
        let key = DESCRIPTION
            .conditions
            .iter()
            .find(|condition| condition.key.name == field.key)?
            .key
            .name;
        let test = self.test(field, table, rule)?;
        let runs_a_command = matches!(test, Test::Command(_));
        let is_costly = runs_a_command || matches!(test, Test::GitUnsaved(_) | Test::GitTracked);
        // A list that may be empty may also be short. And with `not`, a short one keeps more.
        let is_checked_for_drops = runs_a_command
            || matches!(&test, Test::ListedIn { list, not: false, .. } if !list.allow_empty);
        self.tests.push(test);
        Some(Condition {
            key,
            test: self.tests.len() - 1,
            is_costly,
            is_checked_for_drops,
            runs_a_command,
            slip: None,
        })
    }
}

impl Settings {
    fn test(&self, field: Field, table: &policy::Table, rule: &AskingRule) -> Option<Test> {
        let vocabulary = &rule.scope.vocabulary;
        let kind = rule.head.kind;
        let not = table.flag("not");
        Some(match field.key {
            "path" => Test::Path(field.place(Some(vocabulary))?),
            "linked_from" => {
                rule.require(
                    kind.resource.is_path() || kind.has_key("owns"),
                    field,
                    "paths",
                );
                Test::LinkedFrom(field.place(Some(vocabulary))?)
            }
            "pid" => Test::Pid(field.template(vocabulary)?),
            "pid_file" => Test::PidFile(field.place(Some(vocabulary))?),
            "lock" => Test::Lock(field.place(Some(vocabulary))?),
            "git" => git(field, table, rule)?,
            "value" => {
                table.need("is", "[\"…\"]");
                let is = table.some("is", |field| plain_text(field, vocabulary));
                Test::Value {
                    value: varying(field, vocabulary)?,
                    is,
                    not,
                }
            }
            "listed_in" => {
                let key = table
                    .need("key", "\"{name}\"")
                    .and_then(|field| varying(field, vocabulary));
                Test::ListedIn {
                    list: self.named_list(field, vocabulary)?,
                    key: key?,
                    not,
                }
            }
            _ => Test::Command(table.probe(field, rule)?),
        })
    }

    pub(super) fn list_named(&self, field: Field) -> Option<Arc<List>> {
        let name = field.text()?;
        let Some(list) = self.lists.get(&name) else {
            let is_bare = name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
            let key = if is_bare {
                name.to_string()
            } else {
                toml::Value::from(&*name).to_string()
            };
            let help = nearest(&name, self.lists.keys().map(String::as_str))
                .map_or(format!("add a [lists.{key}] table"), |near| {
                    format!("did you mean `{near}`?")
                });
            return field.wrong(format!("there is no list `{name}`"), help);
        };
        list.clone()
    }

    fn named_list(&self, field: Field, vocabulary: &Vocabulary) -> Option<Arc<List>> {
        let list = self.list_named(field)?;
        for template in list.templates() {
            match list.source {
                ListKind::Command(_) => field.understood_in_command(template, vocabulary),
                ListKind::Files(_) | ListKind::Paths(_) => field.understood(template, vocabulary),
            }
        }
        Some(list)
    }
}

fn plain_text(field: Field, vocabulary: &Vocabulary) -> Option<String> {
    let text = field.spelled()?;
    let is_meant_as_template = Template::new(&text)
        .placeholders()
        .any(|name| vocabulary.has(name));
    if is_meant_as_template {
        return field.wrong("`is` takes plain text", "put the placeholder in `value`");
    }
    Some(text.text())
}

/// A template that tells one resource from another. With a slip in its braces, it would never say
/// yes.
fn varying(field: Field, vocabulary: &Vocabulary) -> Option<Template> {
    let template = field.template(vocabulary)?;
    if template.is_constant() {
        return field.wrong(
            format!(
                "`{}` holds no placeholder, so it is the same for every resource",
                field.key
            ),
            "write one as \"{name}\", in lower case and with no `$` or spaces",
        );
    }
    Some(template)
}

fn git(field: Field, table: &policy::Table, rule: &AskingRule) -> Option<Test> {
    let kind = rule.head.kind;
    match field.text()?.to_lowercase().as_str() {
        "unsaved" => rule.require(
            kind.resource == FOLDER || kind.has_key("owns"),
            field,
            "folders",
        ),
        "tracked" => {
            rule.require(
                kind.resource.is_path() || kind.has_key("owns"),
                field,
                "paths",
            );
            table.refuse(&["only"], "beside git = \"tracked\"");
            return Some(Test::GitTracked);
        }
        _ => {
            return field.wrong(
                "`git` asks one of two things",
                "write git = \"unsaved\" or git = \"tracked\"",
            );
        }
    }
    if rule.scope.since_word == Some("used") && rule.head.kind.resource.is_path() {
        return field.wrong(
            "asking git reads files, which makes them young under since = \"used\"",
            "use since = \"modified\"",
        );
    }
    Some(Test::GitUnsaved(if table.has("only") {
        table.some("only", kind_of_work)
    } else {
        Work::ALL.into()
    }))
}

fn kind_of_work(field: Field) -> Option<Work> {
    let word = field.text()?.trim().to_lowercase();
    let kind = Work::deserialize(serde_json::Value::from(&*word))
        .into_iter()
        .next();
    kind.or_else(|| {
        field.wrong(
            format!("`{word}` is no kind of unsaved work"),
            "write \"changes\", \"untracked\", \"ignored\", \"stashes\" or \"commits\"",
        )
    })
}

fn list(field: Field) -> Option<Arc<List>> {
    let table = field.table(LIST_KEYS)?;
    let (ignore_case, allow_empty) = (table.flag("ignore_case"), table.flag("allow_empty"));
    let source = table.one_of(&["command", "files", "paths"])?;
    if source.key == "paths" {
        table.refuse(&["select"], "beside `paths`");
    }
    let select = table
        .get("select")
        .and_then(|field| field.levels())
        .unwrap_or_default();
    let places = || {
        table.refuse(&["timeout"], "without `command`");
        table.some(source.key, |field| field.place(None))
    };
    let source = match source.key {
        "command" => ListKind::Command(source.command(None, table.probe_timeout())?),
        "files" => ListKind::Files(places()),
        _ => ListKind::Paths(places()),
    };
    Some(Arc::new(List {
        name: field.key.into(),
        source,
        select: select.iter().map(|level| level.text().into()).collect(),
        each: table.get("each").and_then(each),
        ignore_case,
        allow_empty,
    }))
}

fn each(field: Field) -> Option<Text> {
    let pattern = field.pattern()?;
    if pattern.capture_names().len() > 1 {
        return field.wrong(
            "`each` takes at most one capture, which is the item",
            "write `*` for the others",
        );
    }
    Some(pattern.text().into())
}
