//! The agent for macOS.

use super::*;

#[test]
fn the_agent_is_a_property_list_whose_command_cleans_and_logs() {
    if !has("python3") {
        return;
    }
    let world = World::new();
    world.folder("../home/jobs/old", 40);
    world.write(
        "../home/.config/lapse/lapse.toml",
        "version = 1\n[folders.jobs]\npaths = '~/jobs/*'\nretention = '30d'",
    );
    world.sh(&format!(
        "cd; mkdir -p .cargo/bin Library/Logs; ln -s '{LAPSE}' .cargo/bin/lapse"
    ));
    let start = "import os, plistlib, sys; words = plistlib.load(open(sys.argv[1], \"rb\"))[\"ProgramArguments\"]; \
                 os.chdir(\"/\"); os.execv(words[0], words)";
    world.sh(&format!(
        "python3 -c '{start}' '{}'",
        example("launchd/lapse.plist").display()
    ));
    assert_eq!(world.left("../home/jobs"), [""; 0]);
    assert!(
        world
            .read("../home/Library/Logs/lapse.log")
            .contains("1 deleted")
    );
}
