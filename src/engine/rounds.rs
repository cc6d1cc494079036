//! A run that goes round again has several plans. Its JSON and metrics show them as one.

use crate::model::{Decision, HashMap, Identity, Outcome, Plan, Report, WarningCode};

/// Adds a later round to the earlier ones. That round has no report if it was not applied.
pub fn merge((plan, report): (&mut Plan, &mut Report), later: Plan, later_report: Option<Report>) {
    let later_report = later_report.unwrap_or_default();
    let last_step = plan
        .resources
        .iter()
        .filter_map(|resource| resource.step())
        .max()
        .unwrap_or(0);
    // A log may be trimmed in two rounds, and each is a deletion of its own.
    let is_open = |index: &usize| {
        !report.outcomes[*index]
            .as_ref()
            .is_some_and(Outcome::is_done)
    };
    let open = (0..plan.resources.len()).filter(is_open);
    let places: HashMap<Identity, usize> = open
        .map(|index| (plan.resources[index].identity(), index))
        .collect();
    for (index, mut resource) in later.resources.into_iter().enumerate() {
        let outcome = later_report.outcomes.get(index).cloned().flatten();
        match &mut resource.decision {
            Decision::Delete { step, .. } => *step += last_step,
            // Its holder has another index here, and only `why` follows those.
            Decision::Unknown { evidence, .. } => evidence.through = None,
            Decision::Keep { .. } => continue,
        }
        match places.get(&resource.identity()) {
            Some(&place) if outcome.is_none() && report.outcomes[place].is_some() => {}
            Some(&place) => {
                plan.resources[place] = resource;
                report.outcomes[place] = outcome;
            }
            None => {
                plan.resources.push(resource);
                report.outcomes.push(outcome);
            }
        }
    }

    for ceiling in later
        .ceilings
        .into_iter()
        .filter(|ceiling| ceiling.key.is_free_space())
    {
        let mut same = plan.ceilings.iter_mut().filter(|it| {
            (it.rule, it.key, it.device) == (ceiling.rule, ceiling.key, ceiling.device)
        });
        if let Some(first) = same.next() {
            first.met = ceiling.met;
        }
    }
    for (disk, measured) in later.disks.iter().zip(later_report.disks) {
        if let Some(place) = plan
            .disks
            .iter()
            .position(|first| first.pool.space.device == disk.pool.space.device)
        {
            report.disks[place].after = measured.after;
        }
    }
    // The later round has judged the same ceilings anew.
    plan.warnings
        .retain(|warning| warning.code != WarningCode::CeilingUnmet || warning.rule.is_none());
    for warning in later.warnings {
        if !plan.warnings.contains(&warning) {
            plan.warnings.push(warning);
        }
    }
    plan.refusal = later.refusal;
    plan.has_stopped_rule |= later.has_stopped_rule;
    report.failed_hooks += later_report.failed_hooks;
    report.interrupted |= later_report.interrupted;
}
