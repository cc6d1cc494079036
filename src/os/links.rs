//! Resolving a path one name at a time, so that the caller decides which names may be looked up.

use std::io::{self, ErrorKind};

use rustix::io::Errno;

use crate::model::{Text, at_or_below, below, parent_of, parts};

const MAX_LINKS: usize = 40;

/// How an absolute path resolves.
pub struct Way {
    /// Each link that it passes.
    pub links: Vec<Text>,
    /// It need not exist.
    pub end: Text,
}

impl Way {
    /// `target_of` says where a link leads, and `None` for what is no link.
    pub fn of(
        path: &[u8],
        target_of: impl Fn(&Text) -> io::Result<Option<Text>>,
    ) -> io::Result<Self> {
        let last_first = |path: &[u8]| {
            let mut names: Vec<Text> = parts(path).map(Text::from).collect();
            names.reverse();
            names
        };
        let mut links = Vec::new();
        let mut reached = Text::from("/");
        let mut ahead = last_first(path);
        while let Some(name) = ahead.pop() {
            let next = match &name[..] {
                b"." => continue,
                b".." => parent_of(&reached).unwrap_or(b"/").into(),
                _ => reached.join(name),
            };
            match target_of(&next)? {
                None => reached = next,
                Some(_) if links.len() == MAX_LINKS => return Err(Errno::LOOP.into()),
                Some(target) => {
                    if target.starts_with(b"/") {
                        reached = "/".into();
                    }
                    ahead.extend(last_first(&target));
                    links.push(next);
                }
            }
        }
        Ok(Self {
            links,
            end: reached,
        })
    }

    pub fn into_paths(self) -> impl Iterator<Item = Text> {
        self.links.into_iter().chain([self.end])
    }
}

/// The one name of a path that exists: with no link in it, and as its volume spells it.
pub fn real_path(path: &Text) -> io::Result<Text> {
    Ok(super::stored_path(Text::of_path(
        path.path().canonicalize()?,
    )))
}

/// Where a link leads; `None` for what is missing, or is no link.
pub fn link_target(path: &Text) -> io::Result<Option<Text>> {
    match std::fs::read_link(path.path()) {
        Ok(target) => Ok(Some(Text::of_path(target))),
        Err(error) => match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(None),
            _ => Err(error),
        },
    }
}

/// `path`, which is at or below `from`, moved to `to`.
pub fn rebased(path: &[u8], from: &[u8], to: &Text) -> Option<Text> {
    at_or_below(path, from).then(|| below(path, from).map_or(to.clone(), |rest| to.join(rest)))
}
