//! How resources hold each other, and which goes first.

/// A relation between two resources, by their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub link: Link,
    /// Both are deleted, and `from` has to be first.
    pub orders: bool,
}

/// Every link holds, goes before, or both. A pair of `Owns` and `OwnedBy` goes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// A container and its image, network or volume, or another container.
    Uses,
    Mounts,
    /// A process that the plan may stop, or its container, and a path that it uses.
    Opens,
    /// An image or cache record and its parent.
    BuiltOn,
    /// A path and the folder above it.
    Inside,
    /// A record and its store file.
    StoredIn,
    /// What a `keep_if` names, and the resource that it keeps.
    Keeps,
    Owns,
    OwnedBy,
    /// A folder, and a path inside that goes only because the folder does.
    Carries,
    /// Holds nothing.
    Precedes,
}

impl Link {
    pub fn holds(self) -> bool {
        self != Self::Precedes
    }

    pub fn goes_before(self) -> bool {
        !matches!(self, Self::Owns | Self::Carries)
    }
}
