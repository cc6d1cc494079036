//! Writes `--metrics`, whether or not the run got as far as a plan.

use std::path::Path;

use super::console::Console;
use super::sweep::Sweep;
use super::{Exit, stored};
use crate::model::Time;
use crate::os::now;
use crate::render;

pub fn write(
    console: &Console,
    path: &Path,
    policy: &str,
    started: Time,
    exit: Exit,
    sweep: Option<&Sweep>,
) {
    // A first run has no earlier file.
    let previous = std::fs::read_to_string(path).unwrap_or_default();
    let plan = sweep.map(Sweep::planned);
    let report = sweep.and_then(|sweep| sweep.report.as_ref());
    let run = render::metrics::Run {
        policy,
        started,
        ended: now(),
        exit_code: exit as u8,
        plan,
        report,
        previous: &previous,
    };
    if let Err(why) = stored::replace(path, &render::metrics::metrics(&run), 0o644) {
        console.warn(why);
    }
}
