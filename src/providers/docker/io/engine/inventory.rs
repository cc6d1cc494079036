//! The engine's replies as readings. No I/O.

use super::replies;
use crate::model::{HashMap, Text, Time, digest};
use crate::os::rebased;
use crate::providers::docker::readings::{
    BUILT_IN_NETWORKS, CacheRecord, Container, Image, Labels, Layer, Network, Service, Volume,
    listed_digest, listed_name,
};

/// `None` for Go's zero time, which stands for never.
pub fn time(stamp: Option<replies::Stamp>) -> Option<Time> {
    stamp?.0?.believed()
}

fn is_running(state: &str) -> bool {
    !matches!(
        state,
        "created" | "exited" | "dead" | "removing" | "stopped" | "configured"
    )
}

/// Docker Desktop gives a bind's source as its virtual machine sees it, or under WSL as a hash. It keeps
/// the path that was typed in a label.
fn desktop_sources(binds: &[Text], labels: &Labels) -> Vec<Text> {
    const SHARED_AS: [(&str, &str); 3] = [
        ("/host_mnt", "/"),
        ("/run/desktop/mnt/host", "/mnt"),
        ("/mnt/host", "/mnt"),
    ];
    let is_a_source = |key: &str| key.starts_with("desktop.docker.io/") && key.ends_with("/Source");
    let typed = labels
        .iter()
        .filter(|(key, path)| is_a_source(key) && path.starts_with('/'));
    let mut sources: Vec<Text> = typed.map(|(_, path)| path.as_str().into()).collect();
    for (theirs, ours) in SHARED_AS {
        sources.extend(
            binds
                .iter()
                .filter_map(|bind| rebased(bind, theirs.as_bytes(), &ours.into())),
        );
    }
    sources
}

fn mounts(container: &mut Container, mounts: Option<Vec<replies::Mount>>, labels: &Labels) {
    for mount in mounts.into_iter().flatten() {
        match mount.kind.as_str() {
            "volume" => container.volumes.extend(mount.name),
            "bind" => container.binds.extend(mount.source.map(Text::from)),
            "image" => container.mounted_images.extend(mount.name),
            _ => {}
        }
    }
    container
        .binds
        .extend(desktop_sources(&container.binds, labels));
}

pub fn service(reply: replies::Service) -> Service {
    let mut service = Service {
        id: reply.id,
        name: reply.spec.name.as_str().into(),
        ..Service::default()
    };
    for task in [reply.spec]
        .into_iter()
        .chain(reply.previous_spec)
        .map(|spec| spec.task_template)
    {
        service.networks.extend(
            task.networks
                .into_iter()
                .flatten()
                .map(|network| network.target),
        );
        let Some(replies::TaskContainer { image, mounts }) = task.container_spec else {
            continue;
        };
        service.images.push(image);
        for replies::Mount { kind, source, .. } in mounts.into_iter().flatten() {
            match kind.as_str() {
                "volume" => service.volumes.extend(source),
                "bind" => service.binds.extend(source.map(Text::from)),
                "image" => service.images.extend(source),
                _ => {}
            }
        }
    }
    service
        .binds
        .extend(desktop_sources(&service.binds, &Labels::new()));
    service
}

pub fn summary(reply: replies::ContainerSummary) -> Container {
    // `--link` adds names with a second slash.
    let name = reply
        .names
        .iter()
        .flatten()
        .map(|name| name.trim_start_matches('/'))
        .find(|name| !name.contains('/'))
        .unwrap_or(&reply.id)
        .into();
    let mut container = Container {
        name,
        running: is_running(&reply.state),
        id: reply.id,
        state: reply.state,
        ..Container::default()
    };
    mounts(
        &mut container,
        reply.mounts,
        &reply.labels.unwrap_or_default(),
    );
    container
}

pub fn container(reply: replies::Container) -> Container {
    let replies::HostConfig {
        network_mode,
        pid_mode,
        ipc_mode,
        volumes_from,
        links,
    } = reply.host_config;
    let joined = [&network_mode, &pid_mode, &ipc_mode]
        .into_iter()
        .filter_map(|mode| mode.as_deref()?.strip_prefix("container:"));
    let borrowed = volumes_from
        .iter()
        .chain(&links)
        .flatten()
        .filter_map(|source| source.split(':').next());
    let shares = joined
        .chain(borrowed)
        .map(|name| name.trim_start_matches('/').to_owned())
        .collect();
    // One that never ran knows its network only by name.
    let attached = reply
        .network_settings
        .and_then(|settings| settings.networks)
        .into_iter()
        .flatten();
    let networks = attached
        .flat_map(|(name, attachment)| {
            [
                Some(name),
                attachment.and_then(|attachment| attachment.network_id),
            ]
        })
        .flatten();
    let mut container = Container {
        id: reply.id,
        name: reply.name.trim_start_matches('/').into(),
        image: reply.config.image.unwrap_or_else(|| reply.image.clone()),
        image_id: reply.image,
        running: reply.state.running || is_running(&reply.state.status),
        state: reply.state.status,
        created: time(Some(reply.created)).unwrap_or_default(),
        started: time(reply.state.started_at),
        restarts: reply.restart_count,
        finished: time(reply.state.finished_at),
        networks: networks
            .chain(network_mode.clone())
            .filter(|name| !name.is_empty())
            .collect(),
        shares,
        ..Container::default()
    };
    let labels = reply.config.labels.unwrap_or_default();
    mounts(&mut container, reply.mounts, &labels);
    Container {
        labels,
        ..container
    }
}

pub fn network(reply: replies::Network) -> Network {
    Network {
        reserved: BUILT_IN_NETWORKS.contains(&reply.name.as_str())
            || reply.scope.as_deref() == Some("swarm"),
        is_config_only: reply.config_only == Some(true),
        id: reply.id,
        name: reply.name.into(),
        labels: reply.labels.into_iter().flatten().collect(),
        created: time(reply.created),
    }
}

/// The host's folder that a volume is only a name for.
pub fn bound_folder(reply: &replies::Volume) -> Option<Text> {
    let options = reply.options.as_ref()?;
    options
        .get("device")
        .filter(|_| options.get("o").is_some_and(|flags| flags.contains("bind")))
        .map(|path| path.as_str().into())
}

pub fn volume(reply: replies::Volume) -> Volume {
    let is_plain =
        reply.driver.as_deref() == Some("local") && reply.options.iter().flatten().next().is_none();
    Volume {
        name: reply.name.into(),
        labels: reply.labels.into_iter().flatten().collect(),
        created: time(reply.created_at),
        folder: reply.mountpoint.filter(|_| is_plain).map(Text::from),
        reserved: reply.cluster_volume.is_some(),
    }
}

pub fn cache_record(reply: &replies::CacheRecord) -> CacheRecord {
    CacheRecord {
        id: reply.id.clone(),
        parents: reply
            .parents
            .iter()
            .flatten()
            .chain(&reply.parent)
            .filter(|id| !id.is_empty())
            .cloned()
            .collect(),
        in_use: reply.in_use,
        bytes: if reply.shared {
            0
        } else {
            reply.size.max(0).unsigned_abs()
        },
        description: reply
            .description
            .clone()
            .filter(|it| !it.is_empty())
            .unwrap_or("a base image's layer".into()),
        shared_bytes: if reply.shared {
            reply.size.max(0).unsigned_abs()
        } else {
            0
        },
        created: time(reply.created_at),
        used: time(reply.last_used_at).or_else(|| time(reply.created_at)),
    }
}

pub fn layers(reply: &replies::Image) -> &[String] {
    reply
        .root_fs
        .as_ref()
        .and_then(|root| root.layers.as_deref())
        .unwrap_or(&[])
}

/// The instruction that made each layer, from a history (newest first) that does not say which made
/// one. There may be too few or too many.
fn makers(count: usize, history: &[replies::Instruction]) -> Vec<&replies::Instruction> {
    const NO_LAYER: [&str; 13] = [
        "ENV",
        "CMD",
        "ENTRYPOINT",
        "LABEL",
        "EXPOSE",
        "USER",
        "VOLUME",
        "ARG",
        "STOPSIGNAL",
        "HEALTHCHECK",
        "SHELL",
        "MAINTAINER",
        "ONBUILD",
    ];
    let verb = |step: &replies::Instruction| {
        Some(
            step.created_by
                .as_deref()?
                .rsplit("#(nop)")
                .next()?
                .split_whitespace()
                .next()?
                .to_owned(),
        )
    };
    let steps = |keeps: &dyn Fn(&str) -> bool| -> Vec<_> {
        history
            .iter()
            .rev()
            .filter(|step| step.size > 0 || keeps(&verb(step).unwrap_or_default()))
            .collect()
    };
    let guesses = [
        steps(&|verb| !NO_LAYER.contains(&verb)),
        steps(&|verb| !NO_LAYER.contains(&verb) && verb != "WORKDIR"),
    ];
    guesses
        .into_iter()
        .find(|steps| steps.len() == count)
        .unwrap_or_else(|| steps(&|_| false))
}

/// An image's layers. Those that an earlier image has are in `known`, and keep their size. What the
/// image has beyond the sizes in its history, such as compressed copies, is spread over the rest.
fn sized_layers(
    reply: &replies::Image,
    history: &[replies::Instruction],
    known: &mut HashMap<String, u64>,
) -> Vec<Layer> {
    let makers = makers(layers(reply).len(), history);
    let mut chain = String::new();
    let mut sized = Vec::new();
    for (place, id) in layers(reply).iter().enumerate() {
        chain = digest(format!("{chain} {id}"));
        let maker = makers.get(place);
        let unpacked = match maker {
            None if history.is_empty() && place + 1 == layers(reply).len() => reply.size,
            other => other.map_or(0, |maker| maker.size.max(0).unsigned_abs()),
        };
        let made = maker.and_then(|maker| Time::from_seconds(maker.created?, 0).believed());
        let bytes = known.get(&chain).copied().unwrap_or(unpacked);
        sized.push(Layer {
            chain: chain.clone(),
            bytes,
            unpacked,
            created: made.or(time(reply.created)),
        });
    }
    let mut beyond = reply
        .size
        .saturating_sub(sized.iter().map(|layer| layer.bytes).sum());
    let mut new: Vec<&mut Layer> = sized
        .iter_mut()
        .filter(|layer| !known.contains_key(&layer.chain))
        .collect();
    let mut unpacked: u64 = new.iter().map(|layer| layer.unpacked).sum();
    for layer in new.iter_mut().rev() {
        let part = match unpacked {
            0 => beyond,
            all => (u128::from(beyond) * u128::from(layer.unpacked) / u128::from(all)) as u64,
        };
        layer.bytes += part;
        beyond -= part;
        unpacked -= layer.unpacked;
        known.insert(layer.chain.clone(), layer.bytes);
    }
    sized
}

/// Each reply comes with its history, unless it has just one layer whose size is the image's.
pub fn images(mut replies: Vec<(replies::Image, Vec<replies::Instruction>)>) -> Vec<Image> {
    // A base comes before what is built on it, and so gives its layers their exact total.
    replies.sort_by_key(|(reply, _)| layers(reply).len());
    let mut known: HashMap<String, u64> = HashMap::default();
    let image = |(reply, history): (replies::Image, Vec<_>)| {
        let layers = sized_layers(&reply, &history, &mut known);
        // The containerd store lists a digest among the tags too.
        let references = reply.repo_digests.iter().chain(&reply.repo_tags).flatten();
        let mut digests: Vec<String> = references
            .filter(|it| !it.starts_with("<none>"))
            .filter_map(|it| listed_digest(it))
            .collect();
        digests.sort();
        digests.dedup();
        let mut tags: Vec<_> = reply
            .repo_tags
            .into_iter()
            .flatten()
            .filter(|tag| tag != "<none>:<none>" && !tag.contains('@'))
            .collect();
        // Podman spells the default registry out.
        tags.iter_mut()
            .filter(|tag| tag.starts_with("docker.io/"))
            .for_each(|tag| *tag = listed_name(tag));
        tags.sort();
        Image {
            id: reply.id,
            tags,
            digests,
            is_kept_by_digest: false,
            labels: reply
                .config
                .and_then(|config| config.labels)
                .into_iter()
                .flatten()
                .collect(),
            created: time(reply.created),
            tagged: time(reply.metadata.and_then(|metadata| metadata.last_tag_time)),
            parents: reply
                .parent
                .into_iter()
                .filter(|id| !id.is_empty())
                .collect(),
            layers,
        }
    };
    let mut images: Vec<Image> = replies.into_iter().map(image).collect();
    images.sort_by(|a, b| (&a.tags, &a.id).cmp(&(&b.tags, &b.id)));

    // Pulled and BuildKit images name no parent, so theirs are the images whose layers they start
    // with.
    let mut by_top: HashMap<String, Vec<String>> = HashMap::default();
    for (top, id) in images
        .iter()
        .filter_map(|image| Some((image.layers.last()?, &image.id)))
    {
        by_top
            .entry(top.chain.clone())
            .or_default()
            .push(id.clone());
    }
    for image in images.iter_mut().filter(|image| image.parents.is_empty()) {
        image.parents.extend(
            image
                .layers
                .iter()
                .rev()
                .skip(1)
                .find_map(|layer| by_top.get(&layer.chain))
                .into_iter()
                .flatten()
                .cloned(),
        );
    }
    images
}

/// The image (as it was typed) or the volume that an event shows to be in use.
pub fn used_by(event: &replies::Event) -> Option<&str> {
    match (event.kind.as_str(), event.action.as_str()) {
        ("container", "create" | "start" | "die") => event
            .actor
            .attributes
            .as_ref()?
            .get("image")
            .map(String::as_str),
        ("image", "pull" | "load" | "import" | "tag") | ("volume", "mount" | "unmount") => {
            Some(&event.actor.id)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_str, json};

    use super::*;

    fn image(
        id: &str,
        tags: serde_json::Value,
        layers: &[&str],
        history: &[(&str, i64)],
    ) -> (replies::Image, Vec<replies::Instruction>) {
        let size: i64 = history.iter().map(|(_, size)| size).sum();
        let reply = json!({"Id": id, "RepoTags": tags, "Parent": "", "Created": "1970-01-01T00:00:00Z", "Size": size, "Config": {"Labels": null}, "RootFS": {"Layers": layers}, "Metadata": {"LastTagTime": "0001-01-01T00:00:00Z"}});
        let history = history.iter().rev().map(|(by, size)| replies::Instruction {
            created_by: Some(by.to_string()),
            created: None,
            size: *size,
        });
        (from_str(&reply.to_string()).unwrap(), history.collect())
    }

    #[test]
    fn an_image_that_names_no_parent_is_joined_to_it_by_its_layers() {
        let base = [
            ("/bin/sh -c #(nop) ADD file:x in /", 100),
            ("/bin/sh -c #(nop)  CMD [\"sh\"]", 0),
        ];
        let app = [
            base[0],
            base[1],
            ("WORKDIR /app", 0),
            ("ENV A=1", 0),
            ("COPY . . # buildkit", 7),
        ];
        let images = images(vec![
            image("app", json!(["z:1"]), &["a", "w", "c"], &app),
            image("base", json!(["b:1"]), &["a"], &base),
        ]);
        assert_eq!(
            (images[0].parents.len(), &images[1].parents[..]),
            (0, &["base".to_owned()][..])
        );
        assert_eq!(
            images[1]
                .layers
                .iter()
                .map(|layer| layer.bytes)
                .collect::<Vec<_>>(),
            [100, 0, 7]
        );
        assert_eq!(images[0].layers[0].chain, images[1].layers[0].chain);
    }

    #[test]
    fn every_spelling_of_untagged_and_of_never_is_understood() {
        for tags in [json!(["<none>:<none>"]), json!([]), json!(null)] {
            let image = images(vec![image("i", tags, &["a"], &[("", 1)])]).remove(0);
            assert_eq!(
                (image.tags.len(), image.created, image.tagged),
                (0, None, None)
            );
        }
    }

    #[test]
    fn a_bind_is_known_in_docker_desktops_spellings() {
        let bind = |source: &str| json!({"Type": "bind", "Source": source});
        let hashed = "/run/desktop/mnt/host/wsl/docker-desktop-bind-mounts/Ubuntu/3f2a";
        let reply = json!({
            "Id": "1", "State": "exited",
            "Labels": {"desktop.docker.io/binds/0/Source": "/home/a/wsl", "desktop.docker.io/binds/0/Target": "/w"},
            "Mounts": [bind(hashed), bind("/host_mnt/home/a/code"), bind("/run/desktop/mnt/host/c/code")],
        });
        let binds = summary(from_str(&reply.to_string()).unwrap()).binds;
        let has = |path: &str| binds.contains(&path.into());
        assert_eq!(
            ["/home/a/wsl", "/home/a/code", "/mnt/c/code", "/w"].map(has),
            [true, true, true, false]
        );
    }

    #[test]
    fn a_state_that_lapse_does_not_know_counts_as_running() {
        let listed = |state: &str| {
            summary(
                from_str(
                    &json!({"Id": "1", "Names": ["/web/db", "/db"], "State": state, "Mounts": []})
                        .to_string(),
                )
                .unwrap(),
            )
        };
        assert!(
            listed("hibernating").running && listed("paused").running && !listed("exited").running
        );
        assert_eq!(listed("exited").name, "db".into());
    }
}
