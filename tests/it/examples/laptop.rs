//! `examples/laptop`, in a home folder of projects and worktrees.

use super::with_policy_of;
use crate::budget::weighty;
use crate::harness::has;

#[test]
fn the_laptop_loses_only_what_can_be_made_again() {
    if !has("git") {
        return;
    }
    let world = with_policy_of("laptop");
    world.env("HOME", world.path("me").to_str());
    for project in ["idle", "active", "serving"] {
        world.write(format!("me/code/{project}/package.json"), "{}");
        world.write(
            format!("me/code/{project}/node_modules/left-pad/index.js"),
            "",
        );
    }
    for project in ["idle", "older", "newer"] {
        world.write(format!("me/code/{project}/Cargo.toml"), "");
        weighty(&world, &format!("me/code/{project}/target/app"), 1, 0);
    }
    world.write("me/code/archery/target/scores.csv", "");
    world.sh(
        "git init -q me/code/main; cd me/code/main; git commit -q --allow-empty -m start
         for task in done dirty; do git worktree add -q ../../worktrees/$task; done
          echo draft > ../../worktrees/dirty/notes
         for name in mono vendored fetched; do
           git clone -q . ../$name; mkdir -p ../$name/b/node_modules/x; touch ../$name/b/package.json ../$name/b/node_modules/x/i.js
         done
         git -C ../vendored add .; echo patch > ../vendored/b/node_modules/x/i.js",
    );
    world.write("me/code/idle-py/.venv/pyvenv.cfg", "");
    world.folder("me/.cache/pip/http-v2", 60);
    world.file("me/Downloads/setup.deb", 400);
    world.age("me", 61);
    world.age("me/code/older", 9);
    world.age("me/code/newer", 3);
    world.file("me/code/active/index.js", 1);
    world.file("me/code/mono/a/index.js", 1);
    world.sh("git -C me/code/fetched fetch -q");
    let _server = world.process("cd me/code/serving; echo; exec sleep 600");

    let applied = world.document("apply --yes --var target_size=1.5MiB", 0);
    assert_eq!(
        applied.deletions(),
        [
            "me/.cache/pip/http-v2",
            "me/code/fetched/b/node_modules",
            "me/code/idle-py/.venv",
            "me/code/idle/node_modules",
            "me/code/idle/target",
            "me/code/older/target",
            "me/worktrees/done"
        ]
    );
    assert_eq!(world.left("me/code/idle"), ["Cargo.toml", "package.json"]);
    assert_eq!(world.left("me/worktrees"), [".lapse-trash", "dirty"]);
    world
        .plan("--at +91d", 0)
        .says("me/code/active/node_modules", "delete expired")
        .says("me/Downloads/setup.deb", "delete expired");
    world.sh("git -C me/code/main worktree prune");
    world.lapse("restore me/worktrees/done").exits(0);
    assert_eq!(
        world.sh("git -C me/worktrees/done branch --show-current"),
        "done"
    );
}
