//! Answers the family's questions. Whatever touches a path goes through `os::shares`.

use super::above::Cursor;
use rayon::iter::IntoParallelIterator;
use std::cell::LazyCell;
use std::io;
use std::sync::Arc;

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::touched::Touched;
use super::tree::Walk;
use super::{find, host, log_start, look, scan, trash, tree, unfinished};
use crate::kinds::files::io::footing::Ground;
use crate::kinds::files::io::hollow;
use crate::kinds::files::readings::{
    Answer, Entry, Matches, Question, Search, TimeField, Times, Trash, Tree, ask,
};
use crate::kinds::inventory::Inventory;
use crate::kinds::local::Local;
use crate::model::{Doubt, HashSet, Reading, Text, Time, Unknown, parent_of};
use crate::os::{self, shares};
use crate::policy::Pattern;

pub fn answer(
    local: &Local,
    inventory: &Inventory,
    questions: &[&Question],
) -> Vec<Result<Answer, Unknown>> {
    let ground = Ground::new(&local.state);
    let mut answers: Vec<_> = questions
        .par_iter()
        .map(|question| answer_one(local, &ground, question))
        .collect();
    for (place, answer) in look_above(&local.touched, questions) {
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
fn look_above(
    touched: &Arc<Touched>,
    questions: &[&Question],
) -> Vec<(usize, Result<Answer, Unknown>)> {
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
    let mounts = asked.chunk_by(|a, b| shares::point_of(&a.0) == shares::point_of(&b.0));
    let pieces: Vec<_> = mounts.flat_map(|on_one| on_one.chunks(PIECE)).collect();
    let of_piece = |piece: &[(Text, usize, bool)]| {
        let (own, touched) = (piece.to_vec(), touched.clone());
        let look = move || {
            let mut cursor = Cursor::default();
            let one = |(folder, place, is_for_marker): (Text, usize, bool)| match is_for_marker {
                true => (place, cursor.marker(&folder).map(Answer::Marker)),
                false => (place, cursor.above(&folder, &touched).map(Answer::Above)),
            };
            own.into_iter().map(one).collect::<Vec<_>>()
        };
        match shares::on(&piece[0].0, look) {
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
    pieces.into_par_iter().flat_map_iter(of_piece).collect()
}

/// `None` for the questions that are answered together.
#[deny(clippy::wildcard_enum_match_arm)]
fn answer_one(
    local: &Local,
    ground: &Ground,
    question: &Question,
) -> Option<Result<Answer, Unknown>> {
    let touched = &local.touched;
    Some(match question {
        Question::Tree(_) | Question::Above(_) | Question::Marker(_) => return None,
        Question::Unpruned(_) => local
            .state
            .unpruned()
            .map(Answer::Unpruned)
            .map_err(Unknown::from),
        Question::Hollow(asked) => {
            at(&asked.path, touched, |path, _| hollow::is_hollow(path)).map(Answer::Hollow)
        }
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
        Question::Processes(_) => os::processes().map(Answer::Processes),
        Question::Watches(_) => os::watches().map(Answer::Watches),
        Question::Real(asked) => look::real(&asked.path).map(Answer::Real),
        Question::Case(asked) => at(&asked.folder, touched, |folder, _| {
            Ok(os::case::below(folder))
        })
        .map(Answer::Case),
        Question::Scan(asked) => search(asked.search.clone(), touched).map(Answer::Scan),
        Question::Stores(asked) => search(asked.search.clone(), touched).map(Answer::Stores),
        Question::Stat(asked) => Ok(Answer::Stat(
            stat_all(&asked.paths, touched)
                .into_iter()
                .map(Reading::from)
                .collect(),
        )),
        Question::Activity(asked) => activity(asked, touched).map(Answer::Activity),
        Question::Newer(asked) => newer(asked, touched).map(Answer::Newer),
        Question::GitRoot(asked) => {
            at(&asked.path, touched, |path, _| look::git_root(path)).map(Answer::GitRoot)
        }
        Question::Trashes(_) => local
            .state
            .trashes()
            .map(Answer::Trashes)
            .map_err(Unknown::from),

        Question::Listing(asked) => at(&asked.folder, touched, look::listing).map(Answer::Listing),
        Question::Owned(asked) => {
            look::owned(&asked.within, &asked.path, touched).map(Answer::Owned)
        }
        Question::Trash(asked) => trash_of(&asked.folder, touched).map(Answer::Trash),
        Question::Space(asked) => os::disk::space_for(&asked.path).map(Answer::Space),
        Question::MountPoint(asked) => os::disk::mount_point(&asked.path).map(Answer::MountPoint),
        Question::Surplus(asked) => {
            let ask::Surplus { path, keep } = asked.clone();
            let read = move || log_start::surplus(&path, keep);
            reading(&asked.path, shares::on(&asked.path, read)).map(Answer::Surplus)
        }
        Question::Trimmed(_) => local
            .state
            .trimmed()
            .map(Answer::Trimmed)
            .map_err(Unknown::from),
        Question::Find(asked) => find::found(&asked.place).map(Answer::Find),
        Question::Restored(_) => local
            .state
            .restored()
            .map(Answer::Restored)
            .map_err(Unknown::from),
        Question::Unfinished(_) => {
            unfinished::unfinished(&local.state, touched).map(Answer::Unfinished)
        }
    })
}

fn reading<T>(path: &Text, guarded: io::Result<Result<T, Unknown>>) -> Result<T, Unknown> {
    guarded.map_err(|error| Unknown::cannot_read(path, error))?
}

/// Looks at a path that has no link in it.
fn at<T: Send + 'static>(
    path: &Text,
    touched: &Arc<Touched>,
    look: fn(&Text, &Touched) -> Result<T, Unknown>,
) -> Result<T, Unknown> {
    let (own, touched) = (path.clone(), touched.clone());
    reading(path, shares::on(path, move || look(&own, &touched)))
}

/// The paths that a pattern matches.
pub fn search(search: Arc<Search>, touched: &Arc<Touched>) -> Result<Matches, Unknown> {
    let folder = search.glob.folder.clone();
    let touched = touched.clone();
    reading(
        &folder,
        shares::through(&folder, move |_| Ok(scan::scan(&search, &touched))),
    )
}

/// What is in the trash of a fixed folder.
pub fn trash_of(folder: &Text, touched: &Arc<Touched>) -> Result<Trash, Unknown> {
    at(folder, touched, trash::trash)
}

fn stat_all(paths: &[Text], touched: &Arc<Touched>) -> Vec<Result<Option<Entry>, Unknown>> {
    if shares::points().is_empty() {
        return look::stat_all(paths, touched);
    }
    let is_same_mount = |a: &Text, b: &Text| shares::point_of(a) == shares::point_of(b);
    let of_one_mount = |paths: &[Text]| {
        let (own, touched) = (paths.to_vec(), touched.clone());
        shares::on(&paths[0], move || look::stat_all(&own, &touched)).unwrap_or_else(|error| {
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
pub fn walk_one(path: &Text, until: Option<(TimeField, Time)>, touched: &Arc<Touched>) -> Tree {
    let walk = Walk {
        until,
        ..Walk::of(path.clone())
    };
    tree::walk(vec![walk], HashSet::default(), touched).remove(0)
}

/// Walks what a path leads to, which is returned too. `None` if it is missing.
fn walk_for_activity(
    path: &Text,
    until: Option<(TimeField, Time)>,
    ignore: &[Text],
    touched: &Arc<Touched>,
) -> Result<Option<(Text, Tree)>, Unknown> {
    let root = shares::through(path, |path| Ok(tree::activity_root(path)));
    let Some(root) = reading(path, root)? else {
        return Ok(None);
    };
    let pattern =
        |name: &Text| Pattern::new(&name.to_string()).map_err(|why| Doubt::Invalid.because(why));
    let walk = Walk {
        until,
        ignore: ignore.iter().map(pattern).collect::<Result<_, Unknown>>()?,
        ..Walk::of(root.clone())
    };
    match tree::walk(vec![walk], HashSet::default(), touched).remove(0) {
        Tree {
            unreadable: Some(cause),
            cut_short: false,
            ..
        } => Err(cause),
        tree => Ok(Some((root, tree))),
    }
}

fn activity(asked: &ask::Activity, touched: &Arc<Touched>) -> Result<Option<Times>, Unknown> {
    let walked = walk_for_activity(&asked.path, asked.until, &asked.ignore, touched)?;
    Ok(walked.map(|(_, tree)| tree.times))
}

fn newer(asked: &ask::Newer, touched: &Arc<Touched>) -> Result<Option<Text>, Unknown> {
    let walked = walk_for_activity(&asked.path, Some(asked.than), &asked.ignore, touched)?;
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
            path: path.clone(),
            keep: keep.clone(),
            until: *until,
            likely_young: until.and_then(|_| young.get(path).cloned()),
            ignore: Vec::new(),
        })
    };
    let walks: Vec<Walk> = questions.iter().filter_map(walk).collect();
    if walks.is_empty() {
        return Vec::new();
    }
    // Without this note, a file of lapse's own only makes its folder young.
    local
        .touched
        .recall_made(|| local.state.made().into_iter().flatten().collect());
    let users = match inventory.get(ask::Processes {}) {
        Some(Reading::Known(processes)) => processes.users.iter(),
        // The process table reaches every path, so they are all unknown.
        Some(Reading::Unknown(_)) | None => [].iter(),
    };
    let open = users
        .flat_map(|user| &user.uses)
        .filter_map(|used| used.id)
        .collect();
    tree::walk(walks, open, &local.touched)
}
