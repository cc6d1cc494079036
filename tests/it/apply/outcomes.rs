//! Hooks, and what is reported of each deletion.

use crate::paths::old_jobs;

#[test]
fn hooks_run_around_the_deletion_and_only_in_apply() {
    let hook = |key| format!("{key} = ['sh', '-c', 'echo noise; echo {key} $(ls jobs) $LAPSE_PATH >> log']\n");
    let world = old_jobs(&["a"], &(hook("before_delete") + &hook("after_delete")));
    for args in ["plan", "why jobs/a", "graph", "status"] {
        world.lapse(args).exits(0);
    }
    assert_eq!(world.left(".."), ["home", "w"], "they leave no state");
    assert_eq!(world.document("apply --yes", 0).get("jobs/a")["outcome"], "deleted");
    let path = world.path("jobs/a");
    assert_eq!(world.read("log"), format!("before_delete a {0}\nafter_delete {0}\n", path.display()));
}

#[test]
fn a_failure_skips_what_waited_for_it_and_the_rest_goes_on() {
    let inner = "[files.r]\npaths = 'jobs/{job}/sub/*'\nretention = '7d'
        before_delete = ['test', '{job}', '=', 'good']\nafter_delete = ['touch', 'after-{job}']";
    let world = old_jobs(&["bad", "good"], inner);
    let report = world.document("apply --yes", 3);
    let outcomes = ["jobs/bad/sub/data", "jobs/bad", "jobs/good"].map(|name| &report.get(name)["outcome"]);
    assert_eq!(outcomes, ["failed", "skipped", "deleted"]);
    assert!(world.path("jobs/bad/sub/data").exists());
    assert_eq!(world.left(""), ["after-good", "jobs", "lapse.toml"]);
}

#[test]
fn a_hook_that_hangs_or_is_missing_keeps_the_resource() {
    for (hook, words) in [("['sleep', '600']\ntimeout = '100ms'", "timed out"), ("['./missing']", "missing")] {
        let world = old_jobs(&["a"], &format!("before_delete = {hook}"));
        world.apply(3).says(words);
        assert_eq!(world.left("jobs"), ["a"]);
    }
}

#[test]
fn a_failed_after_delete_is_reported() {
    let world = old_jobs(&["a"], "after_delete = ['sh', '-c', 'echo no mail >&2; exit 1']");
    world.apply(3).says("no mail");
    assert!(world.left("jobs").is_empty());
}

#[test]
fn already_gone_is_success() {
    let world = old_jobs(&["a"], "before_delete = ['mv', '{path}', 'archive']");
    assert_eq!(world.document("apply --yes", 0).get("jobs/a")["outcome"], "deleted");
    assert!(world.path("archive/sub/data").exists());
}
