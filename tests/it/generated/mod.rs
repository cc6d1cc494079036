//! What lapse writes about itself: the schema, a starter policy, completions and the man page.

pub mod help;
mod init;
mod schema;

use serde_json::Value;

use crate::harness::World;

fn schema() -> Value {
    World::new().lapse("schema").exits(0).json()
}

fn as_json(policy: &str) -> Value {
    let table: toml::Table = toml::from_str(policy).unwrap();
    serde_json::to_value(table).unwrap()
}

/// What an editor would underline.
pub fn schema_errors(policy: &str) -> Vec<String> {
    static VALIDATOR: std::sync::LazyLock<jsonschema::Validator> =
        std::sync::LazyLock::new(|| jsonschema::validator_for(&schema()).unwrap());
    VALIDATOR
        .iter_errors(&as_json(policy))
        .map(|error| error.to_string())
        .collect()
}
