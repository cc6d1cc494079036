//! The keys of `folders`, `files` and `logs` rules.

use std::collections::{BTreeMap, BTreeSet};

use super::catalogue::{CATALOGUE, GROUPS};
use super::readings::TimeField;
use crate::model::{Kind, KindTraits, Naming, RuleId, Text, WarningCode, parts};
use crate::policy;
use crate::policy::{
    Description, Field, GroupBy, KeepPattern, Key, Lean, Names, PathPattern, PlaceTemplate,
    RuleHead, RuleKind, Scope, Shape, Template, Vocabulary, keys,
};

pub const FOLDER: Kind = Kind(&KindTraits {
    is_slow_to_date: true,
    ..KindTraits::named("folder", Naming::Path)
});
/// Symbolic links are files too.
pub const FILE: Kind = Kind(&KindTraits::named("file", Naming::Path));

/// The oldest lines of a log, beyond its rule's `trim_to`.
pub const LOG_START: Kind = Kind(&KindTraits::named("log_start", Naming::PartOfPath));

const HELD_FROM_ABOVE: Key = Key::new(
    "held_from_above",
    Shape::Flag,
    "If false, using a folder above a match does not hold that match. Default: true.",
)
.leaning(Lean::Either);
const PRUNE_EMPTY: Key = Key::new(
    "prune_empty",
    Shape::Flag,
    "Also remove the folders below the fixed folder that the plan empties.",
)
.leaning(Lean::Widens);
const PATHS_KEY: Key = Key::new(
    "paths",
    Shape::Texts,
    "Patterns for the paths that the rule matches.",
)
.leaning(Lean::Widens);
const HIDDEN: Key = Key::new(
    "hidden",
    Shape::Flag,
    "Let wildcards match names that start with a dot.",
)
.leaning(Lean::Widens);
const AGE_OF: Key = Key::new(
    "age_of",
    Shape::Texts,
    "A path or pattern whose age counts too, such as `\"{parent}\"`.",
)
.leaning(Lean::Keeps);
const AGE_IGNORE: Key = Key::new(
    "age_ignore",
    Shape::Texts,
    "Patterns for names, such as `\".git\"`, that count for no age at any depth, in the folder or in `age_of`.",
).leaning(Lean::Widens);

const WORKTREE_KEYS: &[Key] = &[
    Key::new(
        "repos",
        Shape::Texts,
        "Patterns for the main clones or bare repositories whose linked worktrees the rule matches.",
    ).leaning(Lean::Widens),
    Key::new(
        "within",
        Shape::Texts,
        "In place of `repos`: folders. The rule matches the linked worktrees in them, wherever their main clones are.",
    ).leaning(Lean::Widens),
    keys::EXCLUDE,
    HIDDEN,
    AGE_OF,
    AGE_IGNORE,
    keys::MAX_SIZE,
    keys::MIN_FREE,
    keys::MIN_FREE_INODES,
    keys::QUARANTINE,
];

const FOLDER_KEYS: &[Key] = &[
    PATHS_KEY,
    Key::new(
        "catalogue",
        Shape::Texts,
        "In place of `paths`: entries of the built-in catalogue, such as `\"node_modules\"`, or all `\"projects\"` or `\"caches\"`. Unsaved work always keeps what they match.",
    )
    .leaning(Lean::Widens),
    Key::new("within", Shape::Texts, "With `catalogue`: the folders to look in.").leaning(Lean::Widens),
    keys::EXCLUDE,
    HIDDEN,
    Key::new(
        "contains",
        Shape::Text,
        "A name that must be inside the folder.",
    )
    .leaning(Lean::Keeps),
    Key::new(
        "beside",
        Shape::Text,
        "A name that must be next to the folder.",
    )
    .leaning(Lean::Keeps),
    AGE_OF,
    AGE_IGNORE,
    HELD_FROM_ABOVE,
    keys::MAX_SIZE,
    keys::MIN_FREE,
    keys::MIN_FREE_INODES,
    keys::QUARANTINE,
];
const FILE_KEYS: &[Key] = &[
    PATHS_KEY,
    keys::EXCLUDE,
    HIDDEN,
    PRUNE_EMPTY,
    HELD_FROM_ABOVE,
    keys::MAX_SIZE,
    keys::MIN_FREE,
    keys::MIN_FREE_INODES,
    keys::QUARANTINE,
];
const LOG_KEYS: &[Key] = &[
    PATHS_KEY,
    keys::EXCLUDE,
    HIDDEN,
    PRUNE_EMPTY,
    HELD_FROM_ABOVE,
    keys::MAX_SIZE,
    keys::MIN_FREE,
    keys::MIN_FREE_INODES,
    keys::TRIM_TO,
    keys::QUARANTINE,
];

const SINCE: [(&str, PathSince); 4] = [
    ("modified", PathSince::Activity(TimeField::Modified)),
    ("changed", PathSince::Activity(TimeField::Changed)),
    ("used", PathSince::Activity(TimeField::Used)),
    ("created", PathSince::Created),
];

#[derive(Debug, Default)]
pub struct Settings {
    pub rules: BTreeMap<RuleId, PathScope>,
    /// The `repos` of each `worktrees` rule. Its scope has no `paths`.
    pub repositories: BTreeMap<RuleId, Vec<PathPattern>>,
}

#[derive(Debug)]
pub struct PathScope {
    pub paths: Vec<PathPattern>,
    /// In place of patterns: the folders in which the catalogue's search finds the matches.
    pub within: Vec<Text>,
    /// The names of the entries that it matches there.
    pub catalogue: BTreeSet<&'static str>,
    pub exclude: Vec<KeepPattern>,
    pub hidden: bool,
    pub contains: Option<Text>,
    pub beside: Option<Text>,
    /// `None` for a template.
    pub since: Option<PathSince>,
    /// The rule leaves `since` out, so a path is no older than its arrival.
    pub counts_arrival: bool,
    pub age_of: Vec<PlaceTemplate>,
    pub age_ignore: Vec<Text>,
    pub prune_empty: bool,
    pub is_held_from_above: bool,
    /// Its files are logs, so `app.log.2` is older than `app.log.1`.
    pub is_rotated: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum PathSince {
    Activity(TimeField),
    Created,
}

pub const DESCRIPTION: Description = Description {
    kinds: &[FOLDER, FILE, LOG_START],
    items: &[],
    things: super::given::THINGS,
    rules: &[
        RuleKind {
            word: "folders",
            doc: "Rules for folders, each of which goes whole or not at all.",
            resource: FOLDER,
            keys: FOLDER_KEYS,
            more_keys: &[],
            turn: 50,
            turn_as_contents: 50,
        },
        RuleKind {
            word: "files",
            doc: "Rules for files and symbolic links.",
            resource: FILE,
            keys: FILE_KEYS,
            more_keys: &[],
            turn: 40,
            turn_as_contents: 55,
        },
        RuleKind {
            word: "logs",
            doc: "Rules for files, grouped by rotation family.",
            resource: FILE,
            keys: LOG_KEYS,
            more_keys: &[],
            turn: 30,
            turn_as_contents: 55,
        },
        RuleKind {
            word: "worktrees",
            doc: "Rules for git's linked worktrees, wherever they are. Unsaved work always keeps one.",
            resource: FOLDER,
            keys: WORKTREE_KEYS,
            more_keys: &[],
            turn: 49,
            turn_as_contents: 49,
        },
    ],
    tables: &[],
    conditions: &[],
    condition_options: &[],
    ownable: &[
        (FOLDER, "A folder inside `within`."),
        (FILE, "A file inside `within`."),
    ],
};

impl Settings {
    /// As the policy writes them.
    pub fn fixed_folders(&self) -> BTreeSet<Text> {
        let paths = self.rules.values().flat_map(|scope| &scope.paths);
        let patterns = paths.chain(self.repositories.values().flatten());
        let within = self.rules.values().flat_map(|scope| &scope.within);
        let fixed = patterns.map(|pattern| &pattern.glob.folder);
        fixed.chain(within).cloned().collect()
    }

    pub(super) fn read_scope(&mut self, rule: RuleHead, table: &policy::Table) -> Scope {
        let is_for_worktrees = rule.kind.has_key("repos");
        let (key, example) = if is_for_worktrees {
            ("repos", "[\"~/code/*\"]")
        } else {
            ("paths", "[\"jobs/*\"]")
        };
        let is_recognised = table.has("within") || table.has("catalogue");
        if is_recognised {
            check_recognised(table, key);
        }
        let patterns = (!is_recognised)
            .then(|| table.need(key, example))
            .flatten()
            .map(|field| field.items());
        for pattern in patterns
            .iter()
            .flatten()
            .filter(|_| rule.kind.resource == FILE)
        {
            if pattern
                .value
                .get_ref()
                .as_str()
                .is_some_and(|text| text.ends_with('/'))
            {
                pattern.wrong::<()>(
                    "a pattern that ends in `/` names folders",
                    "use a `folders` rule, or end it with `/*` for their files",
                );
            }
        }
        let hidden = table.flag("hidden");
        let mut paths = table.path_patterns(key, hidden);
        if let Some(field) = table
            .get("hidden")
            .filter(|_| hidden && !paths.iter().any(|path| path.matcher.has_wildcard()))
        {
            field.misplaced(
                format!("`hidden` has no effect without a wildcard in `{key}`"),
                "take it out",
            );
        }
        if let Some(field) = table.get("paths").filter(|_| table.has("unit")) {
            warn_of_shadowed(field, &paths);
        }
        let captures = paths.iter().flat_map(|path| path.matcher.capture_names());
        let mut vocabulary = Vocabulary {
            costly: &["git_root"],
            ..Vocabulary::new(captures, &["path", "parent", "family", "git_root"])
        };
        let mut since_words = SINCE.to_vec();
        if is_for_worktrees {
            vocabulary.built_in.extend(["branch", "repo"]);
            // Asking git reads a worktree's files.
            since_words.retain(|(word, _)| *word != "used");
            self.repositories
                .insert(rule.id, std::mem::take(&mut paths));
        }
        let (since, word) = table.since(rule, &vocabulary, &since_words, "{date}");
        let is_rotated = rule.kind.word == "logs";
        let scope = PathScope {
            paths,
            within: table.some("within", |field| field.absolute_path()),
            catalogue: table
                .some("catalogue", entries)
                .into_iter()
                .flatten()
                .collect(),
            exclude: table
                .each("exclude", |field| {
                    field.warned_of_regex(Names::OfPaths).keep_patterns()
                })
                .into_iter()
                .flatten()
                .collect(),
            hidden,
            contains: table.get("contains").and_then(one_name),
            beside: table.get("beside").and_then(one_name),
            since: word.map(|(_, since)| since),
            counts_arrival: !table.has("since"),
            age_of: table.each("age_of", |field| field.place(Some(&vocabulary))),
            age_ignore: table.each("age_ignore", one_name),
            prune_empty: table.flag("prune_empty"),
            is_held_from_above: table
                .get("held_from_above")
                .and_then(|field| field.flag())
                .unwrap_or(true),
            is_rotated,
        };
        self.rules.insert(rule.id, scope);
        Scope {
            default_group: is_rotated.then(|| GroupBy {
                template: Template::written("{parent}/{family}"),
                fallback: None,
            }),
            ..Scope::plain(vocabulary, since, word.map(|(word, _)| word))
        }
    }
}

/// For a rule that has no patterns under `key`, since the catalogue's search finds its matches.
fn check_recognised(table: &policy::Table, key: &str) {
    table.need("within", "[\"~/code\"]");
    table.refuse(&[key], "beside `within`");
    if key == "paths" {
        table.need("catalogue", "\"projects\"");
        let its_own = ["contains", "beside", "since", "age_of", "age_ignore"];
        table.refuse(
            &its_own,
            "beside `catalogue`, whose entries say that themselves",
        );
    }
}

fn entries(field: Field) -> Option<Vec<&'static str>> {
    let word = field.text()?.trim().to_lowercase();
    let named = Vec::from_iter(CATALOGUE.named(&word));
    if named.is_empty() {
        let words = CATALOGUE.entries.keys().map(String::as_str).chain(GROUPS);
        let help = policy::nearest(&word, words).map_or(
            "write \"projects\", \"caches\", or a name that `lapse scan --format json` gives as `entry`".into(),
            |near| format!("did you mean \"{near}\"?"),
        );
        return field.wrong(format!("the catalogue has no entry `{word}`"), help);
    }
    Some(named)
}

/// The first pattern that fits gives the captures. With `{job}` before `{job}@tmp`, the job of `a@tmp`
/// is `a@tmp`, and no unit has two members.
fn warn_of_shadowed(field: Field, paths: &[PathPattern]) {
    for (place, later) in paths.iter().enumerate() {
        let covers = |earlier: &&PathPattern| {
            let at_end = parts(&later.glob.rest).fold(earlier.matcher.start(), |at, name| {
                earlier.matcher.step(at, name)
            });
            earlier.glob.folder == later.glob.folder && earlier.matcher.is_match(at_end)
        };
        if let Some(earlier) = paths[..place]
            .iter()
            .find(covers)
            .filter(|_| later.matcher.capture_names().next().is_some())
        {
            let message = format!(
                "`{}` never gives the captures for `unit`, since `{}` fits first",
                later.glob.rest, earlier.glob.rest
            );
            field.warn(
                WarningCode::NoEffect
                    .says(message)
                    .help("put the narrower pattern first"),
            );
        }
    }
}

fn one_name(field: Field) -> Option<Text> {
    let pattern = field.pattern()?;
    if pattern.text().contains('/') || !pattern.capture_names().is_empty() {
        let problem = format!(
            "`{}` takes one name, with no `/` and no placeholder",
            field.key
        );
        return field.wrong(problem, "write one such as \"Cargo.toml\" or \"*.csproj\"");
    }
    Some(pattern.text().into())
}

/// Every kind of the provider.
pub const PATHS: &[Kind] = &[FOLDER, FILE, LOG_START];
