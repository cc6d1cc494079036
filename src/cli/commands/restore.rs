//! `lapse restore`.

use std::ffi::OsStr;
use std::time::Duration;

use super::*;
use crate::model::*;
use crate::providers::system::now;
use crate::providers::{fs, records};

/// A sweep must not purge what is being brought back.
const LOCK_WAIT: Duration = Duration::from_secs(60);

pub fn run(common: &Common, console: &Console, name: Option<&OsStr>, run: Option<&str>) -> Ending {
    let session = Session::open(common)?;
    let _lock = session.lock(LOCK_WAIT)?;
    let mut results = paths(&session, console, name.map(select::resolve_path).as_ref(), run);
    if results.is_empty() || name.is_none() {
        results.extend(entries(&session, name.map(Text::of_path).as_ref(), run)?);
    }
    if results.is_empty() {
        let wanted = name.map_or_else(
            || format!("from run {}", run.unwrap_or_default()),
            |name| format!("named {}", name.display()),
        );
        return Err(format!("there is no quarantined path or removed entry {wanted}; see `lapse history`").into());
    }
    for (name, result) in &results {
        match result {
            Ok(()) => console.say(format_args!("restored {name}")),
            Err(why) => console.error(format_args!("cannot restore {name}: {why}")),
        }
    }
    if console.is_json() {
        let rows = results.iter().map(|(name, result)| serde_json::json!({ "name": name.to_string(), "restored": result.is_ok(), "detail": result.as_ref().err() }));
        console.json(&rows.collect::<Vec<_>>());
    }
    let restored = results.iter().filter(|(_, result)| result.is_ok()).count();
    Ok(if restored == 0 { Exit::Refused } else { Exit::complete_if(restored == results.len()) })
}

type Results = Vec<(Text, Result<(), String>)>;

fn paths(session: &Session, console: &Console, path: Option<&Text>, run: Option<&str>) -> Results {
    let mut items = session.trashed(console);
    items.retain(|(.., item)| run.is_none_or(|run| item.label.run == run));
    // A folder before what was in it; of one path's copies, the latest.
    items.sort_by(|a, b| a.0.cmp(&b.0).then(b.2.label.at.cmp(&a.2.label.at)));
    let (mut results, mut named_run) = (Results::new(), None);
    for (origin, folder, item) in &items {
        let is_named = path.is_none_or(|path| path == origin || *path == item.entry.path);
        // What the same run took out of the named folder comes back with it.
        let was_inside =
            named_run.is_some_and(|(top, run): (&Text, _)| below(origin, top).is_some() && run == &item.label.run);
        if (is_named || was_inside) && results.last().is_none_or(|(last, _)| last != origin) {
            let result = fs::restore(folder, item).map_err(|error| error.to_string());
            named_run = named_run.or((path.is_some() && result.is_ok()).then_some((origin, &item.label.run)));
            results.push((origin.clone(), result));
        }
    }
    if let Some(path) = path.filter(|_| results.is_empty())
        && let Some((folder, ..)) = items.iter().find(|(folder, ..)| below(path, folder).is_some())
    {
        results.push((path.clone(), Err(format!("{folder} is in the trash whole; restore that"))));
    }
    let back: Vec<_> = results.iter().filter(|(_, result)| result.is_ok()).map(|(path, _)| path.clone()).collect();
    if let Some(Err(error)) = (!back.is_empty()).then(|| session.providers.state.note_restored(&back, now())) {
        console.warn(format_args!("only an age that counts from the mtime starts anew: {error}"));
    }
    results
}

fn entries(session: &Session, id: Option<&Text>, run: Option<&str>) -> Result<Results, Failure> {
    let mut rows = session.providers.state.history()?;
    rows.retain(|row| {
        row.removed.is_some() && id.is_none_or(|id| row.name == *id) && run.is_none_or(|run| row.run == run)
    });
    let latest = rows.last().map(|row| row.run.clone());
    rows.retain(|row| Some(&row.run) == latest.as_ref());
    let removed: Vec<_> = rows.iter().filter_map(|row| row.removed.as_deref()).collect();
    let results = records::restore(&session.providers, &removed)
        .into_iter()
        .map(|result| result.map_err(|error| error.to_string()));
    Ok(rows.iter().map(|row| row.name.clone()).zip(results).collect())
}
