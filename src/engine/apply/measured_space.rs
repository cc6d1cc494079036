//! What the measured free space says of a plan that has been applied.

use crate::model::{CeilingKey, Disk, Goal, Outcome, Plan, Report, Space, Warning, WarningCode};

/// One goal, with its disk's room before and after.
struct Account<'a> {
    disk: &'a Disk,
    goal: &'a Goal,
    before: Space,
    after: Space,
}

fn unmet<'a>(plan: &'a Plan, report: &'a Report) -> impl Iterator<Item = Account<'a>> {
    let measured = plan.disks.iter().zip(&report.disks);
    let measured = measured
        .filter_map(|(disk, measured)| Some((disk, measured.before, measured.after.clone().ok()?)));
    let accounts = measured.flat_map(|(disk, before, after)| {
        disk.goals.iter().map(move |goal| Account {
            disk,
            goal,
            before,
            after,
        })
    });
    accounts.filter(|account| !account.goal.is_met(account.before, account.after))
}

impl Account<'_> {
    fn gain(&self) -> u64 {
        self.goal.gain(self.before, self.after)
    }

    fn has_freed_much_less_than(&self, expected: u64) -> bool {
        self.gain() < expected.div_ceil(2)
    }

    /// Whether the plan's own figures met some target that is unmet now, so that it left something
    /// which it could have taken.
    fn was_promised(&self, plan: &Plan) -> bool {
        let level = self.goal.level(self.before, self.after);
        let mut own = plan
            .ceilings
            .iter()
            .filter(|it| it.key == self.goal.key && it.device == Some(self.disk.pool.space.device));
        own.any(|ceiling| ceiling.met == Some(true) && ceiling.target > Some(level))
    }
}

/// Whether the deletions have freed what was planned, and yet a target that they should have met is
/// unmet. That happens while root's reserve is in use, and when something else is writing.
///
/// `--free` has had what it asked for then.
pub fn is_worth_another_round(plan: &Plan, report: &Report) -> bool {
    let is_worth_it = |account: &Account| {
        let planned = account.goal.expected(&report.outcomes, |outcome| {
            !matches!(outcome, Outcome::Spared)
        });
        let has_delivered = planned > 0 && !account.has_freed_much_less_than(planned);
        account.goal.key != CeilingKey::Free && has_delivered && account.was_promised(plan)
    };
    !report.interrupted
        && freed_less(plan, report).is_empty()
        && unmet(plan, report).any(|account| is_worth_it(&account))
}

pub fn freed_less(plan: &Plan, report: &Report) -> Vec<Warning> {
    let warning = |account: Account| {
        let key = account.goal.key;
        let expected = account.goal.expected(&report.outcomes, Outcome::frees);
        (expected >= account.goal.noticeable() && account.has_freed_much_less_than(expected)).then(|| {
            let message = format!("only {} came free on {}, where the deletions should have freed {}", key.show(account.gain()), account.disk.pool.label, key.show(expected));
            WarningCode::FreedLess.says(message).help("look for what is filling that disk, or for what still has the data: a snapshot, or a process that holds deleted files open")
        })
    };
    let mut warnings: Vec<Warning> = unmet(plan, report).filter_map(warning).collect();
    warnings.dedup();
    warnings
}

/// Replaces the estimates in the plan's ceilings by what was measured. Returns a warning for each
/// that the plan took for met, and that is not.
pub fn settle_ceilings(plan: &mut Plan, report: &Report) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (disk, measured) in plan.disks.iter().zip(&report.disks) {
        for ceiling in plan
            .ceilings
            .iter_mut()
            .filter(|ceiling| ceiling.device == Some(disk.pool.space.device))
        {
            let Some((goal, target)) = disk
                .goals
                .iter()
                .find(|goal| goal.key == ceiling.key)
                .zip(ceiling.target)
            else {
                continue;
            };
            let was_met = ceiling.met == Some(true);
            let level = measured
                .after
                .clone()
                .map(|after| goal.level(measured.before, after));
            ceiling.after = level.clone().ok();
            ceiling.met = ceiling.after.map(|level| level >= target);
            let problem =
                match level {
                    Ok(level) if was_met && level < target => {
                        format!(
                            "still misses its target by {}",
                            goal.key.show(target - level)
                        )
                    }
                    Ok(level)
                        if goal.key == CeilingKey::Free
                            && level > 0
                            && measured.after.as_ref().is_ok_and(|after| after.free == 0) =>
                    {
                        let message = format!(
                            "--free has freed {} on {}, but all of it went to root's reserve",
                            goal.key.show(level),
                            disk.pool.label
                        );
                        warnings.push(WarningCode::CeilingUnmet.says(message).help(
                            "other users still have no space, so run it again, or with more",
                        ));
                        continue;
                    }
                    Ok(_) => continue,
                    Err(cause) => format!("cannot be checked: {cause}"),
                };
            let mut complaint = WarningCode::CeilingUnmet.says(format_args!(
                "{} for {} {problem}",
                goal.key.spelling(),
                disk.pool.label
            ));
            if goal.key != CeilingKey::Free {
                complaint = complaint.of_rule(&plan.rules[ceiling.rule as usize].address);
            }
            warnings.push(complaint.help("`lapse plan` shows what another apply would take"));
        }
    }
    warnings
}
