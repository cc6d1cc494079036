//! A list or a probe that suddenly keeps next to nothing is doubted. Also the waits of `due_for`.

use super::*;

const LISTED: &str = "[lists.alive]\nfiles = ['alive']\n[folders.jobs]\npaths = ['jobs/*']\nkeep_if = [{ listed_in = 'alive', key = '{name}' }]\n";

fn jobs(count: usize, policy: &str) -> World {
    let world = World::new();
    world.sh(&format!("mkdir jobs; cd jobs; mkdir $(seq {count})"));
    world.age("jobs", 30);
    world.policy(policy);
    world
}

fn alive(world: &World, last: usize) {
    world.sh(&format!("seq {last} > alive"));
}

#[test]
fn a_list_that_drops_suddenly_is_believed_after_an_hour_and_not_if_it_recovers() {
    for retention in ["immediate", "1d"] {
        let world = jobs(62, &format!("{LISTED}retention = '{retention}'"));
        alive(&world, 62);
        world.apply(0);
        alive(&world, 1);
        world.plan("--at +1d", 3);
        world.apply(3).says("it keeps 1 of 62");
        assert_eq!(
            world
                .plan("--at +59min", 3)
                .says("jobs/2", "unknown empty-reading")
                .deletions(),
            [""; 0]
        );
        assert_eq!(world.plan("--at +61min", 0).deletions().len(), 61);

        alive(&world, 31);
        world.apply(0);
        assert_eq!(world.left("jobs").len(), 31);
        alive(&world, 1);
        world.plan("--at +1d", 3);
        world.lapse("apply --yes --ignore-limits").exits(0);
        assert_eq!(world.left("jobs"), ["1"]);
    }
}

#[test]
fn probes_that_keep_none_of_five_are_doubted_from_the_first_run_and_why_agrees() {
    let policy = "[folders.jobs]\npaths = ['jobs/*']\nretention = 'immediate'\nkeep_if = [{ command = ['test', '-e', 'alive/{name}'] }]";
    let world = jobs(5, policy);
    world.apply(3);
    world
        .lapse("why jobs/1")
        .exits(3)
        .says("suddenly keeps almost nothing");
    world.write("alive/1", "");
    world.apply(0);
    assert_eq!(world.left("jobs"), ["1"]);
}

/// Twelve jobs, all of which an apply has found alive. The probe fails for those in `broken`.
fn probed() -> World {
    let world = jobs(
        12,
        "[folders.jobs]\npaths = ['jobs/{job}']\nretention = '1d'\nkeep_if = [{ command = ['sh', 'probe', '{job}'] }]",
    );
    world.write("probe", "[ ! -e broken/$1 ] || exit 7; [ -e alive/$1 ]");
    world.sh("mkdir alive broken; cd alive; touch $(seq 12)");
    world.apply(0);
    world
}

#[test]
fn a_probe_that_first_fails_and_then_says_no_to_all_is_doubted() {
    let world = probed();
    world.sh("cd broken; touch $(seq 2 12)");
    world.apply(3);
    world.sh("rm broken/* alive/*");
    world.apply(3).says("suddenly keeps almost nothing");
    assert_eq!(world.left("jobs").len(), 12);
}

#[test]
fn a_probe_that_is_sudden_drop_does_not_clear_its_resources_one_by_one() {
    let world = probed();
    let clear = |job: u32| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": "check", "params": { "name": format!("jobs/{job}"), "clear": true } });
        world.lapse_with_input("serve", request.to_string()).json()["result"]["found"].clone()
    };
    world.sh("rm alive/1");
    assert_eq!(clear(1), "gone");
    world.sh("rm alive/*");
    assert_eq!(clear(2), "unknown");
    world
        .lapse("apply --yes --where job=3")
        .exits(3)
        .says("suddenly keeps almost nothing");
    assert_eq!(world.left("jobs").len(), 11);
}

#[test]
fn one_shrunken_list_among_healthy_ones_freezes_only_its_own() {
    let world = World::new();
    world.sh("for box in a b c; do mkdir -p jobs/$box; (cd jobs/$box; mkdir $(seq 10)); seq 9 > $box; done; echo 1 > c");
    world.policy("[lists.alive]\nfiles = ['{box}']\n[folders.jobs]\npaths = ['jobs/{box}/*']\nretention = 'immediate'\nkeep_if = [{ listed_in = 'alive', key = '{name}' }]");
    assert_eq!(world.plan("", 3).deletions(), ["jobs/a/10", "jobs/b/10"]);
}

#[test]
fn what_is_no_sudden_drop_goes_at_once() {
    // Old folders of which few are listed, and a list that may be empty.
    for keys in [
        "retention = '1d'".to_owned(),
        "retention = 'immediate'".into(),
    ] {
        let may_be_empty = if keys.contains("immediate") {
            "allow_empty = true\n[folders"
        } else {
            "[folders"
        };
        let world = jobs(
            62,
            &format!("{}{keys}", LISTED.replace("[folders", may_be_empty)),
        );
        alive(&world, 1);
        world.apply(0);
        assert_eq!(world.left("jobs"), ["1"]);
    }

    // The young speak for the list.
    let world = jobs(
        20,
        &format!("{LISTED}retention = 'immediate'\nmin_age = '1d'"),
    );
    world.sh("cd jobs; touch $(seq 10)");
    alive(&world, 10);
    assert_eq!(world.plan("", 0).deletions().len(), 10);

    // A rule that always finds most of its resources dead is doubted once.
    let world = jobs(30, &format!("{LISTED}retention = 'immediate'"));
    alive(&world, 2);
    world.lapse("apply --yes --ignore-limits").exits(0);
    world.sh("cd jobs; mkdir $(seq 100 140)");
    world.apply(0);
    assert_eq!(world.left("jobs"), ["1", "2"]);
}

#[test]
fn runs_with_other_variables_keep_their_own_waits() {
    let world = World::new();
    world.sh("mkdir -p a/dead b/dead");
    world.policy("[vars]\nroot = 'a'\n[folders.j]\npaths = ['${var.root}/*']\nretention = 'immediate'\ndue_for = '1h'");
    world.apply(0);
    world.lapse("apply --yes --var root=b").exits(0);
    world.plan("--at +2h", 0).says("a/dead", "delete expired");
    world
        .plan("--at +2h --var root=b", 0)
        .says("b/dead", "delete expired");
}

#[test]
fn a_restart_by_hand_starts_a_containers_wait_again_and_a_crash_does_not() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let by_hand = docker.container("by-hand", &image, State::Running, &[]);
    let looping = format!("{}-looping", world.tag);
    docker.run(&[
        "run",
        "-d",
        "--name",
        &looping,
        "--label",
        &docker.label(),
        "--restart",
        "always",
        "--network",
        "none",
        &image,
        "false",
    ]);
    world.policy("[containers.c]\nnames = ['TAG-*']\ninclude_running = true\nretention = 'immediate'\ndue_for = '1h'\nkeep_if = [{ exec = ['false'] }]");
    let crashes = || {
        docker
            .run(&["inspect", "--format", "{{.RestartCount}}", &looping])
            .parse::<u32>()
            .unwrap()
    };
    wait_for("the loop", || crashes() >= 4);
    world.apply(0);
    let seen = crashes();
    docker.run(&["restart", "--time", "0", &by_hand]);
    wait_for("the next crash", || crashes() > seen);
    world
        .plan("--at +2h", 0)
        .says(&by_hand, "keep waiting")
        .says(&looping, "delete gone");
    world.apply(0);
    world.plan("--at +2h", 0).says(&by_hand, "delete gone");
}
