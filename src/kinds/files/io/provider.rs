//! The family's way to the world.

use crate::kinds;
use crate::kinds::files::readings::Filling;
use crate::kinds::files::readings::Unfinished;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::emptier::{THREADS, leftover_name};
use super::remove::Remover;
use super::target::{Method, Target};
use super::touched::Touched;
use super::trim::{Cut, trim};
use super::{answers, look};
use crate::kinds::Permitted;
use crate::kinds::contract::{self, Absence, Attempt, Batch, Deletion, Lane, Occasion};
use crate::kinds::files::graph::{GitEntry, Ticket};
use crate::kinds::files::io::trash;
use crate::kinds::files::keys::{FILE, FOLDER, LOG_START, Settings};
use crate::kinds::files::readings::{Answer, LEFTOVER_PREFIX, Question, Trash, TrashLabel, ask};
use crate::kinds::inventory::{Asker, Inventory};
use crate::kinds::local::Local;
use crate::model::{
    Answered, Asked, Cause, FileId, Identity, Outcome, Pending, Plan, Quarantine, Reading, Report,
    Resource, RuleId, Serial, Text, Time, Undo, Unknown, Version, Warning, below, last_part,
    parent_of, plainly,
};
use crate::os;
use crate::os::shares;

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

pub struct Io {
    remover: Arc<Remover>,
    worktree_rules: Vec<RuleId>,
}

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
            path: below(&resource.name, folder)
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
                        below(&entry.link, &resource.name)?.into(),
                        entry.commit.clone(),
                    ))
                })
                .collect(),
        };
        return Method::Quarantine(folder.clone(), Box::new(label));
    }
    let is_half_removed = last_part(&resource.name).starts_with(LEFTOVER_PREFIX.as_bytes());
    match resource.cause() {
        Some(Cause::Emptied) => Method::IfEmpty,
        _ if is_half_removed => Method::Discarded,
        Some(Cause::Leftover) => Method::BareSlot,
        Some(Cause::Purged) => Method::Discarded,
        _ => Method::Whole,
    }
}

fn target(
    local: &Local,
    occasion: &Occasion,
    Deletion {
        index,
        resource,
        ticket,
    }: Deletion<Ticket>,
) -> Target {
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
        path: resource.name.clone(),
        file,
        born,
        seen,
        holding_folders: ticket.map_or(0, |ticket| ticket.holding_folders),
        unit: occasion.plan.units.of(index).map(|unit| unit.members[0]),
        method: method(local, occasion, resource, &git_entries),
        git_entries,
    }
}

fn cut(
    Deletion {
        resource, ticket, ..
    }: Deletion<Ticket>,
) -> Cut {
    let (file, born) = file_of(&resource.identity);
    let (Version::Digest(start), Some(most), Some(keep)) = (
        &resource.version,
        resource.bytes,
        ticket.and_then(|ticket| ticket.keep),
    ) else {
        unreachable!("the start of a log is planned only once it has been read")
    };
    Cut {
        path: resource.name.clone(),
        file,
        born,
        start: Text::clone(start),
        most,
        keep,
    }
}

/// Trims logs that share one folder.
fn trim_logs(local: &Local, deletions: &[Deletion<Ticket>]) -> Vec<Attempt> {
    let cuts: Vec<Cut> = deletions.iter().copied().map(cut).collect();
    let processes = os::processes();
    let touched = local.touched.clone();
    let trim_all = move || {
        cuts.iter()
            .map(|cut| trim(cut, &processes, &touched))
            .unzip()
    };
    let (outcomes, notes): (Vec<Outcome>, Vec<_>) =
        match shares::on(&deletions[0].resource.name, trim_all) {
            Ok(trimmed) => trimmed,
            Err(error) => return vec![Outcome::Failed(plainly(error)).into(); deletions.len()],
        };
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    if !notes.is_empty() {
        // The history fails too then, and is warned of.
        let _ = local.state.note_trimmed(&notes);
    }
    outcomes.into_iter().map(Attempt::from).collect()
}

/// Each deletion that a crash could leave under another name, with the folder that it is in.
fn renamed(plan: &Plan) -> impl Iterator<Item = (usize, &[u8])> {
    let is_renamed =
        |resource: &Resource| resource.kind() == FOLDER && !resource.is_deleted_with_parent();
    let folders = plan
        .deletions()
        .filter(move |(_, resource)| is_renamed(resource));
    folders.filter_map(|(index, resource)| Some((index, parent_of(&resource.name)?)))
}

fn pruned(plan: &Plan) -> Vec<&Text> {
    let emptied = plan
        .deletions()
        .filter(|(_, it)| it.cause() == Some(Cause::Emptied));
    emptied.map(|(_, folder)| &folder.name).collect()
}

/// Removes the temporary files that a crash has left in a folder. One that cannot be removed now is
/// tried again by the next apply.
pub fn tidy(folder: &[u8], local: &Local) {
    let (own, touched) = (Text::from(folder), local.touched.clone());
    let _ = shares::on(folder, move || super::remove_abandoned(&own, &touched));
}

impl contract::Io for Io {
    type Settings = Settings;
    type Question = Question;
    type Answer = Answer;
    type Ticket = Ticket;

    fn new(settings: &Settings, local: &Local) -> Self {
        Self {
            worktree_rules: settings.repositories.keys().copied().collect(),
            remover: Arc::new(Remover::new(local.touched.clone())),
        }
    }

    fn is_remote_by_policy(&self) -> bool {
        false
    }

    fn answer(
        &self,
        local: &Local,
        inventory: &Inventory,
        questions: &[&Question],
    ) -> Vec<Result<Answer, Unknown>> {
        answers::answer(local, inventory, questions)
    }

    fn refresh(&self) {}

    /// Notes what the searches have found and what made folders young. Drops the notes of the folders in
    /// which earlier runs turn out to have left nothing.
    fn remember(
        &self,
        local: &Local,
        asker: &Asker,
        plan: &Plan,
    ) -> Result<Option<Warning>, Pending> {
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
            if matches!(answers::trash_of(folder, &local.touched), Ok(Trash { items, leftovers, unreadable }) if items.is_empty() && leftovers.is_empty() && unreadable.is_empty())
            {
                let _ = local.state.forget_trash(folder);
            }
        }
        // Without it the next run only takes longer.
        let _ = local.state.note_young_entries(asker.readings());

        let (mut footings, mut filled, mut stores) = (Vec::new(), Vec::new(), Vec::new());
        for (question, reading) in asker.readings().iter() {
            let (kinds::Question::Files(question), Reading::Known(kinds::Answer::Files(answer))) =
                (question, reading)
            else {
                continue;
            };
            match (question, &**answer) {
                (_, Answer::Footing(footing)) => footings.push(footing),
                (Question::Filling(asked), Answer::Filling(Filling::Filled(serial))) => {
                    filled.push((&asked.folder, serial))
                }
                (Question::Stores(asked), Answer::Stores(found)) => match &found.entries[..] {
                    [] => stores.extend(plan.ignores_limits.then(|| (asked.search.key(), false))),
                    [store, ..] => stores.push((
                        asked.search.key(),
                        plan.deletions().all(|(_, it)| it.name != store.path),
                    )),
                },
                (_, Answer::Trash(trash)) => {
                    trash.items.iter().for_each(trash::start_anew_if_ahead)
                }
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

    fn begin(&self, local: &Local, plan: &Plan, run: &str) {
        let quarantines = plan
            .deletions()
            .filter_map(|(_, resource)| resource.removal()?.quarantine.as_ref());
        let beside_worktrees = quarantines.filter(|it| self.worktree_rules.contains(&it.rule));
        for (folder, rule) in beside_worktrees
            .map(|it| (&it.folder, it.rule))
            .collect::<BTreeSet<_>>()
        {
            let _ = local.state.note_trash(folder, plan.address(rule));
        }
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

    fn end(&self, local: &Local, plan: &Plan, report: &Report) {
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

    fn lane(Deletion { resource, .. }: Deletion<Ticket>) -> Lane {
        Lane {
            // A share that hangs then holds up no other removals.
            instance: shares::point_of(&resource.name),
            ..if resource.kind() == FILE {
                FILES
            } else if resource.kind() == LOG_START {
                LOG_STARTS
            } else {
                FOLDERS
            }
        }
    }

    fn cost_of_look(deletion: Deletion<Ticket>) -> u64 {
        deletion.ticket.map_or(1, |ticket| ticket.entries)
    }

    fn expected(&self, local: &Local, deletion: Deletion<Ticket>) -> (Identity, Option<Version>) {
        let (identity, version) = local.touched.as_now(deletion.resource);
        (identity, Some(version))
    }

    fn absence(asker: &Asker, resource: &Resource) -> Asked<Absence> {
        let readings = asker.ask(ask::Stat {
            paths: [resource.name.clone()].into(),
        })?;
        Ok(if readings[0].clone().need()?.is_some() {
            Absence::StillThere
        } else {
            Absence::Gone
        })
    }

    fn check(&self, _: &Local, deletions: &[Deletion<Ticket>]) -> Vec<Option<Outcome>> {
        vec![None; deletions.len()]
    }

    fn undo(_: Deletion<Ticket>) -> Option<Undo> {
        None
    }

    fn remove(
        &self,
        local: &Local,
        occasion: &Occasion,
        permitted: &[Permitted<Ticket>],
    ) -> Vec<Attempt> {
        let deletions = &Vec::from_iter(permitted.iter().map(Permitted::deletion));
        if deletions[0].resource.kind() == LOG_START {
            return trim_logs(local, deletions);
        }
        let tickets = deletions.iter().filter_map(|deletion| deletion.ticket);
        local
            .touched
            .add_files(tickets.flat_map(|ticket| ticket.links.iter().copied()));
        let targets: Vec<Target> = deletions
            .iter()
            .map(|it| target(local, occasion, *it))
            .collect();
        let first = deletions[0].resource;
        let are_files = first.kind() == FILE;
        let remover = self.remover.clone();
        let (fresh, follows_commands) = (occasion.fresh.clone(), occasion.follows_commands);
        let remove = move || {
            if are_files {
                remover.remove_files(&targets, &fresh, follows_commands)
            } else {
                remover.remove_folders(&targets, follows_commands)
            }
        };
        let error = match shares::on(&first.name, remove) {
            Ok(attempts) => return attempts,
            Err(error) => error,
        };
        let mut why = plainly(error);
        if !are_files {
            why += "; if it is left under a `.lapse-` name, the next apply sees to that";
        }
        vec![Outcome::Failed(why).into(); deletions.len()]
    }

    /// A folder is renamed before it is emptied, so what is left of it may be under either name.
    fn went_with(content: &Resource, parent: &Resource) -> bool {
        let Some((above, rest)) = parent_of(&parent.name).zip(below(&content.name, &parent.name))
        else {
            return false;
        };
        let leftover = Text::from(above).join(leftover_name(file_of(&parent.identity).0));
        let places = [
            content.name.clone(),
            leftover.join(rest),
            Text::from(above)
                .join(super::aside::name_for(last_part(&parent.name)))
                .join(rest),
        ];
        let is_nowhere = move || {
            places
                .iter()
                .all(|path| matches!(look::stat(path, &Touched::default()), Ok(None)))
        };
        matches!(shares::on(above, is_nowhere), Ok(true))
    }
}
