//! `lapse restore`.

use std::ffi::OsStr;
use std::path::Path;

use lapse::view;

use crate::cli::{Context, Ending, Exit};

pub fn run(
    context: &Context,
    name: Option<&OsStr>,
    run: Option<&str>,
    to: Option<&Path>,
) -> Ending {
    let results = context.open(&[])?.restore(name, run, to)?;
    context
        .console
        .show(&view::restored(&results, context.console.style));
    Ok(
        match results.iter().filter(|it| it.result.is_ok()).count() {
            0 => Exit::Refused,
            restored => Exit::complete_if(restored == results.len()),
        },
    )
}
