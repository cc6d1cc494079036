//! `lapse restore` and `lapse trash empty`.

use std::ffi::OsString;

use lapse::{ErrorKind, Lapse, Restored, Selection, Target, view};

use super::clean::{note_missing_policy, with_a_past};
use crate::cli::args::{Confirm, RestoreArgs};
use crate::cli::{Context, Ending, Exit, Failure};

pub fn run(context: &Context, args: &RestoreArgs) -> Ending {
    let all = with_a_past(context)?;
    context.signals.listen();
    let restore = |lapse: &Lapse, run: Option<&str>| {
        lapse.restore(args.name.as_deref(), run, args.to.as_deref())
    };
    let results = if args.last {
        of_last_run(&all, restore)
    } else {
        let is_elsewhere = |it: &Result<_, lapse::Error>| {
            it.as_ref()
                .is_err_and(|it| it.kind() == ErrorKind::NotFound)
        };
        let mut result = restore(&all[0], args.run.as_deref());
        if let Some(other) = all.get(1).filter(|_| is_elsewhere(&result)) {
            let of_other = restore(other, args.run.as_deref());
            result = if is_elsewhere(&of_other) {
                result
            } else {
                of_other
            };
        }
        result.map_err(Failure::from)
    };
    let results = results.inspect_err(|_| note_missing_policy(context))?;
    context
        .console
        .show(&view::restored(&results, context.console.style));
    Ok(
        match results.iter().filter(|it| it.result.is_ok()).count() {
            0 => Exit::Refused,
            restored => Exit::complete_if(restored == results.len()),
        },
    )
}

fn of_last_run(
    all: &[Lapse],
    restore: impl Fn(&Lapse, Option<&str>) -> Result<Vec<Restored>, lapse::Error>,
) -> Result<Vec<Restored>, Failure> {
    let mut runs = Vec::new();
    for lapse in all {
        runs.extend(lapse.last_run()?.map(|(at, run)| (at, run, lapse)));
    }
    let last = runs.into_iter().max_by_key(|(at, ..)| *at);
    let (_, run, lapse) = last.ok_or_else(|| Failure::usage("no run has deleted anything yet"))?;
    restore(lapse, Some(&run)).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Failure::usage(format_args!(
            "the last run, {run}, has nothing that can come back; `lapse trash list` shows what earlier ones have"
        )),
        _ => error.into(),
    })
}

pub fn empty_trash(
    context: &Context,
    name: Option<OsString>,
    ignore_limits: bool,
    confirm: Confirm,
) -> Ending {
    let mut all = with_a_past(context)?;
    let mut filled = Vec::new();
    for (place, lapse) in all.iter().enumerate() {
        filled.extend(lapse.has_in_trash(name.as_deref())?.then_some(place));
    }
    if filled.len() > 1 {
        context
            .console
            .aside("This is the policy's trash. Run this again for that of `lapse clean`.\n");
    }
    if filled.is_empty() {
        note_missing_policy(context);
    }
    let lapse = all.swap_remove(filled.first().copied().unwrap_or(0));
    let selection = Selection {
        target: Target::Trash(name),
        ignore_limits,
        ..Selection::all()
    };
    super::apply::run(context, Some(lapse), selection, confirm, false, None)
}
