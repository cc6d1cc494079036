//! Each example's policy, on a small host where something goes and something only just stays. Those that need a
//! cluster are in `clusters`.

use proptest::prelude::Rng;

use serde_json::json;

use super::calls::{self, Depth};
use super::documents::damage_file;
use super::servers::{Recorder, Reply};
use super::{Seen, Trial};
use crate::examples::{with_fixtures_of, with_policy_of};
use crate::harness::{Docker, Engine, REPOSITORY, State, World, days_ago, has};

pub const PLAN: &str = "plan --format json";

#[test]
fn no_example_is_left_out() {
    let own = [include_str!("examples.rs"), include_str!("clusters.rs")].concat();
    for example in std::fs::read_dir(format!("{REPOSITORY}/examples"))
        .unwrap()
        .map(Result::unwrap)
    {
        let call = format!("_of({:?})", example.file_name());
        assert!(
            own.contains(&call) || !example.path().join("lapse.toml").exists(),
            "{call}"
        );
    }
}

fn fail_each(world: &World, args: &str, pids: &[u32]) -> Trial {
    calls::fail_each(world, args, pids, Depth::OwnToTheHost).0
}

/// Fails each call and each request. `table` is the one that has the server's `timeout`.
pub fn with_server(world: &World, recorder: &Recorder, table: &str, flags: &str) -> Trial {
    let (policy, hasty) = (
        world.read("lapse.toml"),
        format!("{table}\ntimeout = '300ms'\n"),
    );
    let with_table = if policy.contains(table) {
        policy
    } else {
        format!("{policy}\n{table}\n")
    };
    world.write(
        "hasty.toml",
        with_table.replace(&format!("{table}\n"), &hasty),
    );
    let args = format!("{PLAN} {flags}");
    let mut trial = fail_each(world, &args, &[]);
    recorder.fail_each(
        &mut trial,
        world,
        [&args, &format!("{args} --policy hasty.toml")],
    );
    trial
}

/// Cuts and garbles replies at seeded places. The reply to `list` then never ends.
pub fn mangle(trial: &mut Trial, world: &World, recorder: &Recorder, flags: &str, list: &str) {
    let args = format!("{PLAN} {flags}");
    let mut dice = super::dice();
    let replies = Vec::from_iter(
        recorder
            .replies()
            .into_iter()
            .filter(|(_, (_, body))| body.trim().len() > 2),
    );
    for _ in 0..60 {
        let (request, (status, body)) = &replies[dice.next_u32() as usize % replies.len()];
        let place =
            body.floor_char_boundary(1 + dice.next_u32() as usize % (body.trim().len() - 1));
        // No JSON has any of these. A changed letter could make a well-formed lie.
        let rest = ["", "\0", "\u{1}}]", "\"\"\"\n\""][dice.next_u32() as usize % 4];
        let mangled = [
            &body[..place],
            rest,
            if rest.is_empty() { "" } else { &body[place..] },
        ]
        .concat();
        let output = recorder.with(request, Reply::Whole(*status, mangled), || {
            world.lapse(&args)
        });
        trial.check(
            format!("{rest:?} at byte {place} of {request}"),
            &Seen::of_plan(&output),
        );
    }
    // A damaged reply can lead to a request that a whole one does not, such as `/api/v1/apiservices`.
    let (request, _) = replies
        .iter()
        .filter(|(request, _)| request.contains(list))
        .min_by_key(|(request, _)| request.len())
        .unwrap();
    let output = recorder.with(request, Reply::Endless, || world.lapse(&args));
    trial.check(
        "an endless reply",
        &Seen::of_plan(&output.exits(3).says("64 MiB")),
    );
}

/// A container with its network and volume, all with this label.
fn project(docker: &Docker, image: &str, name: &str, label: &str, state: State, flags: &[&str]) {
    docker.run(&["network", "create", "--internal", "--label", label, name]);
    docker.run(&["volume", "create", "--label", label, name]);
    let data = format!("{name}:/data");
    docker.container(
        name,
        image,
        state,
        &[&["--label", label, "--network", name, "-v", &data], flags].concat(),
    );
}

#[test]
fn backups() {
    let world = with_policy_of("backups");
    for dump in ["shop-2021-03-01", "shop-2021-03-02", "shop-2010-01-01"] {
        world.write(format!("backups/{dump}.sql.gz"), "x");
    }
    (1..=5)
        .for_each(|release| drop(world.file(&format!("app/releases/{release}/app"), 50 - release)));
    world.sh("ln -s releases/2 app/current; for n in 1 2 3 4 5; do touch -r app/releases/$n/app app/releases/$n; done");
    fail_each(&world, &format!("{PLAN} --var root=."), &[]).finish();
}

#[test]
fn laptop() {
    if !has("git") {
        return;
    }
    let world = with_policy_of("laptop");
    world.env("HOME", world.path("me").to_str());
    world.sh("mkdir -p me/code/idle/node_modules me/Downloads me/.cache/uv; touch me/code/idle/package.json me/.cache/uv/wheel
              mkdir -p me/code/linked/node_modules me/bin; touch me/code/linked/package.json; ln -s ../code/linked/node_modules me/bin/tool
              git init -q --template= me/code/app; cd me/code/app; mkdir node_modules; touch package.json node_modules/patched.js
              git add .; git commit -qm 1; git worktree add -q ../../draft; touch ../../draft/notes");
    world.age("me", 100);
    // lapse reads each script on `PATH`, and a developer has thousands.
    world.sh("touch me/.cache/uv/wheel; mkdir ../path; ln -s $(command -v git) ../path");
    world.env("PATH", world.top.join("path").to_str());
    fail_each(&world, PLAN, &[]).finish();
}

#[test]
fn session_folders() {
    let world = with_policy_of("session-folders");
    world.folder("sessions/ended", 400);
    world.folder("sessions/live", 400);
    world.folder("sessions/new", 400);
    let agent = world.process("cd sessions/live; echo; exec sleep 900");
    let session = |days, dir| json!({ "created_at": days_ago(days), "dir": dir });
    let sessions =
        json!({ "a": session(40, "ended"), "b": session(40, "live"), "c": session(1, "new") });
    let store = "sessions/sandbox_a.json";
    world.write(
        store,
        json!({ "version": 1, "sessions": sessions }).to_string(),
    );
    let mut trial = fail_each(&world, PLAN, &[agent.0.id()]);
    damage_file(&mut trial, &world, PLAN, store, |pointer| {
        pointer.matches('/').count() == 2
    });
    trial.finish();
}

#[test]
fn session_registry() {
    let world = with_fixtures_of("session-registry");
    world.write("scans/api", "00000000-0000-4000-8000-0000000000a2");
    world.write("scans/web", "00000000-0000-4000-8000-0000000000b1");
    // An entry that has changed waits anew, which is no fault.
    world.sh("sed -i '/^due_for/d' lapse.toml");
    let mut trial = fail_each(&world, PLAN, &[]);
    let is_a_sandbox = |pointer: &str| pointer.matches('/').count() == 2;
    damage_file(
        &mut trial,
        &world,
        PLAN,
        "sandbox-sessions.json",
        is_a_sandbox,
    );
    trial.finish();
}

#[test]
fn session_ledger() {
    let world = with_fixtures_of("session-registry");
    let flags = "--policy ledger.toml --var grace=0";
    for ids in [r#"{"id": "ended"} {"id": "live"}"#, r#"{"id": "live"}"#] {
        world
            .lapse_with_input(&format!("record sync sessions {flags}"), ids)
            .exits(0);
    }
    fail_each(&world, &format!("{PLAN} {flags}"), &[]).finish();
}

#[test]
fn ci_runner() {
    let world = with_policy_of("ci-runner");
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    for (job, days) in [
        ("ended", 40),
        ("mounted", 39),
        ("x", 32),
        ("y", 31),
        ("z", 30),
    ] {
        world.file(&format!("ci/jobs/{job}/data"), days);
        world.age(format!("ci/jobs/{job}"), days);
    }
    world.file("ci/logs/runner.log", 40);
    world.file("ci/logs/runner.log.1", 41);
    let [_, used, _] = ["ci/app:1", "ci/app:2", "ci/app:3"].map(|name| docker.import(name, &[], 0));
    let mount = format!("{}:/work", world.path("ci/jobs/mounted").display());
    project(
        &docker,
        &used,
        "ci-1",
        "com.docker.compose.project=ci-1",
        State::Exited,
        &[],
    );
    docker.run(&[
        "volume",
        "create",
        "--label",
        "com.docker.compose.project=ci-2",
        "ci-2",
    ]);
    docker.container(
        "other",
        &used,
        State::Exited,
        &["-v", &mount, "-v", "ci-2:/data"],
    );

    let recorder = Recorder::before_engine(&world, &docker);
    let flags = "--var root=ci --var free=1kB --at +8d";
    let mut trial = with_server(&world, &recorder, "[docker]", flags);
    mangle(&mut trial, &world, &recorder, flags, "/containers/json");
    trial.finish();
}

#[test]
fn github_runner() {
    let world = with_policy_of("github-runner");
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    for file in [
        "_work/old/a",
        "_work/last/a",
        "_work/_tool/node/20/a",
        "_work/_temp/step",
        "bin.1/a",
        "bin.2/a",
    ] {
        world.write(format!("r/a/{file}"), "x");
    }
    world.sh("ln -s bin.2 r/a/bin");
    world.age("r", 40);
    world.age("r/a/_work/last", 30);
    docker.run(&["network", "create", "--internal", "github_network_1"]);
    let recorder = Recorder::before_engine(&world, &docker);
    with_server(
        &world,
        &recorder,
        "[docker]",
        "--var root=r --var free=1kB --at +31d",
    )
    .finish();
}

#[test]
fn gitlab_runner() {
    let world = with_policy_of("gitlab-runner");
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    for project in ["old", "busy"] {
        world.write(format!("g/builds/r/0/{project}/.git"), "");
        world.write(format!("g/builds/r/0/{project}.tmp/gitlab_runner_env"), "x");
    }
    world.write("g/cache/old/cache.zip", "x");
    world.write("g/cache/new/cache.zip", "x");
    world.age("g", 40);
    world.sh("touch g/builds/r/0/busy.tmp/gitlab_runner_env g/cache/new/cache.zip");
    docker.run(&[
        "volume",
        "create",
        "--label",
        "com.gitlab.gitlab-runner.managed=true",
        "cache",
    ]);
    let recorder = Recorder::before_engine(&world, &docker);
    with_server(&world, &recorder, "[docker]", "--var root=g --var free=1kB").finish();
}

#[test]
fn sandbox_gc() {
    let world = with_policy_of("sandbox-gc");
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    world.sh(&format!("cp {REPOSITORY}/examples/sandbox-gc/skill-packs.sh .; mkdir -p ~/src ~/.sandy/sandboxes/live ~/.sandy/sandboxes/.live.lock"));
    let supervisor =
        world.process("echo $$ > ../home/.sandy/sandboxes/.live.lock/pid; echo; exec sleep 900");
    let managed = format!("{}.managed=1", world.tag);
    let import = |name| docker.import(&format!("{}-{name}", world.tag), &[&managed], 0);
    let [image, ..] = ["codex", "project-live", "project-gone"].map(import);
    docker.container("live", &image, State::Created, &[]);
    docker.run(&[
        "network",
        "create",
        "--internal",
        &format!("{}_net_{}", world.tag, supervisor.0.id()),
    ]);
    let recorder = Recorder::before_engine(&world, &docker);
    with_server(
        &world,
        &recorder,
        "[docker]",
        &format!("--var prefix={}", world.tag),
    )
    .finish();
}

#[cfg(feature = "registry")]
#[test]
fn ghcr() {
    let world = with_policy_of("ghcr");
    let Some(registry) = world.registry(&[]) else {
        return;
    };
    let shared = registry.image("", 50);
    registry.index("pr-1", &[&shared]);
    registry.tag(
        "pr-2",
        &registry.index("v1", &[&shared, &registry.image("pr-3", 40)]),
    );
    registry.referrer("pr-bill", &registry.image("pr-4", 30));
    let (recorder, url) = Recorder::before_registry(&registry);
    crate::registry::recipes::point_at(&world, "ghcr", &url);
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("keep_last = 3", "keep_last = 1"),
    );
    let flags = "--var package=lapse/app --var context=none";
    let mut trial = with_server(&world, &recorder, "[registries.ghcr]", flags);
    mangle(&mut trial, &world, &recorder, flags, "/tags/list");
    trial.finish();
}
