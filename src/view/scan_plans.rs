//! The plans behind a scan: that of `clean`, and that of the policy if there is one.
//!
//! A plan wants folders walked, and a scan walks everything anyway. So the scan's walk waits until both plans have
//! asked, and answers them on its way.

use crate::Error;
use crate::engine::observe::Observer;
use crate::engine::session::Session;
use crate::model::census::{Fate, Finding};
use crate::model::{Decision, HashMap, HashSet, Plan, Reading, Resource, SOURCE};
use crate::plan::{Selection, ShownSizes};
use crate::providers::files::catalogue::CATALOGUE;
use crate::providers::files::io::tree::Walk;
use crate::providers::files::readings::{Answer, Tree};
use crate::providers::{Asker, Inventory, Question, files};
use crate::scan::Wanted;

/// Calls `walk` exactly once, with the folders that the plan wants walked first. That returns a tree for each.
pub fn plan_on_the_way(
    session: &Session,
    no_exec: bool,
    inventory: &mut Inventory,
    walk: impl FnOnce(Wanted) -> Vec<Tree>,
) -> Result<Plan, Error> {
    let (local, mut walk) = (&session.world.local, Some(walk));
    let selection = Selection {
        shows_sizes: ShownSizes::All,
        ..Selection::default()
    };
    let now = local.clock.now();
    let plan = |asker: &Asker| {
        crate::providers::plan(
            session.rulebook,
            asker,
            &selection,
            now,
            &session.setup.zone,
        )
    };
    let wanted = |inventory: &Inventory, walks: Vec<Walk>| {
        let made = files::known(inventory).flat_map(|(_, answer)| match answer {
            Answer::Recognised(found) => &found.made[..],
            _ => &[],
        });
        Wanted {
            walks,
            made: made.map(|it| it.place.clone()).collect(),
            open: files::io::open_files(local, inventory),
            local: local.clone(),
        }
    };
    let answer_trees = |inventory: &mut Inventory, questions: &[Question]| {
        let trees = questions.iter().filter_map(|question| match question {
            Question::Files(files::Question::Tree(asked)) => Some(asked),
            _ => None,
        });
        let asked = Vec::from_iter(trees.collect::<HashSet<_>>());
        let Some(walk) = walk.take_if(|_| !asked.is_empty()) else {
            return;
        };
        let walks = asked.iter().map(|it| Walk {
            keep: it.keep.clone(),
            ..Walk::of(it.path.clone())
        });
        let trees = walk(wanted(inventory, walks.collect()));
        for (question, tree) in asked
            .into_iter()
            .zip(trees)
            .filter(|(_, tree)| tree.entries > 0)
        {
            inventory.set(question.clone(), Reading::Known(tree));
        }
    };
    let planned =
        Observer::with(no_exec)(&session.world).settle_with(inventory, plan, answer_trees);
    if let Some(walk) = walk {
        walk(wanted(inventory, Vec::new()));
    }
    Ok(planned?.plan)
}

/// The resources of `clean`'s plan as findings. A plan looks for holds only on what is due, so a second one is made, in
/// which all is.
pub fn findings(
    session: &Session,
    inventory: &mut Inventory,
    plan: &Plan,
) -> Result<Vec<Finding>, Error> {
    let at_any_age = Selection {
        older_than: Some(std::time::Duration::ZERO),
        ..Selection::default()
    };
    let all_due = session
        .plan(session.observer(), inventory, &at_any_age)?
        .plan;
    let all_due: HashMap<_, _> = all_due.listed().map(|(_, it)| (it.name(), it)).collect();
    let finding = |it: &Resource| {
        let made = it.notes.as_ref().and_then(|notes| notes.made.as_ref());
        let command =
            made.and_then(|made| CATALOGUE.entries.get(&made.entry)?.remove_with.as_ref());
        let is_young = it.is_young();
        let judged = all_due.get(it.name()).filter(|_| is_young).unwrap_or(&it);
        let evidence = judged
            .decision
            .evidence()
            .filter(|_| judged.is_held() || judged.is_unknown());
        let held_by = command.map(|command| format!("left to `{command}`"));
        Finding {
            what: crate::render::clean::what(it),
            entry: made.map(|made| made.entry.clone()),
            name: it.name().clone(),
            bytes: it.bytes.unwrap_or(0),
            is_several: false,
            since: it.since,
            held_by: Vec::from_iter(held_by.or(evidence.map(|it| it.detail.clone()))),
            fate: match it.decision {
                Decision::Delete { .. } if it.is_quarantined() => Fate::Trashed,
                Decision::Delete { .. } => Fate::Deleted,
                Decision::Keep { .. } | Decision::Unknown { .. } => Fate::Kept,
            },
            rule: None,
        }
    };
    // The walk shows a trash as a whole.
    let is_shown = |it: &&Resource| it.kind() != SOURCE && (it.goes() || !it.is_in_trash());
    Ok(plan
        .listed()
        .map(|(_, it)| it)
        .filter(is_shown)
        .map(finding)
        .collect())
}
