//! Reading what a rule for paths or Docker objects matches.

use super::table::Table;
use crate::policy::{DockerScope, PathPattern, PathScope, Pattern, RuleKind, Scope, Vocabulary};

pub fn vocabulary<'a>(captures: impl Iterator<Item = &'a String>, built_in: &[&'static str]) -> Vocabulary {
    let mut captures: Vec<_> = captures.cloned().collect();
    captures.sort();
    captures.dedup();
    Vocabulary { captures, built_in: [&["name", "id"], built_in].concat() }
}

pub fn path_patterns(table: &Table, key: &str, hidden: bool) -> Vec<PathPattern> {
    table.some(key, |field| field.path_patterns(hidden)).into_iter().flatten().collect()
}

pub fn paths(kind: RuleKind, table: &Table) -> (Option<Scope>, Vocabulary) {
    let items = table.need("paths", "[\"jobs/*\"]").map(|field| field.items());
    for item in items.iter().flatten().filter(|_| kind != RuleKind::Folders) {
        if item.value.get_ref().as_str().is_some_and(|text| text.ends_with('/')) {
            item.wrong::<()>(
                "a pattern that ends in `/` names folders",
                "use a `folders` rule, or end it with `/*` for their files",
            );
        }
    }
    let hidden = table.flag("hidden");
    let paths = path_patterns(table, "paths", hidden);
    if hidden
        && !paths.iter().any(|path| path.matcher.has_wildcard())
        && let Some(field) = table.get("hidden")
    {
        field.remark("`hidden` has no effect without a wildcard in `paths`", "take it out");
    }
    let vocabulary =
        vocabulary(paths.iter().flat_map(|path| path.matcher.capture_names()), &["path", "parent", "family"]);
    let name = |key| {
        let field = table.get(key)?;
        let pattern = field.pattern()?;
        if pattern.text().contains('/') || !pattern.capture_names().is_empty() {
            return field.wrong(
                format!("`{key}` takes one name, with no `/` and no placeholder"),
                "write one such as \"Cargo.toml\" or \"*.csproj\"",
            );
        }
        Some(pattern.text().into())
    };
    let scope = PathScope {
        paths,
        exclude: table.each("exclude", |field| field.keep_patterns()).into_iter().flatten().collect(),
        hidden,
        contains: name("contains"),
        beside: name("beside"),
        age_of: table.each("age_of", |field| field.place(Some(&vocabulary))),
        prune_empty: table.flag("prune_empty"),
    };
    (Some(Scope::Paths(scope)), vocabulary)
}

pub fn docker(kind: RuleKind, table: &Table) -> (Option<Scope>, Vocabulary) {
    let name = |field: super::Field| if kind == RuleKind::Images { field.image_pattern() } else { field.pattern() };
    let nameless = table.get("anonymous").or(table.get("dangling"));
    let scope = DockerScope {
        names: table.some("names", name),
        exclude: table.each("exclude", name),
        labels: table.some("labels", |field| field.label_pattern()),
        exclude_labels: table.each("exclude_labels", |field| field.label_pattern()),
        images: table.some("images", |field| field.image_pattern()),
        exclude_images: table.each("exclude_images", |field| field.image_pattern()),
        include_running: table.flag("include_running"),
        nameless: nameless.and_then(|field| field.flag()),
    };

    let selects = scope.nameless == Some(true) || ["names", "labels", "images"].iter().any(|key| table.has(key));
    match (selects, table.flag("all")) {
        (false, false) if kind == RuleKind::BuildCache => {
            table.lacks("this rule would match the whole cache", "say so with all = true")
        }
        (false, false) => table.lacks(
            format!("this rule would match all {}", kind.word()),
            "narrow it with `names` or `labels`, or say all = true",
        ),
        (true, true) => table.refuse(&["all"], "beside a selector"),
        _ => {}
    }
    if kind == RuleKind::Images && scope.nameless == Some(true) {
        table.refuse(&["names"], "on dangling images, which have no name");
    }

    let labels = scope.labels.iter().flat_map(|label| [Some(&label.key), label.value.as_ref()]).flatten();
    let captures = scope.names.iter().chain(&scope.images).chain(labels).flat_map(Pattern::capture_names);
    let vocabulary = match kind {
        RuleKind::Containers | RuleKind::Images => vocabulary(captures, &["image", "repo", "tag", "label."]),
        RuleKind::BuildCache => vocabulary(captures, &[]),
        _ => vocabulary(captures, &["label."]),
    };
    (Some(Scope::Docker(scope)), vocabulary)
}
