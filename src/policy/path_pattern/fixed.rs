//! Finding a path pattern's fixed folder: the part before its first wildcard, where a search
//! starts.

use crate::model::{Glob, Text};
use crate::policy::Invalid;
use crate::policy::pattern::{Pattern, split};
use crate::policy::template::absolute;

const MAX_CHOICES: usize = 256;

/// Splits a pattern into its fixed folder, which starts at `base` if relative, and the rest. The
/// last part is never fixed.
pub fn split_fixed(text: &str, base: &Text) -> Result<Glob, Invalid> {
    let pieces: Vec<_> = split(text, '/')
        .into_iter()
        .filter(|piece| !matches!(*piece, "" | "."))
        .collect();
    let mut folder = String::from(if text.starts_with('/') { "/" } else { "" });
    let mut fixed = 0;
    for piece in &pieces[..pieces.len().saturating_sub(1)] {
        let Some(name) = Pattern::new(piece)?.exact().map(str::to_owned) else {
            break;
        };
        folder += &(name + "/");
        fixed += 1;
    }
    let folder = absolute(base, folder.as_bytes());
    Ok(Glob::new(folder, pieces[fixed..].join("/").into()))
}

/// Spells out choices that span folders, such as `{a/b,c}`, as several patterns.
pub fn spell_out(text: &str) -> Result<Vec<String>, Invalid> {
    let mut done = Vec::new();
    let mut todo = vec![text.to_owned()];
    while let Some(text) = todo.pop() {
        match choice_with_a_slash(&text) {
            Some((open, close)) => {
                let options = split(&text[open + 1..close], ',').into_iter().rev();
                todo.extend(
                    options.map(|option| [&text[..open], option, &text[close + 1..]].concat()),
                );
            }
            None => done.push(text),
        }
        if done.len() + todo.len() > MAX_CHOICES {
            return Err(Invalid::new(format!(
                "this pattern stands for more than {MAX_CHOICES} paths"
            ))
            .help("use a wildcard"));
        }
    }
    Ok(done)
}

/// The offsets of the `{` and `}` of the first choice that holds a slash.
fn choice_with_a_slash(text: &str) -> Option<(usize, usize)> {
    let mut open = 0;
    let mut depth = 0usize;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '{' if depth == 0 => {
                open = at;
                depth = 1;
            }
            '{' => depth += 1,
            '}' if depth == 1
                && text[open..at].contains('/')
                && split(&text[open + 1..at], ',').len() > 1 =>
            {
                return Some((open, at));
            }
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fixed_folder_ends_at_the_first_wildcard() {
        for (pattern, folder, rest) in [
            ("jobs/*/x", "/p/jobs", "*/x"),
            ("/a/./b/c/", "/a/b", "c"),
            (r"a\*/{x}", "/p/a*", "{x}"),
        ] {
            assert_eq!(
                split_fixed(pattern, &"/p".into()).unwrap(),
                Glob::new(folder.into(), rest.into())
            );
        }
        assert_eq!(
            spell_out("x/{a/b,c}/{d,e}").unwrap(),
            ["x/a/b/{d,e}", "x/c/{d,e}"]
        );
    }
}
