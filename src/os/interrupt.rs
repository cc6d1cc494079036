//! Ctrl-C and SIGTERM: the first asks lapse to start nothing new, the second ends it at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

/// How often a wait checks for an interrupt.
pub const TICK: Duration = Duration::from_millis(25);

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn listen() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_shutdown(signal, 3, REQUESTED.clone())
                .and_then(|_| signal_hook::flag::register(signal, REQUESTED.clone()))
                .expect("both signals can be handled");
        }
    });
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
