//! What a person should know about a run, although it decides nothing.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub code: WarningCode,
    /// The address of the rule that it is about.
    pub rule: Option<String>,
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

/// What a warning is about. Code that reacts to a warning goes by this, never by its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WarningCode {
    /// A rule's fixed folder does not exist.
    MatchesNothing,
    /// A JSON file is not the store that its rule expects.
    ForeignStore,
    /// The ledger has entries of a rule that the policy does not have.
    OrphanedEntries,
    HiddenProcesses,
    HiddenMounts,
    UnpurgedTrash,
    NotPruned,
    /// An interrupted apply has left a whole folder under another name.
    SetAside,
    /// A flag or a name selects nothing.
    SelectsNothing,
    /// A glob reads as a regular expression.
    NotAGlob,
    /// A path is due by its times, but has only just been made.
    FreshCopy,
    Overruled,
    UnknownSize,
    CeilingUnmet,
    DifferentEngines,
    StateNotSaved,
}

impl WarningCode {
    pub fn says(self, message: impl fmt::Display) -> Warning {
        Warning {
            code: self,
            rule: None,
            message: message.to_string(),
            help: None,
        }
    }
}

impl Warning {
    pub fn of_rule(self, address: &str) -> Self {
        Self {
            rule: Some(address.into()),
            ..self
        }
    }

    pub fn help(self, help: impl fmt::Display) -> Self {
        Self {
            help: Some(help.to_string()),
            ..self
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(rule) = &self.rule {
            write!(f, "{rule}: ")?;
        }
        f.write_str(&self.message)?;
        if let Some(help) = &self.help {
            write!(f, "; {help}")?;
        }
        Ok(())
    }
}
