//! The `lapse` binary.

fn main() -> std::process::ExitCode {
    lapse::run(std::env::args_os())
}
