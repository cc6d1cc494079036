//! Mistakes in a policy, shown with the line they are on and what to write instead.

use std::fmt::Write;
use std::ops::Range;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report};

use super::Source;
use crate::model::{counted, printable};

/// A place in one of a policy's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct At {
    pub file: usize,
    pub span: Range<usize>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Mistake {
    pub at: At,
    /// What is wrong and, after the first `; `, what to do.
    pub message: String,
}

/// Every mistake of a policy.
#[derive(Debug)]
pub struct Mistakes {
    files: Vec<Source>,
    found: Vec<Mistake>,
}

/// The candidate that `word` is probably a slip for.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.chars().take(64).collect::<String>().to_lowercase().replace('-', "_");
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

impl Mistakes {
    const MOST_SHOWN: usize = 200;
    /// A longer line is named but not quoted.
    const LONGEST_QUOTE: usize = 1000;

    pub(super) fn new(files: &[Source], mut found: Vec<Mistake>) -> Self {
        found.sort_by_key(|mistake| (mistake.at.file, mistake.at.span.start));
        found.dedup();
        Self { files: files.to_vec(), found }
    }

    /// With terminal colours, which the caller strips where they are not wanted.
    pub fn render(&self) -> String {
        let handler =
            GraphicalReportHandler::new_themed(GraphicalTheme::unicode()).with_wrap_lines(false).with_context_lines(0);
        let mut out = String::new();
        for Mistake { at, message } in self.found.iter().take(Self::MOST_SHOWN) {
            let Source { name, text } = &self.files[at.file];
            let start = text.floor_char_boundary(at.span.start);
            let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
            let line_end = text[start..].find(['\r', '\n']).map_or(text.len(), |newline| start + newline);
            let line_number = text[..start].matches('\n').count() + 1;

            let message = printable(message.chars().take(2000).collect::<String>());
            let (problem, help) =
                message.split_once("; ").map_or((message.as_str(), None), |(problem, help)| (problem, Some(help)));
            let mut diagnostic = MietteDiagnostic::new(format!("{}:{line_number}: {problem}", printable(name)));
            diagnostic.help = help.map(Into::into);
            let report = if line_end - line_start > Self::LONGEST_QUOTE {
                Report::new(diagnostic)
            } else {
                // The line alone, after as many empty ones as give it its number.
                let clean = |part: &str| printable(part.replace('\t', " ").replace('\u{feff}', ""));
                let end = text.floor_char_boundary(at.span.end).clamp(start, line_end);
                let (before, marked) =
                    ("\n".repeat(line_number - 1) + &clean(&text[line_start..start]), clean(&text[start..end]));
                let label = LabeledSpan::underline(before.len()..before.len() + marked.len());
                let quoted = WholeLine(before + &marked + &clean(&text[end..line_end]) + "\n");
                Report::new(diagnostic.with_label(label)).with_source_code(NamedSource::new(printable(name), quoted))
            };
            let _ = handler.render_report(&mut out, report.as_ref());
            out.push('\n');
        }
        let hidden = self.found.len().saturating_sub(Self::MOST_SHOWN);
        let _ = write!(out, "The policy has {}", counted(self.found.len(), "mistake"));
        let _ = if hidden > 0 { write!(out, ", of which {hidden} are not shown.") } else { write!(out, ".") };
        out
    }
}

/// Source text whose last line is quoted whole, whatever part of it is marked.
struct WholeLine(String);

impl miette::SourceCode for WholeLine {
    fn read_span<'a>(
        &'a self,
        _: &miette::SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn miette::SpanContents<'a> + 'a>, miette::MietteError> {
        let line = self.0.trim_start_matches('\n');
        let start = self.0.len() - line.len();
        Ok(Box::new(miette::MietteSpanContents::new(line.as_bytes(), (start, line.len()).into(), start, 0, 1)))
    }
}
