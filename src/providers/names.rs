//! A directory of resources by name, so that `owns` and `keep_if` can name those of another provider.

use smallvec::SmallVec;

use crate::model::{Doubt, HashMap, Kind, NodeId, Text, Unknown};

/// Another spelling to try for a name that the directory does not have, such as `app:latest` for
/// `app`.
pub type Respell = fn(&Text) -> Option<Text>;

#[derive(Default)]
pub struct Names {
    nodes: HashMap<(Kind, Text), SmallVec<[NodeId; 2]>>,
    /// For each kind that a provider has listed, how to respell its names, or why it could not be
    /// listed.
    listings: HashMap<Kind, Result<Respell, Unknown>>,
}

impl Names {
    pub fn declare(&mut self, kind: Kind, listing: Result<Respell, Unknown>) {
        self.listings.insert(kind, listing);
    }

    pub fn add(&mut self, kind: Kind, name: Text, node: NodeId) {
        let nodes = self.nodes.entry((kind, name)).or_default();
        if !nodes.contains(&node) {
            nodes.push(node);
        }
    }

    /// The resources with exactly this name or id.
    pub fn exactly(&self, kind: Kind, name: impl Into<Text>) -> &[NodeId] {
        self.nodes
            .get(&(kind, name.into()))
            .map_or(&[], SmallVec::as_slice)
    }

    /// The resources that a person means by this name. Unknown if the kind was not listed: that is
    /// not "none".
    pub fn find(&self, kind: Kind, name: &Text) -> Result<&[NodeId], Unknown> {
        let not_listed =
            || Doubt::Unreadable.because(format_args!("no {} was listed", kind.word()));
        let respell = self.listings.get(&kind).ok_or_else(not_listed)?.clone()?;
        Ok(match self.exactly(kind, name.clone()) {
            [] => respell(name).map_or(&[], |other| self.exactly(kind, other)),
            found => found,
        })
    }
}
