//! A probe inside a container.

use std::time::Duration;

use bollard::container::LogOutput;
use bollard::exec::StartExecResults;
use bollard::models::ExecConfig;
use futures_util::TryStreamExt;
use futures_util::future::{Either, select};

use super::client::{Client, Engine, Failure, interruptible, within};
use crate::model::*;
use crate::providers::probes::{Exit, interpret, with_tries};
use crate::providers::system::kill_in_container;

const POLL: Duration = Duration::from_millis(50);

impl Engine {
    pub fn exec(&self, ask::Exec { container, user, run, tries }: &ask::Exec) -> Reading<bool> {
        let config = ExecConfig {
            cmd: Some(run.argv.iter().map(Text::to_string).collect()),
            env: Some(run.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            user: user.as_ref().map(Text::to_string),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..ExecConfig::default()
        };
        with_tries(tries, || {
            let attempt = self.call(run.timeout + self.timeout(), async |client| {
                let id = within(self.timeout().min(run.timeout), async {
                    Ok(client.docker.create_exec(container, config.clone()).await?.id)
                })
                .await?;
                let exit = within(run.timeout, interruptible(finish(client, &id))).await;
                if exit.is_err() {
                    // The API cannot end an exec, but on this machine lapse can.
                    let pid =
                        within(Duration::from_secs(1), async { Ok(client.docker.inspect_exec(&id).await?.pid) }).await;
                    pid.into_iter()
                        .flatten()
                        .filter(|pid| *pid > 1)
                        .for_each(|pid| kill_in_container(pid as u32, container));
                }
                exit
            });
            match attempt {
                Err(Failure::Status(404, _)) => Ok(false),
                Err(Failure::Status(409, message)) if message.contains("is not running") => Ok(false),
                Err(timed_out @ Failure::TimedOut(_)) => interpret(Err(timed_out.to_string()), run, tries),
                other => interpret(
                    other.map_err(|failure| format!("could not be run in the container ({failure})")),
                    run,
                    tries,
                ),
            }
        })
    }
}

/// Waits for the process itself, since a child that it leaves behind keeps the stream open.
async fn finish(client: &Client, id: &str) -> Result<Exit, Failure> {
    let StartExecResults::Attached { mut output, .. } = client.docker.start_exec(id, None).await? else {
        return Err(Failure::Other("the engine did not attach to it".into()));
    };
    let (mut exit, mut said) = (Exit { code: 0, stdout: Vec::new(), stderr: Vec::new() }, Vec::new());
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
                other if said.is_empty() => said = other.into_bytes().to_vec(),
                _ => {}
            }
            tokio::task::yield_now().await;
        }
        Ok::<_, Failure>(())
    };
    let code = match select(Box::pin(read), Box::pin(exited())).await {
        Either::Left((read, exited)) => read.and(exited.await)?,
        // What it said last may still be on its way, and tells a no from a failure.
        Either::Right((code, read)) => {
            tokio::time::timeout(Duration::from_secs(1), read).await.unwrap_or(Ok(())).and(code)?
        }
    };
    // That the program is missing comes on stdout.
    if code > 1 && exit.stderr.is_empty() {
        exit.keep_stderr(&said);
    }
    Ok(Exit { code, ..exit })
}
