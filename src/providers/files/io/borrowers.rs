//! Repositories that read their objects from another, as after `git clone --shared` or `--reference`.
//!
//! Only the borrower has a note of that, so the lender's neighbourhood has to be searched.

use crate::model::{Doubt, FileKind, Text, Unknown, parts};
use crate::os::System;
use crate::policy::absolute;
use crate::providers::files::catalogue::{CATALOGUE, Disk, Real};
use crate::providers::files::readings::{Borrower, LEFTOVER_PREFIX};

/// How many folders down a repository is looked for, and how many in another's working tree.
const DEPTH: usize = 7;
const DEPTH_IN_A_CLONE: usize = 3;

/// Those below `top`, which has no link in it.
pub fn borrowers(system: &System, top: &Text) -> Result<Vec<Borrower>, Unknown> {
    let disk = Real::around(system, top)?;
    let mut found = Vec::new();
    let mut open = vec![(top.clone(), DEPTH)];
    while let Some((folder, mut depth)) = open.pop().filter(|_| !system.is_cancelled()) {
        let mut look = || {
            let names = disk.list(&folder)?;
            let is_a_repository = names.has(b"HEAD") && names.has(b"objects");
            if is_a_repository {
                found.extend(lenders_of(&disk, &folder)?);
            }
            if names.has(b".git") && parts(&folder).count() > parts(top).count() + 1 {
                depth = depth.min(DEPTH_IN_A_CLONE);
            }
            for (name, _) in names.each().filter(|(_, kind)| *kind == FileKind::Folder) {
                let path = folder.join(name);
                let depth = match name {
                    // Submodules have their repositories there.
                    b"modules" if is_a_repository => Some(DEPTH),
                    _ if is_a_repository || name.starts_with(LEFTOVER_PREFIX.as_bytes()) => None,
                    b".git" => Some(0),
                    _ => depth.checked_sub(1),
                };
                let is_searched = !disk.is_mount_point(&path) && !CATALOGUE.is_installed(&path);
                open.extend(depth.filter(|_| is_searched).map(|depth| (path, depth)));
            }
            Ok(())
        };
        // What lapse may not read is out of its sight, as all that is further away is.
        look()
            .or_else(|cause: Unknown| (cause.doubt == Doubt::Barred).then_some(()).ok_or(cause))?;
    }
    found.sort();
    Ok(found)
}

fn lenders_of(disk: &Real, repository: &Text) -> Result<Vec<Borrower>, Unknown> {
    let objects = repository.join("objects");
    let lines = disk.start_of(&objects.join("info/alternates"))?;
    let named = lines
        .split(|byte| *byte == b'\n')
        .filter(|it| !it.is_empty() && it[0] != b'#');
    let real = named.filter_map(|it| disk.real(&absolute(&objects, it)).transpose());
    let clone = repository.strip_suffix(b"/.git");
    real.map(|objects| {
        Ok(Borrower {
            path: clone.map_or(repository.clone(), Text::from),
            objects: objects?,
        })
    })
    .collect()
}
