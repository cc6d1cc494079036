//! `destroy`: a decision that overrules measurements, and stops what it owns before it deletes.

use super::*;

/// Starts `script` in a session's folder, as the process that the session owns.
fn agent(world: &World, session: &str, script: &str) -> Running {
    let process = world.process(&format!("cd data/{session}; {script}"));
    set(world, session, "pid", process.0.id());
    set(world, session, "at", days_ago(0));
    process
}

#[test]
fn destroy_needs_a_selection_and_a_confirmation() {
    let world = sessions(&[("s", 40)], "");
    let mut process = agent(&world, "s", "echo; exec sleep 600");
    world.lapse("destroy --yes").exits(1).says("--all");
    world.lapse("destroy sessions --yes").exits(1).says("--all");
    Output::of(&mut world.command(["destroy", "sessions", "", "--yes"])).exits(1);
    world
        .lapse("destroy sessions --where session= --yes")
        .exits(1);
    world.lapse("destroy sessions s").exits(1).says("stop");
    world.lapse("destroy sessions s --dry-run").exits(0);
    assert_left(&world, &["s"]);
    assert!(lives(&mut process));
}

#[test]
fn an_id_that_matches_nothing_is_a_warning() {
    let world = sessions(&[("a", 40), ("b", 40)], "");
    assert!(
        world
            .lapse("destroy sessions a absent * --yes")
            .exits(0)
            .stderr
            .contains("absent")
    );
    assert_left(&world, &["b"]);
}

#[test]
fn destroy_overrules_age_floors_and_keep_if_for_what_it_selects_alone() {
    let world = sessions(
        &[("due", 40), ("s", 0)],
        "min_age = '1d'\nkeep_last = 1\nkeep_if = [{ path = 'data' }]",
    );
    world
        .document("destroy sessions s --yes", 0)
        .says("s", "delete requested");
    assert_left(&world, &["due"]);
}

#[test]
fn destroy_overrules_off_only_in_a_rule_that_it_selects() {
    let world = sessions(
        &[("s", 1)],
        "[folders.archive]\npaths = ['data/{session}']\nretention = 'off'",
    );
    world
        .lapse("destroy sessions s --yes")
        .exits(3)
        .says("folders.archive");
    assert_left(&world, &["s"]);
    world.lapse("destroy --where session=s --yes").exits(0);
    assert_left(&world, &[]);
}

#[test]
fn destroy_never_overrules_protection_or_use_and_then_stops_nothing() {
    let world = sessions(&[("guarded", 1), ("used", 1)], "");
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("guard.", "guard.protect = ['data/guarded']\nguard."),
    );
    let mut owned = agent(&world, "used", "echo; exec sleep 600");
    let stranger = world.process("cd data/used; echo; exec sleep 600");
    world
        .lapse("destroy sessions guarded --yes")
        .exits(3)
        .says("protect");
    world
        .lapse("destroy sessions used --yes")
        .exits(3)
        .says(&stranger.0.id().to_string());
    assert_left(&world, &["guarded", "used"]);
    assert!(lives(&mut owned));
}

#[test]
fn a_drain_that_outlasts_the_reading_ends_with_everything_deleted() {
    let world = sessions(&[("other", 1), ("s", 1)], "drain = '60s'");
    // On its way out it writes to its folder and to its entry.
    let writes =
        "echo done > last && cp last ../../flushed; sed -i s/running/stopped/ ../../store.json";
    let flush = format!("{MAKE_READINGS_STALE}; {writes}; exit 0");
    set(&world, "s", "state", "running");
    let mut process = agent(
        &world,
        "s",
        &format!("trap '{flush}' TERM; sleep 600 & echo; wait"),
    );
    let plan = world.document("destroy sessions s --yes", 0);
    assert_eq!(
        (process.finish(), world.read("flushed")),
        (Some(0), "done\n".into())
    );
    assert_eq!(plan.get("s")["outcome"], "deleted");
    assert_left(&world, &["other"]);
}

#[test]
fn a_stranger_that_arrives_during_the_drain_keeps_the_folder_and_its_entry() {
    let world = sessions(&[("s", 1)], "drain = '60s'");
    let flush = format!(
        "touch ../../draining; until [ -e ../../arrived ]; do sleep 0.1; done; {MAKE_READINGS_STALE}; exit"
    );
    let _process = agent(
        &world,
        "s",
        &format!("trap '{flush}' TERM; sleep 600 & echo; wait"),
    );
    let _stranger = world
        .process("echo; until [ -e draining ]; do sleep 0.1; done; cd data/s; touch ../../arrived; exec sleep 600");
    world.lapse("destroy sessions s --yes").exits(3);
    assert_left(&world, &["s"]);
}

#[test]
fn processes_drain_side_by_side() {
    let world = sessions(&[("a", 1), ("b", 1)], "drain = '30s'");
    // Each exits by itself only once the other has been told to stop.
    let mut processes = [("a", "b"), ("b", "a")].map(|(own, other)| {
        let flush =
            format!("touch ../../{own}; until [ -e ../../{other} ]; do sleep 0.1; done; exit 0");
        agent(
            &world,
            own,
            &format!("trap '{flush}' TERM; sleep 600 & echo; wait"),
        )
    });
    world.lapse("destroy sessions --all --yes").exits(0);
    assert_eq!(processes.each_mut().map(Running::finish), [Some(0); 2]);
    assert_left(&world, &[]);
}

#[test]
fn what_ignores_the_signal_is_killed_with_its_descendants() {
    let world = sessions(&[("s", 1)], "drain = '200ms'");
    let mut process = agent(
        &world,
        "s",
        "trap '' TERM; setsid sleep 90 & echo $! > ../../child; echo; wait",
    );
    world.lapse("destroy sessions s --yes").exits(0);
    assert_eq!(process.finish(), None);
    let child = std::fs::read_to_string(format!("/proc/{}/stat", world.read("child").trim()));
    assert!(child.ok().is_none_or(|stat| stat.contains(") Z ")));
    assert_left(&world, &[]);
}

#[test]
fn an_entry_that_removes_itself_during_the_drain_still_loses_its_folder() {
    for meanwhile in ["true", MAKE_READINGS_STALE] {
        let world = sessions(&[("s", 1)], "drain = '60s'");
        world.write("emptied", r#"{"sessions": {}}"#);
        let flush = format!("mv ../../emptied ../../store.json; {meanwhile}; exit");
        let _process = agent(
            &world,
            "s",
            &format!("trap '{flush}' TERM; sleep 600 & echo; wait"),
        );
        world.lapse("destroy sessions s --yes").exits(0);
        assert_left(&world, &[]);
    }
}

#[test]
fn a_container_drains_past_the_reading_before_its_folder_goes() {
    let world = sessions(&[("s", 40)], "");
    let Some(docker) = world.docker() else { return };
    policy(
        &world,
        &[FOLDER, r#"{ container = "TAG-{id}" }"#],
        "drain = '60s'",
    );
    world.folder("out", 0);
    let [work, out] = [("data/s", "work"), ("out", "out")]
        .map(|(from, to)| format!("{}:/{to}", world.path(from).display()));
    let flush = format!("{MAKE_READINGS_STALE} && cat /work/sub/data > /out/flushed; exit");
    let script = format!("trap '{flush}' TERM; touch /out/up; sleep 600 & wait");
    docker.container_running(
        "s",
        &docker.image("box"),
        State::Running,
        &["-v", &work, "-v", &out],
        &script,
    );
    wait_for("the container", || world.path("out/up").exists());
    world.lapse("destroy sessions s --yes").exits(0);
    assert_eq!(world.read("out/flushed"), "x");
    assert!(docker.left("container").is_empty());
    assert_left(&world, &[]);
}
