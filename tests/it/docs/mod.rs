//! The book and the README say what the binary does. `LAPSE_UPDATE_DOCS=1` writes their generated
//! parts anew.

mod guides;
mod reference;

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::{REPOSITORY, World, required_vars};

const UPDATE: &str = "LAPSE_UPDATE_DOCS";

fn book(path: &str) -> PathBuf {
    Path::new(REPOSITORY).join("book/src").join(path)
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The first group of each match.
fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|groups| groups[1].to_owned())
        .collect()
}

fn chapters() -> Vec<PathBuf> {
    found(r"\]\((.+)\)", &read(&book("SUMMARY.md")))
        .iter()
        .map(|path| book(path))
        .collect()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    chapters()
        .into_iter()
        .chain([Path::new(REPOSITORY).join("README.md")])
}

fn prose(page: &Path) -> String {
    Regex::new(r"(?ms)^ *```.*?^ *```")
        .unwrap()
        .replace_all(&read(page), "")
        .into_owned()
}

/// Checks a generated file, comparing only what `essence` keeps of it.
#[track_caller]
fn is_current(path: &str, fresh: &str, essence: impl Fn(&str) -> String) {
    // Output that differs only in its times and ids is left alone.
    let is_stale = || !book(path).exists() || essence(&read(&book(path))) != essence(fresh);
    if std::env::var_os(UPDATE).is_some() && is_stale() {
        // Other tests read the page meanwhile.
        let draft = book(path).with_extension("new");
        fs::write(&draft, fresh).unwrap();
        fs::rename(draft, book(path)).unwrap();
    }
    let (old, new) = (essence(&read(&book(path))), essence(fresh));
    let diff = similar::TextDiff::from_lines(&old, &new)
        .unified_diff()
        .to_string();
    assert!(
        old == new,
        "{path} is out of date; run this test with {UPDATE}=1\n{diff}"
    );
}

#[test]
fn every_policy_in_the_docs_is_valid() {
    let (world, mut checked) = (World::new(), 0);
    for page in pages() {
        for policy in found(r"(?ms)^```toml\n(.*?)^```", &read(&page)) {
            // An example's README may show just a rule to add to its policy.
            let is_excerpt = page.starts_with(book("recipes")) && !policy.contains("version = 1");
            world.write(
                "lapse.toml",
                if is_excerpt {
                    format!("version = 1\n{policy}")
                } else {
                    policy.clone()
                },
            );
            let output = world.lapse(&format!("validate {}", required_vars(&policy)));
            assert_eq!(
                output.code,
                Some(0),
                "in {}:\n{policy}{}",
                page.display(),
                output.stderr
            );
            if policy.contains("[[test]]") {
                world.lapse("test").exits(0);
            }
            checked += 1;
        }
    }
    assert!(checked >= 10, "only {checked} policies were found");
}

#[test]
fn links_resolve() {
    let anchor = |heading: &String| {
        heading
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for link in found(r"\]\(([^)\s]+)\)", &prose(&page))
            .iter()
            .filter(|link| !link.contains("://"))
        {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_heading = || {
                found(r"(?m)^#+ (.+)", &prose(&target))
                    .iter()
                    .any(|text| anchor(text) == fragment)
            };
            if !target.exists() || !(fragment.is_empty() || has_heading()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_chapter() {
    let readme = read(&Path::new(REPOSITORY).join("README.md"));
    for chapter in found(r"(?m)^- .*\]\((.+)\)", &read(&book("SUMMARY.md"))) {
        assert!(
            readme.contains(&format!("(book/src/{chapter})")),
            "the README lacks {chapter}"
        );
    }
}
