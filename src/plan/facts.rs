//! The placeholders of one resource, as one rule sees it.

use std::cell::OnceCell;

use serde_json::Value;

use super::family::family;
use super::scope::docker_captures;
use super::world::{Claim, Node, Thing, World};
use crate::model::*;
use crate::policy::{Captures, Rule, StoreKind, Values};

pub struct Facts<'w, 'a> {
    world: &'w World<'a>,
    node: &'w Node<'a>,
    claim: Claim,
    captures: OnceCell<Captures>,
}

/// The placeholders of a record.
pub struct RecordFacts<'w> {
    pub rule: &'w Rule,
    pub record: &'w Record,
    /// The captures of `files`, with `file` and `dir`.
    pub store: &'w Captures,
}

impl<'w, 'a> Facts<'w, 'a> {
    pub fn new(world: &'w World<'a>, node: usize, claim: Claim) -> Self {
        Self { world, node: &world.nodes[node], claim, captures: OnceCell::new() }
    }

    fn captures(&self) -> &Captures {
        self.captures.get_or_init(|| match (self.node.entry(), self.world.rule(&self.claim).docker()) {
            (Some(entry), _) => {
                let site = self.world.site(&self.claim);
                let found = site.matcher.zip(below(&entry.path, &site.folder));
                found.map_or_else(Captures::new, |(matcher, rest)| matcher.captures(rest))
            }
            (_, Some(scope)) => docker_captures(scope, self.node),
            _ => Captures::new(),
        })
    }

    fn record(&self) -> Option<RecordFacts<'w>> {
        let Thing::Record(record, _) = self.node.thing else { return None };
        Some(RecordFacts {
            rule: self.world.rule(&self.claim),
            record,
            store: &self.world.stores[self.claim.site as usize].values,
        })
    }

    fn built_in(&self, placeholder: &str) -> Option<Text> {
        let name = &self.node.name;
        let image = match self.node.thing {
            Thing::Container(container) => Some(container.image.as_str()),
            Thing::Image(_, tag) => tag,
            _ => None,
        };
        match (placeholder, self.node.entry()) {
            ("id", _) => Some(self.node.identity().to_string().into()),
            ("name", Some(_)) => Some(last_part(name).into()),
            ("name", None) | ("path", Some(_)) => Some(name.clone()),
            ("parent", Some(_)) => parent_of(name).map(Text::from),
            ("family", Some(_)) => Some(family(last_part(name))),
            ("image", _) => image.map(Text::from),
            ("repo", _) => image.map(|image| split_tag(image).0.into()),
            ("tag", _) => image.map(|image| split_tag(image).1.unwrap_or("latest").into()),
            _ => self.node.labels()?.get(placeholder.strip_prefix("label.")?).map(|value| value.as_str().into()),
        }
    }
}

impl Values for Facts<'_, '_> {
    fn value(&self, placeholder: &str) -> Option<Text> {
        match self.record() {
            Some(record) => record.value(placeholder),
            None if is_capture(self.world.rule(&self.claim), placeholder) => self.captures().value(placeholder),
            None => self.built_in(placeholder),
        }
    }

    fn all(&self) -> Vec<(String, Text)> {
        let labels = self.node.labels().into_iter().flat_map(|labels| labels.keys()).map(|key| format!("label.{key}"));
        self.record().map_or_else(|| every(self, self.world.rule(&self.claim), labels), |record| record.all())
    }
}

fn is_capture(rule: &Rule, placeholder: &str) -> bool {
    rule.vocabulary.captures.iter().any(|capture| capture == placeholder)
}

fn every(values: &dyn Values, rule: &Rule, more: impl Iterator<Item = String>) -> Vec<(String, Text)> {
    let built_in = rule.vocabulary.built_in.iter().filter(|name| !name.ends_with('.') && !is_capture(rule, name));
    let names = more.chain(built_in.map(|name| name.to_string())).chain(rule.vocabulary.captures.iter().cloned());
    names.filter_map(|name| values.value(&name).map(|value| (name, value))).collect()
}

fn as_text(value: &Value) -> Text {
    value.as_str().map_or_else(|| value.to_string().into(), Text::from)
}

impl RecordFacts<'_> {
    pub fn id(&self) -> Reading<Text> {
        /// The id's own template sees the ledger's id, if any, as `{id}`.
        struct Before<'f, 'w>(&'f RecordFacts<'w>);
        impl Values for Before<'_, '_> {
            fn value(&self, placeholder: &str) -> Option<Text> {
                match placeholder {
                    "id" | "name" if !is_capture(self.0.rule, placeholder) => {
                        Some(self.0.record.ledger.as_ref()?.id.as_str().into())
                    }
                    _ => self.0.value(placeholder),
                }
            }

            fn all(&self) -> Vec<(String, Text)> {
                Vec::new()
            }
        }
        match self.rule.records().and_then(|scope| scope.id.as_ref()) {
            Some(template) => template.render_name(&Before(self)),
            None => Before(self).need("id"),
        }
    }

    fn captured(&self, placeholder: &str) -> Option<Text> {
        let StoreKind::Json { select, .. } = &self.rule.records()?.store else { return None };
        let mut captures = Captures::new();
        for (level, step) in select.iter().zip(&self.record.steps) {
            if level.capture_names().iter().any(|name| name == placeholder) {
                level.capture(step.text().as_bytes(), &mut captures);
            }
        }
        captures.value(placeholder).or_else(|| self.store.value(placeholder))
    }
}

impl Values for RecordFacts<'_> {
    fn value(&self, placeholder: &str) -> Option<Text> {
        match placeholder {
            _ if is_capture(self.rule, placeholder) => self.captured(placeholder),
            // A record with no id is already unknown, with the cause.
            "id" | "name" => self.id().ok(),
            "group" => self.record.ledger.as_ref()?.group.as_deref().map(Text::from),
            "file" | "dir" => self.store.value(placeholder),
            _ => field(&self.record.value, placeholder.strip_prefix("field.")?).map(as_text),
        }
    }

    fn all(&self) -> Vec<(String, Text)> {
        /// Enough for any record, and few enough for the kernel's limit on a command's environment.
        const MOST_FIELDS: usize = 500;
        let (mut names, mut level) = (Vec::new(), vec![("field".to_owned(), &*self.record.value)]);
        while !level.is_empty() && names.len() < MOST_FIELDS {
            let members = level.iter().flat_map(|(prefix, value)| {
                value.as_object().into_iter().flatten().map(move |(key, value)| (format!("{prefix}.{key}"), value))
            });
            level = members.take(MOST_FIELDS - names.len()).collect();
            names.extend(level.iter().filter(|(_, value)| !value.is_object()).map(|(name, _)| name.clone()));
        }
        every(self, self.rule, names.into_iter())
    }
}
