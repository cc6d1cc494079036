//! Finding the policy when `--policy` does not name it.

use std::path::{Path, PathBuf};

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
        .or_else(|| {
            Some(
                std::env::home_dir()
                    .filter(|home| home.is_absolute())?
                    .join(".config"),
            )
        });
    let mut folders = users
        .into_iter()
        .chain(["/etc".into()])
        .map(|folder| folder.join("lapse"));
    match folders.find(|folder| lapse::Policy::is_in(folder)) {
        Some(folder) => (folder, Found::Configuration),
        None => (HERE.into(), Found::Nowhere),
    }
}
