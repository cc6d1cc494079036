//! The files that have lost their last name, and still take space because a process has them open.

use crate::os::System;
use std::fs;

use super::descriptors::target;
use crate::model::census::DeletedFile;
use crate::model::{FileKind, HashSet, Text};
use crate::os::linux::files::target_of;
use crate::os::linux::proc::{self, Status};

/// Those on the devices that `is_wanted`, each once, as far as lapse may look.
pub fn deleted_but_open(_: &System, is_wanted: impl Fn(u64) -> bool) -> Vec<DeletedFile> {
    let mut seen = HashSet::default();
    let mut found = Vec::new();
    for pid in proc::pids().unwrap_or_default() {
        for entry in fs::read_dir(format!("/proc/{pid}/fd"))
            .into_iter()
            .flatten()
            .flatten()
        {
            let link = format!("/proc/{pid}/fd/{}", entry.file_name().display());
            if let Ok(Some(target)) = target(&link)
                && let Some(name) = target.strip_suffix(b" (deleted)")
                && let Some(meta) = target_of(&link.into())
                && meta.kind == FileKind::File
                && meta.links == 0
                && meta.bytes > 0
                && is_wanted(meta.id.device)
                && seen.insert(meta.id)
            {
                let command = Status::of(pid)
                    .ok()
                    .flatten()
                    .map(|status| status.command)
                    .unwrap_or_default();
                found.push(DeletedFile {
                    name: Text::from(name),
                    bytes: meta.bytes,
                    pid,
                    command,
                });
            }
        }
    }
    found
}
