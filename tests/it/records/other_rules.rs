//! A record that stays keeps its things from every other rule, even when lapse cannot follow it.

use crate::harness::{MAKE_READINGS_STALE, World, days_ago};

const FOLDERS: &str = "[folders.w]\npaths = 'work/*'\nretention = '7d'\n";

/// An old `work/a`, and rules for that and for the stores that `files` matches.
fn world(files: &str, within: &str) -> World {
    let world = World::new();
    world.folder("work/a", 30);
    world.policy(&format!(
        "[records.s]\nfiles = '{files}'\nselect = 's.{{k}}'\nsince = '{{field.at}}'\nretention = '7d'\n\
         owns = [{{ folder = '{{field.dir}}', within = '{within}' }}]\n{FOLDERS}"
    ));
    world
}

fn young_owner_of(folder: &str) -> String {
    format!(
        r#"{{"s": {{"one": {{"at": "{}", "dir": "{folder}"}}}}}}"#,
        days_ago(0)
    )
}

#[test]
fn a_path_that_is_named_through_a_link_or_two_dots_stays() {
    for name in ["ROOT/alias/a", "b/../a"] {
        let world = world("s.json", "work");
        world.sh("ln -s work alias; mkdir work/b");
        world.write(
            "s.json",
            young_owner_of(&name.replace("ROOT", world.root.to_str().unwrap())),
        );
        world.apply(3).says("it owns");
        assert_eq!(world.left("work"), ["a", "b"]);
    }
}

#[test]
fn a_folder_of_stores_that_cannot_be_searched_may_own_anything() {
    let world = world("reg/*/s.json", "work");
    world.write("reg/u/s.json", young_owner_of("a"));
    world.as_ordinary_user();
    world.sh("chmod 0 reg/u");
    world.apply(3).says("a record may own it");
    assert_eq!(world.left("work"), ["a"]);
}

#[test]
fn a_torn_store_may_own_anything_if_its_folder_starts_with_a_placeholder() {
    let world = world("s.json", "/{field.top}/work");
    world.write("s.json", "{\"s\": ");
    let elsewhere = world.folder("../elsewhere/a", 30);
    world.write(
        "lapse.toml",
        world.read("lapse.toml").replace("work/*", "../elsewhere/*"),
    );
    world.apply(3);
    assert!(elsewhere.exists());
}

#[test]
fn a_store_that_appears_during_an_apply_keeps_what_it_owns() {
    let world = world("reg/*.json", "work");
    world.write("reg/old.json", r#"{"s": {}}"#);
    world.write("new.json", young_owner_of("a"));
    let hook = format!("before_delete = ['sh', '-c', 'mv new.json reg; {MAKE_READINGS_STALE}']");
    world.write("lapse.toml", world.read("lapse.toml") + &hook);
    world.lapse("apply --yes").says("1 skipped");
    assert_eq!(world.left("work"), ["a"]);
}

#[test]
fn entries_that_one_command_would_delete_go_only_together() {
    let world = World::new();
    let entry = |id: &str, days| format!("{{\"id\": \"{id}\", \"at\": \"{}\"}}\n", days_ago(days));
    world.write(
        "all",
        [entry("a", 30), entry("a", 0), entry("b", 30)].concat(),
    );
    world.policy(
        "[records.r]\nlist = ['cat', 'all']\nid = '{field.id}'\ndelete = ['sed', '-i', '/\"{id}\"/d', 'all']\n\
         since = '{field.at}'\nretention = '7d'",
    );
    world.apply(0).says("1 deleted");
    assert_eq!(world.read("all").matches("\"a\"").count(), 2);
}
