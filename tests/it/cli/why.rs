//! `why`: the decision for one resource.

use crate::harness::Output;
use crate::paths::old_jobs;

#[test]
fn why_follows_the_holders_to_the_root_cause() {
    let world = old_jobs(&["a"], "[files.audit]\npaths = 'jobs/*/sub/data'\nretention = '1y'");
    world.lapse("why jobs/a/").exits(0).says("jobs/a/sub/data [files.audit]").says("falls due");
    let answer = world.lapse("why jobs/a --format json").exits(0).json();
    assert_eq!(answer["resources"][0]["chain"][0]["reason"], "young");
    world.lapse("why elsewhere").exits(0).says("No rule matches");
    // A path on the command line starts at the caller's folder.
    let mut from_inside = world.command(["why", "a", "--policy", "../lapse.toml"]);
    Output::of(from_inside.current_dir(world.path("jobs"))).exits(0).says("folders.jobs");
}
