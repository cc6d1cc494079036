//! Finding the policy when `--policy` does not name it.

use std::path::{Path, PathBuf};

use crate::os::home;
use crate::policy::Sources;

pub const HERE: &str = "lapse.toml";

/// Where the policy was found, in the order that lapse looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Found {
    Given,
    Here,
    Environment,
    /// In the user's configuration folder, or in the system's.
    Configuration,
    #[default]
    Nowhere,
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn has_a_policy(folder: &Path) -> bool {
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| Sources::belongs(&entry.file_name().to_string_lossy()))
}

pub fn find(given: Option<&Path>) -> (PathBuf, Found) {
    if let Some(given) = given {
        return (given.into(), Found::Given);
    }
    if Path::new(HERE).symlink_metadata().is_ok() {
        return (HERE.into(), Found::Here);
    }
    if let Some(named) = variable("LAPSE_POLICY") {
        return (named, Found::Environment);
    }
    let users = variable("XDG_CONFIG_HOME")
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(home()?.join(".config")));
    let mut folders = users
        .into_iter()
        .chain(["/etc".into()])
        .map(|folder| folder.join("lapse"));
    match folders.find(|folder| has_a_policy(folder)) {
        Some(folder) => (folder, Found::Configuration),
        None => (HERE.into(), Found::Nowhere),
    }
}
