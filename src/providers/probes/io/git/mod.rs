//! Asking git, in a way that writes nothing and runs nothing that a repository configures.

mod commits;
mod ignored;
mod lfs;
mod merged;
mod policy;
mod unsaved;
mod worktrees;

use crate::model::FileKind;
use crate::os::System;
use crate::os::{shares, sys};
use std::time::Duration;

pub use policy::policy_at;
pub use unsaved::{git, tracked};
pub use worktrees::{Meanwhile, entry_of, settle_restored, worktree_entry, worktrees};

use crate::model::{Text, Unknown, last_part, parent_of};
use crate::os::{Exit, Purpose, RunError, run};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Given in the environment, these beat the repository's own.
const SETTINGS: [(&str, &str); 4] = [
    ("safe.directory", "*"),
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
    /// Each key of the repository's configuration with its value, the one that wins last.
    config: Vec<(Text, Text)>,
}

fn cannot_ask(about: &Text, why: GitError) -> Unknown {
    crate::model::Doubt::ProbeFailed.because(format_args!("cannot ask about {about}: {why}"))
}

impl Git {
    /// For a `.git` file or folder, or a bare repository. Also gives its own git folder, and the one
    /// that its worktrees share.
    fn open(system: &System, repository: &Text) -> Result<(Self, [Text; 2]), GitError> {
        let mut git = Self::at(system, repository);
        let folders = git.lines(&[
            "rev-parse",
            "--path-format=absolute",
            "--git-dir",
            "--git-common-dir",
        ])?;
        let folders = folders
            .try_into()
            .map_err(|_| GitError::UnexpectedFolders)?;
        git.turn_commands_off()?;
        Ok((git, folders))
    }

    /// As [`Self::open`], for subcommands that read no file's contents and move no ref. Those run no filter or hook.
    fn at(system: &System, repository: &Text) -> Self {
        // A submodule's repository names a working tree that may be gone.
        let folder = working_tree(repository).unwrap_or_else(|| repository.clone());
        let options = vec![
            "--git-dir".into(),
            repository.clone(),
            "--work-tree".into(),
            folder.clone(),
        ];
        Self::new(system, folder, options)
    }

    fn new(system: &System, folder: Text, options: Vec<Text>) -> Self {
        Self {
            system: system.clone(),
            folder,
            options,
            paths: Vec::new(),
            settings: SETTINGS.map(|(key, value)| (key.into(), value)).into(),
            config: Vec::new(),
        }
    }

    fn run(&self, args: &[&str]) -> Result<Exit, GitError> {
        // With `.` on PATH, a search from the working tree would find the repository's own `git`.
        let mut command = crate::os::command(&self.system, b"git", &"/".into())?;
        is_a(&self.system, FileKind::Folder, &self.folder)?;
        command.current_dir(self.folder.path());
        // Even a git that is too old for the settings below heeds this one.
        command.args(["-c", "core.fsmonitor="]);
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

    /// Filters, and hooks that are settings and not files, each have a name of the repository's choosing. Fails on git
    /// before 2.31, which ignores settings in the environment and so would run them.
    fn turn_commands_off(&mut self) -> Result<(), GitError> {
        for line in self.lines(&["config", "--list", "-z"])? {
            let mut halves = line.splitn(2, |byte| *byte == b'\n').map(Text::from);
            let [key, value] = [(); 2].map(|()| halves.next().unwrap_or_default());
            if key.starts_with(b"filter.") {
                let is_a_flag = key.ends_with(b".required");
                self.settings
                    .push((key.clone(), if is_a_flag { "false" } else { "" }));
            } else if let Some(hook) = key
                .strip_suffix(b".command")
                .filter(|it| it.starts_with(b"hook."))
            {
                self.settings
                    .push(([hook, b".enabled"].concat().as_slice().into(), "false"));
            }
            self.config.push((key, value));
        }
        match self
            .config
            .iter()
            .rfind(|(key, _)| &key[..] == b"core.hookspath")
        {
            Some((_, value)) if &value[..] == b"/dev/null" => Ok(()),
            Some(_) | None => Err(GitError::TooOld),
        }
    }

    /// Each remote that has the setting `remote.NAME.ENDING`, with its value.
    fn of_remotes(&self, ending: &str) -> impl Iterator<Item = (String, String)> {
        self.config.iter().filter_map(move |(key, value)| {
            let key = key.to_string();
            let name = key
                .strip_prefix("remote.")?
                .strip_suffix(ending)?
                .strip_suffix('.')?;
            Some((name.into(), value.to_string()))
        })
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
