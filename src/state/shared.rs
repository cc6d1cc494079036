//! A state folder that several users may write, as when root sweeps and a daemon keeps the ledger.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

/// In such a folder, as in `/tmp`, nobody can replace another's file.
const STICKY: u32 = 0o1000;

/// Gives a new file its folder's owner and group, as far as this user may, and the bits of the folder's mode that are in `mask`.
pub fn share_like_its_folder(file: &File, folder: &Path, mask: u32) -> io::Result<()> {
    let folder = folder.metadata()?;
    // Only root can give a file away, and some filesystems have no owners or modes.
    let _ = fchown(file, Some(folder.uid()), Some(folder.gid()))
        .or_else(|_| fchown(file, None, Some(folder.gid())));
    let _ = file.set_permissions(Permissions::from_mode(folder.mode() & mask | 0o600));
    Ok(())
}

impl super::State {
    /// Makes an empty file, unless there is one. Whoever could replace it may read and write it, and `mode` is for all others.
    pub(super) fn make_file(&self, path: &Path, mode: u32) -> io::Result<()> {
        let file = match File::options()
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(path)
        {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(()),
            other => other?,
        };
        let folder = self.folder.metadata()?.mode();
        if folder & STICKY != 0 {
            return Ok(());
        }
        let writers = folder & 0o022;
        share_like_its_folder(
            &file,
            &self.folder,
            file.metadata()?.mode() & 0o644 | writers | writers << 1,
        )
    }
}
