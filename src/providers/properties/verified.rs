//! The verifier agrees with every plan, and refuses each kind of wrong one.

use std::time::Duration;

use proptest::prelude::*;

use super::host::Host;
use super::sketch::sketch;
use crate::model::{Cause, Decision, Outcome, Plan, digest};
use crate::plan::Selection;
use crate::verify::{FRESH, Refusal, Timing, Verifier};

const AT_ONCE: Timing = Timing {
    taken: Duration::ZERO,
    ended: Duration::ZERO,
};

/// A verifier that has examined all of `look`'s deletions, and those that it refused.
fn examined<'p>(shown: &'p Plan, look: &Plan) -> (Verifier<'p>, Vec<(usize, Refusal)>) {
    let mut verifier = Verifier::new(shown);
    let judged: Vec<_> = look.deletions().map(|(index, _)| (index, index)).collect();
    let refused = verifier.examine(look, judged.into_iter(), AT_ONCE);
    (verifier, refused)
}

/// With about one reading in sixteen unknown.
fn doubtful(host: &Host, salt: u32) -> Plan {
    host.plan_with(&Selection::default(), |question| {
        digest(format!("{salt} {question:?}")).starts_with('0')
    })
}

proptest! {
    #![proptest_config(crate::model::seeded())]

    #[test]
    fn every_deletion_of_a_plan_gets_a_permit(sketch in sketch(), salt: u32, is_destroy: bool) {
        let host = Host::new(&sketch);
        let destroy = Selection { destroy: Some(Vec::new()), ..Selection::default() };
        let plan = if is_destroy { host.plan(&destroy) } else { doubtful(&host, salt) };
        let (verifier, refused) = examined(&plan, &plan);
        prop_assert_eq!(refused, []);
        let all_done = vec![Some(Outcome::Deleted); plan.resources.len()];
        for (index, resource) in plan.resources.iter().enumerate() {
            let permit = verifier.permit(index, &all_done, Duration::ZERO);
            prop_assert_eq!(permit.is_ok(), resource.goes(), "{}", resource.name());
        }
    }

    #[test]
    fn a_planner_that_deletes_what_is_unknown_or_in_use_is_refused(sketch in sketch(), salt: u32) {
        let mut plan = doubtful(&Host::new(&sketch), salt);

        for index in 0..plan.resources.len() {
            let decision = &plan.resources[index].decision;
            if matches!(decision, Decision::Unknown { .. }) || matches!(decision.reason(), "in-use" | "live") {
                let deletion = Decision::Delete { cause: Cause::Expired, step: 1, removal: None };
                let right = std::mem::replace(&mut plan.resources[index].decision, deletion);
                let (_, refused) = examined(&plan, &plan);
                prop_assert!(refused.iter().any(|(it, _)| *it == index), "{} is {}", plan.resources[index].name(), right.reason());
                plan.resources[index].decision = right;
            }
        }
    }

    #[test]
    fn a_later_look_adds_nothing_to_what_was_shown(sketch in sketch()) {
        let mut host = Host::new(&sketch);
        let shown = host.plan(&Selection::default());
        host.live.clear();
        let look = host.plan(&Selection::default());
        let (_, refused) = examined(&shown, &look);
        for (index, _) in look.deletions().filter(|(index, _)| !shown.resources[*index].goes()) {
            prop_assert!(refused.contains(&(index, Refusal::NotShown)));
        }
    }

    #[test]
    fn a_permit_needs_a_fresh_look_and_the_holders_gone(sketch in sketch()) {
        let plan = Host::new(&sketch).plan(&Selection::default());
        let (verifier, _) = examined(&plan, &plan);
        let nothing_done = vec![None; plan.resources.len()];
        for (index, _) in plan.deletions() {
            prop_assert_eq!(verifier.permit(index, &nothing_done, FRESH).err(), Some(Refusal::Stale));
            let is_held = matches!(verifier.permit(index, &nothing_done, Duration::ZERO), Err(Refusal::Held(_)));
            prop_assert_eq!(is_held, plan.order().any(|edge| edge.to == index));
        }
    }
}
