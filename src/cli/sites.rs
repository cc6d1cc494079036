//! The hosts that `plan`, `why` and `status` look at: this one, or those of snapshots.

use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

use super::args::{Common, Elsewhere};
use super::console::Console;
use super::failure::Failure;
use super::formats::Snapshot;
use super::session::{self, Session};
use super::stored::Stored;
use crate::kinds::{self, Inventory, Planned, Rulebook, docker, files};
use crate::model::{Doubt, HashSet, Plan, Reading, Space, Text, Time, Warning, WarningCode};
use crate::observe::Observer;
use crate::os::now;
use crate::plan::Selection;
use crate::policy::{Minutes, Sources, Surroundings, parse_duration, parse_time};
use crate::render::{HostFacts, HostPlan};

pub struct Sites<'a> {
    common: &'a Common,
    console: &'a Console,
    at: Option<&'a str>,
    /// `None` with `--snapshot`.
    pub session: Option<Session>,
    pub sources: Sources,
    /// Each with whether it was found in a folder.
    snapshots: Vec<(PathBuf, bool)>,
}

/// What a plan needs of one host.
pub struct Site<'a> {
    /// Set for a snapshot.
    pub facts: Option<HostFacts>,
    pub observer: Observer<'a>,
    pub surroundings: &'a Surroundings,
    pub rulebook: &'a mut Rulebook,
    pub inventory: Inventory,
    at: Time,
    zone: TimeZone,
    warning: Option<Warning>,
}

impl Site<'_> {
    pub fn plan(&mut self, selection: &Selection) -> Result<Planned, Failure> {
        let mut planned = self.observer.plan(
            self.rulebook,
            &mut self.inventory,
            selection,
            self.at,
            &self.zone,
        )?;
        planned.plan.warnings.extend(self.warning.take());
        Ok(planned)
    }

    /// Plans another policy on the same readings.
    pub fn plan_other(
        &mut self,
        rulebook: &Rulebook,
        selection: &Selection,
    ) -> Result<Plan, Failure> {
        Ok(self
            .observer
            .plan(
                rulebook,
                &mut self.inventory,
                selection,
                self.at,
                &self.zone,
            )?
            .plan)
    }
}

impl<'a> Sites<'a> {
    /// `open` loads the policy for this host.
    pub fn new(
        common: &'a Common,
        console: &'a Console,
        elsewhere: &'a Elsewhere,
        open: fn(&Common, &Console) -> Result<Session, Failure>,
    ) -> Result<Self, Failure> {
        let session = elsewhere
            .snapshot
            .is_empty()
            .then(|| open(common, console))
            .transpose()?;
        let sources = match &session {
            Some(session) => session.sources.clone(),
            None => session::read_sources(common)?,
        };
        let mut snapshots = Vec::new();
        for path in &elsewhere.snapshot {
            if path.is_dir() {
                snapshots.extend(snapshots_in(path)?.into_iter().map(|path| (path, true)));
            } else {
                snapshots.push((path.clone(), false));
            }
        }
        Ok(Self {
            common,
            console,
            at: elsewhere.at.as_deref(),
            session,
            sources,
            snapshots,
        })
    }

    pub fn is_fleet(&self) -> bool {
        self.snapshots.len() > 1
            || self
                .snapshots
                .iter()
                .any(|(_, is_from_a_folder)| *is_from_a_folder)
    }

    /// Visits each host in turn, so that only one's readings are in memory. `observer` is for this host.
    /// In a folder, a snapshot that cannot be read is visited as the plan of a host that is unknown.
    pub fn visit(
        &mut self,
        observer: fn(&kinds::Providers) -> Observer,
        mut visit: impl FnMut(Result<Site, HostPlan>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let _spinner = self.console.progress("Looking", None);
        if let Some(Session {
            rulebook,
            providers,
            surroundings,
            ..
        }) = &mut self.session
        {
            let zone = TimeZone::system();
            let at = moment(self.at, providers.local.clock.now(), &zone)?;
            let inventory = Inventory::default();
            return visit(Ok(Site {
                facts: None,
                observer: observer(providers),
                surroundings,
                rulebook,
                inventory,
                at,
                zone,
                warning: None,
            }));
        }
        let here = session::surroundings(self.common, &self.sources);
        let mut hosts = HashSet::default();
        for (path, is_from_a_folder) in &self.snapshots {
            let snapshot = match Snapshot::load(path) {
                Ok(snapshot) => snapshot,
                Err(error) if *is_from_a_folder => {
                    let name = path
                        .file_name()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into();
                    let plan = Plan::of_unread(
                        Text::of_path(path),
                        &Doubt::Unreadable.because(error),
                        now(),
                    );
                    visit(Err(HostPlan {
                        host: Some(HostFacts {
                            name,
                            age: None,
                            fullest: None,
                        }),
                        ..HostPlan::alone(plan)
                    }))?;
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            let warning = (!hosts.insert(snapshot.host.clone())).then(|| {
                let message = format!(
                    "{} is a second snapshot of {}, and the totals count both",
                    path.display(),
                    snapshot.host
                );
                WarningCode::SameHost
                    .says(message)
                    .help("pass only the latest of each host")
            });
            let surroundings = snapshot.surroundings(here.clone());
            let mut rulebook =
                session::parse(self.common, self.console, &self.sources, &surroundings)?;
            snapshot.restore_digest(&mut rulebook.policy);
            let zone = snapshot.zone();
            let age = Some(now().since(snapshot.at));
            visit(Ok(Site {
                facts: Some(HostFacts {
                    name: snapshot.host,
                    age,
                    fullest: fullest(&snapshot.readings),
                }),
                observer: Observer::Snapshot,
                surroundings: &surroundings,
                rulebook: &mut rulebook,
                inventory: snapshot.readings,
                at: moment(self.at, snapshot.at, &zone)?,
                zone,
                warning,
            }))?;
        }
        Ok(())
    }
}

/// The `*.json` files of a folder, with `runner-2` before `runner-10`.
fn snapshots_in(folder: &Path) -> Result<Vec<PathBuf>, Failure> {
    let unreadable = |error| Failure::SnapshotFolder {
        path: folder.into(),
        error,
    };
    let entries = folder
        .read_dir()
        .map_err(unreadable)?
        .map(|entry| Ok(entry?.file_name()));
    let mut names: Vec<_> = entries.collect::<Result<_, _>>().map_err(unreadable)?;
    names.retain(|name| {
        let name = name.to_string_lossy().to_lowercase();
        name.ends_with(".json") && !name.starts_with('.')
    });
    names.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()));
    if names.is_empty() {
        return Err(Failure::NoSnapshots {
            path: folder.into(),
        });
    }
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}

fn fullest(readings: &Inventory) -> Option<Space> {
    let of_paths = readings.iter().filter_map(|(_, reading)| {
        let Reading::Known(kinds::Answer::Files(answer)) = reading else {
            return None;
        };
        if let files::Answer::Space(space) = **answer {
            Some(space)
        } else {
            None
        }
    });
    let folders = match readings.get(docker::readings::ask::EngineSpace {}) {
        Some(Reading::Known(storage)) => vec![&storage.layers, &storage.rest],
        Some(Reading::Unknown(_)) | None => Vec::new(),
    };
    let of_engine = folders
        .into_iter()
        .flat_map(|folder| folder.as_ref().need())
        .map(|folder| folder.space);
    let share = |space: &Space| space.free as f64 / space.total as f64;
    of_paths
        .chain(of_engine)
        .filter(|space| space.total > 0)
        .min_by(|a, b| share(a).total_cmp(&share(b)))
}

/// The time that `--at` names, or else `now`.
fn moment(when: Option<&str>, now: Time, zone: &TimeZone) -> Result<Time, Failure> {
    let Some(when) = when else {
        return Ok(now);
    };
    if let Some(span) = when.trim().strip_prefix('+') {
        let span =
            parse_duration(span, Minutes::Ambiguous).map_err(|why| Failure::AtSpan(why.into()))?;
        return Ok(now.plus(span));
    }
    parse_time(when, zone)
        .and_then(Time::believed)
        .ok_or_else(|| Failure::AtTime { when: when.into() })
}
