//! Commands under a limit on descriptors or threads.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::{Output, Plan, World, has, is_root, skip};

const LAPSE: &str = env!("CARGO_BIN_EXE_lapse");

#[test]
fn with_few_descriptors_probes_wait_their_turn_and_see_the_same_limit() {
    let world = World::new();
    for job in 0..96 {
        world.folder(&format!("jobs/{job}"), 30);
    }
    // The probe keeps its folder if it sees another limit. Together, the probes take longer than
    // one's time-out.
    world.policy(
        r#"[folders.jobs]
        paths = "jobs/*"
        retention = "7d"
        keep_if = [{ command = ["sh", "-c", "sleep 0.3; test $(ulimit -n) != 128", "{path}"], timeout = "3s" }]"#,
    );
    let plan = world.sh(&format!("ulimit -Sn 128; '{LAPSE}' plan --format json"));
    let plan = Plan {
        json: serde_json::from_str(&plan).unwrap(),
        root: world.root.clone(),
    };
    assert_eq!(plan.deletions().len(), 96);
}

#[test]
fn with_few_descriptors_many_deep_folders_go_at_once() {
    let world = World::new();
    let deep = "d/".repeat(20);
    world.sh(&format!(
        "for job in $(seq 48); do for part in a b c; do mkdir -p jobs/$job/$part/{deep}; done; done"
    ));
    world.policy("[folders.jobs]\npaths = 'jobs/*'\nretention = 'immediate'");
    world.sh(&format!("ulimit -n 128; '{LAPSE}' apply --yes >&2"));
    assert!(world.left("jobs").is_empty());
}

#[test]
fn with_no_thread_to_spare_init_and_a_light_status_still_work() {
    if !is_root() || !has("prlimit") || !has("setpriv") {
        return skip("root, prlimit and setpriv");
    }
    let world = World::new();
    world.sh(&format!(
        "cp '{LAPSE}' lapse; mkdir -p app/node_modules; touch app/package.json"
    ));
    world.env("DOCKER_HOST", "unix:///nonexistent/docker.sock");
    world.as_ordinary_user();
    // The limit does not bind root.
    let alone = "setpriv --reuid $(stat -c %u .) prlimit --nproc=1 ./lapse";
    world.sh(&format!("{alone} init"));
    assert!(world.read("lapse.toml").contains("[folders.node_modules]"));
    world.policy("[folders.modules]\npaths = 'app/*'\nretention = '7d'");
    assert!(
        world
            .sh(&format!("{alone} status --light"))
            .contains("folders.modules")
    );
}

#[test]
fn a_limit_on_threads_does_not_stop_a_plan() {
    // The limit counts all of a user's processes and does not bind root, so lapse runs as a user
    // who has none.
    const UNUSED_UID: u32 = 61_873;
    if !is_root() {
        return skip("root");
    }
    if !has("prlimit") {
        return;
    }
    let world = World::new();
    world.folder("d/a", 9);
    world.policy("[folders.d]\npaths = 'd/{job}'\nretention = '5d'");
    world.sh(&format!(
        "cp '{}' ../lapse; chown -R {UNUSED_UID} ..",
        env!("CARGO_BIN_EXE_lapse")
    ));
    for limit in [1, 2, 4] {
        for (args, words) in [
            ("plan", "1 to delete"),
            ("status --light", "folders.d"),
            ("init --policy d/x", "Wrote"),
        ] {
            let mut command = Command::new("prlimit");
            command
                .arg(format!("--nproc={limit}"))
                .arg(world.top.join("lapse"))
                .args(args.split(' '));
            command
                .current_dir(&world.root)
                .uid(UNUSED_UID)
                .gid(UNUSED_UID)
                .env_clear();
            command
                .env("LAPSE_STATE", world.top.join("state"))
                .env("RAYON_NUM_THREADS", "8");
            command.env("DOCKER_HOST", "unix:///nonexistent/docker.sock");
            Output::of(&mut command).exits(0).says(words);
        }
        world.sh("rm d/x");
    }
}
