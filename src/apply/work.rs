//! What one task does. This is the only place that asks a provider to remove.

use super::run::Run;
use super::tasks::Phase;
use crate::kinds::{Deletion, Ticket};
use crate::model::{Invocation, Outcome, Removal};
use crate::os;

/// Does one phase for resources of one lane. `None` lets a resource go on to its next phase.
pub fn work(run: &Run, id: &str, phase: Phase, resources: &[usize]) -> Vec<Option<Outcome>> {
    let deletions: Vec<_> = resources.iter().map(|index| run.deletion(*index)).collect();
    let hooks = |key: &str, hooks_of: fn(&Removal) -> &[Invocation]| {
        let run_hooks = |deletion: &Deletion<Ticket>| {
            let hooks = deletion.resource.removal().map_or(&[][..], hooks_of);
            let failure = hooks
                .iter()
                .find_map(|hook| os::hook(hook, &run.providers.local.folder).err());
            failure.map(|why| Outcome::Failed(format!("{key} {why}")))
        };
        deletions.iter().map(run_hooks).collect()
    };
    match phase {
        Phase::Before => hooks("before_delete", |removal| &removal.before),
        Phase::Check => run.providers.check(&deletions),
        Phase::Remove => run
            .providers
            .remove(run.plan, id, &deletions)
            .into_iter()
            .map(Some)
            .collect(),
        Phase::After => hooks("after_delete", |removal| &removal.after),
    }
}
