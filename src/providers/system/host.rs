//! Which machine this is, and what lapse itself needs on it.

use std::path::PathBuf;

use super::proc;
use crate::model::{Host, Reading, Text, digest, last_part, parent_of};
use crate::providers::{Providers, fs};

pub fn home() -> Option<PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

pub fn host(providers: &Providers) -> Reading<Host> {
    let files = providers.policy_files.iter().map(|file| (Text::of_path(file), "the policy"));
    let mut protected = Vec::new();
    for (path, what) in files.chain(home().map(|home| (Text::of_path(home), "the home folder"))) {
        // If it is a link, both the link and what it leads to.
        let link = fs::real(&parent_of(&path).unwrap_or(b"/").into()).map(|folder| folder.join(last_part(&path)));
        protected.extend([link, fs::real(&path)].map(|real| (real.unwrap_or_else(|_| path.clone()), what.to_owned())));
    }
    let state = Text::of_path(providers.state.folder());
    Ok(Host {
        name: rustix::system::uname().nodename().to_string_lossy().into_owned(),
        // The id is confidential, so only a digest of it leaves the machine. Containers often have none.
        machine: std::fs::read_to_string("/etc/machine-id")
            .map_or(String::new(), |id| digest(format!("lapse {}", id.trim()))),
        protected,
        state: fs::real(&state).unwrap_or(state),
        container: proc::own_container(),
        initial_pid_namespace: proc::in_initial_pid_namespace(),
    })
}
