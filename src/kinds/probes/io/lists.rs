//! Reading the items of a `[lists.X]` table.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::Value;

use crate::kinds::files::io::find;
use crate::kinds::probes::readings::{ListSource, ask};
use crate::kinds::records;
use crate::model::{Doubt, Place, Reading, Text, Unknown, last_part, list_item};
use crate::os::{output, read_file, shares};
use crate::policy::{Captures, Pattern};

pub fn list(asked: &ask::List, folder: &Text) -> Reading<BTreeSet<Text>> {
    let mut lines = Vec::new();
    match &asked.source {
        ListSource::Command(run) => {
            let from = format!("the output of `{}`", run.shown());
            lines = lines_in(&output(run, folder)?, &asked.select, from)?;
        }
        ListSource::Files(places) => {
            for place in places {
                for path in files_at(place)? {
                    let bytes =
                        read_file(&path).map_err(|error| Unknown::cannot_read(&path, error))?;
                    lines.extend(lines_in(&bytes, &asked.select, path)?);
                }
            }
        }
        ListSource::Paths(places) => {
            for place in places {
                lines.extend(
                    find(place)?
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
            .collect::<Reading<_>>()?;
    }
    Ok(lines
        .iter()
        .map(|line| list_item(line, asked.lowercase))
        .collect())
}

/// A pattern passes over folders, and may match nothing. A plain path has to be a file.
fn files_at(place: &Place) -> Reading<Vec<Text>> {
    let mut paths = find(place)?;
    if !place.glob.rest.is_empty() {
        paths.retain(|path| {
            !shares::through(path, |path| Ok(path.path().is_dir())).unwrap_or(false)
        });
    } else if paths.is_empty() {
        return Err(Unknown::cannot_read(place, rustix::io::Errno::NOENT));
    }
    Ok(paths)
}

fn lines_in(bytes: &[u8], select: &[Text], from: impl Display) -> Reading<Vec<Text>> {
    let invalid = |why: &dyn Display| Doubt::Invalid.because(format_args!("{from} {why}"));
    // Read as bytes, the lines of a UTF-16 file would match nothing, and so keep nothing.
    if bytes.contains(&0) {
        return Err(invalid(&"holds NUL bytes; a list must be lines of UTF-8"));
    }
    if select.is_empty() {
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
    let selected = records::io::selected(bytes, select).map_err(|why| invalid(&why))?;

    let is_wildcard =
        |level: &Text| Pattern::new(&level.to_string()).is_ok_and(|it| it.exact().is_none());
    // An error such as `{"data": null}` lacks the way to the items, and is no empty list.
    let way = &select[..select.iter().position(is_wildcard).unwrap_or(select.len())];
    if !way.is_empty() && records::io::selected(bytes, way).is_ok_and(|found| found.is_empty()) {
        let way: Vec<String> = way.iter().map(Text::to_string).collect();
        return Err(invalid(&format_args!(
            "has no `{}` to select from",
            way.join(".")
        )));
    }
    // An item that lacks the field would drop out of the list, and so keep nothing.
    if let Some(last) = select.iter().rposition(is_wildcard)
        && records::io::selected(bytes, &select[..=last])
            .is_ok_and(|items| items.len() > selected.len())
    {
        return Err(invalid(&"has an item that lacks the end of `select`"));
    }
    selected.into_iter().map(as_line).collect()
}

fn item_of(line: Text, each: &Pattern) -> Reading<Text> {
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
