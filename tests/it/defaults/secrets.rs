//! What a snapshot leaves out.

use serde_json::json;

use super::{owned_jobs, store};
use crate::harness::days_ago;

#[test]
fn a_snapshot_has_no_secret_and_still_gives_the_hosts_plan() {
    let conditions = "keep_if = [{ command = ['test', '{field.key}', '=', '${env.KEY}'] }, { listed_in = 'tokens', key = '{owner}' }]";
    let world = owned_jobs(
        &["a", "b"],
        &format!("{conditions}\n[lists.tokens]\nfiles = 'tokens'"),
    );
    world.env("KEY", "hush-1");
    world.write("tokens", "hush-2");
    let entry =
        |job, key| json!({ "at": days_ago(30), "job": job, "key": key, "password": "hush-3" });
    store(
        &world,
        json!({ "a": entry("a", "hush-1"), "b": entry("b", "hush-4") }),
    );
    world.lapse("snapshot --out host.json").exits(0);
    assert!(!world.read("host.json").contains("hush"));
    let plan = world.plan("--snapshot host.json", 0);
    assert_eq!(
        plan.says("a", "keep live").deletions(),
        world.plan("", 0).deletions()
    );
}
