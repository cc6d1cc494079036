//! Path patterns: a fixed folder, and a matcher that follows a search down the tree one name at a time.

mod fixed;
mod set;

pub(super) use fixed::{spell_out, split_fixed};
pub use set::PathSet;

use super::pattern::{Captures, Pattern, split};
use crate::model::parts;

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
        any: Pattern,
        dotted: Option<Box<Pattern>>,
    },
}

/// How far a path has come: bit `n` is set if its next name may match part `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress(u64);

impl PathMatcher {
    /// With `hidden`, wildcards match names that start with a dot too.
    pub fn new(rest: &[u8], hidden: bool) -> Result<Self, String> {
        let rest = str::from_utf8(rest).map_err(|_| "a pattern must be UTF-8")?;
        let mut parts = Vec::new();
        for text in split(rest, '/').into_iter().filter(|text| !matches!(*text, "" | ".")) {
            if parts.len() >= MAX_PARTS - 1 {
                return Err(format!("a pattern may have at most {} parts below its fixed folder", MAX_PARTS - 1));
            }
            if text == "**" {
                parts.push(Part::Folders);
                continue;
            }
            let any = Pattern::new(text)?;
            if any.exact() == Some("..") {
                return Err("`..` may only stand in the fixed folder, before any wildcard".into());
            }
            if text.contains('/') || (text.contains("**") && !any.capture_names().is_empty()) {
                return Err("a capture stays within one name; use one for each folder".into());
            }
            parts.push(Part::Name { dotted: if hidden { None } else { any.dotted()?.map(Box::new) }, any });
        }
        // `a/**` is all that is below `a`, and not `a` itself.
        if matches!(parts.last(), Some(Part::Folders)) {
            parts.push(Part::Name { any: Pattern::new("*")?, dotted: None });
        }
        Ok(Self { parts, hidden })
    }

    pub fn start(&self) -> Progress {
        self.past_empty_folders(1)
    }

    fn past_empty_folders(&self, mut bits: u64) -> Progress {
        for (index, part) in self.parts.iter().enumerate() {
            if matches!(part, Part::Folders) {
                bits |= (bits & 1 << index) << 1;
            }
        }
        Progress(bits)
    }

    fn takes(&self, part: &Part, name: &[u8]) -> bool {
        let visible = self.hidden || !name.starts_with(b".");
        match part {
            Part::Folders => visible,
            Part::Name { any, .. } if visible => any.matches(name),
            Part::Name { dotted, .. } => dotted.as_ref().is_some_and(|pattern| pattern.matches(name)),
        }
    }

    fn next_parts(&self, from: Progress) -> impl Iterator<Item = (usize, &Part)> {
        self.parts.iter().enumerate().filter(move |(index, _)| from.0 & 1 << index != 0)
    }

    pub fn step(&self, from: Progress, name: &[u8]) -> Progress {
        let taken = self.next_parts(from).filter(|(_, part)| self.takes(part, name));
        self.past_empty_folders(
            taken.fold(0, |bits, (index, part)| bits | 1 << (index + usize::from(!matches!(part, Part::Folders)))),
        )
    }

    pub fn is_match(&self, at: Progress) -> bool {
        at.0 >> self.parts.len() != 0
    }

    /// Whether something below could still match.
    pub fn goes_on(&self, at: Progress) -> bool {
        self.next_parts(at).next().is_some()
    }

    /// Whether a name in this very folder could match.
    pub fn ends_here(&self, at: Progress) -> bool {
        self.next_parts(at).any(|(index, _)| index + 1 == self.parts.len())
    }

    /// Whether a `**` is what leads on from here.
    pub fn is_open_ended(&self, at: Progress) -> bool {
        self.next_parts(at).any(|(_, part)| matches!(part, Part::Folders))
    }

    fn names(&self) -> impl Iterator<Item = &Pattern> {
        self.parts.iter().filter_map(|part| if let Part::Name { any, .. } = part { Some(any) } else { None })
    }

    pub fn capture_names(&self) -> impl Iterator<Item = &String> {
        self.names().flat_map(Pattern::capture_names)
    }

    /// What the captures take from a relative path that matches. Each `**` takes as little as it can.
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
                        fits[n] >> (p + 1) & 1 == 1 || (fits[n + 1] >> p & 1 == 1 && self.takes(part, name))
                    }
                    Part::Name { .. } => fits[n + 1] >> (p + 1) & 1 == 1 && self.takes(part, name),
                };
                fits[n] |= u64::from(fit) << p;
            }
        }
        let (mut n, mut p) = (0, 0);
        while let (Some(name), Some(part)) = (names.get(n), self.parts.get(p)) {
            match part {
                Part::Folders if fits[n] >> (p + 1) & 1 == 1 => p += 1,
                Part::Folders => n += 1,
                Part::Name { any, .. } => {
                    any.capture(name, &mut captures);
                    (n, p) = (n + 1, p + 1);
                }
            }
        }
        captures
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, path: &str, hidden: bool) -> bool {
        let matcher = PathMatcher::new(pattern.as_bytes(), hidden).unwrap();
        matcher.is_match(parts(path.as_bytes()).fold(matcher.start(), |at, name| matcher.step(at, name)))
    }

    #[test]
    fn wildcards_skip_hidden_names_unless_the_dot_is_spelled_out() {
        assert!(matches("**/logs", "logs", false) && matches("**/logs", "a/b/logs", false));
        assert!(!matches("**/logs", "a/.git/logs", false) && matches("**/logs", "a/.git/logs", true));
        assert!(matches("*/.cache", "a/.cache", false) && !matches("*/*", "a/.cache", false));
        assert!(matches("{.venv,*env}", ".venv", false) && !matches("{.venv,*env}", ".env", false));
    }

    #[test]
    fn captures_are_found_on_both_sides_of_a_double_star() {
        let captures = PathMatcher::new(b"{team}/**/{job}.log", false).unwrap().captures(b"red/x/y/41.log");
        assert_eq!(captures, [("team".into(), "red".into()), ("job".into(), "41".into())]);
    }
}
