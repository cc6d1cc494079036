//! One warning for each rule that another rule overrules.

use std::collections::BTreeMap;

use super::tables::Tables;
use crate::model::{Keeping, NodeId, RuleId, Warning, WarningCode};
use crate::plan::fates::Fate;
use crate::plan::graph::Role;
use crate::plan::holds::inside_what_is_off;
use crate::plan::input::Input;
use crate::plan::wishes::Reason;

pub fn warnings(tables: Tables) -> Vec<Warning> {
    let Input { graph, policy, .. } = tables.input;
    let mut kept: BTreeMap<(RuleId, RuleId), Vec<NodeId>> = BTreeMap::new();
    for node in graph.nodes() {
        if let Some(rules) =
            overruled(tables, node).filter(|_| !graph.has_role(node, Role::Leftover))
        {
            kept.entry(rules).or_default().push(node);
        }
    }
    let warning = |((due, keeping), nodes): ((RuleId, RuleId), Vec<NodeId>)| {
        let [due, keeping] = [due, keeping].map(|rule| &policy.rule(rule).address);
        let more = if nodes.len() > 1 {
            format!(" and {} more", nodes.len() - 1)
        } else {
            String::new()
        };
        WarningCode::Overruled.says(format_args!(
            "{due} is overruled by {keeping}, which keeps {}{more}",
            graph[nodes[0]].name
        ))
    };
    kept.into_iter().map(warning).collect()
}

/// The rule that wants `node` gone, and the one that keeps it.
fn overruled(tables: Tables, node: NodeId) -> Option<(RuleId, RuleId)> {
    let graph = tables.input.graph;
    if let Fate::Kept(Reason::Overruled { due, keeping }) = tables.fates.of(node) {
        return Some((graph[due].rule, graph[keeping].rule));
    }
    tables
        .obstacles
        .hold(node)
        .filter(|hold| hold.reason == Keeping::Overruled)?;
    let (_, off) = inside_what_is_off(graph, tables.judgement, node)?;
    let (_, own) = graph.claims_on(node).next()?;
    Some((own.rule, off.rule))
}
