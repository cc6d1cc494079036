//! `why`: the decision for one resource.

use crate::budget::series;
use crate::harness::{Output, World};
use crate::paths::old_jobs;

#[test]
fn why_follows_the_holders_to_the_root_cause() {
    let world = old_jobs(
        &["a"],
        "[files.audit]\npaths = 'jobs/*/sub/data'\nretention = '1y'",
    );
    world
        .lapse("why jobs/a/")
        .exits(0)
        .says("jobs/a/sub/data [files.audit]")
        .says("falls due");
    let answer = world.lapse("why jobs/a --format json").exits(0).json();
    assert_eq!(answer["resources"][0]["chain"][0]["reason"], "young");
    world
        .lapse("why elsewhere")
        .exits(0)
        .says("No rule matches");
    // A path on the command line starts at the caller's folder.
    let mut from_inside = world.command(["why", "a", "--policy", "../lapse.toml"]);
    Output::of(from_inside.current_dir(world.path("jobs")))
        .exits(0)
        .says("folders.jobs");
}

#[test]
fn why_gives_a_due_date_for_what_a_longer_rule_overrules() {
    let world = old_jobs(
        &["a"],
        "[folders.longer]\npaths = 'jobs/a'\nretention = '100d'",
    );
    world.sh("find jobs -exec touch -d \"$(date -d '30 days ago' +%F) 12:00\" {} +");
    let modified =
        jiff::Timestamp::try_from(world.path("jobs/a").metadata().unwrap().modified().unwrap())
            .unwrap();
    let due = modified + jiff::SignedDuration::from_hours(24 * 100);
    world
        .lapse("why jobs/a")
        .exits(0)
        .says(&format!("falls due {due}"));
}

#[test]
fn why_runs_the_probe_of_its_resource_and_of_no_neighbour() {
    let world = old_jobs(
        &["a", "b", "c"],
        "keep_if = [{ command = ['touch', 'asked/{job}'] }]",
    );
    world.sh("mkdir asked");
    world.document("why jobs/b", 0).says("jobs/b", "keep live");
    assert_eq!(world.left("asked"), ["b"]);
}

#[test]
fn why_runs_the_probes_of_what_could_hold_its_resource() {
    let says_no = |kind| {
        format!("keep_if = [{{ command = ['sh', '-c', 'touch asked/{kind}-$LAPSE_JOB; exit 1'] }}]")
    };
    let files = "[files.data]\npaths = 'jobs/{job}/sub/data'\nretention = '7d'";
    let world = old_jobs(
        &["a", "b", "c"],
        &format!("{}\n{files}\n{}", says_no("folder"), says_no("file")),
    );
    world.sh("mkdir asked");
    world
        .document("why jobs/b", 0)
        .says("jobs/b", "delete expired");
    assert_eq!(world.left("asked"), ["file-b", "folder-b"]);
}

#[test]
fn under_a_ceiling_why_probes_the_older_candidates_and_no_younger_one() {
    for max_count in [4, 1] {
        let world = World::new();
        series(&world, "d", 5);
        world.sh("mkdir asked");
        // The oldest is held. Under a `max_count` of 4, that alone is why the next one goes.
        let keep_if =
            "keep_if = [{ command = ['sh', '-c', 'touch asked/$LAPSE_N; test $LAPSE_N = 5'] }]";
        world.policy(&format!(
            "[files.d]\npaths = 'd/{{n}}'\nmax_count = {max_count}\n{keep_if}"
        ));
        world
            .document("why d/4", 0)
            .says("d/4", "delete over-budget");
        assert_eq!(world.left("asked"), ["4", "5"], "max_count = {max_count}");
    }
}

#[test]
fn it_names_the_key_that_leaves_out_what_a_pattern_fits() {
    let world = World::new();
    for name in ["a/bare", "a/.dot", "a/kept", "b/alone"] {
        world.folder(name, 9);
    }
    world.file("a/file", 9);
    world.sh("mkfifo a/pipe; touch a/marker b/alone/in");
    world.policy("[folders.f]\npaths = '{a,b}/*'\nexclude = 'kept'\ncontains = 'in'\nbeside = 'marker'\nretention = '1d'");
    for (name, words) in [
        ("a/bare", "`contains` asks for in"),
        ("a/.dot", "`hidden = true`"),
        ("a/kept", "`exclude` has"),
        ("a/file", "it is a file"),
        ("a/pipe", "a pipe"),
        ("b/alone", "`beside` asks for marker"),
    ] {
        world
            .lapse(&format!("why {name}"))
            .says("folders.f does not match it")
            .says(words);
    }
    let Some(docker) = world.docker() else { return };
    world.policy("[volumes.v]\nnames = 'TAG-*'\nlabels = 'ci'\nretention = '1d'");
    world
        .lapse(&format!("why {}", docker.volume("v")))
        .says("`labels` leaves it out");
}

#[test]
fn what_was_deleted_is_remembered_under_the_name_that_was_printed() {
    let world = World::new();
    world.folder("jobs/two\nlines", 30);
    world.folder("jobs/other", 30);
    world.policy("[folders.scratch]\npaths = 'jobs/*'\nretention = '1d'");
    world.lapse(r"why jobs/two\nlines").says("delete in step 1");
    world.apply(0).says(r"two\nlines");
    world
        .lapse(r"why jobs/two\nlines/sub/data")
        .says("lapse deleted folder")
        .says("folders.scratch");
    let rows = |args: &str| {
        world
            .lapse(&format!("history {args} --format json"))
            .exits(0)
            .json()
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        [
            rows("other"),
            rows("jobs"),
            rows("--since 1h"),
            rows("--since 2099-01-01")
        ],
        [1, 2, 2, 0]
    );
    world.lapse("history --since soon").exits(1);
}
