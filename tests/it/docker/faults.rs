//! An engine that fails, stalls or goes away, and kill -9. Each time what is kept is unharmed, the
//! exit code tells the truth, and the next apply finishes the job.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use regex::Regex;

use super::{NOTHING, WHOLE, everything, parts, rule, stack, status};
use crate::harness::*;

const FAULTS: [Fault; 4] = [Fault::Error, Fault::Cut, Fault::Stall, Fault::StallBody];

/// The stack `old` is due. The stack `kept` is stopped, so that only lapse's own care keeps its
/// network and folder.
struct Scene<'w> {
    world: &'w World,
    proxy: Proxy,
    docker: Docker<'w>,
}

impl<'w> Scene<'w> {
    fn new(world: &'w World) -> Option<Self> {
        let docker = world.docker()?;
        for name in ["old", "kept"] {
            stack(world, &docker, name, State::Created);
        }
        let scene = Self {
            world,
            proxy: Proxy::start(world, &docker),
            docker,
        };
        scene.policy(None);
        Some(scene)
    }

    fn policy(&self, fault: Option<Fault>) {
        self.world.policy(&format!(
            "{}{}",
            patience(fault),
            everything("exclude = 'TAG-kept'")
        ));
    }

    /// Runs lapse, which must exit 3 and name the cause, with `fault` on the requests that `is_hit`
    /// picks.
    #[track_caller]
    fn suffer(
        &self,
        args: &str,
        fault: Fault,
        is_hit: impl FnMut(&str) -> bool + Send + 'static,
    ) -> Plan {
        self.policy(Some(fault));
        suffer(self.world, &self.proxy, args, fault, is_hit)
    }

    /// What remains of `old`, once it is checked that `kept` is whole.
    #[track_caller]
    fn remains(&self) -> Vec<&'static str> {
        assert_eq!(parts(self.world, &self.docker, "kept"), WHOLE);
        parts(self.world, &self.docker, "old")
    }

    #[track_caller]
    fn expect_the_next_apply_to_finish(&self) {
        self.proxy.inject(|_| None);
        self.policy(None);
        self.world.apply(0);
        assert_eq!(self.remains(), NOTHING);
        assert_eq!(self.world.left("work"), ["kept"]);
    }
}

/// Only a stall needs a time-out that is soon over.
fn patience(fault: Option<Fault>) -> String {
    format!(
        "[docker]\ntimeout = '{}'\n",
        if matches!(fault, Some(Fault::Stall | Fault::StallBody)) {
            "1s"
        } else {
            "5min"
        }
    )
}

/// Injects `fault` into the requests that `is_hit` picks, and counts them.
fn inject(
    proxy: &Proxy,
    fault: Fault,
    mut is_hit: impl FnMut(&str) -> bool + Send + 'static,
) -> Arc<AtomicUsize> {
    let hits = Arc::new(AtomicUsize::new(0));
    let counter = hits.clone();
    proxy.inject(move |request| is_hit(request).then(|| (counter.fetch_add(1, SeqCst), fault).1));
    hits
}

#[track_caller]
fn suffer(
    world: &World,
    proxy: &Proxy,
    args: &str,
    fault: Fault,
    is_hit: impl FnMut(&str) -> bool + Send + 'static,
) -> Plan {
    let (hits, mut plan) = (inject(proxy, fault, is_hit), None);
    // On a busy machine a short time-out can strike before the fault does.
    wait_for("the fault to be reached", || {
        plan = Some(world.document(args, 3));
        hits.load(SeqCst) > 0
    });
    let plan = plan.unwrap();
    let cause = match fault {
        Fault::Error => "injected",
        Fault::Refusal(_, message, _) => message,
        Fault::Cut => "connection",
        Fault::Stall | Fault::StallBody => "timed out",
        Fault::Reply(_) | Fault::Delay(_) => unreachable!("that is no failure"),
    };
    assert!(
        plan.json.to_string().to_lowercase().contains(cause),
        "{fault:?}: {:#}",
        plan.json
    );
    plan
}

fn matching(pattern: &str) -> impl FnMut(&str) -> bool + Send + use<> {
    let pattern = Regex::new(pattern).unwrap();
    move |request| pattern.is_match(request)
}

/// Picks every request from the one that would be deletion number `first`, counted from 0.
fn from_deletion(first: usize) -> impl FnMut(&str) -> bool + Send {
    let mut deletions = 0;
    move |request| {
        deletions += usize::from(request.starts_with("DELETE"));
        deletions > first
    }
}

#[test]
fn without_a_reading_of_the_containers_nothing_is_deleted() {
    let world = World::new();
    let Some(scene) = Scene::new(&world) else {
        return;
    };
    let kept = scene.docker.run(&[
        "container",
        "inspect",
        "--format",
        "{{.Id}}",
        &format!("{}-kept", world.tag),
    ]);
    for request in [
        "/_ping",
        "/containers/json",
        &format!("/containers/{kept}/json"),
    ] {
        for fault in FAULTS {
            let plan = scene.suffer("apply --yes", fault, matching(request));
            assert_eq!(
                plan.says("work/kept", "unknown unreadable").deletions(),
                NOTHING,
                "{fault:?} at {request}"
            );
        }
    }
    assert_eq!(scene.remains(), WHOLE);
    scene.expect_the_next_apply_to_finish();
}

#[test]
fn a_kind_that_cannot_be_read_is_unknown_and_never_taken_for_empty() {
    let world = World::new();
    let Some(scene) = Scene::new(&world) else {
        return;
    };
    for (request, kind) in [
        ("/networks", "network"),
        ("/volumes", "volume"),
        ("/images/json", "image"),
        ("/images/sha256", "image"),
    ] {
        for fault in FAULTS {
            let plan = scene.suffer("plan", fault, matching(request));
            let any = |kind: &str, action: &str| {
                plan.resources()
                    .iter()
                    .any(|resource| resource["kind"] == kind && resource["action"] == action)
            };
            assert!(
                any("source", "unknown") && !any(kind, "delete"),
                "{fault:?} at {request}: {:#}",
                plan.json
            );
            assert!(
                plan.deletions().iter().all(|name| !name.contains("kept")),
                "{:#}",
                plan.json
            );
        }
    }
    scene.suffer("apply --yes", Fault::Error, matching("/networks"));
    assert_eq!(scene.remains(), ["network"]);
    scene.expect_the_next_apply_to_finish();
}

#[test]
fn the_state_is_not_blamed_for_what_the_engine_did_not_tell() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let proxy = Proxy::start(&world, &docker);
    world.policy(&rule("image", ""));
    let plan = suffer(
        &world,
        &proxy,
        "apply --yes",
        Fault::Error,
        matching("/images/json"),
    );
    let warnings = plan.json["warnings"].as_array().unwrap();
    let unsaved = warnings.iter().filter(|it| it["code"] == "state-not-saved");
    assert_eq!(
        Vec::from_iter(unsaved.map(|it| &it["help"])),
        ["apply again once the engine answers"]
    );
}

/// The messages are those of Docker 20.10 and 28 while other clients remove images.
#[test]
fn a_read_that_another_clients_removal_spoils_is_made_again() {
    for (request, status, message) in [
        (
            "^GET .*/images/.+/json",
            500,
            "consistency error: data changed during operation, retry",
        ),
        (
            "^GET .*/(images|containers|networks|volumes)",
            500,
            "failed to retrieve image list: layer sha256:3f2a was not found (corruption?)",
        ),
        (
            "^GET .*/images/json",
            404,
            "NotFound: content digest sha256:3f2a: not found",
        ),
    ] {
        let world = World::new();
        let Some(scene) = Scene::new(&world) else {
            return;
        };
        let (mut is_hit, mut tries) = (matching(request), BTreeMap::<String, u32>::new());
        let every_other = move |request: &str| {
            let tries = tries.entry(request.into()).or_default();
            *tries += 1;
            is_hit(request) && !tries.is_multiple_of(2)
        };
        let fault = Fault::Refusal(status, message, Duration::ZERO);
        let hits = inject(&scene.proxy, fault, every_other);
        world.apply(0);
        assert!(hits.load(SeqCst) > 0);
        assert_eq!(scene.remains(), NOTHING, "{message}");
    }
}

#[test]
fn an_engine_that_is_slow_to_fail_is_asked_once_and_its_words_are_shown() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let proxy = Proxy::start(&world, &docker);
    world.policy(&format!(
        "[docker]\ntimeout = '12s'\n{}",
        rule("network", "")
    ));
    let fault = Fault::Refusal(500, "out of order", Duration::from_secs(3));
    let hits = inject(&proxy, fault, matching("/networks"));
    world.lapse("plan").exits(3).says("out of order");
    assert_eq!(hits.load(SeqCst), 1);
}

#[test]
fn a_failed_deletion_skips_what_waited_for_it_and_nothing_else() {
    let world = World::new();
    let Some(scene) = Scene::new(&world) else {
        return;
    };
    for (request, remains) in [
        ("^DELETE .*/containers/", &WHOLE[..]),
        ("^DELETE .*/(networks|volumes|images)/", &WHOLE[1..4]),
    ] {
        // A stalled body follows the status 200, by which the engine says that the object is gone.
        for fault in [Fault::Error, Fault::Cut, Fault::Stall] {
            let plan = scene.suffer("apply --yes", fault, matching(request));
            assert!(
                plan.resources()
                    .iter()
                    .any(|resource| resource["outcome"] != "deleted"
                        && resource["action"] == "delete")
            );
            assert_eq!(scene.remains(), remains, "{fault:?} at {request}");
        }
    }
    scene.expect_the_next_apply_to_finish();
}

#[test]
fn an_engine_that_breaks_midway_is_never_reported_to_have_deleted_more_than_it_did() {
    let world = World::new();
    let Some(scene) = Scene::new(&world) else {
        return;
    };
    for fault in [Fault::Error, Fault::Cut, Fault::Stall] {
        let plan = scene.suffer("apply --yes", fault, from_deletion(1));
        let remains = scene.remains();
        let mut deleted = plan
            .resources()
            .iter()
            .filter(|resource| resource["outcome"] == "deleted");
        assert!(
            deleted.all(|resource| !remains.contains(&resource["kind"].as_str().unwrap())),
            "{:#}",
            plan.json
        );
        assert!(!remains.contains(&"container") && !remains.is_empty());
    }
    scene.expect_the_next_apply_to_finish();
}

/// Starts an apply, and returns once the engine has stalled at its deletion number `deletion`.
fn stalled_apply(scene: &Scene, deletion: usize) -> Running {
    let hits = inject(&scene.proxy, Fault::Stall, from_deletion(deletion));
    let apply = scene
        .world
        .command(["apply", "--yes"])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
    let apply = Running(apply.unwrap());
    wait_for("the stall", || hits.load(SeqCst) > 0);
    apply
}

#[test]
fn an_engine_that_goes_away_midway_leaves_the_rest_for_the_next_apply() {
    let world = World::new();
    let Some(mut scene) = Scene::new(&world) else {
        return;
    };
    let mut apply = stalled_apply(&scene, 1);
    drop(scene.proxy);
    assert_eq!(apply.finish(), Some(3));
    world.apply(3).says("proxy.sock");

    scene.proxy = Proxy::start(&world, &scene.docker);
    assert!(scene.remains().starts_with(&WHOLE[1..4]));
    scene.expect_the_next_apply_to_finish();
}

#[test]
fn kill_9_at_each_deletion_harms_nothing_kept_and_the_next_apply_finishes() {
    let world = World::new();
    let Some(scene) = Scene::new(&world) else {
        return;
    };
    let objects = || {
        scene
            .remains()
            .iter()
            .filter(|kind| **kind != "folder")
            .count()
    };
    // Each apply but the first gets one deletion further.
    for (deletion, left) in [(0, 4), (1, 3), (1, 2), (1, 1)] {
        let mut apply = stalled_apply(&scene, deletion);
        wait_for("the deletion that got through", || objects() == left);
        apply.signal(rustix::process::Signal::KILL);
        assert_eq!(apply.finish(), None);
    }
    scene.expect_the_next_apply_to_finish();
}

#[test]
fn a_container_that_cannot_be_probed_or_stopped_runs_on() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let container = docker.container("c", &docker.image("i"), State::Running, &[]);
    let proxy = Proxy::start(&world, &docker);
    let policy = |fault, timeout: &str| {
        let keys = format!(
            "include_running = true\ndrain = '1s'\nkeep_if = [{{ exec = ['false'], timeout = '{timeout}' }}]"
        );
        world.policy(&(patience(fault) + &rule("container", &keys)));
    };
    for request in ["/exec ", "/exec/.*/start", "/exec/.*/json", "/stop"] {
        for (fault, timeout) in [
            (Fault::Error, "50s"),
            (Fault::Cut, "50s"),
            (Fault::Stall, "2s"),
        ] {
            policy(Some(fault), timeout);
            suffer(&world, &proxy, "apply --yes", fault, matching(request));
            assert_eq!(
                status(&docker, &container),
                "running",
                "{fault:?} at {request}"
            );
        }
    }
    proxy.inject(|_| None);
    policy(None, "50s");
    world.apply(0);
    assert_eq!(docker.left("container"), NOTHING);
}

#[test]
fn paths_wait_for_an_engine_whose_binds_were_never_seen() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let proxy = Proxy::start(&world, &docker);
    proxy.inject(|_| Some(Fault::Error));
    world.folder("work/old", 30);
    world.policy("[folders.work]\npaths = 'work/*'\nretention = '7d'");
    world.apply(3).says("injected").says("--without-docker");
    assert_eq!(world.left("work"), ["old"]);
    world.lapse("apply --yes --without-docker").exits(0);
    assert_eq!(world.left("work"), NOTHING);
}

#[test]
fn an_image_whose_history_is_null_can_be_read() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let container = docker.container("base", &docker.image("base"), State::Created, &[]);
    let file = world.write("more", "a second layer");
    docker.run(&["cp", file.to_str().unwrap(), &format!("{container}:/")]);
    docker.run(&["commit", &container, &format!("{}/top", world.tag)]);
    world.policy("[images.all]\nnames = 'TAG/top'\nretention = 'immediate'");
    let proxy = Proxy::start(&world, &docker);
    let hits = inject(&proxy, Fault::Reply("null"), |request| {
        request.contains("/history")
    });
    assert_eq!(world.plan("", 0).deletions().len(), 1);
    assert!(hits.load(SeqCst) > 0);
}
