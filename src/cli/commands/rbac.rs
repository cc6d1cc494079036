//! `lapse rbac`.

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::session::Session;
use crate::cli::{Ending, Exit};
use crate::kinds::kubernetes::readings::ask;
use crate::kinds::{Inventory, Rulebook, kubernetes};
use crate::model::Doubt;

pub fn run(common: &Common, console: &Console, name: &str) -> Ending {
    let session = Session::open(common, console)?;
    let Rulebook { policy, settings } = &session.rulebook;
    let mut inventory = Inventory::default();
    let discover = || {
        let asked = session.observer().ask(&mut inventory, ask::Discovery {});
        asked
            .map_err(|_| Doubt::Unreadable.because("interrupted"))?
            .need()
    };
    let roles = kubernetes::roles(policy, &settings.kubernetes, name, discover)
        .map_err(Failure::UnknownHost)?;
    if roles.is_empty() {
        console.aside("The policy needs no rights in a cluster.\n");
    }
    console.print(&roles);
    Ok(Exit::Done)
}
