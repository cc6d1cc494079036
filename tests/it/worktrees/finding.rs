//! The `worktrees` rule.

use super::*;

const AGENTS: &str = "[worktrees.agents]\nrepos = 'code/{project}'\nretention = '7d'\n";

#[test]
fn they_are_found_wherever_they_are_and_no_clone_or_unsaved_work_goes() {
    let script = "add far/away/clean; add code/app/.agent/inside; add code/dirty; touch $top/code/dirty/draft
        add replaced; rm -r $top/replaced; git clone -q $top/seed $top/replaced; add missing; rm -r $top/missing
        git clone -q --bare $top/seed $top/code/bare.git; git -C $top/code/bare.git worktree add -q $top/of-bare
        git -C $top/seed worktree add -q $top/code/of-another";
    let Some(world) = cloned(script) else { return };
    world.policy(AGENTS);
    let applied = world.document("apply --yes", 0);
    assert_eq!(
        applied.says("code/dirty", "keep live").deletions(),
        ["code/app/.agent/inside", "far/away/clean", "of-bare"]
    );
    assert_eq!(entries(&world), ["dirty", "missing", "replaced"]);
    world
        .lapse("destroy agents --all --yes")
        .exits(3)
        .says("unsaved");
}

#[test]
fn they_have_a_branch_a_repo_and_the_captures_of_repos() {
    let Some(world) = cloned(
        "git worktree add -qb pr/1 $top/one; git worktree add -q --detach $top/two; add three",
    ) else {
        return;
    };
    world.policy(&format!("{AGENTS}exclude = 'three'\nkeep_if = [{{ value = '{{project}} {{branch}}', is = ['app pr/1'] }}]"));
    assert_eq!(
        world.plan("", 0).says("one", "keep live").deletions(),
        ["two"]
    );
    assert_eq!(
        world
            .plan("--where branch=HEAD --where repo=code/app", 0)
            .deletions(),
        ["two"]
    );
    assert_eq!(world.plan("--where repo=seed", 0).deletions(), [""; 0]);
}

#[test]
fn a_repository_that_git_cannot_read_is_unknown() {
    for damage in [
        "HEAD",
        "config",
        "worktrees/task/HEAD",
        "worktrees/task/index",
    ] {
        let Some(world) = cloned(&format!("add task; echo [damaged > .git/{damage}")) else {
            return;
        };
        world.policy(AGENTS);
        assert_eq!(
            world.document("apply --yes", 3).deletions(),
            [""; 0],
            "{damage}"
        );
    }
}

#[test]
fn its_trash_is_purged_and_restored_from_although_git_has_forgotten_it() {
    let Some(world) = cloned("add far/one; add far/two") else {
        return;
    };
    world.policy(&format!("{AGENTS}quarantine = '7d'"));
    world.apply(0);
    assert_eq!(world.plan("--at +8d", 0).deletions().len(), 2);
    world.sh("rm -r ../state");
    world.lapse("restore far/one").exits(0);
    assert_eq!(world.sh("git -C far/one branch --show-current"), "one");
}

#[test]
fn a_rebase_under_way_keeps_it_and_a_commit_makes_it_young() {
    let script = "add busy; add rebasing; cd $top/rebasing; touch f; git add f; git commit -qm f; echo precious > f
        GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi --autostash HEAD~1 2> /dev/null";
    let Some(world) = cloned(script) else { return };
    world.sh("git -C busy commit -qm today --allow-empty");
    world.policy(AGENTS);
    world
        .plan("", 0)
        .says("busy", "keep young")
        .says("rebasing", "keep live");
}

#[test]
fn one_inside_another_goes_first_and_git_does_not_see_the_trash() {
    let Some(world) =
        cloned("echo inner > .git/info/exclude; add code/app/outer; add code/app/outer/inner")
    else {
        return;
    };
    world.policy(&format!("{AGENTS}quarantine = '7d'"));
    // The outer one now holds the inner one's trash.
    world.apply(0).says("changed after lapse had checked it");
    assert_eq!(entries(&world), ["outer"]);
    assert_eq!(world.sh("git -C code/app/outer status --short"), "");
}

#[test]
fn why_says_that_git_has_lost_one_that_was_moved() {
    let Some(world) = cloned("add here; mv $top/here $top/there") else {
        return;
    };
    world.policy(AGENTS);
    world.lapse("why there").says("git worktree repair");
}
