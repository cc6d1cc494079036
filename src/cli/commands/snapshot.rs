//! `lapse snapshot`, and the file that it writes.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::*;
use crate::cli::stored::Stored;
use crate::model::*;
use crate::policy::Surroundings;
use crate::providers::system::now;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    pub host: String,
    pub at: Time,
    zone: Option<String>,
    offset_seconds: i32,
    folder: Text,
    home: Option<String>,
    /// Of the environment, only what the policy names.
    env: BTreeMap<String, String>,
    overrides: BTreeMap<String, String>,
    pub readings: Inventory,
}

impl Stored for Snapshot {
    const WHAT: &str = "snapshot";
    const FORMAT: &str = "lapse-snapshot";
    const VERSION: u64 = 1;
}

impl Snapshot {
    /// The host's own, but for the `--var` flags of this run, and environment variables that the host never read.
    pub fn surroundings(&self, here: Surroundings) -> Surroundings {
        Surroundings {
            folder: self.folder.clone(),
            home: self.home.clone(),
            env: here.env.into_iter().chain(self.env.clone()).collect(),
            overrides: self.overrides.clone().into_iter().chain(here.overrides).collect(),
        }
    }

    /// Where its zone is not known here, its offset will do.
    pub fn zone(&self) -> TimeZone {
        let named = self.zone.as_deref().and_then(|name| TimeZone::get(name).ok());
        named.unwrap_or_else(|| TimeZone::fixed(Offset::from_seconds(self.offset_seconds).unwrap_or(Offset::UTC)))
    }
}

pub fn run(common: &Common, console: &Console, out: &Path) -> Ending {
    let session = Session::open(common)?;
    let (at, zone, spinner) = (now(), TimeZone::system(), console.progress("Looking", None));
    let (mut readings, plan) = session.observer().survey(&session.policy, at, &zone)?;
    drop(spinner);
    let named = session
        .policy
        .variables
        .iter()
        .filter_map(|(name, value)| Some((name.strip_prefix("env.")?.to_owned(), value.clone())));
    let snapshot = Snapshot {
        host: session.host(&mut readings)?.name,
        at,
        zone: zone.iana_name().map(Into::into),
        offset_seconds: zone.to_offset(at.timestamp()).seconds(),
        env: named.collect(),
        folder: session.surroundings.folder,
        home: session.surroundings.home,
        overrides: session.surroundings.overrides,
        readings,
    };
    snapshot.save(out)?;
    console.report_doubts(&plan);
    console.say(format_args!(
        "Saved {} on {} to {}.",
        counted(plan.listed().count(), "resource"),
        snapshot.host,
        out.display()
    ));
    Ok(Exit::complete_if(plan.summary().unknown == 0))
}
