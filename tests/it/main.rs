//! lapse from outside: real files, real processes and a real Docker engine.

mod budget;
mod build_cache;
mod compatibility;
mod confirm;
mod crash;
mod demo;
mod deploy;
mod diagnostics;
mod docker;
mod docs;
mod engines;
mod examples_budget;
mod examples_records;
mod examples_sandbox;
mod faults;
mod generated;
mod harness;
mod layering;
mod ledger;
mod liveness;
mod paths;
mod quarantine;
mod records;
mod review;
mod saved_plans;
mod watch;
