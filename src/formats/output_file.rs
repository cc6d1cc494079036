//! A file that the caller has named for lapse to write: a saved plan, a snapshot or metrics.
//!
//! It follows a symbolic link, unless another user has put that in a shared folder such as `/tmp`. It refuses to
//! overwrite the policy, or to add a `*.toml` file to a policy folder.

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::Error;
use crate::model::{Text, plainly};
use crate::os::{self, System, shares};
use crate::policy::Sources;
use crate::providers::files;

/// Linux's own limit on a chain of symbolic links.
const MOST_LINKS: usize = 40;

#[derive(Clone)]
pub struct OutputFile {
    system: System,
    pub path: PathBuf,
}

impl OutputFile {
    /// Fails if the file is out of reach, or if writing it would damage `policy`.
    pub fn new(system: System, path: &Path, policy: &Path) -> Result<Self, Error> {
        let (file, policy) = (
            Self {
                system,
                path: path.into(),
            },
            policy.to_owned(),
        );
        file.beside(move |file| Ok(check(&file.path, &policy)))??;
        Ok(file)
    }

    pub fn is_on_a_share(system: &System, path: &Path) -> bool {
        shares::leads_to_one(system, &absolute(path))
    }

    /// Does work on the file, which a mount that hangs cannot make last for ever.
    pub fn beside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let own = self.clone();
        let done = match Self::is_on_a_share(&self.system, &self.path) {
            true => shares::through(&self.system, &absolute(&self.path), move |_| work(&own)),
            false => work(&own),
        };
        done.map_err(|error| self.failure(error))
    }

    pub fn failure(&self, error: io::Error) -> Error {
        if error.kind() == ErrorKind::Interrupted {
            return Error::cancelled();
        }
        Error::io(format_args!(
            "cannot write {} ({})",
            self.path.display(),
            plainly(error)
        ))
    }

    /// Its text, if it is a file that can be read. To read a pipe would be to wait for ever.
    pub fn earlier_text(&self) -> Option<String> {
        fs::read_to_string(file_to_replace(&self.path).ok()??).ok()
    }

    /// Writes it so that a reader sees the old file or the new one, and never half. A symbolic link
    /// stays, and the file that it names is replaced. A pipe or a device is written to.
    pub fn replace(
        &self,
        mode: u32,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let Some(path) = file_to_replace(&self.path)? else {
            // A pipe may never get a reader.
            let (mut bytes, path) = (Vec::new(), self.path.clone());
            write(&mut bytes)?;
            let written = os::unless(
                || self.system.is_cancelled(),
                move || fs::write(path, bytes),
            )?;
            return written.unwrap_or(Err(ErrorKind::Interrupted.into()));
        };

        let folder = folder_of(&path);
        // What an earlier run has left only takes room.
        let _ = files::io::remove_abandoned(&Text::of_path(folder.join(".")), &Default::default());
        let file = files::io::temporary_in(&folder)?;
        let mut out = BufWriter::with_capacity(1 << 16, file.as_file());
        write(&mut out)?;
        out.flush()?;
        drop(out);
        file.as_file()
            .set_permissions(PermissionsExt::from_mode(mode))?;
        file.persist(path)?;
        Ok(())
    }
}

/// Refuses an output file that would overwrite a policy, or that the next run would read as a part
/// of `policy`.
fn check(path: &Path, policy: &Path) -> Result<(), Error> {
    let refuse = |harm: &str| {
        Err(Error::usage(format_args!(
            "writing {} would {harm}; name another file",
            path.display()
        )))
    };
    if is_a_policy(path, policy) {
        return refuse("overwrite a policy");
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
        refuse("overwrite a policy")
    } else {
        refuse(&format!(
            "add a file to the policy folder {}",
            policy.display()
        ))
    }
}

fn absolute(path: &Path) -> Text {
    Text::of_path(std::path::absolute(path).unwrap_or_else(|_| path.into()))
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

/// Follows the symbolic links at the end of `path` to a regular file, which need not exist yet.
///
/// `None` means that there is no file to replace: the path leads to a pipe, a device or an open
/// descriptor.
fn file_to_replace(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        // On macOS, that is where `/dev/stdout` leads, and it looks like the open file itself.
        if path.starts_with("/dev/fd") {
            return Ok(None);
        }
        let metadata = match path.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Some(path)),
            Err(error) => return Err(error),
        };
        if !metadata.is_symlink() {
            return Ok(metadata.is_file().then_some(path));
        }
        let folder = folder_of(&path).canonicalize()?;
        // `/dev/stdout` leads to `/proc/self/fd/1`. Even if that is a file, the caller holds it
        // open, and would not see a new file that took its name.
        if folder.starts_with("/proc") {
            return Ok(None);
        }
        if is_planted(&metadata, &folder.metadata()?) {
            return Err(Errno::ACCESS.into());
        }
        path = folder.join(path.read_link()?);
    }
    Err(Errno::LOOP.into())
}

/// Whether this is another user's link in a shared folder such as `/tmp`, which could aim a write
/// at any file. The kernel's `fs.protected_symlinks` has the same rule, but does not apply to a
/// link that lapse reads itself.
fn is_planted(link: &fs::Metadata, folder: &fs::Metadata) -> bool {
    const STICKY_AND_WORLD_WRITABLE: u32 = 0o1002;
    let is_shared = folder.mode() & STICKY_AND_WORLD_WRITABLE == STICKY_AND_WORLD_WRITABLE;
    is_shared && link.uid() != folder.uid() && link.uid() != rustix::process::geteuid().as_raw()
}

/// The folder that holds `path`. For a bare name that is `.`, where `Path::parent` gives an empty
/// path.
fn folder_of(path: &Path) -> PathBuf {
    Path::new(".").join(path.parent().unwrap_or(path))
}
