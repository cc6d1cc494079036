//! What looks like clutter, and has to stay.

use super::*;
use crate::harness::has;

/// Ages the world, and returns what goes.
#[track_caller]
fn going(world: &World) -> Vec<String> {
    world.age(".", 60);
    clean(world, "").deletions()
}

#[test]
fn installed_software_is_no_project() {
    let world = home();
    let installed = [
        "Applications/Editor.app/Contents/Resources/app",
        "Downloads/Editor.app/Contents/x",
        "apps/editor/resources/app/extensions/git",
        ".vscode/extensions/lint",
        "Library/Application%Support/tool",
        "node/lib/node_modules/npm",
    ];
    for folder in installed {
        files(
            &world,
            &format!("{folder}/package.json {folder}/node_modules/a"),
        );
    }
    files(
        &world,
        "tools/venv/pyvenv.cfg tools/venv/uv-receipt.toml conda/conda-meta/a conda/lib/__pycache__/a",
    );
    assert_eq!(going(&world), [""; 0]);
    assert_eq!(clean(&world, ".vscode/extensions").deletions(), [""; 0]);
    assert_eq!(
        clean(&world, "Downloads/Editor.app/Contents").deletions(),
        [""; 0]
    );
}

#[test]
fn what_nothing_can_make_again_keeps_the_build_folder_that_it_lies_in() {
    let world = home();
    files(
        &world,
        "a/Cargo.toml a/target/id.pem b/CMakeLists.txt b/build/CMakeCache.txt b/build/app.db c/.venv/pyvenv.cfg c/.venv/.env",
    );
    world.write(
        ".m2/repository/org/mine/1/_remote.repositories",
        "mine-1.jar>=\n",
    );
    assert_eq!(going(&world), [""; 0]);
    world.lapse("clean --dry-run").says("it has id.pem");
}

#[test]
fn tracked_folders_and_unsaved_clones_inside_stay() {
    if !has("git") {
        return;
    }
    let world = home();
    files(
        &world,
        "py/.venv/pyvenv.cfg php/composer.json c/build/CMakeCache.txt saved/.venv/pyvenv.cfg ios/Podfile ios/Pods/a ios/.tox/a",
    );
    world.sh("git init -q origin; git -C origin commit -qm 1 --allow-empty; git init -q ios; git -C ios add Pods
              for clone in py/.venv/src/a php/vendor/a/b c/build/_deps/a-src saved/.venv/src/a; do git clone -q origin $clone; done
              touch py/.venv/src/a/draft php/vendor/a/b/draft; git -C c/build/_deps/a-src commit -qm 2 --allow-empty");
    world.age(".", 60);
    // Asking git reads files, which must not count as a use the next time.
    dry_run(&world, "");
    assert_eq!(clean(&world, "").deletions(), ["ios/.tox", "saved/.venv"]);
}

#[test]
fn what_an_active_project_or_a_program_links_to_stays() {
    let world = home();
    projects(&world, "shared library both-idle tool user idle-user");
    files(
        &world,
        "code/second/package.json code/tool/cli.js code/rust/Cargo.toml code/rust/target/release/a .local/bin/other",
    );
    files(
        &world,
        "code/on-path/.venv/pyvenv.cfg code/on-path/.venv/bin/a",
    );
    world.sh("ln -s ../shared/node_modules code/second/; mkdir code/user/node_modules/@me; ln -s ~/code/library code/user/node_modules/@me/
              ln -s ../../both-idle code/idle-user/node_modules/; ln -s ~/code/tool/cli.js ~/code/rust/target/release/a .local/bin/
              ln -s code/both-idle shortcut");
    world.env(
        "PATH",
        &*format!(
            "{}:{}",
            world.path("code/on-path/.venv/bin").display(),
            std::env::var("PATH").unwrap()
        ),
    );
    world.age(".", 60);
    world.sh("touch code/second/index.js code/user/index.js");
    assert_eq!(clean(&world, "code/shared").deletions(), [""; 0]);
    assert_eq!(
        clean(&world, "").deletions(),
        ["code/both-idle/node_modules", "code/idle-user/node_modules"]
    );
}

#[test]
fn links_hold_through_other_links_and_hold_worktrees_too() {
    if !has("git") {
        return;
    }
    let world = home();
    projects(&world, "active middle last cli");
    files(
        &world,
        "code/active/index.js code/py/.venv/pyvenv.cfg code/cli/bin/run .local/bin/other",
    );
    worktrees(&world, "trees/linked trees/free");
    world.sh("ln -s ../../middle code/active/node_modules/; ln -s ../../last code/middle/node_modules/
              ln -s /bin/sh code/py/.venv/python; ln -s ~/code/py/.venv/python ~/trees/linked/package.json .local/bin/");
    world.env(
        "PATH",
        &*format!(
            "{}:{}",
            world.path("code/cli/bin").display(),
            std::env::var("PATH").unwrap()
        ),
    );
    world.age(".", 60);
    world.file("code/active/index.js", 0);
    assert_eq!(dry_run(&world, "").deletions(), ["trees/free"]);
    world.env("HOME", world.top.join("home").to_str());
    assert_eq!(dry_run(&world, "code/last").deletions(), [""; 0]);
}

#[test]
fn what_a_program_has_left_in_a_build_folder_stays_and_the_rest_goes() {
    let world = home();
    files(
        &world,
        "rs/Cargo.toml rs/target/release/.env rs/target/release/deps/a cs/a.csproj cs/bin/Debug/net8.0/app.db cs/bin/Release/a",
    );
    files(
        &world,
        ".cache/target/.rustc_info.json .cache/target/deploy/a-keypair.json .cache/target/debug/a shared/v6/a shared/notes",
    );
    world.write(
        ".cache/target/CACHEDIR.TAG",
        "Signature: 8a477f597d28d172789f06886806bc55",
    );
    world.env("YARN_CACHE_FOLDER", world.path("shared").to_str());
    assert_eq!(
        going(&world),
        [
            ".cache/target/debug",
            "cs/bin/Release",
            "rs/target/release/deps"
        ]
    );
}

#[test]
fn neither_a_shared_file_nor_an_unreadable_folder_nor_an_empty_git_keeps_an_idle_project() {
    let world = home();
    projects(&world, "linked active compose");
    files(&world, "code/compose/.data/a code/active/index.js");
    world.sh("ln -f code/active/node_modules/pkg/index.js code/linked/node_modules/pkg/; chmod +x code/linked/node_modules/pkg/*; mkdir code/linked/.git");
    world.age(".", 60);
    world.as_ordinary_user();
    world.sh("touch code/active/index.js; touch -a code/active/node_modules/pkg/index.js; chmod 0 code/compose/.data");
    assert_eq!(
        clean(&world, "").deletions(),
        ["code/compose/node_modules", "code/linked/node_modules"]
    );
}

#[test]
fn what_a_script_on_path_or_a_service_names_stays() {
    let world = home();
    projects(&world, "wrapped served a%b noted");
    world.write(
        "bin/wrap",
        "#!/bin/sh\nexec node ~/code/wrapped/cli.js \"$HOME/code/a b/cli.js\"\n",
    );
    world.write("bin/notes", "~/code/noted/cli.js\n");
    world.write(
        ".config/systemd/user/a.service",
        "[Service]\r\nExecStart=%h/code/served/node_modules/.bin/serve\r\n",
    );
    world.env(
        "PATH",
        &*format!(
            "{}:{}",
            world.path("bin").display(),
            std::env::var("PATH").unwrap()
        ),
    );
    assert_eq!(going(&world), ["code/noted/node_modules"]);
}

#[test]
fn an_environment_goes_only_if_a_file_beside_it_names_packages() {
    let world = home();
    for (project, file, text) in [
        ("linted", "pyproject.toml", "[tool.ruff]"),
        ("blank", "requirements.txt", "\n"),
        ("yarn", "yarn.lock", "a"),
        (
            "declared",
            "pyproject.toml",
            "[project]\ndependencies = ['a']",
        ),
        ("split", "requirements/base.txt", "a"),
    ] {
        files(
            &world,
            &format!(
                "{project}/.venv/pyvenv.cfg {project}/.venv/lib/python3/site-packages/a-1.dist-info/RECORD"
            ),
        );
        world.write(format!("{project}/{file}"), text);
    }
    assert_eq!(going(&world), ["declared/.venv", "split/.venv"]);
}

#[test]
fn a_worktree_that_has_lost_its_clone_stays_but_its_dependencies_go() {
    if !has("git") {
        return;
    }
    let world = home();
    worktrees(&world, "code/lost");
    files(&world, "code/lost/node_modules/pkg/index.js");
    world.sh("mv code/app code/renamed");
    assert_eq!(going(&world), ["code/lost/node_modules"]);
}

#[test]
fn a_cache_that_an_active_project_runs_from_stays() {
    let world = home();
    files(
        &world,
        ".yarn/berry/cache/a.zip code/pnp/.pnp.cjs .cache/ms-playwright/chromium-1100/a .cache/ms-playwright/chromium-1200/a",
    );
    projects(&world, "e2e");
    let browsers = world.write(
        "code/e2e/node_modules/playwright-core/browsers.json",
        r#"{"revision": "1200"}"#,
    );
    world.write(
        ".cache/ms-playwright/.links/1",
        browsers.parent().unwrap().to_str().unwrap(),
    );
    world.age(".", 60);
    world.sh("touch code/pnp/index.js code/e2e/index.js");
    assert_eq!(
        clean(&world, "").deletions(),
        [".cache/ms-playwright/chromium-1100"]
    );
    assert_eq!(going(&world).len(), 3);
}

#[test]
fn a_tools_lock_or_a_use_of_its_sources_holds_its_cache() {
    let world = home();
    files(
        &world,
        ".cargo/registry/src/io/old/a .cargo/registry/src/io/used/a .cargo/registry/cache/io/a .cargo/.package-cache",
    );
    world.age(".", 60);
    let cargo = world.process("exec 3< .cargo/.package-cache; echo; exec sleep 600");
    assert_eq!(clean(&world, "").deletions(), [""; 0]);
    drop(cargo);
    world.sh("touch -a .cargo/registry/src/io/used/a");
    assert_eq!(
        clean(&world, "").deletions(),
        [".cargo/registry/src/io/old"]
    );
}

#[test]
fn a_repository_of_dotfiles_is_no_project() {
    if !has("git") {
        return;
    }
    let world = home();
    projects(&world, "idle active");
    world.sh("git init -q; touch .zshrc; git add .zshrc; git commit -qm 1");
    world.age(".", 60);
    world.sh("touch .zsh_history code/active/index.js");
    world.policy(
        "[folders.own]\npaths = 'code/*/node_modules'\nage_of = '{git_root}'\nretention = '30d'",
    );
    assert_eq!(world.plan("", 0).deletions(), ["code/idle/node_modules"]);
    assert_eq!(clean(&world, "").deletions(), ["code/idle/node_modules"]);
}

#[test]
fn a_change_of_branch_is_activity_whichever_way_the_refs_are_kept() {
    let world = home();
    if !has("git")
        || world
            .sh("git init -q --ref-format=reftable trial && echo yes || :")
            .is_empty()
    {
        return crate::harness::skip("a git with reftable");
    }
    for format in ["files", "reftable"] {
        projects(&world, format);
        world.sh(&format!(
            "cd code/{format}; git init -q --ref-format={format}; git add package.json; git commit -qm 1
             git worktree add -q ~/{format}-resumed; git worktree add -q ~/{format}-idle"
        ));
    }
    world.age(".", 60);
    world.sh("for tree in code/* *-resumed; do git -C $tree switch -qc next-${tree#*/}; done");
    assert_eq!(
        dry_run(&world, "").deletions(),
        ["files-idle", "reftable-idle"]
    );
}

#[test]
fn no_rule_of_init_takes_a_journal_or_a_workspace_with_work_in_it() {
    if !has("git") {
        return;
    }
    let world = home();
    for number in 1..5 {
        world.write(format!("queue/segment.log.{number}"), b"\x01\0\x02");
        files(
            &world,
            &format!("queue/server.log.{number} logs/app.log.{number}"),
        );
    }
    files(
        &world,
        "builds/abc/0/team/dirty/draft builds/abc/0/team/dirty.tmp/a builds/abc/0/team/clean.tmp/a",
    );
    world.sh("git init -q builds/abc/0/team/dirty; git init -q builds/abc/0/team/clean");
    world.age(".", 60);
    world.lapse("init").exits(0);
    assert_eq!(
        world.plan("--include-off --older-than 30d", 0).deletions(),
        [
            "builds/abc/0/team/clean",
            "builds/abc/0/team/clean.tmp",
            "logs/app.log.3",
            "logs/app.log.4"
        ]
    );
}
