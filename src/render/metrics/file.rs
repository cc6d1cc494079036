//! Prometheus's text format: writing a file, and reading the one before it.

use std::collections::BTreeMap;
use std::fmt::Write;

/// A metric's values, each by its labels after `policy`, as they are written.
pub type Series = BTreeMap<String, f64>;

/// `name="value"` for each pair.
pub fn labels(pairs: &[(&str, &str)]) -> String {
    let label = |(name, value): &(&str, &str)| {
        format!(
            "{name}=\"{}\"",
            value
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n")
        )
    };
    pairs.iter().map(label).collect::<Vec<_>>().join(",")
}

/// What an earlier run has written.
#[derive(Default)]
pub struct Previous {
    /// Its `policy` label, as it is written.
    pub policy: Option<String>,
    metrics: BTreeMap<String, Series>,
}

impl Previous {
    pub fn parse(text: &str) -> Self {
        let sample = regex::bytes::RegexBuilder::new(
            r#"^([a-z_]+)\{(policy="(?:[^"\\]|\\.)*"),?(.*)\} ([^ ]+)$"#,
        )
        .unicode(false)
        .build();
        let sample = sample.expect("the pattern is valid");
        let mut previous = Self::default();
        for found in text
            .lines()
            .filter_map(|line| sample.captures(line.as_bytes()))
        {
            let [name, policy, labels, value] = found
                .extract()
                .1
                .map(|part| String::from_utf8_lossy(part).into_owned());
            previous.policy = Some(policy);
            if let Ok(value) = value.parse() {
                previous
                    .metrics
                    .entry(name)
                    .or_default()
                    .insert(labels, value);
            }
        }
        previous
    }

    pub fn series(&self, name: &str) -> Series {
        self.metrics.get(name).cloned().unwrap_or_default()
    }
}

pub struct File<'a> {
    pub text: String,
    /// The label of every series.
    pub policy: String,
    pub previous: &'a Previous,
}

impl File<'_> {
    fn add(&mut self, name: &str, kind: &str, help: &str, series: Series) {
        if !series.is_empty() {
            let _ = writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}");
        }
        for (labels, value) in series {
            let comma = if labels.is_empty() { "" } else { "," };
            let _ = writeln!(
                self.text,
                "{name}{{{}{comma}{labels}}} {value}",
                self.policy
            );
        }
    }

    /// With no `series`, this run cannot tell, and the earlier values stand. An alert must not end
    /// just because a run has failed.
    pub fn gauge(&mut self, name: &str, help: &str, series: Option<Series>) {
        self.add(
            name,
            "gauge",
            help,
            series.unwrap_or_else(|| self.previous.series(name)),
        );
    }

    /// Adds this run's `series` to the earlier values.
    pub fn counter(&mut self, name: &str, help: &str, series: Series) {
        let mut totals = self.previous.series(name);
        for (labels, value) in series {
            *totals.entry(labels).or_default() += value;
        }
        self.add(name, "counter", help, totals);
    }
}
