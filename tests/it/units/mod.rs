//! What goes together, and what counts as one.

mod companions;
mod counting;
mod together;

/// Each job's workspace and its `@tmp` sibling are one unit.
const WORKSPACES: &str = "[folders.w]\npaths = ['ws/{job}@tmp', 'ws/{job}']\nunit = '{job}'\n";

/// A rule that puts `logs/JOB.log` in the unit of that job.
const LOGS: &str = "[files.l]\npaths = 'logs/{job}.log'\nunit = '{job}'\n";
