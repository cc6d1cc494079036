//! What each rule makes of each resource, floors included, and what that comes to where rules overlap.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::time::Duration;

use super::facts::Facts;
use super::family::rotation;
use super::scope::hold_tags;
use super::selection::is_off;
use super::world::{Claim, Node, Role, Thing, Verdict, Want, World};
use crate::model::*;
use crate::policy::{Floor, Retention, Rule, RuleKind};

/// What a ceiling leaves alone unless `min_age` says otherwise.
pub const CEILING_MIN_AGE: Duration = Duration::from_secs(600);

/// A node, and which of its claims.
pub type Member = (usize, usize);

pub fn judge(world: &mut World) {
    let retentions: Vec<_> = world.policy.rules.iter().map(|rule| world.selection.retention(rule)).collect();
    for index in 0..world.nodes.len() {
        for at in 0..world.nodes[index].claims.len() {
            let claim = world.nodes[index].claims[at];
            world.nodes[index].claims[at].verdict =
                verdict(world, &world.nodes[index], &claim, retentions[claim.rule as usize]);
        }
    }
    if world.selection.weighs_groups() {
        for (id, rule) in world.policy.each_rule().filter(|(_, rule)| !rule.floors.is_empty() && !rule.is_off()) {
            groups(world, id).into_values().for_each(|group| floors(world, rule, group));
        }
    }
    for index in 0..world.nodes.len() {
        conclude(world, index);
    }
    hold_tags(world);
}

fn verdict(world: &World, node: &Node, claim: &Claim, retention: Option<Retention>) -> Verdict {
    let rule = world.rule(claim);
    // What has no age counts as old. If its age mattered, its doubt keeps it.
    let older_than = |span: Duration| claim.since.is_none_or(|since| world.now.since(since) >= span);
    let may_stop = rule.docker().is_some_and(|scope| scope.include_running);
    match claim.role {
        _ if is_off(world, claim) => return Verdict::Off,
        _ if node.kind() == Kind::Source => return Verdict::Unjudged,
        Role::Owned => return Verdict::Due(Cause::Owned),
        _ if node.forced => return Verdict::Due(Cause::Requested),
        Role::Leftover => return Verdict::Due(Cause::Leftover),
        Role::Emptied => return Verdict::Due(Cause::Emptied),
        Role::Trashed if rule.quarantine.is_some_and(older_than) => return Verdict::Due(Cause::Purged),
        Role::Trashed => return Verdict::Young { evictable: false },
        Role::Match if node.life().is_some() && !may_stop => return Verdict::Live,
        Role::Match if claim.verdict == Verdict::Unjudged => return Verdict::Unjudged,
        Role::Match => {}
    }
    let is_gone = matches!(&node.thing, Thing::Record(_, key) if key.all_missing)
        && claim.since.is_some()
        && rule.records().and_then(|scope| scope.gone_after).is_some_and(older_than);
    let evictable = rule.has_ceiling() && older_than(rule.min_age.unwrap_or(CEILING_MIN_AGE));
    match retention {
        _ if !rule.min_age.is_none_or(older_than) => Verdict::Young { evictable: false },
        Some(Retention::Immediate) if rule.retention == retention && !rule.keep_if.is_empty() => {
            Verdict::Due(Cause::Gone)
        }
        Some(Retention::Immediate) => Verdict::Due(Cause::Expired),
        Some(Retention::After(span)) if older_than(span) => Verdict::Due(Cause::Expired),
        _ if is_gone => Verdict::Due(Cause::Gone),
        Some(_) => Verdict::Young { evictable },
        None => Verdict::Under { evictable },
    }
}

/// The resources that a rule matches.
pub fn members(world: &World, rule: RuleId) -> Vec<Member> {
    let of_node = |(index, node): (usize, &Node)| {
        let at = node.claims.iter().position(|claim| claim.rule == rule && claim.role == Role::Match)?;
        (node.kind() != Kind::Source).then_some((index, at))
    };
    world.nodes.iter().enumerate().filter_map(of_node).collect()
}

/// A rule's resources by group, each oldest first. One whose group cannot be told is put in doubt.
pub fn groups(world: &mut World, rule: RuleId) -> BTreeMap<Text, Vec<Member>> {
    let mut groups: BTreeMap<Text, Vec<Member>> = BTreeMap::new();
    let template = &world.policy.rule(rule).group_by;
    for (index, at) in members(world, rule) {
        let node = &world.nodes[index];
        let group = match (template, &node.thing) {
            (None, _) => Ok(Text::default()),
            (Some(template), Thing::Image(_, None)) if template.placeholders().eq(["repo"]) => Ok("<none>".into()),
            (Some(template), _) => template.render(&Facts::new(world, index, node.claims[at])),
        };
        match group {
            Ok(group) => groups.entry(group).or_default().push((index, at)),
            Err(unknown) => {
                world.nodes[index].distrust(unknown);
                world.nodes[index].claims[at].reached = true;
            }
        }
    }
    groups.values_mut().for_each(|group| group.sort_by(|a, b| oldest_first(world, *a, *b)));
    groups
}

/// What has no age comes first. Of two with one age, the later name is newer, unless rotation numbered it.
pub fn oldest_first(world: &World, a: Member, b: Member) -> Ordering {
    let (first, second) = (&world.nodes[a.0], &world.nodes[b.0]);
    first.claims[a.1].since.cmp(&second.claims[b.1].since).then_with(|| {
        let shared = first.name.len().min(second.name.len());
        let turn = |node: &Node, at: usize| {
            (world.rule(&node.claims[at]).kind == RuleKind::Logs).then(|| rotation(&node.name))
        };
        let by_name = first.name[..shared].cmp(&second.name[..shared]).then(second.name.len().cmp(&first.name.len()));
        turn(second, b.1).cmp(&turn(first, a.1)).then(by_name)
    })
}

fn floors(world: &mut World, rule: &Rule, group: Vec<Member>) {
    for &(floor, count) in &rule.floors {
        let (mut left, mut last) = (count, None);
        for (rank, &(node, at)) in group.iter().rev().enumerate() {
            let claim = &mut world.nodes[node].claims[at];
            let Some(since) = claim.since.filter(|_| left > 0) else { break };
            let date = world.zone.to_datetime(since.timestamp()).date();
            let period = match floor {
                Floor::Last => (0, rank as i64),
                Floor::Daily => (date.year(), date.day_of_year().into()),
                Floor::Weekly => (date.iso_week_date().year(), date.iso_week_date().week().into()),
                Floor::Monthly => (date.year(), date.month().into()),
                Floor::Yearly => (date.year(), 0),
            };
            if last.replace(period) == Some(period) {
                continue;
            }
            left -= 1;
            if matches!(claim.verdict, Verdict::Due(_) | Verdict::Under { .. } | Verdict::Young { evictable: true }) {
                claim.verdict = Verdict::Floor(floor);
            }
        }
    }
}

/// Why a verdict keeps a resource from every rule, if it does.
pub fn keeping(verdict: Verdict) -> Option<Keeping> {
    match verdict {
        Verdict::Off => Some(Keeping::Off),
        Verdict::Live => Some(Keeping::Live),
        Verdict::Floor(_) => Some(Keeping::Floor),
        Verdict::Young { evictable: false } => Some(Keeping::Young),
        Verdict::Unjudged | Verdict::Undated => Some(Keeping::Unselected),
        Verdict::Due(_) | Verdict::Young { evictable: true } | Verdict::Under { .. } => None,
    }
}

/// Keeping wins.
fn conclude(world: &mut World, index: usize) {
    let selection = world.selection;
    let node = &mut world.nodes[index];
    let verdicts = || node.claims.iter().map(|claim| claim.verdict);
    let due = |claim: &Claim| if let Verdict::Due(cause) = claim.verdict { Some(cause) } else { None };
    let cause = node.claims.iter().filter_map(due).min_by_key(|cause| *cause != Cause::Owned);
    let mut want = match (verdicts().filter_map(keeping).min_by_key(|reason| *reason != Keeping::Off), cause) {
        (Some(reason), _) => Want::Stay(reason),
        _ if verdicts().any(|verdict| verdict == Verdict::Young { evictable: true }) => Want::Spare,
        (_, Some(cause)) => Want::Go(cause),
        _ if verdicts().any(|verdict| verdict == Verdict::Under { evictable: true }) => Want::Spare,
        _ if node.claims.is_empty() => Want::Stay(Keeping::Unselected),
        _ => Want::Stay(Keeping::Young),
    };
    let mut selected = node.claims.iter().any(|claim| claim.selected && (want == Want::Spare || due(claim).is_some()));
    if selection.destroy.is_some() {
        selected = node.forced;
        if !node.forced && want != Want::Stay(Keeping::Off) {
            want = Want::Stay(Keeping::Unselected);
        }
    }
    if let Some(bound) = &selection.bound {
        let shown = bound.shown.get(&node.identity()).filter(|shown| {
            node.passive || node.forced || shown.version.as_ref().is_none_or(|version| *version == node.version())
        });
        selected = shown.is_some() && (selected || bound.focus.is_some());
        if let Some(shown) = shown.filter(|_| bound.focus.is_some()) {
            // What a ceiling took stays taken, unless it has been used since.
            let still_over = shown.cause == Cause::OverBudget
                && want == Want::Spare
                && node.since() <= shown.since.map(|since| since.plus(STORE_DRIFT));
            if node.passive || still_over {
                want = Want::Go(shown.cause);
            }
        }
    }
    (node.want, node.selected) = (want, selected);
}
