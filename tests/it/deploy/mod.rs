//! The files in `examples/deploy` and `.github`: each is checked, and run as far as one machine
//! allows.

mod github;
mod kubernetes;
#[cfg(feature = "kubernetes")]
mod launchd;
mod pods;
mod systemd;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::harness::*;

const LAPSE: &str = env!("CARGO_BIN_EXE_lapse");

fn example(path: &str) -> PathBuf {
    Path::new(REPOSITORY).join("examples/deploy").join(path)
}

fn yaml(path: &str) -> Option<Value> {
    has("yq").then(|| {
        serde_json::from_str(&run(Command::new("yq").arg(".").arg(example(path)))).unwrap()
    })
}

fn list(value: &Value) -> &[Value] {
    value
        .as_array()
        .unwrap_or_else(|| panic!("{value} is no list"))
}

fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no string"))
}

#[track_caller]
fn named<'a>(items: &'a Value, name: &str) -> &'a Value {
    list(items)
        .iter()
        .find(|item| item["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {items}"))
}
