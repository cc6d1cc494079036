//! Keeps a mount that hangs from hanging lapse.
//!
//! A *share* is a mount that waits for a server or a daemon, such as NFS or FUSE. A system call on
//! one cannot be given a time limit, or be interrupted. So each share has threads of its own, which
//! do all the work on it while the caller waits. Once they have made no progress for the timeout,
//! the share is given up: the threads are left behind, and all further work on it fails at once.
//! Work on any other filesystem stays on the caller's thread.
//!
//! A thread that is stuck in FUSE can keep even a killed process from ending. So the first request
//! to each share comes from a child process, which is easier to leave behind.

use crate::os::System;
use std::cell::OnceCell;
use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::links::{Way, link_target};
use super::{Mounts, Purpose, RunError};
use crate::model::{Text, at_or_below};
use crate::policy::show_duration;

/// The filesystems that wait for a server or a daemon.
const KINDS: &str = "9p afpfs afs autofs beegfs ceph cifs coda fuse fuseblk gpfs lustre macfuse nfs nfs4 \
                     osxfuse smb3 smbfs vboxsf virtiofs webdav";
const THREADS: usize = 16;
/// The deepest first.
#[derive(Default)]
pub struct Shares(OnceLock<Vec<Arc<Share>>>);

thread_local! {
    /// On a share's own threads, its progress. It is set as each starts, and on no other thread.

    static PROGRESS: OnceCell<Arc<Progress>> = const { OnceCell::new() };
}

#[derive(Default)]
struct Progress {
    steps: AtomicU64,
    /// How many of the threads are busy with something other than the share.
    away: AtomicU64,
}

struct Share {
    point: Text,
    timeout: Duration,
    /// `None` if the share is hung from the start, or the system gives no threads.
    threads: OnceLock<Option<ThreadPool>>,
    progress: Arc<Progress>,
    is_hung: AtomicBool,
}

/// Whether a mount of this type is a share. `fuse.sshfs` is a `fuse`.
pub(super) fn is_kind_of_share(kind: &[u8]) -> bool {
    let family = kind.split(|&byte| byte == b'.').next();
    KINDS
        .split(' ')
        .any(|known| Some(known.as_bytes()) == family)
}

/// Finds the shares. It contacts none.
pub(super) fn discover(system: &System, timeout: Duration) {
    // Without the mounts, the processes cannot be read either, and every path is unknown.
    let Ok(mounts) = Mounts::read(system) else {
        return;
    };
    // If `/` hangs, lapse does not get this far.
    let found = mounts.share_points().filter(|point| &point[..] != b"/");
    let mut shares: Vec<_> = found
        .map(|point| {
            Arc::new(Share {
                point: point.clone(),
                timeout,
                threads: OnceLock::new(),
                progress: Arc::default(),
                is_hung: AtomicBool::new(false),
            })
        })
        .collect();
    shares.sort_by_key(|share| std::cmp::Reverse(share.point.len()));
    system.shares.0.get_or_init(|| shares);
}

fn all(system: &System) -> &[Arc<Share>] {
    system.shares.0.get().map_or(&[], Vec::as_slice)
}

/// Says that long work is still getting answers.
#[inline]
pub fn note_progress() {
    PROGRESS.with(|progress| progress.get().map(|it| it.steps.fetch_add(1, Relaxed)));
}

/// Does work whose time is not to be held against the share that this thread may be working for.
pub fn away<T>(work: impl FnOnce() -> T) -> T {
    PROGRESS.with(|progress| progress.get().map(|it| it.away.fetch_add(1, Relaxed)));
    let result = work();
    note_progress();
    PROGRESS.with(|progress| progress.get().map(|it| it.away.fetch_sub(1, Relaxed)));
    result
}

pub fn is_on_a_shares_thread() -> bool {
    PROGRESS.with(|progress| progress.get().is_some())
}

fn share_of<'s>(system: &'s System, path: &[u8]) -> Option<&'s Arc<Share>> {
    all(system)
        .iter()
        .find(|share| at_or_below(path, &share.point))
}

/// The mount point of the share that `path`, which has no link in it, is on.
pub fn point_of(system: &System, path: &[u8]) -> Option<Text> {
    share_of(system, path).map(|share| share.point.clone())
}

/// Whether an absolute path leads to a share. It contacts none.
pub fn leads_to_one(system: &System, path: &[u8]) -> bool {
    way_within(system, path, None).is_err_and(|error| error.kind() == ErrorKind::TimedOut)
}

/// It contacts no share but `allowed`, and times out at once at any other.
fn way_within(system: &System, path: &[u8], allowed: Option<&Text>) -> io::Result<Way> {
    Way::of(path, |next| match share_of(system, next) {
        Some(share) if Some(&share.point) != allowed => Err(ErrorKind::TimedOut.into()),
        Some(_) | None => link_target(next),
    })
}

/// Each share's mount point.
pub fn points(system: &System) -> Vec<Text> {
    all(system)
        .iter()
        .map(|share| share.point.clone())
        .collect()
}

/// Does work that stays on the mount of `path`, which has no link in it.
pub fn on<T: Send + 'static>(
    system: &System,
    path: &[u8],
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<T> {
    match share_of(system, path) {
        Some(share) if share.is_this_threads() => Ok(work()),
        Some(share) => away(|| share.run(system, work)),
        None => Ok(work()),
    }
}

/// Calls `work` with `path`, which may lead to a share through links.
pub fn through<T: Send + 'static>(
    system: &System,
    path: &Text,
    work: impl FnOnce(&Text) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    if all(system).is_empty() {
        return work(path);
    }
    let end = way_of(system, path)?.end;
    let path = path.clone();
    on(system, &end, move || work(&path))?
}

/// Each link that an absolute path passes, and where it ends, as their volumes spell them.
pub fn stored_way_of(system: &System, path: &[u8]) -> io::Result<Vec<Text>> {
    let stored = |step: Text| on(system, &step.clone(), move || super::stored_path(step));
    way_of(system, path)?.into_paths().map(stored).collect()
}

/// As [`stored_way_of`], but it times out at once at any share but `allowed`.
pub fn stored_way_within(
    system: &System,
    path: &[u8],
    allowed: Option<&Text>,
) -> io::Result<Vec<Text>> {
    Ok(way_within(system, path, allowed)?
        .into_paths()
        .map(super::stored_path)
        .collect())
}

pub fn way_of(system: &System, path: &[u8]) -> io::Result<Way> {
    Way::of(path, |next| {
        let link = next.clone();
        on(system, next, move || link_target(&link))?
    })
}

impl Share {
    fn is_this_threads(&self) -> bool {
        PROGRESS.with(|own| {
            own.get()
                .is_some_and(|own| Arc::ptr_eq(own, &self.progress))
        })
    }

    fn run<T: Send + 'static>(
        &self,
        system: &System,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let threads = self.threads.get_or_init(|| self.start(system));
        self.check(system)?;
        let Some(threads) = threads else {
            return Ok(work());
        };
        let (done, result) = channel();
        threads.spawn(move || {
            // The caller may have given up.
            let _ = done.send(work());
            note_progress();
        });
        let mut steps = self.progress.steps.load(Relaxed);
        let mut last_progress = Instant::now();
        loop {
            match result.recv_timeout(crate::os::TICK) {
                Ok(result) => return Ok(result),
                Err(RecvTimeoutError::Disconnected) => unreachable!("a panic there ends lapse"),
                Err(RecvTimeoutError::Timeout) => {}
            }
            let now = self.progress.steps.load(Relaxed);
            if std::mem::replace(&mut steps, now) != now || self.progress.away.load(Relaxed) > 0 {
                last_progress = Instant::now();
            }
            if last_progress.elapsed() >= self.patience(system) {
                self.is_hung.store(true, Relaxed);
            }
            self.check(system)?;
        }
    }

    fn patience(&self, system: &System) -> Duration {
        if system.is_cancelled() {
            self.timeout.min(Duration::from_secs(1))
        } else {
            self.timeout
        }
    }

    fn check(&self, system: &System) -> io::Result<()> {
        if !self.is_hung.load(Relaxed) {
            return Ok(());
        }
        let waited = show_duration(self.patience(system));
        let message = format!("the mount {} gave no answer for {waited}", self.point);
        Err(io::Error::new(ErrorKind::TimedOut, message))
    }

    fn start(&self, system: &System) -> Option<ThreadPool> {
        let [program, option] = super::backend::ASKS_A_FILESYSTEM;
        // Any reply will do, even a refusal. Where the program is missing, the threads ask first.
        let mut child = super::command::of_the_system(system, program);
        child.arg(option).arg(self.point.path());
        if let Err(RunError::TimedOut(_) | RunError::Interrupted) =
            super::run(system, child, self.timeout, Purpose::Probe)
        {
            self.is_hung.store(true, Relaxed);
            return None;
        }
        let progress = self.progress.clone();
        ThreadPoolBuilder::new()
            .num_threads(THREADS)
            .stack_size(16 << 20)
            .start_handler(move |_| PROGRESS.with(|own| drop(own.set(progress.clone()))))
            .build()
            .ok()
    }
}
