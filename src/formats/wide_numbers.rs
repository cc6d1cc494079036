//! A JSON formatter may round a number that a double cannot hold, such as a time in nanoseconds, and may
//! respell a fraction. So a snapshot stores each of those as a string with a `#` in front: `"#1.50"`.
//! A string that starts with `#` gets a second one.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Number, Value};

/// The largest whole number that no formatter changes.
const LARGEST_SAFE: u64 = (1 << 53) - 1;

pub fn quote(body: &mut Value) {
    match body {
        Value::Array(items) => items.iter_mut().for_each(quote),
        Value::Object(members) => members.values_mut().for_each(quote),
        Value::Number(number) if number.as_u64().is_none_or(|whole| whole > LARGEST_SAFE) => {
            *body = format!("#{number}").into()
        }
        Value::String(text) if text.starts_with('#') => text.insert(0, '#'),
        _ => {}
    }
}

/// Undoes [`quote`] in JSON that has no spaces.
pub fn unquote(mut json: &str) -> serde_json::Result<String> {
    let mut result = String::with_capacity(json.len());
    while let Some(start) = json.find("\"#") {
        let (before, rest) = json.split_at(start);
        result.push_str(before);
        // After a backslash, the quotation mark is inside a string and does not open one.
        if before.ends_with('\\') {
            result.push('"');
            json = &rest[1..];
            continue;
        }
        let string = <&RawValue>::deserialize(&mut Deserializer::from_str(rest))?.get();
        json = &rest[string.len()..];
        let (is_key, after_mark) = (json.starts_with(':'), &string[2..string.len() - 1]);
        if is_key {
            result.push_str(string);
        } else if after_mark.parse::<Number>().is_ok() {
            result.push_str(after_mark);
        } else {
            result.extend(["\"", after_mark, "\""]);
        }
    }
    Ok(result + json)
}

#[cfg(test)]
mod tests {
    use super::{quote, unquote};

    #[test]
    fn numbers_keys_and_text_that_looks_like_a_number_all_come_back() {
        let original = r###"{"#1":1798726443076701085,"#k":[-1,1.50,7,"#1","##","#"],"a\"#2":"b\"#3","c\\":"#\"#4\\","é":"#é"}"###;
        let mut body = serde_json::from_str(original).unwrap();
        quote(&mut body);
        assert_eq!(body["#1"], "#1798726443076701085");
        assert_eq!(unquote(&body.to_string()).unwrap(), original);
    }
}
