//! Line diffs: of a policy under review, and of an edit to a JSON store.

use std::time::Duration;

use similar::TextDiff;

use super::{BOLD, CYAN, GREEN, RED, paint};
use crate::model::{printable, without_bom};

/// A unified diff that is safe to print; empty if only line endings differ.
pub fn diff(names: [&str; 2], texts: [&str; 2]) -> String {
    let [old, new] = texts.map(|text| {
        without_bom(text)
            .lines()
            .map(|line| printable(line.replace('\t', "    ")) + "\n")
            .collect::<String>()
    });
    let lines = TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .diff_lines(&old, &new);
    lines
        .unified_diff()
        .context_radius(3)
        .header(&printable(names[0]), &printable(names[1]))
        .to_string()
}

pub fn coloured_diff(diff: &str) -> String {
    let colour = |line: &str| match line.as_bytes() {
        [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => paint(BOLD, line),
        [b'-', ..] => paint(RED, line),
        [b'+', ..] => paint(GREEN, line),
        [b'@', ..] => paint(CYAN, line),
        _ => line.into(),
    };
    diff.lines().map(|line| colour(line) + "\n").collect()
}
