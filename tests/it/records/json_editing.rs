//! Another program's JSON files are edited under its lock, and no more than is needed.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

const LOCK: &str = r#"lock = "store.lock""#;
const ARRAY: &str = r#"
    [records.rows]
    files = ["store.json"]
    select = "rows.{index}"
    id = "{field.id}"
    retention = "immediate"
    keep_if = [{ value = "{field.state}", is = ["up"] }]
"#;

fn row(id: &str, state: &str) -> Value {
    json!({ "id": id, "state": state })
}

#[test]
fn an_edit_keeps_every_other_byte_and_the_mode_and_owner() {
    let world = World::new();
    let head = "\u{feff}{\r\n\t\"z\" :1.10, \"big\": 123456789012345678901234567890,\r\n\t\"sessions\": {\r\n";
    let old = "\t\t\"old\": {\"at\": \"2020-01-01\"},\r\n";
    let tail = format!(
        "\t\t\"\\u006eew\": {{ \"e\":1E+2,\"s\":\"\\/é\",\"at\":\"{}\" }}\r\n\t}}\r\n}}",
        days_ago(1)
    );
    let path = world.write(STORE, format!("{head}{old}{tail}"));
    fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
    if is_root() {
        std::os::unix::fs::chown(&path, Some(1234), Some(4321)).unwrap();
    }
    let before = path.metadata().unwrap();
    policy(&world, &[], "");
    world.apply(0);
    let after = path.metadata().unwrap();
    assert_eq!(world.read(STORE), format!("{head}{tail}"));
    assert_eq!(
        (after.mode(), after.uid(), after.gid()),
        (before.mode(), before.uid(), before.gid())
    );
    assert_ne!(
        after.ino(),
        before.ino(),
        "it is replaced, so a reader never sees half"
    );
    assert_eq!(world.left("."), ["lapse.toml", STORE]);
}

#[test]
fn a_verbose_plan_shows_the_edit_and_changes_nothing() {
    let world = sessions(&[("old", 40), ("new", 1)], LOCK);
    let before = world.read(STORE);
    let shown = world.lapse("plan -v").exits(0).stdout;
    let is_removed = |text| {
        shown
            .lines()
            .any(|line| line.trim_start().starts_with('-') && line.contains(text))
    };
    assert!(
        is_removed(r#""old": {"#) && !is_removed(r#""new": {"#),
        "{shown}"
    );
    assert_eq!(world.read(STORE), before);
    assert_eq!(world.left("."), ["data", "lapse.toml", STORE]);
}

#[test]
fn prune_takes_so_many_levels_of_the_parents_that_the_edit_empties() {
    for (prune, expected) in [
        (0, json!({ "map": { "a": { "p": [] }, "b": { "p": [] } } })),
        (1, json!({ "map": { "a": {}, "b": { "p": [] } } })),
        (3, json!({ "map": { "b": { "p": [] } } })),
    ] {
        let world = World::new();
        write_json(
            &world,
            STORE,
            &json!({ "map": { "a": { "p": [row("x", "down")] }, "b": { "p": [] } } }),
        );
        world.policy(&format!(
            "{}prune = {prune}",
            ARRAY.replace("rows.{index}", "map.{user}.p.{index}")
        ));
        world.apply(0);
        assert_eq!(world.read(STORE), format!("{expected:#}\n"));
    }
}

#[test]
fn an_entry_is_found_by_its_value_and_never_by_its_index() {
    // With no `id`, a record's name is its index.
    for rule in [ARRAY.to_owned(), ARRAY.replace(r#"id = "{field.id}""#, "")] {
        let world = World::new();
        world.policy(&rule);
        write_json(
            &world,
            STORE,
            &json!({ "rows": [row("a", "down"), row("b", "up"), row("c", "down")] }),
        );
        world.lapse("plan --out saved").exits(0);
        let rows = [
            row("new", "down"),
            row("c", "down"),
            row("a", "down"),
            row("b", "up"),
        ];
        write_json(&world, STORE, &json!({ "rows": rows }));
        world.lapse("apply saved --yes").exits(0);
        assert_eq!(
            read_json(&world, STORE),
            json!({ "rows": [row("new", "down"), row("b", "up")] })
        );
    }
}

#[test]
fn of_two_entries_with_one_id_only_the_due_one_goes() {
    let world = World::new();
    world.policy(ARRAY);
    write_json(
        &world,
        STORE,
        &json!({ "rows": [row("a", "up"), row("a", "down"), row("a", "down")] }),
    );
    world.apply(0);
    assert_eq!(
        read_json(&world, STORE),
        json!({ "rows": [row("a", "up")] })
    );
}

#[test]
fn an_entry_that_changed_since_a_saved_plan_stays_with_all_it_owns() {
    let world = sessions(&[("changed", 40), ("same", 40)], "");
    world.lapse("plan --out saved").exits(0);
    set(&world, "changed", "title", "resumed");
    assert_eq!(
        world.document("apply saved --yes", 0).get("changed")["outcome"],
        "skipped"
    );
    assert_left(&world, &["changed"]);
}

#[test]
fn an_entry_that_changes_at_the_last_moment_stays_unless_it_is_being_destroyed() {
    let world = sessions(
        &[("s", 40)],
        r#"before_delete = ["sed", "-i", 's/"dir"/"n": 1, &/', "store.json"]"#,
    );
    let before = world.read(STORE);
    world.apply(0);
    assert_left(&world, &["s"]);
    world.write(STORE, before);
    world.lapse("destroy sessions s --yes").exits(0);
    assert_left(&world, &[]);
}

#[test]
fn a_store_that_was_removed_is_never_created_again() {
    let world = sessions(
        &[("s", 40)],
        &format!("{LOCK}\nbefore_delete = ['rm', 'store.json']"),
    );
    world.apply(0);
    assert!(!world.path(STORE).exists());
}

#[test]
fn the_store_itself_is_refused_as_its_lock() {
    let world = sessions(&[("s", 40)], r#"lock = "{file}""#);
    world.lapse("validate").exits(1).says("separate file");
    policy(&world, &[FOLDER], r#"lock = "./store.json""#);
    world.apply(3).says("the store itself");
    assert_left(&world, &["s"]);
}

#[test]
fn lapse_waits_for_the_owners_lock_and_keeps_what_it_wrote() {
    let world = sessions(&[("old", 40)], LOCK);
    let lock = File::create(world.path("store.lock")).unwrap();
    lock.lock().unwrap();
    let whole = world.read(STORE);
    world.write(STORE, &whole[..20]);
    let mut sweep = Running(
        world
            .command(["apply", "--yes"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_for("lapse to try the lock", || {
        let open = fs::read_dir(format!("/proc/{}/fd", sweep.0.id()))
            .unwrap()
            .flatten();
        open.filter_map(|fd| fs::read_link(fd.path()).ok())
            .any(|path| path == world.path("store.lock"))
    });
    world.write(STORE, whole);
    set(&world, "new", "at", days_ago(0));
    set(&world, "new", "dir", "new");
    lock.unlock().unwrap();
    assert_eq!(sweep.finish(), Some(0));
    assert_eq!(keys(&world, STORE), ["new"]);
}

#[test]
fn an_owner_that_writes_under_its_lock_during_sweeps_loses_no_write_in_1000() {
    const WRITES: usize = 1000;
    let world = World::new();
    policy(&world, &[], LOCK);
    write_json(&world, STORE, &json!({ "writes": [], "sessions": {} }));
    let (path, lock) = (
        world.path(STORE),
        File::create(world.path("store.lock")).unwrap(),
    );
    let sweeps = AtomicUsize::new(0);
    let owner = || {
        for write in 0..WRITES {
            // However fast it is, the owner spreads its writes over at least ten sweeps.
            wait_for("a sweep", || sweeps.load(Ordering::SeqCst) >= write / 100);
            lock.lock().unwrap();
            let mut document: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            document["writes"]
                .as_array_mut()
                .unwrap()
                .push(write.into());
            document["sessions"][format!("s{write}")] = json!({ "at": "2020-01-01" });
            fs::write(&path, document.to_string()).unwrap();
            lock.unlock().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
    };
    let mut removed = 0;
    std::thread::scope(|scope| {
        let owner = scope.spawn(owner);
        while !owner.is_finished() {
            let plan = world.document("apply --yes", 0);
            removed += plan
                .resources()
                .iter()
                .filter(|resource| resource["outcome"] == "deleted")
                .count();
            sweeps.fetch_add(1, Ordering::SeqCst);
        }
    });
    assert_eq!(
        read_json(&world, STORE)["writes"],
        json!((0..WRITES).collect::<Vec<_>>())
    );
    assert!(removed > 0);
    assert_eq!(
        removed + keys(&world, STORE).len(),
        WRITES,
        "each entry was removed once, or is still there"
    );
}

#[test]
fn a_store_keeps_its_extended_attributes() {
    let world = sessions(&[("old", 40), ("new", 1)], "");
    if rustix::fs::setxattr(
        world.path(STORE),
        "user.owner",
        b"agent",
        rustix::fs::XattrFlags::empty(),
    )
    .is_err()
    {
        return skip("a filesystem with extended attributes");
    }
    world.apply(0);
    assert_left(&world, &["new"]);
    let mut value = [0; 5];
    rustix::fs::getxattr(world.path(STORE), "user.owner", &mut value).unwrap();
    assert_eq!(&value, b"agent");
}

#[test]
fn lapses_own_edit_of_a_store_does_not_save_its_folder_from_a_ceiling() {
    let hook = format!("before_delete = ['sh', '-c', '{MAKE_READINGS_STALE}']");
    let world = sessions(
        &[("a", 40)],
        &format!("[folders.f]\npaths = 'jobs/*'\nmax_size = '1B'\n{hook}"),
    );
    world.sh("mkdir -p jobs/a; mv store.json jobs/a; sed -i 's,store\\*.json,jobs/a/store.json,' lapse.toml");
    world.age("jobs", 30);
    world.apply(0);
    assert_eq!(world.left("jobs"), [""; 0]);
}
