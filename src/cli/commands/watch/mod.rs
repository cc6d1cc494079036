//! `lapse watch`: a sweep at the start and after each pause, with the policy read anew each time.

mod alarm;

use self::alarm::Alarm;
use crate::apply::reckoning;
use serde_json::json;
use std::time::Instant;

use crate::cli::args::{Common, WatchArgs};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::metrics::Metrics;
use crate::cli::session::Session;
use crate::cli::sweep::{Sweep, guard};
use crate::cli::{Ending, Exit, select};
use crate::kinds::docker::io::Follower;
use crate::model::{Event, Outcome, Plan, Warning, WarningCode};
use crate::os::now;
use crate::plan::ShownSizes;
use crate::render::{json, progress, text};
use crate::state::State;

struct Watch<'a> {
    console: &'a Console,
    args: WatchArgs,
    alarm: Alarm,
    /// Follows the engine's events. The uses that it sees are saved in the `State`.
    follower: Option<(Follower, State)>,
}

pub fn run(common: &Common, console: &Console, args: WatchArgs) -> Ending {
    let alarm = Alarm::new(args.every, args.on_low_space);
    // A mistake at the start ends the command. Otherwise a service would look healthy and never
    // sweep.
    let first = Session::open(common, console)?;
    let policy = &first.rulebook.policy;
    let selection = select::selection(policy, &args.select)?;
    if args.on_low_space
        && !policy
            .rules
            .iter()
            .any(|rule| selection.has_rule(rule) && selection.frees_space(rule))
    {
        return Err(Failure::NoSpaceToWatch);
    }
    let mut watch = Watch {
        console,
        args,
        alarm,
        follower: None,
    };
    let mut next = Ok(first);
    loop {
        let started = Instant::now();
        let mut metrics = Metrics::start(
            console,
            watch.args.metrics.clone(),
            &common.policy,
            watch.args.dry_run,
        );
        let has_met_targets = match next.and_then(|session| watch.sweep(&session, &mut metrics)) {
            Ok(has_met_targets) => has_met_targets,
            Err(Failure::Interrupted) => return Ok(Exit::Incomplete),
            Err(failure) => {
                watch.refuse(&failure);
                metrics.write_failure(Exit::Refused);
                false
            }
        };
        console.begin_sweep();
        let goes_on = watch.alarm.wait(started.elapsed(), !has_met_targets);
        watch.save_uses();
        if !goes_on {
            return Ok(Exit::Done);
        }
        next = Session::open(common, console);
    }
}

impl Watch<'_> {
    /// Returns whether it has left every ceiling on free space met.
    fn sweep(&mut self, session: &Session, metrics: &mut Metrics) -> Result<bool, Failure> {
        let console = self.console;
        metrics.describe(session);
        let mut selection = select::selection(&session.rulebook.policy, &self.args.select)?;
        if self.args.metrics.is_some() {
            selection.shows_sizes = ShownSizes::Overdue;
        }
        let mut lock = None;
        if !self.args.dry_run {
            self.follow(session);
            lock = Some(self.args.lock_timeout.unwrap_or_default());
        }
        let mut sweep = Sweep::plan(session, console, selection, lock, None)?;
        self.alarm.watch_disks_of(sweep.planned());
        let plan = sweep.planned();
        for (index, resource) in plan.listed().filter(|(_, resource)| resource.is_unknown()) {
            self.emit("unknown", json::resource(plan, index, None), || {
                progress::unknown(resource)
            });
        }
        let rounds = self.rounds(&mut sweep);
        match &rounds {
            Ok(()) | Err(Failure::Interrupted) => {}
            Err(failure) if sweep.is_later_round() => console.error(failure.in_later_round()),
            Err(failure) => {
                self.refuse(failure);
                metrics.write(Exit::Refused, Some(sweep.planned()), None);
                return Ok(false);
            }
        }
        sweep.conclude(console);
        self.alarm.is_futile = sweep
            .report
            .as_ref()
            .is_some_and(|report| !reckoning::freed_less(sweep.planned(), report).is_empty());
        let exit = console.judge(if rounds.is_ok() {
            sweep.exit()
        } else {
            Exit::Incomplete
        });
        metrics.write(exit, Some(sweep.planned()), sweep.report.as_ref());
        self.sum_up(&sweep, exit);
        if sweep
            .report
            .as_ref()
            .is_some_and(|report| report.interrupted && report.count("skipped") > 0)
        {
            return Err(Failure::Interrupted);
        }
        let mut on_disks = sweep
            .planned()
            .ceilings
            .iter()
            .filter(|ceiling| ceiling.key.is_free_space());
        Ok(!self.args.dry_run && on_disks.all(|ceiling| ceiling.met == Some(true)))
    }

    fn rounds(&self, sweep: &mut Sweep) -> Result<(), Failure> {
        let console = self.console;
        loop {
            sweep
                .planned()
                .warnings
                .iter()
                .for_each(|warning| console.warn(warning));
            guard(&sweep.review)?;
            if sweep.summary.delete > 0 && !self.args.dry_run {
                sweep.execute(console, &mut |plan, event| self.settled(plan, event));
            }
            if !sweep.go_round_again(console)? {
                break;
            }
        }
        if !self.args.dry_run {
            sweep.run_owed_hooks(console);
        }
        Ok(())
    }

    fn sum_up(&self, sweep: &Sweep, exit: Exit) {
        let plan = sweep.planned();
        let report = sweep.report.as_ref();
        let count = |word| report.map_or(0, |report| report.count(word));
        let warnings = sweep.review.warnings();
        let fields = json!({
            "run": report.map(|report| &report.run),
            "exit_code": exit as u8,
            "dry_run": self.args.dry_run,
            "summary": sweep.summary,
            "deleted": count("deleted"),
            "quarantined": count("quarantined"),
            "terminating": count("terminating"),
            "skipped": count("skipped"),
            "failed": count("failed"),
            "freed_bytes": report.map_or(0, |report| report.freed(plan)),
            "filesystems": json::filesystems(plan, report),
            "warnings": warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "warning_details": warnings,
        });
        self.emit("sweep", fields, || match report {
            Some(report) => [
                vec![progress::summary(plan, report)],
                progress::free_space(plan, report),
            ]
            .concat()
            .join(" "),
            None => text::summary(&sweep.review).trim_end().into(),
        });
    }

    /// Saves the uses that the engine's events have shown since the last time.
    fn save_uses(&self) {
        let Some((follower, state)) = &self.follower else {
            return;
        };
        let uses = follower.take();
        if !uses.is_empty()
            && let Err(error) = state.note_uses(&follower.address, &uses)
        {
            self.console.warn(&Warning::of_state(
                "the use of images and volumes was not saved",
                error,
            ));
        }
    }

    /// Keeps following the engine that the policy names now.
    fn follow(&mut self, session: &Session) {
        let engine = &session.providers.docker.engine;
        let state = &session.providers.local.state;
        let endpoint = match engine.endpoint() {
            Ok(endpoint)
                if session
                    .rulebook
                    .settings
                    .docker
                    .is_mentioned(&session.rulebook.policy)
                    && !self.args.select.without_docker =>
            {
                endpoint
            }
            _ => {
                self.follower = None;
                return;
            }
        };
        let follower = match self.follower.take() {
            Some((follower, _)) if follower.address == endpoint.address => follower,
            _ => match Follower::start(engine.clone(), endpoint.address) {
                Ok(follower) => follower,
                Err(error) => {
                    let help = "images that only short-lived containers use may look unused; raise the limit on threads";
                    return self
                        .console
                        .warn(&WarningCode::StateNotSaved.says(error).help(help));
                }
            },
        };
        self.follower = Some((follower, state.clone()));
    }

    fn settled(&self, plan: &Plan, event: Event) {
        let (index, outcome) = match event {
            Event::Settled(index, outcome) => (index, outcome.clone()),
            Event::HookRan(_) => return,
            Event::HookFailed(index, why) => {
                (index, Outcome::Failed(format!("it is gone, but {why}")))
            }
        };
        let line = || progress::outcome(&plan.resources[index], &outcome);
        match outcome {
            Outcome::Deleted(_)
            | Outcome::AlreadyGone
            | Outcome::Quarantined
            | Outcome::Terminating(_) => {
                self.emit("deleted", json::resource(plan, index, Some(&outcome)), line)
            }
            Outcome::Failed(_) | Outcome::Abandoned(_) => {
                self.emit("failed", json::resource(plan, index, Some(&outcome)), line)
            }
            Outcome::Skipped(_) => self.console.aside(&(line() + "\n")),
            Outcome::Spared => {}
        }
    }

    fn refuse(&self, failure: &Failure) {
        self.console.fail(failure);
        let detail = match failure {
            Failure::Interrupted => "interrupted".into(),
            _ => failure.message(),
        };
        self.emit("refused", json!({ "detail": detail }), || {
            "This sweep is skipped.".into()
        });
    }

    fn emit(
        &self,
        event: &'static str,
        fields: impl serde::Serialize,
        line: impl FnOnce() -> String,
    ) {
        if self.console.is_json() {
            self.console.json_line(&json::event(event, now(), fields));
        } else if !self.console.quiet || event != "deleted" {
            self.console.print(&format!("{} {}\n", now(), line()));
        }
    }
}
