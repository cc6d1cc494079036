//! Lock, plan, show, ask, delete: the steps that `apply`, `destroy` and `watch` share.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::args::Confirm;
use super::console::Console;
use super::formats::SavedPlan;
use super::session::Session;
use super::{Exit, Failure, edits, prompt};
use crate::apply::{Readings, Run};
use crate::kinds::files::readings::Aside;
use crate::kinds::{Inventory, Planned, Tickets, files};
use crate::model::{Event, Outcome, Plan, Report, Summary, Warning, WarningCode, plainly};
use crate::os::interrupt;
use crate::plan::Selection;
use crate::render::{HostPlan, Review, json, progress};
use crate::state::Lock;

/// How many deletions are listed as they happen, without `-v`.
const LISTED: usize = 40;

/// A plan that may be applied, with the lock that keeps other applies out meanwhile.
pub struct Sweep<'a> {
    session: &'a Session,
    selection: &'a Selection,
    pub review: Review,
    pub summary: Summary,
    pub report: Option<Report>,
    tickets: Tickets,
    readings: Option<Readings>,
    /// The deletions of a saved plan that the fresh plan no longer has.
    skipped: Vec<(usize, Outcome)>,
    _lock: Option<Lock>,
}

pub fn guard(review: &Review) -> Result<(), Failure> {
    match review.refusal() {
        Some(reason) => Err(Failure::Guard {
            reason: reason.to_string(),
        }),
        None => Ok(()),
    }
}

/// Puts back a folder that an interrupted run had set aside, and says what came of that.
fn bring_back(session: &Session, aside: &Aside) -> Warning {
    let origin = &aside.origin;
    WarningCode::SetAside.says(
        match files::io::put_back(aside, &session.providers.local.touched) {
            Ok(()) => format!(
                "an interrupted apply had set {origin} aside; it was put back and judged anew"
            ),
            Err(error) => format!("cannot put {origin} back ({})", plainly(error)),
        },
    )
}

impl<'a> Sweep<'a> {
    /// Waits up to `lock` for the apply lock; a dry run passes `None` and changes nothing.
    pub fn plan(
        session: &'a Session,
        console: &Console,
        selection: &'a Selection,
        lock: Option<Duration>,
        saved: Option<&SavedPlan>,
    ) -> Result<Self, Failure> {
        let lock = lock.map(|wait| session.lock(wait)).transpose()?;
        let plan_now = || {
            let mut inventory = Inventory::default();
            let taken = session.providers.local.clock.stopwatch();
            let planned = session.plan(console, session.observer(), &mut inventory, selection)?;
            Ok::<_, Failure>((planned, inventory, taken))
        };
        let mut first = plan_now()?;
        let mut put_back = Vec::new();
        // Only a search finds what a crash has left aside, so that costs a plan of its own.
        if lock.is_some() && !first.0.abandoned.is_empty() {
            put_back.extend(
                first
                    .0
                    .abandoned
                    .iter()
                    .map(|aside| bring_back(session, aside)),
            );
            first = plan_now()?;
        }
        let (
            Planned {
                mut plan, tickets, ..
            },
            mut inventory,
            taken,
        ) = first;
        plan.warnings.extend(put_back);
        let skipped = saved
            .map(|saved| saved.skipped(&mut plan))
            .unwrap_or_default();
        if lock.is_some() {
            let warnings = session.observer().settle(&mut inventory, |asker| {
                session.providers.remember(asker, plan.at)
            })?;
            plan.warnings.extend(warnings);
        }
        let review = Review {
            hosts: vec![HostPlan::alone(plan)],
            ..Review::default()
        };
        Ok(Self {
            session,
            selection,
            summary: review.summary(),
            review,
            report: None,
            tickets,
            readings: Some(Readings {
                inventory,
                taken: Some(taken),
            }),
            skipped,
            _lock: lock,
        })
    }

    pub fn planned(&self) -> &Plan {
        &self.review.hosts[0].plan
    }

    pub fn execute(&mut self, console: &Console, observe: &mut dyn FnMut(&Plan, Event)) {
        let Some(readings) = self.readings.take() else {
            return;
        };
        let plan = &self.review.hosts[0].plan;
        for (index, outcome) in &self.skipped {
            observe(plan, Event::Settled(*index, outcome));
        }
        let Session {
            rulebook,
            providers,
            ..
        } = self.session;
        let zone = &TimeZone::system();
        let run = Run {
            rulebook,
            providers,
            selection: self.selection,
            zone,
            plan,
            tickets: &self.tickets,
        };
        let (mut report, warning) = run.execute(readings, &mut |event| observe(plan, event));
        for (index, outcome) in self.skipped.drain(..) {
            report.outcomes[index] = Some(outcome);
        }
        if let Some(warning) = warning {
            console.warn(&warning);
            self.review.hosts[0].plan.warnings.push(warning);
        }
        self.report = Some(report);
    }

    /// Shows the plan, asks, and deletes. `confirmed` runs just before the first deletion.
    pub fn carry_out(
        &mut self,
        console: &Console,
        confirm: Confirm,
        confirmed: impl FnOnce(),
    ) -> Result<Exit, Failure> {
        console.show(&self.review);
        if console.verbose && !console.is_json() {
            edits::show(console, self.planned(), &self.tickets);
        }
        if !console.is_json() && !console.quiet && (confirm.dry_run || !confirm.yes) {
            for (index, outcome) in &self.skipped {
                console
                    .print(&(progress::outcome(&self.planned().resources[*index], outcome) + "\n"));
            }
        }
        // A refusal is returned only at the end, because the JSON document is printed either way.
        let mut agreed = guard(&self.review);
        if agreed.is_ok() && !confirm.dry_run {
            agreed = self.ask(console, confirm.yes);
        }
        if agreed.is_ok() && !confirm.dry_run {
            confirmed();
            if self.summary.delete > 0 || !self.skipped.is_empty() {
                self.execute_aloud(console);
            }
        }
        if console.is_json() {
            console.json(&json::document(&self.review, self.report.as_ref()));
        }
        agreed.map(|()| self.exit())
    }

    fn ask(&mut self, console: &Console, yes: bool) -> Result<(), Failure> {
        if yes || self.summary.delete == 0 {
            return Ok(());
        }
        // The answer may take any time, so the readings no longer count as fresh.
        if let Some(readings) = &mut self.readings {
            readings.taken = None;
        }
        prompt::confirm(console, &self.review)
    }

    fn execute_aloud(&mut self, console: &Console) {
        let lists = !console.quiet && !console.is_json();
        let bar = console.progress("Deleting", Some(self.summary.delete + self.skipped.len()));
        let mut done = 0;
        if lists {
            bar.suspend(|| console.print("\n"));
        }
        self.execute(console, &mut |plan, event| match event {
            Event::HookFailed(index, why) => bar.suspend(|| {
                console.error(format_args!(
                    "{} is gone, but {why}",
                    plan.resources[index].name
                ))
            }),
            Event::Settled(index, outcome) => {
                bar.inc(1);
                if !matches!(outcome, Outcome::Failed(_)) {
                    done += 1;
                }
                let has_room = console.verbose || done <= LISTED;
                let line = || progress::outcome(&plan.resources[index], outcome) + "\n";
                match outcome {
                    Outcome::Failed(_) => bar.suspend(|| console.aside(&line())),
                    Outcome::Abandoned(_) if has_room || !interrupt::requested() => {
                        bar.suspend(|| console.aside(&line()))
                    }
                    _ if lists && (has_room || matches!(outcome, Outcome::Skipped(_))) => {
                        bar.suspend(|| console.print(&line()))
                    }
                    _ if lists && done == LISTED + 1 => bar.suspend(|| console.print("…\n")),
                    _ => {}
                }
            }
        });
        drop(bar);
        if lists {
            console.print("\n");
        }
        if let Some(report) = &self.report
            && !console.is_json()
        {
            console.print(&(progress::summary(self.planned(), report) + "\n"));
        }
    }

    pub fn exit(&self) -> Exit {
        // `destroy` is asked for particular things, so it is incomplete while any of them stays.
        let resists = self.selection.destroy.is_some() && self.leaves_something();
        let is_carried_out = self.report.as_ref().is_none_or(Report::is_complete);
        Exit::complete_if(self.summary.unknown == 0 && !resists && is_carried_out)
    }

    /// Whether a resource is held, or its deletion was skipped.
    fn leaves_something(&self) -> bool {
        self.planned()
            .listed()
            .any(|(_, resource)| resource.is_held())
            || self
                .report
                .as_ref()
                .is_some_and(|report| report.count("skipped") > 0)
    }
}
