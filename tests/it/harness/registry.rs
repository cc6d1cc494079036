//! A real registry of one test's own. A name such as `pr-1` is in the repository [`APP`], and `team/web:pr-1` is not.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{REPOSITORY, World, days_ago, has, run};

/// Gitea wants its owner's name first.
pub const APP: &str = "lapse/app";
/// `lapse:open-sesame`, as Docker stores it.
pub const LOGIN: &str = "bGFwc2U6b3Blbi1zZXNhbWU=";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
/// The size of the layer that all images share, and of each one's own.
pub const LAYER_BYTES: u64 = 10_000;

pub struct Registry {
    pub url: String,
    pub host: String,
    pub folder: PathBuf,
    /// The digest that each name was last pushed with.
    pushed: RefCell<BTreeMap<String, String>>,
    blobs: RefCell<Vec<(String, String)>>,
    serial: Cell<u32>,
}

fn script(verb: &str, folder: &Path) -> Command {
    let mut command = Command::new(Path::new(REPOSITORY).join(".ci/registry"));
    command.arg(verb).arg(folder);
    command
}

fn split(name: &str) -> (&str, &str) {
    name.split_once(':').unwrap_or((APP, name))
}

/// The digest of a descriptor, which is what every push returns.
pub fn digest(descriptor: &Value) -> &str {
    descriptor["digest"].as_str().unwrap()
}

impl World {
    /// `options` are those of `.ci/registry up`.
    pub fn registry(&self, options: &[&str]) -> Option<Registry> {
        let server = if options.contains(&"--gitea") {
            "gitea"
        } else {
            "docker-registry"
        };
        if ![server, "crane", "curl"].into_iter().all(has) {
            return None;
        }
        let folder = tempfile::tempdir_in(&self.top).unwrap().keep();
        let url = run(script("up", &folder).args(options));
        let host = url.split_once("://").unwrap().1.to_owned();
        let config = json!({ "auths": { &host: { "auth": LOGIN } } });
        std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
        Some(Registry {
            url,
            host,
            folder,
            pushed: RefCell::default(),
            blobs: RefCell::default(),
            serial: Cell::default(),
        })
    }
}

impl Registry {
    /// `[registries.main]`, with the alias `registry.test`.
    pub fn table(&self, used_by: &str) -> String {
        format!(
            "[registries.main]\nurl = '{}'\naliases = 'registry.test'\nused_by = [{used_by}]\n",
            self.url
        )
    }

    /// The `Location` of the reply.
    fn send(&self, method: &str, url: &str, (kind, body): (&str, &[u8])) -> String {
        let file = self.folder.join("body");
        std::fs::write(&file, body).unwrap();
        run(Command::new("curl")
            .args([
                "-sSfk",
                "--noproxy",
                "*",
                "-o",
                "/dev/null",
                "-w",
                "%header{location}",
                "-X",
                method,
            ])
            .args([
                "-u",
                "lapse:open-sesame",
                "-H",
                &format!("Content-Type: {kind}"),
                "--data-binary",
            ])
            .arg(format!("@{}", file.display()))
            .arg(if url.starts_with('/') {
                format!("{}{url}", self.url)
            } else {
                url.into()
            }))
    }

    fn describe(kind: &str, bytes: &[u8]) -> Value {
        let digits: String = Sha256::digest(bytes)
            .iter()
            .map(|it| format!("{it:02x}"))
            .collect();
        json!({ "mediaType": kind, "digest": format!("sha256:{digits}"), "size": bytes.len() })
    }

    pub fn blob(&self, repo: &str, kind: &str, bytes: &[u8]) -> Value {
        let (blob, raw) = (Self::describe(kind, bytes), "application/octet-stream");
        let key = (repo.into(), digest(&blob).into());
        if !self.blobs.borrow().contains(&key) {
            let upload = self.send("POST", &format!("/v2/{repo}/blobs/uploads/"), (raw, b""));
            let sign = if upload.contains('?') { '&' } else { '?' };
            self.send(
                "PUT",
                &format!("{upload}{sign}digest={}", digest(&blob)),
                (raw, bytes),
            );
            self.blobs.borrow_mut().push(key);
        }
        blob
    }

    /// With an empty tag, it has only its digest.
    pub fn manifest(&self, name: &str, kind: &str, mut body: Value) -> Value {
        (body["schemaVersion"], body["mediaType"]) = (json!(2), json!(kind));
        let ((repo, tag), text) = (split(name), body.to_string());
        let descriptor = Self::describe(kind, text.as_bytes());
        let reference = if tag.is_empty() {
            digest(&descriptor)
        } else {
            tag
        };
        self.send(
            "PUT",
            &format!("/v2/{repo}/manifests/{reference}"),
            (kind, text.as_bytes()),
        );
        self.pushed
            .borrow_mut()
            .insert(format!("{repo}:{tag}"), digest(&descriptor).into());
        descriptor
    }

    /// A new image, which was built so many days ago.
    pub fn image(&self, name: &str, days: i64) -> Value {
        self.image_with(name, json!({ "created": days_ago(days) }))
    }

    pub fn images(&self, names: &[&str], days: i64) {
        for name in names {
            self.image(name, days);
        }
    }

    pub fn image_with(&self, name: &str, mut config: Value) -> Value {
        let (repo, serial) = (
            split(name).0,
            self.serial.replace(self.serial.get() + 1) + 1,
        );
        let layer = |number: u32| {
            let bytes = format!("{number:0width$}", width = LAYER_BYTES as usize);
            self.blob(
                repo,
                "application/vnd.oci.image.layer.v1.tar",
                bytes.as_bytes(),
            )
        };
        let layers = [layer(0), layer(serial)];
        let platform = json!({ "os": config["os"].as_str().unwrap_or("linux"), "architecture": format!("arch{serial}") });
        (config["os"], config["architecture"]) =
            (platform["os"].clone(), platform["architecture"].clone());
        config["rootfs"] = json!({ "type": "layers", "diff_ids": layers.each_ref().map(digest) });
        let config = self.blob(
            repo,
            "application/vnd.oci.image.config.v1+json",
            config.to_string().as_bytes(),
        );
        let mut image = self.manifest(
            name,
            MANIFEST,
            json!({ "config": config, "layers": layers }),
        );
        image["platform"] = platform;
        image
    }

    pub fn index(&self, name: &str, children: &[&Value]) -> Value {
        self.manifest(name, INDEX, json!({ "manifests": children }))
    }

    /// An artifact that is about `subject`.
    pub fn referrer(&self, name: &str, subject: &Value) -> Value {
        let repo = split(name).0;
        let note = self.blob(
            repo,
            "application/spdx+json",
            subject.to_string().as_bytes(),
        );
        let config = self.blob(repo, "application/vnd.oci.empty.v1+json", b"{}");
        let subject = json!({ "mediaType": subject["mediaType"], "digest": subject["digest"], "size": subject["size"] });
        let body = json!({ "artifactType": "application/spdx+json", "config": config, "layers": [note], "subject": subject });
        self.manifest(name, MANIFEST, body)
    }

    /// Signs as cosign does, and attaches a referrer under the tag that stands in for the referrers API. Returns those
    /// two tags, and the untagged referrer.
    pub fn sign(&self, subject: &Value) -> ([String; 2], Value) {
        let stem = digest(subject).replace(':', "-");
        let (signature, referrer) = (format!("{stem}.sig"), self.referrer("", subject));
        self.image(&signature, 0);
        self.index(&stem, &[&referrer]);
        ([stem, signature], referrer)
    }

    /// A client that is not lapse.
    pub fn crane(&self, args: &[&str]) -> Command {
        let mut command = Command::new("crane");
        command
            .args(args)
            .arg("--insecure")
            .env("DOCKER_CONFIG", &self.folder);
        command
    }

    /// Gives an image of [`APP`] one more tag, or moves that tag to it.
    pub fn tag(&self, tag: &str, image: &Value) {
        run(&mut self.crane(&[
            "tag",
            &format!("{}/{APP}@{}", self.host, digest(image)),
            tag,
        ]));
        self.pushed
            .borrow_mut()
            .insert(format!("{APP}:{tag}"), digest(image).into());
    }

    pub fn has(&self, manifest: &Value) -> bool {
        let name = format!("{}/{APP}@{}", self.host, digest(manifest));
        self.crane(&["manifest", &name])
            .output()
            .unwrap()
            .status
            .success()
    }

    /// After the registry's own garbage collection, [`APP`] has just these tags, and each pulls as it was pushed.
    #[track_caller]
    pub fn expect(&self, tags: &[&str]) {
        self.expect_in(APP, tags);
    }

    #[track_caller]
    pub fn expect_in(&self, repo: &str, tags: &[&str]) {
        run(&mut script("gc", &self.folder));
        self.blobs.take();
        let listed = run(&mut self.crane(&["ls", &format!("{}/{repo}", self.host)]));
        let (mut left, mut tags) = (Vec::from_iter(listed.lines()), tags.to_vec());
        left.sort_unstable();
        tags.sort_unstable();
        assert_eq!(left, tags);
        for tag in tags {
            let (name, copy) = (
                format!("{}/{repo}:{tag}", self.host),
                tempfile::tempdir().unwrap(),
            );
            run(&mut self.crane(&[
                "pull",
                "--format",
                "oci",
                &name,
                copy.path().to_str().unwrap(),
            ]));
            let pulled = std::fs::read_to_string(copy.path().join("index.json")).unwrap();
            assert!(
                pulled.contains(&self.pushed.borrow()[&format!("{repo}:{tag}")]),
                "{name} is another image"
            );
        }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = script("down", &self.folder).output();
    }
}
