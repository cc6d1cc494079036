//! Reading what all `keep_if` conditions share.

use std::time::Duration;

use super::kinds::{AskingRule, KindReader};
use super::table::{Field, Table};
use crate::model::Tries;
use crate::policy::WarningCode;
use crate::policy::rule::{Condition, Probe};
use crate::policy::units::Minutes;

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const INTERVAL: Duration = Duration::from_secs(1);
const MAX_TRIES: u64 = 1000;

pub fn read(item: Field, rule: &AskingRule, kinds: &mut dyn KindReader) -> Option<Condition> {
    let language = &item.reader.language;
    let table = item.table(&language.condition_keys())?;
    let names: Vec<&str> = language
        .conditions
        .iter()
        .map(|condition| condition.key.name)
        .collect();
    let field = table.one_of(&names)?;
    let allowed = language
        .conditions
        .iter()
        .find(|condition| condition.key.name == field.key)?
        .options;
    let options = language.condition_options.iter().map(|option| option.name);
    let stray: Vec<&str> = options.filter(|option| !allowed.contains(option)).collect();
    table.refuse(&stray, &format!("beside `{}`", field.key));
    let earlier = item.reader.warnings.borrow().len();
    let mut condition = None;
    kinds.read(super::Part::Condition(field, &table, rule, &mut condition));
    let condition = condition?;
    let warnings = item.reader.warnings.borrow();
    let slip = warnings[earlier..]
        .iter()
        .find(|it| it.code == WarningCode::NotAPlaceholder);
    Some(Condition {
        slip: slip.map(ToString::to_string),
        ..condition
    })
}

impl Table<'_> {
    /// The time-out of a command that answers a condition.
    pub fn probe_timeout(&self) -> Duration {
        self.timeout(PROBE_TIMEOUT)
    }

    /// The command in `field`, with the options beside it.
    pub fn probe(&self, field: Field, rule: &AskingRule) -> Option<Probe> {
        let count = self
            .get("tries")
            .and_then(|field| match field.positive_count()? {
                count @ ..=MAX_TRIES => Some(count as u32),
                _ => field.wrong(
                    format!("`tries` is over the limit of {MAX_TRIES}"),
                    "use fewer, with a longer `interval`",
                ),
            });
        if !self.has("tries") {
            self.refuse(&["interval"], "without `tries`");
        }
        let tries = Tries {
            count: count.unwrap_or(1),
            keeping: !self.flag("not"),
            interval: self
                .get("interval")
                .and_then(|field| field.duration(Minutes::Implied))
                .unwrap_or(INTERVAL),
            no_says: self.each("no_says", |field| field.text()),
        };
        let timeout = self.timeout(PROBE_TIMEOUT.min(rule.head.timeout));
        Some(Probe {
            command: field.command(Some(&rule.scope.vocabulary), timeout)?,
            tries,
        })
    }
}
