//! A list of things by size, as `scan` and `clean` show it.

use std::time::Duration;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::screen::{Screen, cut_end, cut_start, padded};
use super::{BOLD, DIM, paint};
use crate::model::show_bytes;
use crate::policy::show_age;

/// The columns of the size and the age, with their gaps.
const FIGURES: usize = 18;

/// Where no line is cut, one long name does not push all the others' words aside.
const MOST_PADDING: usize = 60;

/// Its words are printable.
pub struct Row {
    pub bytes: Option<u64>,
    pub age: Option<Duration>,
    pub name: String,
    pub what: String,
    /// Such as why it stays.
    pub remark: Option<(Style, String)>,
}

/// The `most` largest of `rows` under a title, and a line for the rest. With no rows it is empty.
pub fn list(screen: &Screen, title: &str, rows: &[Row], most: usize) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut rows = Vec::from_iter(rows);
    rows.sort_by_key(|it| (std::cmp::Reverse(it.bytes), &it.name));
    // The line for the rest may as well be the last row.
    let count = if most > 0 && rows.len() - 1 <= most {
        rows.len()
    } else {
        most
    };
    let (shown, rest) = rows.split_at(count);
    let widest = |of: fn(&Row) -> &String| shown.iter().map(|it| of(it).width()).max().unwrap_or(0);
    let room = screen.room(FIGURES + 2);
    // A name gives way down to half of the line, and then the words do.
    let name_width =
        widest(|it| &it.name).min(room.saturating_sub(widest(|it| &it.what)).max(room / 2));
    let what_width = widest(|it| &it.what).min(room - name_width);

    let mut out = paint(BOLD, screen.wrapped("", title)) + "\n";
    for row in shown {
        let bytes = row.bytes.map(show_bytes).unwrap_or_default();
        let age = row.age.map(show_age).unwrap_or_default();
        let name = padded(
            &cut_start(&row.name, name_width),
            name_width.min(MOST_PADDING),
        );
        let what = cut_end(&row.what, what_width);
        out += &format!("{bytes:>10} {age:>5}  {name}  ");
        out += &match &row.remark {
            None => paint(DIM, what),
            Some((style, words)) if name_width + what_width + 2 + words.width() <= room => {
                format!(
                    "{}  {}",
                    paint(DIM, padded(&what, what_width)),
                    paint(*style, words)
                )
            }
            Some((style, words)) => {
                let words = cut_end(words, screen.room(FIGURES + 2));
                format!(
                    "{}\n{:FIGURES$}  {}",
                    paint(DIM, what),
                    "",
                    paint(*style, words)
                )
            }
        };
        out.push('\n');
    }
    if !rest.is_empty() && most > 0 {
        let bytes = rest
            .iter()
            .filter_map(|it| it.bytes)
            .reduce(u64::saturating_add);
        let bytes = bytes.map(show_bytes).unwrap_or_default();
        out += &paint(
            DIM,
            format_args!("{bytes:>10}        in {} more; -v lists all", rest.len()),
        );
        out.push('\n');
    }
    out
}
