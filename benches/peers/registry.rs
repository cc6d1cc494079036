//! Tags in a Distribution of the benchmark's own.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::race::{Bench, Contender, output, race, verdict};

struct Registry<'b>(&'b Bench);

impl Registry<'_> {
    fn script(&self, verb: &str) -> Command {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.ci/registry"));
        command.arg(verb).arg(self.0.path("registry"));
        command
    }

    /// Into Distribution's own folder, which is many times as fast as pushing.
    fn write(&self, path: &str, text: &str) {
        let path = self.0.path("registry/data/docker/registry/v2").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// `links` is the repository's folder for blobs of this sort.
    fn blob(&self, (repo, links): (&str, &str), kind: &str, text: &str) -> Value {
        let digits: String = Sha256::digest(text)
            .iter()
            .map(|it| format!("{it:02x}"))
            .collect();
        let digest = format!("sha256:{digits}");
        self.write(
            &format!("blobs/sha256/{}/{digits}/data", &digits[..2]),
            text,
        );
        self.write(
            &format!("repositories/{repo}/{links}/sha256/{digits}/link"),
            &digest,
        );
        json!({ "mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest, "size": text.len() })
    }

    /// Each tag is an old image of its own, on four layers that all share.
    fn fill(&self, repo: &str, count: usize) {
        let layer = |text: &str| self.blob((repo, "_layers"), "layer.v1.tar", text);
        let shared = ["a", "b", "c", "d"].map(layer);
        for number in 0..count {
            let layers = [&shared[..], &[layer(&format!("{repo} {number}"))]].concat();
            let rootfs = json!({ "type": "layers", "diff_ids": Vec::from_iter(layers.iter().map(|it| &it["digest"])) });
            let config = json!({ "created": "2020-01-01T00:00:00Z", "os": "linux", "architecture": "amd64", "rootfs": rootfs });
            let config = self.blob((repo, "_layers"), "config.v1+json", &config.to_string());
            let kind = "application/vnd.oci.image.manifest.v1+json";
            let body = json!({ "schemaVersion": 2, "mediaType": kind, "config": config, "layers": layers });
            let manifest = self.blob(
                (repo, "_manifests/revisions"),
                "manifest.v1+json",
                &body.to_string(),
            );
            let link = format!("repositories/{repo}/_manifests/tags/pr-{number}/current/link");
            self.write(&link, manifest["digest"].as_str().unwrap());
        }
    }
}

impl Drop for Registry<'_> {
    fn drop(&mut self) {
        output(&mut self.script("down"));
    }
}

pub fn tags(bench: &Bench) {
    let registry = Registry(bench);
    let url = output(&mut registry.script("up"));
    let (url, host) = (url.trim(), url.trim().trim_start_matches("http://"));
    registry.fill("small", 2000);
    registry.fill("large", 20_000);
    let plan = |repo: &str| {
        let rule = format!(
            "registry = 'main'\nrepos = '{repo}'\nnames = 'pr-*'\nsince = 'created'\nretention = '14d'\nkeep_last = 3"
        );
        bench.lapse(
            "plan",
            repo,
            &format!("[registries.main]\nurl = '{url}'\nused_by = []\n[tags.old]\n{rule}"),
        )
    };
    // A manifest's digest follows from its text, so the loop need not ask for that.
    let script = format!(
        "for tag in $(crane ls {host}/small); do crane manifest {host}/small:$tag; crane config {host}/small:$tag; echo; done | grep -c created"
    );
    let mut crane = bench.command("sh -ec");
    crane.arg(script);
    let planners = vec![
        Contender("lapse plan", plan("small"), "1997 to delete".into()),
        Contender("a loop of crane", crane, "2000".into()),
        Contender(
            "lapse plan, 20,000",
            plan("large"),
            "19997 to delete".into(),
        ),
    ];
    let times = race("plan: 2,000 tags", 5, planners, |_| {}, |_| {});
    times.compare(&["a loop of crane"], 0.2);
    verdict(
        "20,000 / 2,000",
        times.of("lapse plan, 20,000") / times.of("lapse plan"),
        11.0,
    );
    println!(
        "  peak MB for 20,000: {:.0}",
        bench.cost(&plan("large")).peak_megabytes
    );
}
