//! Stage: what each rule by itself makes of each resource, by its retention or the resource's own deadline.

use std::time::Duration;

use super::ages::{Age, Ages};
use super::graph::{Claim, Role};
use super::input::Input;
use super::select::Selected;
use crate::model::{Cause, ClaimId, Reading, SOURCE, Table, Time};
use crate::policy::{CEILING_MIN_AGE, Deadline, Floor, Retention, Rule, Since};

/// `evictable` says whether a ceiling of the same rule may take the resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Its age was not read, because nothing could come of it in this run.
    NotJudged,
    /// It is due if it is old enough, and its age could not be read.
    MayBeDue,
    Due(Cause),
    /// The rule's retention keeps it, from other rules too.
    Young {
        evictable: bool,
    },
    /// The rule has only ceilings, so it does not protect the resource: another rule may delete it.
    UnderCeiling {
        evictable: bool,
    },
    Floor(Floor),
    Off,
    Live,
}

pub type Verdicts = Table<ClaimId, Verdict>;

impl Verdict {
    pub fn may_be_due(self) -> bool {
        matches!(self, Self::Due(_) | Self::MayBeDue)
    }

    /// Whether its rule would let a ceiling take the resource.
    pub fn is_evictable(self) -> bool {
        self.may_be_due()
            || matches!(
                self,
                Self::Young { evictable: true } | Self::UnderCeiling { evictable: true }
            )
    }
}

pub fn judge(input: Input, selected: &Selected, ages: &Ages) -> Verdicts {
    let retentions: Vec<_> = input
        .policy
        .rules
        .iter()
        .map(|rule| input.selection.retention(rule))
        .collect();
    let verdict = |(id, claim): (ClaimId, &Claim)| {
        let rule = input.rule(claim);
        let item = &input.graph[claim.node];
        let overrules_off = selected.has(id) && input.selection.destroy.is_some();
        match claim.role {
            Role::Owned | Role::Follows => Verdict::Due(Cause::Owned),
            Role::Emptied => Verdict::Due(Cause::Emptied),
            Role::Trashed if input.selection.purges.is_some() && selected.has(id) => {
                Verdict::Due(Cause::Purged)
            }
            Role::Surplus => Verdict::Due(Cause::Oversized),
            Role::Leftover if !selected.is_forced(claim.node) => Verdict::Due(Cause::Leftover),
            _ if rule.is_off() && !overrules_off => Verdict::Off,
            _ if item.kind == SOURCE => Verdict::NotJudged,
            Role::Leftover => Verdict::Due(Cause::Requested),
            _ if selected.is_forced(claim.node) => Verdict::Due(Cause::Requested),
            // Its hold says why it stays.
            Role::Reserved => Verdict::Due(Cause::Expired),
            Role::Trashed => of_trashed(rule, ages.of(id), input.now),
            Role::Match if item.life.is_some() && !rule.includes_live => Verdict::Live,
            Role::Match => {
                let retention = retentions[claim.rule as usize];
                match (ages.of(id), ages.deadline(id)) {
                    (Age::NotNeeded, _) => Verdict::NotJudged,
                    (_, Some(Reading::Unknown(_))) => Verdict::MayBeDue,
                    (age, Some(Reading::Known(deadline))) => {
                        by_deadline(input, claim, *deadline, age.since())
                    }
                    (Age::Since(time), None)
                        if time > input.now
                            && retention == Some(Retention::Immediate)
                            && matches!(rule.since, Since::Template(_)) =>
                    {
                        Verdict::Young { evictable: false }
                    }
                    (Age::Since(time), None) => {
                        let has_ceiling = input.selection.has_ceiling(rule);
                        by_age(
                            rule,
                            retention,
                            has_ceiling,
                            input.now.since(time),
                            claim.is_orphan,
                        )
                    }
                    (Age::Unknown, None) => without_age(rule, retention),
                }
            }
        }
    };
    input.graph.claims().map(verdict).collect()
}

fn of_trashed(rule: &Rule, age: Age, now: Time) -> Verdict {
    match (age.since(), rule.quarantine) {
        (Some(moved), Some(span)) if now.since(moved) >= span => Verdict::Due(Cause::Purged),
        _ => Verdict::Young { evictable: false },
    }
}

fn by_age(
    rule: &Rule,
    retention: Option<Retention>,
    has_ceiling: bool,
    age: Duration,
    is_orphan: bool,
) -> Verdict {
    if rule.min_age.is_some_and(|min_age| age < min_age) {
        return Verdict::Young { evictable: false };
    }
    let evictable = has_ceiling && age >= rule.min_age.unwrap_or(CEILING_MIN_AGE);
    match retention {
        Some(Retention::Immediate) => due_at_once(rule),
        Some(Retention::After(span)) if age >= span => Verdict::Due(Cause::Expired),
        _ if is_orphan && rule.gone_after.is_some_and(|span| age >= span) => {
            Verdict::Due(Cause::Gone)
        }
        Some(Retention::After(_) | Retention::Off) => Verdict::Young { evictable },
        // No queue has what a rule only trims, but it may go with its folder.
        None => Verdict::UnderCeiling {
            evictable: evictable || !has_ceiling,
        },
    }
}

/// A deadline is the resource's own retention, so `min_age`, ceilings and `gone_after` apply as they
/// would to the rule's. Only what lives `forever` is safe from those too.
fn by_deadline(input: Input, claim: &Claim, deadline: Deadline, since: Option<Time>) -> Verdict {
    let rule = input.rule(claim);
    let Some(end) = deadline.end(since) else {
        return Verdict::MayBeDue;
    };
    let left = end.since(input.now);
    match since.map(|since| input.now.since(since)) {
        _ if deadline.is_forever() => Verdict::Young { evictable: false },
        Some(age) => {
            let retention = Retention::After(age + left);
            by_age(
                rule,
                Some(retention),
                input.selection.has_ceiling(rule),
                age,
                claim.is_orphan,
            )
        }
        None if !left.is_zero() => Verdict::Young { evictable: false },
        None if rule.min_age.is_some_and(|min_age| !min_age.is_zero()) => Verdict::MayBeDue,
        None => Verdict::Due(Cause::Expired),
    }
}

fn without_age(rule: &Rule, retention: Option<Retention>) -> Verdict {
    match retention {
        Some(Retention::Immediate) if rule.min_age.is_none_or(|min_age| min_age.is_zero()) => {
            due_at_once(rule)
        }
        Some(_) => Verdict::MayBeDue,
        // It goes to the head of the queue. If a ceiling comes to it there, the plan shows it as
        // unknown.
        None => Verdict::UnderCeiling { evictable: true },
    }
}

/// A rule that is `"immediate"` and has conditions is about what has gone away, not about age.
fn due_at_once(rule: &Rule) -> Verdict {
    let leaves_it_to_conditions =
        rule.retention == Some(Retention::Immediate) && !rule.keep_if.is_empty();
    Verdict::Due(if leaves_it_to_conditions {
        Cause::Gone
    } else {
        Cause::Expired
    })
}
