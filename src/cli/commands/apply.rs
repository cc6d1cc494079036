//! `lapse apply`.

use super::*;
use crate::cli::args::ApplyArgs;
use crate::cli::metrics;
use crate::cli::saved_plan::{Origin, SavedPlan};
use crate::cli::stored::Stored;
use crate::cli::sweep::Sweep;
use crate::model::Inventory;
use crate::providers::system::now;

pub fn run(common: &Common, console: &Console, args: ApplyArgs) -> Ending {
    let (started, mut label) = (now(), select::resolve_path(common.policy.as_os_str()).to_string());
    let metrics = args.metrics.as_deref().filter(|_| !args.confirm.dry_run);
    let planned = (|| {
        let session = Session::open(common)?;
        label = session.label();
        let mut selection = select::selection(&session.policy, &args.select)?;
        let saved = args.plan.as_deref().map(SavedPlan::load).transpose()?;
        if let Some(saved) = &saved {
            saved.bind(
                &Origin::new(&session.sources, &session.policy, &session.host(&mut Inventory::default())?),
                &mut selection,
            )?;
        }
        let lock = (!args.confirm.dry_run).then(|| args.confirm.lock_timeout.unwrap_or_default());
        let mut sweep = Sweep::plan(&session, console, &selection, lock, saved.as_ref())?;
        let exit = sweep.carry_out(console, args.confirm, || ()).unwrap_or_else(|failure| console.fail(&failure));
        metrics.inspect(|path| metrics::write(console, path, &label, started, exit, Some(&sweep)));
        Ok(exit)
    })();
    if let (Err(failure), Some(path)) = (&planned, metrics) {
        metrics::write(console, path, &label, started, Failure::exit(failure), None);
    }
    planned
}
