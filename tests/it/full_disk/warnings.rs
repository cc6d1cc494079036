//! Warnings have codes, and alerts last as long as their causes.

use super::*;

const QUIET: &str = "[guard]\nallow = ['hidden-processes']\n";

#[test]
fn a_warning_can_be_allowed_or_denied() {
    let world = World::new();
    world.policy(&format!("{QUIET}{}", jobs("retention = '1d'")));
    let warning = &world.plan("", 0).json["warnings"][0];
    assert_eq!(
        [&warning["code"], &warning["rule"]],
        ["matches-nothing", "folders.jobs"]
    );
    for command in ["plan", "apply --yes", "status", "graph"] {
        let said = world
            .lapse(&format!("{command} --deny-warnings"))
            .exits(3)
            .stderr;
        assert_eq!(said.matches("[matches-nothing]").count(), 1, "{said}");
    }
    world.policy(&format!(
        "[guard]\nallow = ['hidden-processes', 'Matches-Nothing']\n{}",
        jobs("retention = '1d'")
    ));
    assert_eq!(world.lapse("plan --deny-warnings").exits(0).stderr, "");
    assert_eq!(world.plan("", 0).json["warnings"], serde_json::json!([]));
    world.policy("[guard]\nallow = ['matches-nothng']");
    world
        .lapse("validate")
        .exits(1)
        .says("did you mean \"matches-nothing\"");
}

#[test]
fn a_policy_may_allow_each_code_that_a_release_has_had() {
    let world = World::new();
    let released = "ceiling-unmet different-engines foreign-store freed-less fresh-copy held-by-cache hidden-mounts
        hidden-processes low-inodes matches-nothing metrics-not-saved mount-skipped no-effect not-a-glob not-a-placeholder
        not-pruned not-shown not-trimmed orphaned-entries over-limit overdue-held overruled same-host selects-nothing
        set-aside state-not-saved stuck-finalizer unknown-size unpurged-trash worktree-changed";
    let codes = Vec::from_iter(released.split_whitespace());
    world.folder("disk/jobs/old", 30);
    world.policy(&format!(
        "[guard]\nallow = {codes:?}\n{}",
        jobs("retention = '1d'")
    ));
    world.plan("", 0).says("disk/jobs/old", "delete expired");
}

#[test]
fn what_somebody_has_asked_to_keep_is_never_overdue() {
    let world = World::new();
    world.file("disk/jobs/marked/.lapse-keep", 0);
    world.folder("disk/jobs/leased", 0);
    world.age("disk/jobs", 90);
    world.policy(&jobs("retention = '1d'"));
    world.lapse("lease leased --for 1h").exits(0);
    let plan = world.plan("--deny-warnings", 0);
    plan.says("disk/jobs/marked", "keep protected");
    plan.says("disk/jobs/leased", "keep in-use");
}

#[test]
fn of_two_matches_that_stay_together_one_is_overdue() {
    if !crate::harness::has("git") {
        return;
    }
    let world = World::new();
    world.sh("git init -q disk/jobs/base; cd disk/jobs; git -C base commit -qm 1 --allow-empty; git clone -qs base user");
    world.age("disk/jobs/base", 90);
    world.policy(&jobs(
        "retention = '10d'\nkeep_if = [{ path = '{path}/.git/objects/info/alternates' }]",
    ));
    let overdue = |args| warned(&world.plan(args, 0), "overdue-held").concat();
    let while_the_user_is_young = overdue("");
    assert!(
        while_the_user_is_young.contains("jobs/base ("),
        "{while_the_user_is_young}"
    );
    let later = overdue("--at +30d");
    assert!(
        later.contains("still live") && !later.contains("still in use"),
        "{later}"
    );
}

#[test]
fn a_live_session_is_overdue_only_once_its_syncs_have_stopped() {
    let world = World::new();
    world.policy("name = 'a'\n[records.s]\nsince = '{field.at}'\nretention = '1h'");
    let session = serde_json::json!({ "id": "s1", "at": crate::harness::days_ago(9) });
    world
        .lapse_with_input("record sync s", session.to_string())
        .exits(0);
    assert_eq!(warned(&world.plan("", 0), "overdue-held"), [""; 0]);
    assert_eq!(warned(&world.plan("--at +3h", 0), "overdue-held").len(), 1);
}

#[test]
fn before_the_first_apply_a_dated_copy_with_old_times_is_warned_of() {
    let world = World::new();
    world.folder("disk/jobs/2030-01-31", 90);
    world.policy(&jobs("retention = '7d'"));
    assert!(warned(&world.plan("", 0), "fresh-copy")[0].contains("2030-01-31"));
}

#[test]
fn overruled_names_the_key_that_keeps() {
    let world = World::new();
    world.file("d/old", 9);
    for (terms, key) in [
        ("retention = '30d'", "retention"),
        ("retention = '1d'\nkeep_last = 1", "keep_last"),
        ("retention = '1d'\nmin_age = '20d'", "min_age"),
    ] {
        world.policy(&format!(
            "[files.a]\npaths = 'd/*'\nretention = '1d'\n[files.b]\npaths = 'd/*'\n{terms}"
        ));
        assert!(
            warned(&world.plan("", 0), "overruled")[0].contains(&format!("`{key}` in files.b"))
        );
    }
}

#[test]
fn only_what_is_held_for_over_twice_its_retention_is_overdue() {
    let world = World::new();
    world.folder("disk/jobs/late", 19);
    world.policy(&jobs(
        "retention = '10d'\nkeep_if = [{ path = 'lapse.toml' }]",
    ));
    assert_eq!(warned(&world.plan("", 0), "overdue-held"), [""; 0]);
    assert!(warned(&world.plan("--at +2d", 0), "overdue-held")[0].contains("still live"));
    world.plan("--at +2d --against lapse.toml --deny-warnings", 0);
}

/// The value of the one series that has all these texts.
#[track_caller]
fn sample(world: &World, file: &str, texts: &[&str]) -> f64 {
    let text = world.read(file);
    let found: Vec<&str> = text
        .lines()
        .filter(|line| !line.starts_with('#') && texts.iter().all(|it| line.contains(it)))
        .collect();
    assert_eq!(found.len(), 1, "{texts:?} in {text}");
    found[0].rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn no_alert_ends_while_its_cause_lasts() {
    let Some(world) = jobs_on_a_disk(10, 1) else {
        return;
    };
    weighty(&world, "disk/other", 8, 0);
    let policy = format!(
        "name = 'ci'\n{}[files.f]\npaths = 'lapse.x*'\nretention = '1d'",
        jobs("min_free = '50%'")
    );
    let unmet = || sample(&world, "m.prom", &["lapse_ceiling_unmet{policy=\"ci\""]);
    for (text, flags, code) in [
        (&policy[..], "", 0),
        (&policy, "", 0),
        (&policy, "--only files", 0),
        ("broken", "", 1),
    ] {
        world.policy(text);
        world
            .lapse(&format!("apply --yes --metrics m.prom {flags}"))
            .exits(code);
        assert_eq!(unmet(), 1.0);
    }
    assert_eq!(
        sample(&world, "m.prom", &["lapse_runs_total", "\"0\""]),
        3.0
    );
    assert_eq!(
        sample(&world, "m.prom", &["lapse_freed_bytes_total"]),
        MIB as f64
    );

    world.policy(&policy);
    world.sh("rm disk/other");
    world.lapse("apply --yes --metrics m.prom").exits(0);
    assert_eq!(unmet(), 0.0);
}

#[test]
fn metrics_are_written_on_the_disk_that_is_full() {
    let Some(world) = jobs_on_a_disk(4, 0) else {
        return;
    };
    world.policy(&jobs("min_free = '50%'"));
    world.lapse("apply --yes --metrics disk/m.prom").exits(0);
    fill(&world, "disk/filler");
    world.lapse("apply --yes --metrics disk/m.prom").exits(0);
    assert_eq!(sample(&world, "disk/m.prom", &["lapse_ceiling_unmet"]), 1.0);
    assert_eq!(
        sample(&world, "disk/m.prom", &["lapse_warnings", "ceiling-unmet"]),
        1.0
    );
}

#[test]
fn a_plan_writes_metrics_in_shadow() {
    let Some(world) = jobs_on_a_disk(10, 3) else {
        return;
    };
    world.policy(&jobs("retention = '36h'"));
    world
        .lapse("plan --detailed-exitcode --metrics m.prom")
        .exits(2);
    let of = |texts: &[&str]| sample(&world, "m.prom", texts);
    assert_eq!(
        of(&["lapse_resource_bytes", "folders.jobs", "expired"]),
        2.0 * MIB as f64
    );
    assert_eq!(
        [
            of(&["lapse_dry_run"]),
            of(&["lapse_last_run_exit_code"]),
            of(&["lapse_policy_info", "digest="])
        ],
        [1.0, 0.0, 1.0]
    );
    assert_eq!(jobs_left(&world), 3);
}
