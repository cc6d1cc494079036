//! The folders that the catalogue recognises: which a rule matches, how old they are, and what holds them.
//!
//! Dependencies are installed once, so it is their project that shows whether they are still wanted.
//! A `node_modules` is as young as the newest of these:
//!
//! - a change to the project's own files, a commit, or a change of branch;
//! - a use of anything that a tool has made in that project, itself included;
//! - the same in a project that links to it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::ages::activity_of;
use super::index::{HostUse, Nodes};
use super::search::Searched;
use super::sites::Site;
use super::unfinished::leftovers_in;
use super::worktrees::WithTrash;
use crate::model::sources::Reach;
use crate::model::{
    Answered, Asked, Downward, HashMap, Keeping, NodeId, Pending, Reading, RuleId, Text, Time,
    Unknown, WarningCode, all_answered, at_or_below, below, parent_of,
};
use crate::plan::{Claim, Hold, Role, Said};
use crate::policy::Captures;
use crate::providers::draft::{Draft, View};
use crate::providers::files::catalogue::Use;
use crate::providers::files::keys::{PATHS, PathScope};
use crate::providers::files::readings::{Made, Recognised, TimeField, ask};
use crate::providers::files::uses::within;
use crate::providers::probes::readings::{MOVES, ask as git};

/// What many folders of one project would each work out.
#[derive(Default)]
pub struct Shared<'a> {
    /// By the folder, and the time after which any activity will do.
    ages: Known<(&'a Text, Option<Time>), Time>,
    /// By the working tree, and the search that found it.
    tracked: Known<(&'a Text, *const Recognised), &'a BTreeSet<Text>>,
}

type Known<Key, Value> = RefCell<HashMap<Key, Asked<Value>>>;

impl Recognised {
    /// Those at or below a folder.
    pub fn inside(&self, folder: &Text) -> &[Made] {
        let rest = &self.made[self.made.partition_point(|it| it.entry.path < *folder)..];
        &rest[..rest.partition_point(|it| at_or_below(&it.entry.path, folder))]
    }
}

impl<'a> Searched<'a> {
    /// What the catalogue knows in one of a rule's `within` folders, with that folder's real path. `None` if it could
    /// not be searched.
    pub(super) fn recognised(
        &mut self,
        draft: &mut Draft<'a>,
        rule: RuleId,
        written: &Text,
    ) -> Result<Option<(&'a Text, &'a Recognised)>, Pending> {
        let asker = draft.context.asker;
        let real = asker.ask(ask::Real {
            path: written.clone(),
        });
        let search = |folder: &'a Text| {
            Ok((
                folder,
                asker.ask(ask::Recognised {
                    folder: folder.clone(),
                })?,
            ))
        };
        let mut note = |path: &Text, cause: &Unknown| {
            draft.add_source(path.clone(), rule, cause, Captures::new());
            self.gaps.push(Reach::around(PATHS, path).unread(cause));
        };
        let (real, found) = match real.clone().and_then(search).answered()? {
            Reading::Known(known) => known,
            Reading::Unknown(cause) => {
                [written]
                    .into_iter()
                    .chain(real)
                    .for_each(|folder| note(folder, &cause));
                return Ok(None);
            }
        };
        found
            .unreadable
            .iter()
            .for_each(|(path, cause)| note(path, cause));
        if found.is_missing {
            let warning = WarningCode::MatchesNothing
                .says(format_args!("the folder {written} does not exist"));
            let address = &draft.context.policy.rule(rule).address;
            draft.warn(
                warning
                    .of_rule(address)
                    .help("fix `within`, or mount its disk"),
            );
        }
        Ok(Some((real, found)))
    }

    pub(super) fn add_made(
        &mut self,
        draft: &mut Draft<'a>,
        rule: RuleId,
        scope: &'a PathScope,
        written: &Text,
        with_trash: &mut WithTrash,
    ) -> Result<(), Pending> {
        let context = draft.context;
        // Emptying the trash needs no search.
        let found = match context.selection.purges {
            Some(_) => None,
            None => self.recognised(draft, rule, written)?,
        };
        let mut add = |searched: &mut Self| {
            let real = context.asker.ask(ask::Real {
                path: written.clone(),
            })?;
            let all = found.iter().flat_map(|(_, found)| &found.made);
            let own = Vec::from_iter(all.filter(|it| scope.catalogue.contains(it.kind.as_str())));
            // The trash of a folder cannot be in that folder.
            let is_itself = own.first().is_some_and(|it| it.entry.path == *real);
            let folder = parent_of(real)
                .filter(|_| is_itself)
                .map_or(real.clone(), Text::from);
            let has_trash = context.policy.rule(rule).quarantine.is_some();
            let with_leftovers = found.iter().flat_map(|(_, found)| &found.with_leftovers);
            let homes = Vec::from_iter(with_leftovers.chain(has_trash.then_some(&folder)));
            // A ceiling on free space needs to know its filesystem.
            if own.is_empty()
                && homes.is_empty()
                && !context.selection.frees_space(context.policy.rule(rule))
            {
                return Ok(());
            }
            let site = Site::new(
                context,
                rule,
                &scope.exclude,
                if is_itself { &folder } else { written },
                &folder,
            )?
            .of_search(found.map(|(_, found)| found))?;
            let matches = own
                .into_iter()
                .filter(|it| site.exclude.covering(&it.entry.path).is_none());
            let matches = Vec::from_iter(matches.map(|it| &it.entry));
            let site = searched.add_site(site);
            searched.add(matches, site, Role::Match);
            let left: Vec<_> = all_answered(
                homes
                    .iter()
                    .map(|it| leftovers_in(context.asker, it).answered()),
            )?;
            for (home, left) in homes.into_iter().zip(left) {
                let left = left.need()?;
                searched.add_left_in(left, site);
                if left.has_trash && has_trash && *home == folder {
                    with_trash.entry(folder.clone()).or_default().push(site);
                }
            }
            Asked::Ok(())
        };
        if let Reading::Unknown(cause) = add(self).answered()? {
            draft.add_source(written.clone(), rule, &cause, Captures::new());
            self.gaps.push(Reach::around(PATHS, written).unread(&cause));
        }
        Ok(())
    }
}

impl<'a> Nodes<'a> {
    /// What the catalogue says of a match, if its rule goes by that, and all else that the same search has found.
    pub(super) fn made(&self, claim: &Claim) -> Option<(&'a Made, &'a Recognised)> {
        let is_of_folders = !self.settings.rules.get(&claim.rule)?.catalogue.is_empty();
        let path = &self.index.get(claim.node).filter(|_| is_of_folders)?.path;
        let all = self.site(claim).recognised?;
        let made = all
            .inside(path)
            .first()
            .filter(|it| it.entry.path == *path)?;
        Some((made, all))
    }

    pub(super) fn made_at(&self, view: View, node: NodeId) -> Option<&'a Made> {
        let mut claims = view.graph.matches(node);
        claims.find_map(|(_, claim)| Some(self.made(claim)?.0))
    }

    /// The latest activity around it. With `young_after`, the first that is found after that time will do.
    pub(super) fn age_around(
        &self,
        view: View<'_, 'a>,
        (made, all): (&'a Made, &'a Recognised),
        young_after: Option<Time>,
    ) -> Asked<Time> {
        let is_nearby = made.tool().shows_use == Use::ReadNearby;
        let place = is_nearby.then_some((&made.place, false));
        let projects = made.project.iter().chain(&made.users).map(|it| (it, true));
        let age = |(folder, is_a_project): (&'a Text, bool)| {
            let mut ages = self.shared.ages.borrow_mut();
            let work_out = || self.age_of_all_in(view, folder, is_a_project, all, young_after);
            ages.entry((folder, young_after))
                .or_insert_with(work_out)
                .clone()
                .answered()
        };
        newest(all_answered(projects.chain(place).map(age))?, young_after)
    }

    fn age_of_all_in(
        &self,
        view: View<'_, 'a>,
        folder: &Text,
        is_a_project: bool,
        all: &'a Recognised,
        young_after: Option<Time>,
    ) -> Asked<Time> {
        let mut ages = Vec::new();
        if is_a_project {
            ages.push(age_of_sources(view, folder, all, young_after).answered());
        }
        // What is in an active project need not be walked at all.
        if let (Some(young_after), [sources]) = (young_after, &ages[..])
            && let Reading::Known(time) = sources.clone()?
            && time > young_after
        {
            return Ok(time);
        }
        for made in all.inside(folder) {
            // Git is asked beside the walks, which saves a round.
            if let Some(root) = made.repository.as_ref().filter(|_| young_after.is_some()) {
                let _ = self.tracked_in(view, root, all);
            }
            let field = made.tool().time_field();
            let until = young_after.map(|time| (field, time));
            let tree = match self.index.at(&made.entry.path) {
                Some(node) => self.walk(view, node, until),
                // A second look costs only what it is about.
                None if view.context.selection.focus().is_some() => continue,
                None => {
                    let whole = ask::Tree {
                        path: made.entry.path.clone(),
                        keep: self.keep_nothing.clone(),
                        until: None,
                    };
                    view.context
                        .asker
                        .ask_or(whole.clone(), ask::Tree { until, ..whole })
                }
            };
            // What cannot be read in one folder leaves only that one unknown.
            ages.push(tree.map(|tree| tree.times.by(field)).answered());
        }
        newest(all_answered(ages)?, young_after)
    }

    /// What shows the time `since`, if that is not the folder itself.
    pub(super) fn dated_around(
        &self,
        view: View<'_, 'a>,
        claim: &Claim,
        since: Time,
    ) -> Option<Text> {
        let (made, all) = self.made(claim)?;
        let than = since.minus(std::time::Duration::from_nanos(1));
        let newer = |(path, field, ignore): (Text, TimeField, Vec<Text>)| {
            let question = ask::Newer {
                path,
                than: (field, than),
                ignore,
            };
            view.ask(question).into_iter().flatten().next().cloned()
        };
        let mut folders = made.project.iter().chain(&made.users).chain([&made.place]);
        folders.find_map(|folder| {
            let sources = (
                folder.clone(),
                TimeField::Modified,
                not_sources(folder, all),
            );
            let others = all.inside(folder).iter();
            let others =
                others.map(|it| (it.entry.path.clone(), it.tool().time_field(), Vec::new()));
            let moves = git_moves(folder).map(|file| (file, TimeField::Modified, Vec::new()));
            [sources]
                .into_iter()
                .chain(others)
                .chain(moves)
                .find_map(newer)
        })
    }

    pub(super) fn hold_made(
        &self,
        view: View<'_, 'a>,
        surroundings: &HostUse,
        claim: &Claim,
    ) -> Asked<Option<Hold>> {
        let Some((made, all)) = self.made(claim) else {
            let mut worktrees = self
                .site(claim)
                .recognised
                .iter()
                .flat_map(|it| &it.needed_worktrees);
            let needed = worktrees.find(|(path, _)| *path == self.entry(claim.node).path);
            return Ok(needed.map(|(_, why)| Hold::new(Keeping::InUse, why)));
        };
        if let Some(why) = &made.held {
            return Ok(Some(Hold::new(Keeping::Protected, why)));
        }
        if let Some(why) = &made.needed_by {
            return Ok(Some(Hold::new(Keeping::InUse, why)));
        }
        let uses = surroundings.uses.as_ref().need()?;
        let projects = made.project.iter().chain(&made.users);
        let in_projects = projects
            .flat_map(|project| uses.at_or_inside(project))
            .filter(|(usage, _)| usage.how.reach() >= Downward::Folders);
        let is_a_lock =
            |path: &[u8]| below(path, &made.place).is_some_and(|it| made.tool().is_lock(it));
        let of_locks = uses.inside(&made.place).filter(|(_, path)| is_a_lock(path));
        if let Some((usage, path)) = in_projects.chain(of_locks).next() {
            let detail = usage.describe(within(path, &made.entry.path));
            return Ok(Some(Hold::new(Keeping::InUse, detail).by(usage.holder())));
        }
        let tracked = match &made.repository {
            Some(root) => Said::yes_if(
                self.tracked_in(view, root, all)?.contains(&made.entry.path),
                || format!("git tracks it in {root}"),
            ),
            None => Said::NO,
        };
        Ok(match view.probed(claim.node, tracked)? {
            Said::Yes(evidence) => Some(Hold::new(Keeping::Live, evidence)),
            Said::No(_) => None,
        })
    }

    /// Git is asked once for each repository.
    fn tracked_in(
        &self,
        view: View<'_, 'a>,
        root: &'a Text,
        all: &'a Recognised,
    ) -> Asked<&'a BTreeSet<Text>> {
        let ask = || {
            let own = all
                .inside(root)
                .iter()
                .filter(|it| it.repository.as_ref() == Some(root));
            view.ask(git::TrackedAmong {
                root: root.clone(),
                paths: own.map(|it| it.entry.path.clone()).collect(),
            })
        };
        let mut tracked = self.shared.tracked.borrow_mut();
        tracked.entry((root, all)).or_insert_with(ask).clone()
    }
}

/// A failure to read one of them does not matter if another is young.
fn newest(ages: Vec<Reading<Time>>, young_after: Option<Time>) -> Asked<Time> {
    let (mut newest, mut doubt) = (Time::default(), None);
    for age in ages {
        match age {
            Reading::Known(time) => newest = newest.max(time),
            Reading::Unknown(cause) => doubt = doubt.or(Some(cause)),
        }
    }
    let is_young = young_after.is_some_and(|time| newest > time);
    doubt
        .filter(|_| !is_young)
        .map_or(Ok(newest), |cause| Err(cause.into()))
}

fn git_moves(project: &Text) -> [Text; 3] {
    MOVES.map(|name| project.join(".git").join(name))
}

/// What says nothing about work on a project, or is looked at by itself. A fetch changes `.git`, and the Finder `.DS_Store`.
/// Nobody edits a folder that they may not read, such as the data of a container's database.
fn not_sources(project: &Text, all: &Recognised) -> Vec<Text> {
    let made = all.inside(project).iter().map(|it| it.entry.path.clone());
    let barred = all.barred.iter().filter(|it| below(it, project).is_some());
    [".git", ".lapse-*", ".DS_Store"]
        .map(Text::from)
        .into_iter()
        .chain(made)
        .chain(barred.cloned())
        .collect()
}

fn age_of_sources(
    view: View,
    project: &Text,
    all: &Recognised,
    young_after: Option<Time>,
) -> Asked<Time> {
    let moves = view.ask(ask::Stat {
        paths: git_moves(project).into(),
    });
    let until = young_after.map(|time| (TimeField::Modified, time));
    let files = activity_of(
        view,
        vec![project.clone()],
        until,
        &not_sources(project, all),
    )?;
    let mut newest = files.first().map(|times| times.modified);
    for file in moves? {
        newest = newest.max(
            file.as_ref()
                .need()?
                .as_ref()
                .map(|it| it.stat.times.modified),
        );
    }
    Ok(newest.unwrap_or_default())
}
