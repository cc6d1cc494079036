//! Path patterns: a fixed folder, and a matcher that follows a search down the tree one name at a
//! time.

mod fixed;
mod set;

pub(super) use fixed::{spell_out, split_fixed};
pub use set::PathSet;

use super::Invalid;
use super::pattern::{Captures, Pattern, split};
use crate::model::parts;

/// [`Progress`] has 64 bits: one for each part, and one for a full match.
const MAX_PARTS: usize = 63;

/// Matches paths relative to a pattern's fixed folder.
#[derive(Clone, Debug)]
pub struct PathMatcher {
    parts: Vec<Part>,
    hidden: bool,
}

#[derive(Clone, Debug)]
enum Part {
    /// `**`
    Folders,
    Name {
        pattern: Pattern,
        /// The choices of `pattern` that start with a literal dot. Only they match a hidden name.
        dotted: Option<Box<Pattern>>,
    },
}

/// How far a path has come: bit `n` is set if its next name may match part `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress(u64);

impl PathMatcher {
    /// With `hidden`, wildcards match names that start with a dot too.
    pub fn new(rest: &[u8], hidden: bool) -> Result<Self, Invalid> {
        let rest = str::from_utf8(rest).map_err(|_| Invalid::new("a pattern must be UTF-8"))?;
        let mut parts = Vec::new();
        for text in split(rest, '/')
            .into_iter()
            .filter(|text| !matches!(*text, "" | "."))
        {
            if parts.len() >= MAX_PARTS - 1 {
                return Err(Invalid::new(format!(
                    "a pattern may have at most {} parts from its first wildcard on",
                    MAX_PARTS - 1
                )));
            }
            if text == "**" {
                parts.push(Part::Folders);
                continue;
            }
            let pattern = Pattern::new(text)?;
            if pattern.exact() == Some("..") {
                return Err(Invalid::new("`..` may only stand before any wildcard"));
            }
            if text.contains('/') || (text.contains("**") && !pattern.capture_names().is_empty()) {
                return Err(
                    Invalid::new("a capture stays within one name").help("use one for each folder")
                );
            }
            let dotted = if hidden {
                None
            } else {
                pattern.dotted()?.map(Box::new)
            };
            parts.push(Part::Name { pattern, dotted });
        }
        // `a/**` is all that is below `a`, and not `a` itself.
        if matches!(parts.last(), Some(Part::Folders)) {
            parts.push(Part::Name {
                pattern: Pattern::new("*")?,
                dotted: None,
            });
        }
        Ok(Self { parts, hidden })
    }

    /// What each name in the fixed folder starts with, if it is to match.
    pub fn literal_start(&self) -> &str {
        let Some(Part::Name { pattern, .. }) = self.parts.first() else {
            return "";
        };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        pattern
            .text()
            .split(|c| !is_plain(c))
            .next()
            .unwrap_or_default()
    }

    pub fn start(&self) -> Progress {
        self.skip_double_stars(1)
    }

    /// A `**` may match no folder at all, so the part after it can come next too.
    fn skip_double_stars(&self, mut bits: u64) -> Progress {
        for (index, part) in self.parts.iter().enumerate() {
            if matches!(part, Part::Folders) && has_bit(bits, index) {
                bits |= 1 << (index + 1);
            }
        }
        Progress(bits)
    }

    fn part_matches(&self, part: &Part, name: &[u8]) -> bool {
        let visible = self.hidden || !name.starts_with(b".");
        match part {
            Part::Folders => visible,
            Part::Name { pattern, .. } if visible => pattern.matches(name),
            Part::Name { dotted, .. } => {
                dotted.as_ref().is_some_and(|pattern| pattern.matches(name))
            }
        }
    }

    fn next_parts(&self, from: Progress) -> impl Iterator<Item = (usize, &Part)> {
        self.parts
            .iter()
            .enumerate()
            .filter(move |(index, _)| has_bit(from.0, *index))
    }

    /// The progress after one more name of the path.
    pub fn step(&self, from: Progress, name: &[u8]) -> Progress {
        let mut bits = 0;
        for (index, part) in self.next_parts(from) {
            if self.part_matches(part, name) {
                let next = match part {
                    // A `**` may match the next name too.
                    Part::Folders => index,
                    Part::Name { .. } => index + 1,
                };
                bits |= 1 << next;
            }
        }
        self.skip_double_stars(bits)
    }

    pub fn is_match(&self, at: Progress) -> bool {
        at.0 >> self.parts.len() != 0
    }

    /// Whether something below could still match.
    pub fn goes_on(&self, at: Progress) -> bool {
        self.next_parts(at).next().is_some()
    }

    /// Whether a name directly in this folder could be a full match.
    pub fn ends_here(&self, at: Progress) -> bool {
        self.next_parts(at)
            .any(|(index, _)| index + 1 == self.parts.len())
    }

    /// Whether the next name may match a `**`, so that a match could lie at any depth.
    pub fn is_open_ended(&self, at: Progress) -> bool {
        self.next_parts(at)
            .any(|(_, part)| matches!(part, Part::Folders))
    }

    /// Whether it is more than one literal path. A capture or a choice counts as a wildcard.
    pub fn has_wildcard(&self) -> bool {
        self.parts.iter().any(|part| match part {
            Part::Folders => true,
            Part::Name { pattern, .. } => pattern.exact().is_none(),
        })
    }

    fn names(&self) -> impl Iterator<Item = &Pattern> {
        self.parts.iter().filter_map(|part| {
            if let Part::Name { pattern, .. } = part {
                Some(pattern)
            } else {
                None
            }
        })
    }

    pub fn capture_names(&self) -> impl Iterator<Item = &String> {
        self.names().flat_map(Pattern::capture_names)
    }

    /// What the captures take from a relative path that matches. Each `**` takes as little as it
    /// can.
    pub fn captures(&self, path: &[u8]) -> Captures {
        let mut captures = Captures::new();
        if self.capture_names().next().is_none() {
            return captures;
        }
        let names: Vec<_> = parts(path).collect();
        // `fits[n]` has bit `p` set if the parts from `p` match the names from `n`.
        let mut fits = vec![0u64; names.len() + 2];
        fits[names.len()] = 1 << self.parts.len();
        for (n, name) in names.iter().enumerate().rev() {
            for (p, part) in self.parts.iter().enumerate().rev() {
                let fit = match part {
                    Part::Folders => {
                        has_bit(fits[n], p + 1)
                            || (has_bit(fits[n + 1], p) && self.part_matches(part, name))
                    }
                    Part::Name { .. } => {
                        has_bit(fits[n + 1], p + 1) && self.part_matches(part, name)
                    }
                };
                fits[n] |= u64::from(fit) << p;
            }
        }
        let mut n = 0;
        let mut p = 0;
        while let (Some(name), Some(part)) = (names.get(n), self.parts.get(p)) {
            match part {
                Part::Folders if has_bit(fits[n], p + 1) => p += 1,
                Part::Folders => n += 1,
                Part::Name { pattern, .. } => {
                    pattern.capture(name, &mut captures);
                    n += 1;
                    p += 1;
                }
            }
        }
        captures
    }
}

fn has_bit(bits: u64, index: usize) -> bool {
    bits & (1 << index) != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, path: &str, hidden: bool) -> bool {
        let matcher = PathMatcher::new(pattern.as_bytes(), hidden).unwrap();
        matcher.is_match(
            parts(path.as_bytes()).fold(matcher.start(), |at, name| matcher.step(at, name)),
        )
    }

    #[test]
    fn wildcards_skip_hidden_names_unless_the_dot_is_spelled_out() {
        assert!(matches("**/logs", "logs", false) && matches("**/logs", "a/b/logs", false));
        assert!(
            !matches("**/logs", "a/.git/logs", false) && matches("**/logs", "a/.git/logs", true)
        );
        assert!(matches("*/.cache", "a/.cache", false) && !matches("*/*", "a/.cache", false));
        assert!(matches("{.venv,*env}", ".venv", false) && !matches("{.venv,*env}", ".env", false));
    }

    #[test]
    fn captures_are_found_on_both_sides_of_a_double_star() {
        let captures = PathMatcher::new(b"{team}/**/{job}.log", false)
            .unwrap()
            .captures(b"red/x/y/41.log");
        assert_eq!(
            captures,
            [("team".into(), "red".into()), ("job".into(), "41".into())]
        );
    }
}
