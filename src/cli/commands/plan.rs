//! `lapse plan`: on this host or from snapshots, alone or against another policy.

use std::path::Path;

use jiff::tz::TimeZone;

use super::snapshot::Snapshot;
use super::*;
use crate::cli::args::{Format, PlanArgs};
use crate::cli::saved_plan::{Origin, SavedPlan};
use crate::cli::stored::Stored;
use crate::cli::{edits, sweep};
use crate::model::*;
use crate::observe::Observer;
use crate::policy::{self, Minutes, Policy, Source, Sources, Surroundings, parse_duration, parse_time};
use crate::providers::probes::policy_at;
use crate::providers::system::now;
use crate::render::{self, HostPlan, Review};

/// One host, as far as a plan needs it.
struct Site<'a> {
    name: Option<String>,
    observer: Observer<'a>,
    surroundings: &'a Surroundings,
    policy: &'a Policy,
    inventory: Inventory,
    now: Time,
    zone: TimeZone,
}

pub fn run(common: &Common, console: &Console, args: PlanArgs) -> Ending {
    let session = args.snapshot.is_empty().then(|| Session::open(common)).transpose()?;
    let sources =
        session.as_ref().map_or_else(|| session::read_sources(common), |session| Ok(session.sources.clone()))?;
    let other = args.against.as_deref().map(|against| other_policy(&sources, against)).transpose()?;
    let mut review = Review {
        hosts: Vec::new(),
        policy_diff: other.as_ref().map(|other| policy_diff(other, &sources.files)),
        another_time: args.at.is_some(),
    };

    let spinner = console.progress("Looking", None);
    if let Some(Session { policy, providers, surroundings, .. }) = &session {
        let observer = if args.no_exec { Observer::NoExec(providers) } else { Observer::Host(providers) };
        let site = Site {
            name: None,
            observer,
            surroundings,
            policy,
            inventory: Inventory::default(),
            now: now(),
            zone: TimeZone::system(),
        };
        review.hosts.push(plan(site, &args, &sources, other.as_deref())?);
    }
    for path in &args.snapshot {
        let snapshot = Snapshot::load(path)?;
        if review.hosts.iter().any(|other| other.host.as_ref() == Some(&snapshot.host)) {
            console.warn(format_args!(
                "{} is a second snapshot of {}, and the totals count both",
                path.display(),
                snapshot.host
            ));
        }
        let surroundings = snapshot.surroundings(session::surroundings(common, sources.folder.clone()));
        let policy = session::parse(common, &sources, &surroundings)?;
        let (name, now, zone) = (Some(snapshot.host.clone()), snapshot.at, snapshot.zone());
        let site = Site {
            name,
            observer: Observer::Snapshot,
            surroundings: &surroundings,
            policy: &policy,
            inventory: snapshot.readings,
            now,
            zone,
        };
        review.hosts.push(plan(site, &args, &sources, other.as_deref())?);
    }
    drop(spinner);

    console.show_final(&review);
    if console.verbose && console.format == Format::Text && session.is_some() {
        edits::show(console, &review.hosts[0].plan);
    }
    sweep::guard(&review)?;
    let exit = match review.summary().unknown {
        0 if args.detailed_exitcode && review.has_news() => Exit::Deletions,
        unknown => Exit::complete_if(unknown == 0),
    };
    // The process ends here, and freeing a large plan piece by piece takes longer than printing it.
    std::mem::forget(review);
    Ok(exit)
}

fn plan(mut site: Site, args: &PlanArgs, sources: &Sources, other: Option<&[Source]>) -> Result<HostPlan, Failure> {
    let selection = select::selection(site.policy, &args.select)?;
    let at = args.at.as_deref().map_or(Ok(site.now), |when| moment(when, site.now, &site.zone))?;
    let other = other
        .map(|files| if files.is_empty() { Ok(None) } else { policy::parse(files, site.surroundings).map(Some) })
        .transpose()?;

    let mut plan_for = |policy| site.observer.plan(policy, &mut site.inventory, &selection, at, &site.zone);
    let mut plan = plan_for(site.policy)?;
    let before =
        other.as_ref().map(|other| other.as_ref().map_or_else(|| Ok(Plan::default()), plan_for)).transpose()?;
    let engine = |policy: &Policy| policy.docker.as_ref().and_then(|docker| docker.host.clone());
    if other.flatten().is_some_and(|other| engine(&other) != engine(site.policy)) {
        plan.warnings.push("the two policies name different Docker engines, but were compared on one".into());
    }

    if let Some(path) = &args.out {
        let host = site.observer.ask(&mut site.inventory, ask::Host {})?.map_err(|unknown| unknown.to_string())?;
        let hypothetical = site.name.as_ref().map(|_| "--snapshot").or(args.at.as_ref().map(|_| "--at"));
        SavedPlan::new(Origin::new(sources, site.policy, &host), hypothetical, &selection, &plan).save(path)?;
    }
    if site.name.is_none() {
        std::mem::forget(site.inventory);
    }
    Ok(HostPlan::compared(site.name, plan, before))
}

fn moment(when: &str, now: Time, zone: &TimeZone) -> Result<Time, String> {
    match when.trim().strip_prefix('+') {
        Some(span) => {
            parse_duration(span, Minutes::Ambiguous).map(|span| now.plus(span)).map_err(|why| format!("--at: {why}"))
        }
        None => parse_time(when, None, zone).and_then(Time::believed).ok_or_else(|| {
            format!("--at: `{when}` is not a time; write one such as 2030-01-31, or a span such as +30d")
        }),
    }
}

/// The other policy is read as if it stood where this one does.
fn other_policy(sources: &Sources, against: &str) -> Result<Vec<Source>, String> {
    let path = Path::new(against);
    if path.is_file() {
        return Sources::read(path).map(|other| other.files).map_err(|why| why.to_string());
    }
    // A branch may share its name with a folder.
    match policy_at(sources, against) {
        Err(_) if path.is_dir() => Sources::read(path).map(|other| other.files).map_err(|why| why.to_string()),
        from_git => from_git,
    }
}

fn policy_diff(old: &[Source], new: &[Source]) -> String {
    let name = |source: &Source| source.name.rsplit(['/', ':']).next().unwrap_or_default().to_owned();
    let mut pairs = std::collections::BTreeMap::<_, [Option<&Source>; 2]>::new();
    for (side, files) in [old, new].into_iter().enumerate() {
        let is_single = old.len() == 1 && new.len() == 1;
        files.iter().for_each(|file| pairs.entry((!is_single).then(|| name(file))).or_default()[side] = Some(file));
    }
    let diff = |pair: [Option<&Source>; 2]| {
        render::diff(
            pair.map(|file| file.map_or("/dev/null", |file| &file.name)),
            pair.map(|file| file.map_or("", |file| &file.text)),
        )
    };
    pairs.into_values().map(diff).collect()
}
