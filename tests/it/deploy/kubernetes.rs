//! The ConfigMap, and the DaemonSet with its image.

use std::os::unix::net::UnixListener;

use super::*;
use crate::generated::schema_errors;

#[test]
fn the_configmaps_policy_is_valid() {
    let Some(map) = yaml("kubernetes/configmap.yaml") else {
        return;
    };
    let (world, policy) = (World::new(), text(&map["data"]["lapse.toml"]));
    world.write("lapse.toml", policy);
    world.lapse("validate").exits(0);
    assert_eq!(schema_errors(policy), [""; 0]);
}

/// Builds the Dockerfile on a base of busybox and the binary's libraries, since no image can be
/// pulled. `LAPSE_TEST_BINARY` names another binary to pack, such as a release build.
pub fn build_image(world: &World, docker: &Docker) -> String {
    let binary = std::env::var("LAPSE_TEST_BINARY").unwrap_or(LAPSE.into());
    let (base, image) = (
        format!("{}/base", world.tag),
        format!("{}/lapse", world.tag),
    );
    world.sh(&format!(
        "mkdir -p context base/bin; strip -o context/lapse {binary}
         cp \"$(command -v busybox)\" base/bin/sh; cp --parents $(ldd context/lapse | grep -o '/[^ ]*') base
         tar -C base -c . | docker import -c 'LABEL {}' - {base}",
        docker.label()
    ));
    let mut build = docker.command(&[
        "build",
        "--network",
        "none",
        "--force-rm",
        "-t",
        &image,
        "-f",
    ]);
    build.arg(example("Dockerfile")).args([
        "--build-arg",
        &format!("BASE={base}"),
        "--build-arg",
        "PACKAGES=",
    ]);
    // The classic builder needs no plugin, and leaves no build cache behind.
    run(build.arg(world.path("context")).env("DOCKER_BUILDKIT", "0"));
    image
}

/// The pod as flags of `docker run`. Its work folder is `srv/ci` in the world, at the same path
/// inside and outside.
fn docker_flags(world: &World, docker: &Docker, pod: &Value) -> Vec<String> {
    let container = &pod["containers"][0];
    let security = &container["securityContext"];
    let mut flags = vec![format!("--user={}", security["runAsUser"])];
    for (is_set, flag) in [
        (pod["hostPID"] == true, "--pid=host"),
        (security["readOnlyRootFilesystem"] == true, "--read-only"),
        (
            security["allowPrivilegeEscalation"] == false,
            "--security-opt=no-new-privileges",
        ),
        (
            security["appArmorProfile"]["type"] == "Unconfined",
            "--security-opt=apparmor=unconfined",
        ),
    ] {
        flags.extend(is_set.then(|| flag.into()));
    }
    for verb in ["drop", "add"] {
        flags.extend(
            list(&security["capabilities"][verb])
                .iter()
                .map(|name| format!("--cap-{verb}={}", text(name))),
        );
    }
    for mount in list(&container["volumeMounts"]) {
        let (name, inside) = (text(&mount["name"]), text(&mount["mountPath"]));
        let volume = named(&pod["volumes"], name);
        assert!(
            volume["configMap"].is_object() || volume["hostPath"]["path"] == inside,
            "{volume}"
        );
        let scratch = world.path(&inside[1..]).display().to_string();
        let (source, target) = match name {
            "work" => (scratch.as_str(), scratch.as_str()),
            _ => (scratch.as_str(), inside),
        };
        flags.push(format!(
            "--volume={source}:{target}:{}",
            if mount["readOnly"] == true {
                "ro"
            } else {
                "rw"
            }
        ));
    }
    flags.push(format!(
        "--volume={}:/var/run/docker.sock",
        docker.host.trim_start_matches("unix://")
    ));
    flags
}

#[test]
fn the_daemonset_cleans_its_node_and_spares_what_is_in_use_and_itself() {
    let (Some(set), Some(map)) = (
        yaml("kubernetes/daemonset.yaml"),
        yaml("kubernetes/configmap.yaml"),
    ) else {
        return;
    };
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    if !is_root() {
        return skip("root, to act as several users");
    }
    let (pod, image) = (
        &set["spec"]["template"]["spec"],
        build_image(&world, &docker),
    );
    assert_eq!(
        named(&pod["volumes"], "policy")["configMap"]["name"],
        map["metadata"]["name"]
    );

    // One more rule makes lapse's own container due. The links are those of a mounted ConfigMap.
    let policy =
        text(&map["data"]["lapse.toml"]).replace("/srv", world.path("srv").to_str().unwrap());
    let own =
        "[containers.own]\nnames = 'TAG-pod*'\ninclude_running = true\nretention = 'immediate'";
    world.write(
        "etc/lapse/..1/lapse.toml",
        (policy.replace("ci-job", "TAG-job") + own).replace("TAG", &world.tag),
    );
    world.sh("cd etc/lapse; ln -s ..1 ..data; ln -s ..data/lapse.toml .; cd ../..; mkdir -p var/lib/lapse");
    for job in ["idle", "listened-in", "mounted", "worked-in"] {
        world.folder(&format!("srv/ci/jobs/{job}"), 40);
    }
    let _socket = UnixListener::bind(world.path("srv/ci/jobs/listened-in/socket")).unwrap();
    world.sh("cd srv/ci; chown -R 65534 jobs; chmod 700 jobs/*; chmod 1777 jobs");
    world.age("srv/ci/jobs", 40);
    world.folder("srv/ci/jobs/new", 5);
    let _user = world.process(
        "cd srv/ci/jobs/worked-in; exec setpriv --reuid 65534 sh -c 'echo ready; exec sleep 600'",
    );
    let mount = format!(
        "--volume={}:/work",
        world.path("srv/ci/jobs/mounted").display()
    );
    docker.container("other", &docker.image("other"), State::Created, &[&mount]);
    docker.container(
        "pod-before",
        &format!("{}/other", world.tag),
        State::Created,
        &[],
    );

    let (name, flags) = (
        format!("{}-pod", world.tag),
        docker_flags(&world, &docker, pod),
    );
    let start = |flags: &[String]| {
        let mut command = docker.command(&[
            "run",
            "--name",
            &name,
            "--label",
            &docker.label(),
            "--network",
            "none",
        ]);
        command.args(flags);
        command
    };

    // Without either of these, lapse cannot see the process, and must say so.
    let blind = ["--pid=host", "--cap-add=SYS_PTRACE"].map(|needed| {
        let fewer: Vec<_> = flags
            .iter()
            .filter(|flag| *flag != needed)
            .cloned()
            .collect();
        let json = Output::of(start(&fewer).args(["--rm", &image, "plan", "--format", "json"]))
            .exits(3)
            .json();
        (
            needed,
            Plan {
                json,
                root: world.root.clone(),
            },
        )
    });

    run(start(&flags)
        .args(["--detach", &image])
        .args(list(&pod["containers"][0]["args"]).iter().map(text)));
    wait_for("the first sweep", || {
        world.path("var/lib/lapse/lapse.prom").exists()
    });
    docker.run(&["stop", "--time", "60", &name]);
    let log = Output::of(&mut docker.command(&["logs", &name])).says("\"exit_code\":0");
    assert_eq!(docker.run(&["wait", &name]), "0", "{}", log.stderr);
    assert_eq!(docker.left("container"), ["other", "pod"]);
    assert_eq!(
        world.left("srv/ci/jobs"),
        ["listened-in", "mounted", "new", "worked-in"],
        "{}",
        log.stdout
    );
    for (needed, plan) in blind {
        plan.says("srv/ci/jobs/worked-in", "unknown unreadable")
            .says(&name, "keep protected");
        assert!(
            plan.json.to_string().contains("hidden-processes"),
            "without {needed}"
        );
    }
}
