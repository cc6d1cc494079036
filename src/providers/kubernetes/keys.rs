//! The keys of a `kubernetes` rule, the `[cluster]` table, and `object` in `keep_if` and `owns`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::readings::{Discovery, Type};
use crate::model::{Doubt, Kind, KindTraits, Naming, RuleId, Text, Unknown};
use crate::policy::keys::EXCLUDE;
use crate::policy::{
    AskingRule, Condition, ConditionKey, Description, Field, Key, LabelPattern, Lean, Names,
    Pattern, RuleHead, RuleKind, Scope, Shape, Table, Template, Vocabulary,
};

use crate::providers::added::ClusterUser;

/// It is named `Kind/namespace/name`, or `Kind/name`.
pub const OBJECT: Kind = Kind(&KindTraits {
    can_run: true,
    is_unguarded: true,
    ..KindTraits::named("object", Naming::Unique)
});

const TIMEOUT: Duration = Duration::from_secs(30);

const CLUSTER_KEYS: &[Key] = &[
    Key::new(
        "context",
        Shape::Text,
        "The kubeconfig's context. lapse never takes the current one.",
    ),
    Key::new(
        "in_cluster",
        Shape::Flag,
        "In place of `context`: the cluster and account of the pod that lapse runs in. `LAPSE_IN_CLUSTER=true` does the same.",
    ),
    Key::new(
        "kubeconfig",
        Shape::Text,
        "With `context`. Default: `KUBECONFIG`, or `~/.kube/config`.",
    ),
    Key::new(
        "timeout",
        Shape::Text,
        "How long one request may take. Default: `\"30s\"`.",
    ),
    Key::new(
        "holders",
        Shape::Texts,
        "Kinds that have to exist and be listed before anything goes, such as `\"Rollout.argoproj.io\"`.",
    ).leaning(Lean::Keeps),
    Key::new(
        "allow_unlisted",
        Shape::Texts,
        "Patterns for the kinds that lapse does without if it may not list them; or `\"outside\"`, for all beyond a rule's namespaces.",
    ).leaning(Lean::Waives),
];

const KEYS: &[Key] = &[
    Key::new("kind", Shape::Texts, "`\"Job\"`, or with its group `\"Certificate.cert-manager.io\"`, or a list of kinds. Required.").leaning(Lean::Widens),
    Key::new("namespaces", Shape::Texts, "Names or patterns. Required for a namespaced kind, unless the rule deletes only by `ttl` or `expires`.").leaning(Lean::Widens),
    Key::new("exclude_namespaces", Shape::Texts, "Patterns for namespaces that the rule leaves alone.").leaning(Lean::Keeps),
    Key::new("names", Shape::Texts, "Patterns for the names that the rule matches.").leaning(Lean::Widens),
    EXCLUDE,
    Key::new("labels", Shape::Texts, "`\"key\"` or `\"key=pattern\"`; all must hold.").leaning(Lean::Keeps),
    Key::new("exclude_labels", Shape::Texts, "`\"key\"` or `\"key=pattern\"`; any one takes an object out of the rule.").leaning(Lean::Keeps),
    Key::new("fields", Shape::Texts, "`\"placeholder=pattern\"`, such as `\"field.status.phase=Failed\"`; all must hold.").leaning(Lean::Keeps),
    Key::new("all", Shape::Flag, "Match everything of the kind. Needed where there is no other selector. Not for ConfigMaps and Secrets.").leaning(Lean::Widens),
    Key::new("ignore_mentions", Shape::Texts, "Patterns for the fields whose mention of an object does not hold it, as `FIELD` or `Kind.FIELD`.").leaning(Lean::Waives),
    Key::new("include_running", Shape::Flag, "Also delete what runs or is unfinished, and what has such an object.").leaning(Lean::Widens),
    Key::new("include_volumes", Shape::Flag, "Also delete a namespace or an owner that has a bound claim.").leaning(Lean::Widens),
    Key::new("include_managed", Shape::Flag, "Also delete what Argo CD, Flux or Helm manages, and what has that.").leaning(Lean::Widens),
];

/// The placeholders whose values are read only if the policy names them.
const READ_ON_DEMAND: [&str; 3] = ["annotation.", "field.", "condition."];

#[derive(Debug, Default)]
pub struct Settings {
    pub(super) cluster: Option<ClusterSettings>,
    has_table: bool,
    pub(super) rules: BTreeMap<RuleId, ObjectScope>,
    pub(super) tests: Vec<Named>,
    /// What records can own.
    pub(super) owned: Vec<Named>,
    pub(super) wanted: Arc<BTreeSet<String>>,
}

impl Settings {
    /// Whether both policies have a cluster, and name different ones.
    pub fn names_another_cluster_than(&self, other: &Self) -> bool {
        let both = self.cluster.as_ref().zip(other.cluster.as_ref());
        both.is_some_and(|(a, b)| (&a.context, &a.kubeconfig) != (&b.context, &b.kubeconfig))
    }
}

#[derive(Clone, Debug)]
pub struct ClusterSettings {
    /// `None` in a pod.
    pub context: Option<String>,
    pub kubeconfig: Option<Text>,
    pub timeout: Duration,
    pub holders: Vec<String>,
    pub allow_unlisted: Vec<Pattern>,
    /// It is `[cluster]`, for which `LAPSE_IN_CLUSTER` speaks.
    pub is_the_policys: bool,
}

impl ClusterSettings {
    /// An item of `used_by` that names the policy's `own` cluster has all that cluster's settings too.
    pub fn of_user(user: &ClusterUser, own: Option<&Self>) -> Self {
        let is_it =
            |own: &&Self| (&own.context, &own.kubeconfig) == (&user.context, &user.kubeconfig);
        let mut settings = own.filter(is_it).cloned().unwrap_or_else(|| Self {
            context: user.context.clone(),
            kubeconfig: user.kubeconfig.clone(),
            timeout: TIMEOUT,
            holders: Vec::new(),
            allow_unlisted: Vec::new(),
            is_the_policys: false,
        });
        let patterns = user
            .allow_unlisted
            .iter()
            .flat_map(|text| Pattern::new(text));
        settings.allow_unlisted.extend(patterns);
        settings
    }

    pub fn does_without(&self, word: &str) -> bool {
        self.allow_unlisted
            .iter()
            .any(|it| it.matches(word.as_bytes()))
    }

    pub fn does_without_type(&self, of: &Type) -> bool {
        [of.resource(), of.spelling(), of.kind.clone()]
            .iter()
            .any(|word| self.does_without(word))
    }
}

/// In `allow_unlisted`: other namespaces than a rule's own, and the kinds outside namespaces.
pub const OUTSIDE: &str = "outside";

impl Settings {
    pub(super) fn holders(&self) -> &[String] {
        self.cluster.as_ref().map_or(&[], |it| &it.holders)
    }

    pub(super) fn allow_unlisted(&self) -> &[Pattern] {
        self.cluster.as_ref().map_or(&[], |it| &it.allow_unlisted)
    }

    pub(super) fn does_without(&self, word: &str) -> bool {
        self.cluster
            .as_ref()
            .is_some_and(|it| it.does_without(word))
    }

    pub(super) fn does_without_type(&self, of: &Type) -> bool {
        self.cluster
            .as_ref()
            .is_some_and(|it| it.does_without_type(of))
    }
}

#[derive(Debug)]
pub struct ObjectScope {
    pub kinds: Vec<String>,
    pub namespaces: Vec<Pattern>,
    pub exclude_namespaces: Vec<Pattern>,
    pub names: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub labels: Vec<LabelPattern>,
    pub exclude_labels: Vec<LabelPattern>,
    /// Each has a placeholder as its key.
    pub fields: Vec<(String, Option<Pattern>)>,
    /// If the rule deletes only by `ttl` and `expires`, their templates. It then matches only what has a value for
    /// one, so that all else in an expired namespace goes with that namespace.
    pub deadlines: Option<Vec<Template>>,
    pub ignore_mentions: Vec<Pattern>,
    /// Its `since` is `"created"`.
    pub is_dated_by_creation: bool,
    pub includes_volumes: bool,
    pub includes_managed: bool,
}

/// `{ object = "NAMESPACE/NAME", kind = "…" }`.
#[derive(Debug)]
pub struct Named {
    pub kind: String,
    pub name: Template,
}

impl Named {
    pub fn has_a_namespace(&self) -> bool {
        self.name.writes('/')
    }

    /// The namespace, if it is the same for every resource.
    pub fn namespace(&self) -> Option<String> {
        self.name
            .lead()
            .split_once('/')
            .map(|(namespace, _)| namespace.into())
    }
}

impl ObjectScope {
    /// The namespaces to list a type in. `None` is the whole cluster.
    pub fn areas(&self, of: &Type) -> Result<Vec<Option<&str>>, Unknown> {
        let invalid = |what: &str| Err(Doubt::Invalid.because(format_args!("{} {what}", of.kind)));
        let literal: Option<Vec<&str>> = self.namespaces.iter().map(Pattern::exact).collect();
        match (of.is_namespaced, self.namespaces.is_empty(), literal) {
            (true, true, _) if self.deadlines.is_none() => {
                invalid("is in namespaces, so the rule needs `namespaces`")
            }
            (false, false, _) if !of.is_namespace() => {
                invalid("is in no namespace, so the rule cannot have `namespaces`")
            }
            (true, false, Some(names)) => Ok(names.into_iter().map(Some).collect()),
            _ => Ok(vec![None]),
        }
    }

    pub fn ignores(&self, holder: &Type, path: &str) -> bool {
        let matches = |it: &Pattern| {
            it.matches(path.as_bytes()) || it.matches(format!("{}.{path}", holder.kind).as_bytes())
        };
        self.ignore_mentions.iter().any(matches)
    }
}

pub const DESCRIPTION: Description = Description {
    kinds: &[OBJECT],
    items: &[],
    // Before paths and engines, which a record may own beside an object.
    rules: &[RuleKind {
        word: "kubernetes",
        doc: "Rules for a cluster's objects.",
        resource: OBJECT,
        keys: KEYS,
        more_keys: &[],
        turn: 15,
        turn_as_contents: 16,
    }],
    tables: &[Key::new(
        "cluster",
        Shape::Table(CLUSTER_KEYS),
        "Which Kubernetes cluster to use.",
    )],
    conditions: &[ConditionKey {
        key: Key::new(
            "object",
            Shape::Text,
            "Yes if the cluster has this `NAMESPACE/NAME`, or this `NAME` outside namespaces, and the plan leaves it.",
        ),
        options: &["kind"],
    }],
    condition_options: &[Key::new("kind", Shape::Text, "With `object`: its kind.")],
    ownable: &[(
        OBJECT,
        "A cluster's object, as `NAMESPACE/NAME` or `NAME`. It needs `kind`.",
    )],
    things: super::given::THINGS,
};

impl Settings {
    pub(super) fn read_table(&mut self, field: Field) {
        self.has_table = true;
        let Some(table) = field.table(CLUSTER_KEYS) else {
            return;
        };
        if table.flag("in_cluster") {
            table.refuse(&["context", "kubeconfig"], "beside `in_cluster`");
        } else {
            table.need(
                "context",
                "\"…\", or in_cluster = true; lapse never takes kubectl's current context",
            );
        }
        self.cluster = Some(ClusterSettings {
            context: table.get("context").and_then(|field| field.text()),
            kubeconfig: table
                .get("kubeconfig")
                .and_then(|field| field.absolute_path()),
            timeout: table.timeout(TIMEOUT),
            holders: table.each("holders", |field| field.text()),
            allow_unlisted: table.each("allow_unlisted", |field| field.pattern()),
            is_the_policys: true,
        });
    }

    pub(super) fn review_table(&self, field: Field) {
        if self.rules.is_empty() && self.tests.is_empty() && self.owned.is_empty() {
            field.misplaced(
                "no rule uses the cluster",
                "add a [kubernetes.NAME] rule, or take this out",
            );
        }
    }

    pub(super) fn read_scope(&mut self, rule: RuleHead, table: &Table) -> Scope {
        self.need_cluster(table.field);
        let pattern = |field: Field| field.warned_of_regex(Names::OfObjects).pattern();

        table.need("kind", "\"Job\"");
        let template = |key| Some(Template::written(table.get(key)?.data().as_str()?));
        let mut scope = ObjectScope {
            kinds: table.some("kind", |field| field.text()),
            deadlines: table.has_only_deadlines().then(|| {
                ["ttl", "expires"]
                    .into_iter()
                    .filter_map(template)
                    .collect()
            }),
            ignore_mentions: table.each("ignore_mentions", |field| field.pattern()),
            namespaces: table.some("namespaces", pattern),
            exclude_namespaces: table.names_to_keep("exclude_namespaces"),
            names: table.some("names", pattern),
            exclude: table.names_to_keep("exclude"),
            labels: table.some("labels", |field| field.label_pattern()),
            exclude_labels: table.each("exclude_labels", |field| field.label_pattern()),
            fields: table.some("fields", field_pattern),
            is_dated_by_creation: false,
            includes_volumes: table.flag("include_volumes"),
            includes_managed: table.flag("include_managed"),
        };
        check_selectors(&scope, table);
        let labels = scope
            .labels
            .iter()
            .flat_map(|label| [Some(&label.key), label.value.as_ref()])
            .flatten();
        let fields = scope
            .fields
            .iter()
            .filter_map(|(_, pattern)| pattern.as_ref());
        let patterns = scope
            .names
            .iter()
            .chain(&scope.namespaces)
            .chain(labels)
            .chain(fields);
        let built_in = [&["namespace", "kind", "label."], &READ_ON_DEMAND[..]].concat();
        let vocabulary = Vocabulary::new(patterns.flat_map(Pattern::capture_names), &built_in);
        let (since, word) = table.since(
            rule,
            &vocabulary,
            &[("active", false), ("created", true)],
            "{annotation.deployed-at}",
        );
        scope.is_dated_by_creation = word.is_some_and(|(_, is_created)| is_created);
        let wanted = Arc::make_mut(&mut self.wanted);
        wanted.extend(scope.fields.iter().map(|(name, _)| name.clone()));
        note_placeholders(&table.field.data(), wanted);
        self.rules.insert(rule.id, scope);
        Scope {
            includes_live: table.flag("include_running"),
            ..Scope::plain(vocabulary, since, word.map(|(word, _)| word))
        }
    }

    pub(super) fn read_condition(
        &mut self,
        field: Field,
        table: &Table,
        rule: &AskingRule,
    ) -> Option<Condition> {
        let named = self.named(field, table, field.template(&rule.scope.vocabulary)?)?;
        self.tests.push(named);
        Some(Condition {
            slip: None,
            key: "object",
            test: self.tests.len() - 1,
            is_costly: false,
            is_checked_for_drops: true,
            runs_a_command: false,
        })
    }

    pub(super) fn read_owned(&mut self, field: Field, table: &Table) {
        let name = field.filled().map(|spelled| Template::new(&spelled));
        let named = name.and_then(|name| self.named(field, table, name));
        self.owned.extend(named);
    }
}

impl Settings {
    fn need_cluster(&self, field: Field) {
        if !self.has_table {
            field.misplaced(
                "the policy does not say which cluster this is about",
                "add a [cluster] table with context = \"…\", or with in_cluster = true",
            );
        }
    }

    fn named(&self, field: Field, table: &Table, name: Template) -> Option<Named> {
        self.need_cluster(field);
        Some(Named {
            kind: table.need("kind", "\"ConfigMap\"")?.text()?,
            name,
        })
    }

    pub(super) fn is_used(&self) -> bool {
        !self.rules.is_empty() || !self.owned.is_empty()
    }
}

/// Notes each placeholder in a rule's strings that has to be read on demand.
fn note_placeholders(value: &Value, wanted: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => {
            let template = Template::written(text);
            let on_demand = template
                .placeholders()
                .filter(|name| READ_ON_DEMAND.iter().any(|start| name.starts_with(start)));
            wanted.extend(on_demand.map(String::from));
        }
        Value::Array(items) => items
            .iter()
            .for_each(|item| note_placeholders(item, wanted)),
        Value::Object(members) => members
            .values()
            .for_each(|member| note_placeholders(member, wanted)),
        _ => {}
    }
}

fn field_pattern(field: Field) -> Option<(String, Option<Pattern>)> {
    let LabelPattern { key, value } = field.label_pattern()?;
    match key.exact().filter(|name| READ_ON_DEMAND.iter().any(|start| name.starts_with(start))) {
        Some(name) => Some((name.into(), value)),
        None => field.wrong("this does not start with a placeholder's name", "write one such as \"field.status.phase=Failed\", \"condition.Ready.status=False\" or \"annotation.team\""),
    }
}

/// A rule that would match everything has to say so. Of a custom kind, only the cluster knows more.
#[expect(
    clippy::disallowed_methods,
    reason = "the cluster resolves the other kinds"
)]
fn check_selectors(scope: &ObjectScope, table: &Table) {
    let built_in = Discovery::built_in();
    let known: Vec<&Type> = scope
        .kinds
        .iter()
        .filter_map(|kind| built_in.resolve(kind).ok())
        .collect();
    // Beside other kinds, `namespaces` also says which Namespaces are meant.
    let is_outside =
        |it: &&Type| !it.is_namespaced && (!it.is_namespace() || scope.kinds.len() == 1);
    let needs_namespaces = scope.deadlines.is_none() && known.iter().any(|it| it.is_namespaced);
    match known.iter().copied().find(is_outside) {
        Some(outside) if needs_namespaces => table.lacks(
            format!(
                "{} is in no namespace, but the rule's other kinds are",
                outside.kind
            ),
            "give it a rule of its own",
        ),
        Some(outside) => table.refuse(
            &["namespaces", "exclude_namespaces"][..if scope.kinds.len() == 1 { 2 } else { 1 }],
            &format!("on {}, a kind outside namespaces", outside.kind),
        ),
        None if needs_namespaces => drop(table.need("namespaces", "[\"…\"]")),
        None => {}
    }
    let selects = ["names", "labels", "fields"]
        .iter()
        .any(|key| table.has(key));
    if selects {
        table.refuse(&["all"], "beside a selector");
    } else if scope.deadlines.is_some() {
        // Each object that it matches has asked for that.
    } else if known.iter().any(|it| it.is("Secret") || it.is("ConfigMap")) {
        let help = "programs read those through the API, which lapse cannot see; narrow it with `names` or `labels`";
        table.lacks("no rule may match all ConfigMaps or all Secrets", help);
    } else if !table.flag("all") {
        table.lacks(
            "this rule would match all objects of its kind",
            "narrow it with `names`, `labels` or `fields`, or say all = true",
        );
    }
}
