//! Lock, plan, delete, plan again, report: the steps of every call that deletes.

use crate::engine::apply::{self, Owed, Readings, Retry, Run, measured_space};
use crate::engine::session::Session;
use crate::engine::{rounds, select};
use crate::formats::SavedPlan;
use crate::model::{self, HashSet, Progress, Text, WarningCode, plainly, printable};
use crate::plan::{Bound, Shown};
use crate::providers::files::{self, readings::Aside};
use crate::providers::{Inventory, Planned};
use crate::render::Review;
use crate::state::Lock;
use crate::{Error, Event, Lapse, Plan, Report, Resource, Selection, Warning};
use std::sync::Arc;

/// An apply, one step at a time. It holds the policy's lock until it is finished or dropped.
///
/// A ceiling on free space may need several rounds, each with a plan of its own.
///
/// ```no_run
/// # fn person_agrees(_: &lapse::Plan) -> bool { true }
/// # fn clean(lapse: &lapse::Lapse) -> Result<(), lapse::Error> {
/// let mut sweep = lapse.begin(&lapse::Selection::all())?;
/// while person_agrees(sweep.plan()) {
///     sweep.look_again();
///     sweep.apply(|event| println!("{event}"))?;
///     if !sweep.next_round()? {
///         break;
///     }
/// }
/// let report = sweep.finish(|event| println!("{event}"));
/// # Ok(()) }
/// ```
pub struct Sweep<'l> {
    session: Session<'l>,
    /// Of the current round.
    plan: Plan,
    /// All the rounds before that, as one.
    earlier: Option<(model::Plan, model::Report)>,
    /// `None` once the round has been applied.
    readings: Option<Readings>,
    /// `None` in a dry run, and beside another apply.
    lock: Option<Lock>,
    /// What earlier runs have left undone. `None` until the first plan has settled that.
    owed: Option<Owed>,
    is_confirmed: bool,
}

/// Puts back a folder that an interrupted run had set aside, and says what came of that.
fn bring_back(session: &Session, aside: &Aside) -> Warning {
    let origin = &aside.origin;
    match files::io::put_back(aside, &session.world.local) {
        Ok(()) => WarningCode::SetAside
            .says(format_args!("an interrupted apply had renamed {origin}"))
            .help("it has its name back, and this plan covers it"),
        Err(error) => WarningCode::SetAside
            .says(format_args!(
                "cannot put {origin} back ({})",
                plainly(error)
            ))
            .help(format_args!("rename {} by hand", aside.path)),
    }
}

impl<'l> Sweep<'l> {
    /// `shown` is an earlier plan, beyond which nothing goes.
    pub(crate) fn begin(
        session: Session<'l>,
        selection: &Selection,
        shown: Option<SavedPlan>,
    ) -> Result<Self, Error> {
        let mut warnings = Vec::new();
        let mut resolved = select::resolve(&session, selection, &mut warnings)?;
        let mut shown = match shown {
            None => selection
                .saved_plan
                .as_deref()
                .map(SavedPlan::open)
                .transpose()?,
            given => given,
        };
        if let Some(shown) = &mut shown {
            session.bind(shown, &mut resolved)?;
        }
        let lock = (!selection.dry_run)
            .then(|| session.lock(selection.lock_timeout))
            .transpose()?;
        let mut sweep = Self::new(session, selection, resolved, lock);
        let mut first = sweep.plan_round(warnings)?;
        if let Some((shown, bound)) = shown.zip(sweep.plan.resolved.bound.as_mut()) {
            sweep.plan.skipped = shown.skipped(bound, &mut first);
            // From here on the fresh plan is the bound, and the earlier one only takes room.
            *bound = Default::default();
        }
        sweep.show(first);
        Ok(sweep)
    }

    fn new(
        session: Session<'l>,
        selection: &Selection,
        resolved: crate::plan::Selection,
        lock: Option<Lock>,
    ) -> Self {
        let is_cleaning =
            session.setup.policy.is_for_cleaning && !resolved.is_for_particular_things();
        let plan = Plan {
            cleaned: is_cleaning.then(|| super::Cleaned {
                folder: session.setup.policy.sources.folder.clone(),
                homes: session.setup.homes(),
            }),
            selection: selection.clone(),
            resolved,
            policy: session.setup.policy.sources.digest(),
            ..Plan::default()
        };
        Self {
            session,
            plan,
            lock,
            earlier: None,
            readings: None,
            owed: None,
            is_confirmed: false,
        }
    }

    /// Deletes just the resources of these kinds and names, as far as their rules find them due.
    pub(crate) fn of_particular(
        lapse: &'l Lapse,
        names: Arc<HashSet<(String, Text)>>,
    ) -> Result<Report, Error> {
        let session = lapse.session()?;
        let lock = session.lock(crate::engine::session::LOCK_WAIT)?;
        let resolved = crate::plan::Selection {
            particular: Some(names),
            ..Default::default()
        };
        Self::new(session, &Selection::all(), resolved, Some(lock)).plan_and_run()
    }

    /// Writes the history that killed runs have not, and deletes nothing. Fails while an apply is running.
    pub(crate) fn recover(lapse: &'l Lapse) -> Result<(), Error> {
        let session = lapse.session()?;
        let lock = session.lock(std::time::Duration::ZERO)?;
        if session.world.local.state.journals()?.is_empty() {
            return Ok(());
        }
        let resolved = crate::plan::Selection {
            particular: Some(Arc::default()),
            ..Default::default()
        };
        Self::new(session, &Selection::all(), resolved, Some(lock))
            .plan_round(Vec::new())
            .map(drop)
    }

    /// Deletes what is left of some families, as far as their rules still find that due. The leases on them are waiting for this, so they do
    /// not count, and it cannot wait for another apply. It needs no lock, since those leases keep that one away.
    pub(crate) fn finish_what_was_killed(
        lapse: &'l Lapse,
        names: HashSet<(String, Text)>,
    ) -> Result<Report, Error> {
        let resolved = crate::plan::Selection {
            particular: Some(Arc::new(names)),
            ignores_leases: true,
            ..Default::default()
        };
        Self::new(lapse.session()?, &Selection::all(), resolved, None).plan_and_run()
    }

    fn plan_and_run(mut self) -> Result<Report, Error> {
        let plan = self.plan_round(Vec::new())?;
        self.show(plan);
        self.run(|_| ())
    }

    /// Takes every step, with nobody to ask.
    pub(crate) fn run(mut self, mut on_event: impl FnMut(Event)) -> Result<Report, Error> {
        self.apply(&mut on_event)?;
        loop {
            let went_on = self
                .next_round()
                .and_then(|goes_on| goes_on.then(|| self.apply(&mut on_event)).transpose());
            match went_on {
                Ok(Some(())) => {}
                Ok(None) => break,
                // An error would say that nothing was deleted.
                Err(error) => {
                    let complaint =
                        WarningCode::CeilingUnmet.says("the run stops short of its target");
                    self.warn([complaint.help(error)], &mut on_event);
                    self.plan.is_cut_short = true;
                    break;
                }
            }
        }
        Ok(self.finish(on_event))
    }

    pub(crate) fn into_plan(self) -> Plan {
        self.plan
    }

    /// The plan of the current round.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Plans again with only the deletions that are picked. What is left out then holds what it needs.
    pub fn narrow(&mut self, mut is_picked: impl FnMut(Resource) -> bool) -> Result<(), Error> {
        let picked = self
            .plan
            .resources()
            .filter(|it| it.row().goes() && is_picked(*it));
        let shown = picked
            .filter_map(|it| Some((it.row().identity(), Shown::of(it.row())?)))
            .collect();
        self.plan.resolved.bound = Some(Bound { shown, focus: None }.into());
        let plan = self.plan_round(Vec::new())?;
        self.plan.skipped.clear();
        self.show(plan);
        Ok(())
    }

    /// Has [`Self::apply`] judge the whole plan anew, its floors and ceilings too. Call this after a wait, as
    /// for a person's answer. Each single deletion gets a fresh look in any case.
    pub fn look_again(&mut self) {
        if let Some(readings) = &mut self.readings {
            readings.taken = None;
        }
    }

    /// Deletes what the current round shows. Fails if the guard refuses that.
    pub fn apply(&mut self, mut on_event: impl FnMut(Event)) -> Result<(), Error> {
        self.plan.check()?;
        let Some(readings) = self
            .readings
            .take()
            .filter(|_| !self.plan.selection.dry_run)
        else {
            return Ok(());
        };
        if !std::mem::replace(&mut self.is_confirmed, true) {
            self.close_groups(&mut on_event);
        }
        let skipped = std::mem::take(&mut self.plan.skipped);
        let plan = self.plan.own();
        if plan.deletions().next().is_none() && skipped.is_empty() {
            return Ok(());
        }

        let mut hear = |progress: Progress| match progress {
            Progress::Settled(index, outcome) => on_event(Event::Settled(
                Resource {
                    plan,
                    index,
                    outcome: Some(outcome),
                },
                outcome,
            )),
            Progress::HookFailed(index, why) => {
                let outcome = Some(&crate::Outcome::Failed(format!("it is gone, but {why}")));
                on_event(Event::HookFailed(
                    Resource {
                        plan,
                        index,
                        outcome,
                    },
                    why,
                ))
            }
            Progress::HookRan(_) => {}
        };
        skipped
            .iter()
            .for_each(|(index, outcome)| hear(Progress::Settled(*index, outcome)));

        let Session {
            rulebook,
            world,
            setup,
        } = &self.session;
        let run = Run {
            rulebook,
            world,
            selection: &self.plan.resolved,
            zone: &setup.zone,
            plan,
            tickets: &self.plan.tickets,
            has_commands: rulebook
                .policy
                .rules
                .iter()
                .any(|rule| rule.runs_commands_first() || rule.has_hooks()),
        };
        let id = match &self.earlier {
            Some((_, report)) => report.run.clone(),
            None => apply::run_id(world.local.clock.now()),
        };
        let (mut report, warnings) = run.execute(&id, readings, &mut hear);
        for (index, outcome) in skipped {
            report.outcomes[index] = Some(outcome);
        }
        let freed_less = measured_space::freed_less(plan, &report);
        self.plan.report = Some(report);
        self.warn(warnings.into_iter().chain(freed_less), on_event);
        Ok(())
    }

    /// Plans again, if the round has freed what it planned and a disk is still short of its target.
    /// Returns whether it did.
    pub fn next_round(&mut self) -> Result<bool, Error> {
        let is_worth_it = |report: &model::Report| {
            measured_space::is_worth_another_round(self.plan.own(), report)
        };
        // An earlier plan is all that its reader has agreed to.
        if self.plan.resolved.bound.is_some()
            || self.plan.resolved.particular.is_some()
            || !self.plan.report.as_ref().is_some_and(is_worth_it)
        {
            return Ok(false);
        }
        self.plan.resolved.spent = self.plan.own().spent.clone();
        self.plan.resolved.free = None;
        let next = self.plan_round(Vec::new())?;
        self.join_rounds();
        let all_so_far = self.plan.review.hosts.remove(0).plan;
        self.earlier = self.plan.report.take().map(|report| (all_so_far, report));
        self.show(next);
        Ok(true)
    }

    /// Runs the hooks that earlier runs still owe, if a round was applied, and gives the lock up.
    pub fn finish(mut self, mut on_event: impl FnMut(Event)) -> Report {
        // `destroy` is about particular things, and leaves those hooks.
        if self.is_confirmed
            && !self.plan.resolved.is_for_particular_things()
            && self.plan.resolved.particular.is_none()
        {
            self.run_owed_hooks(&mut on_event);
        }
        self.join_rounds();
        if let Some(report) = &self.plan.report {
            let warnings =
                measured_space::settle_ceilings(&mut self.plan.review.hosts[0].plan, report);
            self.warn(warnings, on_event);
        }
        Report(self.plan)
    }

    fn plan_round(&mut self, mut warnings: Vec<Warning>) -> Result<model::Plan, Error> {
        let session = &self.session;
        let watches = !self.plan.resolved.ignores_leases && !self.plan.selection.dry_run;
        let leases = watches.then(|| {
            crate::leases::Store::new(session.world.local.state.clone()).watch(&session.world.local)
        });
        let plan_now = || {
            session.world.refresh();
            let mut inventory = Inventory::default();
            let taken = session.world.local.clock.stopwatch();
            let planned = session.plan(session.observer(), &mut inventory, &self.plan.resolved)?;
            Ok::<_, Error>((planned, inventory, taken))
        };
        let mut first = plan_now()?;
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
        // A look at particular things starts no wait, and is no count for the next to compare with.
        if self.lock.is_some() && self.plan.resolved.particular.is_none() {
            warnings.extend(session.observer().settle(&mut inventory, |asker| {
                session.rulebook.settings.remember(
                    &session.world.local,
                    &plan,
                    crate::providers::At::Planned(asker),
                )
            })?);
        }
        if self.lock.is_some() && self.owed.is_none() {
            let (owed, warning) =
                Owed::settle(session.rulebook, &session.world, &plan, &mut inventory)?;
            self.owed = Some(owed);
            let tidied = crate::engine::revival::tidy(session, &plan);
            warnings.extend(tidied.err().map(|error| {
                Warning::of_state("what an earlier run left undone was not finished", error)
            }));
            warnings.extend(warning);
        }
        // Each provider finds out for itself that the state cannot be written.
        warnings.dedup_by(|a, b| {
            a.code == WarningCode::StateNotSaved && (a.code, &a.help) == (b.code, &b.help)
        });
        plan.warnings.extend(
            warnings
                .into_iter()
                .filter(|it| session.rulebook.policy.gives(it)),
        );

        self.plan.tickets = tickets;
        self.readings = Some(Readings {
            inventory,
            glances,
            leases,
            taken: Some(taken),
        });
        Ok(plan)
    }

    fn show(&mut self, plan: model::Plan) {
        self.plan.review = Review {
            is_narrow: self.plan.resolved.is_for_particular_things(),
            ..Review::of(plan)
        };
        self.plan.review.is_by_size = self.plan.selection.sizes == crate::ShownSizes::All;
    }

    fn join_rounds(&mut self) {
        if let Some((mut plan, mut report)) = self.earlier.take() {
            let last = self.plan.review.hosts.remove(0).plan;
            rounds::merge((&mut plan, &mut report), last, self.plan.report.take());
            self.show(plan);
            self.plan.report = Some(report);
        }
    }

    fn warn(
        &mut self,
        warnings: impl IntoIterator<Item = Warning>,
        mut on_event: impl FnMut(Event),
    ) {
        let known = &mut self.plan.review.hosts[0].plan.warnings;
        for warning in warnings {
            if self.session.rulebook.policy.gives(&warning) && !known.contains(&warning) {
                on_event(Event::Warning(&warning));
                known.push(warning);
            }
        }
    }

    /// Destroying a whole group of the ledger closes it. That comes before the deletions, so that no entry
    /// is added during them.
    fn close_groups(&mut self, mut on_event: impl FnMut(Event)) {
        let selection = &self.plan.resolved;
        let groups = &self.plan.selection.filters;
        if !selection.destroy.as_ref().is_some_and(Vec::is_empty)
            || groups.iter().any(|(key, _)| key != "group")
        {
            return;
        }
        let Session {
            rulebook, world, ..
        } = &self.session;
        let rules = rulebook.policy.each_rule();
        let mut failures = Vec::new();
        for (_, rule) in rules.filter(|(id, rule)| {
            selection.has_rule(rule) && rulebook.settings.records.uses_ledger(*id)
        }) {
            for (_, group) in groups {
                match world.local.state.close_group(rule.name(), group) {
                    Ok(()) => on_event(Event::GroupClosed {
                        rule: &rule.address,
                        group,
                    }),
                    Err(error) => failures.push(Warning::of_state(
                        format_args!("the group {group} was not closed"),
                        error,
                    )),
                }
            }
        }
        self.warn(failures, on_event);
    }

    fn run_owed_hooks(&mut self, mut on_event: impl FnMut(Event)) {
        let Some(owed) = self.owed.take() else { return };
        let Session {
            rulebook, world, ..
        } = &self.session;
        owed.run_hooks(rulebook, &self.plan.resolved, world, |name, retry| {
            let went = format!("{} went in an earlier run", printable(name));
            let has_failed = matches!(retry, Retry::Failed(_));
            let message = &match retry {
                Retry::Ran => format!("{went}, and its after_delete has now run."),
                Retry::NameIsTaken => format!(
                    "{went}. Its after_delete waits, since something else has that name now."
                ),
                Retry::Failed(why) => format!("{went}, but {why}"),
            };
            self.plan.is_cut_short |= has_failed;
            on_event(Event::EarlierHook {
                message,
                has_failed,
            });
        });
    }
}
