//! The file that lies beside each quarantined path. Its fields are frozen: a change needs a new
//! version.

use serde::{Deserialize, Serialize};

use super::readings::TrashLabel;
use crate::model::{Text, Time};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct LabelV1 {
    format_version: u32,
    path: Text,
    rule: String,
    run: String,
    /// In nanoseconds since 1970.
    at: i64,
}

pub fn encode(
    TrashLabel {
        path,
        rule,
        run,
        at,
    }: TrashLabel,
) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&LabelV1 {
        format_version: VERSION,
        path,
        rule,
        run,
        at: at.nanos(),
    })
}

pub fn decode(json: serde_json::Value) -> std::io::Result<TrashLabel> {
    if json["format_version"]
        .as_u64()
        .is_some_and(|version| version > VERSION.into())
    {
        return Err(std::io::Error::other("it needs a newer lapse"));
    }
    let LabelV1 {
        format_version: _,
        path,
        rule,
        run,
        at,
    } = serde_json::from_value(json)?;
    Ok(TrashLabel {
        path,
        rule,
        run,
        at: Time::from_nanos(at),
    })
}
