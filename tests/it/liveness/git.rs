//! `{ git = "unsaved" }` on real repositories.

use super::{FAILED, GOES, LIVE, expect, keep_if};
use crate::harness::{World, has, is_root, skip};

/// A remote `origin` with two commits, a tag and a pull request's ref.
const ORIGIN: &str =
    "git init -qb main seed; cd seed; echo 1 > file; echo build > .gitignore; git add .; git commit -qm 1
    echo 2 > file; git commit -qam 2; git tag v1; git clone -q --bare . ../origin
    git commit -qm pull --allow-empty; git push -q ../origin HEAD:refs/pull/1/head; mkdir ../jobs";
const PRELUDE: &str = "top=$PWD; origin=file://$top/origin
    clone() { git clone -q \"$@\" $origin .; }; commit() { git commit -qm \"$PWD\" --allow-empty; }";

/// A world in which each `(job, script, decision)` has run in its own folder, 30 days ago.
fn repositories(cases: &[(&str, &str, &str)]) -> Option<World> {
    let world = has("git").then(World::new)?;
    world.sh(ORIGIN);
    for (job, script, _) in cases {
        world.sh(&format!(
            "{PRELUDE}; mkdir jobs/{job}; cd jobs/{job}; {script}"
        ));
    }
    world.age("jobs", 30);
    keep_if(&world, "{ git = 'unsaved' }", "");
    Some(world)
}

/// Also checks that asking changes no mtime.
#[track_caller]
fn judge(cases: &[(&str, &str, &str)]) -> Option<World> {
    let world = repositories(cases)?;
    expect(
        &world,
        &cases
            .iter()
            .map(|(job, _, decision)| (*job, *decision))
            .collect::<Vec<_>>(),
    );
    assert_eq!(world.sh("find jobs -mtime -29"), "");
    Some(world)
}

#[test]
fn work_that_exists_nowhere_else_keeps_its_folder() {
    let tagged = |steps: &str| {
        format!("clone; git switch -q --detach; commit; {steps}; git switch -q main; git gc -q")
    };
    let deinit = "clone; git -c protocol.file.allow=always submodule -q add $origin sub; commit
        git push -q origin HEAD:with-deinit; (cd sub; git switch -qc side; commit; git switch -q main)
        git submodule -q deinit -f sub";
    let from_worktree =
        "clone; git worktree add -q ../tree; (cd ../tree; commit); git pull -q ../tree";
    judge(&[
        ("changed", "clone; echo 3 > file", LIVE),
        ("staged", "clone; echo 3 > new; git add new", LIVE),
        (
            "untracked",
            "clone; git config status.showUntrackedFiles no; touch new",
            LIVE,
        ),
        ("stash", "clone; echo 3 > file; git stash -q", LIVE),
        ("commit", "clone; commit", LIVE),
        ("note", "clone; git notes add -m mine", LIVE),
        (
            "branch",
            "clone; git switch -qc side; commit; git switch -q main",
            LIVE,
        ),
        ("detached", "clone; git switch -q --detach; commit", LIVE),
        (
            "tag",
            "clone; git switch -q --detach; commit; git tag mine; git switch -q main; git pack-refs --all",
            LIVE,
        ),
        (
            "pulled",
            "clone; git switch -qc side; commit; git switch -q main; git pull -q . side",
            LIVE,
        ),
        ("no-remote", "git init -q; commit", LIVE),
        ("nested", "mkdir -p .a/b; cd .a/b; clone; commit", LIVE),
        (
            "ignored-clone",
            "clone; mkdir build; cd build; clone; commit",
            LIVE,
        ),
        (
            "bare",
            "git init -q --bare; git -C $top/seed push -q $PWD main",
            LIVE,
        ),
        ("annotated", &tagged("git tag -am mine mine"), LIVE),
        (
            "rebased",
            &tagged("git rebase -qf --signoff HEAD~1; git tag mine"),
            LIVE,
        ),
        (
            "tagged-stash",
            "clone; echo 3 > file; git stash -q; git tag mine stash; git stash drop -q; git fetch -q",
            LIVE,
        ),
        (
            "tagged-in-worktree",
            "clone; git worktree add -q --detach $top/gone; (cd $top/gone; commit; git tag mine)
             git worktree remove $top/gone; git fetch -q",
            LIVE,
        ),
        ("from-itself", "clone; commit; git fetch -q $PWD main", LIVE),
        ("from-worktree", from_worktree, LIVE),
        ("deinit", deinit, LIVE),
        (
            "submodule",
            "clone; git -c protocol.file.allow=always submodule -q add $origin sub; commit
                       git push -q origin HEAD:with-sub; echo 3 > sub/file",
            LIVE,
        ),
    ]);
}

#[test]
fn a_change_that_git_was_told_to_overlook_is_still_work() {
    judge(&[
        (
            "assumed",
            "clone; git update-index --assume-unchanged file; echo 3 > file",
            LIVE,
        ),
        (
            "skipped",
            "clone; git update-index --skip-worktree file; echo 3 > file",
            LIVE,
        ),
        (
            "sparse",
            "clone; git sparse-checkout set --no-cone /.gitignore",
            GOES,
        ),
    ]);
}

#[test]
fn what_can_be_fetched_again_goes() {
    judge(&[
        ("plain", "touch file", GOES),
        ("clean", "clone", GOES),
        ("empty", "git init -q", GOES),
        ("ignored", "clone; mkdir build; touch build/out", GOES),
        (
            "pushed",
            "clone; git switch -qc side; commit; git push -q origin side",
            GOES,
        ),
        ("shallow-tag", "clone --depth 1 --branch v1", GOES),
        (
            "ci",
            "git init -q; git fetch -q $origin refs/pull/1/head; git checkout -q FETCH_HEAD",
            GOES,
        ),
        (
            "ci-shallow",
            "git init -q; git fetch -q --depth 1 $origin refs/pull/1/head; git checkout -qB pr FETCH_HEAD",
            GOES,
        ),
        (
            "ci-reused",
            "clone; git fetch -q origin refs/pull/1/head:refs/remotes/pull/1; git checkout -q pull/1; git fetch -q",
            GOES,
        ),
    ]);
}

#[test]
fn a_bare_clone_stays_since_nothing_tells_what_was_pushed_into_it() {
    judge(&[
        ("mirror", "clone --mirror", LIVE),
        ("bare", "clone --bare", LIVE),
    ]);
}

#[test]
fn asking_does_not_freshen_a_split_index() {
    judge(&[("split", "clone; git update-index --split-index", GOES)]);
}

#[test]
fn in_a_linked_worktree_only_what_the_main_clone_lacks_counts() {
    let add = |rest: &str| format!("git -C $top/seed worktree add -q $PWD; {rest}");
    judge(&[
        ("branch", &add("commit; echo 3 > file; git stash -q"), GOES),
        ("changed", &add("echo 3 > file"), LIVE),
        ("detached", &add("git switch -q --detach; commit"), LIVE),
        ("locked", &add("git worktree lock $PWD"), LIVE),
    ]);
}

#[test]
fn a_main_clone_stays_as_long_as_a_linked_worktree_does() {
    judge(&[
        (
            "outside",
            "clone; git worktree add -q --detach $top/elsewhere",
            LIVE,
        ),
        (
            "removed",
            "clone; git worktree add -q --detach $top/removed; rm -r $top/removed",
            GOES,
        ),
        (
            "both",
            "clone; git worktree add -q --detach ../both-tree",
            GOES,
        ),
        (
            "held",
            "clone; git worktree add -q --detach ../held-tree; touch ../held-tree/new",
            LIVE,
        ),
    ])
    .inspect(|world| {
        world.apply(0);
        assert_eq!(world.left("jobs"), ["held", "held-tree", "outside"]);
    });
}

#[test]
fn a_broken_repository_or_a_missing_git_is_unknown() {
    let cases = [
        ("index", "clone; echo junk > .git/index", FAILED),
        ("head", "clone; rm .git/HEAD", FAILED),
        ("objects", "clone; commit; rm -rf .git/objects/??", FAILED),
        (
            "branch",
            "clone; git switch -qc side; commit; git switch -q main; : > .git/refs/heads/side",
            FAILED,
        ),
        (
            "tip",
            "clone; git switch -qc side; commit; git switch -q main; rm -rf .git/objects/??",
            FAILED,
        ),
        ("orphan", "echo gitdir: /nonexistent > .git", FAILED),
        ("clean", "clone", GOES),
    ];
    if let Some(world) = judge(&cases) {
        world.env("PATH", "/nonexistent");
        expect(&world, &[("clean", FAILED)]);
    }
}

#[test]
fn nothing_that_a_repository_configures_runs() {
    let script = "clone; printf '#!/bin/sh\ntouch %s/ran\ncat' $top > $top/tool; chmod +x $top/tool
        for key in core.fsmonitor filter.a.clean filter.B.c.process diff.external core.pager; do git config $key $top/tool; done
        printf 'file filter=a\n.gitignore filter=B.c' > .git/info/attributes; cp $top/tool .git/hooks/post-index-change";
    // A branch that looks unsaved makes lapse compare patches.
    let diffs = format!(
        "{script}; echo 'file diff=d merge=d' >> .git/info/attributes; git config diff.d.textconv $top/tool
        git config diff.d.command $top/tool; git config log.showSignature true; git config gpg.program $top/tool
        git switch -qc side HEAD~1; echo 3 > file; git commit -qam 3; git switch -q main; rm $top/ran"
    );
    let own_git = format!("{script}; cp $top/tool git; echo /git >> .git/info/exclude");
    let cases = [
        ("configured", script, GOES),
        ("diffs", &diffs, LIVE),
        ("own-git", &own_git, GOES),
    ];
    let Some(world) = repositories(&cases) else {
        return;
    };
    world.env("PATH", &*format!(".:{}", std::env::var("PATH").unwrap()));
    expect(&world, &cases.map(|(job, _, decision)| (job, decision)));
    assert!(!world.path("ran").exists());
}

#[test]
fn a_branch_whose_changes_were_merged_by_squash_or_rebase_is_saved() {
    // The branch has two commits, and main changes the same file meanwhile.
    let case = |merge: &str, then: &str| {
        format!(
            "clone; name=${{PWD##*/}}; seq 20 > $name; git add .; commit; git push -q origin HEAD:$name; git switch -qc side
            sed -i 2s/$/a/ $name; git commit -qam a; echo b > $name-b; git add .; git commit -qm b
            git switch -qc up origin/$name; sed -i '$s/$/up/' $name; git commit -qam up
            {merge}; git push -q origin HEAD:$name; git switch -q side; {then}; git switch -q main; git branch -qD up"
        )
    };
    let squash = "git merge -q --squash side > /dev/null 2>&1; git commit -qm squashed";
    let respaced = "git merge -q --squash side > /dev/null 2>&1; sed -i '2s/^/  /' $name; git commit -qam squashed";
    judge(&[
        ("squashed", &case(squash, ":"), GOES),
        (
            "rebased",
            &case("git cherry-pick side~1 side > /dev/null", ":"),
            GOES,
        ),
        ("rejected", &case(":", ":"), LIVE),
        (
            "half-picked",
            &case("git cherry-pick side~1 > /dev/null", ":"),
            LIVE,
        ),
        (
            "continued",
            &case(squash, "echo c >> $name-b; git commit -qam c"),
            LIVE,
        ),
        ("indented", &case(respaced, ":"), LIVE),
    ]);
}

#[test]
fn an_ignored_file_is_unsaved_if_nothing_can_make_it_again() {
    let with = |file: &str| {
        format!(
            "clone; printf '*\\n' > .git/info/exclude; mkdir -p $(dirname {file}); echo x > {file}"
        )
    };
    let in_worktree = |text: &str| {
        format!(
            "[ -d $top/main ] || git clone -q $origin $top/main; echo .env > $top/main/.git/info/exclude; echo same > $top/main/.env
            git -C $top/main worktree add -q --detach $PWD; echo {text} > .env"
        )
    };
    judge(&[
        ("env", &with(".env"), LIVE),
        ("deep", &with("services/api/config/.env.local"), LIVE),
        ("key", &with("build/certs/server.key"), LIVE),
        ("state", &with("infra/terraform.tfstate"), LIVE),
        ("database", &with("var/pg/PG_VERSION"), LIVE),
        (
            "keypair",
            &format!("{}; touch Cargo.toml", with("target/deploy/a-keypair.json")),
            LIVE,
        ),
        ("finder", &with(".DS_Store"), GOES),
        ("bytecode", &with("app/main.pyc"), GOES),
        ("package", &with("web/node_modules/pkg/.env"), GOES),
        (
            "built",
            &format!("{}; touch Cargo.toml", with("target/debug/build/test.key")),
            GOES,
        ),
        (
            "starred",
            &format!(
                "{}; echo 'node_modules/*' > .git/info/exclude",
                with("node_modules/pkg/test.pem")
            ),
            GOES,
        ),
        (
            "self-ignoring",
            &format!(
                "{}; : > .git/info/exclude; echo '*' > .mypy_cache/.gitignore",
                with(".mypy_cache/3/cache.db")
            ),
            GOES,
        ),
        (
            "beside-a-program",
            &format!("{}; touch Cargo.toml", with("target/debug/app.db")),
            LIVE,
        ),
        ("empty", &format!("{}; : > .env", with(".env")), GOES),
        ("as-in-main", &in_worktree("same"), GOES),
        ("not-as-in-main", &in_worktree("SAME"), LIVE),
    ]);
}

#[test]
fn a_rule_chooses_which_kinds_of_work_count() {
    let Some(world) = repositories(&[
        (
            "dirty",
            "clone; echo 3 > file; touch new; mkdir build; echo x > build/.env",
            GOES,
        ),
        ("commit", "clone; commit", LIVE),
        ("stash", "clone; echo 3 > file; git stash -q", GOES),
    ]) else {
        return;
    };
    keep_if(&world, "{ git = 'unsaved', only = ['Commits'] }", "");
    expect(
        &world,
        &[("dirty", GOES), ("commit", LIVE), ("stash", GOES)],
    );
    keep_if(
        &world,
        "{ git = 'unsaved', only = ['ignored', 'stashes'] }",
        "",
    );
    expect(
        &world,
        &[("dirty", LIVE), ("commit", GOES), ("stash", LIVE)],
    );
    for wrong in [
        "'unsaved', only = ['dirt']",
        "'unsaved', only = []",
        "'tracked', only = 'commits'",
    ] {
        keep_if(&world, &format!("{{ git = {wrong} }}"), "");
        world.lapse("validate").exits(1).says("only");
    }
}

#[test]
fn a_repository_stays_while_another_borrows_its_objects() {
    let lends = |to: &str| format!("clone; git clone -q --shared . {to}");
    let Some(world) = repositories(&[
        ("for-young", &lends("../young"), ""),
        ("for-old", &lends("../old"), ""),
        ("for-outsider", &lends("$top/elsewhere/deep/clone"), ""),
        ("for-itself", &lends("build/inner"), ""),
    ]) else {
        return;
    };
    world.write("jobs/young/new", "");
    world.policy("[folders.jobs]\npaths = 'jobs/*'\nretention = '14d'");
    let plan = world.plan("", 0);
    assert!(plan.get("jobs/old")["step"].as_u64() < plan.get("jobs/for-old")["step"].as_u64());
    world
        .apply(0)
        .says("elsewhere/deep/clone borrows its git objects");
    assert_eq!(world.left("jobs"), ["for-outsider", "for-young", "young"]);
    world.sh("git -C jobs/young fsck; git -C elsewhere/deep/clone fsck");
}

#[test]
fn root_can_ask_about_another_users_repository() {
    if !is_root() {
        return skip("root");
    }
    judge(&[
        ("clean", "clone; chown -R 65534 .", GOES),
        ("changed", "clone; touch new; chown -R 65534 .", LIVE),
    ]);
}

#[test]
fn the_callers_git_environment_is_ignored() {
    if let Some(world) = repositories(&[
        ("changed", "clone; touch new", LIVE),
        ("clean", "clone", GOES),
    ]) {
        world.env("GIT_DIR", world.path("seed/.git").to_str());
        world.env("GIT_INDEX_FILE", "/nonexistent");
        expect(&world, &[("changed", LIVE), ("clean", GOES)]);
    }
}

#[test]
fn work_is_found_under_any_ref_and_a_fetched_ref_is_saved() {
    let only_under = |name: &str| {
        format!("git switch -q --detach; commit; git update-ref {name} HEAD; git switch -q main")
    };
    let pipeline = "git init -q; git fetch -q $origin +refs/pull/1/head:refs/pipelines/7; git checkout -q refs/pipelines/7";
    judge(&[
        (
            "jj",
            &format!("clone; {}", only_under("refs/jj/keep/1")),
            LIVE,
        ),
        (
            "worktree",
            &format!("clone; {}", only_under("refs/worktree/mine")),
            LIVE,
        ),
        ("pipeline", pipeline, GOES),
        (
            "fetched-tag",
            "clone --depth 1 --branch v1; git pack-refs --all",
            GOES,
        ),
    ]);
}

#[test]
fn a_reftable_repository_is_judged_like_any_other() {
    let probe = World::new().sh("git init -q --ref-format=reftable && echo yes || true");
    if probe != "yes" {
        return skip("git 2.45");
    }
    let clone = "clone --ref-format=reftable";
    judge(&[
        ("clean", clone, GOES),
        ("commit", &format!("{clone}; commit"), LIVE),
        (
            "tag",
            &format!("{clone}; git switch -q --detach; commit; git tag mine; git switch -q main"),
            LIVE,
        ),
    ]);
}

#[test]
fn a_clean_lfs_checkout_is_saved_and_a_changed_one_is_not() {
    if !has("git-lfs") {
        return;
    }
    let checkout = |branch: &str| {
        format!(
            "clone; git lfs install --local >/dev/null; git lfs track '*.bin' >/dev/null; echo one > big.bin
            git add .; git commit -qm lfs; git push -q --no-verify origin HEAD:{branch}"
        )
    };
    judge(&[
        ("clean", &checkout("clean"), GOES),
        (
            "changed",
            &format!("{}; echo two > big.bin", checkout("changed")),
            LIVE,
        ),
    ]);
}

#[test]
fn what_the_repository_around_it_tracks_stays() {
    let Some(world) = has("git").then(World::new) else {
        return;
    };
    for job in ["committed", "ignored", "*"] {
        world.folder(&format!("jobs/{job}"), 30);
    }
    keep_if(&world, "{ git = 'tracked' }", "");
    expect(&world, &[("committed", GOES)]);
    world.sh("git init -q; git add jobs/committed");
    expect(
        &world,
        &[("committed", LIVE), ("ignored", GOES), ("*", GOES)],
    );
    world.write(".git/index", "damaged");
    expect(&world, &[("ignored", FAILED)]);
}

#[test]
fn unsaved_work_in_a_worktree_inside_a_git_folder_keeps_the_clone() {
    if !has("git") {
        return;
    }
    let world = World::new();
    world.sh(
        "git init -q -b main up; git -C up commit -q --allow-empty -m a
         git clone -q up jobs/clean; git clone -q up jobs/dirty
         git -C jobs/dirty worktree add -q .git/wt/f; echo work > jobs/dirty/.git/wt/f/new",
    );
    world.age("jobs", 30);
    world.policy(&format!(
        "{}keep_if = [{{ git = 'unsaved' }}]",
        crate::paths::JOBS
    ));
    expect(&world, &[("dirty", LIVE), ("clean", GOES)]);
}
