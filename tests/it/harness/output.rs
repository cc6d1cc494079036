//! What lapse printed, and assertions on it.

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// A JSON plan.
pub struct Plan {
    pub json: Value,
    pub root: PathBuf,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8(bytes).expect("lapse prints UTF-8"));
        assert!(!stderr.contains("panicked"), "{stderr}");
        Self {
            code: output.status.code(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no `{words}` in:\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}{}", self.stdout, self.stderr))
    }
}

impl Plan {
    pub fn resources(&self) -> &[Value] {
        self.json["resources"].as_array().unwrap()
    }

    /// By a path in the world, a Docker name or a record's id.
    #[track_caller]
    pub fn get(&self, name: &str) -> &Value {
        let path = self.root.join(name);
        // Podman calls a local image `localhost/…`.
        let spellings = [
            name,
            path.to_str().unwrap_or(name),
            &format!("localhost/{name}"),
        ];
        let found = self
            .resources()
            .iter()
            .find(|resource| spellings.iter().any(|name| resource["name"] == *name));
        found.unwrap_or_else(|| panic!("{name} is not in {:#}", self.json))
    }

    /// `decision` is an action and a reason: `"keep in-use"`.
    #[track_caller]
    pub fn says(&self, name: &str, decision: &str) -> &Self {
        let found = self.get(name);
        assert_eq!(
            format!(
                "{} {}",
                found["action"].as_str().unwrap(),
                found["reason"].as_str().unwrap()
            ),
            decision,
            "{found:#}"
        );
        self
    }

    /// The names of the deletions, sorted, with paths relative to the world.
    pub fn deletions(&self) -> Vec<String> {
        let prefix = format!("{}/", self.root.display());
        let going = self
            .resources()
            .iter()
            .filter(|resource| resource["action"] == "delete");
        let mut names: Vec<_> = going
            .map(|resource| {
                resource["name"]
                    .as_str()
                    .unwrap()
                    .trim_start_matches(&prefix)
                    .to_owned()
            })
            .collect();
        names.sort();
        names
    }
}
