//! The file `leases` in the state's folder, which all policies there share.
//!
//! Each line takes, renews or releases one lease, and a later line wins. Whoever finds that the file has doubled writes it anew
//! without what has ended.

use std::cell::LazyCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize};

use super::lines;
use crate::model::{HashSet, IndexMap, Lease, Leases, Text, Time, Until};
use crate::os::{self, System, if_there};
use crate::state::{State, StateError};

/// A file that is no longer than this is not worth writing anew.
const SMALL: u64 = 64 << 10;
/// What has ended within this time is kept all the same, for a [`Watch`] whose readings are still fresh.
const LATELY: Duration = Duration::from_secs(15);

/// One policy's way to the leases.
#[derive(Clone)]
pub struct Store {
    state: Arc<State>,
    /// The policy's `name`. Those that have none share their leases.
    policy: String,
}

/// A lease as it was written.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    policy: String,
    word: Text,
    paths: Vec<Text>,
    holder: Option<String>,
    written: Time,
    /// Of a lease that lasts as long as a process: its pid and its start. The process also has a lock on a file, which
    /// shows in every pid namespace.
    process: Option<(u32, u64)>,
    /// Of any other, and of one that was released.
    end: Option<Deadline>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Deadline {
    at: Time,
    /// This boot's id and the time since the boot, which counts while the machine stays up. So a clock that is set
    /// neither shortens a lease nor stretches it.
    uptime: Option<(String, Duration)>,
}

/// When a lease is to end.
#[derive(Clone, Copy)]
pub enum End {
    After(Duration),
    /// See [`Store::this_process`].
    With((u32, u64)),
}

/// What a renewal has in common with the lease that it replaces.
type Key = (String, Text, Text, Option<String>, Option<(u32, u64)>);

/// This boot's id, and when it was by the clock as it is now.
type Boot = Option<(String, Time)>;

#[derive(Serialize, Deserialize)]
enum Line {
    /// The first line of a file that was written anew: about how long it was then.
    Kept(u64),
    Lease(Stored),
}

impl Deadline {
    fn after(span: Duration) -> Self {
        Self {
            at: os::now().plus(span),
            uptime: os::boot().map(|(boot, uptime)| (boot, uptime.saturating_add(span))),
        }
    }

    fn time(&self, boot: &Boot) -> Time {
        let by_uptime = self
            .uptime
            .as_ref()
            .zip(boot.as_ref())
            .filter(|((then, _), (now, _))| then == now);
        let by_uptime = by_uptime.map(|((_, uptime), (_, booted))| booted.plus(*uptime));
        let has_clock_moved =
            |time: &Time| time.since(self.at).max(self.at.since(*time)) > Duration::from_secs(1);
        by_uptime.filter(has_clock_moved).unwrap_or(self.at)
    }
}

impl Stored {
    fn key(&self) -> Key {
        (
            self.policy.clone(),
            self.word.clone(),
            self.paths[0].clone(),
            self.holder.clone(),
            self.process,
        )
    }

    pub fn lease(&self) -> Lease {
        self.seen_by(&self.policy, &None)
    }

    fn seen_by(&self, policy: &str, boot: &Boot) -> Lease {
        Lease {
            word: (self.policy == policy).then(|| self.word.clone()),
            paths: self.paths.clone(),
            holder: self.holder.clone(),
            until: match (&self.end, self.process) {
                (None, Some((pid, _))) => Until::Exit(pid),
                (end, _) => Until::Time(end.as_ref().map_or(self.written, |end| end.time(boot))),
            },
        }
    }
}

impl Store {
    pub fn new(state: Arc<State>) -> Self {
        Self {
            policy: state.policy_name().unwrap_or_default().into(),
            state,
        }
    }

    fn path(&self) -> PathBuf {
        self.state.folder().join("leases")
    }

    fn lock_file(&self, (pid, ticks): (u32, u64)) -> PathBuf {
        self.state
            .folder()
            .join(format!("lease-{pid}-{ticks}.lock"))
    }

    fn failure(&self, error: io::Error) -> StateError {
        StateError::of_file(self.path(), error)
    }

    /// Takes the lock under which leases are written.
    fn lock(&self) -> io::Result<File> {
        self.state.check_reach()?;
        let open = || lines::open(self.state.folder());
        let folder = open().or_else(|_| self.state.make_folder().and_then(|()| open()))?;
        folder.lock().map(|()| folder)
    }

    /// The end of this process, as the end of a lease. The file has to stay open until then. The lock on it passes to a
    /// program that this process becomes, and to no child.
    pub fn this_process(&self, system: &System) -> Result<(End, File), StateError> {
        let (pid, ticks) = system.own_process();
        let lock = || {
            self.state.make_folder()?;
            let file = lines::open_or_create(&self.lock_file((pid, ticks)))?;
            fcntl_lock(&file, FlockOperation::LockExclusive)?;
            fcntl_setfd(&file, FdFlags::empty())?;
            Ok((End::With((pid, ticks)), file))
        };
        lock().map_err(|error| self.failure(error))
    }

    fn lives(&self, system: &System, process: (u32, u64)) -> io::Result<bool> {
        // A program may close the locked file, as `sudo` does. And to open it from its own process would unlock it.
        let by_pid =
            os::process(system, process.0).map(|it| it.is_some_and(|it| it.ticks == process.1));
        if by_pid == Ok(true) {
            return Ok(true);
        }
        if let Some(file) = if_there(lines::open(&self.lock_file(process)))? {
            match fcntl_lock(&file, FlockOperation::NonBlockingLockShared) {
                Err(Errno::AGAIN | Errno::ACCESS) => return Ok(true),
                other => other?,
            }
        }
        by_pid.map_err(|cause| io::Error::other(cause.to_string()))
    }

    /// Takes or renews a lease. `system` is seldom called.
    pub fn take(
        &self,
        word: Text,
        paths: Vec<Text>,
        holder: Option<String>,
        end: End,
        system: impl FnOnce() -> System,
    ) -> Result<Stored, StateError> {
        let (process, end) = match end {
            End::After(span) => (None, Some(Deadline::after(span))),
            End::With(process) => (Some(process), None),
        };
        let stored = Stored {
            policy: self.policy.clone(),
            word,
            paths,
            holder,
            written: os::now(),
            process,
            end,
        };
        let write = || {
            let _lock = self.lock()?;
            // The lease stands even if the file stays long.
            if self.append(std::slice::from_ref(&stored))? {
                let _ = self.compact(&system());
            }
            Ok(stored)
        };
        write().map_err(|error| self.failure(error))
    }

    /// Has a lease end after `span` from now, unless its holder has renewed or released it since.
    pub fn prolong(&self, lease: &mut Stored, span: Duration) -> Result<(), StateError> {
        let mut write = || {
            let (_lock, mut follower) = (self.lock()?, self.follow());
            follower.read_on(|_, _| ())?;
            if follower
                .all
                .get(&lease.key())
                .is_none_or(|(latest, _)| latest.written == lease.written)
            {
                (lease.written, lease.end) = (os::now(), Some(Deadline::after(span)));
                self.append(std::slice::from_ref(lease))?;
            }
            Ok(())
        };
        write().map_err(|error| self.failure(error))
    }

    /// Returns whether the file is due to be written anew.
    fn append(&self, leases: &[Stored]) -> io::Result<bool> {
        let attempt = || {
            let file = lines::open_or_create(&self.path())?;
            let length = lines::drop_torn_end(&file)?;
            lines::append(&file, leases.iter().cloned().map(Line::Lease))?;
            if length == 0 {
                self.state.tend_reserve();
            }
            Ok(length > SMALL && length > 2 * kept(&file))
        };
        // A live owner has to be able to renew just when the disk is full.
        attempt().or_else(|_: io::Error| {
            self.state.tend_reserve();
            attempt()
        })
    }

    fn compact(&self, system: &System) -> io::Result<()> {
        let mut follower = self.follow();
        follower.read_on(|_, _| ())?;
        let ended = follower.ended_processes(system)?;
        let lately = os::now().minus(LATELY);
        let is_needed = |(it, lease): &(Stored, Arc<Lease>)| {
            it.written > lately
                || (lease.holds_at(lately) && it.process.is_none_or(|it| !ended.contains(&it)))
        };
        let all: Vec<Stored> = follower
            .all
            .into_values()
            .filter(is_needed)
            .map(|(stored, _)| stored)
            .collect();
        let first = Line::Kept(serde_json::to_vec(&all)?.len() as u64);
        lines::replace(
            &self.path(),
            [first].into_iter().chain(all.into_iter().map(Line::Lease)),
            true,
        )?;
        ended.into_iter().try_for_each(|process| {
            if_there(std::fs::remove_file(self.lock_file(process))).map(drop)
        })
    }

    /// All that have not ended.
    pub fn read(&self, system: &System) -> Result<Vec<Arc<Lease>>, StateError> {
        self.follow()
            .holding(system)
            .map_err(|error| self.failure(error))
    }

    pub fn follow(&self) -> Follower {
        Follower {
            store: self.clone(),
            file: None,
            all: IndexMap::default(),
        }
    }

    /// For an apply, before it takes its readings.
    pub fn watch(&self, system: &System) -> Watch {
        let mut follower = self.follow();
        match follower.holding(system) {
            Ok(holding) => {
                let seen = follower
                    .all
                    .values()
                    .map(|(it, _)| (it.key(), it.written))
                    .collect();
                Watch {
                    follower,
                    leases: holding.iter().collect(),
                    news: Vec::new(),
                    seen,
                }
            }
            // The first look at it reads all the lines again.
            Err(_) => Watch {
                follower: self.follow(),
                leases: Leases::default(),
                news: Vec::new(),
                seen: HashSet::default(),
            },
        }
    }
}

/// How long the file was when it was last written anew.
fn kept(file: &File) -> u64 {
    let mut start = [0; 32];
    let _ = file.read_at(&mut start, 0);
    match serde_json::Deserializer::from_slice(&start)
        .into_iter()
        .next()
    {
        Some(Ok(Line::Kept(length))) => length,
        _ => 0,
    }
}

/// Keeps up with the file, at the cost of what is new in it.
pub struct Follower {
    store: Store,
    /// With how much of it has been read.
    file: Option<(File, u64)>,
    all: IndexMap<Key, (Stored, Arc<Lease>)>,
}

impl Follower {
    /// `hear` gets each line.
    fn read_on(&mut self, mut hear: impl FnMut(&Stored, &Arc<Lease>)) -> io::Result<()> {
        self.store.state.check_reach()?;
        let path = self.store.path();
        let is_current = self
            .file
            .as_ref()
            .map_or(Ok(false), |(file, _)| lines::is_at(file, &path))?;
        self.read_rest(&mut hear)?;
        if !is_current {
            self.file = if_there(lines::open(&path))?.map(|file| (file, 0));
            self.all.clear();
            self.read_rest(&mut hear)?;
        }
        Ok(())
    }

    fn read_rest(&mut self, hear: &mut impl FnMut(&Stored, &Arc<Lease>)) -> io::Result<()> {
        let Some((file, offset)) = &mut self.file else {
            return Ok(());
        };
        let boot =
            LazyCell::new(|| os::boot().map(|(boot, uptime)| (boot, os::now().minus(uptime))));
        for line in lines::read_from(file, offset)? {
            if let Line::Lease(stored) = line
                && !stored.paths.is_empty()
            {
                let lease = Arc::new(stored.seen_by(&self.store.policy, &boot));
                hear(&stored, &lease);
                self.all.insert(stored.key(), (stored, lease));
            }
        }
        Ok(())
    }

    fn ended_processes(&self, system: &System) -> io::Result<HashSet<(u32, u64)>> {
        let processes: HashSet<_> = self.all.values().filter_map(|(it, _)| it.process).collect();
        processes
            .into_iter()
            .filter_map(|it| {
                self.store
                    .lives(system, it)
                    .map(|lives| (!lives).then_some(it))
                    .transpose()
            })
            .collect()
    }

    fn holding(&mut self, system: &System) -> io::Result<Vec<Arc<Lease>>> {
        self.read_on(|_, _| ())?;
        let (ended, now) = (self.ended_processes(system)?, os::now());
        let holding = self.all.values().filter(|(it, lease)| {
            lease.holds_at(now) && it.process.is_none_or(|it| !ended.contains(&it))
        });
        Ok(holding.map(|(_, lease)| lease.clone()).collect())
    }

    /// Ends one holder's leases on a name, but for those that last as long as another process. Returns whether there was any.
    pub fn release(
        &mut self,
        word: &Text,
        path: &Text,
        holder: Option<&str>,
    ) -> Result<bool, StateError> {
        let mut write = || {
            let _lock = self.store.lock()?;
            self.read_on(|_, _| ())?;
            let (policy, now) = (&self.store.policy, os::now());
            let is_its_own = |it: &Stored| {
                it.holder.as_deref() == holder
                    && it.process.is_none_or(|(pid, _)| pid == std::process::id())
            };
            // An id is the same from every folder. But `out`, from two folders that each have one, is two things.
            let exists = |it: &Stored| it.paths[0].path().symlink_metadata().is_ok();
            let has_slash = word.contains(&b'/');
            let is_a_path = word.starts_with(b"./")
                || word.starts_with(b"../")
                || (has_slash && self.all.values().any(|(it, _)| it.paths[0] == *path));
            let is_it = |it: &Stored| {
                if it.paths[0] == *path {
                    it.policy == *policy || exists(it)
                } else {
                    !is_a_path && it.word == *word && it.policy == *policy && !exists(it)
                }
            };
            let ending = self
                .all
                .values()
                .filter(|(it, lease)| is_it(it) && is_its_own(it) && lease.holds_at(now));
            let ended: Vec<Stored> = ending
                .map(|(it, _)| Stored {
                    written: now,
                    end: Some(Deadline::after(Duration::ZERO)),
                    ..it.clone()
                })
                .collect();
            Ok(!ended.is_empty() && self.store.append(&ended).map(|_| true)?)
        };
        write().map_err(|error| self.store.failure(error))
    }
}

/// Every lease that has held at any time since an apply began to look.
///
/// One that has ended meanwhile still counts. Its holder may have revived the thing under it, after the apply's look.
pub struct Watch {
    follower: Follower,
    leases: Leases,
    /// Those that have come since [`Self::news`] was called.
    news: Vec<Arc<Lease>>,
    /// The lines that have been taken in. A file that is written anew has them again.
    seen: HashSet<(Key, Time)>,
}

impl Watch {
    pub fn leases(&mut self) -> Result<&Leases, StateError> {
        let Self {
            follower,
            leases,
            news,
            seen,
        } = self;
        let read = follower.read_on(|stored, lease| {
            if seen.insert((stored.key(), stored.written)) {
                leases.add(lease);
                news.push(lease.clone());
            }
        });
        read.map(|()| &*leases)
            .map_err(|error| follower.store.failure(error))
    }

    /// The leases that have been written since the last call, as far as they can be read.
    pub fn news(&mut self) -> Leases {
        let _ = self.leases();
        std::mem::take(&mut self.news).iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_moves_the_end_of_a_lease_along_until_the_machine_boots_again() {
        let hour = Duration::from_secs(3600);
        let booted = Time::from_seconds(1_800_000_000, 0);
        let end = Deadline {
            at: booted.plus(2 * hour),
            uptime: Some(("a".into(), 2 * hour)),
        };
        let time = |boot: &str, booted| end.time(&Some((boot.into(), booted)));
        assert_eq!(time("a", booted), booted.plus(2 * hour));
        assert_eq!(time("a", booted.plus(5 * hour)), booted.plus(7 * hour));
        assert_eq!(time("b", booted.plus(5 * hour)), booted.plus(2 * hour));
    }
}
