//! An engine's objects, the rules that match them, and what they need of each other.

use super::Gathered;
use crate::model::*;
use crate::plan::world::{Claim, Node, Role, Thing, World};
use crate::policy::{Captures, DockerScope, LabelPattern, Owned, Pattern, RuleKind};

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
        world.warnings.insert(format!("paths that containers mount are not held: {unknown}"));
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
        return world.nodes[index]
            .keep(crate::plan::world::Hold::new(Keeping::Protected, "Docker, swarm or Kubernetes owns it"));
    }
    let rules = world.policy.each_rule().filter(|(_, rule)| Some(rule.kind) == rule_kind(kind));
    let claims = rules.filter(|(_, rule)| rule.docker().is_some_and(|scope| selects(scope, node)));
    world.nodes[index].claims = claims.map(|(id, _)| Claim::new(id, 0, Role::Match)).collect();
}

/// An image's name as it is given, and as people write it. Podman calls local images `localhost/…`.
fn image_spellings(name: &str) -> Vec<Text> {
    let listed = listed_name(name);
    let local = listed.strip_prefix("localhost/").map(Text::from);
    [name.into(), listed.into()].into_iter().chain(local).collect()
}

fn spellings(node: &Node) -> Vec<Text> {
    match node.thing {
        Thing::Image(_, Some(tag)) => image_spellings(tag),
        _ => vec![node.name.clone()],
    }
}

/// The spelling of an image's name that `pattern` matches. One with no tag is held against the repository.
fn image_match(pattern: &Pattern, name: &str) -> Option<Text> {
    let part = |spelling: Text| if pattern.has_tag() { spelling } else { split_tag(&spelling.to_string()).0.into() };
    image_spellings(name).into_iter().map(part).find(|part| pattern.matches(part))
}

/// The part of a node's name that `pattern` matches.
pub fn name_match(pattern: &Pattern, node: &Node) -> Option<Text> {
    match node.thing {
        Thing::Image(_, tag) => image_match(pattern, tag?),
        _ => pattern.matches(&node.name).then(|| node.name.clone()),
    }
}

fn label_match<'a>(pattern: &LabelPattern, node: &Node<'a>) -> Option<(&'a String, &'a String)> {
    let fits = |(key, value): &(&String, &String)| {
        pattern.key.matches(key.as_bytes())
            && pattern.value.as_ref().is_none_or(|pattern| pattern.matches(value.as_bytes()))
    };
    node.labels()?.iter().find(fits)
}

fn origin_match(pattern: &Pattern, node: &Node) -> Option<Text> {
    if let Thing::Container(container) = node.thing { image_match(pattern, &container.image) } else { None }
}

fn selects(scope: &DockerScope, node: &Node) -> bool {
    let named = |patterns: &[Pattern]| patterns.iter().any(|pattern| name_match(pattern, node).is_some());
    let from = |patterns: &[Pattern]| patterns.iter().any(|pattern| origin_match(pattern, node).is_some());
    let nameless = match node.thing {
        Thing::Volume(volume) => volume.is_anonymous(),
        Thing::Image(_, tag) => tag.is_none(),
        _ => false,
    };
    (scope.names.is_empty() || named(&scope.names))
        && (scope.images.is_empty() || from(&scope.images))
        && scope.labels.iter().all(|label| label_match(label, node).is_some())
        && scope.nameless.is_none_or(|wanted| wanted == nameless)
        && !named(&scope.exclude)
        && !from(&scope.exclude_images)
        && !scope.exclude_labels.iter().any(|label| label_match(label, node).is_some())
}

pub fn captures(scope: &DockerScope, node: &Node) -> Captures {
    let mut captures = Captures::new();
    let name = scope.names.iter().find_map(|pattern| Some((pattern, name_match(pattern, node)?)));
    let origin = scope.images.iter().find_map(|pattern| Some((pattern, origin_match(pattern, node)?)));
    name.into_iter().chain(origin).for_each(|(pattern, text)| pattern.capture(&text, &mut captures));
    for (label, (key, value)) in scope.labels.iter().filter_map(|label| Some((label, label_match(label, node)?))) {
        label.key.capture(key.as_bytes(), &mut captures);
        label.value.iter().for_each(|pattern| pattern.capture(value.as_bytes(), &mut captures));
    }
    captures
}

/// The nodes with this name, among the kinds that the policy is about.
fn listed(world: &World, kind: Kind, name: &str) -> Vec<usize> {
    world.by_name.get(&(kind, name.into())).map_or_else(Vec::new, |nodes| nodes.to_vec())
}

fn link(world: &mut World, node: usize) {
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
        let inside = |claim: &Claim| {
            matches!(claim.role, Role::Match | Role::Owned) && below(path, &world.site(claim).folder).is_some()
        };
        let sheltered =
            |node: &usize| world.nodes[*node].kind() == Kind::Folder && world.nodes[*node].claims.iter().any(inside);
        let reaches = world.sites.iter().any(|site| below(path, &site.folder).is_some());
        for node in
            world.enclosing(path).into_iter().chain(if reaches { world.below(path) } else { 0..0 }.filter(sheltered))
        {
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
