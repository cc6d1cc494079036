//! Files that lapse writes for later: each says what it is and its version, and shows any damage or edit.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::model::{plainly, value_digest, without_bom};

pub trait Stored: Serialize + DeserializeOwned {
    /// As in "a saved plan".
    const WHAT: &str;
    const FORMAT: &str;
    const VERSION: u64;

    fn save(&self, path: &Path) -> Result<(), String> {
        let body = serde_json::to_value(self).map_err(|error| error.to_string())?;
        let mut file =
            json!({ "format": Self::FORMAT, "format_version": Self::VERSION, "checksum": value_digest(&body) });
        file["body"] = body;
        replace(path, &(file.to_string() + "\n"), 0o600)
    }

    fn load(path: &Path) -> Result<Self, String> {
        let refuse = |why: String| format!("cannot use {} as a {}: {why}", path.display(), Self::WHAT);
        let text = std::fs::read_to_string(path).map_err(|error| refuse(plainly(error)))?;
        let mut file: Value = serde_json::from_str(without_bom(&text)).map_err(|error| {
            refuse(if error.is_eof() { "it is truncated".into() } else { format!("it is not valid JSON ({error})") })
        })?;
        if file["format"] != Self::FORMAT {
            return Err(refuse("lapse did not write it as one".into()));
        }
        match file["format_version"].as_u64() {
            Some(version) if version > Self::VERSION => {
                Err(refuse(format!("its format is version {version}, which needs a newer lapse")))
            }
            Some(1..)
                if file.as_object().is_some_and(|keys| keys.len() == 4)
                    && file["checksum"] == value_digest(&file["body"]).to_string() =>
            {
                serde_json::from_value(file["body"].take()).map_err(|error| refuse(format!("it is damaged ({error})")))
            }
            _ => Err(refuse("it has been edited or damaged: its checksum does not match".into())),
        }
    }
}

/// Writes a file so that a reader sees the old or the new one, and never half.
pub fn replace(path: &Path, text: &str, mode: u32) -> Result<(), String> {
    let write = || {
        // A pipe or a device, such as `/dev/stdout`, is written to and not replaced.
        if path.symlink_metadata().is_ok_and(|meta| !meta.is_file()) {
            return std::fs::write(path, text);
        }
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        let mut file = tempfile::Builder::new().prefix(".lapse-tmp-").tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().set_permissions(PermissionsExt::from_mode(mode))?;
        Ok(file.persist(path).map(drop)?)
    };
    write().map_err(|error| format!("cannot write {} ({})", path.display(), plainly(error)))
}
