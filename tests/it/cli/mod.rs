//! The command line: its flags and exit codes, and the commands that only report.

mod exit_codes;
mod limits;
mod log;
mod output_files;
mod selecting;
mod status;
mod views;
mod why;
