//! What a change of policy does to each resource of one host.

use crate::model::{
    Decision, Doubt, Evidence, Exposure, HashMap, Identity, Kind, Plan, Resource, Shield,
    folders_above,
};

/// One resource, under the other policy and now.
#[derive(Clone, Default)]
pub struct Compared {
    /// Its action under the other policy, if that matches it.
    pub was: Option<&'static str>,
    pub change: Option<Change>,
    /// Why this policy could delete it, where the other never could.
    pub risk: Option<String>,
}

/// How a change of policy changes a resource's action.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Deleted,
    /// It does not go now, but has a [`Compared::risk`].
    AtRisk,
    Unknown,
    /// One of the two policies could not be judged on it.
    CannotTell,
    Kept,
}

impl Change {
    /// In the order that a reviewer should read them.
    pub const ALL: [Self; 5] = [
        Self::Deleted,
        Self::AtRisk,
        Self::Unknown,
        Self::CannotTell,
        Self::Kept,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::Deleted => "Newly deleted",
            Self::AtRisk => "Newly at risk",
            Self::Unknown => "Newly due, but could not be checked",
            Self::CannotTell => "Cannot tell",
            Self::Kept => "Newly kept",
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Deleted => "newly-deleted",
            Self::AtRisk => "newly-at-risk",
            Self::Unknown => "newly-unknown",
            Self::CannotTell => "cannot-tell",
            Self::Kept => "newly-kept",
        }
    }
}

/// For each kind, the doubt of a source that may hide some of it from a plan.
struct Blindness<'p> {
    plan: &'p Plan,
    by_kind: HashMap<Kind, Option<Doubt>>,
}

impl<'p> Blindness<'p> {
    fn of(plan: &'p Plan) -> Self {
        Self {
            plan,
            by_kind: HashMap::default(),
        }
    }

    fn to(&mut self, kind: Kind) -> Option<Doubt> {
        *self
            .by_kind
            .entry(kind)
            .or_insert_with(|| self.plan.sources_of(kind).find_map(Resource::doubt))
    }
}

/// One entry for each of the plan's resources. What only `other` matches, and would delete, is added to
/// the plan first.
pub fn compare(plan: &mut Plan, other: &Plan) -> Vec<Compared> {
    let before: HashMap<Identity, usize> = other
        .listed()
        .map(|(index, it)| (it.identity(), index))
        .collect();
    add_dropped(plan, other);
    let folders = other.listed().filter(|(_, it)| it.kind().is_path());
    let by_path: HashMap<&[u8], usize> =
        folders.map(|(index, it)| (&it.name()[..], index)).collect();
    let (mut was_blind, mut is_blind) = (Blindness::of(other), Blindness::of(plan));
    // A plan that the guard refused deleted nothing.
    let is_unblocked = other.refusal.is_some() && plan.refusal.is_none();
    let compared = |(index, now): (usize, &Resource)| {
        let own = before.get(&now.identity()).copied();
        let was = own.map(|index| &other.resources[index]);
        let old_doubt = was.map_or_else(
            || was_blind.to(now.kind()).filter(|_| now.is_listed()),
            Resource::doubt,
        );
        let new_doubt = if now.is_listed() {
            now.doubt()
        } else {
            is_blind.to(now.kind())
        };
        // What lay in a folder that could go could go with it.
        let around = || {
            folders_above(now.name())
                .find_map(|folder| by_path.get(folder).copied())
                .filter(|_| now.kind().is_path())
        };
        let exposure = |index: usize| {
            other
                .exposures
                .get(index)
                .filter(|it| !matches!(it.shield, Shield::Unmatched))
        };
        let old = own
            .and_then(exposure)
            .or_else(|| around().and_then(exposure));
        let is_old_covered = old_doubt != Some(Doubt::Uncovered);
        let risk = plan.exposures.get(index).and_then(|new| risk(old, new));
        let may_be_at_risk = old
            .zip(plan.exposures.get(index))
            .is_some_and(|(old, new)| hides_a_risk(&old.shield, &new.shield));
        let change = match (was.is_some_and(Resource::goes) && !is_unblocked, now.goes()) {
            (true, true) => None,
            (true, false) if new_doubt.is_some() => Some(Change::CannotTell),
            (true, false) => Some(Change::Kept),
            (false, _) if !is_old_covered && (now.goes() || risk.is_some()) => {
                Some(Change::CannotTell)
            }
            (false, true) => Some(Change::Deleted),
            (false, false) if now.is_unknown() && was.is_none_or(|was| !was.is_unknown()) => {
                Some(if new_doubt == Some(Doubt::Uncovered) {
                    Change::CannotTell
                } else {
                    Change::Unknown
                })
            }
            (false, false) if may_be_at_risk => Some(Change::CannotTell),
            (false, false) => risk.as_ref().map(|_| Change::AtRisk),
        };
        Compared {
            was: was.map(|was| was.decision.action()),
            change,
            risk: risk.filter(|_| is_old_covered),
        }
    };
    plan.resources.iter().enumerate().map(compared).collect()
}

fn add_dropped(plan: &mut Plan, other: &Plan) {
    let now: crate::model::HashSet<Identity> =
        plan.resources.iter().map(Resource::identity).collect();
    let mut blindness = Blindness::of(plan);
    let left_out = |(_, was): (usize, &Resource)| {
        let mut resource = Resource::left_out(
            was.name().clone(),
            was.identity(),
            "no rule matches it any more",
        );
        if let Some(doubt) = blindness.to(was.kind()) {
            let detail = "no rule that could be read matches it".into();
            resource.decision = Decision::Unknown {
                doubt,
                evidence: Box::new(Evidence {
                    detail,
                    ..Evidence::default()
                }),
            };
        }
        resource
    };
    let dropped: Vec<Resource> = other
        .deletions()
        .filter(|(_, was)| !now.contains(&was.identity()))
        .map(left_out)
        .collect();
    plan.resources.extend(dropped);
}

/// Whether the snapshot lacks the one answer that would tell if a shield has been lost.
fn hides_a_risk(old: &Shield, new: &Shield) -> bool {
    matches!(
        (old, new),
        (Shield::Doubtful(Doubt::Uncovered), Shield::None)
            | (Shield::Passing(_), Shield::Doubtful(Doubt::Uncovered))
    )
}

/// `old` is `None` if the other policy could not reach the resource at all.
fn risk(old: Option<&Exposure>, new: &Exposure) -> Option<String> {
    if matches!(new.shield, Shield::Unmatched | Shield::Lasting(_)) {
        return None;
    }
    let stopped = if new.is_stopped {
        ", and stopped while running"
    } else {
        ""
    };
    let Some(old) = old else {
        return Some(format!("newly matched{stopped}"));
    };
    match (&old.shield, &new.shield) {
        (Shield::Lasting(why), _) => Some(format!("no longer protected{stopped}; before, {why}")),
        _ if new.is_stopped && !old.is_stopped => Some("now stopped while running".into()),
        (Shield::Passing(why), Shield::None) => Some(format!("no longer held; before, {why}")),
        _ => None,
    }
}
