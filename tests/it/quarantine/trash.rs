//! The move to the trash, what the trash holds, and the purge.

use super::*;

#[test]
fn what_is_due_moves_to_the_trash_in_the_fixed_folder() {
    let world = quarantining("folders", "d/*/build", "");
    world.folder("d/app/build", 9);
    world.lapse("plan").exits(0).says("to the trash");
    let applied = world.document("apply --yes", 0);
    assert_eq!(applied.get("d/app/build")["outcome"], "quarantined");
    assert_eq!(applied.json["summary"]["bytes"], 0);
    assert_eq!((world.left("d/app").len(), trashed(&world)), (0, 1));
    assert_eq!(
        world.lapse("history --format json").exits(0).json()[0]["outcome"],
        "quarantined"
    );
}

#[test]
fn the_trash_is_purged_once_the_quarantine_is_over() {
    let world = quarantining("folders", "d/*", "");
    world.folder("d/a", 900);
    sweep(&world);
    assert_eq!(world.plan("--at +6d", 0).deletions(), [""; 0]);
    assert_eq!(world.plan("--at +8d", 0).resources()[0]["reason"], "purged");
    end_quarantine(&world);
    assert_eq!(
        world.document("apply --yes", 0).resources()[0]["outcome"],
        "deleted"
    );
    assert_eq!(world.sh("find d -name data"), "");
    world
        .lapse("restore d/a")
        .exits(1)
        .says("no quarantined path");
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
fn a_failed_move_is_a_failure_and_never_a_deletion() {
    for obstacle in ["chmod a-w d", "mkdir -m 500 d/.lapse-trash"] {
        let world = quarantining("files", "d/*/a", "");
        world.file("d/sub/a", 9);
        world.sh(obstacle);
        world.as_ordinary_user();
        assert_eq!(
            world.document("apply --yes", 3).get("d/sub/a")["outcome"],
            "failed",
            "{obstacle}"
        );
        assert_eq!(world.read("d/sub/a"), "x");
    }
}

#[test]
fn nothing_moves_through_a_trash_that_is_a_link() {
    let world = quarantining("files", "d/*", "");
    world.file("d/a", 9);
    world.sh("mkdir elsewhere; ln -s ../elsewhere d/.lapse-trash");
    world.apply(3);
    assert_eq!(
        (world.read("d/a"), world.left("elsewhere").len()),
        ("x".into(), 0)
    );
}

#[test]
fn no_rule_matches_the_trash() {
    let world = quarantining("folders", "d/*", "");
    world.folder("d/a", 9);
    sweep(&world);
    for (kind, pattern) in [
        ("files", "d/**"),
        ("folders", "d/*"),
        ("folders", "**/sub"),
        ("files", "d/.lapse-trash/**"),
    ] {
        world.policy(&format!(
            "[{kind}.greedy]\npaths = '{pattern}'\nhidden = true\nretention = 'immediate'"
        ));
        world.lapse("apply --yes");
        assert_eq!(
            world.sh("find d -name data -exec cat {} +"),
            "x",
            "{kind} {pattern}"
        );
    }
}

#[test]
fn a_path_in_quarantine_holds_the_folders_above_it() {
    let world = quarantining(
        "files",
        "top/d/*",
        "[folders.top]\npaths = 'top/*'\nretention = 'immediate'",
    );
    world.file("top/d/a", 9);
    world.lapse("apply --yes --only files.d").exits(0);
    world.apply(0);
    world.lapse("restore top/d/a").exits(0);
}

#[test]
fn a_path_on_its_way_to_the_trash_holds_the_folders_above_the_trash() {
    let world = quarantining(
        "files",
        "top/d/*",
        "[folders.top]\npaths = 'top/*'\nretention = '5d'",
    );
    world.write("top/d/a", "precious");
    world.age("top", 9);
    assert_eq!(
        world.document("apply --yes", 0).get("top/d/a")["outcome"],
        "quarantined"
    );
    world.lapse("restore top/d/a").exits(0);
    assert_eq!(world.read("top/d/a"), "precious");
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

fn with_two_in_the_trash() -> World {
    let world = World::new();
    for (name, days) in [("alpha", 30), ("beta", 30), ("young", 1)] {
        world.folder(&format!("jobs/{name}"), days);
    }
    world.policy("[folders.jobs]\npaths = 'jobs/*'\nretention = '14d'\nquarantine = '7d'");
    world.apply(0);
    world
}

#[test]
fn the_trash_has_a_line_of_its_own_and_is_never_called_younger_or_gone() {
    let world = with_two_in_the_trash();
    world
        .lapse("plan")
        .says("2 in the trash, to be purged in 6d")
        .says("1 younger, 2 in the trash");
    world.lapse("status").says("trash of folders.jobs");
    world.lapse("why alpha").says("keep, in the trash");
    world
        .lapse("destroy jobs jobs/alpha --yes")
        .says("is in the trash");
    let listed = world.lapse("trash list --format json").json();
    assert_eq!(listed[1]["name"], world.path("jobs/beta").to_str().unwrap());
}

#[test]
fn emptying_the_trash_is_confirmed_and_deletes_nothing_else() {
    let world = with_two_in_the_trash();
    world.folder("jobs/due", 30);
    world.lapse("trash empty").exits(1);
    world
        .lapse("trash empty gamma --yes")
        .exits(1)
        .says("trash list");
    assert_eq!(
        world
            .document("trash empty alpha --yes", 0)
            .deletions()
            .len(),
        1
    );
    assert!(world.left("jobs/.lapse-trash")[0].starts_with("beta"));
    world.policy("[folders.jobs]\npaths = 'jobs/*'\nretention = 'off'");
    world.lapse("trash empty --yes").exits(0);
    assert_eq!(
        (
            world.left("jobs/.lapse-trash").len(),
            world.left("jobs").len()
        ),
        (0, 3)
    );
}

#[test]
fn what_root_quarantines_for_a_user_that_user_can_restore() {
    let world = World::new();
    world.folder("jobs/old", 30);
    world.policy("[folders.jobs]\npaths = 'jobs/*'\nretention = '14d'\nquarantine = '7d'");
    world.as_ordinary_user();
    world.sh(&format!(
        "LAPSE_STATE=$PWD/roots {} apply --yes",
        env!("CARGO_BIN_EXE_lapse")
    ));
    world.lapse("restore jobs/old").exits(0);
}

#[test]
fn a_purge_is_found_by_the_name_that_the_path_had_and_namesakes_are_restored_apart() {
    let world = World::new();
    for project in ["a", "b", "c"] {
        world.folder(&format!("code/{project}/deps"), 90);
    }
    world.sh("mkdir rescued");
    world.policy("[folders.deps]\npaths = 'code/*/deps'\nretention = '1d'\nquarantine = '7d'");
    let applied = world.document("apply --yes", 0);
    world.lapse("trash empty code/a/deps --yes").exits(0);
    world
        .lapse("why code/a/deps")
        .says("lapse deleted")
        .says("the reason purged");
    assert_eq!(
        world
            .lapse("history code/a/deps --format json")
            .exits(0)
            .json()[1]["reason"],
        "purged"
    );
    world
        .lapse(&format!(
            "restore --run {} --to rescued",
            applied.json["run"].as_str().unwrap()
        ))
        .exits(0);
    assert_eq!(world.left("rescued"), ["b", "c"]);
    world.lapse("why code/b/deps").says("restored or moved");
}
