//! When a path's age counts from.

use std::time::Duration;

use super::index::Nodes;
use crate::model::{
    Answered, Asked, DAY, Doubt, FileKind, HashMap, Missing, NodeId, Pending, Reading, Text, Time,
    all_answered, below, folders_above,
};
use crate::plan::{Claim, Role};
use crate::policy::{PlaceTemplate, Retention};
use crate::providers::draft::View;
use crate::providers::files::arrivals::Arrivals;
use crate::providers::files::arrivals::SETTLING;
use crate::providers::files::keys::PathSince;
use crate::providers::files::readings::{TimeField, Times, Trimmed, ask};

impl<'a> Nodes<'a> {
    /// By the rule's `since` word.
    pub fn own_age(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        young_after: Option<Time>,
    ) -> Asked<Time> {
        let entry = self.entry(claim.node);
        if let Some(label) = self
            .labels
            .get(&entry.path)
            .filter(|_| claim.role == Role::Trashed)
        {
            return Ok(label.at);
        }
        let Some(PathSince::Activity(field)) = self.since(claim) else {
            let unknown = || Doubt::Unreadable.because("it has no plausible birth time");
            return Ok(entry
                .stat
                .born
                .and_then(Time::believed)
                .ok_or_else(unknown)?);
        };
        let around = self
            .made(claim)
            .map(|made| self.age_around(view, made, young_after));
        if let Some(Ok(time)) = around
            && young_after.is_some_and(|young_after| time > young_after)
        {
            return Ok(time);
        }
        // Until its project is known to be idle, a walk of it may be for nothing.
        if young_after.is_some() {
            around.clone().transpose()?;
        }
        let own = self.activity_in(view, claim, field, young_after)?;
        Ok(around.transpose()?.map_or(own, |around| around.max(own)))
    }

    fn activity_in(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        field: TimeField,
        young_after: Option<Time>,
    ) -> Asked<Time> {
        let entry = self.entry(claim.node);
        let until = self.until(view, claim.node, young_after);
        let is_young = |times: Times| until.is_some_and(|(field, until)| times.by(field) > until);
        if !entry.is_folder() {
            let trimmed = self
                .trimmed
                .get_or_init(|| trimmed_logs(view))
                .as_ref()
                .map_err(|pending| *pending)?;
            let found = entry.stat.times;
            return Ok(trimmed
                .get(&entry.path)
                .map_or(found, |note| note.undone(found))
                .by(field));
        }
        if is_young(entry.stat.times) {
            return Ok(entry.stat.times.by(field));
        }
        let ignore = &self.settings.rules[&claim.rule].age_ignore;
        if !ignore.is_empty() {
            let found = activity_of(view, vec![entry.path.clone()], until, ignore)?;
            return Ok(found.first().unwrap_or(&entry.stat.times).by(field));
        }
        let tree = self.walk(view, claim.node, until)?;
        match &tree.unreadable {
            Some(cause) if !is_young(tree.times) => Err(cause.clone().into()),
            // The walk of a folder that has vanished has found no time at all.
            _ if tree.entries == 0 => Ok(entry.stat.times.by(field)),
            _ => Ok(tree.times.by(field)),
        }
    }

    /// `since`, or a later time that counts too: activity in the rule's `age_of`, or a restore from
    /// the trash. For what is no matched path, just `since`.
    pub fn renewed(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        since: Time,
        young_after: Option<Time>,
    ) -> Asked<Time> {
        let Some(scope) = self
            .settings
            .rules
            .get(&claim.rule)
            .filter(|_| claim.role == Role::Match)
        else {
            return Ok(since);
        };
        let moved = self
            .site(claim)
            .moved
            .filter(|_| matches!(scope.since, Some(PathSince::Activity(_))));
        let mut newest = moved.map_or(since, |moved| since.max(moved.min(view.context.now)));
        for template in &scope.age_of {
            let until = self.until(view, claim.node, young_after);
            if until.is_some_and(|(_, until)| newest > until) {
                break;
            }
            for times in activity_of(
                view,
                paths_at(view, claim, template)?,
                until,
                &scope.age_ignore,
            )? {
                newest = newest.max(times.by(field_of(scope.since)));
            }
        }
        if young_after.is_some_and(|young_after| newest <= young_after) {
            self.ask_git_ahead(view, claim);
        }
        let restored = self
            .restored
            .get_or_init(|| restored_paths(view))
            .as_ref()
            .map_err(Missing::clone)?;
        Ok(restored
            .get(&self.entry(claim.node).path)
            .map_or(newest, |back| newest.max(*back)))
    }

    /// Whether nothing has happened to it since a restore. `since` is what [`Self::renewed`] has given.
    pub fn is_restored(&self, node: NodeId, since: Time) -> bool {
        let (Some(Ok(restored)), Some(entry)) = (self.restored.get(), self.index.get(node)) else {
            return false;
        };
        let back = restored.get(&entry.path);
        back.is_some_and(|back| since <= back.plus(SETTLING))
    }

    /// When a match arrived, if its rule counts from then and that is after `since`.
    pub fn arrival(&self, view: View<'_, 'a>, claim: &Claim, since: Time) -> Asked<Option<Time>> {
        let scope = self.settings.rules.get(&claim.rule);
        let Some(scope) = scope.filter(|it| {
            it.counts_arrival && claim.role == Role::Match && self.index.get(claim.node).is_some()
        }) else {
            return Ok(None);
        };
        let site = self.site(claim);
        let Some(search) = &site.search else {
            return Ok(None);
        };
        let entry = self.entry(claim.node);
        let above = |folder: &[u8]| {
            Ok(view
                .ask(ask::Above {
                    folder: folder.into(),
                })?
                .times)
        };
        let unpacked = self
            .walked(claim.node)
            .filter(|_| scope.age_ignore.is_empty())
            .and_then(|tree| tree.unpacked);
        let now = view.context.now;
        let remembered = site
            .arrivals
            .get_or_init(|| Ok(Arrivals::of(view.ask(ask::Sightings {})?, search)));
        let arrival = match remembered {
            Ok(arrivals) => arrivals
                .time(entry, &site.folder, above)?
                .max(unpacked.filter(|time| arrivals.counts(*time))),
            Err(Missing::Pending) => return Err(Missing::Pending),
            // Without the notes, the ctimes still say how lately it can have come.
            Err(Missing::Unknown(cause)) => {
                let mut latest = entry.stat.times.changed.max(unpacked.unwrap_or(since));
                for folder in
                    folders_above(&entry.path).take_while(|it| below(it, &site.folder).is_some())
                {
                    latest = latest.max(above(folder)?.changed);
                }
                let rule = view.rule(claim);
                let is_young = |time: Time| match view.context.selection.retention(rule) {
                    Some(Retention::After(span))
                        if !view.context.selection.has_ceiling(rule)
                            && rule.deadline.is_empty() =>
                    {
                        Some(now.since(time) < span)
                    }
                    Some(_) | None => None,
                };
                if latest > since.plus(SETTLING)
                    && (is_young(since).is_none() || is_young(since) != is_young(latest))
                {
                    return Err(cause
                        .doubt
                        .because(format_args!("it may have only just arrived: {cause}"))
                        .into());
                }
                None
            }
        };
        Ok(arrival
            .map(|time| time.min(now))
            .filter(|time| *time > since))
    }

    /// A checksum or a link has no content of its own.
    pub fn is_empty(&self, view: View<'_, 'a>, node: NodeId) -> Asked<bool> {
        let Some(entry) = self.index.get(node) else {
            return Ok(false);
        };
        if entry.stat.kind == FileKind::Link
            || (!entry.is_folder() && super::checksums::subject(&entry.path) != entry.path)
        {
            return Ok(true);
        }
        /// No empty archive takes this much room, even on a filesystem with large blocks.
        const ROOM: u64 = 1 << 20;
        Ok((entry.is_folder() || entry.stat.bytes <= ROOM)
            && *view.ask(ask::Hollow {
                path: entry.path.clone(),
            })?)
    }

    /// The entry, in a folder or in its rule's `age_of`, that has the time `since`.
    pub(super) fn dated_by(&self, view: View<'_, 'a>, node: NodeId, since: Time) -> Option<Text> {
        let entry = self.entry(node);
        view.graph.matches(node).find_map(|(_, claim)| {
            let scope = self.settings.rules.get(&claim.rule)?;
            let is_walked =
                entry.is_folder() && matches!(scope.since, Some(PathSince::Activity(_)));
            let others = scope
                .age_of
                .iter()
                .flat_map(|template| paths_at(view, claim, template))
                .flatten();
            let than = (
                field_of(self.since(claim)),
                since.minus(Duration::from_nanos(1)),
            );
            let mut paths = is_walked
                .then(|| entry.path.clone())
                .into_iter()
                .chain(others);
            paths
                .find_map(|path| {
                    match view.ask(ask::Newer {
                        path,
                        than,
                        ignore: scope.age_ignore.clone(),
                    }) {
                        Ok(newer) => newer.clone(),
                        Err(_) => None,
                    }
                })
                .or_else(|| self.dated_around(view, claim, since))
        })
    }

    fn since(&self, claim: &Claim) -> Option<PathSince> {
        match self.made(claim) {
            Some((made, _)) => Some(PathSince::Activity(made.tool().time_field())),
            None => self.settings.rules.get(&claim.rule)?.since,
        }
    }

    /// Where a walk may stop: at activity that every rule of the folder counts.
    fn until(
        &self,
        view: View,
        node: NodeId,
        young_after: Option<Time>,
    ) -> Option<(TimeField, Time)> {
        let young_after = young_after?;
        let mut narrowest = TimeField::Used;
        for (_, claim) in view
            .graph
            .matches(node)
            .filter(|(_, claim)| !view.rule(claim).is_off())
        {
            let PathSince::Activity(field) = self.since(claim)? else {
                return None;
            };
            narrowest = narrowest.shared_with(field);
        }
        Some((narrowest, young_after))
    }
}

/// Which times count in `age_of`.
fn field_of(since: Option<PathSince>) -> TimeField {
    if let Some(PathSince::Activity(field)) = since {
        field
    } else {
        TimeField::Modified
    }
}

fn paths_at(view: View, claim: &Claim, template: &PlaceTemplate) -> Asked<Vec<Text>> {
    let place = super::locate(view.context, template, &*view.kinds.placeholders(claim))?;
    if place.glob.rest.is_empty() {
        return Ok(vec![place.glob.folder]);
    }
    Ok(view
        .ask(ask::Find { place })?
        .iter()
        .map(|found| found.path.clone())
        .collect())
}

pub(super) fn activity_of(
    view: View,
    paths: Vec<Text>,
    until: Option<(TimeField, Time)>,
    ignore: &[Text],
) -> Asked<Vec<Times>> {
    let activity = |path: Text| {
        let whole = ask::Activity {
            path,
            until: None,
            ignore: ignore.to_vec(),
        };
        view.context
            .asker
            .ask_or(whole.clone(), ask::Activity { until, ..whole })
            .answered()
    };
    let readings: Vec<_> = all_answered(paths.into_iter().map(activity))?;
    let found: Vec<&Option<Times>> = readings
        .into_iter()
        .map(Reading::need)
        .collect::<Result<_, _>>()?;
    Ok(found.into_iter().flatten().copied().collect())
}

/// Without these notes a log only looks younger, so a failure to read them stops nothing.
fn trimmed_logs<'a>(view: View<'_, 'a>) -> Result<HashMap<&'a Text, &'a Trimmed>, Pending> {
    if view
        .context
        .policy
        .rules
        .iter()
        .all(|rule| rule.trim_to.is_none())
    {
        return Ok(HashMap::default());
    }
    Ok(match view.ask(ask::Trimmed {}).answered()? {
        Reading::Known(notes) => notes.iter().map(|note| (&note.path, note)).collect(),
        Reading::Unknown(_) => HashMap::default(),
    })
}

fn restored_paths<'a>(view: View<'_, 'a>) -> Asked<HashMap<&'a Text, Time>> {
    if view
        .context
        .policy
        .rules
        .iter()
        .all(|rule| rule.quarantine.is_none())
    {
        return Ok(HashMap::default());
    }
    // A note from the future was made under a wrong clock.
    Ok(view
        .ask(ask::Restored {})?
        .iter()
        .filter(|(_, time)| *time <= view.context.now.plus(DAY))
        .map(|(path, time)| (path, *time))
        .collect())
}
