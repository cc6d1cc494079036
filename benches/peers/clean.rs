//! `lapse clean` on a home folder that real tools have filled.

use std::process::Command;

use crate::race::{Bench, Contender, output, race};

pub fn messy_home(bench: &Bench) {
    let home = bench.path("home");
    output(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/messy-home")).arg(&home));
    rustix::fs::sync();
    let mut clean = bench.lapse_alone("clean home --dry-run");
    clean
        .env("HOME", &home)
        .env_remove("CARGO_HOME")
        .env_remove("XDG_CACHE_HOME");
    let bytes = output(&mut bench.command("diskus home"));
    let contenders = vec![
        Contender("lapse clean --dry-run", clean, "cargo-older".into()),
        Contender("diskus", bench.command("diskus home"), bytes),
        // It knows no cache, and checks neither processes nor git.
        Contender(
            "kondo",
            bench.command("kondo --dry-run --older 30d home"),
            "cargo-older".into(),
        ),
    ];
    let times = race(
        "clean: fifteen projects and their caches",
        31,
        contenders,
        |_| {},
        |_| {},
    );
    times.compare(&["diskus"], 1.0);
}
