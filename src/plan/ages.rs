//! Stage: when each claim's age counts from, and the deadline that its resource carries. What is slow
//! to date is dated only as far as a decision needs.

use std::time::Duration;

use super::findings::Findings;
use super::graph::{Claim, Graph, Role};
use super::input::Input;
use super::kinds::AgeRequest;
use super::select::Selected;
use super::units::{Unit, Units};
use crate::model::{
    Answered, Asked, ClaimId, DAY, Doubt, HashMap, HashSet, NodeId, Pending, Reading, Table, Time,
    all_answered,
};
use crate::policy::{Deadline, Floor, Retention, Rule, Since};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    Since(Time),
    /// It was asked for, and could not be read.
    Unknown,
    /// Nothing that this run decides depends on it.
    NotNeeded,
}

/// Kept apart, since a table of [`Age`] would be twice the size.
pub struct Ages {
    since: Table<ClaimId, Option<Time>>,
    /// Each with the earliest time that its age can count from, if anything dates it.
    unknown: HashMap<ClaimId, Option<Time>>,
    /// The time of its own, for each whose age counts from its arrival instead.
    own: HashMap<ClaimId, Time>,
    /// Those that are young only because they have come back from the trash.
    restored: HashSet<ClaimId>,
    deadlines: HashMap<ClaimId, Reading<Deadline>>,
}

impl Ages {
    /// What the resource has for its rule's `ttl` and `expires`, if anything.
    pub fn deadline(&self, claim: ClaimId) -> Option<&Reading<Deadline>> {
        self.deadlines.get(&claim)
    }
    pub fn of(&self, claim: ClaimId) -> Age {
        match self.since[claim] {
            Some(time) => Age::Since(time),
            None if self.unknown.contains_key(&claim) => Age::Unknown,
            None => Age::NotNeeded,
        }
    }

    /// Its place in a queue: when its age counts from, or if that is unknown, the earliest that it
    /// can. `None` is the head.
    pub fn place(&self, claim: ClaimId) -> Option<Time> {
        self.rank(claim).or_else(|| *self.unknown.get(&claim)?)
    }

    /// What it is ordered by. That is when its age counts from, except that all which arrived on one
    /// day come at its end, in the order of their own times. Otherwise a ceiling would take thirty
    /// dumps that were copied in by the order of the copying.
    pub fn rank(&self, claim: ClaimId) -> Option<Time> {
        let since = self.since[claim]?;
        let Some(own) = self.own.get(&claim) else {
            return Some(since);
        };
        let day = DAY.as_secs().cast_signed();
        let end_of_day = Time::from_seconds((since.seconds() / day + 1) * day, 0);
        Some(end_of_day.plus(Duration::from_nanos(own.seconds().unsigned_abs())))
    }

    /// Whether a restore has made this set young. It then takes no other's place under a floor or a `max_count`.
    /// Otherwise, under `keep_last = 2`, restoring two old dumps would make the newest two due.
    pub fn has_restored(&self, set: &[ClaimId]) -> bool {
        set.iter().any(|claim| self.restored.contains(claim))
    }

    /// The time that it bears itself, however lately it has arrived.
    pub fn own(&self, claim: ClaimId) -> Option<Time> {
        self.own.get(&claim).copied().or(self.since[claim])
    }
}

impl Age {
    pub fn since(self) -> Option<Time> {
        if let Self::Since(time) = self {
            Some(time)
        } else {
            None
        }
    }
}

/// When a resource's age counts from: the latest that any of its rules says.
pub fn latest(graph: &Graph, ages: &Ages, node: NodeId) -> Option<Time> {
    graph
        .claims_on(node)
        .filter_map(|(id, _)| ages.of(id).since())
        .max()
}

/// Also marks as unknown what has no age although a rule depends on one.
pub fn read(input: Input, selected: &Selected, units: &Units) -> Result<(Ages, Findings), Pending> {
    let ranking = ranking_rules(input, selected);
    let mut findings = Findings::default();
    let mut unknown = HashMap::default();
    let mut own = HashMap::default();
    let mut restored = HashSet::default();
    let deadlines = deadlines(input, selected, &mut findings);
    let age_of = |(id, claim): (ClaimId, &Claim)| {
        // A unit is as old as its youngest member, so any member's age may matter to any of its rules.
        let is_in_unit = claim.role == Role::Match
            && units.of(claim.node).is_some()
            && selected.is_judged(claim.node);
        if !is_in_unit && !is_needed(input, selected, &ranking, claim) {
            return Ok(None);
        }
        let young_after = young_after(input, selected, claim.node).filter(|_| !is_in_unit);
        let with_arrival = |time| Ok((time, input.kinds.arrival(claim, time)?));
        match since(input, claim, young_after)
            .and_then(with_arrival)
            .answered()?
        {
            Reading::Known((time, arrival)) => {
                own.extend(arrival.map(|_| (id, time)));
                restored.extend(input.kinds.is_restored(claim.node, time).then_some(id));
                Ok(arrival.or(Some(time)))
            }
            Reading::Unknown(cause) => {
                let is_needed = depends_on_age(input, input.rule(claim), deadlines.get(&id))
                    || is_needed_by_unit(input, units, &deadlines, claim);
                if is_needed && !selected.is_forced(claim.node) {
                    findings.mark_unknown(claim.node, cause);
                }
                // Any activity at all ends this search, so it gives the first sign of some.
                let earliest = match since(input, claim, Some(Time::default())).answered()? {
                    Reading::Known(time) => Some(time),
                    Reading::Unknown(_) => None,
                };
                unknown.insert(id, earliest);
                Ok(None)
            }
        }
    };
    let mut since: Table<ClaimId, Option<Time>> = all_answered(input.graph.claims().map(age_of))?;
    for Unit { claims, .. } in &units.all {
        let youngest = claims.iter().filter_map(|id| since[*id]).max();
        let own_youngest = claims
            .iter()
            .filter_map(|id| own.get(id).copied().or(since[*id]))
            .max();
        for id in claims {
            since[*id] = since[*id].and(youngest);
            match own_youngest.filter(|time| Some(*time) < since[*id]) {
                Some(time) => own.insert(*id, time),
                None => own.remove(id),
            };
        }
    }
    Ok((
        Ages {
            since,
            unknown,
            own,
            restored,
            deadlines,
        },
        findings,
    ))
}

fn deadlines(
    input: Input,
    selected: &Selected,
    findings: &mut Findings,
) -> HashMap<ClaimId, Reading<Deadline>> {
    let of_claim = |(id, claim): (ClaimId, &Claim)| {
        let (rule, node) = (input.rule(claim), claim.node);
        if rule.deadline.is_empty()
            || rule.is_off()
            || claim.role != Role::Match
            || input.graph.is_source(node)
            || !selected.is_judged(node)
            || selected.is_forced(node)
        {
            return None;
        }
        let deadline = rule
            .deadline
            .read(&*input.kinds.placeholders(claim))
            .transpose()?;
        let is_cautious = |it: &Deadline| it.is_inherited || input.selection.older_than.is_some();
        let deadline = match (deadline, input.selection.retention(rule)) {
            (Err(cause), _) => {
                findings.mark_unknown(node, cause.clone());
                Err(cause)
            }
            (Ok(it), Some(Retention::After(span))) if is_cautious(&it) => Ok(it.at_least(span)),
            (Ok(it), None) if it.is_inherited && !it.is_forever() => return None,
            (Ok(it), None) => Ok(input
                .selection
                .older_than
                .filter(|span| !span.is_zero())
                .map_or(it, |span| it.at_least(span))),
            (Ok(it), Some(_)) => Ok(it),
        };
        Some((id, deadline.into()))
    };
    input.graph.claims().filter_map(of_claim).collect()
}

/// For each rule, whether it needs the ages of all its resources, selected or not, to put them in
/// order.
fn ranking_rules(input: Input, selected: &Selected) -> Vec<bool> {
    let Input { graph, policy, .. } = input;
    let mut is_involved = vec![false; policy.rules.len()];
    for node in graph
        .nodes()
        .filter(|node| graph.claims_on(*node).any(|(id, _)| selected.has(id)))
    {
        for (_, claim) in graph.claims_on(node) {
            is_involved[claim.rule as usize] = true;
        }
    }
    // A ceiling counts what other rules would delete, so it needs the ages of their resources too.
    let has_ceiling = policy
        .each_rule()
        .any(|(id, rule)| is_involved[id as usize] && input.selection.has_ceiling(rule));
    let mut ranking = vec![false; policy.rules.len()];
    for (id, rule) in input.weighed_rules() {
        ranking[id as usize] = has_ceiling || (is_involved[id as usize] && !rule.floors.is_empty());
    }
    ranking
}

fn is_needed(input: Input, selected: &Selected, ranking: &[bool], claim: &Claim) -> bool {
    let Input {
        graph, selection, ..
    } = input;
    let node = claim.node;
    let matters = |(id, claim): (ClaimId, &Claim)| {
        let may_delete =
            selected.has(id) && (!input.rule(claim).is_off() || selected.is_forced(node));
        may_delete || ranking[claim.rule as usize]
    };
    match claim.role {
        Role::Reserved
        | Role::Owned
        | Role::Follows
        | Role::Leftover
        | Role::Emptied
        | Role::Surplus => false,
        Role::Trashed => true,
        Role::Match if graph.is_source(node) || !selected.is_judged(node) => false,
        Role::Match => {
            !graph[node].kind.is_slow_to_date
                || selection.needs_exact_ages()
                || selection.focus().is_some()
                || graph.claims_on(node).any(matters)
        }
    }
}

fn depends_on_age(input: Input, rule: &Rule, deadline: Option<&Reading<Deadline>>) -> bool {
    let decides = match (deadline, input.selection.retention(rule)) {
        (Some(Reading::Known(deadline)), _) => deadline.needs_age(),
        // A stated time may lie ahead, and then not even `"immediate"` finds the resource due.
        (_, Some(Retention::Immediate)) => matches!(rule.since, Since::Template(_)),
        _ => true,
    };
    let has_min_age = rule.min_age.is_some_and(|age| !age.is_zero());
    !rule.is_off() && (decides || has_min_age || !rule.floors.is_empty())
}

/// Whether another rule of the claim's unit depends on an age. A rule that can give none leaves that
/// to the others.
fn is_needed_by_unit(
    input: Input,
    units: &Units,
    deadlines: &HashMap<ClaimId, Reading<Deadline>>,
    claim: &Claim,
) -> bool {
    let mut claims = units
        .of(claim.node)
        .into_iter()
        .flat_map(|unit| &unit.claims);

    !matches!(input.rule(claim).since, Since::Never)
        && claims.any(|id| depends_on_age(input, input.rule(&input.graph[*id]), deadlines.get(id)))
}

fn since(input: Input, claim: &Claim, young_after: Option<Time>) -> Asked<Time> {
    let rule = input.rule(claim);
    let stated = match &rule.since {
        _ if claim.role == Role::Trashed => None,
        Since::Own => None,
        Since::Template(template) => {
            let read = |now| template.read(&*input.kinds.placeholders(claim), input.zone, now);
            // Under `"immediate"` the time is a deadline, which may lie any way ahead.
            let is_deadline = rule.retention == Some(Retention::Immediate);
            Some(match read(input.now) {
                Err(_) if is_deadline => read(input.now.plus(100 * 365 * DAY))?,
                other => other?,
            })
        }
        Since::Never => {
            let cause = format_args!("{} has no `since`, so it has no age", rule.address);
            return Err(Doubt::Invalid.because(cause).into());
        }
    };
    input.kinds.age(
        claim,
        AgeRequest {
            stated,
            young_after,
        },
    )
}

/// The time after which any activity makes `node` young for all its rules. `None` if one needs its
/// exact age.
fn young_after(input: Input, selected: &Selected, node: NodeId) -> Option<Time> {
    if !input.graph[node].kind.is_slow_to_date
        || input.selection.needs_exact_ages()
        || selected.is_forced(node)
    {
        return None;
    }
    let mut latest = None;
    for rule in input
        .graph
        .matches(node)
        .map(|(_, claim)| input.rule(claim))
        .filter(|rule| !rule.is_off())
    {
        // `keep_last` needs no exact age of what is young: all that is young is newer than all that
        // is due.
        let ranks_the_young = input.selection.has_ceiling(rule)
            || rule.floors.iter().any(|(floor, _)| *floor != Floor::Last);
        let Some(Retention::After(span)) = input.selection.retention(rule) else {
            return None;
        };
        if ranks_the_young || !rule.deadline.is_empty() || !matches!(rule.since, Since::Own) {
            return None;
        }
        latest = latest.max(Some(input.now.minus(span)));
    }
    latest
}
