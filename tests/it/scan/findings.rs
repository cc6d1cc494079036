//! What `scan` adds up and recognises.

use super::*;
use crate::harness::{Engine, State, has};

#[test]
fn the_total_is_that_of_du_and_nothing_changes() {
    let world = home();
    world.sh(
        "ln photos/target/raw photos/again; truncate -s 1G sparse; ln -s /usr link; mkfifo pipe
              mkdir -p $(seq -s/ 600); mkdir many; cd many; seq 5000 | xargs touch",
    );
    if !world.mount(&["-t", "tmpfs", "none"], "other") {
        return;
    }
    weighty(&world, "other/data", 1, 0);
    let listing = "find .. -printf '%p %T@ %C@\\n' | cksum";
    let before = world.sh(listing);
    assert_eq!(
        scan(&world, "", 0)["bytes"].to_string(),
        world.sh("du -sxB1 . | cut -f1")
    );
    assert_eq!(world.sh(listing), before);
}

#[test]
fn it_recognises_by_proof_and_leaves_installed_software_alone() {
    let Some(world) = has("git").then(home) else {
        return;
    };
    for file in [
        ".editor/plugin/package.json",
        ".editor/plugin/node_modules/a",
        "py/env/pyvenv.cfg",
        "py/env/lib/__pycache__/a.pyc",
        "cs/App.csproj",
        "cs/obj/a",
        "db/000003.log",
        "runner/_work/_PipelineMapping/a",
        "runner/_work/app/app/a",
        "builds/app/.git/HEAD",
        "builds/app.tmp/git-template/config",
        "site/.git/HEAD",
        "site.tmp/a",
        "db/commitlog/CommitLog-7-1.log",
        "jobs/.lapse-trash/a",
        "untagged/CACHEDIR.TAG",
    ] {
        world.write(file, "x");
    }
    world.write(
        ".cache/tool/CACHEDIR.TAG",
        "Signature: 8a477f597d28d172789f06886806bc55\n",
    );
    world.write("queue/redo.log", b"\0\xfe\x23\0");
    weighty(&world, "logs/app.log", 2, 0);
    world.sh("git init -q main; cd main; git commit -qm 1 --allow-empty; git worktree add -q ../tree; touch ../tree/draft");
    let scanned = scan(&world, "", 0);
    assert_eq!(
        found(&world, &scanned),
        [
            ".NET build: cs/obj",
            "Cargo build: code/tool/target",
            "Python environment: py/env",
            "cache: .cache/tool",
            "git worktree: tree",
            "lapse's trash: jobs/.lapse-trash",
            "live log: logs/app.log",
            "npm dependencies: code/busy/node_modules",
            "npm dependencies: code/web/node_modules",
            "rotated logs: logs",
            "runner workspace: builds/app",
            "runner workspace: runner/_work/app",
        ]
    );
    assert!(
        finding(&scanned, "/tree")["held_by"]
            .to_string()
            .contains("untracked")
    );
}

#[test]
fn the_screen_says_what_is_large_what_is_held_and_what_no_rule_covers() {
    let world = World::new();
    if !crate::budget::scratch_disk(&world, "disk", 50) {
        return;
    }
    let home = home();
    world.sh(&format!("cp -a {}/. disk", home.root.display()));
    let _user = world.process("cd disk/code/busy; exec 3> lost; head -c 5M /dev/zero >&3; rm lost; touch -d '2 days ago' .; echo; exec sleep 600");
    world.policy("[guard]\nallow = 'hidden-processes'\n[folders.deps]\npaths = 'disk/code/*/node_modules'\nretention = '30d'");
    let screen = world
        .lapse("scan disk")
        .exits(0)
        .stdout
        .replace(world.root.to_str().unwrap(), "");
    let varying = regex::Regex::new(r"process \d+|\d+% of inodes").unwrap();
    insta::assert_snapshot!(varying.replace_all(&screen, "…"));
    let scanned = scan(&world, "disk", 0);
    assert_eq!(
        finding(&scanned, "web/node_modules")["rule"],
        "folders.deps"
    );
    assert_eq!(scanned["policy"]["uncovered_bytes"], 12 * MIB);
}

#[test]
fn it_runs_no_command_of_a_policy_that_just_lies_there() {
    let world = home();
    world.policy("[folders.deps]\npaths = 'code/*/target'\nretention = '1d'\nkeep_if = [{ command = ['touch', 'ran'] }]");
    assert!(scan(&world, "", 0)["policy"]["unknown_bytes"].as_u64() > Some(0));
    assert!(!world.path("ran").exists());
    assert!(scan(&world, "--policy lapse.toml", 0)["policy"]["held_bytes"].as_u64() > Some(0));
    world.policy("[folders.broken]");
    world.lapse("scan").exits(0).says("lapse.toml is left out");
}

#[test]
fn an_unreadable_folder_is_named_and_the_totals_are_partial() {
    let world = home();
    world.as_ordinary_user();
    world.sh("chmod 0 photos");
    world
        .lapse("scan")
        .exits(3)
        .says("has at least")
        .says("partial: 1 path cannot be read (photos)");
    world.lapse("scan logs/app.log.1").exits(1);
    world.lapse("scan missing").exits(1).says("missing");
}

#[test]
fn the_engines_objects_are_shown_on_their_own_filesystem_only() {
    let world = World::new();
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    let image = docker.image("app:1");
    let mount = format!("{}:/w", home_with_project(&world));
    let container = docker.container_running(
        "chatty",
        &image,
        State::Exited,
        &["-v", &mount],
        "busybox seq 20000",
    );
    let scanned = scan(&world, "", 0);
    assert!(finding(&scanned, &container)["bytes"].as_u64() > Some(MIB));
    for held in [&image[..], "node_modules"] {
        assert!(
            finding(&scanned, held)["held_by"]
                .to_string()
                .contains(&container),
            "{held}"
        );
    }
    if world.mount(&["-t", "tmpfs", "none"], "other") {
        assert_eq!(found(&world, &scan(&world, "other", 0)), [""; 0]);
    }
}

fn home_with_project(world: &World) -> String {
    world.write("app/node_modules/a", "");
    world
        .write("app/package.json", "")
        .parent()
        .unwrap()
        .display()
        .to_string()
}

#[test]
fn a_keep_marker_is_found_in_a_large_folder_and_a_folder_that_cannot_be_entered_is_named() {
    let world = World::new();
    world.write("app/package.json", "{}");
    world.write("app/node_modules/.lapse-keep", "");
    for number in 0..6000 {
        world.write(format!("app/node_modules/package-number-{number}"), "");
    }
    world.write("shut/inner/file", "x");
    world.as_ordinary_user();
    world.sh("chmod 444 shut");
    let output = world
        .lapse("scan --format json")
        .exits(3)
        .says("shut/inner");
    assert!(
        output.json()["found"][0]["held_by"]
            .to_string()
            .contains(".lapse-keep")
    );
}
