//! The entries of another program's JSON file. An entry is found by its keys and value, never by an
//! array index.

use crate::providers::Local;
use crate::providers::RemovalOutcome;
use crate::providers::records::entry_text::{EntryText, field};

use serde_json::Value;
use std::time::Duration;

use super::Planned;
use super::document::Document;
use super::error::{JsonError, Mismatch, RestoreError, StoreError, WriteError};
use super::file::{Contents, Replaced, lock, lock_as_writer};
use super::ledger::Removing;
use super::stores::changed;
use crate::model::{Doubt, HashMap, HashSet, Outcome, Text, Unknown, value_digest};
use crate::policy::{Pattern, escape};
use crate::providers::records::readings::{Anchor, Lack, Layout, Record, Step, Store};
use crate::providers::records::undo::Removed;

/// How often an edit starts again because an owner that takes no lock wrote meanwhile.
const ATTEMPTS: usize = 50;
/// Without a lock, a store is edited only once nobody has saved it for this long.
const QUIET: Duration = Duration::from_millis(20);

struct Entry<'a> {
    steps: Vec<Step>,
    text: &'a str,
}

impl Entry<'_> {
    /// An entry lies at least one level down, so serde_json's limit of 127 levels admits all that
    /// lapse's does.
    fn parse(&self) -> Result<Value, JsonError> {
        Ok(serde_json::from_str(self.text)?)
    }
}

fn pattern(level: &Text) -> Result<Pattern, JsonError> {
    Pattern::new(&level.to_string()).map_err(|error| JsonError::Select(error.to_string().into()))
}

fn entries<'a>(document: &mut Document<'a>, select: &[Text]) -> Result<Vec<Entry<'a>>, JsonError> {
    Ok(selection(document, select)?.0)
}

fn selection<'a>(
    document: &mut Document<'a>,
    select: &[Text],
) -> Result<(Vec<Entry<'a>>, Vec<Lack>), JsonError> {
    let select = select.iter().map(pattern).collect::<Result<Vec<_>, _>>()?;
    let found = document.selection(&select)?;
    Ok((
        found
            .entries
            .into_iter()
            .map(|(steps, text)| Entry { steps, text })
            .collect(),
        found.lacks,
    ))
}

pub fn store_of(records: Vec<Record>, mut lacks: Vec<Lack>) -> Store {
    lacks.dedup_by_key(|lack| (lack.levels_below, lack.has_neighbour));
    if lacks.is_empty() {
        Store::Entries(records)
    } else {
        Store::Partial(records, lacks)
    }
}

/// Each entry with the way to it, and what the document lacks.
pub type Selected = (Vec<(Vec<Step>, Value)>, Vec<Lack>);

/// What `select` picks from a document that a command has printed. One that lacks the first level is
/// some other document, such as an error.
pub fn selected(bytes: &[u8], select: &[Text]) -> Result<Selected, JsonError> {
    let mut document = Document::parse(str::from_utf8(bytes).map_err(|_| JsonError::NotUtf8)?)?;
    let (entries, lacks) = selection(&mut document, select)?;
    if let Some(lack) = lacks
        .iter()
        .find(|lack| lack.levels_below + 1 == select.len())
    {
        return Err(JsonError::NoFirstLevel(lack.path.clone()));
    }
    let parsed = entries
        .into_iter()
        .map(|entry| entry.parse().map(|value| (entry.steps, value)));
    Ok((parsed.collect::<Result<_, _>>()?, lacks))
}

/// Looks for a top-level key that differs by one letter from the first level of `select`.
fn misspelt_select(
    document: &mut Document,
    select: &[Text],
) -> Result<Option<Mismatch>, JsonError> {
    let first = select.first().map(pattern).transpose()?;
    let Some(wanted) = first.as_ref().and_then(Pattern::exact) else {
        return Ok(None);
    };
    let members = document.root.open()?.map_or(&[][..], |root| &root.members);
    let keys = || members.iter().filter_map(|member| member.key.as_deref());
    if wanted.len() <= 3 || keys().any(|key| key == wanted) {
        return Ok(None);
    }
    let is_similar =
        |key: &&str| strsim::osa_distance(&key.to_lowercase(), &wanted.to_lowercase()) <= 1;
    let similar = keys().filter(|key| key.len() < 256).find(is_similar);
    Ok(similar.map(|similar| Mismatch::MisspeltSelect {
        wanted: wanted.into(),
        similar: similar.into(),
    }))
}

/// The first key of `require` that the file lacks, or has another value for.
fn unmet_requirement(
    document: &mut Document,
    require: &[(String, String)],
) -> Result<Option<Mismatch>, JsonError> {
    let members = document.root.open()?.map_or(&[][..], |root| &root.members);
    for (key, wanted) in require {
        let Some(member) = members
            .iter()
            .find(|member| member.key.as_deref() == Some(key))
        else {
            return Ok(Some(Mismatch::MissingKey { key: key.clone() }));
        };
        let mut text = String::new();
        member.value.write(&mut text);
        let (found, expected): (Value, Value) =
            (serde_json::from_str(&text)?, serde_json::from_str(wanted)?);
        let is_same =
            found == expected || (found.is_number() && found.as_f64() == expected.as_f64());
        if !is_same {
            let found = text.chars().take(40).collect();
            return Ok(Some(Mismatch::WrongValue {
                key: key.clone(),
                found,
                wanted: wanted.clone(),
            }));
        }
    }
    Ok(None)
}

/// `None` if the file does not exist.
pub fn contents(file: &Text, planned: &[Planned]) -> Result<Option<Contents>, StoreError> {
    Contents::read(
        file,
        planned.first().map(|(entry, _)| entry.record.value.store()),
    )
    .map_err(|error| StoreError::Unreadable(Unknown::cannot_read(file, error)))
}

pub fn read(
    local: &Local,
    file: &Text,
    lock_file: Option<&Text>,
    layout: &Layout,
) -> Result<Store, Unknown> {
    let unreadable = |error: StoreError| Doubt::Unreadable.because(error);
    let found = lock(local, lock_file, file, false)
        .and_then(|_held| contents(file, &[]))
        .map_err(unreadable)?;
    let Some(contents) = found else {
        return Ok(Store::Entries(Vec::new()));
    };
    parse_store(&contents, layout).map_err(|error| unreadable(error.in_file(file)))
}

pub fn parse_store(contents: &Contents, layout: &Layout) -> Result<Store, JsonError> {
    let mut document = Document::parse(contents.text())?;
    let unmet = unmet_requirement(&mut document, &layout.require)?;
    if let Some(mismatch) = unmet.or(misspelt_select(&mut document, &layout.select)?) {
        return Ok(Store::Foreign(mismatch.to_string()));
    }
    let written = Some(contents.written());
    let (entries, lacks) = selection(&mut document, &layout.select)?;
    drop(document);
    let record = |entry: Entry| {
        Ok(Record {
            version: value_digest(&entry.parse()?),
            value: EntryText::within(&contents.bytes, entry.text),
            steps: entry.steps.into(),
            written,
            ledger: None,
        })
    };
    Ok(store_of(
        entries
            .into_iter()
            .map(record)
            .collect::<Result<_, JsonError>>()?,
        lacks,
    ))
}

fn keys(steps: &[Step]) -> Vec<Option<&str>> {
    steps.iter().map(|step| step.key.as_deref()).collect()
}

/// A name for an entry that survives a change to its value: its keys, and the fields that make up
/// its id. `None` for an entry in an array whose id uses no field.
pub fn stable_name(steps: &[Step], value: &str, anchor: &Anchor) -> Option<Text> {
    let keys = keys(steps);
    let fields: Vec<_> = anchor.iter().map(|(name, _)| field(value, name)).collect();
    (!anchor.is_empty() || !keys.contains(&None))
        .then(|| serde_json::json!([keys, fields]).to_string().into())
}

/// For each planned entry, the first of the file's that has the same keys and the same `K`, and that no other has taken.
fn pair_off<'e, K: std::hash::Hash + Eq>(
    entries: impl Iterator<Item = (&'e [Step], K)>,
    planned: impl Iterator<Item = (&'e [Step], K)>,
) -> Vec<Option<usize>> {
    let mut found = Vec::new();
    let mut wanted: HashMap<_, smallvec::SmallVec<[usize; 1]>> = HashMap::default();
    for (place, (steps, same)) in planned.enumerate() {
        wanted
            .entry((keys(steps), same))
            .or_default()
            .insert(0, place);
        found.push(None);
    }
    for (index, (steps, same)) in entries.enumerate() {
        if let Some(place) = wanted
            .get_mut(&(keys(steps), same))
            .and_then(|places| places.pop())
        {
            found[place] = Some(index);
        }
    }
    found
}

/// For each planned entry, which of the file's it is, or why it is none of them.
fn locate(
    entries: &[Entry],
    planned: &[Planned],
) -> Result<Vec<Result<usize, Removing>>, JsonError> {
    let records = || planned.iter().map(|(entry, _)| &entry.record);
    let mut exact = pair_off(
        entries.iter().map(|it| (&it.steps[..], it.text)),
        records().map(|it| (&it.steps[..], it.value.text())),
    );
    // The owner may have written the same values with other spacing.
    if exact.contains(&None) {
        let digests = entries
            .iter()
            .map(|it| Ok((&it.steps[..], value_digest(&it.parse()?))));
        let digests = digests.collect::<Result<Vec<_>, JsonError>>()?;
        exact = pair_off(
            digests.into_iter(),
            records().map(|it| (&it.steps[..], it.version.clone())),
        );
    }
    if !exact.contains(&None) {
        return Ok(exact.into_iter().flatten().map(Ok).collect());
    }
    let taken: HashSet<_> = exact.iter().flatten().collect();
    let anchor = &planned[0].0.anchor;
    let mut by_name: HashMap<_, Vec<usize>> = HashMap::default();
    for (index, entry) in entries
        .iter()
        .enumerate()
        .filter(|(index, _)| !taken.contains(index))
    {
        by_name
            .entry(stable_name(&entry.steps, entry.text, anchor))
            .or_default()
            .push(index);
    }
    let mut successor = |(entry, forced): &Planned| {
        let Some(stable_name) = stable_name(
            &entry.record.steps,
            entry.record.value.text(),
            &entry.anchor,
        ) else {
            return Err(Removing::Changed);
        };
        match by_name.remove(&Some(stable_name)).as_deref() {
            None => Err(Removing::Missing),
            Some([only]) if *forced => Ok(*only),
            Some(_) => Err(Removing::Changed),
        }
    };
    Ok(exact
        .iter()
        .zip(planned)
        .map(|(exact, planned)| exact.map_or_else(|| successor(planned), Ok))
        .collect())
}

struct Edit<T> {
    text: String,
    has_no_entries: bool,
    result: T,
}

/// What each planned entry said, or why it was not found.
type Taken = Vec<Result<Text, Removing>>;

fn edit(
    file: &Text,
    contents: &Contents,
    layout: &Layout,
    prune: usize,
    planned: &[Planned],
) -> Result<Edit<Taken>, StoreError> {
    let text = contents.text();
    let attempt = || {
        let mut document = Document::parse(text)?;
        if unmet_requirement(&mut document, &layout.require)?.is_some() {
            return Ok(Edit {
                text: text.to_owned(),
                has_no_entries: false,
                result: vec![Err(Removing::Changed); planned.len()],
            });
        }
        let entries = entries(&mut document, &layout.select)?;
        let located = locate(&entries, planned)?;
        let mut found: Vec<_> = located.iter().flatten().copied().collect();
        found.sort();
        document.remove(
            &found
                .iter()
                .map(|index| &entries[*index].steps[..])
                .collect::<Vec<_>>(),
            prune,
        );
        let taken = |index: usize| contents.bytes.slice(entries[index].text.as_bytes());
        let result = located.into_iter().map(|found| found.map(taken)).collect();
        let has_no_entries = found.len() == entries.len();
        drop(entries);
        Ok(Edit {
            text: document.text(),
            has_no_entries,
            result,
        })
    };
    attempt().map_err(|error: JsonError| error.in_file(file))
}

/// The file, at a moment when its owner is not in the middle of saving it. Each try counts as an `attempt`.
fn at_rest(
    local: &Local,
    file: &Text,
    is_locked: bool,
    planned: &[Planned],
    attempt: &mut usize,
) -> Result<Option<Contents>, StoreError> {
    let mut writer = None;
    while *attempt < ATTEMPTS {
        // The owner cannot save while lapse has its lock, so lapse gives up sooner.
        *attempt += if is_locked { ATTEMPTS / 5 } else { 1 };
        let Some(contents) = contents(file, planned)? else {
            return Ok(None);
        };
        let (written, now) = (contents.written(), local.clock.now());
        if is_locked || written > now || now.since(written) >= QUIET {
            writer = local
                .stores
                .writer_of(local, contents.id())
                .map_err(StoreError::Unreadable)?;
            if writer.is_none() {
                return Ok(Some(contents));
            }
        }
        std::thread::sleep(QUIET);
        crate::os::shares::note_progress();
    }
    let file = file.clone();
    Err(match writer {
        Some(pid) => StoreError::OpenForWriting { file, pid },
        None => StoreError::KeepsChanging { file },
    })
}

pub fn check(
    file: &Text,
    lock_file: Option<&Text>,
    layout: &Layout,
    planned: &[Planned],
    local: &Local,
) -> Result<Vec<Removing>, StoreError> {
    let held = lock_as_writer(local, lock_file, file)?;
    let Some(contents) = at_rest(local, file, lock_file.is_some(), planned, &mut 0)? else {
        return Ok(vec![Removing::Missing; planned.len()]);
    };
    drop(held);
    contents.check_replaceable(local, file)?;
    let found = edit(file, &contents, layout, 0, planned)?.result;
    Ok(found
        .into_iter()
        .map(|found| found.err().unwrap_or(Removing::Done))
        .collect())
}

pub fn preview(
    local: &Local,
    file: &Text,
    lock_file: Option<&Text>,
    layout: &Layout,
    prune: usize,
    planned: &[Planned],
) -> Result<(String, String), StoreError> {
    let contents = lock(local, lock_file, file, false)
        .and_then(|_held| contents(file, planned))?
        .ok_or_else(|| StoreError::Gone { file: file.clone() })?;
    let edited = edit(file, &contents, layout, prune, planned)?.text;
    Ok((contents.text().into(), edited))
}

/// Reads the file under its lock, and replaces it with what `change` makes of it. `None` if there
/// is no file.
fn rewrite<T>(
    file: &Text,
    lock_file: Option<&Text>,
    local: &Local,
    planned: &[Planned],
    change: impl Fn(&Contents) -> Result<Edit<T>, StoreError>,
) -> Result<Option<T>, StoreError> {
    let _held = lock(local, lock_file, file, true)?;
    let mut attempt = 0;
    loop {
        let Some(contents) = at_rest(local, file, lock_file.is_some(), planned, &mut attempt)?
        else {
            return Ok(None);
        };
        let Edit {
            text,
            has_no_entries,
            result,
        } = change(&contents)?;
        if text == contents.text() {
            return Ok(Some(result));
        }
        let cannot = |error: std::io::Error| StoreError::Write {
            file: file.clone(),
            cause: WriteError::Os(error.into()),
        };
        let replaced = contents
            .replace(file, &text, lock_file.is_some(), local)
            .map_err(cannot)?;
        if let Replaced::Conflict(copy) = replaced {
            return Err(StoreError::SavedTwice {
                file: file.clone(),
                copy,
            });
        }
        if let Replaced::By(new) = replaced {
            tracing::debug!(%file, attempt, bytes_before = contents.bytes.len(), bytes = text.len(), "store rewritten");
            if has_no_entries {
                local.touched.add_emptied(file, &new).map_err(cannot)?;
            }
            return Ok(Some(result));
        }
        tracing::debug!(%file, attempt, "store changed during the rewrite");
    }
}

pub fn remove(
    file: &Text,
    lock: Option<&Text>,
    layout: &Layout,
    prune: usize,
    planned: &[Planned],
    local: &Local,
) -> Result<Vec<RemovalOutcome>, StoreError> {
    let found = rewrite(file, lock, local, planned, |contents| {
        edit(file, contents, layout, prune, planned)
    })?;
    let outcome = |(found, (entry, _)): (Result<Text, Removing>, &Planned)| match found {
        // The steps are those of the plan, because earlier edits of this run have shifted the
        // positions in the file.
        Ok(text) => Removed::Json {
            file: file.clone(),
            lock: lock.cloned(),
            steps: entry.record.steps.to_vec(),
            text: text.to_string(),
            anchor: entry.anchor.clone(),
            require: layout.require.clone(),
        }
        .into_outcome(),
        Err(Removing::Changed) => changed().into(),
        Err(_) => Outcome::AlreadyGone.into(),
    };
    Ok(found
        .unwrap_or_else(|| vec![Err(Removing::Missing); planned.len()])
        .into_iter()
        .zip(planned)
        .map(outcome)
        .collect())
}

/// For each entry, whether it was put back. One that the file has again is not.
pub fn restore(
    local: &Local,
    file: &Text,
    removed: &[&Removed],
) -> Result<Vec<bool>, RestoreError> {
    let wanted: Vec<_> = removed
        .iter()
        .filter_map(|entry| {
            if let Removed::Json {
                lock,
                steps,
                text,
                anchor,
                ..
            } = entry
            {
                Some((lock, steps, text, anchor))
            } else {
                None
            }
        })
        .collect();
    let put_back = |text: &str| {
        let mut document = Document::parse(text)?;
        if let Some(Removed::Json { require, .. }) = removed.first()
            && let Some(mismatch) = unmet_requirement(&mut document, require)?
        {
            return Err(JsonError::OtherStore(mismatch));
        }
        let mut present = HashMap::default();
        let mut free = Vec::new();
        for (_, steps, entry, anchor) in &wanted {
            let name = |steps: &[Step], text: &str| match stable_name(steps, text, anchor) {
                Some(name) => Ok(name),
                None => serde_json::from_str(text).map(|value| value_digest(&value)),
            };
            let parents: Vec<Text> = steps[..steps.len() - 1]
                .iter()
                .map(|step| step.key.as_deref().map_or("*".into(), escape).into())
                .collect();
            if !present.contains_key(&parents) {
                let siblings = entries(
                    &mut Document::parse(text)?,
                    &[parents.clone(), vec!["*".into()]].concat(),
                )?;
                present.insert(
                    parents.clone(),
                    siblings
                        .iter()
                        .map(|entry| name(&entry.steps, entry.text))
                        .collect::<Result<HashSet<_>, _>>()?,
                );
            }
            serde_json::from_str::<Value>(entry).map_err(JsonError::DamagedEntry)?;
            free.push(
                present
                    .entry(parents)
                    .or_default()
                    .insert(name(steps, entry)?),
            );
        }
        let mut new: Vec<_> = wanted
            .iter()
            .zip(&free)
            .filter(|(_, free)| **free)
            .map(|((_, steps, entry, _), _)| (&steps[..], entry.as_str()))
            .collect();
        document.insert(&mut new)?;
        Ok(Edit {
            text: document.text(),
            has_no_entries: false,
            result: free,
        })
    };
    let lock = wanted.first().and_then(|(lock, ..)| lock.as_ref());
    let restored = rewrite(file, lock, local, &[], |contents| {
        put_back(contents.text()).map_err(|error| error.in_file(file))
    })?;
    restored.ok_or_else(|| RestoreError::StoreGone { file: file.clone() })
}
