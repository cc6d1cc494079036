//! Which of the files that git ignores nothing can make again.

use std::rc::Rc;

use super::disk::is_lapses;
use super::{CATALOGUE, Disk};
use crate::model::{FileKind, HashSet, Text, Unknown, last_part, parent_of};

/// The precious files at or in `path`, sorted. It looks into no repository, which is asked by itself, and into nothing
/// that a tool has made.
pub fn precious_at(disk: &impl Disk, path: &Text, kind: FileKind) -> Result<Vec<Text>, Unknown> {
    let mut found = Vec::new();
    let mut made = HashSet::default();
    let mut open = vec![(path.clone(), kind, None)];
    while let Some((path, kind, siblings)) = open.pop() {
        let name = last_part(&path);
        if kind == FileKind::File && CATALOGUE.is_precious(name) {
            found.push(path);
            continue;
        }
        let is_passed_over = is_lapses(name) || CATALOGUE.precious.not_in.matches(name);
        if kind != FileKind::Folder || is_passed_over || made.contains(&path) {
            continue;
        }
        let names = Rc::new(disk.list_here(&path)?);
        if names.has(b".git") {
            continue;
        }
        let siblings = match siblings {
            Some(siblings) => siblings,
            None => Rc::new(disk.list(&parent_of(&path).unwrap_or(b"/").into())?),
        };
        if let Some((_, entry)) = CATALOGUE.recognise(&path, &names, &siblings) {
            made.extend(
                entry
                    .units_of(disk, &path, &names)?
                    .into_iter()
                    .map(|it| it.path),
            );
            if made.contains(&path) {
                found.extend(entry.precious_among(&names).map(|name| path.join(name)));
                continue;
            }
        }
        let inner = |(name, kind)| (path.join(name), kind, Some(names.clone()));
        open.extend(names.each().map(inner));
    }
    found.sort();
    Ok(found)
}
