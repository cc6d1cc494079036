//! `apply --interactive`: choosing among a plan's deletions.

use std::io::{self, IsTerminal};

use dialoguer::MultiSelect;

use super::failure::Failure;

use super::Context;
use lapse::{Action, Resource, Sweep, view};

/// Narrows the sweep to what a person picks. All are picked at first.
pub fn pick(context: &Context, sweep: &mut Sweep) -> Result<(), Failure> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Err(Failure::usage(
            "nothing was deleted: --interactive needs a terminal",
        ));
    }
    let is_offered = |it: &Resource| it.action() == Action::Delete && !it.follows_another();
    let offered = sweep.plan().resources().filter(is_offered);
    let width = terminal_size::terminal_size().map_or(80, |(width, _)| usize::from(width.0));
    let items = offered.map(|resource| (view::choice(resource, width.saturating_sub(8)), true));
    let list = MultiSelect::new()
        .with_prompt("What is ticked goes. Space toggles one, `a` all; Enter goes on, Esc gives up")
        .items_checked(items)
        .report(false);
    let answer = list.interact_opt().map_err(|dialoguer::Error::IO(error)| {
        // The list hides the cursor, and Ctrl-C leaves it so.
        let _ = dialoguer::console::Term::stderr().show_cursor();
        if error.kind() == io::ErrorKind::Interrupted {
            Failure::Interrupted
        } else {
            super::prompt::unreadable(&error)
        }
    })?;
    let (picked, mut places) = (answer.ok_or(Failure::NotConfirmed)?, 0..);
    let is_picked = |it: Resource| {
        !is_offered(&it)
            || places
                .next()
                .is_some_and(|place| picked.binary_search(&place).is_ok())
    };
    context.looking(|| sweep.narrow(is_picked))
}
