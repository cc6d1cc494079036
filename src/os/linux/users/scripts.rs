//! Finding an interpreter's script from its command line in `/proc`.

use std::io;
use std::time::Duration;

use super::descriptors::Paths;
use crate::model::{FileKind, How, Text, Use, at_or_below, folders_above, parent_of};
use crate::os::linux::files::target_of;
use crate::os::linux::proc;
use crate::os::rebased;
use crate::os::scripts::{may_be_an_interpreter, needed_by, scripts_among};
use crate::os::sys::{Meta, if_present, meta};
use rustix::fs::CWD;

/// The script and its folder, by their paths. `program` is the process's executable.
pub fn uses(paths: &Paths, program: &Text) -> io::Result<Vec<Use>> {
    if !may_be_an_interpreter(program) {
        return Ok(Vec::new());
    }
    let line = proc::read(&format!("{}/cmdline", paths.process))?;
    let words = line.split(|&byte| byte == 0);
    let mut needed = needed_by(program, words.clone(), |word| locate(paths, word));
    for word in scripts_among(program, words) {
        needed.extend(
            before_a_switch(paths, word)?
                .into_iter()
                .map(|path| (path, How::MayRun)),
        );
    }
    let named = |(path, how): (Text, How)| {
        let names = paths.view.names_in(paths.own, &path).into_iter();
        names.map(move |path| Use {
            id: None,
            how,
            path: Some(path),
        })
    };
    Ok(needed.into_iter().flat_map(named).collect())
}

/// Where a word of the command line leads, and what is there.
fn locate(paths: &Paths, word: &[u8]) -> Option<(Text, Option<FileKind>)> {
    let look = |path: &[u8]| {
        let end = paths.view.way_of(&paths.absolute(path)?)?.end;
        let found = paths.view.reach(&end).and_then(|path| target_of(&path));
        Some((end, found.map(|meta| meta.kind)))
    };
    // The process may have changed its folder. Its environment has the one that a shell started it in.
    let from_start = || {
        let environment = proc::read(&format!("{}/environ", paths.process)).ok()?;
        let start = environment
            .split(|&byte| byte == 0)
            .find_map(|it| it.strip_prefix(b"PWD="))?;
        look(&Text::from(start).join(word)).filter(|(_, kind)| kind.is_some())
    };
    match look(word)? {
        missing @ (_, None) if !word.starts_with(b"/") => from_start().or(Some(missing)),
        found => Some(found),
    }
}

/// The scripts that a word may have meant, if a link on its way was made after the process started.
///
/// Say that `current/main.py` leads to `releases/7/main.py` now. Nothing says where it led before, so
/// each `releases/*/main.py` that was there when the process started may be the one.
fn before_a_switch(paths: &Paths, word: &[u8]) -> io::Result<Vec<Text>> {
    /// A start is given to the tick before.
    const TICK: Duration = Duration::from_millis(10);
    let view = paths.view;
    let Some(way) = paths
        .absolute(word)
        .and_then(|path| view.way_of(&path))
        .filter(|way| !way.links.is_empty())
    else {
        return Ok(Vec::new());
    };
    let pid = paths.process.split('/').find_map(|part| part.parse().ok());
    let Some(started) = pid
        .map(proc::Status::of)
        .transpose()?
        .flatten()
        .map(|it| it.started().plus(TICK))
    else {
        return Ok(Vec::new());
    };
    let look = |path: &Text| {
        Ok::<_, io::Error>(
            view.reach(path)
                .map(|it| if_present(meta(CWD, &it[..])))
                .transpose()?
                .flatten(),
        )
    };
    let mut scripts = Vec::new();
    for link in &way.links {
        let Some(target) = view.way_of(link).map(|way| way.end) else {
            continue;
        };
        if look(link)?.is_none_or(|link| link.born.unwrap_or(link.changed) <= started) {
            continue;
        }
        // Any one name of the target may have been another, up to where it parts from the link.
        let names = std::iter::once(&target[..]).chain(folders_above(&target));
        for changed in names.take_while(|it| !at_or_below(link, it) && at_or_below(&way.end, it)) {
            let folder = Text::from(parent_of(changed).unwrap_or(b"/"));
            let Some(Ok(entries)) = view.reach(&folder).map(|it| it.path().read_dir()) else {
                continue;
            };
            for entry in entries {
                let sibling = folder.join(entry?.file_name().as_encoded_bytes());
                let script =
                    rebased(&way.end, changed, &sibling).unwrap_or_else(|| sibling.clone());
                let is_alike = script.path().extension() == way.end.path().extension();
                let was_there = |it: Meta| it.born.is_none_or(|born| born <= started);
                if is_alike
                    && look(&sibling)?.is_some_and(was_there)
                    && !matches!(look(&script), Ok(None))
                {
                    scripts.push(script);
                }
            }
        }
    }
    Ok(scripts)
}
