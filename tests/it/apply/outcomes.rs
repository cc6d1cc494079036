//! Hooks, and what is reported of each deletion.

use crate::budget::{MIB, weighty};
use crate::harness::{MAKE_READINGS_STALE, World};
use crate::paths::old_jobs;

#[test]
fn hooks_run_around_the_deletion_and_only_in_apply() {
    let hook = |key| {
        format!("{key} = ['sh', '-c', 'echo noise; echo {key} $(ls jobs) $LAPSE_PATH >> log']\n")
    };
    let world = old_jobs(&["a"], &(hook("before_delete") + &hook("after_delete")));
    for args in ["plan", "why jobs/a", "graph", "status"] {
        world.lapse(args).exits(0);
    }
    assert_eq!(world.left(".."), ["home", "w"], "they leave no state");
    assert_eq!(
        world.document("apply --yes", 0).get("jobs/a")["outcome"],
        "deleted"
    );
    let path = world.path("jobs/a");
    assert_eq!(
        world.read("log"),
        format!("before_delete a {0}\nafter_delete {0}\n", path.display())
    );
}

#[test]
fn a_failure_skips_what_waited_for_it_and_the_rest_goes_on() {
    let inner = "[files.r]\npaths = 'jobs/{job}/sub/*'\nretention = '7d'
        before_delete = ['test', '{job}', '=', 'good']\nafter_delete = ['touch', 'after-{job}']";
    let world = old_jobs(&["bad", "good"], inner);
    let report = world.document("apply --yes", 3);
    let outcomes =
        ["jobs/bad/sub/data", "jobs/bad", "jobs/good"].map(|name| &report.get(name)["outcome"]);
    assert_eq!(outcomes, ["failed", "skipped", "deleted"]);
    assert!(world.path("jobs/bad/sub/data").exists());
    assert_eq!(world.left(""), ["after-good", "jobs", "lapse.toml"]);
}

#[test]
fn a_hook_that_hangs_or_is_missing_keeps_the_resource() {
    for (hook, words) in [
        ("['sleep', '600']\ntimeout = '100ms'", "timed out"),
        ("['./missing']", "missing"),
    ] {
        let world = old_jobs(&["a"], &format!("before_delete = {hook}"));
        world.apply(3).says(words);
        assert_eq!(world.left("jobs"), ["a"]);
    }
}

#[test]
fn a_failed_after_delete_is_reported_and_shown_in_history() {
    let world = old_jobs(
        &["a"],
        "after_delete = ['sh', '-c', 'echo no mail >&2; exit 1']",
    );
    world.apply(3).says("no mail");
    assert!(world.left("jobs").is_empty());

    let history = world.lapse("history --format json").exits(0).json();
    let [row] = &history.as_array().unwrap()[..] else {
        panic!("one deletion is one row: {history:#}")
    };
    assert_eq!(row["outcome"], "deleted");
    assert!(
        row["detail"]
            .as_str()
            .is_some_and(|detail| detail.contains("no mail")),
        "{row:#}"
    );
    world.lapse("history").exits(0).says("no mail");
}

#[test]
fn already_gone_is_success() {
    let world = old_jobs(&["a"], "before_delete = ['mv', '{path}', 'archive']");
    assert_eq!(
        world.document("apply --yes", 0).get("jobs/a")["outcome"],
        "already-gone"
    );
    assert!(world.path("archive/sub/data").exists());
}

#[test]
fn what_was_already_gone_is_not_counted_as_freed() {
    // The removal finds it gone, or the second look does.
    for then in ["true", MAKE_READINGS_STALE] {
        let world = World::new();
        let hook = format!(
            "before_delete = ['sh', '-c', 'test $LAPSE_NAME = there || rm $LAPSE_PATH; {then}']"
        );
        world.policy(&format!(
            "[files.d]\npaths = 'd/*'\nsince = 'modified'\nretention = '1d'\n{hook}"
        ));
        let fill = || {
            weighty(&world, "d/gone", 4, 9);
            weighty(&world, "d/there", 1, 9);
        };

        fill();
        world
            .lapse("apply --yes --metrics lapse.prom")
            .exits(0)
            .says("already-gone file")
            .says("1 deleted (1.0 MB freed)");
        let metrics = world.read("lapse.prom");
        let freed = metrics
            .lines()
            .find(|line| line.starts_with("lapse_last_run_freed_bytes"))
            .unwrap();
        assert!(freed.ends_with(&format!(" {MIB}")), "{freed}");

        let history = world.lapse("history --format json").exits(0).json();
        let row = |name| {
            history
                .as_array()
                .unwrap()
                .iter()
                .find(|row| row["name"] == world.path(name).to_str().unwrap())
                .unwrap()
        };
        assert_eq!(row("d/gone")["outcome"], "already-gone");
        assert!(row("d/gone")["bytes"].is_null(), "{history:#}");
        assert_eq!(row("d/there")["bytes"], MIB);

        fill();
        let applied = world.document("apply --yes", 0);
        assert_eq!(applied.get("d/gone")["outcome"], "already-gone");

        assert!(applied.get("d/there")["outcome_detail"].is_null());
    }
}

#[test]
fn what_has_gone_is_not_in_use_although_its_inode_is() {
    let world = World::new();
    weighty(&world, "d/gone", 1, 9);
    // The move stands for a new file that is given the inode.
    let hook = "mv $LAPSE_PATH elsewhere; sleep 2 <elsewhere >/dev/null 2>&1 & sleep 0.5";
    world.policy(&format!(
        "[files.d]\npaths = 'd/*'\nsince = 'modified'\nretention = '1d'\nbefore_delete = ['sh', '-c', '{hook}']"
    ));
    world.lapse("apply --yes").exits(0).says("already-gone");
}
