//! Locks, sockets, watches and scripts.

use super::{GOES, IN_USE, python};
use crate::harness::{Output, Running, World, has, is_root, skip};
use crate::paths::{old_files, old_jobs};

const EVERY_FILE: &str = "[files.r]\npaths = 'd/**'\nretention = '7d'\nprune_empty = true";

pub fn watching(world: &World, folder: &str) -> Option<Running> {
    python(
        world,
        &format!(
            "c = ctypes.CDLL(None); assert c.inotify_add_watch(c.inotify_init(), b'{folder}', 8) > 0"
        ),
    )
}

#[test]
#[cfg_attr(feature = "portable", ignore = "Linux's lsof misses an inherited lock")]
fn a_lock_on_a_folder_below_the_fixed_one_keeps_all_below_it() {
    let world = old_files(&["d/locked/sub/a", "d/open/b", "d/c"], EVERY_FILE);
    // The program that took each lock has exited, and the shell has it.
    let _shell = world.process(
        "exec 7<d 8<d/open 9<d/locked; flock -s 7; flock -s 9; cd /; echo; exec sleep 600",
    );
    assert_eq!(world.plan("", 0).deletions(), ["d/c", "d/open/b"]);
    world
        .lapse("why d/locked/sub/a")
        .exits(0)
        .says("d/locked locked");
}

#[test]
#[cfg_attr(feature = "portable", ignore = "it needs /proc/locks")]
fn an_ordinary_user_sees_the_locks_of_roots_processes() {
    let world = old_files(&["d/locked/a", "d/b"], EVERY_FILE);
    let Some(_holder) = python(&world, "fcntl.flock(os.open('d/locked', 0), fcntl.LOCK_EX)") else {
        return;
    };
    world.as_ordinary_user();
    assert_eq!(world.plan("", 0).deletions(), ["d/b"]);
}

#[test]
#[cfg_attr(feature = "portable", ignore = "lsof knows a socket only by name")]
fn a_socket_is_known_by_its_inode_in_any_network_namespace() {
    let listen =
        "s = socket.socket(socket.AF_UNIX); s.bind(os.getcwd() + '/jobs/first/s'); s.listen()";
    let apart = format!("assert ctypes.CDLL(None).unshare(0x40000000) == 0; {listen}");
    for code in [listen, &apart]
        .into_iter()
        .take(if is_root() { 2 } else { 1 })
    {
        let world = old_jobs(&["first"], "");
        let Some(_server) = python(&world, code) else {
            return;
        };
        world.sh("mv jobs/first jobs/renamed; mkdir jobs/first; touch jobs/first/s");
        world.age("jobs", 30);
        world
            .plan("", 0)
            .says("jobs/renamed", IN_USE)
            .says("jobs/first", GOES);
    }
}

#[test]
#[cfg_attr(feature = "portable", ignore = "it needs inotify")]
fn a_watch_keeps_only_an_empty_folder() {
    if !has("python3") {
        return;
    }
    let world = old_jobs(&["indexed"], "");
    world.sh("mkdir jobs/inbox jobs/empty jobs/indexed/empty");
    world.age("jobs", 30);
    let _watchers =
        ["jobs/inbox", "jobs/indexed", "jobs/indexed/empty"].map(|folder| watching(&world, folder));
    world.apply(0).says("watches it");
    assert_eq!(world.left("jobs"), ["inbox"]);
}

#[test]
#[cfg_attr(feature = "portable", ignore = "it needs inotify")]
fn a_watched_folder_loses_its_files_but_is_not_pruned() {
    let world = old_files(&["d/spool/in/a", "d/idle/b"], EVERY_FILE);
    let Some(_watcher) = watching(&world, "d/spool/in") else {
        return;
    };
    world.apply(0);
    assert_eq!(world.sh("find d -mindepth 1"), "d/spool\nd/spool/in");
}

#[test]
fn a_script_holds_itself_and_the_folders_beside_it_and_no_argument_does() {
    if !has("python3") {
        return;
    }
    let policy = "[folders.r]\npaths = 'src/*/deps'\nretention = '7d'\n[files.r]\npaths = 'src/*/*'\nretention = '7d'";
    let world = old_files(
        &[
            "src/app/deps/x",
            "src/app/notes",
            "src/named/deps/x",
            "src/named/input",
        ],
        policy,
    );
    world.write(
        "src/app/main.py",
        "import time\nprint(flush=True)\ntime.sleep(600)",
    );
    world.age("src", 30);
    world.sh("ln -s src/app/main.py tool");
    let _server = world.process("w=$PWD; cd /; exec python3 -W ignore $w/tool $w/src/named/input");
    assert_eq!(
        world.plan("", 0).deletions(),
        ["src/app/notes", "src/named/deps", "src/named/input"]
    );
    world
        .lapse("why src/app/deps")
        .exits(0)
        .says("runs a script in");
}

#[test]
#[cfg_attr(
    feature = "portable",
    ignore = "ps does not say where a process started"
)]
fn a_script_is_found_past_unknown_options_and_a_change_of_folder_and_holds_the_packages_above_it() {
    let policy = "[folders.r]\npaths = 'src/*/node_modules'\nretention = '7d'";
    let world = old_files(
        &["src/app/node_modules/x", "src/idle/node_modules/x"],
        policy,
    );
    world.write("src/app/dist/s.js", "cd /; echo; sleep 600; true");
    // A shell stands in for Node, and takes `--init-file` with a value too.
    world.sh("cp \"$(command -v bash)\" node");
    let _server = world.process("cd src/app; exec ../../node --init-file none dist/s.js");
    assert_eq!(world.plan("", 0).deletions(), ["src/idle/node_modules"]);
}

#[test]
fn a_script_that_is_read_from_a_descriptor_is_not_taken_for_one_of_lapses() {
    let world = old_jobs(&["a"], "");
    let _shell = world.process("cd /; echo 'echo; sleep 600; true' | sh /dev/stdin");
    let mut plan = world.command_under(
        &["sh", "-c", "exec \"$@\" < jobs/a/sub/data", "-"],
        ["plan"],
    );
    // lapse's input holds the folder, and the shell does not.
    let plan = Output::of(plan.args(["--format", "json"])).exits(0).json();
    let holders = plan["resources"][0]["held_by"].as_array().unwrap();
    assert!(
        matches!(&holders[..], [only] if only.as_str().unwrap().contains("lapse")),
        "{holders:?}"
    );
}

#[test]
fn under_hidepid_what_others_may_write_to_is_unknown() {
    if !is_root() {
        return skip("root");
    }
    let world = old_jobs(&["a"], "");
    world.as_ordinary_user();
    world.sh("chmod o+w jobs/a/sub");
    let script = "mount -t proc -o hidepid=2 proc /proc; exec setpriv --reuid 65534 --regid 65534 --clear-groups ../lapse plan";
    let mut command = std::process::Command::new("unshare");
    command
        .args(["--mount", "sh", "-ec", script])
        .current_dir(&world.root);
    command
        .env("LAPSE_STATE", world.top.join("state"))
        .env("DOCKER_HOST", "unix:///nonexistent");
    // In a container, the warning about the pid namespace would come first.
    world.policy(&format!("guard.local_pids = true\n{}", crate::paths::JOBS));
    Output::of(&mut command).exits(3).says("hidden-processes");
}

#[test]
#[cfg_attr(feature = "portable", ignore = "it needs inotify and namespaces")]
fn a_snapshot_has_the_uses_in_the_policys_folders_and_no_others() {
    let world = old_jobs(&["mounted", "idle"], "");
    world.sh("mkdir jobs/inbox view secret-source");
    world.age("jobs", 30);
    let Some(_watcher) = watching(&world, "jobs/inbox") else {
        return;
    };
    let Some(_service) = super::in_namespace(
        &world,
        "mount --bind jobs/mounted view; mount --bind secret-source /mnt",
    ) else {
        return;
    };
    world.lapse("snapshot --out host.json").exits(0);
    assert!(!world.read("host.json").contains("secret-source"));
    assert_eq!(
        world.plan("--snapshot host.json", 0).deletions(),
        ["jobs/idle"]
    );
}
