//! What other providers say about paths. They have their turns first, so it is kept until the paths
//! are known.

use std::collections::BTreeMap;

use crate::model::{HashMap, HashSet, NodeId, RuleId, Text};
use crate::providers::files::readings::Located;

#[derive(Default)]
pub struct Pointers<'a> {
    /// For each bind-mounted path, the resources that mount it.
    pub mounts: BTreeMap<Text, Vec<NodeId>>,

    /// Each resource that is kept in a file, and that file.
    pub stored_in: Vec<(NodeId, Text)>,
    /// Files that keep whatever they are in, each with why.
    pub protected: Vec<(Text, String)>,
    /// The resources whose deletion stops a process and its descendants, by that process's pid.
    pub stops_pid: HashMap<u32, NodeId>,
    /// The resources whose deletion stops all the processes of a container, by that container's id.
    pub stops_container: HashMap<&'a str, NodeId>,

    /// The folders that a rule's records own folders in, whatever those records say.
    pub homes: Vec<(RuleId, Text)>,
    pub(super) owned: Vec<Ownership<'a>>,
}

impl Pointers<'_> {
    /// The files that some rule has read as its store.
    pub fn store_files(&self) -> HashSet<&Text> {
        let read = self.stored_in.iter().map(|(_, file)| file);
        let foreign = self.protected.iter().map(|(file, _)| file);
        read.chain(foreign).collect()
    }
}

/// A path that a record owns.
pub struct Ownership<'a> {
    pub owner: NodeId,
    pub rule: RuleId,
    /// Whether a second look is about the owner.
    pub is_judged: bool,
    /// As the policy writes it.
    pub within: Text,
    pub located: &'a Located,
    /// For a folder, where an interrupted removal would have left it.
    pub leftovers_in: Option<Text>,
    /// With the links in `within` resolved.
    pub path: Text,
}
