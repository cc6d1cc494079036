//! The service and its timer.

use std::fs;

use super::*;

fn service(world: &World) -> String {
    moved_into(world, "systemd/lapse.service")
}

/// A unit, with its paths moved into the world.
fn moved_into(world: &World, unit: &str) -> String {
    let unit = fs::read_to_string(example(unit)).unwrap();
    unit.replace("/usr/local/bin/lapse", LAPSE)
        .replace("/etc/lapse", world.root.to_str().unwrap())
        .replace("/var/lib/lapse", world.top.join("state").to_str().unwrap())
}

#[test]
fn the_systemd_units_verify_without_a_remark() {
    let world = World::new();
    if has("systemd-analyze") {
        let timer = world.write(
            "lapse.timer",
            fs::read(example("systemd/lapse.timer")).unwrap(),
        );
        let units = [world.write("lapse.service", service(&world)), timer];
        let remarks = Output::of(Command::new("systemd-analyze").arg("verify").args(units))
            .exits(0)
            .stderr;
        assert!(!remarks.contains("lapse."), "{remarks}");
    }
}

#[test]
fn the_services_command_cleans_and_no_setting_narrows_its_view() {
    let world = World::new();
    world.folder("jobs/old", 40);
    world.policy("[folders.jobs]\npaths = 'jobs/*'\nretention = '30d'");
    let unit = service(&world);
    world.sh(unit
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart="))
        .unwrap());
    assert_eq!(world.left("jobs"), [""; 0]);
    assert!(world.top.join("state/lapse.prom").exists());
    for setting in [
        "Protect",
        "Private",
        "ProcSubset",
        "DynamicUser",
        "Capability",
        "Inaccessible",
        "ReadOnly",
        "Root",
    ] {
        assert!(
            !unit.lines().any(|line| line.starts_with(setting)),
            "{setting}"
        );
    }
}

#[test]
fn the_watch_unit_verifies_and_its_command_sweeps_until_it_is_stopped() {
    let world = World::new();
    world.folder("jobs/old", 40);
    world.policy("[folders.jobs]\npaths = 'jobs/*'\nretention = '30d'");
    let unit = moved_into(&world, "systemd/lapse-watch.service");
    let command = unit
        .lines()
        .find_map(|line| line.strip_prefix("ExecStart="))
        .unwrap();
    let mut watch = Running(
        world
            .command(command.split(' ').skip(1))
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_for("a sweep", || world.top.join("state/lapse.prom").exists());
    watch.signal(rustix::process::Signal::TERM);
    assert_eq!((watch.finish(), world.left("jobs").len()), (Some(0), 0));
    if has("systemd-analyze") {
        let path = world.write("lapse-watch.service", unit);
        let remarks = Output::of(Command::new("systemd-analyze").arg("verify").arg(path))
            .exits(0)
            .stderr;
        assert!(!remarks.contains("lapse-watch"), "{remarks}");
    }
}
