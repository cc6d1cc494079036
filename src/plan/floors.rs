//! Stage: floors pick resources that stay at any age.

use jiff::tz::TimeZone;

use super::ages::Ages;
use super::due::{Verdict, Verdicts};
use super::groups::{self, Groups};
use super::input::Input;
use crate::model::{ClaimId, HashSet, Time};
use crate::policy::Floor;

/// Each floor picks on its own, so `keep_last = 1` and `keep_daily = 1` pick the same resource and
/// keep just one.
///
/// Also returns the claims that were picked.
pub fn apply(
    input: Input,
    groups: &Groups,
    ages: &Ages,
    mut verdicts: Verdicts,
) -> (Verdicts, HashSet<ClaimId>) {
    let mut picked = HashSet::default();
    for (id, rule) in input.weighed_rules() {
        for group in groups.of(id) {
            let dated = group
                .sets()
                .rev()
                .map_while(|set| Some((set, groups::since(ages, set)?)));
            for &(floor, count) in &rule.floors {
                for &member in picks(floor, dated.clone(), input.zone)
                    .take(count)
                    .flatten()
                {
                    picked.insert(member);
                    if verdicts[member].is_evictable()
                        || matches!(verdicts[member], Verdict::UnderCeiling { .. })
                    {
                        verdicts[member] = Verdict::Floor(floor);
                    }
                }
            }
        }
    }
    (verdicts, picked)
}

/// The newest of each period that has one. For `keep_last`, every resource is a period of its own.
fn picks<T>(
    floor: Floor,
    newest_first: impl Iterator<Item = (T, Time)>,
    zone: &TimeZone,
) -> impl Iterator<Item = T> {
    let mut previous = None;
    newest_first.filter_map(move |(member, since)| {
        let date = zone.to_datetime(since.timestamp()).date();
        let period = match floor {
            Floor::Last => return Some(member),
            Floor::Daily => (date.year(), date.day_of_year()),
            Floor::Weekly => (
                date.iso_week_date().year(),
                date.iso_week_date().week().into(),
            ),
            Floor::Monthly => (date.year(), date.month().into()),
            Floor::Yearly => (date.year(), 0),
        };
        (previous.replace(period) != Some(period)).then_some(member)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_floor_picks_the_newest_of_each_period_from_one_timeline() {
        let timeline = [
            "2026-01-05T09",
            "2026-01-05T08",
            "2026-01-04T23",
            "2025-12-30T12",
            "2025-12-28T12",
        ];
        for (floor, expected) in [
            (Floor::Last, &[0, 1, 2, 3, 4][..]),
            (Floor::Daily, &[0, 2, 3, 4]),
            (Floor::Weekly, &[0, 2, 4]),
            (Floor::Monthly, &[0, 3]),
            (Floor::Yearly, &[0, 3]),
        ] {
            let times = timeline.iter().map(|hour| {
                format!("{hour}:00Z")
                    .parse::<jiff::Timestamp>()
                    .unwrap()
                    .into()
            });
            assert_eq!(
                picks(floor, times.enumerate(), &TimeZone::UTC).collect::<Vec<_>>(),
                expected,
                "{floor:?}"
            );
        }
    }
}
