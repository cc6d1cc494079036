//! What a snapshot tells of a `protect` or an `exclude` that it was not taken with.

use super::pins::Pins;
use super::readings::{Answer, Keep, Matches, Pin, Question, Search, Tree, ask};
use crate::model::{Case, Doubt, Glob, HashMap, Reading, Text, below, folders_above};
use crate::policy::PathSet;
use crate::providers::Inventory;
use crate::providers::files::readings::Filling;

#[derive(Default)]
struct Known<'a> {
    reals: HashMap<&'a [u8], &'a Text>,
    scans: Vec<(&'a Search, &'a Matches)>,
    hollows: Vec<(&'a [crate::providers::files::readings::Entry], &'a str)>,
    trees: HashMap<&'a Text, Vec<(&'a Keep, &'a Tree)>>,
}

pub fn infer(snapshot: &Inventory, questions: &[&Question]) -> Vec<Option<Answer>> {
    let mut known = Known::default();
    for pair in super::known(snapshot) {
        match pair {
            (Question::Real(asked), Answer::Real(real)) => {
                known.reals.extend([(&asked.path[..], real)])
            }
            (Question::Scan(asked), Answer::Scan(matches)) => {
                known.scans.push((&asked.search, matches))
            }
            (Question::Stores(asked), Answer::Stores(matches)) => {
                known.scans.push((&asked.search, matches))
            }
            (Question::Hollows(asked), Answer::Hollows(signs)) => {
                if let Some(Reading::Known(matches)) = snapshot.get(ask::Scan {
                    search: asked.search.clone(),
                }) {
                    known.hollows.push((&matches.entries, signs));
                }
            }
            (Question::Tree(asked), Answer::Tree(tree)) if !tree.cut_short => {
                known
                    .trees
                    .entry(&asked.path)
                    .or_default()
                    .push((&asked.keep, tree));
            }
            _ => {}
        }
    }
    let answer = |question: &&Question| match question {
        Question::Real(asked) => Some(Answer::Real(known.real(&asked.path))),
        // Only a snapshot of version 1, which is of Linux, lacks this for a folder that it has searched.
        Question::Case(_) => Some(Answer::Case(Case::Matters)),
        Question::Scan(asked) => known.scan(&asked.search).map(Answer::Scan),
        // A snapshot of version 1 has searched for stores as for any file.
        Question::Stores(asked) => known.scan(&asked.search).map(Answer::Stores),
        Question::Tree(asked) => known.tree(asked).map(Answer::Tree),
        Question::Hollow(asked) => known.hollow(&asked.path).map(Answer::Hollow),
        // Only a snapshot from before version 3 lacks these for a path that it has. It gives the plan that
        // its own lapse made.
        Question::Unpruned(_) => Some(Answer::Unpruned(Vec::new())),
        Question::HadStores(_) => Some(Answer::HadStores(false)),
        Question::Borrowers(_) => Some(Answer::Borrowers(Vec::new())),
        Question::Marker(_) => Some(Answer::Marker(None)),

        Question::Sightings(_) => Some(Answer::Sightings(Default::default())),
        Question::Outsiders(_) => Some(Answer::Outsiders(None)),
        Question::Footing(_) => Some(Answer::Footing(Default::default())),
        Question::Filling(_) => Some(Answer::Filling(Filling::Emptied)),
        _ => None,
    };
    questions.iter().map(answer).collect()
}

fn globs(keep: &Keep) -> [&[Glob]; 4] {
    [
        &keep.protect,
        &keep.protect_folders,
        &keep.protect_files,
        &keep.exclude,
    ]
}

impl Known<'_> {
    /// A name that the snapshot has not resolved is taken to be no link. If it is one, the host keeps
    /// what it leads to as well, so the review errs towards showing a deletion.
    fn real(&self, path: &Text) -> Text {
        let through = |folder| Some(self.reals.get(folder)?.join(below(path, folder)?));
        folders_above(path)
            .find_map(through)
            .unwrap_or_else(|| path.clone())
    }

    /// A snapshot from before version 3 takes nothing for hollow, as its own lapse did.
    fn hollow(&self, path: &Text) -> Option<bool> {
        let sign = self.hollows.iter().find_map(|(entries, signs)| {
            let place = entries.binary_search_by(|entry| entry.path.cmp(path));
            signs.as_bytes().get(place.into_iter().next()?)
        });
        (sign != Some(&b'?')).then_some(sign == Some(&b'1'))
    }

    fn scan(&self, search: &Search) -> Option<Matches> {
        let differs_in_exclude = |other: &Search| {
            Search {
                exclude: search.exclude.clone(),
                ..other.clone()
            } == *search
        };
        let candidates = self
            .scans
            .iter()
            .filter(|(other, _)| differs_in_exclude(other));
        let narrowed = candidates.filter_map(|(other, matches)| narrowed(search, other, matches));
        narrowed.min_by_key(|matches| {
            (
                matches.unreadable.len(),
                std::cmp::Reverse(matches.entries.len()),
            )
        })
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "`None` leaves the question unknown"
    )]
    fn tree(&self, asked: &ask::Tree) -> Option<Tree> {
        let pins = Pins::new(&asked.keep).ok()?;
        let walks = self.trees.get(&asked.path)?.iter();
        let trees = walks.map(|(keep, tree)| repinned(tree, keep, &asked.keep, &pins));
        trees.min_by_key(|tree| (tree.stuck.is_some(), tree.pinned.is_none()))
    }
}

/// The matches of `taken` that `search` has too. What only `taken` excludes was never seen.
#[expect(
    clippy::disallowed_methods,
    reason = "`None` leaves the question unknown"
)]
fn narrowed(search: &Search, taken: &Search, matches: &Matches) -> Option<Matches> {
    let exclude = PathSet::new(&search.exclude).ok()?;
    let mut matches = matches.clone();
    let Some(folder) = matches.folder.clone() else {
        return Some(matches);
    };
    std::sync::Arc::make_mut(&mut matches.entries)
        .retain(|entry| exclude.covering(&entry.path).is_none());
    matches
        .unreadable
        .retain(|(path, _)| exclude.covering(path).is_none());
    let dropped: Vec<Glob> = taken
        .exclude
        .iter()
        .filter(|glob| !search.exclude.contains(glob))
        .cloned()
        .collect();
    let dropped = PathSet::new(&dropped).ok()?;
    if let Some(glob) = dropped
        .covering(&folder)
        .cloned()
        .or(dropped.reaching_into(&folder).pop())
    {
        let cause = Doubt::Uncovered.because("the snapshot was taken with this excluded");
        matches.unreadable.push((glob.to_string().into(), cause));
    }
    Some(matches)
}

/// A walk that was made with the patterns `taken`, for those of `keep`. Its age and size stand in any
/// case. But it names only the first path that keeps the folder, and none that no pattern matched.
fn repinned(tree: &Tree, taken: &Keep, keep: &Keep, pins: &Pins) -> Tree {
    let mut tree = tree.clone();
    let has_no_new_pattern = globs(keep)
        .into_iter()
        .zip(globs(taken))
        .all(|(new, old)| new.iter().all(|glob| old.contains(glob)));
    let is_sure = match tree.pinned.take() {
        Some((path, Pin::Protected | Pin::Excluded)) => {
            // Whether it is a folder was not noted.
            let pin = pins
                .of(&path, true)
                .filter(|_| pins.of(&path, false).is_some());
            tree.pinned = pin.map(|pin| (path, pin));
            pin.is_some() || *keep == Keep::default()
        }
        other => {
            tree.pinned = other;
            tree.pinned.is_some() || has_no_new_pattern
        }
    };
    if !is_sure {
        let cause = "the snapshot cannot tell whether `protect` or `exclude` matches something in it; a pattern that starts with `./` names one place";
        tree.stuck.get_or_insert(Doubt::Uncovered.because(cause));
    }
    tree
}
