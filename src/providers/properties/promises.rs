//! What holds on every host.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;

use proptest::prelude::*;

use super::deleted;
use super::host::{Host, NOW};
use super::sketch::{PROBE, RULES, Sketch, UNIT, sketch};
use crate::model::{
    Ceiling, CeilingKey, Link, Plan, Resource, RuleId, Text, at_or_below, below, digest, last_part,
    parent_of,
};
use crate::plan::{Bound, Focus, Name, Purpose, Selection, Shown};
use crate::policy::Floor;
use crate::providers::{Question, files};

fn planned(sketch: &Sketch) -> (Host, Plan) {
    let host = Host::new(sketch);
    let plan = host.plan(&Selection::default());
    (host, plan)
}

/// A line for each resource of each plan.
fn explain(plans: &[&Plan]) -> String {
    let mut text = String::new();
    for plan in plans {
        text.push('\n');
        for (_, resource) in plan.listed() {
            let (name, decision) = (resource.name(), &resource.decision);
            let _ = writeln!(text, "{name}: {} {}", decision.action(), decision.reason());
        }
        for Ceiling {
            key,
            before,
            after,
            target,
            ..
        } in &plan.ceilings
        {
            let _ = writeln!(
                text,
                "{}: {before:?} to {after:?}, target {target:?}",
                key.word()
            );
        }
    }
    text
}

fn added(to: &Plan, by: &Plan) -> Vec<Text> {
    deleted(by).difference(&deleted(to)).cloned().collect()
}

/// `destroy` of one rule's resources, or of all.
fn destroy(rule: usize) -> Selection {
    let only = Vec::from_iter(RULES.get(rule).map(|(address, ..)| address.to_string()));
    Selection {
        only,
        destroy: Some(Vec::new()),
        ..Selection::default()
    }
}

fn deletes_only_what_nothing_needs(host: &Host, plan: &Plan) -> Result<(), TestCaseError> {
    let gone = deleted(plan);
    for (user, needed) in host.needs() {
        // A log that no rule matches is just a part of its folder.
        let is_a_resource = !user.ends_with(b".log")
            || plan
                .resources
                .iter()
                .any(|resource| *resource.name() == user);
        prop_assert!(
            !is_a_resource || gone.contains(&user) || !gone.contains(&needed),
            "{user} needs {needed}{}",
            explain(&[plan])
        );
    }
    for (_, content) in plan
        .deletions()
        .filter(|(_, resource)| resource.is_deleted_with_parent())
    {
        prop_assert!(
            gone.contains(&parent_of(content.name()).unwrap().into()),
            "{}",
            explain(&[plan])
        );
    }
    for open in &host.open {
        prop_assert!(
            !gone.iter().any(|path| at_or_below(open, path)),
            "{open} is open"
        );
    }
    for name in gone
        .iter()
        .filter(|name| last_part(name).starts_with(b"theirs"))
    {
        prop_assert!(
            host.records.iter().any(|(.., folder)| folder == name),
            "{name} is out of scope"
        );
    }
    Ok(())
}

/// A second look at one deletion of `plan`, as the executor would ask for it before anything has
/// been deleted.
fn look_again(selection: &Selection, plan: &Plan, index: usize) -> Selection {
    let closure = |follows: &dyn Fn(Link, bool) -> bool| {
        let mut found = BTreeSet::from([index]);
        for _ in 0..plan.resources.len() {
            let edges = plan
                .edges
                .iter()
                .filter(|edge| found.contains(&edge.to) && plan.resources[edge.from].goes());
            let more: Vec<usize> = edges
                .filter(|edge| follows(edge.link, edge.orders))
                .map(|edge| edge.from)
                .collect();
            found.extend(more);
        }
        found.into_iter().map(|index| &plan.resources[index])
    };
    let judged = closure(&|link, orders| link.holds() && (!orders || link == Link::PartOf));
    let related: Vec<&Resource> = closure(&|_, _| true).collect();
    let focus = Focus {
        picked: Vec::new(),
        judged: judged.map(|resource| resource.identity()).collect(),
        related: related.iter().map(|resource| resource.identity()).collect(),
    };
    let as_shown = |resource: &&Resource| {
        let stands = !focus.judged.contains(&resource.identity());
        (
            resource.identity(),
            Shown {
                stands,
                ..Shown::of(resource).unwrap()
            },
        )
    };
    let shown = related.iter().map(as_shown).collect();
    Selection {
        bound: Some(Arc::new(Bound {
            shown,
            focus: Some(focus),
        })),
        ..selection.clone()
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        max_shrink_iters: 20_000,
        ..crate::model::seeded()
    })]

    #[test]
    fn nothing_that_is_needed_open_running_or_out_of_scope_is_deleted(sketch in sketch()) {
        let (host, plan) = planned(&sketch);
        deletes_only_what_nothing_needs(&host, &plan)?;
        let stops_one = host.containers.iter().any(|it| it.running && deleted(&plan).contains(&it.name));
        prop_assert!(!stops_one || sketch.policy.contains("include_running"));
    }

    #[test]
    fn destroy_takes_nothing_that_is_needed_open_or_out_of_scope(sketch in sketch(), rule in 0..8usize) {
        let host = Host::new(&sketch);
        let plan = host.plan(&destroy(rule));
        deletes_only_what_nothing_needs(&host, &plan)?;
        prop_assert!(plan.deletions().all(|(_, resource)| resource.is_forced()), "{}", explain(&[&plan]));
    }

    #[test]
    fn what_goes_with_a_quarantined_folder_can_come_back(sketch in sketch(), rule in 0..9usize) {
        let host = Host::new(&sketch);
        let plan = host.plan(&if rule < 8 { destroy(rule) } else { Selection::default() });
        for (_, folder) in plan.deletions().filter(|(_, resource)| resource.is_quarantined()) {
            prop_assert_eq!(folder.frees(), 0);
            let mut inside = plan.deletions().filter(|(_, inner)| below(inner.name(), folder.name()).is_some());
            prop_assert!(inside.all(|(_, inner)| inner.is_quarantined() || !inner.is_deleted_with_parent()));
        }
        // Outside `destroy`, one rule that quarantines is enough, whichever rule finds the path
        // due.
        for (id, _) in host.rulebook.policy.each_rule().filter(|(_, own)| own.quarantine.is_some() && rule == 8) {
            prop_assert!(plan.deletions().all(|(_, it)| !it.rules.contains(&id) || it.is_quarantined()));
        }
    }

    #[test]
    fn users_go_before_what_they_use(sketch in sketch()) {
        let (host, plan) = planned(&sketch);
        let find = |name: &Text| plan.resources.iter().find(|resource| resource.name() == name && resource.goes());
        let needs = host.needs();
        let leads_to = |from: &Text, to: &Text| {
            let mut reached = BTreeSet::from([from]);
            for _ in 0..host.containers.len() {
                let next: Vec<_> = needs.iter().filter(|(user, _)| reached.contains(user)).collect();
                reached.extend(next.into_iter().map(|(_, needed)| needed));
            }
            reached.contains(to)
        };
        for (user, needed) in needs.iter().filter_map(|(user, needed)| find(user).zip(find(needed))) {
            // A record goes after what it owns. Containers that share each other have no right
            // order.
            let is_exempt =
                user.kind().word() == "record" || (!user.kind().is_path() && leads_to(needed.name(), user.name()));
            let goes_with_it = user.is_deleted_with_parent() && user.step() == needed.step();
            let is_in_order = is_exempt || goes_with_it || user.step() < needed.step();
            prop_assert!(is_in_order, "{} before {}{}", user.name(), needed.name(), explain(&[&plan]));
        }
        for edge in plan.edges.iter().filter(|edge| edge.orders) {
            prop_assert!(plan.resources[edge.from].step() < plan.resources[edge.to].step());
        }
    }

    #[test]
    fn making_a_reading_unknown_adds_no_deletion_but_for_free_space(sketch in sketch(), salt: u32, rarity in 3u32..30) {
        let (host, plan) = planned(&sketch);
        let mut failed = Vec::new();
        let doubtful = host.plan_with(&Selection::default(), |question| {
            let dice = u32::from_str_radix(&digest(format!("{salt} {question:?}"))[..6], 16).unwrap();
            failed.extend(dice.is_multiple_of(rarity).then(|| question.clone()));
            dice.is_multiple_of(rarity)
        });
        let added = added(&plan, &doubtful);
        // A doubt stops free space's queue only from its own place on, and only that queue can go beyond.
        let evictions = doubtful.disks.iter().flat_map(|disk| &disk.evictions).flat_map(|eviction| &eviction.resources);
        let for_space: Vec<&Text> = evictions.map(|index| doubtful.resources[*index].name()).collect();
        let is_for_space = added.iter().any(|name| for_space.contains(&name));
        prop_assert!(added.is_empty() || is_for_space, "{added:?} when {failed:?} fail{}", explain(&[&plan, &doubtful]));
    }

    #[test]
    fn what_a_record_owns_never_goes_to_another_rule_for_want_of_a_look(sketch in sketch()) {
        let host = Host::new(&sketch);
        let fails = |question: &Question| matches!(question, Question::Files(files::Question::Owned(_)));
        let plan = host.plan_with(&Selection::default(), fails);
        let gone = deleted(&plan);
        prop_assert!(host.records.iter().all(|(.., folder)| !gone.contains(folder)), "{}", explain(&[&plan]));
    }

    #[test]
    fn narrowing_the_selection_never_adds_a_deletion(sketch in sketch(), rule in 0..7usize) {
        let (host, plan) = planned(&sketch);
        let narrow = host.plan(&Selection { only: vec![RULES[rule].0.into()], ..Selection::default() });
        let added = added(&plan, &narrow);
        prop_assert!(added.is_empty(), "{added:?} with only {}{}", RULES[rule].0, explain(&[&plan, &narrow]));
    }

    #[test]
    fn no_plan_splits_a_unit(sketch in sketch(), rule in 0..24usize, salt: u32) {
        // Most rules get the key, so that most units have several members.
        let policy = sketch.policy.replace(&format!("{UNIT}\n"), "").replace("{n}'\n", &format!("{{n}}'\n{UNIT}\n"));
        let host = Host::new(&Sketch { policy, ..sketch });
        let selection = match rule {
            0..7 => Selection { only: vec![RULES[rule].0.into()], ..Selection::default() },
            7..15 => destroy(rule - 7),
            _ => Selection::default(),
        };
        let plan = host.plan_with(&selection, |question| salt % 2 == 1 && digest(format!("{salt} {question:?}")).starts_with('0'));
        // Worked out apart from the planner: the last character of each name is its unit.
        let mut fates: BTreeMap<u8, BTreeSet<bool>> = BTreeMap::new();
        for resource in plan.resources.iter().filter(|it| last_part(it.name()).starts_with(b"ours-")) {
            let has_unit = |rule: &RuleId| host.rulebook.policy.rule(*rule).unit.is_some();
            if resource.rules.iter().any(has_unit) {
                fates.entry(*resource.name().last().unwrap()).or_default().insert(resource.goes());
            }
        }
        prop_assert!(fates.values().all(|goes| goes.len() == 1), "{}", explain(&[&plan]));
    }

    #[test]
    fn floors_always_hold(sketch in sketch()) {
        let (host, plan) = planned(&sketch);
        // Logs and images have a group for each folder and repository; the newest of all is the
        // newest of one.
        for (id, rule) in host.rulebook.policy.each_rule() {
            if !rule.floors.iter().any(|(floor, _)| matches!(floor, Floor::Last | Floor::Daily)) {
                continue;
            }
            let is_member = |it: &&Resource| it.rules.contains(&id) && it.kind() == rule.kind.resource;
            let members: Vec<_> = plan.resources.iter().filter(is_member).collect();
            let newest = members.iter().map(|resource| resource.since).max();
            let keeps_the_newest = members.iter().any(|resource| Some(resource.since) == newest && !resource.goes());
            prop_assert!(members.is_empty() || keeps_the_newest, "{}", explain(&[&plan]));
        }
    }

    #[test]
    fn a_ceiling_takes_the_oldest_and_no_more_than_it_needs(sketch in sketch(), ceiling in 0..3usize) {
        let term = ["max_count = 2", "max_size = '9kB'", "min_free = '20%'"][ceiling];
        let policy = format!("[docker]\n[folders.f]\npaths = '/w/f/ours-*'\n{term}\n{PROBE}");
        let (_, plan) = planned(&Sketch { policy, ..sketch });
        let young = || plan.resources.iter().filter(|resource| resource.decision.reason() == "young");
        // Of several that are as young, the last in the plan was the last in the queue.
        if let Some((_, last)) = plan.deletions().max_by_key(|(_, resource)| resource.since) {
            let Ceiling { after: Some(after), target: Some(target), key, .. } = plan.ceilings[0] else {
                panic!("every reading is known");
            };
            let amount = if key == CeilingKey::MaxCount { 1 } else { last.bytes.unwrap() };
            let was_needed = if key == CeilingKey::MinFree { after - amount < target } else { after + amount > target };
            prop_assert!(was_needed, "{}", explain(&[&plan]));
            prop_assert!(young().all(|spared| spared.since >= last.since), "{}", explain(&[&plan]));
        }
        let could_go = young().any(|resource| NOW.since(resource.since.unwrap()).as_secs() > 600);
        prop_assert!(plan.ceilings.iter().all(|it| it.met == Some(true)) || !could_go, "{}", explain(&[&plan]));
    }

    #[test]
    fn a_second_plan_asks_for_no_more(sketch in sketch()) {
        let (host, plan) = planned(&sketch);
        let second = host.after(&plan).plan(&Selection::default());
        prop_assert!(deleted(&second).is_empty(), "{:?}{}", deleted(&second), explain(&[&plan, &second]));
    }

    #[test]
    fn why_agrees_with_the_plan_although_it_asks_less(sketch in sketch(), number: usize) {
        let (host, plan) = planned(&sketch);
        let Some(index) = number.checked_rem(plan.resources.len()) else { return Ok(()) };
        let (name, decision) = (plan.resources[index].name(), &plan.resources[index].decision);
        let purpose = Purpose::Explain(Name { text: name.clone(), path: None });
        let why = host.plan(&Selection { purpose, ..Selection::default() });
        prop_assert_eq!(why.resources[index].decision.action(), decision.action(), "{}{}", name, explain(&[&plan, &why]));
    }

    #[test]
    fn a_second_look_spares_what_has_come_into_use_and_nothing_else(sketch in sketch(), rule in 0..16usize, number: usize) {
        let mut host = Host::new(&sketch);
        let selection = if rule < 8 { destroy(rule) } else { Selection::default() };
        let plan = host.plan(&selection);
        let deletions: Vec<_> = plan.deletions().collect();
        let Some((index, resource)) = number.checked_rem(deletions.len()).map(|at| deletions[at]) else { return Ok(()) };
        let again = look_again(&selection, &plan, index);

        let unchanged = host.plan(&again);
        prop_assert!(deleted(&unchanged).contains(resource.name()), "{}{}", resource.name(), explain(&[&plan, &unchanged]));
        prop_assert!(added(&plan, &unchanged).is_empty(), "{}", explain(&[&plan, &unchanged]));

        let owned = host.records.iter().find(|(id, ..)| id.as_bytes() == &resource.name()[..]);
        let path = owned.map_or(resource.name(), |(.., folder)| folder).clone();
        if path.starts_with(b"/") {
            host.open.insert(path);
            let changed = host.plan(&again);
            prop_assert!(!deleted(&changed).contains(resource.name()), "{}{}", resource.name(), explain(&[&plan, &changed]));
        }
    }
}
