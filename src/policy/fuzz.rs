//! Random input for every parser that lapse has of its own: no panic, and no hang. `PROPTEST_CASES`
//! runs more.

use jiff::tz::TimeZone;
use proptest::prelude::*;

use super::dates;
use super::dates::read_time;
use super::path_pattern::{PathMatcher, PathSet, spell_out, split_fixed};
use super::pattern::{Captures, Pattern, escape};
use super::source::Source;
use super::template::{PlaceTemplate, Template};
use super::units::{Minutes, Sizing, parse_duration, show_duration};
use super::vars::{Spelled, Surroundings};
use crate::model::{Case, Glob, Time, parts, seeded};
use crate::providers::Rulebook;

/// Text that is mostly made of the pieces that a parser gives a meaning to.
fn text(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => proptest::sample::select(pieces).prop_map(String::from), 1 => any::<char>().prop_map(String::from)];
    proptest::collection::vec(piece, 0..14).prop_map(|pieces| pieces.concat())
}

const GLOB: &[&str] = &[
    "*", "**", "?", "[", "]", "!", "-", "{", "}", ",", ":", "/", ".", "\\", "$", "a", "b", "é",
    "{x}", "{y:", "..", "=", "field.", "${var.v}", "${env.", ":-", "~",
];
const AMOUNT: &[&str] = &[
    "0",
    "1",
    "30",
    "99999999999999999999",
    ".",
    " ",
    "-",
    "+",
    "e",
    "m",
    "mo",
    "d",
    "h",
    "ms",
    "y",
    "GB",
    "%",
    "İ",
];
const TIME: &[&str] = &[
    "2026", "01", "31", "-", "T", ":", "12", "Z", "+", " ", ".", "9", "[", "]", "e", "%", "Y", "m",
    "d", "s", "z", "Q", "f", "99999",
];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn patterns_match_or_are_refused(pattern in text(GLOB), path in text(GLOB)) {
        prop_assert!(Pattern::new(&escape(&path)).unwrap().matches(path.as_bytes()));
        for glob in spell_out(&pattern).iter().flatten().flat_map(|text| split_fixed(text, &"/p".into())) {
            let Ok(matcher) = PathMatcher::new(&glob.rest, false) else { continue };
            if matcher.is_match(parts(path.as_bytes()).fold(matcher.start(), |at, name| matcher.step(at, name))) {
                for (_, taken) in matcher.captures(path.as_bytes()) {
                    prop_assert!(taken.is_empty() || path.as_bytes().windows(taken.len()).any(|part| part == &taken[..]));
                }
            }
        }
    }

    #[test]
    fn a_pattern_that_ignores_case_matches_its_own_text_in_any_case(name in "[a-cA-CéÉßΣσİ\u{301}*{. ]{1,8}") {
        let glob = Glob { case: Case::Ignored, ..Glob::new("/P".into(), escape(&format!("x{name}")).into()) };
        let path = format!("/p/X{}", name.to_ascii_uppercase());
        prop_assert!(PathSet::new(&[glob]).unwrap().matches(path.as_bytes()));
    }

    #[test]
    fn a_template_changes_nothing_but_its_placeholders(text in text(GLOB)) {
        let template = Template::new(&Spelled::written(&text));
        let values: Captures = template.placeholders().map(|name| (name.into(), format!("{{{name}}}").into())).collect();
        prop_assert_eq!(template.render(&values).unwrap(), text.as_str().into());
        if let Ok(place) = PlaceTemplate::new(template, &"/p".into()) {
            prop_assert!(place.render(&values).iter().all(|place| place.glob.folder.starts_with(b"/")));
        }
    }

    #[test]
    fn a_duration_reads_back_from_how_it_is_shown(text in text(AMOUNT)) {
        if let Ok(span) = parse_duration(&text, Minutes::Ambiguous) {
            prop_assert_eq!(parse_duration(&show_duration(span), Minutes::Ambiguous), Ok(span));
        }
        prop_assert!(Sizing::parse(&text).iter().all(|free| free.of(1000) > 0));
    }

    #[test]
    fn a_time_is_believable_or_unknown(text in text(TIME), format in proptest::option::of(text(TIME))) {
        let now = Time::from_seconds(1_800_000_000, 0);
        let format = format.filter(|format| dates::check_format(format).is_ok());
        let time = read_time(&text.into(), format.as_deref(), &TimeZone::UTC, now);
        prop_assert!(time.iter().all(|time| time.believed().is_some() && *time <= now.plus(crate::model::DAY)));
    }

    #[test]
    fn a_policy_is_valid_or_its_mistakes_have_a_line(select in text(GLOB), value in text(GLOB), raw in text(&["\"", "'", "[", "]", "=", "\n", "\r", "\t", "a", "\u{feff}", "\u{1b}", "1"])) {
        let [select, value] = [select, value].map(toml::Value::from);
        let records = format!("[records.r]\nfiles = {value}\nselect = {select}\nid = {value}\nretention = 'immediate'\nkeep_if = [{{ path = {value} }}]");
        let files = format!("[files.f]\npaths = {select}\nexclude = {value}\nretention = '1d'");
        for rule in [records, files, raw] {
            let source = Source { name: "p".into(), text: format!("version = 1\nvars.v = {value}\n{rule}") };
            if let Err(mistakes) = Rulebook::parse(&[], &[source], &Surroundings { folder: "/p".into(), home: Some("/h".into()), ..Surroundings::default() }) {
                prop_assert!(mistakes.render().contains(" p:"));
            }
        }
    }
}
