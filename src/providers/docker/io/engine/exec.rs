//! A probe inside a container.

use std::time::Duration;

use bollard::container::LogOutput;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures_util::TryStreamExt;
use futures_util::future::{Either, select};

use super::client::{Client, Engine, interruptible, within};
use super::failure::{Failure, Refusal};
use crate::model::{Text, Unknown};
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
        let config = ExecConfig {
            cmd: Some(run.argv.iter().map(Text::to_string).collect()),
            env: Some(
                run.env
                    .iter()
                    .map(|(name, value)| format!("{name}={value}"))
                    .collect(),
            ),
            user: user.as_ref().map(Text::to_string),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..ExecConfig::default()
        };
        with_tries(&self.system, tries, || {
            let attempt = self.call(run.timeout + self.timeout(), async |client| {
                let id = within(self.timeout().min(run.timeout), async {
                    Ok(client
                        .docker
                        .create_exec(container, config.clone())
                        .await?
                        .id)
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
                        Ok(client.docker.inspect_exec(&id).await?.pid)
                    })
                    .await;
                    if let Ok(Some(pid)) = pid
                        && pid > 1
                    {
                        kill_in_container(&self.system, pid as u32, container);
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
                let state = client
                    .docker
                    .inspect_container(container, None)
                    .await?
                    .state;
                if state.is_some_and(|it| it.running == Some(false) || it.restarting == Some(true))
                {
                    return Ok(true);
                }
                tokio::time::sleep(POLL).await;
            }
            Ok(false)
        });
        matches!(has_ended, Ok(true))
    }
}

/// Waits for the process itself, since a child that it leaves behind keeps the stream open.
async fn finish(client: &Client, id: &str) -> Result<Exit, Failure> {
    let StartExecResults::Attached { mut output, .. } = client.docker.start_exec(id, None).await?
    else {
        return Err(Failure::NotAttached);
    };
    let mut exit = Exit::default();
    let mut first_stdout = Vec::new();
    let exited = async || loop {
        match client.docker.inspect_exec(id).await? {
            state
                if state.running == Some(false)
                    && let Some(code) = state.exit_code =>
            {
                return Ok::<_, Failure>(code);
            }
            _ => tokio::time::sleep(POLL).await,
        }
    };
    let read = async {
        while let Some(chunk) = output.try_next().await? {
            match chunk {
                LogOutput::StdErr { message } => exit.keep_stderr(&message),
                other if first_stdout.is_empty() => first_stdout = other.into_bytes().to_vec(),
                _ => {}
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
