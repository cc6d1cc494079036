//! Whether an object has the shape that the API server gives it.
//!
//! The readers go by keys, and take a value of another type for none. So a pod whose `volumes` is garbled
//! would use no volume. This check comes first, and makes such a reply unknown.

use serde_json::Value;

use super::super::readings::Type;

/// The kinds that lapse reads more of than their metadata, each with a path that it always has.
const READ_WHOLE: [(&str, &str); 14] = [
    ("Lease", "/metadata"),
    ("Pod", "/spec/containers"),
    ("PodTemplate", "/template/spec/containers"),
    ("ReplicationController", "/spec"),
    ("Deployment", "/spec/template/spec/containers"),
    ("ReplicaSet", "/spec/template/spec/containers"),
    ("StatefulSet", "/spec/template/spec/containers"),
    ("DaemonSet", "/spec/template/spec/containers"),
    ("Job", "/spec/template/spec/containers"),
    ("CronJob", "/spec/jobTemplate/spec/template/spec/containers"),
    ("PersistentVolumeClaim", "/status/phase"),
    ("PersistentVolume", "/status/phase"),
    ("Ingress", "/spec"),
    ("ServiceAccount", "/metadata"),
];

#[derive(Clone, Copy)]
enum Shape {
    Text,
    Time,
    Flag,
    Object,
    Objects,
    Words,
    /// An object whose keys are the user's, so they say nothing of their values.
    Texts,
    /// Nothing in it is read.
    Opaque,
}

fn shape_of(key: &str) -> Option<Shape> {
    Some(match key {
        "name"
        | "namespace"
        | "uid"
        | "kind"
        | "apiVersion"
        | "phase"
        | "type"
        | "secretName"
        | "claimName"
        | "serviceAccount"
        | "serviceAccountName"
        | "manager"
        | "subresource"
        | "persistentVolumeReclaimPolicy" => Shape::Text,
        "creationTimestamp"
        | "deletionTimestamp"
        | "lastTransitionTime"
        | "finishedAt"
        | "startTime"
        | "time"
        | "renewTime"
        | "acquireTime"
        | "lastPhaseTransitionTime"
        | "lastScheduleTime" => Shape::Time,
        "controller" => Shape::Flag,
        "metadata"
        | "spec"
        | "template"
        | "jobTemplate"
        | "secret"
        | "configMap"
        | "projected"
        | "valueFrom"
        | "state"
        | "terminated"
        | "persistentVolumeClaim"
        | "csi"
        | "azureFile"
        | "dataSource" => Shape::Object,
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "volumes"
        | "env"
        | "envFrom"
        | "sources"
        | "imagePullSecrets"
        | "secrets"
        | "tls"
        | "ownerReferences"
        | "managedFields"
        | "conditions"
        | "containerStatuses"
        | "initContainerStatuses"
        | "volumeClaimTemplates" => Shape::Objects,
        "labels" | "annotations" => Shape::Texts,
        "finalizers" | "args" | "command" => Shape::Words,
        "fieldsV1" | "selector" | "matchLabels" | "nodeSelector" | "volumeAttributes"
        | "options" | "resources" | "capacity" | "overhead" | "allocatedResources"
        | "userAnnotations" => Shape::Opaque,
        _ if key.ends_with("Ref") => Shape::Object,
        _ => return None,
    })
}

fn has_shape(value: &Value, shape: Option<Shape>) -> bool {
    match (value, shape) {
        (Value::Null, _)
        | (_, Some(Shape::Opaque))
        | (Value::Bool(_), Some(Shape::Flag))
        | (Value::String(_), Some(Shape::Text)) => true,
        (Value::String(text), Some(Shape::Time)) => text.parse::<jiff::Timestamp>().is_ok(),
        (Value::Object(members), Some(Shape::Texts)) => members.values().all(Value::is_string),
        (Value::Object(members), Some(Shape::Object) | None) => members
            .iter()
            .all(|(key, member)| has_shape(member, shape_of(key))),
        (Value::Array(items), Some(Shape::Objects)) => items
            .iter()
            .all(|item| item.is_object() && has_shape(item, None)),
        (Value::Array(items), Some(Shape::Words)) => items.iter().all(Value::is_string),
        (Value::Array(items), None) => items.iter().all(|item| has_shape(item, None)),
        (_, None) => true,
        (_, Some(_)) => false,
    }
}

/// A bound volume goes with its claim. If it did not say with which, the claim would seem to take nothing along.
fn hides_its_claim(of: &Type, object: &Value) -> bool {
    let claim = &object["spec"]["claimRef"];
    of.is("PersistentVolume")
        && object["status"]["phase"] == "Bound"
        && !(claim["namespace"].is_string() && claim["name"].is_string())
}

pub fn is_well_formed(of: &Type, object: &Value) -> bool {
    let metadata = &object["metadata"];
    let owners = metadata["ownerReferences"].as_array().into_iter().flatten();
    let is_placed = metadata["creationTimestamp"].is_string()
        && (!of.is_namespaced || metadata["namespace"].is_string())
        && owners.into_iter().all(|owner| {
            ["uid", "kind", "apiVersion"]
                .iter()
                .all(|key| owner[key].is_string())
        });
    is_placed
        && !hides_its_claim(of, object)
        && match READ_WHOLE.iter().find(|(kind, _)| of.is(kind)) {
            Some((_, path)) => {
                object.pointer(path).is_some_and(|it| !it.is_null()) && has_shape(object, None)
            }
            // A custom kind gives its keys meanings of its own.
            None => has_shape(metadata, None),
        }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::super::readings::Discovery;
    use super::is_well_formed;

    #[test]
    fn only_a_bound_volume_must_name_its_claim() {
        let types = Discovery::built_in();
        let is_read = |phase, claim| {
            let volume = json!({
                "metadata": { "creationTimestamp": "2020-01-01T00:00:00Z" },
                "spec": { "claimRef": claim },
                "status": { "phase": phase },
            });
            is_well_formed(types.resolve("PersistentVolume").unwrap(), &volume)
        };
        assert!(is_read("Bound", json!({ "namespace": "ci", "name": "a" })));
        assert!(is_read("Available", json!(null)));
        assert!(!is_read("Bound", json!(null)));
        assert!(!is_read("Bound", json!({ "name": "a" })));
        assert!(!is_read("Bound", json!({ "namespace": "ci" })));
    }
}
