//! `--against`: what a change of policy changes.

use serde_json::{Value, json};

use super::*;

fn commit(world: &World) {
    world.sh("git init -q -b main .; git add -A; git commit -q --allow-empty -m policy");
}

#[test]
fn against_a_ref_or_a_file_says_what_each_resource_was() {
    if !crate::harness::has("git") {
        return;
    }
    let world = world();
    world.folder("caches/a", 40);
    world.folder("scratch/b", 40);
    let rule = |name| format!("[folders.{name}]\npaths = '{name}/*'\nretention = '1d'\n");
    world.policy(&(jobs("30d") + &rule("scratch")));
    world.sh("git init -q -b main .; git add lapse.toml; git commit -q -m policy; git tag v1");
    change(&world, &(jobs("10d") + &rule("caches")));
    for other in ["HEAD", "main", "v1", "before.toml"] {
        let plan = world.plan(&format!("--against {other}"), 0);
        for (name, was, action) in [
            ("jobs/old", json!("delete"), "delete"),
            ("jobs/middle", json!("keep"), "delete"),
            ("jobs/new", json!("keep"), "keep"),
            ("caches/a", Value::Null, "delete"),
            ("scratch/b", json!("delete"), "keep"),
        ] {
            assert_eq!(
                (plan.get(name).get("was"), &plan.get(name)["action"]),
                (Some(&was), &json!(action)),
                "{name}"
            );
        }
    }
    assert_eq!(world.plan("", 0).get("jobs/old").get("was"), None);
}

#[test]
fn against_reads_a_policy_folder_at_the_ref() {
    if !crate::harness::has("git") {
        return;
    }
    let world = world();
    let rule = |retention| {
        format!(
            "version = 1\n{}",
            jobs(retention).replace("jobs/", "../jobs/")
        )
    };
    world.write("policy/first.toml", rule("30d"));
    world.write("policy/notes.txt", "not a policy");
    commit(&world);
    world.sh("mkdir -p kept/deeper; mv policy/first.toml kept/deeper");
    world.write("policy/second.toml", rule("10d"));
    for other in ["HEAD", "kept/deeper"] {
        let flags = format!("--policy policy --against {other}");
        let plan = world.plan(&flags, 0);
        assert_eq!(
            [
                &plan.get("jobs/old")["was"],
                &plan.get("jobs/middle")["was"]
            ],
            ["delete", "keep"]
        );
        in_order(
            &world.lapse(&format!("plan {flags}")).stdout,
            &["first.toml", "second.toml", "-retention", "+retention"],
        );
    }
}

#[test]
fn all_that_a_new_policy_deletes_is_newly_deleted() {
    if !crate::harness::has("git") {
        return;
    }
    let world = world();
    world.sh("git init -q .; git commit -q --allow-empty -m start");
    assert_eq!(
        world
            .plan("--against HEAD --detailed-exitcode", 2)
            .get("jobs/old")
            .get("was"),
        Some(&Value::Null)
    );
}

#[test]
fn against_refuses_an_unknown_ref_and_a_broken_policy() {
    if !crate::harness::has("git") {
        return;
    }
    let world = world();
    world
        .lapse("plan --against HEAD")
        .exits(1)
        .says("not a git repository");
    world.policy(&jobs("30d").replace("retention", "retension"));
    commit(&world);
    world.policy(&jobs("30d"));
    world
        .lapse("plan --against no-such-branch")
        .exits(1)
        .says("no-such-branch");
    world
        .lapse("plan --against HEAD")
        .exits(1)
        .says("HEAD:lapse.toml")
        .says("retension");
}

#[test]
fn against_exits_2_only_for_what_is_newly_deleted() {
    let world = world();
    change(&world, "");
    for (policy, code) in [
        (jobs("30d"), 0),
        (jobs("25d"), 0),
        (jobs("off"), 0),
        (jobs("10d"), 2),
    ] {
        world.policy(&policy);
        world
            .lapse("plan --against before.toml --detailed-exitcode")
            .exits(code);
    }
}

#[test]
fn against_asks_a_shared_probe_once() {
    let world = world();
    let probe = "keep_if = [{ command = ['sh', '-c', 'echo $LAPSE_JOB >> asked; exit 1'] }]";
    world.policy(&(jobs("30d") + probe));
    change(&world, &(jobs("25d") + probe));
    world.plan("--against before.toml", 0);
    assert_eq!(world.read("asked"), "old\n");
}
