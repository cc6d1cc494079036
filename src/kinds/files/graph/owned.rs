//! Finding a path that a record owns.

use super::index::kind_of;
use super::pointers::Ownership;
use crate::kinds::draft::Draft;
use crate::kinds::files::keys::FOLDER;
use crate::kinds::files::readings::ask;
use crate::model::{
    Answered, Asked, Doubt, FileKind, Kind, NodeId, RuleId, Text, Unknown, below, parent_of,
};
use crate::policy::absolute;

pub struct OwnedPath {
    pub owner: NodeId,
    pub rule: RuleId,
    /// Whether a second look is about the owner.
    pub is_judged: bool,
    /// `FOLDER` or `FILE`.
    pub kind: Kind,
    /// The absolute folder that the path may not leave.
    pub within: Text,
    /// As the record gives it.
    pub name: Text,
}

/// Notes that the path goes with its owner. Returns whether it exists.
pub fn own(
    draft: &mut Draft,
    OwnedPath {
        owner,
        rule,
        is_judged,
        kind,
        within,
        name,
    }: OwnedPath,
) -> Asked<bool> {
    let asker = draft.context.asker;
    let written = absolute(&within, &name);
    let real = asker.ask(ask::Real {
        path: within.clone(),
    });
    let located = asker.ask(ask::Owned {
        within: within.clone(),
        path: written.clone(),
    });
    let real = real.answered()?.unwrap_or(&within);
    let path = below(&written, &within).map_or(written.clone(), |rest| real.join(rest));

    let located = match located.answered()? {
        Ok(located) => located,
        Err(cause) if cause.doubt == Doubt::Invalid => return refuse(draft, &within, &name, cause),
        Err(cause) => {
            // A path that cannot be looked at is still the record's, whatever another rule makes
            // of it.
            draft.paths.unseen.push((path, cause.clone()));
            return Err(cause.into());
        }
    };
    if located
        .entry
        .as_ref()
        .is_some_and(|entry| kind_of(entry) != kind || entry.stat.kind == FileKind::Special)
    {
        let cause = Doubt::Invalid.because(format_args!(
            "it owns `{name}`, which is not a {}",
            kind.word()
        ));
        return refuse(draft, &within, &name, cause);
    }
    let is_missing_folder = kind == FOLDER && located.entry.is_none();
    let leftovers_in = parent_of(&path)
        .filter(|_| is_missing_folder)
        .map(Text::from);
    draft.paths.owned.push(Ownership {
        owner,
        rule,
        is_judged,
        within,
        located,
        leftovers_in,
        path,
    });
    Ok(located.entry.is_some())
}

/// Fails with `cause`, for a path that lapse will not delete on a record's word. Where it leads
/// inside `within` all the same, as through a link or `..`, no other rule may delete it either.
pub fn refuse<T>(draft: &mut Draft, within: &Text, name: &Text, cause: Unknown) -> Asked<T> {
    let asker = draft.context.asker;
    let real = |path: Text| asker.ask(ask::Real { path }).answered();
    let folder = real(within.clone());
    let path = real(absolute(within, name));
    if let (Ok(folder), Ok(path)) = (folder?, path?)
        && below(path, folder).is_some()
    {
        draft.paths.unseen.push((path.clone(), cause.clone()));
    }
    Err(cause.into())
}
