//! Ctrl-C, SIGTERM and SIGHUP: the first asks lapse to start nothing new, the second ends it at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use signal_hook::flag;

/// How often a wait checks for an interrupt.
pub const TICK: Duration = Duration::from_millis(25);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Set while there is nothing to finish, so that even the first signal ends lapse.
static IS_IDLE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn listen() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| register().expect("these signals can be handled"));
}

fn register() -> std::io::Result<()> {
    // A terminal that closes sends SIGHUP twice, so that is never the second signal.
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_shutdown(signal, 3, REQUESTED.clone())?;
    }
    let hangup = (!super::system::ignores_hangup()).then_some(SIGHUP);
    for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
        flag::register_conditional_shutdown(signal, 3, IS_IDLE.clone())?;
        flag::register(signal, REQUESTED.clone())?;
    }
    Ok(())
}

/// For a wait that cannot check for an interrupt, such as for a pipe's reader.
pub fn ending_at_once<T>(wait: impl FnOnce() -> T) -> T {
    IS_IDLE.store(true, Ordering::SeqCst);
    let result = wait();
    IS_IDLE.store(false, Ordering::SeqCst);
    result
}

/// Makes SIGUSR1 set the returned flag, instead of ending lapse.
pub fn listen_for_nudges() -> Arc<AtomicBool> {
    let nudged = Arc::new(AtomicBool::new(false));
    flag::register(signal_hook::consts::SIGUSR1, nudged.clone())
        .expect("this signal can be handled");
    nudged
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

/// Whether it slept for the whole span.
pub fn sleep(span: Duration) -> bool {
    let start = Instant::now();
    while let Some(left) = span.checked_sub(start.elapsed()).filter(|_| !requested()) {
        std::thread::sleep(left.min(TICK));
    }
    !requested()
}
