//! What arrives in some folders, found by listing them again.
//!
//! A listing cannot show a name that came and went. A `touch` of the folder itself shows in its
//! atime, which lapse's changes leave alone. Another listing may move that too, and the folder then
//! stays young without need.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, MutexGuard};

use rustix::fs::Mode;

use crate::model::{FileId, HashMap, HashSet, Text, Time};
use crate::os::arrivals::News;
use crate::os::names::Names;
use crate::os::sys;

pub struct Arrivals(Mutex<Watched>);

/// One folder that is watched. Watching it again gives the same value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Watch(FileId);

#[derive(Default)]
struct Watched {
    folders: HashMap<Watch, Contents>,
    news: Vec<News>,
}

struct Contents {
    /// With their inodes, so that a file which replaces another is new too.
    names: HashSet<(Text, u64)>,
    attributes_before_listing: Attributes,
    attributes_after_listing: Attributes,
}

/// A folder's mode, owner and atime.
type Attributes = (Mode, u32, Time);

fn attributes(folder: &OwnedFd) -> io::Result<Attributes> {
    let meta = sys::meta_of(folder)?;
    Ok((meta.mode, meta.owner, meta.read))
}

impl Contents {
    fn of(folder: &OwnedFd) -> io::Result<Self> {
        let attributes_before_listing = attributes(folder)?;
        let names = Names::all(sys::open_folder(folder, c".")?)?;
        let names = names.with_inodes();
        Ok(Self {
            names: names.map(|(name, inode)| (name.into(), inode)).collect(),
            attributes_before_listing,
            attributes_after_listing: attributes(folder)?,
        })
    }
}

impl Arrivals {
    /// How many folders are worth watching on after a change. A listing does not stay current.
    pub const MOST_IDLE: usize = 0;

    pub fn new() -> io::Result<Self> {
        Ok(Self(Mutex::default()))
    }

    fn watched(&self) -> MutexGuard<'_, Watched> {
        self.0.lock().expect("no holder panics")
    }

    pub fn watch(&self, folder: &OwnedFd) -> io::Result<Watch> {
        let watch = Watch(sys::meta_of(folder)?.id);
        let contents = Contents::of(folder)?;
        self.watched().folders.insert(watch, contents);
        Ok(watch)
    }

    pub fn unwatch(&self, watch: Watch) {
        self.watched().folders.remove(&watch);
    }

    /// Makes sure that the next news has all about this folder.
    pub fn catch_up(&self, watch: Watch, folder: &OwnedFd) {
        let now = Contents::of(folder);
        let Watched { folders, news } = &mut *self.watched();
        let (Ok(now), Some(before)) = (now, folders.get_mut(&watch)) else {
            return news.push(News::Lost);
        };
        let arrived = now.names.difference(&before.names);
        news.extend(arrived.map(|(name, _)| News::Arrived(watch, name.clone())));
        if now.attributes_before_listing != before.attributes_after_listing {
            news.push(News::Touched(watch));
        }
        *before = now;
    }

    /// All since the last call.
    pub fn news(&self) -> Vec<News> {
        std::mem::take(&mut self.watched().news)
    }
}
