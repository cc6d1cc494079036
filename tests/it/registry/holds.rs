//! What clusters and engines hold. Other tests share the cluster, so each names its registry by its own host.

use std::time::Duration;

use serde_json::{Value, json};

use super::{OLD, let_days_pass, rule};
use crate::harness::registry::digest;
use crate::harness::{Cluster, Fault, Proxy, Registry, State, World, wait_for};
use crate::kubernetes::{object, template};

fn user(cluster: &Cluster) -> String {
    format!(
        "{{ context = 'lab', kubeconfig = '{}' }}",
        cluster.kubeconfig().display()
    )
}

fn set_up(world: &World, rest: &str) -> Option<(Cluster, Registry)> {
    let (cluster, registry) = (world.cluster()?, world.registry(&[])?);
    let table = registry
        .table(&user(&cluster))
        .replace("registry.test", "TAG.test/mirror");
    world.policy(&(table + &rule(rest)));
    Some((cluster, registry))
}

/// A template that no node takes.
fn running(image: &str) -> Value {
    let mut template = template(json!({}));
    template["spec"]["containers"][0]["image"] = json!(image);
    template
}

pub fn idle(kind: &str, name: &str, image: &str) -> Value {
    let mut template = running(image);
    template["metadata"]["labels"] = json!({ "app": name });
    object(
        kind,
        name,
        json!({ "spec": { "replicas": 0, "selector": { "matchLabels": { "app": name } }, "template": template } }),
    )
}

#[test]
fn any_template_or_custom_object_holds_its_image_under_any_alias_and_no_other_host() {
    let world = World::new();
    let Some((cluster, registry)) = set_up(&world, OLD) else {
        return;
    };
    let held = [
        "idle",
        "older",
        "set",
        "older-set",
        "init",
        "nightly",
        "custom",
        "parted",
        "yaml",
        "chart",
    ]
    .map(|it| format!("pr-{it}"));
    for tag in held
        .iter()
        .map(String::as_str)
        .chain(["pr-namesake", "pr-unused"])
    {
        registry.image(tag, 30);
    }
    let image = |tag: &str| format!("TAG.test/mirror/lapse/app:pr-{tag}");
    let mut init = running("none");
    init["spec"]["initContainers"] =
        json!([{ "name": "init", "image": format!("{}/lapse/app:pr-init", registry.host) }]);
    let mut job = running(&image("nightly"));
    job["spec"]["restartPolicy"] = json!("Never");
    let values = "image:\n  repository: TAG.test/mirror/lapse/app\n  tag: pr-parted\n";
    cluster.create(json!([
        idle("Deployment", "web", &image("older")),
        idle("StatefulSet", "db", &image("older-set")),
        idle("Deployment", "namesake", "TAG.test/lapse/app:pr-namesake"),
        object("Pod", "init", init),
        object("CronJob", "nightly", json!({ "spec": { "schedule": "0 0 * * *", "suspend": true, "jobTemplate": { "spec": { "template": job } } } })),
        object("SandboxClaim", "box", json!({ "spec": { "runner": { "ref": image("custom") } } })),
        object("Application", "chart", json!({ "spec": { "source": { "helm": { "values": values } } } })),
        object("Application", "release", json!({ "spec": { "chart": { "spec": { "chart": "app", "version": "pr-chart" } } } })),
        object("Application", "source", json!({ "spec": { "url": "oci://TAG.test/mirror/lapse" } })),
        object("ConfigMap", "agent", json!({ "data": { "pod.yaml": format!("containers:\n- image: {}\n", image("yaml")) } })),
    ]));
    wait_for("the first revisions", || {
        cluster.alive("replicasets,controllerrevisions").len() == 3
    });
    cluster.create(json!([
        idle("Deployment", "web", &image("idle")),
        idle("StatefulSet", "db", &image("set"))
    ]));

    let words = format!(
        "in use: used by CronJob/{}/nightly in the cluster lab",
        world.tag
    );
    world.lapse("why lapse/app:pr-nightly").says(&words);
    world.lapse("snapshot --out snapshot.json").exits(0);
    let gone = ["lapse/app:pr-namesake", "lapse/app:pr-unused"];
    assert_eq!(world.plan("--snapshot snapshot.json", 0).deletions(), gone);
    // What has been deployed for twice the retention is no cause for a warning. A namesake is.
    let report = world.document("apply --yes", 0);
    assert_eq!(report.deletions(), gone);
    let [warning] = &report.json["warnings"].as_array().unwrap()[..] else {
        panic!("{}", report.json)
    };
    assert!(
        warning["help"]
            .as_str()
            .unwrap()
            .contains(&format!("add \"{}.test\" to its `aliases`", world.tag))
    );
    registry.expect(&held.each_ref().map(String::as_str));
}

#[test]
fn a_pod_holds_the_digest_that_it_runs_and_that_goes_once_the_pod_has() {
    let world = World::new();
    let Some((cluster, registry)) = set_up(&world, OLD) else {
        return;
    };
    let name = |rest: &str| format!("{}/lapse/app{rest}", registry.host);
    // `stable` has moved on from the first two. Only the pod leads to the second.
    let (moved, of_untagged) = (
        registry.image("pr-moved", 30),
        registry.image("pr-amd64", 30),
    );
    let untagged = registry.index("", &[&of_untagged]);
    let (pulled, other) = (registry.image("", 30), registry.image("", 30));
    registry.index("pr-index", &[&pulled, &other]);
    registry.image("stable", 1);
    for (pod, runs) in [("a", &moved), ("b", &untagged)] {
        cluster.create(object("Pod", pod, running(&name(":stable"))));
        // A node gives any of the image's names.
        let id = if pod == "a" {
            format!("elsewhere.test/app@{}", digest(runs))
        } else {
            name(&format!("@{}", digest(runs)))
        };
        let container = running("")["spec"]["containers"][0]["name"].clone();
        let status = json!({ "name": container, "image": name(":stable"), "imageID": id, "ready": false, "restartCount": 0 });
        let patch = json!({ "status": { "containerStatuses": [status] } });
        cluster.kubectl(&format!(
            "patch pod {pod} --subresource status --type merge -p {patch}"
        ));
    }
    cluster.create(object(
        "Pod",
        "c",
        running(&name(&format!("@{}", digest(&pulled)))),
    ));
    world.apply(0).says("Applied: 2 deleted");
    registry.expect(&["stable", "pr-moved", "pr-amd64"]);
    assert_eq!([&pulled, &other].map(|it| registry.has(it)), [true, false]);

    world.apply(0).says("nothing to delete");
    cluster.kubectl("delete pod c");
    world.apply(0).says("Applied: 1 deleted");
    assert!(!registry.has(&pulled));
}

#[test]
fn a_tag_is_as_young_as_its_last_use() {
    let world = World::new();
    let Some((cluster, registry)) = set_up(&world, "names = 'pr-*'\nretention = '14d'") else {
        return;
    };
    registry.tag("stable", &registry.image("pr-1", 400));
    cluster.create(object(
        "Pod",
        "web",
        running(&format!("{}/lapse/app:stable", registry.host)),
    ));
    world.apply(0);
    world
        .lapse("why pr-1")
        .says("young")
        .says("/web in the cluster lab");
    let_days_pass(&world, 30);
    world
        .document("apply --yes", 0)
        .says("lapse/app:pr-1", "keep in-use");

    cluster.kubectl("delete pod web");
    registry.image("stable", 1);
    let_days_pass(&world, 13);
    world
        .document("apply --yes", 0)
        .says("lapse/app:pr-1", "keep young");
    let_days_pass(&world, 2);
    world.apply(0);
    registry.expect(&["stable"]);
}

#[test]
fn a_workload_and_its_tag_go_in_one_plan_if_they_are_a_unit() {
    let world = World::new();
    let Some((cluster, registry)) = set_up(&world, "names = 'pr-{pr}'\nretention = '14d'") else {
        return;
    };
    registry.image("pr-1", 30);
    cluster.create(idle(
        "Deployment",
        "pr-1",
        &format!("{}/lapse/app:pr-1", registry.host),
    ));
    wait_for("its revision", || cluster.alive("replicasets").len() == 1);
    world.apply(0);
    let_days_pass(&world, 30);
    let objects = format!(
        "{}[kubernetes.previews]\nkind = 'Deployment'\nnamespaces = '{}'\nnames = 'pr-{{pr}}'\nretention = 'immediate'\n",
        cluster.table(),
        world.tag
    );
    let tags = world.read("lapse.toml");
    world.write("lapse.toml", format!("{tags}{objects}"));
    world.plan("", 0).says("lapse/app:pr-1", "keep young");

    // The Deployment is only seconds old, and a unit is as young as its youngest member.
    let unit = "unit = '{pr}'\n";
    world.write(
        "lapse.toml",
        format!("{}{unit}{objects}{unit}", tags.replace("'14d'", "'1s'")),
    );
    wait_for("a second to pass", || {
        world.plan("", 0).deletions().len() == 2
    });
    world.apply(0).says("Applied: 2 deleted");
    registry.expect(&[]);
}

#[test]
fn a_user_that_cannot_be_read_stops_every_deletion_until_it_has_the_role_that_rbac_prints() {
    let world = World::new();
    let Some((cluster, registry)) = set_up(&world, OLD) else {
        return;
    };
    registry.images(&["pr-1", "pr-2"], 30);
    cluster.create(object(
        "SandboxClaim",
        "box",
        json!({ "spec": { "image": format!("{}/lapse/app:pr-1", registry.host) } }),
    ));
    let with = |used_by: &str| world.policy(&(registry.table(used_by) + &rule(OLD)));
    with(&format!(
        "{}, {{ docker = 'unix:///nonexistent/other.sock' }}",
        user(&cluster)
    ));
    world
        .apply(3)
        .says("the engine unix:///nonexistent/other.sock may use it: cannot read");

    cluster.kubectl("create serviceaccount cleaner");
    let token = cluster.kubectl("create token cleaner");
    let mut config: Value =
        serde_json::from_str(&cluster.kubectl("config view --raw --flatten --minify -o json"))
            .unwrap();
    config["users"][0]["user"] = json!({ "token": token });
    world.env(
        "KUBECONFIG",
        world.write("kubeconfig", config.to_string()).to_str(),
    );
    with("{ context = 'lab' }");
    world
        .apply(3)
        .says("lapse lacks the right to list pods across the cluster");
    let tag = &world.tag;
    let roles = world
        .lapse(&format!("rbac --name {tag} --account {tag}/cleaner"))
        .exits(0)
        .stdout;
    assert!(
        !roles.contains("secrets") && !roles.contains("\"*\"") && !roles.contains("delete"),
        "{roles}"
    );
    let grant = |roles: &str| {
        cluster.kubectl(&format!(
            "apply -f {}",
            world.write("roles.yaml", roles).display()
        ))
    };
    grant(&roles.replace(", \"podtemplates\"", ""));
    wait_for("the role", || {
        world
            .lapse("plan")
            .stdout
            .contains("`allow_unlisted`: [\"podtemplates\"]")
    });
    registry.expect(&["pr-1", "pr-2"]);

    with("{ context = 'lab', allow_unlisted = 'podtemplates' }");
    world.plan("", 0).says("lapse/app:pr-2", "delete expired");
    grant(&roles);
    with("{ context = 'lab' }");
    wait_for("the whole role", || world.lapse("plan").code == Some(0));
    world.apply(0);
    registry.expect(&["pr-1"]);
}

#[test]
fn a_container_holds_its_tag_and_its_digest_and_goes_first_if_a_rule_takes_it() {
    let world = World::new();
    let (Some(docker), Some(registry)) = (world.docker(), world.registry(&[])) else {
        return;
    };
    let name = |tag: &str| format!("{}/lapse/app:{tag}", registry.host);
    for (tag, state) in [
        ("pr-running", State::Running),
        ("pr-exited", State::Exited),
        ("pr-job", State::Exited),
    ] {
        registry.image(tag, 30);
        docker.container(tag, &docker.import(&name(tag), &[], 0), state, &[]);
    }
    registry.images(&["pr-unused", "pr-by-id"], 30);
    docker.import(&name("pr-unused"), &[], 0);
    let id = docker.run(&[
        "inspect",
        "-f",
        "{{.Id}}",
        &docker.import(&name("pr-by-id"), &[], 0),
    ]);
    docker.container("by-id", &id, State::Created, &[]);
    let containers = "[containers.jobs]\nnames = 'TAG-pr-job'\nretention = 'immediate'";
    world.policy(&format!(
        "{}{}{containers}",
        registry.table(&format!("{{ docker = '{}' }}", docker.host)),
        rule(OLD)
    ));
    world
        .lapse("why lapse/app:pr-exited")
        .says(&format!("container {}-pr-exited in the engine", world.tag));
    world
        .apply(0)
        .says(&format!("after container {}-pr-job", world.tag))
        .says("Applied: 3 deleted");
    registry.expect(&["pr-running", "pr-exited", "pr-by-id"]);
}

#[test]
fn a_container_that_goes_in_the_middle_of_a_second_look_does_not_keep_its_tag() {
    let world = World::new();
    let (Some(docker), Some(registry)) = (world.docker(), world.registry(&[])) else {
        return;
    };
    registry.images(&["pr-job", "pr-unused"], 30);
    let image = docker.import(&format!("{}/lapse/app:pr-job", registry.host), &[], 0);
    docker.container("job", &image, State::Exited, &[]);
    world.policy(&format!(
        "{}{}[containers.jobs]\nnames = 'TAG-job'\nretention = 'immediate'",
        registry.table(&format!("{{ docker = '{}' }}", docker.host)),
        rule(OLD)
    ));
    // The look for `pr-unused` takes `pr-job` along while the container is being deleted. `used_by` asks the engine
    // directly, and could still find the container. The list for `[containers.jobs]` comes late, and lacks it.
    let proxy = Proxy::start(&world, &docker);
    proxy.inject(|request| {
        let delay = |millis| Fault::Delay(Duration::from_millis(millis));
        match request.starts_with("DELETE") {
            true => Some(delay(500)),
            false => request.contains("/containers/json").then(|| delay(1500)),
        }
    });
    world.apply(0).says("Applied: 3 deleted");
    registry.expect(&[]);
}

#[test]
fn a_container_holds_the_digest_that_it_was_pulled_by_after_its_tag_has_moved() {
    let world = World::new();
    let (Some(docker), Some(registry)) = (world.docker(), world.registry(&[])) else {
        return;
    };
    let stable = docker.import(&format!("{}/lapse/app:stable", registry.host), &[], 0);
    docker.run(&["push", &stable]);
    crate::harness::run(&mut registry.crane(&["tag", &stable, "pr-1"]));
    docker.container("web", &stable, State::Created, &[]);
    registry.image("stable", 0);
    let rule = rule("names = 'pr-*'\nretention = 'immediate'");
    world.policy(&(registry.table(&format!("{{ docker = '{}' }}", docker.host)) + &rule));
    world.plan("", 0).says("lapse/app:pr-1", "keep in-use");
    docker.run(&["rm", &format!("{}-web", world.tag)]);
    world.plan("", 0).says("lapse/app:pr-1", "delete expired");
}
