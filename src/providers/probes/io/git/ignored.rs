//! Files that git ignores, and that nothing can make again.

use std::io::{self, Read};

use crate::model::{Text, Unknown, below};
use crate::os::{System, if_there, open_file, shares};
use crate::providers::files::catalogue::{Real, precious_among};

/// The precious files among the `ignored` paths of the working tree `top`, as paths from there. A folder's path ends
/// in `/`. A file does not count if the working tree `main` has the same at the same place.
pub fn precious(
    system: &System,
    top: &Text,
    ignored: Vec<Text>,
    main: Option<&Text>,
) -> Result<Vec<Text>, Unknown> {
    if ignored.is_empty() {
        return Ok(Vec::new());
    }
    let (own, own_top) = (system.clone(), top.clone());
    let search = move || precious_among(&Real::around(&own, &own_top)?, &own_top, &ignored);
    let mut only_here = Vec::new();
    for path in
        shares::on(system, top, search).map_err(|error| Unknown::cannot_read(top, error))??
    {
        let inner = Text::from(below(&path, top).unwrap_or(&path));
        let copy = main.map(|main| main.join(&inner));
        let is_lost = shares::on(system, top, {
            let path = path.clone();
            move || is_only_at(&path, copy.as_ref())
        });
        if is_lost
            .flatten()
            .map_err(|error| Unknown::cannot_read(&path, error))?
        {
            only_here.push(inner);
        }
    }
    Ok(only_here)
}

/// Whether a file has contents that `copy` has not. A link has none.
fn is_only_at(file: &Text, copy: Option<&Text>) -> io::Result<bool> {
    let length = |path: &Text| {
        let meta = if_there(path.path().symlink_metadata())?;
        io::Result::Ok(meta.filter(|it| it.is_file()).map_or(0, |it| it.len()))
    };
    let own = length(file)?;
    let of_copy = copy.map(length).transpose()?;
    let Some(copy) = copy.filter(|_| own > 0 && of_copy == Some(own)) else {
        return Ok(own > 0);
    };
    let mut files = [open_file(file, false)?, open_file(copy, false)?];
    loop {
        shares::note_progress();
        let mut pieces = [Vec::new(), Vec::new()];
        for (file, piece) in files.iter_mut().zip(&mut pieces) {
            file.take(1 << 16).read_to_end(piece)?;
        }
        if pieces[0] != pieces[1] || pieces[0].is_empty() {
            return Ok(pieces[0] != pieces[1]);
        }
    }
}
