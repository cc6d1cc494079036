//! `unit`: all the members go, or none.

use super::{LOGS, WORKSPACES};
use crate::harness::{State, World};

fn jobs(ages: &[(&str, i64, i64)]) -> World {
    let world = World::new();
    for (job, workspace, log) in ages {
        world.folder(&format!("ws/{job}"), *workspace);
        world.folder(&format!("ws/{job}@tmp"), *workspace);
        world.file(&format!("logs/{job}.log"), *log);
    }
    world
}

#[test]
fn a_unit_goes_only_when_every_member_is_due_and_none_is_held() {
    let world = jobs(&[
        ("old", 30, 30),
        ("young", 30, 1),
        ("busy", 30, 30),
        ("slow", 10, 10),
    ]);
    world.policy(&format!(
        "{WORKSPACES}retention = '7d'\n{LOGS}retention = '14d'\n"
    ));
    let _job = world.process("cd ws/busy@tmp; echo; exec sleep 600");
    let plan = world.plan("", 0);
    assert_eq!(plan.deletions(), ["logs/old.log", "ws/old", "ws/old@tmp"]);
    plan.says("ws/young", "keep young");
    assert_eq!(plan.get("ws/old@tmp")["unit"], "old");
    world.lapse("why logs/busy.log").exits(0).says("ws/busy");
    world.apply(0);
    assert_eq!(world.left("logs"), ["busy.log", "slow.log", "young.log"]);
}

#[test]
fn a_unit_counts_once_for_floors_and_for_max_count() {
    let world = jobs(&[("a", 30, 30), ("b", 20, 20), ("c", 10, 10)]);
    for keys in ["retention = '1d'\nkeep_last = 2", "max_count = 2"] {
        world.policy(&format!("{WORKSPACES}{keys}\n"));
        assert_eq!(
            world.plan("", 0).deletions(),
            ["ws/a", "ws/a@tmp"],
            "{keys}"
        );
    }
}

#[test]
fn a_ceiling_takes_a_unit_only_if_its_other_rules_let_it() {
    let world = jobs(&[("a", 30, 30), ("b", 10, 10)]);
    let whole = ["logs/a.log", "ws/a", "ws/a@tmp"];
    for (keys, deletions) in [
        ("retention = '90d'", &[][..]),
        ("retention = '20d'", &whole),
        ("max_size = '1GB'", &whole),
    ] {
        world.policy(&format!("{WORKSPACES}max_count = 1\n{LOGS}{keys}\n"));
        assert_eq!(world.plan("", 0).deletions(), deletions, "{keys}");
    }
}

#[test]
fn a_run_that_leaves_out_one_member_takes_none() {
    let world = jobs(&[("a", 30, 30)]);
    world.policy(&format!(
        "{WORKSPACES}retention = '7d'\n{LOGS}retention = '7d'\n"
    ));
    world.lapse("apply --yes --only folders.w").exits(0);
    world
        .lapse("destroy --yes folders.w ws/a")
        .exits(3)
        .says("logs/a.log");
    assert_eq!(world.left("ws"), ["a", "a@tmp"]);
    assert_eq!(world.left("logs"), ["a.log"]);
}

#[test]
fn a_member_that_comes_into_use_after_the_plan_keeps_its_unit() {
    let world = jobs(&[("a", 30, 30), ("b", 30, 30)]);
    world.policy(&format!(
        "{WORKSPACES}retention = '7d'\n{LOGS}retention = '7d'\n"
    ));
    world.plan("--out saved", 0);
    let _job = world.process("cd ws/a@tmp; echo; exec sleep 600");
    world.lapse("apply --yes saved");
    assert_eq!(world.left("ws"), ["a", "a@tmp"]);
    assert_eq!(world.left("logs"), ["a.log"]);
}

#[test]
fn a_failed_hook_of_one_member_keeps_the_whole_unit() {
    let world = jobs(&[("a", 30, 30)]);
    world.policy(&format!(
        "{WORKSPACES}retention = '7d'\n{LOGS}retention = '7d'\nbefore_delete = ['false']\n"
    ));
    world.apply(3);
    assert_eq!(world.left("ws"), ["a", "a@tmp"]);
    assert_eq!(world.left("logs"), ["a.log"]);
}

#[test]
fn a_unit_that_may_have_a_member_in_an_unread_source_is_unknown() {
    let world = jobs(&[("a", 30, 30)]);
    world.policy(&format!(
        "{WORKSPACES}retention = '7d'\n{LOGS}retention = '7d'\n"
    ));
    world.as_ordinary_user();
    world.sh("chmod 0 logs");
    let plan = world.plan("", 3);
    assert_eq!(plan.get("ws/a")["action"], "unknown");
    assert_eq!(plan.deletions(), [""; 0]);
}

#[test]
fn a_compose_project_goes_whole_and_a_member_with_no_value_is_unknown() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    for (project, state) in [("up", State::Running), ("down", State::Exited)] {
        let label = ["--label", &format!("project={project}")];
        docker.container(&format!("{project}-db"), &image, state, &label);
        docker.container(&format!("{project}-migrate"), &image, State::Exited, &label);
        let volume = format!("{}-{project}", world.tag);
        docker.run(&[
            "volume",
            "create",
            "--label",
            &docker.label(),
            label[0],
            label[1],
            &volume,
        ]);
    }
    let stray = docker.container("stray", &image, State::Exited, &[]);
    let keys =
        "labels = 'lapse-test=TAG'\nretention = 'immediate'\nunit = 'compose/{label.project}'";
    world.policy(&format!("[containers.c]\n{keys}\n[volumes.v]\n{keys}\n"));
    assert_eq!(world.plan("", 3).get(&stray)["action"], "unknown");
    world.apply(3);
    assert_eq!(docker.left("container"), ["stray", "up-db", "up-migrate"]);
    assert_eq!(docker.left("volume"), ["up"]);
}

#[test]
fn the_rest_of_a_unit_goes_although_its_first_member_has_gone_meanwhile() {
    let world = crate::paths::old_files(&["d/u.a", "d/u.b", "d/u.c"], "");
    world.policy(&format!(
        "[files.r]\npaths = 'd/{{name}}.*'\nunit = '{{name}}'\nretention = '7d'\n\
         before_delete = ['sh', '-c', 'rm -f d/u.a; {}']",
        crate::harness::MAKE_READINGS_STALE
    ));
    world.apply(0).says(&format!(
        "already-gone file {}",
        world.path("d/u.a").display()
    ));
    assert_eq!(world.left("d"), [""; 0]);
}
