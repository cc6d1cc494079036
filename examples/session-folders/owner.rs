//! A tool that gives each session a folder, and has no cleanup code.
//!
//! `session-folders SANDBOX SESSION` starts or resumes a session, says which, and appends its input to the session's
//! `transcript`. Run it in the policy's folder.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;

use lapse::{Lapse, Policy, Presence, Term, jiff};
use serde_json::{Value, json};

/// Adds a session to its sandbox's log. The tool's own runs take turns, but lapse knows nothing of that lock.
fn log(root: &Path, sandbox: &str, session: &str) -> Result<(), Box<dyn Error>> {
    let turn = File::create("tool.lock")?;
    turn.lock()?;
    let path = root.join(format!("sandbox_{sandbox}.json"));
    let mut log: Value = match fs::read(&path) {
        Ok(bytes) => serde_json::from_slice(&bytes)?,
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            json!({ "version": 1, "sandbox_id": sandbox, "sessions": {} })
        }
        Err(error) => return Err(error.into()),
    };
    log["sessions"][session] = json!({ "dir": format!("session-{session}"), "created_at": jiff::Timestamp::now().to_string() });
    fs::write("tool.draft", format!("{log:#}\n"))?;
    Ok(fs::rename("tool.draft", path)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [sandbox, session] = &arguments[..] else {
        return Err("name a sandbox and a session".into());
    };
    let lapse = Lapse::builder(Policy::load("lapse.toml")?)
        .env(std::env::vars_os())
        .build()?;
    let root = Path::new("sessions");
    let folder = root.join(format!("session-{session}"));

    // From here on, and until this process ends, no sweep takes the entry or its folder.
    match lapse.lease(session, Term::Process, Some("tool"))?.presence {
        Presence::Whole => println!("resumed"),
        Presence::Gone => {
            // The entry comes first, so that a crash leaves no folder that lapse does not know.
            fs::create_dir_all(root)?;
            log(root, sandbox, session)?;
            fs::create_dir_all(&folder)?;
            println!("new");
        }
        Presence::Partial(why) | Presence::Unknown(why) => return Err(why.into()),
    }
    let mut transcript = File::options()
        .create(true)
        .append(true)
        .open(folder.join("transcript"))?;
    std::io::copy(&mut std::io::stdin().lock(), &mut transcript)?;
    Ok(())
}
