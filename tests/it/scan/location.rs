//! Which policy is used when none is named.

use crate::harness::World;

const JOBS: &str = "version = 1\n[folders.jobs]\npaths = '~/jobs/*'\nretention = '1d'";

#[test]
fn the_users_policy_is_found_and_named_but_never_applied_unasked() {
    let world = World::new();
    let old = world.folder("../home/jobs/old", 9);
    let path = world.write("../home/.config/lapse/lapse.toml", JOBS);
    world
        .lapse("plan --detailed-exitcode")
        .exits(2)
        .says("Using the policy")
        .says(".config/lapse");
    for command in [
        "apply --yes",
        "destroy jobs --all --yes",
        "watch --yes",
        "trash empty --yes",
    ] {
        world.lapse(command).exits(1).says("LAPSE_POLICY");
    }
    world.env("LAPSE_POLICY", path.to_str());
    world.policy("");
    world.apply(0);
    assert!(old.exists(), "./lapse.toml comes first");
    world.sh("rm lapse.toml");
    world.apply(0).says("Using the policy");
    assert!(!old.exists());
}
