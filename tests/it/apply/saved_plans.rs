//! `plan --out FILE` and `apply FILE`: a saved plan is an upper bound, and nothing more.

use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Plan, Proxy, State, World, skip};

const RULE: &str = "[vars]\nage = '5d'\n[folders.d]\npaths = 'd/{job}'\nretention = '${var.age}'";

/// Two folders that are due, and one that is young.
fn world() -> World {
    let world = World::new();
    for (name, days) in [("d/a", 9), ("d/b", 8), ("d/young", 1)] {
        world.folder(name, days);
    }
    world.policy(RULE);
    world
}

fn save(world: &World, flags: &str) -> Value {
    world.lapse(&format!("plan --out saved {flags}")).exits(0);
    serde_json::from_str(&world.read("saved")).unwrap()
}

fn apply_saved(world: &World) -> Plan {
    world.document("apply saved --yes", 0)
}

#[track_caller]
fn assert_refused(world: &World, flags: &str, cause: &str) {
    world
        .lapse(&format!("apply saved --yes {flags}"))
        .exits(1)
        .says(cause);
    assert_eq!(world.left("d"), ["a", "b", "young"]);
}

/// Writes an edited plan with a checksum that matches, as anyone who has read the format can.
fn reseal(world: &World, mut plan: Value) {
    let mut body = plan["body"].clone();
    body.sort_all_objects();
    plan["checksum"] = Sha256::digest(body.to_string())[..16]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect::<String>()
        .into();
    world.write("saved", plan.to_string());
}

#[test]
fn a_saved_plan_deletes_what_it_showed_and_nothing_that_fell_due_since() {
    let world = world();
    save(&world, "");
    assert_eq!(world.left("d"), ["a", "b", "young"]);
    world.folder("d/later", 30);
    world.age("d/young", 30);
    apply_saved(&world);
    assert_eq!(world.left("d"), ["later", "young"]);
    // What is already gone is no failure.
    apply_saved(&world);
    assert_eq!(world.left("d"), ["later", "young"]);
}

#[test]
fn what_has_changed_since_the_plan_is_skipped() {
    for change in [
        "touch d/a/sub/new",
        "touch -r d/a d/a/.lapse-keep stamp; touch -r stamp d/a",
        "cp -a d/a copy; rm -r d/a; mv copy d/a",
        // The new folder may well get the old one's inode.
        "rm -r d/a; mkdir d/a; touch -d '9 days ago' d/a",
    ] {
        let world = world();
        save(&world, "");
        world.sh(change);
        let applied = apply_saved(&world);
        assert_eq!(world.left("d"), ["a", "young"], "{change}");
        assert_eq!(
            applied
                .resources()
                .iter()
                .filter(|resource| resource["outcome"] == "skipped")
                .count(),
            1,
            "{change}"
        );
    }
}

#[test]
fn what_has_come_into_use_since_the_plan_is_skipped() {
    let world = world();
    save(&world, "");
    let _worker = world.process("cd d/a; echo; exec sleep 600");
    world.lapse("apply saved --yes").exits(0).says("skipped");
    assert_eq!(world.left("d"), ["a", "young"]);
}

#[test]
fn a_saved_plan_takes_only_what_a_ceiling_still_needs() {
    let world = world();
    world.policy("[folders.d]\npaths = 'd/*'\nmax_count = 1");
    save(&world, "");
    world.sh("rm -r d/young");
    apply_saved(&world);
    assert_eq!(world.left("d"), ["b"]);
}

#[test]
fn a_docker_namesake_survives_a_saved_plan() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("base");
    let [_, again] =
        ["same", "again"].map(|name| docker.container(name, &image, State::Created, &[]));
    docker.image("moved");
    world.policy(
        "[containers.c]\nnames = 'TAG-*'\nretention = 'immediate'\n[images.i]\nnames = 'TAG/moved'\nretention = 'immediate'",
    );
    assert_eq!(
        save(&world, "")["body"]["deletions"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    docker.run(&["rm", &again]);
    docker.container("again", &image, State::Created, &[]);
    docker.image("moved");
    apply_saved(&world);
    assert_eq!(docker.left("container"), ["again"]);
    assert!(docker.left("image").contains(&"moved:latest".into()));
}

#[test]
fn a_plan_for_one_engine_address_deletes_nothing_at_another() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.volume("v");
    world.policy("[volumes.v]\nnames = 'TAG-*'\nretention = 'immediate'");
    save(&world, "");

    // The proxy is an engine at another address that has a volume of the same name and creation
    // time.
    let _proxy = Proxy::start(&world, &docker);
    world.lapse("apply saved --yes");
    assert_eq!(docker.left("volume"), ["v"]);

    world.env("DOCKER_HOST", docker.host.as_str());
    apply_saved(&world);
    assert_eq!(docker.left("volume"), [""; 0]);
}

#[test]
fn a_selection_narrows_a_saved_plan_and_never_widens_it() {
    for (planning, applying, left) in [
        ("--where job=a", "", &["b", "young"][..]),
        ("", "--where job=b", &["a", "young"]),
        ("--where job=a", "--only d", &["b", "young"]),
    ] {
        let world = world();
        save(&world, planning);
        world
            .lapse(&format!("apply saved --yes {applying}"))
            .exits(0);
        assert_eq!(world.left("d"), left, "{planning} then {applying}");
    }
}

#[test]
fn a_saved_plan_still_has_to_be_confirmed() {
    let world = world();
    save(&world, "");
    world.lapse("apply saved").exits(1);
    world.lapse("apply saved --dry-run").exits(0);
    assert_eq!(world.left("d"), ["a", "b", "young"]);
}

#[test]
fn a_plan_that_was_made_from_other_inputs_is_refused() {
    let world = world();
    world.lapse("snapshot --out host.json").exits(0);
    for (planning, applying, cause) in [
        ("--at +1d", "", "--at"),
        ("--snapshot host.json", "", "--snapshot"),
        ("--var age=6d", "", "other variables"),
        ("", "--var age=6d", "other variables"),
        ("--older-than 0", "", "--older-than"),
    ] {
        save(&world, planning);
        assert_refused(&world, applying, cause);
    }
    save(&world, "");
    world.policy(&format!("{RULE}\n# A comment is another text, too."));
    assert_refused(&world, "", "another policy text");
}

#[test]
fn the_environment_counts_as_variables_and_its_values_are_not_saved() {
    let world = world();
    world.policy(&format!("{RULE}\nexclude = '${{env.SECRET}}'"));
    world.env("SECRET", "first-secret");
    assert!(!save(&world, "").to_string().contains("first-secret"));
    world.env("SECRET", "second-secret");
    assert_refused(&world, "", "other variables");
}

#[test]
fn a_plan_from_another_host_is_refused() {
    if !Command::new("unshare")
        .args(["--uts", "true"])
        .output()
        .is_ok_and(|output| output.status.success())
    {
        return skip("the right to make a UTS namespace");
    }
    let world = world();
    let lapse = env!("CARGO_BIN_EXE_lapse");
    world.sh(&format!(
        "unshare --uts sh -ec 'hostname elsewhere; \"{lapse}\" plan --out saved'"
    ));
    assert_refused(&world, "", "another host (elsewhere)");
}

#[test]
fn a_file_that_is_not_a_sound_plan_is_refused_with_the_cause() {
    let world = world();
    let text = save(&world, "").to_string();
    world.lapse("snapshot --out host.json").exits(0);
    for (contents, cause) in [
        (text[..text.len() / 2].to_owned(), "truncated"),
        (String::new(), "truncated"),
        (text.replace("/d/b", "/d/young"), "edited"),
        (
            text.replace(r#""format_version":2"#, r#""format_version":3"#),
            "needs a newer lapse",
        ),
        (world.read("host.json"), "did not write it as one"),
        (
            world.plan("", 0).json.to_string(),
            "did not write it as one",
        ),
        ("[1]".into(), "did not write it as one"),
        (world.read("lapse.toml"), "not valid JSON"),
    ] {
        world.write("saved", contents);
        assert_refused(&world, "", cause);
    }
    world.sh("rm saved");
    assert_refused(&world, "", "saved");
}

#[test]
fn a_plan_survives_reformatting() {
    let world = world();
    let pretty = format!("\u{feff}{:#}", save(&world, ""));
    world.write("saved", pretty.replace('\n', "\r\n"));
    apply_saved(&world);
    assert_eq!(world.left("d"), ["young"]);
}

#[test]
fn a_hand_edited_plan_deletes_nothing_that_a_fresh_plan_would_not() {
    let causes = [
        "expired",
        "over-budget",
        "gone",
        "owned",
        "requested",
        "emptied",
        "leftover",
        "purged",
    ];
    for (cause, forced) in causes
        .into_iter()
        .flat_map(|cause| [(cause, false), (cause, true)])
    {
        let world = World::new();
        world.sh("mkdir -p d/due d/floor d/live d/young other/a
             touch -d '9 days ago' d/due d/live other/a; touch -d '8 days ago' d/floor");
        // A policy that takes everything supplies entries with true identities.
        world.policy("[folders.d]\npaths = ['d/*', 'other/*']\nretention = 'immediate'");
        let mut everything = save(&world, "")["body"]["deletions"].take();
        for deletion in everything.as_array_mut().unwrap() {
            (deletion["shown"]["cause"], deletion["shown"]["forced"]) =
                (json!(cause), json!(forced));
        }
        world.policy(&format!(
            "{RULE}\nmax_count = 9\nkeep_last = 2\nkeep_if = [{{ value = '{{job}}', is = ['live'] }}]"
        ));
        let mut plan = save(&world, "");
        plan["body"]["deletions"] = everything;
        reseal(&world, plan);
        apply_saved(&world);
        assert_eq!(
            world.left("d"),
            ["floor", "live", "young"],
            "{cause}, forced: {forced}"
        );
        assert_eq!(world.left("other"), ["a"]);
    }
}

#[test]
fn a_hand_edited_plan_cannot_shorten_the_retention_or_move_the_clock() {
    let world = world();
    let mut plan = save(&world, "--older-than 0");
    plan["body"]["older_than"] = Value::Null;
    plan["body"]["at"] = json!(4_000_000_000_000_000_000_u64);
    reseal(&world, plan);
    apply_saved(&world);
    assert_eq!(world.left("d"), ["young"]);
}
