//! The table of processes, from `ps`.

use crate::os::System;
use std::io;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::tools::{garbled, lines, output_of};
use crate::model::{HashMap, Text};
use crate::os::processes::Living;

/// The processes that have not exited, by pid.
pub struct Table(HashMap<u32, Row>);

pub struct Row {
    /// Its `ticks` are the seconds from 1970 to its start.
    pub process: Living,
    /// Its arguments, joined by spaces.
    pub line: Text,
}

impl Table {
    pub fn read(system: &System) -> io::Result<Self> {
        let columns = ["pid=", "ppid=", "stat=", "lstart=", "args="];
        let mut arguments = vec!["-A", "-ww"];
        arguments.extend(columns.into_iter().flat_map(|column| ["-o", column]));
        let table =
            Self::parse(&output_of(system, "ps", &arguments)?).ok_or_else(|| garbled("ps"))?;
        // In an empty table, every process would look dead.
        match table.get(std::process::id()) {
            Some(_) => Ok(table),
            None => Err(io::Error::other("`ps` does not list lapse itself")),
        }
    }

    /// Each line is like ` 412     1 Ss   Tue Dec  1 08:27:40 2026 /usr/sbin/cron -f`.
    fn parse(output: &[u8]) -> Option<Self> {
        let mut rows = HashMap::default();
        for mut line in lines(output) {
            let pid = take_word(&mut line)?.parse().ok()?;
            let parent = take_word(&mut line)?.parse().ok()?;
            let state = take_word(&mut line)?;
            // On Linux, `Zl` is a process whose first thread has exited while others run.
            if state.starts_with(['Z', 'X']) && !state.contains('l') {
                continue;
            }
            let ticks = take_start(&mut line)?;
            let process = Living { pid, parent, ticks };
            let line = line.trim_ascii().into();
            rows.insert(pid, Row { process, line });
        }
        Some(Self(rows))
    }

    pub fn get(&self, pid: u32) -> Option<&Row> {
        self.0.get(&pid)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.0.values()
    }

    /// A process, its parent, and so on.
    pub fn lineage(&self, pid: u32) -> impl Iterator<Item = u32> {
        let parent = |pid: &u32| Some(self.get(*pid)?.process.parent);
        std::iter::successors(Some(pid), parent).take(self.0.len())
    }
}

fn take_word<'a>(line: &mut &'a [u8]) -> Option<&'a str> {
    let rest = line.trim_ascii_start();
    let length = rest.iter().take_while(|byte| **byte != b' ').count();
    let (word, after) = rest.split_at(length);
    *line = after;
    str::from_utf8(word).ok().filter(|word| !word.is_empty())
}

fn take_start(line: &mut &[u8]) -> Option<u64> {
    let words: Option<Vec<&str>> = (0..5).map(|_| take_word(line)).collect();
    let start = DateTime::strptime("%a %b %d %H:%M:%S %Y", words?.join(" ")).ok()?;
    let seconds = TimeZone::UTC.to_timestamp(start).ok()?.as_second();
    seconds.try_into().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{any, proptest};

    use super::*;
    use crate::model::seeded;

    /// Written by hand after macOS's ps(1), which pads the time and says nothing of a zombie's.
    const MACOS: &str = "    1     0 Ss   Tue Dec  1 08:27:40 2026     /sbin/launchd
  512     1 S+   Tue Dec 29 00:00:05 2026     node /Users/me/My Code/a.js
  513   512 Z+                                (sh)
";

    #[test]
    fn a_table_has_each_living_process_with_its_start() {
        let table = Table::parse(MACOS.as_bytes()).unwrap();
        let node = table.get(512).unwrap();
        assert_eq!(node.process.ticks, 1_798_502_405);
        assert_eq!(node.line, "node /Users/me/My Code/a.js".into());
        assert_eq!(table.lineage(512).collect::<Vec<_>>(), [512, 1]);
        assert!(table.get(513).is_none());
    }

    #[test]
    fn one_line_that_cannot_be_read_spoils_the_table() {
        let output = format!("{MACOS}  600 1 S Di 29 Dez 08:27:40 2026 sleep\n");
        assert!(Table::parse(output.as_bytes()).is_none());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_table_has_no_more_rows_than_lines(at in 0..MACOS.len(), noise in any::<Vec<u8>>()) {
            let (start, end) = MACOS.as_bytes().split_at(at);
            let output = [start, &noise, end].concat();
            let rows = Table::parse(&output).map_or(0, |table| table.rows().count());
            assert!(rows <= lines(&output).count());
        }
    }
}
