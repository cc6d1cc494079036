//! The other half of what makes a lease atomic: whoever revives a name first sees its deletion to an end. See `crate::leases`.
//!
//! | The deletion | The reviver |
//! |---|---|
//! | Is going on | Waits for it. |
//! | Was killed before it lost anything | Puts back the folders that it had set aside. |
//! | Was killed half way, or while an engine or a command may have been at work on it | Finishes it, if the rules still find the rest due. |
//! | Is stuck half way, as after a failure | Tries that too, and says so if it fails. |
//!
//! A `delete` command that has outlived a killed apply is waited for first, up to its time-out.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::time::Duration;

use super::lookup::Lookup;
use super::session::Session;
use crate::leases::{Mark, Noted, Stage, Underway, UnderwayFile};
use crate::model::{Decision, HashMap, HashSet, Keeping, Named, Plan, Reading, Text, Unknown};
use crate::plan::Name;
use crate::providers::files::io::AfterACrash;
use crate::state::{Line, StateError};
use crate::{Error, Lapse, Sweep, Term};

/// Which deletions matter to one caller.
pub struct Revival<'a> {
    pub lapse: &'a Lapse,
    pub underway: Underway,
    /// It is also told whether the mark is of this policy.
    pub covers: &'a dyn Fn(&Mark, bool) -> bool,
    /// Of those, the ones that take the caller's very thing. A folder is whole although something in it is half deleted.
    pub is_about: &'a dyn Fn(&Mark) -> bool,
}

/// What to do about a deletion that was killed half way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remains {
    Finish,
    Leave,
}

/// A deletion that is no longer going on, and has not ended.
struct Case {
    /// Which of the files has it, and under which number.
    place: (usize, u64),
    noted: Noted,
    is_own: bool,
    /// Its apply has ended, so the file is the reviver's to change.
    is_taken_over: bool,
    /// Whether each member is there. Of another policy's, only the paths can be seen.
    found: Vec<(Named, bool)>,
}

/// With the files that have been taken over for them.
type Cases = (Vec<UnderwayFile>, Vec<Case>);

impl Case {
    fn look(&mut self, lookup: &mut Lookup, paths: &mut AfterACrash) -> Result<(), Error> {
        self.found.clear();
        for member in self
            .noted
            .mark
            .members
            .iter()
            .filter(|it| it.is_path || self.is_own)
        {
            let is_there = match member.is_path {
                true => paths.is_there(&member.name),
                // No path is called "/", so this looks at no folder.
                false => lookup
                    .find(&Name {
                        text: member.name.clone(),
                        path: Some("/".into()),
                    })?
                    .map(|found| found.iter().any(|it| it.kind.word() == member.kind))
                    .need(),
            };
            self.found
                .push((member.clone(), is_there.map_err(Error::io)?));
        }
        Ok(())
    }

    fn one_that_is(&self, there: bool) -> Option<&Named> {
        self.found
            .iter()
            .find(|(_, is_there)| *is_there == there)
            .map(|(member, _)| member)
    }

    /// `None` if the family is whole, or wholly gone.
    fn what_is_left(&self) -> Option<String> {
        let (there, gone) = (self.one_that_is(true)?, self.one_that_is(false)?);
        Some(format!(
            "a deletion has taken {} {}, and left {} {}",
            gone.kind, gone.name, there.kind, there.name
        ))
    }

    fn is_unfinished(&self) -> bool {
        is_unfinished(&self.noted, |there| self.one_that_is(there).is_some())
    }
}

/// Leases that keep every apply away from families that a reviver is about to finish. An `add` has none of its own.
struct Fence<'a> {
    lapse: &'a Lapse,
    names: HashSet<Text>,
}

impl Fence<'_> {
    const HOLDER: Option<&'static str> = Some("the end of an interrupted deletion");

    /// Returns whether any was not yet fenced.
    fn put_around<'c>(&mut self, cases: impl Iterator<Item = &'c Case>) -> Result<bool, Error> {
        let count = self.names.len();
        for name in cases.map(|it| &it.noted.mark.members[0].name) {
            if self.names.insert(name.clone()) {
                self.lapse
                    .take_lease(OsStr::new(name.path()), Term::Process, Self::HOLDER)?;
            }
        }
        Ok(self.names.len() > count)
    }
}

impl Drop for Fence<'_> {
    /// One that cannot be released ends with this process.
    fn drop(&mut self) {
        self.names
            .iter()
            .for_each(|name| drop(self.lapse.release(name.path(), Self::HOLDER)));
    }
}

impl Revival<'_> {
    fn covered<'f>(&self, file: &'f UnderwayFile) -> impl Iterator<Item = (&'f u64, &'f Noted)> {
        let matters = |it: &Noted| {
            (self.covers)(&it.mark, file.is_own)
                && (it.stage != Stage::Stuck || (self.is_about)(&it.mark))
        };
        file.marks.iter().filter(move |(_, it)| matters(it))
    }

    /// The deletions that have not ended. `None` if any at all may be going on.
    pub fn marks(&self) -> Result<Option<Vec<Noted>>, StateError> {
        let files = self.underway.files()?;
        Ok(files.map(|files| {
            files
                .iter()
                .flat_map(|file| self.covered(file))
                .map(|(_, it)| it.clone())
                .collect()
        }))
    }

    /// Whether [`Self::settle`] would return at once, with nothing to say.
    pub fn is_clear(&self) -> Result<bool, StateError> {
        Ok(self.marks()?.is_some_and(|it| it.is_empty()))
    }

    /// Whether a deletion may be going on.
    pub fn is_underway(&self) -> bool {
        !matches!(self.marks(), Ok(Some(marks)) if marks.iter().all(|it| it.stage == Stage::Stuck))
    }

    /// `None` while a deletion is going on. The files of applies that have ended are taken over.
    fn cases(&self) -> Result<Option<Cases>, StateError> {
        let Some(files) = self.underway.files()? else {
            return Ok(None);
        };
        let (mut taken, mut cases) = (Vec::new(), Vec::new());
        for mut file in files
            .into_iter()
            .filter(|file| self.covered(file).next().is_some())
        {
            let is_taken_over = file
                .take_over()
                .map_err(|error| self.underway.failure(error))?;
            for (number, noted) in self.covered(&file) {
                if !is_taken_over && noted.stage != Stage::Stuck {
                    return Ok(None);
                }
                cases.push(Case {
                    place: (taken.len(), *number),
                    noted: noted.clone(),
                    is_own: file.is_own,
                    is_taken_over,
                    found: Vec::new(),
                });
            }
            taken.extend(is_taken_over.then_some(file));
        }
        Ok(Some((taken, cases)))
    }

    /// Returns once no deletion is going on. If one has taken a part and left the rest, it says which.
    pub fn settle(&self, remains: Remains) -> Result<Option<String>, Error> {
        let mut fence = Fence {
            lapse: self.lapse,
            names: HashSet::default(),
        };
        let is_to_finish = |it: &&Case| {
            remains == Remains::Finish && it.is_own && it.is_taken_over && it.is_unfinished()
        };
        let mut pause = Duration::from_micros(250);
        loop {
            let Some((files, mut cases)) = self.cases()? else {
                if !self.lapse.setup.cancel.sleep(pause) {
                    return Err(Error::cancelled());
                }
                pause = crate::os::TICK.min(pause + pause / 4);
                continue;
            };
            self.look_at(&mut cases)?;
            // An apply may have begun on them before the fence stood.
            if fence.put_around(cases.iter().filter(is_to_finish))? {
                continue;
            }
            let rest: HashSet<_> = cases
                .iter()
                .filter(is_to_finish)
                .flat_map(|it| it.noted.mark.members.iter())
                .map(|it| (it.kind.clone(), it.name.clone()))
                .collect();
            let mut deleted = HashSet::default();
            if !rest.is_empty() {
                // What it could not delete shows in the next look.
                if let Ok(report) = Sweep::finish_what_was_killed(self.lapse, rest) {
                    let done = report
                        .plan()
                        .resources()
                        .filter(|it| it.outcome().is_some_and(crate::Outcome::is_done));
                    deleted.extend(done.map(|it| (it.kind().to_owned(), it.row().name().clone())));
                }
                self.look_at(&mut cases)?;
            }
            self.close(files, &cases, remains, &deleted)?;
            return Ok(cases
                .iter()
                .filter(|it| (self.is_about)(&it.noted.mark))
                .find_map(Case::what_is_left));
        }
    }

    fn look_at(&self, cases: &mut [Case]) -> Result<(), Error> {
        if cases.is_empty() {
            return Ok(());
        }
        let session = Session::load(&self.lapse.setup, self.lapse.rulebook()?)?;
        let (mut lookup, mut paths) = (
            Lookup::new(&session),
            AfterACrash::new(&session.world.local),
        );
        cases
            .iter_mut()
            .try_for_each(|case| case.look(&mut lookup, &mut paths))
    }

    /// Writes down what has come of the cases. The killed run's journal has to know what went before its name is taken again, or
    /// there would be no gone event. What the reviver has `deleted` has its row of history already.
    fn close(
        &self,
        mut files: Vec<UnderwayFile>,
        cases: &[Case],
        remains: Remains,
        deleted: &HashSet<(String, Text)>,
    ) -> Result<(), Error> {
        let mut lines = Vec::new();
        for case in cases.iter().filter(|it| it.is_taken_over) {
            let gone = case
                .found
                .iter()
                .filter(|(_, is_there)| case.is_own && !is_there)
                .map(|(it, _)| (it.kind.clone(), it.name.clone()));
            lines.extend(gone.map(|name| {
                if deleted.contains(&name) {
                    Line::Redone(name)
                } else {
                    Line::FoundGone(name)
                }
            }));
            let (marks, number) = (&mut files[case.place.0].marks, case.place.1);
            if remains == Remains::Leave && case.is_unfinished() {
                continue;
            }
            if case.what_is_left().is_some() {
                marks.entry(number).and_modify(|it| it.stage = Stage::Stuck);
            } else {
                marks.remove(&number);
            }
        }
        self.lapse.state()?.add_to_journals(lines)?;
        Ok(files
            .iter_mut()
            .try_for_each(UnderwayFile::save)
            .map_err(|error| self.underway.failure(error))?)
    }
}

/// `has_one` says whether any member is there, or for `false` whether any is gone.
fn is_unfinished(noted: &Noted, has_one: impl Fn(bool) -> bool) -> bool {
    has_one(true) && (has_one(false) || may_go_on_by_itself(noted))
}

/// Whether its first removal may have been begun by something that outlives a killed apply, such as an engine.
fn may_go_on_by_itself(Noted { mark, stage }: &Noted) -> bool {
    let is_an_object =
        |it: &Named| !it.is_path && it.kind != crate::providers::records::RECORD.word();
    *stage != Stage::Stuck && (!mark.members[0].is_path || mark.members.iter().any(is_an_object))
}

/// Drops the marks that killed runs of this policy have left, but for families that are still half deleted. `plan` is an apply's first.
pub fn tidy(session: &Session, plan: &Plan) -> Result<(), StateError> {
    let underway = Underway::new(session.world.local.state.clone());
    let decisions = LazyCell::new(|| {
        plan.resources
            .iter()
            .map(|it| ((it.kind().word(), it.name()), &it.decision))
            .collect::<HashMap<_, _>>()
    });
    let mut paths = AfterACrash::new(&session.world.local);
    let mut is_there = |member: &Named| -> Result<bool, Unknown> {
        if member.is_path {
            return paths.is_there(&member.name);
        }
        let unread = session
            .rulebook
            .settings
            .kind_named(&member.kind)
            .and_then(|kind| plan.grounds.gaps.covering(kind, b"", || true));
        let reading = unread.map_or(
            Reading::Known(decisions.contains_key(&(&member.kind[..], &member.name))),
            |cause| Reading::Unknown(cause.clone()),
        );
        reading.need()
    };
    // Its owner has taken it back, with whatever was left.
    let is_revived = |member: &Named| {
        matches!(
            decisions.get(&(&member.kind[..], &member.name)),
            Some(Decision::Keep {
                reason: Keeping::Young | Keeping::Live,
                ..
            })
        )
    };
    let mut seen: HashSet<Vec<Text>> = HashSet::default();
    for mut file in underway
        .files()?
        .into_iter()
        .flatten()
        .filter(|file| file.is_own)
    {
        if !file.take_over().map_err(|error| underway.failure(error))? {
            continue;
        }
        let count = file.marks.len();
        file.marks.retain(|_, noted| {
            let mark = &noted.mark;
            let is_half_deleted = match mark
                .members
                .iter()
                .map(&mut is_there)
                .collect::<Result<Vec<bool>, _>>()
            {
                Ok(found) => {
                    is_unfinished(noted, |there| found.contains(&there))
                        && !mark.members.iter().any(is_revived)
                }
                Err(_) => true,
            };
            is_half_deleted && seen.insert(mark.members.iter().map(|it| it.name.clone()).collect())
        });
        if file.marks.is_empty() || file.marks.len() < count {
            file.save().map_err(|error| underway.failure(error))?;
        }
    }
    Ok(())
}
