//! How resources hold each other, and which goes first.

/// A link between two resources of a plan, by their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub link: Link,
    /// Both are deleted, and `from` has to be first.
    pub orders: bool,
}

/// All that the planner needs to know of a link from A to B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// While A stays, B stays. If both go, A goes first.
    Holds,
    /// If both go, A goes first. A holds nothing.
    GoesBefore,
    /// As [`Self::Holds`], and deleting B would delete A.
    IsInside,
    /// While A stays, B stays, and a link back from B says the same of A. That link gives the
    /// order, if there is one.
    GoesTogether,
}

/// A relation, with what it means to a person. Each reads from A to B: A is `Inside` B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Link {
    /// A needs B in some way that is particular to A's kind.
    Needs(&'static Need),
    Inside,
    /// B has a `keep_if` that names A.
    Keeps,
    /// A is a record, and B one of its things.
    Owns,
    /// The link back from [`Self::Owns`].
    PartOf,
    /// B is inside A, and goes only because A does.
    Carries,
    /// B goes only if A does, since they are in one unit or count as one.
    Unit,
    Precedes,
}

/// One way in which a kind needs other resources, such as a container's bind mount.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Need {
    /// On an arrow of the graph: `mounts`.
    pub verb: &'static str,
    /// Said of what is needed, before the holder's name: `mounted by`.
    pub phrase: &'static str,
    pub firmness: Firmness,
    /// Deleting the holder edits what it needs, as removing an entry edits its store's file.
    pub edits_it: bool,
}

impl Need {
    /// One whose holder goes without editing what it needs.
    pub const fn new(verb: &'static str, phrase: &'static str, firmness: Firmness) -> Self {
        Self {
            verb,
            phrase,
            firmness,
            edits_it: false,
        }
    }
}

/// How much the order of a link matters. A cycle is cut at its weakest links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Firmness {
    /// Only the policy asks for this order.
    Preferred,
    /// The other order works, but may disturb something that is about to go.
    Prudent,
    /// The system refuses the other order.
    Required,
}

impl Link {
    pub fn relation(self) -> Relation {
        match self {
            Self::Needs(_) | Self::Keeps | Self::PartOf => Relation::Holds,
            Self::Inside => Relation::IsInside,
            Self::Owns | Self::Carries | Self::Unit => Relation::GoesTogether,
            Self::Precedes => Relation::GoesBefore,
        }
    }

    pub fn holds(self) -> bool {
        self.relation() != Relation::GoesBefore
    }

    pub fn goes_before(self) -> bool {
        self.relation() != Relation::GoesTogether
    }

    pub fn firmness(self) -> Firmness {
        match self {
            Self::Needs(need) => need.firmness,
            Self::Keeps => Firmness::Preferred,
            Self::Precedes => Firmness::Prudent,
            Self::Inside | Self::Owns | Self::PartOf | Self::Carries | Self::Unit => {
                Firmness::Required
            }
        }
    }

    /// Why B stays, given the words for A: `mounted by container web`.
    pub fn describe(self, holder: &str) -> String {
        match self {
            Self::Needs(need) => format!("{} {holder}", need.phrase),
            Self::Inside => format!("it contains {holder}"),
            Self::Keeps => format!("{holder} stays"),
            Self::Owns => format!("owned by {holder}"),
            Self::PartOf => format!("it owns {holder}"),
            Self::Carries => format!("it would go with {holder}"),
            Self::Unit => format!("it goes only with {holder}"),
            Self::Precedes => format!("it waits for {holder}"),
        }
    }
}
