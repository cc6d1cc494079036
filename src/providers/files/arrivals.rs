//! When a path arrived where a rule searches.
//!
//! `tar`, `cp -a` and `mv` keep a file's times, so what came a moment ago can look years old. Its
//! ctime does tell, but `chmod`, a new hard link and a log's rotation move that too. So each apply
//! notes which files it has seen, and the ctime counts only for one that no apply has.
//!
//! | A path that | Arrived |
//! |---|---|
//! | is judged by the policy's first apply | before anything that counts |
//! | an earlier apply has seen | when that apply found it to have |
//! | is new to the search, and has changed since its last apply | at its ctime |
//! | is new to the search, and has not | with a folder above it, at the latest ctime among those |
//! | is found by a search that is itself new, as after an edit of the policy | at its birth |

use std::time::Duration;

use super::readings::{Entry, Search, Sighted, Sightings, Times};
use crate::model::{Asked, Time, at_or_below, folders_above};

/// A file's ctime and birth lag its mtime by less than this, unless somebody has set that.
pub const SETTLING: Duration = Duration::from_secs(2);

/// What is remembered of one search.
pub struct Arrivals<'a> {
    first: Option<Time>,
    own: Option<&'a Sighted>,
    /// Of all searches in the same fixed folder.
    neighbours: Vec<&'a Sighted>,
}

impl<'a> Arrivals<'a> {
    pub fn of(sightings: &'a Sightings, search: &Search) -> Self {
        let all = sightings.searches.values();
        Self {
            first: sightings.first,
            own: sightings.searches.get(&search.key()),
            neighbours: all.filter(|it| it.folder == search.glob.folder).collect(),
        }
    }

    /// Whether a time is after the policy's first apply.
    pub fn counts(&self, time: Time) -> bool {
        self.first.is_some_and(|first| time > first)
    }

    /// When a match in the folder `fixed` arrived, if that counts and is later than its mtime.
    pub fn time(
        &self,
        entry: &Entry,
        fixed: &[u8],
        above: impl Fn(&[u8]) -> Asked<Times>,
    ) -> Asked<Option<Time>> {
        if self.first.is_none() {
            return Ok(None);
        }
        let key = entry.stat.key();
        let mut have_it = self
            .neighbours
            .iter()
            .filter(|it| it.paths.binary_search(&key).is_ok())
            .peekable();
        if have_it.peek().is_some() {
            return Ok(have_it.filter_map(|it| it.arrival(key)).max());
        }
        let Times {
            modified, changed, ..
        } = entry.stat.times;
        let mut arrival = entry.stat.born;
        if let Some(last) = self.own {
            arrival = Some(changed);
            let came_along = changed <= last.at;
            for folder in folders_above(&entry.path).take_while(|it| at_or_below(it, fixed)) {
                let times = above(folder)?;
                // A move changes a folder's ctime alone, and a new file in it both times.
                if came_along || times.changed > times.modified {
                    arrival = arrival.max(Some(times.changed));
                }
            }
        }
        Ok(arrival.filter(|time| self.counts(*time) && *time > modified.plus(SETTLING)))
    }
}

impl Sighted {
    fn arrival(&self, key: u64) -> Option<Time> {
        let first = self.arrivals.partition_point(|(other, _)| *other < key);
        self.arrivals
            .get(first)
            .filter(|(other, _)| *other == key)
            .map(|(_, time)| *time)
    }
}
