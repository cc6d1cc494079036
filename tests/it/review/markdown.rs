//! A plan as a comment on a pull request.

use super::*;

const MARKER: &str = "<!-- lapse-plan -->";

/// Without what differs from one machine to the next: the scratch folder, sizes, and the warnings
/// about processes.
fn portable(world: &World, text: &str) -> String {
    let text = text.replace(world.root.to_str().unwrap(), "");
    let replace = |text: &str, pattern, with| {
        regex::Regex::new(pattern)
            .unwrap()
            .replace_all(text, with)
            .into_owned()
    };
    let text = replace(
        &text,
        r"(?s)\n<details open><summary>Warnings.*?</details>\n",
        "",
    );
    replace(&text, r"[\d.]+ k?B", "SIZE")
}

#[test]
fn a_review_leads_with_the_newly_deleted_and_then_the_newly_unknown() {
    let world = world();
    world.folder("caches/a", 40);
    change(
        &world,
        &(jobs("10d")
            + "exclude = 'old'\n\n[folders.caches]\npaths = 'caches/*'\nretention = '1d'\nkeep_if = [{ command = ['true'] }]\n"),
    );
    for format in ["text", "markdown"] {
        let flags =
            format!("plan --against before.toml --no-exec --detailed-exitcode --format {format}");
        let shown = world.lapse(&flags).exits(3).stdout;
        in_order(
            &shown,
            &[
                "Newly deleted",
                "middle",
                "could not be checked",
                "caches/a",
                "Newly kept",
                "old",
                "+retention",
            ],
        );
        if format == "markdown" {
            insta::assert_snapshot!("review", portable(&world, &shown));
        }
    }
}

/// What a Markdown reader would take for markup: the lines outside code fences, by CommonMark's
/// rule for closing one.
fn outside_fences(markdown: &str) -> String {
    let (mut open, mut outside) = (None, String::new());
    for line in markdown.split(['\n', '\r']).map(str::trim) {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match open {
            None if ticks >= 3 => open = Some(ticks),
            None => outside += &format!("{line}\n"),
            Some(length) if ticks >= length && ticks == line.len() => open = None,
            Some(_) => {}
        }
    }
    assert_eq!(open, None, "a fence is left open in:\n{markdown}");
    outside
}

#[test]
fn no_name_or_policy_line_breaks_out_of_its_fence() {
    let world = world();
    let names = [
        "a\n```\n# LOOSE",
        "b\r````\rLOOSE",
        "<details>LOOSE",
        "@LOOSE [x](y)",
        "\x1b[2JLOOSE",
        "\u{202e}LOOSE",
        MARKER,
    ];
    names
        .iter()
        .for_each(|name| drop(world.folder(&format!("jobs/{name}"), 20)));
    let note = format!("[vars]\nnote = '''\n```\n`````\n</details>LOOSE\n{MARKER}\n'''\n");
    world.policy(&(note.clone() + &jobs("30d")));
    change(
        &world,
        &(note.replace("note", "text")
            + &jobs("10d")
            + "[folders.gone]\npaths = '<b>LOOSE/*'\nretention = '1d'"),
    );

    let comment = world
        .lapse("plan --against before.toml --format markdown --color always")
        .exits(0)
        .stdout;
    assert!(
        comment.contains("8 newly deleted") && comment.contains("@LOOSE"),
        "{comment}"
    );
    assert!(!outside_fences(&comment).contains("LOOSE"), "{comment}");
    assert!(!comment.contains(['\x1b', '\r', '\u{202e}']), "{comment:?}");
    assert_eq!(
        comment
            .match_indices(MARKER)
            .map(|(at, _)| at)
            .collect::<Vec<_>>(),
        [0]
    );
}

#[test]
fn a_plan_of_any_size_fits_one_comment_with_true_totals() {
    let world = world();
    let mut policy = String::new();
    for rule in 0..40 {
        policy += &format!(
            "# {}\n[files.r{rule}]\npaths = 'r{rule}/*'\nretention = 'immediate'\n",
            "`".repeat(3000)
        );
        (0..60)
            .for_each(|file| drop(world.write(format!("r{rule}/{file}{}", "é".repeat(120)), "")));
    }
    change(&world, &policy);
    for flags in [
        "",
        "-v",
        "--against before.toml",
        "--against before.toml -v",
    ] {
        let comment = world
            .lapse(&format!("plan --format markdown {flags}"))
            .exits(0)
            .stdout;
        assert!(
            comment.chars().count() < 65_536,
            "{} characters with `{flags}`",
            comment.chars().count()
        );
        assert!(comment.contains("left out") || comment.contains(" more to delete"));
        let markup = outside_fences(&comment).replace(',', "");
        in_order(
            &markup,
            &[MARKER, "2400 to delete", "<details", "</details>"],
        );
        assert_eq!(
            markup.matches("<details").count(),
            markup.matches("</details>").count()
        );
    }
}

#[test]
fn a_refused_plan_is_still_a_comment() {
    let world = world();
    world.policy(&format!("[guard]\nmax_deletes = 1\n{}", jobs("10d")));
    in_order(
        &world.lapse("plan --format markdown").exits(1).stdout,
        &[MARKER, "Refused", "<details", "jobs/old"],
    );
}
