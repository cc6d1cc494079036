//! `${var.x}` and `${env.X}` in a policy's strings.

use std::collections::BTreeMap;

use super::pattern::escape;
use super::{MAX_POLICY_BYTES, nearest};
use crate::model::Text;

/// All that a policy's meaning depends on besides its text.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub folder: Text,
    pub home: Option<String>,
    pub env: BTreeMap<String, String>,
    /// From `--var`.
    pub overrides: BTreeMap<String, String>,
}

/// A string with its variables filled in, which remembers which parts they gave.
#[derive(Clone, Debug, Default)]
pub(super) struct Spelled(Vec<(String, bool)>);

impl Spelled {
    pub fn written(text: &str) -> Self {
        Self(vec![(text.into(), false)])
    }

    /// Each part, and whether a variable gave it.
    pub fn pieces(&self) -> impl Iterator<Item = (&str, bool)> {
        self.0.iter().filter(|(text, _)| !text.is_empty()).map(|(text, quoted)| (text.as_str(), *quoted))
    }

    pub fn text(&self) -> String {
        self.pieces().map(|(text, _)| text).collect()
    }

    /// As a pattern, in which a variable's value matches only itself.
    pub fn pattern(&self) -> String {
        self.pieces().map(|(text, quoted)| if quoted { escape(text) } else { text.into() }).collect()
    }

    /// With a leading `~/` made the home folder.
    pub fn at_home(mut self, home: Option<&str>) -> Result<Self, String> {
        let text = self.text();
        if text == "~" || text.starts_with("~/") {
            let home = home.ok_or("`~` is the home folder, but HOME is not set; set it, or write the path out")?;
            self.0.retain(|(text, _)| !text.is_empty());
            self.0[0].0.remove(0);
            self.0.insert(0, (home.into(), true));
        }
        Ok(self)
    }
}

pub(super) struct Variables<'a> {
    surroundings: &'a Surroundings,
    /// As `[vars]` gives them.
    declared: BTreeMap<String, String>,
    /// Each `var.x` and `env.X` that has been read.
    pub used: BTreeMap<String, String>,
    open: Vec<String>,
    /// How much more text variables may add to the policy.
    budget: usize,
}

impl<'a> Variables<'a> {
    const MAX_DEPTH: usize = 32;

    pub fn new(surroundings: &'a Surroundings, declared: BTreeMap<String, String>) -> Self {
        Self { surroundings, declared, used: BTreeMap::new(), open: Vec::new(), budget: MAX_POLICY_BYTES as usize }
    }

    pub fn spell(&mut self, mut text: &str) -> Result<Spelled, String> {
        let mut pieces = Vec::new();
        let is_ours = |text: &str, at: &usize| text[*at..].starts_with("${var.") || text[*at..].starts_with("${env.");
        while let Some(start) = text.match_indices("${").map(|(at, _)| at).find(|at| is_ours(text, at)) {
            let end = start + text[start..].find('}').ok_or("a `${` is never closed; end the variable with `}`")?;
            let reference = &text[start + 2..end];
            if reference.contains("${") {
                return Err("variables do not nest; give the default its own entry in [vars]".into());
            }
            let value = match reference.split_at(4) {
                ("var.", name) => self.var(name)?,
                (_, name) => self.env(name)?,
            };
            self.budget = self
                .budget
                .checked_sub(value.len())
                .ok_or("variables make the policy larger than the limit of 1 MiB")?;
            pieces.extend([(text[..start].into(), false), (value, true)]);
            text = &text[end + 1..];
        }
        pieces.push((text.into(), false));
        Ok(Spelled(pieces))
    }

    fn var(&mut self, name: &str) -> Result<String, String> {
        let key = format!("var.{name}");
        if let Some(value) = self.used.get(&key) {
            return Ok(value.clone());
        }
        if self.open.contains(&key) || self.open.len() > Self::MAX_DEPTH {
            return Err(format!("the variable `{name}` is defined by itself; give it a plain value"));
        }
        let value = match (self.surroundings.overrides.get(name), self.declared.get(name).cloned()) {
            (Some(value), _) => value.clone(),
            (None, Some(text)) => {
                self.open.push(key.clone());
                let spelled = self.spell(&text);
                self.open.pop();
                spelled?.text()
            }
            (None, None) => {
                let hint = nearest(name, self.declared.keys().map(String::as_str))
                    .map(|near| format!("did you mean `{near}`? Or "));
                return Err(format!(
                    "the variable `{name}` is not set; {}add it to [vars], or pass --var {name}=…",
                    hint.unwrap_or_default()
                ));
            }
        };
        if value.trim().is_empty() {
            return Err(format!(
                "the variable `{name}` is empty, which could widen a scope; give it a value in [vars] or with --var {name}=…"
            ));
        }
        self.used.insert(key, value.clone());
        Ok(value)
    }

    fn env(&mut self, reference: &str) -> Result<String, String> {
        let (name, default) = reference.split_once(":-").unwrap_or((reference, ""));
        match self.surroundings.env.get(name).filter(|value| !value.trim().is_empty()) {
            Some(value) => {
                self.used.insert(format!("env.{name}"), value.clone());
                Ok(value.clone())
            }
            None if !default.trim().is_empty() => {
                // That it was unset is part of what the policy meant.
                self.used.insert(format!("env.{name}"), String::new());
                Ok(default.into())
            }
            None => Err(format!(
                "the environment variable {name} is unset or empty; set it, or write ${{env.{name}:-default}}"
            )),
        }
    }
}
