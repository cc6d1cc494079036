//! The folder `underway` in the state's folder, where each apply has a file of the deletions that it has begun and not ended.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::lines;
use crate::model::{Lease, Leases, Named};
use crate::os::{self, if_there};
use crate::state::{State, StateError, share_like_its_folder};

/// A file is written anew once it has grown by this much, and doubled.
const LARGE: u64 = 1 << 20;

/// The extension of the empty file that an apply's `delete` commands have as their input. See [`Writer::input_for_a_command`].
const INPUT: &str = "input";

/// The deletion of one family.
#[derive(Clone)]
pub struct Mark {
    /// What is removed.
    pub members: Arc<[Named]>,
    /// All else on which a lease would hold those, such as the record that owns the folder around them. Neighbours share it.
    pub around: Arc<[Named]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// The apply has yet to read the leases, and has removed nothing.
    Asked,
    Admitted,
    /// Somebody has tried to finish it, and a part has stayed.
    Stuck,
}

#[derive(Clone)]
pub struct Noted {
    pub mark: Mark,
    pub stage: Stage,
}

/// Each number is that of a mark.
#[derive(Serialize, Deserialize)]
enum Line {
    Asked {
        members: Vec<(u64, Arc<[Named]>)>,
        around: Arc<[Named]>,
    },
    Reached(Stage, Vec<u64>),
    Ended(Vec<u64>),
}

fn leases_on<'a>(names: &[Named], leases: &'a Leases) -> Option<&'a Arc<Lease>> {
    names
        .iter()
        .flat_map(|it| leases.on(&it.name, it.is_path, &it.aliases))
        .last()
}

impl Mark {
    /// For each mark, a lease that forbids its deletion.
    pub fn leased<'a, 'm>(
        marks: impl IntoIterator<Item = &'m Self>,
        leases: &'a Leases,
    ) -> impl Iterator<Item = Option<&'a Arc<Lease>>> {
        let mut latest: Option<(&Arc<[Named]>, _)> = None;
        marks.into_iter().map(move |Self { members, around }| {
            let known = latest.filter(|(names, _)| Arc::ptr_eq(names, around));
            let (_, by_around) =
                *latest.insert(known.unwrap_or_else(|| (around, leases_on(around, leases))));
            let inside = || {
                members
                    .iter()
                    .filter(|it| it.is_path)
                    .flat_map(|it| leases.inside(&it.name))
                    .last()
            };
            leases_on(members, leases).or(by_around).or_else(inside)
        })
    }
}

#[derive(Clone)]
pub struct Underway(Arc<State>);

/// One apply's file, as it was when it was read.
pub struct UnderwayFile {
    path: PathBuf,
    file: File,
    /// It is of this policy.
    pub is_own: bool,
    pub marks: BTreeMap<u64, Noted>,
}

impl Underway {
    pub fn new(state: Arc<State>) -> Self {
        Self(state)
    }

    fn folder(&self) -> PathBuf {
        self.0.folder().join("underway")
    }

    pub fn failure(&self, error: io::Error) -> StateError {
        StateError::of_file(self.folder(), error)
    }

    /// Newest first, among those of one policy. `None` while an apply may be deleting what it could not write down.
    pub fn files(&self) -> Result<Option<Vec<UnderwayFile>>, StateError> {
        let read = || {
            self.0.check_reach()?;
            let folder = if_there(lines::open(self.0.folder()))?;
            if folder
                .as_ref()
                .is_some_and(|it| matches!(it.try_lock(), Err(TryLockError::WouldBlock)))
            {
                return Ok(None);
            }
            let mut files = Vec::new();
            for entry in if_there(self.folder().read_dir())?.into_iter().flatten() {
                let path = entry?.path();
                if let Some(file) = if_there(lines::open(&path))? {
                    let is_own = path.file_prefix().is_some_and(|stem| stem == self.0.key());
                    files.push(UnderwayFile {
                        path,
                        file,
                        is_own,
                        marks: BTreeMap::new(),
                    });
                }
            }
            drop(folder);
            files.iter_mut().try_for_each(UnderwayFile::read)?;
            files.sort_by(|a, b| b.path.cmp(&a.path));
            Ok(Some(files))
        };
        read().map_err(|error| self.failure(error))
    }

    /// For an apply. It makes its file at the first mark.
    pub fn writer(&self) -> Writer {
        let name = format!(
            "{}.{}-{}",
            self.0.key(),
            os::now().nanos(),
            std::process::id()
        );
        Writer {
            underway: self.clone(),
            path: self.folder().join(name),
            file: None,
            input: None,
            room: 0,
            marks: BTreeMap::new(),
            next: 0,
            folder_lock: None,
        }
    }
}

impl Line {
    fn change(self, marks: &mut BTreeMap<u64, Noted>) {
        match self {
            Self::Asked { members, around } => {
                let noted = |members| Noted {
                    mark: Mark {
                        members,
                        around: around.clone(),
                    },
                    stage: Stage::Asked,
                };
                marks.extend(
                    members
                        .into_iter()
                        .filter(|(_, it)| !it.is_empty())
                        .map(|(number, members)| (number, noted(members))),
                );
            }
            Self::Reached(stage, numbers) => {
                for number in numbers {
                    marks.entry(number).and_modify(|it| it.stage = stage);
                }
            }
            Self::Ended(numbers) => numbers.iter().for_each(|number| drop(marks.remove(number))),
        }
    }

    fn asked<'m>(marks: impl Iterator<Item = (u64, &'m Mark)>) -> Vec<Self> {
        let marks: Vec<_> = marks.collect();
        let line = |neighbours: &[(u64, &Mark)]| Self::Asked {
            members: neighbours
                .iter()
                .map(|(number, it)| (*number, it.members.clone()))
                .collect(),
            around: neighbours[0].1.around.clone(),
        };
        marks
            .chunk_by(|(_, a), (_, b)| Arc::ptr_eq(&a.around, &b.around))
            .map(line)
            .collect()
    }

    /// All that a file needs in order to have these.
    fn all_of(marks: &BTreeMap<u64, Noted>) -> impl Iterator<Item = Self> + use<> {
        let reached = |stage| {
            Self::Reached(
                stage,
                marks
                    .iter()
                    .filter(|(_, it)| it.stage == stage)
                    .map(|(number, _)| *number)
                    .collect(),
            )
        };
        Self::asked(marks.iter().map(|(number, it)| (*number, &it.mark)))
            .into_iter()
            .chain([Stage::Admitted, Stage::Stuck].map(reached))
    }
}

impl UnderwayFile {
    fn read(&mut self) -> io::Result<()> {
        self.marks.clear();
        // A draft is as good as empty. It has to be found only to be removed after a crash.
        if self.path.extension().is_none_or(|it| it != "new") {
            lines::read_from(&self.file, &mut 0)?
                .into_iter()
                .for_each(|line: Line| line.change(&mut self.marks));
        }
        Ok(())
    }

    /// Takes over the file of an apply that has ended, until this is dropped. False if somebody else has it, or if a
    /// `delete` command has outlived that apply and still has time.
    pub fn take_over(&mut self) -> io::Result<bool> {
        match self.file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(false),
            other => other?,
        }
        if let Some(input) = if_there(lines::open(&self.path.with_added_extension(INPUT)))?
            && matches!(input.try_lock(), Err(TryLockError::WouldBlock))
            && SystemTime::now() < input.metadata()?.modified()?
        {
            return Ok(false);
        }
        let is_there = lines::is_at(&self.file, &self.path)?;
        if is_there {
            self.read()?;
            self.marks.retain(|_, it| it.stage != Stage::Asked);
        }
        Ok(is_there)
    }

    /// Writes back the marks of a file that was taken over.
    pub fn save(&mut self) -> io::Result<()> {
        if_there(std::fs::remove_file(self.path.with_added_extension(INPUT)))?;
        if self.marks.is_empty() {
            return if_there(std::fs::remove_file(&self.path)).map(drop);
        }
        lines::replace(&self.path, Line::all_of(&self.marks), false)
            .map(|(file, _)| self.file = file)
    }
}

/// A running apply's own file.
pub struct Writer {
    underway: Underway,
    path: PathBuf,
    /// Locked.
    file: Option<File>,
    /// Locked too.
    input: Option<File>,
    /// How many more bytes it takes before it is written anew. With none, it may be behind `marks`.
    room: u64,
    marks: BTreeMap<u64, Noted>,
    next: u64,
    /// Held while the file lacks a deletion that is going on.
    folder_lock: Option<File>,
}

/// The file cannot be written, and another program keeps the state's folder locked.
pub struct LockedOut;

impl Writer {
    /// Returns their numbers. From now on a lease on any of their names waits.
    pub fn ask(&mut self, marks: &[Mark]) -> Result<std::ops::Range<u64>, LockedOut> {
        let numbers = self.next..self.next + marks.len() as u64;
        self.next = numbers.end;
        let written = self.write(Line::asked(numbers.clone().zip(marks)));
        if written.is_err() {
            Line::Ended(numbers.clone().collect()).change(&mut self.marks);
        }
        written.map(|()| numbers)
    }

    /// The marks that have `ended` go. One that is stuck stays, even after this run.
    pub fn note(&mut self, stage: Stage, reached: Vec<u64>, ended: Vec<u64>) {
        let lines = [
            (!reached.is_empty()).then_some(Line::Reached(stage, reached)),
            (!ended.is_empty()).then_some(Line::Ended(ended)),
        ];
        // Leases then go on waiting for these, until a later write succeeds.
        let _ = self.write(lines.into_iter().flatten().collect());
    }

    pub fn mark(&self, number: u64) -> &Mark {
        &self.marks[&number].mark
    }

    /// An empty file for the input of a command that deletes. The command thereby shares its lock. So if the apply is killed, leases
    /// wait for the command, which might otherwise delete what they make anew. The file's mtime says when they need wait no more.
    pub fn input_for_a_command(&mut self, timeout: Duration) -> io::Result<File> {
        let input = match &mut self.input {
            Some(input) => input,
            none => {
                let path = self.path.with_added_extension(INPUT);
                drop(lines::open_or_create(&path)?);
                let input = lines::open(&path)?;
                input.lock()?;
                none.insert(input)
            }
        };
        let end = SystemTime::now()
            .checked_add(timeout)
            .ok_or(io::ErrorKind::InvalidInput)?;
        input.set_modified(end.max(input.metadata()?.modified()?))?;
        input.try_clone()
    }

    fn write(&mut self, lines: Vec<Line>) -> Result<(), LockedOut> {
        if lines.is_empty() {
            return Ok(());
        }
        let appended = self
            .file
            .as_ref()
            .filter(|_| self.room > 0)
            .map(|file| lines::append(file, &lines));
        lines
            .into_iter()
            .for_each(|line| line.change(&mut self.marks));
        let written = match appended {
            Some(appended) => appended.map(|length| self.room.saturating_sub(length)),
            None => self.write_anew(),
        };
        self.room = written.as_ref().map_or(0, |room| *room);
        if written.is_ok() || self.marks.values().all(|it| it.stage == Stage::Stuck) {
            self.folder_lock = None;
        } else if self.folder_lock.is_none() {
            self.folder_lock = self.lock_folder()?;
        }
        // An old file would have leases wait for deletions that have ended.
        if written.is_err() && self.file.take().is_some() {
            let _ = std::fs::remove_file(&self.path);
        }
        Ok(())
    }

    fn write_anew(&mut self) -> io::Result<u64> {
        if self.file.is_none() {
            self.underway.0.make_folder()?;
            if std::fs::create_dir(self.underway.folder()).is_ok() {
                share_like_its_folder(
                    &lines::open(&self.underway.folder())?,
                    self.underway.0.folder(),
                    0o7777,
                )?;
            }
        }
        let (file, length) = lines::replace(&self.path, Line::all_of(&self.marks), false)?;
        self.file = Some(file);
        Ok(length.max(LARGE))
    }

    /// `None` where nobody can take a lease either, as if the folder is missing.
    fn lock_folder(&self) -> Result<Option<File>, LockedOut> {
        let state = &self.underway.0;
        let (Ok(folder), start) = (
            state
                .check_reach()
                .and_then(|()| lines::open(state.folder())),
            Instant::now(),
        ) else {
            return Ok(None);
        };
        while matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)) {
            if start.elapsed() > Duration::from_secs(5) {
                return Err(LockedOut);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(Some(folder))
    }
}

impl Drop for Writer {
    /// The next apply removes a file that stays.
    fn drop(&mut self) {
        if self.input.is_some() {
            let _ = std::fs::remove_file(self.path.with_added_extension(INPUT));
        }
        if self.marks.is_empty() && self.file.is_some() {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
