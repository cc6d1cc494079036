//! A progress bar that keeps moving while lapse waits, and leaves the terminal clean when it is
//! dropped.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};

const TICK: Duration = Duration::from_millis(120);

pub struct Progress {
    bar: ProgressBar,
    /// Without one, the bar is drawn only when it advances.
    ticker: Option<Ticker>,
}

/// Takes the place of indicatif's steady tick, which panics if the system refuses it a thread.
struct Ticker {
    /// Dropping this ends the thread.
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Progress {
    pub fn hidden() -> Self {
        Self {
            bar: ProgressBar::hidden(),
            ticker: None,
        }
    }

    /// A bar of `length` steps on stderr, or a spinner if there is no length.
    pub fn start(message: &'static str, length: Option<usize>) -> Self {
        let (bar, template) = match length {
            Some(length) => (
                ProgressBar::new(length as u64),
                "{spinner} {msg} [{bar:30}] {pos}/{len} {elapsed}",
            ),
            None => (ProgressBar::no_length(), "{spinner} {msg} {elapsed}"),
        };
        let style = ProgressStyle::with_template(template).expect("a valid template");
        Self::drawn(bar, style.progress_chars("=> "), message)
    }

    pub fn counting(message: &'static str, count: Arc<AtomicU64>) -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg} {count} entries {elapsed}")
            .expect("a valid template");
        let write = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let _ = write!(out, "{}", HumanCount(count.load(Ordering::Relaxed)));
        };
        Self::drawn(
            ProgressBar::no_length(),
            style.with_key("count", write),
            message,
        )
    }

    fn drawn(bar: ProgressBar, style: ProgressStyle, message: &'static str) -> Self {
        let bar = bar.with_style(style).with_message(message);
        bar.tick();
        let ticker = Ticker::start(bar.clone()).ok();
        Self { bar, ticker }
    }

    pub fn inc(&self, steps: u64) {
        self.bar.inc(steps);
    }

    /// Hides the bar while `print` runs.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        // Wait for the ticker, so that a late tick cannot erase what is printed next.
        if let Some(Ticker { stop, thread }) = self.ticker.take() {
            drop(stop);
            let _ = thread.join();
        }
        self.bar.finish_and_clear();
    }
}

impl Ticker {
    fn start(bar: ProgressBar) -> std::io::Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                bar.tick();
            }
        })?;
        Ok(Self { stop, thread })
    }
}
