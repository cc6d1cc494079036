//! Lock, plan, show, ask, delete: the steps that `apply`, `destroy` and `watch` share.

use crate::apply::Retry;
use crate::model::printable;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::args::Confirm;
use super::console::Console;
use super::formats::SavedPlan;
use super::session::Session;
use super::{Exit, Failure, edits, prompt, rounds};
use crate::apply::{self, Owed, Readings, Run, reckoning};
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
    selection: Selection,
    /// Of the current round, until [`Self::conclude`] makes them the whole run's.
    pub review: Review,
    pub summary: Summary,
    pub report: Option<Report>,
    /// All the rounds before the current one, as one.
    earlier: Option<(Plan, Report)>,
    tickets: Tickets,
    readings: Option<Readings>,
    /// The deletions of a saved plan that the fresh plan no longer has.
    skipped: Vec<(usize, Outcome)>,
    /// `None` for a dry run.
    lock: Option<Lock>,
    /// What earlier runs have left undone. `None` until the first plan has settled that.
    owed: Option<Owed>,
    has_failed_hooks: bool,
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
    match files::io::put_back(aside, &session.providers.local.touched) {
        Ok(()) => WarningCode::SetAside
            .says(format_args!("an interrupted apply had set {origin} aside"))
            .help("it was put back and judged anew"),
        Err(error) => WarningCode::SetAside
            .says(format_args!(
                "cannot put {origin} back ({})",
                plainly(error)
            ))
            .help(format_args!("rename {} by hand", aside.path)),
    }
}

impl<'a> Sweep<'a> {
    /// Waits up to `lock` for the apply lock; a dry run passes `None` and changes nothing.
    pub fn plan(
        session: &'a Session,
        console: &Console,
        selection: Selection,
        lock: Option<Duration>,
        saved: Option<&SavedPlan>,
    ) -> Result<Self, Failure> {
        let mut sweep = Self {
            session,
            selection,
            review: Review::default(),
            summary: Summary::default(),
            report: None,
            earlier: None,
            tickets: Tickets::default(),
            readings: None,
            skipped: Vec::new(),
            owed: None,
            has_failed_hooks: false,
            lock: lock.map(|wait| session.lock(wait)).transpose()?,
        };
        sweep.review.is_narrow = sweep.selection.is_for_particular_things();
        let mut plan = sweep.plan_round(console)?;
        sweep.skipped = saved
            .map(|saved| saved.skipped(&mut plan))
            .unwrap_or_default();
        sweep.begin_round(plan);
        Ok(sweep)
    }

    fn plan_round(&mut self, console: &Console) -> Result<Plan, Failure> {
        let session = self.session;
        let plan_now = || {
            let mut inventory = Inventory::default();
            let taken = session.providers.local.clock.stopwatch();
            let planned =
                session.plan(console, session.observer(), &mut inventory, &self.selection)?;
            Ok::<_, Failure>((planned, inventory, taken))
        };
        let mut first = plan_now()?;
        let mut warnings = Vec::new();
        // Only a search finds what a crash has left aside, so that costs a plan of its own.
        if self.lock.is_some() && !first.0.abandoned.is_empty() {
            warnings.extend(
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
                mut plan,
                tickets,
                glances,
                ..
            },
            mut inventory,
            taken,
        ) = first;
        if self.lock.is_some() {
            warnings.extend(session.observer().settle(&mut inventory, |asker| {
                session.providers.remember(asker, &plan)
            })?);
        }
        if self.lock.is_some() && self.owed.is_none() {
            let (owed, warning) = Owed::settle(&session.providers, &plan, &mut inventory)?;
            self.owed = Some(owed);
            warnings.extend(warning);
        }
        // Each family finds out for itself that the state cannot be written.
        warnings.dedup_by_key(|warning| {
            (warning.code == WarningCode::StateNotSaved)
                .then_some(())
                .ok_or_else(|| warning.clone())
        });
        plan.warnings.extend(
            warnings
                .into_iter()
                .filter(|warning| console.is_wanted(warning)),
        );
        self.tickets = tickets;
        self.readings = Some(Readings {
            inventory,
            glances,
            taken: Some(taken),
        });
        Ok(plan)
    }

    fn begin_round(&mut self, plan: Plan) {
        self.summary = plan.summary();
        self.review.hosts = vec![HostPlan::alone(plan)];
    }

    /// Lets a person choose among the deletions, and plans again with those alone. What is left out then
    /// holds what it needs.
    pub fn let_pick(&mut self, console: &Console) -> Result<(), Failure> {
        if self.summary.delete > 0 {
            self.selection.bound = Some(super::picker::pick(self.planned())?.into());
            self.session.providers.refresh();
            let plan = self.plan_round(console)?;
            self.begin_round(plan);
        }
        Ok(())
    }

    /// Plans again, if the free space that was measured calls for that. Returns whether it did.
    pub fn go_round_again(&mut self, console: &Console) -> Result<bool, Failure> {
        let is_worth_it =
            |report: &Report| reckoning::is_worth_another_round(self.planned(), report);
        // A saved plan is all that its reader has agreed to.
        if self.selection.bound.is_some() || !self.report.as_ref().is_some_and(is_worth_it) {
            return Ok(false);
        }
        self.selection.spent = self.planned().spent.clone();
        self.selection.free = None;
        self.session.providers.refresh();
        let next = self.plan_round(console)?;
        self.join_rounds();
        let all_so_far = self.review.hosts.remove(0).plan;
        self.earlier = self.report.take().map(|report| (all_so_far, report));
        self.begin_round(next);
        Ok(true)
    }

    fn join_rounds(&mut self) {
        if let Some((mut plan, mut report)) = self.earlier.take() {
            let last = self.review.hosts.remove(0).plan;
            rounds::merge((&mut plan, &mut report), last, self.report.take());
            self.begin_round(plan);
            self.report = Some(report);
        }
    }

    /// Ends the run: its rounds become one plan, whose ceilings say what was measured.
    pub fn conclude(&mut self, console: &Console) {
        self.join_rounds();
        if let Some(report) = &self.report {
            let warnings = reckoning::settle_ceilings(&mut self.review.hosts[0].plan, report);
            self.warn(console, warnings);
        }
    }

    fn warn(&mut self, console: &Console, warnings: impl IntoIterator<Item = Warning>) {
        let known = &mut self.review.hosts[0].plan.warnings;
        for warning in warnings {
            if console.is_wanted(&warning) && !known.contains(&warning) {
                console.warn(&warning);
                known.push(warning);
            }
        }
    }

    /// Whether an earlier round of this run has deleted.
    pub fn is_later_round(&self) -> bool {
        self.earlier.is_some()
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
            selection: &self.selection,
            zone,
            plan,
            tickets: &self.tickets,
            has_commands: rulebook
                .policy
                .rules
                .iter()
                .any(|rule| rule.runs_commands_first() || rule.has_hooks()),
        };
        let id = match &self.earlier {
            Some((_, report)) => report.run.clone(),
            None => apply::run_id(providers.local.clock.now()),
        };
        let (mut report, warning) = run.execute(&id, readings, &mut |event| observe(plan, event));
        for (index, outcome) in self.skipped.drain(..) {
            report.outcomes[index] = Some(outcome);
        }
        let freed_less = reckoning::freed_less(plan, &report);
        self.warn(console, warning.into_iter().chain(freed_less));
        self.report = Some(report);
    }

    /// Runs the hooks that earlier runs still owe. `destroy` is about particular things, and leaves them.
    pub fn run_owed_hooks(&mut self, console: &Console) {
        if let Some(owed) = self
            .owed
            .take()
            .filter(|_| !self.selection.is_for_particular_things())
        {
            let Session {
                rulebook,
                providers,
                ..
            } = self.session;
            owed.run_hooks(rulebook, &self.selection, providers, |name, retry| {
                let went = format!("{} went in an earlier run", printable(name));
                match retry {
                    Retry::Ran => {
                        console.aside(&format!("{went}, and its after_delete has now run.\n"))
                    }
                    Retry::NameIsTaken => console.aside(&format!(
                        "{went}. Its after_delete waits, since something else has that name now.\n"
                    )),
                    Retry::Failed(why) => {
                        self.has_failed_hooks = true;
                        console.error(format_args!("{went}, but {why}"));
                    }
                }
            });
        }
    }

    /// Shows the plan, asks, and deletes. `confirmed` runs just before the first deletion.
    pub fn carry_out(
        &mut self,
        console: &Console,
        confirm: Confirm,
        confirmed: impl FnOnce(),
    ) -> Result<Exit, Failure> {
        // A refusal is returned only at the end, because the JSON document is printed either way.
        let agreed = self.one_round(console, confirm, confirmed);
        let later = self.later_rounds(console, confirm);
        if agreed.is_ok() {
            self.run_owed_hooks(console);
        }
        self.conclude(console);
        if console.is_json() {
            console.json(&json::document(&self.review, self.report.as_ref()));
        }
        // Exit 1 promises that nothing was changed.
        if let Err(failure) = later {
            console.error(format_args!(
                "the run stops short of its target: {}",
                failure.in_later_round()
            ));
            return Ok(Exit::Incomplete);
        }
        agreed.map(|()| self.exit())
    }

    fn later_rounds(&mut self, console: &Console, confirm: Confirm) -> Result<(), Failure> {
        while self.go_round_again(console)? {
            console.say("That is short of the target, although the deletions freed what was planned. Planning again.");
            self.one_round(console, confirm, || ())?;
        }
        Ok(())
    }

    fn one_round(
        &mut self,
        console: &Console,
        confirm: Confirm,
        confirmed: impl FnOnce(),
    ) -> Result<(), Failure> {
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
        guard(&self.review)?;
        if !confirm.dry_run {
            self.ask(console, confirm.yes)?;
            confirmed();
            if self.summary.delete > 0 || !self.skipped.is_empty() {
                self.execute_aloud(console);
            }
        }
        Ok(())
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
            Event::HookRan(_) => {}
            Event::HookFailed(index, why) => bar.suspend(|| {
                console.error(format_args!(
                    "{} is gone, but {why}; the next apply tries again",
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
            for line in progress::free_space(self.planned(), report) {
                console.print(&(line + "\n"));
            }
        }
    }

    pub fn exit(&self) -> Exit {
        // `destroy` is asked for particular things, so it is incomplete while any of them stays.
        let resists = self.selection.is_for_particular_things() && self.leaves_something();
        let is_carried_out =
            self.report.as_ref().is_none_or(Report::is_complete) && !self.has_failed_hooks;
        Exit::complete_if(self.planned().is_complete() && !resists && is_carried_out)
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
