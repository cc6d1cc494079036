//! Hosts that break a promise too rarely for the default number of cases to come across them.

use super::deleted;
use super::host::Host;
use super::sketch::{Container, Folder, Image, PROBE, RULES, Record, Sketch, Thing};
use crate::model::Text;
use crate::plan::Selection;
use crate::providers::{Question, docker, files};

fn aged(days: u32) -> Thing {
    Thing {
        hours: 24 * days,
        ..Thing::default()
    }
}

/// Containers of 3 kB each, from `c0`, the oldest, and a disk that is 3 kB short of 20% free.
fn sketch(containers: u32, policy: &str) -> Sketch {
    Sketch {
        policy: format!("[containers.c]\nall = true\n{policy}"),
        containers: (0..containers)
            .map(|number| Container {
                it: aged(5 - number),
                ..Container::default()
            })
            .collect(),
        free_kb: 17,
        ..Sketch::default()
    }
}

fn taken(sketch: &Sketch, only: &[&str], fails: fn(&Question) -> bool) -> Vec<String> {
    let selection = Selection {
        only: only.iter().map(ToString::to_string).collect(),
        ..Selection::default()
    };
    deleted(&Host::new(sketch).plan_with(&selection, fails))
        .iter()
        .map(Text::to_string)
        .collect()
}

#[test]
fn free_space_takes_nothing_in_the_stead_of_an_owned_folder_that_could_not_be_seen() {
    for terms in ["retention = '7d'", "min_free = '20%'"] {
        let mut host = sketch(
            2,
            &format!("min_free = '20%'\n[records.r]\n{}\n{terms}", RULES[6].1),
        );
        host.folders = vec![Folder {
            kb: 4,
            ..Folder::default()
        }];
        host.records = vec![Record {
            hours: 24 * 9,
            folder: 0,
        }];
        assert_eq!(taken(&host, &[], |_| false), ["/w/f/ours-f0", "r0"]);
        let fails =
            |question: &Question| matches!(question, Question::Files(files::Question::Owned(_)));
        assert_eq!(taken(&host, &[], fails), [""; 0], "{terms}");
    }
}

#[test]
fn free_space_takes_nothing_in_the_stead_of_what_may_be_on_its_disk() {
    let mut host = sketch(
        1,
        "min_free = '20%'\n[folders.f]\npaths = '/w/f/ours-*'\nmin_free = '20%'",
    );
    host.folders = vec![Folder {
        it: aged(1),
        kb: 4,
        ..Folder::default()
    }];
    assert_eq!(taken(&host, &[], |_| false), ["ours-c0"]);
    let fails = |question: &Question| {
        matches!(question, Question::Docker(docker::Question::EngineSpace(_)))
    };
    assert_eq!(taken(&host, &[], fails), [""; 0]);
}

#[test]
fn what_an_unselected_rule_was_never_asked_about_is_in_doubt() {
    let mut host = sketch(
        2,
        &format!("max_count = 1\n{PROBE}\n[networks.n]\nall = true\nmax_count = 1"),
    );
    host.networks = vec![aged(9), aged(8)];
    host.containers[0].it.live = true;
    host.containers[1].network = Some(0);
    assert_eq!(taken(&host, &[], |_| false), ["ours-c1", "ours-n0"]);
    assert_eq!(taken(&host, &["networks"], |_| false), [""; 0]);
}

#[test]
fn a_size_ceiling_takes_no_tag_of_an_image_that_stays() {
    let mut host = sketch(
        1,
        "max_count = 5\n[images.i]\nall = true\nsince = 'created'\nmax_size = '1kB'",
    );
    host.images = vec![Image {
        tags: vec![aged(1); 2],
        parent: None,
    }];
    assert_eq!(taken(&host, &[], |_| false), [""; 0]);
}

#[test]
fn an_image_that_a_size_ceiling_could_not_ask_about_is_unknown() {
    let mut host = sketch(
        0,
        &format!(
            "max_count = 5\n[images.i]\nall = true\nsince = 'created'\nmax_size = '1kB'\n{PROBE}"
        ),
    );
    host.images = vec![Image {
        tags: vec![aged(1)],
        parent: None,
    }];
    let plan = Host::new(&host).plan_with(&Selection::default(), |question| {
        question.effects().runs_a_command
    });
    assert_eq!(plan.summary().unknown, 1);
}

#[test]
fn a_ceiling_takes_nothing_in_the_stead_of_a_folder_that_may_go_with_its_owner() {
    let folder = |days| Folder {
        it: aged(days),
        kb: 2,
        ..Folder::default()
    };
    let rules = format!(
        "[folders.f]\n{}\nmax_count = 1\n[records.r]\n{}\nretention = '7d'",
        RULES[0].1, RULES[6].1
    );
    let host = Sketch {
        policy: rules,
        folders: vec![folder(2), folder(1)],
        records: vec![Record {
            hours: 24 * 9,
            folder: 1,
        }],
        ..Sketch::default()
    };
    assert_eq!(taken(&host, &[], |_| false), ["/w/f/ours-f1", "r0"]);
    let fails =
        |question: &Question| matches!(question, Question::Files(files::Question::Owned(_)));
    assert_eq!(taken(&host, &[], fails), [""; 0]);
}

#[test]
fn free_space_does_not_count_what_is_moved_out_of_a_folder_to_the_trash() {
    let logs = format!(
        "[logs.l]\n{}\nretention = '5d'\nquarantine = '7d'",
        RULES[1].1
    );
    let folders = format!("[folders.f]\n{}\nretention = '5d'", RULES[0].1);
    let mut host = sketch(1, &format!("min_free = '20%'\n{logs}\n{folders}"));
    host.folders = vec![Folder {
        it: aged(9),
        kb: 3,
        log: Some((aged(9), false)),
        ..Folder::default()
    }];
    assert!(taken(&host, &[], |_| false).contains(&"ours-c0".to_owned()));
}

#[test]
fn free_space_takes_nothing_in_the_stead_of_a_size_ceiling_that_could_not_see_all_it_counts() {
    let records = format!("[records.r]\n{}\nmax_size = '7kB'", RULES[6].1);
    let mut host = sketch(1, &format!("min_free = '20%'\n{records}"));
    host.folders = [6, 2]
        .map(|kb| Folder {
            kb,
            ..Folder::default()
        })
        .into();
    host.records = vec![
        Record {
            hours: 48,
            folder: 0,
        },
        Record {
            hours: 24,
            folder: 1,
        },
    ];
    assert_eq!(taken(&host, &[], |_| false), ["/w/f/ours-f0", "r0"]);
    let fails = |question: &Question| matches!(question, Question::Files(files::Question::Owned(asked)) if asked.path.ends_with(b"f1"));
    assert_eq!(taken(&host, &[], fails), [""; 0]);
}

#[test]
fn a_size_ceiling_asks_about_the_other_tag_before_it_takes_one() {
    let images = "[images.i]\nall = true\nsince = 'created'\nmax_size = '1kB'";
    let mut host = sketch(1, &format!("max_count = 5\n{images}\n{PROBE}"));
    let live = Thing {
        live: true,
        ..aged(1)
    };
    host.images = vec![Image {
        tags: vec![live, aged(1)],
        parent: None,
    }];
    assert_eq!(taken(&host, &[], |_| false), [""; 0]);
}

#[test]
fn free_space_takes_nothing_in_the_stead_of_a_log_that_may_be_on_its_disk() {
    let folders = format!("[folders.f]\n{}\nretention = '9d'", RULES[0].1);
    let logs = format!("[logs.l]\n{}\nmin_free = '20%'", RULES[1].1);
    let mut host = sketch(2, &format!("min_free = '20%'\n{folders}\n{logs}"));
    host.free_kb = 16;
    host.folders = vec![Folder {
        it: aged(1),
        kb: 2,
        log: Some((aged(7), false)),
        ..Folder::default()
    }];
    assert_eq!(
        taken(&host, &[], |_| false),
        ["/w/f/ours-f0/ours-l0.log", "ours-c0"]
    );
    let fails =
        |question: &Question| matches!(question, Question::Files(files::Question::Space(_)));
    assert_eq!(taken(&host, &[], fails), [""; 0]);
}
