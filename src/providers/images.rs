//! Which images of one registry an object names.
//!
//! A pod has its image in a field `image`, but an operator's object may have it anywhere: in a field of any name, in
//! an argument, in a piece of YAML, or cut up into `repository`, `name` and `tag`. So lapse reads every string of an object.
//! It takes each mention of one of the registry's hosts, and each field that could be another piece of such a name.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

const HUB: &str = "docker.io";
const HUB_SPELLINGS: [&str; 3] = [HUB, "index.docker.io", "registry-1.docker.io"];

/// What one cluster or engine says of one registry's images.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub holders: Vec<Holder>,
    /// The images that it runs from other hosts, each by its whole name. One of those may be a forgotten alias.
    pub elsewhere: BTreeSet<String>,
}

/// An object that names some of the registry's images, or pieces of their names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Holder {
    /// `Deployment/ci/web`, or `container web`.
    pub name: String,
    /// Its uid, or its id.
    pub id: String,
    /// Each as `team/app:pr-1` or `team/app@sha256:…`.
    pub images: BTreeSet<String>,
    /// The paths on the host that it names with no tag: a repository, the start of one, or nothing.
    starts: BTreeSet<String>,
    /// What could follow such a start.
    rests: BTreeSet<String>,
    /// What could follow a repository: `:pr-1` or `@sha256:…`.
    versions: BTreeSet<String>,
    /// The digests that it runs, where it is not said in which repository they are.
    running: BTreeSet<String>,
}

impl Holder {
    /// One that names just these.
    pub fn of(name: &str, images: BTreeSet<String>) -> Self {
        Self {
            name: name.into(),
            images,
            ..Self::default()
        }
    }

    /// Whether [`Self::guesses`] can give anything.
    pub fn has_pieces(&self) -> bool {
        !self.starts.is_empty() || !self.running.is_empty()
    }

    /// The images of one repository that its pieces could add up to. Most do not exist.
    pub fn guesses(&self, repo: &str) -> Vec<String> {
        let mut versions = BTreeSet::new();
        let mut is_named = self.starts.contains(repo);
        for start in &self.starts {
            let rest = if start.is_empty() {
                Some(repo)
            } else {
                repo.strip_prefix(&format!("{start}/"))
            };
            for ending in rest.iter().flat_map(|rest| {
                self.rests
                    .iter()
                    .filter_map(move |it| it.strip_prefix(rest))
            }) {
                is_named |= ending.is_empty();
                versions.extend(versions_in(ending).filter(|_| ending.starts_with([':', '@'])));
            }
        }
        if is_named {
            versions.extend(self.versions.iter().cloned().chain([":latest".into()]));
        }
        let is_in_it = |image: &String| image.split([':', '@']).next() == Some(repo);
        if !versions.is_empty() || self.images.iter().any(is_in_it) {
            versions.extend(self.running.iter().map(|digest| format!("@{digest}")));
        }
        versions
            .iter()
            .map(|version| format!("{repo}{version}"))
            .collect()
    }
}

/// The tag and the digest in `v1`, `sha256:…` or `:v1@sha256:…`, each with its sign.
fn versions_in(text: &str) -> impl Iterator<Item = String> {
    let signed = |it: &str| match it.trim_matches([':', '/']) {
        "" => None,
        digest if is_a_digest(digest) => Some(format!("@{digest}")),
        tag => Some(format!(":{tag}")),
    };
    text.split('@').filter_map(signed)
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
    holder: Holder,
    /// Flux names a chart in one object, and its registry in another.
    has_a_chart: bool,
    elsewhere: BTreeSet<String>,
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
    pub fn new(hosts: &'h [String], name: String, id: &str) -> Self {
        Self {
            hosts,
            holder: Holder {
                name,
                id: id.into(),
                ..Holder::default()
            },
            has_a_chart: false,
            elsewhere: BTreeSet::new(),
        }
    }

    /// A field, whose text may have fields of its own, as `tag: pr-1` or `--tag=pr-1`.
    pub fn read(&mut self, key: &str, text: &str) {
        let is_here = self.find_hosts(text);
        // Helm pushes the version `1+a` as the tag `1_a`.
        let text = text.trim().replace('+', "_");
        if text.chars().all(is_in_a_name) {
            return self.read_value(key, &text, is_here);
        }
        let words = text.split(|c| !is_in_a_name(c));
        let mut key = "";
        for word in words.filter(|word| word.contains(is_in_a_word) && *word != "-") {
            self.read_value(key, word, true);
            key = word.trim_end_matches(':');
        }
    }

    /// The digest of what the object runs, where it is not said in which repository that is.
    pub fn runs(&mut self, digest: &str) {
        self.holder.running.insert(digest.into());
    }

    /// Unless it `may_be_here`, the value is known to be on another host.
    fn read_value(&mut self, key: &str, value: &str, may_be_here: bool) {
        let ends_in = |ends: &[&str]| {
            let end = |end: &&str| key.get(key.len().wrapping_sub(end.len())..);
            ends.iter()
                .any(|it| end(it).is_some_and(|end| end.eq_ignore_ascii_case(it)))
        };
        let host = value.split_once('/').map(|(first, _)| first);
        let has_a_host = host.is_some_and(|it| it.contains(['.', ':']) || it == "localhost");
        if ends_in(&["tag", "version", "digest", "sha", "revision"]) {
            self.holder.versions.extend(versions_in(value));
        } else if key == "imageID" {
            self.holder
                .running
                .extend(value.split_once('@').map(|(_, it)| it.into()));
        } else if has_a_host {
            self.elsewhere
                .extend((ends_in(&["image"]) && !may_be_here).then(|| value.into()));
        } else if ends_in(&["image", "repository", "repo"]) && !value.is_empty() {
            self.holder.rests.insert(value.into());
            // A name with no host is on Docker Hub.
            self.find_hosts(&format!("{HUB}/{value}"));
        } else if ends_in(&["chart", "name"]) {
            self.holder.rests.insert(value.into());
            self.has_a_chart |= key == "chart";
        }
    }

    /// Returns whether there is any.
    fn find_hosts(&mut self, text: &str) -> bool {
        let (lower, mut is_found) = (text.to_ascii_lowercase(), false);
        for host in self.hosts {
            for (at, _) in lower.match_indices(host.as_str()) {
                // `mirror.test/registry.test/app` is on another host, and `docker://registry.test/app` is not.
                let before = &lower[..at];
                let is_the_host = ["//", ":-", "\\n"].iter().any(|it| before.ends_with(it))
                    || !before.ends_with(|c| is_in_a_word(c) || c == '/');
                let rest = text[at + host.len()..].split(|c| !is_in_a_name(c)).next();
                let name =
                    rest.and_then(|rest| rest.strip_prefix('/').or(rest.is_empty().then_some("")));
                if let Some(name) = name.filter(|_| is_the_host) {
                    is_found = true;
                    self.add(name);
                    if HUB_SPELLINGS.contains(&&host[..]) && !name.contains('/') {
                        self.add(&format!("library/{name}"));
                    }
                }
            }
        }
        is_found
    }

    /// `team/app`, with a tag, a digest, both or neither.
    fn add(&mut self, name: &str) {
        let (repo, ending) = name.split_at(name.find([':', '@']).unwrap_or(name.len()));
        let (repo, versions) = (
            repo.trim_end_matches('/'),
            Vec::from_iter(versions_in(ending)),
        );
        if versions.is_empty() {
            self.holder.starts.insert(repo.into());
        }
        self.holder
            .images
            .extend(versions.iter().map(|version| format!("{repo}{version}")));
    }

    /// Drops what can add up to nothing, which is all that most objects have.
    pub fn done(mut self) -> Self {
        let holder = &mut self.holder;
        if holder.starts.is_empty() && !self.has_a_chart {
            (holder.rests, holder.versions) = Default::default();
        }
        self
    }
}

impl<'h> FromIterator<Mentions<'h>> for Usage {
    fn from_iter<All: IntoIterator<Item = Mentions<'h>>>(all: All) -> Self {
        let all = Vec::from_iter(all);
        let starts: BTreeSet<String> = all.iter().flat_map(|it| it.holder.starts.clone()).collect();
        let mut usage = Self::default();
        for mut mentions in all {
            if mentions.has_a_chart {
                mentions.holder.starts.extend(starts.iter().cloned());
            }
            let Mentions {
                holder, elsewhere, ..
            } = mentions.done();
            usage.elsewhere.extend(elsewhere);
            usage
                .holders
                .extend((!holder.images.is_empty() || !holder.starts.is_empty()).then_some(holder));
        }
        usage
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{Mentions, Usage, spellings};

    type Fields<'f> = &'f [(&'f str, &'f str)];

    fn usage(host: &str, objects: &[Fields]) -> Usage {
        let hosts = spellings(host);
        let read = |fields: &Fields| {
            let mut mentions = Mentions::new(&hosts, String::new(), "");
            fields
                .iter()
                .for_each(|(key, text)| mentions.read(key, text));
            mentions.done()
        };
        objects.iter().map(read).collect()
    }

    /// What the objects hold of one repository.
    fn held(host: &str, repo: &str, objects: &[Fields]) -> Vec<String> {
        let holders = usage(host, objects).holders;
        let all = holders
            .iter()
            .flat_map(|it| it.guesses(repo).into_iter().chain(it.images.clone()));
        let own = all.filter_map(|it| Some(it.strip_prefix(repo)?.to_owned()));
        Vec::from_iter(BTreeSet::from_iter(own))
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
                held("r.test", "team/app", &[&[("any", text)]]),
                [":pr-1"],
                "{text}"
            );
        }
        for text in [
            "other.r.test/team/app:pr-1",
            "r.test:5000/team/app:pr-1",
            "r.test.evil/team/app:pr-1",
            "mirror.test/r.test/team/app:pr-1",
        ] {
            let usage = usage("r.test", &[&[("image", text), ("image", "team/app:pr-1")]]);
            assert!(
                usage.holders.is_empty() && usage.elsewhere.iter().eq([text]),
                "{text}"
            );
        }
    }

    #[test]
    fn a_name_with_a_tag_and_a_digest_holds_both() {
        let digest = format!("@sha256:{}", "a".repeat(64));
        let text = format!("r.test:5000/app:v1{digest}");
        assert_eq!(
            held("r.test:5000", "app", &[&[("image", &text)]]),
            [":v1", &digest]
        );
    }

    #[test]
    fn a_name_that_is_cut_up_is_put_together() {
        let objects: [&[Fields]; 9] = [
            &[&[("repository", "r.test/team/app"), ("tag", "v_1")]],
            &[&[
                ("registry", "r.test"),
                ("repository", "team/app"),
                ("imageTag", "v_1"),
            ]],
            &[&[
                ("repository", "r.test/team"),
                ("image", "app"),
                ("version", "v_1"),
            ]],
            &[&[
                ("repository", "r.test/team/"),
                ("name", "app"),
                ("tag", "v_1"),
            ]],
            &[&[
                ("hub", "r.test/team"),
                ("image", "app:v_1"),
                ("sidecarImage", "app"),
            ]],
            &[&[(
                "values",
                "image:\n  repository: r.test/team/app\n  tag: \"v_1\"\n",
            )]],
            &[&[
                ("url", "oci://r.test/team/app"),
                ("args", "--set image.tag=v_1"),
            ]],
            &[&[
                ("repoURL", "r.test/team"),
                ("chart", "app"),
                ("targetRevision", "v+1"),
            ]],
            &[
                &[("chart", "app"), ("version", "v+1")],
                &[("url", "oci://r.test/team")],
            ],
        ];
        for objects in objects {
            assert_eq!(
                held("r.test", "team/app", objects),
                [":latest", ":v_1"],
                "{objects:?}"
            );
            assert_eq!(held("r.test", "team/ap", objects), [""; 0], "{objects:?}");
            assert!(
                usage("other.test", objects).holders.is_empty(),
                "{objects:?}"
            );
        }
    }

    #[test]
    fn an_alias_may_have_a_path_and_a_short_name_is_on_docker_hub() {
        let cached = [("image", "cache.test/hub/team/app:v1")];
        assert_eq!(held("cache.test/hub", "team/app", &[&cached]), [":v1"]);
        let short = [
            ("image", "team/app:v1"),
            ("image", "nginx"),
            ("login", "ann:secret"),
        ];
        assert_eq!(held("registry-1.docker.io", "team/app", &[&short]), [":v1"]);
        assert_eq!(held("docker.io", "library/nginx", &[&short]), [":latest"]);
        assert!(!format!("{:?}", usage("docker.io", &[&short])).contains("secret"));
    }
}
