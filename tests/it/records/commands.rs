//! A database behind `list` and `delete` commands. Here it is a folder with a file for each row.
//!
//! lapse may list while it deletes another row. Both commands lock the folder, as a database would, or else a row
//! could go between the shell's finding its file and `cat` opening it.

use super::*;

fn database(list: &str, more: &str) -> World {
    let world = World::new();
    for (id, days) in [("a", 9), ("b", 9), ("new", 1)] {
        world.write(
            format!("db/{id}"),
            format!(
                "{}\n",
                json!({ "id": id, "meta": { "at": days_ago(days) } })
            ),
        );
        world.write(format!("data/{id}/sub/data"), "x");
    }
    world.write("list", list);
    world.write("delete", r#"rm "db/$LAPSE_ID""#);
    world.policy(&format!(
        r#"[records.rows]
        list = ["flock", "db", "sh", "list"]
        delete = ["flock", "db", "sh", "delete"]
        since = "{{field.meta.at}}"
        retention = "7d"
        owns = [{{ folder = "{{id}}", within = "data" }}]
        {more}"#
    ));
    world
}

#[track_caller]
fn assert_rows(world: &World, names: &[&str]) {
    assert_eq!([world.left("db"), world.left("data")], [names, names]);
}

#[test]
fn rows_are_read_one_a_line_or_as_an_array() {
    for list in [
        "cat db/*",
        r#"echo "[$(cat db/* | paste -sd,)]""#,
        r"printf '\357\273\277'; sed 's/$/\r\n/' db/*",
    ] {
        let world = database(list, "");
        world.apply(0);
        assert_rows(&world, &["new"]);
    }
}

#[test]
fn a_list_that_fails_hangs_or_is_cut_short_deletes_nothing() {
    for (list, more) in [
        ("cat db/*; exit 1", ""),
        ("cat db/*; printf '{\"id\": '", ""),
        ("cat db/*; echo '(3 rows)'", ""),
        ("cat db/*; sleep 60", "timeout = '300ms'"),
    ] {
        let world = database(list, more);
        assert_eq!(
            world.document("apply --yes", 3).get("records.rows")["kind"],
            "source",
            "{list}"
        );
        assert_rows(&world, &["a", "b", "new"]);
    }
}

#[test]
fn a_failed_delete_is_reported_and_the_next_sweep_finishes() {
    let world = database("cat db/*", "");
    world.write("delete", r#"[ $LAPSE_ID = a ] || [ -e mended ] || { echo deadlock >&2; exit 1; }; rm "db/$LAPSE_ID""#);
    world.apply(3).says("deadlock");
    assert_eq!(world.left("db"), ["b", "new"]);
    world.write("mended", "");
    world.apply(0);
    assert_rows(&world, &["new"]);
    world.lapse("restore a").exits(1).says("history");
}

#[test]
fn a_row_that_changed_since_the_plan_stays_with_its_folder() {
    let world = database("cat db/*", "");
    world.lapse("plan --out saved").exits(0);
    world.sh(r#"sed -i 's/^{/{"resumed": true,/' db/a"#);
    world.lapse("apply saved --yes").exits(0);
    assert_rows(&world, &["a", "new"]);
}

#[test]
fn a_row_without_an_id_is_unknown() {
    let world = database(r#"cat db/*; echo '{"meta": {"at": "2020-01-01"}}'"#, "");
    assert_eq!(
        world.document("apply --yes", 3).json["summary"]["unknown"],
        1
    );
    assert_rows(&world, &["new"]);
}

#[test]
fn a_row_that_changes_at_the_last_moment_stays_with_its_folder() {
    let world = database("cat db/*", r#"before_delete = ["sh", "resume"]"#);
    world.write(
        "resume",
        r#"[ $LAPSE_ID != a ] || { sed 's/^{/{"resumed": true,/' db/a > row; mv row db/a; }"#,
    );
    world.lapse("apply --yes --where id=a").exits(0);
    assert_rows(&world, &["a", "b", "new"]);
}

#[test]
fn entries_are_selected_from_a_listed_document_and_a_key_may_have_a_dot() {
    let world = World::new();
    let item = |name: &str, days| serde_json::json!({ "name": name, "labels": { "app.io/at": days_ago(days) } });
    world.write(
        "reply",
        serde_json::json!({ "items": [item("old", 30), item("new", 1)] }).to_string(),
    );
    world.policy(
        r#"[records.r]
        list = ['cat', 'reply']
        select = 'items.{n}'
        id = '{field.name}'
        since = '{field.labels."app.io/at"}'
        retention = '7d'
        delete = ['sh', '-c', 'touch "$0"; sed -i s/old/older/ reply', 'gone-{id}-{n}']"#,
    );
    world.apply(0);
    assert_eq!(world.left("."), ["gone-old-0", "lapse.toml", "reply"]);
    world.write("reply", r#"{"kind": "Status", "code": 403}"#);
    world.apply(3).says("has no `items`");
}

#[test]
fn an_entry_under_an_empty_key_is_not_passed_over() {
    let world = World::new();
    world.write(
        "store.json",
        serde_json::json!({ "": { "at": days_ago(1), "dir": "a" } }).to_string(),
    );
    world.folder("work/a", 30);
    world.policy(
        "[records.r]\nfiles = 'store.json'\nselect = '{key}'\nsince = '{field.at}'\nretention = '7d'
        owns = [{ folder = '{field.dir}', within = 'work' }]\n[folders.work]\npaths = 'work/*'\nretention = '7d'",
    );
    world.lapse("apply --yes");
    assert_eq!(world.left("work"), ["a"]);
}
