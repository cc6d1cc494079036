//! The catalogue's lists of patterns. In these, a wildcard matches a name that starts with a dot too.

use serde::Deserialize;

use super::Disk;
use crate::model::{FileKind, Text, Unknown, parts};
use crate::os::names::Names;
use crate::policy::{Invalid, Pattern};

#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct NamePatterns {
    patterns: Vec<Pattern>,
    /// For each byte, whether a match can end in it. Every name on a disk is tried, and this turns most away.
    endings: Vec<bool>,
}

/// Patterns for paths from some folder.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct PathPatterns(Vec<Vec<Step>>);

#[derive(Debug)]
enum Step {
    Name(Pattern),
    /// `**`, which can only stand before [`Self::Having`].
    Folders,
    /// `NAME/..` at the end: the folder that has this name in it.
    Having(String),
}

impl TryFrom<Vec<String>> for NamePatterns {
    type Error = Invalid;

    fn try_from(texts: Vec<String>) -> Result<Self, Invalid> {
        let can_end_in = |byte: u8| {
            let mut last = texts.iter().filter_map(|text| text.bytes().last());
            last.any(|last| last == byte || b"*?]}".contains(&last))
        };
        Ok(Self {
            patterns: texts
                .iter()
                .map(|text| Pattern::new(text))
                .collect::<Result<_, _>>()?,
            endings: (0..=u8::MAX).map(can_end_in).collect(),
        })
    }
}

impl NamePatterns {
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        let ending = name
            .last()
            .and_then(|last| self.endings.get(usize::from(*last)));
        ending == Some(&true) && self.patterns.iter().any(|pattern| pattern.matches(name))
    }

    pub fn is_among(&self, names: &Names) -> bool {
        !self.is_empty() && names.each().any(|(name, _)| self.matches(name))
    }
}

impl TryFrom<Vec<String>> for PathPatterns {
    type Error = Invalid;

    fn try_from(texts: Vec<String>) -> Result<Self, Invalid> {
        let step = |name: &str| match name {
            "**" => Ok(Step::Folders),
            _ => Pattern::new(name).map(Step::Name),
        };
        let steps = |text: &String| {
            let having = text.strip_suffix("/..").and_then(|it| it.rsplit_once('/'));
            let way = having.map_or(text.as_str(), |(way, _)| way);
            let last = having.map(|(_, name)| Ok(Step::Having(name.into())));
            way.split('/').map(step).chain(last).collect()
        };
        texts.iter().map(steps).collect::<Result<_, _>>().map(Self)
    }
}

impl PathPatterns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `path`, or a folder above it, fits a pattern that has only names.
    pub fn covers(&self, path: &[u8]) -> bool {
        self.0.iter().any(|steps| {
            let mut names = parts(path);
            steps.iter().all(|step| {
                matches!((step, names.next()), (Step::Name(it), Some(name)) if it.matches(name))
            })
        })
    }

    /// The matches below `folder`, which has `names` in it. No link is followed.
    pub fn find(
        &self,
        disk: &impl Disk,
        folder: &Text,
        names: &Names,
    ) -> Result<Vec<(Text, FileKind)>, Unknown> {
        let mut found = Vec::new();
        let open: Vec<&[Step]> = self.0.iter().map(Vec::as_slice).collect();
        find(disk, folder, names, &open, &mut found)?;
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }
}

/// `open` has what is left of each pattern that has led to `folder`.
fn find(
    disk: &impl Disk,
    folder: &Text,
    names: &Names,
    open: &[&[Step]],
    found: &mut Vec<(Text, FileKind)>,
) -> Result<(), Unknown> {
    let is_the_folder = |steps: &&[Step]| match steps {
        [Step::Having(name)] | [Step::Folders, Step::Having(name)] => names.has(name.as_bytes()),
        _ => false,
    };
    if open.iter().any(is_the_folder) {
        found.push((folder.clone(), FileKind::Folder));
        return Ok(());
    }
    for (name, kind) in names
        .each()
        .filter(|(name, _)| !super::disk::is_lapses(name))
    {
        let mut next: Vec<&[Step]> = open
            .iter()
            .filter_map(|steps| match steps.split_first()? {
                (Step::Name(pattern), rest) => pattern.matches(name).then_some(rest),
                (Step::Folders, _) => Some(steps),
                (Step::Having(_), _) => None,
            })
            .collect();
        if next.extract_if(.., |rest| rest.is_empty()).count() > 0 {
            found.push((folder.join(name), kind));
        }
        if !next.is_empty() && kind == FileKind::Folder {
            let inner = folder.join(name);
            find(disk, &inner, &disk.list_here(&inner)?, &next, found)?;
        }
    }
    Ok(())
}
