//! The translations in "Moving from other tools", all in one policy.

use crate::harness::{REPOSITORY, World};

#[test]
fn the_translations_work_beside_one_another() {
    let world = World::new();
    let Some(docker) = world.own_engine(crate::harness::Engine::Classic) else {
        return;
    };
    let page = std::fs::read_to_string(format!("{REPOSITORY}/book/src/moving.md")).unwrap();
    let blocks = page.split("```toml\nversion = 1\n").skip(1);
    let rules: String = blocks
        .map(|block| block.split("```").next().unwrap())
        .collect();
    world.policy(&rules.replace("\"/", "\"").replace("40GB", "1kB"));
    for name in ["app/old.log", "web/a.log", "web/a.log.2.gz"] {
        world.file(&format!("var/log/{name}"), 40);
    }
    world.folder("srv/jobs/old", 40);
    world.folder("var/tmp/builds/cache", 40);
    // The second import leaves the first dangling.
    let [_, image] = ["app:1", "app:1"].map(|name| docker.image(name));

    let plan = world.plan("--at +1h", 0);
    assert_eq!(
        plan.deletions(),
        [
            "srv/jobs/old",
            &image,
            "var/log/app/old.log",
            "var/log/web/a.log.2.gz"
        ]
    );
    assert!(!plan.json["warnings"].to_string().contains("overruled"));
    assert_eq!(world.plan("--at +2d", 0).deletions().len(), 5);
}
