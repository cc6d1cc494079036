//! `due_for`: several applies have to agree.

use crate::harness::World;

fn waiting(span: &str) -> World {
    let world = World::new();
    world.folder("jobs/a", 1);
    world.sh("mkdir alive");
    world.policy(&format!(
        "[folders.jobs]\npaths = 'jobs/*'\nretention = 'immediate'\ndue_for = '{span}'
         keep_if = [{{ path = 'alive/{{name}}' }}]
         [files.other]\npaths = 'alive/*.tmp'\nretention = '1d'"
    ));
    world
}

#[test]
fn only_an_apply_starts_the_wait_and_only_time_ends_it() {
    let world = waiting("1h");
    world.lapse("apply --dry-run").exits(0);
    world.plan("--at +2h", 0).says("jobs/a", "keep waiting");
    world.apply(0);
    world
        .document("apply --yes", 0)
        .says("jobs/a", "keep waiting");
    world.plan("--at +2h", 0).says("jobs/a", "delete gone");
    world.lapse("why jobs/a").says("falls due");
    world.lapse("destroy jobs a --yes").exits(0);
    assert_eq!(world.left("jobs"), [""; 0]);
}

#[test]
fn an_apply_that_finds_it_live_or_unknown_or_replaced_ends_the_wait() {
    for (change, code, undo) in [
        ("touch alive/a", 0, "rm alive/a"),
        ("rmdir alive", 3, "mkdir alive"),
        ("mv jobs/a old", 0, "mv old jobs/a"),
    ] {
        let world = waiting("1ms");
        world.apply(0);
        world.sh(change);
        world.apply(code);
        world.sh(undo);
        world
            .document("apply --yes", 0)
            .says("jobs/a", "keep waiting");
        world
            .document("apply --yes", 0)
            .says("jobs/a", "delete gone");
    }
}

#[test]
fn an_apply_that_leaves_it_out_does_not_end_the_wait() {
    let world = waiting("1ms");
    world.apply(0);
    world.lapse("apply --yes --only other").exits(0);
    world.apply(0);
    assert_eq!(world.left("jobs"), [""; 0]);
}

#[test]
fn a_second_look_that_disagrees_ends_the_wait() {
    let world = waiting("1ms");
    let hook = format!(
        "before_delete = ['sh', '-c', 'touch alive/a; {}']\nkeep_if",
        crate::harness::MAKE_READINGS_STALE
    );
    world.write(
        "lapse.toml",
        world.read("lapse.toml").replace("keep_if", &hook),
    );
    world.apply(0);
    assert_eq!(
        world.document("apply --yes", 0).get("jobs/a")["outcome"],
        "skipped"
    );
    world.sh("rm alive/a");
    world.plan("", 0).says("jobs/a", "keep waiting");
}

#[test]
fn a_state_that_cannot_be_read_makes_the_wait_unknown() {
    let world = waiting("1ms");
    world.apply(0);
    world.sh("for state in ../state/*.db; do echo damaged > $state; done");
    world.plan("", 3).says("jobs/a", "unknown unreadable");
}
