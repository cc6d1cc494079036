//! Which type a policy means, and which others have to be listed before one of its objects may go.

use super::readings::{Discovery, Type};
use crate::model::{Doubt, Unknown};
use crate::policy::nearest;

pub const CLAIM: &str = "PersistentVolumeClaim";

/// The group, kind and plural of the types that every cluster has, and whether each is namespaced. They
/// let a policy be checked, tested and given a role with no cluster at hand.
const BUILT_IN: [(&str, &str, &str, bool); 30] = [
    ("", "ConfigMap", "configmaps", true),
    ("", "Namespace", "namespaces", false),
    ("", "Node", "nodes", false),
    ("", "PersistentVolume", "persistentvolumes", false),
    ("", CLAIM, "persistentvolumeclaims", true),
    ("", "Pod", "pods", true),
    ("", "PodTemplate", "podtemplates", true),
    ("", "ReplicationController", "replicationcontrollers", true),
    ("", "Secret", "secrets", true),
    ("", "Service", "services", true),
    ("", "ServiceAccount", "serviceaccounts", true),
    (
        "apiextensions.k8s.io",
        "CustomResourceDefinition",
        "customresourcedefinitions",
        false,
    ),
    ("apiregistration.k8s.io", "APIService", "apiservices", false),
    ("apps", "ControllerRevision", "controllerrevisions", true),
    ("apps", "DaemonSet", "daemonsets", true),
    ("apps", "Deployment", "deployments", true),
    ("apps", "ReplicaSet", "replicasets", true),
    ("apps", "StatefulSet", "statefulsets", true),
    (
        "autoscaling",
        "HorizontalPodAutoscaler",
        "horizontalpodautoscalers",
        true,
    ),
    ("batch", "CronJob", "cronjobs", true),
    ("batch", "Job", "jobs", true),
    ("coordination.k8s.io", "Lease", "leases", true),
    ("networking.k8s.io", "Ingress", "ingresses", true),
    (
        "networking.k8s.io",
        "NetworkPolicy",
        "networkpolicies",
        true,
    ),
    (
        "policy",
        "PodDisruptionBudget",
        "poddisruptionbudgets",
        true,
    ),
    ("storage.k8s.io", "StorageClass", "storageclasses", false),
    (
        "rbac.authorization.k8s.io",
        "ClusterRole",
        "clusterroles",
        false,
    ),
    (
        "rbac.authorization.k8s.io",
        "ClusterRoleBinding",
        "clusterrolebindings",
        false,
    ),
    ("rbac.authorization.k8s.io", "Role", "roles", true),
    (
        "rbac.authorization.k8s.io",
        "RoleBinding",
        "rolebindings",
        true,
    ),
];

const WITH_POD_TEMPLATES: [&str; 10] = [
    "Pod",
    "PodTemplate",
    "ReplicationController",
    "ControllerRevision",
    "DaemonSet",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "CronJob",
    "Job",
];

/// What has to be listed besides a type's own objects.
pub enum Neighbours {
    /// Those that can use it, each as a policy would spell it. It seldom has a dependant, so the
    /// other types are listed only as far as lapse has the right.
    Holders(Vec<&'static str>),
    /// Any object may have it as its owner, and so go with it.
    All,
}

impl Type {
    /// Whether it is the built-in type of this kind.
    pub fn is(&self, kind: &str) -> bool {
        self.kind == kind
            && BUILT_IN
                .iter()
                .any(|(group, own, ..)| (*group, *own) == (&self.group[..], kind))
    }

    /// `deployments.apps`, as `kubectl auth can-i` takes it.
    pub fn resource(&self) -> String {
        [&self.plural[..], &self.group]
            .join(".")
            .trim_end_matches('.')
            .into()
    }

    fn spelling(&self) -> String {
        [&self.kind[..], &self.group]
            .join(".")
            .trim_end_matches('.')
            .into()
    }

    pub fn neighbours(&self) -> Neighbours {
        if self.is("Secret") {
            Neighbours::Holders(
                [
                    &WITH_POD_TEMPLATES[..],
                    &[
                        "Ingress",
                        "ServiceAccount",
                        "PersistentVolume",
                        "StorageClass",
                    ],
                ]
                .concat(),
            )
        } else if ["ConfigMap", CLAIM, "ServiceAccount"]
            .iter()
            .any(|kind| self.is(kind))
        {
            Neighbours::Holders(WITH_POD_TEMPLATES.into())
        } else {
            Neighbours::All
        }
    }

    /// Whether no policy may delete its objects.
    pub fn is_reserved(&self) -> bool {
        ["CustomResourceDefinition", "Node", "APIService"]
            .iter()
            .any(|kind| self.is(kind))
    }
}

impl Discovery {
    pub fn built_in() -> Self {
        let of = |(group, kind, plural, is_namespaced): (&str, &str, &str, bool)| Type {
            group: group.into(),
            version: "v1".into(),
            kind: kind.into(),
            plural: plural.into(),
            is_namespaced,
        };
        Self {
            types: BUILT_IN.map(of).into(),
            stale: Vec::new(),
        }
    }

    /// The type that `Kind`, `Kind.group` or a plural means. With no group, a built-in one wins, so that
    /// installing an operator cannot change what `Service` means.
    pub fn resolve(&self, spelling: &str) -> Result<&Type, Unknown> {
        let (name, group) = spelling
            .split_once('.')
            .map_or((spelling, None), |(name, group)| (name, Some(group)));
        let fits = |it: &&Type| {
            [&it.kind, &it.plural]
                .iter()
                .any(|own| own.eq_ignore_ascii_case(name))
                && group.is_none_or(|group| it.group.eq_ignore_ascii_case(group))
        };
        let found: Vec<&Type> = self.types.iter().filter(fits).collect();
        if let Some(usual) = found
            .iter()
            .find(|it| it.is(&it.kind) || it.group.is_empty())
        {
            return Ok(usual);
        }
        if let Some(stale) = self
            .stale
            .iter()
            .find(|stale| group.is_none_or(|group| stale.eq_ignore_ascii_case(group)))
        {
            return Err(Doubt::Unreadable.because(format_args!(
                "the kind {spelling} cannot be told, since discovery of {stale} is stale"
            )));
        }
        match found[..] {
            [only] => Ok(only),
            [] => {
                let lowered: Vec<String> =
                    self.types.iter().map(|it| it.kind.to_lowercase()).collect();
                let near = nearest(name, lowered.iter().map(String::as_str));
                let near = self
                    .types
                    .iter()
                    .find(|it| near.is_some_and(|near| it.kind.eq_ignore_ascii_case(near)));
                let help = near
                    .map(|it| format!("; did you mean {}?", it.spelling()))
                    .unwrap_or_default();
                Err(Doubt::Invalid.because(format_args!(
                    "the cluster has no kind {spelling} that can be listed and deleted{help}"
                )))
            }
            _ => {
                let spellings: Vec<String> = found.iter().map(|it| it.spelling()).collect();
                Err(Doubt::Invalid.because(format_args!(
                    "several kinds are called {spelling}; write one of {}",
                    spellings.join(", ")
                )))
            }
        }
    }

    /// Unknown if a type may be missing.
    pub fn is_whole(&self) -> Result<(), Unknown> {
        let stale =
            |group| Err(Doubt::Unreadable.because(format_args!("discovery of {group} is stale")));
        self.stale.first().map_or(Ok(()), stale)
    }

    /// Every type whose objects could go with an object of `owner`. Events are only about other objects.
    pub fn dependants_of(&self, owner: &Type) -> Vec<&Type> {
        let is_event =
            |it: &Type| it.kind == "Event" && ["", "events.k8s.io"].contains(&&it.group[..]);
        self.types
            .iter()
            .filter(|it| (it.is_namespaced || !owner.is_namespaced) && !is_event(it))
            .collect()
    }
}
