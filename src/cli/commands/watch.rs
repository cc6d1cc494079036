//! `lapse watch`: a sweep at the start and after each pause, with the policy read anew each time.

use serde_json::json;

use crate::cli::args::{Common, WatchArgs};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::session::Session;
use crate::cli::sweep::{Sweep, guard};
use crate::cli::{Ending, Exit, metrics, select};
use crate::kinds::docker::io::Follower;
use crate::model::{Event, Outcome, Plan, Time};
use crate::os::{interrupt, now};
use crate::render::{json, progress, text};
use crate::state::State;

struct Watch<'a> {
    console: &'a Console,
    args: WatchArgs,
    label: String,
    /// Follows the engine's events. The uses that it sees are saved in the `State`.
    follower: Option<(Follower, State)>,
}

pub fn run(common: &Common, console: &Console, args: WatchArgs) -> Ending {
    // A mistake at the start ends the command. Otherwise a service would look healthy and never
    // sweep.
    let first = Session::open(common)?;
    select::selection(&first.rulebook.policy, &args.select)?;
    let mut watch = Watch {
        console,
        args,
        label: first.label(),
        follower: None,
    };
    let mut next = Ok(first);
    loop {
        let started = now();
        match next.and_then(|session| watch.sweep(&session, started)) {
            Err(Failure::Interrupted) => return Ok(Exit::Incomplete),
            Err(failure) => {
                watch.refuse(&failure);
                watch.metrics(started, Exit::Refused, None);
            }
            Ok(()) => {}
        }
        let slept = interrupt::sleep(watch.args.every);
        watch.save_uses();
        if !slept {
            return Ok(Exit::Done);
        }
        next = Session::open(common);
    }
}

impl Watch<'_> {
    fn sweep(&mut self, session: &Session, started: Time) -> Result<(), Failure> {
        let console = self.console;
        self.label = session.label();
        self.follow(session);
        let selection = select::selection(&session.rulebook.policy, &self.args.select)?;
        let mut sweep = Sweep::plan(
            session,
            console,
            &selection,
            Some(self.args.lock_timeout.unwrap_or_default()),
            None,
        )?;
        let plan = sweep.planned();
        plan.warnings
            .iter()
            .for_each(|warning| console.warn(warning));
        for (index, resource) in plan.listed().filter(|(_, resource)| resource.is_unknown()) {
            self.emit("unknown", json::resource(plan, index, None), || {
                progress::unknown(resource)
            });
        }
        if let Err(failure) = guard(&sweep.review) {
            self.refuse(&failure);
            self.metrics(started, Exit::Refused, Some(&sweep));
            return Ok(());
        }
        if sweep.summary.delete > 0 {
            sweep.execute(console, &mut |plan, event| self.settled(plan, event));
        }

        let exit = sweep.exit();
        let report = sweep.report.as_ref();
        let count = |word| report.map_or(0, |report| report.count(word));
        let fields = json!({
            "run": report.map(|report| &report.run),
            "exit_code": exit as u8,
            "summary": sweep.summary,
            "deleted": count("deleted"),
            "quarantined": count("quarantined"),
            "skipped": count("skipped"),
            "failed": count("failed"),
            "freed_bytes": report.map_or(0, |report| report.freed(sweep.planned())),
            "warnings": sweep.review.warnings(),
        });
        self.metrics(started, exit, Some(&sweep));
        self.emit("sweep", fields, || match report {
            Some(report) => progress::summary(sweep.planned(), report),
            None => text::summary(&sweep.review).trim_end().into(),
        });
        let was_cut_short =
            report.is_some_and(|report| report.interrupted && report.count("skipped") > 0);
        if was_cut_short {
            Err(Failure::Interrupted)
        } else {
            Ok(())
        }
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
            self.console.warn(format_args!(
                "the use of images and volumes was not saved: {error}"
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
                    .is_mentioned(&session.rulebook.policy) =>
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
                Err(error) => return self.console.warn(error),
            },
        };
        self.follower = Some((follower, state.clone()));
    }

    fn settled(&self, plan: &Plan, event: Event) {
        let (index, outcome) = match event {
            Event::Settled(index, outcome) => (index, outcome.clone()),
            Event::HookFailed(index, why) => {
                (index, Outcome::Failed(format!("it is gone, but {why}")))
            }
        };
        let line = || progress::outcome(&plan.resources[index], &outcome);
        match outcome {
            Outcome::Deleted(_) | Outcome::AlreadyGone | Outcome::Quarantined => {
                self.emit("deleted", json::resource(plan, index, Some(&outcome)), line)
            }
            Outcome::Failed(_) | Outcome::Abandoned(_) => {
                self.emit("failed", json::resource(plan, index, Some(&outcome)), line)
            }
            Outcome::Skipped(_) => self.console.aside(&(line() + "\n")),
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

    fn metrics(&self, started: Time, exit: Exit, sweep: Option<&Sweep>) {
        if let Some(path) = &self.args.metrics {
            metrics::write(self.console, path, &self.label, started, exit, sweep);
        }
    }
}
