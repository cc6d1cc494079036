//! The host of `examples/provider.rs`, which has no code for any fault.

use super::calls::{Depth, fail_each};
use super::documents::damage_file;

#[test]
fn a_kind_that_a_program_has_added() {
    let world = crate::library::queue("retention = '7d'\nexclude_labels = 'team=team-b'");
    let (mut trial, _) = fail_each(&world, "json", &[], Depth::All);
    for job in world.left("queue") {
        damage_file(&mut trial, &world, "json", &format!("queue/{job}"), |_| {
            false
        });
    }
    trial.finish();
}
