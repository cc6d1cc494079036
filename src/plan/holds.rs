//! Stage: the holds that need no `keep_if`.

use super::candidates::candidates;
use super::combined::CombinedVerdict;
use super::contents::Contents;
use super::due::Verdict;
use super::findings::{Findings, Hold};
use super::graph::{Claim, Graph, Role};
use super::input::Input;
use super::judgement::Judgement;
use super::kinds::Trash;
use super::obstacles::Obstacles;
use super::removal;
use crate::model::{Answered, ClaimId, Keeping, Kind, NodeId, Pending, all_answered};
use crate::policy::Pattern;

/// Settles which of several resources a holder needs, where any one would do. A container whose tag
/// has moved on needs one tag of its image, and it is better that it keeps one that stays anyway.
pub fn choose_alternatives(input: Input, judgement: &Judgement) -> Findings {
    let mut findings = Findings::default();
    for (holder, choices, link) in &input.graph.alternatives {
        let stays = |node: &&NodeId| {
            matches!(judgement.combined_verdict(**node), CombinedVerdict::Keep(_))
                || judgement.is_left_out(**node)
        };
        if let Some(choice) = choices.iter().find(stays).or(choices.last()) {
            findings.link(*holder, *choice, *link);
        }
    }
    findings
}

pub fn find(
    input: Input,
    judgement: &Judgement,
    contents: &Contents,
    obstacles: &Obstacles,
) -> Result<Findings, Pending> {
    let graph = input.graph;
    let mut findings = Findings::default();
    keep_trashes(input, judgement, obstacles, &mut findings);
    let inspect = |node: NodeId| {
        if let Some((ancestor, claim)) = inside_what_is_off(graph, judgement, node) {
            let name = &graph[ancestor].name;
            let detail = format!(
                "it is inside {name}, and {} is off",
                input.rule(claim).address
            );
            findings.hold(node, Hold::new(Keeping::Overruled, detail).by(name.clone()));
        }
        let inspected = inspect_one(input, node, &mut findings);
        findings.inspected.push(node);
        if super::waiting::span(input, &judgement.selected, node).is_some() {
            findings.note(node, input.kinds.due_since(node).map(|_| None).answered()?);
        }
        // Something alive that a record owns keeps that record alive too.
        if let Some(life) = &graph[node].life
            && graph.has_role(node, Role::Owned)
            && !judgement.selected.is_forced(node)
        {
            findings.hold(node, Hold::new(Keeping::Live, &life.evidence));
        }
        inspected
    };
    all_answered::<(), ()>(
        candidates(input, judgement, contents, obstacles)
            .into_iter()
            .map(inspect),
    )?;
    findings.extend(of_the_too_young(input, judgement)?);
    Ok(findings)
}

/// The holds that a resource's kind knows of, and `[guard] protect` by name.
pub fn inspect_one(input: Input, node: NodeId, findings: &mut Findings) -> Result<(), Pending> {
    let item = &input.graph[node];
    let inspected = input.kinds.inspect(node, findings);
    let protects = |(kind, pattern): &&(Option<Kind>, Pattern)| match kind {
        None => input.kinds.is_named_by(node, pattern),
        Some(kind) if *kind != item.kind => false,
        Some(_) => pattern.matches(&item.name) || input.kinds.is_named_by(node, pattern),
    };
    if let Some((_, pattern)) = input.policy.guard.protect_names.iter().find(protects) {
        let detail = format!("[guard] protect matches it ({})", pattern.text());
        findings.hold(node, Hold::new(Keeping::Protected, detail));
    }
    inspected
}

/// What is too young for a ceiling stays in any case. But a person who frees space had better hear that
/// it is open in a process than that it will soon be old enough.
fn of_the_too_young(input: Input, judgement: &Judgement) -> Result<Findings, Pending> {
    let mut seen = Findings::default();
    let is_too_young = |(id, claim): &(ClaimId, &Claim)| {
        let verdict = judgement.verdicts[*id];
        matches!(
            verdict,
            Verdict::Young { evictable: false } | Verdict::UnderCeiling { evictable: false }
        ) && claim.role == Role::Match
            && input.selection.weighs_sizes(input.rule(claim))
            && input.selection.weighs_groups()
    };
    let too_young = input.graph.claims().filter(is_too_young);
    all_answered::<(), ()>(too_young.map(|(_, claim)| input.kinds.inspect(claim.node, &mut seen)))?;
    seen.holds.retain(|_, hold| hold.reason == Keeping::InUse);
    Ok(Findings {
        holds: seen.holds,
        ..Findings::default()
    })
}

/// The nearest resource around `node` that a rule keeps by being `"off"`, with that rule's claim.
pub fn inside_what_is_off<'a>(
    graph: &'a Graph,
    judgement: &Judgement,
    node: NodeId,
) -> Option<(NodeId, &'a Claim)> {
    let mut claims = graph
        .ancestors(node)
        .flat_map(|ancestor| graph.claims_on(ancestor));
    claims
        .find(|(id, _)| judgement.verdicts[*id] == Verdict::Off)
        .map(|(_, claim)| (claim.node, claim))
}

/// What is on its way to the trash has to outlast the run, so it keeps whatever that trash lies in.
fn keep_trashes(
    input: Input,
    judgement: &Judgement,
    obstacles: &Obstacles,
    findings: &mut Findings,
) {
    let graph = input.graph;
    let trash_of = |node: NodeId| removal::trash(input, &judgement.selected, node);
    for node in graph
        .nodes()
        .filter(|node| graph[*node].parent.is_some() && !judgement.must_stay(obstacles, *node))
    {
        let Some((
            _,
            Trash {
                inside: Some(nearest),
                ..
            },
        )) = trash_of(node)
        else {
            continue;
        };
        let mut around_the_trash = std::iter::once(nearest).chain(graph.ancestors(nearest));
        if let Some(at_risk) = around_the_trash.find(|ancestor| trash_of(*ancestor).is_none()) {
            let name = &graph[node].name;
            findings.hold(
                at_risk,
                Hold::new(Keeping::InUse, format!("{name} goes to the trash in it"))
                    .by(name.clone()),
            );
        }
    }
}
