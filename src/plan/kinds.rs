//! All that the planner can ask about a resource.

use super::findings::Findings;
use super::graph::Claim;
use super::selection::Name;
use crate::model::{
    Answered, Asked, FileId, NodeId, Pending, Pool, Reading, RuleId, Text, Time, Unknown,
    all_answered,
};
use crate::policy::{Condition, Pattern, Values};

/// Each method is pure: it looks its answer up in readings that were taken earlier. Where one is
/// missing, it notes the question and says that it is pending.
pub trait Kinds {
    fn subject(&self, node: NodeId) -> crate::model::Subject;

    /// How well a name from the command line fits the resource, if it does.
    fn fit(&self, node: NodeId, name: &Name) -> Option<Fit>;

    /// What a lease may call it, besides its name.
    fn aliases(&self, node: NodeId) -> Vec<crate::model::Alias>;

    fn leases(&self) -> Asked<&[std::sync::Arc<crate::model::Lease>]>;

    /// What earlier applies have counted, by a digest of the reading. `None` where no sudden drop is doubted,
    /// as in a policy's test.
    fn tallies(&self) -> Asked<Option<std::collections::BTreeMap<Text, crate::model::Tally>>>;

    /// Which list the condition looks the resource up in, if the rule's resources do not all have the same.
    fn own_list(&self, claim: &Claim, condition: &Condition) -> Option<Text>;

    /// Whether something that is no resource has this name.
    fn is_there(&self, name: &Name) -> Asked<bool>;

    /// Whether a name pattern of `[guard] protect` matches the resource.
    fn is_named_by(&self, node: NodeId, pattern: &Pattern) -> bool;

    /// The resource's placeholders, as the claim's rule sees them.
    fn placeholders(&self, claim: &Claim) -> Box<dyn Values + '_>;

    /// When the resource's age counts from, for the claim's rule.
    fn age(&self, claim: &Claim, request: AgeRequest) -> Asked<Time>;

    /// When the resource came to be where it is, if that is after `since`, the time of its own, and
    /// its rule counts from then.
    fn arrival(&self, claim: &Claim, since: Time) -> Asked<Option<Time>>;

    /// Whether its age counts from `since` only because it came back from the trash then.
    fn is_restored(&self, node: NodeId, since: Time) -> bool;

    /// Whether it has no content of its own, as a dump that failed has none.
    fn is_empty(&self, node: NodeId) -> Asked<bool>;

    /// How floors and `max_count` count the resource. `stated` is the time that its rule's `since`
    /// template gives.
    fn counted(&self, node: NodeId, stated: Option<Time>) -> Counted;

    /// Notes what holds the resource with no configuration. It is asked only about what might
    /// otherwise go.
    fn inspect(&self, node: NodeId, findings: &mut Findings) -> Result<(), Pending>;

    fn size(&self, node: NodeId, measure: Measure, effort: Effort) -> Result<Size, Pending>;

    /// The storage that deleting the resource frees space in; `None` if it takes none.
    fn pool(&self, node: NodeId) -> Asked<Option<Pool>>;

    /// The storage that the rule's resources are in, or would be in if it had any.
    fn pools(&self, rule: RuleId) -> Result<Vec<Reading<Pool>>, Pending>;

    /// Since when every apply has found that the resource should go; `None` if the last did not.
    fn due_since(&self, node: NodeId) -> Asked<Option<Time>>;

    /// Where the claim's rule would move the resource to, if that rule quarantines.
    fn trash(&self, claim: &Claim) -> Option<Trash>;

    /// The answer to one condition of the claim's `keep_if`.
    fn condition(&self, claim: &Claim, condition: &Condition, asking: Asking) -> Asked<Said>;
}

/// From the best fit to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// The name, taken as a path, is the resource.
    Path,
    /// The name is one that the resource goes by, or its id.
    Name,
    /// The resource is in the trash, and had this path.
    Trashed,
    /// The name is the last part of the resource's path.
    LastPart,
    /// The name, taken as a path, lies inside the resource.
    Inside,
}

impl Fit {
    /// Whether the name means the resource itself, as it is now.
    pub fn is_the_resource(self) -> bool {
        matches!(self, Self::Path | Self::Name | Self::LastPart)
    }
}

#[derive(Clone, Copy)]
pub struct AgeRequest {
    /// The time that the rule's `since` template gives, which stands in for the resource's own.
    pub stated: Option<Time>,
    /// Any activity after this makes the resource young for all its rules, so a search may end at
    /// the first.
    pub young_after: Option<Time>,
}

pub enum Counted {
    Single,
    /// It counts as one with those of its group that have the same key.
    Alike(Text),
    /// As [`Self::Alike`], but it only accompanies the others, as a checksum does. It does not date
    /// them, and with none of them it takes no place from the rest of its group.
    Companion(Text),
    /// It takes no place from the rest of its group, and is counted with those that have these words.
    Apart(&'static str),
}

/// How much a size is worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Only what the readings at hand tell.
    None,
    /// It would be nice to show.
    Little,
    /// A decision or a figure depends on it.
    Full,
}

/// What a size counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The bytes that a deletion gives back.
    Freed,
    /// The bytes that count towards its rule's total, even if a cache would keep them.
    Taken,
    /// The inodes that a deletion gives back.
    Inodes,
}

/// How much a resource has of some [`Measure`], with all that is in it.
#[derive(Clone, Debug)]
pub enum Size {
    /// Its kind takes no space.
    NotApplicable,
    NotMeasured,
    Unknown(Box<Unknown>),
    /// What nothing else shares.
    Exclusive(u64),
    Shared(Box<SharedSize>),
}

#[derive(Clone, Debug)]
pub struct SharedSize {
    pub exclusive: u64,
    pub shares: Vec<Share>,
}

/// What comes free only when the last of its users goes, as a hard-linked file does.
#[derive(Clone, Debug)]
pub struct Share {
    pub extent: Extent,
    pub amount: u64,
    /// How many of the users are this resource, or in it.
    pub users_here: u32,
    pub users: u32,
}

/// Names shared bytes, so that two resources can be seen to share them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Inode(FileId),
    Named(Text),
}

pub struct Trash {
    /// The folder that the trash is in.
    pub folder: Text,
    /// The nearest resource whose deletion would delete the trash.
    pub inside: Option<NodeId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    /// Answer from the readings at hand, and note no question.
    IfAtHand,
    Now,
}

/// A condition's answer.
#[derive(Debug)]
pub enum Said {
    /// With the evidence.
    Yes(String),
    /// No, provided that all of these hold.
    No(Vec<Proviso>),
}

impl Said {
    /// Whether it is no, whatever becomes of other resources.
    pub fn is_plain_no(&self) -> bool {
        matches!(self, Self::No(provisos) if provisos.is_empty())
    }
}

/// What has to become of another resource for a condition's no to be true.
#[derive(Clone, Debug)]
pub struct Proviso {
    pub other: NodeId,
    pub has_to: HasTo,
    /// For yes, should it turn out otherwise.
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HasTo {
    /// As a marker file has to, if its absence is to be believed.
    Go,
    /// As the only other copy of a commit has to.
    Stay,
    /// As [`Self::Stay`], but its own rule asks the same question before it deletes. So it is enough
    /// that it outlasts this plan, and it can be held for that long.
    Wait,
}

impl Size {
    pub fn new(exclusive: u64, shares: Vec<Share>) -> Self {
        if shares.is_empty() {
            Self::Exclusive(exclusive)
        } else {
            Self::Shared(Box::new(SharedSize { exclusive, shares }))
        }
    }

    /// The same size in another unit.
    pub fn converted(&self, convert: impl Fn(u64) -> u64) -> Self {
        let Some(exclusive) = self.exclusive() else {
            return self.clone();
        };
        let share = |share: &Share| Share {
            amount: convert(share.amount),
            ..share.clone()
        };
        Self::new(
            convert(exclusive),
            self.shares().iter().map(share).collect(),
        )
    }

    /// What is its alone, if that is known.
    pub fn exclusive(&self) -> Option<u64> {
        match self {
            Self::Exclusive(bytes) => Some(*bytes),
            Self::Shared(shared) => Some(shared.exclusive),
            Self::NotApplicable | Self::NotMeasured | Self::Unknown(_) => None,
        }
    }

    pub fn shares(&self) -> &[Share] {
        if let Self::Shared(shared) = self {
            &shared.shares
        } else {
            &[]
        }
    }

    /// Whether deleting it frees nothing unless others go too, as with one of an image's two tags.
    pub fn is_only_shared(&self) -> bool {
        self.exclusive() == Some(0) && !self.shares().is_empty()
    }

    /// Whether it takes space, but nobody knows how much.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::NotMeasured | Self::Unknown(_))
    }
}

impl From<Reading<Size>> for Size {
    fn from(reading: Reading<Size>) -> Self {
        match reading {
            Reading::Known(size) => size,
            Reading::Unknown(cause) => Self::Unknown(Box::new(cause)),
        }
    }
}

impl Said {
    pub const NO: Self = Self::No(Vec::new());

    pub fn yes_if(is_so: bool, evidence: impl FnOnce() -> String) -> Self {
        if is_so {
            Self::Yes(evidence())
        } else {
            Self::NO
        }
    }

    /// Joins several answers: one yes beats any unknown, and one unknown beats any no.
    pub fn any(answers: impl IntoIterator<Item = Asked<Self>>) -> Asked<Self> {
        let answers: Vec<_> = all_answered(answers.into_iter().map(Answered::answered))?;
        let mut unless = Vec::new();
        let mut doubt = None;
        for answer in answers {
            match answer {
                Reading::Known(yes @ Self::Yes(_)) => return Ok(yes),
                Reading::Known(Self::No(more)) => unless.extend(more),
                Reading::Unknown(cause) => doubt = doubt.or(Some(cause)),
            }
        }
        doubt.map_or(Ok(Self::No(unless)), |cause| Err(cause.into()))
    }
}
