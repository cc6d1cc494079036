//! The resources that may yet go. Only they are worth a closer look.

use super::contents::Contents;
use super::input::Input;
use super::judgement::Judgement;
use super::obstacles::Obstacles;
use super::trace::Trace;
use crate::model::NodeId;

pub fn candidates(
    input: Input,
    judgement: &Judgement,
    contents: &Contents,
    obstacles: &Obstacles,
) -> Vec<NodeId> {
    let graph = input.graph;
    if input.selection.is_survey() {
        return graph
            .nodes()
            .filter(|node| graph.is_claimed(*node) && !graph.is_source(*node))
            .collect();
    }
    // What is left out of this run keeps its place in a ceiling's queue, but only if it could
    // really go.
    let has_ceilings = input
        .weighed_rules()
        .any(|(_, rule)| input.selection.has_ceiling(rule));
    let is_out_of_play =
        |node: NodeId| judgement.is_left_out(node) && !contents.has(node) && !has_ceilings;
    let trace = Trace::from_roots(graph, obstacles, |node| {
        judgement.must_stay(obstacles, node) || is_out_of_play(node)
    });
    // What `destroy` cannot take is looked at too, so that the plan gives the true reason.
    let is_open = |node: NodeId| !trace.stays(node) || judgement.selected.is_forced(node);
    graph
        .nodes()
        .filter(|node| is_open(*node) && judgement.selected.is_judged(*node))
        .collect()
}
