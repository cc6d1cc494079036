//! Argument lists whose placeholders never become options or code.

use std::time::Duration;

use super::{Template, Values};
use crate::model::{Doubt, Invocation, Reading, Text};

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
}

impl Command {
    /// Longer values are left out of the environment: Linux refuses to start a program with one
    /// over 128 KiB.
    const MAX_VARIABLE: usize = 100_000;

    pub fn render(&self, values: &dyn Values) -> Reading<Invocation> {
        self.render_with(values, |_| true)
    }

    /// Passes only the placeholders that the command names, so that all resources with the same
    /// values for those share one run of it.
    pub fn render_shared(&self, values: &dyn Values) -> Reading<Invocation> {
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
    ) -> Reading<Invocation> {
        let argument = |template: &Template| {
            let text = template.render_name(values)?;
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
        Ok(Invocation {
            argv: self.argv.iter().map(argument).collect::<Reading<_>>()?,
            env: env
                .map(|(name, value)| (variable_name(&name), value))
                .collect(),
            timeout: self.timeout,
        })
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
