//! What a kind has to say about one of its resources, beside the decision.

use super::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// What tells it from its namesakes, such as a record's store or group.
    pub place: Option<Text>,
    /// What its deletion also removes, although that is no resource.
    pub takes_along: Vec<Text>,
    /// More words for its line in the plan.
    pub remarks: Vec<String>,
    /// It lies in the trash, and had this name.
    pub origin: Option<Text>,
    /// What deleting it is called, if not that.
    pub verb: Option<&'static str>,
    /// For `why`: what its age comes from.
    pub dated_by: Option<Text>,
}
