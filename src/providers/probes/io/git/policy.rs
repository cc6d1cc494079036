//! A policy as it was at a git ref, for `--against`.

use crate::os::System;
use std::path::Path;

use super::Git;
use crate::model::Text;
use crate::policy::{MAX_POLICY_BYTES, Source, Sources};

type GitFailure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum PolicyAtError {
    #[error("`{reference}` is neither a file nor a git ref in {folder} ({cause})")]
    NoSuchRef {
        reference: String,
        folder: Text,
        cause: GitFailure,
    },
    #[error("the policy at {reference} is larger than the limit of 1 MiB")]
    TooLarge { reference: String },
    #[error("{name} at {reference} is not UTF-8")]
    NotUtf8 { name: String, reference: String },
    #[error(transparent)]
    Git(GitFailure),
}

/// The files of a policy as they are at a git ref. There are none if it did not exist then.
pub fn policy_at(
    system: &System,
    sources: &Sources,
    reference: &str,
) -> Result<Vec<Source>, PolicyAtError> {
    let git = Git::new(system, sources.folder.clone(), Vec::new());
    let tree = tree_of(&git, reference).map_err(|cause| PolicyAtError::NoSuchRef {
        reference: reference.into(),
        folder: sources.folder.clone(),
        cause,
    })?;
    let names = git
        .lines(&["ls-tree", "--name-only", "-z", &tree])
        .map_err(|why| PolicyAtError::Git(why.into()))?;

    let mut files = Vec::new();
    let mut room = MAX_POLICY_BYTES;
    for name in names
        .iter()
        .map(Text::to_string)
        .filter(|name| belongs(sources, name))
    {
        let blob = format!("{tree}:./{name}");
        let bytes = git
            .output(&["cat-file", "blob", &blob])
            .map_err(|why| PolicyAtError::Git(why.into()))?;
        let size = bytes.len() as u64;
        if size > room {
            return Err(PolicyAtError::TooLarge {
                reference: reference.into(),
            });
        }
        room -= size;
        let Ok(text) = String::from_utf8(bytes) else {
            return Err(PolicyAtError::NotUtf8 {
                name,
                reference: reference.into(),
            });
        };
        files.push(Source {
            name: format!("{reference}:{name}"),
            text,
        });
    }
    Ok(files)
}

fn tree_of(git: &Git, reference: &str) -> Result<String, GitFailure> {
    let lines = git.lines(&[
        "rev-parse",
        "--verify",
        "--end-of-options",
        &format!("{reference}^{{tree}}"),
    ])?;
    let tree = lines.first().ok_or("git rev-parse printed nothing")?;
    Ok(tree.to_string())
}

/// Whether a file of this name, in the policy's folder, is a part of the policy.
fn belongs(sources: &Sources, name: &str) -> bool {
    let is_folder = sources.path == sources.folder.path();
    if is_folder {
        Sources::belongs(name)
    } else {
        sources.path.file_name() == Some(Path::new(name).as_os_str())
    }
}
