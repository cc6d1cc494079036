//! The `lapse` command. It is a client of the library, and can use nothing but its public API.

mod cli;

fn main() -> std::process::ExitCode {
    cli::run()
}
