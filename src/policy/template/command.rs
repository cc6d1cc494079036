//! Argument lists whose placeholders never become options or code.

use std::time::Duration;

use super::Piece;
use super::{Template, Values};
use crate::model::{Doubt, Invocation, Key, Text, Unknown, conceal, digest};

/// `LAPSE_FIELD_DIR` for `field.dir`.
pub fn variable_name(placeholder: &str) -> String {
    let upper = placeholder.chars().map(|c| {
        if c.is_ascii_alphanumeric() {
            c.to_ascii_uppercase()
        } else {
            '_'
        }
    });
    "LAPSE_".chars().chain(upper).collect()
}

#[derive(Clone, Debug)]
pub struct Command {
    pub argv: Vec<Template>,
    pub timeout: Duration,
    /// The `LAPSE_` variables that its scripts read.
    reads: Vec<Read>,
}

#[derive(Clone, Debug)]
struct Read {
    variable: String,
    /// Without a value the script would run with an empty one, as in `rm -r "boxes/$LAPSE_FIELD_DIR"`.
    is_needed: bool,
}

/// Each `LAPSE_` variable in a text. `${LAPSE_X:-}` says what to do without a value, and so needs none.
fn reads_in(text: &str) -> impl Iterator<Item = Read> {
    text.match_indices("LAPSE_").map(|(at, _)| {
        let (before, rest) = text.split_at(at);
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (variable, after) = rest.split_at(end.unwrap_or(rest.len()));
        let has_default = after.trim_start_matches(':').starts_with(['-', '+', '=']);
        let is_expanded = before.ends_with('$') || (before.ends_with("${") && !has_default);
        Read {
            variable: variable.into(),
            is_needed: is_expanded && !text.contains(&format!("{variable}=")),
        }
    })
}

impl Command {
    /// Longer values are left out of the environment: Linux refuses to start a program with one
    /// over 128 KiB.
    const MAX_VARIABLE: usize = 100_000;

    /// `is_inherited` says that a variable comes from lapse's own environment, and not from the resource.
    pub fn new(
        argv: Vec<Template>,
        timeout: Duration,
        is_inherited: impl Fn(&str) -> bool,
    ) -> Self {
        let written = argv
            .iter()
            .flat_map(|arg| &arg.0)
            .filter_map(|piece| match piece {
                Piece::Written(text) => Some(text),
                Piece::Variable(_) | Piece::Placeholder(_) => None,
            });
        let reads = written
            .flat_map(|text| reads_in(text))
            .filter(|it| !is_inherited(&it.variable))
            .collect();
        Self {
            argv,
            timeout,
            reads,
        }
    }

    /// The values that it names, each by its variable.
    pub fn passed(&self) -> impl Iterator<Item = String> {
        let placeholders = self.argv.iter().flat_map(Template::placeholders);
        let variables = placeholders.map(|name| variable_name(&name.replace('"', "")));
        variables.chain(self.reads.iter().map(|it| it.variable.clone()))
    }

    pub fn render(&self, values: &dyn Values) -> Result<Invocation, Unknown> {
        self.render_with(values, |_| true)
    }

    /// Passes only the placeholders that the command names, so that all resources with the same
    /// values for those share one run of it.
    pub fn render_shared(&self, values: &dyn Values) -> Result<Invocation, Unknown> {
        self.render_with(values, |name| {
            let variable = variable_name(name);
            self.argv
                .iter()
                .any(|arg| arg.placeholders().any(|used| used == name) || arg.mentions(&variable))
        })
    }

    fn render_with(
        &self,
        values: &dyn Values,
        passed: impl Fn(&str) -> bool,
    ) -> Result<Invocation, Unknown> {
        let argument = |template: &Template| {
            let text = template.render_name(&Passing(values))?;
            if template.starts_with_placeholder() && text.starts_with(b"-") {
                return Err(Doubt::Invalid
                    .because(format_args!("`{text}` would reach a command as an option")));
            }
            Ok(text)
        };
        let fits = |value: &Text| value.len() < Self::MAX_VARIABLE && !value.contains(&0);
        let env = values
            .all()
            .into_iter()
            .filter(|(name, value)| fits(value) && passed(name));
        let env: Vec<(String, Text)> = env
            .map(|(name, value)| (variable_name(&name), value))
            .collect();
        for Read { variable, .. } in self.reads.iter().filter(|it| it.is_needed) {
            if !env
                .iter()
                .any(|(name, value)| name == variable && !value.is_empty())
            {
                return Err(Doubt::Invalid.because(format_args!(
"a command names ${variable}, which it has no value for; if the command can do without, write ${{{variable}:-}}"
)));
            }
        }
        Ok(Invocation {
            argv: self
                .argv
                .iter()
                .map(argument)
                .collect::<Result<_, Unknown>>()?,
            key: self.key(values, &env),
            env,
            timeout: self.timeout,
        })
    }

    /// It is the same whether the values are real or a snapshot has concealed them. So it leaves out the
    /// fields that the command does not name, which a snapshot does not have.
    fn key(&self, values: &dyn Values, env: &[(String, Text)]) -> Key {
        let piece = |piece: &Piece| match piece {
            Piece::Written(text) => text.clone(),
            Piece::Variable(text) => conceal(text.as_bytes()),
            Piece::Placeholder(name) => conceal(&values.value(name).unwrap_or_default()),
        };
        let mut parts: Vec<String> = self
            .argv
            .iter()
            .map(|arg| arg.0.iter().map(piece).collect())
            .collect();
        let is_named = |name: &str| {
            !name.starts_with("LAPSE_FIELD_") || self.reads.iter().any(|it| it.variable == name)
        };
        let named = env.iter().filter(|(name, _)| is_named(name));
        parts.extend(named.map(|(name, value)| format!("{name}={}", conceal(value))));
        Key(digest(parts.join("\0")).into())
    }

    /// A placeholder that a shell would read as code.
    pub fn placeholder_in_a_script(&self) -> Option<&str> {
        let is_shell = |arg: &Template| {
            matches!(
                arg.lead().rsplit('/').next(),
                Some("sh" | "bash" | "dash" | "zsh" | "ash" | "ksh")
            )
        };
        let mut shells = self
            .argv
            .iter()
            .enumerate()
            .filter(|(_, arg)| is_shell(arg));
        shells.find_map(|(at, _)| script_among(&self.argv[at + 1..])?.placeholders().next())
    }
}

/// A command may be given a value that a snapshot has concealed, since it is only looked up there.
struct Passing<'v>(&'v dyn Values);

impl Values for Passing<'_> {
    fn value(&self, placeholder: &str) -> Option<Text> {
        self.0.value(placeholder)
    }

    fn all(&self) -> Vec<(String, Text)> {
        self.0.all()
    }

    fn takes_concealed(&self) -> bool {
        true
    }
}

/// The script among a shell's arguments: the first that is not an option, if an option before it is
/// `-c`.
fn script_among(args: &[Template]) -> Option<&Template> {
    let mut args = args.iter();
    let mut has_script = false;
    loop {
        let arg = args.next()?;
        let lead = arg.lead();
        if !lead.starts_with(['-', '+']) {
            return has_script.then_some(arg);
        }
        let is_short = !lead.starts_with("--");
        has_script |= is_short && lead.contains('c');
        let takes_value = (is_short && lead.ends_with(['o', 'O']))
            || matches!(lead.as_str(), "--rcfile" | "--init-file");
        if takes_value {
            args.next();
        }
    }
}
