//! A plan: the decision for each resource with its evidence, and the graph that orders the
//! deletions.

use std::sync::Arc;

use serde::Serialize;

use super::{
    Cause, Ceiling, CeilingKey, Decision, Disk, Edge, Evidence, Identity, Keeping, Kind, Link,
    Removal, Spent, Text, Time, Units, Version, Warning,
};

/// An index into [`Plan::rules`], and into the policy's rules.
pub type RuleId = u32;

#[derive(Debug, Default)]
pub struct Plan {
    pub at: Time,
    pub rules: Vec<RuleSummary>,
    /// In a stable order. Includes what no rule matches but may hold something.
    pub resources: Vec<Resource>,
    /// Sorted by their ends.
    pub edges: Vec<Edge>,
    /// The groups that have both a floor and a deletion.
    pub floors: Vec<FloorGroup>,
    /// What has a `due_for`, and would go but for that or a limit.
    pub found_due: Vec<usize>,
    pub tallies: super::Tallies,
    /// What has changed since the last apply saved it.
    pub sighted: Vec<super::Sighted>,
    /// By the index of the resource. Only a plan for `why`, or one that overrules them, has them.
    pub leases: super::HashMap<usize, Vec<Arc<super::Lease>>>,
    /// Of the values that the policy's variables had.
    pub variables_digest: String,
    pub units: Units,
    /// One for each resource, if the plan is to be compared with another policy's.
    pub exposures: Vec<super::Exposure>,
    pub ceilings: Vec<Ceiling>,
    pub disks: Vec<Disk>,
    /// With this plan's deletions.
    pub spent: Spent,
    /// A rule deletes nothing because it is over a limit of its own.
    pub has_stopped_rule: bool,
    pub warnings: Vec<Warning>,
    /// Why the whole plan is refused.
    pub refusal: Option<String>,
    /// It was made with `--ignore-limits`, by which a person vouches for what lapse would doubt.
    pub ignores_limits: bool,
    pub grounds: Grounds,
}

/// What was found out about a plan's resources, apart from any decision. The verifier goes by this.
#[derive(Clone, Debug, Default)]
pub struct Grounds {
    pub gaps: Arc<super::sources::Gaps>,
    /// For each resource: it was inspected, its conditions were asked, and neither gave a hold or a
    /// doubt.
    pub is_clear: Vec<bool>,
    /// What a readable record owns, and lapse's own leftovers and trash.
    pub owned: super::HashSet<usize>,
}

/// Some resources go only while others stay. Each is an index into [`Plan::resources`].
#[derive(Debug)]
pub struct FloorGroup {
    /// What the floors have picked, young or not.
    pub picked: Vec<usize>,
    pub going: Vec<usize>,
}

#[derive(Debug)]
pub struct RuleSummary {
    pub address: String,
    /// The kind that it matches.
    pub kind: Kind,
    /// Its retention, floors and ceilings, in words.
    pub terms: String,
    /// The ceilings that it has.
    pub ceilings: Vec<CeilingKey>,
    /// Its pattern, store or engine could not be read, or not all of it.
    pub unread: bool,
    pub is_selected: bool,
    pub has_due_for: bool,
    /// These three are `None` where not measured.
    pub matched: Option<usize>,
    pub due: Option<usize>,
    pub bytes: Option<u64>,
}

#[derive(Debug)]
pub struct Resource {
    pub subject: super::Subject,
    /// Empty for what is outside the policy. For a deletion, those that find it due come first.
    pub rules: Arc<Vec<RuleId>>,
    pub decision: Decision,
    /// When its age counts from.
    pub since: Option<Time>,
    /// For a deletion, what it frees once the steps before it are done.
    pub bytes: Option<u64>,
    /// Neighbours often have the same, and then share them.
    pub notes: Option<Arc<super::Notes>>,
}

/// The index of a resource, that of its holder, and so on to the root cause.
pub fn chain(resources: &[Resource], index: usize) -> Vec<usize> {
    let mut seen = super::HashSet::default();
    std::iter::successors(Some(index), |index| {
        resources[*index].decision.evidence()?.through
    })
    .take_while(|index| seen.insert(*index))
    .collect()
}

/// The totals of a plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    /// How many resources go.
    pub delete: usize,
    /// How many stay for a known reason.
    pub keep: usize,
    /// How many stay because lapse could not tell whether they may go.
    pub unknown: usize,
    /// What the deletions free, as far as it was measured. A move to the trash frees nothing.
    pub bytes: u64,
}

impl Resource {
    /// Something that another plan would have deleted, and that this one does not have.
    pub fn left_out(name: Text, identity: Identity, detail: &str) -> Self {
        let evidence = Some(Box::new(Evidence {
            detail: detail.into(),
            ..Evidence::default()
        }));
        let decision = Decision::Keep {
            reason: Keeping::Unselected,
            evidence,
            due: None,
        };
        Self {
            subject: super::Subject::new(name, identity, Version::None),
            rules: Arc::default(),
            decision,
            since: None,
            bytes: None,
            notes: None,
        }
    }

    pub fn kind(&self) -> Kind {
        self.subject.kind()
    }

    pub fn name(&self) -> &Text {
        self.subject.name()
    }

    pub fn identity(&self) -> Identity {
        self.subject.identity()
    }

    pub fn version(&self) -> Version {
        self.subject.version()
    }

    pub fn place(&self) -> Option<&Text> {
        self.notes.as_ref()?.place.as_ref()
    }

    pub fn is_in_trash(&self) -> bool {
        self.notes
            .as_ref()
            .is_some_and(|notes| notes.origin.is_some())
    }

    pub fn is_listed(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn goes(&self) -> bool {
        matches!(self.decision, Decision::Delete { .. })
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.decision, Decision::Unknown { .. })
    }

    pub fn is_young(&self) -> bool {
        matches!(
            self.decision,
            Decision::Keep {
                reason: Keeping::Young,
                ..
            }
        )
    }

    pub fn doubt(&self) -> Option<super::Doubt> {
        if let Decision::Unknown { doubt, .. } = self.decision {
            Some(doubt)
        } else {
            None
        }
    }

    /// Whether something holds it, as opposed to no rule wanting it gone.
    pub fn is_held(&self) -> bool {
        let Decision::Keep { reason, .. } = self.decision else {
            return false;
        };
        matches!(
            reason,
            Keeping::Live
                | Keeping::InUse
                | Keeping::Protected
                | Keeping::Overruled
                | Keeping::OverLimit
                | Keeping::Waiting
        )
    }

    pub fn cause(&self) -> Option<Cause> {
        match self.decision {
            Decision::Delete { cause, .. } => Some(cause),
            _ => None,
        }
    }

    pub fn step(&self) -> Option<u32> {
        match self.decision {
            Decision::Delete { step, .. } => Some(step),
            _ => None,
        }
    }

    pub fn removal(&self) -> Option<&Removal> {
        match &self.decision {
            Decision::Delete { removal, .. } => removal.as_deref(),
            _ => None,
        }
    }

    pub fn is_forced(&self) -> bool {
        self.removal().is_some_and(|removal| removal.forced)
    }

    pub fn is_deleted_with_parent(&self) -> bool {
        self.removal().is_some_and(|removal| removal.with_parent)
    }

    pub fn is_quarantined(&self) -> bool {
        self.removal()
            .is_some_and(|removal| removal.quarantine.is_some())
    }

    /// What its deletion gives back to the disk.
    pub fn frees(&self) -> u64 {
        self.bytes
            .filter(|_| self.goes() && !self.is_quarantined())
            .unwrap_or(0)
    }
}

impl Plan {
    /// The plan of a host of which nothing could be read, since `source` could not.
    pub fn of_unread(source: Text, cause: &super::Unknown, at: Time) -> Self {
        let identity = Identity {
            kind: super::SOURCE,
            endpoint: None,
            alias: Text::default(),
            serial: super::Serial::Text(source.clone()),
        };
        let evidence = Box::new(Evidence {
            detail: cause.to_string(),
            ..Evidence::default()
        });
        let resource = Resource {
            rules: vec![0].into(),
            decision: Decision::Unknown {
                doubt: cause.doubt,
                evidence,
            },
            ..Resource::left_out(source, identity, "")
        };
        let rule = RuleSummary {
            address: "snapshots".into(),
            kind: super::SOURCE,
            terms: String::new(),
            ceilings: Vec::new(),
            unread: true,
            is_selected: true,
            has_due_for: false,
            matched: None,
            due: None,
            bytes: None,
        };
        Self {
            at,
            rules: vec![rule],
            resources: vec![resource],
            ..Self::default()
        }
    }

    /// What stands for resources of this kind that the plan may lack, since it could not be read.
    pub fn sources_of(&self, kind: Kind) -> impl Iterator<Item = &Resource> {
        let is_for_it = move |rule: &RuleId| self.rules[*rule as usize].kind == kind;
        let is_such = move |it: &&Resource| {
            it.kind() == super::SOURCE && it.is_unknown() && it.rules.iter().any(is_for_it)
        };
        self.resources.iter().filter(is_such)
    }

    /// The resources that the policy matches, with their indices.
    pub fn listed(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.resources
            .iter()
            .enumerate()
            .filter(|(_, resource)| resource.is_listed())
    }

    pub fn deletions(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.resources
            .iter()
            .enumerate()
            .filter(|(_, resource)| resource.goes())
    }

    /// One edge for each deletion that has to wait for another.
    pub fn order(&self) -> impl Iterator<Item = &Edge> {
        self.edges
            .chunk_by(|a, b| (a.from, a.to) == (b.from, b.to))
            .filter_map(|pair| pair.iter().find(|edge| edge.orders))
    }

    /// The resources directly inside `parent` that have no removal of their own.
    pub fn deleted_with(&self, parent: usize) -> impl Iterator<Item = usize> {
        let first = self.edges.partition_point(|edge| edge.from < parent);
        let from_parent = self.edges[first..]
            .iter()
            .take_while(move |edge| edge.from == parent);
        let contents = from_parent
            .filter(|edge| edge.link == Link::Carries)
            .map(|edge| edge.to);
        contents.filter(|content| self.resources[*content].is_deleted_with_parent())
    }

    /// Whether it has judged everything, and deletes all that its rules want.
    pub fn is_complete(&self) -> bool {
        !self.has_stopped_rule && !self.listed().any(|(_, resource)| resource.is_unknown())
    }

    pub fn address(&self, rule: RuleId) -> &str {
        &self.rules[rule as usize].address
    }

    pub fn summary(&self) -> Summary {
        self.listed()
            .fold(Summary::default(), |mut summary, (_, resource)| {
                match resource.decision {
                    Decision::Delete { .. } => summary.delete += 1,
                    Decision::Keep { .. } => summary.keep += 1,
                    Decision::Unknown { .. } => summary.unknown += 1,
                }
                summary.bytes = summary.bytes.saturating_add(resource.frees());
                summary
            })
    }
}
