//! `quarantine`: the move to the trash, the purge, and `restore`.

use std::os::unix::fs::PermissionsExt;

use crate::harness::World;

const TRASH: &str = ".lapse-trash";

/// A world with a rule of this kind and pattern, which quarantines for a week what is five days old.
fn quarantining(kind: &str, pattern: &str, more: &str) -> World {
    let world = World::new();
    world.policy(&format!("[{kind}.d]\npaths = '{pattern}'\nretention = '5d'\nquarantine = '7d'\n{more}"));
    world
}

/// The id of the run.
fn sweep(world: &World) -> String {
    world.document("apply --yes", 0).json["run"].as_str().unwrap().into()
}

fn trashed(world: &World) -> usize {
    world.left(&format!("d/{TRASH}")).len()
}

/// Makes the quarantine so short that it is over for whatever is in the trash.
fn end_quarantine(world: &World) {
    world.write("lapse.toml", world.read("lapse.toml").replace("'7d'", "'1ms'"));
}

#[test]
fn what_is_due_moves_to_the_trash_in_the_fixed_folder() {
    let world = quarantining("folders", "d/*/build", "");
    world.folder("d/app/build", 9);
    world.lapse("plan").exits(0).says("to the trash");
    let applied = world.document("apply --yes", 0);
    assert_eq!(applied.get("d/app/build")["outcome"], "quarantined");
    assert_eq!(applied.json["summary"]["bytes"], 0);
    assert_eq!((world.left("d/app").len(), trashed(&world)), (0, 1));
    assert_eq!(world.lapse("history --format json").exits(0).json()[0]["outcome"], "quarantined");
}

#[test]
fn the_trash_is_purged_once_the_quarantine_is_over() {
    let world = quarantining("folders", "d/*", "");
    world.folder("d/a", 900);
    sweep(&world);
    assert_eq!(world.plan("--at +6d", 0).deletions(), [""; 0]);
    assert_eq!(world.plan("--at +8d", 0).resources()[0]["reason"], "purged");
    end_quarantine(&world);
    assert_eq!(world.document("apply --yes", 0).resources()[0]["outcome"], "deleted");
    assert_eq!(world.sh("find d -name data"), "");
    world.lapse("restore d/a").exits(1).says("no quarantined path");
}

#[test]
fn older_than_does_not_shorten_a_quarantine() {
    let world = quarantining("files", "d/*", "");
    world.file("d/a", 9);
    sweep(&world);
    world.lapse("apply --yes --older-than 0").exits(0);
    assert_eq!(trashed(&world), 1);
}

#[test]
fn a_restored_path_is_whole_and_its_age_starts_anew() {
    for (kind, since, data) in
        [("folders", "modified", "/sub/data"), ("files", "modified", ""), ("files", "{date}", "")]
    {
        let world = quarantining(kind, "d/{date}", &format!("since = '{since}'"));
        world.write(format!("d/20200101{data}"), "precious");
        world.age("d", 9);
        sweep(&world);
        world.lapse("restore d/20200101").exits(0);
        assert_eq!(world.read(format!("d/20200101{data}")), "precious");
        world.plan("--at +4d", 0).says("d/20200101", "keep young");
        world.plan("--at +6d", 0).says("d/20200101", "delete expired");
    }
}

#[test]
fn restoring_a_run_brings_back_all_of_it_and_nothing_else() {
    let world = quarantining("files", "d/**/*.txt", "prune_empty = true");
    world.file("d/earlier.txt", 9);
    sweep(&world);
    for name in ["d/a.txt", "d/x/y/a.txt", "d/z/a.txt"] {
        world.write(name, name);
    }
    world.sh("find d/a.txt d/x d/z -exec touch -d '9 days ago' {} +");
    let run = sweep(&world);
    assert_eq!(world.left("d"), [TRASH]);
    world.lapse(&format!("restore --run {run}")).exits(0);
    assert_eq!(world.sh("cat d/a.txt d/x/y/a.txt d/z/a.txt"), "d/a.txtd/x/y/a.txtd/z/a.txt");
    assert!(!world.path("d/earlier.txt").exists());
    world.lapse("restore --run no-such-run").exits(1);
}

#[test]
fn restore_never_overwrites() {
    let world = quarantining("folders", "d/*", "");
    world.folder("d/a", 9);
    world.folder("d/b", 9);
    let run = sweep(&world);
    // An empty folder is what a plain rename would replace.
    world.sh("mkdir d/a");
    world.lapse("restore d/a").exits(1).says("something else is there");
    world.lapse(&format!("restore --run {run}")).exits(3);
    assert_eq!((world.left("d/a").len(), world.read("d/b/sub/data")), (0, "x".into()));
    world.sh("rmdir d/a");
    world.lapse("restore d/a").exits(0);
    assert_eq!(world.read("d/a/sub/data"), "x");
}

#[test]
fn of_two_copies_of_a_path_the_latest_comes_back_unless_a_run_is_named() {
    let world = quarantining("files", "d/*", "");
    let [first, _] = ["first", "second"].map(|text| {
        world.age(world.write("d/a", text), 9);
        sweep(&world)
    });
    world.lapse("restore d/a").exits(0);
    assert_eq!(world.sh("cat d/a; rm d/a"), "second");
    world.lapse(&format!("restore --run {first}")).exits(0);
    assert_eq!(world.read("d/a"), "first");
}

#[test]
fn restore_follows_no_link_that_has_replaced_a_parent() {
    let world = quarantining("files", "d/*/a", "");
    world.file("d/sub/a", 9);
    sweep(&world);
    world.sh("rmdir d/sub; mkdir elsewhere; ln -s ../elsewhere d/sub");
    world.lapse("restore d/sub/a").exits(1);
    assert_eq!((world.left("elsewhere").len(), trashed(&world)), (0, 1));
}

#[test]
fn restore_needs_no_state() {
    let world = quarantining("files", "d/*", "");
    world.file("d/a", 9);
    sweep(&world);
    std::fs::remove_dir_all(world.top.join("state")).unwrap();
    world.lapse("restore d/a").exits(0);
    world.plan("", 0).says("d/a", "keep young");
}

#[test]
fn a_failed_move_is_a_failure_and_never_a_deletion() {
    for obstacle in ["chmod a-w d", "mkdir -m 500 d/.lapse-trash"] {
        let world = quarantining("files", "d/*/a", "");
        world.file("d/sub/a", 9);
        world.sh(obstacle);
        world.as_ordinary_user();
        assert_eq!(world.document("apply --yes", 3).get("d/sub/a")["outcome"], "failed", "{obstacle}");
        assert_eq!(world.read("d/sub/a"), "x");
    }
}

#[test]
fn nothing_moves_through_a_trash_that_is_a_link() {
    let world = quarantining("files", "d/*", "");
    world.file("d/a", 9);
    world.sh("mkdir elsewhere; ln -s ../elsewhere d/.lapse-trash");
    world.apply(3);
    assert_eq!((world.read("d/a"), world.left("elsewhere").len()), ("x".into(), 0));
}

#[test]
fn no_rule_matches_the_trash() {
    let world = quarantining("folders", "d/*", "");
    world.folder("d/a", 9);
    sweep(&world);
    for (kind, pattern) in
        [("files", "d/**"), ("folders", "d/*"), ("folders", "**/sub"), ("files", "d/.lapse-trash/**")]
    {
        world.policy(&format!("[{kind}.greedy]\npaths = '{pattern}'\nhidden = true\nretention = 'immediate'"));
        world.lapse("apply --yes");
        assert_eq!(world.sh("find d -name data -exec cat {} +"), "x", "{kind} {pattern}");
    }
}

#[test]
fn a_path_in_quarantine_holds_the_folders_above_it() {
    let world = quarantining("files", "top/d/*", "[folders.top]\npaths = 'top/*'\nretention = 'immediate'");
    world.file("top/d/a", 9);
    world.lapse("apply --yes --only files.d").exits(0);
    world.apply(0);
    world.lapse("restore top/d/a").exits(0);
}

#[test]
fn a_path_on_its_way_to_the_trash_holds_the_folders_above_the_trash() {
    let world = quarantining("files", "top/d/*", "[folders.top]\npaths = 'top/*'\nretention = '5d'");
    world.write("top/d/a", "precious");
    world.age("top", 9);
    assert_eq!(world.document("apply --yes", 0).get("top/d/a")["outcome"], "quarantined");
    world.lapse("restore top/d/a").exits(0);
    assert_eq!(world.read("top/d/a"), "precious");
}

#[test]
fn read_only_folders_can_be_quarantined_restored_and_purged() {
    let world = quarantining("folders", "d/*", "");
    world.folder("d/a", 9);
    world.folder("d/b", 9);
    world.sh("chmod -R a-w d/a d/b");
    world.as_ordinary_user();
    sweep(&world);
    world.lapse("restore d/a").exits(0);
    assert_eq!(world.path("d/a").metadata().unwrap().permissions().mode() & 0o222, 0);
    end_quarantine(&world);
    sweep(&world);
    assert_eq!(world.sh("find d -name data"), "d/a/sub/data");
}

#[test]
fn any_name_survives_the_trash() {
    let world = quarantining("files", "d/*", "hidden = true");
    let names = r#"cd d; for name in "$(printf 'a\nb\377')" .dot -dash "$(printf %0255d 0)"; do"#;
    world.sh(&format!(r#"mkdir d; {names} touch -d '9 days ago' -- "$name"; done"#));
    let before = world.left("d");
    let run = sweep(&world);
    assert_eq!(trashed(&world), 4);
    world.lapse(&format!("restore --run {run}")).exits(0);
    assert_eq!(world.left("d").into_iter().filter(|name| name != TRASH).collect::<Vec<_>>(), before);
    world.sh(&format!(r#"{names} test -e "./$name"; done"#));
}

#[test]
fn a_path_whose_label_is_damaged_is_unknown_and_never_purged() {
    let world = quarantining("folders", "d/*", "");
    world.folder("d/a", 9);
    sweep(&world);
    world.sh("truncate -s 10 d/.lapse-trash/*/label.json");
    end_quarantine(&world);
    world.apply(3).says("label.json");
    assert_eq!(world.sh("find d -name data -exec cat {} +"), "x");
}

#[test]
fn quarantine_is_an_error_where_it_cannot_work() {
    quarantining("files", "d/*", "min_free = '10%'").lapse("validate").exits(1).says("min_free");
    let world = World::new();
    world.policy("[volumes.v]\nnames = 'TAG-*'\nretention = '1d'\nquarantine = '7d'");
    world.lapse("validate").exits(1).says("quarantine");
}
