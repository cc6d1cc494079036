//! `lapse restore`.

use std::ffi::OsStr;
use std::time::Duration;

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::failure::{Cause, Failure};
use crate::cli::session::Session;
use crate::cli::{Ending, Exit, select};
use crate::kinds::records::undo::Removed;
use crate::kinds::{files, records};
use crate::model::{Text, Warning, below, parent_of};
use crate::os::now;

/// A sweep must not purge what is being brought back.
const LOCK_WAIT: Duration = Duration::from_secs(60);

pub fn run(common: &Common, console: &Console, name: Option<&OsStr>, run: Option<&str>) -> Ending {
    let session = Session::open(common, console)?;
    let _lock = session.lock(LOCK_WAIT)?;
    let mut results = paths(
        &session,
        console,
        name.map(select::resolve_path).as_ref(),
        run,
    );
    if results.is_empty() || name.is_none() {
        results.extend(entries(&session, name.map(Text::of_path).as_ref(), run)?);
    }
    if results.is_empty() {
        return Err(match name {
            Some(name) => Failure::NothingToRestoreNamed { name: name.into() },
            None => Failure::NothingToRestoreFromRun {
                run: run.unwrap_or_default().into(),
            },
        });
    }
    for (name, result) in &results {
        match result {
            Ok(()) => console.say(format_args!("restored {name}")),
            Err(why) => console.error(format_args!("cannot restore {name}: {why}")),
        }
    }
    if console.is_json() {
        let rows = results.iter().map(|(name, result)| {
            serde_json::json!({
                "name": name.to_string(),
                "restored": result.is_ok(),
                "detail": result.as_ref().err().map(ToString::to_string),
            })
        });
        console.json(&rows.collect::<Vec<_>>());
    }
    let restored = results.iter().filter(|(_, result)| result.is_ok()).count();
    Ok(if restored == 0 {
        Exit::Refused
    } else {
        Exit::complete_if(restored == results.len())
    })
}

/// Each path or entry, and whether it came back.
type Results = Vec<(Text, Result<(), Cause>)>;

/// The path that was asked for lies inside a folder that was quarantined as one item.
#[derive(Debug, thiserror::Error)]
#[error("{folder} is in the trash whole; restore that")]
struct InsideTrashedFolder {
    folder: Text,
}

fn paths(session: &Session, console: &Console, path: Option<&Text>, run: Option<&str>) -> Results {
    // A worktree's trash is beside it, which only the state would otherwise tell.
    let has_worktrees = !session.rulebook.settings.files.repositories.is_empty();
    let beside = path
        .and_then(|path| parent_of(path))
        .filter(|_| has_worktrees)
        .map(Text::from);
    let mut items = session.trashed(console, beside.as_ref());
    items.retain(|(.., item)| run.is_none_or(|run| item.label.run == run));
    // A folder sorts before its contents. Of several copies of one path the latest comes first, and
    // only it is restored.
    items.sort_by(|a, b| a.0.cmp(&b.0).then(b.2.label.at.cmp(&a.2.label.at)));
    let mut results = Results::new();
    // The named path once it is restored, and the run that had removed it.
    let mut named_run = None;
    for (origin, folder, item) in &items {
        let is_named = path.is_none_or(|path| path == origin || *path == item.entry.path);
        // What the same run took out of the named folder comes back with it.
        let was_inside = named_run.is_some_and(|(top, run): (&Text, _)| {
            below(origin, top).is_some() && run == &item.label.run
        });
        if (is_named || was_inside) && results.last().is_none_or(|(last, _)| last != origin) {
            let result = files::io::restore(folder, item, &session.providers.local.touched)
                .map_err(Cause::from);
            if named_run.is_none() && path.is_some() && result.is_ok() {
                named_run = Some((origin, &item.label.run));
            }
            results.push((origin.clone(), result));
        }
    }
    if results.is_empty()
        && let Some(path) = path
        && let Some((folder, ..)) = items
            .iter()
            .find(|(folder, ..)| below(path, folder).is_some())
    {
        results.push((
            path.clone(),
            Err(InsideTrashedFolder {
                folder: folder.clone(),
            }
            .into()),
        ));
    }
    let back: Vec<_> = results
        .iter()
        .filter(|(_, result)| result.is_ok())
        .map(|(path, _)| path.clone())
        .collect();
    if !back.is_empty()
        && let Err(error) = session.providers.local.state.note_restored(&back, now())
    {
        console.warn(&Warning::of_state(
            "only an age that counts from the mtime starts anew",
            error,
        ));
    }
    results
}

fn entries(session: &Session, id: Option<&Text>, run: Option<&str>) -> Result<Results, Failure> {
    let mut rows = session.providers.local.state.history()?;
    rows.retain(|row| {
        row.undo.is_some()
            && id.is_none_or(|id| row.name == *id)
            && run.is_none_or(|run| row.run == run)
    });
    let latest = rows.last().map(|row| row.run.clone());
    rows.retain(|row| Some(&row.run) == latest.as_ref());
    let decoded = rows
        .iter()
        .filter_map(|row| row.undo.as_ref())
        .map(Removed::decode);
    let decoded: Vec<Removed> = decoded
        .collect::<Result<_, _>>()
        .map_err(Failure::DamagedUndo)?;
    let removed: Vec<&Removed> = decoded.iter().collect();
    let names = rows.iter().map(|row| row.name.clone());
    let results = records::io::restore(&session.providers.local, &removed)
        .into_iter()
        .map(|result| result.map_err(Cause::from));
    Ok(names.zip(results).collect())
}
