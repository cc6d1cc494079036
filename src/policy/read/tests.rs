//! Reading `[[test]]` tables. A test gives the policy's variables their values, so its head is read
//! before the policy, and its things after it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::document::read_files;
use super::{Field, Table};
use crate::model::{Decision, Time};
use crate::policy::diagnostic::{Mistakes, Spot, nearest};
use crate::policy::{
    Description, Invalid, Minutes, Source, Surroundings, ThingKind, keys, parse_size, parse_time,
};

/// Noon on 1 January 2030, so that a test says the same on any day.
const DEFAULT_NOW: Time = Time::from_seconds(1_893_499_200, 0);

pub struct Test {
    /// Its place among the policy's tests.
    number: usize,
    pub name: String,
    pub vars: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub now: Time,
}

/// One item of `given`.
pub struct Thing<'a> {
    pub kind: ThingKind,
    /// The entry that names it.
    pub field: Field<'a>,
    pub table: Table<'a>,
    pub now: Time,
}

/// What a test says that a resource's probes answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Probed {
    Yes,
    #[default]
    No,
    Unknown,
}

fn each_test<'a>(top: &[Field<'a>]) -> Vec<Field<'a>> {
    top.iter()
        .filter(|field| field.key == "test")
        .flat_map(Field::items)
        .collect()
}

pub fn tests(files: &[Source], descriptions: Vec<Description>) -> Result<Vec<Test>, Mistakes> {
    read_files(files, &Surroundings::default(), descriptions, |_, top| {
        let heads = each_test(&top).into_iter().enumerate();
        Some(
            heads
                .filter_map(|(number, field)| head(number, field))
                .collect(),
        )
    })
}

fn head(number: usize, field: Field) -> Option<Test> {
    let table = field.table(keys::TEST)?;
    let values = |key| {
        let entries = table
            .get(key)
            .iter()
            .flat_map(Field::entries)
            .collect::<Vec<_>>();
        entries
            .iter()
            .filter_map(|entry| Some((entry.key.into(), entry.plain()?)))
            .collect()
    };
    let time = |field: Field| {
        let time = parse_time(&field.plain()?, &TimeZone::UTC).and_then(Time::believed);
        time.or_else(|| field.wrong("this is not a time", "write one such as \"2030-01-31\""))
    };
    let given = table.need(
        "given",
        "[{ folder = \"jobs/1\", age = \"20d\", expect = \"delete\" }]",
    );
    let expects = |thing: &Field| thing.value.get_ref().get("expect").is_some();
    if let Some(given) = given.filter(|given| !given.items().iter().any(expects)) {
        given.misplaced(
            "this test expects nothing",
            "add an `expect` to one of its things",
        );
    }
    Some(Test {
        number,
        vars: values("vars"),
        env: values("env"),
        now: table.get("now").and_then(time).unwrap_or(DEFAULT_NOW),
        name: table.need("name", "\"what it shows\"")?.plain()?,
    })
}

/// Hands each of the test's things to `take`. `variables` has the names that the policy knows.
pub fn read_given(
    files: &[Source],
    surroundings: &Surroundings,
    descriptions: Vec<Description>,
    (test, variables): (&Test, &[String]),
    mut take: impl FnMut(&Thing),
) -> Result<(), Mistakes> {
    read_files(files, surroundings, descriptions, |_, top| {
        let table = each_test(&top)[test.number].table(keys::TEST)?;
        let vars = table
            .get("vars")
            .iter()
            .flat_map(Field::entries)
            .collect::<Vec<_>>();
        for var in vars
            .iter()
            .filter(|var| variables.iter().all(|name| name != var.key))
        {
            let near = nearest(var.key, variables.iter().map(String::as_str));
            let help = near.map_or("take it out".into(), |near| {
                format!("did you mean `{near}`?")
            });
            var.misplaced(format!("the policy has no variable `{}`", var.key), help);
        }
        table
            .each("given", |item| thing(item, test.now))
            .iter()
            .for_each(&mut take);
        Some(())
    })
}

fn thing(item: Field, now: Time) -> Option<Thing> {
    let entries = item.entries();
    item.value.get_ref().as_table()?;
    let all = &item.reader.language.things;
    let named: Vec<&ThingKind> = all
        .iter()
        .filter(|kind| entries.iter().any(|entry| entry.key == kind.key.name))
        .collect();
    // `{ container = "web", image = "app" }` is a container, since that has a key `image`.
    let is_an_option = |kind: &ThingKind| {
        named
            .iter()
            .flat_map(|other| other.options)
            .any(|key| key.name == kind.key.name)
    };
    let Some(kind) = named.iter().copied().find(|kind| !is_an_option(kind)) else {
        let words: Vec<&str> = all.iter().map(|kind| kind.key.name).collect();
        return item.wrong(
            "this table does not say what it is",
            format!("give it one of {}", words.join(", ")),
        );
    };
    let keys = kind.all_keys();
    let names: Vec<&str> = keys.iter().map(|key| key.name).collect();
    for entry in entries.iter().filter(|entry| !names.contains(&entry.key)) {
        let help = match nearest(entry.key, names.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("its keys are {}", names.join(", ")),
        };
        entry.misplaced(
            format!("`{}` cannot stand beside `{}`", entry.key, kind.key.name),
            help,
        );
    }
    let table = Table::of(item, entries);
    Some(Thing {
        kind: *kind,
        field: table.get(kind.key.name)?,
        table,
        now,
    })
}

impl Thing<'_> {
    pub fn word(&self) -> &'static str {
        self.kind.key.name
    }

    pub fn span(&self, key: &str) -> Option<Duration> {
        self.table.get(key)?.duration(Minutes::Ambiguous)
    }

    /// The time that a key such as `age` stands for.
    pub fn ago(&self, key: &str) -> Option<Time> {
        Some(self.now.minus(self.span(key)?))
    }

    pub fn size(&self) -> u64 {
        self.table
            .get("size")
            .and_then(|field| field.parsed(parse_size))
            .unwrap_or(0)
    }

    pub fn texts(&self, key: &str) -> Vec<String> {
        self.table.each(key, |field| field.text())
    }

    pub fn labels(&self, key: &str) -> BTreeMap<String, String> {
        let entries = self
            .table
            .get(key)
            .iter()
            .flat_map(Field::entries)
            .collect::<Vec<_>>();
        entries
            .iter()
            .filter_map(|entry| Some((entry.key.into(), entry.plain()?)))
            .collect()
    }

    pub fn probed(&self) -> Probed {
        let parse = |text: &str| match text.trim().to_lowercase().as_str() {
            "yes" => Ok(Probed::Yes),
            "no" => Ok(Probed::No),
            "unknown" => Ok(Probed::Unknown),
            _ => Err(Invalid::new(format!("`{text}` is not a probe's answer"))
                .help("write \"yes\", \"no\" or \"unknown\"")),
        };
        self.table
            .get("keep_if")
            .and_then(|field| field.parsed(parse))
            .unwrap_or_default()
    }

    /// One of [`Decision::words`], with where the test says it.
    pub fn expectation(&self) -> Option<(&'static str, Spot)> {
        let field = self.table.get("expect")?;
        let word = field.text()?.trim().to_lowercase().replace([' ', '_'], "-");
        let known = Decision::words();
        let found = known
            .iter()
            .find(|known| **known == word)
            .map(|word| (*word, field.spot()));
        found.or_else(|| {
            field.wrong(
                format!("`{word}` is neither an action nor a reason"),
                format!("write one of {}", known.join(", ")),
            )
        })
    }
}
