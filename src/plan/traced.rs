//! Stage: decides what becomes of each resource, as a tracing collector does.
//!
//! The roots are the resources that stay for a reason of their own. Whatever a root holds stays too: a young container
//! keeps its volume, however old that is. The rest is deleted. Each reason is recorded as the trace finds it.
//!
//! What is sure to stay is traced first, and what is unknown second. So a volume that both a young and an unknown
//! container use is `in-use`, and only what might otherwise be deleted is called unknown.

use super::combined::{CombinedVerdict, Reason};
use super::conditions::Conditions;
use super::final_verdicts::{FinalVerdict, FinalVerdicts};
use super::findings::Dependency;
use super::graph::Graph;
use super::input::Input;
use super::judgement::Judgement;
use super::obstacles::Obstacles;
use super::trace::Trace;
use crate::model::{Cause, HashMap, Keeping, Link, NodeId, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TracedDecision {
    Goes(Cause),
    /// Its rules, or this run's selection, keep it.
    Kept(Reason),
    /// It has a hold of its own.
    OwnHold,
    /// Another resource holds it, by the link that [`TracedDecisions::through`] gives.
    Held(Keeping),
    /// It would go but for the doubt of this resource, which is itself or holds it.
    Unknown(NodeId),
}

pub struct TracedDecisions {
    of: Table<NodeId, TracedDecision>,
    through: HashMap<NodeId, Dependency>,
}

impl TracedDecisions {
    pub fn of(&self, node: NodeId) -> TracedDecision {
        self.of[node]
    }

    pub fn goes(&self, node: NodeId) -> bool {
        matches!(self.of[node], TracedDecision::Goes(_))
    }

    /// The link that keeps `node`, if it stays only because of another resource.
    pub fn through(&self, node: NodeId) -> Option<Dependency> {
        self.through.get(&node).copied()
    }
}

struct Recorder<'a> {
    graph: &'a Graph,
    judgement: &'a Judgement<'a>,
    final_verdicts: &'a FinalVerdicts,
    obstacles: &'a Obstacles,
    traced: TracedDecisions,
    /// For each held resource, the one at the start of its chain of holders.
    roots: HashMap<NodeId, NodeId>,
}

pub fn decide(
    input: Input,
    judgement: &Judgement,
    final_verdicts: &FinalVerdicts,
    conditions: &Conditions,
    obstacles: &Obstacles,
) -> TracedDecisions {
    let graph = input.graph;
    let first_guess = |node: NodeId| match (final_verdicts.of[node], final_verdicts.left_out[node])
    {
        (FinalVerdict::Keep(Reason::TooYoungForCeiling), _)
            if obstacles.has_hold(node) && !input.selection.is_survey() =>
        {
            TracedDecision::OwnHold
        }
        (FinalVerdict::Keep(reason), _) => TracedDecision::Kept(reason),
        _ if obstacles.has_hold(node) => TracedDecision::OwnHold,
        (
            FinalVerdict::Delete(_) | FinalVerdict::InDoubt | FinalVerdict::PassedOver(_),
            Some(left_out),
        ) => TracedDecision::Kept(left_out.into()),
        (FinalVerdict::PassedOver(reason), None) => TracedDecision::Kept(reason),
        (FinalVerdict::Delete(cause), None) => TracedDecision::Goes(cause),
        (FinalVerdict::InDoubt, None) => TracedDecision::Unknown(node),
    };
    let traced = TracedDecisions {
        of: graph.nodes().map(first_guess).collect(),
        through: HashMap::default(),
    };
    let roots: Vec<NodeId> = graph
        .nodes()
        .filter(|node| {
            matches!(
                traced.of(*node),
                TracedDecision::Kept(_) | TracedDecision::OwnHold
            )
        })
        .collect();
    let mut recorder = Recorder {
        graph,
        judgement,
        final_verdicts,
        obstacles,
        traced,
        roots: HashMap::default(),
    };
    let mut trace = Trace::new(graph, obstacles);
    trace.spread(roots, |_, through| recorder.record_held(through));

    trace.spread(
        graph.nodes().filter(|node| obstacles.has_doubt(*node)),
        |node, through| {
            let root = through.map_or(node, |dependency| recorder.follow(dependency));
            recorder.traced.of[node] = TracedDecision::Unknown(root);
        },
    );

    // Nothing goes with a condition unasked, or on a ceiling's guess, even if no doubt has reached
    // it.
    let in_doubt = graph.nodes().filter(|node| {
        final_verdicts.of[*node] == FinalVerdict::InDoubt && !final_verdicts.contents.has(*node)
    });
    for (roots, reason) in [
        (conditions.unasked(), Reason::NotAsked),
        (in_doubt.collect(), Reason::Young),
    ] {
        trace.spread(roots, |node, through| match through {
            None => recorder.traced.of[node] = TracedDecision::Kept(reason),
            Some(_) => recorder.record_held(through),
        });
    }

    // What a ceiling passed over was a root of the first trace. Its holder is the better reason.
    for node in graph.nodes() {
        let is_passed_over = matches!(
            (final_verdicts.of[node], recorder.traced.of(node)),
            (FinalVerdict::PassedOver(_), TracedDecision::Kept(_))
        );
        if is_passed_over {
            let holder = obstacles
                .holders(node)
                .find(|dependency| recorder.stays_without(dependency.from, node));
            recorder.record_held(holder);
        }
    }
    for &surplus in graph.surpluses() {
        if graph[surplus]
            .parent
            .is_some_and(|whole| recorder.traced.goes(whole))
        {
            recorder.traced.of[surplus] = TracedDecision::Kept(Reason::GoesWhole);
        }
    }
    recorder.traced
}

impl Recorder<'_> {
    /// Whether `holder` stays, and not just because `node` does.
    fn stays_without(&self, holder: NodeId, node: NodeId) -> bool {
        !self.traced.goes(holder) && self.roots.get(&holder) != Some(&node)
    }

    /// Notes the link that leads to a resource, and returns the root of its chain.
    fn follow(&mut self, dependency: Dependency) -> NodeId {
        let root = self
            .roots
            .get(&dependency.from)
            .copied()
            .unwrap_or(dependency.from);
        self.roots.insert(dependency.to, root);
        self.traced.through.insert(dependency.to, dependency);
        root
    }

    /// Records why the end of a link stays. A root has no link, and already has its reason.
    fn record_held(&mut self, through: Option<Dependency>) {
        let Some(
            dependency @ Dependency {
                from: holder,
                to: node,
                link,
            },
        ) = through
        else {
            return;
        };
        // A record and its things share a reason only among themselves, not along a longer chain.
        let is_direct = self
            .traced
            .through(holder)
            .is_none_or(|earlier| earlier.link == Link::PartOf);
        let root = self.follow(dependency);
        if link == Link::Unit {
            return self.record_in_unit(dependency);
        }
        let of_root = self.own_keeping(root);
        let is_only_owned = self.graph.matches(node).next().is_none();
        self.traced.of[node] = match (link, of_root, self.judgement.combined_verdict(node)) {
            (Link::Carries, Keeping::Unselected, _) => TracedDecision::Held(Keeping::Unselected),
            // It was to go only with its parent, so its own rules are the reason again.
            (Link::Carries, _, CombinedVerdict::KeepUnlessEvicted(reason)) => {
                TracedDecision::Kept(reason)
            }
            (Link::Keeps, _, _) => TracedDecision::Held(Keeping::Live),
            (Link::Inside | Link::PartOf, Keeping::Protected, _) => {
                TracedDecision::Held(Keeping::Protected)
            }
            (Link::PartOf, Keeping::Live, _) if is_direct => TracedDecision::Held(Keeping::Live),
            (Link::PartOf, Keeping::Young | Keeping::Floor | Keeping::Off, _) if is_direct => {
                TracedDecision::Held(Keeping::Overruled)
            }
            (Link::Owns, reason, _) if is_direct && is_only_owned => TracedDecision::Held(reason),
            _ => TracedDecision::Held(Keeping::InUse),
        };
    }

    /// A member stays for the reason that another does. It names that one, and not the first member,
    /// through which all the links pass.
    fn record_in_unit(&mut self, mut dependency: Dependency) {
        let earlier = self.traced.through(dependency.from);
        if let Some(earlier) =
            earlier.filter(|it| it.link == Link::Unit && it.from != dependency.to)
        {
            dependency.from = earlier.from;
            self.traced.through.insert(dependency.to, dependency);
        }
        let holder = dependency.from;
        let keeping = match self.traced.of(holder) {
            TracedDecision::Held(keeping) => keeping,
            TracedDecision::Kept(reason) => reason.keeping(),
            TracedDecision::OwnHold | TracedDecision::Goes(_) | TracedDecision::Unknown(_) => {
                self.own_keeping(holder)
            }
        };
        // `destroy` has asked for this member, so it is not quietly left out like the other.
        let is_refused =
            keeping == Keeping::Unselected && self.judgement.selected.is_forced(dependency.to);
        self.traced.of[dependency.to] = TracedDecision::Held(if is_refused {
            Keeping::Overruled
        } else {
            keeping
        });
    }

    fn own_keeping(&self, root: NodeId) -> Keeping {
        match (
            self.judgement.combined_verdict(root),
            self.obstacles.hold(root),
            self.final_verdicts.of[root],
        ) {
            (CombinedVerdict::Keep(reason), _, _) => reason.keeping(),
            (_, Some(hold), _) => hold.reason,
            (_, None, FinalVerdict::Keep(_) | FinalVerdict::PassedOver(_)) => Keeping::Young,
            (_, None, FinalVerdict::Delete(_) | FinalVerdict::InDoubt) => Keeping::Unselected,
        }
    }
}
