//! Nothing that is in use is lost: every kind of use, the last moment, lapse's own races, and mounts
//! that hang.

mod hung;
mod interrupted;
mod mounts;
mod own_doing;
mod processes;
mod window;

use crate::harness::{Running, World, has, is_root, skip};

const IN_USE: &str = "keep in-use";
const GOES: &str = "delete expired";

/// A process in a mount namespace of its own, which runs `script` and then idles in `/`.
fn in_namespace(world: &World, script: &str) -> Option<Running> {
    if !is_root() {
        skip("root");
        return None;
    }
    Some(world.process(&format!(
        "exec unshare --mount sh -ec '{script}; cd /; echo; exec sleep 600'"
    )))
}

/// A Python process that runs `code` in the world, and then idles in `/`.
fn python(world: &World, code: &str) -> Option<Running> {
    let script = format!(
        "import ctypes, fcntl, os, socket, time\n{code}\nos.chdir('/')\nprint(flush=True)\ntime.sleep(600)"
    );
    has("python3").then(|| world.process(&format!("exec python3 -c \"{script}\"")))
}
