//! `lapse scan`.

use std::cmp::Reverse;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::scan_engine::{self as engine, OnEngine};
use super::scan_plans::{findings, plan_on_the_way};
use super::{Page, Style};
use crate::model::census::Census;
use crate::model::{Decision, Doubt, HashMap, Resource, SOURCE, Serial, Text, at_or_below};
use crate::os::{self, System, disk};
use crate::providers::Inventory;
use crate::providers::files::Uses;
use crate::providers::files::readings::Tree;
use crate::render::scan::{self as view, ScanPage};
use crate::scan::{self, Walked, Wanted};
use crate::{Builder, Error, ErrorKind, Lapse, Policy};

/// A look at a folder, which needs no policy and changes nothing.
pub struct Scan<'a> {
    /// Made of [`Policy::for_cleaning`], for the folder.
    pub clean: &'a Lapse,
    /// The folder, as the person has written it.
    pub path: &'a Path,
    /// Counts the files and folders that have been seen, for a display of progress.
    pub entries: Arc<AtomicU64>,
    /// If the page is to say what a policy makes of the folder: that policy, and what to call it.
    pub policy: Option<(&'a Lapse, &'a Path)>,
    /// The person has named that policy, so a failure to plan it is an error.
    pub is_named: bool,
    /// That policy is somebody else's, so its commands must not run.
    pub no_exec: bool,
    /// A line for each thing that the caller has had to leave out.
    pub gaps: Vec<String>,
}

/// For another policy of lapse's own, in the same folder. It is only ever planned.
pub(super) fn of_own_policy(clean: &Lapse, text: &str) -> Result<Lapse, Error> {
    let setup = &clean.setup;
    let mut policy = Policy::from_text(text, setup.policy.sources.folder.path())?;
    // No apply ever writes the state of this path.
    policy.sources.path.push("\0");
    Builder(crate::engine::setup::Setup {
        policy,
        ..setup.clone()
    })
    .build()
}

/// `lapse scan`: what fills the disk, and what `lapse clean` would free.
pub fn scan(scan: &Scan, style: Style) -> Result<Page, Error> {
    let session = scan.clean.session()?;
    let system: &System = &session.world.local;
    let root = &scan.root(system)?;
    let space = disk::space(system, root).map_err(Error::io)?;
    let mut gaps = scan.gaps.clone();

    // The engine and /proc keep lapse waiting, so they are asked beside the walk.
    let aside = || {
        let own = root
            .path()
            .metadata()
            .map_or(space.device, |meta| meta.dev());
        (
            engine::look(scan.clean, space.device),
            os::deleted_but_open(system, |device| device == own),
        )
    };
    let (mut inventory, mut walked, mut planned) = (Inventory::default(), None, None);
    let (cleaning, (on_engine, mut deleted_but_open)) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, aside);
        let mut walk = |wanted| {
            let result = walked.insert(scan.walk(system, root, &mut gaps, wanted));
            result
                .as_mut()
                .map_or(Vec::new(), |it| std::mem::take(&mut it.2))
        };
        let walk_for_both = |mut wanted: Wanted| {
            let of_policy = scan.policy.map(|(policy, _)| policy.session()).transpose();
            let Ok(Some(session)) = of_policy.map_err(|error| planned = Some(Err(error))) else {
                return walk(wanted);
            };
            let (count, mut own) = (wanted.walks.len(), Vec::new());
            planned = Some(plan_on_the_way(
                &session,
                scan.no_exec,
                &mut Inventory::default(),
                |more| {
                    wanted.walks.extend(more.walks);
                    wanted.open.extend(more.open);
                    own = walk(Wanted {
                        local: more.local,
                        ..wanted
                    });
                    own.split_off(count.min(own.len()))
                },
            ));
            own
        };
        (
            plan_on_the_way(&session, false, &mut inventory, walk_for_both),
            thread.map_or_else(
                |_| aside(),
                |thread| thread.join().expect("it does not panic"),
            ),
        )
    });
    let (walked, uses, _) = walked.expect("it walks once")?;
    let (cleaning, on_engine) = (cleaning?, on_engine?);
    gaps.extend(on_engine.gap.clone());

    let mut found = findings(&session, &mut inventory, &cleaning)?;
    found.extend(scan::describe(&walked, &uses, &on_engine.containers));
    found.extend(on_engine.found.iter().cloned());
    found.sort_by(|a, b| (Reverse(a.bytes), &a.name).cmp(&(Reverse(b.bytes), &b.name)));
    deleted_but_open.sort_by_key(|file| Reverse(file.bytes));
    if cleaning
        .listed()
        .any(|(_, it)| it.is_unknown() && it.kind() != SOURCE)
    {
        gaps.push(
            "Some of this could not be checked; `lapse clean --dry-run` says what to do.".into(),
        );
    }
    let mut census = Census {
        at: os::now(),
        mount_point: disk::mount_point(system, root).map_err(Error::io)?,
        space,
        top: walked.top,
        found,
        cleaned_bytes: cleaning.summary().bytes,
        deleted_but_open,
        unreadable: walked.unreadable,
        gaps,
        coverage: None,
    };
    if let Some(((_, policy), planned)) = scan.policy.zip(planned) {
        match planned.map(|plan| add_coverage(scan, policy, &plan, &mut census, &on_engine)) {
            Err(error) if !scan.is_named && error.kind() != ErrorKind::Cancelled => {
                census.gaps.push(format!(
                    "The policy {} is left out; `lapse validate` says why.",
                    policy.display()
                ))
            }
            other => other?,
        }
    }

    let page = if style.is_json() {
        Page::of_json(serde_json::json!(view::json(&census)))
    } else {
        let page = ScanPage {
            census: &census,
            screen: style.screen(scan.clean.setup.homes()),
            arguments: arguments(scan),
        };
        Page::of_text(page.text())
    };
    Ok(Page {
        is_incomplete: census.unreadable.count > 0,
        ..page
    })
}

impl Scan<'_> {
    /// The folder, as a plan names it.
    pub(super) fn root(&self, system: &System) -> Result<Text, Error> {
        let folder = &self.clean.setup.policy.sources.folder;
        crate::providers::files::io::real(system, folder).map_err(Error::io)
    }

    /// Also returns who uses what. If that cannot be told, or not all of it, a line is added to `gaps`.
    pub(super) fn walk(
        &self,
        system: &System,
        root: &Text,
        gaps: &mut Vec<String>,
        wanted: Wanted,
    ) -> Result<(Walked, Uses, Vec<Tree>), Error> {
        let uses = match os::processes(system) {
            Ok(processes) => {
                if (processes.hidden.is_some() || processes.hidepid) && os::uid() != 0 {
                    gaps.push("Only root sees what other users' processes hold.".into());
                }
                Uses::new(&processes, |_| None)
            }
            Err(cause) => {
                gaps.push(format!("What is in use is not shown: {cause}."));
                Uses::default()
            }
        };
        let (walked, trees) = scan::walk(
            system,
            root,
            uses.ids().collect(),
            self.entries.clone(),
            wanted,
        )
        .map_err(Error::io)?;
        if system.is_cancelled() {
            Err(Error::cancelled())
        } else {
            Ok((walked, uses, trees))
        }
    }
}

fn add_coverage(
    scan: &Scan,
    policy: &Path,
    plan: &crate::model::Plan,
    census: &mut Census,
    on_engine: &OnEngine,
) {
    let root = &census.top.path;
    let device = root.path().metadata().ok().map(|meta| meta.dev());
    let on_engine_by_name: HashMap<&Text, &str> = on_engine
        .found
        .iter()
        .map(|it| (&it.name, it.what))
        .collect();
    let has_cache = on_engine
        .found
        .iter()
        .any(|it| &it.name[..] == b"build_cache");
    let counts = |resource: &Resource| match resource.identity().serial {
        _ if resource.kind() == SOURCE => false,
        Serial::Numbers(own, ..) => {
            resource.kind().is_path() && Some(own) == device && at_or_below(resource.name(), root)
        }
        Serial::Text(_) => {
            on_engine_by_name.contains_key(resource.name())
                || (has_cache && resource.kind().word() == "build_cache")
        }
    };
    let is_engine_walked = on_engine
        .folders
        .iter()
        .any(|folder| at_or_below(folder, root));
    let beside: u64 = on_engine
        .found
        .iter()
        .filter(|_| !is_engine_walked)
        .map(|it| it.bytes)
        .sum();
    let mut coverage = scan::cover(
        plan,
        &mut census.found,
        root,
        census.top.bytes + beside,
        counts,
    );
    coverage.policy = policy.display().to_string();
    if let Some(rule) = plan
        .rules
        .iter()
        .find(|rule| rule.kind.word() == "build_cache")
    {
        let cache = census
            .found
            .iter_mut()
            .filter(|it| &it.name[..] == b"build_cache");
        cache.for_each(|finding| finding.rule = Some(rule.address.clone()));
    }
    if !plan.is_complete() {
        let is_unprobed = |it: &Resource| {
            matches!(
                it.decision,
                Decision::Unknown {
                    doubt: Doubt::ProbeFailed,
                    ..
                }
            )
        };
        let why = if !scan.no_exec || !plan.resources.iter().any(is_unprobed) {
            "`lapse plan` says why"
        } else {
            "`scan` runs a policy's commands only with --policy"
        };
        census
            .gaps
            .push(format!("Some of the policy is unknown; {why}."));
    }
    census.coverage = Some(coverage);
}

/// Those with which `lapse clean` frees what the scan shows.
fn arguments(scan: &Scan) -> Vec<Text> {
    let mut words = Vec::new();
    if let Some((_, policy)) = scan.policy.filter(|_| scan.is_named) {
        words.extend(["--policy".into(), Text::of_path(policy)]);
    }
    let vars = scan.policy.iter().flat_map(|(it, _)| &it.setup.policy.vars);
    words.extend(vars.flat_map(|(name, value)| ["--var".into(), format!("{name}={value}").into()]));
    let is_like_a_flag = scan.path.as_os_str().as_encoded_bytes().starts_with(b"-");
    words.extend(is_like_a_flag.then(|| "--".into()));
    words.extend((scan.path != Path::new(".")).then(|| Text::of_path(scan.path)));
    words
}
