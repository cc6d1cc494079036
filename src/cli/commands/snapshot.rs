//! `lapse snapshot`.

use std::path::Path;

use jiff::tz::TimeZone;

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::formats::Snapshot;
use crate::cli::session::Session;
use crate::cli::stored::Stored;
use crate::cli::{Ending, Exit};
use crate::kinds::{Inventory, Planned};
use crate::model::counted;
use crate::plan::{Purpose, Selection};

pub fn run(common: &Common, console: &Console, out: &Path) -> Ending {
    let session = Session::open(common, console)?;
    let mut readings = Inventory::default();
    let everything = Selection {
        purpose: Purpose::Survey,
        ..Selection::default()
    };
    let Planned { plan, .. } =
        session.plan(console, session.observer(), &mut readings, &everything)?;
    let host = session.host(&mut readings)?.name;
    readings.redact(&session.rulebook.policy);
    Snapshot::new(
        host.clone(),
        plan.at,
        &TimeZone::system(),
        &session.rulebook.policy,
        session.surroundings,
        readings,
    )
    .save(out)?;
    console.report_doubts(&plan);
    console.say(format_args!(
        "Saved {} on {host} to {}.",
        counted(plan.listed().count(), "resource"),
        out.display()
    ));
    Ok(Exit::complete_if(plan.summary().unknown == 0))
}
