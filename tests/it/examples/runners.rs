//! `examples/github-runner` and `examples/gitlab-runner`, each on an engine of its own.

use super::with_policy_of;
use crate::harness::State::{Exited, Running};
use crate::harness::{Docker, Engine, World, wait_for};

/// A Compose project with a running container, its network and its volume.
fn compose(docker: &Docker, image: &str, project: &str) {
    let label = format!("com.docker.compose.project={project}");
    docker.run(&[
        "network",
        "create",
        "--internal",
        "--label",
        &label,
        project,
    ]);
    docker.run(&["volume", "create", "--label", &label, project]);
    let data = format!("{project}:/data");
    docker.container(
        project,
        image,
        Running,
        &["--label", &label, "--network", project, "-v", &data],
    );
}

fn names(docker: &Docker, kind: &str) -> String {
    docker
        .run(&[kind, "ls", "--format", "{{.Name}}"])
        .replace('\n', " ")
}

/// Applies once what has been made so far is older than the longest job.
fn apply_after_the_longest_job(world: &World, flags: &str) {
    let flags = format!("{flags} --var longest_job=1s");
    wait_for("the longest job", || {
        let plan = world.plan(&flags, 0);
        let mut containers = plan
            .resources()
            .iter()
            .filter(|it| it["kind"] == "container");
        containers.all(|it| it["action"] == "delete")
    });
    world.lapse(&format!("apply --yes {flags}")).exits(0);
}

#[test]
fn github_runners_lose_what_jobs_left_and_nothing_of_a_job_between_two_steps() {
    let world = with_policy_of("github-runner");
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    for runner in ["r/busy", "r/idle"] {
        for folder in [
            "_work/app/app",
            "_work/site/site",
            "_work/_tool/node/20.1.0/x64",
            "_work/_actions/a",
            "bin.2.1.0",
            "bin.2.2.0",
        ] {
            world.folder(&format!("{runner}/{folder}"), 40);
        }
        for file in [
            "_work/site/site/junit.xml",
            "_work/_PipelineMapping/o/app/PipelineFolder.json",
            "_diag/Worker_20260101-000000-utc.log",
            "_diag/Runner_20260101-000000-utc.log",
        ] {
            world.file(&format!("{runner}/{file}"), 40);
        }
        world.sh(&format!(
            "cd {runner}; mkdir _work/_temp; ln -s $PWD/bin.2.2.0 bin"
        ));
    }
    world.age("r", 40);
    world.file(
        "r/idle/_work/_PipelineMapping/o/app/PipelineFolder.json",
        30,
    );
    world.file("r/busy/_work/_PipelineMapping/o/app/PipelineFolder.json", 0);
    world.file("r/busy/_work/_temp/_github_workflow/event.json", 0);
    let _listeners = ["busy", "idle"].map(|runner| {
        world.process(&format!(
            "cd r/{runner}; exec 3>> _diag/Runner_20260101-000000-utc.log; echo; exec sleep 600"
        ))
    });
    let image = docker.import("ci/app:1", &[], 0);
    docker.import("ci/app:2", &[], 0);
    compose(&docker, &image, "ci-7");
    compose(&docker, &image, "monitoring");
    let service = format!("{}_redis_1a2b3c", "f".repeat(32));
    docker.run(&["network", "create", "--internal", "github_network_f"]);
    docker.run(&[
        "run",
        "-d",
        "--pull=never",
        "--name",
        &service,
        "--label",
        "1a2b3c",
        "--network",
        "github_network_f",
        &image,
        "sleep",
        "600",
    ]);

    let flags = "--var root=r --var free=1kB";
    let old = [
        "r/busy/_diag/Worker_20260101-000000-utc.log",
        "r/busy/_work/site",
        "r/idle/_diag/Worker_20260101-000000-utc.log",
        "r/idle/_work/site",
    ];
    assert_eq!(world.plan(flags, 0).deletions(), old);
    world
        .plan(&format!("{flags} --at +31d"), 0)
        .says("r/busy/_work/app", "keep floor")
        .says("r/busy/_work/_tool/node/20.1.0", "keep live")
        .says("r/idle/_work/_tool/node/20.1.0", "delete expired")
        .says("r/idle/bin.2.1.0", "delete gone")
        .says("r/idle/bin.2.2.0", "keep live")
        .says("ci/app:2", "keep floor");

    apply_after_the_longest_job(&world, flags);
    assert_eq!(
        world.left("r/busy/_work"),
        ["_PipelineMapping", "_actions", "_temp", "_tool", "app"]
    );
    assert_eq!(
        docker.run(&["ps", "-a", "--format", "{{.Names}}"]),
        format!("{}-monitoring", world.tag)
    );
    assert_eq!(
        [names(&docker, "network"), names(&docker, "volume")]
            .map(|names| names.replace("bridge ", "")),
        ["host monitoring none", "monitoring"]
    );
}

#[test]
fn gitlab_runners_lose_old_builds_with_their_siblings_and_a_cancelled_jobs_services() {
    let world = with_policy_of("gitlab-runner");
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    for project in ["t1/0/group/app", "t1/1/group/sub/deep", "t2/0/group/app"] {
        for folder in ["/.git", "/build/x.tmp/.git", ".tmp/git-template"] {
            world.folder(&format!("g/builds/{project}{folder}"), 40);
        }
    }
    world.file("g/cache/group/app/main-protected/cache.zip", 40);
    // A job with no checkout has cloned something for itself.
    world.folder("g/builds/t2/0/group/bare/vendored/.git", 40);
    world.age("g", 40);
    // A job has just begun here, and has not touched the checkout yet.
    world.file("g/builds/t2/0/group/app.tmp/CI_SERVER_TLS_CA_FILE", 0);
    let image = docker.import("redis:7", &[], 0);
    let labels = ["managed=true", "runner.id=t3", "job.id=9"]
        .map(|label| format!("--label=com.gitlab.gitlab-runner.{label}"));
    let labels = labels.each_ref().map(String::as_str);
    docker.run(&[&["volume", "create"][..], &labels, &["runner-t3-cache"]].concat());
    docker.container("service", &image, Running, &labels);
    docker.container(
        "build",
        &image,
        Exited,
        &[&labels[..], &["-v", "runner-t3-cache:/cache"]].concat(),
    );
    docker.container("stranger", &image, Exited, &[]);

    let flags = "--var root=g --var free=1kB";
    let old = [
        "0/group/app",
        "0/group/app.tmp",
        "1/group/sub/deep",
        "1/group/sub/deep.tmp",
    ];
    assert_eq!(
        world.plan(flags, 0).deletions(),
        old.map(|path| format!("g/builds/t1/{path}"))
    );
    world
        .plan(&format!("{flags} --at +15d"), 0)
        .says(
            "g/cache/group/app/main-protected/cache.zip",
            "delete expired",
        )
        .says("runner-t3-cache", "delete expired");

    apply_after_the_longest_job(&world, flags);
    assert_eq!(
        world.left("g/builds/t2/0/group"),
        ["app", "app.tmp", "bare"]
    );
    assert_eq!(docker.left("container"), ["stranger"]);
    assert_eq!(names(&docker, "volume"), "runner-t3-cache");
}
