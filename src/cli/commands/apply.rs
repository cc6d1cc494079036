//! Show, ask, delete: `lapse apply`, and each other command that deletes.

use std::path::PathBuf;
use std::time::Duration;

use lapse::{Event, Lapse, Outcome, Selection, Sweep, Target, view};

use crate::cli::args::{ApplyArgs, Confirm, DestroyArgs};
use crate::cli::{Context, Ending, Exit, Failure, picker, prompt};

/// How many deletions are listed as they happen, without `-v`.
const LISTED: usize = 40;
/// Tools call `destroy` to tear down, so it waits for a running sweep instead of failing at once.
const DESTROY_WAIT: Duration = Duration::from_secs(60);

pub fn apply(context: &Context, args: ApplyArgs) -> Ending {
    let metrics = args.metrics.as_ref().filter(|_| !args.confirm.dry_run);
    let selection = Selection {
        saved_plan: args.plan,
        ..args
            .incident
            .with(args.select.selection(), metrics.is_some())
    };
    run(
        context,
        None,
        selection,
        args.confirm,
        args.interactive,
        metrics,
    )
}

pub fn destroy(context: &Context, mut args: DestroyArgs) -> Ending {
    if args.ids.is_empty() && args.filters.is_empty() && !args.all {
        let place = args
            .rule
            .map(|rule| format!(" after the rule, which here is `{rule}`"))
            .unwrap_or_default();
        return Err(Failure::usage(format_args!(
            "`destroy` needs an ID, --where or --all{place}"
        )));
    }
    let selection = Selection {
        target: if args.ids.is_empty() {
            Target::DestroyAll
        } else {
            Target::Destroy(args.ids)
        },
        only: args.rule.into_iter().chain(args.only).collect(),
        filters: args.filters,
        without_docker: args.without_docker,
        ignore_limits: args.ignore_limits,
        ignore_leases: args.ignore_leases,
        ..Selection::all()
    };
    args.confirm.lock_timeout.get_or_insert(DESTROY_WAIT);
    run(context, None, selection, args.confirm, false, None)
}

/// With no `lapse`, it goes by the command's policy.
pub fn run(
    context: &Context,
    lapse: Option<Lapse>,
    mut selection: Selection,
    confirm: Confirm,
    picks: bool,
    metrics: Option<&PathBuf>,
) -> Ending {
    let console = context.console;
    selection.dry_run = confirm.dry_run;
    selection.lock_timeout = confirm.lock_timeout.unwrap_or_default();
    let mut meter = context.meter(metrics, false)?;
    let lapse = &lapse.map_or_else(|| meter.open(&[]), Ok)?;
    context.signals.listen();
    let mut sweep = meter.unless_failed(context.looking(|| lapse.begin(&selection)))?;
    if picks && sweep.plan().summary().delete > 0 {
        meter.unless_failed(picker::pick(context, &mut sweep))?;
    }

    let round = Round {
        context,
        lapse,
        confirm,
    };
    // A refusal is reported only at the end, because the JSON document is printed either way.
    let first = round.run(&mut sweep);
    let later = round.run_later_ones(&mut sweep);
    let report = sweep.finish(|event| console.tell(event));
    if console.is_json() {
        console.json(&report);
    }
    let exit = match (first, later) {
        // Exit 1 promises that nothing was changed.
        (_, Err(failure)) => {
            console.error(format_args!(
                "the run stops short of its target: {}",
                failure.in_later_round()
            ));
            Exit::Incomplete
        }
        (Err(failure), Ok(())) => console.fail(&failure),
        (Ok(()), Ok(())) => Exit::complete_if(report.is_complete()),
    };
    meter.write(exit, Some(report.plan()));
    Ok(exit)
}

struct Round<'a> {
    context: &'a Context<'a>,
    lapse: &'a Lapse,
    confirm: Confirm,
}

impl Round<'_> {
    fn run_later_ones(&self, sweep: &mut Sweep) -> Result<(), Failure> {
        while self.context.looking(|| sweep.next_round())? {
            let news = "That is short of the target, although the deletions freed what was planned. Planning again.";
            self.context.console.say(news);
            self.run(sweep)?;
        }
        Ok(())
    }

    fn run(&self, sweep: &mut Sweep) -> Result<(), Failure> {
        let (console, plan) = (self.context.console, sweep.plan());
        console.show(&view::plan(plan, console.style));
        if console.style.verbose && !console.is_json() {
            console.show(&view::edits(self.lapse, plan)?);
        }
        let skipped = view::skipped(plan);
        if console.is_talkative() && (self.confirm.dry_run || !self.confirm.yes) {
            skipped
                .iter()
                .for_each(|line| console.print(&format!("{line}\n")));
        }
        plan.check()?;
        if self.confirm.dry_run {
            return Ok(());
        }

        let deletions = plan.summary().delete;
        if !self.confirm.yes && deletions > 0 {
            prompt::confirm(self.context, plan)?;
            sweep.look_again();
        }
        match deletions + skipped.len() {
            0 => Ok(sweep.apply(|event| console.tell(event))?),
            count => self.apply_aloud(sweep, count),
        }
    }

    fn apply_aloud(&self, sweep: &mut Sweep, count: usize) -> Result<(), Failure> {
        let (console, cancel) = (self.context.console, self.context.signals.cancel());
        let lists = console.is_talkative();
        // `clean` has shown its folders summed up, so their names would only push that off the screen.
        let most = if sweep.plan().is_of_cleaning() {
            0
        } else {
            LISTED
        };
        if lists && most > 0 {
            console.print("\n");
        }
        let bar = console.progress("Deleting", Some(count));
        let mut done = 0;
        sweep.apply(|event| {
            let Event::Settled(resource, outcome) = event else {
                return bar.suspend(|| console.tell(event));
            };
            bar.inc(1);
            done += usize::from(!matches!(outcome, Outcome::Failed(_)));
            let has_room = console.style.verbose || done <= most;
            let line = || view::outcome(resource, outcome) + "\n";
            match outcome {
                Outcome::Failed(_) => bar.suspend(|| console.aside(&line())),
                Outcome::Abandoned(_) if has_room || !cancel.is_cancelled() => {
                    bar.suspend(|| console.aside(&line()))
                }
                _ if lists && (has_room || matches!(outcome, Outcome::Skipped(_))) => {
                    bar.suspend(|| console.print(&line()))
                }
                _ if lists && most > 0 && done == most + 1 => bar.suspend(|| console.print("…\n")),
                _ => {}
            }
        })?;
        drop(bar);

        if lists {
            console.print("\n");
        }
        if !console.is_json() {
            console.print(&(view::applied(sweep.plan()).join("\n") + "\n"));
        }
        Ok(())
    }
}
