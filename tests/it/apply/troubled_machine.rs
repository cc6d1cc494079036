//! A machine that is short of something, and output that cannot be written.

use crate::harness::{Output, has};
use crate::paths::{JOBS, old_jobs};

#[test]
fn apply_works_on_a_full_disk() {
    // Out of blocks, then out of inodes too; with no state yet, and with one.
    for fill in ["", "n=0; while touch disk/$n; do n=$((n + 1)); done"] {
        for has_state in [false, true] {
            let world = old_jobs(&["a"], "");
            if !world.mount(
                &["-t", "tmpfs", "none", "-o", "size=1m,nr_inodes=32"],
                "disk",
            ) {
                return;
            }
            world.env("LAPSE_STATE", world.path("disk/state").to_str());
            world.policy(&JOBS.replace("jobs/", "disk/jobs/"));
            world.folder("disk/jobs/a", 30);
            if has_state {
                world.folder("disk/jobs/earlier", 30);
                world.lapse("apply --yes --where job=earlier").exits(0);
            }
            world.sh(&format!("cat /dev/zero > disk/filler || true; {fill}"));
            // A state keeps room in reserve.
            let warnings = world.apply(0).stderr;
            assert!(
                has_state || warnings.contains("state-not-saved"),
                "{warnings}"
            );
            assert!(world.left("disk/jobs").is_empty());
        }
    }
}

#[test]
fn a_closed_pipe_stops_no_apply_midway() {
    let world = old_jobs(&["a", "b"], "");
    for args in ["plan", "apply --yes"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Output::of(world.command(args.split(' ')).stdout(writer)).exits(0);
    }
    assert!(world.left("jobs").is_empty());
}

#[test]
fn a_plan_that_cannot_be_written_is_a_failure() {
    let world = old_jobs(&["a"], "");
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    Output::of(world.command(["plan", "--format", "json"]).stdout(full)).exits(1);
}

#[test]
#[cfg_attr(feature = "portable", ignore = "it has to start lsof")]
fn apply_still_deletes_when_it_may_start_no_thread() {
    if !has("prlimit") {
        return;
    }
    let world = old_jobs(&["a", "b", "c"], "");
    // The limit does not bind root.
    world.as_ordinary_user();
    Output::of(&mut world.command_under(&["prlimit", "--nproc=1"], ["apply", "--yes"])).exits(0);
    assert_eq!(world.left("jobs"), [""; 0]);
}

#[test]
fn two_hundred_probes_all_answer_with_128_descriptors() {
    if !has("prlimit") {
        return;
    }
    let names: Vec<_> = (0..200).map(|number| number.to_string()).collect();
    // The pause makes the probes overlap, so that their pipes are open at the same time.
    let keep_if = "keep_if = [{ command = ['sh', '-c', 'sleep 0.2; exit 1'], timeout = '1min' }]";
    let world = old_jobs(
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
        keep_if,
    );
    let mut plan = world.command_under(&["prlimit", "--nofile=128"], ["plan", "--format", "json"]);
    let summary = &Output::of(&mut plan).exits(0).json()["summary"];
    assert_eq!([&summary["delete"], &summary["unknown"]], [200, 0]);
}

#[test]
#[cfg_attr(feature = "portable", ignore = "it is about Linux's calls")]
fn a_kernel_without_statx_pidfds_and_renameat2_holds_stops_and_deletes_all_the_same() {
    if !crate::harness::has("strace") {
        return;
    }
    let owner = "[records.r]\nfiles = 'store.json'\nselect = 's.{key}'\nretention = 'immediate'\n\
                 owns = [{ process = '{field.pid}', started_by = '{field.at}' }]\n[guard]\nlocal_pids = true";
    let world = crate::paths::old_jobs(&["busy", "idle"], owner);
    let _shell = world.process("cd jobs/busy/sub; echo; exec sleep 600");
    let mut owned = world.process("cd /; echo; exec sleep 600");
    world.write(
        "store.json",
        format!(
            r#"{{"s": {{"a": {{"pid": {}, "at": "{}"}}}}}}"#,
            owned.0.id(),
            crate::harness::days_ago(0)
        ),
    );
    let inject = "--inject=statx,pidfd_open,renameat2:error=ENOSYS";
    let old_kernel = ["strace", "--follow-forks", "--output=../trace", inject];
    let run = |args: &str| {
        crate::harness::Output::of(&mut world.command_under(&old_kernel, args.split(' ')))
    };
    run("apply --yes").exits(0);
    assert_eq!(world.left("jobs"), ["busy"]);
    run("destroy r a --yes").exits(0);
    assert_eq!(owned.finish(), None);
    assert!(world.read("../trace").contains("INJECTED"));
}
