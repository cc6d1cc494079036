//! Globs that their writers meant as regular expressions. Such a one matches nothing, and so keeps
//! nothing.

use std::sync::LazyLock;

use regex::Regex;

/// What a pattern is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    /// `.*` is then a hidden name, and `app.*` any extension.
    OfPaths,
    OfObjects,
}

/// Each is replaced in turn.
const TRANSLATIONS: [(&str, &str); 9] = [
    (r"^\^|\$$", ""),
    (r"\.\*\??", "*"),
    (r"\.\+\??", "?*"),
    (r"\\d", "[0-9]"),
    (r"\\w", "?"),
    (r"([\]?])\+", "$1*"),
    (r"\\([./-])", "$1"),
    (r"^([^()]*\|[^()]*)$", "($1)"),
    (r"\((?:\?:)?([^()]*\|[^()]*)\)", "{$1}"),
];

/// The glob to write, if `pattern` reads as a regular expression.
pub fn as_glob(pattern: &str, names: Names) -> Option<String> {
    static SURE: LazyLock<Regex> =
        LazyLock::new(|| compile(r"^\^|[^\\]\$$|\.\+|\\[dw]|\]\+|[^\\]\||[:_-]\.\*|^\.\*.+\.\*$"));
    // `7.*` is a version.
    static LIKELY: LazyLock<Regex> = LazyLock::new(|| compile(r"(^|[A-Za-z/])\.\*"));
    if !SURE.is_match(pattern) && (names == Names::OfPaths || !LIKELY.is_match(pattern)) {
        return None;
    }
    let translate = |glob: String, (from, to): &(&str, &str)| {
        compile(from).replace_all(&glob, *to).into_owned()
    };
    let mut glob = TRANSLATIONS
        .iter()
        .fold(pattern.to_owned(), translate)
        .replace('|', ",");
    // With just one anchor, the other end is open.
    match (pattern.starts_with('^'), pattern.ends_with('$')) {
        (true, false) if !glob.ends_with('*') => glob.push('*'),
        (false, true) if !glob.starts_with('*') => glob.insert(0, '*'),
        _ => {}
    }
    Some(glob)
}

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a tested pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_regular_expression_is_translated_and_a_glob_is_left_alone() {
        for (pattern, glob) in [
            ("redis:.*", Some("redis:*")),
            ("^ci-.+$", Some("ci-?*")),
            (r"^(web|db)-\d+", Some("{web,db}-[0-9]*")),
            ("redis|postgres", Some("{redis,postgres}")),
            (r"ghcr\.io/acme/.*", Some("ghcr.io/acme/*")),
            (".*-prod", Some("*-prod")),
            ("^me/", Some("me/*")),
            ("redis:7.*", None),
            (r"app\.*", None),
            ("*.example.com/*", None),
        ] {
            assert_eq!(
                as_glob(pattern, Names::OfObjects).as_deref(),
                glob,
                "{pattern}"
            );
        }
        for pattern in [".*", "app.*", "src/.*"] {
            assert_eq!(as_glob(pattern, Names::OfPaths), None, "{pattern}");
        }
    }
}
