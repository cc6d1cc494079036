//! What is unknown does not stop a ceiling on free space from cleaning.

use super::*;

#[test]
fn a_folder_that_lapse_may_not_read_or_write_takes_no_place() {
    for mode in ["700", "755"] {
        let Some(world) = jobs_on_a_disk(10, 9) else {
            return;
        };
        world.policy(&jobs("min_free = '3MiB'"));
        world.as_ordinary_user();
        world.sh(&format!("chown root disk/jobs/9; chmod {mode} disk/jobs/9"));
        world
            .document("apply --yes", 3)
            .says("disk/jobs/9", "unknown unreadable");
        assert_eq!(world.left("disk/jobs"), ["1", "2", "3", "4", "5", "6", "9"]);
    }
}

#[test]
fn a_file_in_a_folder_that_lapse_may_not_write_to_takes_no_place() {
    let Some(world) = jobs_on_a_disk(10, 9) else {
        return;
    };
    world.policy("[files.data]\npaths = 'disk/jobs/*/data'\nmin_free = '3MiB'");
    world.as_ordinary_user();
    world.sh("chown root disk/jobs/9; chown root disk/jobs/8; chmod 700 disk/jobs/8");
    let plan = world.plan("", 3);
    assert_eq!(
        plan.says("disk/jobs/9/data", "unknown unreadable")
            .deletions(),
        ["disk/jobs/6/data", "disk/jobs/7/data"]
    );
}

#[test]
fn any_other_unknown_counts_only_from_its_own_place_on() {
    let Some(world) = jobs_on_a_disk(20, 9) else {
        return;
    };
    weighty(&world, "disk/big/one", 10, 6);
    world.sh("touch -d '156 hours ago' disk/big/one");
    let unsure = "[files.big]\npaths = 'disk/big/*'\nretention = '1d'\nkeep_if = [{ command = ['sh', '-c', 'exit 9'] }]";
    world.policy(&(jobs("min_free = '6MiB'") + unsure));
    let plan = world.plan("", 3);
    // It lies between the jobs of six and of seven days.
    assert_eq!(
        plan.deletions(),
        ["disk/jobs/7", "disk/jobs/8", "disk/jobs/9"]
    );
    assert_eq!(warned(&plan, "ceiling-unmet").len(), 1);
}

#[test]
fn what_nothing_dates_is_at_the_head() {
    let Some(world) = jobs_on_a_disk(10, 9) else {
        return;
    };
    world.write("store.json", "{");
    let torn = "[records.r]\nfiles = 'store.json'\nselect = '{key}'\nretention = 'immediate'\nowns = [{ folder = '{key}', within = 'disk/owned' }]";
    world.policy(&(jobs("min_free = '3MiB'") + torn));
    let plan = world.plan("", 3);
    assert_eq!(plan.deletions(), [""; 0]);
    assert!(warned(&plan, "ceiling-unmet")[0].contains("store.json"));
}

#[test]
fn a_folder_that_vanishes_during_the_plan_has_no_size() {
    let Some(world) = jobs_on_a_disk(10, 9) else {
        return;
    };
    // A store is read beside the search, and before the walks. Its lock holds lapse up there.
    world.write("store.json", "{}");
    let _owner = world.process(
        "exec 9> store.lock; flock 9; echo
         until find /proc/[0-9]*/fd -lname \"$PWD/store.lock\" ! -name 9 2> /dev/null | grep -q .; do :; done
         sleep 0.5; mv disk/jobs/9 disk/moved",
    );
    let store = "[records.r]\nfiles = 'store.json'\nlock = 'store.lock'\nselect = '{key}'\nretention = 'off'";
    world.policy(&(jobs("min_free = '3MiB'") + store));
    let plan = world.plan("", 0);
    assert_eq!(
        plan.deletions(),
        ["disk/jobs/7", "disk/jobs/8", "disk/jobs/9"]
    );
    assert_eq!(plan.get("disk/jobs/9")["bytes"], 0);
}
