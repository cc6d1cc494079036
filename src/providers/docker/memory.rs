//! What the state remembers of each engine, as JSON in one row. Its fields are frozen: a change
//! needs a new version of the state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::readings::{Memory, Sighting};
use crate::model::Time;

/// Times are in nanoseconds since 1970.
#[derive(Serialize, Deserialize)]
struct MemoryV1 {
    saved: Option<i64>,
    sightings: BTreeMap<String, SightingV1>,
}

#[derive(Serialize, Deserialize)]
struct SightingV1 {
    arrived: Option<i64>,
    used: Option<i64>,
}

pub fn encode(memory: &Memory) -> serde_json::Result<String> {
    let sighting = |(key, Sighting { arrived, used }): (&String, &Sighting)| {
        (
            key.clone(),
            SightingV1 {
                arrived: arrived.map(Time::nanos),
                used: used.map(Time::nanos),
            },
        )
    };
    serde_json::to_string(&MemoryV1 {
        saved: memory.saved.map(Time::nanos),
        sightings: memory.sightings.iter().map(sighting).collect(),
    })
}

pub fn decode(json: &str) -> serde_json::Result<Memory> {
    let MemoryV1 { saved, sightings } = serde_json::from_str(json)?;
    let sighting = |(key, SightingV1 { arrived, used })| {
        (
            key,
            Sighting {
                arrived: arrived.map(Time::from_nanos),
                used: used.map(Time::from_nanos),
            },
        )
    };
    Ok(Memory {
        saved: saved.map(Time::from_nanos),
        sightings: sightings.into_iter().map(sighting).collect(),
    })
}
