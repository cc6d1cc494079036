//! The least rights that a policy needs, as roles and their bindings.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde_json::json;

use super::keys::{ClusterSettings, OUTSIDE, Settings};
use super::readings::{Discovery, Type};
use super::types::{CLAIM, Needed};
use crate::model::Unknown;
use crate::policy::Policy;
use crate::providers::added::{ClusterUser, User};

/// The verbs for each group and resource.
type Role = BTreeMap<(String, String), BTreeSet<&'static str>>;

/// By namespace. `None` is the whole cluster.
#[derive(Default)]
struct Rights(BTreeMap<Option<String>, Role>);

const ANY: &str = "*";
const GROUP: &str = "rbac.authorization.k8s.io";

impl Rights {
    fn grant(
        &mut self,
        namespace: Option<&str>,
        (group, resource): (&str, &str),
        verb: &'static str,
    ) {
        let role = self.0.entry(namespace.map(Into::into)).or_default();
        role.entry((group.into(), resource.into()))
            .or_default()
            .insert(verb);
    }

    fn grant_on(&mut self, namespace: Option<&str>, of: &Type, verb: &'static str) {
        self.grant(
            namespace.filter(|_| of.is_namespaced),
            (&of.group, &of.plural),
            verb,
        );
    }

    /// What it takes to judge the objects of a type in one place, and perhaps to delete them.
    fn clean(
        &mut self,
        settings: &Settings,
        discovery: &Discovery,
        of: &Type,
        namespace: Option<&str>,
        deletes: bool,
    ) {
        if deletes {
            self.grant_on(namespace, of, "delete");
            self.grant(namespace, ("", "events"), "create");
        }
        self.grant(namespace, (ANY, ANY), "list");
        if namespace.is_some() {
            self.grant(namespace, ("", "namespaces"), "get");
        }
        let is_needed = |other: &&Type| {
            of.needs(other) == Needed::Everywhere || (of.is(CLAIM) && other.is("PersistentVolume"))
        };
        // What such an object has installed may be of any kind, in any namespace.
        if of.can_install() && !settings.does_without(OUTSIDE) {
            self.grant(None, (ANY, ANY), "list");
        }
        self.list_outside(settings, discovery.types_that_matter().filter(is_needed));
    }

    fn list_outside<'t>(&mut self, settings: &Settings, types: impl Iterator<Item = &'t Type>) {
        let wanted =
            types.filter(|it| !settings.does_without(OUTSIDE) && !settings.does_without_type(it));
        wanted.for_each(|other| self.grant_on(None, other, "list"));
    }

    /// Whether a wider right makes this one needless.
    fn is_implied(&self, namespace: &Option<String>, key: &(String, String), verb: &str) -> bool {
        let any = (ANY.to_owned(), ANY.to_owned());
        let has = |place: &Option<String>, own: &(String, String)| {
            (place, own) != (namespace, key)
                && self
                    .0
                    .get(place)
                    .and_then(|role| role.get(own))
                    .is_some_and(|verbs| verbs.contains(verb))
        };
        [namespace, &None]
            .into_iter()
            .any(|place| has(place, key) || has(place, &any))
    }

    fn as_yaml(&self, name: &str, (accounts_namespace, account): (&str, &str)) -> String {
        let mut documents = Vec::new();
        for (namespace, role) in &self.0 {
            let mut rules: BTreeMap<(&str, Vec<&str>), Vec<&str>> = BTreeMap::new();
            for (key, verbs) in role {
                let verbs: Vec<&str> = verbs
                    .iter()
                    .copied()
                    .filter(|verb| !self.is_implied(namespace, key, verb))
                    .collect();
                rules.entry((&key.0, verbs)).or_default().push(&key.1);
            }
            rules.retain(|(_, verbs), _| !verbs.is_empty());
            // JSON's quoting is YAML's too.
            let quoted = |value: &[&str]| {
                serde_json::json!(value)
                    .to_string()
                    .replace("\",\"", "\", \"")
            };
            let kind = if namespace.is_some() {
                "Role"
            } else {
                "ClusterRole"
            };
            let place = namespace
                .as_ref()
                .map(|name| format!("\n  namespace: {}", serde_json::json!(name)))
                .unwrap_or_default();
            let head = |kind: &str| {
                format!(
                    "apiVersion: {GROUP}/v1\nkind: {kind}\nmetadata:\n  name: {}{place}\n",
                    json!(name)
                )
            };
            let mut text = head(kind) + "rules:\n";
            for ((group, verbs), resources) in &rules {
                let _ = writeln!(
                    text,
                    "  - apiGroups: {}\n    resources: {}\n    verbs: {}",
                    quoted(&[group]),
                    quoted(resources),
                    quoted(verbs)
                );
            }
            let binding = format!(
                "{}roleRef: {{ apiGroup: {GROUP}, kind: {kind}, name: {} }}\nsubjects:\n  - {{ kind: ServiceAccount, namespace: {}, name: {} }}\n",
                head(&format!("{kind}Binding")),
                json!(name),
                json!(accounts_namespace),
                json!(account),
            );
            documents.extend([text, binding].into_iter().filter(|_| !rules.is_empty()));
        }
        documents.join("---\n")
    }
}

/// The role that lets lapse see what the clusters of a `used_by` run. One role does for them all. It has no right to Secrets.
pub fn role_for_images<'u>(
    settings: &Settings,
    users: impl Iterator<Item = &'u User>,
    (name, account): (&str, (&str, &str)),
    discover: impl Fn(&ClusterUser) -> Result<Discovery, Unknown>,
) -> Roles {
    let (mut rights, mut unasked) = (Rights::default(), None);
    for user in users {
        let User::Cluster(user) = user else { continue };
        let cluster = ClusterSettings::of_user(user, settings.cluster.as_ref());
        let discovery = discover(user).unwrap_or_else(|cause| {
            unasked = Some(cause);
            Discovery::built_in()
        });
        let types = discovery.types_that_name_images();
        for of in types.filter(|it| !cluster.does_without_type(it)) {
            rights.grant_on(None, of, "list");
        }
    }
    Roles {
        yaml: rights.as_yaml(&format!("{name}-images"), account),
        unasked,
    }
}

pub struct Roles {
    /// Empty if the policy has nothing to do with a cluster.
    pub yaml: String,
    /// Why the roles have no custom kind, although the cluster may have some that they need.
    pub unasked: Option<Unknown>,
}

/// `account` is the namespace and name of the ServiceAccount to bind them to. The cluster is asked only if its
/// custom kinds make a difference.
pub fn roles(
    policy: &Policy,
    settings: &Settings,
    (name, account): (&str, (&str, &str)),
    discover: impl FnOnce() -> Result<Discovery, Unknown>,
) -> Result<Roles, Unknown> {
    let built_in = Discovery::built_in();
    let real = LazyCell::new(discover);
    let resolve = |kind: &String| {
        built_in
            .resolve(kind)
            .cloned()
            .or_else(|_| real.as_ref().map_err(Clone::clone)?.resolve(kind).cloned())
    };
    let mut unasked = None;
    let mut rights = Rights::default();
    let mut clean = |rights: &mut Rights, of: &Type, namespace: Option<&str>, deletes: bool| {
        let needs_custom_kinds =
            namespace.is_some() && !of.is_only_run() && !settings.does_without(OUTSIDE);
        let discovery = match needs_custom_kinds.then(|| &*real) {
            Some(Ok(real)) => real,
            Some(Err(cause)) => {
                unasked = Some(cause.clone());
                &built_in
            }
            None => &built_in,
        };
        rights.clean(settings, discovery, of, namespace, deletes);
    };
    for (rule, scope) in &settings.rules {
        for kind in &scope.kinds {
            let of = resolve(kind)?;
            for namespace in scope.areas(&of)? {
                clean(&mut rights, &of, namespace, !policy.rule(*rule).is_off());
            }
        }
        if scope.includes_volumes {
            rights.list_outside(
                settings,
                built_in.types.iter().filter(|it| it.is("PersistentVolume")),
            );
        }
    }
    for owned in &settings.owned {
        clean(
            &mut rights,
            &resolve(&owned.kind)?,
            owned.namespace().as_deref(),
            true,
        );
    }
    for holder in settings.holders() {
        let holder = resolve(holder)?;
        if !holder.is_namespaced {
            rights.grant_on(None, &holder, "list");
        }
    }
    for test in &settings.tests {
        let of = resolve(&test.kind)?;
        rights.grant_on(test.namespace().as_deref(), &of, "list");
        if of.is_namespaced {
            rights.grant(test.namespace().as_deref(), ("", "namespaces"), "get");
        }
    }
    Ok(Roles {
        yaml: rights.as_yaml(name, account),
        unasked,
    })
}
