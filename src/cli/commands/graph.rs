//! `lapse graph`.

use super::*;
use crate::cli::args::{Format, Select};
use crate::model::Inventory;
use crate::render::graph;

pub fn run(common: &Common, console: &Console, select: &Select) -> Ending {
    let session = Session::open(common)?;
    let selection = select::selection(&session.policy, select)?;
    let plan = session.plan(console, session.observer(), &mut Inventory::default(), &selection)?;
    console.report_doubts(&plan);
    console.print(&if console.format == Format::Mermaid { graph::mermaid(&plan) } else { graph::dot(&plan) });
    Ok(Exit::complete_if(plan.summary().unknown == 0))
}
