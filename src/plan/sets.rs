//! Stage: ties together what `max_count` counts as one, so that it takes all of that or none.
//!
//! It is no use to take a checksum and leave its dump. So each member that only a ceiling would take
//! is held by the rest of its set. Unlike in a unit, nothing that is due anyway is held.

use super::combined::CombinedVerdict;
use super::contents::Contents;
use super::findings::Findings;
use super::input::Input;
use super::judgement::Judgement;
use crate::model::{Link, NodeId};

pub fn tie(input: Input, judgement: &Judgement, contents: &Contents) -> Findings {
    let mut findings = Findings::default();
    let counting = input
        .weighed_rules()
        .filter(|(_, rule)| rule.max_count.is_some());
    let groups = counting.flat_map(|(id, _)| judgement.groups.of(id));
    for set in groups
        .flat_map(|group| group.sets())
        .filter(|set| set.len() > 1)
    {
        let nodes = set.iter().map(|member| input.graph[*member].node);
        // Leave out files that go with their folder. Linking them to their set would keep it.
        let waits = |node: &NodeId| {
            matches!(
                judgement.combined_verdict(*node),
                CombinedVerdict::KeepUnlessEvicted(_)
            ) && !contents.has(*node)
        };
        let Some(first) = nodes.clone().find(waits) else {
            continue;
        };
        for node in nodes.filter(|node| !contents.has(*node)) {
            findings.link(node, first, Link::Unit);
            if waits(&node) {
                findings.link(first, node, Link::Unit);
            }
        }
    }
    findings
}
