//! `--interactive`: choosing among a plan's deletions.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use ::console::{Key, Term};
use lapse::{Action, Resource, Sweep, view};

use super::Context;
use super::failure::Failure;

const KEYS: &str =
    "Space ticks one, a all, / filters. Enter goes on with what is ticked, Esc quits.";

struct Item {
    /// Its place among the deletions that are offered.
    place: usize,
    line: String,
    /// All that a filter may match, in lower case.
    words: String,
    path: PathBuf,
    bytes: u64,
    is_ticked: bool,
}

#[derive(Default)]
struct Picker {
    /// Largest first.
    items: Vec<Item>,
    filter: String,
    is_typing: bool,
    /// Among the items that pass the filter.
    cursor: usize,
}

/// Narrows the sweep to what a person picks. All are picked at first.
pub fn pick(context: &Context, sweep: &mut Sweep) -> Result<(), Failure> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Err(Failure::usage(
            "nothing was deleted: --interactive needs a terminal",
        ));
    }
    let terminal = Term::buffered_stderr();
    let (rows, columns) = terminal.size();
    let is_offered = |it: &Resource| it.action() == Action::Delete && !it.follows_another();
    let plan = sweep.plan();
    let item = |(place, it): (usize, Resource)| Item {
        place,
        line: view::choice(plan, it, usize::from(columns).saturating_sub(7)),
        words: view::choice(plan, it, usize::MAX).to_lowercase(),
        path: it.name().into(),
        bytes: it.bytes().filter(|_| !it.is_quarantined()).unwrap_or(0),
        is_ticked: true,
    };
    let mut picker = Picker {
        items: plan
            .resources()
            .filter(is_offered)
            .enumerate()
            .map(item)
            .collect(),
        ..Picker::default()
    };
    picker.items.sort_by_key(|it| std::cmp::Reverse(it.bytes));
    match picker.run(
        &terminal,
        usize::from(rows).saturating_sub(4).max(1),
        columns.into(),
    ) {
        Ok(true) => {}
        Ok(false) => return Err(Failure::NotConfirmed),
        Err(error) if error.kind() == io::ErrorKind::Interrupted => {
            return Err(Failure::Interrupted);
        }
        Err(error) => return Err(super::prompt::unreadable(&error)),
    }
    picker.items.sort_by_key(|it| it.place);
    let mut ticks = picker.items.iter().map(|it| it.is_ticked);
    context.looking(|| sweep.narrow(|it| !is_offered(&it) || ticks.next() == Some(true)))
}

impl Picker {
    /// Returns whether the person wants to go on.
    fn run(&mut self, terminal: &Term, rows: usize, columns: usize) -> io::Result<bool> {
        loop {
            let lines = self.lines(rows);
            for line in &lines {
                terminal.write_line(&::console::truncate_str(line, columns, "…"))?;
            }
            terminal.flush()?;
            let key = terminal.read_key();
            terminal.clear_last_lines(lines.len())?;
            if let Some(goes_on) = key.map(|key| self.press(key, rows)).transpose() {
                return terminal.flush().and(goes_on);
            }
        }
    }

    fn shown(&mut self) -> Vec<&mut Item> {
        let filter = self.filter.to_lowercase();
        self.items
            .iter_mut()
            .filter(|it| it.words.contains(&filter))
            .collect()
    }

    fn lines(&mut self, rows: usize) -> Vec<String> {
        let ticked = self.items.iter().filter(|it| it.is_ticked);
        let bytes = bytesize::ByteSize(ticked.clone().map(|it| it.bytes).sum())
            .display()
            .si();
        let mut total = format!(
            "{} of {} ticked, to free {bytes}",
            ticked.count(),
            self.items.len()
        );
        if self.is_typing || !self.filter.is_empty() {
            total += &format!(
                "   filter: {}{}",
                view::printable(&self.filter),
                if self.is_typing { "_" } else { "" }
            );
        }
        let cursor = self.cursor;
        let line = |(place, it): (usize, &mut Item)| {
            let (pointer, tick) = (
                if place == cursor { '>' } else { ' ' },
                if it.is_ticked { 'x' } else { ' ' },
            );
            format!("{pointer} [{tick}] {}", it.line)
        };
        let page = self
            .shown()
            .into_iter()
            .enumerate()
            .skip(cursor / rows * rows)
            .take(rows);
        [KEYS.into()]
            .into_iter()
            .chain(page.map(line))
            .chain([total])
            .collect()
    }

    /// `Some` once the person has finished, with whether to go on.
    fn press(&mut self, key: Key, rows: usize) -> Option<bool> {
        let before = Vec::from_iter(self.items.iter().map(|it| it.is_ticked));
        match key {
            Key::Enter if self.is_typing => self.is_typing = false,
            Key::Backspace if self.is_typing => drop(self.filter.pop()),
            Key::Char(letter) if self.is_typing => self.filter.push(letter),
            Key::Escape if self.is_typing || !self.filter.is_empty() => {
                (self.is_typing, self.filter) = (false, String::new());
            }
            Key::Char('/') => self.is_typing = true,
            Key::Enter => return Some(true),
            // A terminal that has gone gives Ctrl-D.
            Key::Escape | Key::Char('q' | '\x04') => return Some(false),
            Key::ArrowDown | Key::Char('j') => self.cursor += 1,
            Key::ArrowUp | Key::Char('k') => self.cursor = self.cursor.saturating_sub(1),
            Key::PageDown => self.cursor += rows,
            Key::PageUp => self.cursor = self.cursor.saturating_sub(rows),
            Key::Char(' ') => {
                let cursor = self.cursor;
                self.shown().get_mut(cursor)?.is_ticked ^= true;
            }
            Key::Char('a') => {
                let shown = self.shown();
                let are_all_ticked = shown.iter().all(|it| it.is_ticked);
                shown
                    .into_iter()
                    .for_each(|it| it.is_ticked = !are_all_ticked);
            }
            _ => {}
        }
        // A folder cannot go without what is in it.
        let ticked = self
            .items
            .iter()
            .zip(before)
            .filter(|(it, was)| it.is_ticked && !was);
        let ticked = HashSet::<_>::from_iter(ticked.map(|(it, _)| it.path.clone()));
        for item in self.items.iter_mut().filter(|it| it.path.is_absolute()) {
            item.is_ticked |= item.path.ancestors().any(|it| ticked.contains(it));
        }
        self.cursor = self.cursor.min(self.shown().len().saturating_sub(1));
        None
    }
}
