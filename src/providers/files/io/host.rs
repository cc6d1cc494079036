//! Which machine this is, and what lapse itself needs on it.

use super::look::real_within_reach;
use crate::model::{Text, Unknown, digest, last_part, parent_of};
use crate::os::{in_initial_pid_namespace, own_container};
use crate::providers::files::readings::{HOME_FOLDER, Host};
use crate::providers::local::Local;

pub fn host(local: &Local) -> Result<Host, Unknown> {
    let files = local
        .policy_files
        .iter()
        .map(|file| (Text::of_path(file), "the policy"));
    let mut protected = Vec::new();
    for (path, what) in files.chain(
        local
            .env
            .home()
            .map(|home| (Text::of_path(home), HOME_FOLDER)),
    ) {
        // If it is a link, both the link and what it leads to.
        let link = real_within_reach(local, &parent_of(&path).unwrap_or(b"/").into())?
            .join(last_part(&path));
        protected
            .extend([link, real_within_reach(local, &path)?].map(|real| (real, what.to_owned())));
    }
    let state = Text::of_path(local.state.folder());
    Ok(Host {
        name: crate::os::hostname(),
        // The id is confidential, so only a digest of it leaves the machine. Containers often have
        // none.
        machine: match std::fs::read_to_string("/etc/machine-id") {
            Ok(id) => digest(format!("lapse {}", id.trim())),
            Err(_) => String::new(),
        },
        protected,
        state: real_within_reach(local, &state)?,
        policy: local.state.key().into(),
        container: own_container(local),
        initial_pid_namespace: in_initial_pid_namespace(),
    })
}
