//! Times that are missing, borrowed or wrong.

use serde_json::json;

use super::{owned_jobs, store};
use crate::harness::{World, days_ago};
use crate::paths::old_jobs;

#[test]
fn what_arrives_after_the_first_apply_is_as_old_as_its_arrival() {
    for (since, left) in [("", &["copied", "moved"][..]), ("since = 'modified'", &[])] {
        let world = old_jobs(&["first"], since);
        world.folder("source/moved", 400);
        world.apply(0);
        world.sh("sleep 0.05; cp -a source/moved jobs/copied; mv source/moved jobs");
        world.apply(0);
        assert_eq!(world.left("jobs"), left);
        assert_eq!(world.plan("--at +8d", 0).deletions().len(), left.len());
    }
}

#[test]
fn a_change_of_mode_is_no_arrival() {
    let world = old_jobs(&["first"], "");
    world.folder("jobs/seen", 6);
    world.apply(0);
    world.sh("chmod g+x jobs/seen");
    world
        .plan("--at +2d", 0)
        .says("jobs/seen", "delete expired");
}

#[test]
fn a_floor_ranks_what_has_arrived_by_its_own_times() {
    let world = old_jobs(&["first"], "keep_last = 1");
    world.folder("jobs/newest", 20);
    world.apply(0);
    world.folder("jobs/restored", 400);
    world
        .plan("--at +8d", 0)
        .says("jobs/newest", "keep floor")
        .says("jobs/restored", "delete expired");
}

#[test]
fn immediate_still_needs_its_since_to_have_come() {
    let world = owned_jobs(&["past", "soon", "undated"], "");
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("'7d'\nowns", "'immediate'\nowns"),
    );
    let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    store(
        &world,
        json!({
            "past": { "at": days_ago(1), "job": "past" },
            "soon": { "at": soon.to_string(), "job": "soon" },
            "undated": { "job": "undated" },
        }),
    );
    world
        .plan("", 3)
        .says("past", "delete expired")
        .says("soon", "keep young")
        .says("undated", "unknown invalid");
}

#[test]
#[cfg_attr(feature = "portable", ignore = "needs the time since the boot")]
fn a_clock_that_has_jumped_ahead_takes_nothing_until_somebody_vouches_for_it() {
    let world = old_jobs(&["first"], "");
    world.apply(0);
    world.folder("jobs/today", 0);
    set_clock_ahead(&world);
    world.apply(3).says("the clock has jumped");
    assert_eq!(world.left("jobs"), ["today"]);
    world.lapse("apply --yes --ignore-limits").exits(0);
    assert_eq!(world.left("jobs"), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_wait_and_a_quarantine_that_began_in_the_future_begin_anew() {
    let world = old_jobs(
        &["a"],
        "due_for = '1h'\n[files.parked]\npaths = 'parked/*'\nretention = '7d'\nquarantine = '1d'",
    );
    world.file("parked/a", 30);
    set_clock_ahead(&world);
    world.apply(0);
    world.env("LD_PRELOAD", None);
    world.apply(0);
    assert_eq!(world.plan("--at +2d", 0).deletions().len(), 2);
}

/// By a year, for lapse alone.
fn set_clock_ahead(world: &World) {
    world.write(
        "../ahead.c",
        "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <time.h>
         int clock_gettime(clockid_t clock, struct timespec *now) {
             int (*real)(clockid_t, struct timespec *) = dlsym(RTLD_NEXT, \"clock_gettime\");
             int code = real(clock, now);
             if (clock == CLOCK_REALTIME) now->tv_sec += 31536000;
             return code;
         }",
    );
    world.sh("cc -shared -fPIC -o ../ahead.so ../ahead.c");
    world.env("LD_PRELOAD", world.top.join("ahead.so").to_str());
}
