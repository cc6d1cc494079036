//! `lapse init`: a policy from what a scan finds, or from a recipe.

use crate::cli::failure::plainly;
use crate::cli::location::HERE;
use crate::cli::recipes::RECIPES;
use crate::cli::{Context, Ending, Exit, Failure};
use lapse::view::{self, Scan};
use std::io::Write;
use std::path::{Path, PathBuf};

const SCHEMA: &str = "lapse.schema.json";

pub fn run(context: &Context, recipe: Option<&str>) -> Ending {
    let Context {
        common, console, ..
    } = context;
    let given = common.given_policy.as_deref().unwrap_or(Path::new(HERE));
    if given.as_os_str().as_encoded_bytes().ends_with(b"/") {
        std::fs::create_dir_all(given).map_err(|error| unwritten(given, &error))?;
    }
    let path = if given.is_dir() {
        given.join(HERE)
    } else {
        given.into()
    };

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
        return Err(Failure::usage(format_args!(
            "{} exists, and `init` never overwrites",
            taken.display()
        )));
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
            let (text, rules) = starter(
                context,
                &Path::new(".").join(path.parent().unwrap_or(&path)),
            )?;
            let what = format!(
                "{rules} suggested rule{}, all off",
                if rules == 1 { "" } else { "s" }
            );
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
        create(&schema, &format!("{:#}\n", view::schema()))?;
    }
    console.say(format_args!(
        "Wrote {} with {what}, and {SCHEMA} for editors.",
        path.display()
    ));
    console.say(next);
    Ok(Exit::Done)
}

fn starter(context: &Context, path: &Path) -> Result<(String, usize), Failure> {
    let builder = &super::scan::without_policy(context)?;
    let scan = Scan {
        builder,
        path,
        entries: Default::default(),
        policy: None,
        is_named: false,
        no_exec: false,
        gap: None,
    };
    context.signals.listen();
    let _spinner = context.console.counter("Scanning", scan.entries.clone());
    Ok(view::starter(&scan)?)
}

fn unwritten(path: &Path, error: &std::io::Error) -> Failure {
    Failure::usage(format_args!(
        "cannot write {} ({})",
        path.display(),
        plainly(error)
    ))
}

fn create(path: &Path, text: &str) -> Result<(), Failure> {
    let written =
        std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| unwritten(path, &error))
}
