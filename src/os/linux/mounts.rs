//! The mounts that one process sees, from Linux's `mountinfo`.

use crate::os::System;
use std::io;

use crate::model::{FileId, HashMap, Text, Unknown, folders_above};
use crate::os::filesystem::Filesystem;
use crate::os::{rebased, shares};

pub struct Mounts {
    all: Vec<Mount>,
    by_id: HashMap<u32, usize>,
    by_point: HashMap<Box<[u8]>, Vec<usize>>,
    by_device: HashMap<u64, Vec<usize>>,
}

pub(super) struct Mount {
    id: u32,
    parent: u32,
    /// On btrfs this is not the device that `stat` gives.
    pub device: u64,
    /// The folder of its filesystem that it shows.
    pub root: Text,
    pub point: Text,
    pub kind: Text,
    pub source: Text,
    /// The filesystem's own, each as `name` or `name=value`.
    options: Vec<Text>,
}

/// A file by its filesystem and its path from that filesystem's top. Unlike an ordinary path, it
/// means the same in every namespace.
#[derive(PartialEq)]
pub(super) struct Location {
    device: u64,
    inner: Text,
}

/// The kernel writes spaces, tabs, line breaks and backslashes in octal.
pub(super) fn unescape(field: &[u8]) -> Text {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut plain = pieces.next().unwrap_or(field).to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.len().min(3));
        plain.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        plain.extend(rest);
    }
    plain.as_slice().into()
}

impl Mount {
    /// `36 35 98:0 /root /point rw master:1 - ext4 /dev/vda rw,errors=continue`
    fn parse(line: &[u8]) -> Option<Self> {
        let number = |field: &[u8]| str::from_utf8(field).ok()?.parse::<u32>().ok();
        let fields: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();
        let [id, parent, device, root, point, rest @ ..] = &fields[..] else {
            return None;
        };
        let dash = rest.iter().position(|field| *field == b"-")?;
        let [kind, source, options, ..] = &rest[dash + 1..] else {
            return None;
        };
        let mut device = device.split(|&byte| byte == b':').map(number);
        Some(Self {
            id: number(id)?,
            parent: number(parent)?,
            device: rustix::fs::makedev(device.next()??, device.next()??),
            root: unescape(root),
            point: unescape(point),
            kind: unescape(kind),
            source: unescape(source),
            options: options.split(|&byte| byte == b',').map(unescape).collect(),
        })
    }

    /// The value of each option with this name.
    pub fn options<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a [u8]> {
        let value = |option: &'a Text| option.strip_prefix(name.as_bytes())?.strip_prefix(b"=");
        self.options.iter().filter_map(value)
    }

    pub fn is_share(&self) -> bool {
        shares::is_kind_of_share(&self.kind)
    }

    /// The file or folder that it shows.
    pub fn shown(&self) -> Location {
        Location {
            device: self.device,
            inner: self.root.clone(),
        }
    }

    fn locate(&self, path: &[u8]) -> Option<Location> {
        Some(Location {
            device: self.device,
            inner: rebased(path, &self.point, &self.root)?,
        })
    }
}

impl Mounts {
    /// lapse's own.
    pub fn read(system: &System) -> Result<Self, Unknown> {
        Self::own(system).map_err(|error| Unknown::cannot_read("the mounts", error))
    }

    pub fn own(_: &System) -> io::Result<Self> {
        Self::of_process("/proc/self")
    }

    pub fn points(&self) -> impl Iterator<Item = &Text> {
        self.iter().map(|mount| &mount.point)
    }

    pub fn share_points(&self) -> impl Iterator<Item = &Text> {
        let shares = self.iter().filter(|mount| mount.is_share());
        shares.map(|mount| &mount.point)
    }

    /// Where the filesystem is mounted that `path`, which has no link in it, is on.
    pub fn point_of(&self, path: &[u8]) -> Option<Text> {
        Some(self.containing(path)?.point.clone())
    }

    /// The filesystem that `path`, which has no link in it, is on.
    pub fn describe(&self, path: &[u8]) -> Option<Filesystem> {
        let mount = self.containing(path)?;
        Some(Filesystem::new(&mount.point, &mount.kind, &mount.source))
    }

    /// `process` is its folder in `/proc`.
    pub(super) fn of_process(process: &str) -> io::Result<Self> {
        let table = super::proc::read(&format!("{process}/mountinfo"))?;
        if !table.is_empty() && !table.ends_with(b"\n") {
            return Err(io::Error::other("the table of mounts is cut off"));
        }
        Ok(Self::parse(&table))
    }

    fn parse(table: &[u8]) -> Self {
        let lines = table.split(|&byte| byte == b'\n');
        let mut mounts = Self {
            all: lines.filter_map(Mount::parse).collect(),
            by_id: HashMap::default(),
            by_point: HashMap::default(),
            by_device: HashMap::default(),
        };
        for (index, mount) in mounts.all.iter().enumerate() {
            mounts.by_id.insert(mount.id, index);
            mounts
                .by_point
                .entry(mount.point[..].into())
                .or_default()
                .push(index);
            mounts
                .by_device
                .entry(mount.device)
                .or_default()
                .push(index);
        }
        mounts
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.all.iter()
    }

    fn at(&self, point: &[u8]) -> impl Iterator<Item = &Mount> {
        let indices = self.by_point.get(point).into_iter().flatten();
        indices.map(|index| &self.all[*index])
    }

    fn of_device(&self, device: u64) -> impl Iterator<Item = &Mount> {
        let indices = self.by_device.get(&device).into_iter().flatten();
        indices.map(|index| &self.all[*index])
    }

    fn parent(&self, mount: &Mount) -> Option<&Mount> {
        let parent = &self.all[*self.by_id.get(&mount.parent)?];
        (parent.id != mount.id).then_some(parent)
    }

    /// The mount that `path` leads into. One that a later mount covers is never it.
    pub(super) fn containing(&self, path: &[u8]) -> Option<&Mount> {
        let way: Vec<&[u8]> = std::iter::once(path).chain(folders_above(path)).collect();
        let mut current: Option<&Mount> = None;
        for point in way.into_iter().rev() {
            while let Some(on_top) = self.at(point).find(|mount| {
                self.parent(mount).map(|parent| parent.id) == current.map(|current| current.id)
            }) {
                current = Some(on_top);
            }
        }
        current
    }

    /// Whether one of these mounts shows the same thing at the same place.
    pub(super) fn has_one_like(&self, other: &Mount) -> bool {
        self.at(&other.point)
            .any(|mount| mount.shown() == other.shown())
    }

    /// Whether looking `path` up may have to wait for a server.
    pub(super) fn passes_a_share(&self, path: &[u8]) -> bool {
        let mut way = std::iter::once(path).chain(folders_above(path));
        way.any(|point| self.at(point).any(Mount::is_share))
    }

    /// `path` has no link in it.
    pub(super) fn locate(&self, path: &[u8]) -> Option<Location> {
        self.containing(path)?.locate(path)
    }

    /// The folder or file that `mount` covers.
    pub(super) fn under(&self, mount: &Mount) -> Option<Location> {
        self.parent(mount)?.locate(&mount.point)
    }

    /// Every path that leads to `location`.
    pub(super) fn paths_to(&self, location: &Location) -> Vec<Text> {
        let through = |mount: &Mount| {
            let path = rebased(&location.inner, &mount.root, &mount.point)?;
            (self.containing(&path)?.id == mount.id).then_some(path)
        };
        self.of_device(location.device)
            .filter_map(through)
            .collect()
    }

    /// Every path that leads to the same place as `path` through some mount of its filesystem.
    #[cfg_attr(not(feature = "docker"), allow(dead_code))]
    pub fn aliases(&self, path: &Text) -> Vec<Text> {
        self.locate(path)
            .map_or(Vec::new(), |location| self.paths_to(&location))
    }

    /// The ids that `stat` may give for a file which the kernel lists elsewhere by `listed`. On
    /// btrfs, `stat` gives each subvolume a device of its own.
    pub(super) fn as_stat_gives(&self, listed: FileId) -> Vec<FileId> {
        let subvolumes = self
            .of_device(listed.device)
            .filter(|mount| &mount.kind[..] == b"btrfs" && !self.passes_a_share(&mount.point))
            .filter_map(|mount| super::files::target_of(&mount.point));
        let devices = subvolumes.map(|top| top.id.device).chain([listed.device]);
        devices.map(|device| FileId { device, ..listed }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "1 0 8:1 / / rw - ext4 /dev/sda1 rw
2 1 8:1 /srv/a\\040b /view rw shared:1 - ext4 /dev/sda1 rw
3 1 8:1 /srv /tmp/srv rw - ext4 /dev/sda1 rw
4 1 0:9 / /tmp rw - tmpfs tmpfs rw
5 1 0:8 / /net rw - fuse.sshfs host:/ rw";

    #[test]
    fn a_path_has_a_name_through_each_mount_that_is_not_covered() {
        let mounts = Mounts::parse(TABLE.as_bytes());
        let aliases = |path: &str| mounts.aliases(&path.into());
        assert_eq!(aliases("/view/x"), ["/srv/a b/x".into(), "/view/x".into()]);
        assert_eq!(aliases("/tmp/srv/x"), ["/tmp/srv/x".into()]);
    }

    proptest::proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_damaged_table_gives_only_absolute_names(at in 0..TABLE.len(), cut in 0..4usize, noise in "[0-9 /\\\\:\n-]{0,6}") {
            let table = [&TABLE[..at], &noise, TABLE.get(at + cut..).unwrap_or("")].concat();
            let aliases = Mounts::parse(table.as_bytes()).aliases(&"/view/x".into());
            assert!(aliases.iter().all(|alias| alias.starts_with(b"/") && alias.ends_with(b"x")));
        }
    }

    #[test]
    fn a_share_is_passed_by_what_is_at_or_below_it() {
        let mounts = Mounts::parse(TABLE.as_bytes());
        let passes = [&b"/net"[..], b"/net/x", b"/network"].map(|path| mounts.passes_a_share(path));
        assert_eq!(passes, [true, true, false]);
    }
}
