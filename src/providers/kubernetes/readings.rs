//! Questions for a cluster, and their answers. Snapshots store these types, field by field. So they hold
//! no object's content, and of its annotations only those that the policy names.

#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::Time;
use crate::providers::inventory::questions;
use crate::providers::{Effects, Lifetime, Speed};

questions! { Kubernetes;
    Cluster {} -> self::Cluster;
    Discovery {} -> self::Discovery;
    /// `None` if there is no such namespace.
    Namespace { name: String } -> Option<Box<Object>>;
    /// With no namespace, those of the whole cluster. `wanted` has the placeholders to read.
    Objects { of: Type, namespace: Option<String>, wanted: Arc<BTreeSet<String>> } -> Vec<Object>;
    /// When earlier applies last saw each claim in use, by its uid.
    ClaimUses { cluster: String } -> BTreeMap<String, Time>;
}

impl Question {
    pub fn effects(&self) -> Effects {
        match self {
            Self::ClaimUses(_) => Effects {
                runs_a_command: false,
                uses_network: false,
                speed: Speed::Quick,
            },
            Self::Cluster(_) | Self::Discovery(_) | Self::Namespace(_) | Self::Objects(_) => {
                Effects {
                    runs_a_command: false,
                    uses_network: true,
                    speed: Speed::Waits,
                }
            }
        }
    }

    pub fn lifetime(&self) -> Lifetime {
        match self {
            Self::Cluster(_) | Self::Discovery(_) => Lifetime::Run,
            Self::Namespace(_) | Self::Objects(_) | Self::ClaimUses(_) => Lifetime::Look,
        }
    }
}

/// The label or annotation that keeps an object.
pub const KEEP_KEY: &str = "lapse.keep";

/// Which cluster is named, whether or not it answers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cluster {
    pub address: String,
    /// The namespace and name of the pod that lapse runs in.
    pub own_pod: Option<(String, String)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Discovery {
    /// Those that can be listed and deleted, each in its preferred version.
    pub types: Vec<Type>,
    /// The groups whose server did not answer, so that their types may be missing.
    pub stale: Vec<String>,
}

/// What Kubernetes calls a kind. In lapse, they are all the one kind `object`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Type {
    /// Empty for the core group.
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub is_namespaced: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Object {
    pub uid: String,
    pub name: String,
    pub namespace: Option<String>,
    pub resource_version: String,
    /// It moves with the spec, and not with the status.
    pub generation: Option<u64>,
    pub labels: BTreeMap<String, String>,
    /// The wanted placeholders that it has.
    pub values: BTreeMap<String, String>,
    pub created: Option<Time>,
    /// When its spec was last written. `None` if it has no spec.
    pub specified: Option<Time>,
    pub activity: Activity,
    /// Set once its deletion has been asked for.
    pub terminating: Option<Termination>,
    pub owners: Vec<Owner>,
    /// What its pod templates and the like refer to.
    pub needs: BTreeSet<Reference>,
    /// The account that a token belongs to.
    pub account: Option<String>,
    pub is_marked: bool,
    /// A claim that has a volume, or a volume that has a claim.
    pub is_bound: bool,
    /// `Helm`, `Argo CD` or `Flux`.
    pub manager: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    /// It is neither a pod nor a Job.
    #[default]
    Inert,
    /// It has not finished, even if it has not started or is suspended.
    Running,
    /// With when, if it says.
    Finished(Option<Time>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Termination {
    pub since: Time,
    pub finalizers: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Owner {
    pub uid: String,
    pub group: String,
    pub kind: String,
    pub name: String,
    pub is_controller: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reference {
    /// An object of the core group in the same namespace, by its kind and name.
    Named(String, String),
    /// A Secret, by its namespace and name, as a volume or a storage class refers to one.
    SecretIn(String, String),
    /// The claims whose names are this and a number, as a StatefulSet's are.
    NumberedClaims(String),
}
