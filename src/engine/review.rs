//! A plan that is only to be read: of this host or of snapshots, alone or against another policy.

use crate::os::System;
use std::path::Path;

use super::observe::Observer;
use super::select;
use super::sites::{Site, Sites};
use crate::model::{WarningCode, counted};
use crate::plan::Selection;
use crate::policy::{self, Retention, Source, Sources};
use crate::providers::Planned;
use crate::providers::probes::io::policy_at;
use crate::render::{self, HostPlan};
use crate::{Error, ErrorKind, Lapse, Plan, Review, ShownSizes, Target};

pub fn review(lapse: &Lapse, select: &crate::Selection, options: &Review) -> Result<Plan, Error> {
    let Review {
        at,
        against,
        include_off,
        no_exec,
    } = options;
    if !matches!(select.target, Target::Due) || select.saved_plan.is_some() {
        if at.is_some() || against.is_some() || *include_off || *no_exec {
            return Err(Error::usage("only what is due can be reviewed"));
        }
        let mut plan = lapse
            .begin(&crate::Selection {
                dry_run: true,
                ..select.clone()
            })?
            .into_plan();
        plan.selection = select.clone();
        return Ok(plan);
    }

    let sites = Sites::new(lapse, at.as_deref())?;
    let sources = &lapse.setup.policy.sources;
    let system = || lapse.setup.system(lapse.rulebook.as_deref());
    let other = against
        .as_deref()
        .map(|against| other_policy(&system(), sources, against))
        .transpose()?;
    let supposed = [
        (lapse.rulebook.is_none(), "--snapshot"),
        (at.is_some(), "--at"),
        (*include_off, "--include-off"),
    ];
    let mut plan = Plan {
        review: render::Review {
            policy_diff: other
                .as_ref()
                .map(|other| policy_diff(other, &sources.files)),
            another_time: at.is_some(),
            is_fleet: sites.is_fleet(),
            is_by_size: select.sizes == ShownSizes::All,
            ..Default::default()
        },
        selection: select.clone(),
        policy: sources.digest(),
        hypothetical: supposed
            .iter()
            .find(|(is_so, _)| *is_so)
            .map(|(_, flag)| *flag),
        ..Plan::default()
    };
    sites.visit(Observer::with(*no_exec), |site| match site {
        Ok(mut site) => {
            if *include_off {
                turn_on(lapse, &mut site, select)?;
            }
            add_host(lapse, &mut plan, site, other.as_deref())
        }
        Err(unread) => {
            plan.review.hosts.push(unread);
            Ok(())
        }
    })?;
    Ok(plan)
}

/// Gives the selected rules that are off the retention of `--older-than`.
fn turn_on(lapse: &Lapse, site: &mut Site, select: &crate::Selection) -> Result<(), Error> {
    let mut rulebook = lapse.setup.parse(site.surroundings)?;
    let policy = &mut rulebook.policy;
    policy
        .variables_digest
        .clone_from(&site.rulebook.policy.variables_digest);
    let selection = select::rules(site.system, policy, select)?;
    for rule in policy
        .rules
        .iter_mut()
        .filter(|rule| rule.is_off() && selection.has_rule(rule))
    {
        rule.retention = select.older_than.map(Retention::After).or(rule.retention);
    }
    site.rulebook = rulebook.into();
    Ok(())
}

fn add_host(
    lapse: &Lapse,
    whole: &mut Plan,
    mut site: Site,
    other: Option<&[Source]>,
) -> Result<(), Error> {
    let review = &mut whole.review;
    let selection = Selection {
        is_compared: other.is_some(),
        ..select::rules(site.system, &site.rulebook.policy, &whole.selection)?
    };
    // With no files, the policy did not exist at that git ref, and so deleted nothing.
    let old = other
        .filter(|files| !files.is_empty())
        .map(|files| lapse.setup.parse_other(files, site.surroundings))
        .transpose()?;
    let before = old
        .as_ref()
        .map(|old| site.plan_other(old, &selection))
        .transpose()?;
    let Planned {
        mut plan, tickets, ..
    } = site.plan(&selection)?;
    if let Some((old, before)) = old.as_ref().zip(before.as_ref()) {
        let loosened = policy::loosened((&old.policy, before), (&site.rulebook.policy, &plan));
        let new: Vec<String> = loosened
            .into_iter()
            .filter(|line| !review.loosened.contains(line))
            .collect();
        if !new.is_empty() {
            let complaint = WarningCode::Loosened.says(format_args!(
                "this change loosens {}",
                counted(new.len(), "safeguard")
            ));
            plan.warnings
                .push(complaint.help("check that each one under \"Loosened\" is meant"));
        }
        review.loosened.extend(new);
        if old.settings.docker.host() != site.rulebook.settings.docker.host() {
            let complaint = WarningCode::DifferentEngines
                .says("the two policies name different Docker engines, but were compared on one");
            plan.warnings
                .push(complaint.help("plan each of them alone to see its own engine"));
        }
        #[cfg(feature = "kubernetes")]
        if old
            .settings
            .kubernetes
            .names_another_cluster_than(&site.rulebook.settings.kubernetes)
        {
            let complaint = WarningCode::DifferentEngines
                .says("the two policies name different clusters, but were compared on one");
            plan.warnings
                .push(complaint.help("plan each of them alone to see its own cluster"));
        }
    }
    plan.warnings
        .retain(|warning| site.rulebook.policy.gives(warning));
    let mut host = HostPlan {
        host: site.facts,
        ..HostPlan::alone(plan)
    };
    if other.is_some() {
        host.compare_with(&before.unwrap_or_default());
    }
    review.hosts.push(host);
    whole.is_all_off = site.rulebook.policy.rules.iter().all(|rule| rule.is_off());
    (whole.tickets, whole.resolved) = (tickets, selection);
    Ok(())
}

/// The files of the `--against` policy. Its relative paths start at this policy's folder, wherever
/// it is read from.
fn other_policy(system: &System, sources: &Sources, against: &str) -> Result<Vec<Source>, Error> {
    let path = Path::new(against);
    if !path.is_file() {
        // A branch may share its name with a folder, and then the branch is meant.
        match policy_at(system, sources, against) {
            Ok(files) => return Ok(files),
            Err(_) if path.is_dir() => {}
            Err(why) => return Err(ErrorKind::Policy.says(why)),
        }
    }
    let other = Sources::read(path).map_err(|why| ErrorKind::Policy.says(why))?;
    Ok(other.files)
}

fn policy_diff(old: &[Source], new: &[Source]) -> String {
    let name = |source: &Source| {
        source
            .name
            .rsplit(['/', ':'])
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    // Files are paired by name, except that two single files are compared whatever they are called.
    let is_single = old.len() == 1 && new.len() == 1;
    let mut pairs = std::collections::BTreeMap::<_, [Option<&Source>; 2]>::new();
    for (side, files) in [old, new].into_iter().enumerate() {
        for file in files {
            let key = if is_single { String::new() } else { name(file) };
            pairs.entry(key).or_default()[side] = Some(file);
        }
    }
    let diff = |pair: [Option<&Source>; 2]| {
        render::diff(
            pair.map(|file| file.map_or("/dev/null", |file| &file.name)),
            pair.map(|file| file.map_or("", |file| &file.text)),
        )
    };
    pairs.into_values().map(diff).collect()
}
