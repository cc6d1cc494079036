//! The planner's promises, on generated hosts and policies. `PROPTEST_CASES` runs more of them.

mod host;
mod rare;

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::host::{Dice, Host};
use super::Selection;
use crate::model::*;
use crate::policy::Floor;

fn dice() -> impl Strategy<Value = Vec<u8>> {
    proptest::collection::vec(any::<u8>(), 320)
}

fn deleted(plan: &Plan) -> BTreeSet<Text> {
    plan.deletions().map(|(_, resource)| resource.name.clone()).collect()
}

fn planned(dice: &[u8]) -> (Host, Plan) {
    let host = Host::new(&mut Dice(dice.iter()));
    let plan = host.plan(&host.parsed(), &Selection::default(), |_| false);
    (host, plan)
}

fn explain(host: &Host, plans: &[&Plan]) -> String {
    let line = |resource: &Resource| {
        format!(
            "{} {:?} {:?} {} {}\n",
            resource.name,
            resource.since.map(|since| host::NOW.since(since).as_secs() / 3600),
            resource.bytes,
            resource.decision.action(),
            resource.decision.reason()
        )
    };
    let plans = plans.iter().map(|plan| {
        format!("{}{:?}\n", plan.listed().map(|(_, resource)| line(resource)).collect::<String>(), plan.ceilings)
    });
    format!("\n{}\n{:?}\n{}", host.policy, host.needs(), plans.collect::<Vec<_>>().join("\n"))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 4000, ..ProptestConfig::default() })]

    #[test]
    fn nothing_that_something_kept_needs_is_deleted(dice in dice()) {
        let (host, plan) = planned(&dice);
        let gone = deleted(&plan);
        for (user, needed) in host.needs() {
            prop_assert!(gone.contains(&user) || !gone.contains(&needed), "{user} needs {needed}{}", explain(&host, &[&plan]));
        }
        for (_, passenger) in plan.deletions().filter(|(_, resource)| resource.is_carried()) {
            prop_assert!(gone.contains(&parent_of(&passenger.name).unwrap().into()), "{}", explain(&host, &[&plan]));
        }
        for open in &host.open {
            prop_assert!(!gone.iter().any(|path| at_or_below(open, path)), "{open} is open");
        }
    }

    #[test]
    fn nothing_out_of_scope_or_running_is_deleted(dice in dice()) {
        let (host, plan) = planned(&dice);
        for name in deleted(&plan).into_iter().filter(|name| last_part(name).starts_with(b"theirs")) {
            prop_assert!(host.records.iter().any(|(.., folder)| *folder == name), "{name}");
        }
        let running = host.containers.iter().filter(|container| container.running && deleted(&plan).contains(&container.name));
        prop_assert!(host.policy.contains("include_running") || running.count() == 0);
    }

    #[test]
    fn users_go_before_what_they_use(dice in dice()) {
        let (host, plan) = planned(&dice);
        let step = |name: &Text| plan.resources.iter().find(|resource| resource.name == *name).and_then(Resource::step);
        let needs = host.needs();
        let leads_to = |from: &Text, to: &Text| {
            let next = |names: BTreeSet<_>| needs.iter().filter(|(user, _)| names.contains(user)).map(|(_, needed)| needed.clone()).chain(names.clone()).collect();
            (0..6).fold(BTreeSet::from([from.clone()]), |names, _| next(names)).contains(to)
        };
        for (user, needed) in needs.iter().filter(|(user, needed)| step(user).is_some() && step(needed).is_some()) {
            // A record goes after what it owns. Containers that share each other have no right order.
            let is_exempt = user.starts_with(b"r") || (!user.starts_with(b"/") && leads_to(needed, user));
            let is_carried = plan.resources.iter().any(|resource| resource.name == *user && resource.is_carried());
            prop_assert!(is_exempt || step(user) < step(needed) || (is_carried && step(user) == step(needed)), "{user} before {needed}{}", explain(&host, &[&plan]));
        }
        for edge in plan.edges.iter().filter(|edge| edge.orders) {
            prop_assert!(plan.resources[edge.from].step() < plan.resources[edge.to].step());
        }
    }

    #[test]
    fn making_a_reading_unknown_never_adds_a_deletion(dice in dice(), salt: u32, rarity in 3u32..30) {
        let (host, plan) = planned(&dice);
        let fails = |question: &Question| u32::from_str_radix(&digest(format!("{salt} {question:?}"))[..6], 16).unwrap().is_multiple_of(rarity);
        let doubtful = host.plan(&host.parsed(), &Selection::default(), fails);
        let added: Vec<_> = deleted(&doubtful).difference(&deleted(&plan)).cloned().collect();
        prop_assert!(added.is_empty(), "{added:?}{}", explain(&host, &[&plan, &doubtful]));
    }

    #[test]
    fn what_a_record_owns_never_goes_to_another_rule_for_want_of_a_look(dice in dice()) {
        let host = Host::new(&mut Dice(dice.iter()));
        let plan = host.plan(&host.parsed(), &Selection::default(), |question| matches!(question, Question::Owned(_)));
        prop_assert!(host.records.iter().all(|(.., folder)| !deleted(&plan).contains(folder)), "{}", explain(&host, &[&plan]));
    }

    #[test]
    fn narrowing_the_selection_never_adds_a_deletion(dice in dice(), rule in 0..7usize) {
        let (host, plan) = planned(&dice);
        let policy = host.parsed();
        let narrow = host.plan(&policy, &Selection { only: vec![policy.rules[rule].address.clone()], ..Selection::default() }, |_| false);
        let added: Vec<_> = deleted(&narrow).difference(&deleted(&plan)).cloned().collect();
        prop_assert!(added.is_empty(), "{added:?} with only {rule}{}", explain(&host, &[&plan, &narrow]));
    }

    #[test]
    fn floors_always_hold(dice in dice()) {
        let (host, plan) = planned(&dice);
        let policy = host.parsed();
        // Logs and images have a group for each folder and repository; the newest of all is the newest of one.
        for (id, rule) in policy.each_rule().filter(|(_, rule)| rule.floors.iter().any(|(floor, _)| matches!(floor, Floor::Last | Floor::Daily))) {
            let is_match = |resource: &&Resource| resource.rules.contains(&id) && (resource.kind == Kind::Record || !rule.address.starts_with("records"));
            let members: Vec<_> = plan.resources.iter().filter(is_match).collect();
            let newest = members.iter().map(|resource| resource.since).max();
            prop_assert!(members.is_empty() || members.iter().any(|resource| Some(resource.since) == newest && !resource.goes()), "{}", explain(&host, &[&plan]));
        }
    }

    #[test]
    fn a_ceiling_takes_the_oldest_and_no_more_than_it_needs(dice in dice(), ceiling in 0..3usize) {
        let mut host = Host::new(&mut Dice(dice.iter()));
        let term = ["max_count = 2", "max_size = \"9kB\"", "min_free = \"20%\""][ceiling];
        host.policy = format!("version = 1\n[docker]\n[folders.f]\npaths = \"/w/f/ours-*\"\n{term}\nkeep_if = [{{ command = [\"probe\", \"{{name}}\"] }}]");
        let plan = host.plan(&host.parsed(), &Selection::default(), |_| false);
        if let Some((_, last)) = plan.deletions().max_by_key(|(_, resource)| resource.since) {
            let Ceiling { after, target, key, .. } = plan.ceilings[0];
            let amount = if key == CeilingKey::MaxCount { 1 } else { last.bytes.unwrap() };
            let was_needed = if key == CeilingKey::MinFree { after - amount < target } else { after + amount > target };
            prop_assert!(was_needed, "{}", explain(&host, &[&plan]));
            let spared = plan.listed().filter(|(_, resource)| resource.decision.reason() == "young" && resource.since < last.since);
            prop_assert_eq!(spared.count(), 0, "{}", explain(&host, &[&plan]));
        }
        let could_go = plan.listed().any(|(_, resource)| resource.decision.reason() == "young" && host::NOW.since(resource.since.unwrap()).as_secs() > 600);
        prop_assert!(plan.ceilings.iter().all(|ceiling| ceiling.met == Some(true)) || !could_go, "{}", explain(&host, &[&plan]));
    }

    #[test]
    fn a_second_plan_asks_for_no_more(dice in dice()) {
        let (host, plan) = planned(&dice);
        let second = host.after(&plan).plan(&host.parsed(), &Selection::default(), |_| false);
        prop_assert!(deleted(&second).is_empty(), "{:?}{}", deleted(&second), explain(&host, &[&plan, &second]));
    }
}
