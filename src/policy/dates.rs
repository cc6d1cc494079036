//! Times as other programs write them.

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::model::{DAY, Doubt, Reading, Text, Time};

/// Reads RFC 3339, `2026-01-31`, `20260131`, `20260131120000`, or epoch seconds or milliseconds; or else just
/// what the strptime `format` says. With no offset, it is a time in `zone`.
pub fn parse_time(text: &str, format: Option<&str>, zone: &TimeZone) -> Option<Time> {
    let text = text.trim();
    let digits = text.bytes().all(|byte| byte.is_ascii_digit());
    let format = match text.len() {
        8 if digits => format.or(Some("%Y%m%d")),
        14 if digits => format.or(Some("%Y%m%d%H%M%S")),
        _ => format,
    };
    let local = |datetime: civil::DateTime| zone.to_timestamp(datetime).ok();
    if let Some(format) = format {
        let parsed = strtime::parse(format, text).ok()?;
        return parsed.to_timestamp().ok().or_else(|| local(parsed.to_datetime().ok()?)).map(Time::from);
    }
    if let Ok(number) = text.parse::<f64>() {
        // Seconds reach 1e11 in the year 5138, milliseconds did in 1973.
        let millis = if number < 1e11 { number * 1e3 } else { number };
        return number.is_finite().then(|| Time((millis as i64).saturating_mul(1_000_000)));
    }
    text.parse::<Timestamp>().ok().or_else(|| local(text.parse().ok()?)).map(Time::from)
}

/// A time that an age may count from.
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
pub(super) fn check_format(format: &str) -> Result<(), String> {
    let sample = Time::from_seconds(1_769_860_800, 0).timestamp().to_zoned_datetime(TimeZone::UTC);
    let written =
        strtime::format(format, &sample).map_err(|error| format!("this is not a strptime format: {error}"))?;
    let read = parse_time(&written, Some(format), &TimeZone::UTC);
    read.map(drop)
        .ok_or_else(|| "this format cannot give a date; it needs a year, a month and a day, as in \"%d.%m.%Y\"".into())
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
            assert_eq!(read_time(&text.into(), None, &zone, NOON), Ok(NOON), "{text}");
        }
        assert_eq!(read_time(&"31.01.2026".into(), Some("%d.%m.%Y"), &zone, NOON), Ok(NOON));
    }

    #[test]
    fn a_time_that_cannot_be_believed_is_unknown() {
        for text in ["", "0", "41", "-5", "1999-12-31", "2026-02-02", "01/02/2026", "20261341", "NaN", "inf", "1e300"] {
            assert!(read_time(&text.into(), None, &TimeZone::UTC, NOON).is_err(), "{text}");
        }
    }
}
