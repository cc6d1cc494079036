//! A local engine's bind mounts, as the paths that lapse may find them under.
//!
//! That follows links, other mounts of the same filesystem, and the mounts of lapse's own container if the same
//! engine runs it. A link in a folder that lapse may not enter is not followed. A remote engine's binds hold no
//! local path.

use super::replies::ContainerSummary;
use crate::model::{Text, Unknown};
use crate::os::System;
use crate::os::sys::is_out_of_reach;
use crate::os::{Mounts, own_container, rebased, shares};
use crate::policy::absolute;

pub struct View {
    mounts: Mounts,
    /// If lapse runs in a container: each of the host's folders that it has, and where.
    own: Vec<(Text, Text)>,
}

impl View {
    pub fn new(system: &System, containers: &[ContainerSummary]) -> Result<Self, Unknown> {
        let id = own_container(system);
        let mounts = containers
            .iter()
            .filter(|container| Some(&container.id) == id.as_ref())
            .flat_map(|container| container.mounts.iter().flatten());
        let own = mounts.filter_map(|mount| {
            Some((
                mount
                    .source
                    .as_deref()
                    .filter(|source| !source.is_empty())?
                    .into(),
                mount.destination.as_deref()?.into(),
            ))
        });
        Ok(Self {
            mounts: Mounts::read(system)?,
            own: own.collect(),
        })
    }

    /// A source as written, each link on its way, where it leads, and that place through other
    /// mounts.
    pub fn spellings(&self, system: &System, source: &Text) -> Result<Vec<Text>, Unknown> {
        let written = absolute(&"/".into(), source);
        let seen = self
            .own
            .iter()
            .filter_map(|(theirs, ours)| rebased(&written, theirs, ours))
            .chain([written.clone()]);
        let mut ways = Vec::new();
        for path in seen {
            match shares::stored_way_of(system, &path) {
                Ok(way) => ways.extend(way),
                // A source behind a folder that lapse may not enter, or on a dead share, holds as it is
                // written.
                Err(error) if is_out_of_reach(&error) => {}
                Err(error) => {
                    return Err(Unknown::cannot_read(
                        format_args!("{path}, which a container mounts"),
                        error,
                    ));
                }
            }
            ways.push(path);
        }
        let with_aliases = |path: Text| self.mounts.aliases(&path).into_iter().chain([path]);
        Ok(ways.into_iter().flat_map(with_aliases).collect())
    }
}
