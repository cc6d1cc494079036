//! The other half of what makes a lease atomic: whoever revives a name first sees its deletion to an end. See `crate::leases`.
//!
//! | The deletion | The reviver |
//! |---|---|
//! | Is going on | Waits for it. |
//! | Was killed before it lost anything | Puts back the folders that it had set aside. |
//! | Was killed half way, or while an engine or a command may have been at work on it | Finishes it, if the rules still find the rest due. |
//! | Is stuck half way, as after a failure | Says so. |

use std::cell::LazyCell;
use std::time::Duration;

use super::lookup::Lookup;
use super::session::Session;
use crate::leases::{Mark, Noted, Underway, UnderwayFile};
use crate::model::{Decision, HashMap, HashSet, Keeping, Named, Plan, Reading, Text, Unknown};
use crate::plan::Name;
use crate::providers::files;
use crate::state::StateError;
use crate::{Error, Lapse, Sweep};

/// Which deletions matter to one caller.
pub struct Revival<'a> {
    pub lapse: &'a Lapse,
    pub underway: Underway,
    /// It is also told whether the mark is of this policy.
    pub covers: &'a dyn Fn(&Mark, bool) -> bool,
}

/// What to do about a deletion that was killed half way.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remains {
    Finish,
    Leave,
}

impl Revival<'_> {
    fn is_open_in(&self, file: &UnderwayFile) -> bool {
        file.marks
            .values()
            .any(|it| !it.is_stuck && (self.covers)(&it.mark, file.is_own))
    }

    /// Whether [`Self::settle`] would return at once, with nothing to say.
    pub fn is_clear(&self) -> Result<bool, StateError> {
        Ok(self.underway.files()?.iter().all(|file| {
            !file
                .marks
                .values()
                .any(|it| (self.covers)(&it.mark, file.is_own))
        }))
    }

    /// Whether a deletion may be going on.
    pub fn is_underway(&self) -> bool {
        self.underway.has_unwritten()
            || self
                .underway
                .files()
                .map_or(true, |files| files.iter().any(|file| self.is_open_in(file)))
    }

    /// Returns once no deletion is going on. If one has taken a part and left the rest, it says which.
    pub fn settle(&self, remains: Remains) -> Result<Option<String>, Error> {
        let session = LazyCell::new(|| {
            self.lapse
                .rulebook()
                .and_then(|rulebook| Session::load(&self.lapse.setup, rulebook))
        });
        let session = || session.as_ref().map_err(Error::io);
        let mut pause = Duration::from_micros(250);
        loop {
            let (mut is_waiting, mut partial) = (false, None);
            for mut file in self.underway.files()? {
                let is_own = file.is_own;
                if !file
                    .marks
                    .values()
                    .any(|it| (self.covers)(&it.mark, is_own))
                {
                    continue;
                }
                let is_abandoned = file
                    .take_over()
                    .map_err(|error| self.underway.failure(error))?;
                if !is_abandoned && self.is_open_in(&file) {
                    is_waiting = true;
                    continue;
                }
                let mut ended = Vec::new();
                for (number, Noted { mark, is_stuck }) in file
                    .marks
                    .iter_mut()
                    .filter(|(_, it)| (self.covers)(&it.mark, is_own))
                {
                    let mut left = what_is_left(session()?, mark, is_own)?;
                    let is_unfinished = left.is_some() || (may_go_on_by_itself(mark) && !*is_stuck);
                    if is_unfinished && remains == Remains::Leave {
                        partial = partial.or(left);
                        continue;
                    } else if is_unfinished && !std::mem::replace(is_stuck, true) && is_own {
                        // What it could not delete shows in the next look.
                        let _ = Sweep::finish_what_was_killed(self.lapse, mark);
                        left = what_is_left(session()?, mark, is_own)?;
                    }
                    ended.extend(left.is_none().then_some(*number));
                    partial = partial.or(left);
                }
                if is_abandoned {
                    ended
                        .iter()
                        .for_each(|number| drop(file.marks.remove(number)));
                    file.save().map_err(|error| self.underway.failure(error))?;
                }
            }
            if !is_waiting {
                return Ok(partial);
            } else if !self.lapse.setup.cancel.sleep(pause) {
                return Err(Error::cancelled());
            }
            pause = crate::os::TICK.min(pause + pause / 4);
        }
    }
}

/// Whether its first removal is done by something that outlives a killed apply, such as an engine or a store's `delete` command.
fn may_go_on_by_itself(mark: &Mark) -> bool {
    !mark.members[0].is_path
        || mark
            .members
            .iter()
            .any(|it| !it.is_path && it.kind != crate::providers::records::RECORD.word())
}

/// `None` if the family is whole, or wholly gone. Of another policy's, only the paths can be seen.
fn what_is_left(session: &Session, mark: &Mark, is_own: bool) -> Result<Option<String>, Error> {
    let mut lookup = Lookup::new(session);
    let (mut there, mut gone) = (None, None);
    for member in mark
        .members
        .iter()
        .filter(|it| it.is_path || (is_own && mark.members.len() > 1))
    {
        let is_there = match member.is_path {
            true => files::io::is_there_after_a_crash(&member.name, &session.world.local),
            // No path is called "/", so this looks at no folder.
            false => lookup
                .find(&Name {
                    text: member.name.clone(),
                    path: Some("/".into()),
                })?
                .map(|found| found.iter().any(|it| it.kind.word() == member.kind))
                .need(),
        };
        *(if is_there.map_err(Error::io)? {
            &mut there
        } else {
            &mut gone
        }) = Some(member);
    }
    let words = |it: &Named| format!("{} {}", it.kind, it.name);
    Ok(there.zip(gone).map(|(there, gone)| {
        format!(
            "a deletion has taken {}, and left {}",
            words(gone),
            words(there)
        )
    }))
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
    let is_there = |member: &Named| -> Result<bool, Unknown> {
        if member.is_path {
            return files::io::is_there_after_a_crash(&member.name, &session.world.local);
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
    for mut file in underway.files()?.into_iter().filter(|file| file.is_own) {
        if !file.take_over().map_err(|error| underway.failure(error))? {
            continue;
        }
        let count = file.marks.len();
        file.marks.retain(|_, Noted { mark, is_stuck }| {
            let is_half_deleted = match mark
                .members
                .iter()
                .map(is_there)
                .collect::<Result<Vec<bool>, _>>()
            {
                Ok(found) => {
                    found.contains(&true)
                        && (found.contains(&false) || (may_go_on_by_itself(mark) && !*is_stuck))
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
