//! What each exit code means, and the guards that refuse a run.

use crate::paths::old_jobs;

#[test]
fn exit_2_means_something_to_delete_and_3_beats_it() {
    let world = old_jobs(&["a"], "keep_if = [{ pid_file = '{job}.pid' }]");
    world.lapse("plan --detailed-exitcode").exits(2);
    world
        .lapse("plan --detailed-exitcode --older-than 1y")
        .exits(0);
    world.folder("jobs/b", 30);
    world.write("b.pid", "");
    world.lapse("plan --detailed-exitcode").exits(3);
    world.apply(3);
    assert_eq!(world.left("jobs"), ["b"]);
}

#[test]
fn bad_usage_is_exit_1() {
    let world = old_jobs(&["a"], "");
    for args in [
        "",
        "plna",
        "plan --detailed-exitcode --nope",
        "plan --format yaml",
        "apply --yes --var x",
        "why",
    ] {
        assert_eq!(world.lapse(args).exits(1).stdout, "", "{args}");
    }
    world.lapse("--help").exits(0);
    world.lapse("--version").exits(0);
}

#[test]
fn a_plan_past_a_guard_is_refused_whole() {
    for guard in ["max_deletes = 1", "max_bytes = '1kB'"] {
        let world = old_jobs(&["a", "b"], &format!("[guard]\n{guard}"));
        assert_eq!(world.plan("--detailed-exitcode", 1).deletions().len(), 2);
        world.apply(1).says(guard.split(' ').next().unwrap());
        assert_eq!(world.left("jobs"), ["a", "b"]);
        world.lapse("apply --yes --ignore-limits").exits(0);
        assert!(world.left("jobs").is_empty());
    }
    old_jobs(&["a", "b"], "[guard]\nmax_deletes = 2").apply(0);
}
