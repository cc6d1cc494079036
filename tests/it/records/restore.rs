//! `history`, and `restore` of removed entries.

use super::*;

#[test]
fn history_says_what_went_when_and_why() {
    let world = sessions(&[("old", 40), ("new", 1)], "");
    assert_eq!(
        world.lapse("history --format json").exits(0).json(),
        json!([])
    );
    world.apply(0);
    world.lapse("destroy sessions new --yes").exits(0);
    let history = world.lapse("history --format json").exits(0).json();
    let rows = history.as_array().unwrap();
    let records: Vec<_> = rows.iter().filter(|row| row["kind"] == "record").collect();
    let told: Vec<_> = records
        .iter()
        .map(|row| json!([row["name"], row["reason"], row["entry"]["dir"]]))
        .collect();
    assert_eq!(
        told,
        [
            json!(["old", "expired", "old"]),
            json!(["new", "requested", "new"])
        ]
    );
    assert_eq!(rows.len(), 4);
    assert_ne!(records[0]["run"], records[1]["run"]);
    assert!(rows.iter().all(|row| {
        row["at"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .is_ok()
    }));
    world
        .lapse("history")
        .exits(0)
        .says("records.sessions")
        .says("data/old");
}

#[test]
fn restore_brings_back_one_entry_or_one_run() {
    let world = sessions(&[("a", 40), ("b", 1), ("c", 40), ("d", 40), ("e", 1)], "");
    world.lapse("destroy sessions e --yes").exits(0);
    let before = world.read(STORE);
    world.apply(0);
    world
        .lapse(&format!("restore --run {}", last_run(&world, "")))
        .exits(0);
    assert_eq!(world.read(STORE), before);
    world.lapse("restore e").exits(0);
    assert_eq!(keys(&world, STORE), ["a", "b", "c", "d", "e"]);
    world.lapse("restore never").exits(1).says("never");
}

#[test]
fn a_run_that_took_several_edits_is_restored_in_its_order() {
    let hook =
        r#"before_delete = ["sh", "-c", 'case $LAPSE_ID in c) sleep 0.3;; e) sleep 0.6;; esac']"#;
    let world = sessions(&[("a", 40), ("b", 1), ("c", 40), ("d", 1), ("e", 40)], hook);
    let before = world.read(STORE);
    world.apply(0);
    world
        .lapse(&format!("restore --run {}", last_run(&world, "")))
        .exits(0);
    assert_eq!(world.read(STORE), before);
}

#[test]
fn restore_never_overwrites_an_entry() {
    let world = sessions(&[("a", 40), ("b", 40)], "");
    world.apply(0);
    set(&world, "a", "dir", "again");
    world.lapse("restore a").exits(1);
    world
        .lapse(&format!("restore --run {}", last_run(&world, "")))
        .exits(3);
    assert_eq!(
        read_json(&world, STORE)["sessions"]["a"],
        json!({ "dir": "again" })
    );
    assert_eq!(keys(&world, STORE).len(), 2);
}

#[test]
fn restore_adds_no_twin_to_an_array() {
    let world = World::new();
    world.policy("[records.r]\nfiles = 'store.json'\nselect = 'rows.{n}'\nid = '{field.id}'\nretention = 'immediate'");
    world.write(STORE, r#"{"rows": [{"id": "a", "pid": 7}]}"#);
    world.apply(0);
    world.lapse("restore a").exits(0);
    world.lapse("restore a").exits(1);
    world.write(STORE, r#"{"rows": [{"id": "a", "pid": 8}]}"#);
    world.lapse("restore a").exits(1);
    assert_eq!(world.read(STORE), r#"{"rows": [{"id": "a", "pid": 8}]}"#);
}

#[test]
fn restore_never_writes_a_torn_or_newer_store() {
    let world = sessions(&[("s", 40)], "require = { version = 1 }");
    world.apply(0);
    for text in [
        r#"{"version": 1, "sessions": {"#,
        r#"{"version": 2, "sessions": {}}"#,
    ] {
        world.write(STORE, text);
        world.lapse("restore s").exits(1);
        assert_eq!(world.read(STORE), text);
    }
}
