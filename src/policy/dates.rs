//! Times as other programs write them.

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::Invalid;
use crate::model::{DAY, Doubt, Reading, Text, Time};

/// Reads a time in the strptime `format`. Without a format, reads RFC 3339, `2026-01-31`,
/// `20260131`, `20260131120000`, or epoch seconds or milliseconds. A time with no offset is taken
/// to be in `zone`.
pub fn parse_time(text: &str, format: Option<&str>, zone: &TimeZone) -> Option<Time> {
    let text = text.trim();
    let all_digits = text.bytes().all(|byte| byte.is_ascii_digit());
    let format = match text.len() {
        8 if all_digits => format.or(Some("%Y%m%d")),
        14 if all_digits => format.or(Some("%Y%m%d%H%M%S")),
        _ => format,
    };
    let in_zone = |datetime: civil::DateTime| zone.to_timestamp(datetime).ok();
    if let Some(format) = format {
        let parsed = strtime::parse(format, text).ok()?;
        let timestamp = match parsed.to_timestamp() {
            Ok(timestamp) => timestamp,
            Err(_) => in_zone(parsed.to_datetime().ok()?)?,
        };
        return Some(timestamp.into());
    }
    if let Ok(number) = text.parse::<f64>() {
        // The size tells the unit: 1e11 seconds is the year 5138, and 1e11 milliseconds is 1973.
        let millis = if number < 1e11 { number * 1e3 } else { number };
        return number
            .is_finite()
            .then(|| Time::from_nanos((millis as i64).saturating_mul(1_000_000)));
    }
    let timestamp = match text.parse::<Timestamp>() {
        Ok(timestamp) => timestamp,
        Err(_) => in_zone(text.parse().ok()?)?,
    };
    Some(timestamp.into())
}

/// Reads a time that an age may count from. One before 2000, or over a day after `now`, is unknown.
pub fn read_time(text: &Text, format: Option<&str>, zone: &TimeZone, now: Time) -> Reading<Time> {
    let problem = match text.utf8().and_then(|text| parse_time(text, format, zone)) {
        None if format.is_some() => "does not fit since_format",
        None => "is not a time that lapse can read; set since_format",
        Some(time) if time.believed().is_none() => "is before 2000",
        Some(time) if time > now.plus(DAY) => "is over a day ahead",
        Some(time) => return Ok(time),
    };
    Err(Doubt::Invalid.because(format_args!("`{text}` {problem}")))
}

/// Checks that a strptime format can give a date, by reading back what it writes.
pub(super) fn check_format(format: &str) -> Result<(), Invalid> {
    let sample = Time::from_seconds(1_769_860_800, 0)
        .timestamp()
        .to_zoned_datetime(TimeZone::UTC);
    let written = strtime::format(format, &sample)
        .map_err(|error| Invalid::new(format!("this is not a strptime format: {error}")))?;
    if parse_time(&written, Some(format), &TimeZone::UTC).is_none() {
        return Err(Invalid::new("this format cannot give a date")
            .help("it needs a year, a month and a day, as in \"%d.%m.%Y\""));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: Time = Time::from_seconds(1_769_860_800, 0);

    #[test]
    fn every_listed_spelling_gives_the_same_time() {
        let zone = TimeZone::fixed(jiff::tz::offset(-12));
        for text in [
            "2026-01-31T12:00:00Z",
            "2026-01-31t13:00:00+01:00",
            "2026-01-31 12:00:00+00",
            "2026-01-31",
            "20260131",
            "20260131000000",
            "1769860800",
            "1769860800000",
            "1769860800.0",
            " 2026-01-31T00:00:00 ",
        ] {
            assert_eq!(
                read_time(&text.into(), None, &zone, NOON),
                Ok(NOON),
                "{text}"
            );
        }
        assert_eq!(
            read_time(&"31.01.2026".into(), Some("%d.%m.%Y"), &zone, NOON),
            Ok(NOON)
        );
    }

    #[test]
    fn a_time_that_cannot_be_believed_is_unknown() {
        for text in [
            "",
            "0",
            "41",
            "-5",
            "1999-12-31",
            "2026-02-02",
            "01/02/2026",
            "20261341",
            "NaN",
            "inf",
            "1e300",
        ] {
            assert!(
                read_time(&text.into(), None, &TimeZone::UTC, NOON).is_err(),
                "{text}"
            );
        }
    }
}
