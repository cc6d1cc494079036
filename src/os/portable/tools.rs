//! Running the system's own programs.

use std::io;
use std::process::Command;
use std::time::Duration;

use super::dialect::UTF8_LOCALE;
use crate::os::{Exit, Purpose, run};

const TIMEOUT: Duration = Duration::from_secs(60);
/// cron's `PATH` lacks the folders of `lsof` and `mount`.
const SYSTEM_FOLDERS: &str = "/usr/bin:/bin:/usr/sbin:/sbin";

/// How a program ends. It has none of lapse's environment but `PATH`, so that nothing changes the
/// form of its output.
pub fn exit_of(program: &str, arguments: &[&str]) -> io::Result<Exit> {
    let mut path = std::env::var_os("PATH").unwrap_or_default();
    if !path.is_empty() {
        path.push(":");
    }
    path.push(SYSTEM_FOLDERS);
    let mut command = Command::new(program);
    command.args(arguments).current_dir("/").env_clear();
    command
        .env("PATH", path)
        .env("TZ", "UTC0")
        .env("LC_CTYPE", UTF8_LOCALE);
    run(command, TIMEOUT, Purpose::Lookup)
        .map_err(|error| io::Error::other(format!("`{program}` {error}")))
}

/// What a program prints, if it succeeds.
pub fn output_of(program: &str, arguments: &[&str]) -> io::Result<Vec<u8>> {
    let exit = exit_of(program, arguments)?;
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
