//! What Docker objects need: each other, and the paths that containers mount.

use crate::model::*;
use crate::plan::world::{Thing, World};

/// The nodes with this name, among the kinds that the policy is about.
fn listed(world: &World, kind: Kind, name: &str) -> Vec<usize> {
    world.by_name.get(&(kind, name.into())).map_or_else(Vec::new, |nodes| nodes.to_vec())
}

pub fn link(world: &mut World, node: usize) {
    let mut needs: Vec<(Kind, &String, Link)> = Vec::new();
    match world.nodes[node].thing {
        Thing::Container(container) => {
            for (kind, names) in [
                (Kind::Network, &container.networks),
                (Kind::Volume, &container.volumes),
                (Kind::Container, &container.shares),
            ] {
                needs.extend(names.iter().map(|name| (kind, name, Link::Uses)));
            }
            // Which tags it also holds depends on which are due.
            needs.push((Kind::Image, &container.image_id, Link::Precedes));
            container.binds.iter().for_each(|path| world.binds.entry(path.clone()).or_default().push(node));
        }
        Thing::Image(image, tag) => {
            needs.extend(image.parents.iter().map(|parent| (Kind::Image, parent, Link::BuiltOn)));
            // The last tag takes the image along, so the tags of one image go one at a time.
            if tag != image.tags.first().map(String::as_str) {
                world.link(node - 1, node, Link::Precedes);
            }
        }
        Thing::Cache(record) => {
            needs.extend(record.parents.iter().map(|parent| (Kind::BuildCache, parent, Link::BuiltOn)))
        }
        _ => {}
    }
    let mut targets: Vec<_> = needs
        .iter()
        .flat_map(|(kind, name, link)| listed(world, *kind, name).into_iter().map(|to| (to, *link)))
        .collect();
    targets.sort();
    targets.dedup();
    targets.into_iter().for_each(|(to, link)| world.link(node, to, link));
}

/// Makes each container hold the tag that it was created from; if that has moved on, any one tag of its image.
pub fn hold_tags(world: &mut World) {
    for node in 0..world.paths.start {
        let Thing::Container(container) = world.nodes[node].thing else { continue };
        let tags = listed(world, Kind::Image, &container.image_id);
        let own = listed(world, Kind::Image, &listed_name(&container.image)).into_iter().find(|tag| tags.contains(tag));
        let staying = tags.iter().copied().find(|&tag| world.nodes[tag].is_fixed() || !world.nodes[tag].selected);
        if let Some(tag) = own.or(staying).or(tags.last().copied()) {
            world.link(node, tag, Link::Uses);
        }
    }
}

/// Makes each container hold the paths that it mounts, and the matched folders below them.
pub fn link_binds(world: &mut World) {
    let mut links = Vec::new();
    for (path, containers) in &world.binds {
        let reaches = world.sites.iter().any(|site| below(path, &site.folder).is_some());
        let inside = if reaches { world.below(path) } else { 0..0 };
        let sheltered = inside.filter(|node| world.shelters(path, &world.nodes[*node]));
        for node in world.enclosing(path).into_iter().chain(sheltered) {
            links.extend(containers.iter().map(|container| (*container, node)));
        }
    }
    links.sort();
    links.dedup();
    links.into_iter().for_each(|(container, node)| world.link(container, node, Link::Mounts));

    // Without its answer, any path may be mounted.
    let local =
        world.policy.mentions_docker() && !world.asker.ask(ask::Endpoint {}).is_ok_and(|endpoint| !endpoint.local);
    if let Some(unknown) = world.unlisted.get(&Kind::Container).filter(|_| local) {
        let unknown = unknown.doubt.because(format_args!("a container may mount it: {unknown}"));
        world.nodes[world.paths.clone()].iter_mut().for_each(|node| node.distrust(unknown.clone()));
    }
}
