//! Mistakes in a policy , shown with the line they are on and what to write
//! instead.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError,
    MietteSpanContents, SourceCode, SourceSpan, SpanContents,
};

use super::{Invalid, Source};
use crate::model::{counted, printable};

/// A place in one of a policy's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct At {
    pub file: usize,
    pub span: Range<usize>,
}

/// A place in a valid policy, which a later message points at.
#[derive(Clone, Debug)]
pub struct Spot(pub(super) At);

impl Spot {
    /// The name of its file, and its line counted from 1.
    pub fn place<'f>(&self, files: &'f [Source]) -> (&'f str, usize) {
        let file = &files[self.0.file];
        (
            &file.name,
            Lines::of(&file.text).index_at(self.0.span.start) + 1,
        )
    }

    /// Shows `problem` as a mistake is shown.
    pub fn render(&self, files: &[Source], problem: &str) -> String {
        Mistakes::new(
            files,
            vec![Mistake::new(self.0.clone(), Invalid::new(problem))],
        )
        .reports()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Mistake {
    pub at: At,
    pub invalid: Invalid,
    /// The `var.x` or `env.X` whose missing value is the cause. Only the first use of each is
    /// reported.
    pub variable: Option<String>,
}

impl Mistake {
    pub fn new(at: At, invalid: Invalid) -> Self {
        Self {
            at,
            invalid,
            variable: None,
        }
    }
}

/// Every mistake of a policy.
#[derive(Debug)]
pub struct Mistakes {
    /// Says which test they showed in, if any.
    heading: String,
    files: Vec<Source>,
    found: Vec<Mistake>,
}

/// The candidate that `word` is probably a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word
        .chars()
        .take(64)
        .collect::<String>()
        .to_lowercase()
        .replace('-', "_");
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    scored
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

impl Mistakes {
    const MOST_SHOWN: usize = 200;
    /// A longer line is named but not quoted.
    const LONGEST_QUOTE: usize = 1000;
    /// A longer problem or help is cut off. Either may quote a value of any length.
    const LONGEST_MESSAGE: usize = 2000;

    pub(super) fn new(files: &[Source], mut found: Vec<Mistake>) -> Self {
        found.sort_by_key(|mistake| (mistake.at.file, mistake.at.span.start));
        found.dedup();
        let mut reported = BTreeSet::new();
        found.retain(|mistake| match &mistake.variable {
            Some(variable) => reported.insert(variable.clone()),
            None => true,
        });
        Self {
            heading: String::new(),
            files: files.to_vec(),
            found,
        }
    }

    fn reports(&self) -> String {
        let handler =
            GraphicalReportHandler::new_themed(GraphicalTheme::unicode()).with_wrap_lines(false);
        let listings: Vec<_> = self.files.iter().map(Listing::of).collect();
        let mut out = String::new();
        for mistake in self.found.iter().take(Self::MOST_SHOWN) {
            let report = self.report(mistake, &listings[mistake.at.file]);
            let _ = handler.render_report(&mut out, &report);
            out.push('\n');
        }
        out
    }

    /// With terminal colours, which the caller strips where they are not wanted.
    pub fn in_test(self, name: &str) -> Self {
        Self {
            heading: crate::model::printable(format_args!("In the test \"{name}\":")) + "\n",
            ..self
        }
    }

    pub fn render(&self) -> String {
        let mut out = self.heading.clone() + &self.reports();
        let _ = write!(
            out,
            "The policy has {}",
            counted(self.found.len(), "mistake")
        );
        if self.found.len() > Self::MOST_SHOWN {
            let _ = write!(
                out,
                ", of which {} are not shown",
                self.found.len() - Self::MOST_SHOWN
            );
        }
        out + "."
    }

    fn report<'l>(&self, mistake: &Mistake, listing: &'l Listing) -> Quoted<'l> {
        let shown = |message: &str| {
            printable(
                message
                    .chars()
                    .take(Self::LONGEST_MESSAGE)
                    .collect::<String>(),
            )
        };
        let span = &mistake.at.span;
        let index = listing.source_lines.index_at(span.start);
        let problem = shown(&mistake.invalid.problem);
        let mut diagnostic =
            MietteDiagnostic::new(format!("{}:{}: {problem}", listing.name, index + 1));
        diagnostic.help = mistake.invalid.help.as_deref().map(shown);

        let text = &self.files[mistake.at.file].text;
        let line = listing.source_lines.content(text, index);
        if line.len() > Self::LONGEST_QUOTE {
            return Quoted(diagnostic, None);
        }
        // Escapes make the listing longer than the source. A value of several lines is marked on
        // its first.
        let in_listing = |offset: usize| {
            let offset = text.floor_char_boundary(offset).clamp(line.start, line.end);
            listing.lines.starts[index] + safe_to_print(&text[line.start..offset]).len()
        };
        let label = LabeledSpan::underline(in_listing(span.start)..in_listing(span.end));
        Quoted(diagnostic.with_label(label), Some(listing))
    }
}

/// A mistake with the text that it points into. miette's own `Report` would read the environment.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Quoted<'l>(MietteDiagnostic, Option<&'l Listing>);

impl miette::Diagnostic for Quoted<'_> {
    fn help(&self) -> Option<Box<dyn std::fmt::Display + '_>> {
        self.0.help()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.0.labels()
    }

    fn source_code(&self) -> Option<&dyn miette::SourceCode> {
        Some(self.1?)
    }
}

/// Where each line of a text starts.
#[derive(Debug)]
struct Lines {
    starts: Vec<usize>,
}

impl Lines {
    fn of(text: &str) -> Self {
        let mut starts = vec![0];
        starts.extend(text.match_indices('\n').map(|(newline, _)| newline + 1));
        Self { starts }
    }

    /// The line that holds the byte at `offset`, counted from 0.
    fn index_at(&self, offset: usize) -> usize {
        self.starts.partition_point(|start| *start <= offset) - 1
    }

    /// The bytes of a line of `text`, without its LF or CRLF.
    fn content(&self, text: &str, index: usize) -> Range<usize> {
        let start = self.starts[index];
        let end = self
            .starts
            .get(index + 1)
            .map_or(text.len(), |next| next - 1);
        start..start + text[start..end].trim_end_matches('\r').len()
    }
}

/// A whole policy file as miette quotes it: line for line, with control characters escaped.
///
/// miette's own source for strings does not serve. It scans from the start of the file three times
/// for each label, and it quotes a whole line only together with its neighbours, which may be huge.
#[derive(Debug)]
struct Listing {
    name: String,
    text: String,
    lines: Lines,
    /// The lines of the file as it is on disk, which the spans of mistakes refer to.
    source_lines: Lines,
}

impl Listing {
    fn of(source: &Source) -> Self {
        let source_lines = Lines::of(&source.text);
        let mut text = String::new();
        for index in 0..source_lines.starts.len() {
            text += &safe_to_print(&source.text[source_lines.content(&source.text, index)]);
            text.push('\n');
        }
        Self {
            name: printable(&source.name),
            lines: Lines::of(&text),
            text,
            source_lines,
        }
    }
}

impl SourceCode for Listing {
    /// The line that `span` starts in, with no lines of context.
    fn read_span<'a>(
        &'a self,
        span: &SourceSpan,
        _lines_before: usize,
        _lines_after: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let index = self.lines.index_at(span.offset());
        let start = self.lines.starts[index];
        let end = *self
            .lines
            .starts
            .get(index + 1)
            .ok_or(MietteError::OutOfBounds)?;
        let column = self.text[start..span.offset()].chars().count();
        let line = &self.text.as_bytes()[start..end];
        Ok(Box::new(MietteSpanContents::new_named(
            self.name.clone(),
            line,
            (start..end).into(),
            index,
            column,
            1,
        )))
    }
}

fn safe_to_print(part_of_a_line: &str) -> String {
    printable(part_of_a_line.replace('\t', " ").replace('\u{feff}', ""))
}

#[cfg(test)]
mod tests {
    use crate::policy::{Mistakes, Policy, Source, Surroundings};
    use crate::providers::Rulebook;

    const RULE: &str = "version = 1\n[files.a]\npaths = 'd/*'\nretention = '1d'\n";

    fn parsed(text: &str) -> Result<Policy, Mistakes> {
        let source = Source {
            name: "p.toml".into(),
            text: text.into(),
        };
        Rulebook::parse(
            &[],
            &[source],
            &Surroundings {
                folder: "/p".into(),
                ..Surroundings::default()
            },
        )
        .map(|rulebook| rulebook.policy)
    }

    fn rendered(text: &str) -> String {
        anstream::adapter::strip_str(&parsed(text).unwrap_err().render()).to_string()
    }

    #[test]
    fn a_semicolon_in_a_value_stays_in_the_problem() {
        let out = rendered(&format!("{RULE}min_age = '1d; 2h'"));
        assert!(
            out.contains("p.toml:5: `1d; 2h` is not a duration\n"),
            "{out}"
        );
        assert!(out.contains("help: write a positive number"), "{out}");
    }

    #[test]
    fn the_mark_stands_under_the_value_after_a_bom_crlf_and_tabs() {
        let out = rendered(&format!("\u{feff}{RULE}\tmin_age\t= '6m'\n").replace('\n', "\r\n"));
        assert!(
            out.contains("[p.toml:5:12]\n 5 │  min_age = '6m'\n   ·            ────\n"),
            "{out}"
        );
    }

    #[test]
    fn control_characters_are_escaped() {
        for line in ["min_age = \"\\u001b[2J\"", "# \u{1b}[2J\r\u{7}"] {
            let out = parsed(&format!("{RULE}{line}")).unwrap_err().render();
            assert!(
                !out.contains("\u{1b}[2J") && !out.contains(['\r', '\u{7}']),
                "{out:?}"
            );
            assert!(out.contains("\\u{1b}[2J"), "{out:?}");
        }
    }

    #[test]
    fn a_huge_line_is_named_but_not_quoted() {
        let out = rendered(&format!("{RULE}odd = 1 # {}\nother = 1", "x".repeat(5000)));
        assert!(
            out.contains("p.toml:5:") && out.contains("other = 1") && !out.contains("xxx"),
            "{out}"
        );
    }

    #[test]
    fn mistakes_at_the_end_of_a_large_policy_have_their_lines() {
        let keys: String = (0..201)
            .map(|number| format!("odd{number} = 1\n"))
            .collect();
        let out = rendered(&format!("{RULE}{}{keys}", "# padding\n".repeat(100_000)));
        assert!(out.contains("100204 │ odd199 = 1"));
        assert!(out.ends_with("201 mistakes, of which 1 are not shown."));
    }

    #[test]
    fn a_markdown_fence_is_named() {
        for (text, place) in [
            (format!("```toml\n{RULE}```\n"), "p.toml:1:"),
            (format!("\u{feff}~~~\n{RULE}~~~"), "p.toml:1:"),
            (format!("Save this:\n```\n{RULE}```"), "p.toml:2:"),
            (format!("{RULE}exclude = '''x'''\n```"), "p.toml:6:"),
        ] {
            let out = rendered(&text);
            assert!(out.contains("Markdown") && out.contains(place), "{out}");
        }
        assert!(!rendered(&format!("{RULE}exclude = '''\n```\n'''\noops")).contains("Markdown"));
    }

    #[test]
    fn a_variable_without_a_value_is_reported_at_its_first_use_only() {
        for reference in ["${var.unset}", "${var.empty}", "${env.UNSET}"] {
            let uses =
                format!("min_age = '{reference}'\nexclude = ['a/{reference}', 'b/{reference}']");
            let out = rendered(&format!("{RULE}{uses}\n[vars]\nempty = ''"));
            assert!(
                out.contains("p.toml:5:") && out.ends_with("has 1 mistake."),
                "{out}"
            );
        }
        assert!(
            rendered(&format!("{RULE}exclude = ['${{var.a}}', '${{env.a}}']"))
                .ends_with("has 2 mistakes.")
        );
        assert!(
            rendered(&format!("{RULE}exclude = ['${{var.a', '${{var.a']"))
                .ends_with("has 2 mistakes.")
        );
    }
}
