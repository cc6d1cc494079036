//! The error of every parser of a single value.

/// Why a value cannot be used. The two parts stay apart because either may quote the user's text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem}{}", .help.as_ref().map(|help| format!("; {help}")).unwrap_or_default())]
pub struct Invalid {
    /// What is wrong.
    pub problem: String,
    /// What to write instead.
    pub help: Option<String>,
}

impl Invalid {
    pub fn new(problem: impl Into<String>) -> Self {
        Self {
            problem: problem.into(),
            help: None,
        }
    }

    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }
}
