//! `validate` on a policy that has no mistake.

use crate::paths::old_jobs;

#[test]
fn validate_runs_nothing_and_makes_no_state() {
    let world =
        old_jobs(&["a"], "keep_if = [{ command = ['touch', 'ran'] }]\n[containers.c]\nnames = 'TAG'\nretention = '1d'");
    world.lapse("validate").exits(0);
    assert_eq!([world.left(""), world.left("..")], [["jobs", "lapse.toml"], ["home", "w"]]);
}
