//! All that is in use on this machine, from `lsof`, `ps` and `mount`.
//!
//! If one of them fails, or prints what lapse cannot read, the whole reading is unknown.

use crate::model::Blindness;
use crate::os::System;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use rustix::fs::CWD;

use super::Mounts;
use super::files::{meta, meta_of, stored_path};
use super::lsof::{self, Kind, Listed, Open, Slot};
use super::ps::Table;
use crate::model::census::DeletedFile;
use crate::model::{
    FileId, FileKind, HashSet, How, MountNeed, Namespace, Processes, Text, Unknown, Use, User,
    at_or_below,
};
use crate::os::links::{Way, link_target};
use crate::os::processes::{LISTINGS, forget_own_doing};
use crate::os::scripts::{may_be_an_interpreter, needed_by};

/// How many words of a command line may be one path.
const MOST_WORDS_IN_A_PATH: usize = 8;

pub fn processes(system: &System) -> Result<Processes, Unknown> {
    read(system).map_err(|error| Unknown::cannot_read("the processes", error))
}

fn read(system: &System) -> io::Result<Processes> {
    let start = std::time::Instant::now();
    let others = |table: &Table| others(table, &system.own_commands.since(start));
    let mounts = Mounts::own(system)?;
    let mut listed = lsof::all(system)?;
    let mut asked: HashSet<u32> = listed.iter().map(|process| process.pid).collect();
    let mut table = Table::read(system)?;
    for _ in 1..LISTINGS {
        let new: Vec<u32> = others(&table).filter(|pid| asked.insert(*pid)).collect();
        if new.is_empty() {
            break;
        }
        listed.extend(lsof::of(system, &new)?);
        table = Table::read(system)?;
    }

    let readable = listed.iter().filter(|it| it.working_folder().is_some());
    let readable: HashSet<u32> = readable.map(|process| process.pid).collect();
    let hidden = others(&table).filter(|pid| asked.contains(pid) && !readable.contains(pid));
    let hidden = hidden.min();
    let mut users = merged(&listed, &table, &mounts);
    forget_own_doing(
        &mut users,
        &system.own_commands.since(start),
        system.cleaned_folder.get(),
    );
    let needs = mounts.points().map(|point| MountNeed {
        path: point.clone(),
        how: How::MountsOn,
        at: point.clone(),
    });
    Ok(Processes {
        users,
        namespaces: vec![Namespace {
            pids: Vec::new(),
            needs: needs.collect(),
        }],
        hidden,
        hidepid: table.get(1).is_none(),
        // `ps` is not asked for groups, and on a Mac every user is in `staff`.
        blindness: (crate::os::uid() != 0).then_some(Blindness { shares_group: true }),
    })
}

/// The pids of all but lapse, its own commands, and macOS's kernel, which is listed as 0.
fn others(table: &Table, commands: &HashSet<u32>) -> std::vec::IntoIter<u32> {
    let is_other = |pid: &u32| {
        ![0, std::process::id()].contains(pid)
            && !table.lineage(*pid).any(|above| commands.contains(&above))
    };
    let pids = table.rows().map(|row| row.process.pid);
    pids.filter(is_other).collect::<Vec<_>>().into_iter()
}

/// One user for each pid, however often it was listed.
fn merged(listed: &[Listed], table: &Table, mounts: &Mounts) -> Vec<User> {
    let mut users: BTreeMap<u32, User> = BTreeMap::new();
    for process in listed {
        let place = Place {
            folder: process.working_folder(),
            mounts,
        };
        let user = users.entry(process.pid).or_insert_with(|| User {
            pid: process.pid,
            parent: process.parent,
            command: process.command.clone(),
            container: None,
            uses: place.scripts(process, table),
        });
        // This process has a folder open because lapse is walking it, unless it has a lock on it.
        let is_walked = |file: &Open| {
            process.pid == std::process::id()
                && file.slot == Slot::Descriptor
                && file.kind == Kind::Folder
                && !file.has_lock
        };
        let files = process.files.iter().filter(|file| !is_walked(file));
        user.uses
            .extend(files.filter_map(|file| place.use_of(file)));
    }
    for user in users.values_mut() {
        let mut seen = HashSet::default();
        user.uses
            .retain(|used| seen.insert((used.id, used.how, used.path.clone())));
    }
    users.into_values().collect()
}

impl Listed {
    /// `None` if `lsof` was not allowed to look into the process.
    fn working_folder(&self) -> Option<&Text> {
        let is_it = |file: &&Open| file.slot == Slot::WorkingFolder && file.id.is_some();
        Some(&self.files.iter().find(is_it)?.name)
    }
}

/// Where one process is, which gives its relative paths their meaning.
struct Place<'a> {
    folder: Option<&'a Text>,
    mounts: &'a Mounts,
}

impl Place<'_> {
    fn use_of(&self, file: &Open) -> Option<Use> {
        if file.kind == Kind::UnixSocket {
            return self.socket(&file.name);
        }
        let how = match file.slot {
            Slot::WorkingFolder | Slot::OtherFolder => How::WorksIn,
            Slot::Mapping => How::Mapped,
            Slot::Descriptor if file.kind == Kind::Folder && file.has_lock => How::Locks,
            Slot::Descriptor => How::Open,
        };
        let path = file.name.starts_with(b"/").then(|| file.name.clone());
        (file.id.is_some() || path.is_some()).then_some(Use {
            id: file.id,
            how,
            path,
        })
    }

    /// `lsof` knows a socket only by the name that it was bound to. For one with no name it gives
    /// the peer, as `->0x…`, and on Linux it adds ` type=STREAM`.
    fn socket(&self, address: &[u8]) -> Option<Use> {
        let length = address.windows(5).rposition(|it| it == b"type=");
        let name = address[..length.unwrap_or(address.len())].trim_ascii_end();
        if name.is_empty() || name.starts_with(b"->") || name.starts_with(b"@") {
            return None;
        }
        Some(Use {
            id: None,
            how: How::Open,
            path: Some(self.locate(name)?.0),
        })
    }

    fn scripts(&self, process: &Listed, table: &Table) -> Vec<Use> {
        let program = process.files.iter().find(|file| file.slot == Slot::Mapping);
        let program = program.filter(|file| may_be_an_interpreter(&file.name));
        let Some((program, row)) = program.zip(table.get(process.pid)) else {
            return Vec::new();
        };
        let words = self.words_of(&row.line).into_iter();
        let needed = needed_by(&program.name, words, |word| self.locate(word));
        let by_path = |(path, how)| Use {
            id: None,
            how,
            path: Some(path),
        };
        needed.into_iter().map(by_path).collect()
    }

    /// Splits a command line as `ps` gives it. A space ends a word, unless a file's name goes on
    /// past it: `node My Code/a.js` has two words if `My Code/a.js` exists.
    fn words_of<'l>(&self, mut rest: &'l [u8]) -> Vec<&'l [u8]> {
        /// A script comes early, and each word costs some lookups.
        const MOST_WORDS: usize = 32;
        let mut words = Vec::new();
        while !rest.is_empty() && words.len() < MOST_WORDS {
            let ends = (0..=rest.len()).filter(|end| matches!(rest.get(*end), None | Some(b' ')));
            let ends: Vec<usize> = ends.take(MOST_WORDS_IN_A_PATH).collect();
            let exists = |end: &&usize| matches!(self.locate(&rest[..**end]), Some((_, Some(_))));
            let end = *ends[1..].iter().rfind(exists).unwrap_or(&ends[0]);
            words.push(&rest[..end]);
            rest = rest[end..].trim_ascii_start();
        }
        words
    }

    /// Where a path leads, and what is there. Nothing is looked up on a share, which may hang, nor
    /// in `/dev`, where `stdin` would be lapse's own.
    fn locate(&self, named: &[u8]) -> Option<(Text, Option<FileKind>)> {
        let path = match named {
            [b'/', ..] => named.into(),
            _ => self.folder?.join(named),
        };
        let is_safe =
            |path: &Text| !self.mounts.passes_a_share(path) && !at_or_below(path, b"/dev");
        let target_of = |next: &Text| Ok(is_safe(next).then(|| link_target(next).ok()?).flatten());
        let end = Way::of(&path, target_of).ok()?.end;
        if !is_safe(&end) {
            return Some((end, None));
        }
        let end = stored_path(end);
        let kind = meta(CWD, &end[..]).ok().map(|found| found.kind);
        Some((end, kind))
    }
}

/// Each watched file, with the pid of a watcher. A kqueue watch needs an open descriptor, and so is
/// among the uses already. Nobody can list the watches of FSEvents.
pub fn watches(_: &System) -> Result<Vec<(FileId, u32)>, Unknown> {
    Ok(Vec::new())
}

/// `lsof` cannot show that there is no writer which it may not see.
pub fn all_writers_append(_: &Processes, _: FileId) -> bool {
    false
}

/// Each file that another process has open for writing, with the pid of one writer.
pub fn writers(system: &System) -> Result<crate::model::HashMap<FileId, u32>, Unknown> {
    let all = lsof::all(system).map_err(|error| Unknown::cannot_read("the processes", error))?;
    let others = all.iter().filter(|it| it.pid != std::process::id());
    Ok(others
        .flat_map(|process| {
            process
                .files
                .iter()
                .filter(|it| it.is_for_writing)
                .filter_map(|it| Some((it.id?, process.pid)))
        })
        .collect())
}

/// Those on the devices that `is_wanted`, each once, as far as lapse may look.
pub fn deleted_but_open(system: &System, is_wanted: impl Fn(u64) -> bool) -> Vec<DeletedFile> {
    let mut seen = HashSet::default();
    let mut found = Vec::new();
    for process in lsof::all(system).unwrap_or_default() {
        for file in &process.files {
            if let (Kind::File, Some(0), Some(id)) = (file.kind, file.links, file.id)
                && let Some(bytes @ 1..) = file.length
                && is_wanted(id.device)
                && seen.insert(id)
            {
                found.push(DeletedFile {
                    name: file
                        .name
                        .strip_suffix(b" (deleted)")
                        .unwrap_or(&file.name)
                        .into(),
                    bytes,
                    pid: process.pid,
                    command: process.command.clone(),
                });
            }
        }
    }
    found
}

/// Another process that has a lock on this file, if lapse can see one.
pub fn lock_holder(system: &System, file: &File) -> Option<u32> {
    let id = meta_of(file).ok()?.id;
    let holds = |process: &Listed| {
        let mut files = process.files.iter();
        process.pid != std::process::id() && files.any(|it| it.id == Some(id) && it.has_lock)
    };
    Some(lsof::all(system).ok()?.into_iter().find(holds)?.pid)
}
