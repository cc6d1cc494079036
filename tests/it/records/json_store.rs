//! Another program's JSON files: read in any layout, edited under its lock, and left alone when in doubt.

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
    let tail = format!("\t\t\"\\u006eew\": {{ \"e\":1E+2,\"s\":\"\\/é\",\"at\":\"{}\" }}\r\n\t}}\r\n}}", days_ago(1));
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
    assert_eq!((after.mode(), after.uid(), after.gid()), (before.mode(), before.uid(), before.gid()));
    assert_ne!(after.ino(), before.ino(), "it is replaced, so a reader never sees half");
    assert_eq!(world.left("."), ["lapse.toml", STORE]);
}

#[test]
fn a_verbose_plan_shows_the_edit_and_changes_nothing() {
    let world = sessions(&[("old", 40), ("new", 1)], LOCK);
    let before = world.read(STORE);
    let shown = world.lapse("plan -v").exits(0).stdout;
    let is_removed = |text| shown.lines().any(|line| line.trim_start().starts_with('-') && line.contains(text));
    assert!(is_removed(r#""old": {"#) && !is_removed(r#""new": {"#), "{shown}");
    assert_eq!(world.read(STORE), before);
    assert_eq!(world.left("."), ["data", "lapse.toml", STORE]);
}

#[test]
fn the_layout_of_a_store_does_not_change_the_plan() {
    let world = sessions(&[("old", 40), ("new", 1)], "");
    let (clean, compact) = (world.read(STORE), read_json(&world, STORE).to_string());
    let decisions = || {
        let plan = world.plan("", 0);
        plan.resources().iter().map(|r| json!([r["name"], r["action"], r["reason"], r["step"]])).collect::<Vec<_>>()
    };
    let expected = decisions();
    assert_eq!(world.plan("", 0).deletions(), ["data/old", "old"]);
    for text in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace("  ", "\t"),
        clean.replace("  ", "    "),
        format!("\n {clean}\n\n"),
        compact,
    ] {
        world.write(STORE, &text);
        assert_eq!(decisions(), expected, "{text}");
    }
}

#[test]
fn every_listed_spelling_of_a_time_gives_the_same_age() {
    let world = World::new();
    // Noon on 31 January 2024 in UTC, which is midnight in this zone.
    world.env("TZ", "XXX12");
    let spellings = [
        json!("2024-01-31T12:00:00Z"),
        json!("2024-01-31T13:00:00.000+01:00"),
        json!("2024-01-31T00:00:00"),
        json!("2024-01-31"),
        json!("20240131"),
        json!(20_240_131),
        json!("20240131000000"),
        json!("1706702400"),
        json!(1_706_702_400),
        json!(1_706_702_400_000_u64),
    ];
    store(&world, spellings.iter().map(|at| (at.to_string(), json!({ "at": at }))).collect());
    policy(&world, &[], "");
    let in_2100 = "--at 2100-01-31T12:00:00Z";
    let ages = |plan: Plan| plan.resources().iter().map(|r| r["age_seconds"].as_u64().unwrap()).collect::<Vec<_>>();
    assert_eq!(ages(world.plan(in_2100, 0)), [27_759 * 86_400; 10]);

    store(&world, json!({ "s": { "at": "31.01.2024" } }));
    policy(&world, &[], r#"since_format = "%d.%m.%Y""#);
    assert_eq!(ages(world.plan(in_2100, 0)), [27_759 * 86_400]);
}

#[test]
fn a_file_that_does_not_parse_is_named_and_never_written_or_deleted() {
    let entry = r#""x": {"dir": "x", "at": "2020-01-01"}"#;
    let deep = format!(r#"{{"sessions": {{{entry}}}, "d": {}{}}}"#, "[".repeat(128), "]".repeat(128));
    for (text, cause) in [
        (format!(r#"{{"sessions": {{{entry}"#).into_bytes(), "JSON"),
        (format!(r#"{{"sessions": {{{entry}}}}} {{}}"#).into_bytes(), "JSON"),
        (format!(r#"{{"sessions": {{{entry}, {entry}}}}}"#).into_bytes(), "twice"),
        (Vec::new(), "JSON"),
        (b"\xff\xfe{\0}\0".to_vec(), "UTF-8"),
        (deep.into_bytes(), "128"),
    ] {
        let world = sessions(&[("old", 40)], "[files.stores]\npaths = ['store-*']\nretention = 'immediate'");
        world.write("data/x/sub/data", "x");
        let path = world.write("store-bad.json", &text);
        world.apply(3).says("store-bad.json").says(cause);
        world.lapse("destroy --all --yes").exits(3);
        assert_eq!(fs::read(path).unwrap(), text);
        assert!(world.path("data/x").exists());
    }
}

#[test]
fn a_store_of_another_shape_is_unknown() {
    let world = sessions(&[("s", 1)], "[folders.all]\npaths = ['data/*']\nretention = 'immediate'");
    store(&world, json!("moved to sessions.db"));
    world.apply(3).says(STORE);
    assert_eq!(world.left("data"), ["s"]);
}

#[test]
fn a_store_that_is_a_link_is_never_replaced() {
    let world = sessions(&[("s", 40)], "");
    world.sh("mv store.json real.json; ln -s real.json store.json");
    world.apply(3).says("symbolic link");
    assert!(world.path(STORE).is_symlink());
    assert_left(&world, &["s"]);
}

#[test]
fn a_store_that_is_too_large_is_refused_by_its_limit() {
    let world = sessions(&[], "");
    File::options().write(true).open(world.path(STORE)).unwrap().set_len((256 << 20) + 1).unwrap();
    world.apply(3).says("256 MiB");
}

#[test]
fn a_torn_store_does_not_stop_the_sweep_of_another_folder() {
    let world = World::new();
    world.write("a/store.json", "{");
    write_json(&world, "b/store.json", &json!({ "sessions": { "s": { "dir": "s" } } }));
    world.write("b/s/data", "x");
    world.policy(
        r#"[records.sessions]
        files = ["*/store.json"]
        select = "sessions.{session}"
        retention = "immediate"
        owns = [{ folder = "{field.dir}", within = "{dir}" }]"#,
    );
    world.apply(3);
    assert_eq!(world.left("b"), [STORE]);
    assert!(keys(&world, "b/store.json").is_empty());
}

#[test]
fn a_foreign_or_newer_file_is_skipped_with_a_warning() {
    for head in [r#""version": 2,"#, r#""version": "1","#, ""] {
        let world = sessions(&[("old", 40)], "require = { version = 1 }");
        world.write("data/x/sub/data", "x");
        let text = format!(r#"{{{head} "sessions": {{"x": {{"dir": "x", "at": "2020-01-01"}}}}}}"#);
        world.write("store-other.json", &text);
        assert!(world.apply(0).stderr.contains("store-other.json"));
        assert_eq!((world.read("store-other.json"), world.left("data")), (text, vec!["x".into()]));
    }
}

#[test]
fn prune_takes_so_many_levels_of_the_parents_that_the_edit_empties() {
    for (prune, expected) in [
        (0, json!({ "map": { "a": { "p": [] }, "b": { "p": [] } } })),
        (1, json!({ "map": { "a": {}, "b": { "p": [] } } })),
        (3, json!({ "map": { "b": { "p": [] } } })),
    ] {
        let world = World::new();
        write_json(&world, STORE, &json!({ "map": { "a": { "p": [row("x", "down")] }, "b": { "p": [] } } }));
        world.policy(&format!("{}prune = {prune}", ARRAY.replace("rows.{index}", "map.{user}.p.{index}")));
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
        write_json(&world, STORE, &json!({ "rows": [row("a", "down"), row("b", "up"), row("c", "down")] }));
        world.lapse("plan --out saved").exits(0);
        let rows = [row("new", "down"), row("c", "down"), row("a", "down"), row("b", "up")];
        write_json(&world, STORE, &json!({ "rows": rows }));
        world.lapse("apply saved --yes").exits(0);
        assert_eq!(read_json(&world, STORE), json!({ "rows": [row("new", "down"), row("b", "up")] }));
    }
}

#[test]
fn of_two_entries_with_one_id_only_the_due_one_goes() {
    let world = World::new();
    world.policy(ARRAY);
    write_json(&world, STORE, &json!({ "rows": [row("a", "up"), row("a", "down"), row("a", "down")] }));
    world.apply(0);
    assert_eq!(read_json(&world, STORE), json!({ "rows": [row("a", "up")] }));
}

#[test]
fn an_entry_that_changed_since_a_saved_plan_stays_with_all_it_owns() {
    let world = sessions(&[("changed", 40), ("same", 40)], "");
    world.lapse("plan --out saved").exits(0);
    set(&world, "changed", "title", "resumed");
    assert_eq!(world.document("apply saved --yes", 0).get("changed")["outcome"], "skipped");
    assert_left(&world, &["changed"]);
}

#[test]
fn an_entry_that_changes_at_the_last_moment_stays_unless_it_is_being_destroyed() {
    let world = sessions(&[("s", 40)], r#"before_delete = ["sed", "-i", 's/"dir"/"n": 1, &/', "store.json"]"#);
    let before = world.read(STORE);
    world.apply(0);
    assert_left(&world, &["s"]);
    world.write(STORE, before);
    world.lapse("destroy sessions s --yes").exits(0);
    assert_left(&world, &[]);
}

#[test]
fn a_store_that_was_removed_is_never_created_again() {
    let world = sessions(&[("s", 40)], &format!("{LOCK}\nbefore_delete = ['rm', 'store.json']"));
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
    let mut sweep = Running(world.command(["apply", "--yes"]).stdout(Stdio::null()).spawn().unwrap());
    wait_for("lapse to try the lock", || {
        let open = fs::read_dir(format!("/proc/{}/fd", sweep.0.id())).unwrap().flatten();
        open.filter_map(|fd| fs::read_link(fd.path()).ok()).any(|path| path == world.path("store.lock"))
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
    let (path, lock) = (world.path(STORE), File::create(world.path("store.lock")).unwrap());
    let sweeps = AtomicUsize::new(0);
    let owner = || {
        for write in 0..WRITES {
            // However fast it is, the owner spreads its writes over at least ten sweeps.
            wait_for("a sweep", || sweeps.load(Ordering::SeqCst) >= write / 100);
            lock.lock().unwrap();
            let mut document: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
            document["writes"].as_array_mut().unwrap().push(write.into());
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
            removed += plan.resources().iter().filter(|resource| resource["outcome"] == "deleted").count();
            sweeps.fetch_add(1, Ordering::SeqCst);
        }
    });
    assert_eq!(read_json(&world, STORE)["writes"], json!((0..WRITES).collect::<Vec<_>>()));
    assert!(removed > 0);
    assert_eq!(removed + keys(&world, STORE).len(), WRITES, "each entry was removed once, or is still there");
}

#[test]
fn a_store_keeps_its_extended_attributes() {
    let world = sessions(&[("old", 40), ("new", 1)], "");
    if rustix::fs::setxattr(world.path(STORE), "user.owner", b"agent", rustix::fs::XattrFlags::empty()).is_err() {
        return skip("a filesystem with extended attributes");
    }
    world.apply(0);
    assert_left(&world, &["new"]);
    let mut value = [0; 5];
    rustix::fs::getxattr(world.path(STORE), "user.owner", &mut value).unwrap();
    assert_eq!(&value, b"agent");
}

#[test]
fn a_value_is_compared_without_its_padding() {
    let world = sessions(&[("a", 40)], "keep_if = [{ value = '{field.status}', is = 'running' }]");
    set(&world, "a", "status", "running\n");
    world.plan("", 0).says("a", "keep live");
}

#[test]
fn a_slip_in_select_is_worth_a_warning_and_an_empty_store_is_not() {
    let world = sessions(&[("a", 40)], "");
    world.write("lapse.toml", world.read("lapse.toml").replace("\"sessions.", "\"sesions."));
    world.apply(0).says("does `select` mean `sessions`?");
    assert_left(&world, &["a"]);
    world.write(STORE, r#"{"version": 1, "sesion_count": 0}"#);
    assert!(!world.apply(0).stderr.contains("select"));
}

#[test]
fn lapses_own_edit_of_a_store_does_not_save_its_folder_from_a_ceiling() {
    let world =
        sessions(&[("a", 40)], "[folders.f]\npaths = 'jobs/*'\nmax_size = '1B'\nbefore_delete = ['sleep', '5.2']");
    world.sh("mkdir -p jobs/a; mv store.json jobs/a; sed -i 's,store\\*.json,jobs/a/store.json,' lapse.toml");
    world.age("jobs", 30);
    world.apply(0);
    assert_eq!(world.left("jobs"), [""; 0]);
}
