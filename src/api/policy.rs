//! A policy's text.

use std::collections::BTreeMap;
use std::path::Path;

use crate::model::{Text, plainly};
use crate::policy::{Source, Sources};
use crate::{Error, ErrorKind};

/// The text of a policy, with values for its variables. [`Builder::build`](crate::Builder::build) checks
/// it, since a provider may add words to the language.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) sources: Sources,
    pub(crate) vars: BTreeMap<String, String>,
    /// It is from [`Self::for_cleaning`], so it is in no file that a person could edit.
    pub(crate) is_for_cleaning: bool,
}

impl Policy {
    /// Reads a file, or the `*.toml` files of a folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let sources = Sources::read(path).map_err(|why| match path.symlink_metadata() {
            Ok(_) => ErrorKind::Policy.says(why),
            Err(_) => ErrorKind::NotFound.says(format_args!(
                "{why}; name one with --policy, or start one with `lapse init`"
            )),
        })?;
        Ok(Self {
            sources,
            is_for_cleaning: false,
            vars: BTreeMap::new(),
        })
    }

    /// A policy that is in no file. Its relative paths start at `folder`, and its commands run there.
    ///
    /// Its state belongs to that folder, unless it has a `name`.
    pub fn from_text(text: impl Into<String>, folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let cannot = |error| {
            Error::io(format_args!(
                "cannot read the folder {} ({})",
                folder.display(),
                plainly(error)
            ))
        };
        let path = folder.canonicalize().map_err(cannot)?;
        let files = vec![Source {
            name: "the policy".into(),
            text: text.into(),
        }];
        let sources = Sources {
            folder: Text::of_path(&path),
            path,
            files,
            paths: Vec::new(),
        };
        Ok(Self {
            sources,
            is_for_cleaning: false,
            vars: BTreeMap::new(),
        })
    }

    /// Overrides the policy's variable `name`.
    #[must_use]
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.vars.insert(name.into(), value.into());
        self
    }

    /// Whether `folder` has a file that [`Self::load`] would read.
    pub fn is_in(folder: &Path) -> bool {
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| Sources::belongs(&entry.file_name().to_string_lossy()))
    }

    /// Reads a duration as a policy spells it, such as `14d`. A bare `m` may mean minutes or months,
    /// and is refused unless the duration `is_short`.
    pub fn duration(text: &str, is_short: bool) -> Result<std::time::Duration, Error> {
        use crate::policy::{Minutes, parse_duration};
        parse_duration(
            text,
            if is_short {
                Minutes::Implied
            } else {
                Minutes::Ambiguous
            },
        )
        .map_err(Error::usage)
    }

    /// Reads a size as a policy spells it, such as `20GB`.
    pub fn size(text: &str) -> Result<u64, Error> {
        crate::policy::parse_size(text).map_err(Error::usage)
    }
}
