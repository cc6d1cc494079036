//! Which objects a rule's patterns select, and what their captures take.

use super::object::Object;
use crate::kinds::docker::keys::{DockerScope, LabelPattern};
use crate::kinds::docker::readings::{listed_name, split_tag};
use crate::model::Text;
use crate::policy::{Captures, Pattern};

/// An image's name as it is given, and as people write it. Podman calls local images `localhost/…`.
fn image_spellings(name: &str) -> Vec<Text> {
    let listed = listed_name(name);
    let local = listed.strip_prefix("localhost/").map(Text::from);
    [name.into(), listed.into()]
        .into_iter()
        .chain(local)
        .collect()
}

/// Every name and id that the engine takes for the object.
pub fn spellings(object: Object) -> Vec<Text> {
    let mut spellings = if let Object::Image(_, Some(tag)) = object {
        image_spellings(tag)
    } else {
        vec![object.name()]
    };
    if matches!(
        object,
        Object::Container(_) | Object::Network(_) | Object::Image(..)
    ) {
        let id = object.id();
        let digits = id.strip_prefix(b"sha256:").unwrap_or(&id);
        spellings.extend([&id[..], digits, digits.get(..12).unwrap_or(digits)].map(Text::from));
    }
    spellings
}

/// The spelling of an image's name that `pattern` matches. A pattern with no tag is held against
/// the repository.
fn image_match(pattern: &Pattern, name: &str) -> Option<Text> {
    let part = |spelling: Text| {
        if pattern.has_tag() {
            spelling
        } else {
            split_tag(&spelling.to_string()).0.into()
        }
    };
    image_spellings(name)
        .into_iter()
        .map(part)
        .find(|part| pattern.matches(part))
}

/// The part of an object's name that `pattern` matches.
pub fn name_match(pattern: &Pattern, object: Object) -> Option<Text> {
    if let Object::Image(_, tag) = object {
        image_match(pattern, tag?)
    } else {
        Some(object.name()).filter(|name| pattern.matches(name))
    }
}

fn label_match<'a>(pattern: &LabelPattern, object: Object<'a>) -> Option<(&'a String, &'a String)> {
    let fits = |(key, value): &(&String, &String)| {
        pattern.key.matches(key.as_bytes())
            && pattern
                .value
                .as_ref()
                .is_none_or(|pattern| pattern.matches(value.as_bytes()))
    };
    object.labels()?.iter().find(fits)
}

/// The part of the image name that a container was created from that `pattern` matches.
fn origin_match(pattern: &Pattern, object: Object) -> Option<Text> {
    if let Object::Container(container) = object {
        image_match(pattern, &container.image)
    } else {
        None
    }
}

pub fn selects(scope: &DockerScope, object: Object) -> bool {
    let is_named = |patterns: &[Pattern]| {
        patterns
            .iter()
            .any(|pattern| name_match(pattern, object).is_some())
    };
    let is_from = |patterns: &[Pattern]| {
        patterns
            .iter()
            .any(|pattern| origin_match(pattern, object).is_some())
    };
    (scope.names.is_empty() || is_named(&scope.names))
        && (scope.images.is_empty() || is_from(&scope.images))
        && scope
            .labels
            .iter()
            .all(|label| label_match(label, object).is_some())
        && scope
            .nameless
            .is_none_or(|wanted| wanted == object.is_nameless())
        && !is_named(&scope.exclude)
        && !is_from(&scope.exclude_images)
        && !scope
            .exclude_labels
            .iter()
            .any(|label| label_match(label, object).is_some())
}

pub fn captures(scope: &DockerScope, object: Object) -> Captures {
    let mut captures = Captures::new();
    let name = scope
        .names
        .iter()
        .find_map(|pattern| Some((pattern, name_match(pattern, object)?)));
    let origin = scope
        .images
        .iter()
        .find_map(|pattern| Some((pattern, origin_match(pattern, object)?)));
    for (pattern, text) in name.into_iter().chain(origin) {
        pattern.capture(&text, &mut captures);
    }
    for label in &scope.labels {
        let Some((key, value)) = label_match(label, object) else {
            continue;
        };
        label.key.capture(key.as_bytes(), &mut captures);
        if let Some(pattern) = &label.value {
            pattern.capture(value.as_bytes(), &mut captures);
        }
    }
    captures
}
