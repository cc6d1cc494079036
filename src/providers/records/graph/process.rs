//! Whether the process that has an entry's pid is the one that was recorded. Pids are reused.

use std::time::Duration;

use super::fields::Fields;
use crate::model::{Asked, Doubt, Process, Text, Time, Unknown, parse_pid};
use crate::policy::{Since, TimeTemplate};
use crate::providers::draft::Context;
use crate::providers::probes;
use crate::providers::records::keys::Owns;

/// File times lag the clock by a tick, and start times are rounded to one.
const CLOCK_SLACK: Duration = Duration::from_millis(50);
/// An owner may write its entry first, and then start the process.
const STARTING: Duration = Duration::from_secs(60);

pub enum Found<'a> {
    Recorded(&'a Process),
    /// The store allows that it is the recorded one, but the entry's own times do not.
    Late(&'a Process),
    Missing,
}

pub fn identify<'a>(
    context: Context<'a>,
    fields: Fields,
    owns: &Owns,
    pid: &Text,
) -> Asked<Found<'a>> {
    let invalid =
        || Doubt::Invalid.because(format_args!("`{pid}` is not a pid that lapse may signal"));
    let pid = parse_pid(pid).filter(|pid| *pid > 1).ok_or_else(invalid)?;
    let Some(process) = probes::find_process(context, pid)? else {
        return Ok(Found::Missing);
    };
    let by_store = started_before_its_entry(context, fields, process);
    if by_store == Some(false) {
        return Ok(Found::Missing);
    }
    let in_time = started_in_time(context, fields, owns, process)?;
    // A file's mtime is that of its latest entry, and says nothing of an old one beside it.
    let shares_a_file = fields.record.written.is_some()
        && fields.record.ledger.is_none()
        && !fields.record.steps.is_empty();
    let by_since =
        || Some(stated(context, fields).is_some_and(|time| process.started <= time.plus(STARTING)));
    let in_time = in_time.or_else(|| shares_a_file.then(by_since).flatten());
    match (by_store, in_time) {
        (_, Some(true)) | (Some(_), None) => Ok(Found::Recorded(process)),
        (Some(_), Some(false)) => Ok(Found::Late(process)),
        (None, Some(false)) if context.selection.destroy.is_some() => Ok(Found::Late(process)),
        (None, Some(false) | None) => Err(Doubt::Invalid
            .because(format_args!(
                "cannot tell whether process {pid} is the recorded one or a later one"
            ))
            .into()),
    }
}

/// The time that the rule's `since` reads from the entry.
fn stated(context: Context, fields: Fields) -> Option<Time> {
    match &fields.rule.since {
        Since::Template(template)
            if let Ok(time) = template.read(&fields, context.zone, context.now) =>
        {
            Some(time)
        }
        Since::Template(_) | Since::Own | Since::Never => None,
    }
}

/// By `started_by`; `None` without that key.
fn started_in_time(
    context: Context,
    fields: Fields,
    owns: &Owns,
    process: &Process,
) -> Result<Option<bool>, Unknown> {
    let Some(template) = owns.started_by.clone() else {
        return Ok(None);
    };
    // The times of one entry are mostly spelled alike.
    let format = match &fields.rule.since {
        Since::Template(since) => since.format.clone(),
        Since::Own | Since::Never => None,
    };
    let read = |format| {
        TimeTemplate {
            template: template.clone(),
            format,
        }
        .read(&fields, context.zone, context.now)
    };
    let stated = read(format).or_else(|_| read(None))?;
    Ok(Some(process.started <= stated.plus(STARTING)))
}

/// Whether it started before its entry was last written; `None` if nothing tells. Where the store
/// does not say when that was, the entry's `since` has to vouch for it.
fn started_before_its_entry(context: Context, fields: Fields, process: &Process) -> Option<bool> {
    let started_by = |time: Time, slack| process.started <= time.plus(slack);
    // A time in whole seconds may have been cut down to them.
    let rounding = |time: Time| {
        Duration::from_secs(u64::from(time.nanos() % 1_000_000_000 == 0)) + CLOCK_SLACK
    };

    match fields.record.written {
        Some(written) if started_by(written, CLOCK_SLACK) => Some(true),
        Some(written) if !started_by(written, rounding(written)) => Some(false),
        None if stated(context, fields)
            .is_some_and(|stated| started_by(stated, rounding(stated))) =>
        {
            Some(true)
        }
        _ => None,
    }
}
