//! lapse beside the tools that check nothing: `cargo bench`, or `cargo bench -- WORD` for some of
//! it.
//!
//! Each contender runs in turn in every round, on the same tree or a fresh copy, and has to show
//! that it did the same work. Figures are medians.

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
