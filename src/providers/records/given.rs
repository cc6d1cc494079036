//! The entries and the processes of a policy's test.

use serde_json::{Value, json};

use super::keys::{PROCESS, RECORD, RecordScope, StoreKind};
use super::readings::{LedgerFacts, Record, Step, Store, ask, field};
use super::{Answer, Question, Settings};
use crate::model::{
    Doubt, How, Process, Text, Time, Unknown, Use, User, Version, below, parse_pid, parts,
};
use crate::policy::{
    Captures, Key, PathPattern, Pattern, Policy, Rule, Shape, Since, Template, Thing, ThingKind,
};
use crate::providers::described::{DescribedHost, TestedThing, tidy};
use crate::providers::docker;

pub const THINGS: &[ThingKind] = &[
    ThingKind {
        key: Key::new(
            "record",
            Shape::Text,
            "An entry, by its id. Its id and its age fill in the fields that the rule's `id` and `since` name.",
        ),
        resource: Some(RECORD),
        options: &[
            Key::new(
                "rule",
                Shape::Text,
                "The rule whose store has it. Needed if there are several.",
            ),
            Key::new("fields", Shape::Data, "What it says."),
            Key::new(
                "file",
                Shape::Text,
                "The JSON file that has it. Needed if `files` is a pattern.",
            ),
            Key::new(
                "captures",
                Shape::Values,
                "The keys above it, by the captures of `select`. Default: its id.",
            ),
            Key::new("group", Shape::Text, "Its group in the ledger."),
            Key::new("live", Shape::Flag, "The ledger's last sync had it."),
        ],
    },
    ThingKind {
        key: Key::new(
            "process",
            Shape::Count,
            "A process that lives, by its pid. With no age it is older than all else.",
        ),
        resource: Some(PROCESS),
        options: &[
            Key::new("works_in", Shape::Text, "Its working folder."),
            Key::new("opens", Shape::Texts, "The paths that it has open."),
            Key::new(
                "locks",
                Shape::Texts,
                "The folders that it has a `flock` on.",
            ),
            Key::new("container", Shape::Text, "The container that it runs in."),
        ],
    },
];

#[derive(Default)]
pub struct Given {
    records: Vec<(Home, Record)>,
    processes: Vec<(Process, User)>,
}

/// The store that has an entry.
#[derive(PartialEq)]
enum Home {
    Ledger(String),
    /// With its rule's `select`.
    Json(Text, Vec<Text>),
    Command(ask::CommandStore),
}

impl Given {
    #[expect(clippy::disallowed_methods, reason = "a test deletes nothing")]
    pub fn read(
        &mut self,
        settings: &Settings,
        policy: &Policy,
        thing: &Thing,
    ) -> Option<TestedThing> {
        if thing.kind.resource == Some(PROCESS) {
            return self.add_process(thing);
        }
        let (rule, scope) = rule_of(settings, policy, thing)?;
        let id = thing.field.plain()?;
        let time = thing.ago("age").unwrap_or(thing.now);
        let mut record = Record {
            steps: [].into(),
            value: fields(rule, scope, &id, time, thing)?.into(),
            version: format!("given-{}", self.records.len()).into(),
            written: Some(thing.now),
            ledger: None,
        };
        let home = match &scope.store {
            StoreKind::Ledger => {
                thing.table.refuse(&["file", "captures"], "for the ledger");
                let group = thing.table.get("group").and_then(|field| field.text());
                let live = thing.table.flag("live");
                record.ledger = Some(Box::new(LedgerFacts {
                    id: id.clone(),
                    group,
                    live,
                    created: time,
                    stopped: (!live).then_some(time),
                    reports: Vec::new(),
                }));
                record.steps = [Step {
                    key: Some(id.as_str().into()),
                    position: 0,
                }]
                .into();
                Home::Ledger(rule.name().into())
            }
            StoreKind::Json {
                files,
                select,
                layout,
                ..
            } => {
                thing.table.refuse(&["group", "live"], "outside the ledger");
                record.steps = steps(select, &id, thing).into();
                Home::Json(tidy(&file_of(files, thing)?), layout.select.clone())
            }
            StoreKind::Commands { list, select, .. } => {
                thing
                    .table
                    .refuse(&["group", "live", "file"], "for a store of commands");
                let in_order = select.is_empty().then_some(Step {
                    key: None,
                    position: self.records.len(),
                });
                record.steps = steps(select, &id, thing)
                    .into_iter()
                    .chain(in_order)
                    .collect();
                record.written = None;
                let select = select.iter().map(|level| level.text().into()).collect();
                Home::Command(ask::CommandStore {
                    run: list.render(&Captures::new()).ok()?,
                    select,
                })
            }
        };
        if self
            .records
            .iter()
            .any(|(other, earlier)| *other == home && earlier.steps == record.steps)
        {
            return thing.field.wrong(
                "an earlier entry has this place in the store",
                "give each its own id, or its own `captures`",
            );
        }
        let version = Some(Version::Digest(Box::new(record.version.clone())));
        let stored_in = if let Home::Json(file, _) = &home {
            Some(file.clone())
        } else {
            None
        };
        self.records.push((home, record));
        Some(TestedThing {
            version,
            stored_in,
            ..TestedThing::named(RECORD, id)
        })
    }

    pub fn answer(&self, _: &DescribedHost, question: &Question) -> Result<Answer, Unknown> {
        let store = |home: Home| {
            let own = self.records.iter().filter(|(other, _)| *other == home);
            Store::Entries(own.map(|(_, record)| record.clone()).collect())
        };
        Ok(match question {
            Question::JsonStore(asked) => Answer::JsonStore(store(Home::Json(
                asked.file.clone(),
                asked.layout.select.clone(),
            ))),
            Question::CommandStore(asked) => {
                Answer::CommandStore(store(Home::Command(asked.clone())))
            }
            Question::Ledger(asked) => Answer::Ledger(store(Home::Ledger(asked.rule.clone()))),
            Question::LedgerEntry(_) => unreachable!("a test makes no check"),
            Question::LedgerRules(_) => Answer::LedgerRules(Vec::new()),
            Question::KeptFields(_) => {
                return Err(Doubt::Invalid.because("only a snapshot leaves fields out"));
            }
        })
    }
}

fn rule_of<'p>(
    settings: &'p Settings,
    policy: &'p Policy,
    thing: &Thing,
) -> Option<(&'p Rule, &'p RecordScope)> {
    let mut rules: Vec<_> = settings
        .rules
        .iter()
        .map(|(id, scope)| (policy.rule(*id), scope))
        .collect();
    let names: Vec<&str> = rules.iter().map(|(rule, _)| rule.name()).collect();
    let help = format!("set `rule` to one of: {}", names.join(", "));
    if let Some(word) = thing.table.get("rule").and_then(|field| field.text()) {
        rules.retain(|(rule, _)| rule.address == word || rule.name() == word);
    }
    match rules[..] {
        [only] => Some(only),
        _ if names.is_empty() => thing
            .field
            .wrong("the policy has no `records` rule", "take it out"),
        _ => thing
            .field
            .wrong("it is not clear which store has this entry", help),
    }
}

#[expect(clippy::disallowed_methods, reason = "a test deletes nothing")]
fn file_of(patterns: &[PathPattern], thing: &Thing) -> Option<Text> {
    if let [PathPattern { glob, matcher }] = patterns
        && !matcher.has_wildcard()
        && !thing.table.has("file")
    {
        let names = parts(&glob.rest).map(|name| {
            Some(
                Pattern::new(str::from_utf8(name).ok()?)
                    .ok()?
                    .exact()?
                    .to_owned(),
            )
        });
        return names
            .into_iter()
            .try_fold(glob.folder.clone(), |path, name| Some(path.join(name?)));
    }
    let field = thing.table.need("file", "\"…\", the store that has it")?;
    let file = tidy(&field.absolute_path()?);
    let fits = |PathPattern { glob, matcher }: &PathPattern| {
        let names = parts(below(&file, &tidy(&glob.folder)).unwrap_or_default());
        matcher.is_match(names.fold(matcher.start(), |at, name| matcher.step(at, name)))
    };
    if patterns.iter().any(fits) {
        Some(file)
    } else {
        field.wrong(
            "the rule's `files` does not match this",
            "name a file that it reads",
        )
    }
}

fn steps(select: &[Pattern], id: &str, thing: &Thing) -> Vec<Step> {
    let captures = thing.labels("captures");
    let key = |level: &Pattern| {
        let captured = level
            .capture_names()
            .iter()
            .find_map(|name| captures.get(name));
        level
            .exact()
            .or(captured.map(String::as_str))
            .unwrap_or(id)
            .to_owned()
    };
    select
        .iter()
        .map(|level| Step {
            key: Some(key(level).into()),
            position: 0,
        })
        .collect()
}

/// The test's `fields`, with the id and the time where the rule looks for them.
#[expect(clippy::disallowed_methods, reason = "a test deletes nothing")]
fn fields(rule: &Rule, scope: &RecordScope, id: &str, time: Time, thing: &Thing) -> Option<Value> {
    let mut value = thing
        .table
        .get("fields")
        .map_or(json!({}), |field| field.data());
    if !value.is_object() {
        return thing
            .table
            .get("fields")?
            .wrong("`fields` takes a table", "write { key = value }");
    }
    let spelled = |format: &Option<String>| {
        let zoned = time.timestamp().to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let formatted = format
            .as_ref()
            .and_then(|format| jiff::fmt::strtime::format(format, &zoned).ok());
        formatted.unwrap_or_else(|| time.to_string())
    };
    if let Some(template) = &scope.id {
        fill_in(&mut value, template, id.into());
    }
    if let Since::Template(since) = &rule.since {
        fill_in(&mut value, &since.template, spelled(&since.format));
    }
    Some(value)
}

/// Sets the one field that a template names, unless it has a value.
fn fill_in(value: &mut Value, template: &Template, text: String) -> Option<()> {
    let [name] = template.placeholders().collect::<Vec<_>>()[..] else {
        return None;
    };
    let path = name
        .strip_prefix("field.")
        .filter(|path| field(value, path).is_none())?;
    let mut place = value;
    for key in super::readings::keys_of(path) {
        place = place.as_object_mut()?.entry(key).or_insert(json!({}));
    }
    *place = text.into();
    Some(())
}

impl Given {
    fn add_process(&mut self, thing: &Thing) -> Option<TestedThing> {
        let pid = parse_pid(&thing.field.plain()?.into());
        let pid = pid.or_else(|| {
            thing
                .field
                .wrong("this is not a pid", "write one such as 4100")
        })?;
        let mut uses = Vec::new();
        for (key, how) in [
            ("works_in", How::WorksIn),
            ("opens", How::Open),
            ("locks", How::Locks),
        ] {
            uses.extend(thing.table.each(key, |field| {
                Some(Use {
                    id: None,
                    how,
                    path: Some(field.absolute_path()?),
                })
            }));
        }
        let container = thing
            .table
            .get("container")
            .and_then(|field| field.text())
            .map(|name| docker::id_of(&name));
        let command = Text::from("given");
        let process = Process {
            pid,
            ticks: 0,
            started: thing.ago("age").unwrap_or_default(),
            ours: false,
            command: command.clone(),
        };
        self.processes.push((
            process,
            User {
                pid,
                parent: 1,
                command,
                container,
                uses,
            },
        ));
        Some(TestedThing::named(PROCESS, pid.to_string()))
    }

    pub fn process(&self, pid: u32) -> Option<Process> {
        self.processes
            .iter()
            .map(|(process, _)| process)
            .find(|process| process.pid == pid)
            .cloned()
    }

    pub fn users(&self) -> Vec<User> {
        self.processes
            .iter()
            .map(|(_, user)| user.clone())
            .collect()
    }
}
