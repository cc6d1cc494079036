//! What a policy could ever delete. A review compares this between two policies, since a plan shows
//! nothing of a protection that was dropped from something young.
//!
//! Ages, floors, ceilings and limits only put a deletion off, so none of them counts here.

use super::findings::{Dependency, Findings, Hold};
use super::graph::{Claim, Role};
use super::input::Input;
use super::kinds::{Asking, Said};
use super::obstacles::Obstacles;
use super::trace::Trace;
use super::{holds, select, units};
use crate::model::{
    Answered, ClaimId, Doubt, Exposure, Keeping, Link, NodeId, Pending, Reading, Shield, Table,
    all_answered,
};

pub fn exposures(input: Input) -> Result<Vec<Exposure>, Pending> {
    let graph = input.graph;
    let selected = select::select(input)?;
    let can_delete = |(id, claim): (ClaimId, &Claim)| {
        selected.has(id) && (claim.role == Role::Surplus || !input.rule(claim).only_trims())
    };
    let is_matched = |node: NodeId| !graph.is_source(node) && graph.claims_on(node).any(can_delete);

    let mut findings = graph.findings.clone();
    findings.extend(units::join(input).1);
    all_answered::<(), ()>(graph.nodes().filter(|node| is_matched(*node)).map(|node| {
        holds::inspect_one(input, node, &mut findings).and(ask_conditions(
            input,
            node,
            &mut findings,
        ))
    }))?;
    let is_structural = |it: &&Dependency| {
        matches!(
            it.link,
            Link::Inside | Link::Owns | Link::PartOf | Link::Unit
        )
    };
    let links = findings
        .links
        .iter()
        .filter(is_structural)
        .copied()
        .collect();
    let structure = Obstacles::new([Findings {
        links,
        ..Findings::default()
    }]);
    let obstacles = Obstacles::new([findings]);

    let own: Table<NodeId, Shield> = graph
        .nodes()
        .map(|node| own_shield(input, &obstacles, node))
        .collect();
    let mut shields = own.clone();
    let held_by = |it: Dependency| it.link.describe(&graph[it.from].describe());
    // A protected container may one day be removed by hand, so only for now does it shield its volume.
    let lasting = graph
        .nodes()
        .filter(|node| matches!(own[*node], Shield::Lasting(_)));
    Trace::new(graph, &structure).spread(lasting, |node, through| {
        if let Some(through) = through {
            shields[node] = Shield::Lasting(held_by(through));
        }
    });
    let stays = |node: &NodeId| {
        !graph.is_claimed(*node)
            || matches!(shields[*node], Shield::Lasting(_) | Shield::Passing(_))
    };
    let staying: Vec<NodeId> = graph.nodes().filter(stays).collect();
    let mut trace = Trace::new(graph, &obstacles);
    trace.spread(staying, |node, through| {
        if let Some(through) = through {
            shields[node] = Shield::Passing(held_by(through));
        }
    });
    trace.spread(
        graph.nodes().filter(|node| obstacles.has_doubt(*node)),
        |node, through| {
            if let Some(through) = through {
                shields[node] = shields[through.from].clone();
            }
        },
    );

    let exposure = |(node, shield): (NodeId, Shield)| Exposure {
        shield: if is_matched(node) {
            shield
        } else {
            Shield::Unmatched
        },
        is_stopped: is_stopped(input, node),
    };
    Ok(graph
        .nodes()
        .zip(shields.into_rows())
        .map(exposure)
        .collect())
}

/// No command is run for what is not due. A probe that has no answer yet leaves a doubt.
fn ask_conditions(input: Input, node: NodeId, findings: &mut Findings) -> Result<(), Pending> {
    for (_, claim) in input.graph.governing(node) {
        for condition in &input.rule(claim).keep_if {
            let asking = if condition.is_costly {
                Asking::IfAtHand
            } else {
                Asking::Now
            };
            match input.kinds.condition(claim, condition, asking).answered() {
                Err(Pending) if condition.is_costly => {
                    findings.mark_unknown(node, Doubt::ProbeFailed.because("it was not asked"))
                }
                Err(Pending) => return Err(Pending),
                Ok(Reading::Known(Said::Yes(evidence))) => {
                    findings.hold(node, Hold::new(Keeping::Live, evidence))
                }
                Ok(Reading::Known(Said::No(unless))) => {
                    unless
                        .into_iter()
                        .for_each(|keeper| findings.link(keeper.other, node, Link::Keeps));
                }
                Ok(Reading::Unknown(cause)) => findings.mark_unknown(node, cause),
            }
        }
    }
    Ok(())
}

fn is_stopped(input: Input, node: NodeId) -> bool {
    let mut rules = input
        .graph
        .matches(node)
        .map(|(_, claim)| input.rule(claim))
        .peekable();
    input.graph[node].life.is_some()
        && rules.peek().is_some()
        && rules.all(|rule| rule.includes_live)
}

fn own_shield(input: Input, obstacles: &Obstacles, node: NodeId) -> Shield {
    let graph = input.graph;
    let around = std::iter::once(node).chain(graph.ancestors(node));
    let mut rules = around
        .flat_map(|node| graph.claims_on(node))
        .map(|(_, claim)| input.rule(claim));
    if let Some(rule) = rules.find(|rule| rule.is_off()) {
        return Shield::Lasting(format!("{} is off", rule.address));
    }
    let life = graph[node]
        .life
        .as_ref()
        .filter(|_| !is_stopped(input, node));
    match (obstacles.hold(node), life, obstacles.doubt(node)) {
        (Some(hold), ..) if hold.reason == Keeping::Protected => {
            Shield::Lasting(hold.detail.clone())
        }
        (Some(hold), ..) => Shield::Passing(hold.detail.clone()),
        (None, Some(life), _) => Shield::Passing(life.evidence.clone()),
        (None, None, Some(cause)) => Shield::Doubtful(cause.doubt),
        (None, None, None) => Shield::None,
    }
}
