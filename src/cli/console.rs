//! Results to stdout; progress, warnings and errors to stderr. A stream that fails stops no deletion.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::time::Duration;

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::args::{Common, Format};
use super::{Exit, Failure};
use crate::model::{Plan, plainly, printable};
use crate::render::{RED, Review, YELLOW, json, markdown, paint, progress, text};

pub struct Console {
    pub format: Format,
    pub verbose: bool,
    pub quiet: bool,
    colour: ColorChoice,
    lost: RefCell<Option<String>>,
}

impl Console {
    pub fn new(common: &Common) -> Self {
        let colour = match common.color {
            clap::ColorChoice::Auto => ColorChoice::Auto,
            clap::ColorChoice::Always => ColorChoice::Always,
            clap::ColorChoice::Never => ColorChoice::Never,
        };
        Self {
            format: common.format,
            verbose: common.verbose > 0,
            quiet: common.quiet,
            colour,
            lost: RefCell::default(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// A reader that has seen enough, such as `head`, is no failure.
    fn note(&self, written: io::Result<()>) {
        if let Some(error) = written.err().filter(|error| error.kind() != ErrorKind::BrokenPipe) {
            self.lost.replace(Some(plainly(error)));
        }
    }

    pub fn lost_output(&self) -> Option<String> {
        self.lost.take()
    }

    pub fn print(&self, text: &str) {
        // Stripped first, since the stream would write each stretch between two colours by itself.
        let plain = self.colour == ColorChoice::Never
            || (self.colour == ColorChoice::Auto && AutoStream::choice(&io::stdout()) == ColorChoice::Never);
        let text = if plain { &anstream::adapter::strip_str(text).to_string() } else { text };
        self.write(|out| out.write_all(text.as_bytes()));
    }

    pub fn write(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        self.note(write(&mut out).and_then(|()| out.flush()));
    }

    pub fn json(&self, value: &impl Serialize) {
        self.write(|out| {
            serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out))
        });
    }

    pub fn json_line(&self, value: &impl Serialize) {
        self.write(|out| serde_json::to_writer(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out)));
    }

    /// Says what a command did, unless told to be quiet or to print JSON.
    pub fn say(&self, message: impl Display) {
        if !self.quiet && !self.is_json() {
            self.print(&(printable(message) + "\n"));
        }
    }

    /// Writes text that a view has made safe to stderr, where a failure has nowhere to be reported.
    pub fn aside(&self, text: &str) {
        let _ = AutoStream::new(io::stderr().lock(), self.colour).write_all(text.as_bytes());
    }

    pub fn warn(&self, message: impl Display) {
        self.aside(&format!("{} {}\n", paint(YELLOW.bold(), "warning:"), printable(message)));
    }

    pub fn error(&self, message: impl Display) {
        self.aside(&format!("{} {}\n", paint(RED.bold(), "error:"), printable(message)));
    }

    pub fn fail(&self, failure: &Failure) -> Exit {
        match failure {
            Failure::Message(message) => self.error(message),
            Failure::Policy(mistakes) => self.aside(&(mistakes.render() + "\n")),
            Failure::Interrupted => self.error("interrupted; nothing was deleted"),
        }
        failure.exit()
    }

    /// Shows a plan, unless it is JSON, which waits for the outcomes. Its warnings go to stderr.
    pub fn show(&self, review: &Review) {
        review.warnings().iter().for_each(|warning| self.warn(warning));
        match self.format {
            Format::Json => {}
            Format::Markdown => self.print(&markdown::review(review, self.verbose)),
            _ if self.quiet => self.print(&text::summary(review)),
            _ => return self.print(&text::review(review, self.verbose)),
        }
        review.hosts.iter().for_each(|host| self.name_unknowns(&host.plan));
    }

    /// For a view that does not list them: the first few causes of an exit 3.
    fn name_unknowns(&self, plan: &Plan) {
        let unknown = plan.listed().filter(|(_, resource)| resource.is_unknown());
        unknown.take(10).for_each(|(_, resource)| self.aside(&(progress::unknown(resource) + "\n")));
    }

    /// The warnings and unknowns of a plan that is not shown itself.
    pub fn report_doubts(&self, plan: &Plan) {
        plan.warnings.iter().for_each(|warning| self.warn(warning));
        self.name_unknowns(plan);
    }

    /// Shows a plan that nothing follows.
    pub fn show_final(&self, review: &Review) {
        self.show(review);
        if self.is_json() {
            self.json(&json::document(review, None));
        }
    }

    /// A bar for `length` deletions, or with none a spinner. It draws only on a terminal, and goes when dropped.
    pub fn progress(&self, message: &'static str, length: Option<usize>) -> ProgressBar {
        if self.quiet || !io::stderr().is_terminal() {
            return ProgressBar::hidden();
        }
        let (bar, template) = match length {
            Some(length) => (ProgressBar::new(length as u64), "{spinner} {msg} [{bar:30}] {pos}/{len} {elapsed}"),
            None => (ProgressBar::no_length(), "{spinner} {msg} {elapsed}"),
        };
        let style = ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
        let bar = bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(120));
        bar
    }
}
