//! `lapse why`.

use std::ffi::OsStr;

use serde_json::json;

use super::*;
use crate::cli::args::Select;
use crate::model::*;
use crate::plan::{Depth, Selection};
use crate::render::{json, progress, why};

pub fn run(common: &Common, console: &Console, name: &OsStr, select: &Select) -> Ending {
    let session = Session::open(common)?;
    let selection = Selection { depth: Depth::ExactAges, ..select::selection(&session.policy, select)? };
    let plan = session.plan(console, session.observer(), &mut Inventory::default(), &selection)?;
    plan.warnings.iter().for_each(|warning| console.warn(warning));

    let (text, path) = (Text::of_path(name), select::resolve_path(name));
    let (image, digits) = (Text::from(listed_name(&text.to_string())), text.strip_prefix(b"sha256:").unwrap_or(&text));
    let is_named = |resource: &Resource| match &resource.identity {
        Identity::Path { .. } | Identity::Source(_) => resource.name == path,
        Identity::Docker(id) | Identity::Image { id, .. }
            if digits.len() >= 12 && id.strip_prefix(b"sha256:").unwrap_or(id).starts_with(digits) =>
        {
            true
        }
        _ => resource.name == text || (resource.kind == Kind::Image && resource.name == image),
    };
    let mut found: Vec<_> = (0..plan.resources.len()).filter(|index| is_named(&plan.resources[*index])).collect();
    if found.is_empty() {
        let slots: Vec<_> = session
            .trashed(console)
            .into_iter()
            .filter(|(origin, ..)| *origin == path)
            .map(|(.., item)| item.entry.path)
            .collect();
        found.extend(plan.listed().filter(|(_, resource)| slots.contains(&resource.name)).map(|(index, _)| index));
        if !found.is_empty() {
            console.say(format_args!("{text} is in the trash; `lapse restore` brings it back."));
        }
    }
    if found.is_empty() {
        // As `destroy` reads a bare name.
        let is_last_part = |resource: &Resource| {
            matches!(resource.identity, Identity::Path { .. }) && last_part(&resource.name) == &text[..]
        };
        found.extend(plan.listed().filter(|(_, resource)| is_last_part(resource)).map(|(index, _)| index));
    }
    let matched = found.iter().any(|index| plan.resources[*index].is_listed());
    // What no rule matches still shares the fate of a folder above it.
    let above = plan
        .listed()
        .filter(|(_, resource)| {
            found.is_empty() && resource.kind == Kind::Folder && below(&path, &resource.name).is_some()
        })
        .last();
    let unread: Vec<_> = plan
        .listed()
        .filter(|(_, resource)| found.is_empty() && resource.kind == Kind::Source)
        .map(|(_, resource)| resource)
        .collect();
    unread.iter().for_each(|source| console.aside(&(progress::unknown(source) + "\n")));
    let is_unmatched = found.is_empty();
    found.extend(above.map(|(index, _)| index));

    if console.is_json() {
        let view = |index: &usize| {
            let chain = why::chain(&plan, *index);
            let mut view = json!(json::resource(&plan, *index, None));
            view["due"] = json!(why::due(&plan.resources[*index]).map(|due| due.to_string()));
            view["chain"] = chain[1..].iter().map(|holder| json!(json::resource(&plan, *holder, None))).collect();
            view
        };
        console.json(&json!({ "format_version": json::FORMAT_VERSION, "name": text.to_string(), "matched": matched, "resources": found.iter().map(view).collect::<Vec<_>>() }));
    } else {
        let rule = if unread.is_empty() { "No rule" } else { "No rule that could be read" };
        let rest = if above.is_some() { ", but it lies in a folder that one does." } else { "." };
        let intro = is_unmatched.then(|| format!("{rule} matches {}{rest}\n", printable(&text)));
        console.print(
            &intro
                .into_iter()
                .chain(found.iter().map(|index| why::explain(&plan, *index)))
                .collect::<Vec<_>>()
                .join("\n"),
        );
    }
    Ok(Exit::complete_if(unread.is_empty() && !found.iter().any(|index| plan.resources[*index].is_unknown())))
}
