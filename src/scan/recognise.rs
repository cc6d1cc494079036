//! Telling logs and CI workspaces from what only looks like them.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::sync::LazyLock;

use rustix::fs::OFlags;

use crate::model::{Text, last_part, parent_of, parts};
use crate::os::names::Names;
use crate::os::sys;
use crate::policy::Pattern;
use crate::providers::files::readings::{KEEP_MARKER, TRASH};

/// The names of logs. A database's `000003.log` is its data, so a name needs more than digits.
pub const LOGS: &str = "{*[!0-9]*.{log,log.gz,log[.-][0-9]*},{syslog,messages,*_log}{,[.-][0-9]*}}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Workspace(Runner),
    Trash,
    /// One log that rotation has not touched.
    LiveLog,
    /// Those of one folder that are too small to list one by one.
    SmallLogs,
    /// Those of one folder.
    RotatedLogs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    GitHub,
    /// GitLab's and Jenkins' have a sibling with this ending.
    WithSibling(&'static str),
}

impl Class {
    pub fn what(self) -> &'static str {
        match self {
            Self::Workspace(_) => "runner workspace",
            Self::Trash => "lapse's trash",
            Self::LiveLog => "live log",
            Self::SmallLogs => "small logs",
            Self::RotatedLogs => "rotated logs",
        }
    }

    pub fn is_log(self) -> bool {
        matches!(self, Self::LiveLog | Self::SmallLogs | Self::RotatedLogs)
    }
}

/// The telling names in a folder.
#[derive(Clone, Copy, Default)]
pub struct Signs {
    pub git: bool,
    pub keep_marker: bool,
}

impl Signs {
    pub fn of(names: &Names) -> Self {
        Self {
            git: names.has(b".git"),
            keep_marker: names.has(KEEP_MARKER.as_bytes()),
        }
    }

    /// For a folder that is too large to be listed at once.
    pub fn in_folder(folder: &OwnedFd) -> Self {
        Self {
            git: has(folder, ".git"),
            keep_marker: has(folder, KEEP_MARKER),
        }
    }
}

pub fn is_log(name: &[u8]) -> bool {
    static PATTERN: LazyLock<Pattern> =
        LazyLock::new(|| Pattern::new(LOGS).expect("a tested pattern"));
    let may_be = name.windows(3).any(|three| three == b"log") || name.starts_with(b"messages");
    may_be && !name.starts_with(b".") && PATTERN.matches(name)
}

/// Whether a file with a log's name starts as no log does: a database's journal is not text. A log that was cut short
/// under its writer starts with zeros, so those say nothing.
pub fn is_binary(folder: &OwnedFd, name: &[u8]) -> bool {
    let is_compressed = [".gz", ".xz", ".zst", ".bz2", ".zip", ".lz4"]
        .iter()
        .any(|it| name.ends_with(it.as_bytes()));
    let mut start = Vec::with_capacity(512);
    if !is_compressed
        && let Ok(file) = sys::open_quietly(folder, name, OFlags::NONBLOCK | OFlags::NOFOLLOW)
    {
        // Most logs that lapse may not read are the system's.
        let _ = std::fs::File::from(file).take(512).read_to_end(&mut start);
    }
    start
        .iter()
        .skip_while(|byte| **byte == 0)
        .any(|byte| *byte == 0)
}

fn has(folder: &OwnedFd, name: impl AsRef<[u8]>) -> bool {
    sys::meta(folder, name.as_ref()).is_ok()
}

/// Anybody may keep a `site.tmp` beside a `site`, so it takes more than that.
fn runner(folder: &OwnedFd, path: &Text, signs: Signs) -> Option<Runner> {
    let (name, parent) = (last_part(path), parent_of(path)?);
    if last_part(parent) == b"_work"
        && !name.starts_with(b"_")
        && has(folder, "../_PipelineMapping")
    {
        return Some(Runner::GitHub);
    }
    let sibling_has =
        |ending: &str| signs.git && has(folder, [b"../", name, ending.as_bytes()].concat());
    // `builds/TOKEN/0/GROUP/PROJECT`
    let is_in_builds = || {
        let slot = parts(parent).skip_while(|it| *it != b"builds").nth(2);
        slot.is_some_and(|it| it.iter().all(u8::is_ascii_digit))
    };
    if sibling_has(".tmp") && (sibling_has(".tmp/git-template") || is_in_builds()) {
        return Some(Runner::WithSibling(".tmp"));
    }
    let is_of_jenkins = || {
        let mut beside_workspaces = ["remoting", "remoting.jar", "config.xml"].iter();
        beside_workspaces
            .any(|it| has(folder, format!("../../{it}")) || has(folder, format!("../../../{it}")))
    };
    (sibling_has("@tmp") && is_of_jenkins()).then_some(Runner::WithSibling("@tmp"))
}

/// What the open folder at `path` is, if anything.
pub fn classify(folder: &OwnedFd, path: &Text, signs: Signs) -> Option<Class> {
    if last_part(path) == TRASH.as_bytes() {
        return Some(Class::Trash);
    }
    runner(folder, path, signs).map(Class::Workspace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_databases_files_are_no_logs() {
        for name in [
            "app.log",
            "app.log.2.gz",
            "app.log-20260101",
            "syslog.1",
            "access_log",
        ] {
            assert!(is_log(name.as_bytes()), "{name}");
        }
        for name in [
            "000003.log",
            "changelog",
            "login.js",
            "app.log.go",
            "messages.json",
        ] {
            assert!(!is_log(name.as_bytes()), "{name}");
        }
    }
}
