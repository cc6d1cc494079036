//! Reading a `records` rule's store and what its entries own.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use toml::de::DeValue;

use super::scope::{path_patterns, vocabulary};
use super::table::{Field, Table};
use crate::model::MAX_JSON_DEPTH;
use crate::model::ask::Layout;
use crate::policy::pattern::split;
use crate::policy::*;

pub fn is_ledger(table: &Table) -> bool {
    !["files", "select", "list", "delete"].iter().any(|key| table.has(key))
}

pub fn read(table: &Table, timeout: Duration) -> (Option<Scope>, Vocabulary) {
    let by_field = || Some(Template::of_placeholder("field.id"));
    let (store, vocabulary, default_id) = if table.has("files") || table.has("select") {
        table.refuse(&["list", "delete"], "beside `files`");
        let (store, vocabulary, last_capture) = json(table);
        (store, vocabulary, last_capture.map(|name| Template::of_placeholder(&name)).or_else(by_field))
    } else {
        table.refuse(&["require", "lock", "prune"], "without `files`");
        if is_ledger(table) {
            (Some(StoreKind::Ledger), vocabulary([].iter(), &["field.", "group"]), None)
        } else {
            let vocabulary = vocabulary([].iter(), &["field."]);
            let list =
                table.need("list", "[\"…\"]").and_then(|field| field.command(Some(&Vocabulary::default()), timeout));
            let delete =
                table.need("delete", "[\"…\", \"{id}\"]").and_then(|field| field.command(Some(&vocabulary), timeout));
            (list.zip(delete).map(|(list, delete)| StoreKind::Commands { list, delete }), vocabulary, by_field())
        }
    };
    // Only the ledger has an id before the template makes one.
    let mut before_id = vocabulary.clone();
    before_id.built_in.retain(|name| is_ledger(table) || !matches!(*name, "id" | "name"));
    let id = table.get("id").and_then(|field| field.template(&before_id)).or(default_id);
    let owns = table.some("owns", |item| owns(item, &vocabulary));
    let gone_after = table.get("gone_after").and_then(|field| field.positive_duration(Minutes::Ambiguous));
    (store.map(|store| Scope::Records(RecordScope { store, id, owns, gone_after })), vocabulary)
}

fn json(table: &Table) -> (Option<StoreKind>, Vocabulary, Option<String>) {
    table.need("files", "[\"registry.json\"]");
    let files = path_patterns(table, "files", false);
    let select = table.need("select", "\"sessions.{session}\"").and_then(select);
    let of_files = || files.iter().flat_map(|file| file.matcher.capture_names());
    let of_select = || select.iter().flatten().flat_map(Pattern::capture_names);
    let (vocabulary, last_capture) =
        (vocabulary(of_files().chain(of_select()), &["field.", "file", "dir"]), of_select().last().cloned());

    let lock = table.get("lock").and_then(|field| {
        let lock = field
            .path_template(&Vocabulary { captures: of_files().cloned().collect(), built_in: vec!["file", "dir"] })?;
        let written = |field: &Field| field.value.get_ref().as_str().map(str::to_owned);
        let is_store = table
            .each("files", |file| written(&file))
            .into_iter()
            .chain(["{file}".into()])
            .any(|file| Some(file) == written(&field));
        if is_store {
            return field.wrong(
                "the store is replaced on every edit, so a lock on it holds nothing",
                "name the separate file that its owner locks",
            );
        }
        Some(lock)
    });
    let require = table.get("require").iter().flat_map(Field::entries).filter_map(required).collect();
    let prune = table.get("prune").and_then(|field| {
        let (levels, parents) = (field.count()? as usize, select.as_ref()?.len() - 1);
        if levels > parents {
            field.wrong(
                "this is more levels than `select` has above an entry",
                format!("the most here is prune = {parents}"),
            )
        } else {
            Some(levels)
        }
    });
    let store = select.map(|select| {
        let layout = Arc::new(Layout { select: select.iter().map(|level| level.text().into()).collect(), require });
        StoreKind::Json { files, select, layout, lock, prune: prune.unwrap_or(0) }
    });
    (store, vocabulary, last_capture)
}

fn select(field: Field) -> Option<Vec<Pattern>> {
    let text = field.filled()?.pattern();
    let levels = split(&text, '.');
    if levels.contains(&"") || levels.len() > MAX_JSON_DEPTH {
        return field.wrong("this is not a dotted path", "write one such as \"sessions.{session}\"");
    }
    field.check(levels.into_iter().map(Pattern::new).collect())
}

fn required(field: Field) -> Option<(String, String)> {
    let json = match field.value.get_ref() {
        DeValue::String(_) => Some(Value::from(field.spelled()?.text())),
        DeValue::Boolean(flag) => Some(Value::from(*flag)),
        DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().map(Value::from),
        DeValue::Float(number) => number.as_str().parse::<f64>().ok().map(Value::from),
        _ => None,
    };
    let json =
        json.or_else(|| field.wrong("`require` compares plain values", "write a string, a number, true or false"))?;
    Some((field.key.into(), json.to_string()))
}

fn owns(item: Field, vocabulary: &Vocabulary) -> Option<Owns> {
    let table = item.table(keys::OWNS)?;
    let field = table.one_of(&["folder", "file", "container", "network", "volume", "image", "process"])?;
    let (name, optional) = (field.template(vocabulary), table.flag("optional"));
    let within = || table.need("within", "\"…\", the folder that this path may not leave")?.path_template(vocabulary);
    let what = match field.key {
        "folder" => Owned::Folder { within: within()? },
        "file" => Owned::File { within: within()? },
        other => {
            table.refuse(&["within"], "except on a folder or file");
            match other {
                "container" => Owned::Container,
                "network" => Owned::Network,
                "volume" => Owned::Volume,
                "image" => Owned::Image,
                _ => Owned::Process,
            }
        }
    };
    Some(Owns { what, name: name?, optional })
}
