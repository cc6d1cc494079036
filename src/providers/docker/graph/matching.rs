//! Which objects a rule's patterns select, and what their captures take.

use super::object::{Object, is_id};
use crate::model::Text;
use crate::policy::{Captures, LabelPattern, Pattern};
use crate::providers::docker::keys::DockerScope;
use crate::providers::docker::readings::{HUB, listed_digest, listed_name, split_tag};

/// An image's name as it is given, and as people write it. Podman calls local images `localhost/…`.
fn image_spellings(name: &str) -> Vec<String> {
    let (_, tag) = split_tag(name);
    let digest = listed_digest(name);
    // A name with a digest alone does not stand for `latest`.
    let tagged = (tag.is_some() || digest.is_none()).then(|| listed_name(name));
    let listed: Vec<String> = tagged.into_iter().chain(digest).collect();
    let local = listed
        .iter()
        .filter_map(|name| name.strip_prefix("localhost/"))
        .map(String::from);
    [name.to_owned()]
        .into_iter()
        .chain(local)
        .chain(listed.clone())
        .collect()
}

/// The long forms of a listed name, if it is from the default registry.
fn hub_spellings(listed: &str) -> Vec<String> {
    let paths = match listed.split_once('/') {
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => return Vec::new(),
        Some(_) => vec![listed.to_owned()],
        None => vec![listed.to_owned(), format!("library/{listed}")],
    };
    let with_hosts = paths
        .iter()
        .flat_map(|path| HUB.map(|hub| format!("{hub}{path}")));
    with_hosts.chain(paths.clone()).collect()
}

/// Every name and id that the engine takes for the object.
pub fn spellings(object: Object) -> Vec<Text> {
    let mut spellings = if let Object::Image(image, tag) = object {
        let names = tag
            .into_iter()
            .chain(image.digests.iter().map(String::as_str));
        names.flat_map(image_spellings).map(Text::from).collect()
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
    let mut spellings = image_spellings(name);
    // Only a pattern that names the default registry gets its long forms, or `*/*` would match `redis`.
    if HUB
        .iter()
        .chain(&["library/"])
        .any(|start| pattern.text().starts_with(start))
    {
        spellings.extend(
            spellings
                .clone()
                .iter()
                .flat_map(|name| hub_spellings(name)),
        );
    }
    // The engine ignores the tag of `redis:7@sha256:…`.
    let pinned = pattern
        .exact()
        .and_then(listed_digest)
        .filter(|pinned| spellings.contains(pinned));
    let part = |spelling: &String| {
        Text::from(if pattern.has_tag() {
            spelling
        } else {
            split_tag(spelling).0
        })
    };
    spellings
        .iter()
        .map(part)
        .find(|part| pattern.matches(part))
        .or(pinned.map(Text::from))
}

/// The part of an object's name that `pattern` matches. For an image with no tag, that of any of its
/// digests.
fn name_match(pattern: &Pattern, object: Object) -> Option<Text> {
    match object {
        Object::Image(_, Some(tag)) => image_match(pattern, tag),
        Object::Image(image, None) => image
            .digests
            .iter()
            .find_map(|digest| image_match(pattern, digest)),
        // `docker inspect` gives a container's name with a leading slash.
        Object::Container(container) if pattern.text().starts_with('/') => {
            Some(Text::from("/").join(&container.name)).filter(|name| pattern.matches(name))
        }
        Object::LastSeen
        | Object::Container(_)
        | Object::Network(_)
        | Object::Volume(_)
        | Object::Cache(_)
        | Object::Service(_) => Some(object.name()).filter(|name| pattern.matches(name)),
    }
}

/// Whether `names` select the object. An image with no tag goes with all its digests, so each of those
/// has to be selected.
fn is_named(names: &[Pattern], object: Object) -> bool {
    let is_selected = |digest: &String| {
        names
            .iter()
            .any(|pattern| image_match(pattern, digest).is_some())
    };
    let has_other_name =
        matches!(object, Object::Image(image, None) if !image.digests.iter().all(is_selected));
    !has_other_name
        && names
            .iter()
            .any(|pattern| name_match(pattern, object).is_some())
}

/// Whether a pattern that keeps matches the object, by a name, an id or a digest.
pub fn is_kept_by(pattern: &Pattern, object: Object) -> bool {
    let by_digest = |digest: &String| {
        if matches!(object, Object::Image(_, None)) {
            // `redis:*` means all of `redis`.
            image_match(pattern, &format!("{}:<none>", split_tag(digest).0)).is_some()
        } else {
            pattern.text().contains('@') && image_match(pattern, digest).is_some()
        }
    };
    name_match(pattern, object).is_some()
        || pattern
            .exact()
            .is_some_and(|digits| object.has_id(digits.as_bytes()))
        || matches!(object, Object::Image(image, _) if image.digests.iter().any(by_digest))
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
    failing_key(scope, object).is_none()
}

/// The first of the rule's keys that leaves the object out.
pub fn failing_key(scope: &DockerScope, object: Object) -> Option<&'static str> {
    let has_image_id = |pattern: &Pattern| match (object, pattern.exact()) {
        (Object::Container(it), Some(digits)) => is_id(digits.as_bytes(), it.image_id.as_bytes()),
        _ => false,
    };
    let is_from = |patterns: &[Pattern]| {
        patterns
            .iter()
            .any(|pattern| origin_match(pattern, object).is_some())
    };
    let has_label = |label: &LabelPattern| {
        object
            .labels()
            .is_some_and(|labels| label.find(labels).is_some())
    };
    if !scope.names.is_empty() && !is_named(&scope.names, object) {
        return Some("names");
    }
    let failures = [
        (
            "images",
            !scope.images.is_empty() && !is_from(&scope.images),
        ),
        ("labels", !scope.labels.iter().all(has_label)),
        (
            if matches!(object, Object::Volume(_)) {
                "anonymous"
            } else {
                "dangling"
            },
            scope
                .nameless
                .is_some_and(|wanted| wanted != object.is_nameless()),
        ),
        (
            "exclude",
            scope
                .exclude
                .iter()
                .any(|pattern| is_kept_by(pattern, object)),
        ),
        (
            "exclude_images",
            scope.exclude_images.iter().any(has_image_id) || is_from(&scope.exclude_images),
        ),
        (
            "exclude_labels",
            object
                .labels()
                .is_some_and(|labels| scope.exclude_labels.iter().any(|it| it.keeps(labels))),
        ),
    ];
    failures
        .into_iter()
        .find(|(_, fails)| *fails)
        .map(|(key, _)| key)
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
    if let Some(labels) = object.labels() {
        scope
            .labels
            .iter()
            .for_each(|label| label.capture(labels, &mut captures));
    }
    captures
}
