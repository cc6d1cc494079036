//! Asking git, in a way that writes nothing and runs nothing that a repository configures.

mod commits;
mod lfs;
mod policy;
mod unsaved;
mod worktrees;

use crate::model::FileKind;
use crate::os::System;
use crate::os::{shares, sys};
use std::time::Duration;

pub use policy::policy_at;
pub use unsaved::{git, tracks};
pub use worktrees::{Meanwhile, entry_of, settle_restored, worktree_entry, worktrees};

use crate::model::{Text, Unknown, last_part, parent_of};
use crate::os::{Exit, Purpose, RunError, run};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Given in the environment, these beat the repository's own.
const SETTINGS: [(&str, &str); 5] = [
    ("safe.directory", "*"),
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("core.untrackedCache", "false"),
    ("log.showSignature", "false"),
];

#[derive(Debug, thiserror::Error)]
enum GitError {
    #[error("git {0}")]
    NoExit(#[from] RunError),
    #[error("git {subcommand} {exit}")]
    Failed { subcommand: String, exit: Exit },
    #[error("git is older than 2.31")]
    TooOld,
    #[error("git is older than 2.31, or its path holds a line break")]
    UnexpectedFolders,
    #[error("git rev-list printed no count")]
    NoCount,
    #[error("git for-each-ref printed something unexpected")]
    UnexpectedRef,
    #[error("{0}")]
    Unreadable(Unknown),
}

impl From<Unknown> for GitError {
    fn from(unknown: Unknown) -> Self {
        Self::Unreadable(unknown)
    }
}

struct Git {
    system: System,
    /// Where it runs.
    folder: Text,
    /// What comes before the subcommand.
    options: Vec<Text>,
    /// What comes after its arguments.
    paths: Vec<Text>,
    settings: Vec<(Text, &'static str)>,
}

fn cannot_ask(about: &Text, why: GitError) -> Unknown {
    crate::model::Doubt::ProbeFailed.because(format_args!("cannot ask about {about}: {why}"))
}

impl Git {
    /// For a `.git` file or folder, or a bare repository. Also gives its own git folder, and the one
    /// that its worktrees share.
    fn open(system: &System, repository: &Text) -> Result<(Self, [Text; 2]), GitError> {
        // A submodule's repository names a working tree that may be gone.
        let folder = working_tree(repository).unwrap_or_else(|| repository.clone());
        let options = vec![
            "--git-dir".into(),
            repository.clone(),
            "--work-tree".into(),
            folder.clone(),
        ];
        let mut git = Self::new(system, folder, options);
        let folders = git.lines(&[
            "rev-parse",
            "--path-format=absolute",
            "--git-dir",
            "--git-common-dir",
        ])?;
        let folders = folders
            .try_into()
            .map_err(|_| GitError::UnexpectedFolders)?;
        git.turn_filters_off()?;
        Ok((git, folders))
    }

    fn new(system: &System, folder: Text, options: Vec<Text>) -> Self {
        Self {
            system: system.clone(),
            folder,
            options,
            paths: Vec::new(),
            settings: SETTINGS.map(|(key, value)| (key.into(), value)).into(),
        }
    }

    fn run(&self, args: &[&str]) -> Result<Exit, GitError> {
        let mut command = crate::os::command(&self.system, b"git", &self.folder)?;
        for (name, _) in self
            .system
            .env
            .iter()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(b"GIT_"))
        {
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
            command
                .env(format!("GIT_CONFIG_KEY_{index}"), key.path())
                .env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        command.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        command
            .args(self.options.iter().map(Text::path))
            .args(args)
            .args(self.paths.iter().map(Text::path));

        Ok(run(&self.system, command, TIMEOUT, Purpose::Output)?)
    }

    fn output(&self, args: &[&str]) -> Result<Vec<u8>, GitError> {
        let exit = self.run(args)?;
        // Git passes over a ref that a crash has damaged with just a warning.
        let has_broken_ref = String::from_utf8_lossy(&exit.stderr).contains("broken");
        if exit.code != 0 || has_broken_ref {
            return Err(GitError::Failed {
                subcommand: args[0].into(),
                exit,
            });
        }
        Ok(exit.stdout)
    }

    fn lines(&self, args: &[&str]) -> Result<Vec<Text>, GitError> {
        Ok(split(
            &self.output(args)?,
            if args.contains(&"-z") { 0 } else { b'\n' },
        ))
    }

    /// A filter is a command that the repository configures. Fails on git before 2.31, which
    /// ignores settings in the environment and so would run them.
    fn turn_filters_off(&mut self) -> Result<(), GitError> {
        let keys = self.lines(&["config", "--list", "--name-only", "-z"])?;
        if !keys.iter().any(|key| &key[..] == b"core.hookspath")
            || self.output(&["config", "core.hooksPath"])? != b"/dev/null\n"
        {
            return Err(GitError::TooOld);
        }
        for key in keys.into_iter().filter(|key| key.starts_with(b"filter.")) {
            let value = if key.ends_with(b".required") {
                "false"
            } else {
                ""
            };
            self.settings.push((key, value));
        }
        Ok(())
    }
}

fn working_tree(repository: &Text) -> Option<Text> {
    parent_of(repository)
        .filter(|_| last_part(repository) == b".git")
        .map(Text::from)
}

fn split(bytes: &[u8], separator: u8) -> Vec<Text> {
    bytes
        .split(|&byte| byte == separator)
        .filter(|line| !line.is_empty())
        .map(Text::from)
        .collect()
}

fn is_a(system: &System, kind: FileKind, path: &Text) -> Result<bool, Unknown> {
    let found = shares::through(system, path, |path| sys::kind_at(path));
    Ok(found.map_err(|error| Unknown::cannot_read(path, error))? == Some(kind))
}
