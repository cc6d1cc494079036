//! The rotation family of a log file.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::model::Text;

/// What rotation adds to a name, in the order that it is taken off, each with what replaces it.
const MARKS: [(&str, &str); 3] = [
    (r"(?i-u)\.(gz|bz2|xz|zst|lz4|zip|z)$", ""),
    (
        r"(?-u)(^|[-_.])(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_T]?\d\d([-_:]?\d\d){0,4}Z?)?(\.\d{1,3})?(?<next>$|[-_.])",
        "$next",
    ),
    (r"(?-u)\.(\d+|old)$", ""),
];

/// `app.log` for `app.log.2.gz`, `app.log-20260101` and `app-2026-01-01.log`.
pub fn family(name: &[u8]) -> Text {
    static REGEXES: LazyLock<[Regex; 3]> =
        LazyLock::new(|| MARKS.map(|(mark, _)| Regex::new(mark).expect("a tested pattern")));
    let strip = |name: Vec<u8>, (regex, (_, with)): (&Regex, (&str, &str))| {
        regex.replace(&name, with.as_bytes()).into_owned()
    };
    REGEXES
        .iter()
        .zip(MARKS)
        .fold(name.to_vec(), strip)
        .as_slice()
        .into()
}

/// 2 for `app.log.2.gz`, and 0 for a name that rotation has not numbered.
pub fn number(name: &[u8]) -> u16 {
    let number = |part: &[u8]| {
        str::from_utf8(part)
            .ok()
            .filter(|digits| digits.len() <= 3)?
            .parse()
            .ok()
    };
    name.rsplit(|&byte| byte == b'.')
        .take(2)
        .find_map(number)
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_names_are_one_family() {
        for name in [
            "app.log",
            "app.log.1",
            "app.log.10.GZ",
            "app.log-20260101",
            "app.log-20260101.gz",
            "app-2026-01-01.log",
            "app.2026-01-01.3.log.zst",
            "app.log.2026-01-01_13",
            "app_20260101T120000Z.log",
            "app.log-20260101-1767225600",
        ] {
            assert_eq!(family(name.as_bytes()), "app.log".into(), "{name}");
        }
    }

    #[test]
    fn a_number_in_the_stem_is_no_rotation() {
        for name in [
            "job-41.log",
            "worker2.log",
            "build-123456789.log",
            "php7.4.log",
            "10.0.0.1.log",
        ] {
            assert_eq!(family(name.as_bytes()), name.into());
        }
    }
}
