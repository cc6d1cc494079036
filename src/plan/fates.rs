//! Stage: what becomes of each resource, and why. Each reason is recorded at the moment it is
//! found.
//!
//! What is sure to stay is traced first, so that only what might otherwise be deleted is called
//! unknown.

use super::conditions::Conditions;
use super::findings::Dependency;
use super::graph::Graph;
use super::input::Input;
use super::intents::{Intent, Intents};
use super::judgement::Judgement;
use super::obstacles::Obstacles;
use super::trace::Trace;
use super::wishes::{Reason, Wish};
use crate::model::{Cause, HashMap, Keeping, Link, NodeId, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Goes(Cause),
    /// Its rules, or this run's selection, keep it.
    Kept(Reason),
    /// It has a hold of its own.
    OwnHold,
    /// Another resource holds it, by the link that [`Fates::through`] gives.
    Held(Keeping),
    /// It would go but for the doubt of this resource, which is itself or holds it.
    Unknown(NodeId),
}

pub struct Fates {
    of: Table<NodeId, Fate>,
    through: HashMap<NodeId, Dependency>,
}

impl Fates {
    pub fn of(&self, node: NodeId) -> Fate {
        self.of[node]
    }

    pub fn goes(&self, node: NodeId) -> bool {
        matches!(self.of[node], Fate::Goes(_))
    }

    /// The link that keeps `node`, if it stays only because of another resource.
    pub fn through(&self, node: NodeId) -> Option<Dependency> {
        self.through.get(&node).copied()
    }
}

struct Recorder<'a> {
    graph: &'a Graph,
    judgement: &'a Judgement<'a>,
    intents: &'a Intents,
    obstacles: &'a Obstacles,
    fates: Fates,
    /// For each held resource, the one at the start of its chain of holders.
    roots: HashMap<NodeId, NodeId>,
}

pub fn decide(
    input: Input,
    judgement: &Judgement,
    intents: &Intents,
    conditions: &Conditions,
    obstacles: &Obstacles,
) -> Fates {
    let graph = input.graph;
    let first_guess = |node: NodeId| match (intents.of[node], intents.left_out[node]) {
        (Intent::Keep(Reason::TooYoungForCeiling), _)
            if obstacles.has_hold(node) && !input.selection.is_survey() =>
        {
            Fate::OwnHold
        }
        (Intent::Keep(reason), _) => Fate::Kept(reason),
        _ if obstacles.has_hold(node) => Fate::OwnHold,
        (Intent::Delete(_) | Intent::InDoubt | Intent::PassedOver(_), Some(left_out)) => {
            Fate::Kept(left_out.into())
        }
        (Intent::PassedOver(reason), None) => Fate::Kept(reason),
        (Intent::Delete(cause), None) => Fate::Goes(cause),
        (Intent::InDoubt, None) => Fate::Unknown(node),
    };
    let fates = Fates {
        of: graph.nodes().map(first_guess).collect(),
        through: HashMap::default(),
    };
    let roots: Vec<NodeId> = graph
        .nodes()
        .filter(|node| matches!(fates.of(*node), Fate::Kept(_) | Fate::OwnHold))
        .collect();
    let mut recorder = Recorder {
        graph,
        judgement,
        intents,
        obstacles,
        fates,
        roots: HashMap::default(),
    };
    let mut trace = Trace::new(graph, obstacles);
    trace.spread(roots, |_, through| recorder.record_held(through));

    trace.spread(
        graph.nodes().filter(|node| obstacles.has_doubt(*node)),
        |node, through| {
            let root = through.map_or(node, |dependency| recorder.follow(dependency));
            recorder.fates.of[node] = Fate::Unknown(root);
        },
    );

    // Nothing goes with a condition unasked, or on a ceiling's guess, even if no doubt has reached
    // it.
    let in_doubt = graph
        .nodes()
        .filter(|node| intents.of[*node] == Intent::InDoubt && !intents.contents.has(*node));
    for (roots, reason) in [
        (conditions.unasked(), Reason::NotAsked),
        (in_doubt.collect(), Reason::Young),
    ] {
        trace.spread(roots, |node, through| match through {
            None => recorder.fates.of[node] = Fate::Kept(reason),
            Some(_) => recorder.record_held(through),
        });
    }

    // What a ceiling passed over was a root of the first trace. Its holder is the better reason.
    for node in graph.nodes() {
        let is_passed_over = matches!(
            (intents.of[node], recorder.fates.of(node)),
            (Intent::PassedOver(_), Fate::Kept(_))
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
            .is_some_and(|whole| recorder.fates.goes(whole))
        {
            recorder.fates.of[surplus] = Fate::Kept(Reason::GoesWhole);
        }
    }
    recorder.fates
}

impl Recorder<'_> {
    /// Whether `holder` stays, and not just because `node` does.
    fn stays_without(&self, holder: NodeId, node: NodeId) -> bool {
        !self.fates.goes(holder) && self.roots.get(&holder) != Some(&node)
    }

    /// Notes the link that leads to a resource, and returns the root of its chain.
    fn follow(&mut self, dependency: Dependency) -> NodeId {
        let root = self
            .roots
            .get(&dependency.from)
            .copied()
            .unwrap_or(dependency.from);
        self.roots.insert(dependency.to, root);
        self.fates.through.insert(dependency.to, dependency);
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
            .fates
            .through(holder)
            .is_none_or(|earlier| earlier.link == Link::PartOf);
        let root = self.follow(dependency);
        if link == Link::Unit {
            return self.record_in_unit(dependency);
        }
        let of_root = self.own_keeping(root);
        let is_only_owned = self.graph.matches(node).next().is_none();
        self.fates.of[node] = match (link, of_root, self.judgement.wish(node)) {
            (Link::Carries, Keeping::Unselected, _) => Fate::Held(Keeping::Unselected),
            // It was to go only with its parent, so its own rules are the reason again.
            (Link::Carries, _, Wish::KeepUnlessEvicted(reason)) => Fate::Kept(reason),
            (Link::Keeps, _, _) => Fate::Held(Keeping::Live),
            (Link::Inside | Link::PartOf, Keeping::Protected, _) => Fate::Held(Keeping::Protected),
            (Link::PartOf, Keeping::Live, _) if is_direct => Fate::Held(Keeping::Live),
            (Link::PartOf, Keeping::Young | Keeping::Floor | Keeping::Off, _) if is_direct => {
                Fate::Held(Keeping::Overruled)
            }
            (Link::Owns, reason, _) if is_direct && is_only_owned => Fate::Held(reason),
            _ => Fate::Held(Keeping::InUse),
        };
    }

    /// A member stays for the reason that another does. It names that one, and not the first member,
    /// through which all the links pass.
    fn record_in_unit(&mut self, mut dependency: Dependency) {
        let earlier = self.fates.through(dependency.from);
        if let Some(earlier) =
            earlier.filter(|it| it.link == Link::Unit && it.from != dependency.to)
        {
            dependency.from = earlier.from;
            self.fates.through.insert(dependency.to, dependency);
        }
        let holder = dependency.from;
        let keeping = match self.fates.of(holder) {
            Fate::Held(keeping) => keeping,
            Fate::Kept(reason) => reason.keeping(),
            Fate::OwnHold | Fate::Goes(_) | Fate::Unknown(_) => self.own_keeping(holder),
        };
        // `destroy` has asked for this member, so it is not quietly left out like the other.
        let is_refused =
            keeping == Keeping::Unselected && self.judgement.selected.is_forced(dependency.to);
        self.fates.of[dependency.to] = Fate::Held(if is_refused {
            Keeping::Overruled
        } else {
            keeping
        });
    }

    fn own_keeping(&self, root: NodeId) -> Keeping {
        match (
            self.judgement.wish(root),
            self.obstacles.hold(root),
            self.intents.of[root],
        ) {
            (Wish::Keep(reason), _, _) => reason.keeping(),
            (_, Some(hold), _) => hold.reason,
            (_, None, Intent::Keep(_) | Intent::PassedOver(_)) => Keeping::Young,
            (_, None, Intent::Delete(_) | Intent::InDoubt) => Keeping::Unselected,
        }
    }
}
