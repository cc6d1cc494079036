//! Stage: doubts a list or a probe that suddenly keeps next to nothing.
//!
//! A scan that finds 1 of 62 sessions has more likely failed than have 61 sessions ended. So those 61 are unknown, until
//! applies have found the same for an hour. It is judged for each rule, and for each list of a rule that has several.
//!
//! | The reading | Is doubted in |
//! |---|---|
//! | Keeps under a quarter of as many as it kept at the last apply | any rule |
//! | Keeps under a quarter of what it is asked about, and finds over twice as many dead as at the last apply | an `"immediate"` rule, which has only what was alive not long ago |
//!
//! A list with `allow_empty` is never doubted, and neither is what the kernel answers, such as a pid or a path. A run
//! that is narrowed to a few resources asks about up to eight others first, and about all if those are dead too.
//! Otherwise a broken probe could clear them one by one.

use std::collections::BTreeMap;

use super::conditions::{Conditions, Vote};
use super::findings::Findings;
use super::input::Input;
use super::kinds::Asking;
use super::selection::Purpose;
use crate::model::{
    Answered, CONFIRMATION, ClaimId, Doubt, HashSet, Pending, Reading, RuleId, Tallies, Tally,
    Text, all_answered, digest, is_sudden_drop,
};
use crate::policy::{Retention, Rule, show_age};

/// The claims that one reading was asked about.
#[derive(Default)]
struct Poll {
    kept: u64,
    dead: Vec<ClaimId>,
    unknown: u64,
}

/// How many others a plan about a few resources asks about, before it asks about all.
const SAMPLE: usize = 8;

/// Also returns what an apply is to remember.
pub fn doubt(input: Input, conditions: &Conditions) -> Result<(Tallies, Findings), Pending> {
    let Input {
        graph,
        policy,
        selection,
        ..
    } = input;
    let (mut tallies, mut findings) = (Tallies::default(), Findings::default());
    // An earlier plan has weighed this, and only its deletions are asked about now.
    if selection.bound.is_some()
        || selection.destroy.is_some()
        || !policy.rules.iter().any(Rule::is_checked_for_drops)
    {
        return Ok((tallies, findings));
    }
    let earlier = match input.kinds.tallies().answered()? {
        Reading::Known(None) => return Ok((tallies, findings)),
        Reading::Known(Some(earlier)) => earlier,
        // The share that a reading keeps still tells.
        Reading::Unknown(_) => BTreeMap::new(),
    };

    let mut polls: BTreeMap<(RuleId, Text), Poll> = BTreeMap::new();
    let mut unsure: HashSet<RuleId> = graph.unread_rules();
    for &(id, vote) in &conditions.votes {
        for reading in readings(input, id) {
            let poll = polls.entry((graph[id].rule, reading)).or_default();
            match vote {
                Vote::Kept => poll.kept += 1,
                Vote::Dead => poll.dead.push(id),
                Vote::Unknown => {
                    poll.unknown += 1;
                    unsure.insert(graph[id].rule);
                }
            }
        }
    }
    let sees_all = |rule: &Rule| {
        let is_narrow = selection.particular.is_some()
            || selection.purges.is_some()
            || !selection.filters.is_empty()
            || selection.older_than.is_some();
        matches!(selection.purpose, Purpose::Decide) && selection.has_rule(rule) && !is_narrow
    };
    tallies.whole_rules = policy
        .each_rule()
        .filter(|(id, rule)| rule.is_checked_for_drops() && sees_all(rule) && !unsure.contains(id))
        .map(|(id, _)| id)
        .collect();

    let mut unasked = Unasked::default();
    for ((id, reading), poll) in polls
        .iter()
        .filter(|(_, poll)| poll.kept > 0 || !poll.dead.is_empty())
    {
        let rule = policy.rule(*id);
        let key = Text::from(digest(
            [
                policy.variables_digest.as_bytes(),
                rule.address.as_bytes(),
                reading,
            ]
            .join(&0),
        ));
        let before = earlier.get(&key).copied().unwrap_or_default();
        let dead = poll.dead.len() as u64;
        let has_dropped = |kept: u64| {
            let is_all_lately_alive = rule.retention == Some(Retention::Immediate);
            is_sudden_drop(before.kept.min(kept + dead), kept)
                || (is_all_lately_alive
                    && is_sudden_drop(kept + dead, kept)
                    && dead > 2 * before.dead)
        };
        let is_suspect = (has_dropped(poll.kept)
            && has_dropped(poll.kept + unasked.kept(input, conditions, *id, reading)))
            || (!sees_all(rule) && before.doubted_since.is_some())
            || (!sees_all(rule)
                && matches!(selection.purpose, Purpose::Decide)
                && !selection.ignore_limits
                && dead > 0
                && is_sudden_drop(before.kept, poll.kept)
                && is_sudden_drop_for_all(input, *id, reading, before.kept)?);
        let since = before.doubted_since.unwrap_or(input.now).min(input.now);
        let left = CONFIRMATION.saturating_sub(input.now.since(since));
        let is_doubted = is_suspect && !left.is_zero() && !selection.ignore_limits;
        if is_doubted {
            let cause = Doubt::EmptyReading.because(format_args!(
                "the keep_if of {} suddenly keeps almost nothing{}, so it may be broken; if it is right, apply again in {}, or now with --ignore-limits",
                rule.address,
                if has_dropped(poll.kept) { format!(" (it keeps {} of {})", poll.kept, poll.kept + dead) } else { String::new() },
                show_age(left),
            ));
            poll.dead
                .iter()
                .for_each(|id| findings.mark_unknown(graph[*id].node, cause.clone()));
        }
        let tally = match is_doubted {
            true => Tally {
                doubted_since: Some(since),
                ..before
            },
            // What is unknown may still be alive. So a probe that first fails, and then says no to all, is doubted too.
            false => Tally {
                kept: before.kept.clamp(poll.kept, poll.kept + poll.unknown),
                dead,
                doubted_since: None,
            },
        };
        tallies
            .counts
            .extend(sees_all(rule).then_some((*id, key, tally)));
    }
    Ok((tallies, findings))
}

/// For a plan about a few of a rule's resources, which would otherwise let a broken probe clear them one by one.
fn is_sudden_drop_for_all(
    input: Input,
    rule: RuleId,
    reading: &Text,
    kept_before: u64,
) -> Result<bool, Pending> {
    let all: Vec<ClaimId> = input
        .graph
        .members(rule)
        .filter(|id| readings(input, *id).any(|it| it == *reading))
        .collect();
    let count_kept = |some: &mut dyn Iterator<Item = &ClaimId>| {
        let is_kept = |id: &ClaimId| {
            let such = input.policy.rule(rule).checked_for_drops();
            let answers: Vec<_> = all_answered(such.map(|it| {
                input
                    .kinds
                    .condition(&input.graph[*id], it, Asking::Now)
                    .answered()
            }))?;
            Ok(answers
                .iter()
                .any(|it| matches!(it, Reading::Known(said) if !said.is_plain_no())))
        };
        Ok::<_, Pending>(
            all_answered::<_, Vec<bool>>(some.map(is_kept))?
                .into_iter()
                .filter(|is_kept| *is_kept)
                .count(),
        )
    };
    let before = kept_before.min(all.len() as u64);
    Ok(is_sudden_drop(before, 0)
        && 4 * count_kept(&mut all.iter().step_by(all.len().div_ceil(SAMPLE)))? < SAMPLE
        && is_sudden_drop(before, count_kept(&mut all.iter())? as u64))
}

/// The polls that a claim is counted in: its rule's, and that of its lists if those depend on the resource.
fn readings(input: Input, id: ClaimId) -> impl Iterator<Item = Text> {
    let claim = &input.graph[id];
    let conditions = input.rule(claim).checked_for_drops();
    [Text::default()]
        .into_iter()
        .chain(conditions.filter_map(move |it| input.kinds.own_list(claim, it)))
}

/// What is young or leased is not asked about. But if a reading that is at hand has it, that speaks for the reading.
#[derive(Default)]
struct Unasked(BTreeMap<RuleId, BTreeMap<Text, u64>>);

impl Unasked {
    fn kept(&mut self, input: Input, conditions: &Conditions, rule: RuleId, reading: &Text) -> u64 {
        let count = || {
            let voted: HashSet<ClaimId> = conditions.votes.iter().map(|(id, _)| *id).collect();
            let is_kept = |id: &ClaimId| {
                let mut such = input.policy.rule(rule).checked_for_drops();
                such.any(|it| matches!(input.kinds.condition(&input.graph[*id], it, Asking::IfAtHand), Ok(said) if !said.is_plain_no()))
            };
            let mut counts = BTreeMap::new();
            for id in input
                .graph
                .members(rule)
                .filter(|id| !voted.contains(id))
                .filter(is_kept)
            {
                readings(input, id).for_each(|reading| *counts.entry(reading).or_default() += 1);
            }
            counts
        };
        self.0
            .entry(rule)
            .or_insert_with(count)
            .get(reading)
            .copied()
            .unwrap_or(0)
    }
}
