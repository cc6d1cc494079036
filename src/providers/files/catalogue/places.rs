//! Where the catalogue's fixed places are for one user.

use std::collections::{BTreeMap, BTreeSet};

use super::{CATALOGUE, Disk};
use crate::model::{HashMap, HashSet, Text, Unknown, folders_above, last_part, parent_of};
use crate::os::Environment;

/// Every path has its links resolved.
#[derive(Default)]
pub struct Places {
    pub(super) home: Option<Text>,
    /// The entries at each place, and for each whether it has to be proved there.
    pub(super) entries: HashMap<Text, BTreeMap<&'static String, bool>>,
    pub(super) caches: Vec<Text>,
    pub(super) installed: Vec<Text>,
    /// Those of `PATH`, but for the package manager's.
    pub(super) programs: Vec<Text>,
    pub(super) launchers: Vec<Text>,
    /// The folders above the places.
    pub(super) ways: HashSet<Text>,
    /// The variables that tools' own files set.
    settings: Vec<(Text, Text)>,
}

impl Places {
    pub fn new(disk: &impl Disk, env: &Environment, home: Option<Text>) -> Result<Self, Unknown> {
        let home = home.map(|it| disk.real(&it)).transpose()?.flatten();
        let mut places = Self {
            home,
            ..Self::default()
        };
        let all_real = |paths: Vec<Text>| -> Result<Vec<Text>, Unknown> {
            let real = paths.iter().filter_map(|it| disk.real(it).transpose());
            real.collect()
        };
        let each = |places: &Self, texts: &[&str]| {
            let paths = texts.iter().flat_map(|it| places.spell_out(env, it));
            all_real(paths.collect())
        };
        places.caches = each(
            &places,
            &["$XDG_CACHE_HOME", "~/.cache", "~/Library/Caches"],
        )?;
        let words = |all: &'static [String]| Vec::from_iter(all.iter().map(String::as_str));
        places.installed = each(&places, &words(&CATALOGUE.installed.at))?;
        places.launchers = each(&places, &words(&CATALOGUE.launchers))?;
        for file in each(&places, &words(&CATALOGUE.settings))? {
            // A cache that is not found is only kept.
            let Ok(text) = disk.start_of(&file) else {
                continue;
            };
            let text = String::from_utf8_lossy(&text);
            let lines = text.lines().filter_map(|line| line.split_once('='));
            places
                .settings
                .extend(lines.map(|(name, value)| (name.into(), value.into())));
        }
        let mut programs = places.spell_out(env, "$PATH");
        programs.retain(|it| !matches!(&it[..], b"/bin" | b"/sbin" | b"/usr/bin" | b"/usr/sbin"));
        places.programs = all_real(programs)?;

        for (name, entry) in &CATALOGUE.entries {
            let usual = entry.at.iter().map(|text| (text, false));
            for (text, is_moved) in usual.chain(entry.moved_by.iter().map(|text| (text, true))) {
                for path in places.spell_out(env, text) {
                    let Some(real) = disk.real(&path)? else {
                        continue;
                    };
                    // A link moves it as a variable does.
                    let is_moved = is_moved || last_part(&real) != last_part(&path);
                    places.ways.extend(folders_above(&real).map(Text::from));
                    let entries = places.entries.entry(real).or_default();
                    *entries.entry(name).or_insert(true) &= is_moved;
                }
            }
        }
        let caches = places
            .caches
            .iter()
            .flat_map(|it| folders_above(it).chain([&it[..]]));
        places.ways.extend(caches.map(Text::from));
        Ok(places)
    }

    /// The absolute paths that `~/a`, `$CACHE/a` or `$NAME/a` stands for. A variable may have a list.
    fn spell_out(&self, env: &Environment, text: &str) -> Vec<Text> {
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let starts: Vec<Text> = match first {
            "" => vec!["/".into()],
            "~" => self.home.iter().cloned().collect(),
            "$CACHE" => self.caches.clone(),
            _ => {
                let value = env.get(&first[1..]).unwrap_or_default().as_encoded_bytes();
                let set = self
                    .settings
                    .iter()
                    .filter(|(name, _)| name[..] == first.as_bytes()[1..]);
                let values = set.map(|(_, value)| &value[..]).chain([value]);
                let items = values.flat_map(|it| it.split(|byte| b":,".contains(byte)));
                items
                    .filter(|it| it.starts_with(b"/"))
                    .map(Text::from)
                    .collect()
            }
        };
        let join = |start: Text| {
            if rest.is_empty() {
                start
            } else {
                start.join(rest)
            }
        };
        starts.into_iter().map(join).collect()
    }

    /// The paths that a script or a service's file may name. It is not parsed: `exec "$HOME/a b/run" ~/c` gives
    /// `a b/run`, `a` and `c` in the home folder.
    pub(super) fn named_in(&self, text: &[u8]) -> BTreeSet<Text> {
        let quoted = text.split(|byte| b"\"'<>\r\n".contains(byte));
        let words = quoted.flat_map(|it| it.split(|byte| b" \t=:;()".contains(byte)).chain([it]));
        let path = |word: &[u8]| {
            let at_home = ["~/", "$HOME/", "${HOME}/", "%h/"]
                .iter()
                .find_map(|it| word.strip_prefix(it.as_bytes()));
            match at_home {
                Some(rest) => Some(self.home.as_ref()?.join(rest)),
                None => word.starts_with(b"/").then(|| word.into()),
            }
        };
        words
            .map(|it| it.strip_prefix(b"#!").unwrap_or(it))
            .filter_map(path)
            .collect()
    }

    /// The home folder is no project, and neither is a folder above it, even with a repository of
    /// dotfiles in it.
    pub(super) fn may_be_a_project(&self, folder: &[u8]) -> bool {
        let is_home = |home: &Text| crate::model::at_or_below(home, folder);
        parent_of(folder).is_some() && !self.home.as_ref().is_some_and(is_home)
    }
}
