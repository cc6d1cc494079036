//! Answers the provider's questions. Whatever touches a path goes through `os::shares`.

use super::above::Cursor;
use rayon::iter::IntoParallelIterator;
use std::cell::LazyCell;
use std::io;
use std::sync::Arc;

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::tree::Walk;
use super::{borrowers, find, host, log_start, look, recognise, scan, trash, tree, unfinished};
use crate::model::{Doubt, HashSet, Reading, Text, Time, Unknown, parent_of};
use crate::os::{self, shares};
use crate::policy::Pattern;
use crate::providers::files::io::footing::Ground;
use crate::providers::files::io::hollow;
use crate::providers::files::readings::{
    Answer, Entry, Matches, Question, Search, TimeField, Times, Trash, Tree, ask,
};
use crate::providers::inventory::Inventory;
use crate::providers::local::Local;

pub fn answer(
    local: &Local,
    inventory: &Inventory,
    questions: &[&Question],
) -> Vec<Result<Answer, Unknown>> {
    let ground = Ground::new(local);
    let searches = questions.iter().filter_map(|it| {
        if let Question::Scan(asked) = it {
            Some(&*asked.search)
        } else {
            None
        }
    });
    let listings = Arc::new(scan::Listings::for_all(searches));
    let mut answers: Vec<_> = local.parallel(|| {
        questions
            .par_iter()
            .map(|question| answer_one(local, inventory, &ground, &listings, question))
            .collect()
    });
    for (place, answer) in look_above(local, questions) {
        answers[place] = Some(answer);
    }
    let mut trees = walk_trees(local, inventory, questions)
        .into_iter()
        .map(|tree| Ok(Answer::Tree(tree)));
    answers
        .into_iter()
        .filter_map(|answer| answer.or_else(|| trees.next()))
        .collect()
}

/// Answers the questions about the folders above resources, each with its place among `questions`. They
/// are taken in the order of their paths, so that each folder is mostly one step from the last.
fn look_above(local: &Local, questions: &[&Question]) -> Vec<(usize, Result<Answer, Unknown>)> {
    /// How many one thread takes at a time.
    const PIECE: usize = 256;
    let asked = questions
        .iter()
        .enumerate()
        .filter_map(|(place, question)| match question {
            Question::Above(ask::Above { folder }) => Some((folder.clone(), place, false)),
            Question::Marker(ask::Marker { folder }) => Some((folder.clone(), place, true)),
            _ => None,
        });
    let mut asked: Vec<(Text, usize, bool)> = asked.collect();
    asked.sort();
    let mounts =
        asked.chunk_by(|a, b| shares::point_of(local, &a.0) == shares::point_of(local, &b.0));
    let pieces: Vec<_> = mounts.flat_map(|on_one| on_one.chunks(PIECE)).collect();
    let of_piece = |piece: &[(Text, usize, bool)]| {
        let own = piece.to_vec();
        let look = move |local: &Local| {
            let mut cursor = Cursor::default();
            let one = |(folder, place, is_for_marker): (Text, usize, bool)| match is_for_marker {
                true => (place, cursor.marker(&folder).map(Answer::Marker)),
                false => (place, cursor.above(&folder, local).map(Answer::Above)),
            };
            own.into_iter().map(one).collect::<Vec<_>>()
        };
        match local.on(&piece[0].0, look) {
            Ok(answers) => answers,
            Err(error) => {
                let cause = Unknown::cannot_read(&piece[0].0, error);
                piece
                    .iter()
                    .map(|(_, place, _)| (*place, Err(cause.clone())))
                    .collect()
            }
        }
    };
    local.parallel(|| pieces.into_par_iter().flat_map_iter(of_piece).collect())
}

/// `None` for the questions that are answered together.
#[deny(clippy::wildcard_enum_match_arm)]
fn answer_one(
    local: &Local,
    inventory: &Inventory,
    ground: &Ground,
    listings: &Arc<scan::Listings>,
    question: &Question,
) -> Option<Result<Answer, Unknown>> {
    Some(match question {
        Question::Tree(_) | Question::Above(_) | Question::Marker(_) => return None,
        Question::Unpruned(_) => local
            .state
            .unpruned(local)
            .map(Answer::Unpruned)
            .map_err(Unknown::from),
        Question::Hollow(asked) => at(&asked.path, local, |path, local| {
            hollow::is_hollow(local, path)
        })
        .map(Answer::Hollow),
        Question::Hollows(asked) => hollows(local, inventory, &asked.search).map(Answer::Hollows),
        Question::Sightings(_) => local
            .state
            .sightings(local.clock.now())
            .map(Answer::Sightings)
            .map_err(Unknown::from),
        Question::Outsiders(asked) => ground.outsiders(&asked.folder).map(Answer::Outsiders),
        Question::Footing(asked) => ground.footing(&asked.folder).map(Answer::Footing),
        Question::HadStores(asked) => ground.had_stores(&asked.search).map(Answer::HadStores),
        Question::Filling(asked) => ground.filling(&asked.folder).map(Answer::Filling),
        Question::Host(_) => host::host(local).map(Answer::Host),
        Question::Processes(_) => os::processes(local).map(Answer::Processes),
        Question::Watches(_) => os::watches(local).map(Answer::Watches),
        Question::Real(asked) => look::real(local, &asked.path).map(Answer::Real),
        Question::Case(asked) => at(&asked.folder, local, |folder, local| {
            Ok(os::case::below(local, folder))
        })
        .map(Answer::Case),
        Question::Scan(asked) => {
            search_among(asked.search.clone(), local, listings.clone()).map(Answer::Scan)
        }
        Question::Recognised(asked) => {
            at(&asked.folder, local, recognise::recognise).map(Answer::Recognised)
        }
        Question::Borrowers(asked) => at(&asked.folder, local, |folder, local| {
            borrowers::borrowers(local, folder)
        })
        .map(Answer::Borrowers),
        Question::Stores(asked) => search(asked.search.clone(), local).map(Answer::Stores),
        Question::Stat(asked) => Ok(Answer::Stat(
            stat_all(&asked.paths, local)
                .into_iter()
                .map(Reading::from)
                .collect(),
        )),
        Question::Activity(asked) => activity(asked, local).map(Answer::Activity),
        Question::Newer(asked) => newer(asked, local).map(Answer::Newer),
        Question::GitRoot(asked) => {
            at(&asked.path, local, |path, _| look::git_root(path)).map(Answer::GitRoot)
        }
        Question::Trashes(_) => local
            .state
            .trashes()
            .map(Answer::Trashes)
            .map_err(Unknown::from),

        Question::Listing(asked) => at(&asked.folder, local, look::listing).map(Answer::Listing),
        Question::Owned(asked) => look::owned(&asked.within, &asked.path, local).map(Answer::Owned),
        Question::Trash(asked) => trash_of(&asked.folder, local).map(Answer::Trash),
        Question::Space(asked) => os::disk::space_for(local, &asked.path).map(Answer::Space),
        Question::MountPoint(asked) => {
            os::disk::mount_point(local, &asked.path).map(Answer::MountPoint)
        }
        Question::Surplus(asked) => {
            let ask::Surplus { path, keep } = asked.clone();
            let read = move |local: &Local| log_start::surplus(local, &path, keep);
            reading(&asked.path, local.on(&asked.path, read)).map(Answer::Surplus)
        }
        Question::Trimmed(_) => local
            .state
            .trimmed()
            .map(Answer::Trimmed)
            .map_err(Unknown::from),
        Question::Find(asked) => find::found(local, &asked.place).map(Answer::Find),
        Question::Restored(_) => local
            .state
            .restored()
            .map(Answer::Restored)
            .map_err(Unknown::from),
        Question::Unfinished(_) => {
            unfinished::unfinished(&local.state, local).map(Answer::Unfinished)
        }
    })
}

fn reading<T>(path: &Text, guarded: io::Result<Result<T, Unknown>>) -> Result<T, Unknown> {
    guarded.map_err(|error| Unknown::cannot_read(path, error))?
}

/// Looks at a path that has no link in it.
fn at<T: Send + 'static>(
    path: &Text,
    local: &Local,
    look: fn(&Text, &Local) -> Result<T, Unknown>,
) -> Result<T, Unknown> {
    let own = path.clone();
    reading(path, local.on(path, move |local| look(&own, local)))
}

fn hollows(local: &Local, inventory: &Inventory, search: &Arc<Search>) -> Result<String, Unknown> {
    let matches = inventory
        .get(ask::Scan {
            search: search.clone(),
        })
        .expect("it is asked about a search that has been made");
    let sign = |entry: &Entry| match at(&entry.path, local, |path, local| {
        hollow::is_hollow(local, path)
    }) {
        Ok(true) => '1',
        Ok(false) => '0',
        Err(_) => '?',
    };
    Ok(matches.need()?.entries.par_iter().map(sign).collect())
}

/// The paths that a pattern matches.
pub fn search(search: Arc<Search>, local: &Local) -> Result<Matches, Unknown> {
    search_among(search, local, Arc::default())
}

fn search_among(
    search: Arc<Search>,
    local: &Local,
    listings: Arc<scan::Listings>,
) -> Result<Matches, Unknown> {
    let folder = search.glob.folder.clone();
    let own = local.clone();
    reading(
        &folder,
        shares::through(local, &folder, move |_| {
            Ok(scan::scan(&search, &own, &listings))
        }),
    )
}

/// What is in the trash of a fixed folder.
pub fn trash_of(folder: &Text, local: &Local) -> Result<Trash, Unknown> {
    at(folder, local, trash::trash)
}

fn stat_all(paths: &[Text], local: &Local) -> Vec<Result<Option<Entry>, Unknown>> {
    if shares::points(local).is_empty() {
        return look::stat_all(paths, local);
    }
    let is_same_mount =
        |a: &Text, b: &Text| shares::point_of(local, a) == shares::point_of(local, b);
    let of_one_mount = |paths: &[Text]| {
        let own = paths.to_vec();
        local
            .on(&paths[0], move |local| look::stat_all(&own, local))
            .unwrap_or_else(|error| {
                let folder = Text::from(parent_of(&paths[0]).unwrap_or(b"/"));
                vec![Err(Unknown::cannot_read(folder, error)); paths.len()]
            })
    };
    paths
        .chunk_by(is_same_mount)
        .flat_map(of_one_mount)
        .collect()
}

/// Walks one folder for its times and size.
pub fn walk_one(path: &Text, until: Option<(TimeField, Time)>, local: &Local) -> Tree {
    let walk = Walk {
        until,
        ..Walk::of(path.clone())
    };
    tree::walk(vec![walk], HashSet::default(), local).remove(0)
}

/// Walks what a path leads to, which is returned too. `None` if it is missing.
fn walk_for_activity(
    path: &Text,
    until: Option<(TimeField, Time)>,
    ignore: &[Text],
    local: &Local,
) -> Result<Option<(Text, Tree)>, Unknown> {
    let root = shares::through(local, path, |path| Ok(tree::activity_root(path)));
    let Some(root) = reading(path, root)? else {
        return Ok(None);
    };
    let pattern =
        |name: &Text| Pattern::new(&name.to_string()).map_err(|why| Doubt::Invalid.because(why));
    let (folders, names): (Vec<&Text>, _) = ignore.iter().partition(|it| it.starts_with(b"/"));
    let walk = Walk {
        until,
        ignore: names
            .into_iter()
            .map(pattern)
            .collect::<Result<_, Unknown>>()?,
        ignore_folders: folders.into_iter().cloned().collect(),
        ..Walk::of(root.clone())
    };
    match tree::walk(vec![walk], HashSet::default(), local).remove(0) {
        Tree {
            unreadable: Some(cause),
            cut_short: false,
            ..
        } => Err(cause),
        tree => Ok(Some((root, tree))),
    }
}

fn activity(asked: &ask::Activity, local: &Local) -> Result<Option<Times>, Unknown> {
    let walked = walk_for_activity(&asked.path, asked.until, &asked.ignore, local)?;
    Ok(walked.map(|(_, tree)| tree.times))
}

fn newer(asked: &ask::Newer, local: &Local) -> Result<Option<Text>, Unknown> {
    let walked = walk_for_activity(&asked.path, Some(asked.than), &asked.ignore, local)?;
    let entry = |(root, tree): (Text, Tree)| {
        tree.young_entry
            .map_or(root.clone(), |entry| root.join(entry))
    };
    Ok(walked.filter(|(_, tree)| tree.cut_short).map(entry))
}

#[expect(
    clippy::disallowed_methods,
    reason = "without the hints, the walks only take longer"
)]
fn walk_trees(local: &Local, inventory: &Inventory, questions: &[&Question]) -> Vec<Tree> {
    let young = LazyCell::new(|| local.state.young_entries().unwrap_or_default());
    let walk = |question: &&Question| {
        let Question::Tree(ask::Tree { path, keep, until }) = question else {
            return None;
        };
        Some(Walk {
            keep: keep.clone(),
            until: *until,
            // The note does not say whether the entry is one whose reading counts.
            likely_young: until
                .filter(|(field, _)| *field != TimeField::Read)
                .and_then(|_| young.get(path).cloned()),
            ..Walk::of(path.clone())
        })
    };
    let walks: Vec<Walk> = questions.iter().filter_map(walk).collect();
    if walks.is_empty() {
        return Vec::new();
    }
    tree::walk(walks, open_files(local, inventory), local)
}

/// The files that processes use, for a walk to look out for.
pub fn open_files(local: &Local, inventory: &Inventory) -> HashSet<crate::model::FileId> {
    // Without this note, a file of lapse's own only makes its folder young.
    local
        .touched
        .recall_made(|| local.state.made().into_iter().flatten().collect());
    let users = match inventory.get(ask::Processes {}) {
        Some(Reading::Known(processes)) => processes.users.iter(),
        // The process table reaches every path, so they are all unknown.
        Some(Reading::Unknown(_)) | None => [].iter(),
    };
    users
        .flat_map(|user| &user.uses)
        .filter_map(|used| used.id)
        .collect()
}
