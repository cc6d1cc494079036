//! The least rights that a policy needs, as roles.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::keys::Settings;
use super::readings::{Discovery, Type};
use super::types::Neighbours;
use crate::model::Unknown;
use crate::policy::Policy;

/// The verbs for each group and resource.
type Role = BTreeMap<(String, String), BTreeSet<&'static str>>;

/// By namespace. `None` is the whole cluster.
#[derive(Default)]
struct Rights(BTreeMap<Option<String>, Role>);

const ANY: &str = "*";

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
        of: &Type,
        namespace: Option<&str>,
        holders: &[Type],
        deletes: bool,
    ) -> Result<(), Unknown> {
        self.grant_on(namespace, of, "list");
        if deletes {
            self.grant_on(namespace, of, "delete");
        }
        self.grant(
            namespace,
            ("", "namespaces"),
            if namespace.is_some() { "get" } else { "list" },
        );
        let Neighbours::Holders(kinds) = of.neighbours() else {
            self.grant(namespace, (ANY, ANY), "list");
            return Ok(());
        };
        let built_in = Discovery::built_in();
        for kind in kinds {
            self.grant_on(namespace, built_in.resolve(kind)?, "list");
        }
        holders
            .iter()
            .for_each(|holder| self.grant_on(namespace, holder, "list"));
        Ok(())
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

    fn as_yaml(&self, name: &str) -> String {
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
            let mut text = format!(
                "apiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}\nmetadata:\n  name: {}{place}\nrules:\n",
                serde_json::json!(name)
            );
            for ((group, verbs), resources) in &rules {
                let _ = writeln!(
                    text,
                    "  - apiGroups: {}\n    resources: {}\n    verbs: {}",
                    quoted(&[group]),
                    quoted(resources),
                    quoted(verbs)
                );
            }
            documents.extend((!rules.is_empty()).then_some(text));
        }
        documents.join("---\n")
    }
}

/// Empty if the policy has nothing to do with a cluster. `discover` is called only for a custom kind.
pub fn roles(
    policy: &Policy,
    settings: &Settings,
    name: &str,
    mut discover: impl FnMut() -> Result<Discovery, Unknown>,
) -> Result<String, Unknown> {
    let built_in = Discovery::built_in();
    let mut resolve = |kind: &String| {
        built_in
            .resolve(kind)
            .cloned()
            .or_else(|_| discover()?.resolve(kind).cloned())
    };
    let holders: Vec<Type> = settings
        .cluster
        .iter()
        .flat_map(|cluster| &cluster.holders)
        .map(&mut resolve)
        .collect::<Result<_, Unknown>>()?;
    let mut rights = Rights::default();
    for (rule, scope) in &settings.rules {
        let of = resolve(&scope.kind)?;
        let namespaces = scope.literal_namespaces().filter(|_| of.is_namespaced);
        for namespace in
            namespaces.map_or(vec![None], |names| names.into_iter().map(Some).collect())
        {
            rights.clean(&of, namespace, &holders, !policy.rule(*rule).is_off())?;
        }
    }
    for owned in &settings.owned {
        rights.clean(
            &resolve(&owned.kind)?,
            owned.namespace().as_deref(),
            &holders,
            true,
        )?;
    }
    for test in &settings.tests {
        let of = resolve(&test.kind)?;
        rights.grant_on(test.namespace().as_deref(), &of, "list");
        if of.is_namespaced {
            rights.grant(test.namespace().as_deref(), ("", "namespaces"), "get");
        }
    }
    Ok(rights.as_yaml(name))
}
