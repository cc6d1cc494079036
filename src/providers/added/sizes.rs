//! What deleting an item frees.
//!
//! An item's size includes all that follows it, so a ceiling knows what it gains by taking an index. What several
//! items have counts only with the last of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::nodes::{Node, Nodes};
use crate::model::{HashMap, HashSet, NodeId};
use crate::plan::{Extent, Share, Size};

/// How many items have each share, by its place and its id.
pub type Sharers<'a> = HashMap<(Arc<String>, &'a str), u32>;

impl Node<'_> {
    /// One that is in use may outlast all that it follows.
    fn has_a_size(&self) -> bool {
        self.leaders.is_empty() || self.first_use.is_some()
    }
}

impl<'a> Nodes<'a> {
    /// The shares of an item and of all that follows it. A follower's own bytes are a share too.
    fn shares(&self, first: NodeId) -> BTreeMap<&'a str, u64> {
        let (mut shares, mut to_visit, mut seen) =
            (BTreeMap::new(), vec![first], HashSet::default());
        while let Some(next) = to_visit.pop() {
            let Node {
                item, followers, ..
            } = &self.all[&next];
            shares.extend(item.shares.iter().map(|(id, bytes)| (&id[..], *bytes)));
            let own = item
                .bytes
                .filter(|bytes| *bytes > 0 && self.all[&next].is_a_follower());
            shares.extend(own.map(|bytes| (&item.id[..], bytes)));
            to_visit.extend(followers.iter().filter(|it| seen.insert(**it)));
        }
        shares
    }

    fn count_sharers(&self) -> Sharers<'a> {
        let mut sharers = Sharers::default();
        for (number, node) in self.all.iter().filter(|(_, it)| it.has_a_size()) {
            for id in self.shares(*number).into_keys() {
                *sharers
                    .entry((self.shelves[node.shelf].place.clone(), id))
                    .or_default() += 1;
            }
        }
        sharers
    }

    pub(super) fn size(&self, number: NodeId) -> Size {
        let node = &self.all[&number];
        let Some(own) = node.item.bytes.filter(|_| node.has_a_size()) else {
            return Size::NotApplicable;
        };
        let place = &self.shelves[node.shelf].place;
        let (mut exclusive, mut shares) = (if node.is_a_follower() { 0 } else { own }, Vec::new());
        for (id, amount) in self.shares(number) {
            match self.sharers.get_or_init(|| self.count_sharers())[&(place.clone(), id)] {
                1 => exclusive = exclusive.saturating_add(amount),
                users => shares.push(Share {
                    extent: Extent::Named(format!("{place} {id}").into()),
                    amount,
                    users_here: 1,
                    users,
                }),
            }
        }
        Size::new(exclusive, shares)
    }
}
