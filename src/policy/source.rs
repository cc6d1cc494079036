//! The text of a policy: one file, or the `*.toml` files of a folder.

use std::fs::{self, File};
use std::io::Read;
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
    /// The file or folder, absolute. A link that is the file's own name is kept: a mounted ConfigMap's target
    /// changes with every update.
    pub path: PathBuf,
    pub folder: Text,
    pub files: Vec<Source>,
    pub paths: Vec<PathBuf>,
}

impl Sources {
    /// Whether a file of this name belongs to a policy folder. Editors' hidden copies do not.
    pub fn belongs(name: &str) -> bool {
        !name.starts_with('.') && name.to_lowercase().ends_with(".toml")
    }

    pub fn read(given: &Path) -> Result<Self, String> {
        let cannot = |path: &Path, error| format!("cannot read the policy {} ({})", path.display(), plainly(error));
        let is_folder = fs::metadata(given).map_err(|error| cannot(given, error))?.is_dir();
        let shown = if is_folder { given } else { given.parent().unwrap_or(given) };
        let folder = fs::canonicalize(Path::new(".").join(shown)).map_err(|error| cannot(given, error))?;
        let mut names = Vec::from_iter(given.file_name().filter(|_| !is_folder).map(ToOwned::to_owned));
        if is_folder {
            for entry in fs::read_dir(&folder).map_err(|error| cannot(given, error))? {
                names.push(entry.map_err(|error| cannot(given, error))?.file_name());
            }
            names.retain(|name| Self::belongs(&name.to_string_lossy()));
            names.sort();
        }
        let Some(first) = names.first() else {
            return Err(format!("the policy folder {} holds no *.toml file", given.display()));
        };
        let path = if is_folder { folder.clone() } else { folder.join(first) };

        let (mut files, mut room) = (Vec::new(), MAX_POLICY_BYTES);
        for name in &names {
            let (shown, mut bytes) = (shown.join(name), Vec::new());
            let read = File::open(folder.join(name)).and_then(|file| file.take(room + 1).read_to_end(&mut bytes));
            let size = read.map_err(|error| cannot(&shown, error))? as u64;
            room = room
                .checked_sub(size)
                .ok_or_else(|| format!("the policy {} is larger than the limit of 1 MiB", given.display()))?;
            let text = String::from_utf8(bytes)
                .map_err(|_| format!("the policy {} is not UTF-8; save it as UTF-8", shown.display()))?;
            files.push(Source { name: shown.display().to_string(), text });
        }
        let paths = names.iter().map(|name| folder.join(name)).collect();
        Ok(Self { path, folder: Text::of_path(&folder), files, paths })
    }

    /// Tells one policy text from another.
    pub fn digest(&self) -> String {
        digest(self.files.iter().map(|file| digest(&file.text)).collect::<String>())
    }
}
