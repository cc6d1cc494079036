//! Points in time.

use std::fmt;
use std::num::NonZeroU64;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const DAY: Duration = Duration::from_secs(86_400);

/// The most that one run's own edits move the time of what they edit. A second look takes that much
/// for no activity.
pub const OWN_DRIFT: Duration = Duration::from_millis(10);

/// A time to the nanosecond, stored as nanoseconds since 1970. Arithmetic saturates, in the years
/// 1677 and 2262.
///
/// In memory it counts from just before 1677, so that it is never zero and an `Option<Time>` takes
/// no more room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
pub struct Time(NonZeroU64);

impl Time {
    /// Earlier times are placeholders (npm tarballs, reproducible builds, Go's zero time), not
    /// facts.
    pub const EARLIEST_BELIEVED: Self = Self::from_seconds(946_684_800, 0);

    pub const fn from_nanos(nanos: i64) -> Self {
        match NonZeroU64::new(nanos.wrapping_sub(i64::MIN).cast_unsigned()) {
            Some(count) => Self(count),
            None => Self(NonZeroU64::MIN),
        }
    }

    pub const fn from_seconds(seconds: i64, nanos: u32) -> Self {
        Self::from_nanos(
            seconds
                .saturating_mul(1_000_000_000)
                .saturating_add(nanos as i64),
        )
    }

    pub fn nanos(self) -> i64 {
        self.0.get().cast_signed().wrapping_add(i64::MIN)
    }

    pub fn seconds(self) -> i64 {
        self.nanos().div_euclid(1_000_000_000)
    }

    pub fn plus(self, span: Duration) -> Self {
        Self::from_nanos(
            self.nanos()
                .saturating_add(i64::try_from(span.as_nanos()).unwrap_or(i64::MAX)),
        )
    }

    pub fn minus(self, span: Duration) -> Self {
        Self::from_nanos(
            self.nanos()
                .saturating_sub(i64::try_from(span.as_nanos()).unwrap_or(i64::MAX)),
        )
    }

    /// How long ago `earlier` was; zero if it is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.get().saturating_sub(earlier.0.get()))
    }

    pub fn believed(self) -> Option<Self> {
        (self >= Self::EARLIEST_BELIEVED).then_some(self)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_nanosecond(self.nanos().into())
            .expect("jiff covers more years than 64 bits of nanoseconds")
    }
}

/// The start of 1970.
impl Default for Time {
    fn default() -> Self {
        Self::from_nanos(0)
    }
}

impl From<i64> for Time {
    fn from(nanos: i64) -> Self {
        Self::from_nanos(nanos)
    }
}

impl From<Time> for i64 {
    fn from(time: Time) -> Self {
        time.nanos()
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self::from_nanos(
            timestamp
                .as_nanosecond()
                .clamp(i64::MIN.into(), i64::MAX.into()) as i64,
        )
    }
}

/// RFC 3339, to the second.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", self.timestamp())
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.timestamp())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_their_order_and_their_value_on_both_sides_of_1970() {
        let nanos = [i64::MIN + 1, -1, 0, 1, i64::MAX];
        let times = nanos.map(Time::from_nanos);
        assert!(times.is_sorted());
        assert_eq!(times.map(Time::nanos), nanos);
        assert_eq!(serde_json::to_string(&times[1]).unwrap(), "-1");
        assert_eq!(Time::from_nanos(i64::MIN), times[0]);
    }
}
