//! `lapse init`: a policy from what a scan finds, or from a recipe.

mod recipes;
mod starter;

use std::io::Write;
use std::path::{Path, PathBuf};

use self::recipes::RECIPES;
use super::scan::real_folder;
use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::location::HERE;
use crate::cli::stored::{WriteError, folder_of};
use crate::cli::{Ending, Exit};
use crate::kinds::Rulebook;
use crate::model::counted;

const SCHEMA: &str = "lapse.schema.json";

pub fn recipe_names() -> impl Iterator<Item = &'static str> {
    RECIPES.iter().map(|recipe| recipe.name)
}

pub fn run(common: &Common, console: &Console, recipe: Option<&str>) -> Ending {
    let given = common.given_policy.as_deref().unwrap_or(Path::new(HERE));
    if given.as_os_str().as_encoded_bytes().ends_with(b"/") {
        std::fs::create_dir_all(given).map_err(|error| WriteError {
            path: given.into(),
            error,
        })?;
    }
    let path = if given.is_dir() {
        given.join(HERE)
    } else {
        given.into()
    };
    let folder = folder_of(&path);
    let recipe = RECIPES.iter().find(|known| Some(known.name) == recipe);
    let others = recipe.iter().flat_map(|recipe| recipe.files);
    let others: Vec<(PathBuf, &str)> = others
        .map(|(name, text)| (path.with_file_name(name), *text))
        .collect();
    if let Some(taken) = others
        .iter()
        .map(|(path, _)| path)
        .chain([&path])
        .find(|path| path.symlink_metadata().is_ok())
    {
        return Err(Failure::PolicyExists {
            path: taken.clone(),
        });
    }

    let (text, what, next) = match recipe {
        Some(recipe) => {
            let lines = recipe
                .policy
                .split_inclusive('\n')
                .filter(|line| !line.starts_with("#:schema"));
            (
                lines.collect(),
                format!("the recipe {}", recipe.name),
                "Check its [vars], then run `lapse plan`.",
            )
        }
        None => {
            let (text, rules) = starter::starter(console, &real_folder(&folder)?)?;
            let what = format!("{}, all off", counted(rules, "suggested rule"));
            let next = match rules {
                0 => "Start from the example in it, or from `lapse init --recipe NAME`.",
                _ => "Preview them with `lapse plan --include-off --older-than 30d`.",
            };
            (text, what, next)
        }
    };
    create(&path, &format!("#:schema ./{SCHEMA}\n{text}"))?;
    for (path, text) in others {
        create(&path, text)?;
    }
    let schema = path.with_file_name(SCHEMA);
    if schema.symlink_metadata().is_err() {
        create(&schema, &format!("{:#}\n", Rulebook::schema()))?;
    }
    console.say(format_args!(
        "Wrote {} with {what}, and {SCHEMA} for editors.",
        path.display()
    ));
    console.say(next);
    Ok(Exit::Done)
}

fn create(path: &Path, text: &str) -> Result<(), WriteError> {
    let written =
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| WriteError {
        path: path.into(),
        error,
    })
}
