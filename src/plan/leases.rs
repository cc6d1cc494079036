//! Stage: what leases hold.
//!
//! A lease keeps its resource whole. So it holds that resource, all that goes together with it, and all that is inside
//! any of those. Say the record `s1` owns `work/s1`, and another rule finds `work/s1/cache` due. A lease on `s1`, or on
//! `work/s1`, holds all three. A lease on `work/s1/notes` holds the first two, since deleting them would take it along.

use std::sync::Arc;

use super::findings::{Findings, Hold};
use super::input::Input;
use crate::model::{Answered, HashMap, Keeping, Lease, Leases, Link, NodeId, Pending, Reading};

/// The leases on each resource that has any.
pub type Leased = HashMap<NodeId, Vec<Arc<Lease>>>;

/// `units` has the links between the members of units.
pub fn hold(input: Input, units: &Findings) -> Result<(Leased, Findings), Pending> {
    let Input {
        graph, selection, ..
    } = input;
    let (mut leased, mut findings) = (Leased::default(), Findings::default());
    if selection.ignores_leases && selection.bound.is_some() {
        return Ok((leased, findings));
    }
    let resources = || graph.nodes().filter(|node| !graph.is_source(*node));
    let leases: Leases = match input.kinds.leases().answered()? {
        Reading::Known(all) => all
            .iter()
            .filter(|lease| lease.holds_at(input.now))
            .collect(),
        Reading::Unknown(cause) => {
            let cause = cause
                .doubt
                .because(format_args!("it may be leased: {cause}"));
            resources()
                .filter(|_| !selection.ignores_leases)
                .for_each(|node| findings.mark_unknown(node, cause.clone()));
            return Ok((leased, findings));
        }
    };
    if leases.is_empty() {
        return Ok((leased, findings));
    }

    let mut keeps_whole: HashMap<NodeId, Vec<NodeId>> = HashMap::default();
    let links = graph.findings.links.iter().chain(&units.links);
    let together = links.filter(|it| matches!(it.link, Link::Owns | Link::PartOf | Link::Unit));
    let contents = graph
        .nodes()
        .filter_map(|node| Some((graph[node].parent?, node)));
    for (from, to) in together.map(|it| (it.from, it.to)).chain(contents) {
        keeps_whole.entry(from).or_default().push(to);
    }
    let mut add = |node: NodeId, lease: &Arc<Lease>| {
        let own = leased.entry(node).or_default();
        let is_new = !own.contains(lease);
        own.extend(is_new.then(|| lease.clone()));
        is_new
    };
    for node in resources() {
        let aliases = input.kinds.aliases(node);
        for lease in leases.on(&graph[node].name, graph[node].kind.is_path(), &aliases) {
            let mut to_visit = vec![node];
            while let Some(node) = to_visit.pop() {
                if add(node, lease) {
                    to_visit.extend(keeps_whole.get(&node).into_iter().flatten());
                }
            }
        }
    }
    for node in resources().filter(|node| graph[*node].kind.is_path()) {
        leases
            .inside(&graph[node].name)
            .for_each(|lease| _ = add(node, lease));
    }

    let way_out = match selection.destroy {
        Some(_) => "; end that with `lapse lease --release`, or pass --ignore-leases",
        None => "",
    };
    for (node, leases) in leased.iter().filter(|_| !selection.ignores_leases) {
        let mut hold = Hold::new(Keeping::InUse, format!("{}{way_out}", leases[0]));
        hold.by = leases
            .iter()
            .filter_map(|lease| Some(lease.holder.as_deref()?.into()))
            .collect();
        findings.hold(*node, hold);
    }
    Ok((leased, findings))
}
