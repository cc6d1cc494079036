//! Results to stdout; progress, warnings and errors to stderr. A failed write never stops a
//! deletion.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anstream::{AutoStream, ColorChoice};
use serde::Serialize;

use super::args::{Common, Format};
use super::progress_bar::Progress;
use super::{Exit, Failure};
use crate::model::{HashSet, Plan, SOURCE, Warning, WarningCode, plainly, printable};
use crate::render::{
    DIM, RED, Review, YELLOW, json, markdown, paint, progress, text, without_figures,
};

pub struct Console {
    pub format: Format,
    pub verbose: bool,
    pub quiet: bool,
    colour: ColorChoice,
    /// Why the last write to stdout that failed did so.
    lost: RefCell<Option<String>>,
    denies_warnings: bool,
    warnings: RefCell<Warnings>,
}

#[derive(Default)]
struct Warnings {
    allowed: Vec<WarningCode>,
    /// The lines of this run, or of this sweep.
    given: HashSet<String>,
    /// Those of the sweep before, without their figures.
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
            format: common.format,
            verbose: common.verbose > 0,
            quiet: common.quiet,
            colour,
            lost: RefCell::default(),
            denies_warnings: common.deny_warnings,
            warnings: RefCell::default(),
        }
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Remembers a failed write. A closed pipe is not one: a reader such as `head` has seen enough.
    fn note(&self, written: io::Result<()>) {
        if let Err(error) = written
            && error.kind() != ErrorKind::BrokenPipe
        {
            self.lost.replace(Some(plainly(error)));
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

    pub fn json_line(&self, value: &impl Serialize) {
        self.write(|out| {
            serde_json::to_writer(&mut *out, value)?;
            writeln!(out)
        });
    }

    /// Says what a command did, unless told to be quiet or to print JSON.
    pub fn say(&self, message: impl Display) {
        if !self.quiet && !self.is_json() {
            self.print(&(printable(message) + "\n"));
        }
    }

    /// Writes to stderr. The text must be safe to print already. A failed write has nowhere to be
    /// reported.
    pub fn aside(&self, text: &str) {
        let _ = AutoStream::new(io::stderr().lock(), self.colour).write_all(text.as_bytes());
    }

    /// Silences what the policy's `[guard] allow` names.
    pub fn allow(&self, codes: &[WarningCode]) {
        self.warnings.borrow_mut().allowed = codes.to_vec();
    }

    /// Whether a warning is to be given.
    pub fn is_wanted(&self, warning: &Warning) -> bool {
        !self.warnings.borrow().allowed.contains(&warning.code)
    }

    pub fn warn(&self, warning: &Warning) {
        self.warn_as(warning, warning);
    }

    /// Says each warning once.
    fn warn_as(&self, warning: &Warning, words: impl Display) {
        if !self.is_wanted(warning) {
            return;
        }
        let line = printable(words);
        let mut warnings = self.warnings.borrow_mut();
        if warnings.given.insert(line.clone())
            && !warnings.standing.contains(&without_figures(&line))
        {
            let code = paint(DIM, format_args!("[{}]", warning.code.word()));
            self.aside(&format!(
                "{} {line} {code}\n",
                paint(YELLOW.bold(), "warning:")
            ));
        }
    }

    /// From here on, a warning that the last sweep has given is not said again.
    pub fn begin_sweep(&self) {
        let mut warnings = self.warnings.borrow_mut();
        warnings.standing = warnings
            .given
            .drain()
            .map(|line| without_figures(&line))
            .collect();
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
        self.aside(&format!(
            "{} {}\n",
            paint(RED.bold(), "error:"),
            printable(message)
        ));
    }

    pub fn fail(&self, failure: &Failure) -> Exit {
        match failure {
            Failure::Policy(mistakes) => self.aside(&(mistakes.render() + "\n")),
            _ => self.error(failure.message()),
        }
        failure.exit()
    }

    /// Shows a plan, with its warnings on stderr. JSON is printed later, when the outcomes are
    /// known.
    pub fn show(&self, review: &Review) {
        self.warn_of(review);
        let lists_unknowns =
            self.format == Format::Text && !self.quiet && review.shows_plan(self.verbose);
        if !lists_unknowns {
            self.name_unknowns(review.hosts.iter().map(|host| &host.plan));
        }
        match self.format {
            Format::Json => {}
            Format::Markdown => self.print(&markdown::review(review, self.verbose)),
            _ if self.quiet => self.print(&text::summary(review)),
            _ => self.print(&text::review(review, self.verbose)),
        }
    }

    pub fn warn_of(&self, review: &Review) {
        for on_host in review.merged_warnings() {
            self.warn_as(on_host.warning, &on_host);
        }
    }

    /// For a command that shows decisions, none of which an apply would carry out.
    pub fn note_refusal(&self, review: &Review) {
        if let Some(refusal) = review.refusal() {
            self.aside(&(printable(format_args!("An apply would be refused: {refusal}.")) + "\n"));
        }
    }

    /// Names the first few unknown resources, so that a view which does not list them still
    /// explains its exit 3. A source stands for many, so those come first.
    pub fn name_unknowns<'p>(&self, plans: impl Iterator<Item = &'p Plan>) {
        let mut unknown: Vec<_> = plans
            .flat_map(Plan::listed)
            .map(|(_, it)| it)
            .filter(|it| it.is_unknown())
            .collect();
        unknown.sort_by_key(|resource| resource.kind() != SOURCE);
        let mut said = HashSet::default();
        for line in unknown
            .into_iter()
            .map(progress::unknown)
            .filter(|line| said.insert(line.clone()))
            .take(10)
        {
            self.aside(&(line + "\n"));
        }
    }

    /// The warnings and unknowns of a plan that is not shown itself.
    pub fn report_doubts(&self, plan: &Plan) {
        plan.warnings.iter().for_each(|warning| self.warn(warning));
        self.name_unknowns([plan].into_iter());
    }

    /// Shows a plan that will not be applied, so its JSON has no outcomes to wait for.
    pub fn show_final(&self, review: &Review) {
        self.show(review);
        if self.is_json() {
            self.json(&json::document(review, None));
        }
    }

    /// A spinner that shows a growing count. It is drawn only on a terminal.
    pub fn counter(&self, message: &'static str, count: Arc<AtomicU64>) -> Progress {
        if self.quiet || !io::stderr().is_terminal() {
            return Progress::hidden();
        }
        Progress::counting(message, count)
    }

    /// A bar for `length` deletions, or a spinner if there is no length. It is drawn only on a
    /// terminal.
    pub fn progress(&self, message: &'static str, length: Option<usize>) -> Progress {
        if self.quiet || !io::stderr().is_terminal() {
            return Progress::hidden();
        }
        Progress::start(message, length)
    }
}
