//! What each process has open, from `lsof`.
//!
//! With `-F`, each line is a process or one of its files. It is a list of fields, each of which is a
//! letter, a value and a NUL. lsof(8) has the letters, under "Output for other programs".

use crate::os::System;
use std::io;

use super::dialect::{HAS_LOCKED, LSOF_OPTIONS};
use super::tools::{exit_of, failed, garbled, lines, output_of};
use crate::model::{FileId, Text};

/// No call that may block, no warnings, and no lookup of hosts, ports or users.
const OPTIONS: [&str; 3] = ["-bwnPl", "-F", "pRcfatlGDiksn0"];

pub struct Listed {
    pub pid: u32,
    pub parent: u32,
    pub command: Text,
    pub files: Vec<Open>,
}

pub struct Open {
    pub slot: Slot,
    pub kind: Kind,
    /// `None` for a socket, and for what `lsof` could not look at.
    pub id: Option<FileId>,
    /// A path, a socket's address or an error. A control character in it is ambiguous, so the id
    /// comes first.
    pub name: Text,
    pub has_lock: bool,
    pub is_for_writing: bool,
    pub links: Option<u64>,
    pub length: Option<u64>,
}

/// How a process has a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    WorkingFolder,
    /// Its root, or the working folder of one thread.
    OtherFolder,
    /// The first of these is its program.
    Mapping,
    Descriptor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    UnixSocket,
    Other,
}

/// Every process that `lsof` may look into.
pub fn all(system: &System) -> io::Result<Vec<Listed>> {
    let options = [LSOF_OPTIONS, &OPTIONS].concat();
    let listed = parse(&output_of(system, "lsof", &options)?).ok_or_else(|| garbled("lsof"))?;
    // In an empty list, every file would look unused.
    if listed.iter().any(|it| it.pid == std::process::id()) {
        Ok(listed)
    } else {
        Err(io::Error::other("`lsof` does not list lapse itself"))
    }
}

/// As [`all`], for some pids.
pub fn of(system: &System, pids: &[u32]) -> io::Result<Vec<Listed>> {
    let pids: Vec<String> = pids.iter().map(u32::to_string).collect();
    let exit = exit_of(
        system,
        "lsof",
        &[LSOF_OPTIONS, &OPTIONS, &["-p", &pids.join(",")]].concat(),
    )?;
    // It exits 1, and says nothing, if one of them has ended.
    if exit.code == 0 || (exit.code == 1 && exit.stderr.is_empty()) {
        parse(&exit.stdout).ok_or_else(|| garbled("lsof"))
    } else {
        Err(failed("lsof", &exit))
    }
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn get(&self, letter: u8) -> Option<&'a [u8]> {
        let mut fields = self.0.split(|&byte| byte == 0);
        fields.find_map(|field| field.strip_prefix(&[letter]))
    }

    fn number<T: std::str::FromStr>(&self, letter: u8) -> Option<T> {
        str::from_utf8(self.get(letter)?).ok()?.parse().ok()
    }

    /// The first number of `0x4001;0x0`.
    fn hex(&self, letter: u8) -> Option<u64> {
        let first = str::from_utf8(self.get(letter)?).ok()?.split(';').next()?;
        u64::from_str_radix(first.strip_prefix("0x")?, 16).ok()
    }
}

fn parse(output: &[u8]) -> Option<Vec<Listed>> {
    let mut all: Vec<Listed> = Vec::new();
    for line in lines(output) {
        let fields = Fields(line.strip_suffix(b"\0")?);
        match line[0] {
            b'p' => all.push(Listed {
                pid: fields.number(b'p')?,
                parent: fields.number(b'R')?,
                command: unescape(fields.get(b'c').unwrap_or_default()),
                files: Vec::new(),
            }),
            b'f' => all.last_mut()?.files.push(open(&fields)?),
            _ => return None,
        }
    }
    Some(all)
}

fn open(fields: &Fields) -> Option<Open> {
    let id = fields.hex(b'D').zip(fields.number(b'i'));
    let shows_lock = fields.get(b'l').is_some_and(|lock| lock != b" ");
    let flags = fields.hex(b'G').unwrap_or(0);
    Some(Open {
        slot: match fields.get(b'f')? {
            b"cwd" => Slot::WorkingFolder,
            b"rtd" | b"twd" => Slot::OtherFolder,
            b"txt" | b"mem" => Slot::Mapping,
            _ => Slot::Descriptor,
        },
        kind: match fields.get(b't') {
            Some(b"REG") => Kind::File,
            Some(b"DIR") => Kind::Folder,
            Some(b"unix") => Kind::UnixSocket,
            _ => Kind::Other,
        },
        id: id.map(|(device, inode)| FileId { device, inode }),
        name: unescape(fields.get(b'n').unwrap_or_default()),
        has_lock: shows_lock || HAS_LOCKED.is_some_and(|flag| flags & flag != 0),
        is_for_writing: matches!(fields.get(b'a'), Some(b"w" | b"u")),
        links: fields.number(b'k'),
        length: fields.number(b's'),
    })
}

/// `lsof` writes some bytes as C does: `\n`, `\\`, `\xff`.
fn unescape(mut rest: &[u8]) -> Text {
    let mut plain = Vec::with_capacity(rest.len());
    let hex = |digits: &[u8]| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    while let Some(first) = rest.first() {
        let (byte, length) = match rest {
            [b'\\', b'x', high, low, ..] if let Some(byte) = hex(&[*high, *low]) => (byte, 4),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', b'b', ..] => (0x08, 2),
            [b'\\', b'f', ..] => (0x0c, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            _ => (*first, 1),
        };
        plain.push(byte);
        rest = &rest[length..];
    }
    plain.as_slice().into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{any, proptest};

    use super::*;
    use crate::model::seeded;

    /// Written by hand after lsof's Darwin dialect, with `|` for NUL. A socket and a FIFO have no
    /// device there, and a descriptor that could not be read has only an error.
    const MACOS: &str = r"p512|R1|cnode|
fcwd|l |tDIR|D0x100000e|s96|i77|k3|n/Users/me/caf\xc3\xa9\n|
ftxt|l |tREG|D0x100000e|s9|i78|k1|n/opt/homebrew/bin/node|
f3|l |tunix|G0x3;0x2|n/tmp/a.sock|
f4|l |tFIFO|G0x1;0x0|i80|k1|n/private/tmp/pipe|
f5|l |nvnode: FD unavailable|
";

    fn sample() -> Vec<u8> {
        MACOS.replace('|', "\0").into_bytes()
    }

    #[test]
    fn each_file_has_its_slot_its_id_and_its_plain_name() {
        let [node] = &parse(&sample()).unwrap()[..] else {
            panic!("there is one process")
        };
        assert_eq!((node.pid, node.parent), (512, 1));
        let folder = &node.files[0];
        let id = FileId {
            device: 0x100000e,
            inode: 77,
        };
        assert_eq!((folder.slot, folder.id), (Slot::WorkingFolder, Some(id)));
        assert_eq!(folder.name, "/Users/me/café\n".into());
        let rest: Vec<_> = node.files[1..]
            .iter()
            .map(|it| (it.kind, it.id.is_some()))
            .collect();
        assert_eq!(
            rest,
            [
                (Kind::File, true),
                (Kind::UnixSocket, false),
                (Kind::Other, false),
                (Kind::Other, false)
            ]
        );
    }

    #[test]
    fn output_that_is_cut_short_or_in_another_form_is_refused() {
        assert!(parse(&sample()[..40]).is_none());
        assert!(parse(b"COMMAND PID USER\n").is_none());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_name_survives_its_escapes(name in any::<Vec<u8>>()) {
            let escape = |byte: &u8| match byte {
                b'\\' => r"\\".to_owned(),
                b' '..=b'~' => char::from(*byte).to_string(),
                _ => format!(r"\x{byte:02x}"),
            };
            let escaped: String = name.iter().map(escape).collect();
            assert_eq!(&unescape(escaped.as_bytes())[..], name);
        }

        #[test]
        fn damaged_output_is_refused_or_has_its_process(at in 14..MACOS.len(), noise in any::<Vec<u8>>()) {
            let mut output = sample();
            output.splice(at..at, noise);
            assert!(parse(&output).is_none_or(|listed| listed[0].pid == 512));
        }
    }
}
