//! Shell completions and the man page.

use crate::harness::{World, has};

/// The commands that `--help` lists.
pub fn commands(world: &World) -> Vec<String> {
    let help = world.lapse("--help").exits(0).stdout;
    let listed = help
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split_once(' '));
    // A line has one command and what it does, or a group's title and its commands.
    let names = listed.flat_map(
        |(first, rest)| match first.starts_with(char::is_lowercase) {
            true => vec![first],
            false => rest.trim().split(", ").collect(),
        },
    );
    let names: Vec<_> = names.map(String::from).collect();
    assert!(
        names.contains(&"apply".into()) && names.contains(&"man".into()),
        "{help}"
    );
    names
}

#[test]
fn the_help_fits_one_screen_and_leads_with_what_to_do() {
    let world = World::new();
    let help = world.lapse("--help").exits(0).stdout;
    assert!(
        help.lines().count() < 24 && help.lines().all(|line| line.len() <= 80),
        "{help}"
    );
    assert!(help.lines().next().unwrap().contains("lapse clean"));
    assert_eq!(commands(&world)[..2], ["clean", "scan"]);
}

#[test]
fn completions_know_every_command() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = world.lapse(&format!("completions {shell}")).exits(0).stdout;
        commands(&world)
            .iter()
            .for_each(|command| assert!(script.contains(command), "{shell} lacks {command}"));
    }
    world.lapse("completions tcsh").exits(1).says("bash");
}

#[test]
fn bash_completes_a_flag() {
    let world = World::new();
    world.write(
        "lapse.bash",
        world.lapse("completions bash").exits(0).stdout,
    );
    let script = "source lapse.bash; COMP_WORDS=(lapse plan --aga); COMP_CWORD=2; _lapse lapse --aga plan; echo ${COMPREPLY[@]}";
    assert_eq!(world.sh(&format!("bash -c '{script}'")), "--against");
}

#[test]
fn the_man_page_renders_cleanly_with_every_command_and_the_exit_codes() {
    let world = World::new();
    if !has("groff") {
        return;
    }
    world.write("lapse.1", world.lapse("man").exits(0).stdout);
    let page = world.sh("groff -man -ww -Tutf8 -P-cbou -rHY=0 lapse.1 2> warnings");
    assert_eq!(world.read("warnings"), "");
    for command in commands(&world).into_iter().chain(["record add".into()]) {
        assert!(
            page.contains(&format!("LAPSE {}", command.to_uppercase())),
            "no section on {command}"
        );
    }
    assert!(page.contains("Exit codes"), "{page}");
}
