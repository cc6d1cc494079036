//! Which images of one registry an object names.
//!
//! A pod has its image in a field `image`, but an operator's object may have it anywhere: in a field of any name, in
//! an argument, in a piece of YAML, or cut up into `repository` and `tag`. So lapse reads every string of an object,
//! and takes each mention of one of the registry's hosts.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

const HUB: &str = "docker.io";
const HUB_SPELLINGS: [&str; 3] = [HUB, "index.docker.io", "registry-1.docker.io"];

/// An object of a cluster or an engine that names some of the registry's images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// `Deployment/ci/web`, or `container web`.
    pub name: String,
    /// Its uid, or its id.
    pub id: String,
    /// Each as `team/app:pr-1` or `team/app@sha256:…`.
    pub images: BTreeSet<String>,
    /// Digests that it runs, each with every repository that it names. Most pairs do not exist, so none is looked up.
    pub guesses: BTreeSet<String>,
}

/// Every way to write the start of an image's name, in lower case, if `host` is one.
pub fn spellings(host: &str) -> Vec<String> {
    let host = host.to_lowercase();
    let (name, path) = host.split_at(host.find('/').unwrap_or(host.len()));
    let name = name.strip_suffix(":443").unwrap_or(name);
    let has_port = name.rsplit(']').next().is_some_and(|end| end.contains(':'));
    let names = match (HUB_SPELLINGS.contains(&name), has_port) {
        (true, _) => HUB_SPELLINGS.map(String::from).into(),
        (false, true) => vec![name.into()],
        (false, false) => vec![name.into(), format!("{name}:443")],
    };
    names.into_iter().map(|name| name + path).collect()
}

/// Takes in the strings of one object.
pub struct Mentions<'h> {
    /// As [`spellings`] gives them.
    hosts: &'h [String],
    images: BTreeSet<String>,
    repos: BTreeSet<String>,
    /// The repositories that are named with no tag. Another field may have that.
    untagged: BTreeSet<String>,
    /// The fields that are a host, with any path after it; and those that could be the rest of that name.
    starts: BTreeSet<String>,
    rests: BTreeSet<String>,
    /// Each as `:pr-1` or `@sha256:…`.
    versions: BTreeSet<String>,
    running: BTreeSet<String>,
}

fn is_in_a_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

fn is_in_a_name(c: char) -> bool {
    is_in_a_word(c) || "/:@".contains(c)
}

fn is_a_digest(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, digits)| {
        digits.len() >= 32 && digits.bytes().all(|it| it.is_ascii_hexdigit())
    })
}

impl<'h> Mentions<'h> {
    pub fn new(hosts: &'h [String]) -> Self {
        Self {
            hosts,
            images: BTreeSet::new(),
            repos: BTreeSet::new(),
            untagged: BTreeSet::new(),
            starts: BTreeSet::new(),
            rests: BTreeSet::new(),
            versions: BTreeSet::new(),
            running: BTreeSet::new(),
        }
    }

    /// A field, whose text may have fields of its own, as `tag: pr-1` or `--tag=pr-1`.
    pub fn read(&mut self, key: &str, text: &str) {
        self.find_hosts(text);
        self.read_value(key, text.trim());
        if text.contains([' ', '\n', '=', '"']) {
            let words = text.split(|c| !is_in_a_name(c));
            let mut key = "";
            for word in words.filter(|word| word.contains(is_in_a_word) && *word != "-") {
                self.read_value(key, word);
                key = word.trim_end_matches(':');
            }
        }
    }

    /// The digest of what the object runs, where it is not said in which repository that is.
    pub fn runs(&mut self, digest: &str) {
        self.running.insert(digest.into());
    }

    fn read_value(&mut self, key: &str, value: &str) {
        if value.is_empty() || !value.chars().all(is_in_a_name) {
            return;
        }
        let ends_in = |ends: &[&str]| {
            let end = |end: &&str| key.get(key.len().wrapping_sub(end.len())..);
            ends.iter()
                .any(|it| end(it).is_some_and(|end| end.eq_ignore_ascii_case(it)))
        };
        let lower = value.trim_end_matches('/').to_lowercase();
        let first = lower.split('/').next().unwrap_or("");
        let has_a_host =
            lower.contains('/') && (first.contains(['.', ':']) || first == "localhost");
        if ends_in(&["tag", "version", "digest", "sha", "revision"]) {
            let is_only_a_digest = is_a_digest(value) && !value.contains('@');
            let sign = if is_only_a_digest { '@' } else { ':' };
            self.versions
                .insert(format!("{sign}{}", value.trim_start_matches('@')));
        } else if key == "imageID" {
            self.running
                .extend(value.split_once('@').map(|(_, it)| it.into()));
        } else if ends_in(&["registry", "hub"]) || self.hosts.contains(&lower) {
            self.starts.insert(lower);
        } else if ends_in(&["image", "repository", "repo"]) && !has_a_host {
            self.rests.insert(value.into());
        }
    }

    fn find_hosts(&mut self, text: &str) {
        if !text.contains('/') {
            return;
        }
        let lower = text.to_ascii_lowercase();
        for host in self.hosts {
            for (at, _) in lower.match_indices(host.as_str()) {
                // `mirror.test/registry.test/app` is on another host, and `docker://registry.test/app` is not.
                let before = &lower[..at];
                let is_the_host = before.ends_with("//")
                    || before.ends_with(":-")
                    || before.ends_with("\\n")
                    || !before.ends_with(|c| is_in_a_word(c) || c == '/');
                if let Some(rest) = text[at + host.len()..]
                    .strip_prefix('/')
                    .filter(|_| is_the_host)
                {
                    let name = rest.split(|c| !is_in_a_name(c)).next().unwrap_or("");
                    let is_official = HUB_SPELLINGS.contains(&&host[..]) && !name.contains('/');
                    self.add(&format!(
                        "{}{name}",
                        if is_official { "library/" } else { "" }
                    ));
                }
            }
        }
    }

    /// `team/app`, with a tag, a digest, both or neither.
    fn add(&mut self, name: &str) {
        let (name, digest) = name.split_once('@').unwrap_or((name, ""));
        let (repo, tag) = name.split_once(':').unwrap_or((name, ""));
        let (repo, tag) = (repo.trim_end_matches('/'), tag.trim_end_matches([':', '/']));
        if repo.is_empty() {
            return;
        }
        self.repos.insert(repo.into());
        if is_a_digest(digest) {
            self.images.insert(format!("{repo}@{digest}"));
        } else if tag.is_empty() {
            self.untagged.insert(repo.into());
        }
        if !tag.is_empty() {
            self.images.insert(format!("{repo}:{tag}"));
        }
    }

    /// `None` if the object names none of the registry's images.
    pub fn of(mut self, name: impl FnOnce() -> String, id: &str) -> Option<Holder> {
        let mut starts = std::mem::take(&mut self.starts);
        // A name with no host is on Docker Hub.
        starts.insert(HUB.into());
        for rest in std::mem::take(&mut self.rests) {
            for start in &starts {
                self.find_hosts(&format!("{start}/{rest}"));
            }
        }
        for repo in std::mem::take(&mut self.untagged) {
            self.add(&format!("{repo}:latest"));
            for version in self.versions.clone() {
                self.add(&format!("{repo}{version}"));
            }
        }
        let with_digests = |repo| {
            self.running
                .iter()
                .map(move |digest| format!("{repo}@{digest}"))
        };
        (!self.images.is_empty()).then(|| Holder {
            name: name(),
            id: id.into(),
            guesses: self.repos.iter().flat_map(with_digests).collect(),
            images: self.images.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Mentions, spellings};

    fn named(host: &str, fields: &[(&str, &str)]) -> Vec<String> {
        let hosts = spellings(host);
        let mut mentions = Mentions::new(&hosts);
        fields
            .iter()
            .for_each(|(key, text)| mentions.read(key, text));
        let holder = mentions.of(String::new, "");
        holder.into_iter().flat_map(|it| it.images).collect()
    }

    #[test]
    fn a_name_counts_wherever_it_stands_but_only_under_the_host() {
        for text in [
            "r.test/team/app:pr-1",
            "R.Test:443/team/app:pr-1",
            "--image=r.test/team/app:pr-1",
            "docker://r.test/team/app:pr-1",
            "${IMAGE:-r.test/team/app:pr-1}",
            "spec:\n  image: 'r.test/team/app:pr-1'\n",
            "[\"r.test/team/app:pr-1\"]",
        ] {
            assert_eq!(
                named("r.test", &[("any", text)]),
                ["team/app:pr-1"],
                "{text}"
            );
        }
        for text in [
            "other.r.test/team/app:pr-1",
            "r.test:5000/team/app:pr-1",
            "r.test.evil/team/app:pr-1",
            "mirror.test/r.test/team/app:pr-1",
            "team/app:pr-1",
        ] {
            assert_eq!(named("r.test", &[("image", text)]), [""; 0], "{text}");
        }
    }

    #[test]
    fn a_name_with_a_tag_and_a_digest_holds_both() {
        let digest = format!("sha256:{}", "a".repeat(64));
        let text = format!("r.test:5000/app:v1@{digest}");
        assert_eq!(
            named("r.test:5000", &[("image", &text)]),
            ["app:v1".into(), format!("app@{digest}")]
        );
    }

    #[test]
    fn a_name_that_is_cut_up_is_put_together() {
        for fields in [
            &[("repository", "r.test/team/app"), ("tag", "pr-1")][..],
            &[
                ("registry", "r.test"),
                ("repository", "team/app"),
                ("imageTag", "pr-1"),
            ],
            &[
                ("registry", "r.test/team"),
                ("image", "app"),
                ("version", "pr-1"),
            ],
            &[(
                "values",
                "image:\n  repository: r.test/team/app\n  tag: \"pr-1\"\n",
            )],
            &[
                ("url", "oci://r.test/team/app"),
                ("args", "--set image.tag=pr-1"),
            ],
        ] {
            assert_eq!(
                named("r.test", fields),
                ["team/app:latest", "team/app:pr-1"],
                "{fields:?}"
            );
        }
    }

    #[test]
    fn an_alias_may_have_a_path_and_a_short_name_is_on_docker_hub() {
        let cached = [("image", "cache.test/hub/team/app:v1")];
        assert_eq!(named("cache.test/hub", &cached), ["team/app:v1"]);
        let short = [
            ("image", "team/app:v1"),
            ("image", "nginx"),
            ("login", "ann:secret"),
        ];
        assert_eq!(
            named("registry-1.docker.io", &short),
            ["library/nginx:latest", "team/app:v1"]
        );
    }
}
