//! A described tree of paths.

use std::collections::BTreeMap;

use super::Node;
use crate::model::{
    Doubt, FileKind, Glob, Text, Time, Unknown, at_or_below, below, folders_above, last_part,
    parent_of, parts,
};
use crate::policy::PathMatcher;
use crate::providers::described::tidy;
use crate::providers::files::readings::Times;

/// Linux's own limit on a chain of symbolic links.
const MOST_LINKS: usize = 40;

/// Each path has all the folders above it.
#[derive(Default)]
pub struct Paths(BTreeMap<Text, Node>);

impl Paths {
    /// Returns the path that is in its way, if one is.
    pub fn add(&mut self, path: &Text, node: Node) -> Option<Text> {
        let is_no_folder = |folder: &Text| {
            self.get(folder)
                .is_some_and(|node| node.kind != FileKind::Folder)
        };
        let has_contents = node.kind != FileKind::Folder && self.inside(path).next().is_some();
        let in_the_way = folders_above(path)
            .map(Text::from)
            .find(is_no_folder)
            .or(has_contents.then(|| path.clone()));
        self.imply(path, node.kind);
        self.0.insert(path.clone(), node);
        in_the_way
    }

    pub fn imply(&mut self, path: &Text, kind: FileKind) {
        for folder in folders_above(path) {
            self.0
                .entry(folder.into())
                .or_insert(Node::bare(FileKind::Folder));
        }
        self.0.entry(path.clone()).or_insert(Node::bare(kind));
    }

    pub fn get(&self, path: &Text) -> Option<&Node> {
        self.0.get(path)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Text, &Node)> {
        self.0.iter()
    }

    /// All that is strictly below a folder.
    pub fn inside(&self, folder: &Text) -> impl Iterator<Item = (&Text, &Node)> + use<'_> {
        let folder = folder.clone();
        let from_it = self.0.range(folder.clone()..);
        let own = folder.clone();
        from_it
            .take_while(move |(path, _)| at_or_below(path, &folder))
            .filter(move |(path, _)| **path != own)
    }

    pub fn children(&self, folder: &Text) -> impl Iterator<Item = (&Text, &Node)> + use<'_> {
        let own = folder.clone();
        self.inside(folder)
            .filter(move |(path, _)| parent_of(path) == Some(&own))
    }

    /// A path with no age is as old as the nearest folder above it that has one. Failing that, it is as
    /// old as the oldest in the nearest folder that has anything with an age, so that it makes nothing young.
    pub fn times(&self, path: &Text, now: Time) -> Times {
        let node = self.get(path).cloned().unwrap_or_default();
        let around = || std::iter::once(path.clone()).chain(folders_above(path).map(Text::from));
        let inherited = around().find_map(|path| self.get(&path)?.modified);
        let oldest_near = || {
            around().find_map(|folder| {
                self.inside(&folder)
                    .filter_map(|(_, node)| node.modified)
                    .min()
            })
        };
        let modified = inherited.or_else(oldest_near).unwrap_or(now);
        let changed = node
            .changed
            .map_or(modified, |changed| changed.max(modified));
        Times {
            modified,
            changed,
            read: node.used.map_or(modified, |used| used.max(modified)),
            used: node.used.map_or(changed, |used| used.max(changed)),
        }
    }

    /// Each link on the way to a path, and where it ends.
    pub fn way(&self, path: &Text) -> Vec<Text> {
        let mut way = Vec::new();
        let mut path = tidy(path);
        for _ in 0..MOST_LINKS {
            let around = std::iter::once(&path[..])
                .chain(folders_above(&path))
                .map(Text::from);
            let Some((link, target)) = around
                .filter_map(|link| Some((link.clone(), self.get(&link)?.target.clone()?)))
                .last()
            else {
                break;
            };
            path = below(&path, &link).map_or(target.clone(), |rest| target.join(rest));
            way.push(link);
        }
        way.push(path);
        way
    }

    pub fn real(&self, path: &Text) -> Text {
        self.way(path).pop().expect("a way has an end")
    }

    /// What a condition's pattern matches.
    pub fn find(&self, glob: &Glob) -> Result<Vec<Text>, Unknown> {
        if glob.rest.is_empty() {
            let path = self
                .real(&parent_of(&glob.folder).unwrap_or(b"/").into())
                .join(last_part(&glob.folder));
            return Ok(Vec::from_iter(self.get(&path).map(|_| path.clone())));
        }
        let matcher =
            PathMatcher::new(&glob.rest, true).map_err(|why| Doubt::Invalid.because(why))?;
        let folder = self.real(&glob.folder);
        let fits = |path: &&Text| {
            let names = parts(below(path, &folder).unwrap_or_default());
            matcher.is_match(names.fold(matcher.start(), |at, name| matcher.step(at, name)))
        };
        Ok(self
            .inside(&folder)
            .map(|(path, _)| path)
            .filter(fits)
            .cloned()
            .collect())
    }
}
