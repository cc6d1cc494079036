//! A made-up host, which answers the planner's questions.

use crate::model::Reading;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use serde_json::json;

use super::sketch::{Sketch, Thing};
use crate::model::{
    Doubt, FileId, FileKind, Glob, How, Plan, Processes, Space, Text, Time, Use, User, below,
    digest, last_part, parent_of, value_digest,
};
use crate::plan::Selection;
use crate::policy::{Source, Surroundings};
use crate::providers::docker::readings::{
    Container, Endpoint, Image, Layer, Network, Volume, {self as docker},
};
use crate::providers::files::readings::{
    Above, Entry, Located, Matches, Stat, Times, Tree, {self as files},
};
use crate::providers::probes::readings as probes;
use crate::providers::records::readings::{
    Record, Step, Store, {self as records},
};
use crate::providers::{self, Answer, Asker, Inventory, Question, Rulebook};

pub const NOW: Time = Time::from_seconds(1_800_000_000, 0);
const DISK: u64 = 100_000;

#[derive(Clone)]
pub struct Host {
    pub rulebook: Arc<Rulebook>,
    /// Folders, and the logs in them, sorted. A folder's bytes include its log's.
    pub paths: Vec<Entry>,
    pub containers: Vec<Container>,
    pub networks: Vec<Network>,
    pub volumes: Vec<Volume>,
    pub images: Vec<Image>,
    /// Each record's id, time and the folder that it owns.
    pub records: Vec<(String, Time, Text)>,
    /// Paths that a process has open.
    pub open: BTreeSet<Text>,
    /// Names for which the probe says yes.
    pub live: BTreeSet<Text>,
    pub free: u64,
}

fn ago(hours: u32) -> Time {
    NOW.minus(Duration::from_secs(3600) * hours)
}

fn entry(path: String, kind: FileKind, time: Time, bytes: u64) -> Entry {
    let id = FileId {
        device: 1,
        inode: u64::from_str_radix(&digest(&path)[..12], 16).unwrap(),
    };
    let times = Times {
        modified: time,
        changed: time,
        read: time,
        used: time,
    };
    Entry {
        path: path.into(),
        stat: Stat {
            id,
            kind,
            born: None,
            times,
            bytes,
            links: 1,
            writers: Default::default(),
            mount_point: false,
        },
    }
}

fn pick<T>(all: &[T], number: Option<usize>) -> Option<&T> {
    all.get(number?.checked_rem(all.len())?)
}

impl Host {
    pub fn new(sketch: &Sketch) -> Self {
        let source = Source {
            name: "generated".into(),
            text: format!("version = 1\n{}", sketch.policy),
        };
        let rulebook = Rulebook::parse(
            &[],
            &[source],
            &Surroundings {
                folder: "/w".into(),
                ..Surroundings::default()
            },
        )
        .unwrap_or_else(|mistakes| panic!("{}", mistakes.render()));
        let mut live = BTreeSet::new();
        let mut name = |thing: Thing, own: String| {
            let name = format!("{}-{own}", if thing.theirs { "theirs" } else { "ours" });
            live.extend(thing.live.then(|| Text::from(name.as_str())));
            name
        };

        let mut paths = Vec::new();
        let mut folders = Vec::new();
        let mut open = BTreeSet::new();
        for (number, folder) in sketch.folders.iter().enumerate() {
            let path = format!("/w/f/{}", name(folder.it, format!("f{number}")));
            if let Some((log, is_open)) = folder.log {
                let path = format!(
                    "{path}/{}",
                    name(
                        Thing {
                            theirs: false,
                            ..log
                        },
                        format!("l{number}.log")
                    )
                );
                open.extend(is_open.then(|| Text::from(path.as_str())));
                paths.push(entry(
                    path,
                    FileKind::File,
                    ago(log.hours.max(folder.it.hours)),
                    1000,
                ));
            }
            open.extend(folder.open.then(|| Text::from(path.as_str())));
            folders.push(Text::from(path.as_str()));
            paths.push(entry(
                path,
                FileKind::Folder,
                ago(folder.it.hours),
                1000 * folder.kb,
            ));
        }
        paths.sort_by(|a, b| a.path.cmp(&b.path));

        let mut networks = Vec::new();
        for (number, thing) in sketch.networks.iter().enumerate() {
            let id = name(*thing, format!("n{number}"));
            networks.push(Network {
                name: id.as_str().into(),
                id,
                created: Some(ago(thing.hours)),
                ..Network::default()
            });
        }
        let mut volumes = Vec::new();
        for (number, thing) in sketch.volumes.iter().enumerate() {
            volumes.push(Volume {
                name: name(*thing, format!("v{number}")).into(),
                created: Some(ago(thing.hours)),
                ..Volume::default()
            });
        }
        let mut images: Vec<Image> = Vec::new();
        for (number, image) in sketch.images.iter().enumerate() {
            let id = format!("sha256:{number}");
            let parent = pick(&images, image.parent).cloned();
            let mut layers = parent
                .as_ref()
                .map(|parent| parent.layers.clone())
                .unwrap_or_default();
            layers.push(Layer {
                chain: id.clone(),
                bytes: 4000,
                ..Layer::default()
            });
            let tags = image
                .tags
                .iter()
                .enumerate()
                .map(|(tag, thing)| name(*thing, format!("i:{number}.{tag}")))
                .collect();
            let parents = parent.into_iter().map(|parent| parent.id).collect();
            images.push(Image {
                id,
                tags,
                layers,
                parents,
                created: Some(ago(image.tags[0].hours)),
                ..Image::default()
            });
        }
        let ids: Vec<String> = (0..sketch.containers.len())
            .map(|number| format!("c{number}"))
            .collect();
        let mut containers = Vec::new();
        for (id, container) in ids.iter().zip(&sketch.containers) {
            let image = pick(&images, Some(container.image));
            containers.push(Container {
                id: id.clone(),
                name: name(container.it, id.clone()).into(),
                image: image.map(|image| image.tags[0].clone()).unwrap_or_default(),
                image_id: image.map(|image| image.id.clone()).unwrap_or_default(),
                running: container.running,
                created: ago(container.it.hours),
                networks: Vec::from_iter(
                    pick(&networks, container.network).map(|network| network.id.clone()),
                ),
                volumes: Vec::from_iter(
                    pick(&volumes, container.volume).map(|volume| volume.name.to_string()),
                ),
                // Any other, so that there are cycles.
                shares: Vec::from_iter(pick(&ids, container.shares).cloned()),
                binds: Vec::from_iter(pick(&folders, container.mounts).cloned()),
                ..Container::default()
            });
        }
        let mut records = Vec::new();
        for (number, record) in sketch
            .records
            .iter()
            .enumerate()
            .filter(|_| sketch.policy.contains("[records."))
        {
            records.extend(
                pick(&folders, Some(record.folder))
                    .map(|folder| (format!("r{number}"), ago(record.hours), folder.clone())),
            );
        }
        Self {
            rulebook: rulebook.into(),
            paths,
            containers,
            networks,
            volumes,
            images,
            records,
            open,
            live,
            free: 1000 * sketch.free_kb,
        }
    }

    pub fn plan(&self, selection: &Selection) -> Plan {
        self.plan_with(selection, |_| false)
    }

    /// Plans, with no answer to the questions that `fails` picks.
    pub fn plan_with(
        &self,
        selection: &Selection,
        mut fails: impl FnMut(&Question) -> bool,
    ) -> Plan {
        let mut inventory = Inventory::default();
        loop {
            let questions = match Asker::attempt(&inventory, None, |asker| {
                providers::plan(&self.rulebook, asker, selection, NOW, &TimeZone::UTC)
            }) {
                Ok(planned) => return planned.plan,
                Err(open) => open.questions,
            };
            inventory.extend(questions.into_iter().map(|question| {
                let reading = if fails(&question) {
                    Reading::Unknown(Doubt::Unreadable.because("injected"))
                } else {
                    Reading::Known(self.answer(&question))
                };
                (question, reading)
            }));
        }
    }

    fn at(&self, path: &Text) -> Option<&Entry> {
        self.paths.iter().find(|entry| entry.path == *path)
    }

    fn space(&self) -> Space {
        Space {
            device: 1,
            total: DISK,
            free: self.free,
            ..Space::default()
        }
    }

    fn answer(&self, question: &Question) -> Answer {
        match question {
            Question::Files(question) => Answer::Files(self.answer_files(question).into()),
            Question::Docker(question) => Answer::Docker(self.answer_docker(question).into()),
            Question::Probes(probes::Question::Command(asked)) => Answer::Probes(
                probes::Answer::Command(self.live.contains(&asked.run.argv[1])).into(),
            ),
            Question::Probes(own) if let Some(answer) = own.without_state() => answer.into(),
            Question::Records(records::Question::JsonStore(_)) => {
                let record = |(position, (id, at, folder)): (usize, &(String, Time, Text))| {
                    let value = json!({ "at": at.to_string(), "dir": folder });
                    let steps = vec![Step {
                        key: Some(id.as_str().into()),
                        position,
                    }];
                    Record {
                        steps: steps.into(),
                        version: value_digest(&value),
                        value: value.into(),
                        written: Some(NOW),
                        ledger: None,
                    }
                };
                let entries = self.records.iter().enumerate().map(record).collect();
                Answer::Records(records::Answer::JsonStore(Store::Entries(entries)).into())
            }
            other => panic!("the made-up policies have no reason to ask {other:?}"),
        }
    }

    fn answer_files(&self, question: &files::Question) -> files::Answer {
        use files::{Answer, Question};
        match question {
            Question::Host(_) => Answer::Host(files::Host {
                state: "/state/lapse".into(),
                ..Default::default()
            }),
            Question::Processes(_) => {
                let used = |path: &Text| {
                    Some(Use {
                        id: Some(self.at(path)?.stat.id),
                        how: How::Open,
                        path: Some(path.clone()),
                    })
                };
                let user = User {
                    pid: 7,
                    uses: self.open.iter().filter_map(used).collect(),
                    ..User::default()
                };
                Answer::Processes(Processes {
                    users: vec![user],
                    ..Processes::default()
                })
            }
            Question::Case(_) => Answer::Case(crate::model::Case::Matters),
            Question::Real(asked) => Answer::Real(asked.path.clone()),
            Question::Stores(asked) => Answer::Stores(Matches {
                folder: Some(asked.search.glob.folder.clone()),
                entries: vec![entry("/w/s.json".into(), FileKind::File, NOW, 0)].into(),
                ..Matches::default()
            }),
            Question::Scan(asked) => {
                let Glob { folder, rest, .. } = &asked.search.glob;
                let is_match = |entry: &&Entry| match rest.utf8() {
                    Some("ours-*" | "ours-f{n}") => {
                        entry.is_folder() && last_part(&entry.path).starts_with(b"ours-")
                    }
                    rest => rest == Some("*/ours-l{n}.log") && !entry.is_folder(),
                };
                let entries = self
                    .paths
                    .iter()
                    .filter(is_match)
                    .cloned()
                    .collect::<Vec<_>>()
                    .into();
                Answer::Scan(Matches {
                    folder: Some(folder.clone()),
                    entries,
                    ..Matches::default()
                })
            }
            Question::Stat(asked) => Answer::Stat(
                asked
                    .paths
                    .iter()
                    .map(|path| Reading::Known(self.at(path).cloned()))
                    .collect(),
            ),
            Question::Tree(asked) => {
                let Stat { times, bytes, .. } = self.at(&asked.path).unwrap().stat;
                Answer::Tree(Tree {
                    times,
                    bytes,
                    ..Tree::default()
                })
            }
            Question::Above(_) => Answer::Above(Above {
                id: FileId::default(),
                marked: false,
                is_read_only: false,
                times: Times::default(),
                visitors: Default::default(),
            }),
            Question::Owned(asked) => Answer::Owned(Located {
                within: asked.within.clone(),
                entry: self.at(&asked.path).cloned(),
            }),
            Question::Space(_) => Answer::Space(self.space()),
            Question::Newer(_) => Answer::Newer(None),
            Question::Unpruned(_) => Answer::Unpruned(Vec::new()),
            Question::Marker(_) => Answer::Marker(None),
            Question::Hollow(_) => Answer::Hollow(false),
            Question::Sightings(_) => Answer::Sightings(Default::default()),
            Question::Outsiders(_) => Answer::Outsiders(None),
            Question::Footing(_) => Answer::Footing(Default::default()),
            Question::Filling(_) => Answer::Filling(files::Filling::Emptied),
            Question::Trimmed(_) => Answer::Trimmed(Vec::new()),
            Question::MountPoint(_) => Answer::MountPoint("/".into()),
            Question::Restored(_) => Answer::Restored(Vec::new()),
            Question::Unfinished(_) => Answer::Unfinished(Vec::new()),
            other => panic!("the made-up policies have no reason to ask {other:?}"),
        }
    }

    fn answer_docker(&self, question: &docker::Question) -> docker::Answer {
        use docker::{Answer, Question};
        match question {
            Question::Endpoint(_) => Answer::Endpoint(Endpoint {
                address: "unix:///engine".into(),
                local: true,
                absent: false,
            }),
            Question::Containers(_) => Answer::Containers(self.containers.clone()),
            Question::Services(_) => Answer::Services(Vec::new()),
            Question::Events(_) => Answer::Events(Default::default()),
            Question::Memory(_) => Answer::Memory(Default::default()),
            Question::Networks(_) => Answer::Networks(self.networks.clone()),
            Question::Volumes(_) => Answer::Volumes(self.volumes.clone()),
            Question::Images(_) => Answer::Images(self.images.clone()),
            Question::ContainerSize(_) => Answer::ContainerSize(3000),
            Question::VolumeSize(_) => Answer::VolumeSize(5000),
            Question::ContainerLog(_) => Answer::ContainerLog(0),
            Question::BuildCache(_) => Answer::BuildCache(Vec::new()),
            Question::LastBinds(_) => Answer::LastBinds([].into()),
            Question::EngineSpace(_) => {
                let folder = Ok(docker::Folder {
                    path: "/engine".into(),
                    space: self.space(),
                });
                Answer::EngineSpace(docker::Storage {
                    is_containerd: false,
                    layers: folder.clone().into(),
                    rest: folder.into(),
                })
            }
            other => panic!("the made-up policies have no reason to ask {other:?}"),
        }
    }

    /// Each thing and what it needs, worked out apart from the planner.
    pub fn needs(&self) -> Vec<(Text, Text)> {
        let mut needs = Vec::new();
        for container in &self.containers {
            let shared = self
                .containers
                .iter()
                .filter(|other| container.shares.contains(&other.id) && other.id != container.id);
            let named = container
                .networks
                .iter()
                .chain(&container.volumes)
                .chain([&container.image])
                .map(|name| Text::from(name.as_str()));
            let needed = named
                .chain(shared.map(|other| other.name.clone()))
                .chain(container.binds.clone());
            needs.extend(needed.map(|needed| (container.name.clone(), needed)));
        }
        for image in &self.images {
            for needed in self
                .images
                .iter()
                .filter(|parent| image.parents.contains(&parent.id))
                .flat_map(|parent| &parent.tags)
            {
                needs.extend(
                    image
                        .tags
                        .iter()
                        .map(|tag| (tag.as_str().into(), needed.as_str().into())),
                );
            }
        }
        for log in self.paths.iter().filter(|entry| !entry.is_folder()) {
            needs.push((log.path.clone(), parent_of(&log.path).unwrap().into()));
        }
        for (id, _, folder) in &self.records {
            needs.extend([
                (id.as_str().into(), folder.clone()),
                (folder.clone(), id.as_str().into()),
            ]);
        }
        needs
    }

    /// The host once a plan has been applied. What is in the trash is out of sight, and has freed
    /// nothing.
    pub fn after(&self, plan: &Plan) -> Self {
        let stays = |name: &[u8]| {
            !plan
                .deletions()
                .any(|(_, resource)| &resource.name()[..] == name)
        };
        let mut after = self.clone();
        for folder in &mut after.paths {
            if self
                .paths
                .iter()
                .any(|log| below(&log.path, &folder.path).is_some() && !stays(&log.path))
            {
                folder.stat.bytes -= 1000;
            }
        }
        after.paths.retain(|entry| stays(&entry.path));
        after.containers.retain(|container| stays(&container.name));
        after.networks.retain(|network| stays(&network.name));
        after.volumes.retain(|volume| stays(&volume.name));
        // An apply remembers when each volume was in use.
        for volume in &mut after.volumes {
            let users = self
                .containers
                .iter()
                .filter(|it| it.volumes.contains(&volume.name.to_string()));
            let used = users.map(|user| if user.running { NOW } else { user.created });
            volume.created = volume.created.max(used.max());
        }
        for image in &mut after.images {
            image.tags.retain(|tag| stays(tag.as_bytes()));
        }
        after.images.retain(|image| !image.tags.is_empty());
        after.records.retain(|(id, ..)| stays(id.as_bytes()));
        after.free += plan.summary().bytes;
        after
    }
}
