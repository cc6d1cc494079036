//! `lapse restore`.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::failure::{Cause, Failure};
use crate::cli::session::{Quarantined, Session};
use crate::cli::{Ending, Exit, select};
use crate::kinds::records::undo::Removed;
use crate::kinds::{files, records};
use crate::model::{HashMap, Text, Warning, below, last_part, parent_of};
use crate::os::now;
use crate::plan::Name;

/// A sweep must not purge what is being brought back.
const LOCK_WAIT: Duration = Duration::from_secs(60);

pub fn run(
    common: &Common,
    console: &Console,
    name: Option<&OsStr>,
    run: Option<&str>,
    to: Option<&Path>,
) -> Ending {
    let to = to
        .map(|to| match to.canonicalize() {
            Ok(real) if real.is_dir() => Ok(Text::of_path(real)),
            _ => Err(Failure::NotAFolder { path: to.into() }),
        })
        .transpose()?;
    let session = Session::open(common, console)?;
    let _lock = session.lock(LOCK_WAIT)?;
    let mut results = paths(&session, console, name.map(select::name), run, to.as_ref())?;
    if to.is_none() && (results.is_empty() || name.is_none()) {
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

/// The items to bring back. Of several copies of one path, that is the latest.
fn chosen(mut items: Vec<Quarantined>, named: Option<&Quarantined>) -> Vec<Quarantined> {
    if let Some(named) = named {
        // What the same run took out of the named folder comes back with it.
        let was_inside = |it: &Quarantined| {
            below(&it.origin, &named.origin).is_some() && it.item.label.run == named.item.label.run
        };
        items.retain(|it| it.item.entry.path == named.item.entry.path || was_inside(it));
    }
    items.dedup_by(|later, first| later.origin == first.origin);
    items
}

fn paths(
    session: &Session,
    console: &Console,
    name: Option<Name>,
    run: Option<&str>,
    to: Option<&Text>,
) -> Result<Results, Failure> {
    let path = name.as_ref().and_then(|name| name.path.as_ref());
    // A worktree's trash is beside it, which only the state would otherwise tell.
    let has_worktrees = !session.rulebook.settings.files.repositories.is_empty();
    let beside = path
        .and_then(|path| parent_of(path))
        .filter(|_| has_worktrees)
        .map(Text::from);
    let mut items = session.trashed(console, beside.as_ref());
    items.retain(|it| run.is_none_or(|run| it.item.label.run == run));

    let named = name
        .as_ref()
        .map(|name| select::named_in_trash(items.clone(), name))
        .transpose()?;
    if let Some((path, [])) = path.zip(named.as_deref()) {
        let around = items.iter().find(|it| below(path, &it.origin).is_some());
        let refusal = |it: &Quarantined| {
            (
                path.clone(),
                Err(InsideTrashedFolder {
                    folder: it.origin.clone(),
                }
                .into()),
            )
        };
        return Ok(around.map(refusal).into_iter().collect());
    }

    let mut results = Results::new();
    // The latest item that is in no other, where it was put, and whether that worked.
    let mut outer: Option<(Text, Text, bool)> = None;
    let items = chosen(items, named.as_ref().and_then(|named| named.first()));
    let mut namesakes: HashMap<Text, usize> = HashMap::default();
    for item in &items {
        *namesakes.entry(last_part(&item.origin).into()).or_default() += 1;
    }
    for Quarantined {
        origin,
        folder,
        item,
    } in items
    {
        let inner = outer
            .as_ref()
            .and_then(|(was, is, is_back)| Some((is.join(below(&origin, was)?), *is_back)));
        let place = match (&inner, to) {
            (Some((_, false)), _) if name.is_some() => continue,
            (Some((place, _)), _) => place.clone(),
            // Namesakes are told apart by the folders that they were in.
            (None, Some(to))
                if name.is_none() && namesakes[&Text::from(last_part(&origin))] > 1 =>
            {
                to.join(&item.label.path)
            }
            (None, Some(to)) => to.join(last_part(&origin)),
            (None, None) => origin.clone(),
        };
        let top = to.unwrap_or(&folder);
        let result = files::io::restore(
            &folder,
            &item,
            (top, &place),
            &session.providers.local.touched,
        );
        let result =
            result.map(|warnings| warnings.iter().for_each(|warning| console.warn(warning)));
        if inner.is_none() {
            outer = Some((origin, place.clone(), result.is_ok()));
        }
        results.push((place, result.map_err(Cause::from)));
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
    Ok(results)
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
