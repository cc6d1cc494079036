//! A JSON store's writer that takes no lock loses no save.

use std::fs::File;
use std::io::{Seek, Write};

use super::*;
use crate::records::keys;

fn with_new(mut store: Value) -> String {
    store["sessions"]["new"] = json!({ "at": days_ago(0) });
    store.to_string()
}

/// Starts an apply whose first such system call waits for a second and a half. The file `trace` shows when it does.
#[cfg(target_os = "linux")]
fn apply_held_up_at(world: &World, call: &str) -> Running {
    let (trace, inject) = (
        format!("trace={call}"),
        format!("inject={call}:delay_enter=1500000:when=1"),
    );
    let slow = ["strace", "-f", "-o", "trace", "-e", &trace, "-e", &inject];
    let mut command = world.command_under(&slow, ["apply", "--yes"]);
    Running(command.stdout(Stdio::null()).spawn().unwrap())
}

#[test]
fn a_store_that_is_kept_open_for_writing_is_left_with_all_that_it_owns() {
    let world = sessions(&["old"], &format!("{STORE}{OWNS}"));
    let _reader = File::open(world.path("s.json")).unwrap();
    let mut writer = File::options()
        .write(true)
        .open(world.path("s.json"))
        .unwrap();
    world.apply(3).says("open for writing");
    assert_eq!(world.left("work"), ["old"]);
    writer.set_len(0).and_then(|()| writer.rewind()).unwrap();
    writer
        .write_all(with_new(entries(&["old"])).as_bytes())
        .unwrap();
    drop(writer);
    world.apply(0);
    assert_eq!(
        (keys(&world, "s.json"), world.left("work")),
        (vec!["new".into()], vec![])
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_change_of_mode_while_the_new_file_is_written_stands() {
    use std::os::unix::fs::MetadataExt;
    if !has("strace") {
        return;
    }
    let world = sessions(&["old"], STORE);
    world.sh("chmod 644 s.json");
    let mut apply = apply_held_up_at(&world, "utimensat");
    wait_for("the new file", || {
        std::fs::read_to_string(world.path("trace")).is_ok_and(|it| it.contains("utimensat"))
    });
    world.sh("chmod 600 s.json");
    assert_eq!((apply.finish(), keys(&world, "s.json")), (Some(0), vec![]));
    assert_eq!(
        world.path("s.json").metadata().unwrap().mode() & 0o777,
        0o600
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_save_between_the_last_comparison_and_the_replacement_stands() {
    if !has("strace") {
        return;
    }
    for by_rename in [true, false] {
        let world = sessions(&["old"], STORE);
        let mut apply = apply_held_up_at(&world, "renameat2");
        wait_for("the replacement", || {
            std::fs::read_to_string(world.path("trace"))
                .is_ok_and(|it| it.contains("RENAME_EXCHANGE"))
        });
        world.write(
            if by_rename { "draft" } else { "s.json" },
            with_new(entries(&["old"])),
        );
        if by_rename {
            std::fs::rename(world.path("draft"), world.path("s.json")).unwrap();
        }
        apply.finish();
        assert!(keys(&world, "s.json").contains(&"new".into()));
        world.apply(0);
        assert_eq!(keys(&world, "s.json"), ["new"]);
        assert_eq!(world.left("."), ["lapse.toml", "s.json", "trace", "work"]);
    }
}
