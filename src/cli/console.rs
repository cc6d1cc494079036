//! Results to stdout; progress, warnings and errors to stderr. A failed write never stops a
//! deletion.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::args::Common;
use super::progress_bar::Progress;
use super::{Exit, Failure};

use super::failure::plainly;
use anstyle::AnsiColor;
use lapse::view::{self, Format, Page, Style, printable};
use lapse::{Event, Warning};
use std::collections::{HashMap, HashSet};

const RED: anstyle::Style = AnsiColor::Red.on_default().bold();
const YELLOW: anstyle::Style = AnsiColor::Yellow.on_default().bold();
const DIM: anstyle::Style = anstyle::Style::new().dimmed();

pub struct Console {
    pub style: Style,
    colour: ColorChoice,
    /// Why the last write to stdout that failed did so.
    lost: RefCell<Option<String>>,
    denies_warnings: bool,
    warnings: RefCell<Warnings>,
}

#[derive(Default)]
struct Warnings {
    /// The lines of this run, or of this sweep, each with its gist.
    given: HashMap<String, String>,
    /// The gists of the sweep before.
    standing: HashSet<String>,
}

impl Console {
    pub fn new(common: &Common) -> Self {
        let colour = match common.color {
            clap::ColorChoice::Auto => ColorChoice::Auto,
            clap::ColorChoice::Always => ColorChoice::Always,
            clap::ColorChoice::Never => ColorChoice::Never,
        };
        Self {
            style: Style {
                format: common.format,
                verbose: common.verbose > 0,
                quiet: common.quiet,
                width: terminal_size::terminal_size()
                    .filter(|_| io::stdout().is_terminal())
                    .map(|(width, _)| width.0.into()),
            },
            colour,
            lost: RefCell::default(),
            denies_warnings: common.deny_warnings,
            warnings: RefCell::default(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.style.format == Format::Json
    }

    pub fn is_talkative(&self) -> bool {
        !self.style.quiet && !self.is_json()
    }

    /// Remembers a failed write. A closed pipe is not one: a reader such as `head` has seen enough.
    fn note(&self, written: io::Result<()>) {
        if let Err(error) = written
            && error.kind() != ErrorKind::BrokenPipe
        {
            self.lost.replace(Some(plainly(&error)));
        }
    }

    pub fn lost_output(&self) -> Option<String> {
        self.lost.take()
    }

    pub fn print(&self, text: &str) {
        // Strip the colours here: `AutoStream` would make a separate write for the text between
        // each two of them.
        let plain = self.colour == ColorChoice::Never
            || (self.colour == ColorChoice::Auto
                && AutoStream::choice(&io::stdout()) == ColorChoice::Never);
        let text = if plain {
            &anstream::adapter::strip_str(text).to_string()
        } else {
            text
        };
        self.write(|out| out.write_all(text.as_bytes()));
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        self.note(write(&mut out).and_then(|()| out.flush()));
    }

    pub fn json(&self, value: &impl Serialize) {
        self.write(|out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        });
    }

    /// One line of `watch`.
    pub fn line(&self, line: &str) {
        if self.is_json() {
            self.write(|out| writeln!(out, "{line}"))
        } else {
            self.print(&format!("{line}\n"))
        }
    }

    /// Says what a command did, unless told to be quiet or to print JSON.
    pub fn say(&self, message: impl Display) {
        if self.is_talkative() {
            self.print(&(printable(message) + "\n"));
        }
    }

    /// Writes to stderr. The text must be safe to print already. A failed write has nowhere to be
    /// reported.
    pub fn aside(&self, text: &str) {
        let _ = AutoStream::new(io::stderr().lock(), self.colour).write_all(text.as_bytes());
    }

    /// Says each warning once.
    pub fn warn(&self, warning: &Warning) {
        self.warn_in(warning, warning.gist(), warning.code());
    }

    pub fn warn_in(&self, words: impl Display, gist: String, code: &str) {
        let line = printable(words);
        let mut warnings = self.warnings.borrow_mut();
        if !warnings.standing.contains(&gist) && !warnings.given.contains_key(&line) {
            self.aside(&format!(
                "{YELLOW}warning:{YELLOW:#} {line} {DIM}[{code}]{DIM:#}\n"
            ));
        }
        warnings.given.insert(line, gist);
    }

    /// From here on, a warning that the last sweep has given is not said again.
    pub fn begin_sweep(&self) {
        let mut warnings = self.warnings.borrow_mut();
        warnings.standing = warnings.given.drain().map(|(_, gist)| gist).collect();
    }

    /// The exit code, once `--deny-warnings` has had its say.
    pub fn judge(&self, exit: Exit) -> Exit {
        let is_denied = self.denies_warnings && !self.warnings.borrow().given.is_empty();
        if is_denied && exit != Exit::Refused {
            Exit::Incomplete
        } else {
            exit
        }
    }

    pub fn error(&self, message: impl Display) {
        self.aside(&format!("{RED}error:{RED:#} {}\n", printable(message)));
    }

    pub fn fail(&self, failure: &Failure) -> Exit {
        match failure {
            Failure::Lapse(error) => self.aside(&(view::error(error) + "\n")),
            _ => self.error(failure),
        }
        failure.exit()
    }

    pub fn show(&self, page: &Page) {
        page.warnings.iter().for_each(|warning| self.warn(warning));
        if !page.asides.is_empty() {
            self.aside(&page.asides);
        }
        match &page.json {
            Some(json) => self.json(json),
            None if page.text.is_empty() => {}
            None => self.print(&page.text),
        }
    }

    /// Shows a command's last page.
    pub fn conclude(&self, page: &Page) -> Exit {
        self.show(page);
        Exit::complete_if(!page.is_incomplete)
    }

    /// For the events that every command reports alike.
    pub fn tell(&self, event: Event) {
        match event {
            Event::Warning(warning) => self.warn(warning),
            Event::GroupClosed { .. } => self.say(event),
            Event::HookFailed(..)
            | Event::EarlierHook {
                has_failed: true, ..
            } => self.error(event),
            _ => self.aside(&format!("{event}\n")),
        }
    }

    /// A spinner that shows a growing count. It is drawn only on a terminal.
    pub fn counter(&self, message: &'static str, count: Arc<AtomicU64>) -> Progress {
        if self.style.quiet || !io::stderr().is_terminal() {
            return Progress::hidden();
        }
        Progress::counting(message, count)
    }

    /// A bar for `length` deletions, or a spinner if there is no length. It is drawn only on a
    /// terminal.
    pub fn progress(&self, message: &'static str, length: Option<usize>) -> Progress {
        if self.style.quiet || !io::stderr().is_terminal() {
            return Progress::hidden();
        }
        Progress::start(message, length)
    }
}
