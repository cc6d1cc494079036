//! Stage: which claims this run acts on, and what `destroy` and an earlier plan say of each
//! resource.

use super::graph::{Claim, Graph, Item, Role};
use super::input::Input;
use super::kinds::Fit;
use super::selection::{Earlier, Name};
use crate::model::{
    Answered, ClaimId, HashSet, NodeId, Pending, Reading, RuleId, Table, Text, Warning,
    WarningCode, all_answered,
};

pub struct Selected<'a> {
    claims: Table<ClaimId, bool>,
    forced: Table<NodeId, bool>,
    /// `None` if no earlier plan bounds this one.
    earlier: Option<Table<NodeId, Earlier<'a>>>,
    pub warnings: Vec<Warning>,
    /// Why the selection itself is refused.
    pub refusal: Option<String>,
}

impl<'a> Selected<'a> {
    pub fn has(&self, claim: ClaimId) -> bool {
        self.claims[claim]
    }

    /// Whether `destroy` takes it, whatever its rules say.
    pub fn is_forced(&self, node: NodeId) -> bool {
        self.forced[node]
    }

    /// Whether `destroy` takes it only because it takes something that owns or contains it.
    pub fn is_taken_along(&self, graph: &Graph, node: NodeId) -> bool {
        self.is_forced(node) && !graph.matches(node).any(|(id, _)| self.has(id))
    }

    pub fn earlier(&self, node: NodeId) -> Option<Earlier<'a>> {
        Some(self.earlier.as_ref()?[node])
    }

    pub fn is_judged(&self, node: NodeId) -> bool {
        self.earlier(node).is_none_or(|earlier| !earlier.stands)
    }
}

pub fn select(input: Input) -> Result<Selected, Pending> {
    let Input {
        graph, selection, ..
    } = input;
    let names = selection.destroy.as_deref().unwrap_or_default();
    let named: Vec<_> = names
        .iter()
        .map(|name| resources_named(input, name))
        .collect();
    let any_name: Option<HashSet<NodeId>> =
        (!names.is_empty()).then(|| named.iter().flatten().copied().collect());

    let rules: Vec<bool> = input
        .policy
        .rules
        .iter()
        .map(|rule| selection.has_rule(rule))
        .collect();
    let is_content = |claim: &Claim| {
        let mut above = std::iter::successors(graph[claim.node].parent, |it| graph[*it].parent);
        selection.has_contents_of(input.rule(claim))
            && above.any(|node| graph.matches(node).any(|(_, it)| rules[it.rule as usize]))
    };
    let claims = graph.claims().map(|(_, claim)| {
        is_selected(
            input,
            claim,
            rules[claim.rule as usize] || is_content(claim),
            any_name.as_ref(),
        )
    });
    let mut selected = Selected {
        claims: claims.collect(),
        forced: graph.for_each_node(false),
        earlier: None,
        warnings: Vec::new(),
        refusal: None,
    };

    if !rules.contains(&true) && !selection.only.is_empty() {
        let kinds = selection.only.join(" or ");
        let complaint =
            WarningCode::SelectsNothing.says(format_args!("the policy has no rule for {kinds}"));
        selected
            .warnings
            .push(complaint.help("`lapse status --light` lists its rules"));
    }
    if selection.destroy.is_some() {
        let is_asked_for = |node: NodeId| {
            !graph.is_source(node) && graph.matches(node).any(|(id, _)| selected.has(id))
        };
        selected.forced = graph.nodes().map(is_asked_for).collect();
        let checks = names
            .iter()
            .zip(&named)
            .map(|(name, nodes)| check_name(input, name, nodes, &mut selected));
        all_answered::<(), ()>(checks)?;
        force_parts_and_contents(graph, &mut selected.forced);
    }
    if let Some(bound) = &selection.bound {
        let earlier: Table<NodeId, Earlier> = graph
            .nodes()
            .map(|node| bound.look_up(&input.kinds.subject(node).identity()))
            .collect();
        let was_forced = |earlier: &Earlier| {
            selection.destroy.is_some() && earlier.shown.is_some_and(|shown| shown.forced)
        };
        selected.forced = earlier.rows().iter().map(was_forced).collect();
        selected.earlier = Some(earlier);
    }
    Ok(selected)
}

fn is_selected(
    input: Input,
    claim: &Claim,
    has_rule: bool,
    named: Option<&HashSet<NodeId>>,
) -> bool {
    let selection = input.selection;
    let passes = |if_missing| {
        selection.filters.is_empty()
            || selection.passes(&*input.kinds.placeholders(claim), if_missing)
    };
    if let Some(purges) = &selection.purges {
        return claim.role == Role::Trashed && purges.contains(&input.graph[claim.node].name);
    }
    let is_named = |all: &HashSet<(String, Text)>| {
        let Item { kind, name, .. } = &input.graph[claim.node];
        all.contains(&(kind.word().into(), name.clone()))
    };
    let follows_another = matches!(claim.role, Role::Owned | Role::Follows | Role::Emptied);
    if !follows_another && !selection.particular.as_deref().is_none_or(is_named) {
        return false;
    }
    match claim.role {
        // What could not be read may hold anything that the filters do not rule out.
        Role::Match if input.graph.is_source(claim.node) => {
            has_rule && passes(true) && (!input.rule(claim).is_off() || selection.destroy.is_some())
        }
        Role::Match | Role::Reserved | Role::Surplus => {
            has_rule && named.is_none_or(|named| named.contains(&claim.node)) && passes(false)
        }
        // These follow from other deletions, and it is those that have to be selected.
        Role::Owned | Role::Follows | Role::Emptied => true,
        Role::Leftover | Role::Trashed => {
            has_rule && selection.filters.is_empty() && selection.destroy.is_none()
        }
    }
}

/// What `destroy` means by a name: the path from the caller's folder, or else all that go by that
/// name.
fn resources_named(input: Input, name: &Name) -> Vec<NodeId> {
    let fits = input.fits(name);
    let is_a_path = fits.iter().any(|(fit, _)| *fit == Fit::Path);
    let accepted: &[Fit] = if is_a_path {
        &[Fit::Path]
    } else {
        &[Fit::Name, Fit::LastPart]
    };
    fits.into_iter()
        .filter(|(fit, _)| accepted.contains(fit))
        .map(|(_, node)| node)
        .collect()
}

/// Refuses a name that fits several paths, and says what has become of one that selects nothing.
fn check_name(
    input: Input,
    name: &Name,
    nodes: &[NodeId],
    selected: &mut Selected,
) -> Result<(), Pending> {
    let text = &name.text;
    let taken: Vec<&Item> = nodes
        .iter()
        .filter(|node| selected.forced[**node])
        .map(|node| &input.graph[*node])
        .collect();
    let paths: Vec<&Text> = taken
        .iter()
        .filter(|item| item.kind.is_path())
        .map(|item| &item.name)
        .collect();
    if let [first, second, ..] = paths[..] {
        let hint = format!("write the path, or --where name={text} for all");
        selected.refusal = Some(format!(
            "several paths are named {text}, such as {first} and {second}; {hint}"
        ));
    }
    if taken.is_empty() {
        let may_exist =
            !nodes.is_empty() || input.kinds.is_there(name).answered()? != Reading::Known(false);
        let is_unread = |rule: &RuleId| input.selection.has_rule(input.policy.rule(*rule));
        let message = if input.fits(name).iter().any(|(fit, _)| *fit == Fit::Trashed) && !may_exist
        {
            format!("{text} is in the trash, and `lapse trash empty` purges it")
        } else if may_exist {
            format!("{text} stays: it is there, but not among what this command selects")
        } else if input.graph.unread_rules().iter().any(is_unread) {
            format!("nothing is named {text} in what could be read")
        } else {
            format!("nothing is named {text}: it is already gone, or it has another name")
        };
        let help = "`lapse why` tells what a name means to the policy";
        selected
            .warnings
            .push(WarningCode::SelectsNothing.says(message).help(help));
    }
    Ok(())
}

fn force_parts_and_contents(graph: &Graph, forced: &mut Table<NodeId, bool>) {
    let owners = graph.nodes().filter(|node| forced[*node]);
    let parts: Vec<NodeId> = owners
        .flat_map(|owner| graph.parts(owner))
        .copied()
        .collect();
    for part in parts {
        forced[part] = true;
    }
    for node in graph.nodes() {
        if graph[node].parent.is_some_and(|parent| forced[parent]) {
            forced[node] = true;
        }
    }
}
