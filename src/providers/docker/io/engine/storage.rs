//! The filesystems that hold an engine's objects, and what lapse measures there itself.

use super::client::Engine;
use super::{containerd, replies};
use crate::model::{Doubt, Text, Unknown};
use crate::os::System;
use crate::os::disk;
use crate::providers::docker::readings::{Folder, Storage};
use crate::providers::{Local, files};

const SNAPSHOTTER: &str = "io.containerd.snapshotter.v1";

impl replies::Info {
    pub fn is_containerd(&self) -> bool {
        self.driver_status
            .iter()
            .flatten()
            .flatten()
            .any(|word| word == SNAPSHOTTER)
    }
}

fn folder(system: &System, path: Text) -> Result<Folder, Unknown> {
    Ok(Folder {
        space: disk::space(system, &path)?,
        path,
    })
}

fn needs_data(why: impl std::fmt::Display) -> Unknown {
    Doubt::Unreadable.because(format_args!(
        "{why}; set [docker] data to a folder on the filesystem that holds the engine's data"
    ))
}

impl Engine {
    /// Whether the engine's disk is this machine's.
    pub fn is_on_this_machine(&self) -> Result<bool, Unknown> {
        Ok(self.address()?.socket().is_some())
    }

    pub fn storage(&self) -> Result<Storage, Unknown> {
        let info = self.info()?;
        let is_containerd = info.is_containerd();
        let is_here = self.is_on_this_machine()?;
        let root = Text::from(info.docker_root_dir.as_str());
        let own = match is_here {
            true => folder(&self.system, root.clone()).map_err(needs_data),
            false => Err(needs_data(
                "the free space of a remote engine cannot be read",
            )),
        };
        let layers = match &self.settings.data {
            Some(data) => folder(&self.system, data.clone()),
            None if is_containerd && is_here => {
                let socket = info
                    .containerd
                    .as_ref()
                    .and_then(|containerd| containerd.address.as_deref());
                let found = containerd::root(&self.system, socket, &root).ok_or_else(|| {
                    needs_data("lapse cannot tell where containerd keeps the images")
                });
                // Snapshots are most of it, and may have a disk of their own.
                let snapshots = |root: &Text| {
                    root.join(format!(
                        "{SNAPSHOTTER}.{}",
                        info.driver.as_deref().unwrap_or_default()
                    ))
                };
                found.and_then(|root| {
                    folder(&self.system, snapshots(&root))
                        .or_else(|_| folder(&self.system, root))
                        .map_err(needs_data)
                })
            }
            None => own.clone(),
        };
        let rest = match (&self.settings.data, own) {
            (Some(_), Ok(own)) if is_containerd => Ok(own),
            (Some(_), _) => layers.clone(),
            (None, own) => own,
        };
        Ok(Storage {
            is_containerd,
            layers: layers.into(),
            rest: rest.into(),
        })
    }

    /// The engine's own size for a container leaves out the folder that has its log.
    pub fn container_log(&self, local: &Local, id: &str) -> Result<u64, Unknown> {
        let own = Text::from(self.info()?.docker_root_dir.as_str());
        let roots = self
            .is_on_this_machine()?
            .then_some(&own)
            .into_iter()
            .chain(&self.settings.data);
        let mut folders = roots
            .map(|root| root.join("containers"))
            .filter(|folder| disk::space(local, folder).is_ok());
        let folder = folders
            .next()
            .ok_or_else(|| Doubt::Unreadable.because("the engine's folder cannot be read"))?;
        let tree = files::io::walk_one(&folder.join(id), None, local);
        tree.unreadable.map_or(Ok(tree.bytes), Err)
    }
}
