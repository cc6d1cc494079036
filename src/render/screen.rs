//! Fitting text on one screen of a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::{Text, printable};

/// A screen has 24 lines, and the last is for the prompt.
const LINES: usize = 23;
/// The most rows that one list has without `-v`.
const ROWS: usize = 12;

#[derive(Clone, Debug, Default)]
pub struct Screen {
    /// `None` if the output is no terminal, so that no line is cut.
    pub width: Option<usize>,
    pub verbose: bool,
    /// Only totals are shown.
    pub quiet: bool,
    /// The home folder, under each of its names.
    pub homes: Vec<Text>,
}

impl Screen {
    /// `page` with as many rows in each list as fit, where `taken` lines are needed for other things.
    pub fn fit(&self, taken: usize, page: impl Fn(usize) -> String) -> String {
        if self.verbose || self.quiet {
            return page(if self.verbose { usize::MAX } else { 0 });
        }
        let mut pages = (2..=ROWS).rev().map(&page);
        pages
            .find(|it| it.lines().count() + taken <= LINES)
            .unwrap_or_else(|| page(1))
    }

    /// The columns that are left of a line after `used`.
    pub fn room(&self, used: usize) -> usize {
        let width = self.width.filter(|_| !self.verbose);
        width.map_or(usize::MAX, |width| width.saturating_sub(used).max(12))
    }

    /// Printable, and with `~` for the home folder in each path.
    pub fn words(&self, text: impl std::fmt::Display) -> String {
        let mut text = printable(text);
        for home in self.homes.iter().filter(|it| it.len() > 1).map(printable) {
            let is_in_a_name = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
            let starts = Vec::from_iter(text.rmatch_indices(&home).map(|(start, _)| start));
            for start in starts {
                let end = start + home.len();
                if !text[..start].ends_with(is_in_a_name) && !text[end..].starts_with(is_in_a_name)
                {
                    text.replace_range(start..end, "~");
                }
            }
        }
        text
    }

    /// As [`Self::words`], broken at spaces into lines that each start with `indent`.
    pub fn wrapped(&self, indent: &str, text: impl std::fmt::Display) -> String {
        let room = self.room(indent.len());
        let mut lines: Vec<String> = Vec::new();
        for word in self.words(text).split(' ') {
            match lines
                .last_mut()
                .filter(|line| line.width() + 1 + word.width() <= room)
            {
                Some(line) => *line += &format!(" {word}"),
                None => lines.push(cut_start(word, room)),
            }
        }
        let lines = lines.iter().map(|line| format!("{indent}{line}"));
        Vec::from_iter(lines).join("\n")
    }
}

/// Takes what is too much from the start, since the end of a path says most.
pub fn cut_start(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    let end = fitting(text.chars().rev(), room);
    "…".chars().chain(end.into_iter().rev()).collect()
}

pub fn cut_end(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.into();
    }
    fitting(text.chars(), room)
        .into_iter()
        .chain(['…'])
        .collect()
}

/// As many as leave room for an ellipsis.
fn fitting(characters: impl Iterator<Item = char>, room: usize) -> Vec<char> {
    let mut used = 1;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= room
    };
    characters.take_while(fits).collect()
}

pub fn padded(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}
