//! What processes watch with inotify or fanotify. An indexer may watch a million folders, so this
//! is read apart from the other uses, and only when it matters.

use crate::os::System;
use std::fs;
use std::io::{self, ErrorKind};

use rayon::prelude::{IntoParallelIterator, ParallelIterator};

use super::descriptors::target;
use super::kernel_device;
use crate::model::{FileId, HashMap, Unknown};
use crate::os::Mounts;
use crate::os::linux::proc::{self, is_gone};

/// Each watched file, with the pid of a watcher, sorted.
pub fn watches(system: &System) -> Result<Vec<(FileId, u32)>, Unknown> {
    let cannot = |error| Unknown::cannot_read("the watches in /proc", error);
    let of_process = |pid: u32| match watched_by(pid) {
        // The survey of the processes reports those that lapse may not look into.
        Err(error) if is_gone(&error) || error.kind() == ErrorKind::PermissionDenied => {
            Ok(Vec::new())
        }
        other => Ok(other?.into_iter().map(|id| (id, pid)).collect()),
    };
    let start = std::time::Instant::now();
    let mut pids = proc::pids().map_err(cannot)?;
    // A command that is being started still has lapse's own watches.
    let own_commands = system.own_commands.since(start);
    pids.retain(|pid| *pid != std::process::id() && !own_commands.contains(pid));
    let listed: io::Result<Vec<Vec<_>>> =
        system.parallel(|| pids.into_par_iter().map(of_process).collect());

    let mounts = Mounts::read(system)?;
    let mut devices: HashMap<u64, Vec<FileId>> = HashMap::default();
    let mut watches = Vec::new();
    for (id, pid) in listed.map_err(cannot)?.into_iter().flatten() {
        let spellings = devices
            .entry(id.device)
            .or_insert_with(|| mounts.as_stat_gives(id));
        watches.extend(
            spellings
                .iter()
                .map(|&FileId { device, .. }| (FileId { device, ..id }, pid)),
        );
    }
    watches.sort();
    Ok(watches)
}

fn watched_by(pid: u32) -> io::Result<Vec<FileId>> {
    let mut watched = Vec::new();
    for entry in fs::read_dir(format!("/proc/{pid}/fd"))? {
        let number = entry?.file_name();
        let target = target(&format!("/proc/{pid}/fd/{}", number.display()))?;
        if !matches!(
            target.as_deref(),
            Some(b"anon_inode:inotify" | b"anon_inode:[fanotify]")
        ) {
            continue;
        }
        match proc::read(&format!("/proc/{pid}/fdinfo/{}", number.display())) {
            Err(error) if is_gone(&error) => {}
            other => watched.extend(String::from_utf8_lossy(&other?).lines().filter_map(parse)),
        }
    }
    Ok(watched)
}

/// `inotify wd:1 ino:2a sdev:800001 mask:100 …`
fn parse(line: &str) -> Option<FileId> {
    let field = |name: &str| line.split(' ').find_map(|word| word.strip_prefix(name));
    Some(FileId {
        device: kernel_device(u32::from_str_radix(field("sdev:")?, 16).ok()?),
        inode: u64::from_str_radix(field("ino:")?, 16).ok()?,
    })
}
