//! One warning for each rule that another rule overrules.

use std::collections::BTreeMap;

use super::tables::Tables;
use crate::model::{ClaimId, Keeping, NodeId, RuleId, Warning, WarningCode};
use crate::plan::combined::Reason;
use crate::plan::due::Verdict;
use crate::plan::graph::Role;
use crate::plan::holds::inside_what_is_off;
use crate::plan::input::Input;
use crate::plan::traced::TracedDecision;

/// The rule that wants a resource gone, the rule that keeps it, and the key by which it does.
type Dispute = (RuleId, RuleId, &'static str);

pub fn warnings(tables: Tables) -> Vec<Warning> {
    let Input { graph, policy, .. } = tables.input;
    let mut kept: BTreeMap<Dispute, Vec<NodeId>> = BTreeMap::new();
    for node in graph.nodes() {
        if let Some(dispute) =
            overruled(tables, node).filter(|_| !graph.has_role(node, Role::Leftover))
        {
            kept.entry(dispute).or_default().push(node);
        }
    }
    let warning = |((due, keeping, key), nodes): (Dispute, Vec<NodeId>)| {
        let [due, keeping] = [due, keeping].map(|rule| &policy.rule(rule).address);
        let more = if nodes.len() > 1 {
            format!(" and {} more", nodes.len() - 1)
        } else {
            String::new()
        };
        WarningCode::Overruled
            .says(format_args!("it is overruled by {keeping}, which keeps {}{more}", graph[nodes[0]].name))
            .of_rule(due)
            .help(format_args!("to settle it, change `{key}` in {keeping}, or add an `exclude` to the rule that is to yield"))
    };
    kept.into_iter().map(warning).collect()
}

fn overruled(tables: Tables, node: NodeId) -> Option<Dispute> {
    let graph = tables.input.graph;
    if tables.traced.of(node) == TracedDecision::Kept(Reason::Overruled) {
        let (due, keeping) = crate::plan::final_verdicts::overruled(
            graph,
            tables.judgement,
            tables.evictions,
            node,
        )?;
        return Some((
            graph[due].rule,
            graph[keeping].rule,
            keeping_key(tables, keeping),
        ));
    }
    tables
        .obstacles
        .hold(node)
        .filter(|hold| hold.reason == Keeping::Overruled)?;
    let (_, off) = inside_what_is_off(graph, tables.judgement, node)?;
    let (_, own) = graph.claims_on(node).next()?;
    Some((own.rule, off.rule, "retention"))
}

fn keeping_key(tables: Tables, claim: ClaimId) -> &'static str {
    let Tables {
        input, judgement, ..
    } = tables;
    let age = judgement
        .ages
        .of(claim)
        .since()
        .map(|since| input.now.since(since));
    match judgement.verdicts[claim] {
        Verdict::Floor(floor) => floor.key(),
        Verdict::Live => "include_running",
        _ if input.graph[claim].role == Role::Trashed => "quarantine",
        Verdict::Young { .. } if age < input.rule(&input.graph[claim]).min_age => "min_age",
        Verdict::Young { .. }
        | Verdict::Off
        | Verdict::NotJudged
        | Verdict::MayBeDue
        | Verdict::Due(_)
        | Verdict::UnderCeiling { .. } => "retention",
    }
}
