//! Plain tables, for `status`, `history` and `record list`.

use unicode_width::UnicodeWidthStr;

use super::{BOLD, paint};
use crate::model::printable;

/// A longer cell is shown whole, but does not widen its column.
const WIDEST_COLUMN: usize = 64;

pub fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [headings.map(Into::into)]
        .into_iter()
        .chain(rows)
        .map(|row: [String; N]| row.map(printable))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].width().min(WIDEST_COLUMN))
            .max()
            .unwrap_or(0)
    });
    let line = |(index, row): (usize, &[String; N])| {
        let cells: String = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| {
                format!("{cell}{}  ", " ".repeat(width.saturating_sub(cell.width())))
            })
            .collect();
        if index == 0 {
            paint(BOLD, cells.trim_end()) + "\n"
        } else {
            cells.trim_end().to_owned() + "\n"
        }
    };
    rows.iter().enumerate().map(line).collect()
}
