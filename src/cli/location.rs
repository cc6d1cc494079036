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
    match configurations().next() {
        Some(folder) => (folder, Found::Configuration),
        None => (HERE.into(), Found::Nowhere),
    }
}

/// The user's and the system's, where they have a policy.
fn configurations() -> impl Iterator<Item = PathBuf> {
    let at_home = || {
        Some(
            std::env::home_dir()
                .filter(|home| home.is_absolute())?
                .join(".config"),
        )
    };
    let users = variable("XDG_CONFIG_HOME").filter(|folder| folder.is_absolute());
    let folders = users.or_else(at_home).into_iter().chain(["/etc".into()]);
    folders
        .map(|folder| folder.join("lapse"))
        .filter(|folder| lapse::Policy::is_in(folder))
}

/// Every policy in the usual places, and any in `folder` or above it.
pub fn all(folder: &Path) -> Vec<PathBuf> {
    let folder = folder.canonicalize().unwrap_or(folder.into());
    let near = folder
        .ancestors()
        .chain([Path::new(".")])
        .map(|it| it.join(HERE));
    let near = near.filter(|it| it.symlink_metadata().is_ok());
    near.chain(variable("LAPSE_POLICY"))
        .chain(configurations())
        .collect()
}
