//! Whichever rule takes a worktree, git's entry goes with it.

use super::*;

const TREES: &str = "[folders.t]\npaths = 'trees/*'\nretention = '7d'\n";

#[test]
fn its_branch_and_path_can_be_used_again_and_its_repository_stays_old() {
    let Some(world) = cloned(
        "add trees/task; add trees/deep/inner; cd $top/trees/task; git commit -qm mine --allow-empty",
    ) else {
        return;
    };
    world.policy(TREES);
    world.apply(0).says("with git's entry");
    assert_eq!(entries(&world), [""; 0]);
    assert_eq!(world.sh("find code -mtime -1"), "");
    world.sh("git -C code/app worktree add -q ../../trees/task task");
    assert_eq!(world.sh("git -C trees/task log -1 --format=%s"), "mine");
}

#[test]
fn an_entry_stays_if_it_is_anothers_or_locked_or_has_the_only_copy_of_a_commit() {
    let script = "add original; mkdir $top/trees; cp -a $top/original $top/trees/copy
        add trees/locked; git worktree lock $top/trees/locked
        add trees/detached; (cd $top/trees/detached; git switch -q --detach; git commit -qm lost --allow-empty)
        add trees/module; cd $top/trees/module; git -c protocol.file.allow=always submodule -q add $top/seed sub
        git commit -qm sub; git -C sub commit -qm lost --allow-empty";
    let Some(world) = cloned(script) else { return };
    world.policy(TREES);
    world
        .apply(0)
        .says("git's entry for it stays (the worktree is locked)");
    assert_eq!(world.left("trees"), [""; 0]);
    assert_eq!(
        entries(&world),
        ["detached", "locked", "module", "original"]
    );
}

#[test]
fn an_entry_that_is_locked_after_the_plan_keeps_its_worktree() {
    let Some(world) = cloned("add trees/task") else {
        return;
    };
    world.policy(&format!(
        "{TREES}before_delete = ['git', '-C', 'code/app', 'worktree', 'lock', '{{path}}']"
    ));
    world.apply(0);
    assert_eq!(entries(&world), ["task"]);
}

#[test]
fn it_comes_back_whole_after_a_gc_and_beside_a_namesake() {
    for is_on_another_disk in [false, true] {
        let Some(world) = cloned("true") else { return };
        if is_on_another_disk && !world.mount(&["-t", "tmpfs", "none"], "trees") {
            return;
        }
        world.sh("git -C code/app worktree add -q ../../trees/task; cd trees/task; touch staged; git add staged");
        world.age("trees", 30);
        world.policy(&format!("{TREES}quarantine = '7d'"));
        world.apply(0);
        assert_eq!(entries(&world), [""; 0]);
        world.sh(
            "cd code/app; git gc -q; git worktree prune; git worktree add -qb other ../../task",
        );
        world.lapse("restore trees/task").exits(0);
        assert_eq!(
            world.sh("git -C trees/task status -sb"),
            "## task\nA  staged"
        );
        assert_eq!(
            world.sh("git -C task branch --show-current; git -C code/app worktree prune -nv 2>&1"),
            "other"
        );
        assert_eq!(world.left("trees/.lapse-trash"), [""; 0]);
    }
}

#[test]
fn a_clone_and_its_worktree_go_and_come_back_together() {
    let Some(world) = cloned("add code/a-task") else {
        return;
    };
    world.policy("[folders.c]\npaths = 'code/*'\nretention = '7d'\nquarantine = '7d'");
    let run = world.document("apply --yes", 0).json["run"].clone();
    assert_eq!(world.left("code"), [".lapse-trash"]);
    world
        .lapse(&format!("restore --run {}", run.as_str().unwrap()))
        .exits(0);
    assert_eq!(
        world.sh("git -C code/a-task branch --show-current"),
        "a-task"
    );
}

#[test]
fn a_worktree_whose_branch_or_commit_was_lost_comes_back_without_harming_its_repository() {
    for (meanwhile, said, status) in [
        ("git switch -q task", "is detached", "HEAD"),
        ("git branch -qD task", "is detached", "HEAD"),
        (
            "git branch -qD task; git gc -q --prune=now",
            "plain folder",
            "none",
        ),
    ] {
        let Some(world) =
            cloned("add trees/task; cd $top/trees/task; touch f; git add f; git commit -qm mine")
        else {
            return;
        };
        world.policy(&format!("{TREES}quarantine = '7d'"));
        world.apply(0);
        world.sh(&format!("cd code/app; {meanwhile}"));
        world.lapse("restore trees/task").exits(0).says(said);
        assert_eq!(world.sh("git -C code/app gc -q; cd trees/task; test -f f; git rev-parse --abbrev-ref HEAD || echo none"), status);
    }
}

#[test]
fn a_worktree_can_come_back_in_another_folder() {
    let Some(world) = cloned("add trees/task") else {
        return;
    };
    world.policy(&format!("{TREES}quarantine = '7d'"));
    world.apply(0);
    world.sh("mkdir aside");
    world.lapse("restore task --to aside").exits(0);
    assert_eq!(
        world.sh("git -C code/app worktree prune; git -C aside/task branch --show-current"),
        "task"
    );
}
