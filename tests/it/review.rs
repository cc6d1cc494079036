//! Plans for a reviewer: ahead in time, without commands, from snapshots, against another policy, as Markdown.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

const MARKER: &str = "<!-- lapse-plan -->";

fn jobs(retention: &str) -> String {
    format!("[folders.jobs]\npaths = \"jobs/{{job}}\"\nretention = \"{retention}\"\n")
}

/// Three folders, of which a retention of 30 days takes the first and one of 10 days the second too.
fn world() -> World {
    let world = World::new();
    for (name, days) in [("old", 40), ("middle", 20), ("new", 5)] {
        world.folder(&format!("jobs/{name}"), days);
    }
    world.policy(&jobs("30d"));
    world
}

/// Keeps the present policy as `before.toml`, and writes another.
fn change(world: &World, policy: &str) {
    world.write("before.toml", world.read("lapse.toml"));
    world.policy(policy);
}

fn commit(world: &World) {
    world.sh("git init -q -b main .; git add -A; git commit -q --allow-empty -m policy");
}

fn snapshot(world: &World) {
    world.lapse("snapshot --out host.json").exits(0);
}

#[track_caller]
fn in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("`{part}` is missing or out of order in:\n{text}")).1
    });
}

/// Without what differs from one machine to the next: the scratch folder, sizes, and the warnings about processes.
fn portable(world: &World, text: &str) -> String {
    let text = text.replace(world.root.to_str().unwrap(), "");
    let replace = |text: &str, pattern, with| regex::Regex::new(pattern).unwrap().replace_all(text, with).into_owned();
    let text = replace(&text, r"(?s)<details open><summary>Warnings.*?</details>\n\n", "");
    replace(&text, r"[\d.]+ k?B", "SIZE")
}

#[test]
fn at_looks_ahead_by_a_span_or_to_a_time() {
    let world = world();
    assert_eq!(world.plan("", 0).deletions(), ["jobs/old"]);
    for when in ["+15d".into(), days_ago(-15), days_ago(-15)[..10].into()] {
        assert_eq!(world.plan(&format!("--at {when}"), 0).deletions(), ["jobs/middle", "jobs/old"], "{when}");
    }
    assert_eq!(world.left("jobs"), ["middle", "new", "old"]);
}

#[test]
fn at_still_holds_what_is_in_use_now() {
    let world = world();
    let _user = world.process("cd jobs/new; echo ready; exec sleep 600");
    world.plan("--at +1y", 0).says("jobs/new", "keep in-use").says("jobs/middle", "delete expired");
}

#[test]
fn at_refuses_what_is_no_time() {
    let world = world();
    for when in ["soon", "+", "+6m", "-3d", "2030-13-45", "+99999999999999999999y"] {
        world.lapse(&format!("plan --at {when}")).exits(1).says("--at");
    }
}

#[test]
fn no_exec_runs_no_probe_list_or_store_command() {
    let world = world();
    let command = r#"["sh", "-c", "touch ran; echo '{\"id\": \"a\"}'"]"#;
    let probe = format!("{}keep_if = [{{ command = {command} }}]", jobs("30d"));
    let list =
        format!("[lists.l]\ncommand = {command}\n{}keep_if = [{{ listed_in = 'l', key = '{{job}}' }}]", jobs("30d"));
    let store = format!("[records.r]\nlist = {command}\ndelete = ['true']\nretention = 'immediate'");
    for policy in [probe, list, store] {
        world.policy(&policy);
        let plan = world.plan("--no-exec", 3);
        assert_eq!((&plan.json["summary"]["delete"], &plan.json["summary"]["unknown"]), (&json!(0), &json!(1)));
        change(&world, &jobs("30d"));
        world.lapse("plan --no-exec --against before.toml").exits(0);
        assert!(!world.path("ran").exists(), "{policy}");

        world.policy(&policy);
        world.plan("", 0);
        fs::remove_file(world.path("ran")).expect("without the flag, the command runs");
    }
}

#[test]
fn no_exec_runs_nothing_inside_a_container() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let name = docker.container("busy", &docker.image("base"), State::Running, &[]);
    world.policy(
        "[containers.c]\nnames = 'TAG-*'\ninclude_running = true\nretention = 'immediate'\nkeep_if = [{ exec = ['touch', '/ran'] }]",
    );
    assert_eq!(world.plan("--no-exec", 3).get(&name)["action"], "unknown");
    docker.run(&["exec", &name, "test", "!", "-e", "/ran"]);
}

#[test]
fn no_exec_still_answers_what_needs_no_command() {
    let world = world();
    world.write("pins/old", "");
    world.policy(&(jobs("10d") + "keep_if = [{ path = 'pins/{job}' }]"));
    world.plan("--no-exec", 0).says("jobs/old", "keep live").says("jobs/middle", "delete expired");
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

    let plan = Plan { root, ..laptop.plan("--snapshot host.json", 0) };
    plan.says("jobs/old", "delete expired").says("jobs/middle", "keep in-use").says("jobs/new", "keep young");
    assert_eq!(laptop.left("."), ["host.json", "lapse.toml"]);
    assert!(!laptop.top.join("state").exists());
}

#[test]
fn a_snapshot_is_judged_as_of_its_own_time() {
    let world = world();
    snapshot(&world);
    let age = || world.plan("--snapshot host.json", 0).get("jobs/old")["age_seconds"].clone();
    let (first, then) = (age(), jiff::Timestamp::now().as_second());
    wait_for("the clock to move on", || jiff::Timestamp::now().as_second() > then + 1);
    assert_eq!(age(), first);
    assert_eq!(world.plan("--snapshot host.json --at +15d", 0).deletions(), ["jobs/middle", "jobs/old"]);
}

#[test]
fn a_snapshot_measures_and_probes_what_is_not_yet_due() {
    let world = world();
    let probe = "keep_if = [{ command = ['test', '{job}', '=', 'new'] }]";
    world.policy(&(jobs("30d") + probe));
    snapshot(&world);
    let bytes = world.plan("--older-than 1d", 0).get("jobs/middle")["bytes"].clone();
    change(&world, &(jobs("1d") + probe));
    let plan = world.plan("--snapshot host.json --against before.toml --detailed-exitcode", 2);
    plan.says("jobs/middle", "delete expired").says("jobs/new", "keep live");
    assert_eq!((&plan.get("jobs/middle")["bytes"], &plan.get("jobs/middle")["was"]), (&bytes, &json!("keep")));
}

#[test]
fn what_a_snapshot_does_not_cover_is_unknown() {
    let world = world();
    world.folder("caches/a", 40);
    snapshot(&world);

    world.policy(&(jobs("30d") + "[folders.caches]\npaths = 'caches/*'\nretention = '1d'"));
    let plan = world.plan("--snapshot host.json", 3);
    assert_eq!(plan.deletions(), ["jobs/old"]);
    assert!(plan.resources().iter().any(|found| found["kind"] == "source" && found["action"] == "unknown"));

    for probe in ["{ command = ['touch', 'ran'] }", "{ path = 'caches/{job}' }", "{ container = '{job}' }"] {
        world.policy(&format!("{}keep_if = [{probe}]", jobs("30d")));
        assert_eq!(world.plan("--snapshot host.json", 3).get("jobs/old")["action"], "unknown", "{probe}");
    }
    assert!(!world.path("ran").exists());
}

#[test]
fn a_fleet_shows_its_totals_and_then_each_host() {
    if !is_root() {
        return skip("root, to give each host a name");
    }
    let laptop = world();
    for (name, more) in [("alpha", 0), ("beta", 2)] {
        let host = world();
        (0..more).for_each(|index| drop(host.folder(&format!("jobs/more-{index}"), 50)));
        let lapse = env!("CARGO_BIN_EXE_lapse");
        host.sh(&format!("unshare --uts sh -c 'hostname {name} && {lapse} snapshot --out host.json'"));
        laptop.write(format!("{name}.json"), host.read("host.json"));
    }
    let fleet = "--snapshot alpha.json --snapshot beta.json";
    let plan = laptop.plan(fleet, 0);
    let going = plan.resources().iter().filter(|resource| resource["action"] == "delete");
    assert_eq!(going.map(|resource| &resource["host"]).collect::<Vec<_>>(), ["alpha", "beta", "beta", "beta"]);
    assert_eq!(plan.json["summary"]["delete"], 4);
    for format in ["text", "markdown"] {
        let shown = laptop.lapse(&format!("plan {fleet} --format {format}")).exits(0).stdout;
        in_order(&shown, &["2 hosts", "4 to delete", "alpha", "1 to delete", "beta", "3 to delete"]);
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
    assert_eq!(world.plan("--snapshot host.json", 0).deletions(), ["jobs/old"]);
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
    let done = docker.container("done", &image, State::Exited, &["-e", "TOKEN=container-secret"]);
    docker.container("busy", &image, State::Running, &["-e", "TOKEN=container-secret"]);
    world.policy("[containers.c]\nnames = 'TAG-*'\nretention = '1d'\n[images.i]\nnames = 'TAG/*'\nretention = '1d'");
    snapshot(&world);
    assert!(!world.read("host.json").contains("container-secret"));

    let proxy = Proxy::start(&world, &docker);
    let plan = world.plan("--snapshot host.json --older-than 0", 0);
    assert_eq!(plan.says(&format!("{image}:latest"), "keep in-use").deletions(), [done]);
    assert_eq!(proxy.requests(), [""; 0]);
}

#[test]
fn a_bad_snapshot_is_refused_with_the_cause() {
    let world = world();
    snapshot(&world);
    world.lapse("plan --out plan.json").exits(0);
    let good = world.read("host.json");
    let mut newer: Value = serde_json::from_str(&good).unwrap();
    newer["format_version"] = json!(2);
    for (text, cause) in [
        (good[..good.len() / 2].to_owned(), "truncated"),
        (good.replace("jobs/old", "jobs/odd"), "edited"),
        (newer.to_string(), "newer lapse"),
        (world.read("plan.json"), "did not write it as one"),
        ("[]".into(), "did not write it as one"),
        ("version = 1".into(), "not valid JSON"),
    ] {
        world.write("bad.json", text);
        let refusal =
            world.lapse("plan --snapshot host.json --snapshot bad.json").exits(1).says("bad.json").says(cause);
        assert_eq!(refusal.stdout, "");
    }
    world.lapse("plan --snapshot missing.json").exits(1).says("missing.json");
    world.lapse("snapshot --out missing/host.json").exits(1).says("missing/host.json");
}

#[test]
fn against_a_ref_or_a_file_says_what_each_resource_was() {
    let world = world();
    world.folder("caches/a", 40);
    world.folder("scratch/b", 40);
    let rule = |name| format!("[folders.{name}]\npaths = '{name}/*'\nretention = '1d'\n");
    world.policy(&(jobs("30d") + &rule("scratch")));
    world.sh("git init -q -b main .; git add lapse.toml; git commit -q -m policy; git tag v1");
    change(&world, &(jobs("10d") + &rule("caches")));
    for other in ["HEAD", "main", "v1", "before.toml"] {
        let plan = world.plan(&format!("--against {other}"), 0);
        for (name, was, action) in [
            ("jobs/old", json!("delete"), "delete"),
            ("jobs/middle", json!("keep"), "delete"),
            ("jobs/new", json!("keep"), "keep"),
            ("caches/a", Value::Null, "delete"),
            ("scratch/b", json!("delete"), "keep"),
        ] {
            assert_eq!((plan.get(name).get("was"), &plan.get(name)["action"]), (Some(&was), &json!(action)), "{name}");
        }
    }
    assert_eq!(world.plan("", 0).get("jobs/old").get("was"), None);
}

#[test]
fn against_reads_a_policy_folder_at_the_ref() {
    let world = world();
    let rule = |retention| format!("version = 1\n{}", jobs(retention).replace("jobs/", "../jobs/"));
    world.write("policy/first.toml", rule("30d"));
    world.write("policy/notes.txt", "not a policy");
    commit(&world);
    world.sh("mkdir -p kept/deeper; mv policy/first.toml kept/deeper");
    world.write("policy/second.toml", rule("10d"));
    for other in ["HEAD", "kept/deeper"] {
        let flags = format!("--policy policy --against {other}");
        let plan = world.plan(&flags, 0);
        assert_eq!([&plan.get("jobs/old")["was"], &plan.get("jobs/middle")["was"]], ["delete", "keep"]);
        in_order(
            &world.lapse(&format!("plan {flags}")).stdout,
            &["first.toml", "second.toml", "-retention", "+retention"],
        );
    }
}

#[test]
fn all_that_a_new_policy_deletes_is_newly_deleted() {
    let world = world();
    world.sh("git init -q .; git commit -q --allow-empty -m start");
    assert_eq!(world.plan("--against HEAD --detailed-exitcode", 2).get("jobs/old").get("was"), Some(&Value::Null));
}

#[test]
fn against_refuses_an_unknown_ref_and_a_broken_policy() {
    let world = world();
    world.lapse("plan --against HEAD").exits(1).says("not a git repository");
    world.policy(&jobs("30d").replace("retention", "retension"));
    commit(&world);
    world.policy(&jobs("30d"));
    world.lapse("plan --against no-such-branch").exits(1).says("no-such-branch");
    world.lapse("plan --against HEAD").exits(1).says("HEAD:lapse.toml").says("retension");
}

#[test]
fn against_exits_2_only_for_what_is_newly_deleted() {
    let world = world();
    change(&world, "");
    for (policy, code) in [(jobs("30d"), 0), (jobs("25d"), 0), (jobs("off"), 0), (jobs("10d"), 2)] {
        world.policy(&policy);
        world.lapse("plan --against before.toml --detailed-exitcode").exits(code);
    }
}

#[test]
fn against_asks_a_shared_probe_once() {
    let world = world();
    let probe = "keep_if = [{ command = ['sh', '-c', 'echo $LAPSE_JOB >> asked; exit 1'] }]";
    world.policy(&(jobs("30d") + probe));
    change(&world, &(jobs("25d") + probe));
    world.plan("--against before.toml", 0);
    assert_eq!(world.read("asked"), "old\n");
}

#[test]
fn a_review_leads_with_the_newly_deleted_and_then_the_newly_unknown() {
    let world = world();
    world.folder("caches/a", 40);
    change(
        &world,
        &(jobs("10d")
            + "exclude = 'old'\n\n[folders.caches]\npaths = 'caches/*'\nretention = '1d'\nkeep_if = [{ command = ['true'] }]\n"),
    );
    for format in ["text", "markdown"] {
        let flags = format!("plan --against before.toml --no-exec --detailed-exitcode --format {format}");
        let shown = world.lapse(&flags).exits(3).stdout;
        in_order(
            &shown,
            &["Newly deleted", "middle", "could not be checked", "caches/a", "Newly kept", "old", "+retention"],
        );
        if format == "markdown" {
            insta::assert_snapshot!("markdown", portable(&world, &shown));
        }
    }
}

/// What a Markdown reader would take for markup: the lines outside code fences, by CommonMark's rule for closing one.
fn outside_fences(markdown: &str) -> String {
    let (mut open, mut outside) = (None, String::new());
    for line in markdown.split(['\n', '\r']).map(str::trim) {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match open {
            None if ticks >= 3 => open = Some(ticks),
            None => outside += &format!("{line}\n"),
            Some(length) if ticks >= length && ticks == line.len() => open = None,
            Some(_) => {}
        }
    }
    assert_eq!(open, None, "a fence is left open in:\n{markdown}");
    outside
}

#[test]
fn no_name_or_policy_line_breaks_out_of_its_fence() {
    let world = world();
    let names = [
        "a\n```\n# LOOSE",
        "b\r````\rLOOSE",
        "<details>LOOSE",
        "@LOOSE [x](y)",
        "\x1b[2JLOOSE",
        "\u{202e}LOOSE",
        MARKER,
    ];
    names.iter().for_each(|name| drop(world.folder(&format!("jobs/{name}"), 20)));
    let note = format!("[vars]\nnote = '''\n```\n`````\n</details>LOOSE\n{MARKER}\n'''\n");
    world.policy(&(note.clone() + &jobs("30d")));
    change(
        &world,
        &(note.replace("note", "text") + &jobs("10d") + "[folders.gone]\npaths = '<b>LOOSE/*'\nretention = '1d'"),
    );

    let comment = world.lapse("plan --against before.toml --format markdown --color always").exits(0).stdout;
    assert!(comment.contains("8 newly deleted") && comment.contains("@LOOSE"), "{comment}");
    assert!(!outside_fences(&comment).contains("LOOSE"), "{comment}");
    assert!(!comment.contains(['\x1b', '\r', '\u{202e}']), "{comment:?}");
    assert_eq!(comment.match_indices(MARKER).map(|(at, _)| at).collect::<Vec<_>>(), [0]);
}

#[test]
fn a_plan_of_any_size_fits_one_comment_with_true_totals() {
    let world = world();
    let mut policy = String::new();
    for rule in 0..40 {
        policy += &format!("# {}\n[files.r{rule}]\npaths = 'r{rule}/*'\nretention = 'immediate'\n", "`".repeat(3000));
        (0..60).for_each(|file| drop(world.write(format!("r{rule}/{file}{}", "é".repeat(120)), "")));
    }
    change(&world, &policy);
    for flags in ["", "-v", "--against before.toml", "--against before.toml -v"] {
        let comment = world.lapse(&format!("plan --format markdown {flags}")).exits(0).stdout;
        assert!(comment.chars().count() < 65_536, "{} characters with `{flags}`", comment.chars().count());
        assert!(comment.contains("left out"));
        let markup = outside_fences(&comment).replace(',', "");
        in_order(&markup, &[MARKER, "2400 to delete", "<details", "</details>"]);
        assert_eq!(markup.matches("<details").count(), markup.matches("</details>").count());
    }
}

#[test]
fn a_refused_plan_is_still_a_comment() {
    let world = world();
    world.policy(&format!("[guard]\nmax_deletes = 1\n{}", jobs("10d")));
    in_order(&world.lapse("plan --format markdown").exits(1).stdout, &[MARKER, "Refused", "<details", "jobs/old"]);
}
