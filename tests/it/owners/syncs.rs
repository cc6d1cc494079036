//! Which syncs are believed, and for how long.

use super::*;

fn ledger(keys: &str) -> World {
    let world = World::new();
    world.policy(&format!("{LEDGER}{keys}"));
    world
}

#[test]
fn an_id_that_two_groups_report_stays_until_both_drop_it_or_are_destroyed() {
    let world = ledger("");
    for group in ["a", "b"] {
        sync(
            &world,
            &format!("--group {group}"),
            [group, "dropped", "destroyed"],
        )
        .exits(0);
    }
    sync(&world, "--group a", ["a", "destroyed"]).exits(0);
    assert_eq!(world.plan("", 0).deletions(), [""; 0]);
    world.lapse("record list s --group a").says("destroyed");
    world.lapse("destroy s --where group=a --yes").exits(0);
    world.plan("", 0).says("destroyed", "keep live");
    sync(&world, "--group b", ["b"]).exits(0);
    assert_eq!(world.plan("", 0).deletions(), ["destroyed", "dropped"]);
}

#[test]
fn an_entry_that_is_newer_than_the_scan_stays_until_a_later_one_lacks_it() {
    let world = ledger("");
    sync(&world, "", ["old"]).exits(0);
    let mut slow = Running(
        world
            .command(["record", "sync", "s"])
            .env("LAPSE_LOG", "debug")
            .stdin(Stdio::piped())
            .stderr(std::fs::File::create(world.path("log")).unwrap())
            .spawn()
            .unwrap(),
    );
    wait_for("the sync to begin", || {
        world.read("log").contains("loaded the policy")
    });
    world.lapse("record add s added").exits(0);
    world.plan("", 0).says("added", "keep live");
    sync(&world, "", ["old", "added", "synced"]).exits(0);
    std::io::Write::write_all(&mut slow.0.stdin.take().unwrap(), b"{\"id\": \"old\"}").unwrap();
    assert_eq!(slow.finish(), Some(0));
    assert_eq!(world.plan("", 0).deletions(), [""; 0]);
    sync(&world, "", ["old"]).exits(0);
    assert_eq!(world.plan("", 0).deletions(), ["added", "synced"]);
}

#[test]
fn a_group_that_has_stopped_syncing_leaks_nothing_if_its_rule_says_how_long_a_sync_is_true() {
    let world = World::new();
    world
        .policy("name = 't'\n[records.s]\nsince = 'stopped'\nretention = '1h'\nlive_for = '10min'");
    sync(&world, "", ["a"]).exits(0);
    for (at, decision) in [
        ("+9min", "keep live"),
        ("+69min", "keep young"),
        ("+71min", "delete expired"),
    ] {
        world.plan(&format!("--at {at}"), 0).says("a", decision);
    }
    world.policy(&format!("{STORE}live_for = '1h'"));
    world
        .lapse("validate")
        .exits(1)
        .says("except for the ledger");
}

#[test]
fn a_sudden_drop_is_not_believed_about_what_was_only_added_either() {
    let world = ledger("");
    sync(&world, "", 0..10).exits(0);
    world.lapse("record add s fresh").exits(0);
    sync(&world, "", 0..1).exits(3).says("10 entries");
    assert_eq!(world.plan("", 3).deletions(), [""; 0]);
}

#[test]
fn a_sync_that_drops_suddenly_drains_only_once_it_is_confirmed() {
    let world = ledger("");
    sync(&world, "", 0..62).exits(0);
    sync(&world, "", 0..1).exits(3).says("61 entries");
    assert_eq!(
        world
            .plan("--at +1d", 3)
            .says("1", "unknown empty-reading")
            .deletions(),
        [""; 0]
    );
    assert_eq!(world.plan("--ignore-limits", 0).deletions().len(), 61);
    sync(&world, "", 0..1).exits(3);
    world.apply(3);
    assert_eq!(world.plan("--at +61min", 0).deletions().len(), 61);

    // It was a glitch after all.
    sync(&world, "", 0..61).exits(0);
    assert_eq!(world.plan("", 0).deletions(), ["61"]);
    sync(&world, "", 0..20).exits(0);
    assert_eq!(world.plan("", 0).deletions().len(), 42);
    sync(&world, "--allow-empty", 0..1).exits(0);
    assert_eq!(world.plan("", 0).deletions().len(), 61);
}
