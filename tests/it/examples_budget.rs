//! The examples `ci-runner`, `laptop` and `backups`, each run end to end.

use crate::budget::{MIB, free_space, scratch_disk, weighty};
use crate::harness::{REPOSITORY, State, World, has};

/// A world whose policy is the example's, to the letter.
fn example(name: &str) -> World {
    let world = World::new();
    std::fs::copy(format!("{REPOSITORY}/examples/{name}/lapse.toml"), world.path("lapse.toml")).unwrap();
    world
}

/// The build cache is the whole engine's, so its rule is never selected.
fn runner_flags(world: &World, free: &str) -> String {
    let rules = ["folders", "logs", "containers", "networks", "volumes", "images"].map(|kind| format!("--only {kind}"));
    format!(
        "--var root={} --var prefix={} --var free={free} {}",
        world.path("ci").display(),
        world.tag,
        rules.join(" ")
    )
}

#[test]
fn the_ci_runner_clears_a_cancelled_job_and_spares_a_running_one() {
    let world = example("ci-runner");
    let Some(docker) = world.docker() else { return };
    for (job, days) in [("cancelled", 40), ("running", 39), ("x", 32), ("y", 31), ("z", 30)] {
        world.folder(&format!("ci/jobs/{job}"), days);
    }
    world.file("ci/logs/runner.log", 40);
    world.file("ci/logs/runner.log.1.gz", 41);
    for (job, state) in [("cancelled", State::Exited), ("running", State::Running)] {
        let (image, name) = (docker.image(&format!("app:{job}")), format!("{}-{job}", world.tag));
        let project = format!("com.docker.compose.project={name}");
        docker.run(&["network", "create", "--internal", "--label", &docker.label(), "--label", &project, &name]);
        docker.run(&["volume", "create", "--label", &docker.label(), "--label", &project, &name]);
        let (data, workspace) = (format!("{name}:/data"), format!("{}/{job}:/work", world.path("ci/jobs").display()));
        docker.container(job, &image, state, &["--label", &project, "--network", &name, "-v", &data, "-v", &workspace]);
    }
    docker.volume("not-from-compose");
    let flags = runner_flags(&world, "1kB");

    // The stopped container is young, and holds its workspace.
    assert_eq!(world.plan(&flags, 0).deletions(), ["ci/logs/runner.log.1.gz"]);
    assert_eq!(world.plan(&format!("{flags} --at +8d"), 0).deletions().len(), 6);
    world.lapse(&format!("apply --yes {flags} --older-than 0")).exits(0);
    assert_eq!(world.left("ci/jobs"), ["running", "x", "y", "z"]);
    assert_eq!(world.left("ci/logs"), ["runner.log"]);
    assert_eq!([docker.left("container"), docker.left("network")], [["running"]; 2]);
    assert_eq!(docker.left("volume"), ["not-from-compose", "running"]);
    assert_eq!(docker.left("image"), ["app:running"]);
}

#[test]
fn the_ci_runner_frees_space_from_the_oldest_of_any_kind() {
    let world = example("ci-runner");
    let Some(_docker) = world.docker().filter(|_| scratch_disk(&world, "ci", 10)) else { return };
    for days in [9, 7, 3, 2, 1] {
        weighty(&world, &format!("ci/jobs/{days}/data"), 1, days);
        world.age(format!("ci/jobs/{days}"), days);
    }
    for (name, days) in [("job.log", 1), ("job.log.1", 6), ("job.log.2", 8)] {
        weighty(&world, &format!("ci/logs/{name}"), 1, days);
    }
    world.lapse(&format!("apply --yes {}", runner_flags(&world, "40%"))).exits(0);
    assert_eq!(world.left("ci/jobs"), ["1", "2", "3", "7"]);
    assert_eq!(world.left("ci/logs"), ["job.log", "job.log.1"]);
    assert_eq!(free_space(&world, "ci"), 4 * MIB);
}

#[test]
fn the_laptop_loses_only_what_can_be_made_again() {
    if !has("git") {
        return;
    }
    let world = example("laptop");
    world.env("HOME", world.path("me").to_str());
    for project in ["idle", "active", "serving"] {
        world.write(format!("me/code/{project}/package.json"), "{}");
        world.write(format!("me/code/{project}/node_modules/left-pad/index.js"), "");
    }
    for project in ["idle", "older", "newer"] {
        world.write(format!("me/code/{project}/Cargo.toml"), "");
        weighty(&world, &format!("me/code/{project}/target/app"), 1, 0);
    }
    world.write("me/code/archery/target/scores.csv", "");
    world.sh("git init -q me/code/main; cd me/code/main; git commit -q --allow-empty -m start
         for task in done dirty; do git worktree add -q ../../worktrees/$task; done
         echo draft > ../../worktrees/dirty/notes");
    world.age("me", 60);
    world.age("me/code/older", 9);
    world.age("me/code/newer", 3);
    world.file("me/code/active/index.js", 1);
    let _server = world.process("cd me/code/serving; echo; exec sleep 600");

    let applied = world.document("apply --yes --var target_size=1.5MiB", 0);
    assert_eq!(
        applied.deletions(),
        ["me/code/idle/node_modules", "me/code/idle/target", "me/code/older/target", "me/worktrees/done"]
    );
    assert_eq!(world.left("me/code/idle"), ["Cargo.toml", "package.json"]);
    assert_eq!(world.left("me/worktrees"), [".lapse-trash", "dirty"]);
    world.lapse("restore me/worktrees/done").exits(0);
    assert_eq!(world.sh("git -C me/worktrees/done branch --show-current"), "done");
}

#[test]
fn the_backups_thin_out_and_the_last_ones_stay_when_no_more_come() {
    let world = example("backups");
    let days = jiff::civil::date(2020, 12, 30).series(jiff::Span::new().days(1));
    let wanted = |day: &jiff::civil::Date| day.year() == 2020 || day.month() > 2 || day.day() > 26;
    for day in days.take_while(|day| day.month() != 4).filter(wanted) {
        world.write(format!("backups/shop-db-{day}.sql.gz"), "x");
    }
    world.write("backups/wiki-2019-05-05.sql.gz", "x");
    world.lapse(&format!("apply --yes --var root={} --only dumps", world.root.display())).exits(0);

    let daily = (25..=31).map(|day| format!("2021-03-{day}"));
    let older = ["2020-12-31", "2021-01-31", "2021-02-28", "2021-03-14", "2021-03-21"].map(String::from);
    let shop: Vec<_> = older.into_iter().chain(daily).map(|day| format!("shop-db-{day}.sql.gz")).collect();
    assert_eq!(
        world.left("backups"),
        [vec![".lapse-trash".into()], shop, vec!["wiki-2019-05-05.sql.gz".into()]].concat()
    );
}

#[test]
fn the_release_that_is_served_stays_after_a_rollback() {
    let world = example("backups");
    (1..=6).for_each(|release| drop(world.folder(&format!("app/releases/{release}"), 50 - release)));
    let apply = format!("apply --yes --var root={}", world.root.display());
    world.lapse(&apply).exits(3);
    assert_eq!(world.left("app/releases").len(), 6);
    world.sh("ln -s releases/2 app/current");
    world.lapse(&apply).exits(0);
    assert_eq!(world.left("app/releases"), ["2", "4", "5", "6"]);
}
