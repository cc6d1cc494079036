//! The script that an interpreter runs. It has read that file and closed it, but may load more from
//! beside it at any time.

use std::io;

use super::descriptors::Paths;
use crate::model::{FileKind, How, Text, Use, last_part, parent_of};
use crate::os::proc;
use crate::os::sys::target_of;

/// How to find the script on a command line. Each list is split at its spaces.
struct Interpreter {
    /// Without a version: `python` stands for `python3.12`.
    names: &'static str,
    /// Options that give the program some other way.
    no_script: &'static str,
    /// Options whose value may be the next word.
    with_value: &'static str,
    /// One-letter options whose value, if any, is the rest of their own word.
    with_rest: &'static str,
    /// Words that may come before the script.
    subcommands: &'static str,
}

const PLAIN: Interpreter = Interpreter {
    names: "",
    no_script: "",
    with_value: "",
    with_rest: "",
    subcommands: "",
};

const INTERPRETERS: &[Interpreter] = &[
    Interpreter {
        names: "sh ash bash dash ksh mksh zsh fish",
        no_script: "-c -s --command",
        with_value: "-o -O --rcfile --init-file",
        ..PLAIN
    },
    Interpreter {
        names: "python pypy",
        no_script: "-c -m",
        with_value: "-W -X --check-hash-based-pycs",
        ..PLAIN
    },
    Interpreter {
        names: "node nodejs",
        no_script: "-e -p --eval --print",
        with_value: "-r -C --require --import --loader --experimental-loader --conditions \
                     --env-file --title --inspect-port --watch-path --icu-data-dir",
        ..PLAIN
    },
    Interpreter {
        names: "deno bun",
        no_script: "-e --eval eval",
        with_value: "-c --config --import-map --preload --cwd",
        subcommands: "run serve",
        ..PLAIN
    },
    Interpreter {
        names: "ruby",
        no_script: "-e",
        with_value: "-I -r -C -E",
        with_rest: "-F -i -K -W -x",
        ..PLAIN
    },
    Interpreter {
        names: "perl",
        no_script: "-e -E",
        with_value: "-I",
        with_rest: "-M -m -i -F -x -C -d -D",
        ..PLAIN
    },
    Interpreter {
        names: "php",
        no_script: "-r -S",
        with_value: "-c -d -z",
        ..PLAIN
    },
    Interpreter {
        names: "lua luajit tclsh wish julia dotnet",
        no_script: "-e",
        with_value: "-l -t",
        subcommands: "exec",
        ..PLAIN
    },
];

fn has(list: &str, word: &[u8]) -> bool {
    list.split_whitespace().any(|item| item.as_bytes() == word)
}

impl Interpreter {
    fn named(program: &[u8]) -> Option<&'static Self> {
        let name = last_part(program);
        let letters = name
            .iter()
            .take_while(|byte| byte.is_ascii_alphabetic())
            .count();
        let (stem, version) = name.split_at(letters);
        // An upgrade leaves a running `node` as `node (deleted)`.
        let is_version = version
            .first()
            .is_none_or(|first| b"0123456789 ".contains(first));
        INTERPRETERS
            .iter()
            .find(|known| is_version && has(known.names, stem))
    }

    fn script<'w>(&self, mut words: impl Iterator<Item = &'w [u8]>) -> Option<&'w [u8]> {
        loop {
            let word = words.next()?;
            let name = word.split(|&byte| byte == b'=').next()?;
            match word {
                b"--" => return words.next(),
                b"-" => return None,
                _ if has(self.no_script, name) => return None,
                _ if has(self.with_value, word) => drop(words.next()),
                [b'-', b'-', ..] => {}
                [b'-', letters @ ..] => {
                    // In `-euo pipefail`, the last letter takes the next word.
                    for (place, &letter) in (1..).zip(letters) {
                        let option = [b'-', letter];
                        if has(self.no_script, &option) {
                            return None;
                        }
                        if has(self.with_value, &option) && place == letters.len() {
                            words.next();
                        }
                        if has(self.with_value, &option) || has(self.with_rest, &option) {
                            break;
                        }
                    }
                }
                _ if has(self.subcommands, word) => {}
                _ => return Some(word).filter(|word| !word.is_empty()),
            }
        }
    }
}

/// The script and its folder, by their paths. `program` is the process's executable.
pub fn uses(paths: &Paths, program: &Text) -> io::Result<Vec<Use>> {
    let is_busybox = last_part(program) == b"busybox";
    if !is_busybox && Interpreter::named(program).is_none() {
        return Ok(Vec::new());
    }
    let line = proc::read(&format!("{}/cmdline", paths.process))?;
    let mut words = line.split(|&byte| byte == 0);
    let mut name = words.next().unwrap_or_default();
    if is_busybox && last_part(name) == b"busybox" {
        name = words.next().unwrap_or_default();
    }
    let way = Interpreter::named(if is_busybox { name } else { program })
        .and_then(|interpreter| interpreter.script(words))
        .and_then(|script| paths.view.way_of(&paths.absolute(script)?));
    let Some(script) = way.map(|way| way.end) else {
        return Ok(Vec::new());
    };

    // `node /code/app` runs a folder.
    let found = paths.view.reach(&script).and_then(|path| target_of(&path));
    let folder = match found {
        Some(meta) if meta.kind == FileKind::Folder => script.clone(),
        _ => parent_of(&script).unwrap_or(b"/").into(),
    };
    let named = |(path, how): (Text, How)| {
        let names = paths.view.names_in(paths.own, &path).into_iter();
        names.map(move |path| Use {
            id: None,
            how,
            path: Some(path),
        })
    };
    Ok([(script, How::Runs), (folder, How::RunsIn)]
        .into_iter()
        .flat_map(named)
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_is_told_from_options_and_other_arguments() {
        for (line, expected) in [
            ("/usr/bin/node /a/index.js /b/input", Some("/a/index.js")),
            (
                "node --require /b/hook --max-old-space-size=9 a.js",
                Some("a.js"),
            ),
            ("node --eval=1 /b/input", None),
            ("python3.12 -uW ignore -Xdev a.py -c x", Some("a.py")),
            ("python3 -um http.server /b", None),
            ("python3 - /b", None),
            ("bash -euo pipefail -- a.sh", Some("a.sh")),
            ("sh -ec /b/input", None),
            ("perl -Mstrict -I /b a.pl", Some("a.pl")),
            ("perl -ne 1 /b/input", None),
            ("deno run -A a.ts", Some("a.ts")),
            ("bash", None),
            ("shred /b/input", None),
            ("node_exporter /b/input", None),
        ] {
            let mut words = line.split(' ').map(str::as_bytes);
            let found = Interpreter::named(words.next().unwrap()).and_then(|it| it.script(words));
            assert_eq!(found, expected.map(str::as_bytes), "{line}");
        }
    }
}
