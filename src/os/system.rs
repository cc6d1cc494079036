//! This machine, as one run sees it.
//!
//! All that a program would keep in globals is here instead: the environment, the switch that
//! cancels, the threads, and which mounts hang. So two runs in one process share nothing.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::shares::Shares;
use super::threads::Threads;
use super::turns::Turns;
use super::{Cancel, Environment};
use crate::model::HashMap;

#[derive(Clone)]
pub struct System(Arc<Parts>);

pub struct Parts {
    pub env: Arc<Environment>,
    pub cancel: Cancel,
    /// The folder that a person has asked `lapse clean` to clean. The shell that they asked from may work in it,
    /// and holds nothing by that.
    pub cleaned_folder: OnceLock<crate::model::Text>,
    pub(super) shares: Shares,
    pub(super) commands: Turns,
    pub(super) own_commands: super::own_commands::OwnCommands,
    #[allow(dead_code, reason = "only the portable back end keeps anything")]
    pub(super) backend: super::backend::Memory,
    threads: OnceLock<Threads>,
    own_process: OnceLock<(u32, u64)>,
    devices: Mutex<HashMap<u64, Arc<Mutex<()>>>>,
}

impl System {
    /// Contacts no mount. One that gives no answer for `mount_timeout` is given up.
    pub fn new(env: Arc<Environment>, cancel: Cancel, mount_timeout: Duration) -> Self {
        let system = Self(Arc::new(Parts {
            env,
            cancel,
            cleaned_folder: OnceLock::new(),
            shares: Shares::default(),
            commands: Turns::for_commands(),
            own_commands: Default::default(),
            backend: Default::default(),
            threads: OnceLock::new(),
            own_process: OnceLock::new(),
            devices: Mutex::default(),
        }));
        super::shares::discover(&system, mount_timeout);
        system
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    /// This process's pid, and its start in clock ticks.
    pub fn own_process(&self) -> (u32, u64) {
        *self
            .own_process
            .get_or_init(|| super::backend::own_pid_and_ticks(self))
    }

    fn threads(&self) -> &Threads {
        self.threads.get_or_init(|| Threads::start(&self.env))
    }

    /// Does work that uses rayon, on this run's threads. Work on a share stays on that share's.
    pub fn parallel<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if super::shares::is_on_a_shares_thread() {
            work()
        } else {
            self.threads().install(work)
        }
    }

    /// If not, only the thread that first called [`Self::parallel`] may call it again.
    pub fn has_threads(&self) -> bool {
        self.threads().are_own
    }

    /// Does a short step that no other such step on this device may overlap. Each device has its own
    /// turns, since one may hang.
    pub fn alone_on<T>(&self, device: u64, step: impl FnOnce() -> T) -> T {
        let turns = self
            .devices
            .lock()
            .expect("no holder panics")
            .entry(device)
            .or_default()
            .clone();
        let _turn = turns.lock();
        step()
    }
}

impl Deref for System {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
