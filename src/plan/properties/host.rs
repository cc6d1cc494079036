//! A made-up host and policy, drawn from a list of dice, that answers the planner's questions.

use std::collections::BTreeSet;
use std::fmt::Write;

use jiff::tz::TimeZone;
use serde_json::json;

use crate::model::*;
use crate::plan::{Selection, plan};
use crate::policy::{self, Policy, Source, Surroundings};

pub const NOW: Time = Time::from_seconds(1_800_000_000, 0);
const DISK: u64 = 100_000;

pub struct Dice<'a>(pub std::slice::Iter<'a, u8>);

impl Dice<'_> {
    pub fn below(&mut self, sides: usize) -> usize {
        usize::from(*self.0.next().unwrap_or(&0)) % sides
    }

    fn one_in(&mut self, sides: usize) -> bool {
        self.below(sides) == sides - 1
    }

    fn time(&mut self) -> Time {
        NOW.minus(DAY * self.below(12) as u32).minus(DAY / 200 * (1 + self.below(190) as u32))
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len() + 1)).cloned()
    }

    /// One name in four is outside the policy.
    fn name(&mut self, kind: &str, number: usize) -> String {
        format!("{}-{kind}{number}", if self.one_in(4) { "theirs" } else { "ours" })
    }
}

#[derive(Clone)]
pub struct Host {
    pub policy: String,
    /// Folders, and the logs in them. A folder's bytes include its log's.
    pub paths: Vec<Entry>,
    pub containers: Vec<Container>,
    pub networks: Vec<Network>,
    pub volumes: Vec<Volume>,
    pub images: Vec<Image>,
    /// Each record's id, time and the folder that it owns.
    pub records: Vec<(String, Time, Text)>,
    /// Paths that a process has open, and names for which the probe says yes.
    pub open: BTreeSet<Text>,
    pub live: BTreeSet<Text>,
    pub free: u64,
}

pub fn entry(path: String, kind: FileKind, time: Time, bytes: u64) -> Entry {
    let id = FileId { device: 1, inode: u64::from_str_radix(&digest(&path)[..12], 16).unwrap() };
    let times = Times { modified: time, changed: time, used: time };
    Entry { path: path.into(), stat: Stat { id, kind, born: None, times, bytes, links: 1, mount_point: false } }
}

fn terms(dice: &mut Dice, sized: bool) -> String {
    let ceilings = [("max_count = 2", true), ("max_size = \"9kB\"", sized), ("min_free = \"20%\"", sized)];
    let mut terms: Vec<_> =
        ceilings.into_iter().filter(|(_, fits)| *fits && dice.one_in(4)).map(|(term, _)| term).collect();
    let retentions = ["retention = \"5d\"", "retention = \"immediate\"", "retention = \"9d\"", "retention = \"off\""];
    let (retention, has_ceiling) =
        (retentions.get(dice.below(if terms.is_empty() { 4 } else { 9 })), !terms.is_empty());
    terms.extend(retention.filter(|retention| !(has_ceiling && retention.contains("immediate"))));
    let others = ["keep_last = 1", "keep_daily = 2", "keep_if = [{ command = [\"probe\", \"{name}\"] }]"];
    terms.extend(others.into_iter().filter(|_| dice.one_in(4)));
    terms.join("\n")
}

impl Host {
    pub fn new(dice: &mut Dice) -> Self {
        let mut policy = String::from("version = 1\n");
        for (rule, scope, sized) in [
            ("folders.jobs", "paths = \"/w/f/ours-*\"", true),
            ("logs.jobs", "paths = \"/w/f/*/*.log\"", true),
            (
                "containers.jobs",
                if dice.one_in(3) { "names = \"ours-*\"\ninclude_running = true" } else { "names = \"ours-*\"" },
                true,
            ),
            ("networks.jobs", "names = \"ours-*\"", false),
            ("volumes.jobs", "names = \"ours-*\"", true),
            ("images.jobs", "names = \"ours-*\"\nsince = \"created\"", true),
            (
                "records.jobs",
                "files = \"/w/s.json\"\nselect = \"{key}\"\nsince = \"{field.at}\"\nowns = [{ folder = \"{field.dir}\", within = \"/w/f\" }]",
                true,
            ),
        ] {
            let _ = writeln!(policy, "[{rule}]\n{scope}\n{}", terms(dice, sized));
        }

        let (mut paths, mut folders) = (Vec::new(), Vec::new());
        for number in 0..dice.below(7) {
            let (path, time) = (format!("/w/f/{}", dice.name("f", number)), dice.time());
            let log =
                dice.one_in(3).then(|| entry(format!("{path}/a.log"), FileKind::File, time.min(dice.time()), 1000));
            folders.push(Text::from(path.as_str()));
            paths.push(entry(path, FileKind::Folder, time, 2000 + 1000 * dice.below(5) as u64));
            paths.extend(log);
        }
        paths.sort_by(|a, b| a.path.cmp(&b.path));
        let network = |number| {
            let name = dice.name("n", number);
            Network { id: name.clone(), name: name.into(), created: Some(dice.time()), ..Network::default() }
        };
        let networks: Vec<_> = (0..3).map(network).collect();
        let volumes: Vec<_> = (0..3)
            .map(|number| Volume {
                name: dice.name("v", number).into(),
                created: Some(dice.time()),
                ..Volume::default()
            })
            .collect();
        let mut images: Vec<Image> = Vec::new();
        for number in 0..1 + dice.below(5) {
            let (parent, id) = (dice.pick(&images), format!("sha256:{number}"));
            let layers = parent
                .iter()
                .flat_map(|parent| parent.layers.clone())
                .chain([Layer { chain: id.clone(), bytes: 4000 }])
                .collect();
            let tags = (0..1 + dice.below(2)).map(|tag| format!("{}:{number}.{tag}", dice.name("i", 0))).collect();
            images.push(Image {
                id,
                tags,
                layers,
                parents: parent.into_iter().map(|parent| parent.id).collect(),
                created: Some(dice.time()),
                ..Image::default()
            });
        }
        let container = |number| {
            let (image, name) = (&images[dice.below(images.len())], dice.name("c", number));
            Container {
                id: format!("c{number}"),
                name: name.into(),
                image: image.tags[0].clone(),
                image_id: image.id.clone(),
                running: dice.one_in(4),
                created: dice.time(),
                networks: dice.pick(&networks).into_iter().map(|network| network.id).collect(),
                volumes: dice.pick(&volumes).into_iter().map(|volume| volume.name.to_string()).collect(),
                // Any other, so that there are cycles.
                shares: dice.one_in(4).then(|| format!("c{}", dice.below(6))).into_iter().collect(),
                binds: dice.pick(&folders).filter(|_| dice.one_in(2)).into_iter().collect(),
                ..Container::default()
            }
        };
        let containers: Vec<_> = (0..6).map(container).collect();
        let records: Vec<_> = (0..4)
            .filter_map(|number| {
                Some((format!("r{number}"), dice.time(), dice.pick(&folders).filter(|_| dice.one_in(2))?))
            })
            .collect();
        let open = paths.iter().filter(|_| dice.one_in(8)).map(|entry| entry.path.clone()).collect();
        let names = paths
            .iter()
            .map(|entry| last_part(&entry.path).into())
            .chain(containers.iter().map(|container| container.name.clone()));
        let live = names.filter(|_| dice.one_in(3)).collect();
        Self {
            policy,
            paths,
            containers,
            networks,
            volumes,
            images,
            records,
            open,
            live,
            free: 1000 * dice.below(25) as u64,
        }
    }

    pub fn parsed(&self) -> Policy {
        let source = Source { name: "generated".into(), text: self.policy.clone() };
        policy::parse(&[source], &Surroundings { folder: "/w".into(), ..Surroundings::default() })
            .unwrap_or_else(|mistakes| panic!("{}", mistakes.render()))
    }

    /// Plans, with no answer to the questions that `fails` picks.
    pub fn plan(&self, policy: &Policy, selection: &Selection, fails: impl Fn(&Question) -> bool) -> Plan {
        let mut inventory = Inventory::default();
        loop {
            match plan(policy, &inventory, selection, NOW, &TimeZone::UTC) {
                Ok(plan) => return plan,
                Err(questions) => questions.into_iter().for_each(|question| {
                    let reading = if fails(&question) {
                        Err(Doubt::Unreadable.because("injected"))
                    } else {
                        self.answer(&question)
                    };
                    inventory.insert(question, reading);
                }),
            }
        }
    }

    fn at(&self, path: &Text) -> Option<&Entry> {
        self.paths.iter().find(|entry| entry.path == *path)
    }

    fn answer(&self, question: &Question) -> Reading<Answer> {
        let space = Space { device: 1, total: DISK, free: self.free };
        match question {
            Question::Host(q) => q.reply(Ok(crate::model::Host { state: "/state/lapse".into(), ..Default::default() })),
            Question::Processes(q) => {
                let uses = self.open.iter().map(|path| Use {
                    id: self.at(path).unwrap().stat.id,
                    how: How::Open,
                    path: Some(path.clone()),
                });
                q.reply(Ok(Processes {
                    users: vec![User { pid: 7, uses: uses.collect(), ..User::default() }],
                    hidden: None,
                }))
            }
            Question::Real(q) => q.reply(Ok(q.path.clone())),
            Question::Scan(q) => {
                let is_match = |entry: &&Entry| match q.search.glob.rest.utf8() {
                    Some("ours-*") => entry.is_folder() && last_part(&entry.path).starts_with(b"ours-"),
                    rest => rest == Some("*/*.log") && !entry.is_folder(),
                };
                let store =
                    (&q.search.glob.rest[..] == b"s.json").then(|| entry("/w/s.json".into(), FileKind::File, NOW, 0));
                let entries = self.paths.iter().filter(is_match).cloned().chain(store).collect();
                q.reply(Ok(Matches { folder: Some(q.search.glob.folder.clone()), entries, ..Matches::default() }))
            }
            Question::Tree(q) => q.reply(Ok(self
                .at(&q.path)
                .map(|entry| Tree { times: entry.stat.times, bytes: entry.stat.bytes, ..Tree::default() })
                .unwrap())),
            Question::Above(q) => q.reply(Ok(Above { id: FileId::default(), marked: false })),
            Question::Owned(q) => q.reply(Ok(Located { within: q.within.clone(), entry: self.at(&q.path).cloned() })),
            Question::Space(q) => q.reply(Ok(space)),
            Question::EngineSpace(q) => q.reply(Ok(space)),
            Question::Command(q) => q.reply(Ok(self.live.contains(&q.run.argv[1]))),
            Question::Endpoint(q) => {
                q.reply(Ok(Endpoint { address: "unix:///engine".into(), local: true, absent: false }))
            }
            Question::Containers(q) => q.reply(Ok(self.containers.clone())),
            Question::Networks(q) => q.reply(Ok(self.networks.clone())),
            Question::Volumes(q) => q.reply(Ok(self.volumes.clone())),
            Question::Images(q) => q.reply(Ok(self.images.clone())),
            Question::ContainerSize(q) => q.reply(Ok(3000)),
            Question::VolumeSize(q) => q.reply(Ok(5000)),
            Question::JsonStore(q) => {
                let record = |(position, (id, at, folder)): (usize, &(String, Time, Text))| {
                    let value = json!({ "at": at.to_string(), "dir": folder });
                    Record {
                        steps: vec![Step { key: Some(id.clone()), position }],
                        version: value_digest(&value),
                        value: value.into(),
                        written: Some(NOW),
                        ledger: None,
                    }
                };
                q.reply(Ok(Store::Entries(self.records.iter().enumerate().map(record).collect())))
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
                .filter(|other| container.shares.contains(&other.id) && other.id != container.id)
                .map(|other| other.name.clone());
            let named = container
                .networks
                .iter()
                .chain(&container.volumes)
                .chain([&container.image])
                .map(|name| Text::from(name.as_str()));
            needs.extend(
                named.chain(shared).chain(container.binds.clone()).map(|needed| (container.name.clone(), needed)),
            );
        }
        for (image, parent) in self.images.iter().flat_map(|image| {
            self.images.iter().filter(|parent| image.parents.contains(&parent.id)).map(move |parent| (image, parent))
        }) {
            needs.extend(
                image
                    .tags
                    .iter()
                    .flat_map(|tag| parent.tags.iter().map(|needed| (tag.as_str().into(), needed.as_str().into()))),
            );
        }
        needs.extend(
            self.paths
                .iter()
                .filter(|entry| !entry.is_folder())
                .map(|log| (log.path.clone(), parent_of(&log.path).unwrap().into())),
        );
        needs.extend(
            self.records.iter().flat_map(|(id, _, folder)| {
                [(id.as_str().into(), folder.clone()), (folder.clone(), id.as_str().into())]
            }),
        );
        needs
    }

    /// The host once a plan has been applied.
    pub fn after(&self, plan: &Plan) -> Self {
        let stays = |name: &[u8]| !plan.deletions().any(|(_, resource)| &resource.name[..] == name);
        let mut after = self.clone();
        for folder in after.paths.iter_mut().filter(|entry| entry.is_folder() && !stays(&entry.path.join("a.log"))) {
            folder.stat.bytes -= 1000;
        }
        after.paths.retain(|entry| stays(&entry.path));
        after.containers.retain(|container| stays(&container.name));
        after.networks.retain(|network| stays(&network.name));
        after.volumes.retain(|volume| stays(&volume.name));
        after.images.iter_mut().for_each(|image| image.tags.retain(|tag| stays(tag.as_bytes())));
        after.images.retain(|image| !image.tags.is_empty());
        after.records.retain(|(id, ..)| stays(id.as_bytes()));
        after.free += plan.summary().bytes;
        after
    }
}
