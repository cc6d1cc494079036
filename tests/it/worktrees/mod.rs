//! Linked worktrees: finding them, and git's entries for them.

mod entries;
mod finding;

use crate::harness::{World, has};

/// A world with the clone `code/app`, after `script` has run in it. Everything is 30 days old.
fn cloned(script: &str) -> Option<World> {
    let world = has("git").then(World::new)?;
    world.sh(&format!(
        "git init -qb main seed; git -C seed commit -qm 1 --allow-empty; git clone -q seed code/app
         top=$PWD; add() {{ git worktree add -q \"$top/$1\"; }}; cd code/app; {script}"
    ));
    world.age(".", 30);
    Some(world)
}

/// The names of the entries that git has.
fn entries(world: &World) -> Vec<String> {
    let folder = "code/app/.git/worktrees";
    if world.path(folder).exists() {
        world.left(folder)
    } else {
        Vec::new()
    }
}
