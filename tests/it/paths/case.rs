//! Volumes that ignore letter case, as a Mac's do. exFAT stands in for them.

use crate::harness::{World, has};

const RULE: &str = "[folders.r]\npaths = 'v/jobs/*'\nretention = '7d'\n";

/// Old folders, each of which a pattern in another spelling is meant to keep, and `idle`.
fn fill(world: &World) {
    let files = [
        "Keep-1/x",
        "deep/sub/Secrets.DB",
        "Cafe\u{301}/x",
        "running/JOB.Lock",
        "named/x",
        "idle/x",
    ];
    for file in files {
        world.write(format!("v/jobs/{file}"), "x");
    }
    world.age("v/jobs", 30);
    world.policy(&format!(
        "guard.protect = ['*.db', 'v/JOBS/Named']\n{RULE}exclude = ['keep-*', 'caf\u{e9}']\n\
         keep_if = [{{ path = '{{path}}/*.lock' }}]"
    ));
}

fn on_exfat() -> Option<World> {
    let world = World::new();
    has("mkfs.exfat").then(|| world.sh("truncate -s 16M ../image; mkfs.exfat ../image"))?;
    world
        .mount(&["-t", "exfat-fuse", "-o", "loop", "../image"], "v")
        .then_some(world)
}

#[test]
fn patterns_that_keep_ignore_case_where_the_volume_does() {
    let Some(world) = on_exfat() else { return };
    fill(&world);
    assert_eq!(world.plan("", 0).deletions(), ["v/jobs/idle"]);
    world.lapse("snapshot --out host.json").exits(0);
    assert_eq!(
        world.plan("--snapshot host.json", 0).deletions(),
        ["v/jobs/idle"]
    );
    world.apply(0);
    assert_eq!(world.left("v/jobs").len(), 5);
}

#[test]
fn a_pattern_that_deletes_never_ignores_case() {
    let Some(world) = on_exfat() else { return };
    world.folder("v/jobs/Job-1", 30);
    world.folder("v/jobs/job-2", 30);
    world.policy(&RULE.replace('*', "job-*"));
    assert_eq!(world.plan("", 0).deletions(), ["v/jobs/job-2"]);
}

#[test]
#[cfg(target_os = "linux")]
fn case_matters_where_the_volume_says_so() {
    let world = World::new();
    fill(&world);
    assert_eq!(world.plan("", 0).deletions().len(), 6);
}
