//! Volumes that ignore letter case, as a Mac's do. exFAT stands in for them.

use crate::harness::{World, days_ago, has};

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

#[test]
fn a_folder_is_kept_by_a_record_a_link_a_rule_or_a_marker_in_another_spelling() {
    let Some(world) = on_exfat() else { return };
    for file in [
        "Owned/x",
        "Linked/x",
        "Off/x",
        "Marked/.LAPSE-KEEP",
        "Busy/x",
        "Idle/x",
    ] {
        world.write(format!("v/Jobs/{file}"), "x");
    }
    world.age("v/Jobs", 30);
    world.sh("mkdir links; ln -s ../v/jobs/linked links/current");
    let _shell = world.process("cd v/Jobs/Busy; echo; exec sleep 600");
    world.write(
        "s.json",
        format!(r#"{{"a": {{"at": "{}", "dir": "owned"}}}}"#, days_ago(0)),
    );
    world.policy(&format!(
        "{RULE}keep_if = [{{ linked_from = 'links/*' }}]\n\
         [folders.off]\npaths = 'v/JOBS/of*'\nretention = 'off'\n\
         [records.s]\nfiles = 's.json'\nselect = '{{key}}'\nsince = '{{field.at}}'\nretention = '7d'\n\
         owns = [{{ folder = '{{field.dir}}', within = 'v/jobs' }}]"
    ));
    assert_eq!(world.plan("", 0).deletions(), ["v/Jobs/Idle"]);
}
