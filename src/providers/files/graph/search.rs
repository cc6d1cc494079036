//! Finding the paths that rules have an interest in: matches, owned paths, leftovers and what is in
//! the trash.

use crate::providers::files::keys::PATHS;
use std::collections::{BTreeMap, BTreeSet, hash_map};
use std::sync::Arc;

use super::pointers::Ownership;
use super::second_look::Narrowed;
use super::sites::Site;
use crate::model::sources::{Gap, Reach};
use crate::model::{
    Answered, FileKind, HashMap, Pending, Reading, RuleId, Text, Unknown, WarningCode, all_answered,
};
use crate::plan::Role;
use crate::policy::{Captures, PathPattern};
use crate::providers::draft::{Context, Draft};
use crate::providers::files::keys::{FOLDER, PathScope, Settings};
use crate::providers::files::readings::{
    Aside, Entry, Matches, Search, TRASH, TrashLabel, Trashed, ask,
};

/// A path, and one claim on it.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub entry: &'a Entry,
    pub site: u32,
    pub role: Role,
}

pub struct Searched<'a> {
    pub sites: Vec<Site<'a>>,
    pub candidates: Vec<Candidate<'a>>,
    /// The label of each folder in a trash.
    pub labels: HashMap<&'a Text, &'a TrashLabel>,
    pub asides: BTreeSet<&'a Aside>,
    /// In a second look, the only paths that matter.
    pub narrowed: Option<Narrowed>,
    /// The places that could not be looked at, where a rule might have kept something.
    pub gaps: Vec<Gap>,
    pub unread_repository: Option<Unknown>,
}

pub fn search<'a>(settings: &'a Settings, draft: &mut Draft<'a>) -> Result<Searched<'a>, Pending> {
    let narrowed = draft
        .context
        .selection
        .focus()
        .map(|focus| Narrowed::new(focus, &draft.paths.owned));
    let mut searched = Searched {
        sites: Vec::new(),
        candidates: Vec::new(),
        labels: HashMap::default(),
        asides: BTreeSet::new(),
        narrowed,
        gaps: Vec::new(),
        unread_repository: None,
    };
    let mut with_trash: BTreeMap<Text, Vec<u32>> = BTreeMap::new();
    let mut results = Vec::new();
    for (&rule, scope) in &settings.rules {
        for pattern in &scope.paths {
            results.push(searched.add_matches(draft, rule, scope, pattern, &mut with_trash));
        }
        for folder in scope.within.iter().filter(|_| !scope.catalogue.is_empty()) {
            results.push(searched.add_made(draft, rule, scope, folder, &mut with_trash));
        }
    }
    results.push(searched.add_worktrees(settings, draft, &mut with_trash));
    for (folder, sites) in with_trash {
        results.push(searched.add_trash(draft, &folder, &sites));
    }
    results.push(searched.add_owned(draft));
    if draft.context.selection.checked().is_none() {
        results.push(searched.add_homes(draft));
        results.push(searched.add_unfinished(draft));
    }
    all_answered::<(), ()>(results)?;
    searched.report_asides(draft);
    Ok(searched)
}

/// Reports a fixed folder that is missing, and the places below it that could not be searched.
#[must_use]
pub fn report_unsearched(
    draft: &mut Draft,
    rule: RuleId,
    pattern: &PathPattern,
    matches: &Matches,
) -> Vec<Gap> {
    if matches.folder.is_none() {
        let warning = WarningCode::MatchesNothing.says(format_args!(
            "the folder {} does not exist",
            pattern.glob.folder
        ));
        let help = "fix the pattern, or mount its disk; if it is made only later, add the code to [guard] allow";
        draft.warn(
            warning
                .of_rule(&draft.context.policy.rule(rule).address)
                .help(help),
        );
    }
    if let Some(first) = matches.mounts.first() {
        let more = if matches.mounts.len() > 1 {
            ", and others,"
        } else {
            ""
        };
        let warning = WarningCode::MountSkipped.says(format_args!(
            "the mount point {first}{more} is not searched"
        ));
        let help = "give it a pattern that starts with it, or `exclude` it";
        draft.warn(
            warning
                .of_rule(&draft.context.policy.rule(rule).address)
                .help(help),
        );
    }
    let gap = |(path, cause): &(Text, Unknown)| {
        draft.add_source(path.clone(), rule, cause, Captures::new());
        Reach::around(PATHS, path).unread(cause)
    };
    matches.unreadable.iter().map(gap).collect()
}

impl<'a> Searched<'a> {
    pub(super) fn add_site(&mut self, site: Site<'a>) -> u32 {
        self.sites.push(site);
        self.sites.len() as u32 - 1
    }

    pub(super) fn add(
        &mut self,
        entries: impl IntoIterator<Item = &'a Entry>,
        site: u32,
        role: Role,
    ) {
        let is_wanted = |entry: &&Entry| {
            self.narrowed
                .as_ref()
                .is_none_or(|narrowed| narrowed.has(&entry.path))
        };
        self.candidates.extend(
            entries
                .into_iter()
                .filter(is_wanted)
                .map(|entry| Candidate { entry, site, role }),
        );
    }

    fn add_matches(
        &mut self,
        draft: &mut Draft<'a>,
        rule: RuleId,
        scope: &'a PathScope,
        pattern: &'a PathPattern,
        with_trash: &mut BTreeMap<Text, Vec<u32>>,
    ) -> Result<(), Pending> {
        let context = draft.context;
        let written = &pattern.glob.folder;
        let real = context.asker.ask(ask::Real {
            path: written.clone(),
        });
        let scanned = real.clone().and_then(|real| {
            let site = Site {
                matcher: Some(&pattern.matcher),
                ..Site::new(context, rule, &scope.exclude, written, real)?
            };
            let mut glob = pattern.glob.clone();
            // A rule that is off keeps what it matches.
            if context.policy.rule(rule).is_off() {
                glob.case = *context.asker.ask(ask::Case {
                    folder: real.clone(),
                })?;
            }
            let search = Arc::new(Search {
                glob,
                kind: if context.policy.rule(rule).kind.resource == FOLDER {
                    FileKind::Folder
                } else {
                    FileKind::File
                },
                hidden: scope.hidden,
                exclude: site.exclude_globs.clone(),
                contains: scope.contains.clone(),
                beside: scope.beside.clone(),
                only: context
                    .selection
                    .checked()
                    .and_then(|name| name.path.clone()),
            });
            let matches = context.asker.ask(ask::Scan {
                search: search.clone(),
            })?;
            Ok((
                Site {
                    search: Some(search),
                    markers: &matches.markers,
                    found: Some((
                        &matches.entries,
                        crate::model::Listed(
                            context.policy.rule(rule).kind.resource,
                            Box::new(matches.entries.clone()),
                        )
                        .into(),
                    )),
                    ..site
                },
                matches,
            ))
        });
        let (site, matches) = match scanned.answered()? {
            Reading::Known(scanned) => scanned,
            Reading::Unknown(cause) => {
                draft.add_source(
                    pattern.glob.to_string().into(),
                    rule,
                    &cause,
                    Captures::new(),
                );
                let folders = [written].into_iter().chain(real);
                self.gaps
                    .extend(folders.map(|folder| Reach::around(PATHS, folder).unread(&cause)));
                return Ok(());
            }
        };
        self.gaps
            .extend(report_unsearched(draft, rule, pattern, matches));
        let folder = site.folder.clone();
        let site = self.add_site(site);
        if matches.has_trash && context.selection.checked().is_none() {
            with_trash.entry(folder).or_default().push(site);
        }
        let candidate = |entry| Candidate {
            entry,
            site,
            role: Role::Match,
        };
        match &self.narrowed {
            Some(narrowed) => self.candidates.extend(
                narrowed
                    .pick(&matches.entries, |entry| &entry.path)
                    .map(candidate),
            ),
            None => {
                // A check of a name that is no path is about the paths that end in it.
                let last = context
                    .selection
                    .checked()
                    .filter(|name| name.path.is_none());
                let wanted = matches.entries.iter().filter(|entry| {
                    last.is_none_or(|name| crate::model::last_part(&entry.path) == &name.text[..])
                });
                self.candidates.reserve(matches.entries.len());
                self.candidates.extend(wanted.map(candidate))
            }
        }
        self.add_left_in(matches, site);
        Ok(())
    }

    /// Claims what is in one trash for the rule that put it there, or else for each rule there that
    /// quarantines.
    fn add_trash(
        &mut self,
        draft: &mut Draft<'a>,
        folder: &Text,
        sites: &[u32],
    ) -> Result<(), Pending> {
        let Context {
            policy,
            asker,
            selection,
            ..
        } = draft.context;
        let with_rules = sites
            .iter()
            .map(|site| (*site, self.sites[*site as usize].rule));
        let purging: Vec<(u32, RuleId)> = with_rules
            .filter(|(_, rule)| {
                policy.rule(*rule).quarantine.is_some() || selection.purges.is_some()
            })
            .collect();
        let trash = asker
            .ask(ask::Trash {
                folder: folder.clone(),
            })
            .answered()?;
        let Some(&(first_site, first_rule)) = purging.first() else {
            if !matches!(trash, Reading::Known(trash) if trash.is_empty()) {
                let warning = WarningCode::UnpurgedTrash
                    .says(format_args!("no rule purges {}", folder.join(TRASH)));
                draft.warn(warning.help("give one a `quarantine`, or run `lapse trash empty`"));
            }
            return Ok(());
        };
        let trash = match trash {
            Reading::Known(trash) => trash,
            Reading::Unknown(cause) => {
                draft.add_source(folder.join(TRASH), first_rule, &cause, Captures::new());
                return Ok(());
            }
        };
        for (path, cause) in &trash.unreadable {
            draft.add_source(path.clone(), first_rule, cause, Captures::new());
        }
        self.add(&trash.leftovers, first_site, Role::Leftover);
        let items: Vec<&Trashed> = match &self.narrowed {
            Some(narrowed) => narrowed
                .pick(&trash.items, |item| &item.entry.path)
                .collect(),
            None => trash.items.iter().collect(),
        };
        for Trashed { entry, label } in items {
            let put_it_there = |rule: RuleId| policy.rule(rule).address == label.rule;
            let has_its_rule = purging.iter().any(|(_, rule)| put_it_there(*rule));
            for (site, _) in purging
                .iter()
                .filter(|(_, rule)| !has_its_rule || put_it_there(*rule))
            {
                self.candidates.push(Candidate {
                    entry,
                    site: *site,
                    role: Role::Trashed,
                });
            }
            self.labels.insert(&entry.path, label);
        }
        Ok(())
    }

    fn add_owned(&mut self, draft: &mut Draft<'a>) -> Result<(), Pending> {
        let context = draft.context;
        let mut sites: HashMap<(RuleId, &Text), Reading<u32>> = HashMap::default();
        let mut gaps: BTreeMap<Text, (RuleId, u32)> = BTreeMap::new();
        for Ownership {
            owner,
            rule,
            within,
            located,
            leftovers_in,
            path,
            ..
        } in &draft.paths.owned
        {
            if let hash_map::Entry::Vacant(vacant) = sites.entry((*rule, within)) {
                let site = Site::new(context, *rule, &[], within, &located.within).answered()?;
                vacant.insert(site.map(|site| self.add_site(site)));
            }
            match &sites[&(*rule, within)] {
                Reading::Known(site) => {
                    self.add(&located.entry, *site, Role::Owned);
                    if let Some(folder) = leftovers_in
                        .as_ref()
                        .filter(|_| context.selection.checked().is_none())
                    {
                        gaps.entry(folder.clone()).or_insert((*rule, *site));
                    }
                }
                Reading::Unknown(cause) => {
                    draft.graph.findings.mark_unknown(*owner, cause.clone());
                    self.gaps.push(Reach::around(PATHS, path).unread(cause));
                }
            }
        }
        self.add_gaps(draft, gaps)
    }
}
