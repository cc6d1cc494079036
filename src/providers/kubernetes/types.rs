//! Which type a policy means, and which others have to be listed before one of its objects may go.

use super::readings::{Discovery, Type};
use crate::model::{Doubt, Unknown};
use crate::policy::nearest;

pub const CLAIM: &str = "PersistentVolumeClaim";

/// The group, kind and plural of the types that every cluster has, and whether each is namespaced. They
/// let a policy be checked, tested and given a role with no cluster at hand.
const BUILT_IN: [(&str, &str, &str, bool); 32] = [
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
    (
        "admissionregistration.k8s.io",
        "MutatingWebhookConfiguration",
        "mutatingwebhookconfigurations",
        false,
    ),
    (
        "admissionregistration.k8s.io",
        "ValidatingWebhookConfiguration",
        "validatingwebhookconfigurations",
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

/// The groups of Kubernetes itself that end in `.k8s.io`. Others that do, such as the Gateway API's, are custom.
const OWN_GROUPS: [&str; 16] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// Where one type has to be listed, before an object of another can be judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needed {
    /// What it holds counts all the same, where lapse may list it.
    Nowhere,
    InItsNamespace,
    Everywhere,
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

    pub fn spelling(&self) -> String {
        [&self.kind[..], &self.group]
            .join(".")
            .trim_end_matches('.')
            .into()
    }

    pub fn is_custom(&self) -> bool {
        let is_listed = |start| OWN_GROUPS.contains(&start);
        self.group.contains('.') && !self.group.strip_suffix(".k8s.io").is_some_and(is_listed)
    }

    fn is_among(&self, kinds: &[&str]) -> bool {
        kinds.contains(&&self.kind[..]) && !self.is_custom()
    }

    /// OpenShift's other face of a namespace.
    pub fn is_project(&self) -> bool {
        self.kind == "Project" && self.group == "project.openshift.io"
    }

    /// Whether its objects can have an [`Installation`](super::readings::Installation).
    pub fn can_install(&self) -> bool {
        let installers = [
            "Application.argoproj.io",
            "Kustomization.kustomize.toolkit.fluxcd.io",
            "HelmRelease.helm.toolkit.fluxcd.io",
        ];
        installers.contains(&&self.spelling()[..]) || self.is_project()
    }

    pub fn is_namespace(&self) -> bool {
        self.is("Namespace") || self.is_project()
    }

    /// Whether its objects are only the cluster's notes about others. The names in them hold nothing.
    pub fn is_bookkeeping(&self) -> bool {
        self.is_among(&["Endpoints", "EndpointSlice", "Lease", "Event"]) || !self.can_matter()
    }

    /// Whether its objects could hold another, or be worth keeping.
    fn can_matter(&self) -> bool {
        let notes = [
            "Event",
            "CSIStorageCapacity",
            "CSINode",
            "VolumeAttachment",
            "IPAddress",
            "ResourceSlice",
        ];
        let reports = [
            "wgpolicyk8s.io",
            "openreports.io",
            "reports.kyverno.io",
            "aquasecurity.github.io",
        ];
        !self.is_among(&notes)
            && !reports.contains(&&self.group[..])
            && !is_for_metrics(&self.group)
    }

    /// Whether nothing outside its namespace has a use for such an object.
    pub fn is_only_run(&self) -> bool {
        self.is("Job") || self.is("Pod")
    }

    /// Where `other` has to be listed, since its objects could hold one of this type or go with it.
    pub fn needs(&self, other: &Self) -> Needed {
        // Kubernetes provides for these three to be used from other namespaces.
        let is_shared = self.is_among(&["Secret", "Service", "ServiceAccount"]);
        let can_name_afar = other.is_custom()
            || (other.is(&other.kind)
                && !other.is_bookkeeping()
                && !other.is_among(&["Secret", "Namespace", "Node", "CustomResourceDefinition"]));
        // The built-in role `edit` cannot list these, and none of them has a use for a Job or a pod.
        let beyond_edit = [
            "PodTemplate",
            "Role",
            "RoleBinding",
            "ResourceClaim",
            "ResourceClaimTemplate",
        ];
        if !self.is_namespaced || (is_shared && can_name_afar) {
            Needed::Everywhere
        } else if self.is_only_run() && (!other.is_namespaced || other.is_among(&beyond_edit)) {
            Needed::Nowhere
        } else if other.is_namespaced {
            Needed::InItsNamespace
        } else if other.is_custom() {
            Needed::Everywhere
        } else {
            Needed::Nowhere
        }
    }

    /// Whether no policy may delete its objects.
    pub fn is_reserved(&self) -> bool {
        ["CustomResourceDefinition", "Node", "APIService"]
            .iter()
            .any(|kind| self.is(kind))
    }
}

fn is_for_metrics(group: &str) -> bool {
    group == "metrics.k8s.io" || group.ends_with(".metrics.k8s.io")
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
            .stale_groups()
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

    /// The groups whose types may be missing, and may matter.
    pub fn stale_groups(&self) -> impl Iterator<Item = &String> {
        self.stale.iter().filter(|group| !is_for_metrics(group))
    }

    /// Every type whose objects could need an image. A ConfigMap may have a template for pods.
    pub fn types_that_name_images(&self) -> impl Iterator<Item = &Type> {
        let kinds = [
            "ConfigMap",
            "ControllerRevision",
            "CronJob",
            "DaemonSet",
            "Deployment",
            "Job",
            "Pod",
            "PodTemplate",
            "ReplicaSet",
            "ReplicationController",
            "StatefulSet",
        ];
        self.types_that_matter()
            .filter(move |it| it.is_custom() || it.is_among(&kinds))
    }

    /// Every type whose objects could hold another, or go with one.
    pub fn types_that_matter(&self) -> impl Iterator<Item = &Type> {
        self.types.iter().filter(|it| it.can_matter())
    }
}
