//! `--at`: a plan for another time.

use super::*;
use crate::paths::old_jobs;

#[test]
fn at_looks_ahead_by_a_span_or_to_a_time() {
    let world = world();
    assert_eq!(world.plan("", 0).deletions(), ["jobs/old"]);
    for when in ["+15d".into(), days_ago(-15), days_ago(-15)[..10].into()] {
        assert_eq!(
            world.plan(&format!("--at {when}"), 0).deletions(),
            ["jobs/middle", "jobs/old"],
            "{when}"
        );
    }
    assert_eq!(world.left("jobs"), ["middle", "new", "old"]);
}

#[test]
fn at_still_holds_what_is_in_use_now() {
    let world = world();
    let _user = world.process("cd jobs/new; echo ready; exec sleep 600");
    world
        .plan("--at +1y", 0)
        .says("jobs/new", "keep in-use")
        .says("jobs/middle", "delete expired");
}

#[test]
fn at_refuses_what_is_no_time() {
    let world = world();
    for when in [
        "soon",
        "+",
        "+6m",
        "-3d",
        "2030-13-45",
        "+99999999999999999999y",
    ] {
        world
            .lapse(&format!("plan --at {when}"))
            .exits(1)
            .says("--at");
    }
}

#[test]
fn a_plan_for_another_time_says_which() {
    let world = old_jobs(&["a"], "");
    for format in ["text", "markdown", "json"] {
        world
            .lapse(&format!("plan --at 2099-01-01T00:00:00Z --format {format}"))
            .exits(0)
            .says("2099-01-01T00:00:00Z");
    }
}
