//! Stage: floors pick resources that stay at any age.
//!
//! Each floor picks on its own, so `keep_last = 1` and `keep_daily = 1` pick the same resource and
//! keep just one. Floors go by a resource's own time, however lately it has arrived.
//!
//! An empty resource takes no place from one with content. If a job has written three empty dumps
//! since its last good one, `keep_last = 2` keeps two of the empty ones and the last two good ones.
//!
//! Nor does one that has come back from the trash, although its age starts again.

use jiff::tz::TimeZone;

use super::ages::Ages;
use super::due::{Verdict, Verdicts};
use super::findings::Findings;
use super::groups::{Group, Groups};
use super::input::Input;
use crate::model::{
    Answered, Asked, ClaimId, HashSet, Missing, Pending, Reading, Time, Unknown, all_answered,
};
use crate::policy::Floor;

/// Resources that count as one, with their time.
type Set<'g> = (&'g [ClaimId], Time);

/// Also returns the claims that were picked, and marks as unknown those that may have to be.
pub fn apply(
    input: Input,
    groups: &Groups,
    ages: &Ages,
    mut verdicts: Verdicts,
) -> Result<(Verdicts, HashSet<ClaimId>, Findings), Pending> {
    let mut picked = HashSet::default();
    let mut findings = Findings::default();
    let mut asked = Vec::new();
    let may_go = |verdict: Verdict| {
        verdict.is_evictable() || matches!(verdict, Verdict::UnderCeiling { .. })
    };
    for (id, rule) in input
        .weighed_rules()
        .filter(|(_, rule)| !rule.floors.is_empty())
    {
        for group in groups.of(id) {
            let sets = newest_first(group, ages);
            let mut pick = |floor: Floor, set: &[ClaimId], verdicts: &mut Verdicts| {
                for &member in set {
                    picked.insert(member);
                    if may_go(verdicts[member]) {
                        verdicts[member] = Verdict::Floor(floor);
                    }
                }
            };
            for &(floor, count) in &rule.floors {
                for set in newest_of_each_period(floor, &sets, input.zone).take(count) {
                    pick(floor, set, &mut verdicts);
                }
            }
            if !group.members.iter().any(|member| may_go(verdicts[*member])) {
                continue;
            }
            let never_left = sets.iter().filter(|(set, _)| !ages.has_restored(set));
            let never_left = Vec::from_iter(never_left.copied());
            for &(floor, count) in &rule.floors {
                asked.push(with_content(input, floor, count, &never_left).map(|picks| {
                    for (set, doubt) in picks {
                        let Some(cause) = doubt else {
                            pick(floor, set, &mut verdicts);
                            continue;
                        };
                        for member in set.iter().filter(|member| may_go(verdicts[**member])) {
                            findings.mark_unknown(input.graph[*member].node, cause.clone());
                        }
                    }
                }));
            }
        }
    }
    all_answered::<(), ()>(asked)?;
    Ok((verdicts, picked, findings))
}

/// Less those with no age, which may be the oldest.
fn newest_first<'g>(group: &'g Group, ages: &Ages) -> Vec<Set<'g>> {
    let dated = |set: &'g [ClaimId]| Some((set, ages.own(*set.last()?)?));
    let mut sets: Vec<Set> = group.sets().rev().filter_map(dated).collect();
    sets.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
    sets
}

/// `None` for `keep_last`, where every resource is a period of its own.
fn period(floor: Floor, time: Time, zone: &TimeZone) -> Option<(i16, i16)> {
    let date = || zone.to_datetime(time.timestamp()).date();
    Some(match floor {
        Floor::Last => return None,
        Floor::Hourly => {
            let hour = zone.to_datetime(time.timestamp()).hour();
            (date().year(), 24 * date().day_of_year() + i16::from(hour))
        }
        Floor::Daily => (date().year(), date().day_of_year()),
        Floor::Weekly => {
            let date = date().iso_week_date();
            (date.year(), date.week().into())
        }
        Floor::Monthly => (date().year(), date().month().into()),
        Floor::Yearly => (date().year(), 0),
    })
}

fn newest_of_each_period<'g>(
    floor: Floor,
    sets: &[Set<'g>],
    zone: &TimeZone,
) -> impl Iterator<Item = &'g [ClaimId]> {
    let mut previous = None;
    sets.iter().filter_map(move |(set, time)| {
        let period = period(floor, *time, zone);
        let is_new = period.is_none() || period != previous;
        previous = period;
        is_new.then_some(*set)
    })
}

/// A pick, with why it is not sure to be one.
type Pick<'g> = (&'g [ClaimId], Option<Unknown>);

/// What a floor picks among the sets that are not empty.
fn with_content<'g>(
    input: Input,
    floor: Floor,
    count: usize,
    sets: &[Set<'g>],
) -> Result<Vec<Pick<'g>>, Pending> {
    let mut picks = Vec::new();
    let (mut places, mut previous, mut doubt) = (count, None, None);
    let (mut empty, mut is_pending) = (0, false);
    for (set, time) in sets {
        let period = period(floor, *time, input.zone);
        if places == 0 {
            break;
        } else if period.is_some() && period == previous {
            continue;
        }
        match is_empty(input, set).answered() {
            Ok(Reading::Known(true)) => empty += 1,
            Ok(Reading::Known(false)) => {
                picks.push((*set, doubt.clone()));
                (places, previous) = (places - 1, period);
            }
            Ok(Reading::Unknown(cause)) => {
                let name = &input.graph[input.graph[set[0]].node].name;
                let cause = cause.doubt.because(format_args!(
                    "{} keeps it if {name} is empty: {cause}",
                    floor.key()
                ));
                picks.push((*set, doubt.replace(cause)));
            }
            // Asking about as many more as have been empty passes a long run of them in few rounds.
            Err(Pending) if empty > 0 => (empty, is_pending) = (empty - 1, true),
            Err(Pending) => (places, previous, is_pending) = (places - 1, period, true),
        }
    }
    if is_pending { Err(Pending) } else { Ok(picks) }
}

fn is_empty(input: Input, set: &[ClaimId]) -> Asked<bool> {
    let each = set
        .iter()
        .map(|member| input.kinds.is_empty(input.graph[*member].node).answered());
    let each: Vec<Reading<bool>> = all_answered(each)?;
    if each.contains(&Reading::Known(false)) {
        return Ok(false);
    }
    each.into_iter()
        .try_fold(true, |_, reading| reading.need().map_err(Missing::from))
}
