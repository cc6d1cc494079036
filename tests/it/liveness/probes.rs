//! Commands as probes, and the ways in which they break.

use super::{FAILED, GOES, LIVE, expect, keep_if};
use crate::harness::{World, wait_for};
use crate::paths::old_jobs;

fn script(world: &World, script: &str, options: &str) {
    keep_if(
        world,
        &format!("{{ command = ['sh', '-c', '{script}']{options} }}"),
        "",
    );
}

/// Waits for the end of the process whose pid is in the file `child`.
fn child_ends(world: &World) {
    let stat = format!("/proc/{}/stat", world.read("child").trim());
    wait_for("the probe's child to end", || {
        std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z"))
    });
}

#[test]
fn only_a_clean_exit_1_is_a_no() {
    let world = old_jobs(&["a"], "");
    for (text, plain, swapped) in [
        ("echo noise >&2", LIVE, GOES),
        ("echo noise; exit 1", GOES, LIVE),
        ("echo Error: NotFound >&2; exit 1", GOES, LIVE),
        ("echo Traceback >&2; exit 1", FAILED, FAILED),
        ("echo NotFound >&2; exit 2", FAILED, FAILED),
        ("kill -KILL $$", FAILED, FAILED),
        // Its input is empty, not the terminal.
        ("read line", GOES, LIVE),
    ] {
        for (not, decision) in [(false, plain), (true, swapped)] {
            script(
                &world,
                text,
                &format!(", no_says = 'NotFound', not = {not}"),
            );
            expect(&world, &[("a", decision)]);
        }
    }
}

#[test]
fn a_missing_program_is_unknown() {
    let world = old_jobs(&["a"], "keep_if = [{ command = ['./no-such-probe'] }]");
    world.apply(3).says("no-such-probe");
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn a_time_out_ends_the_whole_process_group() {
    let world = old_jobs(&["a"], "");
    script(
        &world,
        "trap \"\" TERM; sleep 600 & echo $! > child; wait",
        ", timeout = '3s'",
    );
    expect(&world, &[("a", FAILED)]);
    child_ends(&world);
}

#[test]
fn a_child_left_behind_does_not_delay_the_answer() {
    let world = old_jobs(&["a"], "");
    script(
        &world,
        "sleep 600 & echo $! > child; exit 1",
        ", timeout = '1min'",
    );
    expect(&world, &[("a", GOES)]);
    child_ends(&world);
}

#[test]
fn a_flood_is_answered_or_unknown() {
    let world = old_jobs(&["a"], "");
    script(
        &world,
        "head -c 5000000 /dev/zero; head -c 5000000 /dev/zero >&2",
        ", timeout = '1min'",
    );
    expect(&world, &[("a", LIVE)]);
    script(&world, "yes >&2", ", timeout = '300ms'");
    expect(&world, &[("a", FAILED)]);
}

#[test]
fn no_stands_only_if_every_try_says_no() {
    let world = old_jobs(&["1-1-1", "1-1-0", "2-1-1", "1-2-0", "0-1-1"], "");
    // A job's name lists the exit code of each try.
    let text = "echo >> $LAPSE_JOB; exit $(echo $LAPSE_JOB | cut -d- -f$(wc -l < $LAPSE_JOB))";
    script(&world, text, ", tries = 3, interval = '10ms'");
    expect(
        &world,
        &[
            ("1-1-1", GOES),
            ("1-1-0", LIVE),
            ("2-1-1", FAILED),
            ("1-2-0", LIVE),
            ("0-1-1", LIVE),
        ],
    );
    assert_eq!(
        [world.read("1-1-1").len(), world.read("0-1-1").len()],
        [3, 1]
    );
}

#[test]
fn probes_run_side_by_side_and_only_for_what_is_due() {
    let world = old_jobs(&["a", "b", "c", "d", "pinned"], "");
    world.folder("jobs/young", 1);
    world.sh("mkdir asked; touch jobs/pinned/.lapse-keep");
    world.age("jobs/pinned", 30);
    // None can answer before all have started.
    script(
        &world,
        "touch asked/$LAPSE_JOB; until [ $(ls asked | wc -l) -ge 4 ]; do sleep 0.05; done",
        ", timeout = '1min'",
    );
    expect(&world, &[("a", LIVE), ("d", LIVE)]);
    assert_eq!(world.left("asked"), ["a", "b", "c", "d"]);
}

#[test]
fn a_placeholder_stays_text_and_is_never_an_option() {
    let names = [
        "$(touch spliced)",
        "a b;touch spliced",
        "{path}",
        "${env.HOME}",
        "'\"\n",
    ];
    let world = old_jobs(&[&names[..], &["--help"]].concat(), "");
    let text = r#"[ $# = 2 ] && [ -d "jobs/$1" ] && [ "$1" = "${LAPSE_JOB}" ] && [ "$2" = "{{.Names}}{.items[*]}" ]"#;
    keep_if(
        &world,
        &format!(
            "{{ command = ['sh', '-c', '{text}', '', '{{job}}', '{{{{.Names}}}}{{.items[*]}}'] }}"
        ),
        "",
    );
    expect(
        &world,
        &[
            &names.map(|name| (name, LIVE))[..],
            &[("--help", "unknown invalid")],
        ]
        .concat(),
    );
    assert!(!world.path("spliced").exists());
}

#[test]
fn with_not_every_try_has_to_agree_to_the_deletion_too() {
    let world = old_jobs(&["a"], "");
    script(
        &world,
        "test ! -e asked && touch asked",
        ", not = true, tries = 2, interval = '1ms'",
    );
    expect(&world, &[("a", LIVE)]);
    script(&world, "true", ", not = true, tries = 2, interval = '1ms'");
    expect(&world, &[("a", GOES)]);
}

#[test]
fn a_probes_last_words_count_however_much_it_said_before() {
    let world = old_jobs(&["a"], "");
    script(
        &world,
        "seq 100000 >&2; echo NotFound >&2; exit 1",
        ", no_says = 'NotFound'",
    );
    expect(&world, &[("a", GOES)]);
}
