//! A small daemon that hands the cleanup of its own sessions to lapse.
//!
//! Each session has a folder. The daemon tells the ledger which sessions live, and a thread sweeps away the
//! folders of the others. It reads its orders from standard input, and ends with that:
//!
//! ```sh
//! printf 'open a\nopen b\nclose a\n' | cargo run --example embed -- /tmp/sessions
//! ```

use std::collections::BTreeSet;
use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use lapse::{Cancel, Entry, ErrorKind, Lapse, Policy, Scan, Selection};

/// A real daemon would keep a closed session for a while, with a `retention` such as `"1d"`.
const POLICY: &str = r#"
version = 1
name = "sessions"

[records.sessions]
retention = "immediate"
owns = [{ folder = "{id}", within = "work" }]
"#;

fn sweep(lapse: &Lapse) -> Result<(), lapse::Error> {
    let report = lapse.sweep(&Selection::all(), |event| println!("{event}"))?;
    for resource in report
        .plan()
        .resources()
        .filter(|it| it.action() == lapse::Action::Unknown)
    {
        eprintln!(
            "cannot judge {}: {}",
            resource.name().display(),
            resource.detail()
        );
    }
    Ok(())
}

/// The daemon knows what it has open, so even an empty list is true, and each sync is believed.
fn all_of(live: &BTreeSet<String>) -> Scan {
    Scan::of(None)
        .found(live.iter().map(Entry::new))
        .vouched_for()
}

fn serve(lapse: &Lapse, work: PathBuf) -> Result<(), Box<dyn Error>> {
    let mut live = BTreeSet::new();
    for line in std::io::stdin().lines() {
        let line = line?;
        let ledger = lapse.ledger("sessions")?;
        match line
            .split_once(' ')
            .filter(|(_, id)| id.chars().all(char::is_alphanumeric))
        {
            Some(("open", id)) if !id.is_empty() => {
                // The entry comes first, so that a crash leaves no folder that lapse does not know. Only a sync
                // makes an entry live.
                live.insert(id.to_owned());
                let _ = ledger.sync(all_of(&live))?;
                std::fs::create_dir_all(work.join(id))?;
            }
            Some(("close", id)) if live.remove(id) => {
                let _ = ledger.sync(all_of(&live))?;
            }
            _ => eprintln!("say `open NAME`, or `close NAME` of an open session"),
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let home = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .ok_or("name the daemon's folder")?,
    );
    std::fs::create_dir_all(home.join("work"))?;
    let builder = Lapse::builder(Policy::from_text(POLICY, &home)?)
        .env(std::env::vars_os())
        .state(home.join("state"));
    let stop = Cancel::default();
    let (lapse, sweeper) = (
        builder.clone().build()?,
        builder.cancel(stop.clone()).build()?,
    );

    std::thread::scope(|scope| {
        scope.spawn(|| {
            while stop.sleep(Duration::from_secs(60)) {
                match sweep(&sweeper) {
                    Err(error) if error.kind() != ErrorKind::Cancelled => eprintln!("{error}"),
                    _ => {}
                }
            }
        });
        let served = serve(&lapse, home.join("work"));
        stop.cancel();
        served
    })?;
    Ok(sweep(&lapse)?)
}
