//! An engine's objects as nodes.

mod links;
mod matching;

pub use links::{hold_tags, link_binds};
pub use matching::{captures, name_match};

use self::links::link;
use self::matching::{selects, spellings};
use super::Gathered;
use crate::model::*;
use crate::plan::world::{Claim, Hold, Role, Thing, World};
use crate::policy::{Captures, Owned, RuleKind};

/// Labels of what swarm or Kubernetes owns.
const ORCHESTRATED: [&str; 3] = ["com.docker.swarm.", "com.docker.stack.", "io.kubernetes."];

fn rule_kind(kind: Kind) -> Option<RuleKind> {
    Some(match kind {
        Kind::Container => RuleKind::Containers,
        Kind::Network => RuleKind::Networks,
        Kind::Volume => RuleKind::Volumes,
        Kind::Image => RuleKind::Images,
        Kind::BuildCache => RuleKind::BuildCache,
        _ => return None,
    })
}

fn is_wanted(world: &World, kind: Kind) -> bool {
    let owned = |what: &Owned| super::owned::kind_of(what) == kind;
    world
        .policy
        .rules
        .iter()
        .any(|rule| Some(rule.kind) == rule_kind(kind) || rule.owns().iter().any(|owns| owned(&owns.what)))
}

pub fn gather<'a>(world: &mut World<'a>, gathered: &mut Gathered<'a>, has_paths: bool) {
    let mentioned = world.policy.mentions_docker();
    if !mentioned && !has_paths {
        return;
    }
    let endpoint = world.asker.ask(ask::Endpoint {});
    if !mentioned && endpoint.as_ref().is_ok_and(|endpoint| endpoint.absent || !endpoint.local) {
        return;
    }
    // Every kind needs the containers, since they are what holds the rest.
    let containers = endpoint.clone().and_then(|_| {
        world.asker.ask_or(ask::Containers { inspected: true }, ask::Containers { inspected: mentioned })
    });
    let name = endpoint.as_ref().map_or("docker".into(), |endpoint| Text::from(endpoint.address.as_str()));
    if let Err(unknown) = &containers
        && !mentioned
    {
        world.warnings.insert(format!("lapse cannot see which paths containers have mounted: {unknown}"));
        return;
    }

    for kind in [Kind::Container, Kind::Network, Kind::Volume, Kind::Image, Kind::BuildCache] {
        if kind != Kind::Container && !is_wanted(world, kind) {
            continue;
        }
        match containers.clone().and_then(|containers| list(world, kind, containers)) {
            Ok(things) => things.into_iter().for_each(|thing| add(world, thing)),
            Err(unknown) => {
                for (id, _) in world.policy.each_rule().filter(|(_, rule)| Some(rule.kind) == rule_kind(kind)) {
                    gathered.source(world, name.clone(), id, &unknown, &Captures::new());
                }
                world.unlisted.insert(kind, unknown);
            }
        }
    }
    (0..world.nodes.len()).for_each(|node| link(world, node));
}

fn list<'a>(world: &World<'a>, kind: Kind, containers: &'a [Container]) -> Reading<Vec<Thing<'a>>> {
    let tags = |image: &'a Image| {
        let tags = image.tags.iter().map(|tag| Some(tag.as_str())).chain(image.tags.is_empty().then_some(None));
        tags.map(move |tag| Thing::Image(image, tag))
    };
    Ok(match kind {
        Kind::Network => world.asker.ask(ask::Networks {})?.iter().map(Thing::Network).collect(),
        Kind::Volume => world.asker.ask(ask::Volumes {})?.iter().map(Thing::Volume).collect(),
        Kind::Image => world.asker.ask(ask::Images {})?.iter().flat_map(tags).collect(),
        Kind::BuildCache => world.asker.ask(ask::BuildCache {})?.iter().map(Thing::Cache).collect(),
        _ => containers.iter().map(Thing::Container).collect(),
    })
}

fn add<'a>(world: &mut World<'a>, thing: Thing<'a>) {
    let (name, id, reserved): (Text, Option<&str>, bool) = match thing {
        Thing::Container(container) => (container.name.clone(), Some(&container.id), false),
        Thing::Network(network) => (network.name.clone(), Some(&network.id), network.reserved),
        Thing::Volume(volume) => (volume.name.clone(), None, volume.reserved),
        Thing::Image(image, tag) => {
            image.layers.iter().for_each(|layer| *world.layers.entry(&layer.chain).or_default() += 1);
            (tag.unwrap_or(&image.id).into(), Some(&image.id), false)
        }
        Thing::Cache(record) => (record.id.as_str().into(), None, false),
        _ => return,
    };
    let index = world.add(name.clone(), thing);
    let node = &world.nodes[index];
    let kind = node.kind();

    let digits = id.map(|id| id.trim_start_matches("sha256:"));
    let ids = [id, digits, digits.and_then(|digits| digits.get(..12))].into_iter().flatten().map(Text::from);
    let mut keys: Vec<_> = spellings(node).into_iter().chain(ids).collect();
    keys.sort();
    keys.dedup();
    keys.into_iter().for_each(|key| world.by_name.entry((kind, key)).or_default().push(index));

    let orchestrated = |key: &String| ORCHESTRATED.iter().any(|prefix| key.starts_with(prefix));
    if reserved || node.labels().is_some_and(|labels| labels.keys().any(orchestrated)) {
        return world.nodes[index].keep(Hold::new(Keeping::Protected, "Docker, swarm or Kubernetes owns it"));
    }
    let rules = world.policy.each_rule().filter(|(_, rule)| Some(rule.kind) == rule_kind(kind));
    let claims = rules.filter(|(_, rule)| rule.docker().is_some_and(|scope| selects(scope, node)));
    world.nodes[index].claims = claims.map(|(id, _)| Claim::new(id, 0, Role::Match)).collect();
}
