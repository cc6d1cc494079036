//! `apply --interactive`: choosing among a plan's deletions.

use std::io::{self, IsTerminal};

use dialoguer::MultiSelect;

use super::failure::Failure;
use crate::model::{Cause, Plan, Resource};
use crate::plan::{Bound, Shown};
use crate::render::progress;

/// Whether it goes only because something else does, so that there is nothing to choose.
fn follows(resource: &Resource) -> bool {
    resource.is_deleted_with_parent()
        || matches!(resource.cause(), Some(Cause::Owned | Cause::Emptied))
}

/// The deletions that a second plan may have. All are picked at first.
pub fn pick(plan: &Plan) -> Result<Bound, Failure> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Err(Failure::NoTerminalToPick);
    }
    let (mut picked, offered): (Vec<&Resource>, Vec<&Resource>) = plan
        .deletions()
        .map(|(_, it)| it)
        .partition(|it| follows(it));
    let width = terminal_size::terminal_size().map_or(80, |(width, _)| usize::from(width.0));
    let items = offered.iter().map(|resource| {
        (
            progress::choice(plan, resource, width.saturating_sub(8)),
            true,
        )
    });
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
            Failure::AnswerUnreadable(error)
        }
    })?;
    picked.extend(
        answer
            .ok_or(Failure::NotConfirmed)?
            .into_iter()
            .map(|place| offered[place]),
    );
    let shown = picked
        .into_iter()
        .filter_map(|it| Some((it.identity.clone(), Shown::of(it)?)));
    Ok(Bound {
        shown: shown.collect(),
        focus: None,
    })
}
