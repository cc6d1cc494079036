//! Bringing back quarantined paths and removed entries.

use std::ffi::OsStr;
use std::ffi::OsString;
use std::path::Path;

use crate::model::{HashMap, Text, Warning, below, last_part, parent_of};
use crate::os::now;
use crate::plan::Name;
use crate::providers::records::undo::Removed;
use crate::providers::{files, records};

use crate::engine::select;
use crate::engine::session::{LOCK_WAIT, Quarantined, Session};
use crate::{Error, ErrorKind, Lapse};

/// One path or entry that was to come back.
#[derive(Debug)]
#[non_exhaustive]
pub struct Restored {
    /// Where the path was to be put, or the entry's id.
    pub name: OsString,
    /// Whether it came back, and what a person should know if so.
    pub result: Result<Vec<Warning>, Error>,
}

impl Restored {
    fn new(name: &Text, result: Result<Vec<Warning>, impl std::fmt::Display>) -> Self {
        Self {
            name: name.path().into(),
            result: result.map_err(Error::io),
        }
    }
}

impl Lapse {
    /// When the latest run that removed something did so, and its id. A run on a full disk may have left no history, so
    /// the trash counts too.
    pub fn last_run(&self) -> Result<Option<(jiff::Timestamp, String)>, Error> {
        let session = self.session()?;
        let trashed = session.trashed(None, &mut Vec::new()).into_iter();
        let trashed = trashed.map(|it| (it.item.label.at, it.item.label.run));
        let history = session.world.local.state.history()?.into_iter();
        let removals = history
            .filter(|it| it.is_a_removal())
            .map(|it| (it.at, it.run));
        Ok(trashed
            .chain(removals)
            .max()
            .map(|(at, run)| (at.timestamp(), run)))
    }

    /// Whether the trash has something, or something with this name.
    pub fn has_in_trash(&self, name: Option<&OsStr>) -> Result<bool, Error> {
        let session = self.session()?;
        let items = session.trashed(None, &mut Vec::new());
        Ok(!match name {
            Some(name) => {
                select::named_in_trash(items, &select::name(&session.world.local, name))?.is_empty()
            }
            None => items.is_empty(),
        })
    }

    /// Brings back the quarantined path or the removed entry with this `name`, or all that one `run` removed. Paths
    /// are put into the folder `to`, or else where they were. Nothing is overwritten.
    pub fn restore(
        &self,
        name: Option<&OsStr>,
        run: Option<&str>,
        to: Option<&Path>,
    ) -> Result<Vec<Restored>, Error> {
        let wanted = match (name, run) {
            (Some(name), _) => format!("named {}", name.display()),
            (None, Some(run)) => format!("from run {run}"),
            (None, None) => return Err(Error::usage("`restore` needs a name or a run")),
        };
        let real = |to: &Path| match to.canonicalize() {
            Ok(real) if real.is_dir() => Ok(Text::of_path(real)),
            _ => Err(Error::usage(format_args!(
                "--to: {} is not a folder",
                to.display()
            ))),
        };
        let to = to.map(real).transpose()?;
        let session = self.session()?;
        // A sweep must not purge what is being brought back.
        let _lock = session.lock(LOCK_WAIT)?;

        let mut warnings = Vec::new();
        let mut results = paths(
            &session,
            &mut warnings,
            name.map(|name| select::name(&session.world.local, name)),
            run,
            to.as_ref(),
        )?;
        if to.is_none() && (results.is_empty() || name.is_none()) {
            results.extend(entries(&session, name.map(Text::of_path).as_ref(), run)?);
        }
        if results.is_empty() {
            let advice = warnings
                .first()
                .map_or("see `lapse history`".into(), Warning::to_string);
            return Err(ErrorKind::NotFound.says(format_args!(
                "there is no quarantined path or removed entry {wanted}; {advice}"
            )));
        }
        for own in results.iter_mut().flat_map(|it| &mut it.result) {
            own.append(&mut warnings);
            own.retain(|it| session.rulebook.policy.gives(it));
        }
        Ok(results)
    }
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
    warnings: &mut Vec<Warning>,
    name: Option<Name>,
    run: Option<&str>,
    to: Option<&Text>,
) -> Result<Vec<Restored>, Error> {
    let path = name.as_ref().and_then(|name| name.path.as_ref());
    // A worktree's trash is beside it, which only the state would otherwise tell.
    let has_worktrees = !session.rulebook.settings.files.repositories.is_empty();
    let beside = path
        .and_then(|path| parent_of(path))
        .filter(|_| has_worktrees)
        .map(Text::from);
    let mut items = session.trashed(beside.as_ref(), warnings);
    items.retain(|it| run.is_none_or(|run| it.item.label.run == run));

    let named = name
        .as_ref()
        .map(|name| select::named_in_trash(items.clone(), name))
        .transpose()?;
    if let Some((path, [])) = path.zip(named.as_deref()) {
        let around = items.iter().find(|it| below(path, &it.origin).is_some());
        let refusal = |it: &Quarantined| {
            Restored::new(
                path,
                Err(format_args!(
                    "{} is in the trash whole; restore that",
                    it.origin
                )),
            )
        };
        return Ok(around.map(refusal).into_iter().collect());
    }

    let mut results = Vec::new();
    let mut back = Vec::new();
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
        let result = files::io::restore(&folder, &item, (top, &place), &session.world.local);
        if inner.is_none() {
            outer = Some((origin, place.clone(), result.is_ok()));
        }
        back.extend(result.is_ok().then(|| place.clone()));
        results.push(Restored::new(&place, result));
    }
    if !back.is_empty()
        && let Err(error) = session.world.local.state.note_restored(&back, now())
    {
        warnings.push(Warning::of_state(
            "only an age that counts from the mtime starts again",
            error,
        ));
    }
    Ok(results)
}

fn entries(
    session: &Session,
    id: Option<&Text>,
    run: Option<&str>,
) -> Result<Vec<Restored>, Error> {
    let mut rows = session.world.local.state.history()?;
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
    let decoded: Vec<Removed> = decoded.collect::<Result<_, _>>().map_err(|why| {
        Error::io(format_args!(
            "cannot use the history: it holds damaged JSON ({why})"
        ))
    })?;
    let removed: Vec<&Removed> = decoded.iter().collect();
    let results = rows
        .iter()
        .zip(records::io::restore(&session.world.local, &removed));
    Ok(results
        .map(|(row, result)| Restored::new(&row.name, result.map(|()| Vec::new())))
        .collect())
}
