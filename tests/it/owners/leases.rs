//! What a lease holds, and when it ends.

use std::os::unix::process::{CommandExt, ExitStatusExt};

use rustix::process::Signal;

use super::*;
use crate::records::keys;

fn jobs(names: &[&str]) -> World {
    let world = World::new();
    names
        .iter()
        .for_each(|name| drop(world.folder(&format!("jobs/{name}"), 30)));
    world.policy(JOBS);
    world
}

#[test]
fn a_lease_holds_until_its_time_is_up_and_a_renewal_sets_that_anew() {
    let world = jobs(&["long", "shortened", "free"]);
    world
        .lapse("lease jobs/long --for 2h")
        .exits(0)
        .says("whole: jobs/long is leased until");
    world.lapse("lease jobs/shortened --for 2h").exits(0);
    world.lapse("lease jobs/shortened --for 1ms").exits(0);
    world.apply(0);
    assert_eq!(world.left("jobs"), ["long"]);
    world.plan("--at +1h", 0).says("jobs/long", "keep in-use");
    world
        .plan("--at +3h", 0)
        .says("jobs/long", "delete expired");
}

#[test]
fn each_holder_has_its_own_lease_and_why_names_them_even_for_what_is_young_or_missing() {
    let world = jobs(&["a"]);
    world.folder("jobs/young", 0);
    for args in [
        "jobs/a --as ci",
        "jobs/a --as backup",
        "jobs/young --as ci",
        "jobs/later --as ci",
    ] {
        world.lapse(&format!("lease {args} --for 1h")).exits(0);
    }
    world
        .lapse("why jobs/a")
        .says("leased by ci until")
        .says("leased by backup until");
    world.lapse("why jobs/young").says("leased by ci until");
    world.lapse("why jobs/later").says("leased by ci until");
    assert_eq!(
        world.lapse("why jobs/a --format json").json()["resources"][0]["leases"][1]["holder"],
        "backup"
    );

    world
        .lapse("lease jobs/a --release")
        .exits(0)
        .says("No lease was taken");
    // Another spelling of the path is the same lease.
    world
        .lapse(&format!(
            "lease {}/ --release --as ci",
            world.path("jobs/a").display()
        ))
        .exits(0);
    world.plan("", 0).says("jobs/a", "keep in-use");
    world.lapse("lease ./jobs/a --release --as backup").exits(0);
    world.plan("", 0).says("jobs/a", "delete expired");
}

#[test]
fn every_name_that_why_takes_holds_and_need_not_exist_yet() {
    let world = jobs(&["last", "inside", "target", "free"]);
    world.sh("ln -s jobs via; ln -s jobs/target current");
    assert_eq!(
        [
            "last",
            "jobs/inside/sub/data",
            "current",
            "via/later",
            "none"
        ]
        .map(|name| lease(&world, name)),
        ["whole", "whole", "whole", "gone", "gone"]
    );
    world.folder("jobs/later", 30);
    world.apply(0);
    assert_eq!(world.left("jobs"), ["inside", "last", "later", "target"]);
}

#[test]
fn a_lease_keeps_its_resource_whole_against_every_rule() {
    let others = "[folders.caches]\npaths = ['work/*/sub']\nretention = 'immediate'\n[files.logs]\npaths = ['work/*.log', 'work/*.out']\nretention = 'immediate'\nunit = '{stem}'\n";
    let world = sessions(
        &["by-id", "by-path", "free"],
        &format!("{STORE}{OWNS}{}", others.replace("*.", "{stem}.")),
    );
    ["a.log", "a.out", "b.log", "b.out"]
        .iter()
        .for_each(|name| drop(world.file(&format!("work/{name}"), 3)));
    assert_eq!(
        ["by-id", "work/by-path", "work/a.log"].map(|name| lease(&world, name)),
        ["whole"; 3]
    );
    world.apply(0);
    assert_eq!(world.left("work"), ["a.log", "a.out", "by-id", "by-path"]);
    assert_eq!(
        [world.left("work/by-id"), world.left("work/by-path")],
        [["sub"]; 2]
    );
    assert_eq!(keys(&world, "s.json"), ["by-id", "by-path"]);
}

#[test]
fn destroy_overrules_a_lease_only_when_it_is_told_to() {
    let world = jobs(&["a"]);
    world.lapse("lease jobs/a --for 1h --as ci").exits(0);
    world
        .lapse("destroy jobs jobs/a --yes --ignore-limits")
        .exits(3)
        .says("leased by ci")
        .says("or pass --ignore-leases");
    assert_eq!(world.left("jobs"), ["a"]);
    world
        .lapse("destroy jobs jobs/a --yes --ignore-leases")
        .exits(0)
        .says("which is overruled");
    assert_eq!(world.left("jobs"), [""; 0]);
}

#[test]
fn a_path_is_held_against_every_policy_of_the_state_and_an_id_only_against_its_own() {
    let world = sessions(&["a", "b"], &format!("{STORE}{OWNS}"));
    world.write(
        "other.toml",
        "version = 1\nname = 'other'\n[folders.f]\npaths = ['none/*']\nretention = '1d'\n",
    );
    world
        .lapse("lease work/a --for 1h --policy other.toml")
        .exits(0);
    world.lapse("lease b --for 1h --policy other.toml").exits(0);
    world.apply(0);
    assert_eq!(world.left("work"), ["a"]);
}

#[test]
fn a_command_gets_the_answer_and_gives_its_exit_and_its_lease_ends_with_it() {
    let world = jobs(&["a"]);
    let under = |name: &str, script: &str| world.command(["lease", name, "--", "sh", "-c", script]);
    assert_eq!(
        Output::of(&mut under("jobs/a", "echo $LAPSE_FOUND; exit 7"))
            .exits(7)
            .stdout,
        "whole\n"
    );
    assert_eq!(
        Output::of(&mut under("jobs/b", "echo $LAPSE_FOUND"))
            .exits(0)
            .stdout,
        "gone\n"
    );
    assert_eq!(
        under("jobs/a", "kill -TERM $$").status().unwrap().signal(),
        Some(15)
    );
    world
        .lapse("lease jobs/a -- no-such-program")
        .exits(127)
        .says("cannot run no-such-program");

    // It closes every descriptor that it has inherited, and leaves a child behind.
    let script =
        "sleep 60 & for fd in 3 4 5 6 7 8 9; do eval \"exec $fd>&-\"; done; touch started; wait";
    let mut job = Running(under("jobs/a", script).process_group(0).spawn().unwrap());
    wait_for("the command", || world.path("started").exists());
    world.lapse("lease jobs/a --release").exits(0);
    world
        .lapse("why jobs/a")
        .says(&format!("leased until process {} ends", job.0.id()));
    world.apply(0);
    assert_eq!(world.left("jobs"), ["a"]);
    let group = rustix::process::Pid::from_child(&job.0);
    job.signal(Signal::KILL);
    job.finish();
    world.apply(0);
    rustix::process::kill_process_group(group, Signal::KILL).unwrap();
    assert_eq!(world.left("jobs"), [""; 0]);
}

#[test]
fn a_command_in_another_pid_namespace_holds_its_lease() {
    if !is_root() {
        return skip("root");
    }
    let world = jobs(&["a"]);
    let script = "touch started; until [ -e go ]; do sleep 0.02; done";
    let mut job = Running(
        world
            .command_under(
                &["unshare", "--pid", "--fork", "--mount-proc"],
                ["lease", "jobs/a", "--", "sh", "-c", script],
            )
            .process_group(0)
            .spawn()
            .unwrap(),
    );
    wait_for("the command", || world.path("started").exists());
    world.plan("", 0).says("jobs/a", "keep in-use");
    world.write("go", "");
    job.finish();
    world.plan("", 0).says("jobs/a", "delete expired");
}

#[test]
fn a_lease_during_a_hook_does_not_wait_and_keeps_a_record_with_all_its_folders() {
    let owns =
        "owns = [{ folder = '{id}', within = 'work' }, { folder = '{id}', within = 'homes' }]\n";
    let world = sessions(
        &["a", "b"],
        &format!(
            "{STORE}{owns}[folders.archive]\npaths = ['work/a']\nretention = '1d'\nbefore_delete = {PAUSE}"
        ),
    );
    world.folder("homes/a", 40);
    let exit = during_pause(&world, || {
        wait_for("the other deletion", || keys(&world, "s.json") == ["a"]);
        assert_eq!(lease(&world, "a"), "whole");
        assert_eq!(lease(&world, "b"), "gone");
    });
    assert_eq!(
        (exit, world.left("work"), world.left("homes")),
        (Some(0), vec!["a".into()], vec!["a".into()])
    );
}

#[test]
fn a_lease_that_has_come_and_gone_since_the_plan_still_stops_that_apply() {
    let world = jobs(&["a"]);
    world.policy(&format!("{JOBS}before_delete = {PAUSE}"));
    assert_eq!(
        during_pause(&world, || drop(
            world.lapse("lease jobs/a -- true").exits(0)
        )),
        Some(0)
    );
    assert_eq!(world.left("jobs"), ["a"]);
    world.apply(0);
    assert_eq!(world.left("jobs"), [""; 0]);
}

#[test]
fn a_lease_waits_for_its_own_deletion_and_for_no_other() {
    let world = World::new();
    world.sh("mkdir db; touch db/quick db/slow");
    world.policy("[records.s]\nlist = ['sh', '-c', 'ls db | sed \"s/.*/{\\\"id\\\": \\\"&\\\"}/\"']\nretention = 'immediate'\ndelete = ['sh', 'delete', '{id}']");
    world.write(
        "delete",
        "[ $1 = quick ] || { touch paused; until [ -e go ]; do sleep 0.02; done; }; rm db/$1",
    );
    let mut waiting = None;
    let exit = during_pause(&world, || {
        wait_for("the quick one", || world.left("db") == ["slow"]);
        assert_eq!(lease(&world, "quick"), "gone");
        let lease = waiting.insert(Running(
            world
                .command([
                    "lease",
                    "slow",
                    "--",
                    "sh",
                    "-c",
                    "echo $LAPSE_FOUND > found",
                ])
                .spawn()
                .unwrap(),
        ));
        wait_for("the lease", || {
            world.read("../state/leases").contains("slow")
        });
        std::thread::sleep(std::time::Duration::from_millis(200));
        assert!(lease.0.try_wait().unwrap().is_none());
    });
    assert_eq!(
        (exit, waiting.unwrap().finish(), world.read("found")),
        (Some(0), Some(0), "gone\n".into())
    );
}

#[test]
fn what_a_lease_waits_for_goes_before_the_other_entries_of_its_store() {
    let world = World::new();
    world.sh("mkdir db work; for id in $(seq 100 199); do touch db/$id; mkdir work/$id; done");
    world.policy(&format!("[records.s]\nlist = ['sh', '-c', 'ls db | sed \"s/.*/{{\\\"id\\\": \\\"&\\\"}}/\"']\nretention = 'immediate'\ndelete = ['sh', 'delete', '{{id}}']\n{OWNS}"));
    // Once `go` exists, it lets the leased one pass, and slows the others.
    world.write("delete", "touch paused busy-$1; until [ -e go ]; do sleep 0.02; done; [ -e leased-$1 -o -e hurry ] || sleep 1; rm db/$1");
    let mut apply = start(&world, "apply --yes");
    wait_for("the folders", || {
        world.path("paused").exists() && world.left("work").is_empty()
    });
    let id = (150..200)
        .find(|id| !world.path(format!("busy-{id}")).exists())
        .unwrap();
    world.write(format!("leased-{id}"), "");
    let mut lease = start(&world, &format!("lease {id} --for 1h"));
    wait_for("the lease", || world.path("../state/leases").exists());
    world.write("go", "");
    assert_eq!(
        (lease.finish(), world.path(format!("db/{id}")).exists()),
        (Some(0), false)
    );
    assert!(world.left("db").len() > 50);
    world.write("hurry", "");
    assert_eq!((apply.finish(), world.left("db")), (Some(0), vec![]));
}

#[test]
fn the_term_counts_from_the_answer() {
    let world = World::new();
    world.write("entry", "{\"id\": \"a\"}");
    world.policy("[records.s]\nlist = ['cat', 'entry']\nretention = 'immediate'\ndelete = ['sh', '-c', 'touch paused; sleep 3; : > entry', '{id}']");
    let mut apply = start(&world, "apply --yes");
    wait_for("the deletion", || world.path("paused").exists());
    let before = jiff::Timestamp::now();
    let answer = world
        .lapse("lease a --for 1s --format json")
        .exits(0)
        .json();
    let until: jiff::Timestamp = answer["until"].as_str().unwrap().parse().unwrap();
    let emptied =
        jiff::Timestamp::try_from(world.path("entry").metadata().unwrap().modified().unwrap())
            .unwrap();
    let second = jiff::SignedDuration::from_millis(990);
    assert!(
        until > emptied.max(before) + second && until < jiff::Timestamp::now() + 2 * second,
        "{answer}"
    );
    assert_eq!(apply.finish(), Some(0));
}

#[test]
fn a_release_leaves_the_lease_on_a_namesake_in_another_folder() {
    for name in ["./out", "sub/out"] {
        let world = World::new();
        world.sh("mkdir -p a/sub b/sub");
        world.policy(&format!(
            "[folders.out]\npaths = ['*/{}']\nretention = 'immediate'",
            name.trim_start_matches("./")
        ));
        for (folder, flag) in [("a", "--for=1h"), ("b", "--for=1h"), ("b", "--release")] {
            Output::of(
                world
                    .command(["lease", name, flag, "--policy", "../lapse.toml"])
                    .current_dir(world.path(folder)),
            )
            .exits(0);
        }
        world.sh(&format!("mkdir a/{name} b/{name}"));
        world.apply(0);
        assert_eq!(
            ["a", "b"].map(|folder| world.path(format!("{folder}/{name}")).exists()),
            [true, false]
        );
    }
}

#[test]
fn an_owner_may_hold_its_stores_lock_while_it_takes_a_lease() {
    let world = sessions(&["a"], &format!("{STORE}lock = 's.lock'\n{OWNS}"));
    let lock = std::fs::File::create(world.path("s.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!([lease(&world, "a"), lease(&world, "b")], ["whole", "gone"]);
}

#[test]
fn a_lease_can_be_renewed_on_a_full_disk() {
    let world = jobs(&["a", "b"]);
    if !world.mount(&["-t", "tmpfs", "none", "-o", "size=4m"], "disk") {
        return;
    }
    world.env("LAPSE_STATE", world.path("disk/state").to_str());
    assert_eq!(lease(&world, "jobs/a"), "whole");
    world.sh("cat /dev/zero > disk/filler || true");
    (0..40).for_each(|_| assert_eq!(lease(&world, "jobs/a"), "whole"));
    world.apply(0);
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn root_may_sweep_a_state_that_another_user_keeps_a_ledger_in() {
    if !is_root() {
        return skip("root");
    }
    for (owner, mode) in [("0:65534", "770"), ("65534:65534", "700")] {
        let world = sessions(&["a", "b"], &format!("{LEDGER}{OWNS}"));
        world.as_ordinary_user();
        world.sh(&format!(
            "mkdir -p ../state; chown {owner} ../state; chmod {mode} ../state"
        ));
        let as_root = |args: &str| {
            use std::os::unix::process::CommandExt;
            Output::of(world.command(args.split(' ')).uid(0).gid(0)).exits(0)
        };
        for args in ["record add s b", "lease c --for 1h", "apply --yes"] {
            as_root(args);
        }
        world.lapse("record add s a").exits(0);
        assert_eq!(lease(&world, "a"), "whole");
        world.apply(0);
        assert_eq!(world.left("work"), ["a"]);
    }
}

#[test]
fn leases_that_cannot_be_read_make_everything_unknown_and_a_torn_end_does_not() {
    let world = jobs(&["a", "b"]);
    lease(&world, "jobs/a");
    world.sh("printf '{\"Lea' >> ../state/leases");
    world
        .plan("", 0)
        .says("jobs/a", "keep in-use")
        .says("jobs/b", "delete expired");
    lease(&world, "jobs/b");
    world.plan("", 0).says("jobs/b", "keep in-use");
    world.sh("sed -i '1s/^/x/' ../state/leases");
    world.apply(3).says("it may be leased");
    assert_eq!(world.left("jobs"), ["a", "b"]);
}

#[test]
fn a_snapshot_has_the_leases() {
    let world = jobs(&["a"]);
    lease(&world, "jobs/a");
    world.lapse("snapshot --out s.json").exits(0);
    world.lapse("lease jobs/a --release").exits(0);
    world
        .plan("--snapshot s.json", 0)
        .says("jobs/a", "keep in-use");
}

#[test]
fn a_bad_lease_is_refused_and_holds_nothing() {
    let world = jobs(&["a"]);
    for args in [
        "",
        "--for 0",
        "--for soon",
        "--for 1h --release",
        "--for 1h -- true",
        "--for 999y",
    ] {
        world.lapse(&format!("lease jobs/a {args}")).exits(1);
    }
    world.plan("", 0).says("jobs/a", "delete expired");
}

#[test]
fn a_container_and_an_image_are_held_by_any_of_their_names() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [used, held, free] = ["used", "held", "free"]
        .map(|name| docker.import(&format!("{}-{name}", world.tag), &[], 0));
    let [named, by_id, other] =
        ["named", "by-id", "other"].map(|name| docker.container(name, &used, State::Created, &[]));
    world.policy("[containers.c]\nnames = ['TAG-*']\nretention = 'immediate'\n[images.i]\nnames = ['TAG-*']\nretention = 'immediate'");
    let id = docker.run(&["inspect", "--format", "{{.Id}}", &by_id]);
    assert_eq!(
        [
            &named,
            &id[..20],
            &format!("docker.io/library/{held}"),
            "nothing"
        ]
        .map(|name| lease(&world, name)),
        ["whole", "whole", "whole", "gone"]
    );
    let mut going = world.plan("", 0).deletions();
    going.sort();
    assert_eq!(going, [format!("{free}:latest"), other]);
}
