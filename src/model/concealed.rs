//! What a snapshot has in the place of a value that may be a secret.

use super::digest;

const MARK: &str = "concealed:";

/// A stand-in that is the same for equal values, and stands for itself. It is empty or starts with
/// `-` if the value does, since lapse refuses to pass either to a command.
pub fn conceal(value: &[u8]) -> String {
    if value.is_empty() || is_concealed(value) {
        return String::from_utf8_lossy(value).into();
    }
    let dash = if value.starts_with(b"-") { "-" } else { "" };
    format!("{dash}{MARK}{}", digest(value))
}

pub fn is_concealed(value: &[u8]) -> bool {
    let value = value.strip_prefix(b"-").unwrap_or(value);
    let digits = value.strip_prefix(MARK.as_bytes());
    digits.is_some_and(|digits| digits.len() == 32 && digits.iter().all(u8::is_ascii_hexdigit))
}
