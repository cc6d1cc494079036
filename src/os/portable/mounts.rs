//! The mounts, from `mount`.

use crate::os::System;
use crate::os::filesystem::Filesystem;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::RwLock;

use super::dialect::MOUNT_NAMES_TYPE;
use super::files::DATA_VOLUME;
use super::tools::{garbled, lines, output_of};
use crate::model::{FileId, Text, Unknown, at_or_below, parent_of};
use crate::os::{rebased, shares};

/// The tops of the mounts that have the device of the folder around them, as macOS's data volume
/// has. `stat` alone would not show them to be mounts. They are as last read.
#[derive(Default)]
pub struct Memory(RwLock<Vec<FileId>>);

impl Memory {
    pub fn is_a_disguised_top(&self, file: FileId) -> bool {
        self.0.read().expect("no holder panics").contains(&file)
    }
}

pub struct Mounts(Vec<Mount>);

#[derive(Debug, PartialEq)]
struct Mount {
    point: Text,
    is_share: bool,
    kind: Text,
}

/// What is before and after the last `mark`.
fn split_at_last<'a>(text: &'a [u8], mark: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = text.windows(mark.len()).rposition(|it| it == mark)?;
    Some((&text[..at], &text[at + mark.len()..]))
}

impl Mount {
    /// macOS prints `/dev/disk4s1 on /Volumes/Backup (apfs, local)`. A `mount` that `names_type`
    /// prints `/dev/sdb1 on /mnt/backup type ext4 (rw)`.
    fn parse(line: &[u8], names_type: bool) -> Option<Self> {
        let start = line.windows(5).position(|it| it == b" on /")? + 4;
        let (place, options) = split_at_last(line[start..].strip_suffix(b")")?, b" (")?;
        let (point, kind) = if names_type {
            split_at_last(place, b" type ")?
        } else {
            (place, options.split(|&byte| byte == b',').next()?)
        };
        Some(Self {
            point: point.into(),
            is_share: shares::is_kind_of_share(kind),
            kind: kind.into(),
        })
    }
}

impl Mounts {
    pub fn read(system: &System) -> Result<Self, Unknown> {
        Self::own(system).map_err(|error| Unknown::cannot_read("the mounts", error))
    }

    pub fn own(system: &System) -> io::Result<Self> {
        let mounts = Self::parse(&output_of(system, "mount", &[])?, MOUNT_NAMES_TYPE);
        let mounts = mounts.ok_or_else(|| garbled("mount"))?;
        let tops = mounts
            .points()
            .filter_map(|point| mounts.disguised_top(point));
        *system.backend.0.write().expect("no holder panics") = tops.collect();
        Ok(mounts)
    }

    fn parse(output: &[u8], names_type: bool) -> Option<Self> {
        let mut all = Vec::new();
        for line in lines(output) {
            let mount = Mount::parse(line, names_type)?;
            // A share that is listed on the data volume is reached through a firmlink too.
            let short = rebased(&mount.point, DATA_VOLUME, &"/".into());
            all.extend(short.filter(|_| mount.is_share).map(|point| Mount {
                point,
                kind: mount.kind.clone(),
                ..mount
            }));
            all.push(mount);
        }
        Some(Self(all))
    }

    fn disguised_top(&self, point: &Text) -> Option<FileId> {
        if self.passes_a_share(point) {
            return None;
        }
        let around = Text::from(parent_of(point)?).path().metadata().ok()?;
        let top = point.path().metadata().ok()?;
        (top.dev() == around.dev()).then(|| FileId {
            device: top.dev(),
            inode: top.ino(),
        })
    }

    pub fn points(&self) -> impl Iterator<Item = &Text> {
        self.0.iter().map(|mount| &mount.point)
    }

    pub fn share_points(&self) -> impl Iterator<Item = &Text> {
        let shares = self.0.iter().filter(|mount| mount.is_share);
        shares.map(|mount| &mount.point)
    }

    /// Whether looking `path` up may have to wait for a server.
    pub(super) fn passes_a_share(&self, path: &[u8]) -> bool {
        self.share_points().any(|point| at_or_below(path, point))
    }

    /// Where the filesystem is mounted that `path`, which has no link in it, is on.
    pub fn describe(&self, path: &[u8]) -> Option<Filesystem> {
        let above = self
            .0
            .iter()
            .filter(|mount| at_or_below(path, &mount.point));
        let mount = above.max_by_key(|mount| mount.point.len())?;
        Some(Filesystem::new(&mount.point, &mount.kind, b""))
    }

    pub fn point_of(&self, path: &[u8]) -> Option<Text> {
        let above = self.points().filter(|point| at_or_below(path, point));
        above.max_by_key(|point| point.len()).cloned()
    }

    /// Every path that leads to the same place as `path` through another mount. macOS has no bind
    /// mounts.
    #[cfg_attr(not(feature = "docker"), allow(dead_code))]
    pub fn aliases(&self, _path: &Text) -> Vec<Text> {
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written by hand in the form of macOS's mount(8).
    const MACOS: &str = "/dev/disk3s1s1 on / (apfs, sealed, local, read-only, journaled)
/dev/disk3s5 on /System/Volumes/Data (apfs, local, journaled, nobrowse, protect)
map auto_home on /System/Volumes/Data/home (autofs, automounted, nobrowse)
//me@nas/x on /Volumes/Old (2024) type a (smbfs, nodev, nosuid, mounted by me)
";

    #[test]
    fn shares_are_known_by_their_type_under_each_of_their_names() {
        let mounts = Mounts::parse(MACOS.as_bytes(), false).unwrap();
        let shares: Vec<String> = mounts.share_points().map(Text::to_string).collect();
        assert_eq!(
            shares,
            [
                "/home",
                "/System/Volumes/Data/home",
                "/Volumes/Old (2024) type a"
            ]
        );
        assert_eq!(mounts.point_of(b"/home/me"), Some("/home".into()));
        assert_eq!(mounts.point_of(b"/homework"), Some("/".into()));
    }

    proptest::proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_name_of_a_volume_is_read_back(name in "( on /| type |[ (),a/é]){0,8}", names_type: bool) {
            let ending = if names_type { "type nfs (rw)" } else { "(nfs, nodev)" };
            let line = format!("host:/ on /{name} {ending}");
            let expected = Mount { point: format!("/{name}").into(), is_share: true, kind: "nfs".into() };
            assert_eq!(Mount::parse(line.as_bytes(), names_type), Some(expected));
        }
    }

    #[test]
    fn a_type_after_the_mount_point_is_no_part_of_it() {
        let line = b"host:/ on /mnt/a type b type fuse.sshfs (rw,nosuid)";
        let expected = Mount {
            point: "/mnt/a type b".into(),
            kind: "fuse.sshfs".into(),
            is_share: true,
        };
        assert_eq!(Mount::parse(line, true), Some(expected));
        assert_eq!(Mount::parse(b"mount: no such table", true), None);
    }
}
