//! The DaemonSet and the CronJob, as real pods on a containerd node.

use serde_json::json;

use super::example;
use super::kubernetes::build_image;
use crate::harness::{Cluster, World, has, wait_for};

/// Loads the Dockerfile's image into the node, under the name that the manifests have.
fn load_image(world: &World, cluster: &Cluster) -> Option<()> {
    let docker = world.docker()?;
    let image = build_image(world, &docker);
    world.sh(&format!(
        "mkdir saved; docker save {image} | tar -x -C saved; rm -f saved/index.json saved/oci-layout
         sed -i 's|{image}:latest|lapse:0.3.0|' saved/manifest.json; cd saved; tar -cf ../image.tar *"
    ));
    cluster.script("import", &[world.path("image.tar").to_str().unwrap()]);
    Some(())
}

#[test]
fn the_daemonset_and_the_cronjob_run_as_pods() {
    let world = World::new();
    let Some(cluster) = world
        .cluster()
        .filter(Cluster::has_node)
        .filter(|_| has("yq"))
    else {
        return;
    };
    if load_image(&world, &cluster).is_some() {
        the_daemonset_cleans_the_node_and_spares_what_a_pod_has_mounted(&world, &cluster);
        the_cronjob_cleans_under_the_role_that_rbac_prints(&world, &cluster);
    }
}

fn the_daemonset_cleans_the_node_and_spares_what_a_pod_has_mounted(
    world: &World,
    cluster: &Cluster,
) {
    let jobs = cluster.folder.join("srv/ci/jobs");
    let [idle, mounted] =
        ["idle", "mounted"].map(|name| jobs.join(format!("{}-{name}", world.tag)));
    world.sh(&format!(
        "for job in {} {}; do mkdir -p $job; touch -d '40 days ago' $job; done",
        idle.display(),
        mounted.display()
    ));
    let volume = json!({ "name": "work", "hostPath": { "path": format!("/srv/ci/jobs/{}-mounted", world.tag) } });
    let container = json!({ "name": "c", "image": "lab/busybox:1", "volumeMounts": [{ "name": "work", "mountPath": "/work" }] });
    cluster.create(json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "job" }, "spec": { "containers": [container], "volumes": [volume] } }));
    cluster.kubectl("wait --for condition=Ready pod/job --timeout 60s");
    // As with kind, this node is itself a container.
    world.sh(&format!(
        "cp -r {} node; sed -i 's/^    .guard.$/&\\n    local_pids = true/' node/configmap.yaml",
        example("kubernetes").display()
    ));
    cluster.kubectl(&format!("apply -f {}", world.path("node").display()));
    cluster.kubectl("rollout status daemonset/lapse --timeout 60s");
    wait_for("the first sweep", || {
        cluster
            .kubectl("logs daemonset/lapse")
            .contains("\"exit_code\":")
    });
    let log = cluster.kubectl("logs daemonset/lapse");
    assert!(log.contains("\"exit_code\":0"), "{log}");
    assert_eq!([idle.exists(), mounted.exists()], [false, true], "{log}");
    cluster.kubectl("delete daemonset/lapse pod/job --wait=false");
}

fn the_cronjob_cleans_under_the_role_that_rbac_prints(world: &World, cluster: &Cluster) {
    let folder = example("cronjob").display().to_string();
    world.sh(&format!(
        "yq -r 'select(.kind == \"ConfigMap\").data[]' {folder}/cronjob.yaml > lapse.toml"
    ));
    assert_eq!(
        world.lapse("rbac").exits(0).stdout,
        world.read(format!("{folder}/role.yaml"))
    );
    // Its namespace is the test's own, and nothing here can be two days old.
    world.sh(&format!("mkdir m; for f in cronjob role; do sed 's/\"ci\"/\"{}\"/; s/\"2d\"/\"immediate\"/' {folder}/$f.yaml > m/$f.yaml; done", world.tag));
    cluster.kubectl(&format!("apply -f {}", world.path("m").display()));
    cluster.kubectl("create job done --image lab/busybox:1 -- true");
    cluster.kubectl("create configmap job-junk");
    cluster.kubectl("wait --for condition=Complete job/done --timeout 60s");
    cluster.kubectl("create job sweep --from cronjob/lapse");
    wait_for("the sweep to end", || {
        !cluster
            .kubectl("get job/sweep -o jsonpath={.status.conditions}")
            .is_empty()
    });
    let log = cluster.kubectl("logs job/sweep");
    assert!(log.contains("Applied: 2 deleted"), "{log}");
    assert_eq!(
        (cluster.alive("jobs"), cluster.alive("configmaps")),
        (
            vec!["sweep".into()],
            vec!["lapse".into(), "lapse-cluster".into()]
        )
    );
}
