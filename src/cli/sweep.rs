//! Lock, plan, show, ask, delete: the course that `apply`, `destroy` and `watch` share.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use super::args::Confirm;
use super::console::Console;
use super::saved_plan::SavedPlan;
use super::session::Session;
use super::{Exit, Failure, edits, prompt};
use crate::apply::{Readings, Run};
use crate::model::*;
use crate::plan::Selection;
use crate::providers::system::interrupt;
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
    readings: Option<Readings>,
    /// What a saved plan has and this one does not.
    skipped: Vec<(usize, Outcome)>,
    _lock: Option<Lock>,
}

pub fn guard(review: &Review) -> Result<(), Failure> {
    review.refusal().map_or(Ok(()), |why| Err(format!("refused: {why}").into()))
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
        let (mut inventory, taken) = (Inventory::default(), Instant::now());
        let mut plan = session.plan(console, session.observer(), &mut inventory, selection)?;
        let skipped = saved.map(|saved| saved.skipped(&mut plan)).unwrap_or_default();
        if lock.is_some() {
            let warning = Self::run(session, selection, &TimeZone::system()).remember(&mut inventory, plan.at)?;
            plan.warnings.extend(warning);
        }
        let review = Review { hosts: vec![HostPlan::alone(plan)], ..Review::default() };
        Ok(Self {
            session,
            selection,
            summary: review.summary(),
            review,
            report: None,
            readings: Some(Readings { inventory, taken: Some(taken) }),
            skipped,
            _lock: lock,
        })
    }

    fn run<'r>(session: &'r Session, selection: &'r Selection, zone: &'r TimeZone) -> Run<'r> {
        Run { policy: &session.policy, providers: &session.providers, selection, zone }
    }

    pub fn planned(&self) -> &Plan {
        &self.review.hosts[0].plan
    }

    pub fn execute(&mut self, console: &Console, observe: &mut dyn FnMut(&Plan, Event)) {
        let Some(readings) = self.readings.take() else { return };
        let plan = &self.review.hosts[0].plan;
        self.skipped.iter().for_each(|(index, outcome)| observe(plan, Event::Settled(*index, outcome)));
        let (mut report, warning) =
            Self::run(self.session, self.selection, &TimeZone::system())
                .execute(plan, readings, &mut |event| observe(plan, event));
        self.skipped.drain(..).for_each(|(index, outcome)| report.outcomes[index] = Some(outcome));
        warning.iter().for_each(|warning| console.warn(warning));
        self.review.hosts[0].plan.warnings.extend(warning);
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
            edits::show(console, self.planned());
        }
        if !console.is_json() && !console.quiet && (confirm.dry_run || !confirm.yes) {
            for (index, outcome) in &self.skipped {
                console.print(&(progress::outcome(&self.planned().resources[*index], outcome) + "\n"));
            }
        }
        let agreed = guard(&self.review)
            .and_then(|()| if confirm.dry_run { Ok(()) } else { self.ask(console, confirm.yes).map(|()| confirmed()) });
        if agreed.is_ok() && !confirm.dry_run && (self.summary.delete > 0 || !self.skipped.is_empty()) {
            self.execute_aloud(console);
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
        self.readings.iter_mut().for_each(|readings| readings.taken = None);
        prompt::confirm(console, &self.review)
    }

    fn execute_aloud(&mut self, console: &Console) {
        let lists = !console.quiet && !console.is_json();
        let (bar, mut done) = (console.progress("Deleting", Some(self.summary.delete + self.skipped.len())), 0);
        if lists {
            bar.suspend(|| console.print("\n"));
        }
        self.execute(console, &mut |plan, event| match event {
            Event::HookFailed(index, why) => {
                bar.suspend(|| console.error(format_args!("{} is gone, but {why}", plan.resources[index].name)))
            }
            Event::Settled(index, outcome) => {
                bar.inc(1);
                done += usize::from(!matches!(outcome, Outcome::Failed(_)));
                let line = || progress::outcome(&plan.resources[index], outcome) + "\n";
                match outcome {
                    Outcome::Failed(_) => bar.suspend(|| console.aside(&line())),
                    Outcome::Abandoned(_) if console.verbose || done <= LISTED || !interrupt::requested() => {
                        bar.suspend(|| console.aside(&line()))
                    }
                    _ if lists && (console.verbose || done <= LISTED || matches!(outcome, Outcome::Skipped(_))) => {
                        bar.suspend(|| console.print(&line()))
                    }
                    _ if lists && done == LISTED + 1 => bar.suspend(|| console.print("…\n")),
                    _ => {}
                }
            }
        });
        bar.finish_and_clear();
        if let Some(report) = self.report.as_ref().filter(|_| !console.is_json()) {
            console.print(&format!("{}{}\n", if lists { "\n" } else { "" }, progress::summary(self.planned(), report)));
        }
    }

    pub fn exit(&self) -> Exit {
        // `destroy` is asked for particular things, so it is incomplete while any of them stays.
        let resists = self.selection.destroy.is_some()
            && (self.planned().listed().any(|(_, resource)| resource.is_held())
                || self.report.as_ref().is_some_and(|report| report.count("skipped") > 0));
        Exit::complete_if(self.summary.unknown == 0 && !resists && self.report.as_ref().is_none_or(Report::is_complete))
    }
}
