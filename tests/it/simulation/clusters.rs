//! As `examples`, for the policies that need a cluster.

use serde_json::json;

use super::documents::damage_file;
use super::examples::{PLAN, mangle, with_server};
use super::servers::Recorder;
use crate::examples::{stand_in, with_fixtures_of, with_policy_of};

#[test]
fn orphaned_handles() {
    let world = with_fixtures_of("orphaned-handles");
    let Some(cluster) = world.cluster() else {
        return;
    };
    cluster.create(json!({ "apiVersion": "extensions.agents.x-k8s.io/v1", "kind": "SandboxClaim", "metadata": { "name": "claimed" } }));
    let row = |handle, has_row| json!({ "handle": handle, "thread": "t", "user": "u", "branch": "b", "has_row": has_row });
    world.write(
        "rows.json",
        json!([
            row("orphan", false),
            row("claimed", false),
            row("starting", true)
        ])
        .to_string(),
    );
    stand_in(&world, "psql", "exec cat rows.json");
    let recorder = Recorder::before_cluster(&world, &cluster);
    let flags = format!("--var context=lab --var namespace={}", world.tag);
    // The wait would hide what a fault adds.
    world.write(
        "lapse.toml",
        world.read("lapse.toml").replace("\ndue_for", "\n# due_for"),
    );
    let mut trial = with_server(&world, &recorder, "[cluster]", &flags);
    damage_file(
        &mut trial,
        &world,
        &format!("{PLAN} {flags}"),
        "rows.json",
        str::is_empty,
    );
    trial.finish();
}

/// Each expired object but one stays for a reason of its own: a custom object names it, or its volume is marked.
#[test]
fn janitor() {
    let world = with_policy_of("janitor");
    let Some(cluster) = world.cluster() else {
        return;
    };
    let expired = |version: &str, kind: &str, name: &str, spec: serde_json::Value| {
        let metadata = json!({ "name": name, "annotations": { "janitor/expires": "2020-01-17" } });
        let mut object = json!({ "apiVersion": version, "kind": kind, "metadata": metadata });
        if !spec.is_null() {
            object["spec"] = spec;
        }
        object
    };
    let (modes, size) = (json!(["ReadWriteOnce"]), json!({ "storage": "1Mi" }));
    cluster.create(json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": "TAG", "labels": { "lapse.keep": "true" } },
        "spec": {
            "accessModes": modes, "capacity": size, "csi": { "driver": "x.io", "volumeHandle": "h" },
            "persistentVolumeReclaimPolicy": "Delete", "claimRef": { "namespace": "TAG", "name": "data" },
        },
    }));
    cluster.create(json!([
        expired("v1", "Secret", "junk", json!(null)),
        expired("v1", "Secret", "named", json!(null)),
        expired("v1", "PersistentVolumeClaim", "data", json!({ "accessModes": modes, "resources": { "requests": size } })),
        // Without a field, a custom object would be a well-formed lie. So two fields name the Secret.
        {
            "apiVersion": "extensions.agents.x-k8s.io/v1", "kind": "SandboxClaim", "metadata": { "name": "box" },
            "spec": { "login": "named" }, "access": { "login": "named" },
        },
    ]));
    cluster.kubectl("wait --for jsonpath={.status.phase}=Bound pvc/data --timeout 60s");
    let recorder = Recorder::before_cluster(&world, &cluster);
    // Other tests share the cluster.
    let policy = world
        .read("lapse.toml")
        .replace(r#"["*"]"#, &format!("'{}'", world.tag));
    world.write("lapse.toml", policy);
    with_server(&world, &recorder, "[cluster]", "--var context=lab").finish();
}

/// Its faults are those of the state, and of the cluster that holds a tag.
#[cfg(feature = "registry")]
#[test]
fn ecr() {
    let world = with_policy_of("ecr");
    let (Some(cluster), Some(registry)) = (world.cluster(), world.registry(&[])) else {
        return;
    };
    registry.images(&["git-1", "git-2", "git-3", "git-4"], 30);
    let container = json!({ "name": "a", "image": format!("{}/lapse/app:git-1", registry.host) });
    let template = json!({ "template": { "spec": { "containers": [container] } } });
    cluster.create(crate::kubernetes::object("PodTemplate", "web", template));
    let recorder = Recorder::before_cluster(&world, &cluster);
    crate::registry::recipes::point_at(&world, "ecr", &registry.url);
    // Only `[cluster]` has a time limit, and it needs a rule.
    let rule = "[cluster]\ncontext = 'lab'\n[kubernetes.none]\nkind = 'Job'\nnamespaces = 'default'\nall = true\nretention = 'off'";
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("[guard]", &format!("{rule}\n[guard]")),
    );
    let flags = "--var account=1 --var region=eu --var repo=lapse/app --var context=lab";
    world.lapse(&format!("apply --yes {flags}")).exits(0);
    with_server(
        &world,
        &recorder,
        "[cluster]",
        &format!("{flags} --at +40d"),
    )
    .finish();
}

#[cfg(feature = "registry")]
#[test]
fn previews() {
    let world = with_policy_of("previews");
    let (Some(cluster), Some(registry)) = (world.cluster(), world.registry(&[])) else {
        return;
    };
    registry.images(&["pr-1", "pr-2"], 30);
    // Other tests share the cluster.
    let own = format!("\"{}-{{pr", world.tag);
    world.write(
        "lapse.toml",
        world.read("lapse.toml").replacen("\"pr-{pr", &own, 2),
    );
    for number in 1..=3 {
        cluster.add_namespace(&format!("{}-{number}", world.tag));
    }
    cluster.kubectl("-n TAG-3 create configmap data");
    cluster.kubectl("-n TAG-3 label configmap data lapse.keep=true");
    cluster.create(json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": "unfinished" },
        "spec": { "suspend": true, "template": { "spec": { "restartPolicy": "Never", "containers": [{ "name": "a", "image": "none" }] } } },
    }));
    world.write(
        "open.json",
        json!([{ "number": 2 }, { "number": 9 }]).to_string(),
    );
    stand_in(&world, "gh", "exec cat open.json");
    let recorder = Recorder::before_cluster(&world, &cluster);
    let flags = format!(
        "--var context=lab --var repo=example/app --var jobs={} --var registry={} --var images=lapse/app --at +4d",
        world.tag, registry.url
    );
    let mut trial = with_server(&world, &recorder, "[cluster]", &flags);
    damage_file(
        &mut trial,
        &world,
        &format!("{PLAN} {flags}"),
        "open.json",
        |_| false,
    );
    mangle(&mut trial, &world, &recorder, &flags, "/apis");
    trial.finish();
}
