//! The engine's events, which are the only trace of a short-lived container's use of an image or volume.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::client::{Client, Engine, Failure, until};
use super::{inventory, replies};
use crate::model::*;
use crate::providers::system::{interrupt, now};

/// Each event in whole lines that shows a use. One of a shape that lapse does not know shows none.
fn uses_in(lines: &[u8]) -> Vec<(String, Time, bool)> {
    let events =
        lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<replies::Event>(line).ok());
    events
        .filter_map(|event| {
            Some((inventory::used_by(&event)?.to_owned(), Time(event.time_nano), event.kind == "volume"))
        })
        .collect()
}

impl Engine {
    /// The uses among the last events that the engine still has.
    pub fn recent_uses(&self) -> Reading<Uses> {
        // The engine waits for `until` by its own clock.
        let clock = if self.is_on_this_machine()? {
            None
        } else {
            inventory::time(self.read::<replies::Info>("/info")?.system_time.as_deref())
        };
        let until = clock.unwrap_or_else(now);
        let lines = self.look(async |client| {
            // Podman cuts the replay off once `until` has passed, and Docker knows no other way to end it.
            let end = match client.bytes("/libpod/_ping").await {
                Ok(_) => "stream=false".into(),
                Err(Failure::Status(..)) => {
                    format!("until={}.{:09}", until.seconds(), until.0.rem_euclid(1_000_000_000))
                }
                Err(failure) => return Err(failure),
            };
            client.bytes(&format!("/events?since=1&{end}")).await
        })?;
        Ok(uses_in(&lines).into_iter().map(|(name, time, _)| (name, time)).collect())
    }
}

/// Follows an engine's events until dropped, through any number of restarts.
pub struct Follower {
    pub address: String,

    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    uses: Mutex<Uses>,
    stop: AtomicBool,
}

impl Follower {
    pub fn start(engine: Arc<Engine>, address: String) -> Self {
        const RECONNECT: Duration = Duration::from_millis(500);
        const RENEW: Duration = Duration::from_secs(3600);
        let shared = Arc::<Shared>::default();
        let (theirs, mut since) = (shared.clone(), now());
        let thread = std::thread::spawn(move || {
            let is_over = || theirs.stop.load(Ordering::Relaxed) || interrupt::requested();
            while !is_over() {
                // The next sweep reports an engine that is away, and replays what this has missed.
                let _ = engine.call(RENEW, async |client| until(is_over, theirs.follow(client, &mut since)).await);
                interrupt::sleep(if is_over() { Duration::ZERO } else { RECONNECT });
            }
        });
        Self { address, shared, thread: Some(thread) }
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
        let (path, mut pending) = (format!("/events?since={}", since.seconds()), Vec::new());
        let take = async |chunk: &[u8]| {
            pending.extend(chunk);
            let whole: Vec<_> =
                pending.drain(..pending.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)).collect();
            for (name, time, is_volume) in uses_in(&whole) {
                *since = time.max(*since);
                // A tag may move before the next sweep, so ask now which image it is.
                let key = if is_volume {
                    Ok(name)
                } else {
                    client.get::<replies::Listed>(&format!("/images/{name}/json")).await.map(|image| image.id)
                };
                self.uses.lock().expect("no holder panics").extend(key.map(|key| (key, time)));
            }
        };
        client.stream(&path, take).await
    }
}
