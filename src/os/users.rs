//! What every process has open, has mapped or works in, from Linux's `/proc`.

use std::collections::hash_map::Entry;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::proc::{self, Status, is_gone};
use super::sys::target_of;
use crate::model::{FileId, HashMap, How, Processes, Reading, Text, Unknown, Use, User};

/// What the readers of single processes share.
struct Survey {
    mount_namespace: u64,
    /// For each network namespace, the paths of its listening Unix sockets by their inode.
    sockets: Mutex<HashMap<u64, Arc<HashMap<u64, Text>>>>,
    /// Libraries are mapped by many, and looked up once.
    mapped: Mutex<HashMap<FileId, Use>>,
}

pub fn processes() -> Reading<Processes> {
    super::start_thread_pool();
    read().map_err(|error| Unknown::cannot_read("the processes in /proc", error))
}

fn read() -> io::Result<Processes> {
    // Where the kernel has no such file, every process would look as if it had just exited.
    fs::metadata("/proc/self/ns/net")?;
    let survey = Survey {
        mount_namespace: fs::metadata("/proc/self/ns/mnt")?.ino(),
        sockets: Mutex::default(),
        mapped: Mutex::default(),
    };
    let one = |pid: u32| -> io::Result<Option<(User, bool)>> {
        let seen = Status::of(pid).and_then(|status| {
            let Some(status) = status.filter(|status| status.lives() && !status.is_kernel_thread)
            else {
                return Ok(None);
            };
            let (uses, hidden) = match survey.uses(&status) {
                Err(error) if error.kind() == ErrorKind::PermissionDenied => (Vec::new(), true),
                other => (other?, false),
            };
            Ok(Some((
                User {
                    pid,
                    parent: status.parent,
                    command: status.command,
                    container: proc::container_of(pid),
                    uses,
                },
                hidden,
            )))
        });
        match seen {
            Err(error) if is_gone(&error) => Ok(None),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(Some((
                User {
                    pid,
                    ..User::default()
                },
                true,
            ))),
            other => other,
        }
    };
    let seen = proc::pids()?
        .into_par_iter()
        .filter_map(|pid| one(pid).transpose())
        .collect::<io::Result<Vec<_>>>()?;
    let hidden = seen
        .iter()
        .filter(|(_, hidden)| *hidden)
        .map(|(user, _)| user.pid)
        .min();
    let mut users: Vec<_> = seen.into_iter().map(|(user, _)| user).collect();

    // A file that lapse or one of its own commands has open does not count as in use.
    let own = std::process::id();
    let parents: HashMap<_, _> = users.iter().map(|user| (user.pid, user.parent)).collect();
    for user in &mut users {
        if user.pid == own {
            user.uses.retain(|used| used.how != How::Open);
        } else if std::iter::successors(Some(user.parent), |pid| parents.get(pid).copied())
            .take(parents.len())
            .any(|pid| pid == own)
        {
            user.uses.clear();
        }
    }
    Ok(Processes { users, hidden })
}

fn sockets(process: &str) -> io::Result<HashMap<u64, Text>> {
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

impl Survey {
    fn uses(&self, status: &Status) -> io::Result<Vec<Use>> {
        let mut base = format!("/proc/{}", status.pid);
        if status.leader_exited {
            let threads = fs::read_dir(format!("{base}/task"))?.collect::<io::Result<Vec<_>>>()?;
            base = threads
                .last()
                .map_or(base, |thread| thread.path().display().to_string());
        }
        let same_paths = fs::metadata(format!("{base}/ns/mnt"))?.ino() == self.mount_namespace;
        let network = fs::metadata(format!("{base}/ns/net"))?.ino();
        let sockets = match self
            .sockets
            .lock()
            .expect("no reader panics")
            .entry(network)
        {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => new.insert(sockets(&base)?.into()).clone(),
        };
        let mut uses = Vec::new();
        let mut links = vec![
            (format!("{base}/cwd"), How::WorksIn),
            (format!("{base}/root"), How::WorksIn),
            (format!("{base}/exe"), How::Mapped),
        ];
        if status.pid != std::process::id() {
            for entry in fs::read_dir(format!("{base}/fd"))? {
                links.push((entry?.path().display().to_string(), How::Open));
            }
        }
        for (link, how) in links {
            let target = match fs::read_link(&link) {
                Ok(target) => Text::of_path(target),
                Err(error) if is_gone(&error) => continue,
                // A path past the kernel's limit cannot be shown, but its inode still can.
                Err(error) if error.kind() == ErrorKind::InvalidFilename => "/".into(),
                Err(error) => return Err(error),
            };
            let socket = target.utf8().and_then(|text| {
                sockets.get(
                    &text
                        .strip_prefix("socket:[")?
                        .strip_suffix(']')?
                        .parse()
                        .ok()?,
                )
            });
            let (through, path) = match socket {
                Some(path) if path.starts_with(b"/") => (
                    Text::from(format!("{base}/root")).join(&path[1..]),
                    Some(path),
                ),
                Some(relative) => (Text::from(format!("{base}/cwd")).join(relative), None),
                None if target.starts_with(b"/") => (link.into(), Some(&target)),
                None => continue,
            };
            // A file on a dead share or a closed descriptor is not one that lapse could delete.
            uses.extend(target_of(&through).map(|id| Use {
                id,
                how,
                path: path.filter(|_| same_paths).cloned(),
            }));
        }
        for line in proc::read(&format!("{base}/maps"))?.split(|&byte| byte == b'\n') {
            uses.extend(self.mapping(&base, line, same_paths));
        }
        uses.sort_by_key(|used| (used.id, used.how));
        uses.dedup_by_key(|used| (used.id, used.how));
        Ok(uses)
    }

    fn mapping(&self, base: &str, line: &[u8], same_paths: bool) -> Option<Use> {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let mut fields = str::from_utf8(fields).ok()?.split_whitespace().skip(3);
        let ((major, minor), inode) = (
            fields.next()?.split_once(':')?,
            fields.next()?.parse().ok()?,
        );
        let listed = FileId {
            device: rustix::fs::makedev(
                u32::from_str_radix(major, 16).ok()?,
                u32::from_str_radix(minor, 16).ok()?,
            ),
            inode,
        };
        let mut mapped = self.mapped.lock().expect("no reader panics");
        let first_seen = || {
            // On btrfs and overlayfs, `maps` gives another device than `stat` does.
            let found = target_of(&Text::from(format!("{base}/root")).join(&path[1..]))
                .filter(|id| id.inode == inode);
            Use {
                id: found.unwrap_or(listed),
                how: How::Mapped,
                path: found.filter(|_| same_paths).map(|_| path.into()),
            }
        };
        Some(mapped.entry(listed).or_insert_with(first_seen).clone())
    }
}
