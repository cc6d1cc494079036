//! `lapse scan`.

use super::{Page, Style};
use crate::os::System;
use crate::{Error, Lapse};
use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use crate::engine::observe::Observer;
use crate::model::census::Census;
use crate::model::{
    Decision, Doubt, HashMap, Resource, SOURCE, Serial, Text, Unknown, at_or_below,
};
use crate::os::{self, disk, shares};
use crate::plan::{Selection, ShownSizes};
use crate::providers::Inventory;
use crate::providers::files::{self, Uses};
use crate::render::scan::{self as view, Screen};
use crate::scan::{self, Walked};

use super::scan_engine::{self as engine, OnEngine};
use crate::{Builder, Policy};
use std::sync::atomic::AtomicU64;

/// A look at a folder, which needs no policy and changes nothing.
pub struct Scan<'a> {
    /// Has the environment, the state and the switch that cancels. Its policy counts only with [`Self::policy`].
    pub builder: &'a Builder,
    /// The folder.
    pub path: &'a Path,
    /// Counts the files and folders that have been seen, for a display of progress.
    pub entries: Arc<AtomicU64>,
    /// If the page is to say what the builder's policy makes of the folder: what to call that policy.
    pub policy: Option<&'a Path>,
    /// The person has named that policy, so its mistakes are an error.
    pub is_named: bool,
    /// That policy is somebody else's, so its commands must not run.
    pub no_exec: bool,
    /// Why a policy that was found is left out.
    pub gap: Option<String>,
}

/// For a policy of lapse's own, whose relative paths start at `folder`. It is only ever planned.
pub(super) fn of_own_policy(
    Builder(setup): &Builder,
    text: &str,
    folder: &Text,
) -> Result<Lapse, Error> {
    let mut policy = Policy::from_text(text, folder.path())?;
    // No apply ever writes the state of this path.
    policy.sources.path.push("\0");
    let state = Some(setup.state_folder().unwrap_or("/".into()));
    Builder(crate::engine::setup::Setup {
        policy,
        state,
        ..setup.clone()
    })
    .build()
}

/// `lapse scan`: what fills the disk, and what is safe to free.
pub fn scan(scan: &Scan, style: Style) -> Result<Page, Error> {
    let (system, root) = &scan.start()?;
    let space = disk::space(system, root).map_err(Error::io)?;
    let mut gaps = Vec::new();

    // The engine and /proc keep lapse waiting, so they are asked beside the walk.
    let aside = || {
        let own = root.path().metadata().map_or(space.device, |meta| {
            std::os::unix::fs::MetadataExt::dev(&meta)
        });
        (
            engine::look(scan.builder, root, space.device),
            os::deleted_but_open(system, |device| device == own),
        )
    };
    let (walked, planned, (on_engine, mut deleted_but_open)) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, aside);
        let mut walked = None;
        let mut walk = |wanted| {
            walked
                .insert(scan.walk(system, root, &mut gaps, wanted))
                .as_mut()
                .map_or(Vec::new(), |it| std::mem::take(&mut it.2))
        };
        let planned = scan.policy.map(|_| plan_on_the_way(scan, &mut walk));
        let walked = walked.unwrap_or_else(|| scan.walk(system, root, &mut gaps, None));
        (
            walked,
            planned,
            thread.map_or_else(
                |_| aside(),
                |thread| thread.join().expect("it does not panic"),
            ),
        )
    });
    let (walked, uses, _) = walked?;
    let on_engine = on_engine?;
    gaps.extend(on_engine.gap.clone());

    let mut found = scan::describe(system, &walked, &uses, &on_engine.containers);
    found.extend(on_engine.found.iter().cloned());
    found.sort_by(|a, b| (Reverse(a.bytes), &a.name).cmp(&(Reverse(b.bytes), &b.name)));
    deleted_but_open.sort_by_key(|file| Reverse(file.bytes));
    let mut census = Census {
        at: os::now(),
        mount_point: disk::mount_point(system, root).map_err(Error::io)?,
        space,
        top: walked.top,
        found,
        deleted_but_open,
        unreadable: walked.unreadable,
        gaps,
        coverage: None,
    };
    census.gaps.extend(scan.gap.clone());
    if let Some((policy, planned)) = scan.policy.zip(planned) {
        match planned.map(|plan| add_coverage(scan, policy, &plan, &mut census, &on_engine)) {
            Err(error) if !scan.is_named && error.kind() != crate::ErrorKind::Cancelled => {
                census.gaps.push(format!(
                    "The policy {} is left out; `lapse validate` says why.",
                    policy.display()
                ))
            }
            other => other?,
        }
    }

    let Style {
        width,
        verbose,
        quiet,
        ..
    } = style;
    let page = if style.is_json() {
        Page::of_json(serde_json::json!(view::json(&census)))
    } else {
        Page::of_text(
            Screen {
                census: &census,
                width,
                verbose,
                quiet,
                next: next(scan, &census),
            }
            .text(),
        )
    };
    Ok(Page {
        is_incomplete: census.unreadable.count > 0,
        ..page
    })
}

impl Scan<'_> {
    /// This machine, and the folder with the links in its path resolved.
    pub(super) fn start(&self) -> Result<(System, Text), Error> {
        let system = self.builder.0.system(None);
        let cannot = |error| Error::io(Unknown::cannot_read(self.path.display(), error));
        let absolute = Text::of_path(std::path::absolute(self.path).map_err(cannot)?);
        let real = shares::through(&system, &absolute, |path| os::real_path(&path.join(".")))
            .map_err(cannot)?;
        Ok((system, real))
    }

    /// Also returns who uses what. If that cannot be told, or not all of it, a line is added to `gaps`.
    pub(super) fn walk(
        &self,
        system: &System,
        root: &Text,
        gaps: &mut Vec<String>,
        wanted: Option<scan::Wanted>,
    ) -> Result<(Walked, Uses, Vec<files::readings::Tree>), Error> {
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

/// Plans the policy. When that first wants folders walked, they go to `walk`, so that the scan reads each file once.
fn plan_on_the_way(
    scan: &Scan,
    walk: &mut dyn FnMut(Option<scan::Wanted>) -> Vec<files::readings::Tree>,
) -> Result<crate::model::Plan, Error> {
    let lapse = scan.builder.clone().build()?;
    let session = lapse.session()?;
    let (local, mut walk) = (&session.world.local, Some(walk));
    let selection = Selection {
        shows_sizes: ShownSizes::All,
        ..Selection::default()
    };
    let now = local.clock.now();
    let plan = |asker: &crate::providers::Asker| {
        crate::providers::plan(
            session.rulebook,
            asker,
            &selection,
            now,
            &session.setup.zone,
        )
    };
    let answer_trees = |inventory: &mut Inventory, questions: &[crate::providers::Question]| {
        let trees = questions.iter().filter_map(|question| match question {
            crate::providers::Question::Files(files::Question::Tree(asked)) => Some(asked),
            _ => None,
        });
        let asked = Vec::from_iter(trees.collect::<crate::model::HashSet<_>>());
        let Some(walk) = walk.take_if(|_| !asked.is_empty()) else {
            return;
        };
        let walks = asked.iter().map(|it| files::io::tree::Walk {
            keep: it.keep.clone(),
            ..files::io::tree::Walk::of(it.path.clone())
        });
        let wanted = scan::Wanted {
            walks: walks.collect(),
            open: files::io::open_files(local, inventory),
            local: local.clone(),
        };
        for (question, tree) in asked
            .into_iter()
            .zip(walk(Some(wanted)))
            .filter(|(_, tree)| tree.entries > 0)
        {
            inventory.set(question.clone(), crate::model::Reading::Known(tree));
        }
    };
    let observer = Observer::with(scan.no_exec)(&session.world);
    Ok(observer
        .settle_with(&mut Inventory::default(), plan, answer_trees)?
        .plan)
}

fn add_coverage(
    scan: &Scan,
    policy: &Path,
    plan: &crate::model::Plan,
    census: &mut Census,
    on_engine: &OnEngine,
) {
    let root = &census.top.path;
    let device = root
        .path()
        .metadata()
        .ok()
        .map(|meta| std::os::unix::fs::MetadataExt::dev(&meta));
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

fn next(scan: &Scan, census: &Census) -> (String, &'static str) {
    let path = scan.path;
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
    let named = scan.policy.filter(|_| scan.is_named);
    let policy = named
        .map(|path| format!(" --policy {}", quoted(path)))
        .unwrap_or_default();
    if coverage.due > 0 {
        (format!("lapse apply{policy}"), "shows the plan, and asks")
    } else {
        (
            format!("lapse plan{policy} --include-off --older-than 30d"),
            "previews more",
        )
    }
}
