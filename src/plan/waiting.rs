//! `due_for`: a resource goes only once applies have agreed on it for that long.
//!
//! With `due_for = "90s"`, an apply at 12:00:00 finds a container dead and leaves it. One at
//! 12:02:00 deletes it, unless one in between has found it alive or could not tell.

use std::time::Duration;

use super::input::Input;
use super::select::Selected;
use crate::model::{NodeId, Time};

/// The longest wait that a rule of the resource asks for. `destroy` and a check do not wait, and a second look
/// does not wait again.
pub fn span(input: Input, selected: &Selected, node: NodeId) -> Option<Duration> {
    let spans = input
        .graph
        .governing(node)
        .filter_map(|(_, claim)| input.rule(claim).due_for);
    spans
        .max()
        .filter(|_| !selected.is_forced(node) && input.selection.focus().is_none())
        .filter(|_| input.selection.particular.is_none() && input.selection.checked().is_none())
}

/// When the wait is over, if an earlier apply has started it.
#[expect(
    clippy::disallowed_methods,
    reason = "if that cannot be read, the resource is already unknown"
)]
pub fn end(input: Input, selected: &Selected, node: NodeId) -> Option<Time> {
    let span = span(input, selected, node)?;

    Some(input.kinds.due_since(node).ok()??.plus(span))
}
