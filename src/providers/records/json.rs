//! The entries of another program's JSON file. An entry is found by its keys and value, never by an array index.

use std::collections::VecDeque;

use serde_json::Value;

use super::document::Document;
use super::file::{Contents, lock};
use super::{Planned, changed};
use crate::model::ask::Layout;
use crate::model::*;
use crate::policy::{Pattern, escape};
use crate::providers::fs::Touched;
use crate::state::Removing;

/// How often an edit starts again because an owner that takes no lock wrote meanwhile.
const ATTEMPTS: usize = 20;

struct Entry<'a> {
    steps: Vec<Step>,
    text: &'a str,
    value: Value,
}

fn entries<'a>(document: &mut Document<'a>, select: &[Text]) -> Result<Vec<Entry<'a>>, String> {
    let select = select
        .iter()
        .map(|level| Pattern::new(&level.to_string()).map_err(|why| why.to_string()))
        .collect::<Result<Vec<_>, _>>()?;
    let entry = |(steps, text)| {
        Ok(Entry {
            steps,
            text,
            value: serde_json::from_str(text).map_err(|error| format!("is not valid JSON: {error}"))?,
        })
    };
    document.entries(&select)?.into_iter().map(entry).collect()
}

/// A top-level key that `select` was probably meant to start with. That the key is just missing is no sign of a
/// slip: an owner may leave it out while it has no entries.
fn near_miss(document: &mut Document, select: &[Text]) -> Result<Option<String>, String> {
    let first =
        select.first().map(|level| Pattern::new(&level.to_string()).map_err(|why| why.to_string())).transpose()?;
    let Some(wanted) = first.as_ref().and_then(Pattern::exact) else { return Ok(None) };
    let members = document.root.open()?.map_or(&[][..], |root| &root.members);
    let keys = || members.iter().filter_map(|member| member.key.as_deref());
    if wanted.len() <= 3 || keys().any(|key| key == wanted) {
        return Ok(None);
    }
    let is_near = |key: &&str| strsim::osa_distance(&key.to_lowercase(), &wanted.to_lowercase()) <= 1;
    let near = keys().filter(|key| key.len() < 256).find(is_near);
    Ok(near.map(|near| format!("it has no `{wanted}`; does `select` mean `{near}`?")))
}

/// How the file fails `require`, if it does.
fn foreign(document: &mut Document, require: &[(String, String)]) -> Result<Option<String>, String> {
    let members = document.root.open()?.map_or(&[][..], |root| &root.members);
    let fails = |(key, wanted): &(String, String)| {
        let Some(member) = members.iter().find(|member| member.key.as_ref() == Some(key)) else {
            return Some(format!("it has no `{key}`"));
        };
        let mut text = String::new();
        member.value.write(&mut text);
        let [found, expected] = [&text, wanted].map(|text| serde_json::from_str(text).unwrap_or(Value::Null));
        let is_same = found == expected || (found.is_number() && found.as_f64() == expected.as_f64());
        (!is_same).then(|| format!("its `{key}` is {}, not {wanted}", text.chars().take(40).collect::<String>()))
    };
    Ok(require.iter().find_map(fails))
}

fn contents(file: &Text) -> Result<Option<Contents>, String> {
    Contents::read(file).map_err(|error| Unknown::cannot_read(file, error).to_string())
}

pub fn read(file: &Text, lock_file: Option<&Text>, layout: &Layout) -> Reading<Store> {
    let unreadable = |why: String| Doubt::Unreadable.because(why);
    let found = lock(lock_file, file, false).and_then(|_held| contents(file)).map_err(unreadable)?;
    let Some(contents) = found else { return Ok(Store::Entries(Vec::new())) };
    let written = Some(contents.written());
    let record = |Entry { steps, value, .. }| Record {
        steps,
        version: value_digest(&value),
        value: value.into(),
        written,
        ledger: None,
    };
    let store = Document::parse(&contents.text).and_then(|mut document| {
        match foreign(&mut document, &layout.require)?.or(near_miss(&mut document, &layout.select)?) {
            Some(why) => Ok(Store::Foreign(why)),
            None => Ok(Store::Entries(entries(&mut document, &layout.select)?.into_iter().map(record).collect())),
        }
    });
    store.map_err(|why| unreadable(format!("{file} {why}")))
}

fn keys(steps: &[Step]) -> Vec<Option<&str>> {
    steps.iter().map(|step| step.key.as_deref()).collect()
}

/// What an entry is known by even after it changed. One in an array has that only if fields make up its id.
fn handle(steps: &[Step], value: &Value, anchor: &Anchor) -> Option<Text> {
    let keys = keys(steps);
    let fields: Vec<_> = anchor.iter().map(|(name, _)| field(value, name)).collect();
    (!anchor.is_empty() || !keys.contains(&None)).then(|| serde_json::json!([keys, fields]).to_string().into())
}

/// For each planned entry, which of the file's it is, or why it is none of them.
fn locate(entries: &[Entry], planned: &[Planned]) -> Vec<Result<usize, Removing>> {
    let mut by_value: HashMap<_, VecDeque<usize>> = HashMap::default();
    for (index, entry) in entries.iter().enumerate() {
        by_value.entry((keys(&entry.steps), value_digest(&entry.value))).or_default().push_back(index);
    }
    let exact: Vec<_> = planned
        .iter()
        .map(|(entry, _)| by_value.get_mut(&(keys(&entry.record.steps), entry.record.version.clone()))?.pop_front())
        .collect();
    if exact.iter().all(Option::is_some) {
        return exact.into_iter().flatten().map(Ok).collect();
    }
    let (taken, anchor): (HashSet<_>, _) = (exact.iter().flatten().collect(), &planned[0].0.anchor);
    let mut by_handle: HashMap<_, Vec<usize>> = HashMap::default();
    for (index, entry) in entries.iter().enumerate().filter(|(index, _)| !taken.contains(index)) {
        by_handle.entry(handle(&entry.steps, &entry.value, anchor)).or_default().push(index);
    }
    let mut successor = |(entry, forced): &Planned| {
        let Some(handle) = handle(&entry.record.steps, &entry.record.value, &entry.anchor) else {
            return Err(Removing::Changed);
        };
        match by_handle.remove(&Some(handle)).as_deref() {
            None => Err(Removing::Missing),
            Some([only]) if *forced => Ok(*only),
            Some(_) => Err(Removing::Changed),
        }
    };
    exact.iter().zip(planned).map(|(exact, planned)| exact.map_or_else(|| successor(planned), Ok)).collect()
}

struct Edit<T> {
    text: String,
    has_no_entries: bool,
    result: T,
}

/// What each planned entry said, or why it was not found.
type Taken = Vec<Result<String, Removing>>;

fn edit(file: &Text, text: &str, layout: &Layout, prune: usize, planned: &[Planned]) -> Result<Edit<Taken>, String> {
    let attempt = || {
        let mut document = Document::parse(text)?;
        if foreign(&mut document, &layout.require)?.is_some() {
            return Ok(Edit {
                text: text.to_owned(),
                has_no_entries: false,
                result: vec![Err(Removing::Changed); planned.len()],
            });
        }
        let entries = entries(&mut document, &layout.select)?;
        let located = locate(&entries, planned);
        let mut found: Vec<_> = located.iter().flatten().copied().collect();
        found.sort();
        document.remove(&found.iter().map(|index| &entries[*index].steps[..]).collect::<Vec<_>>(), prune);
        let taken = |index: usize| entries[index].text.to_owned();
        let result = located.into_iter().map(|found| found.map(taken)).collect();
        Ok(Edit { text: document.text(), has_no_entries: found.len() == entries.len(), result })
    };
    attempt().map_err(|why: String| format!("{file} {why}"))
}

pub fn check(
    file: &Text,
    lock_file: Option<&Text>,
    layout: &Layout,
    planned: &[Planned],
) -> Result<Vec<Removing>, String> {
    let Some(contents) = lock(lock_file, file, true).and_then(|_held| contents(file))? else {
        return Ok(vec![Removing::Missing; planned.len()]);
    };
    contents.check_replaceable(file)?;
    let found = edit(file, &contents.text, layout, 0, planned)?.result;
    Ok(found.into_iter().map(|found| found.err().unwrap_or(Removing::Done)).collect())
}

pub fn preview(
    file: &Text,
    lock_file: Option<&Text>,
    layout: &Layout,
    prune: usize,
    planned: &[Planned],
) -> Result<(String, String), String> {
    let contents =
        lock(lock_file, file, false).and_then(|_held| contents(file))?.ok_or_else(|| format!("{file} is gone"))?;
    let edited = edit(file, &contents.text, layout, prune, planned)?.text;
    Ok((contents.text, edited))
}

/// Reads the file under its lock, and replaces it with what `change` makes of it. `None` if there is no file.
fn rewrite<T>(
    file: &Text,
    lock_file: Option<&Text>,
    touched: &Touched,
    change: impl Fn(&str) -> Result<Edit<T>, String>,
) -> Result<Option<T>, String> {
    let _held = lock(lock_file, file, true)?;
    for _ in 0..ATTEMPTS {
        let Some(contents) = contents(file)? else { return Ok(None) };
        let Edit { text, has_no_entries, result } = change(&contents.text)?;
        if text == contents.text {
            return Ok(Some(result));
        }
        let cannot = |error: std::io::Error| format!("cannot write {file} ({})", plainly(error));
        if let Some(new) = contents.replace(file, &text, touched).map_err(cannot)? {
            if has_no_entries {
                touched.add_emptied(file, &new).map_err(cannot)?;
            }
            return Ok(Some(result));
        }
    }
    Err(format!("{file} keeps changing; give the rule the `lock` that its owner takes"))
}

pub fn remove(
    file: &Text,
    lock: Option<&Text>,
    layout: &Layout,
    prune: usize,
    planned: &[Planned],
    touched: &Touched,
) -> Result<Vec<Outcome>, String> {
    let found = rewrite(file, lock, touched, |text| edit(file, text, layout, prune, planned))?;
    let outcome = |(found, (entry, _)): (Result<String, Removing>, &Planned)| match found {
        // The place it had in the plan, which earlier edits of this run have not shifted.
        Ok(text) => {
            let (steps, anchor) = (entry.record.steps.clone(), entry.anchor.clone());
            Outcome::Deleted(Some(Box::new(Removed::Json {
                file: file.clone(),
                lock: lock.cloned(),
                steps,
                text,
                anchor,
                require: layout.require.clone(),
            })))
        }
        Err(Removing::Changed) => changed(),
        Err(_) => Outcome::Deleted(None),
    };
    Ok(found
        .unwrap_or_else(|| vec![Err(Removing::Missing); planned.len()])
        .into_iter()
        .zip(planned)
        .map(outcome)
        .collect())
}

/// For each entry, whether it was put back: it is not where the file has it again.
pub fn restore(file: &Text, removed: &[&Removed]) -> Result<Vec<bool>, String> {
    let wanted: Vec<_> = removed
        .iter()
        .filter_map(|entry| {
            if let Removed::Json { lock, steps, text, anchor, .. } = entry {
                Some((lock, steps, text, anchor))
            } else {
                None
            }
        })
        .collect();
    let put_back = |text: &str| {
        let mut document = Document::parse(text)?;
        if let Some(Removed::Json { require, .. }) = removed.first()
            && let Some(why) = foreign(&mut document, require)?
        {
            return Err(format!("is not the store that it was: {why}"));
        }
        let mut present = HashMap::default();
        let mut free = Vec::new();
        for (_, steps, entry, anchor) in &wanted {
            let name =
                |steps: &[Step], value: &Value| handle(steps, value, anchor).unwrap_or_else(|| value_digest(value));
            let parents: Vec<Text> = steps[..steps.len() - 1]
                .iter()
                .map(|step| step.key.as_deref().map_or("*".into(), escape).into())
                .collect();
            if !present.contains_key(&parents) {
                let siblings = entries(&mut Document::parse(text)?, &[parents.clone(), vec!["*".into()]].concat())?;
                present.insert(
                    parents.clone(),
                    siblings.iter().map(|entry| name(&entry.steps, &entry.value)).collect::<HashSet<_>>(),
                );
            }
            let value = serde_json::from_str(entry).map_err(|error| format!("cannot take a damaged entry: {error}"))?;
            free.push(present.entry(parents).or_default().insert(name(steps, &value)));
        }
        let mut new: Vec<_> = wanted
            .iter()
            .zip(&free)
            .filter(|(_, free)| **free)
            .map(|((_, steps, entry, _), _)| (&steps[..], entry.as_str()))
            .collect();
        document.insert(&mut new)?;
        Ok(Edit { text: document.text(), has_no_entries: false, result: free })
    };
    let lock = wanted.first().and_then(|(lock, ..)| lock.as_ref());
    let restored =
        rewrite(file, lock, &Touched::default(), |text| put_back(text).map_err(|why: String| format!("{file} {why}")))?;
    restored.ok_or_else(|| format!("{file} is gone, and lapse never makes a store anew"))
}
