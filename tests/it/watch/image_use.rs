//! What `watch` learns from the engine between sweeps.

use super::*;

/// Runs a container that no sweep sees, and checks that its image is then younger than another.
/// `save` makes the watch write down what it learnt. The container names its image by a tag that is
/// gone afterwards, so that the engine's replay of its events cannot tell.
fn learns_a_use(
    every: &str,
    pause: impl FnOnce(&World, &mut Watch),
    save: impl FnOnce(&World, &mut Watch, &str),
) {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [used, idle] = ["used", "idle"].map(|name| docker.image(name) + ":latest");
    let alias = format!("{}-alias", world.tag);
    docker.run(&["tag", &used, &alias]);
    let policy = "[images.builds]\nnames = 'TAG/*'\nretention = '1d'";
    world.policy(policy);
    let proxy = Proxy::start(&world, &docker);
    let mut watch = Watch::start(&world, &format!("--every {every}"));
    watch.next("sweep");
    pause(&world, &mut watch);

    let a_day_on = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24);
    docker.container("brief", &alias, State::Exited, &["--rm"]);
    // Once lapse asks about the second event, it has had its answer about the first.
    let mut asked = 0;
    wait_for("lapse to hear of the container", || {
        asked += proxy
            .requests()
            .iter()
            .filter(|request| request.contains(&alias))
            .count();
        asked >= 2
    });
    docker.run(&["rmi", &alias]);
    save(&world, &mut watch, policy);
    world
        .plan(&format!("--at {a_day_on}"), 0)
        .says(&used, "keep young")
        .says(&idle, "delete expired");
}

#[test]
fn watch_learns_which_image_a_short_lived_container_used() {
    let pause = |world: &World, watch: &mut Watch| {
        swap_policy(world, BROKEN);
        watch.next("refused");
    };
    learns_a_use("50ms", pause, |world, watch, policy| {
        swap_policy(world, policy);
        watch.next("sweep");
        watch.stop(Signal::KILL);
    });
}

#[test]
fn uses_that_were_followed_survive_a_restart() {
    learns_a_use(
        "1h",
        |_, _| {},
        |_, watch, _| assert_eq!(watch.stop(Signal::TERM), Some(0)),
    );
}
