//! What a kind has to say about one of its resources, beside the decision.

use serde::{Deserialize, Serialize};

use super::{Alias, Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// What tells it from its namesakes, such as a record's store or group.
    pub place: Option<Text>,
    /// What its deletion also removes, although that is no resource.
    pub takes_along: Vec<Text>,
    /// More words for its line in the plan.
    pub remarks: Vec<String>,
    /// It lies in the trash, and had this name.
    pub origin: Option<Text>,
    /// What deleting it is called, if not that.
    pub verb: Option<&'static str>,
    /// For `why`: what its age comes from.
    pub dated_by: Option<Text>,
    /// What else a lease may call it.
    pub aliases: Vec<Alias>,
    pub starts: Option<Starts>,
    pub made: Option<MadeBy>,
}

/// What the catalogue says of a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MadeBy {
    /// The name of its entry.
    pub entry: String,
    pub what: &'static str,
    pub project: Option<Text>,
}

/// How something that runs came to be running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Starts {
    pub latest: Time,
    /// How many times its supervisor has started it again, since a person last did.
    pub automatic: u32,
}

impl Starts {
    /// Whether nothing but crashes have come between. A start by hand sets the count back to zero.
    pub fn follows(self, earlier: Self) -> bool {
        self == earlier || self.automatic > earlier.automatic
    }
}
