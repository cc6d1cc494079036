//! Why a resource stays, in the words of the plan.

use crate::model::*;
use crate::plan::due::CEILING_MIN_AGE;
use crate::plan::trace::Fate;
use crate::plan::world::{Claim, Node, Role, Verdict, Want, World};
use crate::policy::{Retention, show_duration};

pub fn unknown(unknown: &Unknown) -> Decision {
    Decision::Unknown {
        doubt: unknown.doubt,
        evidence: Box::new(Evidence { detail: unknown.to_string(), ..Evidence::default() }),
    }
}

fn keep(reason: Keeping, detail: String, held_by: Vec<Text>, through: Option<usize>) -> Decision {
    Decision::Keep { reason, evidence: Some(Box::new(Evidence { detail, held_by, through })), due: None }
}

/// A selected claim that finds the node due, and the claim of another rule that keeps it all the same.
pub fn overruled<'n>(node: &'n Node) -> Option<(&'n Claim, &'n Claim)> {
    let due = node.claims.iter().find(|claim| claim.selected && claim.role != Role::Owned && claim.is_due())?;
    let keeps = |claim: &&Claim| {
        !claim.reached
            && matches!(claim.verdict, Verdict::Off | Verdict::Floor(_) | Verdict::Young { .. } | Verdict::Live)
    };
    Some((due, node.claims.iter().filter(|claim| claim.rule != due.rule).find(keeps)?))
}

fn through(fate: Fate) -> Option<(usize, Link)> {
    match fate {
        Fate::Stays { through } | Fate::Unknown { through } => through.map(|(holder, link)| (holder as usize, link)),
        Fate::Goes => None,
    }
}

/// The names of the resources that stay and hold a node, less those that only stay because of it.
fn holders(world: &World, fates: &[Fate], node: usize) -> Vec<Text> {
    let holds =
        |holder: &usize| fates[*holder] != Fate::Goes && through(fates[*holder]).is_none_or(|(cause, _)| cause != node);
    let mut names: Vec<_> = world
        .holders(node)
        .map(|(holder, _)| holder)
        .filter(holds)
        .map(|holder| world.nodes[holder].name.clone())
        .collect();
    names.sort();
    names.dedup();
    names
}

fn relation(holder: &Node, link: Link) -> String {
    let holder = holder.describe();
    match link {
        Link::Uses | Link::Opens | Link::Precedes => format!("used by {holder}"),
        Link::Mounts => format!("mounted by {holder}"),
        Link::BuiltOn => format!("the parent of {holder}"),
        Link::Inside => format!("it contains {holder}"),
        Link::StoredIn => format!("it stores {holder}"),
        Link::Keeps => format!("{holder} stays"),
        Link::Owns => format!("owned by {holder}"),
        Link::OwnedBy => format!("it owns {holder}"),
        Link::Carries => format!("it would go with {holder}"),
    }
}

pub fn why_it_stays(world: &World, fates: &[Fate], index: usize) -> Decision {
    let node = &world.nodes[index];
    let reached = node.claims.iter().any(|claim| claim.reached);
    if let Some(doubt) =
        node.doubt.as_ref().filter(|_| fates[index] == Fate::Unknown { through: None } || node.kind() == Kind::Source)
    {
        let is_listed = node.kind() != Kind::Source || node.claims.iter().any(|claim| claim.selected);
        return if is_listed { unknown(doubt) } else { keep(Keeping::Unselected, doubt.to_string(), Vec::new(), None) };
    }
    if let Some((_, keeping)) = overruled(node).filter(|_| !matches!(node.want, Want::Go(_))) {
        return keep(Keeping::Overruled, format!("{} keeps it", world.rule(keeping).address), Vec::new(), None);
    }
    match node.want {
        Want::Stay(reason) => return by_its_rules(world, node, reason),
        Want::Spare if !reached => return by_its_rules(world, node, Keeping::Young),
        _ => {}
    }
    let mut held_by = holders(world, fates, index);
    if let Some(hold) = &node.hold {
        held_by.extend(hold.by.iter().cloned());
        return keep(hold.reason, hold.detail.clone(), held_by, None);
    }
    // What a ceiling came to but could not take is a root of the trace, so its holder has to be looked up.
    let passed_over =
        || world.holders(index).find(|(holder, _)| node.want == Want::Spare && fates[*holder] != Fate::Goes);
    let Some((holder, link)) = through(fates[index]).or_else(passed_over) else {
        let changed = world.selection.bound.as_ref().is_some_and(|bound| bound.shown.contains_key(&node.identity()));
        return match node.want {
            Want::Spare => by_its_rules(world, node, Keeping::Young),
            _ if changed => keep(Keeping::Unselected, "it changed since the plan".into(), Vec::new(), None),
            _ if world.selection.bound.is_some() && node.claims.iter().any(|claim| claim.selected) => {
                keep(Keeping::Unselected, "it was not in the plan".into(), Vec::new(), None)
            }
            _ => by_its_rules(world, node, Keeping::Unselected),
        };
    };
    let mut chain = std::iter::successors(Some(holder), |node| through(fates[*node]).map(|(holder, _)| holder));
    let root = &world.nodes[chain.by_ref().take(64).last().unwrap_or(holder)];
    let detail = relation(&world.nodes[holder], link);
    if let Fate::Unknown { .. } = fates[index] {
        let detail = root.doubt.as_ref().map_or(detail.clone(), |doubt| format!("{detail}: {doubt}"));
        let doubt = root.doubt.as_ref().map_or(Doubt::Unreadable, |doubt| doubt.doubt);
        return Decision::Unknown { doubt, evidence: Box::new(Evidence { detail, held_by, through: Some(holder) }) };
    }
    let root_reason = match (root.want, &root.hold) {
        (Want::Stay(reason), _) => reason,
        (_, Some(hold)) => hold.reason,
        (Want::Spare, _) => Keeping::Young,
        (Want::Go(_), _) => Keeping::Unselected,
    };
    let is_direct = through(fates[holder]).is_none_or(|(_, link)| link == Link::OwnedBy);
    let reason = match (link, root_reason) {
        (Link::Carries, Keeping::Unselected) => Keeping::Unselected,
        (Link::Carries, _) if !node.forced => return by_its_rules(world, node, Keeping::Young),
        (Link::Keeps, _) => Keeping::Live,
        (Link::Inside | Link::OwnedBy, Keeping::Protected) => Keeping::Protected,
        (Link::OwnedBy, Keeping::Live) if is_direct => Keeping::Live,
        (Link::OwnedBy, Keeping::Young | Keeping::Floor | Keeping::Off) if is_direct => Keeping::Overruled,
        // What is only owned shares its record's reason.
        (Link::Owns, reason) if is_direct && node.matches().next().is_none() => reason,
        _ => Keeping::InUse,
    };
    keep(reason, detail, held_by, Some(holder))
}

fn by_its_rules(world: &World, node: &Node, reason: Keeping) -> Decision {
    let floor =
        node.claims.iter().find_map(|claim| if let Verdict::Floor(floor) = claim.verdict { Some(floor) } else { None });
    let detail = match reason {
        Keeping::Live => node.life().map(str::to_owned),
        Keeping::Floor => floor.map(|floor| floor.key().to_owned()),
        Keeping::Young if node.has_role(Role::Trashed) => node
            .claims
            .first()
            .and_then(|claim| world.rule(claim).quarantine)
            .map(|span| format!("in quarantine for {}", show_duration(span))),
        Keeping::Young if node.claims.iter().all(|claim| claim.verdict == Verdict::Under { evictable: false }) => Some(
            format!("a ceiling takes nothing under {} old, unless min_age says so", show_duration(CEILING_MIN_AGE)),
        ),
        Keeping::Young if node.claims.iter().all(|claim| matches!(claim.verdict, Verdict::Under { .. })) => {
            Some("no ceiling takes it".into())
        }
        _ => None,
    };
    let falls_due = |claim: &Claim| {
        let rule = world.rule(claim);
        let span = match (claim.role, world.selection.retention(rule)?) {
            (Role::Trashed, _) => rule.quarantine?,
            (_, Retention::After(span)) => span.max(rule.min_age.unwrap_or(span)),
            (_, Retention::Immediate) => rule.min_age?,
            (_, Retention::Off) => return None,
        };
        Some(claim.since?.plus(span))
    };
    Decision::Keep {
        reason,
        evidence: detail.map(|detail| Box::new(Evidence { detail, ..Evidence::default() })),
        due: node.claims.iter().filter_map(falls_due).max().filter(|_| reason == Keeping::Young),
    }
}
