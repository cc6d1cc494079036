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
        the_cronjob_runs_the_previews_recipe_as_a_laptop_does(&world, &cluster);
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
        world.lapse("rbac --account ci/lapse").exits(0).stdout,
        world.read(format!("{folder}/role.yaml"))
    );
    // Its namespace is the test's own, and nothing here can be two days old.
    world.sh(&format!("mkdir m; for f in cronjob role; do sed 's/\"ci\"/\"{}\"/g; s/\"2d\"/\"immediate\"/' {folder}/$f.yaml > m/$f.yaml; done", world.tag));
    cluster.kubectl(&format!("apply -f {}", world.path("m").display()));
    cluster.kubectl("create job done --image lab/busybox:1 -- true");
    cluster.kubectl("run failed --image lab/busybox:1 --restart Never -- false");
    cluster.kubectl("wait --for condition=Complete job/done --timeout 60s");
    cluster.kubectl("wait --for jsonpath={.status.phase}=Failed pod/failed --timeout 60s");
    let log = sweep(cluster, "sweep");
    assert!(log.contains("Applied: 2 deleted"), "{log}");
    assert_eq!(cluster.alive("jobs"), ["sweep"]);
}

/// Runs the CronJob once, and returns its log.
fn sweep(cluster: &Cluster, name: &str) -> String {
    cluster.kubectl(&format!("create job {name} --from cronjob/lapse"));
    wait_for("the sweep to end", || {
        !cluster
            .kubectl(&format!(
                "get job/{name} -o jsonpath={{.status.conditions}}"
            ))
            .is_empty()
    });
    cluster.kubectl(&format!("logs job/{name}"))
}

/// No package can be installed here, so `gh` is a stand-in that the policy's ConfigMap brings along.
fn the_cronjob_runs_the_previews_recipe_as_a_laptop_does(world: &World, cluster: &Cluster) {
    let dockerfile = world.read(example("Dockerfile"));
    let packages = dockerfile
        .lines()
        .find(|line| line.starts_with("ARG PACKAGES"))
        .unwrap();
    assert!(packages.contains(" gh ") && packages.contains("ca-certificates"));
    let tag = &world.tag;
    let policy = world
        .read(example("../previews/lapse.toml"))
        .replace("\"pr-{pr", &format!("\"{tag}-{{pr"));
    // The node reaches no registry, so this is the recipe as its README has it for that case.
    let is_of_a_registry = |table: &&str| {
        table.contains("[registries.") || table.contains("[tags.") || table.contains("[[test]]")
    };
    let tables = Vec::from_iter(policy.split("\n\n").filter(|it| !is_of_a_registry(it)));
    let policy = tables
        .join("\n\n")
        .replace("\nregistry =", "\n#")
        .replace("\nimages =", "\n#");
    world.write("lapse.toml", policy.replace("\"3d\"", "\"immediate\""));
    let vars = format!("--var=context=lab --var=repo=example/app --var=jobs={tag}");
    let roles = world
        .lapse(&format!("rbac --name {tag} --account {tag}/lapse {vars}"))
        .exits(0)
        .stdout;
    cluster.kubectl(&format!(
        "apply -f {}",
        world.write("roles.yaml", roles).display()
    ));
    let gh = "#!/bin/sh\n[ \"$GH_TOKEN\" = token ] && echo '[{\"number\": 2}]'";
    cluster.create(json!([
        { "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "lapse-cluster" }, "data": { "lapse.toml": world.read("lapse.toml"), "gh": gh } },
        { "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "lapse" }, "stringData": { "GH_TOKEN": "token", "PATH": "/etc/lapse" } },
    ]));
    let pod = "/spec/jobTemplate/spec/template/spec";
    let mut patch: Vec<_> = vars.split(' ').map(|flag| json!({ "op": "add", "path": format!("{pod}/containers/0/args/-"), "value": flag })).collect();
    patch.push(json!({ "op": "add", "path": format!("{pod}/volumes/1/configMap/defaultMode"), "value": 0o555 }));
    cluster.kubectl(&format!(
        "patch cronjob lapse --type json --patch-file {}",
        world
            .write("patch.json", json!(patch).to_string())
            .display()
    ));
    ["TAG-1", "TAG-2"]
        .iter()
        .for_each(|name| cluster.add_namespace(name));
    let log = sweep(cluster, "previews");
    assert!(
        log.contains("1 terminating") && log.contains(&format!("{tag}-1")),
        "{log}"
    );
    assert!(cluster.alive("namespaces").contains(&format!("{tag}-2")));
}
