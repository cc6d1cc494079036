//! Deletes one manifest by its digest, and with it all its tags.

use std::time::{Duration, Instant};

use hyper::{Method, StatusCode};

use super::Registry;
use super::client::Call;
use super::error::Error;
use super::keys::DELETE;
use super::repository::Repository;
use crate::provider::{Permit, RemoveResult};

/// How long to wait before each check that a deletion has worked. A registry's cache may lag.
const CHECKS: [u64; 4] = [0, 200, 1000, 3000];

/// What this run has done about one digest.
#[derive(Default)]
pub struct Removal {
    is_done: bool,
    /// How often it has had to wait for longer than its look was good.
    delays: u32,
}

pub fn remove(registry: &Registry, permit: &Permit) -> Result<RemoveResult, Error> {
    let (id, digest, start) = (permit.id(), permit.version(), Instant::now());
    let name = id.split('@').next().unwrap_or(&id);
    let (repo, reference) = name.split_once(':').unwrap_or((name, &digest));
    let repository = registry.repository(permit.host(), repo)?;
    let removal = {
        let mut all = repository.memo.removals.lock().expect("no holder panics");
        all.entry(digest.clone()).or_default().clone()
    };
    // A digest's tags take turns. The first deletes them all.
    let mut removal = removal.lock().expect("no holder panics");
    match repository.digest_of(reference)? {
        None if removal.is_done => return Ok(RemoveResult::Deleted),
        None => return Ok(RemoveResult::AlreadyGone),
        Some(now) if now != digest => {
            return Ok(RemoveResult::Skipped("it was pushed again".into()));
        }
        Some(_) => {}
    }
    let is_wanted = || permit.is_fresh() || start.elapsed() < Duration::from_secs(1);
    let deleted = match is_wanted().then(|| permit.run(DELETE)) {
        None => Err(Error::Stale),
        Some(Some(ran)) => ran.map_err(Error::from),
        Some(None) => delete(&repository, &digest, &is_wanted),
    };
    if matches!(deleted, Err(Error::Stale)) && removal.delays < 2 {
        removal.delays += 1;
        return Ok(RemoveResult::Stale);
    }
    deleted?;
    for pause in CHECKS {
        permit.host().sleep(Duration::from_millis(pause));
        match repository.digest_of(reference) {
            Ok(now) if now.as_ref() == Some(&digest) => {}
            // The registry has said that it is deleted, and nothing says otherwise.
            Ok(_) | Err(_) => {
                removal.is_done = true;
                return Ok(RemoveResult::Deleted);
            }
        }
    }
    Err(Error::other(
        "its deletion reported no error, but the registry still has it",
    ))
}

fn delete(
    repository: &Repository,
    digest: &str,
    is_wanted: &dyn Fn() -> bool,
) -> Result<(), Error> {
    let Repository {
        host, client, name, ..
    } = repository;
    let call = Call {
        method: Method::DELETE,
        path: format!("{name}/manifests/{digest}"),
        scope: format!("repository:{name}:delete"),
        is_wanted,
    };
    let reply = client.call(*host, &call)?;
    if reply.status().is_success()
        || (reply.status() == StatusCode::NOT_FOUND && repository.digest_of(digest)?.is_none())
    {
        return Ok(());
    }
    Err(client.refusal(*host, "DELETE", &reply).advising(
        &[400, 404, 405],
        "let the registry delete (`storage.delete.enabled` on Distribution), or give the rule a `delete` command",
    ))
}
