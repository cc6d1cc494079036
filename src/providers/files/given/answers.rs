//! What described paths answer to the provider's questions, as `io` would for real ones.

#![deny(clippy::wildcard_enum_match_arm)]

use super::Given;
use crate::model::{
    Case, Doubt, FileId, FileKind, How, Processes, Reading, Text, Unknown, Use, User, below,
    digest, folders_above, last_part, parent_of, parts,
};
use crate::policy::{PathMatcher, PathSet, Pattern, Progress};
use crate::providers::described::{DescribedHost, HOME};
use crate::providers::files::catalogue::Disk as _;
use crate::providers::files::pins::Pins;
use crate::providers::files::readings::Filling;
use crate::providers::files::readings::{
    Above, Answer, Entry, Found, HOME_FOLDER, Host, KEEP_MARKER, Listing, Located, Matches, Pin,
    Question, Search, Stat, Surplus, Times, Trash, Tree, ask,
};

/// Above the highest that Linux gives, so that no given process has it.
const OPENER: u32 = (1 << 22) + 1;

pub struct Disk<'a> {
    pub given: &'a Given,
    pub host: &'a DescribedHost,
}

fn pattern(name: &Text) -> Result<Pattern, Unknown> {
    Pattern::new(&name.to_string()).map_err(|why| Doubt::Invalid.because(why))
}

struct Scanner<'a> {
    disk: &'a Disk<'a>,
    kind: FileKind,
    matcher: PathMatcher,
    exclude: PathSet,
    contains: Option<Pattern>,
    beside: Option<Pattern>,
}

impl Scanner<'_> {
    fn search(&self, folder: &Text, at: Progress, found: &mut Vec<Entry>) {
        let paths = &self.disk.given.paths;
        let has = |folder: &Text, name: &Option<Pattern>| {
            name.as_ref().is_none_or(|name| {
                paths
                    .children(folder)
                    .any(|(path, _)| name.matches(last_part(path)))
            })
        };
        for (path, node) in paths
            .children(folder)
            .filter(|(path, _)| !self.exclude.matches(path))
        {
            let next = self.matcher.step(at, last_part(path));
            let is_of_its_kind = (node.kind == FileKind::Folder) == (self.kind == FileKind::Folder);
            if self.matcher.is_match(next)
                && is_of_its_kind
                && has(folder, &self.beside)
                && has(path, &self.contains)
            {
                found.extend(self.disk.entry(path));
            } else if self.matcher.goes_on(next) && !self.disk.is_mount_point(path) {
                self.search(path, next, found);
            }
        }
    }
}

impl Disk<'_> {
    pub fn answer(&self, question: &Question) -> Result<Answer, Unknown> {
        let paths = &self.given.paths;
        Ok(match question {
            Question::Host(_) => Answer::Host(Host {
                protected: vec![(HOME.into(), HOME_FOLDER.into())],
                state: Text::from(HOME).join(".local/state/lapse"),
                initial_pid_namespace: true,
                ..Host::default()
            }),
            Question::Processes(_) => Answer::Processes(self.processes()),
            Question::Case(_) => Answer::Case(Case::Matters),
            Question::Unpruned(_) => Answer::Unpruned(Vec::new()),
            Question::Marker(asked) => {
                let mut names = paths
                    .children(&asked.folder)
                    .map(|(path, _)| last_part(path));
                Answer::Marker(
                    names
                        .find(|name| name.eq_ignore_ascii_case(KEEP_MARKER.as_bytes()))
                        .map(Text::from),
                )
            }
            Question::Hollows(_) => unreachable!("only a snapshot asks this"),
            Question::Hollow(asked) => Answer::Hollow(
                self.entry(&asked.path)
                    .is_some_and(|it| !it.is_folder() && it.stat.bytes == 0),
            ),
            Question::Sightings(_) => Answer::Sightings(Default::default()),
            Question::Outsiders(_) => Answer::Outsiders(None),
            Question::Footing(_) => Answer::Footing(Default::default()),
            Question::HadStores(_) => Answer::HadStores(false),
            Question::Filling(_) => Answer::Filling(Filling::Emptied),
            Question::Real(asked) => Answer::Real(paths.real(&asked.path)),
            Question::Scan(asked) => Answer::Scan(self.scan(&asked.search)?),
            Question::Stores(asked) => Answer::Stores(self.scan(&asked.search)?),
            Question::Recognised(asked) => Answer::Recognised(self.recognise(&asked.folder)?),
            Question::Borrowers(_) => Answer::Borrowers(Vec::new()),
            Question::Stat(asked) => Answer::Stat(
                asked
                    .paths
                    .iter()
                    .map(|path| Reading::Known(self.entry(path)))
                    .collect(),
            ),
            Question::Tree(asked) => Answer::Tree(self.tree(asked)?),
            Question::Activity(asked) => {
                let times = self
                    .activity(&asked.path, &asked.ignore)?
                    .into_iter()
                    .map(|(_, times)| times);
                Answer::Activity(times.reduce(Times::newest))
            }
            Question::Newer(asked) => {
                let (field, than) = asked.than;
                let mut all = self.activity(&asked.path, &asked.ignore)?.into_iter();
                Answer::Newer(
                    all.find(|(_, times)| times.by(field) > than)
                        .map(|(path, _)| path),
                )
            }
            Question::GitRoot(asked) => {
                let mut around = std::iter::once(&asked.path[..])
                    .chain(folders_above(&asked.path))
                    .map(Text::from);
                Answer::GitRoot(around.find(|folder| paths.get(&folder.join(".git")).is_some()))
            }
            Question::Above(asked) => Answer::Above(Above {
                id: self.id(&asked.folder),
                marked: paths.get(&asked.folder.join(KEEP_MARKER)).is_some(),
                is_read_only: false,
                times: Times::default(),
                visitors: Default::default(),
            }),
            Question::Listing(asked) => Answer::Listing(Listing {
                entry: self
                    .entry(&asked.folder)
                    .ok_or_else(|| Doubt::Unreadable.because("it is not given"))?,
                children: paths.children(&asked.folder).count(),
            }),
            Question::Owned(asked) => Answer::Owned(self.owned(asked)?),
            Question::Space(asked) => Answer::Space(self.given.disk_of(&paths.real(&asked.path)).1),
            Question::MountPoint(asked) => {
                Answer::MountPoint(self.given.disk_of(&paths.real(&asked.path)).0)
            }
            Question::Surplus(asked) => Answer::Surplus(self.surplus(asked)),
            Question::Find(asked) => {
                let found = |path: Text| Found {
                    leads_to: paths.way(&path).split_off(1),
                    path,
                };
                Answer::Find(
                    self.given
                        .find(&asked.place)?
                        .into_iter()
                        .map(found)
                        .collect(),
                )
            }
            Question::Watches(_) => Answer::Watches(Vec::new()),
            // No apply has run on this host.
            Question::Trash(_) => Answer::Trash(Trash::default()),
            Question::Trashes(_) => Answer::Trashes(Vec::new()),
            Question::Trimmed(_) => Answer::Trimmed(Vec::new()),
            Question::Restored(_) => Answer::Restored(Vec::new()),
            Question::Unfinished(_) => Answer::Unfinished(Vec::new()),
        })
    }

    fn id(&self, path: &Text) -> FileId {
        let inode =
            u64::from_str_radix(&digest(&path[..])[..12], 16).expect("a digest is hexadecimal");
        FileId {
            device: self.given.disk_of(path).1.device,
            inode,
        }
    }

    pub(super) fn entry(&self, path: &Text) -> Option<Entry> {
        let node = self.given.paths.get(path)?;
        let times = self.given.paths.times(path, self.host.now);
        let stat = Stat {
            id: self.id(path),
            kind: node.kind,
            born: Some(times.modified),
            times,
            bytes: node.bytes,
            links: 1,
            writers: Default::default(),
            mount_point: self.is_mount_point(path),
        };
        Some(Entry {
            path: path.clone(),
            stat,
        })
    }

    fn processes(&self) -> Processes {
        let open = self.given.paths.all().filter(|(_, node)| node.is_open);
        let uses = open
            .map(|(path, _)| Use {
                id: None,
                how: How::Open,
                path: Some(path.clone()),
            })
            .collect();
        let mut users = self.host.things.records.users();
        users.push(User {
            pid: OPENER,
            command: "given".into(),
            uses,
            ..User::default()
        });
        for used in users.iter_mut().flat_map(|user| &mut user.uses) {
            used.path = used.path.as_ref().map(|path| self.given.real(path));
        }
        Processes {
            users,
            ..Processes::default()
        }
    }

    /// Every fixed folder exists, so that a test need not list those of other rules.
    fn scan(&self, search: &Search) -> Result<Matches, Unknown> {
        let invalid = |why| Doubt::Invalid.because(why);
        let scanner = Scanner {
            disk: self,
            kind: search.kind,
            matcher: PathMatcher::new(&search.glob.rest, search.hidden).map_err(invalid)?,
            exclude: PathSet::new(&search.exclude).map_err(invalid)?,
            contains: search.contains.as_ref().map(pattern).transpose()?,
            beside: search.beside.as_ref().map(pattern).transpose()?,
        };
        let folder = self.given.real(&search.glob.folder);
        let mut entries = Vec::new();
        if scanner.exclude.covering(&folder).is_none() {
            scanner.search(&folder, scanner.matcher.start(), &mut entries);
        }
        Ok(Matches {
            folder: Some(folder),
            entries: entries.into(),
            ..Matches::default()
        })
    }

    fn tree(&self, asked: &ask::Tree) -> Result<Tree, Unknown> {
        let pins = Pins::new(&asked.keep)?;
        let inside = self.given.paths.inside(&asked.path).map(|(path, _)| path);
        let mut tree = Tree::default();
        let mut pinned = Vec::new();
        for entry @ Entry { path, stat } in &std::iter::once(&asked.path)
            .chain(inside)
            .filter_map(|path| self.entry(path))
            .collect::<Vec<_>>()
        {
            tree.times = tree.times.newest(stat.times);
            tree.entries += 1;
            tree.bytes = tree.bytes.saturating_add(stat.bytes);
            tree.repositories
                .extend((last_part(path) == b".git").then(|| path.clone()));
            if *path != asked.path {
                let marker = (last_part(path) == KEEP_MARKER.as_bytes()).then_some(Pin::Marker);
                let pin = marker
                    .or(pins.of(path, entry.is_folder()))
                    .or(stat.mount_point.then_some(Pin::MountPoint));
                pinned.extend(pin.map(|pin| (pin, path.clone())));
            }
        }
        tree.pinned = pinned.into_iter().min().map(|(pin, path)| (path, pin));
        // A folder that is given with nothing in it is not meant to be empty.
        tree.entries = tree.entries.max(2);
        tree.inodes = tree.entries;
        Ok(tree)
    }

    /// The times of all that is at or below a path. Empty if it is missing.
    fn activity(&self, path: &Text, ignore: &[Text]) -> Result<Vec<(Text, Times)>, Unknown> {
        let (folders, names): (Vec<&Text>, _) = ignore.iter().partition(|it| it.starts_with(b"/"));
        let ignore: Vec<Pattern> = names
            .into_iter()
            .map(pattern)
            .collect::<Result<_, Unknown>>()?;
        let top = self.given.real(path);
        let counts = |path: &&Text| {
            !folders
                .iter()
                .any(|folder| crate::model::at_or_below(path, folder))
                && !parts(below(path, &top).unwrap_or_default())
                    .any(|name| ignore.iter().any(|it| it.matches(name)))
        };
        let all = std::iter::once(&top).chain(self.given.paths.inside(&top).map(|(path, _)| path));
        Ok(all
            .filter(counts)
            .filter_map(|path| Some((path.clone(), self.entry(path)?.stat.times)))
            .collect())
    }

    fn owned(&self, ask::Owned { within, path }: &ask::Owned) -> Result<Located, Unknown> {
        let real = self.given.real(within);
        let invalid =
            |why: &str| Doubt::Invalid.because(format_args!("it owns {path}, which {why}"));
        let rest = below(path, within).or_else(|| below(path, &real));
        let own = real.join(rest.ok_or_else(|| invalid(&format!("is not inside {within}")))?);
        let folder = Text::from(parent_of(&own).unwrap_or(b"/"));
        if self.given.real(&folder) != folder {
            return Err(invalid("lies behind a symbolic link"));
        }
        Ok(Located {
            entry: self.entry(&own),
            within: real,
        })
    }

    fn surplus(&self, ask::Surplus { path, keep }: &ask::Surplus) -> Surplus {
        let is_compressed = [".gz", ".xz", ".zst", ".bz2", ".zip"]
            .iter()
            .any(|ending| path.ends_with(ending.as_bytes()));
        match self
            .entry(path)
            .map_or(0, |entry| entry.stat.bytes.saturating_sub(*keep))
        {
            0 => Surplus::None,
            _ if is_compressed => Surplus::Compressed,
            bytes => Surplus::Lines {
                bytes,
                start: Text::default(),
            },
        }
    }
}
