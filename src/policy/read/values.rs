//! Reading patterns, templates and commands.

use std::time::Duration;

use super::table::{Field, Table};
use crate::model::{Glob, Text, Warning, WarningCode};
use crate::policy::path_pattern::{spell_out, split_fixed};
use crate::policy::pattern::split;
use crate::policy::vars::Spelled;
use crate::policy::{
    Command, Invalid, KeepPattern, Minutes, Names, PathMatcher, PathPattern, Pattern,
    PlaceTemplate, Template, Vocabulary, absolute, nearest, regex_like, variable_name,
};

impl Field<'_> {
    pub fn pattern(&self) -> Option<Pattern> {
        let text = self.filled()?.pattern();
        self.refuse_negation(&text)?;
        let pattern = self.check(Pattern::new(&text))?;
        self.check(distinct_captures(pattern.capture_names().iter()))?;
        Some(pattern)
    }

    /// `!x` would match only a name that starts with `!`, and so keep nothing.
    pub fn refuse_negation(&self, pattern: &str) -> Option<()> {
        let is_written = self
            .value
            .get_ref()
            .as_str()
            .is_some_and(|text| text.starts_with('!'));
        let Some(rest) = pattern.strip_prefix('!').filter(|_| is_written) else {
            return Some(());
        };
        let help = match self.key {
            "labels" => format!("write exclude_labels = [\"{rest}\"]"),
            key if key.starts_with("exclude") || key == "protect" => {
                format!("to keep it, write \"{rest}\"; to let it go, narrow the other patterns")
            }
            _ => format!("write exclude = [\"{rest}\"]"),
        };
        self.wrong(
            "`!` does not negate a pattern",
            format!("{help}; a name that starts with `!` is written '\\!'"),
        )
    }

    /// A dotted path into a JSON document, as a pattern for each level.
    pub fn levels(&self) -> Option<Vec<Pattern>> {
        let text = self.filled()?.pattern();
        let levels = split(&text, '.');
        if levels.contains(&"") || levels.len() > crate::model::MAX_JSON_DEPTH {
            return self.wrong(
                "this is not a dotted path",
                "write one such as \"sessions.{session}\"",
            );
        }
        self.check(levels.into_iter().map(Pattern::new).collect())
    }

    /// Gives a warning with every plan.
    pub fn warn(&self, warning: Warning) {
        self.reader.warnings.borrow_mut().push(warning);
    }

    /// Warns if the pattern reads as a regular expression.
    pub fn warned_of_regex(self, names: Names) -> Self {
        let written = self.value.get_ref().as_str().unwrap_or_default();
        if let Some(glob) = regex_like::as_glob(written, names) {
            let warning = WarningCode::NotAGlob
                .says(format_args!(
                    "`{written}` in `{}` reads as a regular expression, but is a glob",
                    self.key
                ))
                .help(format_args!(
                    "write `{glob}`, or a `\\` before a character that is meant as it stands"
                ));
            self.warn(warning);
        }
        self
    }

    /// A pattern that keeps images. One for Docker Hub also keeps whatever fits the rest of it.
    pub fn keeping_image_pattern(&self) -> Option<Pattern> {
        let pattern = self.pattern()?;
        match pattern.text().strip_prefix("docker.io/") {
            Some(short) if !short.starts_with('*') => self.check(Pattern::new(
                short.strip_prefix("library/").unwrap_or(short),
            )),
            _ => Some(pattern),
        }
    }

    /// One path, from the policy's folder.
    pub fn absolute_path(&self) -> Option<Text> {
        Some(absolute(
            &self.reader.surroundings.folder,
            self.path()?.text().as_bytes(),
        ))
    }

    /// Each glob that the value stands for, with its text.
    fn globs(&self, path: &Spelled) -> Option<Vec<(Glob, String)>> {
        let base = &self.reader.surroundings.folder;
        let texts = self.check(spell_out(&path.pattern()))?;
        texts
            .into_iter()
            .map(|text| Some((self.check(split_fixed(&text, base))?, text)))
            .collect()
    }

    /// A path that keeps something. With a mistyped variable, it would keep nothing.
    fn keeping_path(&self) -> Option<Spelled> {
        let path = self.path()?;
        match path.false_variable() {
            Some(text) => self.wrong(
                format!("`{text}` is no variable"),
                "write ${var.NAME} or ${env.NAME}",
            ),
            None => Some(path),
        }
    }

    pub fn path_patterns(&self, hidden: bool) -> Option<Vec<PathPattern>> {
        let path = self.path()?;
        self.refuse_negation(&path.pattern())?;
        if path.ends_in_no_name() {
            return self.wrong(
                "the variable at its end holds no name, so this would match the folder above",
                "give the variable a name as its value",
            );
        }
        let compile = |(glob, _): (Glob, String)| {
            if glob.rest.is_empty() {
                return self.wrong(
                    "this names a folder that lapse never deletes",
                    "match what is in it, as in \"jobs/*\"",
                );
            }
            let matcher = self.check(PathMatcher::new(&glob.rest, hidden))?;
            self.check(distinct_captures(matcher.capture_names()))?;
            Some(PathPattern { glob, matcher })
        };
        self.globs(&path)?.into_iter().map(compile).collect()
    }

    /// Patterns for `protect` or `exclude`.
    pub fn keep_patterns(&self) -> Option<Vec<KeepPattern>> {
        let compile = |(glob, text): (Glob, String)| {
            self.check(PathMatcher::new(&glob.rest, true))?;
            let relative = text.trim_start_matches("./").trim_start_matches('/');
            let names_one_place = relative.len() < text.len();
            let below_fixed = match split(relative.trim_end_matches('/'), '/')[..] {
                [""] | ["." | "..", ..] => None,
                // A bare name matches at any depth.
                [name] if !names_one_place => Some(format!("**/{name}")),
                _ => PathMatcher::new(relative.as_bytes(), true)
                    .is_ok()
                    .then(|| relative.into()),
            };
            Some(KeepPattern {
                glob,
                below_fixed: below_fixed.map(Into::into),
                names_one_place,
            })
        };
        let path = self.keeping_path()?;
        self.refuse_negation(&path.pattern())?;
        let mut globs = self.globs(&path)?;
        // What is meant to keep keeps under each way of reading it.
        let written = self.value.get_ref().as_str().unwrap_or_default();
        let others = [
            // A name with brackets in it.
            (written.contains('[') && !written.contains('\\'))
                .then(|| path.rewritten(|text| text.replace('[', "\\[").replace(']', "\\]"))),
            // From the policy's folder, as in `.gitignore`.
            written
                .strip_prefix('/')
                .filter(|rest| rest.contains('/') && !rest.contains("${"))
                .map(|rest| Spelled::written(&format!("./{rest}"))),
            written.contains('\\').then(|| path.rewritten(with_slashes)),
            (written.trim() != written).then(|| path.rewritten(|text| text.trim().into())),
            regex_like::as_glob(written, Names::OfPaths)
                .filter(|_| !written.contains("${"))
                .map(|glob| Spelled::written(&glob)),
        ];
        for other in others.into_iter().flatten() {
            let base = &self.reader.surroundings.folder;
            let texts = spell_out(&other.pattern()).into_iter().flatten();
            let others = texts.filter_map(|text| Some((split_fixed(&text, base).ok()?, text)));
            globs.extend(others.filter(|(glob, _)| {
                !glob.rest.is_empty() && PathMatcher::new(&glob.rest, true).is_ok()
            }));
        }
        globs.into_iter().map(compile).collect()
    }

    /// Patterns for the names that `protect` or `exclude` keeps. One that reads as a regular expression also
    /// keeps what that would match.
    pub fn keeping_patterns(&self) -> Vec<Pattern> {
        let written = self.value.get_ref().as_str().unwrap_or_default();
        let others = [
            regex_like::as_glob(written, Names::OfObjects),
            (written.trim() != written).then(|| written.trim().into()),
        ];
        let others = others
            .into_iter()
            .flatten()
            .flat_map(|glob| Pattern::new(&glob));
        self.keeping_image_pattern()
            .into_iter()
            .chain(others)
            .collect()
    }

    /// Notes each placeholder of `template` that a rule with this vocabulary cannot have.
    pub fn understood(&self, template: &Template, vocabulary: &Vocabulary) {
        let names = template.placeholders().map(|name| name.replace('"', ""));
        self.reader.named.borrow_mut().placeholders.extend(names);
        self.understood_in_command(template, vocabulary);
    }

    /// As [`Self::understood`], for an argument, whose values a snapshot need not have.
    pub fn understood_in_command(&self, template: &Template, vocabulary: &Vocabulary) {
        for name in template.placeholders().filter(|name| !vocabulary.has(name)) {
            let known = || {
                vocabulary
                    .captures
                    .iter()
                    .map(String::as_str)
                    .chain(vocabulary.built_in.iter().copied())
            };
            let shown =
                |name: &str| format!("{{{name}{}}}", if name.ends_with('.') { "KEY" } else { "" });
            let help = match nearest(name, known()) {
                Some(near) => format!("did you mean {}?", shown(near)),
                None if known().next().is_none() => "this key takes none".into(),
                None => format!(
                    "capture it in a pattern, or use one of {}",
                    known().map(shown).collect::<Vec<_>>().join(", ")
                ),
            };
            self.wrong::<()>(format!("there is no placeholder {{{name}}} here"), help);
        }
        self.warn_of_near_misses(template, vocabulary);
    }

    /// `{Path}` and `$LAPSE_JOBB` are plain text, and may be meant for another program. But a probe
    /// that was to get a value there says no to everything.
    fn warn_of_near_misses(&self, template: &Template, vocabulary: &Vocabulary) {
        let captures = vocabulary.captures.iter().map(String::as_str);
        let known: Vec<&str> = captures
            .chain(vocabulary.built_in.iter().copied())
            .collect();
        let warn = |written: String, meant: String| {
            let complaint = WarningCode::NotAPlaceholder.says(format_args!(
                "`{written}` in `{}` gets no value from lapse",
                self.key
            ));
            self.warn(complaint.help(format_args!("did you mean `{meant}`?")));
        };
        for word in template.words_after("{") {
            let lower = word.to_lowercase();
            if lower != word && known.contains(&lower.as_str()) {
                warn(format!("{{{word}}}"), format!("{{{lower}}}"));
            }
        }
        for word in template.words_after("$LAPSE_") {
            let lower = word.to_lowercase();
            let is_one_off = |name: &&&str| strsim::osa_distance(name, &lower) == 1;
            if let Some(meant) = known
                .iter()
                .find(is_one_off)
                .filter(|_| !known.contains(&lower.as_str()))
            {
                warn(
                    format!("$LAPSE_{word}"),
                    format!("${}", variable_name(meant)),
                );
            }
        }
    }

    pub fn template(&self, vocabulary: &Vocabulary) -> Option<Template> {
        let template = Template::new(&self.filled()?);
        self.understood(&template, vocabulary);
        Some(template)
    }

    pub fn path_template(&self, vocabulary: &Vocabulary) -> Option<Template> {
        let template = Template::new(&self.path()?);
        self.understood(&template, vocabulary);
        Some(template)
    }

    /// `vocabulary` is `None` in a `[lists.X]` table, whose placeholders are checked for each rule
    /// that uses it.
    pub fn place(&self, vocabulary: Option<&Vocabulary>) -> Option<PlaceTemplate> {
        let template = Template::new(&self.keeping_path()?);
        if let Some(vocabulary) = vocabulary {
            self.understood(&template, vocabulary);
        }
        self.check(PlaceTemplate::new(
            template,
            &self.reader.surroundings.folder,
        ))
    }

    pub fn command(&self, vocabulary: Option<&Vocabulary>, timeout: Duration) -> Option<Command> {
        let Some(items) = self.list().filter(|items| !items.is_empty()) else {
            return self.wrong(
                format!(
                    "`{}` takes a list of arguments, and no shell is implied",
                    self.key
                ),
                "write [\"sh\", \"-c\", \"…\"] for a script",
            );
        };
        let argument = |(index, item): (usize, &Field)| {
            self.reader.variables.borrow_mut().is_in_command = true;
            let spelled = if index == 0 {
                item.filled()
            } else {
                item.spelled()
            };
            self.reader.variables.borrow_mut().is_in_command = false;
            let mut spelled = spelled?;
            // `exec` runs inside a container, where this machine's home folder means nothing.
            if self.key != "exec" && spelled.text().starts_with("~/") {
                spelled = item.check(spelled.at_home(self.reader.surroundings.home.as_deref()))?;
            }
            let template = Template::new(&spelled);
            if let Some(vocabulary) = vocabulary {
                item.understood_in_command(&template, vocabulary);
            }
            Some(template)
        };
        // Read every argument before giving up, so that each mistake is noted.
        let argv: Vec<_> = items.iter().enumerate().map(argument).collect();
        let is_inherited = |variable: &str| {
            let names = vocabulary.iter().flat_map(|it| {
                it.captures
                    .iter()
                    .map(String::as_str)
                    .chain(it.built_in.iter().copied())
            });
            let mut own = names
                .chain(["field.", "label."])
                .map(|name| (variable_name(name), name.ends_with('.')));
            self.reader.surroundings.env.contains_key(variable)
                && !own.any(|(own, is_start)| {
                    own == variable || (is_start && variable.starts_with(&own))
                })
        };
        let command = Command::new(
            argv.into_iter().collect::<Option<_>>()?,
            timeout,
            is_inherited,
        );
        self.reader
            .named
            .borrow_mut()
            .passed
            .extend(command.passed());
        if let Some(name) = command.placeholder_in_a_script() {
            return self.wrong(
                format!("the shell would run {{{name}}} as code"),
                format!(
                    "write \"${}\" in the script instead, or {{ {name} }} for plain braces",
                    variable_name(name)
                ),
            );
        }
        Some(command)
    }
}

/// `work\thesis`, as Windows writes a path. Before a letter or a digit, a `\` escapes nothing.
fn with_slashes(text: &str) -> String {
    let is_separator = |at: usize| text[at + 1..].starts_with(char::is_alphanumeric);
    text.char_indices()
        .map(|(at, c)| {
            if c == '\\' && is_separator(at) {
                '/'
            } else {
                c
            }
        })
        .collect()
}

/// Refuses a pattern in which two captures have the same name.
fn distinct_captures<'a>(names: impl Iterator<Item = &'a String>) -> Result<(), Invalid> {
    let mut names: Vec<_> = names.collect();
    names.sort();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Invalid::new(format!(
            "the capture `{{{}}}` stands twice in this pattern",
            pair[0]
        ))
        .help("give each its own name")),
        None => Ok(()),
    }
}

impl Table<'_> {
    /// The patterns under `key`, which may not be an empty list.
    pub fn path_patterns(&self, key: &str, hidden: bool) -> Vec<PathPattern> {
        self.some(key, |field| field.path_patterns(hidden))
            .into_iter()
            .flatten()
            .collect()
    }
    pub fn timeout(&self, default: Duration) -> Duration {
        self.get("timeout")
            .and_then(|field| field.positive_duration(Minutes::Implied))
            .unwrap_or(default)
    }
}

impl super::table::Table<'_> {
    /// The patterns of a key such as `exclude`, for the names of objects.
    pub fn names_to_keep(&self, key: &'static str) -> Vec<Pattern> {
        let each = self.each(key, |field| {
            Some(field.warned_of_regex(Names::OfObjects).keeping_patterns())
        });
        each.concat()
    }
}
