//! Listing a folder, a batch at a time.

use std::ffi::CStr;
use std::os::fd::AsFd;

use rustix::fs::FileType;
use rustix::io::Result;

use super::backend;
use super::sys::{if_present, kind_of, meta};
use crate::model::FileKind;

/// Some of a folder's names.
#[derive(Default)]
pub struct Names {
    bytes: Vec<u8>,
    items: Vec<Item>,
}

struct Item {
    inode: u64,
    start: u32,
    end: u32,
    kind: Option<FileKind>,
}

impl Item {
    /// With its closing NUL.
    fn name<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start as usize..self.end as usize]
    }
}

/// A name, and its kind where the filesystem tells it.
pub type Name<'a> = (&'a CStr, Option<FileKind>);

impl Names {
    fn with_room_for(count: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(16 * count),
            items: Vec::with_capacity(count),
        }
    }

    fn push(&mut self, name: &[u8], inode: u64, kind: Option<FileKind>) {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(name);
        self.items.push(Item {
            inode,
            start,
            end: self.bytes.len() as u32,
            kind,
        });
    }

    /// A name that a folder may have.
    pub fn one(name: &[u8]) -> Self {
        let mut names = Self::default();
        names.push(&[name, b"\0"].concat(), 0, None);
        names
    }

    pub fn of<'n>(all: impl IntoIterator<Item = (&'n [u8], FileKind)>) -> Self {
        let mut names = Self::default();
        for (name, kind) in all {
            names.push(&[name, b"\0"].concat(), 0, Some(kind));
        }
        names
    }

    /// Asks for the kinds that the filesystem has not told. A name that has gone meanwhile gets none.
    pub fn with_kinds(mut self, folder: impl AsFd) -> Result<Self> {
        for item in self.items.iter_mut().filter(|item| item.kind.is_none()) {
            let name = item
                .name(&self.bytes)
                .strip_suffix(b"\0")
                .unwrap_or_default();
            item.kind = if_present(meta(&folder, name))?.map(|meta| meta.kind);
        }
        Ok(self)
    }

    pub fn has(&self, name: &[u8]) -> bool {
        let mut all = self.items.iter().map(|item| item.name(&self.bytes));
        all.any(|own| own.strip_suffix(b"\0") == Some(name))
    }

    /// Each name whose kind is known.
    pub fn each(&self) -> impl Iterator<Item = (&[u8], FileKind)> {
        self.items
            .iter()
            .filter_map(|item| Some((item.name(&self.bytes).strip_suffix(b"\0")?, item.kind?)))
    }

    /// Adds a name as the system has listed it.
    #[inline]
    pub(super) fn add(&mut self, name: &CStr, inode: u64, kind: FileType) {
        super::shares::note_progress();
        if !matches!(name.to_bytes(), b"." | b"..") {
            self.push(name.to_bytes_with_nul(), inode, kind_of(kind));
        }
    }

    /// The next names of an open folder, at least `wanted` if there are as many; `None` at its end.
    pub fn next(folder: impl AsFd, wanted: usize) -> Result<Option<Self>> {
        let mut names = Self::with_room_for(128);
        backend::files::list(folder.as_fd(), wanted, &mut names)?;
        Ok(Some(names).filter(|names| !names.items.is_empty()))
    }

    /// All that are left.
    pub fn all(folder: impl AsFd) -> Result<Self> {
        Ok(Self::next(folder, usize::MAX)?.unwrap_or_default())
    }

    /// The order in which a filesystem's own tables are quickest to read and change.
    pub fn by_inode(mut self) -> Self {
        self.items.sort_unstable_by_key(|item| item.inode);
        self
    }

    pub fn by_name(mut self) -> Self {
        self.items
            .sort_unstable_by_key(|item| item.name(&self.bytes));
        self
    }

    fn part<'i>(&self, items: impl Iterator<Item = &'i Item>) -> Self {
        let mut part = Self::with_room_for(items.size_hint().0);
        items.for_each(|item| part.push(item.name(&self.bytes), item.inode, item.kind));
        part
    }

    pub fn in_pieces(&self, size: usize) -> impl Iterator<Item = Self> {
        self.items.chunks(size).map(|items| self.part(items.iter()))
    }

    /// Of names that are sorted, those that have either start.
    pub fn starting_with(&self, starts: [&str; 2]) -> Self {
        let [first, second] = starts.map(str::as_bytes).map(|start| {
            let from = self
                .items
                .partition_point(|item| item.name(&self.bytes) < start);
            from..from
                + self.items[from..]
                    .partition_point(|item| item.name(&self.bytes).starts_with(start))
        });
        let places = first
            .clone()
            .chain(second.filter(|place| !first.contains(place)));
        self.part(places.map(|place| &self.items[place]))
    }

    /// Each name, with its inode.
    #[cfg(any(not(target_os = "linux"), feature = "portable"))]
    pub(super) fn with_inodes(&self) -> impl Iterator<Item = (&[u8], u64)> {
        let names = self.iter().map(|(name, _)| name.to_bytes());
        names.zip(self.items.iter().map(|item| item.inode))
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Name<'_>> {
        self.items.iter().map(|item| {
            let name = CStr::from_bytes_with_nul(item.name(&self.bytes));
            (name.expect("copied from a C string"), item.kind)
        })
    }
}
