//! `trim_to`: the oldest lines of a log go, and no other.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;

use super::*;

const RULE: &str = "[logs.l]\npaths = 'disk/*.log*'\ntrim_to = '64KiB'\n";
const KEPT: u64 = 64 << 10;

fn lines(numbers: std::ops::Range<u64>) -> String {
    numbers
        .map(|number| format!("line {number:07} of it\n"))
        .collect()
}

fn allocated(world: &World, log: &str) -> u64 {
    world.path(log).metadata().unwrap().blocks() * 512
}

/// The numbers of a log's first and last lines, once it is checked that all are whole and in order.
#[track_caller]
fn span(world: &World, log: &str) -> (u64, u64) {
    let text = fs::read_to_string(world.path(log)).unwrap();
    let text = text.trim_start_matches(['\0', ' ', '\n']);
    let first: u64 = text[5..12].parse().unwrap();
    let last = first + text.lines().count() as u64 - 1;
    assert!(text == lines(first..last + 1), "a line is torn or lost");
    (first, last)
}

fn with_log(days: i64) -> World {
    let world = World::new();
    world.write("disk/app.log", lines(0..20_000));
    world.age("disk/app.log", days);
    world.policy(RULE);
    world
}

#[test]
fn a_writer_loses_none_of_a_million_lines_over_a_hundred_trims() {
    let world = World::new();
    if !real_disk(&world, "mkfs.ext4 -b 4096", 64) {
        return;
    }
    world.policy(RULE);
    let log = File::options()
        .append(true)
        .create(true)
        .open(world.path("disk/app.log"))
        .unwrap();
    for round in 0..100 {
        let first = round * 10_000;
        (&log)
            .write_all(lines(first..first + 4_000).as_bytes())
            .unwrap();
        let mut apply = world
            .command(["apply", "--yes", "-q"])
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        // The rest is spread over the time that the apply takes.
        for number in first + 4_000..first + 10_000 {
            (&log)
                .write_all(lines(number..number + 1).as_bytes())
                .unwrap();
            if number % 100 == 0 && apply.try_wait().unwrap().is_none() {
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        }
        assert!(apply.wait().unwrap().success());
        let (oldest, newest) = span(&world, "disk/app.log");
        assert_eq!(newest, first + 9_999);
        assert!(
            oldest > first && (newest - oldest) * 19 >= KEPT - 64,
            "{oldest} to {newest}"
        );
    }
    // Its writer appends, so the start was cut away rather than left as a hole.
    assert!(log.metadata().unwrap().len() < 4 * KEPT);
}

#[test]
fn a_writer_that_keeps_its_offset_gets_a_hole_and_writes_on() {
    let world = World::new();
    if !real_disk(&world, "mkfs.ext4 -b 4096", 16) {
        return;
    }
    world.policy(RULE);
    let mut log = File::create(world.path("disk/app.log")).unwrap();
    for round in 0..2 {
        log.write_all(lines(round * 20_000..(round + 1) * 20_000).as_bytes())
            .unwrap();
        world.apply(0);
        assert!((KEPT..KEPT + 16_384).contains(&allocated(&world, "disk/app.log")));
    }
    assert_eq!(
        (
            log.metadata().unwrap().len(),
            span(&world, "disk/app.log").1
        ),
        (40_000 * 19, 39_999)
    );
    assert_eq!(world.plan("", 0).deletions(), [""; 0]);
}

#[test]
fn it_needs_no_free_space() {
    let world = World::new();
    if !real_disk(&world, "mkfs.ext4", 16) {
        return;
    }
    world.write("disk/app.log", lines(0..20_000));
    fill(&world, "disk/filler");
    world.env("LAPSE_STATE", world.path("disk/state").to_str());
    world.policy(RULE);
    world.apply(0).says("deleted log_start");
    assert_eq!(span(&world, "disk/app.log").1, 19_999);
}

#[test]
fn a_trim_does_not_make_a_log_young() {
    let world = with_log(20);
    world.apply(0);
    world.policy(&format!("{RULE}retention = '10d'"));
    world.plan("", 0).says("disk/app.log", "delete expired");

    let world = with_log(0);
    let changed = || world.path("disk/app.log").metadata().unwrap().ctime();
    let before = changed();
    crate::harness::wait_for("two seconds", || {
        jiff::Timestamp::now().as_second() > before + 2
    });
    world.apply(0);
    assert!(changed() > before + 1);
    world.policy(&format!("{RULE}since = 'changed'\nretention = '2s'"));
    world.plan("", 0).says("disk/app.log", "delete expired");
}

#[test]
fn a_log_that_goes_is_not_trimmed_and_max_size_counts_the_start_as_gone() {
    let world = with_log(1);
    world.write("disk/app.log.1", lines(0..20_000));
    world.write("disk/app.log.2", lines(0..20_000));
    world.age("disk/app.log.1", 2);
    world.age("disk/app.log.2", 3);
    world.policy(&format!("{RULE}max_size = '160KiB'"));
    let plan = world.plan("", 0);
    let going = plan
        .resources()
        .iter()
        .filter(|it| it["action"] == "delete");
    let going: Vec<String> = going
        .map(|it| {
            format!(
                "{} {}",
                it["kind"],
                it["name"].as_str().unwrap().rsplit('/').next().unwrap()
            )
        })
        .collect();
    assert_eq!(
        going,
        [
            r#""file" app.log.2"#,
            r#""log_start" app.log"#,
            r#""log_start" app.log.1"#
        ]
    );
    world.apply(0);
    assert_eq!(
        plan.json["ceilings"][0]["after"],
        allocated(&world, "disk/app.log") + allocated(&world, "disk/app.log.1")
    );
}

#[test]
fn a_saved_plan_cuts_no_more_than_it_showed_and_only_once() {
    let world = with_log(0);
    let shown = world.plan("--out saved.json", 0).json["summary"]["bytes"]
        .as_u64()
        .unwrap();
    world.write("disk/app.log", lines(0..90_000));
    for _ in 0..2 {
        world.lapse("apply saved.json --yes").exits(0);
        assert_eq!(span(&world, "disk/app.log"), (shown.div_ceil(19), 89_999));
    }
}

#[test]
fn protections_hold_a_start_and_floors_do_not() {
    let world = with_log(0);
    for (more, code) in [
        ("[guard]\nprotect = 'app.log'", "protected"),
        (
            "[files.all]\npaths = 'disk/*'\nretention = 'off'",
            "overruled",
        ),
        ("keep_if = [{ path = 'lapse.toml' }]", "live"),
        (
            "retention = '9d'\nkeep_last = 1\nmin_age = '1d'",
            "oversized",
        ),
    ] {
        world.policy(&format!("{RULE}{more}"));
        let plan = world.plan("", 0);
        assert_eq!(
            plan.resources()
                .iter()
                .find(|it| it["kind"] == "log_start")
                .unwrap()["reason"],
            code
        );
    }
    world.write("disk/.lapse-keep", "");
    world.apply(0);
    assert_eq!(span(&world, "disk/app.log"), (0, 19_999));
}

#[test]
fn only_plain_text_of_its_own_is_trimmed() {
    let world = World::new();
    let text = lines(0..20_000);
    let id = "ab".repeat(32);
    let dockers = format!("disk/containers/{id}/{id}-json.log");
    let files = [
        ("disk/a.log.gz", [b"\x1f\x8b", text.as_bytes()].concat()),
        (
            "disk/binary.log",
            [b"LPKSHHRH\0\0", text.as_bytes()].concat(),
        ),
        ("disk/linked.log", text.clone().into()),
        (&dockers, text.clone().into()),
    ];
    files
        .iter()
        .for_each(|(name, bytes)| drop(world.write(name, bytes)));
    world.write("disk/padded.log", "\0".repeat(20_000) + &text);
    world.sh("ln disk/linked.log other-name");
    world.policy(&RULE.replace("disk/*", "disk/**/*"));
    let applied = world.document("apply --yes", 0);
    assert_eq!(applied.deletions(), ["disk/padded.log"]);
    assert!(
        files
            .iter()
            .all(|(name, bytes)| fs::read(world.path(name)).unwrap() == *bytes)
    );
    let warnings = warned(&applied, "not-trimmed");
    assert_eq!(
        (
            warnings.len(),
            warnings.iter().filter(|it| it.contains("max-size")).count()
        ),
        (3, 1)
    );
}

#[test]
fn a_log_that_is_one_line_is_left_whole_and_that_is_said() {
    let world = with_log(0);
    world.write("disk/app.log", "x".repeat(300_000));
    world.apply(3).says("its last line is longer than trim_to");
    assert_eq!(world.read("disk/app.log"), "x".repeat(300_000));
}

#[test]
fn a_flag_does_not_make_a_rule_that_only_trims_delete_a_whole_log() {
    let world = crate::paths::old_files(
        &["logs/a.log"],
        "[logs.l]\npaths = 'logs/*'\ntrim_to = '1MB'",
    );
    assert_eq!(world.plan("--older-than 7d", 0).deletions(), [""; 0]);
}

#[test]
fn neither_a_store_nor_a_last_line_is_trimmed_away() {
    let world = World::new();
    let entries: Vec<String> = (0..5000)
        .map(|n| format!("\"{n}\": {{\"some\": \"field\"}}"))
        .collect();
    let store = format!("{{\"s\": {{{}}}}}\n", entries.join(",\n"));
    let log = format!("first\n{}\n", "x".repeat(300_000));
    world.write("d/s.json", &store);
    world.write("d/a.log", &log);
    world.policy(
        "[logs.l]\npaths = 'd/*'\ntrim_to = '50kB'\n\
         [records.r]\nfiles = 'd/s.json'\nselect = 's.{key}'\nretention = 'off'",
    );
    world
        .apply(3)
        .says("is a store of records")
        .says("its last line is longer");
    assert_eq!(
        [world.read("d/s.json"), world.read("d/a.log")],
        [store, log]
    );
}
