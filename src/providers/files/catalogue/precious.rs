//! Which of the files that git ignores nothing can make again.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use super::disk::is_lapses;
use super::{CATALOGUE, Disk};
use crate::model::{
    FileKind, HashMap, HashSet, Text, Unknown, below, folders_above, last_part, parent_of,
};

/// The precious files at or in the `ignored` paths of the working tree `top`. A folder's path ends in `/`.
pub fn precious_among(
    disk: &impl Disk,
    top: &Text,
    ignored: &[Text],
) -> Result<Vec<Text>, Unknown> {
    let mut found = Vec::new();
    for path in ignored {
        found.extend(match path.strip_suffix(b"/") {
            Some(folder) => precious_at(disk, &top.join(folder), FileKind::Folder)?,
            None => precious_at(disk, &top.join(path), FileKind::File)?,
        });
    }
    // Under `node_modules/*`, git names the packages and not their folder. So a file counts only if it is also
    // found from above.
    let mut from_above: HashMap<Text, Vec<Text>> = HashMap::default();
    let mut precious = Vec::new();
    for file in found {
        let mut counts = true;
        for folder in folders_above(&file).take_while(|it| below(it, top).is_some()) {
            if CATALOGUE.may_be_a_tools(last_part(folder)) {
                let own = match from_above.entry(folder.into()) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => {
                        new.insert(precious_at(disk, &folder.into(), FileKind::Folder)?)
                    }
                };
                counts &= own.binary_search(&file).is_ok();
            }
        }
        precious.extend(counts.then_some(file));
    }
    Ok(precious)
}

/// Sorted. It looks into no repository, which is asked by itself, and into nothing that a tool has made.
fn precious_at(disk: &impl Disk, path: &Text, kind: FileKind) -> Result<Vec<Text>, Unknown> {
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
            // A unit that has to stay is not the tool's alone, so it is searched like any folder.
            let units = entry.units_of(disk, &path, &names)?.into_iter();
            made.extend(units.filter(|it| it.held.is_none()).map(|it| it.path));
            if made.contains(&path) {
                continue;
            }
        }
        let inner = |(name, kind)| (path.join(name), kind, Some(names.clone()));
        open.extend(names.each().map(inner));
    }
    found.sort();
    Ok(found)
}
