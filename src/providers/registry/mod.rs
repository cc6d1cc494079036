//! The tags of OCI registries. This provider has only what [`crate::provider`] gives any program, and lapse's HTTP plumbing.
//!
//! A tag is a name for a manifest, and a registry deletes only manifests. So the tags of one manifest are twins. An index
//! uses its children, and a signature follows what it signs. A manifest with no tag is a kind of its own, which no rule
//! matches.

mod client;
mod credentials;
mod error;
mod items;
mod keys;
mod login;
mod manifest;
mod remove;
mod repository;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use self::client::Client;
use self::repository::{Memo, Repository};
use crate::provider::{
    Description, Failure, Host, Item, Listing, Parts, Permits, Provider, Removed, Setting, Users,
};

#[derive(Default)]
pub struct Registries {
    /// By the name of its table. `None` where that has a mistake.
    tables: BTreeMap<String, Option<Registry>>,
    /// The name of each rule's table.
    rules: BTreeMap<String, String>,
}

struct Registry {
    address: Address,
    users: Users,
    timeout: Duration,
}

#[derive(Clone, PartialEq)]
struct Address {
    /// Of its API: `https://registry.example.com/v2/`.
    url: Url,
    /// As an image's name has it: `registry.example.com`.
    host: String,
}

impl Address {
    /// As plans show it.
    fn place(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

impl Registry {
    fn client(&self, host: Host) -> Arc<Client> {
        let make = || Client::new(self.address.clone(), self.timeout);
        host.shared(&self.address.place(), make)
    }

    fn repository<'r>(
        &self,
        host: Host<'r>,
        name: &'r str,
    ) -> Result<Repository<'r>, error::Error> {
        let memo = host.shared(&format!("{}/{name}", self.address.place()), Memo::default);
        Repository::new(host, self.client(host), name, memo)
    }
}

impl Parts for Registry {
    fn names(&self, host: Host) -> Result<Vec<String>, Failure> {
        Ok(repository::catalog(host, &self.client(host))?)
    }

    fn read(&self, host: Host, repo: &str) -> Result<Option<Vec<Item>>, Failure> {
        let contents = self.repository(host, repo)?.read()?;
        Ok(contents.map(|it| it.items(&self.address.host, repo)))
    }

    fn find(&self, host: Host, repo: &str, id: &str) -> Result<Vec<Item>, Failure> {
        // A tag that is not listed does not exist.
        let Some(digest) = id.strip_prefix(&format!("{repo}@")) else {
            return Ok(Vec::new());
        };
        let contents = self.repository(host, repo)?.read_untagged(digest)?;
        Ok(contents.items(&self.address.host, repo))
    }

    fn users(&self) -> &Users {
        &self.users
    }
}

impl Provider for Registries {
    fn describe(&self) -> Description {
        keys::DESCRIPTION
    }

    fn configure(&mut self, setting: &mut Setting) {
        match setting.table() {
            Some((_, name)) => self.read_table(name, setting),
            None => self.read_rule(setting),
        }
    }

    fn list<'a>(&'a self, listing: &mut Listing<'a>) {
        for (name, registry) in &self.tables {
            if let Some(registry) = registry {
                let is_for = |rule: &str| self.rules.get(rule) == Some(name);
                listing.read_parts(is_for, &registry.address.place(), registry);
            }
        }
    }

    fn remove(&self, permits: Permits) -> Removed {
        permits.each(|permit| {
            let mut all = self.tables.values().flatten();
            let registry = all.find(|it| it.address.place() == permit.place());
            remove::remove(registry.expect("it has listed the tag"), permit)
        })
    }
}
