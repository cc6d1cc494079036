//! How a resource is to be deleted: its hooks, its time to exit, and whether it goes to the trash.

use super::contents::Contents;
use super::graph::Life;
use super::input::Input;
use super::kinds::Trash;
use super::select::Selected;
use crate::model::{ClaimId, Hook, NodeId, Quarantine, Removal, RuleId, Unknown};

#[derive(Default)]
pub struct Hooks {
    before: Vec<Hook>,
    after: Vec<Hook>,
}

/// The hooks of every rule that matches `node`. Unknown if one cannot be filled in.
pub fn hooks(input: Input, node: NodeId) -> Result<Hooks, Unknown> {
    let mut hooks = Hooks::default();
    for (_, claim) in input
        .graph
        .governing(node)
        .filter(|(_, claim)| input.rule(claim).has_hooks())
    {
        let rule = input.rule(claim);
        let values = input.kinds.placeholders(claim);
        if let Some(command) = &rule.before_delete {
            hooks.before.push(Hook {
                rule: claim.rule,
                run: command.render(&*values)?,
            });
        }
        if let Some(command) = &rule.after_delete {
            hooks.after.push(Hook {
                rule: claim.rule,
                run: command.render(&*values)?,
            });
        }
    }
    Ok(hooks)
}

/// The rule that quarantines `node`, and its trash. One rule that quarantines is enough. What
/// `destroy` only takes along goes the way of its parent.
pub fn trash(input: Input, selected: &Selected, node: NodeId) -> Option<(RuleId, Trash)> {
    if selected.is_taken_along(input.graph, node) {
        return trash(input, selected, input.graph[node].parent?);
    }
    let counts = |id: ClaimId| selected.has(id) || !selected.is_forced(node);
    let (_, claim) = input
        .graph
        .matches(node)
        .find(|(id, claim)| input.rule(claim).quarantine.is_some() && counts(*id))?;
    Some((claim.rule, input.kinds.trash(claim)?))
}

/// `None` for a plain deletion.
pub fn describe(
    input: Input,
    selected: &Selected,
    contents: &Contents,
    node: NodeId,
) -> Result<Option<Box<Removal>>, Unknown> {
    let graph = input.graph;
    let Hooks { before, after } = hooks(input, node)?;
    let forced = selected.is_forced(node);
    let life = graph[node].life.as_deref();
    let has_conditions = || {
        graph
            .matches(node)
            .any(|(_, claim)| !input.rule(claim).keep_if.is_empty())
    };
    let live = match life {
        Some(Life {
            evidence,
            is_stopped_first: true,
            ..
        }) => Some(format!("{evidence}: will be stopped")),
        Some(Life {
            evidence,
            is_stopped_first: false,
            ..
        }) => Some(format!("live ({evidence}): will be lost")),
        // `destroy` asks no condition, so it cannot say that none would have kept this.
        None if forced && has_conditions() => {
            Some("keep_if is overruled: live work in it will be lost".into())
        }
        None => None,
    };
    let longest_drain = || {
        graph
            .claims_on(node)
            .map(|(_, claim)| input.rule(claim).drain)
            .max()
    };
    let trash = trash(input, selected, contents.removed_as(graph, node));
    let removal = Removal {
        forced,
        with_parent: contents.has(node),
        live,
        drain: life
            .filter(|life| life.is_stopped_first)
            .and_then(|_| longest_drain()),
        quarantine: trash.map(|(rule, trash)| Quarantine {
            folder: trash.folder,
            rule,
            span: input.policy.rule(rule).quarantine.unwrap_or_default(),
        }),
        before,
        after,
    };
    Ok((removal != Removal::default()).then(|| Box::new(removal)))
}
