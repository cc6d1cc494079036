//! From a folder that has been recognised to the parts of it that can go.

use super::disk::is_lapses;
use super::{CATALOGUE, Disk, Entry, HeldBy};
use crate::model::{FileKind, Text, Unknown, at_or_below, below, last_part, parent_of};
use crate::os::names::Names;

pub struct Unit {
    pub path: Text,
    /// Why it has to stay.
    pub held: Option<String>,
}

fn has_precious(name: &[u8]) -> String {
    format!("it has {}, which nothing can make again", Text::from(name))
}

impl HeldBy {
    fn is_lifted_beside(&self, disk: &impl Disk, unit: &Text) -> Result<bool, Unknown> {
        let Some(folder) = parent_of(unit)
            .filter(|_| !self.unless_beside.is_empty())
            .map(Text::from)
        else {
            return Ok(false);
        };
        for (name, kind) in disk.list(&folder)?.each() {
            let words = self
                .unless_beside_saying
                .get(&*String::from_utf8_lossy(name));
            if words.is_none() && !self.unless_beside.matches(name) {
                continue;
            }
            if kind != FileKind::File {
                return Ok(true);
            }
            let text = disk.start_of(&folder.join(name))?;
            let text = String::from_utf8_lossy(text.trim_ascii());
            if words.map_or(!text.is_empty(), |words| text.contains(words)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Entry {
    /// The units of `folder`, which has `names` in it.
    pub(super) fn units_of(
        &self,
        disk: &impl Disk,
        folder: &Text,
        names: &Names,
    ) -> Result<Vec<Unit>, Unknown> {
        if self.units.is_empty() {
            return self.without_what_is_kept(disk, folder, names);
        }
        let mut units = Vec::new();
        let has_to_look =
            !(self.keep.is_empty() && self.precious_in.is_empty() && self.held_by.is_empty());
        for (path, kind) in self.units.find(disk, folder, names)? {
            if kind == FileKind::Folder && !disk.is_mount_point(&path) {
                let names = has_to_look.then(|| disk.list(&path)).transpose()?;
                units.extend(self.without_what_is_kept(disk, &path, &names.unwrap_or_default())?);
            }
        }
        Ok(units)
    }

    /// With `keep = ["outputs/mapping"]`, a `build` that has such a folder gives `build/classes` and
    /// `build/outputs/apk`. The files beside those stay.
    fn without_what_is_kept(
        &self,
        disk: &impl Disk,
        unit: &Text,
        names: &Names,
    ) -> Result<Vec<Unit>, Unknown> {
        let mut kept = self.keep.find(disk, unit, names)?;
        let mut keep_precious = |folder: &Text, names: &Names| {
            kept.extend(
                self.precious_among(names)
                    .map(|name| (folder.join(name), FileKind::File)),
            );
        };
        if !self.precious_in.is_empty() {
            keep_precious(unit, names);
        }
        for (folder, kind) in self.precious_in.find(disk, unit, names)? {
            if kind == FileKind::Folder {
                keep_precious(&folder, &disk.list_here(&folder)?);
            }
        }
        kept.sort_by(|a, b| a.0.cmp(&b.0));
        let held = self.hold(disk, unit, names, !kept.is_empty())?;
        if held.is_some() {
            let path = unit.clone();
            return Ok(vec![Unit { path, held }]);
        }
        let (mut units, mut open) = (Vec::new(), vec![unit.clone()]);
        while let Some(path) = open.pop() {
            match kept.iter().find(|(kept, _)| at_or_below(kept, &path)) {
                None => units.push(Unit { path, held: None }),
                Some((kept, _)) if *kept == path => {}
                Some(_) => {
                    let names = disk.list_here(&path)?;
                    let is_a_part =
                        |(name, kind): &(&[u8], _)| *kind == FileKind::Folder && !is_lapses(name);
                    open.extend(
                        names
                            .each()
                            .filter(is_a_part)
                            .map(|(name, _)| path.join(name)),
                    );
                }
            }
        }
        // With no part to show, it is shown whole.
        if let Some((kept, _)) = kept.first().filter(|_| units.is_empty()) {
            let held = Some(has_precious(below(kept, unit).unwrap_or(kept)));
            units.push(Unit {
                path: unit.clone(),
                held,
            });
        }
        Ok(units)
    }

    /// If the unit `is_split`, the files directly in it stay in any case.
    fn hold(
        &self,
        disk: &impl Disk,
        unit: &Text,
        names: &Names,
        is_split: bool,
    ) -> Result<Option<String>, Unknown> {
        if let Some(command) = &self.remove_with {
            return Ok(Some(format!("left to `{command}`")));
        }
        if let Some(name) = self.precious_among(names).next().filter(|_| !is_split) {
            return Ok(Some(has_precious(name)));
        }
        for held_by in &self.held_by {
            if held_by.is_lifted_beside(disk, unit)? {
                continue;
            }
            for (path, _) in held_by.paths.find(disk, unit, names)? {
                let says_so = match &held_by.saying {
                    Some(words) => String::from_utf8_lossy(&disk.start_of(&path)?).contains(words),
                    None => true,
                };
                if says_so && !self.own.matches(last_part(&path)) {
                    let name = Text::from(below(&path, unit).map_or(&path[..], last_part));
                    return Ok(Some(format!("it has {name}, {}", held_by.why)));
                }
            }
        }
        Ok(None)
    }

    /// For a folder that a variable or a link names, and that would go whole: why it is not the tool's alone.
    pub(super) fn stranger_among(&self, names: &Names) -> Option<String> {
        let goes_whole = self.units.is_empty() && self.remove_with.is_none();
        let (name, _) = names
            .each()
            .find(|(name, _)| goes_whole && !self.own.matches(name))?;
        Some(format!(
            "it has {}, which is not the tool's",
            Text::from(name)
        ))
    }

    /// Of the files directly in a project's folder. A cache keeps its own databases there.
    fn precious_among<'n>(&self, names: &'n Names) -> impl Iterator<Item = &'n [u8]> {
        let is_precious = |(name, kind): &(&[u8], FileKind)| {
            *kind == FileKind::File
                && !self.in_projects.is_empty()
                && CATALOGUE.is_precious(name)
                && !self.own.matches(name)
        };
        names.each().filter(is_precious).map(|(name, _)| name)
    }
}
