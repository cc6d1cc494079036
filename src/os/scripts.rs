//! The script that an interpreter runs. It has read that file and closed it, but may load more from
//! beside it at any time.

use crate::model::{FileKind, How, Text, folders_above, last_part, parent_of};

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
    /// The name of the folders that it loads from, in any folder above the script.
    packages: Option<&'static str>,
}

const PLAIN: Interpreter = Interpreter {
    names: "",
    no_script: "",
    with_value: "",
    with_rest: "",
    subcommands: "",
    packages: None,
};

const INTERPRETERS: &[Interpreter] = &[
    Interpreter {
        names: "sh ash bash dash ksh mksh zsh fish",
        no_script: "-c -s --command",
        with_value: "-o -O --rcfile --init-file",
        ..PLAIN
    },
    Interpreter {
        names: "python Python pypy",
        no_script: "-c -m",
        with_value: "-W -X --check-hash-based-pycs",
        ..PLAIN
    },
    Interpreter {
        names: "node nodejs",
        no_script: "-e -p --eval --print",
        with_value: "-r -C --require --import --loader --experimental-loader --conditions \
                     --env-file --title --inspect-port --watch-path --icu-data-dir",
        packages: Some("node_modules"),
        ..PLAIN
    },
    Interpreter {
        names: "deno bun",
        no_script: "-e --eval eval",
        with_value: "-c --config --import-map --preload --cwd",
        subcommands: "run serve",
        packages: Some("node_modules"),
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

    /// The words that may be the script. There are several only where one follows a long option that
    /// lapse does not know, and so may be its value.
    fn scripts<'w>(&self, mut words: impl Iterator<Item = &'w [u8]>) -> Vec<&'w [u8]> {
        let mut scripts = Vec::new();
        while let Some((word, may_be_a_value)) = self.next_operand(&mut words) {
            scripts.push(word);
            if !may_be_a_value {
                break;
            }
        }
        scripts
    }

    fn next_operand<'w>(
        &self,
        words: &mut impl Iterator<Item = &'w [u8]>,
    ) -> Option<(&'w [u8], bool)> {
        let mut follows_unknown_option = false;
        loop {
            let word = words.next().filter(|word| !word.is_empty())?;
            let name = word.split(|&byte| byte == b'=').next()?;
            let may_be_a_value = std::mem::take(&mut follows_unknown_option);
            match word {
                b"--" => return Some((words.next()?, false)),
                b"-" => return None,
                _ if has(self.no_script, name) => return None,
                _ if has(self.with_value, word) => drop(words.next()),
                [b'-', b'-', ..] => follows_unknown_option = name == word,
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
                _ => return Some((word, may_be_a_value)),
            }
        }
    }
}

/// Whether the command line of a process with this executable is worth reading.
pub fn may_be_an_interpreter(program: &[u8]) -> bool {
    last_part(program) == b"busybox" || Interpreter::named(program).is_some()
}

/// The interpreter that a process is, after taking its own name off the command line.
fn interpreter_of<'w>(
    program: &[u8],
    words: &mut impl Iterator<Item = &'w [u8]>,
) -> Option<&'static Interpreter> {
    let is_busybox = last_part(program) == b"busybox";
    let mut name = words.next().unwrap_or_default();
    if is_busybox && last_part(name) == b"busybox" {
        name = words.next().unwrap_or_default();
    }
    Interpreter::named(if is_busybox { name } else { program })
}

/// The words of a command line that may name its script.
#[cfg(all(target_os = "linux", not(feature = "portable")))]
pub fn scripts_among<'w>(
    program: &[u8],
    mut words: impl Iterator<Item = &'w [u8]>,
) -> Vec<&'w [u8]> {
    interpreter_of(program, &mut words).map_or(Vec::new(), |it| it.scripts(words))
}

/// The script of a process, its folder, and the folders that it loads packages from.
///
/// `program` is the process's executable, and `words` its command line. `locate` says where a word
/// leads and what is there. That may be nothing, because lapse has set the script's folder aside.
pub fn needed_by<'w>(
    program: &[u8],
    mut words: impl Iterator<Item = &'w [u8]>,
    locate: impl Fn(&[u8]) -> Option<(Text, Option<FileKind>)>,
) -> Vec<(Text, How)> {
    let Some(interpreter) = interpreter_of(program, &mut words) else {
        return Vec::new();
    };

    let mut needed = Vec::new();
    for word in interpreter.scripts(words) {
        let Some((script, kind)) = locate(word) else {
            continue;
        };
        // `node /code/app` runs a folder.
        let folder = match kind {
            Some(FileKind::Folder) => script.clone(),
            _ => parent_of(&script).unwrap_or(b"/").into(),
        };
        for packages in interpreter.packages.iter() {
            needed.extend(
                folders_above(&script).map(|above| (Text::from(above).join(packages), How::Loads)),
            );
        }
        needed.extend([(script, How::Runs), (folder, How::RunsIn)]);
        if kind == Some(FileKind::File) {
            break;
        }
    }
    needed
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_script_is_always_a_word_of_the_command_line(line in "(node|python3|bash|perl|deno)( (-{0,2}[a-eI=é]{0,3}|run)){0,6}") {
            let mut words = line.split(' ').map(str::as_bytes);
            let interpreter = Interpreter::named(words.next().unwrap()).unwrap();
            let scripts = interpreter.scripts(words.clone());
            assert!(scripts.iter().all(|script| words.any(|word| word == *script)));
        }
    }

    #[test]
    fn the_script_is_told_from_options_and_other_arguments() {
        for (line, expected) in [
            ("/usr/bin/node /a/index.js /b/input", Some("/a/index.js")),
            (
                "node --require /b/hook --max-old-space-size=9 a.js",
                Some("a.js"),
            ),
            ("node --eval=1 /b/input", None),
            ("node --stack-size 99 a.js input", Some("99 a.js")),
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
            let found = Interpreter::named(words.next().unwrap()).map(|it| it.scripts(words));
            let found = found.unwrap_or_default().join(&b' ');
            assert_eq!(found, expected.unwrap_or("").as_bytes(), "{line}");
        }
    }
}
