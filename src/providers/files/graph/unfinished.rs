//! What interrupted runs have left: half-removed folders, and whole ones that were set aside.

use std::collections::BTreeMap;

use super::search::Searched;
use super::sites::Site;
use crate::model::{
    Answered, Asked, Doubt, FileKind, Glob, HashSet, Pending, Reading, RuleId, Text, WarningCode,
    all_answered, last_part,
};
use crate::plan::Role;
use crate::policy::{Captures, Policy};
use crate::providers::draft::Draft;
use crate::providers::files::keys::FOLDER;
use crate::providers::files::readings::{
    Aside, AsideState, LEFTOVER_PREFIX, Matches, Search, Unfinished, ask,
};
use crate::providers::inventory::Asker;

pub(super) fn leftovers_in<'a>(asker: &Asker<'a>, folder: &Text) -> Asked<&'a Matches> {
    let glob = Glob::new(folder.clone(), format!("{LEFTOVER_PREFIX}*").into());
    asker.ask(ask::Scan {
        search: Search::of(glob, FileKind::Folder).into(),
    })
}

/// A leftover is listed under the rule that left it. If that rule is gone, another stands in.
fn rule_for(policy: &Policy, address: &str) -> Option<RuleId> {
    let rules = policy.each_rule();
    let best = rules.min_by_key(|(_, rule)| {
        (
            rule.address != address,
            !rule.kinds().any(|kind| kind == FOLDER),
        )
    });
    best.map(|(id, _)| id)
}

impl<'a> Searched<'a> {
    /// An owned folder may be missing because its removal was cut short. `gaps` has the folders that
    /// such ones were in, each with a rule and its site.
    pub(super) fn add_gaps(
        &mut self,
        draft: &mut Draft<'a>,
        gaps: BTreeMap<Text, (RuleId, u32)>,
    ) -> Result<(), Pending> {
        all_answered(gaps.into_iter().map(|(folder, (rule, site))| {
            match leftovers_in(draft.context.asker, &folder).answered()? {
                Reading::Known(matches) => self.add_left_in(matches, site),
                Reading::Unknown(cause) => draft.add_source(folder, rule, &cause, Captures::new()),
            }
            Ok(())
        }))
    }

    pub(super) fn add_left_in(&mut self, matches: &'a Matches, site: u32) {
        self.add(&matches.leftovers, site, Role::Leftover);
        self.asides.extend(&matches.asides);
    }

    /// Looks where records keep their folders, although no record may be left to name one.
    pub(super) fn add_homes(&mut self, draft: &mut Draft<'a>) -> Result<(), Pending> {
        let context = draft.context;
        all_answered(draft.paths.homes.iter().map(|(rule, within)| {
            // If it cannot be read, each record that owns something there says so.
            if let Reading::Known(
                matches @ Matches {
                    folder: Some(real), ..
                },
            ) = leftovers_in(context.asker, within).answered()?
                && !(matches.leftovers.is_empty() && matches.asides.is_empty())
                && let Reading::Known(site) =
                    Site::new(context, *rule, &[], within, real).answered()?
            {
                let site = self.add_site(site);
                self.add_left_in(matches, site);
            }
            Ok(())
        }))
    }

    /// Adds what only the state knows of, since no rule or record leads there any more.
    pub(super) fn add_unfinished(&mut self, draft: &mut Draft<'a>) -> Result<(), Pending> {
        let context = draft.context;
        // A state that cannot be read is reported by whatever needs it to decide.
        let Reading::Known(all) = context.asker.ask(ask::Unfinished {}).answered()? else {
            return Ok(());
        };
        if all.is_empty() {
            return Ok(());
        }
        let leftovers = self
            .candidates
            .iter()
            .filter(|candidate| candidate.role == Role::Leftover);
        let found: HashSet<&Text> = leftovers.map(|candidate| &candidate.entry.path).collect();
        all_answered(all.iter().map(|Unfinished { folder, rule, left }| {
            let Some(rule) = rule_for(context.policy, rule) else {
                return Ok(());
            };
            let site = Site::new(context, rule, &[], folder, folder).answered()?;
            match left
                .as_ref()
                .need()
                .and_then(|left| Ok((left, site.need()?)))
            {
                Ok(((leftovers, asides), site)) => {
                    let site = self.add_site(site);
                    let new = leftovers
                        .iter()
                        .filter(|entry| !found.contains(&entry.path));
                    self.add(new, site, Role::Leftover);
                    self.asides.extend(asides);
                }
                Err(cause) => draft.add_source(folder.clone(), rule, &cause, Captures::new()),
            }
            Ok(())
        }))
    }

    /// Warns of each folder that is set aside, and keeps its owner from taking it for gone.
    pub(super) fn report_asides(&self, draft: &mut Draft<'a>) {
        for Aside {
            path,
            origin,
            state,
        } in &self.asides
        {
            let name = Text::from(last_part(path));
            let warning = WarningCode::SetAside.says(format_args!(
                "an interrupted apply has left {origin} as {name}"
            ));
            match state {
                AsideState::InHand => {}
                AsideState::Abandoned => {
                    draft.warn(warning.help("an apply puts it back before it plans"))
                }
                AsideState::Displaced => {
                    draft.warn(warning.help(
                        "something else has its name now, so both are kept until you move one",
                    ));
                    continue;
                }
            }
            let cause = Doubt::Unreadable.because(format_args!("{origin} is set aside as {name}"));
            let owned = draft.paths.owned.iter();
            for ownership in owned.filter(|ownership| ownership.path == *origin) {
                draft
                    .graph
                    .findings
                    .mark_unknown(ownership.owner, cause.clone());
            }
        }
    }
}
