//! `lapse apply`.

use std::path::Path;

use crate::cli::args::{ApplyArgs, Common, Order};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::formats::{Origin, SavedPlan};
use crate::cli::metrics::Metrics;
use crate::cli::session::Session;
use crate::cli::stored::Stored;
use crate::cli::sweep::Sweep;
use crate::cli::{Ending, select};
use crate::kinds::Inventory;
use crate::plan::Selection;

pub fn run(common: &Common, console: &Console, args: ApplyArgs) -> Ending {
    let path = args.metrics.clone().filter(|_| !args.confirm.dry_run);
    let has_metrics = path.is_some();
    let mut metrics = Metrics::start(console, path, &common.policy, false);
    let session = Session::open(common, console)
        .inspect_err(|failure| metrics.write_failure(failure.exit()))?;
    metrics.describe(&session);
    let note_failure = |failure: &Failure| metrics.write_failure(failure.exit());

    let selection =
        select::selection(&session.rulebook.policy, &args.select).inspect_err(note_failure)?;
    let mut selection = select::with_incident(selection, args.incident, has_metrics);
    let saved = match &args.plan {
        Some(path) => {
            Some(bind_saved_plan(&session, path, &mut selection).inspect_err(note_failure)?)
        }
        None => None,
    };
    let lock = (!args.confirm.dry_run).then(|| args.confirm.lock_timeout.unwrap_or_default());
    let mut sweep = Sweep::plan(&session, console, selection, lock, saved.as_ref())
        .inspect_err(note_failure)?;
    if args.interactive {
        sweep.let_pick(console).inspect_err(note_failure)?;
    }
    sweep.review.is_by_size = args.incident.sort == Order::Size;
    let exit = sweep
        .carry_out(console, args.confirm, || ())
        .unwrap_or_else(|failure| console.fail(&failure));
    metrics.write(exit, Some(sweep.planned()), sweep.report.as_ref());
    Ok(exit)
}

/// Loads a saved plan, and narrows `selection` to its deletions.
fn bind_saved_plan(
    session: &Session,
    path: &Path,
    selection: &mut Selection,
) -> Result<SavedPlan, Failure> {
    let mut saved = SavedPlan::load(path)?;
    let host = session.host(&mut Inventory::default())?;
    let origin = Origin::new(&session.sources, &session.rulebook.policy, &host);
    if let Ok(endpoint) = session.providers.docker.engine.endpoint() {
        saved.assume_engine(&endpoint.address);
    }
    saved
        .bind(&origin, selection)
        .map_err(|why| Failure::SavedPlan(why.into()))?;
    Ok(saved)
}
