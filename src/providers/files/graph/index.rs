//! The paths of one graph, and finding them by path.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use super::sites::Site;
use super::surplus::Start;
use crate::model::{
    Asked, HashMap, Kind, NodeId, Pending, Reading, Text, Time, Unknown, at_or_below, below,
    folders_above, path_order,
};
use crate::plan::{Claim, Graph, Role};
use crate::providers::draft::View;
use crate::providers::files::keys::{FILE, FOLDER, Settings};
use crate::providers::files::readings::{
    Aside, Entry, Host, Keep, TimeField, TrashLabel, Tree, Trimmed, ask,
};
use crate::providers::files::uses::Uses;

pub struct Nodes<'a> {
    pub(super) settings: &'a Settings,
    pub(super) index: PathIndex<'a>,
    pub(super) sites: Vec<Site<'a>>,
    /// The label of each folder in a trash.
    pub(super) labels: HashMap<&'a Text, &'a TrashLabel>,
    /// The folders that an apply has to put back before it plans.
    pub abandoned: Vec<Aside>,
    pub(super) mounts: BTreeMap<Text, Vec<NodeId>>,
    /// Why a `worktrees` rule may have more worktrees than were found.
    pub(super) unread_repository: Option<Unknown>,
    /// `None` if the graph has no path.
    pub(super) surroundings: Option<HostUse<'a>>,
    /// By node: the folders that earlier stages of this planning have had walked.
    pub(super) trees: RefCell<Vec<Option<&'a Tree>>>,
    /// Shared by the walks that have nothing to keep, which are most.
    pub(super) keep_nothing: Arc<Keep>,
    /// For each folder that holds a resource.
    pub(super) markers: RefCell<HashMap<&'a [u8], NearestMarker>>,
    pub(super) restored: OnceCell<Asked<HashMap<&'a Text, Time>>>,
    pub(super) trimmed: OnceCell<Result<HashMap<&'a Text, &'a Trimmed>, Pending>>,
    pub(super) shared: super::made::Shared<'a>,
    /// These share their entry with their log.
    pub(super) log_starts: HashMap<NodeId, Start>,
}

/// The nearest keep marker in or above some folder.
pub type NearestMarker = Asked<Option<Text>>;

/// What is known of this host that may hold any path.
pub struct HostUse<'a> {
    pub host: Reading<&'a Host>,
    pub uses: Reading<Uses>,
    /// Whether the plan may stop a process or a container.
    pub may_stop_something: bool,
}

/// The entries of consecutive nodes.
pub struct PathIndex<'a> {
    first: usize,
    entries: Vec<&'a Entry>,
    /// How many of them are sorted by path, and can be found by it. The starts of logs and emptied folders follow those.
    sorted: usize,
}

pub fn kind_of(entry: &Entry) -> Kind {
    if entry.is_folder() { FOLDER } else { FILE }
}

impl<'a> PathIndex<'a> {
    /// `entries` is sorted by path, and its first belongs to the node `first`.
    pub fn new(first: NodeId, entries: Vec<&'a Entry>) -> Self {
        Self {
            first: first.index(),
            sorted: entries.len(),
            entries,
        }
    }

    /// Adds the entry of the next node, which lookups by path will not find.
    pub fn append(&mut self, entry: &'a Entry) {
        self.entries.push(entry);
    }

    pub fn get(&self, node: NodeId) -> Option<&'a Entry> {
        self.entries
            .get(node.index().checked_sub(self.first)?)
            .copied()
    }

    pub fn all(&self) -> impl Iterator<Item = NodeId> + use<> {
        (self.first..self.first + self.sorted).map(NodeId::at)
    }

    pub fn at(&self, path: &[u8]) -> Option<NodeId> {
        let found =
            self.entries[..self.sorted].binary_search_by(|entry| path_order(&entry.path, path));
        found
            .into_iter()
            .next()
            .map(|place| NodeId::at(self.first + place))
    }

    /// The nearest path at or above `path`.
    pub fn enclosing(&self, path: &[u8]) -> Option<NodeId> {
        std::iter::once(path)
            .chain(folders_above(path))
            .find_map(|path| self.at(path))
    }

    /// The paths strictly below `folder`.
    pub fn below(&self, folder: &[u8]) -> impl Iterator<Item = NodeId> + use<> {
        let sorted = &self.entries[..self.sorted];
        let start = sorted.partition_point(|entry| path_order(&entry.path, folder).is_le());
        let length = sorted[start..].partition_point(|entry| below(&entry.path, folder).is_some());
        (self.first + start..self.first + start + length).map(NodeId::at)
    }
}

impl<'a> Nodes<'a> {
    pub(super) fn entry(&self, node: NodeId) -> &'a Entry {
        self.index.get(node).expect("the node is a path")
    }

    pub(super) fn site(&self, claim: &Claim) -> &Site<'a> {
        &self.sites[claim.origin as usize]
    }

    /// The nearest resource whose deletion would delete `path`.
    pub fn enclosing(&self, path: &[u8]) -> Option<NodeId> {
        self.index.enclosing(path)
    }

    /// The git repositories at or in a folder.
    pub fn repositories(&self, view: View<'_, 'a>, node: NodeId) -> Asked<&'a [Text]> {
        if self.entry(node).is_folder() {
            Ok(&self.walk(view, node, None)?.repositories)
        } else {
            Ok(&[])
        }
    }

    /// Whether a use of `folder` can keep the path `node` below it. That is so only inside a rule's
    /// fixed folder, or a monitor that mounts `/` would keep everything. For what the catalogue
    /// has found, it is so inside its project.
    pub(super) fn is_held_from(&self, graph: &Graph, node: NodeId, folder: &[u8]) -> bool {
        graph.claims_on(node).any(|(_, claim)| {
            let scope = self.settings.rules.get(&claim.rule);
            matches!(claim.role, Role::Match | Role::Owned)
                && scope.is_none_or(|scope| scope.is_held_from_above)
                && match self.made(claim) {
                    Some((made, _)) => {
                        at_or_below(folder, made.project.as_ref().unwrap_or(&made.entry.path))
                    }
                    None => below(folder, &self.site(claim).folder).is_some(),
                }
        })
    }

    /// The folders above `node` whose use can keep it, nearest first.
    pub(super) fn holding_folders(
        &self,
        graph: &Graph,
        node: NodeId,
    ) -> impl Iterator<Item = &'a [u8]> {
        folders_above(&self.entry(node).path)
            .take_while(move |folder| self.is_held_from(graph, node, folder))
    }

    /// Walks a folder. With `until`, the walk may end at the first entry that is newer.
    pub(super) fn walk(
        &self,
        view: View<'_, 'a>,
        node: NodeId,
        until: Option<(TimeField, Time)>,
    ) -> Asked<&'a Tree> {
        if let Some(tree) = self
            .walked(node)
            .filter(|tree| !tree.cut_short || until.is_some())
        {
            return Ok(tree);
        }
        let path = &self.entry(node).path;
        let mut keep = Keep::default();
        for (_, claim) in view.graph.claims_on(node) {
            let site = self.site(claim);
            keep.protect.extend(site.protect.reaching_into(path));
            keep.protect_folders
                .extend(site.protect_folders.reaching_into(path));
            keep.protect_files
                .extend(site.protect_files.reaching_into(path));
            if claim.role == Role::Match {
                keep.exclude
                    .extend(self.site(claim).exclude.reaching_into(path));
            }
        }
        for globs in [
            &mut keep.protect,
            &mut keep.protect_folders,
            &mut keep.protect_files,
            &mut keep.exclude,
        ] {
            globs.sort();
            globs.dedup();
        }
        let whole = ask::Tree {
            path: path.clone(),
            keep: if keep == *self.keep_nothing {
                self.keep_nothing.clone()
            } else {
                Arc::new(keep)
            },
            until: None,
        };
        let tree = view
            .context
            .asker
            .ask_or(whole.clone(), ask::Tree { until, ..whole })?;
        let mut trees = self.trees.borrow_mut();
        if trees.len() <= node.index() {
            trees.resize(node.index() + 1, None);
        }
        trees[node.index()] = Some(tree);
        Ok(tree)
    }

    pub(super) fn walked(&self, node: NodeId) -> Option<&'a Tree> {
        *self.trees.borrow().get(node.index())?
    }
}
