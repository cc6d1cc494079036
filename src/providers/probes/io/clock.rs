//! Notices a clock that has jumped ahead.
//!
//! The time of day less the time since the boot is the time of the boot, which never changes while the
//! clock is right. Each apply notes it. If it is later than noted, the clock has jumped. lapse believes a
//! jump once it has stood for a day.

use std::time::Duration;

use rusqlite::params;

use crate::model::{DAY, Time};
use crate::os;
use crate::state::{State, StateError};

/// A clock is set by less than this now and then.
const DRIFT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Note {
    booted: Time,
    /// The time of the boot since a jump, and how long after the boot that was first seen.
    jump: Option<(Time, Duration)>,
}

impl Note {
    /// What to note once the clock says that the machine was `booted` then, `uptime` ago.
    fn updated(self, booted: Time, uptime: Duration) -> Self {
        let is_same = |other: Time| booted.since(other).max(other.since(booted)) <= DRIFT;
        match self.jump {
            _ if is_same(self.booted) => Self { jump: None, ..self },
            _ if booted < self.booted => Self { booted, jump: None },
            Some((to, seen)) if is_same(to) || to < booted => {
                match uptime.saturating_sub(seen) >= DAY {
                    true => Self {
                        booted: to,
                        jump: None,
                    }
                    .updated(booted, uptime),
                    false => self,
                }
            }
            Some(_) | None => Self {
                jump: Some((booted, uptime)),
                ..self
            },
        }
    }
}

/// This boot's id, its note in the state, and what that should be now.
struct Notes {
    boot: String,
    noted: Option<Note>,
    current: Note,
    booted: Time,
}

impl State {
    fn clock_notes(&self) -> Result<Option<Notes>, StateError> {
        let Some((boot, uptime)) = os::boot() else {
            return Ok(None);
        };
        let booted = os::now().minus(uptime);
        let rows = self.rows(
            "clocks",
            "SELECT boot, booted, jumped_to, jumped_after FROM clocks",
            |row| {
                let jump = row
                    .get::<_, Option<i64>>(2)?
                    .zip(row.get::<_, Option<i64>>(3)?);
                let jump = jump.map(|(to, seen)| {
                    (
                        Time::from_nanos(to),
                        Duration::from_secs(seen.unsigned_abs()),
                    )
                });
                Ok((
                    row.get::<_, String>(0)?,
                    Note {
                        booted: Time::from_nanos(row.get(1)?),
                        jump,
                    },
                ))
            },
        )?;
        let noted = rows
            .into_iter()
            .find(|(id, _)| *id == boot)
            .map(|(_, note)| note);
        let current = noted.map_or(Note { booted, jump: None }, |note| {
            note.updated(booted, uptime)
        });
        Ok(Some(Notes {
            boot,
            noted,
            current,
            booted,
        }))
    }

    pub(super) fn clock_jump(&self) -> Result<Duration, StateError> {
        let jumped = self
            .clock_notes()?
            .filter(|notes| notes.current.jump.is_some());
        Ok(jumped.map_or(Duration::ZERO, |notes| {
            notes.booted.since(notes.current.booted)
        }))
    }

    /// With `is_vouched_for`, a jump is believed from now on.
    pub(super) fn note_clock(&self, is_vouched_for: bool) -> Result<(), StateError> {
        /// Hosts that share a state each have a boot.
        const MOST: i64 = 1000;
        let Some(Notes {
            boot,
            noted,
            mut current,
            booted,
        }) = self.clock_notes()?
        else {
            return Ok(());
        };
        if is_vouched_for && current.jump.is_some() {
            current = Note { booted, jump: None };
        }
        if noted == Some(current) {
            return Ok(());
        }
        let (to, seen) = current
            .jump
            .map(|(to, seen)| (to.nanos(), seen.as_secs().cast_signed()))
            .unzip();
        self.write(|transaction| {
            transaction.execute(
                "INSERT OR REPLACE INTO clocks VALUES (?1, ?2, ?3, ?4)",
                params![boot, current.booted.nanos(), to, seen],
            )?;
            transaction.execute(
                "DELETE FROM clocks WHERE rowid <= last_insert_rowid() - ?1",
                [MOST],
            )?;
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Note;
    use crate::model::{DAY, Time};

    const BOOT: Time = Time::from_seconds(1_800_000_000, 0);
    const START: Note = Note {
        booted: BOOT,
        jump: None,
    };
    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_jump_is_believed_once_it_has_stood_for_a_day() {
        let ahead = BOOT.plus(365 * DAY);
        let seen = START.updated(ahead, HOUR);
        assert_eq!(
            seen.updated(ahead, 24 * HOUR),
            Note {
                booted: BOOT,
                jump: Some((ahead, HOUR))
            }
        );
        assert_eq!(
            seen.updated(ahead, 25 * HOUR),
            Note {
                booted: ahead,
                jump: None
            }
        );
        assert_eq!(seen.updated(BOOT, 2 * HOUR), START);
    }

    #[test]
    fn a_machine_that_is_paused_every_night_is_never_far_behind() {
        let mut note = START;
        for night in 1..30 {
            let booted = BOOT.plus(8 * night * HOUR);
            note = note.updated(booted, 16 * night * HOUR);
            assert!(booted.since(note.booted) <= DAY, "night {night}");
        }
    }
}
