//! Running the system's own programs.

use crate::os::System;
use crate::os::command::of_the_system;
use std::io;
use std::time::Duration;

use super::dialect::UTF8_LOCALE;
use crate::os::{Exit, Purpose, run};

const TIMEOUT: Duration = Duration::from_secs(60);
/// How a program ends.
pub fn exit_of(system: &System, program: &str, arguments: &[&str]) -> io::Result<Exit> {
    let mut command = of_the_system(system, program);
    command
        .args(arguments)
        .env("TZ", "UTC0")
        .env("LC_CTYPE", UTF8_LOCALE);
    run(system, command, TIMEOUT, Purpose::Lookup)
        .map_err(|error| io::Error::other(format!("`{program}` {error}")))
}

/// What a program prints, if it succeeds.
pub fn output_of(system: &System, program: &str, arguments: &[&str]) -> io::Result<Vec<u8>> {
    let exit = exit_of(system, program, arguments)?;
    if exit.code == 0 {
        Ok(exit.stdout)
    } else {
        Err(failed(program, &exit))
    }
}

pub fn failed(program: &str, exit: &Exit) -> io::Error {
    io::Error::other(format!("`{program}` {exit}"))
}

/// The line is not quoted, since it may hold a secret.
pub fn garbled(program: &str) -> io::Error {
    io::Error::other(format!("`{program}` printed a line that lapse cannot read"))
}

pub fn lines(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|&byte| byte == b'\n')
        .filter(|line| !line.is_empty())
}
