//! `snapshot`, and plans that are made from its file.

use serde_json::{Value, json};

use super::*;

fn snapshot(world: &World) {
    world.lapse("snapshot --out host.json").exits(0);
}

#[test]
fn a_snapshot_plans_elsewhere_as_its_host_did() {
    let (host, laptop) = (world(), World::new());
    let policy = jobs("10d") + "keep_if = [{ command = ['sh', '-c', 'touch ran; exit 1'] }]";
    host.policy(&policy);
    let user = host.process("cd jobs/middle; echo ready; exec sleep 600");
    snapshot(&host);
    laptop.write("host.json", host.read("host.json"));
    laptop.policy(&policy);
    let root = host.root.clone();
    drop((user, host));

    let plan = Plan {
        root,
        ..laptop.plan("--snapshot host.json", 0)
    };
    plan.says("jobs/old", "delete expired")
        .says("jobs/middle", "keep in-use")
        .says("jobs/new", "keep young");
    assert_eq!(laptop.left("."), ["host.json", "lapse.toml"]);
    assert!(!laptop.top.join("state").exists());
}

#[test]
fn a_snapshot_is_judged_as_of_its_own_time() {
    let world = world();
    snapshot(&world);
    let age = || world.plan("--snapshot host.json", 0).get("jobs/old")["age_seconds"].clone();
    let (first, then) = (age(), jiff::Timestamp::now().as_second());
    wait_for("the clock to move on", || {
        jiff::Timestamp::now().as_second() > then + 1
    });
    assert_eq!(age(), first);
    assert_eq!(
        world.plan("--snapshot host.json --at +15d", 0).deletions(),
        ["jobs/middle", "jobs/old"]
    );
}

#[test]
fn a_snapshot_measures_and_probes_what_is_not_yet_due() {
    let world = world();
    let probe = "keep_if = [{ command = ['test', '{job}', '=', 'new'] }]";
    world.policy(&(jobs("30d") + probe));
    snapshot(&world);
    let bytes = world.plan("--older-than 1d", 0).get("jobs/middle")["bytes"].clone();
    change(&world, &(jobs("1d") + probe));
    let plan = world.plan(
        "--snapshot host.json --against before.toml --detailed-exitcode",
        2,
    );
    plan.says("jobs/middle", "delete expired")
        .says("jobs/new", "keep live");
    assert_eq!(
        (
            &plan.get("jobs/middle")["bytes"],
            &plan.get("jobs/middle")["was"]
        ),
        (&bytes, &json!("keep"))
    );
}

#[test]
fn what_a_snapshot_does_not_cover_is_unknown() {
    let world = world();
    world.folder("caches/a", 40);
    snapshot(&world);

    world.policy(&(jobs("30d") + "[folders.caches]\npaths = 'caches/*'\nretention = '1d'"));
    let plan = world.plan("--snapshot host.json", 3);
    assert_eq!(plan.deletions(), ["jobs/old"]);
    assert!(
        plan.resources()
            .iter()
            .any(|found| found["kind"] == "source" && found["action"] == "unknown")
    );

    for probe in [
        "{ command = ['touch', 'ran'] }",
        "{ path = 'caches/{job}' }",
        "{ container = '{job}' }",
    ] {
        world.policy(&format!("{}keep_if = [{probe}]", jobs("30d")));
        assert_eq!(
            world.plan("--snapshot host.json", 3).get("jobs/old")["action"],
            "unknown",
            "{probe}"
        );
    }
    assert!(!world.path("ran").exists());
}

#[test]
fn a_snapshot_answers_a_changed_protect_or_exclude_as_its_host_does() {
    let world = world();
    world.folder("jobs/pinned", 50);
    world.file("jobs/pinned/keep.db", 50);
    world.age("jobs/pinned", 50);
    world.policy(&format!(
        "[guard]\nprotect = ['./jobs/pinned/keep.db', './jobs/old']\n{}",
        jobs("10d")
    ));
    snapshot(&world);
    for (guard, exclude) in [
        ("", ""),
        ("'./jobs/middle', '/elsewhere/**'", ""),
        ("'./jobs/pinned/keep.db'", "'./jobs/mid*'"),
        ("'./jobs'", ""),
    ] {
        world.policy(&format!(
            "[guard]\nprotect = [{guard}]\n{}exclude = [{exclude}]",
            jobs("10d")
        ));
        let decisions = |plan: Plan| -> Vec<Value> {
            plan.resources()
                .iter()
                .map(|it| json!([it["name"], it["action"], it["reason"]]))
                .collect()
        };
        assert_eq!(
            decisions(world.plan("--snapshot host.json", 0)),
            decisions(world.plan("", 0)),
            "{guard} {exclude}"
        );
    }
}

#[test]
fn what_a_snapshot_cannot_answer_is_never_newly_kept() {
    let world = world();
    snapshot(&world);
    change(&world, "");
    for policy in [
        format!("[guard]\nprotect = 'staging'\n{}", jobs("30d")),
        jobs("30d").replace("{job}", "o*"),
        jobs("30d") + "keep_if = [{ command = ['true'] }]",
    ] {
        world.policy(&policy);
        let flags = "--snapshot host.json --against before.toml";
        assert_eq!(
            world.plan(flags, 3).get("jobs/old")["change"],
            "cannot-tell",
            "{policy}"
        );
        world
            .lapse(&format!("plan {flags}"))
            .says("Cannot tell")
            .says(" 0 newly kept");
    }
}

#[test]
fn a_snapshot_cannot_tell_what_a_dropped_exclude_lets_in() {
    let world = world();
    world.policy(&(jobs("30d") + "exclude = './jobs/new'"));
    snapshot(&world);
    change(&world, &jobs("30d"));
    let plan = world.plan("--snapshot host.json --against before.toml", 3);
    assert_eq!(plan.get("jobs/new")["change"], "cannot-tell");
    assert_eq!(plan.deletions(), ["jobs/old"]);
}

#[test]
fn two_snapshots_of_one_host_differ_only_in_their_times_and_free_space() {
    let world = world();
    let _user = world.process("cd jobs/old; echo; exec sleep 600");
    let varying =
        regex::Regex::new(r##""#\d{19}"|"(checksum|free|unused|free_inodes|hidden)":[^,}]*"##)
            .unwrap();
    let [first, second] = [(); 2].map(|()| {
        let _bystander = world.process("cd /; echo; exec sleep 600");
        snapshot(&world);
        varying
            .replace_all(&world.read("host.json"), "")
            .into_owned()
    });
    assert_eq!(first, second);
}

#[test]
fn a_formatter_that_sorts_keys_and_rounds_numbers_does_not_break_a_snapshot() {
    fn as_doubles(value: &mut Value) {
        match value {
            Value::Number(number) => {
                *value = serde_json::from_str(&number.as_f64().unwrap().to_string()).unwrap()
            }
            Value::Array(items) => items.iter_mut().for_each(as_doubles),
            Value::Object(members) => members.values_mut().for_each(as_doubles),
            _ => {}
        }
    }
    let world = world();
    world.write(
        "store.json",
        r##"{"#a": {"n": 1.50, "s": "#7", "big": 12345678901234567891}}"##,
    );
    let values = "keep_if = [{ value = '{field.n} {field.s} {field.big}', is = '1.50 #7 12345678901234567891' }]";
    world.policy(&format!("{}[records.r]\nfiles = 'store.json'\nselect = '{{key}}'\nretention = 'immediate'\n{values}", jobs("30d")));
    snapshot(&world);
    let mut file: Value = serde_json::from_str(&world.read("host.json")).unwrap();
    as_doubles(&mut file);
    file.sort_all_objects();
    world.write(
        "host.json",
        format!("\u{feff}{file:#}").replace('\n', "\r\n"),
    );
    world
        .plan("--snapshot host.json", 0)
        .says("jobs/old", "delete expired")
        .says("#a", "keep live");
}

#[test]
fn why_and_status_take_a_snapshot_and_a_time() {
    let world = world();
    snapshot(&world);
    for flags in ["", "--snapshot host.json"] {
        world
            .lapse(&format!("why jobs/middle {flags}"))
            .exits(0)
            .says("keep, young");
        world
            .lapse(&format!("why jobs/middle {flags} --at +15d"))
            .exits(0)
            .says("expired");
        let status = world
            .lapse(&format!("status {flags} --at +15d --format json"))
            .exits(0)
            .json();
        assert_eq!(status[0]["due"], 2);
    }
}

#[test]
fn a_snapshot_holds_only_the_variables_that_the_policy_names() {
    let world = world();
    world.env("AREA", "jobs");
    world.env("API_TOKEN", "unnamed-secret");
    world.policy(&jobs("30d").replace("jobs/", "${env.AREA}/"));
    snapshot(&world);
    assert!(!world.read("host.json").contains("unnamed-secret"));
    world.env("AREA", "elsewhere");
    assert_eq!(
        world.plan("--snapshot host.json", 0).deletions(),
        ["jobs/old"]
    );
}

#[test]
fn a_snapshot_names_no_file_that_is_none_of_the_policys_business() {
    let world = world();
    world.write("private/takeover-bid.txt", "");
    let _reader = world.process("exec 3< private/takeover-bid.txt; echo ready; exec sleep 600");
    snapshot(&world);
    assert!(!world.read("host.json").contains("takeover-bid"));
}

#[test]
fn a_snapshot_of_an_engine_holds_no_environment_and_needs_no_engine_later() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("base");
    let done = docker.container(
        "done",
        &image,
        State::Exited,
        &["-e", "TOKEN=container-secret"],
    );
    docker.container(
        "busy",
        &image,
        State::Running,
        &["-e", "TOKEN=container-secret"],
    );
    world.policy("[containers.c]\nnames = 'TAG-*'\nretention = '1d'\n[images.i]\nnames = 'TAG/*'\nretention = '1d'");
    snapshot(&world);
    assert!(!world.read("host.json").contains("container-secret"));

    let proxy = Proxy::start(&world, &docker);
    let plan = world.plan("--snapshot host.json --older-than 0", 0);
    assert_eq!(
        plan.says(&format!("{image}:latest"), "keep in-use")
            .deletions(),
        [done]
    );
    assert_eq!(proxy.requests(), [""; 0]);
}

#[test]
fn a_bad_snapshot_is_refused_with_the_cause() {
    let world = world();
    snapshot(&world);
    world.lapse("plan --out plan.json").exits(0);
    let good = world.read("host.json");
    let mut newer: Value = serde_json::from_str(&good).unwrap();
    newer["format_version"] = json!(4);
    for (text, cause) in [
        (good[..good.len() / 2].to_owned(), "truncated"),
        (good.replace("jobs/old", "jobs/odd"), "edited"),
        (newer.to_string(), "newer lapse"),
        (world.read("plan.json"), "did not write it as one"),
        ("[]".into(), "did not write it as one"),
        ("version = 1".into(), "not valid JSON"),
    ] {
        world.write("bad.json", text);
        let refusal = world
            .lapse("plan --snapshot host.json --snapshot bad.json")
            .exits(1)
            .says("bad.json")
            .says(cause);
        assert_eq!(refusal.stdout, "");
    }
    world
        .lapse("plan --snapshot missing.json")
        .exits(1)
        .says("missing.json");
    world
        .lapse("snapshot --out missing/host.json")
        .exits(1)
        .says("missing/host.json");
}
