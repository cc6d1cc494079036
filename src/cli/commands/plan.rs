//! `lapse plan`: on this host or from snapshots, alone or against another policy.

use std::path::Path;

use jiff::tz::TimeZone;

use crate::cli::args::{Common, Format, Order, PlanArgs};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::formats::{Origin, SavedPlan, Snapshot};
use crate::cli::metrics::Metrics;
use crate::cli::session::Session;
use crate::cli::stored::Stored;
use crate::cli::{Ending, Exit, edits, select, session, sweep};
use crate::kinds::probes::io::policy_at;
use crate::kinds::{Inventory, Planned, Rulebook, Tickets, files};
use crate::model::{Plan, Time, WarningCode};
use crate::observe::Observer;
use crate::policy::{Minutes, Rule, Source, Sources, Surroundings, parse_duration, parse_time};
use crate::render::{self, HostPlan, Review};

/// What a plan needs of one host: this one, or one from a snapshot.
struct Site<'a> {
    name: Option<String>,
    observer: Observer<'a>,
    surroundings: &'a Surroundings,
    rulebook: &'a Rulebook,
    inventory: Inventory,
    now: Time,
    zone: TimeZone,
}

pub fn run(common: &Common, console: &Console, args: PlanArgs) -> Ending {
    let mut metrics = Metrics::start(console, args.metrics.clone(), &common.policy, true);
    let review = show(common, console, &args, &mut metrics)
        .inspect_err(|failure| metrics.write_failure(failure.exit()))?;
    let is_complete = review.hosts.iter().all(|host| host.plan.is_complete());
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
    let mut session = args
        .snapshot
        .is_empty()
        .then(|| Session::open(common, console))
        .transpose()?;
    session.iter().for_each(|session| metrics.describe(session));
    if let Some(session) = session.as_mut().filter(|_| args.include_off) {
        select::turn_on(&mut session.rulebook.policy, &args.select)?;
    }
    let sources = match &session {
        Some(session) => session.sources.clone(),
        None => session::read_sources(common)?,
    };
    let other = args
        .against
        .as_deref()
        .map(|against| other_policy(&sources, against))
        .transpose()?;
    let mut review = Review {
        hosts: Vec::new(),
        policy_diff: other
            .as_ref()
            .map(|other| policy_diff(other, &sources.files)),
        another_time: args.at.is_some(),
        is_narrow: false,
        is_by_size: args.incident.sort == Order::Size,
    };

    let spinner = console.progress("Looking", None);
    let mut tickets = Tickets::default();
    if let Some(Session {
        rulebook,
        providers,
        surroundings,
        ..
    }) = &session
    {
        let observer = if args.no_exec {
            Observer::NoExec(providers)
        } else {
            Observer::Host(providers)
        };
        let site = Site {
            name: None,
            observer,
            surroundings,
            rulebook,
            inventory: Inventory::default(),
            now: providers.local.clock.now(),
            zone: TimeZone::system(),
        };
        let host;
        (host, tickets) = plan(site, args, &sources, other.as_deref())?;
        review.hosts.push(host);
    }
    for path in &args.snapshot {
        let snapshot = Snapshot::load(path)?;
        let mut twice = None;
        if review
            .hosts
            .iter()
            .any(|other| other.host.as_ref() == Some(&snapshot.host))
        {
            let message = format!(
                "{} is a second snapshot of {}, and the totals count both",
                path.display(),
                snapshot.host
            );
            twice = Some(
                WarningCode::SameHost
                    .says(message)
                    .help("pass only the latest of each host"),
            );
        }
        let surroundings = snapshot.surroundings(session::surroundings(common, &sources));
        let mut rulebook = session::parse(common, console, &sources, &surroundings)?;
        if args.include_off {
            select::turn_on(&mut rulebook.policy, &args.select)?;
        }
        let zone = snapshot.zone();
        let site = Site {
            name: Some(snapshot.host),
            observer: Observer::Snapshot,
            surroundings: &surroundings,
            rulebook: &rulebook,
            inventory: snapshot.readings,
            now: snapshot.at,
            zone,
        };
        let (mut host, _) = plan(site, args, &sources, other.as_deref())?;
        host.plan.warnings.extend(twice);
        review.hosts.push(host);
    }
    drop(spinner);
    for host in &mut review.hosts {
        host.plan
            .warnings
            .retain(|warning| console.is_wanted(warning));
    }

    console.show_final(&review);
    let is_all_off = session
        .as_ref()
        .is_some_and(|it| it.rulebook.policy.rules.iter().all(Rule::is_off));
    if is_all_off && args.select.older_than.is_some() {
        console.aside(
            "--older-than leaves rules that are off alone; add --include-off to preview them.\n",
        );
    }
    if console.verbose && console.format == Format::Text && session.is_some() {
        edits::show(console, &review.hosts[0].plan, &tickets);
    }
    std::mem::forget(tickets);
    Ok(review)
}

fn plan(
    mut site: Site,
    args: &PlanArgs,
    sources: &Sources,
    other: Option<&[Source]>,
) -> Result<(HostPlan, Tickets), Failure> {
    let policy = &site.rulebook.policy;
    let selection = select::with_incident(
        select::selection(policy, &args.select)?,
        args.incident,
        args.metrics.is_some(),
    );
    let at = match &args.at {
        Some(when) => moment(when, site.now, &site.zone)?,
        None => site.now,
    };
    let other_policy = match other {
        Some(files) if !files.is_empty() => Some(Rulebook::parse(files, site.surroundings)?),
        _ => None,
    };

    let mut plan_for = |rulebook| {
        site.observer
            .plan(rulebook, &mut site.inventory, &selection, at, &site.zone)
    };
    let Planned {
        mut plan, tickets, ..
    } = plan_for(site.rulebook)?;
    let before = match &other_policy {
        Some(rulebook) => Some(plan_for(rulebook)?.plan),
        // The policy did not exist at that git ref, so it deleted nothing.
        None if other.is_some() => Some(Plan::default()),
        None => None,
    };
    if other_policy
        .is_some_and(|other| other.settings.docker.host() != site.rulebook.settings.docker.host())
    {
        plan.warnings.push(
            WarningCode::DifferentEngines
                .says("the two policies name different Docker engines, but were compared on one")
                .help("plan each of them alone to see its own engine"),
        );
    }

    if let Some(path) = &args.out {
        let host = site
            .observer
            .ask(&mut site.inventory, files::readings::ask::Host {})?
            .map_err(Failure::UnknownHost)?;
        let hypothetical = if site.name.is_some() {
            Some("--snapshot")
        } else if args.at.is_some() {
            Some("--at")
        } else {
            None
        };
        SavedPlan::new(
            Origin::new(sources, policy, &host),
            hypothetical,
            &selection,
            &plan,
        )
        .save(path)?;
    }
    // Freeing large readings is slow. Those of snapshots are freed all the same, since a fleet has
    // many.
    if site.name.is_none() {
        std::mem::forget(site.inventory);
    }
    Ok((HostPlan::compared(site.name, plan, before), tickets))
}

fn moment(when: &str, now: Time, zone: &TimeZone) -> Result<Time, Failure> {
    if let Some(span) = when.trim().strip_prefix('+') {
        let span =
            parse_duration(span, Minutes::Ambiguous).map_err(|why| Failure::AtSpan(why.into()))?;
        return Ok(now.plus(span));
    }
    parse_time(when, zone)
        .and_then(Time::believed)
        .ok_or_else(|| Failure::AtTime { when: when.into() })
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
