//! Which Docker objects a rule's patterns select, and what their captures take.

use crate::model::*;
use crate::plan::world::{Node, Thing};
use crate::policy::{Captures, DockerScope, LabelPattern, Pattern};

/// An image's name as it is given, and as people write it. Podman calls local images `localhost/…`.
fn image_spellings(name: &str) -> Vec<Text> {
    let listed = listed_name(name);
    let local = listed.strip_prefix("localhost/").map(Text::from);
    [name.into(), listed.into()].into_iter().chain(local).collect()
}

pub fn spellings(node: &Node) -> Vec<Text> {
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

pub fn selects(scope: &DockerScope, node: &Node) -> bool {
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
