//! A local engine's bind mounts, as the paths that lapse may find them under.

use super::replies::ContainerSummary;
use crate::model::{Reading, Text};
use crate::os::{Mounts, own_container, rebased, shares};
use crate::policy::absolute;

pub struct View {
    mounts: Mounts,
    /// If lapse runs in a container: each of the host's folders that it has, and where.
    own: Vec<(Text, Text)>,
}

impl View {
    pub fn new(containers: &[ContainerSummary]) -> Reading<Self> {
        let id = own_container();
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
            mounts: Mounts::read()?,
            own: own.collect(),
        })
    }

    /// A source as written, each link on its way, where it leads, and that place through other
    /// mounts.
    pub fn spellings(&self, source: &Text) -> Vec<Text> {
        let written = absolute(&"/".into(), source);
        let seen = self
            .own
            .iter()
            .filter_map(|(theirs, ours)| rebased(&written, theirs, ours))
            .chain([written.clone()]);
        // A source that leads through a folder which lapse may not enter holds only as it is written.
        let ways = seen.flat_map(|path| {
            shares::stored_way_of(&path)
                .into_iter()
                .flatten()
                .chain([path])
        });
        ways.flat_map(|path| self.mounts.aliases(&path).into_iter().chain([path]))
            .collect()
    }
}
