//! `lapse clean`, in a world whose root is the home folder.

mod catalogue;
mod command;
mod full_disk;
mod precious;
mod real_tools;
mod screen;

use crate::harness::{Plan, World};

fn home() -> World {
    let world = World::new();
    world.env("HOME", world.root.to_str());
    world
}

/// Writes a file at each of the paths.
fn files(world: &World, paths: &str) {
    for path in paths.split_whitespace() {
        world.write(path.replace('%', " "), "x");
    }
}

/// Projects under `code`, each with a `node_modules`.
fn projects(world: &World, names: &str) {
    for name in names.split(' ') {
        files(
            world,
            &format!("code/{name}/package.json code/{name}/node_modules/pkg/index.js"),
        );
    }
}

#[track_caller]
fn dry_run(world: &World, args: &str) -> Plan {
    world.document(&format!("clean --dry-run {args}"), 0)
}

#[track_caller]
fn clean(world: &World, args: &str) -> Plan {
    world.document(&format!("clean --yes {args}"), 0)
}

/// The clone `code/app`, with a worktree at each of the paths.
fn worktrees(world: &World, paths: &str) {
    world.sh(&format!(
        "git init -q code/app; cd code/app; echo node_modules > .gitignore; echo '{{}}' > package.json; git add .; git commit -qm 1
         for path in {paths}; do git worktree add -q ~/$path; done"
    ));
}
