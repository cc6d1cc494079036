//! `lapse init`: a policy from what a scan finds, or from a recipe.

use crate::cli::failure::plainly;
use crate::cli::location::HERE;
use crate::cli::recipes::RECIPES;
use crate::cli::{Context, Ending, Exit, Failure};
use lapse::view::{self, Scan};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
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
    let (policy, schema) = (
        format!("#:schema ./{SCHEMA}\n{text}"),
        format!("{:#}\n", view::schema()),
    );
    let schema_path = Some(path.with_file_name(SCHEMA)).filter(|it| it.symlink_metadata().is_err());
    let files = others
        .into_iter()
        .chain(schema_path.map(|it| (it, &schema[..])));
    create_all(files.chain([(path.clone(), &policy[..])]))?;
    console.say(format_args!(
        "Wrote {} with {what}, and {SCHEMA} for editors.",
        path.display()
    ));
    console.say(next);
    Ok(Exit::Done)
}

fn starter(context: &Context, path: &Path) -> Result<(String, usize), Failure> {
    let scan = Scan {
        clean: &super::clean::own(context, path)?,
        path,
        entries: Default::default(),
        policy: None,
        is_named: false,
        no_exec: false,
        gaps: Vec::new(),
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

/// No file gets its name until all have been written, so a full disk leaves none.
fn create_all<'t>(files: impl Iterator<Item = (PathBuf, &'t str)>) -> Result<(), Failure> {
    let draft = |(path, text): (PathBuf, &str)| {
        let mut builder = tempfile::Builder::new();
        let builder = builder
            .prefix(".lapse-tmp-")
            .permissions(PermissionsExt::from_mode(0o666));
        let written = builder
            .tempfile_in(Path::new(".").join(&path).with_file_name(""))
            .and_then(|draft| {
                draft.as_file().write_all(text.as_bytes())?;
                draft.as_file().sync_all().map(|()| draft)
            });
        Ok((written.map_err(|error| unwritten(&path, &error))?, path))
    };
    for (draft, path) in files.map(draft).collect::<Result<Vec<_>, Failure>>()? {
        draft
            .persist_noclobber(&path)
            .map_err(|it| unwritten(&path, &it.error))?;
    }
    Ok(())
}
