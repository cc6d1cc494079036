//! The question, on a real terminal.

use std::fs::File;
use std::io::{Read, Write};

use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::harness::{Running, World, wait_for};
use crate::paths::old_jobs;

pub struct Terminal {
    pub master: File,
    screen: Vec<u8>,
    lapse: Running,
}

impl Terminal {
    /// It has 80 columns and 24 lines.
    pub fn start(world: &World, args: &str) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();
        let size = rustix::termios::Winsize {
            ws_row: 24,
            ws_col: 80,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        rustix::termios::tcsetwinsize(&master, size).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let end = || {
            rustix::fs::open(
                &name,
                OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
                Mode::empty(),
            )
            .unwrap()
        };
        let mut command = world.command(args.split(' '));
        let lapse = Running(
            command
                .env("TERM", "xterm")
                .stdin(end())
                .stdout(end())
                .stderr(end())
                .spawn()
                .unwrap(),
        );
        Self {
            master: master.into(),
            screen: Vec::new(),
            lapse,
        }
    }

    fn at_prompt(world: &World) -> Self {
        let mut terminal = Self::start(world, "apply");
        wait_for("the prompt", || {
            terminal.screen().trim_end().ends_with("[y/N]")
        });
        terminal
    }

    pub fn screen(&mut self) -> String {
        // It always ends in an error: nothing more for now, or for good.
        let _ = self.master.read_to_end(&mut self.screen);
        String::from_utf8_lossy(&self.screen).into()
    }

    /// Types `keys`, and returns the screen once lapse has exited with `code`.
    #[track_caller]
    pub fn answer(mut self, keys: &str, code: i32) -> String {
        self.master.write_all(keys.as_bytes()).unwrap();
        wait_for("lapse to exit", || {
            self.screen();
            self.lapse.0.try_wait().unwrap().is_some()
        });
        assert_eq!(self.lapse.finish(), Some(code), "{}", self.screen());
        self.screen()
    }
}

#[test]
fn only_y_or_yes_goes_on() {
    for (keys, code) in [
        ("y\n", 0),
        ("YES\n", 0),
        ("\n", 1),
        ("n\n", 1),
        ("yes please\n", 1),
        ("\x04", 1),
    ] {
        let world = old_jobs(&["a"], "");
        assert!(
            Terminal::at_prompt(&world)
                .answer(keys, code)
                .contains("jobs/a")
        );
        assert_eq!(world.path("jobs/a").exists(), code == 1, "{keys:?}");
    }
}

#[test]
fn nothing_is_asked_with_nothing_to_delete_or_on_a_dry_run() {
    let world = old_jobs(&["a"], "before_delete = ['touch', 'ran']");
    for args in [
        "apply --older-than 1y",
        "apply --dry-run",
        "apply --dry-run --yes",
    ] {
        assert!(
            !Terminal::start(&world, args)
                .answer("", 0)
                .contains("[y/N]")
        );
    }
    assert!(world.path("jobs/a").exists() && !world.path("ran").exists());
}

#[test]
fn piped_input_is_not_a_confirmation() {
    let world = old_jobs(&["a"], "");
    world
        .lapse_with_input("apply", "yes\n")
        .exits(1)
        .says("jobs/a")
        .says("--yes");
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn colour_follows_the_terminal_and_no_color() {
    let world = old_jobs(&["a"], "");
    let colour = regex::bytes::Regex::new(r"(?-u)\x1b\[[0-9;]*m").unwrap();
    let is_coloured = || colour.is_match(Terminal::start(&world, "plan").answer("", 0).as_bytes());
    assert!(is_coloured());
    world.env("NO_COLOR", "1");
    assert!(!is_coloured());
}

#[test]
fn ctrl_c_at_the_prompt_deletes_nothing() {
    let world = old_jobs(&["a"], "");
    let terminal = Terminal::at_prompt(&world);
    terminal.lapse.signal(Signal::INT);
    terminal.answer("", 3);
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn what_changed_during_the_prompt_stays() {
    let stay = [
        "entered", "linked", "marked", "pinned", "replaced", "written",
    ];
    let world = old_jobs(
        &[&stay[..], &["idle", "vanished"]].concat(),
        "keep_if = [{ path = '{job}.pin' }]",
    );
    let terminal = Terminal::at_prompt(&world);
    world.sh(
        "touch pinned.pin jobs/marked/sub/.lapse-keep; rm -r jobs/vanished jobs/replaced
              mv jobs/linked moved; ln -s ../moved jobs/linked",
    );
    world.folder("jobs/replaced", 30);
    world.folder("jobs/unseen", 30);
    world.age("jobs", 30);
    world.write("jobs/written/sub/data", "new");
    let _shell = world.process("cd jobs/entered; echo; exec sleep 600");
    terminal.answer("y\n", 0);
    assert_eq!(
        world.left("jobs"),
        [&stay[..5], &["unseen", "written"]].concat()
    );
    assert!(world.path("moved/sub/data").exists());
}

#[test]
fn a_floor_is_counted_again_after_the_prompt() {
    let world = old_jobs(&["old"], "keep_last = 1");
    world.folder("jobs/newest", 20);
    let terminal = Terminal::at_prompt(&world);
    world.sh("rm -r jobs/newest");
    terminal.answer("y\n", 0);
    assert_eq!(world.left("jobs"), ["old"]);
}

#[test]
fn a_probe_that_breaks_during_the_prompt_leaves_the_run_incomplete() {
    let world = old_jobs(&["a"], "keep_if = [{ command = ['sh', 'probe'] }]");
    world.write("probe", "exit 1");
    let terminal = Terminal::at_prompt(&world);
    world.write("probe", "exit 2");
    terminal.answer("y\n", 3);
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn what_is_unpicked_stays_and_holds_what_it_needs() {
    let world = old_jobs(
        &["a", "b"],
        "[files.data]\npaths = 'jobs/*/sub/data'\nretention = '1d'",
    );
    let mut terminal = Terminal::start(&world, "apply --interactive");
    wait_for("the list", || terminal.screen().contains("b/sub/data"));
    // After the two folders, which are larger, comes the file in `a`.
    terminal.master.write_all(b"jj \r").unwrap();
    wait_for("the prompt", || {
        terminal.screen().trim_end().ends_with("[y/N]")
    });
    terminal.master.write_all(b"y\n").unwrap();
    assert_eq!(terminal.lapse.finish(), Some(0));
    assert_eq!(world.left("jobs"), ["a"]);
    world
        .lapse("apply --interactive")
        .exits(1)
        .says("needs a terminal");
}
