//! `lapse graph`.

use crate::cli::args::{Common, Format, Select};
use crate::cli::console::Console;
use crate::cli::session::Session;
use crate::cli::{Ending, Exit, select};
use crate::kinds::{Inventory, Planned};
use crate::render::graph;

pub fn run(common: &Common, console: &Console, select: &Select) -> Ending {
    let session = Session::open(common, console)?;
    let selection = select::selection(&session.rulebook.policy, select)?;
    let Planned { plan, .. } = session.plan(
        console,
        session.observer(),
        &mut Inventory::default(),
        &selection,
    )?;
    console.report_doubts(&plan);
    console.print(&if console.format == Format::Mermaid {
        graph::mermaid(&plan)
    } else {
        graph::dot(&plan)
    });
    Ok(Exit::complete_if(plan.summary().unknown == 0))
}
