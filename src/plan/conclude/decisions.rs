//! Each recorded decision, in the words of the plan.

use super::tables::Tables;
use crate::model::{ClaimId, Decision, Evidence, Keeping, NodeId, Reading, Text, Time, Unknown};
use crate::plan::combined::{CombinedVerdict, Reason};
use crate::plan::findings::Dependency;
use crate::plan::graph::{Claim, Role};
use crate::plan::traced::TracedDecision;
use crate::plan::{removal, waiting};
use crate::policy::CEILING_MIN_AGE;
use crate::policy::{Retention, show_age, show_duration};

pub fn decision(tables: Tables, node: NodeId, step: u32) -> Decision {
    let Tables {
        input,
        judgement,
        obstacles,
        contents,
        traced,
        ..
    } = tables;
    if let Some(cause) = obstacles
        .doubt(node)
        .filter(|_| input.graph.is_source(node))
    {
        let is_selected = input
            .graph
            .claims_on(node)
            .any(|(id, _)| judgement.selected.has(id));
        return if is_selected {
            unknown(cause)
        } else {
            keep(Keeping::Unselected, saying(cause.to_string()))
        };
    }
    match traced.of(node) {
        TracedDecision::Goes(cause) if !judgement.selected.is_judged(node) => Decision::Delete {
            cause,
            step,
            removal: None,
        },
        TracedDecision::Goes(cause) => {
            match removal::describe(input, &judgement.selected, contents, node) {
                Ok(removal) => Decision::Delete {
                    cause,
                    step,
                    removal,
                },
                Err(cause) => unknown(&cause),
            }
        }
        TracedDecision::Kept(reason) => Decision::Keep {
            reason: reason.keeping(),
            evidence: detail(tables, node, reason).map(|detail| Box::new(saying(detail))),
            due: falls_due(tables, node, reason),
        },
        TracedDecision::OwnHold => {
            let hold = obstacles
                .hold(node)
                .expect("this fate is given only to what has a hold");
            let held_by = [holders(tables, node), hold.by.clone()].concat();
            keep(
                hold.reason,
                Evidence {
                    detail: hold.detail.clone(),
                    held_by,
                    through: None,
                },
            )
        }
        TracedDecision::Held(reason) => keep(reason, through_its_holder(tables, node)),
        TracedDecision::Unknown(root) => {
            let cause = obstacles
                .doubt(root)
                .expect("this fate starts only at what has a doubt");
            if root == node {
                return unknown(cause);
            }
            let mut evidence = through_its_holder(tables, node);
            evidence.detail = format!("{}: {cause}", evidence.detail);
            Decision::Unknown {
                doubt: cause.doubt,
                evidence: Box::new(evidence),
            }
        }
    }
}

fn saying(detail: String) -> Evidence {
    Evidence {
        detail,
        ..Evidence::default()
    }
}

fn unknown(cause: &Unknown) -> Decision {
    Decision::Unknown {
        doubt: cause.doubt,
        evidence: Box::new(saying(cause.to_string())),
    }
}

fn keep(reason: Keeping, evidence: Evidence) -> Decision {
    Decision::Keep {
        reason,
        evidence: Some(Box::new(evidence)),
        due: None,
    }
}

fn through_its_holder(tables: Tables, node: NodeId) -> Evidence {
    let Dependency { from, link, .. } = tables
        .traced
        .through(node)
        .expect("a held resource has its link recorded");
    let graph = tables.input.graph;
    let mut detail = link.describe(&graph[from].describe());
    if let Some(how) = graph.findings.explanations.get(&(from, node, link)) {
        detail = format!("{detail}: {how}");
    }
    Evidence {
        detail,
        held_by: holders(tables, node),
        through: Some(from.index()),
    }
}

/// The names of the resources that stay and hold `node`, less those that stay only because of it.
fn holders(tables: Tables, node: NodeId) -> Vec<Text> {
    let Tables {
        input,
        obstacles,
        traced,
        ..
    } = tables;
    let stays_by_itself = |holder: &NodeId| {
        !traced.goes(*holder) && traced.through(*holder).is_none_or(|link| link.from != node)
    };
    let holders = obstacles
        .holders(node)
        .map(|dependency| dependency.from)
        .filter(stays_by_itself);
    let mut names: Vec<Text> = holders
        .map(|holder| input.graph[holder].name.clone())
        .collect();
    names.sort();
    names.dedup();
    names
}

fn detail(tables: Tables, node: NodeId, reason: Reason) -> Option<String> {
    let Tables {
        input, judgement, ..
    } = tables;
    let graph = input.graph;
    match reason {
        Reason::Young => {
            graph
                .claims_on(node)
                .find_map(|(id, _)| match judgement.ages.deadline(id)? {
                    Reading::Known(deadline) if deadline.is_forever() => {
                        Some("it is to live forever".into())
                    }
                    Reading::Known(deadline) => {
                        let end = deadline.end(judgement.ages.of(id).since())?;
                        (end > input.now).then(|| format!("its own deadline is {end}"))
                    }
                    Reading::Unknown(_) => None,
                })
        }
        Reason::Off | Reason::Unselected => None,
        Reason::RuleStopped => Some("its rule is over max_deletes or max_share".into()),
        Reason::Waiting => Some(match waiting::end(input, &judgement.selected, node) {
            Some(end) => format!(
                "it is due, but due_for makes it wait {} more",
                show_age(end.since(input.now))
            ),
            None => "it is due, and the next apply starts its due_for".into(),
        }),
        Reason::Backlog => Some("[guard] leaves it to a later run".into()),
        Reason::GoesWhole => Some("what it is a part of goes whole".into()),
        Reason::UnderCeiling
            if graph
                .claims_on(node)
                .all(|(_, claim)| input.rule(claim).only_trims()) =>
        {
            Some("its rule only trims".into())
        }
        Reason::UnderCeiling
            if graph
                .claims_on(node)
                .all(|(_, claim)| !input.rule(claim).has_retention_or_ceiling()) =>
        {
            Some("it has no deadline of its own, and its rule no retention".into())
        }
        Reason::Live => graph[node].life.as_ref().map(|life| life.evidence.clone()),
        Reason::Floor(floor) => Some(floor.key().into()),
        Reason::InQuarantine => {
            let span = graph
                .claims_on(node)
                .find_map(|(_, claim)| input.rule(claim).quarantine)?;
            Some(format!("in quarantine for {}", show_duration(span)))
        }
        Reason::TooYoungForCeiling => Some(format!(
            "nothing under {} old goes early, unless min_age says so",
            show_duration(CEILING_MIN_AGE)
        )),
        Reason::UnderCeiling => Some("its rule is within its limits".into()),
        Reason::Overruled => {
            let (_, keeping) =
                crate::plan::final_verdicts::overruled(graph, judgement, tables.evictions, node)?;
            Some(format!("{} keeps it", input.rule(&graph[keeping]).address))
        }
        Reason::NotInEarlierPlan => Some("it was not in the plan".into()),
        Reason::ChangedSinceEarlierPlan => Some("it changed since the plan".into()),
        Reason::NotAsked => Some("its keep_if was not asked".into()),
    }
}

/// When the last of its rules finds it due, if only its age keeps it.
fn falls_due(tables: Tables, node: NodeId, reason: Reason) -> Option<Time> {
    let Tables {
        input, judgement, ..
    } = tables;
    let is_only_young = match reason {
        Reason::Waiting => return waiting::end(input, &judgement.selected, node),
        Reason::Overruled => {
            matches!(
                judgement.combined_verdict(node),
                CombinedVerdict::Keep(Reason::Young) | CombinedVerdict::KeepUnlessEvicted(_)
            )
        }
        Reason::Young
        | Reason::InQuarantine
        | Reason::TooYoungForCeiling
        | Reason::UnderCeiling => true,
        Reason::Off | Reason::Live | Reason::Floor(_) => false,
        Reason::Unselected
        | Reason::NotInEarlierPlan
        | Reason::ChangedSinceEarlierPlan
        | Reason::NotAsked
        | Reason::RuleStopped
        | Reason::Backlog
        | Reason::GoesWhole => false,
    };
    let by_claim = |(id, claim): (ClaimId, &Claim)| {
        let rule = input.rule(claim);
        if let Some(Reading::Known(deadline)) = judgement.ages.deadline(id) {
            let since = judgement.ages.of(id).since();
            let old_enough = since.zip(rule.min_age).map(|(since, age)| since.plus(age));
            return deadline.end(since).max(old_enough);
        }
        let span = match input.selection.retention(rule)? {
            _ if claim.role == Role::Trashed => rule.quarantine?,
            Retention::After(span) => span.max(rule.min_age.unwrap_or(span)),
            Retention::Immediate => rule.min_age.unwrap_or_default(),
            Retention::Off => return None,
        };
        Some(judgement.ages.of(id).since()?.plus(span))
    };
    let lives_forever = |(id, _)| matches!(judgement.ages.deadline(id), Some(Reading::Known(it)) if it.is_forever());
    if is_only_young && !input.graph.claims_on(node).any(lives_forever) {
        input.graph.claims_on(node).filter_map(by_claim).max()
    } else {
        None
    }
}
