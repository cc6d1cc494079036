//! The host that one of a policy's tests describes.

use super::sensors::Given;
use crate::model::{Kind, Text, Time, Version, parent_of, parts};
use crate::policy::Probed;

/// Where `~` leads in a test.
pub const HOME: &str = "/home/user";

/// Without its `..`, which on a described host always leads to the folder that is written before it.
pub fn tidy(path: &[u8]) -> Text {
    let step = |path: Text, name: &[u8]| match name {
        b".." => parent_of(&path).unwrap_or(b"/").into(),
        _ => path.join(name),
    };
    parts(path).fold("/".into(), step)
}

pub struct DescribedHost {
    pub rulebook: super::Rulebook,
    pub now: Time,
    pub things: Given,
    pub told: Vec<Told>,
}

/// How a plan knows one of a test's things.
#[derive(Clone, PartialEq)]
pub struct TestedThing {
    pub kind: Kind,
    pub name: Text,
    /// Set where its rule makes its name, and it is known by this instead.
    pub version: Option<Version>,
    /// The file that holds it, which has to exist too.
    pub stored_in: Option<Text>,
}

/// What a test says of one resource, and no reading can: a question does not say whom it is for.
pub struct Told {
    pub subject: TestedThing,
    pub probed: Probed,
    pub due_since: Option<Time>,
}

impl TestedThing {
    pub fn named(kind: Kind, name: impl Into<Text>) -> Self {
        Self {
            kind,
            name: name.into(),
            version: None,
            stored_in: None,
        }
    }

    pub fn is(&self, kind: Kind, name: &Text, version: &Version) -> bool {
        self.kind == kind
            && self
                .version
                .as_ref()
                .map_or(self.name == *name, |own| own == version)
    }
}
