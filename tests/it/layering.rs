//! The table of which module may use which, and the promises that rest on it.

use std::path::{Path, PathBuf};

use crate::harness::REPOSITORY;

const MAY_USE: [(&str, &[&str]); 9] = [
    ("model", &[]),
    ("policy", &["model"]),
    ("plan", &["model", "policy"]),
    ("render", &["model", "policy"]),
    ("state", &["model"]),
    ("providers", &["model", "policy", "state"]),
    ("observe", &["model", "policy", "plan", "providers"]),
    ("apply", &["model", "policy", "plan", "state", "providers", "observe"]),
    ("cli", &["model", "policy", "plan", "render", "state", "providers", "observe", "apply"]),
];

/// Each file below `src/folder`, with its code less its comments.
fn sources(folder: impl AsRef<Path>) -> Vec<(PathBuf, String)> {
    let entries = Path::new(REPOSITORY).join("src").join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let code = |path: &Path| {
        std::fs::read_to_string(path)
            .unwrap()
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    entries.flat_map(|path| if path.is_dir() { sources(path) } else { vec![(path.clone(), code(&path))] }).collect()
}

fn files_that_say(folder: &str, words: &[&str]) -> Vec<String> {
    let found = sources(folder).into_iter().filter(|(_, code)| words.iter().any(|word| code.contains(word)));
    found.map(|(path, _)| path.strip_prefix(REPOSITORY).unwrap().display().to_string()).collect()
}

#[test]
fn each_module_uses_only_what_the_table_allows() {
    let folders =
        Path::new(REPOSITORY).join("src").read_dir().unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(folders.count(), MAY_USE.len());
    for (module, allowed) in MAY_USE {
        for (path, code) in sources(module) {
            for rest in code.split("crate::").skip(1) {
                let used = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
                assert!(used == module || allowed.contains(&used), "{} uses crate::{used}", path.display());
            }
        }
    }
}

#[test]
fn the_planner_and_the_views_touch_no_disk_socket_or_clock() {
    for module in ["model", "plan", "render"] {
        let contact = [
            "std::fs",
            "std::net",
            "std::env",
            "std::process",
            "rustix",
            "::now()",
            "TimeZone::system",
            ".exists()",
            "println!",
        ];
        assert_eq!(files_that_say(module, &contact), [""; 0]);
    }
}

#[test]
fn there_is_one_way_to_delete() {
    assert_eq!(
        files_that_say("", &["remover.remove(", "engine.remove(", "records::remove(", "system::stop("]),
        ["src/apply/work.rs"]
    );
}

#[test]
fn bollard_and_tokio_stay_inside_the_docker_provider() {
    let outside = files_that_say("", &["bollard::", "tokio::"])
        .into_iter()
        .filter(|path| !path.starts_with("src/providers/docker/"));
    assert_eq!(outside.collect::<Vec<_>>(), [""; 0]);
}
