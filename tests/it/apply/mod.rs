//! From the plan to the last deletion: the prompt, saved plans, the second look, hooks, the lock,
//! signals and crashes.

mod crash;
mod lock;
mod outcomes;
pub mod prompt;
mod saved_plans;
mod second_look;
mod signals;
mod troubled_machine;

use std::fs::File;

use crate::harness::{Output, Running, World, wait_for};

/// A hook that says it has started, and waits until the test writes `go` or its world is gone.
pub const GATE: &str =
    "['sh', '-c', 'touch waiting; while [ -e waiting -a ! -e go ]; do sleep 0.02; done']";

/// lapse in the background, with its output in files.
pub struct Background<'w> {
    world: &'w World,
    process: Running,
}

impl<'w> Background<'w> {
    /// Returns once lapse has reached a [`GATE`].
    pub fn at_gate(world: &'w World, args: &str) -> Self {
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(world.path(name)).unwrap());
        // If the tests run under `nohup`, lapse would inherit that.
        let process = Running(
            world
                .command_under(&["env", "--default-signal=HUP"], args.split(' '))
                .stdout(stdout)
                .stderr(stderr)
                .spawn()
                .unwrap(),
        );
        wait_for("the hook", || world.path("waiting").exists());
        Self { world, process }
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        self.process.signal(signal);
    }

    pub fn open_gate(mut self) -> Output {
        self.world.write("go", "");
        let code = self.process.finish();
        Output {
            code,
            stdout: self.world.read("stdout"),
            stderr: self.world.read("stderr"),
        }
    }
}
