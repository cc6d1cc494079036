//! `--var-file`: a host's values for a policy's variables.

use std::path::Path;

use toml::{Table, Value};

use super::failure::{Failure, plainly};

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a string, a whole number or a flag; write it in quotes")]
struct NotPlain(String);

/// The file has `name = "value"` lines, which may stand under `[vars]` as in a policy.
pub fn read(path: &Path) -> Result<Vec<(String, String)>, Failure> {
    values(path).map_err(|cause| {
        Failure::usage(format_args!(
            "cannot read the variables in {}: {cause}",
            path.display()
        ))
    })
}

fn values(path: &Path) -> Result<Vec<(String, String)>, Box<dyn std::error::Error>> {
    let text = std::fs::read_to_string(path).map_err(|error| plainly(&error))?;
    let mut table: Table =
        text.trim_start_matches('\u{feff}')
            .parse()
            .map_err(|error: toml::de::Error| {
                let line = error.span().map_or(1, |span| {
                    text.as_bytes()[..span.start]
                        .split(|byte| *byte == b'\n')
                        .count()
                });
                format!(
                    "line {line} is not TOML ({}); write name = \"value\"",
                    error.message()
                )
            })?;
    if let Some(Value::Table(vars)) = table.get("vars").cloned() {
        table.remove("vars");
        table.extend(vars);
    }
    let pair = |(name, value)| match value {
        Value::String(text) => Ok((name, text)),
        plain @ (Value::Integer(_) | Value::Boolean(_)) => Ok((name, plain.to_string())),
        // `1.10` would become `1.1`, and so name something else.
        Value::Float(_) | Value::Datetime(_) | Value::Array(_) | Value::Table(_) => {
            Err(NotPlain(name).into())
        }
    };
    table.into_iter().map(pair).collect()
}
