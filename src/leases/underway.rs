//! The folder `underway` in the state's folder, where each apply has a file of the deletions that it has begun and not ended.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::lines::{self, if_there};
use crate::model::{Lease, Leases, Named};
use crate::os;
use crate::state::{State, StateError};

/// A file is written anew once it has grown by this much, and doubled.
const LARGE: u64 = 1 << 20;

/// The deletion of one family.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    /// What is removed.
    pub members: Vec<Named>,
    /// All else on which a lease would hold those, such as the record that owns the folder around them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub around: Vec<Named>,
}

#[derive(Clone)]
pub struct Noted {
    pub mark: Arc<Mark>,
    /// Somebody has tried to finish it, and a part has stayed.
    pub is_stuck: bool,
}

/// Each number is that of a mark.
#[derive(Serialize, Deserialize)]
enum Line {
    Begun(u64, Arc<Mark>),
    Stuck(u64),
    Ended(Vec<u64>),
}

impl Mark {
    /// The leases that forbid this deletion.
    pub fn leases<'a>(&self, leases: &'a Leases) -> Vec<&'a Arc<Lease>> {
        let on = self
            .members
            .iter()
            .chain(&self.around)
            .flat_map(|it| leases.on(&it.name, it.is_path, &it.aliases));
        let inside = self
            .members
            .iter()
            .filter(|it| it.is_path)
            .flat_map(|it| leases.inside(&it.name));
        on.chain(inside).collect()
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

    /// Newest first, among those of one policy.
    pub fn files(&self) -> Result<Vec<UnderwayFile>, StateError> {
        let read = || {
            self.0.check_reach()?;
            let mut files = Vec::new();
            for entry in if_there(self.folder().read_dir())?.into_iter().flatten() {
                let path = entry?.path();
                if let Some(file) = if_there(lines::open(&path))? {
                    let is_own = path.file_prefix().is_some_and(|stem| stem == self.0.key());
                    let mut found = UnderwayFile {
                        path,
                        file,
                        is_own,
                        marks: BTreeMap::new(),
                    };
                    found.read()?;
                    files.push(found);
                }
            }
            files.sort_by(|a, b| b.path.cmp(&a.path));
            Ok(files)
        };
        read().map_err(|error| self.failure(error))
    }

    /// Whether an apply may be deleting what it could not write down.
    pub fn has_unwritten(&self) -> bool {
        lines::open(self.0.folder())
            .is_ok_and(|folder| matches!(folder.try_lock(), Err(TryLockError::WouldBlock)))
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
            room: 0,
            marks: BTreeMap::new(),
            next: 0,
            folder_lock: None,
        }
    }
}

impl UnderwayFile {
    fn read(&mut self) -> io::Result<()> {
        self.marks.clear();
        // A draft is as good as empty. It has to be found only to be removed after a crash.
        if self.path.extension().is_some_and(|it| it == "new") {
            return Ok(());
        }
        for line in lines::read_from(&self.file, &mut 0)? {
            match line {
                Line::Begun(_, mark) if mark.members.is_empty() => {}
                Line::Begun(number, mark) => drop(self.marks.insert(
                    number,
                    Noted {
                        mark,
                        is_stuck: false,
                    },
                )),
                Line::Stuck(number) => self
                    .marks
                    .get_mut(&number)
                    .into_iter()
                    .for_each(|it| it.is_stuck = true),
                Line::Ended(numbers) => numbers
                    .iter()
                    .for_each(|number| drop(self.marks.remove(number))),
            }
        }
        Ok(())
    }

    /// Takes over the file of an apply that has ended, until this is dropped. False if somebody else has it.
    pub fn take_over(&mut self) -> io::Result<bool> {
        match self.file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(false),
            other => other?,
        }
        Ok(lines::is_at(&self.file, &self.path)? && self.read().map(|()| true)?)
    }

    /// Writes back the marks of a file that was taken over.
    pub fn save(&mut self) -> io::Result<()> {
        if self.marks.is_empty() {
            return if_there(std::fs::remove_file(&self.path)).map(drop);
        }
        lines::replace(&self.path, lines_of(&self.marks), false).map(|(file, _)| self.file = file)
    }
}

fn lines_of(marks: &BTreeMap<u64, Noted>) -> impl Iterator<Item = Line> {
    marks.iter().flat_map(|(number, noted)| {
        [Line::Begun(*number, noted.mark.clone())]
            .into_iter()
            .chain(noted.is_stuck.then_some(Line::Stuck(*number)))
    })
}

/// A running apply's own file.
pub struct Writer {
    underway: Underway,
    path: PathBuf,
    /// Locked.
    file: Option<File>,
    /// How many more bytes it takes before it is written anew. With none, it may be behind `marks`.
    room: u64,
    marks: BTreeMap<u64, Noted>,
    next: u64,
    /// Held while the file lacks a deletion that is going on.
    folder_lock: Option<File>,
}

impl Writer {
    /// Returns their numbers. From now on a lease on any of their names waits.
    pub fn begin(&mut self, marks: &[Arc<Mark>]) -> std::ops::Range<u64> {
        let numbers = self.next..self.next + marks.len() as u64;
        self.next = numbers.end;
        self.marks
            .extend(numbers.clone().zip(marks).map(|(number, mark)| {
                (
                    number,
                    Noted {
                        mark: mark.clone(),
                        is_stuck: false,
                    },
                )
            }));
        if !marks.is_empty() {
            self.write(
                numbers
                    .clone()
                    .zip(marks)
                    .map(|(number, mark)| Line::Begun(number, mark.clone())),
            );
        }
        numbers
    }

    /// The marks that are `stuck` stay, even after this run.
    pub fn end(&mut self, ended: Vec<u64>, stuck: &[u64]) {
        if ended.is_empty() && stuck.is_empty() {
            return;
        }
        ended
            .iter()
            .for_each(|number| drop(self.marks.remove(number)));
        for number in stuck {
            self.marks
                .get_mut(number)
                .into_iter()
                .for_each(|it| it.is_stuck = true);
        }
        self.write(
            stuck
                .iter()
                .map(|number| Line::Stuck(*number))
                .chain([Line::Ended(ended)]),
        );
    }

    fn write(&mut self, lines: impl Iterator<Item = Line>) {
        let written = match self.file.as_ref().filter(|_| self.room > 0) {
            Some(file) => lines::append(file, lines).map(|length| self.room.saturating_sub(length)),
            None => self.write_anew(),
        };
        self.room = written.as_ref().map_or(0, |room| *room);
        if written.is_ok() || self.marks.values().all(|it| it.is_stuck) {
            self.folder_lock = None;
        } else if self.folder_lock.is_none() {
            self.folder_lock = self.lock_folder();
        }
        // An old file would have leases wait for deletions that have ended.
        if written.is_err() && self.file.is_some() {
            let _ = std::fs::remove_file(&self.path);
            self.file = None;
        }
    }

    fn write_anew(&mut self) -> io::Result<u64> {
        if self.file.is_none() {
            self.underway.0.make_folder()?;
            if std::fs::create_dir(self.underway.folder()).is_ok() {
                lines::share_like_its_folder(&self.underway.folder(), 0o7777)?;
            }
        }
        let (file, length) = lines::replace(&self.path, lines_of(&self.marks), false)?;
        self.file = Some(file);
        Ok(length.max(LARGE))
    }

    /// `None` where nobody can take a lease either: the folder is missing, or another program keeps it locked.
    fn lock_folder(&self) -> Option<File> {
        self.underway.0.check_reach().ok()?;
        let (folder, start) = (lines::open(self.underway.0.folder()).ok()?, Instant::now());
        while matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock))
            && start.elapsed() < Duration::from_secs(1)
        {
            std::thread::sleep(Duration::from_millis(1));
        }
        Some(folder)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.marks.is_empty() && self.file.is_some() {
            // The next apply removes one that stays.
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
