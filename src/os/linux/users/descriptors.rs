//! What one process works in, has open, has locked, has mapped and runs.

use crate::os::sys::Meta;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags};

use super::scripts;
use super::sockets::Sockets;
use super::view::View;
use crate::model::{FileId, FileKind, HashMap, How, Text, Use};
use crate::os::linux::files::target_of;
use crate::os::linux::proc::{self, is_gone};

/// What the readers of single processes share.
pub struct Descriptors<'a> {
    own: &'a View,
    mount_namespace: u64,
    sockets: Sockets,
    /// Libraries are mapped by many, and looked up once. For each, the id that `stat` gives.
    mapped: Mutex<HashMap<FileId, Option<FileId>>>,
}

/// How to make sense of the paths that `/proc` gives for one process.
pub struct Paths<'a> {
    /// Its folder in `/proc`.
    pub process: &'a str,
    pub own: &'a View,
    /// The view that those paths are in. For a chroot in lapse's namespace, that is lapse's own.
    pub view: &'a View,
    pub are_lapses: bool,
}

/// Where one of a process's links leads; `None` if it has been closed.
pub fn target(link: &str) -> io::Result<Option<Text>> {
    match fs::read_link(link) {
        Ok(target) => Ok(Some(Text::of_path(target))),
        Err(error) if is_gone(&error) => Ok(None),
        // A path past the kernel's limit cannot be shown, but its inode still can.
        Err(error) if error.kind() == ErrorKind::InvalidFilename => Ok(Some("/".into())),
        Err(error) => Err(error),
    }
}

impl Paths<'_> {
    /// The use of what a link leads to. If that could not be looked at, its names stand for it.
    fn uses(&self, meta: Option<Meta>, how: How, target: &Text) -> Vec<Use> {
        let Some(meta) = meta else {
            let names = if self.are_lapses {
                vec![target.clone()]
            } else {
                self.view.names_in(self.own, target)
            };
            return names
                .into_iter()
                .map(|name| Use {
                    id: None,
                    how,
                    path: Some(name),
                })
                .collect();
        };
        vec![Use {
            id: Some(meta.id),
            how,
            path: self.are_lapses.then(|| target.clone()),
        }]
    }
    /// A path that the process has named, as an absolute one of `self.view`.
    pub fn absolute(&self, named: &[u8]) -> Option<Text> {
        let (start, rest) = match named.strip_prefix(b"/") {
            Some(rest) => ("root", rest),
            None => ("cwd", named),
        };
        Some(
            target(&format!("{}/{start}", self.process))
                .ok()??
                .join(rest),
        )
    }
}

impl<'a> Descriptors<'a> {
    pub fn new(own: &'a View) -> io::Result<Self> {
        Ok(Self {
            own,
            mount_namespace: fs::metadata("/proc/self/ns/mnt")?.ino(),
            sockets: Sockets::new()?,
            mapped: Mutex::default(),
        })
    }

    /// `process` is its folder in `/proc`.
    pub fn uses(&self, pid: u32, process: &str, view: &View) -> io::Result<Vec<Use>> {
        let are_lapses = fs::metadata(format!("{process}/ns/mnt"))?.ino() == self.mount_namespace;
        let paths = Paths {
            process,
            own: self.own,
            view: if are_lapses { self.own } else { view },
            are_lapses,
        };
        let mut uses = Vec::new();
        for (name, how) in [
            ("cwd", How::WorksIn),
            ("root", How::WorksIn),
            ("exe", How::Mapped),
        ] {
            let link = format!("{process}/{name}");
            let Some(target) = target(&link)? else {
                continue;
            };
            uses.extend(paths.uses(target_of(&link.into()), how, &target));
            if name == "exe" {
                uses.extend(scripts::uses(&paths, &target)?);
            }
        }
        uses.extend(self.open(&paths, pid == std::process::id())?);
        let maps = proc::read(&format!("{process}/maps"))?;
        let lines = maps.split(|&byte| byte == b'\n');
        uses.extend(lines.filter_map(|line| self.mapping(&paths, line)));
        uses.sort_by_key(|used| (used.id, used.how));
        uses.dedup_by(|a, b| a.id.is_some() && (a.id, a.how) == (b.id, b.how));
        Ok(uses)
    }

    fn open(&self, paths: &Paths, is_this_process: bool) -> io::Result<Vec<Use>> {
        let process = paths.process;
        let mut uses = Vec::new();
        let mut sockets = Vec::new();
        for entry in fs::read_dir(format!("{process}/fd"))? {
            let number = entry?.file_name();
            let mut link = format!("{process}/fd/{}", number.display());
            let fdinfo = format!("{process}/fdinfo/{}", number.display());
            let _pinned;
            if is_this_process {
                let Some(pinned) = pin_unless_lapses_own(&link, &fdinfo)? else {
                    continue;
                };
                link = format!("/proc/self/fd/{}", pinned.as_raw_fd());
                _pinned = pinned;
            }
            let Some(target) = target(&link)? else {
                continue;
            };
            sockets.extend(socket_inode(&target));
            if !target.starts_with(b"/") {
                continue;
            }
            let meta = target_of(&link.into());
            let is_locked =
                meta.is_some_and(|meta| meta.kind == FileKind::Folder) && has_flock(&fdinfo)?;
            let how = if is_locked { How::Locks } else { How::Open };
            uses.extend(paths.uses(meta, how, &target));
        }
        uses.extend(self.sockets.uses(paths, &sockets)?);
        Ok(uses)
    }

    fn mapping(&self, paths: &Paths, line: &[u8]) -> Option<Use> {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let mut fields = str::from_utf8(fields).ok()?.split_whitespace().skip(3);
        let (major, minor) = fields.next()?.split_once(':')?;
        let listed = FileId {
            device: rustix::fs::makedev(
                u32::from_str_radix(major, 16).ok()?,
                u32::from_str_radix(minor, 16).ok()?,
            ),
            inode: fields.next()?.parse().ok()?,
        };
        // On btrfs and overlayfs, `maps` gives another device than `stat` does.
        let look_up = || {
            let found = target_of(&paths.view.reach(path)?)?.id;
            (found.inode == listed.inode).then_some(found)
        };
        let mut mapped = self.mapped.lock().expect("no reader panics");
        let found = *mapped.entry(listed).or_insert_with(look_up);
        Some(Use {
            id: Some(found.unwrap_or(listed)),
            how: How::Mapped,
            path: found.filter(|_| paths.are_lapses).map(|_| path.into()),
        })
    }
}

fn socket_inode(target: &Text) -> Option<u64> {
    target
        .utf8()?
        .strip_prefix("socket:[")?
        .strip_suffix(']')?
        .parse()
        .ok()
}

/// Tells lapse's descriptors from those of the program that it is a part of. lapse opens all that it
/// judges with one of these flags, and a program hardly ever keeps a file open with them.
///
/// Other threads close and open descriptors meanwhile, so the number that was a program's file may by now be
/// a folder that lapse walks. The result is a handle on the very file whose flags were read.
fn pin_unless_lapses_own(link: &str, fdinfo: &str) -> io::Result<Option<OwnedFd>> {
    let marks = OFlags::NONBLOCK | OFlags::DIRECTORY | OFlags::PATH;
    let pin = || {
        let info = proc::read(fdinfo)?;
        let flags = super::writers::flags_in(&info)?;
        // A socket has that flag for reasons of its own.
        if flags.intersects(marks) && target(link)?.as_ref().and_then(socket_inode).is_none() {
            return Ok(None);
        }
        // Closing any other kind of descriptor would end the process's record locks on the file.
        let pinned = rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let pinned_info = proc::read(&format!("/proc/self/fdinfo/{}", pinned.as_raw_fd()))?;
        io::Result::Ok(file_in(&info).eq(file_in(&pinned_info)).then_some(pinned))
    };
    match pin() {
        Err(error) if is_gone(&error) => Ok(None),
        other => other,
    }
}

/// The lines of an `fdinfo` that say which file it is. Linux has the second since 5.14.
fn file_in(info: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = info.split(|&byte| byte == b'\n');
    lines.filter(|line| line.starts_with(b"mnt_id:") || line.starts_with(b"ino:"))
}

fn has_flock(fdinfo: &str) -> io::Result<bool> {
    match proc::read(fdinfo) {
        Err(error) if is_gone(&error) => Ok(false),
        other => Ok(String::from_utf8_lossy(&other?).contains(" FLOCK ")),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::super::view::Views;
    use super::*;

    #[test]
    fn a_folder_that_lapse_walks_is_not_in_use_when_its_descriptor_passes_to_a_file() {
        let walked = tempfile::tempdir().unwrap();
        let held = tempfile::NamedTempFile::new().unwrap();
        let id_of = |path| target_of(&Text::of_path(path)).map(|meta| meta.id);
        let views = Views::new().unwrap();
        let descriptors = Descriptors::new(&views.own).unwrap();
        let is_over = AtomicBool::new(false);
        let walk = || {
            while !is_over.load(Relaxed) {
                fs::read_dir(walked.path()).unwrap().count();
                fs::read("/proc/self/stat").unwrap();
            }
        };
        let surveys: Vec<_> = std::thread::scope(|scope| {
            (0..3).for_each(|_| drop(scope.spawn(walk)));
            let survey = |_| descriptors.uses(std::process::id(), "/proc/self", &views.own);
            let surveys = (0..1000).map(survey).collect();
            is_over.store(true, Relaxed);
            surveys
        });
        for uses in surveys.into_iter().map(Result::unwrap) {
            let has = |path| {
                let is_it = |it: &Use| it.id == id_of(path) || it.path == Some(Text::of_path(path));
                uses.iter().any(is_it)
            };
            assert!(has(held.path()) && !has(walked.path()));
        }
    }
}
