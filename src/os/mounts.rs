//! This process's mounts, from Linux's `mountinfo`.

use crate::model::{Reading, Text, Unknown, at_or_below, below};

pub struct Mounts(Vec<Mount>);

pub(super) struct Mount {
    device: Text,
    /// The folder of its filesystem that it shows.
    pub root: Text,
    pub point: Text,
}

/// `path`, which is at or below `from`, moved to `to`.
pub fn rebased(path: &[u8], from: &[u8], to: &Text) -> Option<Text> {
    at_or_below(path, from).then(|| below(path, from).map_or(to.clone(), |rest| to.join(rest)))
}

/// The kernel writes spaces, tabs, line breaks and backslashes in octal.
fn unescape(field: &[u8]) -> Text {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let first = pieces.next().unwrap_or(field).iter().copied();
    let octal = |piece: &[u8]| {
        piece
            .iter()
            .take(3)
            .fold(0u8, |byte, digit| byte << 3 | digit & 7)
    };
    first
        .chain(pieces.flat_map(|piece| {
            [octal(piece)]
                .into_iter()
                .chain(piece.iter().skip(3).copied())
        }))
        .collect::<Vec<_>>()
        .as_slice()
        .into()
}

impl Mounts {
    pub fn read() -> Reading<Self> {
        let table = super::proc::read("/proc/self/mountinfo")
            .map_err(|error| Unknown::cannot_read("the mounts", error))?;
        let mount = |line: &[u8]| match line.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
            [_, _, device, root, point, ..] => Some(Mount {
                device: device.into(),
                root: unescape(root),
                point: unescape(point),
            }),
            _ => None,
        };
        Ok(Self(
            table
                .split(|&byte| byte == b'\n')
                .filter_map(mount)
                .collect(),
        ))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Mount> {
        self.0.iter()
    }

    /// Every path that leads to the same place as `path` through some mount of its filesystem.
    pub fn aliases(&self, path: &Text) -> Vec<Text> {
        let own = self
            .iter()
            .filter(|mount| at_or_below(path, &mount.point))
            .max_by_key(|mount| mount.point.len());
        let Some((own, inner)) =
            own.and_then(|own| Some((own, rebased(path, &own.point, &own.root)?)))
        else {
            return Vec::new();
        };
        self.iter()
            .filter(|mount| mount.device == own.device)
            .filter_map(|mount| rebased(&inner, &mount.root, &mount.point))
            .collect()
    }
}
