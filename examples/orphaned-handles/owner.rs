//! An application that keeps handles to sandboxes, and has no cleanup code.
//!
//! `orphaned-handles CONTEXT NAMESPACE THREAD` gives a thread a sandbox or resumes the one that it has, and says which. When its
//! input ends, it deletes the sandbox's claim and leaves the handle to lapse. Run it in the policy's folder.

use std::error::Error;
use std::io::Write;
use std::process::{Command, Stdio};

use lapse::{Lapse, Liveness, Policy, Presence, Term};
use serde_json::json;

const CLAIMS: &str = "/apis/extensions.agents.x-k8s.io/v1/namespaces";

fn run(command: &mut Command, input: &str) -> Result<(), Box<dyn Error>> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    child
        .stdin
        .take()
        .ok_or("no pipe")?
        .write_all(input.as_bytes())?;
    child
        .wait()?
        .success()
        .then_some(())
        .ok_or_else(|| format!("{command:?} failed").into())
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [context, namespace, thread] = &arguments[..] else {
        return Err("name a context, a namespace and a thread".into());
    };
    let policy = Policy::load("lapse.toml")?
        .var("context", context)
        .var("namespace", namespace);
    let lapse = Lapse::builder(policy).env(std::env::vars_os()).build()?;
    let (handle, claims) = (
        format!("claim-{thread}"),
        format!("{CLAIMS}/{namespace}/sandboxclaims"),
    );
    let kubectl = |arguments: &[&str], input: &str| {
        run(
            Command::new("kubectl")
                .args(["--context", context])
                .args(arguments),
            input,
        )
    };

    // A handle may have outlived its sandbox. This asks the cluster about just that one.
    let has_claim = lapse.check(&handle)?.liveness == Liveness::Live;
    // Until the claim exists, only the lease speaks for the handle.
    let found = lapse.lease(&handle, Term::Process, Some("app"))?.presence;
    if let Some(why) = found.detail() {
        return Err(why.into());
    } else if found == Presence::Gone {
        let metadata = json!({ "sandboxMap": { "user": { thread: { "agent-sandbox": { "sandboxHandle": handle } } } } });
        let upsert = "INSERT INTO threads VALUES (:'id', :'metadata') ON CONFLICT (id) DO UPDATE SET metadata = threads.metadata || excluded.metadata";
        run(
            Command::new("psql").args([
                "-Xq",
                "-v",
                "ON_ERROR_STOP=1",
                "-v",
                &format!("id={thread}"),
                "-v",
                &format!("metadata={metadata}"),
            ]),
            upsert,
        )?;
    }
    if !has_claim {
        let claim = json!({ "apiVersion": "extensions.agents.x-k8s.io/v1", "kind": "SandboxClaim", "metadata": { "name": handle } });
        kubectl(
            &["create", "--raw", &claims, "--filename", "-"],
            &claim.to_string(),
        )?;
    }
    lapse.release(&handle, Some("app"))?;
    println!(
        "{}",
        if found == Presence::Whole {
            "resumed"
        } else {
            "new"
        }
    );

    std::io::copy(&mut std::io::stdin().lock(), &mut std::io::sink())?;
    kubectl(&["delete", "--raw", &format!("{claims}/{handle}")], "")
}
