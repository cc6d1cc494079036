//! lapse's temporary files in other people's folders. Each is locked for as long as its maker needs it,
//! so one that is not locked was left by a crash.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, OFlags, unlinkat};
use tempfile::NamedTempFile;

use super::{Parent, Touched};
use crate::model::FileKind;
use crate::os::names::Names;
use crate::os::sys;
use crate::providers::files::readings::{ASIDE_PREFIX, TEMPORARY_PREFIX};

pub fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    let file = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .tempfile_in(folder)?;
    // This marks the descriptor as lapse's own, which holds no folder.
    rustix::io::ioctl_fionbio(file.as_file(), true)?;
    // Where there are no locks, nobody else gets one either.
    let _ = file.as_file().lock();
    Ok(file)
}

pub fn remove_abandoned(folder: &[u8], touched: &Touched) -> io::Result<()> {
    let open = sys::open_folder(CWD, folder)?;
    let names = Names::all(&open)?;
    let starting = |prefix: &'static str| {
        names
            .iter()
            .filter(move |(name, _)| name.to_bytes().starts_with(prefix.as_bytes()))
    };
    let has_aside = starting(ASIDE_PREFIX).next().is_some();
    for (name, _) in starting(TEMPORARY_PREFIX) {
        if sys::meta(&open, name)?.kind != FileKind::File
            || (has_aside && super::aside::is_a_note(name.to_bytes()))
        {
            continue;
        }
        let file = File::from(sys::open_quietly(
            &open,
            name,
            OFlags::NOFOLLOW | OFlags::NONBLOCK,
        )?);
        if file.try_lock().is_ok() {
            let parent = Parent::new(open.try_clone()?, touched)?;
            unlinkat(&parent.open, name, AtFlags::empty())?;
        }
    }
    Ok(())
}
