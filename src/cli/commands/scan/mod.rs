//! `lapse scan`.

mod engine;

use std::cmp::Reverse;
use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use self::engine::OnEngine;
use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::location::Found;
use crate::cli::session::{MOUNT_TIMEOUT, Session};
use crate::cli::{Ending, Exit};
use crate::kinds::Inventory;
use crate::kinds::files::{self, Uses};
use crate::model::census::Census;
use crate::model::{
    Decision, Doubt, HashMap, Resource, SOURCE, Serial, Text, Unknown, at_or_below,
};
use crate::observe::Observer;
use crate::os::{self, disk, interrupt, shares};
use crate::plan::{Selection, ShownSizes};
use crate::render::scan::{self as view, Screen};
use crate::scan::{self, Walked};

pub fn run(common: &Common, console: &Console, path: &Path) -> Ending {
    let root = real_folder(path)?;
    let space = disk::space(&root).map_err(Failure::CannotScan)?;
    let mut gaps = Vec::new();

    // The engine and /proc keep lapse waiting, so they are asked beside the walk.
    let aside = || {
        let own = root.path().metadata().map_or(space.device, |meta| {
            std::os::unix::fs::MetadataExt::dev(&meta)
        });
        (
            engine::look(&root, space.device),
            os::deleted_but_open(|device| device == own),
        )
    };
    let (walked, (on_engine, mut deleted_but_open)) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, aside);
        let walked = walk(console, &root, &mut gaps);
        (
            walked,
            thread.map_or_else(
                |_| aside(),
                |thread| thread.join().expect("it does not panic"),
            ),
        )
    });
    let (walked, uses) = walked?;
    let on_engine = on_engine?;
    gaps.extend(on_engine.gap.clone());

    let mut found = scan::describe(&walked, &uses, &on_engine.containers);
    found.extend(on_engine.found.iter().cloned());
    found.sort_by(|a, b| (Reverse(a.bytes), &a.name).cmp(&(Reverse(b.bytes), &b.name)));
    deleted_but_open.sort_by_key(|file| Reverse(file.bytes));
    let mut census = Census {
        at: os::now(),
        mount_point: disk::mount_point(&root).map_err(Failure::CannotScan)?,
        space,
        top: walked.top,
        found,
        deleted_but_open,
        unreadable: walked.unreadable,
        gaps,
        coverage: None,
    };
    if common.found != Found::Nowhere {
        match add_coverage(common, console, &mut census, &on_engine) {
            Err(Failure::Interrupted) => return Err(Failure::Interrupted),
            Err(_) if common.found != Found::Given => {
                census.gaps.push(format!(
                    "The policy {} is left out; `lapse validate` says why.",
                    common.policy.display()
                ));
            }
            other => other?,
        }
    }

    if console.is_json() {
        console.json(&view::json(&census));
    } else {
        let size = terminal_size::terminal_size().filter(|_| std::io::stdout().is_terminal());
        let width = size.map(|(width, _)| usize::from(width.0));
        console.print(
            &Screen {
                census: &census,
                width,
                verbose: console.verbose,
                quiet: console.quiet,
                next: next(common, &census, path),
            }
            .text(),
        );
    }
    Ok(Exit::complete_if(census.unreadable.count == 0))
}

/// Readies lapse to walk a folder, and resolves the links in its path.
pub fn real_folder(path: &Path) -> Result<Text, Failure> {
    interrupt::listen();
    shares::discover(MOUNT_TIMEOUT);
    let cannot = |error| Failure::CannotScan(Unknown::cannot_read(path.display(), error));
    let absolute = Text::of_path(std::path::absolute(path).map_err(cannot)?);
    let real = shares::through(&absolute, |path| os::real_path(&path.join(".")));
    real.map_err(cannot)
}

/// Also returns who uses what. If that cannot be told, or not all of it, a line is added to `gaps`.
pub fn walk(
    console: &Console,
    root: &Text,
    gaps: &mut Vec<String>,
) -> Result<(Walked, Uses), Failure> {
    let uses = match os::processes() {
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
    let entries = Arc::default();
    let _spinner = console.counter("Scanning", Arc::clone(&entries));
    let walked = scan::walk(root, uses.ids().collect(), entries).map_err(Failure::CannotScan)?;
    if interrupt::requested() {
        Err(Failure::Interrupted)
    } else {
        Ok((walked, uses))
    }
}

fn add_coverage(
    common: &Common,
    console: &Console,
    census: &mut Census,
    on_engine: &OnEngine,
) -> Result<(), Failure> {
    let session = Session::open(common, console)?;
    // Looking around in somebody's checkout must not run what its policy says.
    let runs_commands = common.found != Found::Here;
    let observer = if runs_commands {
        session.observer()
    } else {
        Observer::NoExec(&session.providers)
    };
    let selection = Selection {
        shows_sizes: ShownSizes::All,
        ..Selection::default()
    };
    let plan = session
        .plan(console, observer, &mut Inventory::default(), &selection)?
        .plan;

    let root = &census.top.path;
    let device = files::io::stat(root, &files::io::Touched::default())
        .ok()
        .flatten()
        .map(|it| it.stat.id.device);
    let on_engine_by_name: HashMap<&Text, &str> = on_engine
        .found
        .iter()
        .map(|it| (&it.name, it.what))
        .collect();
    let has_cache = on_engine
        .found
        .iter()
        .any(|it| &it.name[..] == b"build_cache");
    let counts = |resource: &Resource| match resource.identity.serial {
        _ if resource.kind() == SOURCE => false,
        Serial::Numbers(own, ..) => {
            resource.kind().is_path() && Some(own) == device && at_or_below(&resource.name, root)
        }
        Serial::Text(_) => {
            on_engine_by_name.contains_key(&resource.name)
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
        &plan,
        &mut census.found,
        root,
        census.top.bytes + beside,
        counts,
    );
    coverage.policy = common.policy.display().to_string();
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
        let why = if runs_commands || !plan.resources.iter().any(is_unprobed) {
            "`lapse plan` says why"
        } else {
            "`scan` runs a policy's commands only with --policy"
        };
        census
            .gaps
            .push(format!("Some of the policy is unknown; {why}."));
    }
    census.coverage = Some(coverage);
    Ok(())
}

fn next(common: &Common, census: &Census, path: &Path) -> (String, &'static str) {
    let quoted = |path: &Path| shell_words::quote(&path.to_string_lossy()).into_owned();
    let Some(coverage) = &census.coverage else {
        let largest_folder = census.top.children.iter().find(|branch| branch.is_folder);
        return match largest_folder.filter(|_| census.found.is_empty()) {
            Some(branch) => (
                format!("lapse scan {}", quoted(branch.path.path())),
                "looks closer",
            ),
            None if path == Path::new(".") => {
                ("lapse init".into(), "writes rules for these, all off")
            }
            None => (
                format!("lapse init --policy {}", quoted(path)),
                "writes rules for these, all off",
            ),
        };
    };
    let policy = if common.found == Found::Given {
        format!(" --policy {}", quoted(&common.policy))
    } else {
        String::new()
    };
    if coverage.due > 0 {
        (format!("lapse apply{policy}"), "shows the plan, and asks")
    } else {
        (
            format!("lapse plan{policy} --include-off --older-than 30d"),
            "previews more",
        )
    }
}
