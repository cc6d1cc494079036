//! The state's note of what each search has found, from which `arrivals` tells what is new.

use crate::providers::files::known;
use std::time::Duration;

use rusqlite::params;

use crate::model::{DAY, HashSet, Time};
use crate::providers::Asker;
use crate::providers::files::arrivals::Arrivals;
use crate::providers::files::readings::{
    Answer, LEFTOVER_PREFIX, Matches, Question, Search, Sighted, Sightings, ask,
};
use crate::state::{State, StateError, text_at};

/// A note that is still true is written again after this long, to say until when it was.
const RENEWAL: Duration = Duration::from_secs(3600);
/// The note of a search that no apply makes any more is dropped after this long.
const DISUSE: Duration = DAY.saturating_mul(400);
/// How many of lapse's own files are remembered.
const MOST_MADE: i64 = 10_000;

fn numbers(blob: &[u8]) -> impl Iterator<Item = u64> {
    blob.as_chunks()
        .0
        .iter()
        .map(|bytes| u64::from_le_bytes(*bytes))
}

fn blob(numbers: impl Iterator<Item = u64>) -> Vec<u8> {
    numbers.flat_map(u64::to_le_bytes).collect()
}

/// What a search has found now, with the arrivals that follow from the earlier notes.
fn sighted(
    asker: &Asker,
    earlier: &Sightings,
    search: &Search,
    matches: &Matches,
    now: Time,
) -> Sighted {
    let arrivals = Arrivals::of(earlier, search);
    let fixed = matches.folder.as_ref().unwrap_or(&search.glob.folder);
    let above = |folder: &[u8]| {
        Ok(asker
            .without_asking(|| {
                asker.ask(ask::Above {
                    folder: folder.into(),
                })
            })?
            .times)
    };
    let mut found = Sighted {
        folder: search.glob.folder.clone(),
        at: now,
        ..Sighted::default()
    };
    for entry in matches.entries.iter() {
        // One whose arrival cannot be told now is left for the next apply to find new.
        if let Ok(arrival) = arrivals.time(entry, fixed, above) {
            found.paths.push(entry.stat.key());
            found
                .arrivals
                .extend(arrival.map(|time| (entry.stat.key(), time.min(now))));
        }
    }
    let is_whole = matches.folder.is_some() && matches.unreadable.is_empty();
    if let Some(last) = earlier.searches.get(&search.key()).filter(|_| !is_whole) {
        found.paths.extend(&last.paths);
        found.arrivals.extend(&last.arrivals);
    }
    found.paths.sort_unstable();
    found.paths.dedup();
    found.arrivals.sort_unstable();
    found.arrivals.dedup_by_key(|(key, _)| *key);
    found
}

impl State {
    /// A time in the future was noted under a wrong clock, and counts as `now`.
    pub(super) fn sightings(&self, now: Time) -> Result<Sightings, StateError> {
        let time = |nanos: i64| Time::from_nanos(nanos).min(now);
        let query = "SELECT search, folder, first, at, paths, arrivals FROM sightings";
        let rows = self.rows("sightings", query, |row| {
            let pairs: Vec<u64> = numbers(&row.get::<_, Vec<u8>>(5)?).collect();
            let sighted = Sighted {
                folder: text_at(row, 1)?,
                at: time(row.get(3)?),
                paths: numbers(&row.get::<_, Vec<u8>>(4)?).collect(),
                arrivals: pairs
                    .as_chunks()
                    .0
                    .iter()
                    .map(|[key, at]| (*key, time(at.cast_signed())))
                    .collect(),
            };
            Ok((time(row.get(2)?), (row.get(0)?, sighted)))
        })?;
        let mut sightings = Sightings {
            first: rows.iter().map(|(first, _)| *first).min(),
            searches: rows.into_iter().map(|(_, search)| search).collect(),
        };
        // A store that lapse has replaced is a new file, but has not arrived.
        let made = self.made()?;
        for sighted in sightings.searches.values_mut().filter(|_| !made.is_empty()) {
            sighted.paths.extend(&made);
            sighted.paths.sort();
        }
        Ok(sightings)
    }

    /// Notes what the searches among these readings have found, if a rule counts from arrivals.
    pub(super) fn note_sightings(&self, asker: &Asker, now: Time) -> Result<(), StateError> {
        let Some(earlier) = asker.at_hand(ask::Sightings {}) else {
            return Ok(());
        };
        let mut news = Vec::new();
        for pair in known(asker.readings()) {
            if let (Question::Scan(ask::Scan { search }), Answer::Scan(matches)) = pair
                && !search.glob.rest.starts_with(LEFTOVER_PREFIX.as_bytes())
            {
                let found = sighted(asker, earlier, search, matches, now);
                let is_noted = |last: &Sighted| {
                    let age = now.since(last.at);
                    !age.is_zero()
                        && age < RENEWAL
                        && last.paths == found.paths
                        && last.arrivals == found.arrivals
                };
                if !earlier.searches.get(&search.key()).is_some_and(is_noted) {
                    news.push((search.key(), found));
                }
            }
        }
        if news.is_empty() {
            return Ok(());
        }
        let first = earlier.first.unwrap_or(now);
        self.write(|transaction| {
            let mut insert = transaction
                .prepare("INSERT OR REPLACE INTO sightings VALUES (?1, ?2, ?3, ?4, ?5, ?6)")?;
            for (
                key,
                Sighted {
                    folder,
                    at,
                    paths,
                    arrivals,
                },
            ) in &news
            {
                let arrivals = arrivals
                    .iter()
                    .flat_map(|(key, at)| [*key, at.nanos().cast_unsigned()]);
                insert.execute(params![
                    key,
                    &folder[..],
                    first.nanos(),
                    at.nanos(),
                    blob(paths.iter().copied()),
                    blob(arrivals)
                ])?;
            }
            transaction.execute(
                "DELETE FROM sightings WHERE at < ?1",
                [now.minus(DISUSE).nanos()],
            )?;
            Ok(())
        })
    }

    /// The keys of the files that lapse has made itself, and given an old time.
    pub(super) fn made(&self) -> Result<HashSet<u64>, StateError> {
        let rows = self.rows("made", "SELECT file FROM made", |row| {
            Ok(row.get::<_, i64>(0)?.cast_unsigned())
        })?;
        Ok(rows.into_iter().collect())
    }

    pub fn note_made(&self, keys: &[u64]) -> Result<(), StateError> {
        self.write(|transaction| {
            for key in keys {
                transaction.execute("INSERT INTO made VALUES (?1)", [key.cast_signed()])?;
            }
            transaction.execute(
                "DELETE FROM made WHERE rowid <= last_insert_rowid() - ?1",
                [MOST_MADE],
            )?;
            Ok(())
        })
    }
}
