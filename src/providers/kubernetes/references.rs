//! What an object needs of its namespace: claims, ConfigMaps, Secrets and accounts.

use std::collections::BTreeSet;

use serde_json::Value;

use super::readings::{Reference, Type};
use super::types::CLAIM;

/// In a pod's spec, at any depth: each key that leads to a reference, the key of the name below it, and
/// the kind. Going by keys covers every kind of container and of volume, also those yet to come.
const IN_A_POD: [(&str, &str, &str); 11] = [
    ("configMap", "name", "ConfigMap"),
    ("configMapRef", "name", "ConfigMap"),
    ("configMapKeyRef", "name", "ConfigMap"),
    ("secret", "secretName", "Secret"),
    // In a projected volume.
    ("secret", "name", "Secret"),
    ("secretRef", "name", "Secret"),
    ("secretKeyRef", "name", "Secret"),
    ("imagePullSecrets", "name", "Secret"),
    ("nodePublishSecretRef", "name", "Secret"),
    ("azureFile", "secretName", "Secret"),
    ("persistentVolumeClaim", "claimName", CLAIM),
];

/// Annotations by which ingress-nginx, among others, names a Secret.
const SECRET_ANNOTATIONS: [&str; 3] = ["/auth-secret", "/auth-tls-secret", "/proxy-ssl-secret"];

#[derive(Default)]
struct Found(BTreeSet<Reference>);

/// A list's items, or the value itself.
fn items(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

pub fn references(of: &Type, object: &Value) -> BTreeSet<Reference> {
    let mut found = Found::default();
    found.in_pods_below(object);
    let spec = &object["spec"];
    for template in items(&spec["volumeClaimTemplates"]) {
        if let [Some(claim), Some(set)] =
            [template, object].map(|it| it["metadata"]["name"].as_str())
        {
            found
                .0
                .insert(Reference::NumberedClaims(format!("{claim}-{set}-")));
        }
    }
    if of.is("Ingress") {
        found.add_each("Secret", &spec["tls"], "secretName");
        for (key, value) in object["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten()
        {
            let name = value.as_str().filter(|_| {
                SECRET_ANNOTATIONS
                    .iter()
                    .any(|ending| key.ends_with(ending))
            });
            match name.and_then(|name| name.split_once('/')) {
                Some((namespace, name)) => found.add_secret_in(&namespace.into(), &name.into()),
                None => found.add("Secret", name),
            }
        }
    }
    if of.is("ServiceAccount") {
        found.add_each("Secret", &object["secrets"], "name");
        found.add_each("Secret", &object["imagePullSecrets"], "name");
    }
    if of.is("PersistentVolume") {
        let sources = spec
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(_, source)| source.as_object());
        for (_, secret) in sources
            .flatten()
            .filter(|(key, _)| key.to_lowercase().ends_with("secretref"))
        {
            found.add_secret_in(&secret["namespace"], &secret["name"]);
        }
    }
    if of.is("StorageClass") {
        let parameters = &object["parameters"];
        for (key, name) in parameters
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| key.ends_with("secret-name"))
        {
            found.add_secret_in(&parameters[format!("{key}space")], name);
        }
    }
    // A clone needs its source until it has been made.
    if of.is(CLAIM) && object["status"]["phase"] != "Bound" && spec["dataSource"]["kind"] == CLAIM {
        found.add_each(CLAIM, &spec["dataSource"], "name");
    }
    found.0
}

impl Found {
    fn add(&mut self, kind: &str, name: Option<&str>) {
        self.0
            .extend(name.map(|name| Reference::Named(kind.into(), name.into())));
    }

    fn add_secret_in(&mut self, namespace: &Value, name: &Value) {
        let both = namespace.as_str().zip(name.as_str());
        self.0.extend(
            both.map(|(namespace, name)| Reference::SecretIn(namespace.into(), name.into())),
        );
    }

    fn add_each(&mut self, kind: &str, holders: &Value, key: &str) {
        items(holders)
            .iter()
            .for_each(|holder| self.add(kind, holder[key].as_str()));
    }

    /// Whatever has a list of containers is a pod's spec, however deep a custom kind keeps it.
    fn in_pods_below(&mut self, value: &Value) {
        match value {
            Value::Object(spec) if spec.get("containers").is_some_and(Value::is_array) => {
                let account = ["serviceAccountName", "serviceAccount"]
                    .iter()
                    .find_map(|key| value[key].as_str());
                self.add("ServiceAccount", account.or(Some("default")));
                self.in_a_pod(value);
            }
            Value::Object(members) => {
                let own = members
                    .iter()
                    .filter(|(key, _)| !["managedFields", "status"].contains(&key.as_str()));
                own.for_each(|(_, member)| self.in_pods_below(member));
            }
            Value::Array(items) => items.iter().for_each(|item| self.in_pods_below(item)),
            _ => {}
        }
    }

    fn in_a_pod(&mut self, value: &Value) {
        for (key, member) in items(value).iter().filter_map(Value::as_object).flatten() {
            for (_, name, kind) in IN_A_POD.iter().filter(|(own, ..)| own == key) {
                self.add_each(kind, member, name);
            }
            self.in_a_pod(member);
        }
    }
}
