//! Finishes what earlier runs have left undone: the rows of history that a kill has lost, and the
//! `after_delete` hooks that have not yet succeeded.
//!
//! A run's journal file says which removals it began. Whether one took effect shows in this run's
//! readings, so that is settled before anything is deleted. The hooks run last, so that one which keeps
//! timing out holds up no cleaning.

use crate::plan::Selection;
use std::time::Duration;

use super::pool::with_workers;
use crate::engine::observe::{Interrupted, Observer};
use crate::model::{
    Answered, DAY, HashMap, HashSet, Hook, Identity, Invocation, Kind, Plan, Reading, Resource,
    Serial, Text, Time, Warning, all_answered,
};
use crate::os::{self};
use crate::policy::{Values, variable_name};
use crate::providers::{Absence, Inventory, Lane, Rulebook, World};
use crate::state::{Begun, Entry, HistoryChange, HistoryRow, JournalFile, State, StateError};

/// For how long a hook that keeps failing is tried again.
const PATIENCE: Duration = DAY.saturating_mul(7);

/// The journal files that still have something in them.
#[derive(Default)]
pub struct Owed {
    files: Vec<(JournalFile, Vec<Entry>)>,
    /// The names that something else has by now. A hook that clears up by name would harm that.
    taken: HashSet<Text>,
}

/// What has come of a hook that was owed.
pub enum Retry {
    Ran,
    Failed(String),
    NameIsTaken,
}

/// A path that is there under its name has not gone, whichever file it is now.
fn id_of(resource: &Resource) -> String {
    match &resource.identity() {
        Identity { kind, .. } if kind.is_path() => String::new(),
        Identity {
            endpoint, serial, ..
        } => format!(
            "{} {serial}",
            endpoint.as_deref().map_or("", String::as_str)
        ),
    }
}

pub(super) fn hooks_of(resource: &Resource) -> &[Hook] {
    resource.removal().map_or(&[], |removal| &removal.after)
}

pub(super) fn begun(plan: &Plan, index: usize, at: Time) -> Begun {
    let resource = &plan.resources[index];
    let hooks: Vec<_> = hooks_of(resource)
        .iter()
        .map(|hook| (plan.address(hook.rule).into(), hook.run.clone()))
        .collect();
    Begun {
        at,
        kind: resource.kind().word().into(),
        name: resource.name().clone(),
        id: id_of(resource),
        rule: resource
            .rules
            .first()
            .map_or("", |rule| plan.address(*rule))
            .into(),
        reason: resource.decision.reason().into(),
        outcome: if resource.is_quarantined() {
            "quarantined"
        } else {
            "deleted"
        }
        .into(),
        bytes: resource.bytes,
        variables: if hooks.is_empty() {
            String::new()
        } else {
            plan.variables_digest.clone()
        },
        hooks,
    }
}

impl Owed {
    /// Writes the missing history. `plan` is this run's, with the readings behind it.
    pub fn settle(
        rulebook: &Rulebook,
        world: &World,
        plan: &Plan,
        inventory: &mut Inventory,
    ) -> Result<(Self, Option<Warning>), Interrupted> {
        let state = &world.local.state;
        let mut owed = Self::default();
        let (files, mut failure) = match state.journals() {
            Ok(files) => (files, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        for file in files {
            let mut entries = match file.entries(state) {
                Ok(entries) => entries,
                Err(error) => {
                    failure = Some(error);
                    continue;
                }
            };
            let have_gone = have_gone(rulebook, world, plan, inventory, &entries)?;
            failure = write_history(state, &file.run, &mut entries, &have_gone)
                .err()
                .or(failure);
            let mut have_gone = have_gone.into_iter();
            entries.retain_mut(|entry| {
                let has_gone = have_gone.next().flatten();
                entry.is_done |= has_gone == Some(true);
                let is_given_up = has_gone.is_none() && plan.at.since(entry.begun.at) > PATIENCE;
                has_gone != Some(false)
                    && !is_given_up
                    && !(entry.is_noted && entry.begun.hooks.is_empty())
            });
            file.keep(&world.local.state, &entries);
            owed.files.push((file, entries));
        }
        let all = owed.files.iter().flat_map(|(_, entries)| entries);
        let mut ids: HashMap<(&str, &Text), Vec<&str>> = HashMap::default();
        all.for_each(|it| {
            ids.entry((&it.begun.kind, &it.begun.name))
                .or_default()
                .push(&it.begun.id)
        });
        // One on another engine, or in another place, is no namesake.
        let is_namesake = |it: &&Resource| {
            let is_beside = |id: &&str| {
                it.identity()
                    .endpoint
                    .is_none_or(|place| id.starts_with(&format!("{place} ")))
            };
            ids.get(&(it.kind().word(), it.name()))
                .is_some_and(|ids| ids.iter().any(is_beside))
        };
        let namesakes = plan
            .resources
            .iter()
            .filter(|it| !it.kind().is_part())
            .filter(is_namesake);
        owed.taken = namesakes.map(|it| it.name().clone()).collect();
        Ok((
            owed,
            failure.map(|error| {
                Warning::of_state("what an earlier run left undone was not finished", error)
            }),
        ))
    }

    /// Runs the hooks of what has gone, unless their rule is left out. `hear` gets each resource's name.
    pub fn run_hooks(
        self,
        rulebook: &Rulebook,
        selection: &Selection,
        world: &World,
        mut hear: impl FnMut(&Text, Retry),
    ) {
        let now = world.local.clock.now();
        let is_selected = |begun: &Begun| {
            let own = rulebook
                .policy
                .rules
                .iter()
                .find(|rule| rule.address == begun.rule);
            own.is_none_or(|rule| selection.has_rule(rule))
        };
        for (file, mut entries) in self.files {
            let is_owed =
                |it: &Entry| it.is_done && !it.begun.hooks.is_empty() && is_selected(&it.begun);
            for Entry { begun, .. } in entries
                .iter_mut()
                .filter(|it| is_owed(it) && self.taken.contains(&it.begun.name))
            {
                if now.since(begun.at) > PATIENCE {
                    begun.hooks.clear();
                    hear(&begun.name, Retry::Failed("its name has been taken for a week, so lapse gives up on its after_delete".into()));
                } else {
                    hear(&begun.name, Retry::NameIsTaken);
                }
            }
            let owed = entries
                .iter()
                .enumerate()
                .filter(|(_, it)| is_owed(it) && !self.taken.contains(&it.begun.name));
            let owed: Vec<(usize, Vec<Invocation>)> = owed
                .map(|(place, it)| (place, hooks_now(rulebook, &it.begun)))
                .collect();

            let run = |(place, hooks): (usize, Vec<Invocation>)| {
                (
                    place,
                    hooks
                        .iter()
                        .find_map(|hook| os::hook(&world.local, hook, &world.local.folder).err()),
                )
            };
            with_workers(&world.local, run, |mut pool| {
                let mut owed = owed.into_iter().take_while(|_| !world.local.is_cancelled());
                loop {
                    while let Some(job) = pool
                        .has_room(Lane::COMMANDS.width)
                        .then(|| owed.next())
                        .flatten()
                    {
                        pool.start(job);
                    }
                    let Some((place, failure)) = pool.wait(None) else {
                        return;
                    };
                    let begun = &mut entries[place].begun;
                    let is_last_try = now.since(begun.at) > PATIENCE;
                    if failure.is_none() || is_last_try {
                        begun.hooks.clear();
                    }
                    let next = if is_last_try {
                        "after a week of tries, lapse gives up"
                    } else {
                        "the next apply tries again"
                    };
                    let failed = |why| Retry::Failed(format!("after_delete {why}; {next}"));
                    hear(&begun.name, failure.map_or(Retry::Ran, failed));
                }
            });
            entries.retain(|entry| !(entry.is_noted && entry.begun.hooks.is_empty()));
            file.keep(&world.local.state, &entries);
        }
    }
}

/// For each entry, whether its removal took effect; `None` if this run cannot tell.
fn have_gone(
    rulebook: &Rulebook,
    world: &World,
    plan: &Plan,
    inventory: &mut Inventory,
    entries: &[Entry],
) -> Result<Vec<Option<bool>>, Interrupted> {
    let present = plan
        .resources
        .iter()
        .map(|it| (it.kind().word(), it.name(), id_of(it)));
    let present: HashSet<(&str, &Text, String)> = present.collect();
    let mut is_unread: HashMap<Kind, bool> = HashMap::default();
    for kind in entries
        .iter()
        .filter_map(|entry| rulebook.settings.kind_named(&entry.begun.kind))
    {
        is_unread.entry(kind).or_insert_with(|| {
            plan.sources_of(kind).next().is_some()
                || plan.grounds.gaps.covering(kind, b"", || true).is_some()
        });
    }
    Observer::Host(world).settle(inventory, |asker| {
        all_answered(entries.iter().map(|Entry { begun, is_done, .. }| {
            let Some(kind) = rulebook.settings.kind_named(&begun.kind) else {
                return Ok(None);
            };
            // A trimmed log is there either way, and a hook had better run once too often.
            if *is_done || kind.is_part() {
                return Ok(Some(true));
            } else if present.contains(&(&begun.kind[..], &begun.name, begun.id.clone())) {
                return Ok(Some(false));
            }
            let serial = Serial::Text(begun.id.rsplit(' ').next().unwrap_or_default().into());
            let identity = Identity {
                kind,
                endpoint: None,
                alias: Text::default(),
                serial,
            };
            let resource = Resource::left_out(begun.name.clone(), identity, "");
            Ok(match Absence::of(asker, &resource).answered()? {
                Reading::Known(Absence::Gone) => Some(true),
                Reading::Known(Absence::StillThere) => Some(false),
                Reading::Known(Absence::NotListed | Absence::ChangedOrGone) => {
                    (!is_unread[&kind]).then_some(true)
                }
                Reading::Unknown(_) => None,
            })
        }))
    })
}

/// Gives each removal that took effect its row, unless its own run got to write that.
fn write_history(
    state: &State,
    run: &str,
    entries: &mut [Entry],
    have_gone: &[Option<bool>],
) -> Result<(), StateError> {
    let mut rows: HashMap<(String, Text), Vec<(i64, HistoryRow)>> = HashMap::default();
    for (number, row) in state.history_of(run)? {
        rows.entry((row.kind.clone(), row.name.clone()))
            .or_default()
            .push((number, row));
    }
    let mut changes = Vec::new();
    for (Entry { begun, .. }, has_gone) in entries
        .iter()
        .zip(have_gone)
        .filter(|(entry, _)| !entry.is_noted)
    {
        let Some(has_gone) = *has_gone else {
            continue;
        };
        let undo = match rows
            .get_mut(&(begun.kind.clone(), begun.name.clone()))
            .and_then(Vec::pop)
        {
            Some((number, row)) if row.outcome == HistoryRow::STARTED => {
                changes.push(HistoryChange::Remove(number));
                row.undo
            }
            Some(_) => continue,
            None => None,
        };
        let Begun {
            at,
            kind,
            name,
            rule,
            reason,
            outcome,
            bytes,
            ..
        } = begun.clone();
        let detail = Some("its run was cut short, and a later one found it gone".into());
        let row = HistoryRow {
            run: run.into(),
            at,
            kind,
            name,
            rule,
            reason,
            outcome,
            bytes,
            detail,
            undo,
        };
        changes.extend(has_gone.then(|| HistoryChange::Add(row.into())));
    }
    if !changes.is_empty() {
        state.write_history(run, changes.into_iter())?;
    }
    for (entry, has_gone) in entries.iter_mut().zip(have_gone) {
        entry.is_noted |= has_gone.is_some();
    }
    Ok(())
}

/// A resource's hooks as the policy has them now, so that one which has been mended is the one that runs,
/// and one which has been taken out does not. Under other variables, they run as they were.
fn hooks_now(rulebook: &Rulebook, begun: &Begun) -> Vec<Invocation> {
    /// A hook's environment has the resource's placeholders.
    struct Noted<'i>(&'i Invocation);
    impl Values for Noted<'_> {
        fn value(&self, placeholder: &str) -> Option<Text> {
            self.0.env.value(&variable_name(placeholder))
        }

        fn all(&self) -> Vec<(String, Text)> {
            let without_prefix = |(name, value): &(String, Text)| {
                (name.trim_start_matches("LAPSE_").into(), value.clone())
            };
            self.0.env.iter().map(without_prefix).collect()
        }
    }

    let policy = &rulebook.policy;
    let now = |(address, noted): &(String, Invocation)| match policy
        .rules
        .iter()
        .find(|rule| rule.address == *address)
    {
        Some(rule) if rule.after_delete.is_none() => None,
        Some(rule) if policy.variables_digest == begun.variables => Some(
            rule.after_delete
                .as_ref()?
                .render(&Noted(noted))
                .unwrap_or_else(|_| noted.clone()),
        ),
        Some(_) | None => Some(noted.clone()),
    };
    begun.hooks.iter().filter_map(now).collect()
}
