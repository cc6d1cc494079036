//! `restore` of paths.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_restored_path_is_whole_and_its_age_starts_anew() {
    for (kind, since, data) in [
        ("folders", "modified", "/sub/data"),
        ("files", "modified", ""),
        ("files", "{date}", ""),
    ] {
        let world = quarantining(kind, "d/{date}", &format!("since = '{since}'"));
        world.write(format!("d/20200101{data}"), "precious");
        world.age("d", 9);
        sweep(&world);
        world.lapse("restore d/20200101").exits(0);
        assert_eq!(world.read(format!("d/20200101{data}")), "precious");
        world.plan("--at +4d", 0).says("d/20200101", "keep young");
        world
            .plan("--at +6d", 0)
            .says("d/20200101", "delete expired");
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
    assert_eq!(
        world.sh("cat d/a.txt d/x/y/a.txt d/z/a.txt"),
        "d/a.txtd/x/y/a.txtd/z/a.txt"
    );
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
    world
        .lapse("restore d/a")
        .exits(1)
        .says("something else is there");
    world.lapse(&format!("restore --run {run}")).exits(3);
    assert_eq!(
        (world.left("d/a").len(), world.read("d/b/sub/data")),
        (0, "x".into())
    );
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
fn read_only_folders_can_be_quarantined_restored_and_purged() {
    let world = quarantining("folders", "d/*", "");
    world.folder("d/a", 9);
    world.folder("d/b", 9);
    world.sh("chmod -R a-w d/a d/b");
    world.as_ordinary_user();
    sweep(&world);
    world.lapse("restore d/a").exits(0);
    assert_eq!(
        world.path("d/a").metadata().unwrap().permissions().mode() & 0o222,
        0
    );
    end_quarantine(&world);
    sweep(&world);
    assert_eq!(world.sh("find d -name data"), "d/a/sub/data");
}

#[test]
fn any_name_survives_the_trash() {
    let world = quarantining("files", "d/*", "hidden = true");
    let names = r#"cd d; for name in "$(printf 'a\nb\377')" .dot -dash "$(printf %0255d 0)"; do"#;
    world.sh(&format!(
        r#"mkdir d; {names} touch -d '9 days ago' -- "$name"; done"#
    ));
    let before = world.left("d");
    let run = sweep(&world);
    assert_eq!(trashed(&world), 4);
    world.lapse(&format!("restore --run {run}")).exits(0);
    assert_eq!(
        world
            .left("d")
            .into_iter()
            .filter(|name| name != TRASH)
            .collect::<Vec<_>>(),
        before
    );
    world.sh(&format!(r#"{names} test -e "./$name"; done"#));
}

#[test]
fn max_count_takes_a_restored_path_once_as_many_are_newer() {
    let world = World::new();
    for (name, days) in [("d/a", 30), ("d/b", 20), ("d/c", 10)] {
        world.file(name, days);
    }
    world.policy("[files.d]\npaths = 'd/*'\nsince = 'modified'\nmax_count = 2\nquarantine = '7d'");
    assert_eq!(world.document("apply --yes", 0).deletions(), ["d/a"]);
    world.lapse("restore d/a").exits(0);

    world.file("d/d", -1);
    assert_eq!(world.plan("--at +5d", 0).deletions(), ["d/b"]);
    world.file("d/e", -2);
    assert_eq!(world.plan("--at +5d", 0).deletions(), ["d/a", "d/b", "d/c"]);
}

#[test]
fn restoring_old_dumps_pushes_out_no_newer_one() {
    for since in ["since = '{day}'", "since = 'modified'"] {
        for terms in [
            "retention = '1d'\nkeep_last = 2",
            "retention = '1d'\nkeep_daily = 2",
            "max_count = 2",
        ] {
            let world = World::new();
            let dumps = [90, 80, 20, 10].map(|days| {
                let name = format!("db-{}.sql", &crate::harness::days_ago(days)[..10]);
                world.file(&format!("d/{name}"), days);
                format!("d/{name}")
            });
            world.policy(&format!(
                "[files.d]\npaths = 'd/db-{{day}}.sql'\n{since}\n{terms}\nquarantine = '7d'"
            ));
            assert_eq!(world.document("apply --yes", 0).deletions(), dumps[..2]);
            world.lapse("restore --last").exits(0);
            assert_eq!(
                world.plan("--at +1h", 0).deletions(),
                [""; 0],
                "{since} {terms}"
            );
            let later = world.plan("--at +30d", 0).deletions();
            assert!(
                !later.iter().any(|it| dumps[2..].contains(it)),
                "{since} {terms}"
            );
        }
    }
}
