//! `lapse watch`: a sweep at the start and after each pause, with the policy read anew each time.

use std::sync::atomic::Ordering;

use lapse::{Action, Event, Lapse, Outcome, Selection, ShownSizes, Sweep, Watcher, view};
use serde::Serialize;

use crate::cli::args::WatchArgs;
use crate::cli::context::Meter;
use crate::cli::{Context, Ending, Exit, Failure, signals};

struct Watch<'a> {
    context: &'a Context<'a>,
    selection: Selection,
}

pub fn run(context: &Context, args: &WatchArgs) -> Ending {
    let (console, cancel, nudged) = (context.console, context.signals.cancel(), signals::nudges());
    let selection = Selection {
        sizes: if args.metrics.is_some() {
            ShownSizes::Overdue
        } else {
            ShownSizes::Cheap
        },
        lock_timeout: args.lock_timeout.unwrap_or_default(),
        dry_run: args.dry_run,
        ..args.select.selection()
    };
    let watch = Watch { context, selection };
    let mut watcher = Watcher::new(args.every, args.on_low_space, &cancel);

    // A mistake at the start ends the command. Otherwise a service would look healthy and never sweep.
    context
        .meter(args.metrics.as_ref(), args.dry_run)
        .map(drop)?;
    watcher.before(&context.open(&[])?, &watch.selection)?;
    while !cancel.is_cancelled() {
        let swept = context
            .meter(args.metrics.as_ref(), args.dry_run)
            .and_then(|mut meter| {
                let lapse = meter.open(&[])?;
                watch.sweep(&lapse, &mut watcher, &meter)
            });
        match swept {
            Err(failure) if failure.is_interrupt() => return Ok(Exit::Incomplete),
            Err(failure) => watch.refuse(&failure),
            Ok(()) => {}
        }
        console.begin_sweep();
        watcher
            .wait(|| nudged.swap(false, Ordering::SeqCst))
            .inspect(|warning| console.warn(warning));
    }
    Ok(Exit::Done)
}

impl Watch<'_> {
    fn sweep(&self, lapse: &Lapse, watcher: &mut Watcher, meter: &Meter) -> Result<(), Failure> {
        let console = self.context.console;
        let mut sweep = meter.unless_failed(self.context.looking(|| {
            watcher
                .before(lapse, &self.selection)?
                .inspect(|warning| console.warn(warning));
            lapse.begin(&self.selection)
        }))?;
        for resource in sweep
            .plan()
            .resources()
            .filter(|it| it.action() == Action::Unknown)
        {
            self.emit("unknown", resource, &view::unknown(resource));
        }

        if let Err(failure) = self.round(&mut sweep) {
            watcher.after(sweep.plan());
            meter.write(Exit::Refused, Some(sweep.plan()));
            return Err(failure);
        }
        let later = self.later_rounds(&mut sweep);
        if let Err(failure) = later.as_ref().map_err(Failure::in_later_round) {
            console.error(failure);
        }
        let report = sweep.finish(|event| console.tell(event));
        watcher.after(report.plan());

        let exit = console.judge(Exit::complete_if(later.is_ok() && report.is_complete()));
        meter.write(exit, Some(report.plan()));
        console.line(&view::sweep(report.plan(), exit as u8, console.style));
        let is_left_undone =
            |it: lapse::Resource| matches!(it.outcome(), Some(Outcome::Abandoned(_)));
        if self.context.signals.cancel().is_cancelled()
            && report.plan().resources().any(is_left_undone)
        {
            return Err(Failure::Interrupted);
        }
        Ok(())
    }

    fn later_rounds(&self, sweep: &mut Sweep) -> Result<(), Failure> {
        while sweep.next_round()? {
            self.round(sweep)?;
        }
        Ok(())
    }

    fn round(&self, sweep: &mut Sweep) -> Result<(), Failure> {
        let console = self.context.console;
        sweep
            .plan()
            .warnings()
            .iter()
            .for_each(|warning| console.warn(warning));
        Ok(sweep.apply(|event| self.hear(event))?)
    }

    fn hear(&self, event: Event) {
        let console = self.context.console;
        match event {
            Event::Settled(_, Outcome::Spared) => {}
            Event::Settled(resource, outcome @ Outcome::Skipped(_)) => {
                console.aside(&(view::outcome(resource, outcome) + "\n"))
            }
            Event::Settled(resource, outcome) if !outcome.is_done() => {
                self.emit("failed", resource, &view::outcome(resource, outcome))
            }
            Event::Settled(..) if console.style.quiet && !console.is_json() => {}
            Event::Settled(resource, outcome) => {
                self.emit(outcome.word(), resource, &view::outcome(resource, outcome))
            }
            Event::HookFailed(resource, _) => {
                self.emit("hook-failed", resource, &event.to_string())
            }
            _ => console.tell(event),
        }
    }

    fn refuse(&self, failure: &Failure) {
        self.context.console.fail(failure);
        self.emit(
            "refused",
            serde_json::json!({ "detail": failure.to_string() }),
            "This apply is skipped.",
        );
    }

    fn emit(&self, event: &'static str, fields: impl Serialize, words: &str) {
        let console = self.context.console;
        console.line(&view::event(event, fields, words, console.style));
    }
}
