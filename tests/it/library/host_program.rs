//! What the program around the library uses is in use, and what it asks for is no more than it said.

use std::fs::File;
use std::os::unix::net::UnixListener;
use std::process::Command;

use lapse::{Action, Builder, ErrorKind, Lapse, Policy, Selection, Target};

use crate::harness::World;

fn builder(world: &World, keys: &str) -> Builder {
    world.policy(&format!("[folders.jobs]\nretention = 'immediate'\n{keys}"));
    Lapse::builder(Policy::load(world.path("lapse.toml")).unwrap()).state(world.path("state"))
}

fn of_jobs(world: &World, names: &[&str], keys: &str) -> Lapse {
    for name in names {
        world.write(format!("jobs/{name}/data"), "");
    }
    builder(world, &format!("paths = 'jobs/*'\n{keys}"))
        .env([("DOCKER_HOST", "unix:///nonexistent")])
        .env([("PATH", "/usr/bin:/bin")])
        .build()
        .unwrap()
}

#[test]
fn its_open_files_sockets_locks_and_children_hold_their_folders() {
    let world = World::new();
    let lapse = of_jobs(&world, &["child", "idle", "lock", "open", "socket"], "");
    let _open = File::open(world.path("jobs/open/data")).unwrap();
    let _socket = UnixListener::bind(world.path("jobs/socket/s")).unwrap();
    let lock = File::open(world.path("jobs/lock")).unwrap();
    lock.lock().unwrap();
    let mut child = Command::new("sleep")
        .arg("600")
        .current_dir(world.path("jobs/child"))
        .spawn()
        .unwrap();

    let report = lapse.sweep(&Selection::all(), |_| {});
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(report.unwrap().is_complete());
    assert_eq!(world.left("jobs"), ["child", "lock", "open", "socket"]);
}

#[test]
fn the_report_of_an_earlier_plan_keeps_its_reasons_and_its_unknowns() {
    let world = World::new();
    let probe = "keep_if = [{ command = ['sh', '-c', 'case {name} in live) ;; murky) exit 7;; *) exit 1;; esac'] }]";
    let lapse = of_jobs(
        &world,
        &["dead", "live", "murky"],
        &probe.replace("{name}", "$LAPSE_NAME"),
    );
    let plan = lapse.plan(&Selection::all()).unwrap();
    let report = lapse.apply(&plan, |_| {}).unwrap();
    let told = |plan: &lapse::Plan| {
        plan.resources()
            .map(|it| (it.id(), it.action(), it.reason()))
            .collect::<Vec<_>>()
    };
    assert_eq!(told(report.plan()), told(&plan));
    assert_eq!(told(&plan)[2].1, Action::Unknown);
    assert!(!report.is_complete());
    assert_eq!(world.left("jobs"), ["live", "murky"]);
}

#[test]
fn an_empty_list_of_names_destroys_nothing() {
    let world = World::new();
    let lapse = of_jobs(&world, &["a"], "");
    let destroy = |target| {
        lapse.sweep(
            &Selection {
                target,
                ..Selection::all()
            },
            |_| {},
        )
    };
    for names in [vec![], vec!["".into()]] {
        assert_eq!(
            destroy(Target::Destroy(names)).unwrap_err().kind(),
            ErrorKind::Usage
        );
    }
    assert_eq!(world.left("jobs"), ["a"]);
    assert!(destroy(Target::DestroyAll).unwrap().is_complete() && world.left("jobs").is_empty());
}

#[test]
fn without_an_environment_there_is_no_home_folder() {
    let error = builder(&World::new(), "paths = '~/jobs/*'")
        .build()
        .err()
        .unwrap();
    assert!(error.to_string().contains("HOME is not set"), "{error}");
}
