//! `lapse destroy`.

use std::time::Duration;

use super::*;
use crate::cli::args::{DestroyArgs, Select};
use crate::cli::sweep::Sweep;
use crate::model::Text;

/// Tools call `destroy` to tear down, so it waits for a running sweep instead of failing at once.
const LOCK_WAIT: Duration = Duration::from_secs(60);

pub fn run(common: &Common, console: &Console, args: DestroyArgs) -> Ending {
    if args.ids.is_empty() && args.filters.is_empty() && !args.all {
        return Err(match args.rule {
            Some(rule) => Failure::DestroyNeedsSelectionAfterRule { rule },
            None => Failure::DestroyNeedsSelection,
        });
    }
    let session = Session::open(common)?;
    let select = Select {
        only: args.rule.into_iter().chain(args.only).collect(),
        filters: args.filters,
        older_than: None,
        ignore_limits: args.ignore_limits,
    };
    let mut selection = select::selection(&session.policy, &select)?;
    let rules: Vec<_> = session.policy.rules.iter().filter(|rule| selection.has_rule(rule)).collect();
    let are_paths = rules.iter().all(|rule| rule.paths().is_some());
    let name = |id: &std::ffi::OsString| {
        if are_paths && id.as_encoded_bytes().contains(&b'/') { select::resolve_path(id) } else { Text::of_path(id) }
    };
    selection.here = are_paths.then(|| select::resolve_path(".".as_ref()));
    selection.destroy = Some(args.ids.iter().map(name).collect());

    // Destroying a whole group closes it. That happens before the deletions, so that no entry is added during them.
    let is_whole = args.ids.is_empty() && select.filters.iter().all(|(key, _)| key == "group");
    let close = || {
        if !is_whole {
            return;
        }
        for rule in rules.iter().filter(|rule| rule.uses_ledger()) {
            for (_, group) in &select.filters {
                match session.providers.state.close_group(rule.name(), group) {
                    Ok(()) => console.say(format_args!("Closed the group {group} of {}.", rule.address)),
                    Err(error) => console.warn(format_args!("the group {group} was not closed: {error}")),
                }
            }
        }
    };
    let lock = (!args.confirm.dry_run).then(|| args.confirm.lock_timeout.unwrap_or(LOCK_WAIT));
    Sweep::plan(&session, console, &selection, lock, None)?.carry_out(console, args.confirm, close)
}
