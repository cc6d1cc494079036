//! Globs with captures, matched against one whole name. They compile to regular expressions, so no
//! pattern and no name can make a match slow.

use std::fmt::Write;

use regex::bytes::{Regex, RegexBuilder};

use super::Invalid;
use crate::model::Text;

/// The text that each capture of a pattern matched, by the capture's name.
pub type Captures = Vec<(String, Text)>;

const MAX_NESTING: usize = 16;

#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    tokens: Vec<Token>,
    shape: Shape,
    captures: Vec<String>,
}

/// The common shapes need no regular expression.
#[derive(Clone, Debug)]
enum Shape {
    Exact(String),
    Around { prefix: String, suffix: String },
    Regex { for_text: Regex, for_bytes: Regex },
}

/// What a regular expression is to match.
#[derive(Clone, Copy)]
enum Subject {
    /// A name that is UTF-8, where `?` is one character however many bytes that has.
    Text,
    /// Any other name, where a stray byte counts as a character too.
    Bytes,
}

impl Subject {
    /// `class` matches one character. This lets it match a stray byte too, where there can be one.
    fn or_stray_byte(self, class: &str) -> String {
        match self {
            Self::Text => class.into(),
            Self::Bytes => format!(r"(?:{class}|(?-u:[\x80-\xff]))"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Token {
    Char(char),
    One,
    Star,
    /// `[a-z]`, already in the syntax of a regular expression.
    Class(String),
    /// `{a,b}`
    Either(Vec<Vec<Token>>),
    /// `{name}` or `{name:pattern}`
    Capture(String, Option<Vec<Token>>),
}

/// The pattern that matches just `text`.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if r"\*?[]{},!^-$:.=".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Splits at each `separator` that is not escaped, nor inside braces or brackets.
pub fn split(text: &str, separator: char) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut depth = 0usize;
    let mut in_class = false;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '[' | ']' => in_class = c == '[',
            '{' if !in_class => depth += 1,
            '}' if !in_class => depth = depth.saturating_sub(1),
            _ if c == separator && depth == 0 && !in_class => {
                pieces.push(&text[start..at]);
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

impl Pattern {
    pub fn new(text: &str) -> Result<Self, Invalid> {
        let mut rest = text;
        let tokens = sequence(&mut rest, 0, false)?;
        Self::compile(text.to_owned(), tokens)
    }

    fn compile(text: String, tokens: Vec<Token>) -> Result<Self, Invalid> {
        let mut captures = Vec::new();
        let between_stars: Option<Vec<String>> = tokens
            .split(|token| *token == Token::Star)
            .map(literal)
            .collect();
        let shape = match between_stars.as_deref() {
            Some([exact]) => Shape::Exact(exact.clone()),
            Some([prefix, suffix]) => Shape::Around {
                prefix: prefix.clone(),
                suffix: suffix.clone(),
            },
            _ => {
                let mut build = |subject: Subject| {
                    let mut source = String::from("^");
                    captures.clear();
                    translate(&tokens, subject, &mut source, &mut captures);
                    RegexBuilder::new(&(source + "$"))
                        .size_limit(1 << 22)
                        .build()
                        .map_err(|_| {
                            Invalid::new("this pattern is too large").help("split it into several")
                        })
                };
                Shape::Regex {
                    for_text: build(Subject::Text)?,
                    for_bytes: build(Subject::Bytes)?,
                }
            }
        };
        Ok(Self {
            text,
            tokens,
            shape,
            captures,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The one name that it matches, if it has no wildcard.
    pub fn exact(&self) -> Option<&str> {
        match &self.shape {
            Shape::Exact(name) => Some(name),
            _ => None,
        }
    }

    pub fn capture_names(&self) -> &[String] {
        &self.captures
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        match &self.shape {
            Shape::Exact(exact) => name == exact.as_bytes(),
            Shape::Around { prefix, suffix } => name
                .strip_prefix(prefix.as_bytes())
                .is_some_and(|rest| rest.ends_with(suffix.as_bytes())),
            Shape::Regex { .. } => self
                .regex_for(name)
                .is_some_and(|regex| regex.is_match(name)),
        }
    }

    fn regex_for(&self, name: &[u8]) -> Option<&Regex> {
        match &self.shape {
            Shape::Regex { for_text, .. } if str::from_utf8(name).is_ok() => Some(for_text),
            Shape::Regex { for_bytes, .. } => Some(for_bytes),
            Shape::Exact(_) | Shape::Around { .. } => None,
        }
    }

    /// Adds what the captures take from `name`, if it matches.
    pub fn capture(&self, name: &[u8], into: &mut Captures) {
        if let Some(regex) = self.regex_for(name)
            && let Some(groups) = regex.captures(name)
        {
            for (capture, group) in self.captures.iter().zip(groups.iter().skip(1)) {
                if let Some(group) = group {
                    into.push((capture.clone(), group.as_bytes().into()));
                }
            }
        }
    }

    /// This pattern cut down to the choices that start with a literal dot, which alone may match a
    /// hidden name. For `{.venv,*env}` that is `.venv`.
    pub fn dotted(&self) -> Result<Option<Self>, Invalid> {
        starting_with_dot(&self.tokens)
            .map(|tokens| Self::compile(self.text.clone(), tokens))
            .transpose()
    }

    /// Whether, as an image's name, it has a tag: a colon with no slash after it.
    pub fn has_tag(&self) -> bool {
        fn ends_in_tag(tokens: &[Token], mut tagged: bool) -> bool {
            for token in tokens {
                tagged = match token {
                    Token::Char(':') => true,
                    Token::Char('/') => false,
                    Token::Either(options) => {
                        options.iter().any(|option| ends_in_tag(option, tagged))
                    }
                    _ => tagged,
                }
            }
            tagged
        }
        ends_in_tag(&self.tokens, false)
    }
}

/// The text of `tokens`, if all of them are plain characters.
fn literal(tokens: &[Token]) -> Option<String> {
    tokens
        .iter()
        .map(|token| {
            if let Token::Char(c) = token {
                Some(*c)
            } else {
                None
            }
        })
        .collect()
}

fn starting_with_dot(tokens: &[Token]) -> Option<Vec<Token>> {
    let first = match tokens.first()? {
        Token::Char('.') => Token::Char('.'),
        Token::Either(options) => {
            let dotted: Vec<_> = options
                .iter()
                .filter_map(|option| starting_with_dot(option))
                .collect();
            if dotted.is_empty() {
                return None;
            }
            Token::Either(dotted)
        }
        Token::Capture(name, Some(inner)) => {
            Token::Capture(name.clone(), Some(starting_with_dot(inner)?))
        }
        _ => return None,
    };
    Some([&[first], &tokens[1..]].concat())
}

/// Takes the first character off `rest`.
fn take(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

/// Takes `c` off the start of `rest`, and says whether it was there.
fn eat(rest: &mut &str, c: char) -> bool {
    let Some(after) = rest.strip_prefix(c) else {
        return false;
    };
    *rest = after;
    true
}

/// Reads tokens up to the end, or up to the `,` or `}` that ends an alternative.
fn sequence(rest: &mut &str, depth: usize, in_braces: bool) -> Result<Vec<Token>, Invalid> {
    let mut tokens = Vec::new();
    while !(in_braces && rest.starts_with([',', '}'])) {
        let Some(c) = take(rest) else { break };
        let token = match c {
            '\\' => Token::Char(take(rest).ok_or_else(|| {
                Invalid::new("the pattern ends in `\\`").help("write `\\\\` for a backslash")
            })?),
            '*' if tokens.last() == Some(&Token::Star) => continue,
            '*' => Token::Star,
            '?' => Token::One,
            '[' => class(rest)?,
            // `${HOME}` is plain text, not a capture.
            '$' if rest.starts_with('{')
                && let Some(end) = rest.find('}') =>
            {
                tokens.extend("$".chars().chain(rest[..=end].chars()).map(Token::Char));
                *rest = &rest[end + 1..];
                continue;
            }
            '{' => braces(rest, depth + 1)?,
            '}' => {
                return Err(Invalid::new("this `}` closes nothing").help("write `\\}` for a brace"));
            }
            c => Token::Char(c),
        };
        tokens.push(token);
    }
    Ok(tokens)
}

/// Reads a class, after its `[`.
fn class(rest: &mut &str) -> Result<Token, Invalid> {
    let unclosed = || Invalid::new("a `[` is never closed").help("write `\\[` for a bracket");
    let member = |rest: &mut &str| match take(rest) {
        Some('\\') => take(rest).ok_or_else(unclosed),
        other => other.ok_or_else(unclosed),
    };
    if rest.starts_with("[:") {
        return Err(Invalid::new("named classes are not supported")
            .help("write the range, such as `[0-9]`"));
    }
    let negated = eat(rest, '!') || eat(rest, '^');
    let mut source = String::from(if negated { "[^" } else { "[" });
    loop {
        let low = member(rest)?;
        let high = if !rest.starts_with("-]") && eat(rest, '-') {
            member(rest)?
        } else {
            low
        };
        if high < low {
            return Err(
                Invalid::new(format!("the range `{low}-{high}` runs backwards"))
                    .help(format!("write `{high}-{low}`")),
            );
        }
        let _ = write!(
            source,
            r"\x{{{:x}}}-\x{{{:x}}}",
            u32::from(low),
            u32::from(high)
        );
        if eat(rest, ']') {
            return Ok(Token::Class(source + "]"));
        }
    }
}

/// Reads a capture or a choice, after its `{`.
fn braces(rest: &mut &str, depth: usize) -> Result<Token, Invalid> {
    if depth > MAX_NESTING {
        return Err(Invalid::new(format!(
            "braces nest more than {MAX_NESTING} deep"
        )));
    }
    let end = rest
        .find(|c: char| !(c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_'))
        .unwrap_or(rest.len());
    let (word, mut after) = rest.split_at(end);
    if word.starts_with(|c: char| c.is_ascii_lowercase()) {
        if eat(&mut after, '}') {
            *rest = after;
            return Ok(Token::Capture(word.into(), None));
        }
        if eat(&mut after, ':') {
            let inner = sequence(&mut after, depth, true)?;
            if eat(&mut after, '}') {
                *rest = after;
                return Ok(Token::Capture(word.into(), Some(inner)));
            }
            // A comma follows, as in `{app:1,db:2}`. That is a choice of tagged images, not a
            // capture.
            let head = word
                .chars()
                .chain([':'])
                .map(Token::Char)
                .chain(inner)
                .collect();
            *rest = after;
            return choices(rest, depth, head);
        }
    }
    let head = sequence(rest, depth, true)?;
    if rest.starts_with('}') {
        return Err(Invalid::new(
            "braces hold a capture in lower case, as in `{job_id}`, or choices, as in `{a,b}`",
        ));
    }
    choices(rest, depth, head)
}

/// Reads the options that follow the `first`, and the closing `}`.
fn choices(rest: &mut &str, depth: usize, first: Vec<Token>) -> Result<Token, Invalid> {
    let mut options = vec![first];
    while eat(rest, ',') {
        options.push(sequence(rest, depth, true)?);
    }
    if !eat(rest, '}') {
        return Err(Invalid::new("a `{` is never closed").help("write `\\{` for a brace"));
    }
    Ok(Token::Either(options))
}

/// Appends `tokens` to the `source` of a regular expression, and the name of each group to
/// `captures`.
fn translate(tokens: &[Token], subject: Subject, source: &mut String, captures: &mut Vec<String>) {
    for token in tokens {
        match token {
            Token::Char(c) => source.push_str(&regex::escape(c.encode_utf8(&mut [0; 4]))),
            Token::One => source.push_str(&subject.or_stray_byte("(?s:.)")),
            Token::Star => source.push_str("(?s-u:.)*?"),
            Token::Class(class) if class.starts_with("[^") => {
                source.push_str(&subject.or_stray_byte(class))
            }
            Token::Class(class) => source.push_str(class),
            Token::Either(options) => {
                for (index, option) in options.iter().enumerate() {
                    source.push_str(if index == 0 { "(?:" } else { "|" });
                    translate(option, subject, source, captures);
                }
                source.push(')');
            }
            Token::Capture(name, inner) => {
                captures.push(name.clone());
                source.push('(');
                translate(
                    inner.as_deref().unwrap_or(&[Token::One, Token::Star]),
                    subject,
                    source,
                    captures,
                );
                source.push(')');
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(pattern: &str, name: &str) -> Vec<String> {
        let mut captures = Captures::new();
        Pattern::new(pattern)
            .unwrap()
            .capture(name.as_bytes(), &mut captures);
        captures
            .iter()
            .map(|(name, text)| format!("{name}={text}"))
            .collect()
    }

    #[test]
    fn a_pattern_matches_the_whole_name() {
        for (pattern, name, expected) in [
            ("job-*", "job-1", true),
            ("job-*", "my-job-1", false),
            ("ab*ba", "aba", false),
            ("ci/*", "ci/a/b", true),
            ("?", "é", true),
            ("??", "é", false),
            ("?*?", "日", false),
            ("[a-c]x", "bx", true),
            ("[!a-c]x", "bx", false),
            ("{net,egress}_*", "egress_7", true),
            ("{app:1,db:2}", "db:2", true),
            ("job-{job}", "job-", false),
            ("a?b*c", "a\nb\nc", true),
            ("${HOME}", "${HOME}", true),
        ] {
            assert_eq!(
                Pattern::new(pattern).unwrap().matches(name.as_bytes()),
                expected,
                "{pattern} on {name}"
            );
        }
        assert!(Pattern::new("caf?{x}").unwrap().matches(b"caf\xe9\xff"));
        assert!(Pattern::new("[!0-9]*").unwrap().matches(b"\xe9t\xe9"));
    }

    #[test]
    fn a_capture_takes_as_little_as_it_can() {
        assert_eq!(taken("{app}-{rest}", "a-b-c"), ["app=a", "rest=b-c"]);
        assert_eq!(
            taken("{db}-{date:????-??-??}.sql", "my-db-2026-01-31.sql"),
            ["db=my-db", "date=2026-01-31"]
        );
    }

    #[test]
    fn a_registry_port_is_no_tag() {
        for (pattern, expected) in [
            ("localhost:5000/*", false),
            ("*:stable", true),
            ("app-{v:??}", false),
            ("{a:1,b:2}", true),
        ] {
            assert_eq!(
                Pattern::new(pattern).unwrap().has_tag(),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_broken_pattern_says_what_to_write() {
        for (pattern, words) in [
            ("a[b", "never closed"),
            ("{a,b", "never closed"),
            ("{Job}", "lower case"),
            ("[z-a]", "a-z"),
        ] {
            assert!(
                Pattern::new(pattern)
                    .unwrap_err()
                    .to_string()
                    .contains(words),
                "{pattern}"
            );
        }
    }
}
