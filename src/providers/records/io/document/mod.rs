//! A JSON text that can lose and gain entries while every other byte stays as it was.
//!
//! Only the containers on the way to the entries are taken apart; all else remains a slice of the
//! text.

mod insert;

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::providers::records::entry_text::Slices;

use super::depth::check_depth;
use super::error::JsonError;
use crate::model::{HashSet, without_bom};
use crate::policy::Pattern;
use crate::providers::records::readings::{Lack, Step};

pub struct Document<'a> {
    before: &'a str,
    pub root: Node<'a>,
    after: &'a str,
}

pub enum Node<'a> {
    Raw(&'a str),
    Open(Container<'a>),
}

pub struct Container<'a> {
    is_object: bool,
    pub members: Vec<Member<'a>>,
    /// The space before the closing bracket.
    close: Cow<'a, str>,
}

pub struct Member<'a> {
    /// The space after the bracket or comma before it.
    lead: Cow<'a, str>,
    pub key: Option<std::sync::Arc<str>>,
    /// The key as it is spelled, with its colon and the space around that.
    head: Cow<'a, str>,
    pub value: Node<'a>,
    /// The space before the comma after it.
    trail: &'a str,
}

#[derive(Default)]
pub struct Selection<'a> {
    pub entries: Vec<(Vec<Step>, &'a str)>,
    pub lacks: Vec<Lack>,
}

fn offset(part: &str, whole: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, JsonError> {
        check_depth(text)?;
        let root = serde_json::from_str::<&RawValue>(without_bom(text))?.get();
        let start = offset(root, text);
        Ok(Self {
            before: &text[..start],
            root: Node::Raw(root),
            after: &text[start + root.len()..],
        })
    }

    pub fn text(&self) -> String {
        let mut text = self.before.to_owned();
        self.root.write(&mut text);
        text + self.after
    }

    /// Each entry that `select` reaches, and each key that it spells out and the document lacks.
    pub fn selection(&mut self, select: &[Pattern]) -> Result<Selection<'a>, JsonError> {
        let mut found = Selection::default();
        self.root
            .select(select, true, &mut Vec::new(), &mut found)?;
        Ok(found)
    }

    /// Removes entries that [`Self::selection`] gave, in its order, and up to `prune` levels of
    /// parents that this empties.
    pub fn remove(&mut self, entries: &[&[Step]], prune: usize) {
        self.root.remove(entries, 0, prune);
    }
}

impl<'a> Node<'a> {
    /// Splits an object or an array into its members. `None` for any other value.
    pub fn open(&mut self) -> Result<Option<&mut Container<'a>>, JsonError> {
        if let Self::Raw(text) = *self
            && text.starts_with(['{', '['])
        {
            *self = Self::Open(Container::parse(text)?);
        }
        Ok(if let Self::Open(container) = self {
            Some(container)
        } else {
            None
        })
    }

    pub fn write(&self, out: &mut String) {
        let container = match self {
            Self::Raw(text) => return out.push_str(text),
            Self::Open(container) => container,
        };
        out.push(if container.is_object { '{' } else { '[' });
        for (index, member) in container.members.iter().enumerate() {
            out.extend([&*member.lead, &*member.head]);
            member.value.write(out);
            if index + 1 < container.members.len() {
                out.extend([member.trail, ","]);
            }
        }
        out.extend([
            &*container.close,
            if container.is_object { "}" } else { "]" },
        ]);
    }

    fn select(
        &mut self,
        select: &[Pattern],
        spelled_out: bool,
        steps: &mut Vec<Step>,
        found: &mut Selection<'a>,
    ) -> Result<(), JsonError> {
        let Some((level, deeper)) = select.split_first() else {
            if let Self::Raw(text) = self {
                found.entries.push((steps.clone(), *text));
            }
            return Ok(());
        };
        // Under a wildcard, a plain value in an object is just a neighbour of the entries.
        let may_be_a_neighbour =
            !spelled_out && steps.last().is_some_and(|step| step.key.is_some());
        if matches!(self, Self::Raw(text) if *text != "null" && !text.starts_with(['{', '[']))
            && !may_be_a_neighbour
        {
            let place = steps.iter().map(Step::text).collect::<Vec<_>>().join(".");
            return Err(JsonError::PlainValue { place });
        }
        let is_a_neighbour =
            matches!(self, Self::Raw(text) if !text.starts_with(['{', '['])) && !spelled_out;
        let members = self
            .open()?
            .map_or(&mut [][..], |container| &mut container.members);
        let mut has_level = false;
        for (position, member) in members.iter_mut().enumerate() {
            let step = Step {
                key: member.key.clone(),
                position,
            };
            // No capture matches an empty key, but to pass over its entry would hide what that owns.
            let key = step.text();
            if level.matches(key.as_bytes())
                || (key.is_empty() && !level.capture_names().is_empty())
            {
                steps.push(step);
                member
                    .value
                    .select(deeper, level.exact().is_some(), steps, found)?;
                steps.pop();
                has_level = true;
            }
        }
        if let Some(key) = level.exact().filter(|_| !has_level && !is_a_neighbour) {
            let has_members = |member: &Member| match &member.value {
                Node::Raw(text) => text.starts_with(['{', '[']) && text[1..].trim().len() > 1,
                Node::Open(container) => !container.members.is_empty(),
            };
            let path: Vec<String> = steps.iter().map(Step::text).chain([key.into()]).collect();
            found.lacks.push(Lack {
                path: path.join("."),
                levels_below: deeper.len(),
                has_neighbour: members.iter().any(has_members),
            });
        }
        Ok(())
    }

    /// Removes entries below this node, and returns whether that left the node empty.
    fn remove(&mut self, entries: &[&[Step]], depth: usize, prune: usize) -> bool {
        let Self::Open(container) = self else {
            return false;
        };
        let mut gone = HashSet::default();
        for group in entries.chunk_by(|a, b| a[depth].position == b[depth].position) {
            let position = group[0][depth].position;
            let levels_below = group[0].len() - depth - 1;
            if levels_below == 0
                || (container.members[position]
                    .value
                    .remove(group, depth + 1, prune)
                    && levels_below <= prune)
            {
                gone.insert(position);
            }
        }
        let first_lead = container.members.first().map(|first| first.lead.clone());
        let mut positions = 0..;
        container.members.retain(|_| {
            positions
                .next()
                .is_some_and(|position| !gone.contains(&position))
        });
        match (container.members.first_mut(), first_lead) {
            (Some(first), Some(lead)) => first.lead = lead,
            (None, Some(_)) => container.close = "".into(),
            _ => {}
        }
        container.members.is_empty()
    }
}

impl<'a> Container<'a> {
    fn parse(text: &'a str) -> Result<Self, JsonError> {
        let Slices(slices) = serde_json::from_str(text)?;
        let mut members = Vec::<Member>::with_capacity(slices.len());
        let mut keys = HashSet::default();
        // How much of the text has been taken apart. It starts after the opening bracket.
        let mut done = 1;
        for (raw_key, value) in slices {
            let start = offset(raw_key.unwrap_or(value).get(), text);
            let value_start = offset(value.get(), text);
            let (trail, lead) = text[done..start]
                .split_once(',')
                .unwrap_or(("", &text[done..start]));
            if let Some(last) = members.last_mut() {
                last.trail = trail;
            }
            let key = raw_key
                .map(|key| serde_json::from_str::<std::sync::Arc<str>>(key.get()))
                .transpose()?;
            // JSON parsers differ on which of two equal keys counts, so lapse cannot know what the
            // file's owner sees.
            if let Some(twice) = key.clone().and_then(|key| keys.replace(key)) {
                return Err(JsonError::DuplicateKey(twice.to_string()));
            }
            members.push(Member {
                lead: lead.into(),
                key,
                head: text[start..value_start].into(),
                value: Node::Raw(value.get()),
                trail: "",
            });
            done = value_start + value.get().len();
        }
        Ok(Self {
            is_object: text.starts_with('{'),
            members,
            close: text[done..text.len() - 1].into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(path: &str) -> Vec<Pattern> {
        path.split('.')
            .map(|level| Pattern::new(level).unwrap())
            .collect()
    }

    /// The text without the entries that hold `x`, after checking that putting them back gives the
    /// original.
    fn without_x(text: &str, path: &str, prune: usize) -> String {
        let mut document = Document::parse(text).unwrap();
        let mut entries = document.selection(&select(path)).unwrap().entries;
        entries.retain(|(_, text)| text.contains('x'));
        document.remove(
            &entries
                .iter()
                .map(|(steps, _)| &steps[..])
                .collect::<Vec<_>>(),
            prune,
        );
        let edited = document.text();
        let mut again = Document::parse(&edited).unwrap();
        again
            .insert(
                &mut entries
                    .iter()
                    .map(|(steps, text)| (&steps[..], *text))
                    .collect::<Vec<_>>(),
            )
            .unwrap();
        assert_eq!(again.text(), text);
        edited
    }

    #[test]
    fn every_other_byte_stays_as_it_was() {
        let text = "\u{feff}{\r\n\t\"n\": 1.10,\r\n\t\"s\": {\r\n\t\t\"a\": \"x\",\r\n\t\t\"\\u0062\": 1E+2,\r\n\t\t\"c\": [\"x\"]\r\n\t}\r\n}\r\n";
        assert_eq!(
            without_x(text, "s.*", 0),
            "\u{feff}{\r\n\t\"n\": 1.10,\r\n\t\"s\": {\r\n\t\t\"\\u0062\": 1E+2\r\n\t}\r\n}\r\n"
        );
        assert_eq!(
            without_x(r#"{"a": ["x", 1, "x", 2]}"#, "a.*", 0),
            r#"{"a": [1, 2]}"#
        );
    }

    #[test]
    fn only_parents_that_the_edit_empties_are_pruned() {
        let text = r#"{"v":1,"m":{"a":{"p":["x"]},"b":{"p":[]},"c":{"p":["x",1]}}}"#;
        assert_eq!(
            without_x(text, "m.*.p.*", 0),
            r#"{"v":1,"m":{"a":{"p":[]},"b":{"p":[]},"c":{"p":[1]}}}"#
        );
        assert_eq!(
            without_x(text, "m.*.p.*", 2),
            r#"{"v":1,"m":{"b":{"p":[]},"c":{"p":[1]}}}"#
        );
    }

    #[test]
    fn a_key_that_stands_twice_is_refused() {
        let mut document = Document::parse(r#"{"s":{"a":1,"\u0061":2}}"#).unwrap();
        assert!(
            document
                .selection(&select("s.*"))
                .map(|found| found.entries)
                .unwrap_err()
                .to_string()
                .contains("twice")
        );
    }
}
