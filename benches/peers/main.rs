//! lapse beside the tools that check nothing: `cargo bench`, or `cargo bench -- WORD` for some of
//! it.
//!
//! Each contender runs in turn in every round, on the same tree or a fresh copy, and has to show
//! that it did the same work. Figures are medians.
//!
//! # Where the time goes
//!
//! A plan of folders spends most of its time in the kernel, on one `statx` for each file. `fstatat` is a little
//! cheaper, but tells neither a file that is a mount point nor an immutable one. A walk stops at the first young
//! entry, and an apply notes which that was, so that the next run looks there first. Only hard-linked files take
//! memory, since they are remembered by inode.
//!
//! An apply walks each folder twice: once for the plan, and once just before it deletes. That shows where deleting
//! is cheap, as with empty files.
//!
//! A `files` rule makes each file a resource. 100,000 of them are deleted while the plan's readings are still
//! fresh. A million are not, so most get a second look, which costs one more `statx` and one more pass of the
//! planner. Likewise 5,000 records are swept with no second look, and 50,000 with several. Each reads the whole
//! store, since any entry might own what is about to go.
//!
//! A lease or a check of a path takes a few system calls. An id goes through the planner, and so does the check of
//! a path if a rule for paths has a `keep_if`. The ledger gives just that entry, but any other store is read whole.
//!
//! In Kubernetes, a plan lists every kind across the cluster where it may, so its time follows the cluster's size
//! and not the rule's. In a registry, it sends two requests for each image, and most of the time is the registry's.

mod clean;
mod cluster;
mod docker;
mod files;
mod fleet;
mod owners;
mod race;
mod records;
mod registry;

use race::Bench;

type Group = (&'static str, fn(&Bench));

const GROUPS: [Group; 21] = [
    ("clean", clean::messy_home),
    ("plan-folders", files::plan_folders),
    ("scan", files::scan),
    ("plan-files", files::plan_files),
    ("apply-again", files::apply_again),
    ("apply-empty", files::apply_empty),
    ("apply-synced", files::apply_synced),
    ("apply-million", files::apply_million),
    ("scale", files::scale),
    ("rules", files::rules),
    ("owners", records::owners),
    ("large-store", records::large_store),
    ("probes", records::probes),
    ("store", records::store),
    ("ledger", records::ledger),
    ("leases", owners::leases),
    ("fleet", fleet::review),
    ("cluster", cluster::config_maps),
    ("mixed-cluster", cluster::mixed),
    ("containers", docker::containers),
    ("registry", registry::tags),
];

fn main() {
    let words: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    for (name, group) in GROUPS {
        if words.is_empty() || words.iter().any(|word| name.contains(word.as_str())) {
            group(&Bench::new());
        }
    }
}
