//! Keeps `--out` and `--metrics` from damaging a policy.

use super::stored::WriteError;
use crate::model::Text;
use crate::os::shares;
use std::path::{Path, PathBuf};

use super::Failure;
use super::stored::{file_to_replace, folder_of};
use crate::policy::Sources;

/// Refuses an output file that would overwrite a policy, or that the next run would read as a part
/// of `policy`.
pub fn check(path: &Path, policy: &Path) -> Result<(), Failure> {
    if is_a_policy(path, policy) {
        return Err(Failure::OverwritesPolicy { path: path.into() });
    }
    // A path that cannot be resolved cannot be written either, and the write reports that.
    let Some(target) = real_target(path) else {
        return Ok(());
    };
    let Ok(folder) = policy.canonicalize() else {
        return Ok(());
    };
    let is_in_folder = has_policy_name(&target) && target.parent() == Some(&folder);
    if !is_in_folder && !is_linked_from(&folder, &target) {
        return Ok(());
    }
    if target.exists() {
        Err(Failure::OverwritesPolicy { path: path.into() })
    } else {
        Err(Failure::AddsToPolicyFolder {
            path: path.into(),
            folder: policy.into(),
        })
    }
}

fn absolute(path: &Path) -> Text {
    Text::of_path(std::path::absolute(path).unwrap_or_else(|_| path.into()))
}

pub fn is_on_a_share(path: &Path) -> bool {
    shares::leads_to_one(&absolute(path))
}

/// Does work on an output file, which a mount that hangs cannot make last for ever.
pub fn beside<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, WriteError> {
    if !is_on_a_share(path) {
        return Ok(work());
    }
    shares::through(&absolute(path), |_| Ok(work())).map_err(|error| WriteError {
        path: path.into(),
        error,
    })
}

pub fn reach(path: &Path) -> Result<(), WriteError> {
    beside(path, || ())
}

/// Whether `path` leads to the policy in use, or to any `*.toml` file that exists.
fn is_a_policy(path: &Path, policy: &Path) -> bool {
    let Ok(real) = path.canonicalize() else {
        return false;
    };
    has_policy_name(path)
        || has_policy_name(&real)
        || policy.canonicalize().is_ok_and(|policy| policy == real)
}

/// Whether a `*.toml` entry of the policy folder leads to `target`.
fn is_linked_from(folder: &Path, target: &Path) -> bool {
    let Ok(entries) = folder.read_dir() else {
        return false;
    };
    let mut files = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| has_policy_name(path));
    files.any(|file| real_target(&file).as_deref() == Some(target))
}

fn has_policy_name(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| Sources::belongs(&name.to_string_lossy()))
}

/// The file that a write to `path` makes or replaces, with every link resolved.
fn real_target(path: &Path) -> Option<PathBuf> {
    let file = file_to_replace(path).ok()??;
    let folder = folder_of(&file).canonicalize().ok()?;
    Some(folder.join(file.file_name()?))
}
