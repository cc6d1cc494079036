//! The machine and the run, as a provider may use them.

use std::any::Any;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::{Failure, Local};
use crate::model::{HashMap, Text};
use crate::os::{self, Purpose};

/// The machine that lapse runs on, during one plan or apply.
#[derive(Clone, Copy)]
pub struct Host<'h>(&'h Local);

/// What [`Host::shared`] has made, by its key.
pub(super) type Shared = Mutex<HashMap<String, Arc<dyn Any + Send + Sync>>>;

impl Local {
    pub fn host(&self) -> Host<'_> {
        Host(self)
    }
}

/// What a program has printed, and how it ended.
#[derive(Debug)]
pub struct Output(os::Exit);

impl Output {
    /// Whether its exit code was 0.
    pub fn is_success(&self) -> bool {
        self.0.code == 0
    }

    /// Its standard output.
    pub fn stdout(&self) -> &[u8] {
        &self.0.stdout
    }
}

/// `exited 2: no such thing`, from its standard error.
impl std::fmt::Display for Output {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Host<'_> {
    /// A variable of [the run's environment](crate::Builder::env). An empty one counts as unset.
    pub fn variable(self, name: &str) -> Option<String> {
        self.0.env.text(name)
    }

    /// The user's home folder.
    pub fn home(self) -> Option<PathBuf> {
        self.0.env.home()
    }

    /// Whether the run has been asked to stop. A listing should then return an error soon.
    pub fn is_cancelled(self) -> bool {
        self.0.is_cancelled()
    }

    /// Returns false, and early, if the run is asked to stop.
    pub fn sleep(self, span: Duration) -> bool {
        self.0.cancel.sleep(span)
    }

    /// Calls `read` with `path`, and gives up if that is on a mount that hangs.
    pub fn read<T: Send + 'static>(
        self,
        path: &Path,
        read: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        os::shares::through(self.0, &Text::of_path(path), |path| read(path.path()))
    }

    /// Runs a program in the policy's folder, with the run's environment. An error completes a sentence that starts
    /// with the program's name.
    pub fn run(
        self,
        (program, arguments): (&str, &[&str]),
        input: &str,
        timeout: Duration,
    ) -> Result<Output, Failure> {
        let mut command = os::command(self.0, program.as_bytes(), &self.0.folder)?;
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind()?;
        command.args(arguments).stdin(file);
        Ok(Output(os::run(self.0, command, timeout, Purpose::Output)?))
    }

    /// Calls `work` for up to `width` items at once. The results are in the order of the items. After an error, no
    /// more are begun.
    pub fn each<T: Sync, R: Send, E: Send + Sync>(
        self,
        items: &[T],
        width: usize,
        work: impl Fn(&T) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        let failure = OnceLock::new();
        let results = os::side_by_side(items, width, |item| {
            match failure.get().is_none().then(|| work(item))? {
                Ok(result) => Some(result),
                Err(error) => {
                    failure.get_or_init(|| error);
                    None
                }
            }
        });
        match failure.into_inner() {
            Some(error) => Err(error),
            None => Ok(results.into_iter().flatten().collect()),
        }
    }

    /// The value of this type that `key` has for the rest of the run, such as a connection. The first call makes it.
    pub fn shared<T: Any + Send + Sync>(self, key: &str, make: impl FnOnce() -> T) -> Arc<T> {
        let key = format!("{} {key}", std::any::type_name::<T>());
        let mut all = self.0.shared.lock().expect("no holder panics");
        let value = all.entry(key).or_insert_with(|| Arc::new(make()));
        value.clone().downcast().expect("the key has the type")
    }
}
