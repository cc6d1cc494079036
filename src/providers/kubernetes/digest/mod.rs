//! An object as the API server sends it, cut down to what lapse keeps of it.

mod cascades;
mod life;
mod mentions;
mod shape;
mod spot;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub use self::mentions::Fields;
pub use self::shape::is_well_formed;
pub use self::spot::KINDS_BY_KEY;
use super::readings::{Object, Owner, Termination, Type};
use super::types::CLAIM;
use crate::model::Time;
use crate::policy::{KEEP, KEEP_UNTIL};
use crate::providers::records::readings::field;

/// `kubectl apply` keeps a whole object here, with a Secret's values.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Each tool, with the labels or annotations that it sets.
const MANAGERS: [(&str, &[&str]); 3] = [
    (
        "Argo CD",
        &[
            "argocd.argoproj.io/tracking-id",
            "argocd.argoproj.io/instance",
        ],
    ),
    (
        "Flux",
        &[
            "kustomize.toolkit.fluxcd.io/name",
            "helm.toolkit.fluxcd.io/name",
        ],
    ),
    ("Helm", &["meta.helm.sh/release-name"]),
];

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

#[expect(
    clippy::disallowed_methods,
    reason = "the shape is checked before, and `None` gives no age"
)]
fn time(value: &Value) -> Option<Time> {
    Time::from(value.as_str()?.parse::<jiff::Timestamp>().ok()?).believed()
}

/// Whether an object's metadata is all that [`digest`] needs. A list of that is five times smaller, and
/// has no Secret's data.
pub fn needs_only_metadata(of: &Type, wanted: &BTreeSet<String>) -> bool {
    let is_in_metadata =
        |name: &String| name.starts_with("annotation.") || name.starts_with("field.metadata.");
    let is_large = of.is("Node") || of.is("CustomResourceDefinition");
    (of.is("Secret") || is_large || (of.is_bookkeeping() && !of.is("Lease") && !of.is_custom()))
        && wanted.iter().all(is_in_metadata)
}

/// `None` if it lacks what every object has, or has the wrong shape.
pub fn digest(
    of: &Type,
    object: &Value,
    wanted: &BTreeSet<String>,
    fields: &mut Fields,
) -> Option<Object> {
    if !is_well_formed(of, object) {
        return None;
    }
    let metadata = &object["metadata"];
    let filled = |key: &str| Some(text(&metadata[key])).filter(|text| !text.is_empty());
    let labels = metadata["labels"].as_object().into_iter().flatten();
    let activity = life::activity(of, object);
    let mark = |key: &str| {
        let value = text(metadata["annotations"].get(key)?);
        Some((key.into(), if key == KEEP { String::new() } else { value }))
    };
    let has = |key: &str| {
        ["labels", "annotations"]
            .iter()
            .any(|place| metadata[place].get(key).is_some())
    };
    Some(Object {
        uid: filled("uid")?,
        name: filled("name")?,
        namespace: filled("namespace"),
        resource_version: filled("resourceVersion")?,
        generation: metadata["generation"].as_u64(),
        labels: labels
            .map(|(key, value)| (key.clone(), text(value)))
            .collect(),
        values: values(of, object, wanted),
        created: time(&metadata["creationTimestamp"]),
        last_sign_of_life: life::last_sign_of_life(of, object, activity),
        last_work: life::last_work(of, object),
        activity,
        terminating: termination(object),
        owners: items(&metadata["ownerReferences"])
            .iter()
            .map(owner)
            .collect(),
        mentions: mentions::mentions(of, object, fields),
        goes_with: cascades::goes_with(of, object),
        installation: cascades::installation(of, object).map(Box::new),
        marks: [KEEP, KEEP_UNTIL].into_iter().filter_map(mark).collect(),
        is_bound: (of.is(CLAIM) || of.is("PersistentVolume"))
            && object["status"]["phase"] == "Bound",
        manager: manager(metadata, has).map(Into::into),
    })
}

fn owner(reference: &Value) -> Owner {
    Owner {
        uid: text(&reference["uid"]),
        group: text(&reference["apiVersion"])
            .split_once('/')
            .map_or("", |(group, _)| group)
            .into(),
        kind: text(&reference["kind"]),
        name: text(&reference["name"]),
        is_controller: reference["controller"] == true,
    }
}

fn manager(metadata: &Value, has: impl Fn(&str) -> bool) -> Option<&'static str> {
    let by_key = MANAGERS
        .iter()
        .find(|(_, keys)| keys.iter().any(|key| has(key)))
        .map(|(name, _)| *name);
    // Before version 3, Argo CD set only a label that many charts set too.
    let is_by_argo = items(&metadata["managedFields"])
        .iter()
        .any(|entry| text(&entry["manager"]).starts_with("argocd"));
    // Helm's record of a release has only `owner`.
    let labels = &metadata["labels"];
    let is_by_helm = labels["app.kubernetes.io/managed-by"] == "Helm" || labels["owner"] == "helm";
    by_key
        .or(is_by_argo.then_some("Argo CD"))
        .or(is_by_helm.then_some("Helm"))
}

fn condition<'v>(object: &'v Value, name: &str) -> Option<&'v Value> {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == name)
}

pub fn termination(object: &Value) -> Option<Termination> {
    let since = time(&object["metadata"]["deletionTimestamp"])?;
    let mut finalizers: Vec<String> = items(&object["metadata"]["finalizers"])
        .iter()
        .map(text)
        .collect();
    // A namespace names those of its contents in a message: `…remaining: a.io/b in 1 resource instances`.
    let remaining =
        condition(object, "NamespaceFinalizersRemaining").filter(|it| it["status"] == "True");
    let message = remaining.map(|it| text(&it["message"])).unwrap_or_default();
    let listed = message
        .split_once(": ")
        .into_iter()
        .flat_map(|(_, list)| list.split(", "));
    finalizers.extend(
        listed
            .filter_map(|item| item.split(' ').next())
            .map(String::from),
    );
    Some(Termination { since, finalizers })
}

fn values(of: &Type, object: &Value, wanted: &BTreeSet<String>) -> BTreeMap<String, String> {
    let value = |name: &str| match name.split_once('.')? {
        ("annotation", LAST_APPLIED) => None,
        ("annotation", key) => object["metadata"]["annotations"].get(key),
        ("condition", rest) => rest
            .rsplit_once('.')
            .and_then(|(name, key)| condition(object, name)?.get(key)),
        // No spelling of a path may lead into a Secret's data, or into a copy of that.
        ("field", path)
            if of.is("Secret")
                && ![
                    "type",
                    "immutable",
                    "metadata.name",
                    "metadata.creationTimestamp",
                ]
                .contains(&path) =>
        {
            None
        }
        ("field", path) if path.contains(LAST_APPLIED) => None,
        ("field", path) => field(object, path),
        _ => None,
    };
    let plain = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    };
    wanted
        .iter()
        .filter_map(|name| Some((name.clone(), plain(value(name)?)?)))
        .collect()
}
