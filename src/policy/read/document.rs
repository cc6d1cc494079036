//! From the files' text to their top-level keys.

use super::Field;
use super::table::Reader;
use crate::model::without_bom;
use crate::policy::Description;
use crate::policy::description::Language;
use crate::policy::diagnostic::{At, Mistake};
use crate::policy::vars::Variables;
use crate::policy::{Invalid, Mistakes, Source, Surroundings};
use std::cell::RefCell;
use std::ops::Range;
use toml::de::DeTable;

/// Parses the files, and has `read` go through their top-level keys. It notes its mistakes with the reader.
pub fn read_files<T>(
    files: &[Source],
    surroundings: &Surroundings,
    descriptions: Vec<Description>,
    read: impl for<'a> FnOnce(&'a Reader<'a>, Vec<Field<'a>>) -> Option<T>,
) -> Result<T, Mistakes> {
    let mut documents = Vec::new();
    let mut mistakes = Vec::new();
    for (file, source) in files.iter().enumerate() {
        match DeTable::parse(&source.text) {
            Ok(document) => documents.push(document.into_inner()),
            Err(error) => mistakes.push(syntax_mistake(file, &source.text, &error)),
        }
    }
    if !mistakes.is_empty() {
        return Err(Mistakes::new(files, mistakes));
    }

    let declared = documents
        .iter()
        .filter_map(|document| document.get("vars")?.get_ref().as_table())
        .flatten();
    let declared = declared.filter_map(|(name, value)| {
        Some((name.get_ref().to_string(), value.get_ref().as_str()?.into()))
    });
    let variables = RefCell::new(Variables::new(surroundings, declared.collect()));
    let reader = Reader {
        language: Language::new(descriptions),
        surroundings,
        variables,
        mistakes: RefCell::default(),

        named: RefCell::default(),
        warnings: RefCell::default(),
    };
    let top = documents
        .iter()
        .enumerate()
        .flat_map(|(file, document)| Field::each_of(&reader, file, document));
    let result = read(&reader, top.collect());
    let mistakes = reader.mistakes.take();
    result
        .filter(|_| mistakes.is_empty())
        .ok_or_else(|| Mistakes::new(files, mistakes))
}

fn syntax_mistake(file: usize, text: &str, error: &toml::de::Error) -> Mistake {
    let invalid = Invalid::new("this is not valid TOML");
    let span = error.span().unwrap_or(0..0);
    if let Some(fence) = markdown_fence(text, span.start) {
        let help = "this line is a Markdown code fence; keep only the lines between the fences";
        return Mistake::new(At { file, span: fence }, invalid.help(help));
    }
    let help = odd_space(text, span.start).unwrap_or_else(|| error.message().into());
    Mistake::new(At { file, span }, invalid.help(help))
}

/// The first line that is a Markdown code fence. After a triple quote such a line may be part of a
/// string, so there it counts only if the TOML error is in it.
fn markdown_fence(text: &str, error_at: usize) -> Option<Range<usize>> {
    let mut start = 0;
    let mut may_be_in_string = false;
    for line in text.split_inclusive('\n') {
        let end = start + line.len();
        let content = without_bom(line).trim_start();
        let is_fence = content.starts_with("```") || content.starts_with("~~~");
        let holds_error = (start..=start + line.trim_end().len()).contains(&error_at);
        if is_fence && (holds_error || !may_be_in_string) {
            return Some(start..end);
        }
        may_be_in_string |= line.contains("'''") || line.contains("\"\"\"");
        start = end;
    }
    None
}

/// Text copied from a web page may hold spaces that TOML does not count as such, and that nobody
/// can see.
fn odd_space(text: &str, at: usize) -> Option<String> {
    let start = text[..text.floor_char_boundary(at)]
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    let odd = text[start..]
        .lines()
        .next()?
        .chars()
        .find(|c| c.is_whitespace() && !c.is_ascii())?;
    Some(format!(
        "replace the special space (U+{:04X}) in this line with a plain one",
        u32::from(odd)
    ))
}
