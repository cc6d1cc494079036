//! The environment variables that lapse was given. It never reads those of its process.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

#[derive(Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl<Name: Into<OsString>, Value: Into<OsString>> FromIterator<(Name, Value)> for Environment {
    fn from_iter<All: IntoIterator<Item = (Name, Value)>>(all: All) -> Self {
        Self(
            all.into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    }
}

impl Environment {
    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(self.get(name)?.to_string_lossy().into_owned())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    /// `HOME`, or else the folder that the user's account names.
    pub fn home(&self) -> Option<PathBuf> {
        let of_account = || Some(nix::unistd::User::from_uid(super::uid().into()).ok()??.dir);
        self.path("HOME")
            .or_else(of_account)
            .filter(|home| home.is_absolute())
    }

    /// Where programs are looked for.
    pub fn search_path(&self) -> &OsStr {
        self.get("PATH")
            .unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref())
    }
}
