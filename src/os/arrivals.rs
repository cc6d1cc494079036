//! What arrives in some folders.

pub use super::backend::{Arrivals, Watch};
use crate::model::Text;

pub enum News {
    /// Something with this name was made in the folder, or moved into it.
    Arrived(Watch, Text),
    /// The folder's own times, mode or owner were set. Setting the mtime alone is not reported.
    Touched(Watch),
    /// Anything may have happened in any folder.
    Lost,
}
