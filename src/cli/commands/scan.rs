//! `lapse scan`.

use std::path::Path;

use lapse::view::{self, Scan};
use lapse::{Builder, Policy};

use crate::cli::location::Found;
use crate::cli::{Context, Ending, Failure};

/// For a scan that judges no policy.
pub fn without_policy(context: &Context) -> Result<Builder, Failure> {
    Ok(context.builder_of(Policy::from_text("version = 1", "/")?))
}

pub fn run(context: &Context, path: &Path) -> Ending {
    let Context {
        common, console, ..
    } = context;
    let builder = match (common.found != Found::Nowhere).then(|| context.builder()) {
        Some(Err(failure)) if common.found == Found::Given => return Err(failure),
        found => found,
    };
    let left_out = || {
        format!(
            "The policy {} is left out; `lapse validate` says why.",
            common.policy.display()
        )
    };
    let gap = matches!(builder, Some(Err(_))).then(left_out);
    let builder = builder.and_then(Result::ok);
    let scan = Scan {
        policy: builder.is_some().then_some(&common.policy),
        builder: &builder.map_or_else(|| without_policy(context), Ok)?,
        path,
        entries: Default::default(),
        is_named: common.found == Found::Given,
        // Looking around in somebody's checkout must not run what its policy says.
        no_exec: common.found == Found::Here,
        gap,
    };
    context.signals.listen();
    let spinner = console.counter("Scanning", scan.entries.clone());
    let page = view::scan(&scan, console.style)?;
    drop(spinner);
    Ok(console.conclude(&page))
}
