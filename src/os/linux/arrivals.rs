//! What arrives in some folders, from Linux's inotify.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::os::arrivals::News;

pub struct Arrivals(OwnedFd);

/// One folder that is watched. Watching it again gives the same value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Watch(i32);

impl Arrivals {
    /// How many folders are worth watching on after a change. A new watch makes the kernel visit
    /// every entry of its folder.
    pub const MOST_IDLE: usize = 64;

    pub fn new() -> io::Result<Self> {
        Ok(Self(inotify::init(
            CreateFlags::CLOEXEC | CreateFlags::NONBLOCK,
        )?))
    }

    pub fn watch(&self, folder: &OwnedFd) -> io::Result<Watch> {
        let path = format!("/proc/self/fd/{}", folder.as_raw_fd());
        let events = WatchFlags::CREATE | WatchFlags::MOVED_TO | WatchFlags::ATTRIB;
        Ok(Watch(inotify::add_watch(&self.0, path, events)?))
    }

    pub fn unwatch(&self, watch: Watch) {
        // The watch has already ended if its folder was deleted.
        let _ = inotify::remove_watch(&self.0, watch.0);
    }

    /// Makes sure that the next news has all about this folder. With inotify, it always has.
    pub fn catch_up(&self, _: Watch, _folder: &OwnedFd) {}

    /// All since the last call.
    pub fn news(&self) -> Vec<News> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(&self.0, &mut buffer);
        let mut news = Vec::new();
        loop {
            let event = match reader.next() {
                Ok(event) => event,
                Err(Errno::AGAIN) => return news,
                Err(_) => return vec![News::Lost],
            };
            let watch = Watch(event.wd());
            let is_attribute = event.events().contains(ReadFlags::ATTRIB);
            match event.file_name() {
                _ if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => news.push(News::Lost),
                None if is_attribute => news.push(News::Touched(watch)),
                Some(name) if !is_attribute => {
                    news.push(News::Arrived(watch, name.to_bytes().into()))
                }
                None | Some(_) => {}
            }
        }
    }
}
