//! What `clean` and `scan` show on a terminal of 80 by 24.

use std::io::Write;

use super::*;
use crate::apply::prompt::Terminal;
use crate::budget::weighty;
use crate::harness::{has, wait_for};

const DEEP: &str = "customers/northern-freight-cooperative/booking-portal/packages/front-ends";

fn plain(screen: &str) -> Vec<String> {
    // A spinner's line is drawn over.
    let last =
        |line: &str| anstream::adapter::strip_str(line.rsplit('\r').next().unwrap()).to_string();
    screen.lines().map(last).collect()
}

#[track_caller]
fn fitting(world: &World, screen: &str) -> Vec<String> {
    let lines = plain(screen);
    let text = lines.join("\n");
    assert!(
        lines.len() <= 24 && lines.iter().all(|it| it.chars().count() <= 80),
        "{text}"
    );
    assert!(!text.contains(world.root.to_str().unwrap()), "{text}");
    lines
}

#[test]
fn the_first_screen_fits_whatever_is_found() {
    if !has("git") {
        return;
    }
    let world = home();
    for number in 0..12 {
        projects(
            &world,
            &format!("{DEEP}/idle-{number} {DEEP}/kept-{number}"),
        );
        files(
            &world,
            &format!(
                "code/{DEEP}/kept-{number}/.lapse-keep .cache/ms-playwright/firefox-{number}/a"
            ),
        );
    }
    files(
        &world,
        ".cache/uv/a .npm/_cacache/a .cache/pip/wheels/a go/pkg/mod/a .rustup/toolchains/1/a",
    );
    worktrees(&world, "trees/a trees/b trees/c trees/d");
    world.policy("[files.none]\npaths = 'none*'\nretention = '1d'");
    world.age(".", 60);

    let mut terminal = Terminal::start(&world, "clean");
    wait_for("the prompt", || {
        terminal.screen().trim_end().ends_with("[y/N]")
    });
    assert!(fitting(&world, &terminal.screen())[0].starts_with("Free "));
    terminal.answer("n\n", 1);
    assert!(
        fitting(&world, &Terminal::start(&world, "scan").answer("", 0))[0]
            .starts_with("`lapse clean` frees")
    );

    // The command at the end is too long for one line, and a shell still reads it.
    let scan = Terminal::start(
        &world,
        &format!("scan {}/code/{DEEP}", world.root.display()),
    );
    let lines = fitting(&world, &scan.answer("", 0));
    let command = lines[lines.iter().rposition(String::is_empty).unwrap()..].join("\n");
    let words = world.sh(&format!("lapse() {{ echo \"$@\"; }}\n{command}"));
    assert_eq!(words, format!("clean {}/code/{DEEP}", world.root.display()));
}

#[test]
fn it_shows_projects_and_tools_largest_first() {
    let world = World::new();
    if !crate::budget::scratch_disk(&world, "me", 50) {
        return;
    }
    world.env("HOME", world.path("me").to_str());
    files(
        &world,
        "me/web/package.json me/api/Cargo.toml me/api/ui/package.json me/kept/package.json me/kept/.lapse-keep me/new/package.json",
    );
    for (folder, size) in [
        ("web/node_modules", 3),
        ("api/target", 4),
        ("api/ui/node_modules", 1),
        ("kept/node_modules", 1),
        ("new/node_modules", 1),
        (".cargo/registry/src/io/a", 1),
        (".cargo/registry/cache", 1),
        (".cache/uv", 6),
    ] {
        weighty(&world, &format!("me/{folder}/data"), size, 60);
    }
    world.age("me", 60);
    world.file("me/new/index.js", 0);
    insta::assert_snapshot!(world.lapse("clean me --dry-run").exits(0).stdout);
}

#[test]
fn the_picker_has_sizes_a_running_total_and_a_filter() {
    let world = home();
    for (name, size) in [("shop", 1), ("blog", 2), ("shed", 4)] {
        projects(&world, name);
        weighty(&world, &format!("code/{name}/node_modules/data"), size, 60);
    }
    world.age(".", 60);
    let mut terminal = Terminal::start(&world, "clean -i");
    let mut press = |keys: &str, then: &str| {
        terminal.master.write_all(keys.as_bytes()).unwrap();
        wait_for(then, || terminal.screen().contains(then));
    };
    press("", "3 of 3 ticked, to free 7.4 MB");
    // The largest comes first.
    press(" ", "2 of 3 ticked, to free 3.2 MB");
    press("/SH\ra", "3 of 3 ticked, to free 7.4 MB   filter: SH");
    press("a", "1 of 3 ticked, to free 2.1 MB");
    press("\r", "[y/N]");
    terminal.answer("y\n", 0);
    assert_eq!(
        ["blog", "shop", "shed"].map(|it| world.left(&format!("code/{it}")).len()),
        [1, 2, 2]
    );
}
