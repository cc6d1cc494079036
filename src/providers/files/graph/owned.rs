//! Finding a path that a record owns.

use super::index::kind_of;
use super::pointers::Ownership;
use crate::model::{Asked, Doubt, FileKind, Kind, NodeId, RuleId, Text, below, parent_of};
use crate::policy::absolute;
use crate::providers::draft::Draft;
use crate::providers::files::keys::FOLDER;
use crate::providers::files::readings::ask;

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
    let mounted = super::check_mounted(draft.context, &within);
    let (real, located) = (real?, located?);
    if located.entry.is_none() {
        mounted?;
    }
    let path = below(&written, &within).map_or(written.clone(), |rest| real.join(rest));

    if located
        .entry
        .as_ref()
        .is_some_and(|entry| kind_of(entry) != kind || entry.stat.kind == FileKind::Special)
    {
        let cause = Doubt::Invalid.because(format_args!(
            "it owns `{name}`, which is not a {}",
            kind.word()
        ));
        return Err(cause.into());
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
