//! The keys that every policy and every rule has. Each provider declares its own beside its
//! code.
//!
//! A key is declared once: the parser's idea of an unknown key, the JSON Schema and the book's
//! reference all come from these declarations.

use super::description::RuleKind;

/// A key of a rule or of a table. Its `doc` is one sentence for the policy's schema.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    pub(crate) doc: &'static str,
    /// `None` if a review has nothing to say of its text.
    pub(crate) lean: Option<Lean>,
}

/// Which change to a key may let a rule delete more, so that a review names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lean {
    /// Dropping an item, as from `exclude`.
    Keeps,
    /// Adding an item, as to `paths`.
    Widens,
    /// Adding an item to a key that selects nothing but does without a safeguard, as `allow_empty` does.
    Waives,
    /// Any change, as to `since`.
    Either,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Version,
    Text,
    /// One string, or a list of them.
    Texts,
    /// As [`Self::Texts`], where a number or a flag stands for its text.
    Plains,
    /// As [`Self::Texts`], or a table of those by the words of rules.
    TextsByKind,
    Flag,
    Count,
    Command,
    /// A table of strings and of required variables, with keys of the user's choosing.
    Variables,
    /// A table of plain values, with keys of the user's choosing.
    Values,
    /// A table of anything.
    Data,
    Table(&'static [Key]),
    /// A table of named tables.
    Named(&'static [Key]),
    /// A list of inline tables: the conditions of `keep_if`, or the things of `owns`.
    Items,
    Rules(RuleKind),
    /// A list of tables, each written as `[[key]]`.
    Tables(&'static [Key]),
}

impl Key {
    /// It takes a string, or a duration.
    pub const fn text(name: &'static str, doc: &'static str) -> Self {
        Self::new(name, Shape::Text, doc).leaning(Lean::Either)
    }

    /// It takes a list of strings.
    pub const fn texts(name: &'static str, doc: &'static str) -> Self {
        Self::new(name, Shape::Texts, doc).leaning(Lean::Either)
    }

    /// It takes `true` or `false`.
    pub const fn flag(name: &'static str, doc: &'static str) -> Self {
        Self::new(name, Shape::Flag, doc).leaning(Lean::Either)
    }

    /// It takes a command as a list of arguments, which may have placeholders. In a rule, lapse reads it and fills it
    /// in, for [`Permit::run`](crate::provider::Permit::run).
    pub const fn command(name: &'static str, doc: &'static str) -> Self {
        Self::new(name, Shape::Command, doc).leaning(Lean::Either)
    }

    /// It takes a list of clusters and engines, for [`Setting::users`](crate::provider::Setting::users).
    pub const fn users(name: &'static str, doc: &'static str) -> Self {
        Self::new(name, Shape::Tables(USER), doc).keeping()
    }

    /// It starts named tables that have these keys, as `registries` does `[registries.main]`.
    pub const fn tables(name: &'static str, keys: &'static [Key], doc: &'static str) -> Self {
        Self::new(name, Shape::Named(keys), doc)
    }

    /// Each of its items keeps something, so a review names only one that is dropped. Otherwise it names any change.
    #[must_use]
    pub const fn keeping(self) -> Self {
        self.leaning(Lean::Keeps)
    }

    /// Each of its items lets a rule match more, so a review names only one that is added.
    #[must_use]
    pub const fn widening(self) -> Self {
        self.leaning(Lean::Widens)
    }

    pub(crate) const fn new(name: &'static str, shape: Shape, doc: &'static str) -> Self {
        Self {
            name,
            shape,
            doc,
            lean: None,
        }
    }

    pub(crate) const fn leaning(self, lean: Lean) -> Self {
        Self {
            lean: Some(lean),
            ..self
        }
    }
}

pub(super) const TOP: &[Key] = &[
    Key::new(
        "version",
        Shape::Version,
        "The version of the policy language. Required.",
    ),
    Key::new(
        "name",
        Shape::Text,
        "Names the policy's state. Required with a ledger. Default: the policy's absolute path.",
    ),
    Key::new(
        "vars",
        Shape::Variables,
        "Strings, used in any string as `${var.x}` and overridden by `--var x=…`. One that is `{ required = true }` has no default.",
    ),
    Key::new(
        "guard",
        Shape::Table(GUARD),
        "Limits that hold for every rule. Each file of a policy folder may have some.",
    ),
    Key::new(
        "test",
        Shape::Tables(TEST),
        "Tests, which only `lapse test` reads.",
    ),
];

pub(super) const TEST: &[Key] = &[
    Key::new("name", Shape::Text, "What the test shows. Required."),
    Key::new(
        "given",
        Shape::Items,
        "The things on the host. At least one needs an `expect`.",
    ),
    Key::new("vars", Shape::Values, "Values for the policy's variables."),
    Key::new(
        "env",
        Shape::Values,
        "The environment. It is otherwise empty, but for `HOME`.",
    ),
    Key::new(
        "now",
        Shape::Text,
        "The time of the plan, for dates in names and fields. Default: `\"2030-01-01T12:00:00Z\"`.",
    ),
];

/// What a test may say of any thing that can be a resource.
pub(super) const EVERY_RESOURCE: &[Key] = &[
    Key::new(
        "expect",
        Shape::Text,
        "An action or a reason, such as `\"delete\"`, `\"keep\"` or `\"in-use\"`.",
    ),
    Key::new("age", Shape::Text, "How old it is."),
    Key::new(
        "keep_if",
        Shape::Text,
        "What its `keep_if` says: `\"yes\"`, which keeps it; `\"no\"`, the default; or `\"unknown\"`.",
    ),
    Key::new(
        "due_for",
        Shape::Text,
        "For how long applies have found that it should go. Default: this is the first.",
    ),
];

/// For a test's things that take space.
pub const SIZE: Key = Key::new("size", Shape::Text, "What it takes. Default: nothing.");

pub(super) const VARIABLE: &[Key] = &[Key::new(
    "required",
    Shape::Flag,
    "It has to be given with `--var`.",
)];

pub(super) const GUARD: &[Key] = &[
    Key::new(
        "protect",
        Shape::TextsByKind,
        "Patterns for paths, or for the names of Docker's or a cluster's objects, that nothing deletes; or a table of them by kind, such as `{ containers = [\"staging*\"] }`.",
    ),
    Key::new(
        "max_deletes",
        Shape::Count,
        "A plan with more deletions is refused whole, unless `--ignore-limits`.",
    ),
    Key::new(
        "max_bytes",
        Shape::Text,
        "A plan that deletes more than this size is refused whole, unless `--ignore-limits`.",
    ),
    Key::new(
        "over_limit",
        Shape::Text,
        "For a plan over either limit: `\"refuse\"`, the default; or `\"oldest-first\"`, which deletes up to the limit.",
    ),
    Key::new(
        "allow",
        Shape::Texts,
        "The codes of warnings that are not given. `\"hidden-processes\"` and `\"hidden-mounts\"` also let paths go whose users lapse cannot see.",
    ),
    Key::new(
        "local_pids",
        Shape::Flag,
        "The policy's pids belong to lapse's own pid namespace, so a missing process is dead, and no process outside it uses the paths.",
    ),
    Key::new(
        "mount_timeout",
        Shape::Text,
        "How long a network or FUSE mount may give no answer before what is on it is unknown. Default: `\"15s\"`.",
    ),
];

pub(super) const EVERY_RULE: &[Key] = &[
    Key::new(
        "since",
        Shape::Text,
        "What age counts from: one of the kind's words, or a template that gives a time.",
    ).leaning(Lean::Either),
    Key::new(
        "since_format",
        Shape::Text,
        "The strptime format of a `since` template.",
    ).leaning(Lean::Either),
    Key::new(
        "retention",
        Shape::Text,
        "Due once older than this, such as `\"30d\"`; or `\"immediate\"`; or `\"off\"`, which keeps what the rule matches.",
    ),
    Key::new(
        "ttl",
        Shape::Text,
        "A template for the resource's own time to live, such as `\"{label.ttl}\"`. Where it has a value, that replaces `retention`.",
    ).leaning(Lean::Either),
    Key::new(
        "expires",
        Shape::Text,
        "As `ttl`, for the time at which the resource is due. With both, the later end wins.",
    ).leaning(Lean::Either),
    Key::new(
        "min_age",
        Shape::Text,
        "Only `destroy` takes anything younger. Default: `\"10min\"` for what would go early to meet a limit, none for retention.",
    ),
    Key::new(
        "due_for",
        Shape::Text,
        "A resource goes only if applies at least this far apart, and all between, found that it should.",
    ),
    Key::new(
        "max_count",
        Shape::Count,
        "Delete the oldest of each group until at most this many are left.",
    ),
    Key::new(
        "keep_last",
        Shape::Count,
        "Keep, at any age, the newest N of each group.",
    ),
    Key::new(
        "keep_hourly",
        Shape::Count,
        "Keep, at any age, the newest of each of the last N hours that have one.",
    ),
    Key::new(
        "keep_daily",
        Shape::Count,
        "Keep, at any age, the newest of each of the last N days that have one.",
    ),
    Key::new(
        "keep_weekly",
        Shape::Count,
        "Keep, at any age, the newest of each of the last N ISO weeks that have one.",
    ),
    Key::new(
        "keep_monthly",
        Shape::Count,
        "Keep, at any age, the newest of each of the last N months that have one.",
    ),
    Key::new(
        "keep_yearly",
        Shape::Count,
        "Keep, at any age, the newest of each of the last N years that have one.",
    ),
    Key::new(
        "max_deletes",
        Shape::Count,
        "If the rule would delete more than this many of its matches, it deletes nothing.",
    ),
    Key::new(
        "max_share",
        Shape::Text,
        "If the rule would delete more than this share, such as `\"50%\"`, of a group of ten or more, it deletes nothing.",
    ),
    Key::new(
        "group_by",
        Shape::Text,
        "A template that groups resources for `keep_last` and its like, `max_count` and `max_share`. Default: the repository for images, the family for logs, else one group.",
    ).leaning(Lean::Either),
    Key::new(
        "unit",
        Shape::Text,
        "A template. Resources with the same value, in any rules, go together or not at all.",
    ).leaning(Lean::Keeps),
    Key::new(
        "keep_if",
        Shape::Items,
        "Conditions, asked about what is otherwise due. One yes, or one unknown, keeps it.",
    ).leaning(Lean::Keeps),
    Key::new(
        "before_delete",
        Shape::Command,
        "Run by `apply` before each deletion. If it fails, the resource stays.",
    ).leaning(Lean::Keeps),
    Key::new(
        "after_delete",
        Shape::Command,
        "Run by `apply` after each deletion, also if something else got there first. After a failure or a kill, the next apply runs it again.",
    ).leaning(Lean::Either),
    Key::new(
        "timeout",
        Shape::Text,
        "How long each command of the rule may take. Default: `\"60s\"`.",
    ),
];

/// What may stand beside the thing that an item of `owns` names.
pub(super) const OWNS_OPTIONS: &[Key] = &[
    Key::new("kind", Shape::Text, "With `object`: its kind."),
    Key::new(
        "within",
        Shape::Text,
        "With `folder` or `file`: the folder that the path starts at, and may not leave.",
    ),
    Key::new(
        "optional",
        Shape::Flag,
        "An entry that lacks the field owns nothing here, instead of being unknown.",
    ),
    Key::new(
        "started_by",
        Shape::Text,
        "With `process`: a template for a time. A process that started over a minute later is never signalled.",
    ),
];

/// One item of a key that [`Key::users`] has made.
pub const USER: &[Key] = &[
    Key::new(
        "context",
        Shape::Text,
        "A cluster, by its context in the kubeconfig.",
    ),
    Key::new(
        "kubeconfig",
        Shape::Text,
        "With `context`. Default: `KUBECONFIG`, or `~/.kube/config`.",
    ),
    Key::new(
        "in_cluster",
        Shape::Flag,
        "The cluster of the pod that lapse runs in.",
    ),
    Key::new(
        "allow_unlisted",
        Shape::Texts,
        "With a cluster: patterns for the kinds that lapse does without if it may not list them.",
    ),
    Key::new(
        "docker",
        Shape::Text,
        "An engine, by its address: `unix://`, `tcp://` or `ssh://`.",
    ),
];

/// What may stand beside a condition of any provider.
pub(super) const CONDITION_OPTIONS: &[Key] = &[
    Key::new(
        "not",
        Shape::Flag,
        "With `value`, `listed_in`, `command` or `exec`: swap yes and no. Unknown stays unknown.",
    ),
    Key::new(
        "no_says",
        Shape::Texts,
        "With `command` or `exec`: texts on stderr that make exit 1 a no.",
    ),
    Key::new(
        "timeout",
        Shape::Text,
        "With `command` or `exec`: how long one try may take. Default: `\"10s\"`.",
    ),
    Key::new(
        "tries",
        Shape::Count,
        "With `command` or `exec`: no stands only if this many tries say no. Default: 1.",
    ),
    Key::new(
        "interval",
        Shape::Text,
        "With `tries`: the pause between them. Default: `\"1s\"`.",
    ),
];

// The keys below are read here, but only the rules of some kinds have them.
pub const MAX_SIZE: Key = Key::new(
    "max_size",
    Shape::Text,
    "Delete the oldest until the rule's matches take at most this, such as `\"40GB\"`.",
);
pub const MIN_FREE: Key = Key::new(
    "min_free",
    Shape::Text,
    "Delete the oldest until their filesystem has this much free: `\"20%\"` or a size.",
);
pub const MIN_FREE_INODES: Key = Key::new(
    "min_free_inodes",
    Shape::Count,
    "As `min_free`, for inodes: `\"10%\"` or a number.",
);
pub const TRIM_TO: Key = Key::new(
    "trim_to",
    Shape::Text,
    "Cut the oldest lines from a log that stays and is over this size, such as `\"100MB\"`.",
);
pub const QUARANTINE: Key = Key::new(
    "quarantine",
    Shape::Text,
    "Move into a `.lapse-trash` folder instead of deleting, and purge after this long.",
);
pub const DRAIN: Key = Key::new(
    "drain",
    Shape::Text,
    "How long a container or process has to exit after SIGTERM. Default: `\"5s\"`.",
);
pub const GONE_AFTER: Key = Key::new(
    "gone_after",
    Shape::Text,
    "Also remove an entry this old whose owned things are all missing.",
);
/// Its kind reads this one.
pub const EXCLUDE: Key = Key::new(
    "exclude",
    Shape::Texts,
    "Patterns for paths (with all below them) or names that the rule leaves alone.",
)
.leaning(Lean::Keeps);

// The keys that select by name and label.

pub const NAMES: Key = Key::new(
    "names",
    Shape::Texts,
    "Patterns for the names that the rule matches.",
)
.leaning(Lean::Widens);
pub const LABELS: Key = Key::new(
    "labels",
    Shape::Texts,
    "`\"key\"` or `\"key=pattern\"`; all must hold.",
)
.leaning(Lean::Keeps);
pub const EXCLUDE_LABELS: Key = Key::new(
    "exclude_labels",
    Shape::Texts,
    "`\"key\"` or `\"key=pattern\"`; any one takes an object out of the rule.",
)
.leaning(Lean::Keeps);
pub const ALL: Key = Key::new(
    "all",
    Shape::Flag,
    "Match everything of the kind. Needed where there is no other selector.",
)
.leaning(Lean::Widens);
