//! Users, mounts and processes that lapse cannot see.

use crate::harness::{Output, has, is_root, skip};
use crate::paths::{JOBS, old_jobs};

const ACCEPTED: &str = "[guard]\nallow = ['hidden-processes']";

#[test]
fn what_an_unseen_user_owns_or_may_write_to_is_unknown_until_the_risk_is_accepted() {
    if !is_root() {
        return skip("root");
    }
    let world = old_jobs(&["mine", "open", "theirs"], "");
    world.as_ordinary_user();
    world.sh("chmod o+w jobs/open/sub; chown 65533 jobs/theirs/sub/data");
    let plan = world.plan("", 3);
    assert_eq!(plan.deletions(), ["jobs/mine"]);
    assert!(
        plan.get("jobs/theirs")["detail"]
            .as_str()
            .unwrap()
            .contains(r#"allow = ["hidden-processes"]"#)
    );
    world.policy(&format!("{JOBS}{ACCEPTED}"));
    assert_eq!(world.plan("", 0).deletions().len(), 3);
}

#[test]
#[cfg_attr(feature = "portable", ignore = "needs namespaces")]
fn in_a_container_what_was_mounted_in_is_unknown_and_its_own_goes() {
    if !is_root() {
        return skip("root");
    }
    let world = old_jobs(&["a"], "[folders.own]\npaths = 'own/*'\nretention = '7d'");
    world.sh("mkdir own");
    let script = r#"mount --bind jobs jobs; mount -t tmpfs none own; mkdir own/b; touch -d 2020-01-01 own/b; exec "$0" "$@""#;
    let container = [
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-ec",
        script,
    ];
    Output::of(&mut world.command_under(&container, ["apply", "--yes"]))
        .exits(3)
        .says("was mounted in")
        .says("1 deleted");
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn a_path_is_missing_only_while_its_filesystem_is_there() {
    let world = old_jobs(&["live"], "keep_if = [{ path = 'share/{job}' }]");
    if !world.mount(&["-t", "tmpfs", "none"], "share") {
        return;
    }
    world.write("share/live", "");
    world.apply(0);
    world.sh("umount share");
    world.apply(3).says("--ignore-limits");
    assert_eq!(world.left("jobs"), ["live"]);
}

#[test]
#[cfg_attr(feature = "portable", ignore = "needs /proc")]
fn a_server_keeps_each_release_that_it_may_have_been_started_from() {
    if !has("python3") {
        return;
    }
    let world = old_jobs(&["1", "2", "other"], "");
    for release in ["1", "2"] {
        world.write(
            format!("jobs/{release}/serve.py"),
            "import time; print(flush=True); time.sleep(600)",
        );
    }
    world.age("jobs", 30);
    world.sh("ln -s jobs/1 current; sleep 0.05");
    let _server = world.process("script=$PWD/current/serve.py; cd /; exec python3 $script");
    world.sh("sleep 0.05; ln -sfn jobs/2 current");
    assert_eq!(world.plan("", 0).deletions(), ["jobs/other"]);
}

#[test]
fn a_pid_file_does_not_speak_for_a_later_process() {
    let world = old_jobs(&["a"], "keep_if = [{ pid_file = '{job}.pid' }]");
    let _later = world.process("echo $$ > a.pid; touch -d 2020-01-01 a.pid; echo; exec sleep 600");
    world.apply(3).says("remove that file if it is stale");
}
