//! The text of a policy: one file, or the `*.toml` files of a folder.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::model::{Text, digest, plainly};

pub const MAX_POLICY_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Source {
    /// As diagnostics show it.
    pub name: String,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Sources {
    /// The file or folder, absolute. If the file is a symbolic link, this is the link and not its
    /// target, because the target of a mounted ConfigMap changes with every update.
    pub path: PathBuf,
    pub folder: Text,
    pub files: Vec<Source>,
    pub paths: Vec<PathBuf>,
}

/// Why a policy's text could not be read. Each path is as the user gave it.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("cannot read the policy {} ({})", .path.display(), describe(.cause))]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("the policy folder {} holds no *.toml file", .0.display())]
    EmptyFolder(PathBuf),
    #[error("the policy {} is larger than the limit of 1 MiB", .0.display())]
    TooLarge(PathBuf),
    #[error("the policy {} is not UTF-8; save it as UTF-8", .0.display())]
    NotUtf8(PathBuf),
}

/// `plainly` takes its error by value, and an `io::Error` cannot be cloned.
fn describe(error: &io::Error) -> String {
    plainly(io::Error::other(error.to_string()))
}

impl Sources {
    /// Whether a file of this name belongs to a policy folder. Editors' hidden copies do not.
    pub fn belongs(name: &str) -> bool {
        !name.starts_with('.') && name.to_lowercase().ends_with(".toml")
    }

    pub fn read(given: &Path) -> Result<Self, SourceError> {
        let unreadable = |cause| SourceError::Unreadable {
            path: given.into(),
            cause,
        };
        let is_folder = fs::metadata(given).map_err(unreadable)?.is_dir();
        let given_folder = if is_folder {
            given
        } else {
            given.parent().unwrap_or(given)
        };
        // The parent of a bare file name is the empty path, which `canonicalize` refuses.
        let folder = fs::canonicalize(Path::new(".").join(given_folder)).map_err(unreadable)?;
        let names = if is_folder {
            Self::names_in(&folder).map_err(unreadable)?
        } else {
            Vec::from_iter(given.file_name().map(OsString::from))
        };
        let Some(first) = names.first() else {
            return Err(SourceError::EmptyFolder(given.into()));
        };
        let path = if is_folder {
            folder.clone()
        } else {
            folder.join(first)
        };

        let mut files = Vec::new();
        let mut bytes_left = MAX_POLICY_BYTES;
        for name in &names {
            let shown = given_folder.join(name);
            let bytes = read_at_most(&folder.join(name), bytes_left + 1).map_err(|cause| {
                SourceError::Unreadable {
                    path: shown.clone(),
                    cause,
                }
            })?;
            if bytes.len() as u64 > bytes_left {
                return Err(SourceError::TooLarge(given.into()));
            }
            bytes_left -= bytes.len() as u64;
            let text = String::from_utf8(bytes).map_err(|_| SourceError::NotUtf8(shown.clone()))?;
            files.push(Source {
                name: shown.display().to_string(),
                text,
            });
        }
        let paths = names.iter().map(|name| folder.join(name)).collect();
        Ok(Self {
            path,
            folder: Text::of_path(&folder),
            files,
            paths,
        })
    }

    /// The names of the policy files in `folder`, sorted.
    fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            if Self::belongs(&name.to_string_lossy()) {
                names.push(name);
            }
        }
        names.sort();
        Ok(names)
    }

    /// A hash of the text of all the files, which shows whether the policy has changed.
    pub fn digest(&self) -> String {
        digest(
            self.files
                .iter()
                .map(|file| digest(&file.text))
                .collect::<String>(),
        )
    }
}

fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
