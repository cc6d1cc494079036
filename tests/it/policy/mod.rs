//! How a policy is read and checked.

mod files;
mod mistakes;
mod validate;
mod variables;

use crate::harness::World;

/// Checks the error of `validate`, which is wrapped to a width.
#[track_caller]
fn is_refused(world: &World, text: &str, line: usize, words: &[&str]) {
    world.write("lapse.toml", text);
    let output = world
        .lapse("validate")
        .exits(1)
        .says(&format!("lapse.toml:{line}"));
    assert_eq!(output.stdout, "");
    let quoted = text.lines().nth(line - 1).unwrap();
    assert!(output.stderr.contains(quoted), "{}", output.stderr);
    let message = output.stderr.replace(quoted, "").replace(['│', '|'], " ");
    let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
    words
        .iter()
        .for_each(|word| assert!(message.contains(word), "no {word} in:\n{}", output.stderr));
}
