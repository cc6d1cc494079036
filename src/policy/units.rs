//! Durations and sizes, as people write and read them.

use crate::model::show_bytes;
use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;

use super::Invalid;

/// What a bare `m` means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Minutes {
    /// `m` is refused: in an age it could mean months.
    Ambiguous,
    /// `m` means minutes, as in a time-out or an interval.
    Implied,
}

const SECOND: u64 = 1000;
const DAY: u64 = 86_400 * SECOND;
/// Each unit's length in milliseconds and its spellings, largest unit first. The first spelling is
/// the one shown.
const UNITS: [(u64, &[&str]); 8] = [
    (365 * DAY, &["y", "yr", "yrs", "year", "years"]),
    (30 * DAY, &["mo", "mos", "month", "months"]),
    (7 * DAY, &["w", "wk", "wks", "week", "weeks"]),
    (DAY, &["d", "day", "days"]),
    (3600 * SECOND, &["h", "hr", "hrs", "hour", "hours"]),
    (60 * SECOND, &["min", "mins", "minute", "minutes"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (1, &["ms", "millisecond", "milliseconds"]),
];
const MAX_YEARS: u64 = 200;

/// Reads `30d`, `2 Weeks`, `1.5h` or `1d12h`. Only zero may go without a unit.
pub fn parse_duration(text: &str, minutes: Minutes) -> Result<Duration, Invalid> {
    let lower = text.trim().to_lowercase();
    let unreadable = || {
        Invalid::new(format!("`{text}` is not a duration")).help(
            "write a positive number and a unit (ms, s, min, h, d, w, mo, y), such as \"30d\"",
        )
    };
    let mut rest = lower.as_str();
    let mut millis = 0.0;
    // In `1h30m`, the `m` can only mean minutes.
    let mut after_hours = false;
    loop {
        let digits = take_while(&mut rest, |c| c.is_ascii_digit() || c == '.');
        let number: f64 = digits.parse().map_err(|_| unreadable())?;
        let unit = match take_while(&mut rest, |c| c.is_ascii_alphabetic()) {
            "" if digits == lower && number == 0.0 => "s",
            "m" if minutes == Minutes::Implied || after_hours => "min",
            "m" => {
                return Err(Invalid::new(format!("`{text}` could be minutes or months"))
                    .help(format!("write \"{digits}min\" or \"{digits}mo\"")));
            }
            unit => unit,
        };
        let (size, names) = UNITS
            .iter()
            .find(|(_, names)| names.contains(&unit))
            .ok_or_else(unreadable)?;
        millis += number * *size as f64;
        after_hours = names[0] == "h";
        if rest.is_empty() {
            break;
        }
    }
    if millis > (MAX_YEARS * UNITS[0].0) as f64 {
        return Err(Invalid::new(format!(
            "`{text}` is longer than {MAX_YEARS} years"
        )));
    }
    Ok(Duration::from_millis(millis.round() as u64))
}

/// Takes the leading characters that are `wanted` off `rest`, and drops the spaces after them.
fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let end = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
    let (taken, after) = rest.split_at(end);
    *rest = after.trim_start();
    taken
}

/// The units that output uses, from days down, each with its length in milliseconds.
fn shown_units() -> impl Iterator<Item = (u128, &'static str)> {
    UNITS[3..]
        .iter()
        .map(|(size, names)| (u128::from(*size), names[0]))
}

/// Shows a duration exactly, in the largest unit up to days that divides it: `36h`, `14d`.
pub fn show_duration(span: Duration) -> String {
    let millis = span.as_millis();
    let (size, name) = shown_units()
        .find(|(size, _)| millis > 0 && millis.is_multiple_of(*size))
        .unwrap_or((1000, "s"));
    format!("{}{name}", millis / size)
}

/// Shows an age rounded down to whole days, hours, minutes or seconds: 36 hours is `1d`.
pub fn show_age(age: Duration) -> String {
    let (size, name) = shown_units()
        .filter(|(size, _)| *size >= u128::from(SECOND))
        .find(|(size, _)| age.as_millis() >= *size)
        .unwrap_or((1000, "s"));
    format!("{}{name}", age.as_millis() / size)
}

pub fn parse_size(text: &str) -> Result<u64, Invalid> {
    let has_unit = text.trim_end().ends_with(|c: char| c.is_ascii_alphabetic());
    match text.trim().parse::<ByteSize>() {
        Ok(ByteSize(0)) => Err(Invalid::new(format!("`{text}` is zero"))
            .help("leave the key out, or write a size such as \"40GB\"")),
        Ok(size) if has_unit => Ok(size.as_u64()),
        _ => Err(Invalid::new(format!("`{text}` is not a size"))
            .help("write a number and a unit, such as \"40GB\" or \"512MiB\"")),
    }
}

/// Reads `20%`.
pub(super) fn parse_percent(text: &str) -> Result<f64, Invalid> {
    match text
        .trim()
        .strip_suffix('%')
        .map(|number| number.trim().parse())
    {
        Some(Ok(percent)) if percent > 0.0 && percent < 100.0 => Ok(percent),
        _ => Err(Invalid::new(format!("`{text}` is not a share"))
            .help("write one between 0% and 100%, such as \"20%\"")),
    }
}

/// An amount of free space, or of free inodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizing {
    Bytes(u64),
    Count(u64),
    Percent(f64),
}

impl Sizing {
    pub fn parse(text: &str) -> Result<Self, Invalid> {
        if text.trim().ends_with('%') {
            parse_percent(text).map(Self::Percent)
        } else {
            parse_size(text).map(Self::Bytes)
        }
    }

    pub fn parse_count(text: &str) -> Result<Self, Invalid> {
        match text.trim().parse() {
            Ok(count @ 1..) => Ok(Self::Count(count)),
            _ if text.trim().ends_with('%') => parse_percent(text).map(Self::Percent),
            _ => Err(
                Invalid::new(format!("`{text}` is neither a share nor a number"))
                    .help("write one such as \"10%\" or 100000"),
            ),
        }
    }

    pub fn of(self, total: u64) -> u64 {
        match self {
            Self::Bytes(amount) | Self::Count(amount) => amount,
            Self::Percent(percent) => (total as f64 * percent / 100.0).ceil() as u64,
        }
    }
}

impl fmt::Display for Sizing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bytes(bytes) => f.write_str(&show_bytes(*bytes)),
            Self::Count(count) => count.fmt(f),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_in_any_spelling() {
        for (text, seconds) in [
            ("30D", 2_592_000),
            (" 30 Days ", 2_592_000),
            ("2 weeks", 1_209_600),
            ("1.5h", 5400),
            ("1h30m", 5400),
            ("6mo", 15_552_000),
            ("1y", 31_536_000),
            ("0", 0),
        ] {
            assert_eq!(
                parse_duration(text, Minutes::Ambiguous),
                Ok(Duration::from_secs(seconds)),
                "{text}"
            );
        }
        assert_eq!(
            parse_duration("6m", Minutes::Implied),
            Ok(Duration::from_secs(360))
        );
    }

    #[test]
    fn a_doubtful_duration_is_refused() {
        for text in [
            "6m", "6M", "1y6m", "-30d", "30d ago", "30", "", "d", "1,5h", "1e9d", "999y",
        ] {
            assert!(parse_duration(text, Minutes::Ambiguous).is_err(), "{text}");
        }
    }

    #[test]
    fn a_size_needs_a_unit() {
        assert_eq!(parse_size("40 gb"), Ok(40_000_000_000));
        assert_eq!(parse_size("512MiB"), Ok(512 << 20));
        for text in ["40", "0GB", "-1GB", "1,5GB", "GB"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
