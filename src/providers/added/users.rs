//! The clusters and engines that run a place's items.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::Text;
use crate::policy::{Field, keys};
use crate::providers::{docker, images};

/// Some clusters and engines, and the hosts by which they know one place. [`Setting::users`](crate::provider::Setting::users)
/// makes it.
///
/// Any object there that names `HOST/team/app:pr-1` or `HOST/team/app@sha256:…` holds the item that has the rest
/// of that as its name, its id or its [thing](super::Item::name_for). If one cannot be read, all the items are unknown.
#[derive(Clone, Debug, Default)]
pub struct Users {
    pub(super) all: Vec<User>,
    /// In every spelling.
    pub(super) hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum User {
    Cluster(ClusterUser),
    /// By its address.
    Engine(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ClusterUser {
    /// `None` for the cluster of lapse's own pod.
    pub context: Option<String>,
    pub kubeconfig: Option<Text>,
    /// Patterns.
    pub allow_unlisted: Vec<String>,
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Engine(address) => write!(f, "the engine {address}"),
            Self::Cluster(ClusterUser { context: None, .. }) => write!(f, "this pod's cluster"),
            Self::Cluster(ClusterUser {
                context: Some(name),
                ..
            }) => write!(f, "the cluster {name}"),
        }
    }
}

impl Users {
    pub(in crate::providers) fn read(field: Field, hosts: &[String]) -> Self {
        let mut hosts: Vec<String> = hosts.iter().flat_map(|it| images::spellings(it)).collect();
        hosts.sort();
        hosts.dedup();
        Self {
            all: field.items().into_iter().filter_map(user).collect(),
            hosts,
        }
    }

    pub(in crate::providers) fn all(&self) -> &[User] {
        &self.all
    }
}

fn user(field: Field) -> Option<User> {
    if !field.value.get_ref().is_table() {
        let help = "write { context = \"prod\" } or { docker = \"ssh://build-1\" }";
        return field.wrong(
            "this does not say whether it is a cluster or an engine",
            help,
        );
    }
    let table = field.table(keys::USER)?;
    let main = table.one_of(&["context", "in_cluster", "docker"])?;
    let context = match main.key {
        "docker" => {
            table.refuse(&["kubeconfig", "allow_unlisted"], "beside `docker`");
            return main.parsed(docker::address).map(User::Engine);
        }
        "in_cluster" if !main.flag()? => {
            return main.wrong("this names no cluster", "write context = \"…\" instead");
        }
        "in_cluster" => {
            table.refuse(&["kubeconfig"], "beside `in_cluster`");
            None
        }
        _ => Some(main.text()?),
    };
    Some(User::Cluster(ClusterUser {
        context,
        kubeconfig: table.get("kubeconfig").and_then(|it| it.absolute_path()),
        allow_unlisted: table.each("allow_unlisted", |it| Some(it.pattern()?.text().into())),
    }))
}
