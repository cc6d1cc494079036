//! Hosts that are dealt from a seed. Each has a few jobs that would be due but for one sign of life,
//! which a fault could hide.

use proptest::prelude::Rng;

use serde_json::json;

use super::Seen;
use super::calls::{DENIED, Depth, HANG, fail_each};
use super::documents::damage_file;
use crate::harness::{Running, World, days_ago, has};

/// What keeps a job. In each field, `JOB` stands for its name.
#[derive(Clone, Copy)]
struct Sign {
    job: &'static str,
    /// Makes the sign, before the job is back-dated.
    script: &'static str,
    /// Runs afterwards. If it prints a line, it is left running.
    later: &'static str,
    condition: &'static str,
    /// More of the policy.
    tables: &'static str,
}

const NONE: Sign = Sign {
    job: "",
    script: "",
    later: "",
    condition: "",
    tables: "",
};

#[rustfmt::skip]
const SIGNS: [Sign; 18] = [
    Sign { job: "written", later: "touch jobs/JOB/sub/data", ..NONE },
    Sign { job: "marked", script: "touch jobs/JOB/sub/.lapse-keep", ..NONE },
    Sign { job: "worked-in", later: "cd jobs/JOB/sub; echo; exec sleep 900", ..NONE },
    Sign { job: "open", later: "exec < jobs/JOB/sub/data; echo; exec sleep 900", ..NONE },
    Sign { job: "run", script: "cp $(command -v sleep) jobs/JOB", later: "echo; exec jobs/JOB/sleep 900", ..NONE },
    Sign { job: "protected", script: "touch jobs/JOB/sub/thesis", tables: "[guard]\nprotect = ['**/thesis']", ..NONE },
    Sign { job: "pid", later: "echo $$ > JOB.pid; echo; exec sleep 900", condition: "{ pid_file = '{job}.pid' }", ..NONE },
    Sign { job: "locked", later: "exec 3> JOB.lock; flock 3; echo; exec sleep 900", condition: "{ lock = '{job}.lock' }", ..NONE },
    Sign { job: "pinned", script: "mkdir pins; touch pins/JOB", condition: "{ path = 'pins/{job}' }", ..NONE },
    Sign { job: "linked", script: "ln -s jobs/JOB current", condition: "{ linked_from = 'current' }", ..NONE },
    Sign { job: "probed", condition: "{ command = ['test', '{job}', '=', 'JOB'], timeout = '${var.patience}' }", ..NONE },
    Sign {
        job: "listed", script: r#"echo '[{"id":"JOB"},{"id":"other"}]' > list.json"#, condition: "{ listed_in = 'live', key = '{job}' }",
        tables: "[lists.live]\ncommand = ['cat', 'list.json']\nselect = '*.id'\ntimeout = '${var.patience}'", ..NONE
    },
    Sign { job: "unsaved", script: "git init -q --template= jobs/JOB", condition: "{ git = 'unsaved' }", ..NONE },
    Sign {
        job: "main-clone", condition: "{ git = 'unsaved' }",
        script: "rm -r jobs/JOB/sub; git init -q --template= origin; git -C origin commit -q --allow-empty -m 1
                 git clone -q --template= origin jobs/JOB; git -C jobs/JOB worktree add -q --detach ../../linked", ..NONE
    },
    Sign { job: "logging", later: "touch jobs/JOB/sub/new.log", tables: "[logs.inside]\npaths = 'jobs/*/sub/*.log'\nretention = '1d'", ..NONE },
    Sign { job: "owned", tables: RECORDS, ..NONE },
    Sign { job: "below-a-marker", script: "mkdir -p kept/old; touch kept/.lapse-keep; touch -d 2020-01-01 kept/old; touch jobs/JOB/.lapse-keep", tables: "[folders.kept]\npaths = 'kept/*'\nretention = '7d'", ..NONE },
    // Only the state tells that it came after the first apply.
    Sign { job: "arrived", later: "rm -r jobs/JOB; cp -a jobs/due jobs/JOB", ..NONE },
];

const RECORDS: &str = "[records.sessions]\nfiles = 'store.json'\nrequire = { version = 1 }\nselect = 'sessions.{session}'
since = '{field.at}'\nretention = '7d'\nowns = [{ folder = '{field.dir}', within = 'jobs' }]";

const SIGNS_OF_A_HOST: usize = 3;

/// The signs of one host. All hosts together have each sign once.
fn dealt(host: usize) -> Vec<Sign> {
    let mut dice = super::dice();
    let mut signs = SIGNS.to_vec();
    signs.sort_by_cached_key(|_| dice.next_u32());
    signs.chunks(SIGNS_OF_A_HOST).nth(host).unwrap().to_vec()
}

/// Returns the processes that it has started.
fn build(world: &World, signs: &[Sign], has_state: bool) -> Vec<Running> {
    let spelled = |sign: &Sign, text: &str| text.replace("JOB", sign.job);
    let each = |part: fn(&Sign) -> &'static str| {
        let parts = signs.iter().map(|sign| spelled(sign, part(sign)));
        Vec::from_iter(parts.filter(|text| !text.is_empty()))
    };
    let conditions = Some(each(|sign| sign.condition).join(", ")).filter(|it| !it.is_empty());
    world.policy(&format!(
        "[vars]\npatience = '60s'\n[folders.jobs]\npaths = 'jobs/{{job}}'\nretention = '7d'\n{}\n{}\n[folders.first]\npaths = 'first/*'\nretention = '7d'",
        conditions.map(|it| format!("keep_if = [{it}]")).unwrap_or_default(),
        each(|sign| sign.tables).join("\n")
    ));
    for job in signs.iter().map(|sign| sign.job).chain(["due"]) {
        world.write(format!("jobs/{job}/sub/data"), "x");
    }
    if signs.iter().any(|sign| sign.job == "owned") {
        world.write("jobs/ended/data", "x");
        let session = |days, dir| json!({ "at": days_ago(days), "dir": dir });
        world.write("store.json", json!({ "version": 1, "sessions": { "a": session(1, "owned"), "b": session(30, "ended") } }).to_string());
    }
    world.sh(&each(|sign| sign.script).join("\n"));
    world.age("jobs", 30);
    world.folder("first/old", 30);
    if has_state {
        world.lapse("apply --yes --only folders.first").exits(0);
    }
    let start = |script: &String| world.process(&format!("{script}; echo"));
    each(|sign| sign.later).iter().map(start).collect()
}

fn simulate(host: usize) {
    if !has("git") {
        return;
    }
    let (world, signs) = (World::new(), dealt(host));
    let has_job = |job| signs.iter().any(|sign| sign.job == job);
    let processes = build(&world, &signs, has_job("arrived"));
    let pids: Vec<u32> = processes.iter().map(|it| it.0.id()).collect();

    let args = "plan --format json";
    let (mut trial, calls) = fail_each(&world, args, &pids, Depth::All);
    for sign in &signs {
        let name = format!("/jobs/{}\"", sign.job);
        assert!(
            !trial.clean.deleted.iter().any(|it| it.ends_with(&name)),
            "{name} goes without a fault"
        );
    }
    for call in &calls {
        let is_probe = call.name == "exit" && !call.path.ends_with("/git");
        let (fault, args) = match call.name.as_str() {
            _ if is_probe => (HANG, "plan --format json --var patience=300ms"),
            "open" if call.path.starts_with(world.root.to_str().unwrap()) => (DENIED, args),
            _ => continue,
        };
        trial.check(
            format!("{fault} on {call}"),
            &Seen::of_plan(&call.suffers(fault, &world, args)),
        );
    }
    if has_job("owned") {
        let is_an_entry = |pointer: &str| pointer.matches('/').count() == 2;
        damage_file(&mut trial, &world, args, "store.json", is_an_entry);
    }
    if has_job("listed") {
        damage_file(&mut trial, &world, args, "list.json", |_| false);
    }
    trial.finish();
}

macro_rules! hosts {
    ($($name:ident $number:literal)*) => {
        const _: () = assert!([$($number),*].len() * SIGNS_OF_A_HOST == SIGNS.len());
        $(#[test] fn $name() { simulate($number); })*
    };
}

hosts!(host_0 0 host_1 1 host_2 2 host_3 3 host_4 4 host_5 5);
