//! The parts of the engine's replies that lapse reads. Lists and maps may be null. A field that a
//! safe decision depends on is required, so that a reply without it is an error.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::Time;
use crate::providers::docker::readings::Labels;

/// A time, or for an empty text none. Any other text is an error: read as "never", it would make its
/// object as old as can be.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Stamp(pub Option<Time>);

impl TryFrom<String> for Stamp {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(if text.is_empty() {
            None
        } else {
            Some(text.parse::<jiff::Timestamp>()?.into())
        }))
    }
}

/// For a field that may be null but has to be there. By itself, serde takes a missing `Option` for `None`.
fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(field: D) -> Result<T, D::Error> {
    T::deserialize(field)
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Pruned {
    pub caches_deleted: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct NewExec {
    pub id: String,
}

/// A command that has been started in a container.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Exec {
    pub running: bool,
    pub exit_code: Option<i64>,
    pub pid: Option<u32>,
}

/// The body of a refusal.
#[derive(Deserialize)]
pub struct Error {
    pub message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Info {
    pub docker_root_dir: String,
    pub system_time: Option<Stamp>,
    pub swarm: Option<Swarm>,
    pub driver: Option<String>,
    /// Pairs of a name and a value.
    pub driver_status: Option<Vec<Vec<String>>>,
    pub containerd: Option<Containerd>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Containerd {
    pub address: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Swarm {
    pub local_node_state: Option<String>,
    pub control_available: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Service {
    #[serde(rename = "ID")]
    pub id: String,
    pub spec: ServiceSpec,
    /// What a rollback returns to.
    pub previous_spec: Option<ServiceSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ServiceSpec {
    pub name: String,
    pub task_template: Task,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Task {
    pub container_spec: Option<TaskContainer>,
    pub networks: Option<Vec<TaskNetwork>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TaskContainer {
    pub image: String,
    pub mounts: Option<Vec<Mount>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct TaskNetwork {
    pub target: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Listed {
    pub id: String,
    /// On the containerd store only this is an image's whole size.
    pub size: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ContainerSummary {
    pub id: String,
    pub names: Option<Vec<String>>,
    pub state: String,
    pub labels: Option<Labels>,
    #[serde(deserialize_with = "mounts_of_a_container")]
    pub mounts: Option<Vec<Mount>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Mount {
    #[serde(rename = "Type")]
    pub kind: String,
    pub name: Option<String>,
    pub source: Option<String>,
    pub destination: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Container {
    pub id: String,
    pub name: String,
    pub created: Stamp,
    /// The image's id.
    pub image: String,
    pub state: ContainerState,
    /// Without it, each start counts as one by hand, which only makes a wait longer.
    #[serde(default)]
    pub restart_count: u32,
    pub config: Config,
    pub host_config: HostConfig,
    #[serde(deserialize_with = "mounts_of_a_container")]
    pub mounts: Option<Vec<Mount>>,
    #[serde(deserialize_with = "present")]
    pub network_settings: Option<NetworkSettings>,
    pub size_rw: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ContainerState {
    pub status: String,
    pub running: bool,
    #[serde(deserialize_with = "present")]
    pub started_at: Option<Stamp>,
    #[serde(deserialize_with = "present")]
    pub finished_at: Option<Stamp>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Config {
    pub image: Option<String>,
    pub labels: Option<Labels>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct HostConfig {
    pub network_mode: Option<String>,
    pub pid_mode: Option<String>,
    pub ipc_mode: Option<String>,
    pub volumes_from: Option<Vec<String>>,
    pub links: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct NetworkSettings {
    pub networks: Option<BTreeMap<String, Option<Attachment>>>,
}

#[derive(Deserialize)]
pub struct Attachment {
    #[serde(rename = "NetworkID")]
    pub network_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Network {
    pub id: String,
    pub name: String,
    pub created: Option<Stamp>,
    pub scope: Option<String>,
    pub config_only: Option<bool>,
    pub labels: Option<Labels>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volumes {
    #[serde(deserialize_with = "present")]
    pub volumes: Option<Vec<Volume>>,
    pub warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volume {
    pub name: String,
    pub driver: Option<String>,
    pub mountpoint: Option<String>,
    pub created_at: Option<Stamp>,
    pub labels: Option<Labels>,
    pub options: Option<Labels>,
    pub cluster_volume: Option<serde::de::IgnoredAny>,
    pub usage_data: Option<Sized>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Sized {
    /// -1 where the engine does not know.
    pub size: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Image {
    pub id: String,
    #[serde(deserialize_with = "present")]
    pub repo_tags: Option<Vec<String>>,
    pub repo_digests: Option<Vec<String>>,
    pub parent: Option<String>,
    pub created: Option<Stamp>,
    /// With all its parents.
    pub size: u64,
    #[serde(deserialize_with = "present")]
    pub config: Option<Config>,
    #[serde(rename = "RootFS")]
    pub root_fs: Option<RootFs>,
    pub metadata: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct RootFs {
    pub layers: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Metadata {
    pub last_tag_time: Option<Stamp>,
}

/// One instruction of an image's history.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Instruction {
    pub created_by: Option<String>,
    /// In seconds since 1970.
    pub created: Option<i64>,
    pub size: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct DiskUsage {
    pub volumes: Option<Vec<Volume>>,
    pub build_cache: Option<Vec<CacheRecord>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct CacheRecord {
    #[serde(rename = "ID")]
    pub id: String,
    pub parent: Option<String>,
    /// Some engines spell it with a space in front.
    #[serde(alias = " Parents")]
    pub parents: Option<Vec<String>>,
    pub description: Option<String>,
    pub in_use: bool,
    pub shared: bool,
    pub size: i64,
    pub created_at: Option<Stamp>,
    pub last_used_at: Option<Stamp>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Event {
    #[serde(rename = "Type")]
    pub kind: String,
    pub action: String,
    pub actor: Actor,
    #[serde(rename = "timeNano")]
    pub time_nano: i64,
}

#[derive(Deserialize)]
pub struct Actor {
    #[serde(rename = "ID")]
    pub id: String,
    #[serde(rename = "Attributes")]
    pub attributes: Option<Labels>,
}

/// Unlike a service's, each of these says what is mounted.
fn mounts_of_a_container<'de, D: serde::Deserializer<'de>>(
    field: D,
) -> Result<Option<Vec<Mount>>, D::Error> {
    let mounts: Option<Vec<Mount>> = present(field)?;
    for mount in mounts.iter().flatten() {
        match (mount.kind.as_str(), &mount.name, &mount.source) {
            ("volume", None, _) => return Err(serde::de::Error::missing_field("Name")),
            ("bind", _, None) => return Err(serde::de::Error::missing_field("Source")),
            _ => {}
        }
    }
    Ok(mounts)
}
