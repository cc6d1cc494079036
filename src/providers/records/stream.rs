//! JSON objects from a pipe: one a line, or in arrays.

use serde_json::{Map, Value};

use super::depth::check_depth;
use crate::model::without_bom;

/// All of them, or an error that completes the sentence "The input …".
pub fn objects(bytes: &[u8]) -> Result<Vec<Map<String, Value>>, String> {
    let text = without_bom(str::from_utf8(bytes).map_err(|_| "is not UTF-8")?);
    check_depth(text)?;
    let mut objects = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        let items = match value.map_err(|error| format!("is not valid JSON: {error}"))? {
            Value::Array(items) => items,
            // SQL's aggregate of no rows.
            Value::Null => Vec::new(),
            other => vec![other],
        };
        for item in items {
            let Value::Object(object) = item else {
                return Err(format!("holds something that is not a JSON object, as item {}", objects.len() + 1));
            };
            objects.push(object);
        }
    }
    Ok(objects)
}
