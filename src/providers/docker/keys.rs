//! The keys of rules for Docker's objects, the `[docker]` table, and the conditions that ask about
//! containers.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::{Kind, KindTraits, Naming, RuleId, Text};
use crate::policy;
use crate::policy::keys::{
    ALL, DRAIN, EXCLUDE, EXCLUDE_LABELS, LABELS, MAX_SIZE, MIN_FREE, MIN_FREE_INODES, NAMES,
};
use crate::policy::{
    AskingRule, Condition, ConditionKey, Description, Field, GroupBy, Invalid, Key, LabelPattern,
    Lean, Names, Pattern, Policy, Probe, Rule, RuleHead, RuleKind, Scope, Shape, Template,
    Vocabulary,
};

pub const CONTAINER: Kind = Kind(&KindTraits {
    can_run: true,
    ..KindTraits::named("container", Naming::Unique)
});
pub const NETWORK: Kind = Kind(&KindTraits::named("network", Naming::Unique));
pub const VOLUME: Kind = Kind(&KindTraits::named("volume", Naming::Unique));
/// One tag of an image, or an image that has none.
pub const IMAGE: Kind = Kind(&KindTraits::named("image", Naming::Unique));
pub const BUILD_CACHE: Kind = Kind(&KindTraits::named("build_cache", Naming::Unique));

/// No rule matches one. It only holds.
pub const SERVICE: Kind = Kind(&KindTraits::named("service", Naming::Unique));

/// The word of the provider's table.
pub const DOCKER: &str = "docker";

const ENGINE_KEYS: &[Key] = &[
    Key::new(
        "host",
        Shape::Text,
        "A `unix://`, `tcp://` or `ssh://` address. Default: `DOCKER_HOST`, the current context, the default socket.",
    ),
    Key::new(
        "timeout",
        Shape::Text,
        "How long one request may take. Default: `\"30s\"`.",
    ),
    Key::new(
        "data",
        Shape::Text,
        "A folder on the filesystem that holds the engine's images and containers, for `min_free` where lapse cannot tell.",
    ).leaning(Lean::Either),
    Key::new(
        "optional",
        Shape::Flag,
        "While the engine is down, paths are still cleaned, except what containers mount now or mounted at the last apply.",
    )
    .leaning(Lean::Waives),
];

const RULES: &[RuleKind] = &[
    RuleKind {
        word: "containers",
        doc: "Rules for Docker containers.",
        resource: CONTAINER,
        keys: &[
            NAMES,
            EXCLUDE,
            LABELS,
            EXCLUDE_LABELS,
            Key::new(
                "images",
                Shape::Texts,
                "Patterns for the image name that a container was created from.",
            )
            .leaning(Lean::Widens),
            Key::new(
                "exclude_images",
                Shape::Texts,
                "Leave containers that were created from these images alone.",
            )
            .leaning(Lean::Keeps),
            Key::new(
                "include_running",
                Shape::Flag,
                "Stop and delete running containers too.",
            )
            .leaning(Lean::Widens),
            ALL,
            MAX_SIZE,
            MIN_FREE,
            DRAIN,
        ],
        more_keys: &[],
        turn: 20,
        turn_as_contents: 20,
    },
    RuleKind {
        word: "networks",
        doc: "Rules for Docker networks.",
        resource: NETWORK,
        keys: &[NAMES, EXCLUDE, LABELS, EXCLUDE_LABELS, ALL],
        more_keys: &[],
        turn: 60,
        turn_as_contents: 60,
    },
    RuleKind {
        word: "volumes",
        doc: "Rules for Docker volumes.",
        resource: VOLUME,
        keys: &[
            NAMES,
            EXCLUDE,
            LABELS,
            EXCLUDE_LABELS,
            Key::new(
                "anonymous",
                Shape::Flag,
                "Match only anonymous volumes; or, if false, only named ones.",
            )
            .leaning(Lean::Keeps),
            ALL,
            MAX_SIZE,
            MIN_FREE,
        ],
        more_keys: &[],
        turn: 70,
        turn_as_contents: 70,
    },
    RuleKind {
        word: "images",
        doc: "Rules for Docker images. Each tag is one resource.",
        resource: IMAGE,
        keys: &[
            NAMES,
            EXCLUDE,
            LABELS,
            EXCLUDE_LABELS,
            Key::new(
                "dangling",
                Shape::Flag,
                "Match only what the engine calls dangling; or, if false, only the rest.",
            )
            .leaning(Lean::Keeps),
            ALL,
            MAX_SIZE,
            MIN_FREE,
        ],
        more_keys: &[],
        turn: 80,
        turn_as_contents: 80,
    },
    RuleKind {
        word: "build_cache",
        doc: "Rules for BuildKit's cache records.",
        resource: BUILD_CACHE,
        keys: &[ALL, MAX_SIZE, MIN_FREE, MIN_FREE_INODES],
        more_keys: &[],
        turn: 90,
        turn_as_contents: 90,
    },
];

#[derive(Debug, Default)]
pub struct Settings {
    /// `None` without a `[docker]` table.
    pub engine: Option<EngineSettings>,
    pub(super) rules: BTreeMap<RuleId, DockerScope>,
    pub(super) tests: Vec<Test>,
}

#[derive(Clone, Debug)]
pub struct EngineSettings {
    pub host: Option<String>,
    pub timeout: Duration,
    pub data: Option<Text>,
    pub is_optional: bool,
}

#[derive(Debug)]
pub struct DockerScope {
    pub names: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub labels: Vec<LabelPattern>,
    pub exclude_labels: Vec<LabelPattern>,
    pub images: Vec<Pattern>,
    pub exclude_images: Vec<Pattern>,
    /// `anonymous` for volumes, `dangling` for images.
    pub nameless: Option<bool>,
    /// `None` for a template.
    pub since: Option<DockerSince>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DockerSince {
    Created,
    Stopped,
    Tagged,
    Used,
    /// As [`Self::Used`], but what was never seen in use counts from its creation, and not from when
    /// lapse first saw it.
    Mounted,
}

#[derive(Debug)]
pub enum Test {
    Container(Template),
    Exec {
        probe: Probe,
        user: Option<Template>,
    },
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self {
            host: None,
            timeout: Duration::from_secs(30),
            data: None,
            is_optional: false,
        }
    }
}

/// Whether the rule can delete an engine's objects, or asks about them.
pub fn is_about_docker(rule: &Rule) -> bool {
    rule.kinds().any(|kind| DESCRIPTION.kinds.contains(&kind))
        || rule
            .keep_if
            .iter()
            .any(|condition| condition.key == "container")
}

impl Settings {
    /// Whether an engine that cannot be reached makes the policy's paths unknown.
    pub fn is_mentioned(&self, policy: &Policy) -> bool {
        self.engine.is_some() || policy.rules.iter().any(is_about_docker)
    }

    pub fn has_rule(&self, rule: RuleId) -> bool {
        self.rules.contains_key(&rule)
    }

    /// The engine that the policy itself names.
    pub fn host(&self) -> Option<&str> {
        self.engine.as_ref()?.host.as_deref()
    }
}

pub const DESCRIPTION: Description = Description {
    kinds: &[CONTAINER, NETWORK, VOLUME, IMAGE, BUILD_CACHE, SERVICE],
    items: &[],
    things: super::given::THINGS,
    rules: RULES,
    tables: &[Key::new(
        DOCKER,
        Shape::Table(ENGINE_KEYS),
        "Which Docker engine to use.",
    )],
    conditions: &[
        ConditionKey {
            key: Key::new(
                "container",
                Shape::Text,
                "Yes if a container of this name exists, and the plan leaves it.",
            ),
            options: &[],
        },
        ConditionKey {
            key: Key::new(
                "exec",
                Shape::Command,
                "As `command`, inside the container. A stopped container is no.",
            ),
            options: &["not", "no_says", "timeout", "tries", "interval", "user"],
        },
    ],
    condition_options: &[Key::new(
        "user",
        Shape::Text,
        "With `exec`: the user to run as.",
    )],
    ownable: &[
        (CONTAINER, "A container, by name or id."),
        (NETWORK, "A network, by name or id."),
        (VOLUME, "A volume, by name."),
        (IMAGE, "An image, by name or id."),
    ],
};

pub fn address(text: &str) -> Result<String, Invalid> {
    match text.split_once("://") {
        Some(("unix" | "tcp" | "ssh" | "http" | "https", rest)) if !rest.is_empty() => {
            Ok(text.to_owned())
        }
        _ => Err(Invalid::new(format!("`{text}` is not an engine's address"))
            .help("write unix:///path, tcp://host:port or ssh://user@host")),
    }
}

impl Settings {
    pub(super) fn read_table(&mut self, field: Field) {
        self.engine = field.table(ENGINE_KEYS).map(|table| EngineSettings {
            host: table.get("host").and_then(|field| field.parsed(address)),
            timeout: table.timeout(EngineSettings::default().timeout),
            data: table.get("data").and_then(|field| field.absolute_path()),
            is_optional: table.flag("optional"),
        });
    }

    pub(super) fn read_scope(&mut self, rule: RuleHead, table: &policy::Table) -> Scope {
        let kind = rule.kind.resource;
        let selecting = |field: Field| field.warned_of_regex(Names::OfObjects).pattern();

        let mut scope = DockerScope {
            names: table.some("names", selecting),
            exclude: table.names_to_keep("exclude"),
            labels: table.some("labels", |field| field.label_pattern()),
            exclude_labels: table.each("exclude_labels", |field| {
                field.warned_of_regex(Names::OfPaths).label_pattern()
            }),
            images: table.some("images", selecting),
            exclude_images: table.names_to_keep("exclude_images"),
            nameless: table
                .get("anonymous")
                .or(table.get("dangling"))
                .and_then(|field| field.flag()),
            since: None,
        };
        if kind == BUILD_CACHE && !table.flag("all") {
            table.lacks(
                "this rule would match the whole cache",
                "say so with all = true",
            );
        } else {
            let has_selector = ["names", "labels", "images"]
                .iter()
                .any(|key| table.has(key));
            table.check_selects(rule, has_selector || scope.nameless == Some(true));
        }

        let Words {
            placeholders,
            since: since_words,
            ..
        } = WORDS
            .iter()
            .find(|words| words.kind == kind)
            .expect("each kind has its words");
        let labels = scope
            .labels
            .iter()
            .flat_map(|label| [Some(&label.key), label.value.as_ref()])
            .flatten();
        let captures = scope
            .names
            .iter()
            .chain(&scope.images)
            .chain(labels)
            .flat_map(Pattern::capture_names);
        let vocabulary = Vocabulary::new(captures, placeholders);
        let (since, word) = table.since(rule, &vocabulary, since_words, "{date}");
        scope.since = word.map(|(_, since)| since);
        self.rules.insert(rule.id, scope);
        Scope {
            default_group: (kind == IMAGE).then(|| GroupBy {
                template: Template::of_placeholder("repo"),
                fallback: Some("<none>"),
            }),
            includes_live: table.flag("include_running"),
            ..Scope::plain(vocabulary, since, word.map(|(word, _)| word))
        }
    }

    pub(super) fn read_condition(
        &mut self,
        field: Field,
        table: &policy::Table,
        rule: &AskingRule,
    ) -> Option<Condition> {
        let vocabulary = &rule.scope.vocabulary;
        let is_exec = field.key == "exec";
        self.tests.push(if is_exec {
            rule.require(rule.head.kind.resource == CONTAINER, field, "containers");
            let user = table
                .get("user")
                .and_then(|field| field.template(vocabulary));
            Test::Exec {
                probe: table.probe(field, rule)?,
                user,
            }
        } else {
            Test::Container(field.template(vocabulary)?)
        });
        let key = if is_exec { "exec" } else { "container" };
        Some(Condition {
            slip: None,
            key,
            test: self.tests.len() - 1,
            is_costly: is_exec,
            is_checked_for_drops: is_exec,
            runs_a_command: is_exec,
        })
    }
}

/// One kind's placeholders, and its words for `since` with the default first.
struct Words {
    kind: Kind,
    placeholders: &'static [&'static str],
    since: &'static [(&'static str, DockerSince)],
}

const CREATED: (&str, DockerSince) = ("created", DockerSince::Created);
const USED: (&str, DockerSince) = ("used", DockerSince::Used);
const WITH_IMAGE: &[&str] = &["image", "repo", "tag", "label."];
const WORDS: [Words; 5] = [
    Words {
        kind: CONTAINER,
        placeholders: WITH_IMAGE,
        since: &[("stopped", DockerSince::Stopped), CREATED],
    },
    Words {
        kind: NETWORK,
        placeholders: &["label."],
        since: &[CREATED],
    },
    Words {
        kind: VOLUME,
        placeholders: &["label."],
        since: &[("mounted", DockerSince::Mounted), CREATED, USED],
    },
    Words {
        kind: IMAGE,
        placeholders: WITH_IMAGE,
        since: &[USED, ("tagged", DockerSince::Tagged), CREATED],
    },
    Words {
        kind: BUILD_CACHE,
        placeholders: &[],
        since: &[USED],
    },
];
