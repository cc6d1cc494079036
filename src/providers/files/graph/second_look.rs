//! A second look costs what it looks at. It does not search again, takes only its own paths from
//! the first search, and reads those anew.

use crate::providers::files::keys::PATHS;
use std::sync::Arc;

use super::pointers::Ownership;
use super::search::Candidate;
use crate::model::sources::{Gap, Reach};
use crate::model::{
    Answered, HashSet, Identity, Pending, Text, folders_above, parent_of, path_order,
};
use crate::plan::Focus;
use crate::providers::draft::Draft;
use crate::providers::files::readings::ask;

pub struct Narrowed {
    /// Sorted: what is judged, what the first plan relates to it, and the folders above those.
    wanted: Vec<Text>,
    /// Sorted: the paths to read anew.
    to_read: Arc<[Text]>,
}

impl Narrowed {
    pub fn new(focus: &Focus, owned: &[Ownership]) -> Self {
        let path_of = |identity: &Identity| identity.kind.is_path().then(|| identity.alias.clone());
        let mut to_read: Vec<Text> = focus.judged.iter().filter_map(path_of).collect();
        // They are mostly in order already, which a stable sort makes use of.
        to_read.sort();
        // What records own now may hold what is judged: a judged record may own more than it did,
        // and any record may have come to own something inside a judged folder.
        let is_in_judged = |path: &Text| {
            folders_above(path).any(|folder| {
                to_read
                    .binary_search_by(|judged| path_order(judged, folder))
                    .is_ok()
            })
        };
        let may_hold = |ownership: &Ownership| {
            let path = &ownership.located.entry.as_ref()?.path;
            (ownership.is_judged || is_in_judged(path)).then(|| path.clone())
        };
        let holders: Vec<Text> = owned.iter().filter_map(may_hold).collect();
        to_read.extend(holders);
        to_read.extend(focus.picked.iter().filter_map(path_of));
        to_read.sort();
        to_read.dedup();

        let mut wanted = to_read.clone();
        wanted.extend(focus.related.iter().filter_map(path_of));
        let folders: Vec<Text> = folders_around(wanted.iter()).map(Text::from).collect();
        wanted.extend(folders);
        wanted.sort();
        wanted.dedup();
        Self {
            wanted,
            to_read: to_read.into(),
        }
    }

    pub fn has(&self, path: &Text) -> bool {
        self.wanted.binary_search(path).is_ok()
    }

    /// The wanted ones among `sorted`.
    pub fn pick<'a, T>(
        &self,
        mut sorted: &'a [T],
        path_of: fn(&T) -> &Text,
    ) -> impl Iterator<Item = &'a T> {
        self.wanted.iter().filter_map(move |path| {
            // The wanted paths are mostly neighbours, so the next one is tried before a search.
            if sorted.first().is_some_and(|next| path_of(next) < path) {
                sorted = &sorted[sorted.partition_point(|item| path_of(item) < path)..];
            }
            let (found, rest) = sorted
                .split_first()
                .filter(|(next, _)| path_of(next) == path)?;
            sorted = rest;
            Some(found)
        })
    }

    /// Replaces each entry that is to be read anew, and drops those that have gone. `candidates` is
    /// sorted by path.
    pub fn refresh<'a>(
        &self,
        draft: &mut Draft<'a>,
        candidates: &mut Vec<Candidate<'a>>,
    ) -> Result<Vec<Gap>, Pending> {
        let mut gaps = Vec::new();
        let readings = draft
            .context
            .asker
            .ask(ask::Stat {
                paths: self.to_read.clone(),
            })
            .answered()?;
        let mut next = 0;
        candidates.retain_mut(|candidate| {
            let path = &candidate.entry.path;
            next += self.to_read[next..]
                .iter()
                .take_while(|other| *other < path)
                .count();
            if self.to_read.get(next) != Some(path) {
                return true;
            }
            match readings
                .clone()
                .need()
                .and_then(|readings| readings[next].as_ref().need())
            {
                Ok(Some(fresh)) => candidate.entry = fresh,
                Ok(None) => return false,
                Err(cause) => gaps.push(Reach::around(PATHS, path).unread(&cause)),
            }
            true
        });
        Ok(gaps)
    }
}

/// Each folder above any of `paths`, once.
pub fn folders_around<'p>(paths: impl Iterator<Item = &'p Text>) -> impl Iterator<Item = &'p [u8]> {
    let mut seen = HashSet::default();
    let mut folders = Vec::new();
    let mut previous = None;
    for path in paths {
        let parent = parent_of(path);
        if std::mem::replace(&mut previous, parent) != parent {
            folders.extend(folders_above(path).take_while(|folder| seen.insert(*folder)));
        }
    }
    folders.into_iter()
}
