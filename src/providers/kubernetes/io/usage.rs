//! Which of a registry's images a cluster's objects name.

use serde_json::Value;

use super::super::digest::is_well_formed;
use super::super::keys::ClusterSettings;
use super::super::readings::Type;
use super::api::JSON;
use super::client::Client;
use crate::model::{Doubt, Unknown};
use crate::providers::images::{Mentions, Usage};
use crate::providers::kubernetes::graph::full_name;

const AT_ONCE: usize = 8;

impl Client {
    pub fn usage(&self, settings: &ClusterSettings, hosts: &[String]) -> Result<Usage, Unknown> {
        let discovery = self.discovery()?;
        let stale = discovery
            .stale_groups()
            .map(|group| (format!("*.{group}"), group));
        let stale = stale.filter(|(word, _)| !settings.does_without(word));
        let stale = stale.map(|(word, group)| {
            (
                Some(word),
                Doubt::Unreadable.because(format_args!("discovery of {group} is stale")),
            )
        });
        let mut unlisted: Vec<(Option<String>, Unknown)> = stale.collect();

        let types: Vec<&Type> = discovery.types_that_name_images().collect();
        let list = |of: &&Type| self.list(of, None, JSON, |object| mentions(of, object, hosts));
        let mut objects = Vec::new();
        for (of, listed) in types
            .iter()
            .zip(crate::os::side_by_side(&types, AT_ONCE, list))
        {
            // A custom kind whose conversion webhook is gone fails for good.
            let may_waive = |cause: &Unknown| cause.doubt == Doubt::Barred || of.is_custom();
            match listed {
                Ok(all) => objects.extend(all),
                Err(cause) if may_waive(&cause) && settings.does_without_type(of) => {}
                Err(cause) => unlisted.push((
                    (may_waive(&cause) && !of.is("Pod")).then(|| of.resource()),
                    cause,
                )),
            }
        }
        let Some((_, cause)) = unlisted.iter().min_by_key(|(word, _)| word.is_some()) else {
            return Ok(objects.into_iter().collect());
        };
        let words: Option<Vec<&String>> = unlisted.iter().map(|(word, _)| word.as_ref()).collect();
        let remedy = words.map_or(String::new(), |words| {
            let list = serde_json::json!(words).to_string().replace(',', ", ");
            format!("; or, to risk deleting what those use, add to this cluster's `allow_unlisted`: {list}")
        });
        Err(cause.doubt.because(format_args!("{cause}{remedy}")))
    }
}

/// `None` if the object is malformed.
fn mentions<'h>(of: &Type, object: &Value, hosts: &'h [String]) -> Option<Mentions<'h>> {
    let metadata = Some(&object["metadata"]).filter(|_| is_well_formed(of, object))?;
    let name = full_name(
        &of.kind,
        metadata["namespace"].as_str(),
        metadata["name"].as_str()?,
    );
    let mut mentions = Mentions::new(hosts, name, metadata["uid"].as_str()?);
    read(&mut mentions, "", object);
    Some(mentions.done())
}

fn read(mentions: &mut Mentions, key: &str, value: &Value) {
    // These tell what an object was, or which object it is.
    const NO_USE: [&str; 6] = [
        "managedFields",
        "kubectl.kubernetes.io/last-applied-configuration",
        "labels",
        "matchLabels",
        "resourceVersion",
        "apiVersion",
    ];
    match value {
        _ if NO_USE.contains(&key) => {}
        Value::String(text) => mentions.read(key, text),
        Value::Number(number) => mentions.read(key, number.as_str()),
        Value::Array(items) => items.iter().for_each(|item| read(mentions, key, item)),
        Value::Object(members) => {
            // `{ name: IMAGE_TAG, value: pr-1 }` is a field too.
            let name = value["name"].as_str();
            for (own, member) in members {
                read(
                    mentions,
                    name.filter(|_| own == "value").unwrap_or(own),
                    member,
                );
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}
