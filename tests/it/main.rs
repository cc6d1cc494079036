//! lapse from outside: real files, real processes and a real Docker engine.
//!
//! Each area is a folder. Its `mod.rs` holds only the set-up that its tests share, and each other
//! file holds the tests of one topic. `compatibility`, `docs` and `layering` check the repository's
//! own files, and are one file each.

mod apply;
mod budget;
mod clean;
mod cli;
mod compatibility;
mod defaults;
mod deploy;
mod docker;
mod docs;
mod examples;
mod full_disk;
mod generated;
mod harness;
mod in_use;
#[cfg(feature = "kubernetes")]
mod kubernetes;
mod layering;
mod library;
mod liveness;
mod owners;
mod paths;
mod policy;
mod policy_tests;
#[cfg(feature = "portable")]
mod portable;
mod quarantine;
mod records;
#[cfg(feature = "registry")]
mod registry;
mod review;
mod scan;
#[cfg(target_os = "linux")]
mod simulation;
mod units;
mod watch;
mod worktrees;
