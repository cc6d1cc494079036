//! Ctrl-C, SIGTERM and SIGHUP: the first asks lapse to start nothing new, the second ends it at once.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Once};

use lapse::Cancel;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::flag;

pub struct Signals {
    requested: Arc<AtomicBool>,
    is_listening: Once,
}

impl Signals {
    /// Until [`Self::listen`], a signal ends lapse as it would any program.
    pub fn new() -> Self {
        Self {
            requested: Arc::default(),
            is_listening: Once::new(),
        }
    }

    pub fn cancel(&self) -> Cancel {
        self.requested.clone().into()
    }

    pub fn listen(&self) {
        self.is_listening
            .call_once(|| self.register().expect("these signals can be handled"));
    }

    fn register(&self) -> std::io::Result<()> {
        // A terminal that closes sends SIGHUP twice, so that is never the second signal.
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, 3, self.requested.clone())?;
        }
        for signal in [SIGINT, SIGTERM]
            .into_iter()
            .chain((!ignores_hangup()).then_some(SIGHUP))
        {
            flag::register(signal, self.requested.clone())?;
        }
        Ok(())
    }
}

/// Makes SIGUSR1 set the returned flag, instead of ending lapse.
pub fn nudges() -> Arc<AtomicBool> {
    let nudged = Arc::default();
    flag::register(SIGUSR1, Arc::clone(&nudged)).expect("this signal can be handled");
    nudged
}

/// Whether lapse was started as `nohup` does it.
#[cfg(all(target_os = "linux", not(feature = "portable")))]
fn ignores_hangup() -> bool {
    let status = std::fs::read("/proc/self/status").unwrap_or_default();
    String::from_utf8_lossy(&status)
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())
        .is_some_and(|ignored| ignored & (1 << (SIGHUP - 1)) != 0)
}

/// Whether lapse was started as `nohup` does it. A child inherits that, and so survives the signal.
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
fn ignores_hangup() -> bool {
    let shell = std::process::Command::new("/bin/sh")
        .args(["-c", "kill -HUP $$"])
        .output();
    shell.is_ok_and(|shell| shell.status.success())
}
