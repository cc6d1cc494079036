//! Asking git, in a way that writes nothing and runs nothing that a repository configures.

use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::command::{Exit, Purpose, run};
use crate::model::*;
use crate::policy::{MAX_POLICY_BYTES, Source, Sources, absolute};
use crate::providers::fs::{open_file, read_limited, real};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Given in the environment, these beat the repository's own.
const SETTINGS: [(&str, &str); 5] = [
    ("safe.directory", "*"),
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.untrackedCache", "false"),
    ("log.showSignature", "false"),
];

struct Git {
    /// Where it runs.
    folder: Text,
    /// What comes before the subcommand.
    options: Vec<Text>,
    settings: Vec<(Text, &'static str)>,
}

impl Git {
    fn new(folder: Text, options: Vec<Text>) -> Self {
        Self { folder, options, settings: SETTINGS.map(|(key, value)| (key.into(), value)).into() }
    }

    fn run(&self, args: &[&str]) -> Result<Exit, String> {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_")) {
            command.env_remove(name);
        }
        // A partial clone would fetch what it lacks, through commands of its own choosing.
        command.envs([
            ("GIT_NO_LAZY_FETCH", "1"),
            ("GIT_ALLOW_PROTOCOL", "none"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("LC_ALL", "C"),
        ]);
        for (index, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key.path()).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        command.current_dir(self.folder.path()).args(self.options.iter().map(Text::path)).args(args);
        run(command, TIMEOUT, Purpose::Output).map_err(|how| format!("git {how}"))
    }

    fn output(&self, args: &[&str]) -> Result<Vec<u8>, String> {
        match self.run(args)? {
            Exit { code: 0, stdout, .. } => Ok(stdout),
            exit => Err(format!("git {} {}", args[0], exit.describe())),
        }
    }

    fn lines(&self, args: &[&str]) -> Result<Vec<Text>, String> {
        Ok(split(&self.output(args)?, if args.contains(&"-z") { 0 } else { b'\n' }))
    }

    /// Turns every filter off. Git before 2.31 would ignore that, and the other settings too.
    fn disarm(&mut self) -> Result<(), String> {
        let keys = self.lines(&["config", "--list", "--name-only", "-z"])?;
        if !keys.iter().any(|key| &key[..] == b"core.hookspath")
            || self.output(&["config", "core.hooksPath"])? != b"/dev/null\n"
        {
            return Err("git is older than 2.31".into());
        }
        for key in keys.into_iter().filter(|key| key.starts_with(b"filter.")) {
            let value = if key.ends_with(b".required") { "false" } else { "" };
            self.settings.push((key, value));
        }
        Ok(())
    }
}

fn split(bytes: &[u8], separator: u8) -> Vec<Text> {
    bytes.split(|&byte| byte == separator).filter(|line| !line.is_empty()).map(Text::from).collect()
}

/// The lines of one of a repository's own files, of which it need have none.
fn lines_of(path: &Text) -> Result<Vec<Text>, String> {
    match open_file(path, true).and_then(read_limited) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other.map(|bytes| split(&bytes, b'\n')).map_err(|error| Unknown::cannot_read(path, error).to_string()),
    }
}

/// The object id that is the `index`th word of a line.
fn id_in(line: &Text, index: usize) -> Option<String> {
    let word = line.split(u8::is_ascii_whitespace).nth(index)?;
    (word.len() >= 40 && word.iter().all(u8::is_ascii_hexdigit)).then(|| Text::from(word).to_string())
}

/// What would be lost with a `.git` file or folder and its working tree, or with a bare repository.
pub fn git(repository: &Text) -> Reading<GitWork> {
    inspect(repository).map_err(|why| Doubt::ProbeFailed.because(format_args!("cannot ask about {repository}: {why}")))
}

fn inspect(repository: &Text) -> Result<GitWork, String> {
    // Some tools leave an empty `.git` in their caches, to hide them from git.
    if repository.path().symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() == 0) {
        return Ok(GitWork::default());
    }
    let tree = parent_of(repository).filter(|_| last_part(repository) == b".git").map(Text::from);
    let option = |name: &str, path: &Text| [Text::from(name), path.clone()];
    let options =
        option("--git-dir", repository).into_iter().chain(tree.iter().flat_map(|tree| option("--work-tree", tree)));
    let mut git = Git::new(tree.clone().unwrap_or_else(|| repository.clone()), options.collect());
    let [own, common] =
        <[Text; 2]>::try_from(git.lines(&["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"])?)
            .map_err(|_| "git is older than 2.31, or its path holds a line break")?;
    git.disarm()?;

    let is_linked = own != common;
    let mut unsaved = Vec::new();
    let mut note =
        |count: usize, noun: &str, rest: &str| unsaved.extend((count > 0).then(|| counted(count, noun) + rest));
    if tree.is_some() {
        // Each submodule is asked by itself, with its own filters off.
        let status = git.lines(&[
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=normal",
            "--ignore-submodules=dirty",
        ])?;
        let untracked = status.iter().filter(|line| line.starts_with(b"??")).count();
        note(status.len() - untracked, "changed file", "");
        note(untracked, "untracked path", "");
    }
    let refs = git.lines(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/stash", "refs/tags"])?;
    if !is_linked && refs.iter().any(|line| line.ends_with(b" refs/stash")) {
        note(1, "stash", "");
    }
    note(
        local_commits(&git, &own, &common, &refs)?,
        "commit",
        if is_linked { " on no branch" } else { " on no remote" },
    );
    if is_linked && own.join("locked").path().exists() {
        unsaved.push("the worktree is locked".into());
    }
    let worktrees = if is_linked { Vec::new() } else { worktrees(&common)? };
    Ok(GitWork { unsaved: (!unsaved.is_empty()).then(|| unsaved.join(", ")), worktrees })
}

/// Counts the commits that were neither fetched nor pushed. In a linked worktree, only the detached ones.
fn local_commits(git: &Git, own: &Text, common: &Text, refs: &[Text]) -> Result<usize, String> {
    let log = lines_of(&own.join("logs/HEAD"))?;
    let logged = |action: &'static str| {
        log.iter().filter(move |line| line.to_string().contains(action)).filter_map(|line| id_in(line, 1))
    };
    // A CI checkout or a shallow clone has commits that no remote-tracking branch names.
    let listed =
        [lines_of(&own.join("FETCH_HEAD"))?, lines_of(&common.join("FETCH_HEAD"))?, lines_of(&common.join("shallow"))?]
            .concat();
    let fetched: Vec<_> = listed
        .iter()
        .filter(|line| !line.ends_with(b" of ."))
        .filter_map(|line| id_in(line, 0))
        .chain(logged("\tclone: "))
        .collect();

    let mut args = vec!["rev-list".to_owned(), "--count".into(), "--ignore-missing".into(), "HEAD".into()];
    if own == common {
        // A clone packs the tags that it fetched, so a loose one, or any where commits were made, may be local.
        let made_here = logged("\tcommit").next().is_some();
        let is_loose = |line: &&Text| {
            line.splitn(2, |&byte| byte == b' ').nth(1).is_some_and(|name| common.join(name).path().exists())
        };
        let tags = refs.iter().filter(|line| !line.ends_with(b" refs/stash")).filter(|line| {
            is_loose(line) || (made_here && logged("\tcommit").any(|id| line.starts_with(id.as_bytes())))
        });
        args.extend(tags.filter_map(|line| id_in(line, 0)).chain([
            "--branches".into(),
            "--not".into(),
            "--remotes".into(),
        ]));
    } else {
        args.extend(["--not", "--remotes", "--branches", "--tags"].map(Into::into));
    }
    args.extend(fetched.into_iter().take(10_000).chain(["--".into()]));
    let count = git.output(&args.iter().map(String::as_str).collect::<Vec<_>>())?;
    String::from_utf8_lossy(&count).trim().parse().map_err(|_| "git rev-list printed no count".into())
}

/// The linked worktrees that still exist.
fn worktrees(common: &Text) -> Result<Vec<Text>, String> {
    let folder = common.join("worktrees");
    let cannot = |error| Unknown::cannot_read(&folder, error).to_string();
    let entries = match folder.path().read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(cannot)?,
    };
    let mut found = Vec::new();
    for entry in entries {
        let admin = Text::of_path(entry.map_err(cannot)?.path());
        let Some(link) = lines_of(&admin.join("gitdir"))?.first().map(|link| absolute(&admin, link)) else { continue };
        // A locked worktree may be on a disk that is not plugged in.
        if link.path().try_exists().map_err(cannot)? || admin.join("locked").path().exists() {
            found.push(real(&parent_of(&link).unwrap_or(b"/").into()).map_err(|unknown| unknown.to_string())?);
        }
    }
    found.sort();
    Ok(found)
}

/// The files of a policy as they are at a git ref. There are none if it did not exist then.
pub fn policy_at(sources: &Sources, reference: &str) -> Result<Vec<Source>, String> {
    let git = Git::new(sources.folder.clone(), Vec::new());
    let resolved = git.lines(&["rev-parse", "--verify", "--end-of-options", &format!("{reference}^{{tree}}")]);
    let tree = resolved.and_then(|lines| lines.first().map(Text::to_string).ok_or_else(String::new));
    let tree =
        tree.map_err(|why| format!("`{reference}` is neither a file nor a git ref in {} ({why})", sources.folder))?;
    let is_folder = sources.path == sources.folder.path();
    let belongs = |name: &String| {
        if is_folder { Sources::belongs(name) } else { sources.path.file_name() == Some(Path::new(name).as_os_str()) }
    };
    let mut room = MAX_POLICY_BYTES;
    let read = |name: String| {
        let bytes = git.output(&["cat-file", "blob", &format!("{tree}:./{name}")])?;
        room = room
            .checked_sub(bytes.len() as u64)
            .ok_or_else(|| format!("the policy at {reference} is larger than the limit of 1 MiB"))?;
        let text = String::from_utf8(bytes).map_err(|_| format!("{name} at {reference} is not UTF-8"))?;
        Ok(Source { name: format!("{reference}:{name}"), text })
    };
    git.lines(&["ls-tree", "--name-only", "-z", &tree])?.iter().map(Text::to_string).filter(belongs).map(read).collect()
}
