//! What `clean` takes, its flags, and undoing it.

use super::*;
use crate::harness::{Engine, Output, State, has};

#[test]
fn it_takes_what_is_idle_and_only_when_told_to() {
    let world = home();
    projects(&world, "idle edited served run built");
    files(
        &world,
        "code/edited/index.js code/built/Cargo.toml code/built/target/a code/served/src/a code/idle/.DS_Store",
    );
    world.age(".", 60);
    world.sh("touch code/edited/index.js code/built/target/a code/idle/.DS_Store; touch -a code/run/node_modules/pkg/index.js");
    let _server = world.process("cd code/served/src; echo; exec sleep 600");
    // A shell in the folder that has all the projects holds none of them.
    let _shell = world.process("cd code; echo; exec sleep 600");

    world.lapse("clean").exits(1).says("--yes");
    assert_eq!(clean(&world, "--older-than 90d").deletions(), [""; 0]);
    let plan = dry_run(&world, "");
    for name in ["edited", "run", "built"] {
        plan.says(&format!("code/{name}/node_modules"), "keep young");
    }
    plan.says("code/served/node_modules", "keep in-use");
    world
        .lapse("why code/edited/node_modules")
        .exits(0)
        .says("edited/index.js");
    assert!(world.path("code/idle/node_modules").exists());

    assert_eq!(clean(&world, "").deletions(), ["code/idle/node_modules"]);
    assert_eq!(world.left("."), ["code"]);
    world
        .lapse("history")
        .exits(0)
        .says("code/idle/node_modules");
}

#[test]
fn it_deletes_nothing_outside_its_path() {
    if !has("git") {
        return;
    }
    let world = home();
    projects(&world, "a b");
    files(
        &world,
        ".cache/uv/a .cargo/registry/src/io/a/a .cargo/git/checkouts/a/a",
    );
    worktrees(&world, "trees/in outside");
    world.age(".", 60);
    for (path, going) in [
        ("code/a", "code/a/node_modules"),
        ("code/b/node_modules", "code/b/node_modules"),
        (".cargo/git", ".cargo/git/checkouts/a"),
        ("~/trees", "trees/in"),
    ] {
        assert_eq!(clean(&world, path).deletions(), [going]);
    }
    assert_eq!(clean(&world, "code").deletions(), [""; 0]);
    world.lapse("clean missing --yes").exits(1).says("missing");
    world
        .lapse("clean code/a/package.json --yes")
        .exits(1)
        .says("not a folder");
}

#[test]
fn the_shell_that_asks_holds_nothing_but_another_in_the_project_does() {
    let world = home();
    projects(&world, "a");
    world.age(".", 60);
    let from_a_shell = || {
        let mut command = world.command_under(
            &["sh", "-c", "cd code/a; \"$0\" \"$@\"; exit $?"],
            ["clean", "--yes"],
        );
        Output::of(&mut command).exits(0)
    };
    let server = world.process("cd code/a; echo; exec sleep 600");
    from_a_shell().says("(sleep) works in ~/code/a");
    drop(server);
    from_a_shell();
    assert_eq!(world.left("code/a"), ["package.json"]);
}

#[test]
fn only_worktrees_takes_their_dependencies_along() {
    if !has("git") {
        return;
    }
    let world = home();
    worktrees(&world, "code/task");
    projects(&world, "other");
    files(&world, "code/task/node_modules/pkg/index.js");
    world.age(".", 10);
    let flags = "--older-than 7d --only worktrees";
    assert_eq!(
        dry_run(&world, &format!("{flags} --except node_modules")).deletions(),
        [""; 0]
    );
    assert_eq!(
        clean(&world, flags).deletions(),
        ["code/task", "code/task/node_modules"]
    );
    assert!(!world.path("code/task").exists() && world.path("code/other/node_modules").exists());
}

#[test]
fn a_word_that_is_no_entry_gets_those_that_may_be_meant() {
    let world = home();
    for (word, help) in [
        (
            "target",
            "did you mean cargo_shared_target, cargo_target, maven_target, sbt_target?",
        ),
        ("venv", "did you mean virtualenvs?"),
        ("node_module", "did you mean node_modules?"),
        ("code/app", "write projects, caches"),
        ("pnpm_store", "`pnpm store prune`"),
    ] {
        world
            .lapse(&format!("clean --except {word}"))
            .exits(1)
            .says(help);
    }
}

#[test]
fn why_finds_the_folder_that_a_file_goes_with_and_go_moves_its_cache_in_a_file() {
    let world = home();
    projects(&world, "a");
    files(&world, "disk/go/trim.txt");
    world.write(
        ".config/go/env",
        format!("GOCACHE={}\n", world.path("disk/go").display()),
    );
    world.age(".", 60);
    world
        .lapse("why code/a/node_modules/pkg/index.js")
        .exits(0)
        .says("lies in a folder that one does");
    assert_eq!(
        dry_run(&world, "").deletions(),
        ["code/a/node_modules", "disk/go"]
    );
}

#[test]
fn flags_select_rules_or_an_amount() {
    let world = home();
    projects(&world, "older newer");
    files(&world, "code/py/.tox/a .cache/uv/a");
    world.age(".", 20);
    world.age("code/older", 25);
    let going = |args: &str| dry_run(&world, args).deletions();
    assert_eq!(going("--older-than 7d --only tox"), ["code/py/.tox"]);
    assert_eq!(going("--older-than 7d --except projects"), [".cache/uv"]);
    assert_eq!(going("--free 1kB"), ["code/older/node_modules"]);
    world
        .lapse("clean --only nonesuch")
        .exits(1)
        .says("node_modules");
    world
        .lapse("clean --allow nonesuch")
        .exits(1)
        .says("hidden-mounts");
}

#[test]
fn the_protect_of_each_policy_that_is_found_holds() {
    let world = home();
    projects(&world, "a b c d");
    let protecting = |pattern: &str| format!("version = 1\nguard.protect = ['{pattern}']");
    world.write(".config/lapse/lapse.toml", protecting("a/node_modules"));
    world.write("code/lapse.toml", protecting("./b"));
    world.write("lapse.toml", protecting("~/code/c"));
    world.age(".", 60);
    assert_eq!(dry_run(&world, "").deletions(), ["code/d/node_modules"]);
    assert_eq!(clean(&world, "code").deletions(), ["code/d/node_modules"]);
    world.write("code/lapse.toml", "version = 1\nguard.protetc = ['b']");
    world.lapse("clean code --yes").exits(1).says("protetc");
    world.write("code/lapse.toml", protecting("${var.unset}"));
    world.lapse("clean --yes").exits(3).says("cannot tell what");
    assert!(world.path("code/b/node_modules").exists());
}

#[test]
fn why_knows_the_protect_of_a_policy_above_the_path() {
    let world = home();
    projects(&world, "a b");
    world.write("code/lapse.toml", "version = 1\nguard.protect = ['./b']");
    world.age(".", 60);
    world
        .lapse("why code/a/node_modules")
        .says("delete in step");
    world
        .lapse("why code/b/node_modules")
        .says("keep, protected");
}

#[test]
fn a_risk_is_accepted_with_the_flag_that_the_plan_names() {
    let world = home();
    projects(&world, "shared");
    world.age(".", 60);
    world.as_ordinary_user();
    world.sh("chmod -R a+w code");
    world
        .lapse("clean --yes")
        .exits(3)
        .says("`--allow hidden-processes`");
    assert_eq!(
        clean(&world, "--allow hidden-processes").deletions(),
        ["code/shared/node_modules"]
    );
}

#[test]
fn a_worktree_goes_to_the_trash_without_its_dependencies_and_comes_back() {
    if !has("git") {
        return;
    }
    let world = home();
    worktrees(&world, "code/done code/app/.agent/inner code/draft");
    files(&world, "code/done/node_modules/a code/draft/notes");
    world.age(".", 60);
    world.lapse("restore --last").exits(1).says("no run");
    clean(&world, "").says("code/draft", "keep live");
    assert_eq!(world.left("code"), [".lapse-trash", "app", "draft"]);

    // With a policy about, the commands still find what `clean` has done.
    world.policy("[files.none]\npaths = 'none*'\nretention = '1d'");
    world.lapse("trash list").exits(0).says("code/done");
    world.lapse("history").exits(0).says("quarantined");
    world.lapse("restore --last").exits(0);
    assert_eq!(
        world.left("code/done"),
        [".git", ".gitignore", "package.json"]
    );
    assert_eq!(
        world.sh("git -C code/app/.agent/inner branch --show-current"),
        "inner"
    );
    world
        .lapse("restore --last")
        .exits(1)
        .says("nothing that can come back");
    assert_eq!(clean(&world, "").deletions(), [""; 0]);

    clean(&world, "--older-than 0");
    world.lapse("restore code/done").exits(0);
    world.lapse("trash empty --yes").exits(0).says("1 deleted");
    world.lapse("trash list").exits(0).says("empty");
}

#[test]
fn the_timers_of_the_book_are_valid_and_their_commands_clean() {
    if !has("systemd-analyze") {
        return;
    }
    let world = home();
    let book = include_str!("../../../book/src/laptop.md");
    let block = |start: &str| {
        book.split("```")
            .find(|it| it.starts_with(start))
            .unwrap()
            .split_once('\n')
            .unwrap()
            .1
    };
    let service =
        block("ini\n[Service]").replace("%h/.cargo/bin/lapse", env!("CARGO_BIN_EXE_lapse"));
    world.write("lapse-clean.service", &service);
    world.write("lapse-clean.timer", block("ini\n[Timer]"));
    world.write("lapse.clean.plist", block("xml"));
    assert_eq!(world.sh("XDG_RUNTIME_DIR=$PWD systemd-analyze --user verify ./lapse-clean.timer 2>&1 | grep lapse || :"), "");
    let of_launchd = world.sh("/usr/bin/python3 -c \"import plistlib; print(*plistlib.load(open('lapse.clean.plist', 'rb'))['ProgramArguments'][1:])\"");
    let of_systemd = service
        .split_once("lapse clean")
        .unwrap()
        .1
        .lines()
        .next()
        .unwrap();
    for args in [
        of_launchd,
        format!(
            "clean {}",
            of_systemd.replace("%h", world.root.to_str().unwrap())
        ),
    ] {
        projects(&world, "a");
        world.age(".", 60);
        world.lapse(&args).exits(0).says("1 deleted");
    }
}

#[test]
fn a_docker_object_goes_only_if_its_kind_is_named() {
    let world = home();
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    let image = docker.image("app:1");
    let container = docker.container("done", &image, State::Exited, &[]);
    projects(&world, "a");
    assert_eq!(
        dry_run(&world, "--older-than 0").deletions(),
        ["code/a/node_modules"]
    );
    assert_eq!(
        dry_run(&world, "--older-than 0 --only images").deletions(),
        [""; 0]
    );
    assert_eq!(
        clean(&world, "--older-than 0 --only containers").deletions(),
        [container]
    );
    assert_eq!(
        clean(&world, "--older-than 0 --only images").deletions(),
        [image]
    );
}

#[test]
fn scan_clean_and_the_rules_of_init_agree() {
    if !has("git") {
        return;
    }
    let world = home();
    projects(&world, "idle young");
    files(
        &world,
        ".cache/uv/archive-v0/a code/py/uv.lock code/py/.venv/pyvenv.cfg .rustup/toolchains/1/a",
    );
    worktrees(&world, "code/done");
    world.sh("ln .cache/uv/archive-v0/a code/py/.venv/a");
    world.age(".", 60);
    world.file("code/young/index.js", 0);

    let plan = dry_run(&world, "");
    let scan = world.lapse("scan --format json").exits(0).json();
    assert_eq!(scan["clean_bytes"], plan.json["summary"]["bytes"]);
    let freed = scan["found"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["clean"] == "delete");
    assert_eq!(
        scan["clean_bytes"],
        freed.map(|it| it["bytes"].as_u64().unwrap()).sum::<u64>()
    );
    assert_eq!(plan.deletions().len(), 4);
    world.lapse("init").exits(0);
    assert_eq!(
        world.plan("--include-off --older-than 30d", 0).deletions(),
        plan.deletions()
    );
}

#[test]
fn what_a_killed_run_has_left_is_found_with_no_state() {
    let world = home();
    files(&world, "code/a/package.json code/a/.lapse-rm-1-2/pkg/a");
    assert_eq!(clean(&world, "").deletions(), ["code/a/.lapse-rm-1-2"]);
}

#[test]
fn a_folder_that_cannot_be_searched_is_named_unless_it_is_some_programs_own() {
    let world = home();
    projects(&world, "a");
    files(
        &world,
        ".Trash/a Library/Caches/com.apple.Safari/a code/shut/a",
    );
    world.age(".", 60);
    world.as_ordinary_user();
    world.sh("chmod 0 .Trash Library/Caches/*");
    dry_run(&world, "");
    world.sh("chmod 0 code/shut");
    world
        .lapse("clean --yes")
        .exits(3)
        .says("cannot read ~/code/shut");
    assert_eq!(world.left("code/a"), ["package.json"]);
}
