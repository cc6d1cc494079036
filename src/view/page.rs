//! All that one command has to say.

use std::fmt::Display;

use serde_json::Value;

use crate::Warning;
use crate::model::{HashSet, Plan, SOURCE, Text, printable};
use crate::render::screen::Screen;
use crate::render::{Review, progress};

/// How to word a page.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Not every page has each format.
    pub format: Format,
    /// Lists everything.
    pub verbose: bool,
    /// Gives only totals.
    pub quiet: bool,
    /// Of the terminal, in columns.
    pub width: Option<usize>,
}

/// The form of a page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[expect(
    missing_docs,
    reason = "`--help` would print it, and each name says enough"
)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
    Dot,
    Mermaid,
}

/// What a command prints.
#[derive(Debug, Default)]
#[must_use]
#[non_exhaustive]
pub struct Page {
    /// For standard error, first.
    pub warnings: Vec<Warning>,
    /// For standard error: what could not be judged, and the like.
    pub asides: String,
    /// For standard output, in every format but JSON.
    pub text: String,
    /// For standard output, in that format.
    pub json: Option<Value>,
    /// Something that it was to show is unknown, or a test has failed.
    pub is_incomplete: bool,
}

impl Style {
    /// `homes` has the names of the home folder.
    pub(super) fn screen(self, homes: Vec<Text>) -> Screen {
        Screen {
            width: self.width,
            verbose: self.verbose,
            quiet: self.quiet,
            homes,
        }
    }

    pub(super) fn is_json(self) -> bool {
        self.format == Format::Json
    }
}

impl Page {
    pub(super) fn of_text(text: String) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    pub(super) fn of_json(json: impl Into<Value>) -> Self {
        Self {
            json: Some(json.into()),
            ..Self::default()
        }
    }

    /// Adds a line that a quiet or a JSON page does without.
    pub(super) fn say(&mut self, style: Style, message: impl Display) {
        if !style.quiet && !style.is_json() {
            self.text += &(printable(message) + "\n");
        }
    }

    /// For a page that shows decisions, none of which an apply would carry out.
    pub(super) fn warn_of(&mut self, review: &Review) {
        self.warnings.extend(review.merged_warnings());
        if let Some(refusal) = review.refusal() {
            self.asides +=
                &(printable(format_args!("An apply would be refused: {refusal}.")) + "\n");
        }
    }

    /// Names the first few unknown resources, so that a page which does not list them still explains its
    /// exit 3. A source stands for many, so those come first.
    pub(super) fn name_unknowns(&mut self, review: &Review) {
        let listed = review
            .hosts
            .iter()
            .flat_map(|host| Plan::listed(&host.plan));
        let mut unknown: Vec<_> = listed
            .map(|(_, it)| it)
            .filter(|it| it.is_unknown())
            .collect();
        unknown.sort_by_key(|resource| resource.kind() != SOURCE);
        let mut said = HashSet::default();
        let lines = unknown
            .into_iter()
            .map(progress::unknown)
            .filter(|line| said.insert(line.clone()));
        self.asides.extend(lines.take(10).map(|line| line + "\n"));
    }
}
