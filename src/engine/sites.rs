//! The hosts that `plan`, `why` and `status` look at: this one, or those of snapshots.

use crate::Error;
use crate::ErrorKind;
use crate::Lapse;
use crate::engine::observe::Way;
use crate::engine::session::Session;
use crate::formats::Snapshot;
use crate::formats::Stored;
use crate::model::plainly;
use crate::os::System;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::engine::observe::Observer;
use crate::model::{Doubt, HashSet, Plan, Reading, Space, Text, Time, Warning, WarningCode};
use crate::os::now;
use crate::plan::Selection;
use crate::policy::{Minutes, Surroundings, parse_duration, parse_time};
use crate::providers::{Inventory, Planned, Rulebook, docker, files};
use crate::render::{HostFacts, HostPlan};

pub struct Sites<'a> {
    lapse: &'a Lapse,
    at: Option<&'a str>,
    /// Each with whether it was found in a folder.
    snapshots: Vec<(PathBuf, bool)>,
}

/// What a plan needs of one host.
pub struct Site<'a> {
    /// Set for a snapshot.
    pub facts: Option<HostFacts>,
    /// Set for this host.
    pub session: Option<&'a Session<'a>>,
    /// The machine that lapse runs on.
    pub system: &'a System,
    pub observer: Observer<'a>,
    pub surroundings: &'a Surroundings,
    pub rulebook: Arc<Rulebook>,
    pub inventory: Inventory,
    at: Time,
    zone: TimeZone,
    warning: Option<Warning>,
}

impl Site<'_> {
    pub fn plan(&mut self, selection: &Selection) -> Result<Planned, Error> {
        let mut planned = self.observer.plan(
            &self.rulebook,
            &mut self.inventory,
            selection,
            self.at,
            &self.zone,
        )?;
        planned.plan.warnings.extend(self.warning.take());
        planned
            .plan
            .warnings
            .retain(|it| self.rulebook.policy.gives(it));
        Ok(planned)
    }

    /// Plans another policy on the same readings.
    pub fn plan_other(
        &mut self,
        rulebook: &Rulebook,
        selection: &Selection,
    ) -> Result<Plan, Error> {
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
    pub fn new(lapse: &'a Lapse, at: Option<&'a str>) -> Result<Self, Error> {
        let mut snapshots = Vec::new();
        for path in &lapse.setup.snapshots {
            if path.is_dir() {
                snapshots.extend(snapshots_in(path)?.into_iter().map(|path| (path, true)));
            } else {
                snapshots.push((path.clone(), false));
            }
        }
        Ok(Self {
            lapse,
            at,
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
        &self,
        observer: Way,
        mut visit: impl FnMut(Result<Site, HostPlan>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let setup = &self.lapse.setup;
        let here = setup.surroundings();
        if let Some(rulebook) = &self.lapse.rulebook {
            let session = Session::load(setup, rulebook)?;
            let observer = observer(&session.world);
            if !matches!(observer, Observer::Light(_)) {
                session.check_engine()?;
            }
            return visit(Ok(Site {
                facts: None,
                session: Some(&session),
                system: &session.world.local,
                observer,
                surroundings: &here,
                rulebook: rulebook.clone(),
                inventory: Inventory::default(),
                at: moment(self.at, now(), &setup.zone)?,
                zone: setup.zone.clone(),
                warning: None,
            }));
        }

        let system = &setup.system(None);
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
                Err(error) => return Err(error),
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
            let mut rulebook = setup.parse(&surroundings)?;
            snapshot.restore_digest(&mut rulebook.policy);
            let zone = snapshot.zone();
            let age = Some(now().since(snapshot.at));
            visit(Ok(Site {
                facts: Some(HostFacts {
                    name: snapshot.host,
                    age,
                    fullest: fullest(&snapshot.readings),
                }),
                session: None,
                system,
                observer: Observer::Snapshot(&setup.cancel),
                surroundings: &surroundings,
                rulebook: rulebook.into(),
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
fn snapshots_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let unreadable = |error| {
        Error::io(format_args!(
            "cannot read the folder {} ({})",
            folder.display(),
            plainly(error)
        ))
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
        return Err(ErrorKind::NotFound.says(format_args!(
            "the folder {} holds no *.json file; write one with `lapse snapshot --out`",
            folder.display()
        )));
    }
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}

fn fullest(readings: &Inventory) -> Option<Space> {
    let of_paths = files::known(readings).filter_map(|(_, answer)| {
        let files::Answer::Space(space) = answer else {
            return None;
        };
        Some(*space)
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
fn moment(when: Option<&str>, now: Time, zone: &TimeZone) -> Result<Time, Error> {
    let Some(when) = when else {
        return Ok(now);
    };
    if let Some(span) = when.trim().strip_prefix('+') {
        let span = parse_duration(span, Minutes::Ambiguous)
            .map_err(|why| Error::usage(format_args!("--at: {why}")))?;
        return Ok(now.plus(span));
    }
    parse_time(when, zone)
        .and_then(Time::believed)
        .ok_or_else(|| {
            Error::usage(format_args!(
                "--at: `{when}` is not a time; write one such as 2030-01-31, or a span such as +30d"
            ))
        })
}
