//! Finding an interpreter's script from its command line in `/proc`.

use std::io;

use super::descriptors::Paths;
use crate::model::{FileKind, How, Text, Use};
use crate::os::linux::files::target_of;
use crate::os::linux::proc;
use crate::os::scripts::{may_be_an_interpreter, needed_by};

/// The script and its folder, by their paths. `program` is the process's executable.
pub fn uses(paths: &Paths, program: &Text) -> io::Result<Vec<Use>> {
    if !may_be_an_interpreter(program) {
        return Ok(Vec::new());
    }
    let line = proc::read(&format!("{}/cmdline", paths.process))?;
    let words = line.split(|&byte| byte == 0);
    let needed = needed_by(program, words, |word| locate(paths, word));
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
