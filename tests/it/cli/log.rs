//! `LAPSE_LOG`.

use crate::paths::old_jobs;

#[test]
fn the_debug_log_goes_to_stderr_and_only_when_asked_for() {
    let world = old_jobs(&["a"], "");
    assert!(!world.lapse("plan").exits(0).stderr.contains("DEBUG"));

    world.env("LAPSE_LOG", "debug");
    let output = world.lapse("plan --format json").exits(0);
    assert!(
        output.stderr.contains("loaded the policy"),
        "{}",
        output.stderr
    );
    assert_eq!(output.json()["summary"]["delete"], 1);

    for bad in ["verbose", "lapse=loud"] {
        world.env("LAPSE_LOG", bad);
        world
            .lapse("plan")
            .exits(0)
            .says(&format!("warning: LAPSE_LOG={bad} is ignored"));
    }
}
