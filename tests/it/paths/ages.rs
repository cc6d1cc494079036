//! Where a path's age counts from.

use super::{old_files, old_jobs};
use crate::harness::World;

#[test]
fn one_young_entry_at_any_depth_makes_a_folder_young() {
    let world = old_jobs(&["old", "busy"], "");
    world.write("jobs/busy/sub/data", "new");
    let plan = world.plan("", 0);
    plan.says("jobs/old", "delete expired")
        .says("jobs/busy", "keep young");
    assert_eq!(
        plan.get("jobs/old")["age_seconds"].as_u64().unwrap() / 86_400,
        30
    );
}

#[test]
fn each_clock_reads_its_own_time() {
    // Back-dating leaves the ctime and the birth time at now.
    for (since, expected) in [
        ("modified", &["jobs/idle", "jobs/read"][..]),
        ("changed", &[]),
        ("created", &[]),
    ] {
        let world = old_jobs(&["idle", "read"], &format!("since = '{since}'"));
        world.sh("touch -a jobs/read/sub/data");
        assert_eq!(world.plan("", 0).deletions(), expected, "{since}");
        assert_eq!(world.plan("--at +8d", 0).deletions().len(), 2, "{since}");
    }
}

#[test]
#[cfg_attr(feature = "portable", ignore = "it needs O_NOATIME")]
fn reading_a_file_is_use_but_planning_is_not() {
    let world = World::new();
    if !world.mount(&["-t", "tmpfs", "none", "-o", "strictatime"], "jobs") {
        return;
    }
    world.write("jobs/read/data", "x");
    world.write("jobs/idle/data", "x");
    world.write("jobs/idle/pid", "4194305");
    let keys =
        "since = 'used'\nkeep_if = [{ pid_file = '{path}/pid' }]\n[guard]\nlocal_pids = true";
    world.policy(&format!("{}{keys}", super::JOBS));
    // An atime cannot be back-dated without a new ctime, which counts too.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    world.read("jobs/read/data");
    for _ in 0..2 {
        let plan = world.plan("--at +8d", 0);
        let [idle, read] =
            ["jobs/idle", "jobs/read"].map(|job| plan.get(job)["age_seconds"].as_u64().unwrap());
        assert!(idle > read, "{:#}", plan.json);
    }
}

#[test]
fn an_mtime_before_2000_or_in_the_future_is_not_believed() {
    let world = old_jobs(&["npm", "epoch", "future"], "");
    world.sh(
        "cd jobs; touch -d 1985-10-26 npm/sub/data; touch -d @0 epoch/sub/data; touch -d '+5 years' future/sub/data",
    );
    assert!(world.plan("", 0).deletions().is_empty());
    assert_eq!(world.plan("--at +8d", 0).deletions().len(), 3);
}

#[test]
fn age_of_counts_work_on_the_project() {
    let policy = "[folders.r]\npaths = 'src/*/target'\nage_of = '{parent}'\nretention = '7d'";
    let world = old_files(
        &[
            "src/idle/target/a",
            "src/busy/target/a",
            "src/busy/src/main.rs",
        ],
        policy,
    );
    world.write("src/busy/src/main.rs", "edited");
    world
        .plan("", 0)
        .says("src/idle/target", "delete expired")
        .says("src/busy/target", "keep young");
}

#[test]
fn a_date_in_the_name_beats_the_mtime() {
    let world = World::new();
    world.policy("[files.r]\npaths = 'd/{date}.sql'\nsince = '{date}'\nretention = '7d'");
    let good = [
        "2024-01-31T00:00:00Z",
        "2024-01-31T02:00:00+02:00",
        "2024-01-31",
        "20240131",
        "20240131000000",
        "1706659200",
        "1706659200000",
    ];
    let bad = ["soon", "1999-12-31", "2999-01-01", "2024-02-31", "0"];
    for date in good.iter().chain(&bad) {
        world.write(format!("d/{date}.sql"), "x");
    }
    let plan = world.plan("", 3);
    let age = |date: &str| {
        plan.get(&format!("d/{date}.sql"))["age_seconds"]
            .as_u64()
            .unwrap()
    };
    for date in good {
        plan.says(&format!("d/{date}.sql"), "delete expired");
        assert_eq!(age(date), age(good[0]), "{date}");
    }
    for date in bad {
        plan.says(&format!("d/{date}.sql"), "unknown invalid");
    }
}

#[test]
fn since_format_without_a_zone_is_local_time() {
    let world = old_files(
        &["d/31.01.2024"],
        "[files.r]\npaths = 'd/{date}'\nsince = '{date}'\nsince_format = '%d.%m.%Y'\nretention = '7d'",
    );
    world.env("TZ", "JST-9");
    world
        .lapse("why d/31.01.2024")
        .exits(0)
        .says("2024-01-30T15:00:00Z");
}

#[test]
fn units_are_words_in_any_case_and_a_month_is_30_days() {
    let world = old_files(&[], "");
    world.file("d/a", 362);
    for (retention, due) in [
        ("12mo", 1),
        ("1y", 0),
        ("361D", 1),
        ("363 Days", 0),
        ("51 weeks", 1),
        ("52W", 0),
        ("8700h", 0),
        ("90min", 1),
    ] {
        world.policy(&format!(
            "[files.r]\npaths = 'd/*'\nretention = '{retention}'"
        ));
        assert_eq!(world.plan("", 0).deletions().len(), due, "{retention}");
    }
}

#[test]
fn age_of_takes_a_pattern() {
    let world = World::new();
    for project in ["idle", "busy"] {
        world.folder(&format!("p/{project}/target"), 30);
        world.file(&format!("p/{project}/Cargo.toml"), 30);
    }
    world.file("p/busy/Cargo.lock", 1);
    for pattern in ["{parent}/Cargo.*", "{parent}/Cargo.{toml,lock}"] {
        world.policy(&format!(
            "[folders.t]\npaths = 'p/*/target'\nretention = '7d'\nage_of = '{pattern}'"
        ));
        assert_eq!(
            world.plan("", 0).deletions(),
            ["p/idle/target"],
            "{pattern}"
        );
    }
}

#[test]
fn a_fresh_copy_with_old_times_and_a_date_in_its_name_gets_a_warning() {
    let world = World::new();
    world.folder("world", 90);
    world.sh("mkdir b; cp -a world b/world-$(date +%Y%m%d-%H%M%S)");
    world.policy("[folders.b]\npaths = 'b/world-{at}'\nretention = '2d'");
    let plan = world.plan("", 0);
    assert!(plan.json["warnings"].to_string().contains("set since"));
    world.policy("[folders.b]\npaths = 'b/world-{at}'\nretention = '2d'\nsince = '{at}'");
    let plan = world.plan("", 0);
    assert!(!plan.json["warnings"].to_string().contains("set since"));
    assert_eq!(plan.deletions(), [""; 0]);
}

#[test]
fn what_is_ignored_dates_nothing_and_why_names_what_does() {
    let world = World::new();
    world.write("code/app/.git/HEAD", "");
    world.folder("code/app/packages/b/node_modules/.cache", 60);
    world.write("code/app/packages/a/index.js", "");
    world.folder("code/plain/node_modules", 60);
    world.age("code", 60);
    world.sh("touch code/app/.git/HEAD code/app/packages/b/node_modules/.cache/sub/data");
    let terms =
        "[folders.n]\npaths = 'code/**/node_modules'\nretention = '30d'\nage_of = '{git_root}'";
    world.policy(terms);
    assert_eq!(world.plan("", 0).deletions(), ["code/plain/node_modules"]);
    world.policy(&format!("{terms}\nage_ignore = ['.git', '.c*']"));
    assert_eq!(world.plan("", 0).deletions().len(), 2);
    world.file("code/app/packages/a/index.js", 2);
    world
        .lapse("why code/app/packages/b/node_modules")
        .says("code/app/packages/a/index.js");
}

#[test]
fn a_link_in_age_of_that_leads_nowhere_makes_the_age_unknown() {
    let world = old_jobs(&["a"], "age_of = 'share'");
    world.sh("ln -s not-mounted/x share");
    assert_eq!(world.plan("", 3).get("jobs/a")["action"], "unknown");
}

#[test]
fn a_number_in_a_logs_folder_is_not_its_rotation() {
    let policy = "[logs.l]\npaths = 'v1.5.d/*'\nretention = '7d'\nkeep_last = 1";
    let world = old_files(&["v1.5.d/app.log", "v1.5.d/app.log.1"], policy);
    assert_eq!(world.plan("", 0).deletions(), ["v1.5.d/app.log.1"]);
}
