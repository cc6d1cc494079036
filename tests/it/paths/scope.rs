//! What a rule matches.

use std::os::unix::net::UnixListener;

use super::{old_files, old_jobs};
use crate::harness::World;

/// Plans each `(kind, keys, deletions)` on the world.
#[track_caller]
fn each_deletes(world: &World, cases: &[(&str, &str, &[&str])]) {
    for (kind, keys, expected) in cases {
        world.policy(&format!("[{kind}.r]\nretention = '7d'\n{keys}"));
        assert_eq!(
            world.plan("", 0).deletions(),
            *expected,
            "{kind} with {keys}"
        );
    }
}

#[test]
fn globs_are_matched_whole() {
    let world = old_files(
        &[
            "d/a.log",
            "d/a.log.bak",
            "d/ab.log",
            "d/b.tmp",
            "d/7.log",
            "d/x/y/c.log",
        ],
        "",
    );
    each_deletes(
        &world,
        &[
            (
                "files",
                "paths = 'd/*.log'",
                &["d/7.log", "d/a.log", "d/ab.log"],
            ),
            ("files", "paths = 'd/?.log'", &["d/7.log", "d/a.log"]),
            ("files", "paths = 'd/[a-z].*g'", &["d/a.log"]),
            (
                "files",
                "paths = 'd/*.{tmp,bak}'",
                &["d/a.log.bak", "d/b.tmp"],
            ),
            (
                "files",
                "paths = 'd/**/[a-c].log'",
                &["d/a.log", "d/x/y/c.log"],
            ),
            (
                "files",
                "paths = ['d/b.tmp', 'd/7*', 'd/*.tmp']",
                &["d/7.log", "d/b.tmp"],
            ),
            ("files", "paths = 'd/*.LOG'", &[]),
            ("files", "paths = 'd/x*'", &[]),
            ("logs", "paths = 'd/a.log*'", &["d/a.log", "d/a.log.bak"]),
            ("folders", "paths = 'd/*'", &["d/x"]),
        ],
    );
}

#[test]
fn a_wildcard_skips_hidden_names_but_a_pattern_that_keeps_does_not() {
    let world = old_files(&["d/p/logs/a", "d/p/.git/logs/HEAD", "d/.cache/a"], "");
    each_deletes(
        &world,
        &[
            ("folders", "paths = 'd/**/logs'", &["d/p/logs"]),
            (
                "folders",
                "paths = 'd/**/logs'\nhidden = true",
                &["d/p/.git/logs", "d/p/logs"],
            ),
            ("folders", "paths = 'd/{any}'", &["d/p"]),
            ("folders", "paths = 'd/.c*'", &["d/.cache"]),
            (
                "folders",
                "paths = 'd/*'\nhidden = true\nexclude = '*cache'",
                &["d/p"],
            ),
            (
                "folders",
                "paths = 'd/*'\nhidden = true\n[guard]\nprotect = 'd/p/*/logs'",
                &["d/.cache"],
            ),
        ],
    );
}

#[test]
fn the_search_stops_at_a_matched_folder() {
    let world = old_files(
        &["d/a/node_modules/x/node_modules/y", "d/b/c/node_modules/z"],
        "",
    );
    each_deletes(
        &world,
        &[(
            "folders",
            "paths = 'd/**/node_modules'",
            &["d/a/node_modules", "d/b/c/node_modules"],
        )],
    );
}

#[test]
fn contains_and_beside_must_both_hold() {
    let files = [
        "d/a/Cargo.toml",
        "d/a/target/mark",
        "d/b/Cargo.toml",
        "d/b/target/x",
        "d/c/target/mark",
    ];
    each_deletes(
        &old_files(&files, ""),
        &[
            (
                "folders",
                "paths = 'd/*/target'\nbeside = 'Cargo.toml'",
                &["d/a/target", "d/b/target"],
            ),
            (
                "folders",
                "paths = 'd/*/target'\ncontains = 'mark'",
                &["d/a/target", "d/c/target"],
            ),
            (
                "folders",
                "paths = 'd/*/target'\ncontains = 'mark'\nbeside = '*.toml'",
                &["d/a/target"],
            ),
        ],
    );
}

#[test]
fn exclude_takes_out_a_path_with_all_below_it() {
    let world = old_files(
        &["d/a/1.log", "d/a/keep/2.log", "d/b/3.log", "d/keep/x/4.log"],
        "",
    );
    each_deletes(
        &world,
        &[
            (
                "files",
                "paths = 'd/**/*.log'\nexclude = 'keep'",
                &["d/a/1.log", "d/b/3.log"],
            ),
            (
                "files",
                "paths = 'd/**/*.log'\nexclude = 'd/a'",
                &["d/b/3.log", "d/keep/x/4.log"],
            ),
            (
                "files",
                "paths = 'd/**/*.log'\nexclude = ['[13].log', 'd/keep/']",
                &["d/a/keep/2.log"],
            ),
            // A bare name counts only below the fixed folder.
            (
                "files",
                "paths = 'd/keep/**/*.log'\nexclude = 'keep'",
                &["d/keep/x/4.log"],
            ),
            ("folders", "paths = 'd/*'\nexclude = 'keep'", &["d/b"]),
        ],
    );
    world
        .lapse("plan")
        .exits(0)
        .says("it contains keep, which is excluded");
}

#[test]
fn a_fixed_folder_may_be_a_link_and_what_keeps_sees_through_it() {
    let world = old_files(&["disk/a/x", "disk/b/x", "disk/c/x", "disk/d/x"], "");
    world.sh("ln -s disk jobs");
    world.policy(&format!(
        "{}exclude = 'jobs/b'\n[guard]\nprotect = ['disk/c', 'jobs/d/x']",
        super::JOBS
    ));
    world.apply(0);
    assert_eq!(world.left("jobs"), ["b", "c", "d"]);
}

#[test]
fn no_link_is_followed_below_the_fixed_folder() {
    let world = old_jobs(
        &["a"],
        "[files.logs]\npaths = 'logs/**/*.log'\nretention = '7d'",
    );
    world.file("outside/precious.log", 30);
    world.sh("mkdir logs; ln -s ../outside jobs/link; ln -s ../../outside jobs/a/link; ln -s ../outside logs/dir
              ln -s ../outside/precious.log logs/link.log; ln -s nowhere logs/broken.log");
    world.age("", 30);
    world.apply(0);
    assert_eq!(
        [
            world.left("jobs"),
            world.left("logs"),
            world.left("outside")
        ],
        [["link"], ["dir"], ["precious.log"]]
    );
}

#[test]
fn a_socket_never_matches() {
    let world = old_files(
        &["d/file"],
        "[files.r]\npaths = 'd/*'\nretention = 'immediate'",
    );
    drop(UnixListener::bind(world.path("d/socket")).unwrap());
    world.apply(0);
    assert_eq!(world.left("d"), ["socket"]);
}

#[test]
fn only_a_missing_fixed_folder_gets_a_warning() {
    let world = World::new();
    world.policy(super::JOBS);
    assert!(
        world.plan("", 0).json["warnings"][0]["message"]
            .as_str()
            .unwrap()
            .contains("jobs")
    );
    world.sh("mkdir jobs");
    assert_eq!(world.plan("", 0).json["warnings"].to_string(), "[]");
}

#[test]
fn a_capture_takes_as_little_as_it_can() {
    let hook = "after_delete = ['sh', '-c', 'echo $@ $LAPSE_APP $LAPSE_NAME > seen', '', '{app}', '{rest}', '{date}']";
    let policy = format!(
        "[files.r]\npaths = 'd/{{app}}-{{rest}}.{{date:????-??}}'\nretention = '7d'\n{hook}"
    );
    let world = old_files(&["d/a-b-c.2024-01", "d/-b.2024-01", "d/a-b.24-01"], &policy);
    world.apply(0);
    assert_eq!(world.read("seen"), "a b-c 2024-01 a a-b-c.2024-01\n");
    assert_eq!(world.left("d"), ["-b.2024-01", "a-b.24-01"]);
}
