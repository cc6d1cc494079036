//! Linked worktrees: finding those of a `worktrees` rule, and the entries that git keeps for any.
//!
//! A worktree can be anywhere, so its own parent stands in for a rule's fixed folder. That is where
//! its trash is.

use std::collections::{BTreeMap, BTreeSet};

use super::index::Nodes;
use super::search::{Searched, report_unsearched};
use super::sites::Site;
use super::unfinished::leftovers_in;
use crate::model::{
    Answered, Asked, FileKind, Keeping, Link, NodeId, Notes, Pending, Plan, Reading, RuleId, Text,
    all_answered, at_or_below, below, parent_of,
};
use crate::plan::{Claim, Findings, HasTo, Hold, Proviso, Role, Said};
use crate::policy::{Captures, PathPattern};
use crate::providers::draft::{Draft, View};
use crate::providers::files::keys::{PathScope, Settings};
use crate::providers::files::readings::{Recognised, Search, ask};
use crate::providers::probes::readings::{Work, Worktree, ask as git};
use crate::providers::probes::{chosen_work, unsaved_in};

/// A name that a working tree or a bare repository has in it.
const SIGNS: &str = "{.git,HEAD}";

/// For each fixed folder with a trash, the sites there.
pub type WithTrash = BTreeMap<Text, Vec<u32>>;

/// One `worktrees` rule, while its worktrees are found.
struct Finder<'s, 'a> {
    searched: &'s mut Searched<'a>,
    draft: &'s mut Draft<'a>,
    rule: RuleId,
    scope: &'a PathScope,
    /// The folders that its worktrees are in, or were.
    homes: BTreeSet<Text>,
    /// Its `within` folders, with links resolved.
    within: Vec<&'a Text>,
}

impl<'a> Searched<'a> {
    pub(super) fn add_worktrees(
        &mut self,
        settings: &'a Settings,
        draft: &mut Draft<'a>,
        with_trash: &mut WithTrash,
    ) -> Result<(), Pending> {
        all_answered(settings.repositories.iter().map(|(&rule, patterns)| {
            let scope = &settings.rules[&rule];
            let mut finder = Finder {
                searched: self,
                draft,
                rule,
                scope,
                homes: BTreeSet::new(),
                within: Vec::new(),
            };
            let found = all_answered::<(), ()>(patterns.iter().map(|pattern| {
                let result = finder.search(pattern);
                finder.note(pattern.glob.to_string().into(), result)
            }));
            let within =
                all_answered::<(), ()>(scope.within.iter().map(|it| finder.search_within(it)));
            found.and(within).and(finder.look_in_homes(with_trash))
        }))
    }
}

impl<'a> Finder<'_, 'a> {
    /// What could not be read stands in the plan for the worktrees that it may have.
    fn note(&mut self, source: Text, result: Asked<()>) -> Result<(), Pending> {
        if let Reading::Unknown(cause) = result.answered()? {
            self.draft
                .add_source(source, self.rule, &cause, Captures::new());
            self.searched.unread_repository.get_or_insert(cause);
        }
        Ok(())
    }

    fn site(&self, written: &Text, real: &Text) -> Asked<Site<'a>> {
        Site::new(
            self.draft.context,
            self.rule,
            &self.scope.exclude,
            written,
            real,
        )
    }

    fn search(&mut self, pattern: &'a PathPattern) -> Asked<()> {
        let asker = self.draft.context.asker;
        let real = asker.ask(ask::Real {
            path: pattern.glob.folder.clone(),
        })?;
        let search = Search {
            hidden: self.scope.hidden,
            exclude: self.site(&pattern.glob.folder, real)?.exclude_globs,
            contains: Some(SIGNS.into()),
            ..Search::of(pattern.glob.clone(), FileKind::Folder)
        };
        let matches = asker.ask(ask::Scan {
            search: search.into(),
        })?;
        let gaps = report_unsearched(self.draft, self.rule, pattern, matches);
        self.searched.unread_repository = self
            .searched
            .unread_repository
            .take()
            .or(gaps.first().map(|gap| gap.cause.clone()));
        self.searched.gaps.extend(gaps);
        self.homes.insert(real.clone());
        Ok(all_answered(matches.entries.iter().map(|repository| {
            let mut values = pattern
                .matcher
                .captures(below(&repository.path, real).unwrap_or_default());
            values.push(("repo".into(), repository.path.clone()));
            let result = self.add_those_of(&repository.path, &values, None);
            self.note(repository.path.clone(), result)
        }))?)
    }

    fn search_within(&mut self, folder: &Text) -> Result<(), Pending> {
        // Emptying the trash needs no search.
        if self.draft.context.selection.purges.is_some() {
            return Ok(());
        }
        let Some((real, found)) = self.searched.recognised(self.draft, self.rule, folder)? else {
            return Ok(());
        };
        self.within.push(real);
        self.homes.extend(found.with_leftovers.iter().cloned());
        all_answered(found.repositories.iter().map(|repository| {
            let values = vec![("repo".into(), repository.clone())];
            let result = self.add_those_of(repository, &values, Some((real, found)));
            self.note(repository.clone(), result)
        }))
    }

    /// With `within`, only those that are below that folder.
    fn add_those_of(
        &mut self,
        repository: &Text,
        values: &Captures,
        within: Option<(&Text, &'a Recognised)>,
    ) -> Asked<()> {
        let asker = self.draft.context.asker;
        let worktrees = asker.ask(git::Worktrees {
            repository: repository.clone(),
        })?;
        // One that has the main clone inside would take that along.
        let worktrees: Vec<&Worktree> = worktrees
            .iter()
            .filter(|it| below(repository, &it.path).is_none())
            .filter(|it| within.is_none_or(|(folder, _)| below(&it.path, folder).is_some()))
            .collect();
        if worktrees.is_empty() {
            return Ok(());
        }
        let paths = worktrees
            .iter()
            .map(|worktree| worktree.path.clone())
            .collect();
        for (worktree, entry) in worktrees.into_iter().zip(asker.ask(ask::Stat { paths })?) {
            let home = Text::from(parent_of(&worktree.path).unwrap_or(b"/"));
            let mut site = self
                .site(&home, &home)?
                .of_search(within.map(|(_, found)| found))?;
            self.homes.insert(home);
            if site.exclude.covering(&worktree.path).is_none() {
                site.moved = worktree.moved;
                site.values = values.clone();
                site.values.push(("branch".into(), worktree.branch.clone()));
                let site = self.searched.add_site(site);
                self.searched.add(entry.as_ref().need()?, site, Role::Match);
            }
        }
        Ok(())
    }

    /// Finds the trashes, and what interrupted runs have left.
    fn look_in_homes(mut self, with_trash: &mut WithTrash) -> Result<(), Pending> {
        let context = self.draft.context;
        let rule = context.policy.rule(self.rule);
        // If the state cannot be read, a trash is only purged later.
        let noted = match context.asker.ask(ask::Trashes {}).answered()? {
            Reading::Known(noted) => noted.iter(),
            Reading::Unknown(_) => [].iter(),
        };
        let is_orphaned = |address: &str| {
            context
                .policy
                .rules
                .iter()
                .all(|rule| rule.address != address)
        };
        let is_in_reach = |folder: &Text| {
            self.scope.within.is_empty()
                || context.selection.purges.is_some()
                || self.within.iter().any(|within| at_or_below(folder, within))
        };
        let its_own = noted.filter(|(folder, address)| {
            (*address == rule.address || is_orphaned(address)) && is_in_reach(folder)
        });
        self.homes.extend(its_own.map(|(folder, _)| folder.clone()));
        all_answered(std::mem::take(&mut self.homes).into_iter().map(|home| {
            let result = leftovers_in(context.asker, &home).and_then(|matches| {
                let site = self.searched.add_site(self.site(&home, &home)?);
                self.searched.add_left_in(matches, site);
                if matches.has_trash {
                    with_trash.entry(home.clone()).or_default().push(site);
                }
                Ok(())
            });
            self.note(home, result)
        }))
    }
}

/// A worktree's `.git` file, and the entry in its repository that is to go with it.
#[derive(Clone)]
pub struct GitEntry {
    pub link: Text,
    pub folder: Text,
    pub commit: Text,
}

impl<'a> Nodes<'a> {
    pub(super) fn is_a_known_worktree(&self, view: View, node: NodeId) -> bool {
        view.graph
            .matches(node)
            .any(|(_, claim)| self.settings.repositories.contains_key(&claim.rule))
    }

    /// For a match that is old enough. Git takes long to say whether a worktree can go, and can do so beside the walks of others.
    pub(super) fn ask_git_ahead(&self, view: View, claim: &Claim) {
        if self.settings.repositories.contains_key(&claim.rule) {
            let link = self.entry(claim.node).path.join(".git");
            view.context.asker.prefetch(git::Git {
                repository: link.clone(),
            });
            view.context.asker.prefetch(git::WorktreeEntry { link });
        }
    }

    /// A rule for worktrees or with `catalogue` needs no `keep_if` for this, and `destroy` does not overrule it.
    /// If it has such a condition, that chooses which work counts.
    pub(super) fn hold_unsaved(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        findings: &mut Findings,
    ) -> Result<(), Pending> {
        let counted_by = |(_, claim): (_, &Claim)| {
            let usual = match self.made(claim) {
                Some((made, _)) => made.tool().unsaved.as_deref().unwrap_or(Work::ALL),
                None => self
                    .settings
                    .repositories
                    .get(&claim.rule)
                    .map(|_| Work::ALL)?,
            };
            Some(chosen_work(view, claim).unwrap_or(usual))
        };
        let counted = Vec::from_iter(view.graph.matches(node).filter_map(counted_by));
        if counted.is_empty() {
            return Ok(());
        }
        match unsaved_in(view, node, &counted.concat()).answered()? {
            Reading::Known(Said::Yes(evidence)) => findings.hold(
                node,
                Hold {
                    remedy: Some("commit or discard that work, or `exclude` the folder"),
                    ..Hold::new(Keeping::Live, evidence)
                },
            ),
            Reading::Known(Said::No(provisos)) => {
                for Proviso {
                    other,
                    has_to,
                    evidence,
                } in provisos
                {
                    match has_to {
                        HasTo::Go => findings.link(other, node, Link::Keeps),
                        HasTo::Stay | HasTo::Wait => {
                            findings.hold(node, Hold::new(Keeping::Live, evidence))
                        }
                    }
                }
            }
            Reading::Unknown(cause) => findings.mark_unknown(node, cause),
        }
        Ok(())
    }

    /// The entries that go with a deletion. Why any other stays is added to `remarks`.
    pub(super) fn git_entries(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        plan: &Plan,
        remarks: &mut Vec<String>,
    ) -> Vec<GitEntry> {
        let resource = &plan.resources[node.index()];
        let is_removed = resource.goes() && !resource.is_deleted_with_parent();
        let mut entries = Vec::new();
        // A worktree inside that has a removal of its own takes its own entry.
        let goes_before = |link: &&Text| {
            let nearest = self
                .enclosing(link)
                .into_iter()
                .flat_map(|inner| std::iter::once(inner).chain(view.graph.ancestors(inner)));
            nearest
                .take_while(|inner| *inner != node)
                .any(|inner| !plan.resources[inner.index()].is_deleted_with_parent())
        };
        let links = self
            .walked(node)
            .filter(|_| is_removed)
            .into_iter()
            .flat_map(|tree| &tree.git_files);
        for link in links.filter(|link| !goes_before(link)) {
            match view
                .ask(git::WorktreeEntry { link: link.clone() })
                .answered()
            {
                Err(Pending) | Ok(Reading::Known(None)) => {}
                Ok(Reading::Unknown(cause)) => {
                    remarks.push(format!("git's entry for it stays ({cause})"))
                }
                Ok(Reading::Known(Some(entry))) => match &entry.needed_for {
                    _ if self.goes_with_repository(view, &entry.folder, plan) => {}
                    Some(what) => remarks.push(format!("git's entry for it stays ({what})")),
                    None => entries.push(GitEntry {
                        link: link.clone(),
                        folder: entry.folder.clone(),
                        commit: entry.commit.clone(),
                    }),
                },
            }
        }
        entries
    }

    fn goes_with_repository(&self, view: View, entry: &Text, plan: &Plan) -> bool {
        let nearest = self.enclosing(entry);
        let mut around = nearest
            .into_iter()
            .flat_map(|node| view.graph.ancestors(node).chain([node]));
        around.any(|node| plan.resources[node.index()].goes())
    }

    pub(super) fn note_git_entries(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        plan: &Plan,
        notes: &mut Notes,
    ) {
        let entries = self.git_entries(view, node, plan, &mut notes.remarks);
        match entries.len() {
            0 => {}
            1 => notes
                .remarks
                .push("with git's entry for the worktree (its branch stays)".into()),
            many => notes.remarks.push(format!(
                "with git's entries for {many} worktrees (their branches stay)"
            )),
        }
        notes.takes_along = entries.into_iter().map(|entry| entry.folder).collect();
    }
}
