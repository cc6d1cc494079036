//! Notices another program's `touch` or `mv` in a folder that lapse is changing. Its times cannot
//! tell, since lapse moves them too.
//!
//! It learns of that from a watch. Where it cannot get one, the folder keeps its new mtime.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, MutexGuard, OnceLock};

use crate::model::{HashMap, Text};
use crate::os::arrivals::{Arrivals, News, Watch};
use crate::providers::files::readings::{ASIDE_PREFIX, LEFTOVER_PREFIX, TEMPORARY_PREFIX, TRASH};

#[derive(Default)]
pub struct OthersChanges {
    arrivals: OnceLock<Option<Arrivals>>,
    folders: Mutex<Folders>,
}

#[derive(Default)]
struct Folders {
    changing: HashMap<Watch, Changing>,
    idle: VecDeque<Watch>,
}

#[derive(Default)]
struct Changing {
    expected: Vec<Text>,
    has_stranger: bool,
}

impl Changing {
    fn note_arrival(&mut self, name: &Text) {
        let own = [ASIDE_PREFIX, LEFTOVER_PREFIX, TEMPORARY_PREFIX, TRASH];
        match self.expected.iter().position(|expected| expected == name) {
            Some(place) => drop(self.expected.swap_remove(place)),
            None => self.has_stranger |= !own.iter().any(|own| name.starts_with(own.as_bytes())),
        }
    }
}

impl OthersChanges {
    #[expect(
        clippy::disallowed_methods,
        reason = "with no watch, a folder only looks younger"
    )]
    fn arrivals(&self) -> Option<&Arrivals> {
        self.arrivals.get_or_init(|| Arrivals::new().ok()).as_ref()
    }

    /// The folders, with all the news taken in.
    fn folders(&self) -> MutexGuard<'_, Folders> {
        let mut folders = self.folders.lock().expect("no holder panics");
        let changing = &mut folders.changing;
        for news in self.arrivals().map(Arrivals::news).unwrap_or_default() {
            match news {
                News::Arrived(watch, name) => {
                    changing
                        .entry(watch)
                        .and_modify(|folder| folder.note_arrival(&name));
                }
                News::Touched(watch) => {
                    changing
                        .entry(watch)
                        .and_modify(|folder| folder.has_stranger = true);
                }
                News::Lost => changing
                    .values_mut()
                    .for_each(|folder| folder.has_stranger = true),
            }
        }
        folders
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "with no watch, a folder only looks younger"
    )]
    pub fn watch(&self, folder: &OwnedFd) -> Option<Watch> {
        let watch = self.arrivals()?.watch(folder).ok()?;
        let mut folders = self.folders();
        folders.idle.retain(|idle| *idle != watch);
        folders.changing.insert(watch, Changing::default());
        Some(watch)
    }

    pub fn expect(&self, watch: Watch, name: &[u8]) {
        self.folders()
            .changing
            .entry(watch)
            .or_default()
            .expected
            .push(name.into());
    }

    pub fn have_come(&self, watch: Watch, folder: &OwnedFd) -> bool {
        if let Some(arrivals) = self.arrivals() {
            arrivals.catch_up(watch, folder);
        }
        self.folders()
            .changing
            .get(&watch)
            .is_none_or(|folder| folder.has_stranger)
    }

    pub fn stop(&self, watch: Watch) {
        let mut folders = self.folders.lock().expect("no holder panics");
        folders.changing.remove(&watch);
        folders.idle.push_back(watch);
        if folders.idle.len() > Arrivals::MOST_IDLE
            && let Some((oldest, arrivals)) = folders.idle.pop_front().zip(self.arrivals())
        {
            arrivals.unwatch(oldest);
        }
    }
}
