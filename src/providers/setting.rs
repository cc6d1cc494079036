//! What a policy says to each provider, and how the policy's reader hands it over.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use super::added::{Added, User, Users};
use super::{Provider, docker, files, probes, records};
use crate::model::Kind;
use crate::policy::{Description, Field, KindReader, Minutes, Part};

/// One rule of a policy, or one of the provider's own tables, for [`Provider::configure`]. A value of the wrong type is
/// reported as a mistake in the policy, with its line, and reads as absent.
pub struct Setting<'s, 'a>(
    pub(super) Part<'s, 'a>,
    /// What [`Self::users`] has read.
    pub(super) RefCell<Vec<User>>,
);

impl<'a> Setting<'_, 'a> {
    /// The whole rule or table.
    fn whole(&self) -> Option<Field<'a>> {
        match &self.0 {
            Part::Rule(_, table, _) => Some(table.field),
            Part::Table(_, field) => Some(*field),
            Part::Condition(..) | Part::Owned(..) | Part::TableAfterRules(..) => None,
        }
    }

    fn field(&self, key: &str) -> Option<Field<'a>> {
        self.whole()?.entries().into_iter().find(|it| it.key == key)
    }

    /// `registries` and `main`, if this is the table `[registries.main]` and no rule. All tables come before the rules.
    pub fn table(&self) -> Option<(&str, &str)> {
        let Part::Table(key, field) = &self.0 else {
            return None;
        };
        Some((key, field.key))
    }

    /// Whether the key is there, whatever its value.
    pub fn has(&self, key: &str) -> bool {
        self.field(key).is_some()
    }

    /// The clusters and engines of a key that [`Key::users`](crate::provider::Key::users) has made. `hosts` has each
    /// name by which they know the place, such as `registry.example.com:5000`.
    pub fn users(&self, key: &str, hosts: &[String]) -> Option<Users> {
        let users = Users::read(self.field(key)?, hosts);
        self.1.borrow_mut().extend_from_slice(users.all());
        Some(users)
    }

    /// The rule's address, such as `jobs.old`.
    pub fn rule(&self) -> String {
        let Part::Rule(head, table, _) = &self.0 else {
            return String::new();
        };
        format!("{}.{}", head.kind.word, table.field.key)
    }

    /// A string, with its variables filled in.
    pub fn text(&self, key: &str) -> Option<String> {
        self.field(key)?.text()
    }

    /// A path. A relative one starts at the policy's folder, and `~` is the home folder.
    pub fn path(&self, key: &str) -> Option<std::path::PathBuf> {
        Some(self.field(key)?.absolute_path()?.path().into())
    }

    /// A list of strings. One string is a list of one, and a missing key an empty list.
    pub fn texts(&self, key: &str) -> Vec<String> {
        let items = self.field(key).into_iter().flat_map(|field| field.items());
        items.filter_map(|item| item.text()).collect()
    }

    /// `true` or `false`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.field(key)?.flag()
    }

    /// A duration, such as `"14d"`.
    pub fn duration(&self, key: &str) -> Option<Duration> {
        self.field(key)?.duration(Minutes::Ambiguous)
    }

    /// Refuses the policy. The message points at `key`, or at the whole if it lacks that key.
    pub fn refuse(&self, key: &str, problem: &str, help: &str) {
        if let Some(field) = self.field(key).or(self.whole()) {
            field.wrong::<()>(problem, help);
        }
    }
}

/// Makes a provider that has not seen a policy yet.
pub type Prototype = Arc<dyn Fn() -> Box<dyn Provider> + Send + Sync>;

/// All the providers, each with what one policy says to it.
#[derive(Debug, Default)]
pub struct Settings {
    pub docker: docker::Settings,
    #[cfg(feature = "kubernetes")]
    pub kubernetes: super::kubernetes::Settings,
    added: Vec<Added>,
    pub records: records::Settings,
    pub probes: probes::Settings,
    pub files: files::Settings,
}

impl Settings {
    pub fn with(prototypes: &[Prototype]) -> Self {
        let own: [Box<dyn Provider>; _] = [
            #[cfg(feature = "registry")]
            Box::<super::registry::Registries>::default(),
        ];
        let all = own.into_iter().chain(prototypes.iter().map(|make| make()));
        Self {
            added: all.map(Added::new).collect(),
            ..Self::default()
        }
    }

    /// The clusters and engines that the policy says to use any provider's items.
    #[cfg(feature = "kubernetes")]
    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.added.iter().flat_map(|it| &it.users)
    }

    /// In the order that they add to the graph. A provider can name the resources of those before it, and
    /// `files` comes last because any other may own or mount a path.
    pub fn providers(&self) -> Vec<&dyn Provider> {
        let mut all: Vec<&dyn Provider> = vec![&self.docker];
        #[cfg(feature = "kubernetes")]
        all.push(&self.kubernetes);
        all.extend(self.added.iter().map(|it| it as &dyn Provider));
        all.extend([&self.records as &dyn Provider, &self.probes, &self.files]);
        all
    }

    /// Refuses an added provider that has no kind, or a word that is taken.
    pub fn check_words(&self) -> Result<(), crate::policy::Invalid> {
        if self.added.iter().any(|it| it.describe().items.is_empty()) {
            return Err(crate::policy::Invalid::new("a provider describes no kind"));
        }
        let descriptions = self.descriptions();
        let mut seen = crate::model::HashSet::from_iter([crate::model::SOURCE]);
        let kind = descriptions
            .iter()
            .flat_map(Description::all_kinds)
            .find(|kind| !seen.insert(*kind));
        match kind
            .map(Kind::word)
            .or(crate::policy::Language::new(descriptions).clash())
        {
            Some("") => Err(crate::policy::Invalid::new(
                "a provider describes an empty word",
            )),
            Some(word) => Err(crate::policy::Invalid::new(format!(
                "a provider describes `{word}`, which already has a meaning in a policy"
            ))),
            None => Ok(()),
        }
    }

    /// The provider of a kind that is in a plan.
    pub fn provider_of(&self, kind: Kind) -> &dyn Provider {
        let has_it = |it: &&dyn Provider| it.describe().all_kinds().any(|own| own == kind);
        self.providers()
            .into_iter()
            .find(has_it)
            .expect("only a provider declares kinds")
    }

    /// The kind that plans and history call by this word.
    pub fn kind_named(&self, word: &str) -> Option<Kind> {
        self.descriptions()
            .iter()
            .flat_map(Description::all_kinds)
            .find(|kind| kind.word() == word)
    }
}

impl KindReader for Settings {
    fn descriptions(&self) -> Vec<Description> {
        self.providers().iter().map(|it| it.describe()).collect()
    }

    fn read(&mut self, part: Part) {
        let mut all: Vec<&mut dyn Provider> = vec![
            &mut self.docker,
            &mut self.records,
            &mut self.probes,
            &mut self.files,
        ];
        #[cfg(feature = "kubernetes")]
        all.push(&mut self.kubernetes);
        all.extend(self.added.iter_mut().map(|it| it as &mut dyn Provider));
        let provider = all.into_iter().find(|it| part.is_for(&it.describe()));
        provider
            .expect("only a provider declares keys")
            .configure(&mut Setting(part, RefCell::default()));
    }
}
