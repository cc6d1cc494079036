//! Faults in JSON: a document is cut off, or a field is missing, renamed or of another type.

use serde_json::{Value, json};

use super::{Seen, Trial, dice};
use crate::harness::World;
use proptest::prelude::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    Missing,
    Renamed,
    Retyped,
}

/// The pointer to each value in a document, at one depth after another.
fn levels(document: &Value) -> Vec<Vec<String>> {
    let inside = |pointer: &String| -> Vec<String> {
        let keys: Vec<String> = match document.pointer(pointer).unwrap() {
            Value::Object(fields) => fields
                .keys()
                .map(|key| key.replace('~', "~0").replace('/', "~1"))
                .collect(),
            // The items of a long list are alike.
            Value::Array(items) => (0..if items.len() > 3 { 1 } else { items.len() })
                .map(|index| index.to_string())
                .collect(),
            _ => Vec::new(),
        };
        keys.iter().map(|key| format!("{pointer}/{key}")).collect()
    };
    let deeper = |level: &Vec<String>| {
        Some(Vec::from_iter(level.iter().flat_map(inside))).filter(|it| !it.is_empty())
    };
    std::iter::successors(Some(vec![String::new()]), deeper).collect()
}

impl Damage {
    /// A list with an item less is well-formed, so only a field can be missing.
    fn fits(self, document: &Value, pointer: &str) -> bool {
        let is_field = pointer
            .rsplit_once('/')
            .is_some_and(|(parent, _)| document.pointer(parent).unwrap().is_object());
        self == Self::Retyped || is_field
    }

    fn apply(self, document: &mut Value, pointer: &str) {
        if self == Self::Retyped {
            let value = document.pointer_mut(pointer).unwrap();
            *value = if value.is_object() {
                json!("text")
            } else {
                json!({ "was": value })
            };
            return;
        }
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let fields = document
            .pointer_mut(parent)
            .unwrap()
            .as_object_mut()
            .unwrap();
        let value = fields
            .shift_remove(&key.replace("~1", "/").replace("~0", "~"))
            .unwrap();
        if self == Self::Renamed {
            fields.insert(format!("{key}2"), value);
        }
    }
}

/// Damages each value of `document` that `is_a_fault`, and has `run` plan with the result.
///
/// lapse reads few of a reply's hundreds of fields. So all at one depth are damaged together, and
/// only a group that makes a difference is halved, down to single fields. Those below the top
/// level get `most` runs, and the seed picks among them.
pub fn damage_each(
    trial: &mut Trial,
    (name, document): (&str, &Value),
    (damage, most): (Damage, usize),
    is_a_fault: impl Fn(&str) -> bool,
    run: impl Fn(String) -> Seen,
) {
    let mut groups = levels(document);
    for group in &mut groups {
        group.retain(|pointer| damage.fits(document, pointer) && is_a_fault(pointer));
    }
    let (mut dice, mut deep_runs) = (dice(), 0);
    groups.sort_by_cached_key(|_| dice.next_u32());
    while let Some(mut group) = groups.pop() {
        let is_deep = group
            .first()
            .is_some_and(|pointer| pointer.matches('/').count() > 1);
        deep_runs += usize::from(is_deep);
        if is_deep && deep_runs > most {
            continue;
        }
        group.sort_by_cached_key(|_| dice.next_u32());
        let mut damaged = document.clone();
        group
            .iter()
            .for_each(|pointer| damage.apply(&mut damaged, pointer));
        match &group[..] {
            [] => {}
            [pointer] => drop(trial.check(
                format!("{damage:?} {pointer} in {name}"),
                &run(damaged.to_string()),
            )),
            _ => {
                trial.runs += 1;
                if run(damaged.to_string()) != trial.clean {
                    groups.extend([group.split_off(group.len() / 2), group]);
                }
            }
        }
    }
}

/// Damages a store, or a file that a stand-in prints. Without a field that `may_lack`, such as an
/// entry, it would be a well-formed lie. The empty pointer stands for all of it.
pub fn damage_file(
    trial: &mut Trial,
    world: &World,
    args: &str,
    file: &str,
    may_lack: impl Fn(&str) -> bool,
) {
    let text = world.read(file);
    let written = world.path(file).metadata().unwrap().modified().unwrap();
    let write = |text: &str| {
        std::fs::File::open(world.write(file, text))
            .unwrap()
            .set_modified(written)
            .unwrap()
    };
    let run = |text: String| {
        write(&text);
        Seen::of_plan(&world.lapse(args))
    };
    let lengths = [0, 1, text.len() / 2, text.trim_end().len() - 1];
    for length in lengths.into_iter().skip(may_lack("").into()) {
        trial.check(
            format!("{file} cut to {length} bytes"),
            &run(text[..length].into()),
        );
    }
    let document = serde_json::from_str(&text).unwrap();
    for damage in [Damage::Missing, Damage::Renamed, Damage::Retyped] {
        let is_a_fault = |pointer: &str| damage == Damage::Retyped || !may_lack(pointer);
        damage_each(
            trial,
            (file, &document),
            (damage, usize::MAX),
            is_a_fault,
            run,
        );
    }
    write(&text);
}
