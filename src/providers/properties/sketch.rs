//! A short description of a host and its policy. A failing case shrinks to the few lines that
//! matter.

use std::fmt;

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::{Strategy, any};
use proptest::sample::select;

/// Each rule's address and scope, and whether it can have a ceiling in bytes.
pub const RULES: [(&str, &str, bool); 7] = [
    ("folders.jobs", "paths = '/w/f/ours-f{n}'", true),
    ("logs.jobs", "paths = '/w/f/*/ours-l{n}.log'", true),
    ("containers.jobs", "names = 'ours-c{n}'", true),
    ("networks.jobs", "names = 'ours-n{n}'", false),
    ("volumes.jobs", "names = 'ours-v{n}'", true),
    (
        "images.jobs",
        "names = 'ours-i:{n}.*'\nsince = 'created'",
        true,
    ),
    (
        "records.jobs",
        "files = '/w/s.json'\nselect = '{key}'\nsince = '{field.at}'\nowns = [{ folder = '{field.dir}', within = '/w/f' }]",
        true,
    ),
];
pub const PROBE: &str = "keep_if = [{ command = ['probe', '{name}'] }]";

/// Things with one number are then one unit, in whichever rules have this.
pub const UNIT: &str = "unit = 'u{n}'";

/// A number that refers to another thing is taken modulo how many of those there are.
#[derive(Clone, Default)]
pub struct Sketch {
    pub policy: String,
    pub folders: Vec<Folder>,
    pub containers: Vec<Container>,
    pub networks: Vec<Thing>,
    pub volumes: Vec<Thing>,
    pub images: Vec<Image>,
    pub records: Vec<Record>,
    pub free_kb: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Thing {
    /// Its name is outside the policy.
    pub theirs: bool,
    pub hours: u32,
    /// Its probe says yes.
    pub live: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Folder {
    pub it: Thing,
    pub kb: u64,
    pub open: bool,
    /// A log of 1 kB inside it, and whether that is open.
    pub log: Option<(Thing, bool)>,
}

#[derive(Clone, Debug, Default)]
pub struct Container {
    pub it: Thing,
    pub running: bool,
    pub image: usize,
    pub network: Option<usize>,
    pub volume: Option<usize>,
    pub shares: Option<usize>,
    pub mounts: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Image {
    pub tags: Vec<Thing>,
    pub parent: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub hours: u32,
    pub folder: usize,
}

fn sometimes(chance: f64) -> impl Strategy<Value = bool> + Clone {
    proptest::bool::weighted(chance)
}

fn thing() -> impl Strategy<Value = Thing> + Clone {
    (sometimes(0.25), 1..300u32, sometimes(0.3)).prop_map(|(theirs, hours, live)| Thing {
        theirs,
        hours,
        live,
    })
}

/// One rule, or nothing.
fn rule(
    (address, scope, has_size): (&'static str, &'static str, bool),
) -> impl Strategy<Value = String> {
    let retentions = select(vec![
        Some("5d"),
        Some("immediate"),
        Some("9d"),
        Some("off"),
        None,
        None,
        None,
        None,
    ]);
    let terms = (retentions, [(); 9].map(|()| sometimes(0.25)));
    weighted(0.9, terms).prop_map(move |terms| {
        let Some((
            retention,
            [
                count,
                size,
                free,
                last,
                daily,
                probe,
                quarantine,
                running,
                unit,
            ],
        )) = terms
        else {
            return String::new();
        };
        let ceilings = [
            ("max_count = 2", count),
            ("max_size = '9kB'", size && has_size),
            ("min_free = '20%'", free && has_size),
        ];
        let has_ceiling = ceilings.iter().any(|(_, has)| *has);
        let retention = match retention {
            Some("immediate") | None if has_ceiling => String::new(),
            other => format!("retention = '{}'\n", other.unwrap_or("5d")),
        };
        let others = [
            ("keep_last = 1", last),
            ("keep_daily = 2", daily),
            (PROBE, probe),
            (UNIT, unit && !address.starts_with("records")),
            (
                "quarantine = '7d'",
                quarantine && !free && scope.starts_with("paths"),
            ),
            (
                "include_running = true",
                running && address.starts_with("containers"),
            ),
        ];
        let lines: String = ceilings
            .iter()
            .chain(&others)
            .filter(|(_, has)| *has)
            .map(|(line, _)| format!("{line}\n"))
            .collect();
        format!("[{address}]\n{scope}\n{retention}{lines}")
    })
}

pub fn sketch() -> impl Strategy<Value = Sketch> {
    let number = || any::<u8>().prop_map(usize::from);
    let folder = (
        thing(),
        2..7u64,
        sometimes(0.12),
        weighted(0.35, (thing(), sometimes(0.12))),
    )
        .prop_map(|(it, kb, open, log)| Folder { it, kb, open, log });
    let needs = [0.75, 0.75, 0.25, 0.4].map(|chance| weighted(chance, number()));
    let container = (thing(), sometimes(0.25), number(), needs).prop_map(
        |(it, running, image, [network, volume, shares, mounts])| Container {
            it,
            running,
            image,
            network,
            volume,
            shares,
            mounts,
        },
    );
    let image = (vec(thing(), 1..3), weighted(0.6, number()))
        .prop_map(|(tags, parent)| Image { tags, parent });
    let record = (1..300u32, number()).prop_map(|(hours, folder)| Record { hours, folder });
    let things = (
        vec(folder, 0..8),
        vec(container, 0..8),
        vec(thing(), 0..5),
        vec(thing(), 0..5),
        vec(image, 0..6),
        vec(record, 0..5),
    );
    (RULES.map(rule), things, 0..25u64).prop_map(
        |(rules, (folders, containers, networks, volumes, images, records), free_kb)| Sketch {
            // With this table the engine is read even where no rule is about it.
            policy: format!("[docker]\n{}", rules.concat()),
            folders,
            containers,
            networks,
            volumes,
            images,
            records,
            free_kb,
        },
    )
}

/// The policy as it would be written, and a line for each thing.
impl fmt::Debug for Sketch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn lines(
            f: &mut fmt::Formatter<'_>,
            letter: char,
            things: &[impl fmt::Debug],
        ) -> fmt::Result {
            things
                .iter()
                .enumerate()
                .try_for_each(|(number, thing)| writeln!(f, "{letter}{number}: {thing:?}"))
        }
        writeln!(f, "\n{}free: {} of 100 kB", self.policy, self.free_kb)?;
        lines(f, 'f', &self.folders)?;
        lines(f, 'c', &self.containers)?;
        lines(f, 'n', &self.networks)?;
        lines(f, 'v', &self.volumes)?;
        lines(f, 'i', &self.images)?;
        lines(f, 'r', &self.records)
    }
}
