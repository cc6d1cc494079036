//! `[registries.NAME]` and `[tags.NAME]`.

use std::time::Duration;

use url::Url;

use super::{Address, Registries, Registry};
use crate::provider::{Description, Key, Kind, Setting};

const TIMEOUT: Duration = Duration::from_secs(30);
const COLLECTOR: &str = "the registry's own garbage collector";
pub const DELETE: &str = "delete";

const TABLE_KEYS: &[Key] = &[
    Key::text(
        "url",
        "Such as `\"https://registry.example.com\"`. Required.",
    ),
    Key::texts(
        "aliases",
        "Other hosts by which its images are pulled, each with any port and path.",
    )
    .keeping(),
    Key::users(
        "used_by",
        "Every cluster and engine that runs its images, or `[]` if nothing does. Required.",
    ),
    Key::text(
        "timeout",
        "How long one request may take. Default: `\"30s\"`.",
    ),
];

const RULE_KEYS: &[Key] = &[
    Key::text("registry", "The NAME of a `[registries.NAME]` table. Required."),
    Key::texts(
        "repos",
        "Names or patterns of repositories, without the host. Only a pattern needs the registry's catalog. Required.",
    )
    .widening(),
    Key::command(
        DELETE,
        "Deletes the manifest `{digest}` from `{repo}`, where the standard API cannot.",
    ),
];

pub const TAG: Kind = Kind::new("tag", "tags")
    .doc("Rules for the tags of an image registry.")
    .keys(RULE_KEYS)
    .in_parts("repos", "repo")
    .placeholders(&["registry", "digest"])
    .dated_by_sight()
    .freed_by(COLLECTOR);

pub const MANIFEST: Kind = Kind::without_rules("manifest").freed_by(COLLECTOR);

pub const DESCRIPTION: Description = Description::of(&[TAG, MANIFEST]).tables(&[Key::tables(
    "registries",
    TABLE_KEYS,
    "Image registries, for `tags` rules.",
)]);

impl Registries {
    pub(super) fn read_table(&mut self, name: &str, setting: &Setting) {
        let address = address(setting);
        let mut others = self.tables.iter();
        let is_it = |it: &Registry| Some(&it.address) == address.as_ref();
        if let Some((other, _)) = others.find(|(_, it)| it.as_ref().is_some_and(is_it)) {
            let problem = format!("[registries.{other}] has this registry already");
            setting.refuse("url", &problem, "give it one table, with all its users");
        }
        let mut hosts = Vec::from_iter(address.iter().map(|it| it.host.clone()));
        for alias in setting.texts("aliases") {
            let host = alias
                .rsplit("://")
                .next()
                .unwrap_or("")
                .trim()
                .trim_end_matches('/');
            if host.is_empty()
                || !host
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-:/[]".contains(c))
            {
                let help = "write each host in full, such as \"registry.internal:5000\"";
                setting.refuse("aliases", &format!("`{alias}` is no host"), help);
            }
            hosts.push(host.into());
        }
        let users = setting.users("used_by", &hosts);
        if users.is_none() {
            setting.refuse(
                "used_by",
                "`used_by` is missing here, so lapse cannot tell which images are in use",
                "add used_by = [{ context = \"prod\" }, { docker = \"ssh://build-1\" }], or [] if nothing runs its images",
            );
        }
        let timeout = setting.duration("timeout").unwrap_or(TIMEOUT);
        if timeout.is_zero() {
            setting.refuse(
                "timeout",
                "`timeout` cannot be zero",
                "write one such as \"30s\"",
            );
        }
        let registry = address.zip(users).map(|(address, users)| Registry {
            address,
            users,
            timeout,
        });
        self.tables.insert(name.into(), registry);
    }

    pub(super) fn read_rule(&mut self, setting: &Setting) {
        let names = Vec::from_iter(self.tables.keys().map(String::as_str)).join(", ");
        let help = match self.tables.is_empty() {
            true => "add a [registries.NAME] table, and registry = \"NAME\" here".into(),
            false => format!("write registry = \"NAME\", with one of: {names}"),
        };
        let Some(name) = setting.text("registry") else {
            if !setting.has("registry") {
                setting.refuse("registry", "`registry` is missing here", &help);
            }
            return;
        };
        match self.tables.get(&name) {
            None => setting.refuse(
                "registry",
                &format!("the policy has no [registries.{name}]"),
                &help,
            ),
            Some(None) => {}
            Some(Some(registry)) => {
                let start = format!("{}/", registry.address.host);
                if setting
                    .texts("repos")
                    .iter()
                    .any(|it| it.starts_with(&start))
                {
                    let help = format!("take out `{start}`");
                    setting.refuse("repos", "a repository's name has no host", &help);
                }
            }
        }
        self.rules.insert(setting.rule(), name);
    }
}

fn address(setting: &Setting) -> Option<Address> {
    let refuse = |problem: &str, help: &str| {
        setting.refuse("url", problem, help);
        None
    };
    let example = "write url = \"https://registry.example.com\"";
    if !setting.has("url") {
        return refuse("`url` is missing here", example);
    }
    let mut url = match Url::parse(&setting.text("url")?) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        Ok(_) | Err(_) => return refuse("this is no http or https URL", example),
    };
    if !url.username().is_empty() || url.password().is_some() {
        return refuse(
            "a policy must not hold a login",
            "use `docker login`, whose credentials lapse reads",
        );
    } else if !matches!(&url[url::Position::BeforePath..], "/" | "/v2" | "/v2/") {
        return refuse(
            "a registry's URL has no path",
            "put the path in each rule's `repos`",
        );
    }
    url.set_path("/v2/");
    let mut host = url[url::Position::BeforeHost..url::Position::AfterPort].to_owned();
    if super::credentials::is_docker_hub(&host) {
        host = "docker.io".into();
        url = Url::parse("https://registry-1.docker.io/v2/").expect("it is a URL");
    }
    Some(Address { url, host })
}
