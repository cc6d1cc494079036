//! The provider's way to the world.

use crate::os::System;
use crate::providers::files::known;
use crate::providers::files::readings::Filling;
use crate::providers::files::readings::Unfinished;
use std::collections::{BTreeMap, BTreeSet};

use super::emptier::{THREADS, leftover_name};
use super::target::{Method, Target};
use super::trim::{Cut, trim};
use super::{answers, look};
use crate::model::{
    Answered, Asked, Cause, FileId, Identity, Outcome, Pending, Plan, Quarantine, Reading, Report,
    Resource, Serial, Text, Time, Version, Warning, below, last_part, parent_of, plainly,
};
use crate::os;
use crate::os::shares;
use crate::providers::files::graph::GitEntry;
use crate::providers::files::io::trash;
use crate::providers::files::keys::{FILE, FOLDER, LOG_START, Settings};
use crate::providers::files::readings::{Answer, LEFTOVER_PREFIX, Question, TrashLabel, ask};
use crate::providers::inventory::Asker;
use crate::providers::local::Local;
use crate::providers::{Absence, Batch, Deletion, Lane, Occasion, RemovalOutcome};
use crate::state::StateError;

/// Deleting files that hold data waits on the disk, not on a core.
const FILES: Lane = Lane {
    name: "files",
    instance: None,
    width: THREADS,
    batch: Batch::Siblings,
};
const FOLDERS: Lane = Lane {
    name: "folders",
    batch: Batch::Light,
    ..FILES
};

const LOG_STARTS: Lane = Lane {
    name: "log starts",
    ..FILES
};

/// The device, inode and birth time in a path's identity.
fn file_of(identity: &Identity) -> (FileId, Option<Time>) {
    let Serial::Numbers(device, inode, born) = identity.serial else {
        unreachable!("a path is identified by its inode")
    };
    (FileId { device, inode }, born)
}

fn method(
    local: &Local,
    occasion: &Occasion,
    resource: &Resource,
    git_entries: &[GitEntry],
) -> Method {
    if let Some(Quarantine { folder, rule, span }) = resource
        .removal()
        .and_then(|removal| removal.quarantine.as_ref())
    {
        let at = local.clock.now();
        let label = TrashLabel {
            path: below(resource.name(), folder)
                .expect("a path is below its fixed folder")
                .into(),
            rule: occasion.plan.address(*rule).into(),
            run: occasion.run.into(),
            at,
            promise: Some((local.state.key().into(), at.plus(*span))),
            worktrees: git_entries
                .iter()
                .filter_map(|entry| {
                    Some((
                        below(&entry.link, resource.name())?.into(),
                        entry.commit.clone(),
                    ))
                })
                .collect(),
        };
        return Method::Quarantine(folder.clone(), Box::new(label));
    }
    let is_half_removed = last_part(resource.name()).starts_with(LEFTOVER_PREFIX.as_bytes());
    match resource.cause() {
        Some(Cause::Emptied) => Method::IfEmpty,
        _ if is_half_removed => Method::Discarded,
        Some(Cause::Leftover) => Method::BareSlot,
        Some(Cause::Purged) => Method::Discarded,
        _ => Method::Whole,
    }
}

fn target(local: &Local, occasion: &Occasion, deletion: Deletion) -> Target {
    let (index, resource, ticket) = (deletion.index, deletion.resource, deletion.of_path());
    let (identity, version) = local.touched.as_now(resource);
    let (file, born) = file_of(&identity);
    let seen = match version {
        _ if resource.is_forced() || resource.cause() == Some(Cause::Leftover) => None,
        Version::Time(modified) => Some(modified),
        _ => ticket.and_then(|ticket| ticket.changed),
    };
    // The ticket may be from a later look, which must not add to what was shown.
    let was_shown = |entry: &&GitEntry| {
        resource
            .notes
            .as_ref()
            .is_some_and(|notes| notes.takes_along.contains(&entry.folder))
    };
    let git_entries: Vec<GitEntry> = ticket
        .iter()
        .flat_map(|ticket| &ticket.git_entries)
        .filter(was_shown)
        .cloned()
        .collect();
    Target {
        index,
        path: resource.name().clone(),
        file,
        born,
        seen,
        holding_folders: ticket.map_or(0, |ticket| ticket.holding_folders),
        unit: occasion.plan.units.of(index).map(|unit| unit.members[0]),
        method: method(local, occasion, resource, &git_entries),
        git_entries,
    }
}

fn cut(deletion: Deletion) -> Cut {
    let (resource, ticket) = (deletion.resource, deletion.of_path());
    let (file, born) = file_of(&resource.identity());
    let (Version::Digest(start), Some(most), Some(keep)) = (
        &resource.version(),
        resource.bytes,
        ticket.and_then(|ticket| ticket.keep),
    ) else {
        unreachable!("the start of a log is planned only once it has been read")
    };
    Cut {
        path: resource.name().clone(),
        file,
        born,
        start: Text::clone(start),
        most,
        keep,
    }
}

/// Trims logs that share one folder.
fn trim_logs(local: &Local, deletions: &[Deletion]) -> Vec<RemovalOutcome> {
    let cuts: Vec<Cut> = deletions.iter().copied().map(cut).collect();
    let processes = os::processes(local);
    let trim_all = move |local: &Local| cuts.iter().map(|cut| trim(cut, &processes, local)).unzip();
    let (outcomes, notes): (Vec<Outcome>, Vec<_>) =
        match local.on(deletions[0].resource.name(), trim_all) {
            Ok(trimmed) => trimmed,
            Err(error) => return vec![Outcome::Failed(plainly(error)).into(); deletions.len()],
        };
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    if !notes.is_empty() {
        // The history fails too then, and is warned of.
        let _ = local.state.note_trimmed(&notes);
    }
    outcomes.into_iter().map(RemovalOutcome::from).collect()
}

/// Each deletion that a crash could leave under another name, with the folder that it is in.
fn renamed(plan: &Plan) -> impl Iterator<Item = (usize, &[u8])> {
    let is_renamed =
        |resource: &Resource| resource.kind() == FOLDER && !resource.is_deleted_with_parent();
    let folders = plan
        .deletions()
        .filter(move |(_, resource)| is_renamed(resource));
    folders.filter_map(|(index, resource)| Some((index, parent_of(resource.name())?)))
}

fn pruned(plan: &Plan) -> Vec<&Text> {
    let emptied = plan
        .deletions()
        .filter(|(_, it)| it.cause() == Some(Cause::Emptied));
    emptied.map(|(_, folder)| folder.name()).collect()
}

/// Removes the temporary files that a crash has left in a folder. One that cannot be removed now is
/// tried again by the next apply.
pub fn tidy(folder: &[u8], local: &Local) {
    let own = Text::from(folder);
    let _ = local.on(folder, move |local| {
        super::remove_abandoned(&own, &local.touched)
    });
}

/// Notes what the searches have found and what made folders young. Drops the notes of the folders in
/// which earlier runs turn out to have left nothing.
pub fn remember(local: &Local, asker: &Asker, plan: &Plan) -> Result<Option<Warning>, Pending> {
    if let Reading::Known(noted) = asker.ask(ask::Unfinished {}).answered()? {
        let is_clean = |it: &&Unfinished| matches!(&it.left, Reading::Known((leftovers, asides)) if leftovers.is_empty() && asides.is_empty());
        let clean: Vec<&[u8]> = noted
            .iter()
            .filter(is_clean)
            .map(|it| &it.folder[..])
            .collect();
        for Unfinished { folder, .. } in noted {
            tidy(folder, local);
        }
        if !clean.is_empty() {
            // A note that stays only costs the next run a look.
            let _ = local.state.note_finished(None, clean);
        }
    }
    for (folder, _) in asker.at_hand(ask::Trashes {}).into_iter().flatten() {
        if matches!(answers::trash_of(folder, local), Ok(trash) if trash.is_empty()) {
            let _ = local.state.forget_trash(folder);
        }
    }
    // Without it the next run only takes longer.
    let _ = local.state.note_young_entries(asker.readings());

    let (mut footings, mut filled, mut stores) = (Vec::new(), Vec::new(), Vec::new());
    for pair in known(asker.readings()) {
        match pair {
            (_, Answer::Footing(footing)) => footings.push(footing),
            (Question::Filling(asked), Answer::Filling(Filling::Filled(serial))) => {
                filled.push((&asked.folder, serial))
            }
            (Question::Stores(asked), Answer::Stores(found)) => match &found.entries[..] {
                [] => stores.extend(plan.ignores_limits.then(|| (asked.search.key(), false))),
                [store, ..] => stores.push((
                    asked.search.key(),
                    plan.deletions().all(|(_, it)| *it.name() != store.path),
                )),
            },
            (_, Answer::Trash(trash)) => trash
                .items
                .iter()
                .for_each(|item| trash::start_anew_if_ahead(local, item)),
            _ => {}
        }
    }
    let saved = [
        local.state.note_sightings(asker, plan.at),
        local.state.note_mounts(&footings, plan.ignores_limits),
        local.state.note_filled(filled),
        local.state.note_stores(stores),
    ];
    let failure = saved.into_iter().find_map(Result::err);
    Ok(failure.map(|error| Warning::of_state("which paths are there was not saved", error)))
}

/// Notes, before the first deletion, what the next run will need should this one be killed.
pub fn begin(local: &Local, plan: &Plan, run: &str) {
    let pruned = pruned(plan);
    if !pruned.is_empty() {
        let _ = local.state.note_unpruned(&pruned);
    }
    let with_rule = |(index, folder): (usize, _)| {
        let rule = plan.resources[index].rules.first();
        (folder, rule.map_or("", |rule| plan.address(*rule)))
    };
    let folders: BTreeMap<&[u8], &str> = renamed(plan).map(with_rule).collect();
    if !folders.is_empty() {
        // A full disk must not stop the run. The history fails too then, and is warned of.
        let _ = local.state.note_unfinished(run, &folders);
    }
}

/// Drops the notes of [`begin`], as far as the run has finished.
pub fn end(local: &Local, plan: &Plan, report: &Report) {
    let made = local.touched.take_made();
    if !made.is_empty() {
        // Without the note, they only look young.
        let _ = local.state.note_made(&made);
    }
    if !pruned(plan).is_empty() && !report.interrupted {
        let _ = local.state.note_unpruned(&[]);
    }
    let mut has_failed: BTreeMap<&[u8], bool> = BTreeMap::new();
    for (index, folder) in renamed(plan) {
        *has_failed.entry(folder).or_default() |=
            matches!(report.outcomes[index], Some(Outcome::Failed(_)));
    }
    has_failed.retain(|_, has_failed| !*has_failed);
    if !has_failed.is_empty() {
        let _ = local
            .state
            .note_finished(Some(&report.run), has_failed.into_keys());
    }
}

pub fn lane(system: &System, resource: &Resource) -> Lane {
    Lane {
        // A share that hangs then holds up no other removals.
        instance: shares::point_of(system, resource.name()),
        ..if resource.kind() == FILE {
            FILES
        } else if resource.kind() == LOG_START {
            LOG_STARTS
        } else {
            FOLDERS
        }
    }
}

pub fn absence(asker: &Asker, resource: &Resource) -> Asked<Absence> {
    let readings = asker.ask(ask::Stat {
        paths: [resource.name().clone()].into(),
    })?;
    Ok(if readings[0].clone().need()?.is_some() {
        Absence::StillThere
    } else {
        Absence::Gone
    })
}

/// Only the state leads to a worktree's trash, so nothing may go there before the state has that note.
fn note_trashes(
    settings: &Settings,
    local: &Local,
    plan: &Plan,
    deletions: &[Deletion],
) -> Result<(), StateError> {
    let quarantines = deletions
        .iter()
        .filter_map(|it| it.resource.removal()?.quarantine.as_ref());
    let beside_worktrees = quarantines.filter(|it| settings.repositories.contains_key(&it.rule));
    let trashes: BTreeSet<_> = beside_worktrees.map(|it| (&it.folder, it.rule)).collect();
    let note = |(folder, rule)| local.state.note_trash(folder, plan.address(rule));
    trashes.into_iter().try_for_each(note)
}

pub fn remove(
    settings: &Settings,
    world: &crate::providers::World,
    occasion: &Occasion,
    deletions: &[Deletion],
) -> Vec<RemovalOutcome> {
    let Err(error) = note_trashes(settings, &world.local, occasion.plan, deletions) else {
        return remove_all(world, occasion, deletions);
    };
    // The others may free the room for that note.
    let why = format!("it could not be found in the trash again, since lapse {error}");
    let one = |it: &Deletion| match note_trashes(settings, &world.local, occasion.plan, &[*it]) {
        Ok(()) => remove_all(world, occasion, &[*it]),
        Err(_) => vec![RemovalOutcome::NoRoom(why.clone())],
    };
    deletions.iter().flat_map(one).collect()
}

fn remove_all(
    world: &crate::providers::World,
    occasion: &Occasion,
    deletions: &[Deletion],
) -> Vec<RemovalOutcome> {
    let local = &world.local;
    if deletions[0].resource.kind() == LOG_START {
        return trim_logs(local, deletions);
    }
    let tickets = deletions.iter().filter_map(|deletion| deletion.of_path());
    local
        .touched
        .add_files(tickets.flat_map(|ticket| ticket.links.iter().copied()));
    let targets: Vec<Target> = deletions
        .iter()
        .map(|it| target(local, occasion, *it))
        .collect();
    let first = deletions[0].resource;
    let are_files = first.kind() == FILE;
    let (remover, owners) = (world.remover.clone(), occasion.owners.clone());
    let (fresh, follows_commands) = (occasion.fresh.clone(), occasion.follows_commands);
    let remove = move || {
        if are_files {
            remover.remove_files(&targets, &fresh, follows_commands)
        } else {
            remover.remove_folders(&targets, &owners, follows_commands)
        }
    };
    let error = match shares::on(local, first.name(), remove) {
        Ok(attempts) => return attempts,
        Err(error) => error,
    };
    let mut why = plainly(error);
    if !are_files {
        why += "; if it is left under a `.lapse-` name, the next apply sees to that";
    }
    vec![Outcome::Failed(why).into(); deletions.len()]
}

/// Whether `content` is gone, although the removal of `parent`, which it was to go with, failed part way.
/// A folder is renamed before it is emptied, so what is left of it may be under either name.
pub fn went_with(local: &Local, content: &Resource, parent: &Resource) -> bool {
    let Some((above, rest)) = parent_of(parent.name()).zip(below(content.name(), parent.name()))
    else {
        return false;
    };
    let leftover = Text::from(above).join(leftover_name(file_of(&parent.identity()).0));
    let places = [
        content.name().clone(),
        leftover.join(rest),
        Text::from(above)
            .join(super::aside::name_for(local, last_part(parent.name())))
            .join(rest),
    ];
    let is_nowhere = move |own: &Local| {
        places
            .iter()
            .all(|path| matches!(look::stat(path, own), Ok(None)))
    };
    matches!(local.on(above, is_nowhere), Ok(true))
}
