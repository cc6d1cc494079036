//! Commits that no remote has, although it has their changes: a forge has squashed or rebased them.
//!
//! Two commits make the same change if they add and remove the same lines, among the same neighbours. Git's own
//! patch ids would do, but for ignoring white space, which has a meaning in some languages.

use super::{Git, GitError};
use crate::model::{HashMap, HashSet, Text, digest};

/// A branch that changes more files than this counts as not merged.
const MOST_FILES: usize = 2000;
/// With these, a diff runs nothing that the repository configures, and is the same under any settings.
const PLAIN_DIFF: &str = "--patch --unified=3 --inter-hunk-context=0 --full-index --no-renames --no-color \
    --no-ext-diff --no-textconv --no-relative --no-prefix --submodule=short --ignore-submodules=none";

/// Each commit with its parents.
pub type Commits = HashMap<String, Vec<String>>;

/// How many of the `local` commits are left without those that were merged. `remotes` has the arguments that name
/// the saved branches.
pub fn unmerged(git: &Git, local: &Commits, remotes: &[String]) -> Result<usize, GitError> {
    let parents: HashSet<&String> = local.values().flatten().collect();
    let mut tips = Vec::from_iter(local.keys().filter(|id| !parents.contains(id)));
    tips.sort();
    let mut merged = HashSet::default();
    for tip in tips {
        let (mut branch, mut bases, mut open) = (HashSet::default(), Vec::new(), vec![tip]);
        while let Some(id) = open.pop() {
            match local.get(id) {
                Some(parents) if branch.insert(id) => open.extend(parents),
                Some(_) => {}
                None => bases.push(id),
            }
        }
        // One branch that is not merged keeps the repository, so the rest need not be asked about.
        if !is_merged(git, tip, &branch, &bases, remotes)? {
            break;
        }
        merged.extend(branch);
    }
    Ok(local.len() - merged.len())
}

/// `bases` are the saved commits that the branch starts from, or has merged.
fn is_merged(
    git: &Git,
    tip: &str,
    branch: &HashSet<&String>,
    bases: &[&String],
    remotes: &[String],
) -> Result<bool, GitError> {
    if bases.is_empty() {
        return Ok(false);
    }
    // A partial clone may lack what a diff needs.
    let output = |words: &[&str]| {
        git.run(words)
            .map(|it| Some(it.stdout).filter(|_| it.code == 0))
    };
    let changes = |command: &[&str]| {
        let words = Vec::from_iter(
            [command[0]]
                .into_iter()
                .chain(PLAIN_DIFF.split_whitespace())
                .chain(command[1..].iter().copied()),
        );
        Ok::<_, GitError>(output(&words)?.map_or(Vec::new(), |patches| changes_in(&patches)))
    };
    let log = [
        "log",
        "--no-merges",
        "--no-notes",
        "--no-follow",
        "--full-history",
        "--format=%x00",
    ];
    let not_bases = Vec::from_iter(bases.iter().map(|id| format!("^{id}")));
    let own = Vec::from_iter(
        [tip]
            .into_iter()
            .chain(not_bases.iter().map(String::as_str)),
    );
    let names = ["log", "--name-only", "--no-renames", "-z", "--format="];
    let Some(files) = output(&[&names[..], &own, &["--"]].concat())? else {
        return Ok(false);
    };
    let files: HashSet<Text> = super::split(&files, 0).into_iter().collect();
    let files: Option<Vec<String>> = files
        .iter()
        .map(|it| Some(format!(":(top,literal){}", it.utf8()?)))
        .collect();
    let Some(files) = files.filter(|it| (1..=MOST_FILES).contains(&it.len())) else {
        return Ok(false);
    };
    let not_tip = format!("^{tip}");
    let saved = remotes
        .iter()
        .map(String::as_str)
        .chain([&not_tip[..], "--"]);
    let saved = Vec::from_iter(
        log.into_iter()
            .chain(saved)
            .chain(files.iter().map(String::as_str)),
    );
    let saved: HashSet<String> = changes(&saved)?.into_iter().collect();
    if saved.is_empty() {
        return Ok(false);
    }

    for base in bases.iter().collect::<HashSet<_>>() {
        if changes(&["diff", base, tip, "--"])?
            .iter()
            .any(|it| saved.contains(it))
        {
            return Ok(true);
        }
    }
    let each = changes(&[&log[..], &own, &["--"]].concat())?;
    Ok(each.len() == branch.len() && each.iter().all(|it| saved.contains(it)))
}

/// A digest of each patch that is not empty. A line with just a NUL comes between two patches.
fn changes_in(patches: &[u8]) -> Vec<String> {
    let lines = Vec::from_iter(patches.split(|byte| *byte == b'\n'));
    let change = |patch: &[&[u8]]| {
        let mut essence = Vec::new();
        for (place, line) in patch.iter().enumerate() {
            // The ids before and after, and the line numbers, move with every other change to the file. For a binary
            // file the ids are all that there is.
            let is_binary = || {
                patch
                    .get(place + 1)
                    .is_some_and(|it| it.starts_with(b"Binary"))
            };
            if !(line.is_empty()
                || line.starts_with(b"@@")
                || (line.starts_with(b"index ") && !is_binary()))
            {
                essence.push(*line);
            }
        }
        (!essence.is_empty()).then(|| digest(essence.join(&b'\n')))
    };
    lines
        .split(|line| *line == b"\0")
        .filter_map(change)
        .collect()
}
