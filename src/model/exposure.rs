//! What stands between a resource and its deletion, whatever its age.

use super::Doubt;

#[derive(Clone, Debug)]
pub struct Exposure {
    pub shield: Shield,
    /// It runs, and its rules would stop it.
    pub is_stopped: bool,
}

/// From the strongest to none. Each text is the evidence.
#[derive(Clone, Debug)]
pub enum Shield {
    /// No rule can delete it.
    Unmatched,
    /// Only a change to the policy, or to a marker, lets it go.
    Lasting(String),
    /// It is held now, and may go once that ends.
    Passing(String),
    Doubtful(Doubt),
    None,
}
