//! The examples, as `lapse init --recipe` writes them.

pub struct Recipe {
    pub name: &'static str,
    pub policy: &'static str,
    /// The other files that it needs, each with its name.
    pub files: &'static [(&'static str, &'static str)],
}

macro_rules! recipe {
    ($name:literal $(, $file:literal)*) => {
        Recipe {
            name: $name,
            policy: include_str!(concat!("../../examples/", $name, "/lapse.toml")),
            files: &[$(($file, include_str!(concat!("../../examples/", $name, "/", $file)))),*],
        }
    };
}

pub const RECIPES: &[Recipe] = &[
    recipe!("backups"),
    recipe!("ci-runner"),
    recipe!("ecr", "delete-image.sh"),
    recipe!("ghcr", "delete-version.sh"),
    recipe!("github-runner"),
    recipe!("gitlab-runner"),
    recipe!("janitor"),
    recipe!("laptop"),
    recipe!("orphaned-handles", "clear.sql", "list.sql"),
    recipe!("previews"),
    recipe!("sandbox-gc", "skill-packs.sh"),
    recipe!("session-folders"),
    Recipe {
        name: "session-ledger",
        policy: include_str!("../../examples/session-registry/ledger.toml"),
        files: &[],
    },
    recipe!("session-registry"),
];
