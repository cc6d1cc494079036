//! Reading typed values out of TOML tables. A bad value is noted and read as absent, so that one
//! run finds every mistake.

use std::cell::RefCell;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::model::Warning;
use crate::policy::description::{Language, RuleKind};
use crate::policy::diagnostic::{At, Mistake};
use crate::policy::keys::Key;
use crate::policy::vars::{Spelled, Surroundings, VariableError, Variables};
use crate::policy::{Invalid, Minutes, Named, Spot, nearest, parse_duration};

/// What all the fields of one policy share.
pub struct Reader<'a> {
    pub language: Language,
    pub surroundings: &'a Surroundings,
    pub variables: RefCell<Variables<'a>>,
    pub(in crate::policy) mistakes: RefCell<Vec<Mistake>>,

    pub(in crate::policy) warnings: RefCell<Vec<Warning>>,
    pub(in crate::policy) named: RefCell<Named>,
}

/// One value, and the key it stands under.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub reader: &'a Reader<'a>,
    pub file: usize,
    pub key: &'a str,
    pub key_span: (usize, usize),
    pub value: &'a Spanned<DeValue<'a>>,
}

/// A table whose keys are all known.
pub struct Table<'a> {
    pub field: Field<'a>,
    entries: Vec<Field<'a>>,
}

impl<'a> Field<'a> {
    pub fn each_of(reader: &'a Reader<'a>, file: usize, table: &'a DeTable<'a>) -> Vec<Self> {
        let field = |(key, value): (&'a Spanned<std::borrow::Cow<'a, str>>, _)| Self {
            reader,
            file,
            key: key.get_ref(),
            key_span: (key.span().start, key.span().end),
            value,
        };
        table.iter().map(field).collect()
    }

    /// Notes a mistake in the value: what is wrong, and what to write instead. Always returns
    /// `None`.
    pub fn wrong<T>(&self, problem: impl Into<String>, help: impl Into<String>) -> Option<T> {
        self.check(Err(Invalid::new(problem).help(help)))
    }

    /// Notes a mistake in the key.
    pub fn misplaced(&self, problem: impl Into<String>, help: impl Into<String>) {
        self.note(Mistake::new(
            self.at_key(),
            Invalid::new(problem).help(help),
        ));
    }

    /// The parsed value; or `None`, after noting the parser's error as a mistake in this value.
    pub fn check<T>(&self, result: Result<T, Invalid>) -> Option<T> {
        result
            .map_err(|invalid| self.note(Mistake::new(self.at_value(), invalid)))
            .ok()
    }

    fn note(&self, mistake: Mistake) {
        self.reader.mistakes.borrow_mut().push(mistake);
    }

    fn at_key(&self) -> At {
        At {
            file: self.file,
            span: self.key_span.0..self.key_span.1,
        }
    }

    pub fn spot(&self) -> Spot {
        Spot(self.at_value())
    }

    fn at_value(&self) -> At {
        At {
            file: self.file,
            span: self.value.span(),
        }
    }

    fn not_a<T>(&self, wanted: &str, example: &str) -> Option<T> {
        let found = self.value.get_ref().type_str();
        self.wrong(
            format!("`{}` takes {wanted}, but this is of type {found}", self.key),
            format!("write {example}"),
        )
    }

    /// A string, with its variables filled in.
    pub fn spelled(&self) -> Option<Spelled> {
        let Some(text) = self.value.get_ref().as_str() else {
            return self.not_a("a string", "it in quotes");
        };
        if text.contains('\0') {
            return self.wrong("a string cannot hold a NUL character", "take it out");
        }
        let spelled = self.reader.variables.borrow_mut().spell(text);
        match spelled {
            Ok(spelled) => Some(spelled),
            Err(VariableError::Other(invalid)) => self.check(Err(invalid)),
            Err(VariableError::NoValue { variable, invalid }) => {
                self.note(Mistake {
                    at: self.at_value(),
                    invalid,
                    variable: Some(variable),
                });
                None
            }
        }
    }

    /// Notes that the variable which this field declares has no value. Its uses add no mistake of
    /// their own.
    pub(super) fn lacks_value(&self) {
        let name = self.key;
        let invalid = Invalid::new(format!("the variable `{name}` is required, and is not set"));
        self.note(Mistake {
            at: self.at_key(),
            invalid: invalid.help(format!("pass --var {name}=…")),
            variable: Some(format!("var.{name}")),
        });
    }

    /// A string that is not empty.
    pub fn filled(&self) -> Option<Spelled> {
        let spelled = self.spelled()?;
        if spelled.text().trim().is_empty() {
            self.wrong(format!("`{}` is empty", self.key), "give it a value")
        } else {
            Some(spelled)
        }
    }

    /// A string that is not empty, with a leading `~/` expanded.
    pub fn path(&self) -> Option<Spelled> {
        self.check(
            self.filled()?
                .at_home(self.reader.surroundings.home.as_deref()),
        )
    }

    pub fn text(&self) -> Option<String> {
        Some(self.filled()?.text())
    }

    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Result<T, Invalid>) -> Option<T> {
        match self.value.get_ref().as_integer() {
            // Parse a bare number too, so that `retention = 30` is told that it lacks a unit, not
            // quotes.
            Some(number) => self.check(parse(number.as_str())),
            None => self.check(parse(&self.text()?)),
        }
    }

    pub fn flag(&self) -> Option<bool> {
        self.value
            .get_ref()
            .as_bool()
            .or_else(|| self.not_a("true or false", "one of them, without quotes"))
    }

    /// A whole number. In a string, it can come from a variable.
    pub fn count(&self) -> Option<u64> {
        let number = match self.value.get_ref() {
            DeValue::Integer(number) => u64::from_str_radix(number.as_str(), number.radix()),
            DeValue::String(_) => self.text()?.trim().parse(),
            _ => return self.not_a("a whole number", "one such as 3"),
        };
        number.ok().or_else(|| {
            self.wrong(
                format!("`{}` takes a whole number that is not negative", self.key),
                "write one such as 3",
            )
        })
    }

    pub fn positive_count(&self) -> Option<u64> {
        match self.count()? {
            0 => self.wrong(
                format!("`{}` cannot be 0", self.key),
                "write 1 or more, or leave the key out",
            ),
            count => Some(count),
        }
    }

    pub fn duration(&self, minutes: Minutes) -> Option<Duration> {
        self.parsed(|text| parse_duration(text, minutes))
    }

    pub fn positive_duration(&self, minutes: Minutes) -> Option<Duration> {
        match self.duration(minutes)? {
            Duration::ZERO => self.wrong(
                format!("`{}` cannot be zero", self.key),
                "write a duration such as \"10min\", or leave the key out",
            ),
            span => Some(span),
        }
    }

    pub fn list(&self) -> Option<Vec<Self>> {
        let items = self.value.get_ref().as_array()?;
        Some(items.iter().map(|value| Self { value, ..*self }).collect())
    }

    /// The items of a list; a bare value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        self.list().unwrap_or_else(|| vec![*self])
    }

    pub fn entries(&self) -> Vec<Self> {
        match self.value.get_ref().as_table() {
            Some(table) => Self::each_of(self.reader, self.file, table),
            None => self
                .not_a("a table", "it as a [table] or as { key = value }")
                .unwrap_or_default(),
        }
    }

    pub fn table(&self, keys: &[Key]) -> Option<Table<'a>> {
        let entries = known(self.entries(), keys);
        self.value.get_ref().is_table().then_some(Table {
            field: *self,
            entries,
        })
    }
}

/// Notes and drops the entries that are not among `keys`.
pub fn known<'a>(mut entries: Vec<Field<'a>>, keys: &[Key]) -> Vec<Field<'a>> {
    entries.retain(|entry| {
        let is_known = keys.iter().any(|key| key.name == entry.key);
        if !is_known {
            note_unknown_key(entry, keys);
        }
        is_known
    });
    entries
}

fn note_unknown_key(entry: &Field, keys: &[Key]) {
    let name = entry.key;
    let has_it = |kind: &&RuleKind| kind.all_keys().iter().any(|key| key.name == name);
    let kinds: Vec<&str> = entry
        .reader
        .language
        .rules
        .iter()
        .filter(has_it)
        .map(|kind| kind.word)
        .collect();
    if !kinds.is_empty() {
        entry.misplaced(
            format!("`{name}` has no effect here"),
            format!("it belongs in rules for {}", kinds.join(", ")),
        );
        return;
    }
    let names: Vec<_> = keys.iter().map(|key| key.name).collect();
    let help = match nearest(name, names.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the keys here are {}", names.join(", ")),
    };
    entry.misplaced(format!("unknown key `{name}`"), help);
}

impl<'a> Table<'a> {
    /// For a caller that has checked the keys itself.
    pub(super) fn of(field: Field<'a>, entries: Vec<Field<'a>>) -> Self {
        Self { field, entries }
    }

    pub fn get(&self, key: &str) -> Option<Field<'a>> {
        self.entries.iter().find(|entry| entry.key == key).copied()
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn flag(&self, key: &str) -> bool {
        self.get(key).and_then(|field| field.flag()) == Some(true)
    }

    /// Reads each item of a list that may be left out.
    pub fn each<T>(&self, key: &str, read: impl FnMut(Field<'a>) -> Option<T>) -> Vec<T> {
        self.get(key)
            .iter()
            .flat_map(Field::items)
            .filter_map(read)
            .collect()
    }

    /// As [`Self::each`], for a list that would select everything or nothing if it were empty.
    pub fn some<T>(&self, key: &str, read: impl FnMut(Field<'a>) -> Option<T>) -> Vec<T> {
        if let Some(field) = self.get(key).filter(|field| field.items().is_empty()) {
            field.wrong::<()>(
                format!("`{key}` is an empty list"),
                "give it at least one item",
            );
        }
        self.each(key, read)
    }

    /// A required key. If it is missing, the help shows it with `example` as its value.
    pub fn need(&self, key: &str, example: &str) -> Option<Field<'a>> {
        let field = self.get(key);
        if field.is_none() {
            self.lacks(
                format!("`{key}` is missing here"),
                format!("add {key} = {example}"),
            );
        }
        field
    }

    /// Notes a mistake in the table as a whole.
    pub fn lacks(&self, problem: impl Into<String>, help: impl Into<String>) {
        self.field.wrong::<()>(problem, help);
    }

    /// Notes each of `keys` that is present as having no effect.
    pub fn refuse(&self, keys: &[&str], why: &str) {
        for field in keys.iter().filter_map(|key| self.get(key)) {
            field.misplaced(
                format!("`{}` has no effect {why}", field.key),
                "take it out",
            );
        }
    }

    /// The one of `keys` that the table has.
    pub fn one_of(&self, keys: &[&str]) -> Option<Field<'a>> {
        let mut present = self
            .entries
            .iter()
            .filter(|entry| keys.contains(&entry.key));
        let Some(first) = present.next() else {
            self.lacks(
                "this table does not say what it is about",
                format!("give it one of {}", keys.join(", ")),
            );
            return None;
        };
        for extra in present {
            extra.misplaced(
                format!("`{}` and `{}` cannot share a table", first.key, extra.key),
                "give each its own",
            );
        }
        Some(*first)
    }
}
