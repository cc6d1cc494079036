//! Which thing a plan's resource is: its name, its identity and its version.
//!
//! A plan may have a million files, and the search that found them already has all three. So those
//! resources only point at their row of the search.

use std::fmt;
use std::sync::Arc;

use super::{Identity, Kind, Text, Version};

#[derive(Clone)]
pub struct Subject(Inner);

#[derive(Clone)]
enum Inner {
    Row(Arc<Listed>, u32),
    Own(Box<(Text, Identity, Version)>),
}

/// A provider's table of resources.
pub trait Rows: Send + Sync {
    fn name(&self, row: usize) -> &Text;
    fn identity(&self, row: usize) -> Identity;
    fn version(&self, row: usize) -> Version;
}

/// Rows that are all of one kind.
pub struct Listed(pub Kind, pub Box<dyn Rows>);

impl Subject {
    pub fn new(name: Text, identity: Identity, version: Version) -> Self {
        Self(Inner::Own(Box::new((name, identity, version))))
    }

    pub fn row(listed: &Arc<Listed>, row: usize) -> Self {
        Self(Inner::Row(listed.clone(), row as u32))
    }

    pub fn kind(&self) -> Kind {
        match &self.0 {
            Inner::Row(listed, _) => listed.0,
            Inner::Own(own) => own.1.kind,
        }
    }

    pub fn name(&self) -> &Text {
        match &self.0 {
            Inner::Row(listed, row) => listed.1.name(*row as usize),
            Inner::Own(own) => &own.0,
        }
    }

    pub fn identity(&self) -> Identity {
        match &self.0 {
            Inner::Row(listed, row) => listed.1.identity(*row as usize),
            Inner::Own(own) => own.1.clone(),
        }
    }

    pub fn version(&self) -> Version {
        match &self.0 {
            Inner::Row(listed, row) => listed.1.version(*row as usize),
            Inner::Own(own) => own.2.clone(),
        }
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.name(), self.identity(), self.version()).fmt(f)
    }
}
