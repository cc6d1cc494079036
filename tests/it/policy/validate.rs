//! `validate` on a policy that has no mistake.

use crate::paths::old_jobs;

#[test]
fn validate_runs_nothing_and_makes_no_state() {
    let world = old_jobs(
        &["a"],
        "keep_if = [{ command = ['touch', 'ran'] }]\n[containers.c]\nnames = 'TAG'\nretention = '1d'",
    );
    world.lapse("validate").exits(0);
    assert_eq!(
        [world.left(""), world.left("..")],
        [["jobs", "lapse.toml"], ["home", "w"]]
    );
}

#[test]
fn a_list_that_no_condition_uses_is_a_mistake() {
    let lists = "[lists.needed]\nfiles = 'a.txt'\n[lists.spare]\nfiles = 'b.txt'";
    let world = old_jobs(
        &["a"],
        &format!("keep_if = [{{ listed_in = 'needed', key = '{{job}}' }}]\n{lists}"),
    );
    world
        .lapse("validate")
        .exits(1)
        .says("no rule uses the list `spare`");

    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("[lists.spare]\nfiles = 'b.txt'", ""),
    );
    assert_eq!(world.lapse("validate").exits(0).stderr, "");
}

#[test]
fn hidden_is_a_mistake_where_no_pattern_has_a_wildcard() {
    let world = old_jobs(&["a"], "");
    for (paths, is_refused) in [
        ("'jobs/a'", true),
        ("['jobs/a', 'jobs/b']", true),
        ("['jobs/a', 'jobs/*']", false),
    ] {
        world.policy(&format!(
            "[folders.jobs]\npaths = {paths}\nhidden = true\nretention = '7d'"
        ));
        let said = world.lapse("validate").exits(is_refused.into()).stderr;
        assert_eq!(said.contains("hidden"), is_refused, "{paths}: {said}");
    }
}
