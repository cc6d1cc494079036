//! What deletion frees: allocated blocks, a hard link only with its last name, a layer only with its last image.

use super::world::{Node, Thing, World};
use super::{Depth, ages, holds};
use crate::model::*;

/// Bytes that several names share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent<'a> {
    File(FileId),
    Layer(&'a str),
}

pub struct Share<'a> {
    pub extent: Extent<'a>,
    pub bytes: u64,
    pub names_here: u32,
    pub names: u32,
}

/// Measures what the ceilings, the guard and the plan's figures need.
pub fn read(world: &mut World) {
    let selection = world.selection;
    let weighing = |rule: &crate::policy::Rule| selection.weighs_groups() && rule.weighs() && !rule.is_off();
    // A ceiling on free space counts whatever else the plan frees.
    let all_count =
        world.policy.rules.iter().any(|rule| weighing(rule) && rule.min_free.is_some() && rule.mentions_docker())
            || (world.policy.guard.max_bytes.is_some() && !selection.ignore_limits && selection.focus().is_none());
    let mut may_go = vec![false; world.nodes.len()];
    if world.paths.start > 0 {
        holds::candidates(world).into_iter().for_each(|node| may_go[node] = true);
    }
    for (index, may_go) in may_go.into_iter().enumerate() {
        let node = &world.nodes[index];
        let weighed = node.claims.iter().any(|claim| weighing(world.rule(claim)));
        let needed = weighed || (all_count && may_go);
        let wanted = needed || (selection.depth >= Depth::Sizes && !node.claims.is_empty());
        let bytes = match node.thing {
            Thing::Path(entry) if entry.is_folder() && !wanted && node.tree.is_none_or(|tree| tree.cut_short) => {
                continue;
            }
            Thing::Path(entry) if entry.is_folder() => {
                ages::walk(world, index, None).and_then(|tree| tree.unreadable.clone().map_or(Ok(tree.bytes), Err))
            }
            Thing::Path(entry) => Ok(if entry.stat.links > 1 { 0 } else { entry.stat.bytes }),
            Thing::Container(container) if wanted => {
                world.asker.ask(ask::ContainerSize { id: container.id.clone() }).copied()
            }
            Thing::Volume(Volume { name, folder, .. }) if wanted || (may_go && selection.focus().is_none()) => {
                let question = |insist| ask::VolumeSize { name: name.clone(), folder: folder.clone(), insist };
                world.asker.ask_or(question(true), question(wanted)).copied()
            }
            Thing::Image(..) => Ok(0),
            Thing::Cache(record) => Ok(record.bytes),
            _ => continue,
        };
        match bytes {
            Ok(bytes) => world.nodes[index].bytes = Some(bytes),
            Err(unknown) if needed => world.nodes[index].distrust(unknown),
            Err(_) => {}
        }
    }
}

/// Whether a node has a size that is not known.
pub fn is_unsized(node: &Node) -> bool {
    node.bytes.is_none() && matches!(node.kind(), Kind::Folder | Kind::Container | Kind::Volume)
}

pub fn shares<'a>(world: &World<'a>, node: usize) -> Vec<Share<'a>> {
    let node = &world.nodes[node];
    let file = |id, bytes, names_here, names| Share { extent: Extent::File(id), bytes, names_here, names };
    match node.thing {
        Thing::Path(Entry { stat, .. }) if stat.kind != FileKind::Folder && stat.links > 1 => {
            vec![file(stat.id, stat.bytes, 1, stat.links)]
        }
        Thing::Image(image, _) => {
            let share = |layer: &'a Layer| Share {
                extent: Extent::Layer(&layer.chain),
                bytes: layer.bytes,
                names_here: 1,
                names: world.layers[layer.chain.as_str()],
            };
            image.layers.iter().map(share).collect()
        }
        _ => node
            .tree
            .iter()
            .flat_map(|tree| &tree.links)
            .map(|link| file(link.id, link.bytes, link.names_here, link.names))
            .collect(),
    }
}

/// Adds up what a growing set of deletions frees, counting nothing twice.
#[derive(Default)]
pub struct Scales<'a> {
    pub total: u64,
    folders: HashSet<usize>,
    names_gone: HashMap<Extent<'a>, u32>,
    /// For each folder, what has been counted of its contents.
    bytes_inside: HashMap<usize, u64>,
    names_inside: HashMap<(usize, Extent<'a>), u32>,
}

impl<'a> Scales<'a> {
    pub fn of(world: &World<'a>, nodes: impl IntoIterator<Item = usize>) -> Self {
        let mut scales = Self::default();
        for node in nodes {
            scales.add(world, node);
        }
        scales
    }

    /// What `node` frees besides what has been added before. Add each node once.
    pub fn add(&mut self, world: &World<'a>, node: usize) -> u64 {
        if world.above(node).any(|folder| self.folders.contains(&folder)) {
            return 0;
        }
        let mut own = world.nodes[node].bytes.unwrap_or(0);
        if world.nodes[node].kind() == Kind::Folder {
            self.folders.insert(node);
            own = own.saturating_sub(self.bytes_inside.get(&node).copied().unwrap_or(0));
        }
        world.above(node).for_each(|folder| *self.bytes_inside.entry(folder).or_default() += own);
        let mut gain = own;
        for Share { extent, bytes, names_here, names } in shares(world, node) {
            let new = names_here.saturating_sub(self.names_inside.get(&(node, extent)).copied().unwrap_or(0));
            world.above(node).for_each(|folder| *self.names_inside.entry((folder, extent)).or_default() += new);
            let gone = self.names_gone.entry(extent).or_default();
            if *gone < names && *gone + new >= names {
                gain = gain.saturating_add(bytes);
            }
            *gone += new;
        }
        self.total = self.total.saturating_add(gain);
        gain
    }

    /// Whether all that has been added frees this share.
    pub fn frees(&self, share: &Share<'a>) -> bool {
        self.names_gone.get(&share.extent).is_some_and(|gone| *gone >= share.names)
    }
}
