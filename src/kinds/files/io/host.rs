//! Which machine this is, and what lapse itself needs on it.

use super::look::real;
use crate::kinds::files::readings::Host;
use crate::kinds::local::Local;
use crate::model::{Reading, Text, digest, last_part, parent_of};
use crate::os::{home, in_initial_pid_namespace, own_container};

pub fn host(local: &Local) -> Reading<Host> {
    let files = local
        .policy_files
        .iter()
        .map(|file| (Text::of_path(file), "the policy"));
    let mut protected = Vec::new();
    for (path, what) in files.chain(home().map(|home| (Text::of_path(home), "the home folder"))) {
        // If it is a link, both the link and what it leads to.
        let link = real(&parent_of(&path).unwrap_or(b"/").into())
            .map(|folder| folder.join(last_part(&path)));
        protected.extend(
            [link, real(&path)]
                .map(|real| (real.unwrap_or_else(|_| path.clone()), what.to_owned())),
        );
    }
    let state = Text::of_path(local.state.folder());
    Ok(Host {
        name: crate::os::hostname(),
        // The id is confidential, so only a digest of it leaves the machine. Containers often have
        // none.
        machine: std::fs::read_to_string("/etc/machine-id")
            .map_or(String::new(), |id| digest(format!("lapse {}", id.trim()))),
        protected,
        state: real(&state).unwrap_or(state),
        policy: local.state.key().into(),
        container: own_container(),
        initial_pid_namespace: in_initial_pid_namespace(),
    })
}
