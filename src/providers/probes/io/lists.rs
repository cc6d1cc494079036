//! Reading the items of a `[lists.X]` table.

use crate::model::without_bom;
use crate::os::System;
use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::Value;

use crate::model::{Doubt, Place, Text, Unknown, last_part, list_item};
use crate::os::{output, read_file, shares};
use crate::policy::{Captures, Pattern};
use crate::providers::files::io::find;
use crate::providers::probes::readings::{ListSource, ask};
use crate::providers::records;

pub fn list(system: &System, asked: &ask::List, folder: &Text) -> Result<BTreeSet<Text>, Unknown> {
    let mut lines = Vec::new();
    match &asked.source {
        ListSource::Command(run) => {
            let from = format!("the output of `{}`", run.shown());
            lines = lines_in(&output(system, run, folder)?, asked, from)?;
        }
        ListSource::Files(places) => {
            for place in places {
                for path in files_at(system, place)? {
                    let bytes = read_file(system, &path)
                        .map_err(|error| Unknown::cannot_read(&path, error))?;
                    lines.extend(lines_in(&bytes, asked, path)?);
                }
            }
        }
        ListSource::Paths(places) => {
            for place in places {
                lines.extend(
                    find(system, place)?
                        .iter()
                        .map(|path| list_item(last_part(path), false)),
                );
            }
        }
    }
    lines.retain(|line| !line.is_empty());
    if let Some(each) = &asked.each {
        let each = Pattern::new(&each.to_string()).map_err(|why| Doubt::Invalid.because(why))?;
        lines = lines
            .into_iter()
            .map(|line| item_of(line, &each))
            .collect::<Result<_, Unknown>>()?;
    }
    Ok(lines
        .iter()
        .map(|line| list_item(line, asked.lowercase))
        .collect())
}

/// A pattern passes over folders, and may match nothing. A plain path has to be a file.
fn files_at(system: &System, place: &Place) -> Result<Vec<Text>, Unknown> {
    let mut paths = find(system, place)?;
    if !place.glob.rest.is_empty() {
        paths.retain(|path| {
            !matches!(shares::through(system, path, |path| path.path().metadata()), Ok(meta) if meta.is_dir())
        });
    } else if paths.is_empty() {
        return Err(Unknown::cannot_read(place, rustix::io::Errno::NOENT));
    }
    Ok(paths)
}

fn lines_in(bytes: &[u8], asked: &ask::List, from: impl Display) -> Result<Vec<Text>, Unknown> {
    let (select, is_plain) = (&asked.select, asked.each.is_none());
    let invalid = |why: &dyn Display| Doubt::Invalid.because(format_args!("{from} {why}"));
    // Read as bytes, the lines of a UTF-16 file would match nothing, and so keep nothing.
    if bytes.contains(&0) {
        return Err(invalid(&"holds NUL bytes; a list must be lines of UTF-8"));
    }
    if select.is_empty() {
        // Read as lines, `["a", "b"]` and `"a"` would keep nothing.
        let text = String::from_utf8_lossy(bytes);
        let mut values =
            serde_json::Deserializer::from_str(without_bom(&text)).into_iter::<Value>();
        if is_plain
            && matches!(
                values.next(),
                Some(Ok(Value::Array(_) | Value::Object(_) | Value::String(_)))
            )
        {
            return Err(invalid(
                &"is JSON; give the list a `select`, or have it printed as plain lines",
            ));
        }
        let lines = bytes.split(|byte| b"\r\n".contains(byte));
        return Ok(lines.map(|line| list_item(line, false)).collect());
    }
    let as_line = |(_, value)| match value {
        Value::String(text) => Ok(list_item(text.as_bytes(), false)),
        Value::Number(number) => Ok(number.to_string().into()),
        _ => Err(invalid(
            &"has something at `select` that is neither a string nor a number",
        )),
    };
    let (selected, lacks) = records::io::selected(bytes, select).map_err(|why| invalid(&why))?;
    // An error such as `{"data": null}` is no empty list, and an item that lacks the field would drop out
    // of the list and keep nothing.
    if let Some(lack) = lacks.first() {
        return Err(invalid(&format_args!(
            "has no `{}` to select from",
            lack.path
        )));
    }
    selected.into_iter().map(as_line).collect()
}

fn item_of(line: Text, each: &Pattern) -> Result<Text, Unknown> {
    if !each.matches(&line) {
        let cause = format_args!(
            "a list has the line `{:.80}`, which does not fit `{}`",
            line.to_string(),
            each.text()
        );
        return Err(Doubt::Invalid.because(cause));
    }
    let mut captures = Captures::new();
    each.capture(&line, &mut captures);
    Ok(captures.pop().map_or(line, |(_, captured)| captured))
}
