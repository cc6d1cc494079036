//! The recipes that clean a registry, with stand-ins for `gh` and `aws`.

use serde_json::json;

use crate::examples::{stand_in, with_policy_of};
use crate::harness::registry::digest;
use crate::harness::{REPOSITORY, Registry, World};

/// Points a hosted registry's recipe at this one.
pub fn point_at(world: &World, recipe: &str, url: &str) {
    world.sh(&format!("cp {REPOSITORY}/examples/{recipe}/*.sh ."));
    let has_a_cluster = world.top.join("kubeconfig").exists();
    let line = |line: &str| match line.split(' ').next() {
        Some("url") => format!("url = '{url}'\n"),
        Some("used_by") if !has_a_cluster => "used_by = []\n".into(),
        _ => format!("{line}\n"),
    };
    world.write(
        "lapse.toml",
        String::from_iter(world.read("lapse.toml").lines().map(line)),
    );
}

fn deletes(registry: &Registry, repo: &str) -> String {
    format!("exec crane delete {}/{repo}@", registry.host)
}

#[cfg(feature = "kubernetes")]
#[test]
fn previews_deletes_a_closed_pull_requests_namespace_and_then_its_tags_in_one_plan() {
    let world = with_policy_of("previews");
    let (Some(cluster), Some(registry)) = (world.cluster(), world.registry(&[])) else {
        return;
    };
    // Other tests share the cluster, and no namespace here can be three days old.
    let (tag, policy) = (&world.tag, world.read("lapse.toml"));
    let (of_namespaces, rest) = policy.split_once("[tags.previews]").unwrap();
    let of_namespaces = of_namespaces
        .replace("\"pr-{pr", &format!("\"{tag}-{{pr"))
        .replace("\"3d\"", "\"immediate\"");
    world.write(
        "lapse.toml",
        format!("{of_namespaces}[tags.previews]{rest}"),
    );
    for number in [1, 2] {
        let (namespace, image) = (format!("{tag}-{number}"), format!("pr-{number}-9f3c2e1"));
        registry.index(&image, &[&registry.image("", 9)]);
        cluster.add_namespace(&namespace);
        let mut web = super::holds::idle(
            "Deployment",
            "web",
            &format!("{}/lapse/app:{image}", registry.host),
        );
        (web["metadata"]["namespace"], web["spec"]["replicas"]) = (json!(namespace), json!(1));
        cluster.create(web);
        crate::harness::wait_for("its pod", || {
            cluster.alive(&format!("pods -n {namespace}")).len() == 1
        });
    }
    registry.images(&["pr-1", "pr-2", "pr-3"], 9);
    cluster.create(super::holds::idle(
        "Deployment",
        "demo",
        &format!("{}/lapse/app:pr-3", registry.host),
    ));
    stand_in(&world, "gh", r#"echo '[{"number": 2}]'"#);
    world.env("KUBECONFIG", cluster.kubeconfig().to_str());

    // Each deletion makes all readings stale, so the tags get a look while their namespace is terminating.
    let hook = format!(
        "after_delete = ['sh', '-c', '''{}''']\ninclude_running",
        crate::harness::MAKE_READINGS_STALE
    );
    world.write(
        "lapse.toml",
        world.read("lapse.toml").replace("include_running", &hook),
    );
    let vars = format!(
        "--var context=lab --var repo=o/r --var jobs={tag} --var registry={} --var images=lapse/app",
        registry.url
    );
    let report = world.document(&format!("apply --yes {vars}"), 0);
    let step = |name: &str| report.get(name)["step"].as_u64().unwrap();
    assert!(step(&format!("Namespace/{tag}-1")) < step("lapse/app:pr-1-9f3c2e1"));
    assert_eq!(report.deletions().len(), 4);
    registry.expect(&["pr-2", "pr-2-9f3c2e1", "pr-3"]);
    assert!(cluster.alive("namespaces").contains(&format!("{tag}-2")));
    cluster.kubectl("delete namespace TAG-2 --wait=false");
}

#[test]
fn ghcr_deletes_each_version_by_the_number_that_github_gives_its_digest() {
    let world = with_policy_of("ghcr");
    let Some(registry) = world.registry(&[]).filter(|_| crate::harness::has("jq")) else {
        return;
    };
    point_at(&world, "ghcr", &registry.url);
    let repo = "lapse/tools/app";
    let images =
        Vec::from_iter((0..5).map(|it| registry.image(&format!("{repo}:pr-{it}"), 30 - it)));
    let versions = images
        .iter()
        .zip(100..)
        .map(|(it, id)| json!({ "id": id, "name": digest(it) }));
    world.write("versions.json", json!(Vec::from_iter(versions)).to_string());
    let versions = "orgs/lapse/packages/container/tools%2Fapp/versions";
    let script = format!(
        r#"case "$*" in
        "api --paginate {versions}?per_page=100 --jq "*) jq "$5" versions.json ;;
        "api --method DELETE {versions}/"*) {}$(jq -r ".[] | select(.id == ${{4##*/}}) | .name" versions.json) ;;
        *) exit 2 ;;
        esac"#,
        deletes(&registry, repo)
    );
    stand_in(&world, "gh", &script);
    world
        .lapse(&format!(
            "apply --yes --var package={repo} --var context=none"
        ))
        .exits(0);
    registry.expect_in(repo, &["pr-2", "pr-3", "pr-4"]);
}

#[test]
fn ecr_deletes_by_digest_and_reports_a_failure_that_aws_only_prints() {
    let world = with_policy_of("ecr");
    let Some(registry) = world.registry(&[]) else {
        return;
    };
    point_at(&world, "ecr", &registry.url);
    (0..3).for_each(|it| _ = registry.image(&format!("git-{it}"), 30 - it));
    let apply = || {
        world.lapse(
            "apply --yes --var account=12 --var region=eu --var repo=lapse/app --var context=none",
        )
    };
    apply().exits(0);
    super::let_days_pass(&world, 31);
    stand_in(
        &world,
        "aws",
        "echo 'The image is referenced by a manifest list'",
    );
    assert_ne!(apply().says("referenced by a manifest list").code, Some(0));
    let start = "ecr batch-delete-image --registry-id 12 --region eu --repository-name lapse/app --image-ids imageDigest=";
    let script = format!(
        r#"case "$*" in "{start}"*) {}${{10#*=}} ;; *) exit 2 ;; esac"#,
        deletes(&registry, "lapse/app")
    );
    stand_in(&world, "aws", &script);
    apply().exits(0);
    registry.expect(&["git-1", "git-2"]);
}
