//! A JSON formatter may round a number that a double cannot hold, such as a time in nanoseconds, and may
//! respell a fraction. So a snapshot stores each of those as a string with a `#` in front: `"#1.50"`.
//! A string that starts with `#` gets a second one.

use serde_json::Value;

/// The largest whole number that no formatter changes.
const LARGEST_SAFE: u64 = (1 << 53) - 1;

fn each_scalar(value: &mut Value, change: &impl Fn(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_scalar(item, change)),
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| each_scalar(member, change)),
        scalar => change(scalar),
    }
}

pub fn quote(body: &mut Value) {
    each_scalar(body, &|scalar| match scalar {
        Value::Number(number) if number.as_u64().is_none_or(|whole| whole > LARGEST_SAFE) => {
            *scalar = format!("#{number}").into()
        }
        Value::String(text) if text.starts_with('#') => text.insert(0, '#'),
        _ => {}
    });
}

pub fn unquote(body: &mut Value) {
    each_scalar(body, &|scalar| {
        if let Some(rest) = scalar.as_str().and_then(|text| text.strip_prefix('#')) {
            *scalar = rest.parse().map_or_else(|_| rest.into(), Value::Number);
        }
    });
}
