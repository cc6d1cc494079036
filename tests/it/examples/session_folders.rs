//! `examples/session-folders`. In the fixture s1, s2 and s4 are old, and s3 and s5 are from today.

use serde_json::json;

use super::with_fixtures_of;
use crate::harness::*;
use crate::records::{keys, read_json, steps_rise};

const LOG: &str = "sessions/sandbox_a.json";
const OTHER_LOG: &str = "sessions/sandbox_b.json";

fn sessions() -> World {
    let world = with_fixtures_of("session-folders");
    for log in [LOG, OTHER_LOG] {
        world.write(log, world.read(log).replace("TODAY", &days_ago(0)));
    }
    for name in ["s1", "s2", "s3", "s4", "s5", "unlogged"] {
        world.folder(&format!("sessions/session-{name}"), 400);
    }
    world
}

fn folders(world: &World) -> Vec<String> {
    world
        .left("sessions")
        .iter()
        .filter_map(|name| name.strip_prefix("session-"))
        .map(Into::into)
        .collect()
}

fn work_in(world: &World, session: &str) -> Running {
    world.process(&format!(
        "cd sessions/session-{session}; echo; exec sleep 600"
    ))
}

/// Makes `agent` the process of session s3.
fn log_pid(world: &World, agent: &Running) {
    let mut log = read_json(world, LOG);
    log["sessions"]["s3"]["pid"] = agent.0.id().into();
    world.write(LOG, log.to_string());
}

#[test]
fn a_process_that_has_inherited_an_old_sessions_pid_is_never_stopped() {
    let world = sessions();
    let mut stranger = world.process("cd /; echo; exec sleep 600");
    let mut log = read_json(&world, LOG);
    log["sessions"]["s1"]["pid"] = stranger.0.id().into();
    world.write(LOG, log.to_string());
    world.lapse("destroy sessions s1 --yes").exits(0);
    assert_eq!(stranger.0.try_wait().unwrap(), None);
}

#[test]
fn only_old_logged_folders_go_and_never_a_live_one() {
    let world = sessions();
    let _live = work_in(&world, "s2");
    world.apply(0);
    assert_eq!(folders(&world), ["s2", "s3", "s5", "unlogged"]);
    assert_eq!(keys(&world, LOG), ["s2", "s3"]);
    assert_eq!(keys(&world, OTHER_LOG), ["s5"]);
}

#[test]
fn with_retention_off_a_session_goes_only_on_request() {
    let world = sessions();
    world.lapse("apply --yes --var retention=off").exits(0);
    assert_eq!(folders(&world).len(), 6);
    world
        .lapse("destroy sessions s3 --yes --var retention=off")
        .exits(0);
    assert_eq!(folders(&world), ["s1", "s2", "s4", "s5", "unlogged"]);
    assert_eq!(keys(&world, LOG), ["s1", "s2"]);
}

#[test]
fn one_sandbox_is_swept_at_any_age_and_keeps_its_log() {
    let world = sessions();
    let live = work_in(&world, "s2");
    world
        .lapse("apply --yes --where sandbox=a --older-than 0")
        .exits(0);
    assert_eq!(folders(&world), ["s2", "s4", "s5", "unlogged"]);
    drop(live);
    world
        .lapse("apply --yes --where sandbox=a --older-than 0")
        .exits(0);
    assert_eq!(
        read_json(&world, LOG),
        json!({ "version": 1, "sandbox_id": "a", "sessions": {} })
    );
}

#[test]
fn a_teardown_stops_drains_and_deletes_the_folders_and_then_the_log() {
    let world = sessions();
    let flush = "sleep 1; echo done > sub/last && cp sub/last ../../flushed; exit 0";
    let mut agent = world.process(&format!(
        "cd sessions/session-s3; trap '{flush}' TERM; sleep 600 & echo; wait"
    ));
    log_pid(&world, &agent);

    let plan = world.document("destroy --where sandbox=a --yes", 0);
    steps_rise(
        &plan,
        &[&agent.0.id().to_string(), "sessions/session-s3", "s3", LOG],
    );
    assert_eq!(
        (agent.finish(), world.read("flushed")),
        (Some(0), "done\n".into())
    );
    assert_eq!(folders(&world), ["s4", "s5", "unlogged"]);

    world.apply(0);
    world.lapse("restore s3").exits(1);
    assert_eq!(
        world.left("sessions"),
        ["sandbox_b.json", "session-s5", "session-unlogged"]
    );
}

#[test]
fn a_teardown_keeps_the_log_while_a_stranger_holds_a_folder() {
    let world = sessions();
    let stranger = work_in(&world, "s2");
    world
        .lapse("destroy --where sandbox=a --yes")
        .exits(3)
        .says(&stranger.0.id().to_string());
    assert_eq!(keys(&world, LOG), ["s2"]);
}

#[test]
fn a_teardown_drains_the_sandboxs_container_before_its_folders_go() {
    let world = sessions();
    let Some(docker) = world.docker() else { return };
    let readme = world.read("README.md");
    let rule = readme
        .split_once("```toml")
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0;
    world.write(
        "lapse.toml",
        world.read("lapse.toml") + &rule.replace("sandbox-", &format!("{}-", world.tag)),
    );
    let script = "trap 'sleep 1; cat /s/session-s3/sub/data > /s/flushed; exit' TERM; touch /s/up; sleep 600 & wait";
    let mount = format!("{}:/s", world.path("sessions").display());
    docker.container_running(
        "a",
        &docker.image("box"),
        State::Running,
        &["-v", &mount],
        script,
    );
    wait_for("the container", || world.path("sessions/up").exists());

    world.lapse("destroy --where sandbox=a --yes").exits(0);
    assert_eq!(world.read("sessions/flushed"), "x");
    assert_eq!(folders(&world), ["s4", "s5", "unlogged"]);
    assert!(docker.left("container").is_empty() && !world.path(LOG).exists());
}

#[test]
fn a_teardown_takes_a_log_that_was_replaced_during_a_long_drain() {
    let world = sessions();
    world.write("lapse.toml", world.read("lapse.toml").replace("10s", "60s"));
    let save = format!("{MAKE_READINGS_STALE}; cp {LOG} new; mv new {LOG}; exit 0");
    let agent = world.process(&format!("trap '{save}' TERM; sleep 600 & echo; wait"));
    log_pid(&world, &agent);
    world.lapse("destroy --where sandbox=a --yes").exits(0);
    assert_eq!(
        world.left("sessions"),
        [
            "sandbox_b.json",
            "session-s4",
            "session-s5",
            "session-unlogged"
        ]
    );
}

#[test]
fn its_owner_loses_no_session_and_leaves_nothing() {
    let world = super::with_policy_of("session-folders");
    let (program, root) = (example("session-folders"), world.path("sessions"));
    let log = |id: &str| -> Option<serde_json::Value> {
        serde_json::from_slice(
            &std::fs::read(root.join(format!("sandbox_{}.json", &id[29..30]))).ok()?,
        )
        .ok()
    };
    let identity = |id: &str| {
        let made = root
            .join(format!("session-{id}"))
            .metadata()
            .ok()?
            .created()
            .ok()?;
        Some(format!("{} {made:?}", log(id)?["sessions"].get(id)?))
    };
    super::turmoil::Turmoil {
        sweep: world.command(["apply", "--yes", "--var", "retention=1ms"]),
        owner: &|id| vec![program.clone(), id[29..30].into(), id.into()],
        identity: &identity,
        after_a_crash: &|_| (),
    }
    .run(|| {
        world.left("sessions").iter().any(|name| {
            !name.starts_with("sandbox_") || world.read(format!("sessions/{name}")).contains("dir")
        })
    });
}
