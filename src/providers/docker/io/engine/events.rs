//! The engine's events, which are the only trace of a short-lived container's use of an image or
//! volume.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use http_body_util::BodyExt;

use super::client::{Client, Engine, until};
use super::failure::Failure;
use super::{inventory, replies};
use crate::model::{Time, Unknown};
use crate::os::{OsError, now};
use crate::providers::docker::readings::Uses;

/// An event that shows an image or a volume to be in use.
struct UseEvent {
    /// The volume's name, or the image as it was typed.
    name: String,
    time: Time,
    is_volume: bool,
}

/// Reads one event from each line. Events of a shape that lapse does not know are passed over.
fn uses_in(lines: &[u8]) -> Result<Vec<UseEvent>, Failure> {
    let mut uses = Vec::new();
    for line in lines
        .split(|&byte| byte == b'\n')
        .filter(|line| !line.trim_ascii().is_empty())
    {
        let event: replies::Event = super::client::parse("/events", line)?;
        uses.extend(inventory::used_by(&event).map(|name| UseEvent {
            name: name.into(),
            time: Time::from_nanos(event.time_nano),
            is_volume: event.kind == "volume",
        }));
    }
    Ok(uses)
}

impl Engine {
    /// The uses among the last events that the engine still has.
    pub fn recent_uses(&self) -> Result<Uses, Unknown> {
        // The engine waits for `until` by its own clock.
        let clock = if self.is_on_this_machine()? {
            None
        } else {
            inventory::time(self.read::<replies::Info>("/info")?.system_time)
        };
        let until = clock.unwrap_or_else(now);
        let uses = self.look(async |client| {
            // Podman cuts the replay off once `until` has passed, and Docker knows no other way to
            // end it.
            let end = match client.bytes("/libpod/_ping").await {
                Ok(_) => "stream=false".into(),
                Err(Failure::Refused { .. }) => {
                    format!(
                        "until={}.{:09}",
                        until.seconds(),
                        until.nanos().rem_euclid(1_000_000_000)
                    )
                }
                Err(failure) => return Err(failure),
            };
            uses_in(&client.bytes(&format!("/events?since=1&{end}")).await?)
        })?;
        Ok(uses
            .into_iter()
            .map(|event| (event.name, event.time))
            .collect())
    }
}

/// Follows an engine's events until dropped, through any number of restarts.
pub struct Follower {
    pub address: String,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot start a thread to follow the Docker engine's events ({0})")]
pub struct FollowError(OsError);

#[derive(Default)]
struct Shared {
    uses: Mutex<Uses>,
    stop: AtomicBool,
}

impl Follower {
    pub fn start(engine: Arc<Engine>, address: String) -> Result<Self, FollowError> {
        const RECONNECT: Duration = Duration::from_millis(500);
        const RENEW: Duration = Duration::from_secs(3600);
        let shared = Arc::<Shared>::default();
        let theirs = shared.clone();
        let mut since = now();
        let follow = move || {
            let is_over = || theirs.stop.load(Ordering::Relaxed) || engine.system.is_cancelled();
            while !is_over() {
                // The next sweep reports an engine that is away, and replays what this has missed.
                let _ = engine.call(RENEW, async |client| {
                    until(is_over, theirs.follow(client, &mut since)).await
                });
                engine
                    .system
                    .cancel
                    .sleep(if is_over() { Duration::ZERO } else { RECONNECT });
            }
        };
        let thread = std::thread::Builder::new()
            .spawn(follow)
            .map_err(|error| FollowError(error.into()))?;
        Ok(Self {
            address,
            shared,
            thread: Some(thread),
        })
    }

    /// The uses since the last call, by image id and volume name.
    pub fn take(&self) -> Uses {
        std::mem::take(&mut self.shared.uses.lock().expect("no holder panics"))
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.shared.stop.store(true, Ordering::Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    async fn follow(&self, client: &Client, since: &mut Time) -> Result<(), Failure> {
        let mut body = client
            .open(&format!("/events?since={}", since.seconds()))
            .await?;
        let mut pending = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame?.into_data() else {
                continue;
            };
            pending.extend(chunk);
            if pending.len() > crate::model::MAX_REPLY_BYTES {
                return Err(Failure::TooLarge);
            }
            let Some(last_break) = pending.iter().rposition(|&byte| byte == b'\n') else {
                continue;
            };
            let whole_lines: Vec<_> = pending.drain(..=last_break).collect();
            // The next sweep reads a line that makes no sense once more, and reports it.
            for event in whole_lines
                .split(|&byte| byte == b'\n')
                .flat_map(uses_in)
                .flatten()
            {
                *since = event.time.max(*since);
                self.note(client, event).await;
            }
        }
        Ok(())
    }

    async fn note(&self, client: &Client, event: UseEvent) {
        let key = if event.is_volume {
            event.name
        } else {
            // A tag may move before the next sweep, so ask now which image it is.
            let Ok(image) = client
                .get::<replies::Listed>(&format!("/images/{}/json", event.name))
                .await
            else {
                return;
            };
            image.id
        };
        self.uses
            .lock()
            .expect("no holder panics")
            .extend([(key, event.time)]);
    }
}
