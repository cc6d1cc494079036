//! Work that failed or was cut short is reported, and finished later.

use serde_json::json;

use crate::harness::{World, days_ago};
use crate::paths::{JOBS, old_jobs};

#[test]
fn a_delete_command_that_removes_nothing_has_failed() {
    let world = World::new();
    world.write(
        "rows",
        json!({ "id": "stuck", "at": days_ago(30) }).to_string(),
    );
    world.policy("[records.rows]\nlist = ['cat', 'rows']\ndelete = ['true']\nsince = '{field.at}'\nretention = '7d'");
    assert_eq!(
        world.document("apply --yes", 3).get("stuck")["outcome"],
        "failed"
    );
}

#[test]
fn a_hook_that_failed_runs_again_until_it_has_succeeded() {
    let world = old_jobs(
        &["a"],
        r#"after_delete = ['sh', '-c', 'echo "$LAPSE_JOB" >> tries; test -e mended']"#,
    );
    world.apply(3);
    world.apply(3).says("went in an earlier run");
    world.write("mended", "");
    world.apply(0);
    world.apply(0);
    assert_eq!(world.read("tries"), "a\na\na\n");
}

#[test]
fn on_a_full_disk_a_wait_still_starts_and_a_sign_of_life_still_cancels_it() {
    let world = old_jobs(&["a"], "");
    if !world.mount(&["-t", "tmpfs", "none", "-o", "size=2m"], "disk") {
        return;
    }
    world.env("LAPSE_STATE", world.path("disk/state").to_str());
    world.policy(&format!(
        "{JOBS}due_for = '1ms'\nkeep_if = [{{ path = '{{job}}.pin' }}]"
    ));
    world.apply(0);
    world.sh("cat /dev/zero > disk/filler || touch a.pin");
    world.apply(0);
    world.sh("rm a.pin");
    world
        .document("apply --yes", 0)
        .says("jobs/a", "keep waiting");
    world
        .document("apply --yes", 0)
        .says("jobs/a", "delete expired");
}

#[test]
fn a_store_whose_lock_file_is_missing_frees_space_on_a_full_disk() {
    let world = World::new();
    if !world.mount(
        &["-t", "tmpfs", "none", "-o", "size=1m,nr_inodes=16"],
        "disk",
    ) {
        return;
    }
    world.folder("disk/jobs/a", 30);
    world.write(
        "disk/store.json",
        json!({ "a": { "at": days_ago(30) } }).to_string(),
    );
    world.policy("[records.r]\nfiles = 'disk/store.json'\nlock = 'disk/store.lock'\nselect = '{job}'\nsince = '{field.at}'
                  retention = '7d'\nowns = [{ folder = '{job}', within = 'disk/jobs' }]");
    world.sh("n=0; while touch disk/$n; do n=$((n + 1)); done");
    world.apply(0);
    assert_eq!(
        (
            world.left("disk/jobs").len(),
            world.read("disk/store.json").as_str()
        ),
        (0, "{}")
    );
}

#[test]
fn a_hook_that_is_owed_waits_while_a_namesake_is_there() {
    let world = old_jobs(
        &["a"],
        "after_delete = ['sh', '-c', 'test -e mended && touch ran']",
    );
    world.apply(3);
    world.sh("touch mended; mkdir jobs/a");
    world.apply(0).says("something else has that name now");
    assert!(!world.path("ran").exists());
    world.sh("rmdir jobs/a");
    world.apply(0).says("has now run");
    assert!(world.path("ran").exists());
}
