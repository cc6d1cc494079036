//! Answers the provider's questions. It has nothing to remove.
#![deny(clippy::wildcard_enum_match_arm)]

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::{files, git};
use crate::model::{Pending, Plan, Report, Unknown, Warning};
use crate::os;
use crate::providers::local::Local;
use crate::providers::probes::readings::{Answer, Question};

fn answer_one(local: &Local, question: &Question) -> Result<Answer, Unknown> {
    match question {
        Question::Pid(asked) => os::process(local, asked.pid).map(Answer::Pid),
        Question::PidFiles(asked) => files::pid_files(local, &asked.place).map(Answer::PidFiles),
        Question::Locked(asked) => files::locked(local, &asked.place).map(Answer::Locked),
        Question::Git(asked) => git::git(local, &asked.repository).map(Answer::Git),
        Question::Command(asked) => {
            os::probe(local, &asked.run, &asked.tries, &local.folder).map(Answer::Command)
        }
        Question::List(asked) => super::lists::list(local, asked, &local.folder).map(Answer::List),
        Question::Tracked(asked) => {
            let tracked = git::tracked(local, &asked.root, std::slice::from_ref(&asked.path));
            tracked.map(|paths| Answer::Tracked(!paths.is_empty()))
        }
        Question::TrackedAmong(asked) => {
            git::tracked(local, &asked.root, &asked.paths).map(Answer::TrackedAmong)
        }
        Question::Worktrees(asked) => {
            git::worktrees(local, &asked.repository).map(Answer::Worktrees)
        }
        Question::WorktreeEntry(asked) => {
            git::worktree_entry(local, &asked.link).map(Answer::WorktreeEntry)
        }
        Question::DueSince(_) => Ok(Answer::DueSince(local.state.due_since()?)),
        Question::DueStarts(_) => Ok(Answer::DueStarts(local.state.due_starts()?)),
        Question::Leases(_) => Ok(Answer::Leases(
            crate::leases::Store::new(local.state.clone()).read(local)?,
        )),
        Question::Tallies(_) => Ok(Answer::Tallies(Some(local.state.tallies()?))),
        Question::ClockJump(_) => Ok(Answer::ClockJump(local.state.clock_jump()?)),
    }
}

pub fn answer(local: &Local, questions: &[&Question]) -> Vec<Result<Answer, Unknown>> {
    match questions {
        [] => Vec::new(),
        // What waits comes alone, on a thread of its own, and must not take one of the cores'
        // threads.
        [alone] => vec![answer_one(local, alone)],
        _ => local.parallel(|| {
            questions
                .par_iter()
                .map(|question| answer_one(local, question))
                .collect()
        }),
    }
}

pub fn remember(local: &Local, plan: &Plan) -> Result<Option<Warning>, Pending> {
    let noted = local.state.note_due(plan, local.clock.now());
    if noted.is_err() {
        local.state.mark_missed_apply();
    }
    // Without the note a later jump goes unseen, and whatever else the state lacks is warned of.
    let _ = local.state.note_clock(plan.ignores_limits);
    let has_due_for = plan.rules.iter().any(|rule| rule.has_due_for);
    let warning = |error| Warning::of_state("`due_for` cannot count this apply", error);
    let counted = local
        .state
        .note_tallies(plan)
        .err()
        .map(|error| Warning::of_state("how many each keep_if keeps was not saved", error));
    Ok(noted.err().filter(|_| has_due_for).map(warning).or(counted))
}

pub fn end(local: &Local, plan: &Plan, report: &Report) {
    // The history fails too then, and is warned of.
    if local.state.note_due_settled(plan, report).is_err() {
        local.state.mark_missed_apply();
    }
}
