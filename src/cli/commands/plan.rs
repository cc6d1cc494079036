//! `lapse plan`: on this host or from snapshots, alone or against another policy.

use std::path::Path;

use crate::cli::args::{Common, Format, Order, PlanArgs};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::formats::{Origin, SavedPlan};
use crate::cli::metrics::Metrics;
use crate::cli::session::Session;
use crate::cli::sites::{Site, Sites};
use crate::cli::stored::Stored;
use crate::cli::{Ending, Exit, edits, select, sweep};
use crate::kinds::probes::io::policy_at;
use crate::kinds::{Planned, Providers, Rulebook, Tickets, files};
use crate::model::WarningCode;
use crate::observe::Observer;
use crate::plan::Selection;
use crate::policy;
use crate::policy::{Rule, Source, Sources};
use crate::render::{self, HostPlan, Review};

pub fn run(common: &Common, console: &Console, args: PlanArgs) -> Ending {
    let mut metrics = Metrics::start(console, args.metrics.clone(), &common.policy, true);
    let review = show(common, console, &args, &mut metrics)
        .inspect_err(|failure| metrics.write_failure(failure.exit()))?;
    let is_complete = review.hosts.iter().all(HostPlan::is_complete);
    let ending = sweep::guard(&review).map(|()| Exit::complete_if(is_complete));
    metrics.write(
        *ending.as_ref().unwrap_or(&Exit::Refused),
        Some(&review.hosts[0].plan),
        None,
    );
    let has_news = args.detailed_exitcode && review.has_news();
    // The process ends here, and freeing a large plan piece by piece takes longer than printing it.
    std::mem::forget(review);
    ending.map(|exit| {
        if exit == Exit::Done && has_news {
            Exit::Deletions
        } else {
            exit
        }
    })
}

fn show(
    common: &Common,
    console: &Console,
    args: &PlanArgs,
    metrics: &mut Metrics,
) -> Result<Review, Failure> {
    let mut sites = Sites::new(common, console, &args.elsewhere, Session::open)?;
    sites
        .session
        .iter()
        .for_each(|session| metrics.describe(session));

    let sources = sites.sources.clone();
    let other = args
        .against
        .as_deref()
        .map(|against| other_policy(&sources, against))
        .transpose()?;
    let mut review = Review {
        policy_diff: other
            .as_ref()
            .map(|other| policy_diff(other, &sources.files)),
        another_time: args.elsewhere.at.is_some(),
        is_fleet: sites.is_fleet(),
        is_by_size: args.incident.sort == Order::Size,
        ..Review::default()
    };
    let observer: fn(&Providers) -> Observer = if args.no_exec {
        |it| Observer::NoExec(it)
    } else {
        |it| Observer::Host(it)
    };
    let mut tickets = Tickets::default();
    sites.visit(observer, |site| {
        match site {
            Ok(site) => tickets = add_plan(&mut review, site, args, &sources, other.as_deref())?,
            Err(unread) => review.hosts.push(unread),
        }
        Ok(())
    })?;
    for host in &mut review.hosts {
        host.plan
            .warnings
            .retain(|warning| console.is_wanted(warning));
    }
    let is_all_off = sites
        .session
        .as_ref()
        .is_some_and(|it| it.rulebook.policy.rules.iter().all(Rule::is_off));
    if is_all_off && args.select.older_than.is_some() {
        console.aside(
            "--older-than leaves rules that are off alone; add --include-off to preview them.\n",
        );
    }
    let shows_edits = console.verbose && console.format == Format::Text && sites.session.is_some();
    // The verdict on a change is the last thing printed.
    if shows_edits && other.is_some() {
        edits::show(console, &review.hosts[0].plan, &tickets);
    }
    console.show_final(&review);
    if shows_edits && other.is_none() {
        edits::show(console, &review.hosts[0].plan, &tickets);
    }
    std::mem::forget(tickets);
    Ok(review)
}

fn add_plan(
    review: &mut Review,
    mut site: Site,
    args: &PlanArgs,
    sources: &Sources,
    other: Option<&[Source]>,
) -> Result<Tickets, Failure> {
    if args.include_off {
        select::turn_on(&mut site.rulebook.policy, &args.select)?;
    }
    let selection = select::selection(&site.rulebook.policy, &args.select)?;
    let selection = Selection {
        shows_exposures: other.is_some(),
        ..select::with_incident(selection, args.incident, args.metrics.is_some())
    };
    // With no files, the policy did not exist at that git ref, and so deleted nothing.
    let old = other
        .filter(|files| !files.is_empty())
        .map(|files| Rulebook::parse(files, site.surroundings))
        .transpose()?;
    let before = old
        .as_ref()
        .map(|old| site.plan_other(old, &selection))
        .transpose()?;
    let Planned {
        mut plan, tickets, ..
    } = site.plan(&selection)?;
    if let Some(old) = &old {
        let loosened = policy::loosened(&old.policy, &site.rulebook.policy);
        let new: Vec<String> = loosened
            .into_iter()
            .filter(|line| !review.loosened.contains(line))
            .collect();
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
    if let Some(path) = &args.out {
        let host = site
            .observer
            .ask(&mut site.inventory, files::readings::ask::Host {})?
            .need()
            .map_err(Failure::UnknownHost)?;
        let hypothetical = site.facts.as_ref().map(|_| "--snapshot").or(args
            .elsewhere
            .at
            .as_ref()
            .map(|_| "--at"));
        SavedPlan::new(
            Origin::new(sources, &site.rulebook.policy, &host),
            hypothetical,
            &selection,
            &plan,
        )
        .save(path)?;
    }
    // Freeing large readings is slow. Those of snapshots are freed all the same, since a fleet has
    // many.
    if site.facts.is_none() {
        std::mem::forget(site.inventory);
    }
    let mut host = HostPlan {
        host: site.facts,
        ..HostPlan::alone(plan)
    };
    if other.is_some() {
        host.compare_with(&before.unwrap_or_default());
    }
    review.hosts.push(host);
    Ok(tickets)
}

/// The files of the `--against` policy. Its relative paths start at this policy's folder, wherever
/// it is read from.
fn other_policy(sources: &Sources, against: &str) -> Result<Vec<Source>, Failure> {
    let path = Path::new(against);
    if !path.is_file() {
        // A branch may share its name with a folder, and then the branch is meant.
        match policy_at(sources, against) {
            Ok(files) => return Ok(files),
            Err(_) if path.is_dir() => {}
            Err(why) => return Err(Failure::PolicyAtRef(why.into())),
        }
    }
    let other = Sources::read(path).map_err(|why| Failure::ReadPolicy(why.into()))?;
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
