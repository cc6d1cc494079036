//! What a record owns goes with it or not at all.

use super::*;

#[test]
fn a_record_goes_after_its_paths_and_what_no_record_owns_stays() {
    let world = sessions(&[("old", 40), ("new", 1), ("missing", 40)], "");
    world.sh("rm -r data/missing; mkdir logs; touch logs/old.log logs/stray.log");
    world.folder("data/stray", 400);
    policy(
        &world,
        &[FOLDER, r#"{ file = "{id}.log", within = "logs" }"#],
        "",
    );
    let plan = world.document("apply --yes", 0);
    plan.says("old", "delete expired")
        .says("data/old", "delete owned")
        .says("new", "keep young");
    steps_rise(&plan, &["data/old", "old"]);
    steps_rise(&plan, &["logs/old.log", "old"]);
    assert_eq!(keys(&world, STORE), ["new"]);
    assert_eq!(
        [world.left("data"), world.left("logs")].concat(),
        ["new", "stray", "stray.log"]
    );
}

#[test]
fn one_held_thing_keeps_the_whole_bundle() {
    let world = sessions(&[("marked", 40), ("open", 40)], "");
    world.sh("mkdir logs; touch logs/marked logs/open data/marked/.lapse-keep");
    let _reader = world.process("exec 3< logs/open; echo; exec sleep 600");
    policy(
        &world,
        &[FOLDER, r#"{ file = "{id}", within = "logs" }"#],
        "",
    );
    assert!(world.document("apply --yes", 0).deletions().is_empty());
    assert_left(&world, &["marked", "open"]);
    assert_eq!(world.left("logs"), ["marked", "open"]);
}

#[test]
fn docker_objects_go_with_their_record_unless_one_runs_or_is_in_use() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let mut entries = json!({});
    for (name, state) in [
        ("done", State::Created),
        ("live", State::Running),
        ("shared", State::Created),
    ] {
        let (image, volume) = (docker.image(name), format!("{}:/v", docker.volume(name)));
        let network = if name == "done" {
            docker.network(name)
        } else {
            "none".into()
        };
        docker.container(name, &image, state, &["-v", &volume, "--network", &network]);
        entries[name] = json!({ "at": days_ago(40) });
    }
    docker.container(
        "stranger",
        &format!("{}/shared", world.tag),
        State::Created,
        &[],
    );
    store(&world, entries);
    let by_name = ["container", "network", "volume"]
        .map(|kind| format!(r#"{{ {kind} = "TAG-{{id}}" }}"#))
        .join(", ");
    policy(&world, &[&by_name, r#"{ image = "TAG/{id}" }"#], "");
    world
        .document("apply --yes", 0)
        .says("live", "keep live")
        .says("shared", "keep in-use");
    assert_eq!(keys(&world, STORE), ["live", "shared"]);
    assert_eq!(docker.left("container"), ["live", "shared", "stranger"]);
    assert_eq!(docker.left("volume"), ["live", "shared"]);
    assert_eq!(docker.left("image"), ["live:latest", "shared:latest"]);
    assert!(docker.left("network").is_empty());
}

#[test]
fn an_engine_that_is_down_does_not_make_a_container_missing() {
    let world = sessions(&[("s", 40)], "");
    policy(&world, &[FOLDER, r#"{ container = "TAG-{id}" }"#], "");
    world.apply(3);
    assert_left(&world, &["s"]);
}

#[test]
fn what_two_records_own_goes_only_with_both() {
    let world = sessions(&[("a", 40), ("b", 1)], "");
    set(&world, "b", "dir", "./a/");
    world.apply(0);
    world.lapse("destroy sessions a --yes").exits(3);
    assert_eq!(world.left("data"), ["a", "b"]);
    world.lapse("apply --yes --older-than 0").exits(0);
    assert!(keys(&world, STORE).is_empty());
    assert_eq!(world.left("data"), ["b"]);
}

#[test]
fn a_record_that_stays_holds_its_folder_against_other_rules_and_records() {
    let world = sessions(
        &[("new", 1), ("outer", 40)],
        "[folders.all]\npaths = ['data/*']\nretention = 'immediate'",
    );
    world.write("data/outer/inner/data", "x");
    set(&world, "inner", "dir", "outer/inner");
    set(&world, "inner", "at", days_ago(1));
    assert!(world.document("apply --yes", 0).deletions().is_empty());
    assert_eq!(world.left("data"), ["new", "outer"]);
}

#[test]
fn a_store_that_gained_an_entry_outlives_the_sweep_that_would_have_emptied_it() {
    let hook = r#"before_delete = ["sed", "-i", 's/"sessions": {/&"late": {},/', "store.json"]"#;
    let world = sessions(
        &[("s", 40)],
        &format!("{hook}\n[files.stores]\npaths = 'store.json'\nretention = 'immediate'"),
    );
    assert_eq!(
        world.document("apply --yes", 0).get(STORE)["outcome"],
        "skipped"
    );
    assert_eq!(keys(&world, STORE), ["late"]);
}

#[test]
fn a_ceiling_takes_the_oldest_records_with_what_they_own() {
    let world = sessions(&[("a", 3), ("b", 2), ("c", 1)], "max_count = 2");
    world
        .document("apply --yes", 0)
        .says("a", "delete over-budget");
    assert_left(&world, &["b", "c"]);
}

#[test]
fn a_record_holds_its_store() {
    let world = sessions(
        &[("s", 1)],
        "[files.stores]\npaths = ['store.json']\nretention = 'immediate'",
    );
    world.plan("", 0).says(STORE, "keep in-use");
    world.lapse("apply --yes --older-than 0").exits(0);
    assert_eq!(world.left("."), ["data", "lapse.toml"]);
}

#[test]
fn the_entry_stays_if_anything_before_it_failed() {
    let world = sessions(&[("fine", 40), ("stuck", 40)], "");
    world.write("data/locked/s/data", "x");
    set(&world, "stuck", "dir", "locked/s");
    policy(
        &world,
        &[FOLDER],
        r#"before_delete = ["chmod", "555", "data/locked"]"#,
    );
    world.as_ordinary_user();
    world.apply(3);
    assert_eq!(keys(&world, STORE), ["stuck"]);
    assert_eq!(world.left("data/locked"), ["s"]);
}

#[test]
fn a_failed_hook_keeps_the_record_with_all_it_owns() {
    let world = sessions(
        &[("a", 40), ("b", 40)],
        r#"before_delete = ["test", "{id}", "=", "a"]"#,
    );
    world.apply(3);
    assert_left(&world, &["b"]);
}

#[test]
fn a_running_process_makes_its_record_live_until_it_exits() {
    let world = sessions(&[("s", 40)], "");
    let process = world.process("echo; exec sleep 600");
    set(&world, "s", "pid", process.0.id());
    world.document("apply --yes", 0).says("s", "keep live");
    drop(process);
    world.apply(0);
    assert_left(&world, &[]);
}

#[test]
fn gone_after_removes_an_entry_whose_things_are_all_missing() {
    let keep_if = r#"keep_if = [{ value = "{id}", is = ["pinned"] }]"#;
    let ages = [("lost", 2), ("pinned", 2), ("present", 2), ("starting", 0)];
    let world = sessions(&ages, &format!("gone_after = '10min'\n{keep_if}"));
    world.sh("cd data; rm -r lost pinned starting");
    world
        .document("apply --yes", 0)
        .says("lost", "delete gone")
        .says("pinned", "keep live");
    assert_eq!(keys(&world, STORE), ["pinned", "present", "starting"]);
}

#[test]
fn gone_after_yields_to_floors_off_and_a_missing_within() {
    let world = sessions(
        &[("older", 3), ("newer", 2)],
        "gone_after = '10min'\nkeep_last = 1",
    );
    world.sh("rm -r data");
    assert!(world.plan("", 3).deletions().is_empty());
    // This is how a mount point looks while nothing is mounted.
    world.sh("mkdir data");
    assert!(world.plan("", 0).deletions().is_empty());
    world.lapse("plan").says("mount its disk");
    world.sh("mkdir data/other");
    world
        .plan("", 0)
        .says("older", "delete gone")
        .says("newer", "keep floor");
    world.write("lapse.toml", world.read("lapse.toml").replace("30d", "off"));
    world.plan("", 0).says("older", "keep off");
    policy(&world, &[], "gone_after = '10min'");
    world.lapse("validate").exits(1).says("owns");
}

#[test]
fn what_a_store_on_a_missing_share_might_own_is_unknown_to_other_rules() {
    let world = sessions(
        &[("a", 40)],
        "[folders.orphans]\npaths = 'data/*'\nretention = 'immediate'",
    );
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("store*.json", "share/store.json"),
    );
    world.plan("", 3).says("data/a", "unknown unreadable");
}

#[test]
fn nothing_owned_is_deleted_if_its_entry_could_not_be() {
    let world = sessions(&[("a", 40)], "lock = 'no-such-folder/lock'");
    world.apply(3).says("cannot lock");
    assert_left(&world, &["a"]);

    let world = sessions(&[("a", 40)], "");
    world.sh("mkdir registry; mv store.json registry; chmod 555 registry");
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("store*.json", "registry/store.json"),
    );
    world.as_ordinary_user();
    world.apply(3).says("cannot write");
    assert_eq!(world.left("data"), ["a"]);
}

#[test]
fn nothing_owned_is_deleted_if_the_store_is_another_users() {
    if !is_root() {
        return skip("root");
    }
    let world = sessions(&[("a", 40)], "");
    world.as_ordinary_user();
    world.sh("chown 0 store.json; chmod 666 store.json");
    world.apply(3).says("only its owner or root");
    assert_left(&world, &["a"]);
}
