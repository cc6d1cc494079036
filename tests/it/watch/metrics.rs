//! `--metrics`: files that Prometheus takes, with enough to alert on.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::*;

const APPLY: &str = "apply --yes --metrics lapse.prom";
const LAST_SUCCESS: &str = "lapse_last_success_timestamp_seconds";

struct Metrics(String);

impl Metrics {
    /// The file, once `promtool` has passed it.
    #[track_caller]
    fn of(world: &World) -> Self {
        if has("promtool") {
            run(Command::new("promtool")
                .args(["check", "metrics"])
                .stdin(fs::File::open(world.path("lapse.prom")).unwrap()));
        }
        Self(world.read("lapse.prom"))
    }

    /// The value of the one series that has this name and whose labels hold this text.
    #[track_caller]
    fn get(&self, name: &str, labels: &str) -> f64 {
        let found: Vec<_> = self
            .0
            .lines()
            .filter(|line| line.starts_with(name) && line.contains(labels))
            .collect();
        assert_eq!(found.len(), 1, "{name} {labels} in:\n{}", self.0);
        found[0].rsplit(' ').next().unwrap().parse().unwrap()
    }
}

#[test]
fn apply_writes_what_it_did_for_any_exporter_to_read() {
    let world = world();
    world.policy(&format!("name = 'a \"quoted\" \\ name'\n{JOBS}"));
    let before = jiff::Timestamp::now().as_second() as f64;
    world.lapse(APPLY).exits(0);
    let metrics = Metrics::of(&world);
    assert!(metrics.get(LAST_SUCCESS, "") >= before);
    assert_eq!(
        metrics.get("lapse_last_run_deletions", "outcome=\"deleted\""),
        1.0
    );
    assert_eq!(
        metrics.get("lapse_resources", "rule=\"folders.jobs\",action=\"keep\""),
        1.0
    );
    assert_eq!(metrics.get("lapse_unknown_resources", ""), 0.0);
    assert_eq!(
        world
            .path("lapse.prom")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o444,
        0o444
    );
    assert_eq!(world.left("."), ["jobs", "lapse.prom", "lapse.toml"]);
}

#[test]
fn unknowns_and_unmet_ceilings_can_be_alerted_on() {
    let world = world();
    world.folder("caches/a", 40);
    world.folder("caches/b", 40);
    world.policy(&format!(
        "{JOBS}keep_if = [{{ command = ['no-such-program'] }}]
         [folders.caches]\npaths = 'caches/*'\nmax_count = 1\nkeep_if = [{{ command = ['true'] }}]"
    ));
    world.lapse(APPLY).exits(3);
    let metrics = Metrics::of(&world);
    assert_eq!(metrics.get("lapse_unknown_resources", ""), 1.0);
    assert_eq!(
        metrics.get(
            "lapse_ceiling_unmet",
            "rule=\"folders.caches\",ceiling=\"max_count\""
        ),
        1.0
    );
    assert_eq!(metrics.get(LAST_SUCCESS, ""), 0.0);
}

#[test]
fn a_refused_apply_writes_its_exit_code_and_keeps_the_time_of_the_last_success() {
    let world = world();
    world.lapse(APPLY).exits(0);
    let success = Metrics::of(&world).get(LAST_SUCCESS, "");
    world.policy(BROKEN);
    world.lapse(APPLY).exits(1);
    let metrics = Metrics::of(&world);
    assert_eq!(
        (
            metrics.get("lapse_last_run_exit_code", ""),
            metrics.get(LAST_SUCCESS, "")
        ),
        (1.0, success)
    );
}

#[test]
fn a_dry_run_does_not_pass_for_a_success() {
    let world = world();
    world.lapse("apply --dry-run --metrics lapse.prom");
    assert!(!world.path("lapse.prom").exists() || Metrics::of(&world).get(LAST_SUCCESS, "") == 0.0);
}

#[test]
fn watch_writes_metrics_for_done_and_for_skipped_sweeps() {
    let world = world();
    let mut watch = Watch::start(&world, "--every 10ms --metrics lapse.prom");
    watch.next("sweep");
    assert_eq!(Metrics::of(&world).get("lapse_last_run_exit_code", ""), 0.0);
    swap_policy(&world, BROKEN);
    watch.next("refused");
    watch.next("refused");
    let metrics = Metrics::of(&world);
    assert_eq!(metrics.get("lapse_last_run_exit_code", ""), 1.0);
    assert!(metrics.get(LAST_SUCCESS, "") > 0.0);
}

#[test]
fn metrics_that_cannot_be_written_stop_no_deletion() {
    let world = world();
    world
        .lapse("apply --yes --metrics missing/lapse.prom")
        .exits(0)
        .says("missing/lapse.prom");
    assert_eq!(world.left("jobs"), ["new"]);
}
