//! The name that a folder has during the last look at it: `.lapse-aside-PID.START-NAME`.
//!
//! It says where the folder belongs, and which process is looking. So after a crash the folder can
//! be put back with no state, even on a full disk.
//!
//! A long name leaves no room for all that. The folder is then called `.lapse-aside-PID.START.INODE-HALF`,
//! and the other half is in the name of an empty file beside it, `.lapse-tmp-name-INODE-HALF`.

use crate::os::System;
use crate::providers::Local;
use std::fs::File;
use std::os::fd::AsFd;

use rustix::io::Result;

use super::parent::Parent;
use super::touched::Stamps;
use crate::model::{FileKind, Glob, HashMap, Text, Unknown, last_part, parent_of};
use crate::os::names::Names;
use crate::os::sys::{self, Meta, if_present};
use crate::os::{self};
use crate::providers::files::readings::{
    ASIDE_PREFIX, Aside, AsideState, Search, TEMPORARY_PREFIX,
};
use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};

pub fn name_for(system: &System, name: &[u8]) -> Text {
    named(system, "", name)
}

fn named(system: &System, inode: &str, name: &[u8]) -> Text {
    let (pid, ticks) = system.own_process();
    [
        format!("{ASIDE_PREFIX}{pid}.{ticks:x}{inode}-").as_bytes(),
        name,
    ]
    .concat()
    .as_slice()
    .into()
}

fn start_of_note(inode: &str) -> String {
    format!("{TEMPORARY_PREFIX}name-{inode}-")
}

pub fn is_a_note(name: &[u8]) -> bool {
    name.starts_with(start_of_note("").trim_end_matches('-').as_bytes())
}

/// The file that has the second half of a long name. It is locked until this is dropped, and then goes
/// unless the folder is still aside.
pub struct Note<'p> {
    parent: &'p Parent<'p>,
    name: Vec<u8>,
    /// What the folder is to be called.
    pub aside: Text,
    _locked: File,
}

impl<'p> Note<'p> {
    pub fn make(
        system: &System,
        parent: &'p Parent<'p>,
        folder: &Meta,
        name: &[u8],
    ) -> Result<Self> {
        // Some filesystems refuse a name that ends inside a character.
        let middle = (name.len() / 2..name.len())
            .take(4)
            .find(|at| name[*at] & 0xc0 != 0x80);
        let (first, second) = name.split_at(middle.unwrap_or(name.len() / 2));
        let inode = format!("{:x}", folder.id.inode);
        let name = [start_of_note(&inode).as_bytes(), second].concat();
        let flags =
            OFlags::WRONLY | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(openat(
            &parent.open,
            &name[..],
            flags,
            Mode::RUSR | Mode::WUSR,
        )?);
        let _ = file.try_lock();
        Ok(Self {
            parent,
            name,
            aside: named(system, &format!(".{inode}"), first),
            _locked: file,
        })
    }
}

impl Drop for Note<'_> {
    fn drop(&mut self) {
        if matches!(
            sys::meta(&self.parent.open, &self.aside[..]),
            Err(rustix::io::Errno::NOENT)
        ) {
            // The next apply removes one that stays.
            let _ = unlinkat(&self.parent.open, &self.name[..], AtFlags::empty());
        }
    }
}

/// The process that has set a folder aside, and the folder's own name.
fn parse(at: impl AsFd, name: &[u8]) -> Result<Option<((u32, u64), Text)>> {
    let rest = name
        .strip_prefix(ASIDE_PREFIX.as_bytes())
        .unwrap_or_default();
    let Some(dash) = rest.iter().position(|&byte| byte == b'-') else {
        return Ok(None);
    };
    let (numbers, mut own) = (
        String::from_utf8_lossy(&rest[..dash]),
        rest[dash + 1..].to_vec(),
    );
    let mut numbers = numbers.split('.');
    let (Some(Ok(pid)), Some(Ok(ticks))) = (
        numbers.next().map(str::parse),
        numbers.next().map(|it| u64::from_str_radix(it, 16)),
    ) else {
        return Ok(None);
    };
    if let Some(start) = numbers.next().map(start_of_note) {
        let names = Names::all(sys::open_folder(at, c".")?)?;
        // Without its note, half its name is better than none.
        let second = names
            .iter()
            .find_map(|(name, _)| name.to_bytes().strip_prefix(start.as_bytes()));
        own.extend(second.unwrap_or_default());
    }
    Ok((!matches!(&own[..], b"" | b"." | b"..")).then(|| ((pid, ticks), own.as_slice().into())))
}

/// What the folder at `path`, in the open folder `at`, is. `None` unless another run has set it aside.
pub fn recognise(at: impl AsFd, path: &Text, meta: &Meta, local: &Local) -> Result<Option<Aside>> {
    let Some(((pid, ticks), name)) =
        parse(&at, last_part(path))?.filter(|_| !local.touched.contains(meta.id))
    else {
        return Ok(None);
    };
    // To put back what a run still looks at, as one in another pid namespace, only makes it skip that.
    let is_running = matches!(os::process(local, pid), Ok(Some(found)) if found.ticks == ticks);
    let state = if is_running && (pid, ticks) != local.own_process() {
        AsideState::InHand
    } else if if_present(sys::meta(at, &name[..]))?.is_some() {
        AsideState::Displaced
    } else {
        AsideState::Abandoned
    };
    let origin = Text::from(parent_of(path).unwrap_or(b"/")).join(name);
    Ok(Some(Aside {
        path: path.clone(),
        origin,
        state,
    }))
}

/// Renames the folder `meta` within `parent`, never over anything. The caller has told `touched`
/// that this begins.
pub fn rename(parent: &Parent, meta: &Meta, from: &[u8], to: &[u8], local: &Local) -> Result<()> {
    if !to.starts_with(ASIDE_PREFIX.as_bytes()) {
        parent.expect(to);
    }
    let renamed = sys::rename_to_free(&parent.open, from, &parent.open, to);
    let now_at = if renamed.is_ok() { to } else { from };
    // A rename moves only the ctime. If the mtime has moved too, somebody has been in the folder.
    let after = match sys::meta(&parent.open, now_at) {
        Ok(after) => Some(Stamps {
            modified: meta.modified,
            changed: after.changed,
        }),
        Err(_) => None,
    };
    local.touched.end(meta.id, after);
    renamed
}

/// Looks for paths that a killed run was at work on.
pub struct AfterACrash<'l> {
    local: &'l Local,
    /// By the folder that they are in.
    asides: HashMap<Text, Vec<Aside>>,
}

impl<'l> AfterACrash<'l> {
    pub fn new(local: &'l Local) -> Self {
        Self {
            local,
            asides: HashMap::default(),
        }
    }

    /// Whether a path is there, once a folder that the run had set aside from there has been put back.
    pub fn is_there(&mut self, path: &Text) -> std::result::Result<bool, Unknown> {
        let (local, folder) = (self.local, Text::from(parent_of(path).unwrap_or(b"/")));
        if super::stat(path, local)?.is_some() {
            return Ok(true);
        }
        if !self.asides.contains_key(&folder) {
            let glob = Glob::new(folder.clone(), format!("{ASIDE_PREFIX}*").into());
            let found = super::answers::search(Search::of(glob, FileKind::Folder).into(), local)?;
            if let Some((_, cause)) = found.unreadable.first() {
                return Err(cause.clone());
            }
            self.asides.insert(folder.clone(), found.asides.to_vec());
        }
        let failure = self.asides[&folder]
            .iter()
            .filter(|it| it.origin == *path)
            .find_map(|it| put_back(it, local).err());
        match (super::stat(path, local)?, failure) {
            (None, Some(error)) => Err(Unknown::cannot_read(
                format_args!("{path}, which is set aside"),
                error,
            )),
            (entry, _) => Ok(entry.is_some()),
        }
    }
}

/// Puts back a folder that an earlier run has abandoned.
pub fn put_back(aside: &Aside, local: &Local) -> std::io::Result<()> {
    let Aside { path, origin, .. } = aside.clone();
    let attempt = move |local: &Local| {
        let parent = Parent::reach(parent_of(&path).unwrap_or(b"/"), &local.touched)?;
        let meta = sys::meta(&parent.open, last_part(&path))?;
        local.touched.begin_again(&meta);
        rename(&parent, &meta, last_part(&path), last_part(&origin), local)
    };
    Ok(local.on(&aside.path, attempt)??)
}
