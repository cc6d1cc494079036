//! The envelope of JSON-RPC 2.0.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::model::{MAX_INPUT_BYTES, show_bytes, without_bom};
use crate::{Error, ErrorKind};

pub struct Request {
    pub id: Option<Value>,
    pub method: String,
    pub params: Value,
}

/// The `error` of a reply.
pub struct Fault {
    code: i32,
    /// For a program to act on.
    kind: &'static str,
    message: String,
}

impl Fault {
    fn new(code: i32, kind: &'static str, message: impl Display) -> Self {
        Self {
            code,
            kind,
            message: message.to_string(),
        }
    }

    pub fn no_such_method(message: impl Display) -> Self {
        Self::new(-32601, "usage", message)
    }

    pub fn params(message: impl Display) -> Self {
        Self::new(-32602, "usage", message)
    }

    pub fn reply(self, id: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": id, "error": { "code": self.code, "message": self.message, "data": { "kind": self.kind } } })
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Usage => return Self::params(error),
            ErrorKind::Policy => "policy",
            ErrorKind::NotFound => "not-found",
            ErrorKind::Busy => "busy",
            ErrorKind::Refused => "refused",
            ErrorKind::Outdated => "outdated",
            ErrorKind::GroupClosed => "group-closed",
            ErrorKind::Io => "io",
            ErrorKind::Cancelled => "cancelled",
        };
        Self::new(-32000, kind, error)
    }
}

/// `None` for an empty line. `line` is `None` if it was too long.
pub fn parse(line: Option<Vec<u8>>) -> Result<Option<Value>, Fault> {
    let unreadable =
        |why: &dyn Display| Fault::new(-32700, "usage", format_args!("the line {why}"));
    let line = line.ok_or_else(|| {
        unreadable(&format_args!(
            "is over the limit of {}",
            show_bytes(MAX_INPUT_BYTES)
        ))
    })?;
    let text = without_bom(str::from_utf8(&line).map_err(|_| unreadable(&"is not UTF-8"))?).trim();
    (!text.is_empty())
        .then(|| serde_json::from_str(text))
        .transpose()
        .map_err(|error| unreadable(&format_args!("is not valid JSON: {error}")))
}

pub fn reply(id: Value, result: Result<Value, Fault>) -> Value {
    match result {
        Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
        Err(fault) => fault.reply(id),
    }
}

impl Request {
    /// The error comes with the id for its reply.
    pub fn of(message: Value) -> Result<Self, (Value, Fault)> {
        let invalid = |id: Option<Value>, why: &str| {
            Err((id.unwrap_or_default(), Fault::new(-32600, "usage", why)))
        };
        let Value::Object(mut members) = message else {
            return invalid(None, "a request is a JSON object");
        };
        let id = members.remove("id");
        if !matches!(
            id,
            None | Some(Value::Null | Value::Number(_) | Value::String(_))
        ) {
            return invalid(None, "`id` is a string or a number");
        } else if members
            .get("jsonrpc")
            .is_none_or(|version| version != "2.0")
        {
            return invalid(id, "a request has \"jsonrpc\": \"2.0\"");
        }
        let Some(Value::String(method)) = members.remove("method") else {
            return invalid(id, "a request has a `method`, which is a string");
        };
        // A `sweep` whose misspelt `params` were passed over would delete more than was asked.
        if let Some(stray) = members
            .keys()
            .find(|key| !["jsonrpc", "params"].contains(&key.as_str()))
        {
            return invalid(
                id,
                &format!("a request has no `{stray}`; its arguments go in `params`"),
            );
        }
        Ok(Self {
            id,
            method,
            params: members
                .remove("params")
                .filter(|it| !it.is_null())
                .unwrap_or(json!({})),
        })
    }
}
