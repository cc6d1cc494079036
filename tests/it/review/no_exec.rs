//! `--no-exec`: a plan that runs no command.

use std::fs;

use serde_json::json;

use super::*;

#[test]
fn no_exec_runs_no_probe_list_or_store_command() {
    let world = world();
    let command = r#"["sh", "-c", "touch ran; echo '{\"id\": \"a\"}'"]"#;
    let probe = format!("{}keep_if = [{{ command = {command} }}]", jobs("30d"));
    let list = format!(
        "[lists.l]\ncommand = {command}\nselect = 'id'\n{}keep_if = [{{ listed_in = 'l', key = '{{job}}' }}]",
        jobs("30d")
    );
    let store =
        format!("[records.r]\nlist = {command}\ndelete = ['true']\nretention = 'immediate'");
    for policy in [probe, list, store] {
        world.policy(&policy);
        let plan = world.plan("--no-exec", 3);
        assert_eq!(
            (
                &plan.json["summary"]["delete"],
                &plan.json["summary"]["unknown"]
            ),
            (&json!(0), &json!(1))
        );
        change(&world, &jobs("30d"));
        world.lapse("plan --no-exec --against before.toml").exits(0);
        assert!(!world.path("ran").exists(), "{policy}");

        world.policy(&policy);
        world.plan("", 0);
        fs::remove_file(world.path("ran")).expect("without the flag, the command runs");
    }
}

#[test]
fn no_exec_runs_nothing_inside_a_container() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let name = docker.container("busy", &docker.image("base"), State::Running, &[]);
    world.policy(
        "[containers.c]\nnames = 'TAG-*'\ninclude_running = true\nretention = 'immediate'\nkeep_if = [{ exec = ['touch', '/ran'] }]",
    );
    assert_eq!(world.plan("--no-exec", 3).get(&name)["action"], "unknown");
    docker.run(&["exec", &name, "test", "!", "-e", "/ran"]);
}

#[test]
fn no_exec_still_answers_what_needs_no_command() {
    let world = world();
    world.write("pins/old", "");
    world.policy(&(jobs("10d") + "keep_if = [{ path = 'pins/{job}' }]"));
    world
        .plan("--no-exec", 0)
        .says("jobs/old", "keep live")
        .says("jobs/middle", "delete expired");
}
