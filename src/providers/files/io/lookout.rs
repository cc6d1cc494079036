//! Reads the processes for the removals that run side by side, which share each reading.

use crate::os::System;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::model::{FileId, Unknown};
use crate::os;
use crate::providers::files::uses::Uses;

/// How long a survey counts as recent; longer where reading the processes would otherwise take over
/// a fifth of the time.
const RECENT: Duration = Duration::from_millis(250);

pub struct Lookout {
    system: System,
    latest: Mutex<Option<Arc<Survey>>>,
}

pub struct Survey {
    system: System,
    began: Instant,
    recent_until: Instant,
    pub uses: Result<Uses, Unknown>,
    watches: OnceLock<Result<Vec<(FileId, u32)>, Unknown>>,
}

impl Lookout {
    pub fn new(system: &System) -> Self {
        Self {
            system: system.clone(),
            latest: Mutex::default(),
        }
    }
    pub fn recent(&self) -> Arc<Survey> {
        self.one_that(|survey| Instant::now() < survey.recent_until)
    }

    /// One that sees whatever was in use at `moment`, and still is.
    pub fn begun_after(&self, moment: Instant) -> Arc<Survey> {
        self.one_that(|survey| survey.began > moment)
    }

    fn one_that(&self, will_do: impl Fn(&Survey) -> bool) -> Arc<Survey> {
        os::shares::away(|| {
            let mut latest = self.latest.lock().expect("no holder panics");
            match latest.as_ref().filter(|survey| will_do(survey)) {
                Some(survey) => survey.clone(),
                None => latest.insert(Arc::new(Survey::take(&self.system))).clone(),
            }
        })
    }
}

impl Survey {
    fn take(system: &System) -> Self {
        let began = Instant::now();
        let uses =
            off_the_share(system, os::processes).map(|processes| Uses::new(&processes, |_| None));
        Self {
            system: system.clone(),
            began,
            recent_until: Instant::now() + RECENT.max(4 * began.elapsed()),
            uses,
            watches: OnceLock::new(),
        }
    }

    pub fn watches(&self) -> &Result<Vec<(FileId, u32)>, Unknown> {
        os::shares::away(|| {
            self.watches
                .get_or_init(|| off_the_share(&self.system, os::watches))
        })
    }
}

/// While a share's thread waits for parallel work, it takes on other removals. One of those would
/// then wait for the very survey that it has interrupted.
fn off_the_share<T: Send + 'static>(system: &System, read: fn(&System) -> T) -> T {
    let own = system.clone();
    let spawned = os::shares::is_on_a_shares_thread()
        .then(|| thread::Builder::new().spawn(move || read(&own)));
    match spawned {
        Some(Ok(reader)) => reader.join().expect("no reader panics"),
        Some(Err(_)) | None => read(system),
    }
}
