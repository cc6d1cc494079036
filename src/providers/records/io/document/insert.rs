//! Putting entries back where they were, laid out as their neighbours are.

use std::borrow::Cow;

use super::{Container, Document, Member, Node};
use crate::providers::records::io::error::JsonError;
use crate::providers::records::readings::Step;

/// How the file is laid out, for what has no neighbour to copy from.
struct Style<'s> {
    newline: &'s str,
    indent: &'s str,
    colon: &'s str,
}

impl Style<'_> {
    fn line(&self, depth: usize) -> Cow<'static, str> {
        (self.newline.to_owned() + &self.indent.repeat(depth)).into()
    }
}

impl<'a> Document<'a> {
    /// Adds entries where they were, making the parents that were pruned. Their keys must be free.
    pub fn insert(&mut self, entries: &mut [(&[Step], &'a str)]) -> Result<(), JsonError> {
        entries.sort_by_key(|(steps, _)| {
            steps
                .iter()
                .map(|step| (step.position, step.key.clone()))
                .collect::<Vec<_>>()
        });
        let unit = self
            .root
            .open()?
            .and_then(|root| root.members.first())
            .map_or(String::new(), |first| first.lead.to_string());
        let (newline, indent) = unit.split_at(unit.rfind('\n').map_or(0, |at| at + 1));
        let colon = self
            .root
            .open()?
            .and_then(|root| root.members.first())
            .and_then(|first| Some(first.head[first.head.rfind('"')? + 1..].to_owned()));
        let style = Style {
            newline,
            indent: if newline.is_empty() { "" } else { indent },
            colon: colon.as_deref().unwrap_or(": "),
        };
        self.root.insert(entries, 0, &style)
    }
}

impl<'a> Node<'a> {
    fn insert(
        &mut self,
        entries: &[(&[Step], &'a str)],
        depth: usize,
        style: &Style,
    ) -> Result<(), JsonError> {
        let container = self.open()?.ok_or(JsonError::Reshaped)?;
        let mut new = Vec::new();
        for group in entries.chunk_by(|a, b| {
            a.0.len() > depth + 1 && b.0.len() > depth + 1 && a.0[depth].text() == b.0[depth].text()
        }) {
            let (steps, text) = group[0];
            let step = &steps[depth];
            if step.key.is_some() != container.is_object {
                return Err(JsonError::Reshaped);
            }
            let Some(below) = steps.get(depth + 1) else {
                new.push((step, Self::Raw(text)));
                continue;
            };
            let existing = match &step.key {
                Some(_) => container
                    .members
                    .iter_mut()
                    .find(|member| member.key == step.key)
                    .map(|member| &mut member.value),
                None => container
                    .members
                    .get_mut(step.position)
                    .map(|member| &mut member.value),
            };
            match existing.or_else(|| {
                new.iter_mut()
                    .find(|(made, _)| made.text() == step.text())
                    .map(|(_, node)| node)
            }) {
                Some(node) => node.insert(group, depth + 1, style)?,
                None => {
                    let mut node = Self::Raw(if below.key.is_some() { "{}" } else { "[]" });
                    node.insert(group, depth + 1, style)?;
                    new.push((step, node));
                }
            }
        }
        container.merge(new, depth, style);
        Ok(())
    }
}

impl<'a> Container<'a> {
    /// Adds members, in order, each at the position it had.
    fn merge(&mut self, new: Vec<(&Step, Node<'a>)>, depth: usize, style: &Style) {
        if new.is_empty() {
            return;
        }
        if self.members.is_empty() {
            self.close = style.line(depth);
        }
        let first_lead = self
            .members
            .first()
            .map_or_else(|| style.line(depth + 1), |first| first.lead.clone());
        let spaced = || {
            if style.newline.is_empty() && style.colon.ends_with(' ') {
                " ".into()
            } else {
                first_lead.clone()
            }
        };
        let lead = self
            .members
            .get(1)
            .map_or_else(spaced, |second| second.lead.clone());
        if let Some(first) = self.members.first_mut() {
            first.lead = lead.clone();
        }
        let mut old = std::mem::take(&mut self.members).into_iter();
        for (step, value) in new {
            let missing = step.position.saturating_sub(self.members.len());
            self.members.extend(old.by_ref().take(missing));
            let head = step.key.as_deref().map_or(String::new(), |key| {
                serde_json::Value::from(key).to_string() + style.colon
            });
            self.members.push(Member {
                lead: lead.clone(),
                key: step.key.clone(),
                head: head.into(),
                value,
                trail: "",
            });
        }
        self.members.extend(old);
        self.members[0].lead = first_lead;
    }
}
