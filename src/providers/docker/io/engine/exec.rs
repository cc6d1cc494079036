//! A probe inside a container.

use std::time::Duration;

use futures_util::future::{Either, select};
use http_body_util::BodyExt;
use serde_json::json;

use super::client::{Client, Engine, interruptible, parse, whole, within};
use super::failure::{Failure, Refusal};
use super::replies;
use crate::model::{MAX_REPLY_BYTES, Text, Unknown};
use crate::os::{Exit, interpret, kill_in_container, with_tries};
use crate::providers::docker::readings::ask;

const POLL: Duration = Duration::from_millis(50);

/// Why a command in a container gave no exit code. Each message completes a sentence that starts
/// with the command.
#[derive(Debug, thiserror::Error)]
enum ExecError {
    #[error(transparent)]
    TimedOut(Failure),
    #[error("could not be run in the container ({0})")]
    NotRun(Failure),
}

impl From<Failure> for ExecError {
    fn from(failure: Failure) -> Self {
        if matches!(failure, Failure::TimedOut(_)) {
            Self::TimedOut(failure)
        } else {
            Self::NotRun(failure)
        }
    }
}

impl Engine {
    pub fn exec(
        &self,
        ask::Exec {
            container,
            user,
            run,
            tries,
        }: &ask::Exec,
    ) -> Result<bool, Unknown> {
        let variables = run.env.iter();
        let config = json!({
            "Cmd": Vec::from_iter(run.argv.iter().map(Text::to_string)),
            "Env": Vec::from_iter(variables.map(|(name, value)| format!("{name}={value}"))),
            "User": user.as_ref().map_or_else(String::new, Text::to_string),
            "AttachStdout": true,
            "AttachStderr": true,
        });
        let path = format!("/containers/{container}/exec");
        with_tries(&self.system, tries, || {
            let attempt = self.call(run.timeout + self.timeout(), async |client| {
                let id = within(self.timeout().min(run.timeout), async {
                    let reply = whole(client.post(&path, &config).await?).await?;
                    Ok(parse::<replies::NewExec>(&path, &reply)?.id)
                })
                .await?;
                let exit = within(
                    run.timeout,
                    interruptible(&self.system, finish(client, &id)),
                )
                .await;
                if exit.is_err() {
                    // The API cannot end an exec, but on this machine lapse can.
                    let pid = within(Duration::from_secs(1), async {
                        Ok(inspect(client, &id).await?.pid)
                    })
                    .await;
                    if let Ok(Some(pid)) = pid
                        && pid > 1
                    {
                        kill_in_container(&self.system, pid, container);
                    }
                }
                exit
            });
            match attempt {
                Err(failure)
                    if failure.is(Refusal::NoContainer) || failure.is(Refusal::NotRunning) =>
                {
                    Ok(false)
                }
                // The command has ended with its container, or could not start in one that was ending.
                Ok(Exit { code: 126.., .. }) | Err(_)
                    if !matches!(attempt, Err(Failure::TimedOut(_)))
                        && self.is_ending(container) =>
                {
                    Ok(false)
                }
                other => interpret(other.map_err(ExecError::from), run, tries),
            }
        })
    }
}

impl Engine {
    /// Whether a container has stopped or crashed. The engine takes a moment to notice.
    fn is_ending(&self, container: &str) -> bool {
        let has_ended = self.call(self.timeout(), async |client| {
            for _ in 0..6 {
                let path = format!("/containers/{container}/json");
                let replies::Container { state, .. } = client.get(&path).await?;
                if !state.running || state.status == "restarting" {
                    return Ok(true);
                }
                tokio::time::sleep(POLL).await;
            }
            Ok(false)
        });
        matches!(has_ended, Ok(true))
    }
}

async fn inspect(client: &Client, id: &str) -> Result<replies::Exec, Failure> {
    client.get(&format!("/exec/{id}/json")).await
}

/// A piece of a command's output.
struct Frame {
    is_stderr: bool,
    text: Vec<u8>,
}

impl Frame {
    /// Takes the first frame out of what has come so far, if all of it has. The engine starts each
    /// with eight bytes: its stream's number, three zeros and its length.
    fn take(received: &mut Vec<u8>) -> Option<Self> {
        let ([stream, _, _, _, length @ ..], rest) = received.split_first_chunk::<8>()?;
        let frame = Self {
            is_stderr: *stream == 2,
            text: rest.get(..u32::from_be_bytes(*length) as usize)?.to_vec(),
        };
        received.drain(..8 + frame.text.len());
        Some(frame)
    }
}

/// Waits for the process itself, since a child that it leaves behind keeps the stream open.
async fn finish(client: &Client, id: &str) -> Result<Exit, Failure> {
    let attached = json!({ "Detach": false, "Tty": false });
    let mut output = client.post(&format!("/exec/{id}/start"), &attached).await?;
    let mut exit = Exit::default();
    let mut first_stdout = Vec::new();
    let exited = async || loop {
        match inspect(client, id).await? {
            state
                if !state.running
                    && let Some(code) = state.exit_code =>
            {
                return Ok::<_, Failure>(code);
            }
            _ => tokio::time::sleep(POLL).await,
        }
    };
    let read = async {
        let mut received = Vec::new();
        while let Some(piece) = output.frame().await {
            received.extend(piece?.data_ref().into_iter().flatten());
            while let Some(Frame { is_stderr, text }) = Frame::take(&mut received) {
                if is_stderr {
                    exit.keep_stderr(&text);
                } else if first_stdout.is_empty() {
                    first_stdout = text;
                }
            }
            if received.len() > MAX_REPLY_BYTES {
                return Err(Failure::TooLarge);
            }
            tokio::task::yield_now().await;
        }
        Ok::<_, Failure>(())
    };
    let code = match select(Box::pin(read), Box::pin(exited())).await {
        Either::Left((read, exited)) => read.and(exited.await)?,
        // The end of stderr may still be on its way, and it decides whether exit code 1 is a no or
        // a failure.
        Either::Right((code, read)) => {
            match tokio::time::timeout(Duration::from_secs(1), read).await {
                Ok(read) => read.and(code)?,
                Err(_) => code?,
            }
        }
    };
    // The engine reports a missing program on stdout.
    if code > 1 && exit.stderr.is_empty() {
        exit.keep_stderr(&first_stdout);
    }
    Ok(Exit { code, ..exit })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_taken_only_once_it_is_whole() {
        let (mut received, mut frames) = (Vec::new(), Vec::new());
        for byte in b"\x01\0\0\0\0\0\0\x03out\x02\0\0\0\0\0\0\x02no" {
            received.push(*byte);
            frames.extend(Frame::take(&mut received).map(|it| (it.is_stderr, it.text)));
        }
        assert_eq!(frames, [(false, b"out".to_vec()), (true, b"no".to_vec())]);
        assert!(received.is_empty());
    }
}
