//! The paths that mounts need, in every namespace that has a process, whatever runtime made it.

use crate::os::System;
use std::fs;
use std::sync::Arc;

use super::view::View;
use crate::model::{HashMap, HashSet, How, MountNeed, Namespace, Text, folders_above};
use crate::os::linux::mounts::{Mount, unescape};
use crate::os::linux::proc;

/// The options that name an overlay's layers. Only `lowerdir` can list several.
const LAYERS: [&str; 4] = ["upperdir", "workdir", "lowerdir+", "datadir+"];

struct Finder<'a> {
    own: &'a View,
    /// The file behind each loop device.
    loops: Vec<Loop>,
    mounted_loops: HashSet<Text>,
    /// Containers share most of their layers, so each is resolved once.
    resolved: HashMap<Text, Vec<Text>>,
}

struct Loop {
    device: Text,
    file: Text,
}

/// `members` has each process's pid and view. lapse's own namespace comes last.
pub fn namespaces<'v>(
    system: &System,
    own: &View,
    members: impl Iterator<Item = (u32, &'v View)>,
) -> Vec<Namespace> {
    let mut places = HashMap::default();
    let mut others: Vec<(&View, Vec<u32>)> = Vec::new();
    for (pid, view) in members.filter(|(_, view)| !view.is_lapses()) {
        let place = *places.entry(Arc::as_ptr(&view.mounts)).or_insert_with(|| {
            others.push((view, Vec::new()));
            others.len() - 1
        });
        others[place].1.push(pid);
    }
    let mut finder = Finder {
        own,
        loops: loops(),
        mounted_loops: HashSet::default(),
        resolved: HashMap::default(),
    };
    let mut namespaces: Vec<Namespace> = others
        .into_iter()
        .map(|(view, pids)| Namespace {
            pids,
            needs: finder.needs(view),
        })
        .collect();

    let mut needs = finder.needs(own);
    // A container is given its mounts so that lapse can clean them.
    if proc::own_container(system).is_some() {
        for need in needs.iter_mut().filter(|need| need.how == How::Mounts) {
            need.how = How::MountsIdly;
        }
    }
    needs.extend(finder.devices());
    namespaces.push(Namespace {
        pids: Vec::new(),
        needs,
    });
    namespaces
}

impl Finder<'_> {
    fn needs(&mut self, view: &View) -> Vec<MountNeed> {
        let mut needs = Vec::new();
        for mount in view.mounts.iter() {
            let mut add = |how: How, paths: Vec<Text>| {
                let at = &mount.point;
                needs.extend(paths.into_iter().map(|path| MountNeed {
                    path,
                    how,
                    at: at.clone(),
                }));
            };
            let covered = view.mounts.under(mount);
            // The top of a filesystem is a mount point wherever lapse sees it.
            if &mount.root[..] != b"/" && !mount.root.ends_with(b"//deleted") {
                let mut sources = self.own.mounts.paths_to(&mount.shown());
                // Where lapse has the same mount, its mount point is one more name of its source.
                if self.own.mounts.has_one_like(mount) {
                    add(
                        How::MountsOn,
                        sources
                            .extract_if(.., |path| *path == mount.point)
                            .collect(),
                    );
                }
                // A sandbox with a root of its own may have a path just where the host has it.
                let is_onto_itself =
                    covered == Some(mount.shown()) || sources.contains(&mount.point);
                let is_subvolume = mount.options("subvol").any(|path| path == &mount.root[..]);
                add(
                    if is_onto_itself || is_subvolume {
                        How::MountsIdly
                    } else {
                        How::Mounts
                    },
                    sources,
                );
            }
            if let Some(covered) = &covered {
                add(How::MountsOn, self.own.mounts.paths_to(covered));
            }
            add(How::Layer, self.layers(view, mount));
            add(How::Backs, self.loop_files(mount));
            // bindfs, ecryptfs and erofs name their folder or image in place of a device.
            if let [b'/', rest @ ..] = &mount.source[..]
                && !rest.starts_with(b"/")
                && !rest.starts_with(b"dev/")
            {
                add(How::Mounts, self.named(view, &mount.source));
            }
        }
        needs.sort();
        needs.dedup();
        needs
    }

    fn layers(&mut self, view: &View, mount: &Mount) -> Vec<Text> {
        if &mount.kind[..] != b"overlay" {
            return Vec::new();
        }
        let single = LAYERS
            .iter()
            .flat_map(|name| mount.options(name))
            .map(Text::from);
        let listed = mount.options("lowerdir").flat_map(split_layers);
        let (absolute, relative): (Vec<Text>, Vec<Text>) = single
            .chain(listed)
            .partition(|layer| layer.starts_with(b"/"));

        // The kernel keeps a layer's path as it was typed, and not the folder that it was typed in.
        // That is nearly always one above the mount point or above another layer.
        let anchors = absolute.iter().chain([&mount.point]);
        let starts: HashSet<&[u8]> = anchors.flat_map(|path| folders_above(path)).collect();
        let mut guesses = Vec::new();
        for start in starts {
            guesses.extend(relative.iter().map(|layer| Text::from(start).join(layer)));
        }
        guesses.retain(|guess| self.exists(guess));
        // Nobody makes an overlay from inside itself.
        let view = if &mount.point[..] == b"/" {
            self.own
        } else {
            view
        };
        absolute
            .iter()
            .chain(&guesses)
            .flat_map(|layer| self.named(view, layer))
            .collect()
    }

    fn exists(&self, path: &Text) -> bool {
        let end = self
            .own
            .way_of(path)
            .and_then(|way| self.own.reach(&way.end));
        end.is_some_and(|end| end.path().exists())
    }

    /// What a path in a mount's options may mean. The mount was made either in its own namespace, or
    /// in lapse's before that was copied.
    fn named(&mut self, view: &View, written: &Text) -> Vec<Text> {
        let own = self.own;
        let resolve = |view: &View| -> Vec<Text> {
            let way = view
                .way_of(written)
                .into_iter()
                .flat_map(|way| way.into_paths());
            way.flat_map(|path| view.names_in(own, &path)).collect()
        };
        let mut paths = self
            .resolved
            .entry(written.clone())
            .or_insert_with(|| resolve(own))
            .clone();
        if !view.is_lapses() {
            paths.extend(resolve(view));
        }
        paths
    }

    /// The file behind the mount's device, which may be a partition such as `/dev/loop0p1`.
    fn loop_files(&mut self, mount: &Mount) -> Vec<Text> {
        let is_its_device = |candidate: &&Loop| {
            matches!(
                mount.source.strip_prefix(&candidate.device[..]),
                Some([] | [b'p', ..])
            )
        };
        let Some(Loop { device, file }) = self.loops.iter().find(is_its_device) else {
            return Vec::new();
        };
        self.mounted_loops.insert(device.clone());
        self.own.names_in(self.own, file)
    }

    /// The files behind loop devices that nothing mounts directly, and swap files.
    fn devices(&self) -> Vec<MountNeed> {
        let idle = self
            .loops
            .iter()
            .filter(|it| !self.mounted_loops.contains(&it.device));
        let mut files: Vec<(Text, Text)> = idle
            .map(|it| (it.file.clone(), it.device.clone()))
            .collect();
        let swaps = proc::read("/proc/swaps").unwrap_or_default();
        for line in swaps
            .split(|&byte| byte == b'\n')
            .filter(|line| line.starts_with(b"/"))
        {
            let file = line.split(u8::is_ascii_whitespace).next().unwrap_or(line);
            files.push((unescape(file), "swap".into()));
        }
        let needs = |(file, at): (Text, Text)| {
            let paths = self.own.names_in(self.own, &file).into_iter();
            paths.map(move |path| MountNeed {
                path,
                how: How::Backs,
                at: at.clone(),
            })
        };
        files.into_iter().flat_map(needs).collect()
    }
}

/// `a:b\:c` is the two layers `a` and `b:c`.
fn split_layers(list: &[u8]) -> Vec<Text> {
    let mut layers = Vec::new();
    let mut layer = Vec::new();
    let mut bytes = list.iter().copied().chain([b':']);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => layer.extend(bytes.next()),
            b':' if layer.is_empty() => {}
            b':' => layers.push(std::mem::take(&mut layer).as_slice().into()),
            _ => layer.push(byte),
        }
    }
    layers
}

/// Empty where there is no `/sys`, as in some containers.
fn loops() -> Vec<Loop> {
    let devices = fs::read_dir("/sys/block").into_iter().flatten().flatten();
    let attached = |entry: fs::DirEntry| {
        let name = entry
            .file_name()
            .into_string()
            .ok()
            .filter(|name| name.starts_with("loop"))?;
        let file = proc::read(&format!("/sys/block/{name}/loop/backing_file")).ok()?;
        Some(Loop {
            device: format!("/dev/{name}").into(),
            file: file.strip_suffix(b"\n")?.into(),
        })
    };
    devices.filter_map(attached).collect()
}
