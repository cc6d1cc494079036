//! The debug log. `LAPSE_LOG` switches it on, and it goes to stderr.
//!
//! The value is a level, such as `debug`, or a list such as `warn,lapse::engine=trace`.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;

use super::console::Console;

const VARIABLE: &str = "LAPSE_LOG";

pub fn start(console: &Console) {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    if value.is_empty() {
        return;
    }
    let Some(filter) = value.to_str().and_then(parse_filter) else {
        let words = format!(
            "{VARIABLE}={} is ignored; write a level such as `debug`, or MODULE=LEVEL",
            value.display()
        );
        console.warn_in(&words, words.clone(), "no-effect");
        return;
    };
    // The layer would report a failed write with `eprintln!`, which panics when stderr is what
    // failed.
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let subscriber = tracing_subscriber::registry().with(filter).with(lines);
    tracing::subscriber::set_global_default(subscriber).expect("no other has been set");
}

fn parse_filter(value: &str) -> Option<Targets> {
    // `Targets` takes any other bare word for a module's name, so a misspelt level would silently
    // log nothing.
    let is_directive = |text: &str| {
        text.contains('=') || text.starts_with("lapse") || text.parse::<LevelFilter>().is_ok()
    };
    if !value.split(',').all(is_directive) {
        return None;
    }
    value.parse().ok()
}
