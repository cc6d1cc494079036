//! `lapse apply`.

use std::path::Path;

use crate::cli::args::{ApplyArgs, Common};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::formats::{Origin, SavedPlan};
use crate::cli::session::Session;
use crate::cli::stored::Stored;
use crate::cli::sweep::Sweep;
use crate::cli::{Ending, Exit, metrics, select};
use crate::kinds::Inventory;
use crate::os::now;
use crate::plan::Selection;

pub fn run(common: &Common, console: &Console, args: ApplyArgs) -> Ending {
    let started = now();
    let write_metrics = |label: &str, exit: Exit, sweep: Option<&Sweep>| {
        if let Some(path) = &args.metrics
            && !args.confirm.dry_run
        {
            metrics::write(console, path, label, started, exit, sweep);
        }
    };
    // A policy that does not load has no name, so its path labels the metrics.
    let session = Session::open(common).inspect_err(|failure| {
        let label = select::resolve_path(common.policy.as_os_str()).to_string();
        write_metrics(&label, failure.exit(), None);
    })?;
    let label = session.label();
    let note_failure = |failure: &Failure| write_metrics(&label, failure.exit(), None);

    let mut selection =
        select::selection(&session.rulebook.policy, &args.select).inspect_err(note_failure)?;
    let saved = match &args.plan {
        Some(path) => {
            Some(bind_saved_plan(&session, path, &mut selection).inspect_err(note_failure)?)
        }
        None => None,
    };
    let lock = (!args.confirm.dry_run).then(|| args.confirm.lock_timeout.unwrap_or_default());
    let mut sweep = Sweep::plan(&session, console, &selection, lock, saved.as_ref())
        .inspect_err(note_failure)?;
    let exit = sweep
        .carry_out(console, args.confirm, || ())
        .unwrap_or_else(|failure| console.fail(&failure));
    write_metrics(&label, exit, Some(&sweep));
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
