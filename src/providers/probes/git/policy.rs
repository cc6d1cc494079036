//! A policy as it was at a git ref, for `--against`.

use std::path::Path;

use super::Git;
use crate::model::Text;
use crate::policy::{MAX_POLICY_BYTES, Source, Sources};

/// The files of a policy as they are at a git ref. There are none if it did not exist then.
pub fn policy_at(sources: &Sources, reference: &str) -> Result<Vec<Source>, String> {
    let git = Git::new(sources.folder.clone(), Vec::new());
    let resolved = git.lines(&["rev-parse", "--verify", "--end-of-options", &format!("{reference}^{{tree}}")]);
    let tree = resolved
        .map_err(|error| error.to_string())
        .and_then(|lines| lines.first().map(Text::to_string).ok_or_else(String::new));
    let tree =
        tree.map_err(|why| format!("`{reference}` is neither a file nor a git ref in {} ({why})", sources.folder))?;
    let is_folder = sources.path == sources.folder.path();
    let belongs = |name: &String| {
        if is_folder { Sources::belongs(name) } else { sources.path.file_name() == Some(Path::new(name).as_os_str()) }
    };
    let mut room = MAX_POLICY_BYTES;
    let read = |name: String| {
        let bytes =
            git.output(&["cat-file", "blob", &format!("{tree}:./{name}")]).map_err(|error| error.to_string())?;
        room = room
            .checked_sub(bytes.len() as u64)
            .ok_or_else(|| format!("the policy at {reference} is larger than the limit of 1 MiB"))?;
        let text = String::from_utf8(bytes).map_err(|_| format!("{name} at {reference} is not UTF-8"))?;
        Ok(Source { name: format!("{reference}:{name}"), text })
    };
    let names = git.lines(&["ls-tree", "--name-only", "-z", &tree]).map_err(|error| error.to_string())?;
    names.iter().map(Text::to_string).filter(belongs).map(read).collect()
}
