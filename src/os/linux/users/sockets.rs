//! The files of bound Unix sockets.
//!
//! `/proc` has only the name that a socket was bound to, which may since have been renamed or been
//! given to another file. The kernel's sock_diag has the inode.

use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::descriptors::Paths;
use super::kernel_device;
use crate::model::{FileId, HashMap, How, Text, Use};
use crate::os::linux::files::target_of;
use crate::os::linux::proc::{self, is_gone};

pub struct Sockets {
    own_namespace: u64,
    /// For each network namespace, its bound sockets by their own inodes.
    bound: Mutex<HashMap<u64, Arc<HashMap<u64, Bound>>>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bound {
    name: Text,
    /// With only the low 32 bits of its inode. `None` where lapse may not ask.
    file: Option<FileId>,
}

impl Sockets {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            own_namespace: fs::metadata("/proc/self/ns/net")?.ino(),
            bound: Mutex::default(),
        })
    }

    /// The files of those among a process's sockets that have one.
    pub fn uses(&self, paths: &Paths, sockets: &[u64]) -> io::Result<Vec<Use>> {
        if sockets.is_empty() {
            return Ok(Vec::new());
        }
        let all = self.in_namespace_of(paths.process)?;
        let mut own: Vec<&Bound> = sockets.iter().filter_map(|inode| all.get(inode)).collect();
        // Each connection that a socket has accepted repeats it.
        own.sort();
        own.dedup();
        Ok(own
            .into_iter()
            .flat_map(|bound| bound.uses(paths))
            .collect())
    }

    fn in_namespace_of(&self, process: &str) -> io::Result<Arc<HashMap<u64, Bound>>> {
        let link = format!("{process}/ns/net");
        let namespace = fs::metadata(&link)?.ino();
        let mut bound = self.bound.lock().expect("no reader panics");
        let vacant = match bound.entry(namespace) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(vacant) => vacant,
        };
        let names = names(process)?;
        let files = if names.is_empty() {
            None
        } else if namespace == self.own_namespace {
            files().ok()
        } else {
            files_in(File::open(link)?)
        };
        let join = |(inode, name)| {
            let file = files.as_ref().and_then(|files| files.get(&inode).copied());
            (inode, Bound { name, file })
        };
        Ok(vacant
            .insert(Arc::new(names.into_iter().map(join).collect()))
            .clone())
    }
}

impl Bound {
    fn uses(&self, paths: &Paths) -> Vec<Use> {
        let by_name = || {
            let path = paths.view.way_of(&paths.absolute(&self.name)?)?.end;
            Some((target_of(&paths.view.reach(&path)?)?.id, path))
        };
        let is_the_file = |id: FileId| {
            self.file
                .is_none_or(|file| file.inode as u32 == id.inode as u32)
        };
        let mut uses = Vec::new();
        // While the name still leads to the file, it gives the whole id.
        if let Some((id, path)) = by_name().filter(|(id, _)| is_the_file(*id)) {
            uses.push(Use {
                id: Some(id),
                how: How::Open,
                path: paths.are_lapses.then_some(path),
            });
        }
        let ids = self
            .file
            .into_iter()
            .flat_map(|file| paths.own.mounts.as_stat_gives(file));
        uses.extend(ids.map(|id| Use {
            id: Some(id),
            how: How::Open,
            path: None,
        }));
        uses
    }
}

/// The name of each bound socket in a process's network namespace.
fn names(process: &str) -> io::Result<Vec<(u64, Text)>> {
    let table = match proc::read(&format!("{process}/net/unix")) {
        // A kernel without Unix sockets has no such file. That the process has just exited says
        // nothing of the others.
        Err(error) if is_gone(&error) && fs::exists(format!("{process}/ns/net"))? => Vec::new(),
        other => other?,
    };
    let socket = |line: &[u8]| {
        // The inode is padded, and follows six other fields. An abstract name starts with `@`.
        let rest = line
            .splitn(7, |&byte| byte == b' ')
            .nth(6)?
            .trim_ascii_start();
        let (inode, path) = rest.split_at(rest.iter().position(|&byte| byte == b' ')?);
        (!path.starts_with(b" @"))
            .then_some((str::from_utf8(inode).ok()?.parse().ok()?, path[1..].into()))
    };
    Ok(table
        .split(|&byte| byte == b'\n')
        .filter_map(socket)
        .collect())
}

/// As [`files`], from a thread that joins another network namespace. That takes root.
fn files_in(namespace: File) -> Option<HashMap<u64, FileId>> {
    let ask = move || {
        move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network)).ok()?;
        files().ok()
    };
    std::thread::Builder::new().spawn(ask).ok()?.join().ok()?
}

/// The file of each bound socket in this thread's network namespace. sock_diag(7) has the layouts.
fn files() -> io::Result<HashMap<u64, FileId>> {
    const SOCK_DIAG_BY_FAMILY: u16 = 20;
    const REQUEST_ALL: u16 = 0x301;
    const AF_UNIX: u8 = 1;
    const SHOW_VFS: u32 = 2;
    const DONE: u16 = 3;
    let request = [
        &40u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &REQUEST_ALL.to_ne_bytes(),
        &[0; 8],
        &[AF_UNIX, 0, 0, 0],
        // In any state, and with any inode.
        &[0xff; 4],
        &[0; 4],
        &SHOW_VFS.to_ne_bytes(),
        &[0; 8],
    ];
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    rustix::net::send(&socket, &request.concat(), SendFlags::empty())?;

    let malformed = || io::Error::other("sock_diag refused");
    let mut files = HashMap::default();
    let mut buffer = vec![0; 32 << 10];
    loop {
        let (length, _) = rustix::net::recv(&socket, &mut buffer[..], RecvFlags::empty())?;
        let mut replies = &buffer[..length];
        while !replies.is_empty() {
            match short_at(replies, 4) {
                Some(DONE) => return Ok(files),
                Some(SOCK_DIAG_BY_FAMILY) => {}
                _ => return Err(malformed()),
            }
            let size = word_at(replies, 0)
                .filter(|size| *size > 0)
                .ok_or_else(malformed)?;
            let (reply, rest) = replies
                .split_at_checked(size as usize)
                .ok_or_else(malformed)?;
            files.extend(bound_file(reply));
            replies = rest;
        }
    }
}

/// A reply has two headers of 16 bytes, and then attributes. That for the file comes first.
fn bound_file(reply: &[u8]) -> Option<(u64, FileId)> {
    const VFS: u16 = 1;
    let file = FileId {
        inode: word_at(reply, 36)?.into(),
        device: kernel_device(word_at(reply, 40)?),
    };
    (short_at(reply, 34)? == VFS).then_some((word_at(reply, 20)?.into(), file))
}

fn short_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn word_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}
