//! What one run may delete: `--only`, `--where`, `destroy`, and the plan that was shown.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::facts::Facts;
use super::world::{Claim, Role, Thing, World};
use crate::model::*;
use crate::policy::{Retention, Rule, Values};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Rule addresses and kinds. None means all.
    pub only: Vec<String>,
    /// Placeholders and their values. A resource needs one of the values of each.
    pub filters: Vec<(String, Text)>,
    pub older_than: Option<Duration>,
    /// For `destroy`: the names to take. None means all that is otherwise selected.
    pub destroy: Option<Vec<Text>>,
    /// The caller's folder, where a bare name is looked for first.
    pub here: Option<Text>,
    pub ignore_limits: bool,
    pub depth: Depth,
    pub bound: Option<Arc<Bound>>,
}

/// How much to measure. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// What the decisions need.
    #[default]
    Needed,
    ExactAges,
    Sizes,
    /// Holds and probes too, due or not, so that another policy can be judged on these readings.
    Everything,
}

/// The deletions of an earlier plan, which this one may not go beyond.
#[derive(Debug, Default)]
pub struct Bound {
    pub shown: HashMap<Identity, Shown>,
    /// For a second look: the only ones to judge again. Floors and ceilings then stand as they were decided.
    pub focus: Option<HashSet<Identity>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shown {
    /// `None` for what may change until it is deleted.
    pub version: Option<Version>,
    pub cause: Cause,
    pub since: Option<Time>,
    pub forced: bool,
}

impl Shown {
    pub fn of(resource: &Resource) -> Option<Self> {
        Some(Self {
            version: Some(resource.version.clone()),
            cause: resource.cause()?,
            since: resource.since,
            forced: resource.is_forced(),
        })
    }
}

impl Selection {
    pub fn has_rule(&self, rule: &Rule) -> bool {
        let named =
            self.only.is_empty() || self.only.iter().any(|word| *word == rule.address || word == rule.kind.word());
        named && self.filters.iter().all(|(key, _)| rule.vocabulary.has(key))
    }

    pub fn retention(&self, rule: &Rule) -> Option<Retention> {
        match self.older_than.filter(|_| self.has_rule(rule) && !rule.is_off()) {
            Some(Duration::ZERO) => Some(Retention::Immediate),
            Some(span) => Some(Retention::After(span)),
            None => rule.retention,
        }
    }

    pub(super) fn focus(&self) -> Option<&HashSet<Identity>> {
        self.bound.as_ref()?.focus.as_ref()
    }

    /// Whether floors and ceilings are to be worked out.
    pub(super) fn weighs_groups(&self) -> bool {
        self.destroy.is_none() && self.focus().is_none()
    }

    /// Whether the filters let these values pass. `if_missing` stands in for a value that is not there.
    pub(super) fn passes(&self, values: &dyn Values, if_missing: bool) -> bool {
        let allowed =
            |key: &String, value: Text| self.filters.iter().any(|(other, wanted)| other == key && *wanted == value);
        self.filters.iter().all(|(key, _)| values.value(key).map_or(if_missing, |value| allowed(key, value)))
    }
}

/// Marks the claims that are selected, and the nodes that are forced or passive.
pub fn select(world: &mut World) {
    let selection = world.selection;
    let rules: Vec<_> = world.policy.rules.iter().map(|rule| selection.has_rule(rule)).collect();
    if !rules.contains(&true) && !selection.only.is_empty() {
        world.warnings.insert(format!("the policy has no rule for {}", selection.only.join(" or ")));
    }
    let nearest = |name: &Text| {
        let path = selection.here.as_ref().map(|here| here.join(name));
        path.filter(|path| world.path_at(path).is_some()).unwrap_or_else(|| name.clone())
    };
    let names: Vec<_> = selection.destroy.iter().flatten().map(nearest).collect();
    for index in 0..world.nodes.len() {
        if matches!(world.nodes[index].thing, Thing::Source) {
            continue;
        }
        for at in 0..world.nodes[index].claims.len() {
            let claim = world.nodes[index].claims[at];
            let selected = match claim.role {
                // Its record decides.
                Role::Owned => true,
                Role::Match => {
                    rules[claim.rule as usize]
                        && selection.passes(&Facts::new(world, index, claim), false)
                        && (names.is_empty() || names.iter().any(|name| answers_to(world, index, name)))
                }
                _ => rules[claim.rule as usize] && selection.filters.is_empty() && selection.destroy.is_none(),
            };
            let node = &mut world.nodes[index];
            node.claims[at].selected = selected;
            node.forced |= selected && claim.role == Role::Match && selection.destroy.is_some();
        }
    }
    names.iter().for_each(|name| check_name(world, name));
    if selection.destroy.is_some() {
        force_contents(world);
    }
    if let Some(bound) = &selection.bound {
        for node in &mut world.nodes {
            let identity = node.identity();
            node.forced = bound.shown.get(&identity).is_some_and(|shown| shown.forced && selection.destroy.is_some());
            node.passive = bound.focus.as_ref().is_some_and(|focus| !focus.contains(&identity));
        }
    }
}

fn answers_to(world: &World, index: usize, name: &Text) -> bool {
    let node = &world.nodes[index];
    *name == node.name
        || (node.entry().is_some() && last_part(&node.name) == &name[..])
        || world.named(node.kind(), name.clone()).is_ok_and(|nodes| nodes.contains(&index))
}

/// Refuses a name that fits several paths, and says what has become of one that selects nothing.
fn check_name(world: &mut World, name: &Text) {
    let known: Vec<_> = (0..world.nodes.len()).filter(|node| answers_to(world, *node, name)).collect();
    let taken: Vec<_> = known.iter().map(|node| &world.nodes[*node]).filter(|node| node.forced).collect();
    if let [first, second, ..] = taken.iter().filter(|node| node.entry().is_some()).collect::<Vec<_>>()[..] {
        let hint = format!("write the path, or --where name={name} for all");
        world.refusal =
            Some(format!("several paths are named {name}, such as {} and {}; {hint}", first.name, second.name));
    } else if taken.is_empty() {
        let exists = !known.is_empty()
            || (name.starts_with(b"/") && !matches!(world.asker.ask(ask::Stat { path: name.clone() }), Ok(None)));
        let is_blind = world.unread.iter().any(|rule| world.selection.has_rule(world.policy.rule(*rule)));
        world.warnings.insert(match (exists, is_blind) {
            (true, _) => format!("{name} stays: it is there, but not among what this command selects"),
            (_, true) => format!("nothing is named {name} in what could be read"),
            _ => format!("nothing is named {name}: it is already gone"),
        });
    }
}

/// What `destroy` selects takes along what it owns or contains.
fn force_contents(world: &mut World) {
    let owned: Vec<_> =
        (0..world.nodes.len()).filter(|&node| world.nodes[node].forced).flat_map(|node| world.owned_by(node)).collect();
    owned.into_iter().for_each(|node| world.nodes[node].forced = true);
    for node in world.paths.clone() {
        world.nodes[node].forced |= world.nodes[node].parent.is_some_and(|parent| world.nodes[parent as usize].forced);
    }
}

/// Whether an `"off"` rule's claim stands, which it does unless `destroy` selects it.
pub fn is_off(world: &World, claim: &Claim) -> bool {
    claim.role != Role::Owned && world.rule(claim).is_off() && !(claim.selected && world.selection.destroy.is_some())
}
