//! What an apply remembers of a listing, because the place that was listed cannot tell it later.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Time;

/// Of one part of one place, such as one repository of a registry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sightings {
    /// By the id of the item.
    pub seen: BTreeMap<String, Sighting>,
    /// The id of each item that is to go after others, with those others. Once they have gone, no listing may
    /// lead to it.
    pub owed: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    pub first: Time,
    /// When an apply last found it in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used: Option<Time>,
}

/// What a plan has for the state.
#[derive(Clone, Debug)]
pub struct Sighted {
    pub place: String,
    pub part: String,
    pub sightings: Sightings,
}
