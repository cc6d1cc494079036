//! A cluster's objects, on a real API server. Only `faults` has a fake one.

mod ages;
mod cascades;
mod deadlines;
mod deleting;
mod faults;
mod holds;
mod mentions;
mod reaching;
mod rights;
mod selecting;

use serde_json::{Value, json};

use crate::harness::{Cluster, Plan, World};

/// A rule for all of a kind in the world's namespace, at any age.
fn rule(kind: &str, more: &str) -> String {
    format!(
        "[kubernetes.{}]\nkind = '{kind}'\nnamespaces = 'TAG'\nnames = '*'\nexclude = ['kube-root-ca.crt', 'default']\nretention = 'immediate'\n{more}\n",
        kind.to_lowercase()
    )
}

pub fn object(kind: &str, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = json!(match kind {
        "Deployment" | "StatefulSet" | "ReplicaSet" => "apps/v1",
        "Job" | "CronJob" => "batch/v1",
        "StorageClass" => "storage.k8s.io/v1",
        "Ingress" => "networking.k8s.io/v1",
        "Lease" => "coordination.k8s.io/v1",
        "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "HorizontalPodAutoscaler" => "autoscaling/v1",
        "SandboxClaim" => "extensions.agents.x-k8s.io/v1",
        "Application" => "argoproj.io/v1",
        "Project" => "project.openshift.io/v1",
        _ => "v1",
    });
    body["kind"] = json!(kind);
    body["metadata"]["name"] = json!(name);
    body
}

fn plain(kind: &str, name: &str) -> Value {
    let claim = json!({ "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Mi" } } } });
    object(
        kind,
        name,
        if kind == "PersistentVolumeClaim" {
            claim
        } else {
            json!({})
        },
    )
}

/// A pod's template that no node takes, so that it stays pending.
pub fn template(mut spec: Value) -> Value {
    spec["nodeSelector"] = json!({ "no": "node" });
    if spec["containers"].is_null() {
        spec["containers"] = json!([{ "name": "c", "image": "none" }]);
    }
    json!({ "metadata": { "labels": { "a": "b" } }, "spec": spec })
}

fn workload(kind: &str, name: &str, replicas: u32, spec: Value) -> Value {
    object(
        kind,
        name,
        json!({ "spec": { "replicas": replicas, "selector": { "matchLabels": { "a": "b" } }, "template": template(spec) } }),
    )
}

/// It is bound once a claim of this name is in the world's namespace.
fn volume(claim: &str, policy: &str, metadata: Value) -> Value {
    let driver = json!({ "driver": "x.io", "volumeHandle": claim, "volumeAttributes": { "pvc/name": claim, "pvc/namespace": "TAG" } });
    let spec = json!({
        "accessModes": ["ReadWriteOnce"], "capacity": { "storage": "1Mi" }, "csi": driver,
        "persistentVolumeReclaimPolicy": policy, "claimRef": { "namespace": "TAG", "name": claim },
    });
    object(
        "PersistentVolume",
        &format!("TAG-{claim}"),
        json!({ "metadata": metadata, "spec": spec }),
    )
}

fn marked() -> Value {
    json!({ "labels": { "lapse.keep": "true" } })
}

fn owned_by(owner: &Value, is_controller: bool) -> Value {
    let metadata = &owner["metadata"];
    json!([{ "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": is_controller }])
}

/// The plan of these rules, with the world's namespace left out of the names.
#[track_caller]
fn plan(world: &World, cluster: &Cluster, rules: &str, args: &str, code: i32) -> Plan {
    world.policy(&(cluster.table() + rules));
    let plan = world.plan(args, code);
    let short = plan
        .json
        .to_string()
        .replace(&format!("/{}/", world.tag), "/")
        .replace(&world.tag, "TAG");
    Plan {
        json: serde_json::from_str(&short).unwrap(),
        ..plan
    }
}
