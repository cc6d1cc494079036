//! Another program's JSON files are read in any layout, and left alone when in doubt.

use std::fs::{self, File};

use super::*;

#[test]
fn the_layout_of_a_store_does_not_change_the_plan() {
    let world = sessions(&[("old", 40), ("new", 1)], "");
    let (clean, compact) = (world.read(STORE), read_json(&world, STORE).to_string());
    let decisions = || {
        let plan = world.plan("", 0);
        plan.resources()
            .iter()
            .map(|r| json!([r["name"], r["action"], r["reason"], r["step"]]))
            .collect::<Vec<_>>()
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
    store(
        &world,
        spellings
            .iter()
            .map(|at| (at.to_string(), json!({ "at": at })))
            .collect(),
    );
    policy(&world, &[], "");
    let in_2100 = "--at 2100-01-31T12:00:00Z";
    let ages = |plan: Plan| {
        plan.resources()
            .iter()
            .map(|r| r["age_seconds"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(ages(world.plan(in_2100, 0)), [27_759 * 86_400; 10]);

    store(&world, json!({ "s": { "at": "31.01.2024" } }));
    policy(&world, &[], r#"since_format = "%d.%m.%Y""#);
    assert_eq!(ages(world.plan(in_2100, 0)), [27_759 * 86_400]);
}

#[test]
fn a_file_that_does_not_parse_is_named_and_never_written_or_deleted() {
    let entry = r#""x": {"dir": "x", "at": "2020-01-01"}"#;
    let deep = format!(
        r#"{{"sessions": {{{entry}}}, "d": {}{}}}"#,
        "[".repeat(128),
        "]".repeat(128)
    );
    for (text, cause) in [
        (format!(r#"{{"sessions": {{{entry}"#).into_bytes(), "JSON"),
        (
            format!(r#"{{"sessions": {{{entry}}}}} {{}}"#).into_bytes(),
            "JSON",
        ),
        (
            format!(r#"{{"sessions": {{{entry}, {entry}}}}}"#).into_bytes(),
            "twice",
        ),
        (Vec::new(), "JSON"),
        (b"\xff\xfe{\0}\0".to_vec(), "UTF-8"),
        (deep.into_bytes(), "128"),
    ] {
        let world = sessions(
            &[("old", 40)],
            "[files.stores]\npaths = ['store-*']\nretention = 'immediate'",
        );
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
    let world = sessions(
        &[("s", 1)],
        "[folders.all]\npaths = ['data/*']\nretention = 'immediate'",
    );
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
    File::options()
        .write(true)
        .open(world.path(STORE))
        .unwrap()
        .set_len((256 << 20) + 1)
        .unwrap();
    world.apply(3).says("256 MiB");
}

#[test]
fn a_torn_store_does_not_stop_the_sweep_of_another_folder() {
    let world = World::new();
    world.write("a/store.json", "{");
    write_json(
        &world,
        "b/store.json",
        &json!({ "sessions": { "s": { "dir": "s" } } }),
    );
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
        assert_eq!(
            (world.read("store-other.json"), world.left("data")),
            (text, vec!["x".into()])
        );
    }
}

#[test]
fn a_slip_in_select_is_worth_a_warning_and_an_empty_store_is_not() {
    let world = sessions(&[("a", 40)], "");
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("\"sessions.", "\"sesions."),
    );
    world.apply(0).says("does `select` mean `sessions`?");
    assert_left(&world, &["a"]);
    world.write(STORE, r#"{"version": 1, "sesions": {}}"#);
    assert!(!world.apply(0).stderr.contains("select"));
}

#[test]
fn a_value_and_what_it_is_compared_with_are_trimmed_alike() {
    for (value, is) in [
        ("running\n", "running"),
        ("running\u{a0}", "running\u{a0}"),
        ("\u{2003}running\u{a0}", "running"),
        ("running", "\u{3000}running\u{a0}"),
    ] {
        println!("{value:?} against {is:?}");
        let world = sessions(
            &[("a", 40)],
            &format!("keep_if = [{{ value = '{{field.status}}', is = '{is}' }}]"),
        );
        set(&world, "a", "status", value);
        world.plan("", 0).says("a", "keep live");
    }
}
