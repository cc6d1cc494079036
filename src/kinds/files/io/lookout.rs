//! Reads the processes for the removals that run side by side, which share each reading.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::kinds::files::uses::Uses;
use crate::model::{FileId, Unknown};
use crate::os;

/// How long a survey counts as recent; longer where reading the processes would otherwise take over
/// a fifth of the time.
const RECENT: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Lookout(Mutex<Option<Arc<Survey>>>);

pub struct Survey {
    began: Instant,
    recent_until: Instant,
    pub uses: Result<Uses, Unknown>,
    watches: OnceLock<Result<Vec<(FileId, u32)>, Unknown>>,
}

impl Lookout {
    pub fn recent(&self) -> Arc<Survey> {
        self.one_that(|survey| Instant::now() < survey.recent_until)
    }

    /// One that sees whatever was in use at `moment`, and still is.
    pub fn begun_after(&self, moment: Instant) -> Arc<Survey> {
        self.one_that(|survey| survey.began > moment)
    }

    fn one_that(&self, will_do: impl Fn(&Survey) -> bool) -> Arc<Survey> {
        os::shares::away(|| {
            let mut latest = self.0.lock().expect("no holder panics");
            match latest.as_ref().filter(|survey| will_do(survey)) {
                Some(survey) => survey.clone(),
                None => latest.insert(Arc::new(Survey::take())).clone(),
            }
        })
    }
}

impl Survey {
    fn take() -> Self {
        let began = Instant::now();
        let uses = off_the_share(os::processes).map(|processes| Uses::new(&processes, |_| None));
        Self {
            began,
            recent_until: Instant::now() + RECENT.max(4 * began.elapsed()),
            uses,
            watches: OnceLock::new(),
        }
    }

    pub fn watches(&self) -> &Result<Vec<(FileId, u32)>, Unknown> {
        os::shares::away(|| self.watches.get_or_init(|| off_the_share(os::watches)))
    }
}

/// While a share's thread waits for parallel work, it takes on other removals. One of those would
/// then wait for the very survey that it has interrupted.
fn off_the_share<T: Send + 'static>(read: fn() -> T) -> T {
    let spawned = os::shares::is_on_a_shares_thread().then(|| thread::Builder::new().spawn(read));
    match spawned {
        Some(Ok(reader)) => reader.join().expect("no reader panics"),
        Some(Err(_)) | None => read(),
    }
}
