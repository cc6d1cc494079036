//! The limit on how deep JSON from outside may nest.

use crate::model::MAX_JSON_DEPTH;

/// The error completes the sentence "The file …".
pub fn check_depth(text: &str) -> Result<(), String> {
    let (mut depth, mut in_string, mut bytes) = (0usize, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string && depth == MAX_JSON_DEPTH => {
                return Err(format!("nests deeper than the limit of {MAX_JSON_DEPTH}"));
            }
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
