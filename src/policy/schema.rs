//! The policy's JSON Schema, for editors.

use serde_json::{Map, Value, json};

use super::ThingKind;
use super::description::Language;
use super::keys::{Key, Shape};
use super::read::KindReader;

pub fn schema(kinds: &dyn KindReader) -> Value {
    let language = Language::new(kinds.descriptions());
    let thing = |kind: &ThingKind| {
        let mut thing = table(&kind.all_keys());
        merge(&mut thing, json!({ "required": [kind.key.name] }));
        thing
    };
    let things: Vec<Value> = language.things.iter().map(thing).collect();
    let mut schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "lapse policy",
        "description": "Retention windows and scopes for lapse.",
    });
    merge(&mut schema, table(&language.top_keys()));
    merge(
        &mut schema,
        json!({ "definitions": { "keep_if": table(&language.condition_keys()), "owns": table(&language.owns_keys()), "given": { "anyOf": things } } }),
    );
    schema
}

fn merge(into: &mut Value, more: Value) {
    if let (Value::Object(into), Value::Object(more)) = (into, more) {
        into.extend(more);
    }
}

fn table(keys: &[Key]) -> Value {
    let properties: Map<_, _> = keys
        .iter()
        .map(|key| (key.name.to_owned(), property(key)))
        .collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn property(key: &Key) -> Value {
    let named = |each: Value| json!({ "type": "object", "additionalProperties": each });
    let strings = json!({ "type": "string" });
    let shape = match key.shape {
        Shape::Version => json!({ "const": 1 }),
        Shape::Text => strings,
        Shape::Texts => json!({ "type": ["string", "array"], "items": strings }),
        Shape::Plains => {
            let item = json!({ "type": ["string", "integer", "boolean"] });
            json!({ "type": ["string", "integer", "boolean", "array"], "items": item })
        }
        Shape::TextsByKind => {
            let texts = json!({ "type": ["string", "array"], "items": strings });
            json!({ "type": ["string", "array", "object"], "items": strings, "additionalProperties": texts })
        }
        Shape::Flag => json!({ "type": "boolean" }),
        Shape::Count => json!({ "type": ["integer", "string"], "minimum": 0 }),
        Shape::Command => json!({ "type": "array", "items": strings, "minItems": 1 }),
        Shape::Variables => named(json!({ "anyOf": [strings, table(super::keys::VARIABLE)] })),
        Shape::Values => named(json!({ "type": ["string", "number", "boolean"] })),
        Shape::Table(keys) => table(keys),
        Shape::Tables(keys) => json!({ "type": "array", "items": table(keys) }),
        Shape::Data => json!({ "type": "object" }),
        Shape::Named(keys) => named(table(keys)),
        Shape::Items => {
            json!({ "type": "array", "items": { "$ref": format!("#/definitions/{}", key.name) } })
        }
        Shape::Rules(kind) => named(table(&kind.all_keys())),
    };
    let mut property = json!({ "description": key.doc });
    merge(&mut property, shape);
    property
}
