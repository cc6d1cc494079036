//! Stage: combines the verdicts of all the rules that match a resource. Where they disagree, keeping wins.
//!
//! A log is 20 days old. One rule has `retention = "7d"` and finds it due; another has `"30d"` and finds it young.
//! It stays. A rule that has only a ceiling has no opinion, so beside the first rule alone it would go.

use super::ages;
use super::ages::Ages;
use super::due::{Verdict, Verdicts};
use super::graph::{Graph, Role};
use super::input::Input;
use super::select::Selected;
use super::selection::{Earlier, Shown};
use crate::model::{Cause, ClaimId, Keeping, NodeId, OWN_DRIFT, Table, Time};
use crate::policy::Floor;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CombinedVerdict {
    Delete(Cause),
    /// It would be deleted if it were old enough, and its age is unknown.
    MayDelete,
    /// It stays, for this reason, unless a ceiling takes it.
    KeepUnlessEvicted(Reason),
    Keep(Reason),
}

/// Why its rules, or this run's selection, keep a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Off,
    Live,
    Floor(Floor),
    Young,
    InQuarantine,
    TooYoungForCeiling,
    UnderCeiling,
    /// One rule wants it gone, but another keeps it.
    Overruled,
    Unselected,
    NotInEarlierPlan,
    ChangedSinceEarlierPlan,
    /// Its conditions were not asked, since the command is not about it.
    NotAsked,
    /// Its rule is over a limit of its own.
    RuleStopped,
    /// The guard's limit is used up by older resources.
    Backlog,
    /// Applies have not agreed on it for as long as `due_for` asks.
    Waiting,
    /// It is a part of something that goes whole.
    GoesWhole,
}

pub struct CombinedVerdicts {
    pub of: Table<NodeId, CombinedVerdict>,
    /// Why this run may not delete a resource, whatever its rules want. It still keeps its place in
    /// a ceiling's queue.
    pub left_out: Table<NodeId, Option<LeftOut>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    ByFlags,
    NotInEarlierPlan,
    ChangedSinceEarlierPlan,
    RuleStopped,
    Backlog,
    Waiting,
}

impl From<LeftOut> for Reason {
    fn from(left_out: LeftOut) -> Self {
        match left_out {
            LeftOut::ByFlags => Self::Unselected,
            LeftOut::RuleStopped => Self::RuleStopped,
            LeftOut::Backlog => Self::Backlog,
            LeftOut::Waiting => Self::Waiting,
            LeftOut::NotInEarlierPlan => Self::NotInEarlierPlan,
            LeftOut::ChangedSinceEarlierPlan => Self::ChangedSinceEarlierPlan,
        }
    }
}

impl Reason {
    pub fn keeping(self) -> Keeping {
        match self {
            Self::Off => Keeping::Off,
            Self::Waiting => Keeping::Waiting,
            Self::Live => Keeping::Live,
            Self::Floor(_) => Keeping::Floor,
            Self::Young | Self::InQuarantine | Self::TooYoungForCeiling | Self::UnderCeiling => {
                Keeping::Young
            }
            Self::Overruled => Keeping::Overruled,
            Self::Unselected
            | Self::NotInEarlierPlan
            | Self::ChangedSinceEarlierPlan
            | Self::NotAsked
            | Self::GoesWhole => Keeping::Unselected,
            Self::RuleStopped | Self::Backlog => Keeping::OverLimit,
        }
    }
}

pub fn combine(
    input: Input,
    selected: &Selected,
    ages: &Ages,
    verdicts: &Verdicts,
) -> CombinedVerdicts {
    let graph = input.graph;
    let mut combined = CombinedVerdicts {
        of: Table::default(),
        left_out: Table::default(),
    };
    for node in graph.nodes() {
        let mut combined_verdict = of_rules(graph, verdicts, node);
        let wants_it_gone = |id: ClaimId| {
            verdicts[id].may_be_due()
                || matches!(combined_verdict, CombinedVerdict::KeepUnlessEvicted(_))
        };
        let mut is_selected = graph
            .claims_on(node)
            .any(|(id, _)| selected.has(id) && wants_it_gone(id));

        // What only follows others is held by those of them that `destroy` does not take.
        if input.selection.destroy.is_some()
            && combined_verdict != CombinedVerdict::Delete(Cause::Emptied)
            && !graph.has_role(node, Role::Follows)
        {
            is_selected = selected.is_forced(node);
            if !is_selected && combined_verdict != CombinedVerdict::Keep(Reason::Off) {
                combined_verdict = CombinedVerdict::Keep(Reason::Unselected);
            }
        }
        let mut left_out = (!is_selected).then_some(LeftOut::ByFlags);

        if let Some(earlier) = selected.earlier(node) {
            match still_shown(input, selected, node, earlier) {
                Err(difference) => left_out = Some(difference),
                Ok(shown) if input.selection.focus().is_some() => {
                    left_out = None;
                    if earlier.stands
                        || is_still_evicted(
                            shown,
                            combined_verdict,
                            ages::latest(graph, ages, node),
                        )
                    {
                        combined_verdict = CombinedVerdict::Delete(shown.cause);
                    }
                }
                Ok(_) => {}
            }
        }
        combined.of.push(combined_verdict);
        combined.left_out.push(left_out);
    }
    combined
}

fn of_rules(graph: &Graph, verdicts: &Verdicts, node: NodeId) -> CombinedVerdict {
    let all = graph.claims_on(node).map(|(id, _)| verdicts[id]);
    let has = |verdict: Verdict| all.clone().any(|other| other == verdict);
    let young = || {
        if graph.has_role(node, Role::Trashed) {
            Reason::InQuarantine
        } else if all
            .clone()
            .all(|verdict| verdict == Verdict::UnderCeiling { evictable: false })
        {
            Reason::TooYoungForCeiling
        } else if all
            .clone()
            .all(|verdict| matches!(verdict, Verdict::UnderCeiling { .. }))
        {
            Reason::UnderCeiling
        } else {
            Reason::Young
        }
    };
    let keeps = |verdict: Verdict| match verdict {
        Verdict::Off => Some(Reason::Off),
        Verdict::Live => Some(Reason::Live),
        Verdict::Floor(floor) => Some(Reason::Floor(floor)),
        Verdict::Young { evictable: false } => Some(young()),
        Verdict::NotJudged => Some(Reason::Unselected),
        Verdict::Due(_)
        | Verdict::MayBeDue
        | Verdict::Young { evictable: true }
        | Verdict::UnderCeiling { .. } => None,
    };
    let causes = all.clone().filter_map(|verdict| {
        if let Verdict::Due(cause) = verdict {
            Some(cause)
        } else {
            None
        }
    });

    if let Some(reason) = all
        .clone()
        .filter_map(keeps)
        .min_by_key(|reason| *reason != Reason::Off)
    {
        CombinedVerdict::Keep(reason)
    } else if has(Verdict::Young { evictable: true }) {
        CombinedVerdict::KeepUnlessEvicted(young())
    } else if has(Verdict::MayBeDue) {
        CombinedVerdict::MayDelete
    } else if let Some(cause) = causes.min_by_key(|cause| *cause != Cause::Owned) {
        CombinedVerdict::Delete(cause)
    } else if has(Verdict::UnderCeiling { evictable: true }) {
        CombinedVerdict::KeepUnlessEvicted(young())
    } else if graph.is_claimed(node) {
        CombinedVerdict::Keep(young())
    } else {
        CombinedVerdict::Keep(Reason::Unselected)
    }
}

/// What the earlier plan showed of a resource, if it deletes it and the resource is still as it was
/// then.
fn still_shown<'a>(
    input: Input,
    selected: &Selected,
    node: NodeId,
    earlier: Earlier<'a>,
) -> Result<&'a Shown, LeftOut> {
    let Some(shown) = earlier.shown else {
        let is_selected = input.graph.claims_on(node).any(|(id, _)| selected.has(id));
        return Err(if is_selected {
            LeftOut::NotInEarlierPlan
        } else {
            LeftOut::ByFlags
        });
    };
    let may_differ = earlier.stands || selected.is_forced(node);
    if may_differ
        || shown
            .version
            .as_ref()
            .is_none_or(|version| *version == input.kinds.subject(node).version())
    {
        Ok(shown)
    } else {
        Err(LeftOut::ChangedSinceEarlierPlan)
    }
}

/// A second look does not weigh the ceilings again. What one took stays taken, unless it has been
/// used since.
fn is_still_evicted(shown: &Shown, combined_verdict: CombinedVerdict, since: Option<Time>) -> bool {
    let is_unused = since <= shown.since.map(|then| then.plus(OWN_DRIFT));
    shown.cause == Cause::OverBudget
        && matches!(combined_verdict, CombinedVerdict::KeepUnlessEvicted(_))
        && is_unused
}
