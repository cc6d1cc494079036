//! JSON objects from a pipe: one a line, or in arrays.

use serde_json::{Map, Value};

use super::depth::check_depth;
use super::error::JsonError;
use crate::model::without_bom;

/// Every object in the input. One fault anywhere refuses all of it.
pub fn objects(bytes: &[u8]) -> Result<Vec<Map<String, Value>>, JsonError> {
    let text = without_bom(str::from_utf8(bytes).map_err(|_| JsonError::NotUtf8)?);
    check_depth(text)?;
    let mut parser = serde_json::Deserializer::from_str(text);
    // serde_json's own limit is one level short of lapse's, which has just been checked.
    parser.disable_recursion_limit();
    let mut objects = Vec::new();
    for value in parser.into_iter() {
        let items = match value? {
            Value::Array(items) => items,
            // SQL's `json_agg` gives null when there are no rows.
            Value::Null => Vec::new(),
            other => vec![other],
        };
        for item in items {
            let Value::Object(object) = item else {
                return Err(JsonError::NotAnObject {
                    item: objects.len() + 1,
                });
            };
            objects.push(object);
        }
    }
    Ok(objects)
}
