//! Leases, and how one is made atomic against a deletion in another process.
//!
//! A lease has to be quick, so its taker knows nothing of the graph. It only writes a name down. An apply
//! knows the graph, but decided on it seconds ago. Each side therefore writes first and reads second:
//!
//! | | Writes | Then reads | And if it finds the other |
//! |---|---|---|---|
//! | A lease | its name, to the `store` | what is `underway` | waits until that deletion has ended |
//! | An apply | all the names of what it is about to delete, to `underway` | the `store` | leaves it all alone |
//!
//! Whichever comes second sees the first. So no deletion begins after a lease has been written, and none is
//! still going on when the lease returns. A deletion here is that of a whole *family*: a record with all
//! that it owns, or a unit.
//!
//! **Locking.** A lease is written under a `flock` of the state's folder. An apply that cannot write what is
//! under way, as on a full disk, holds that lock shared instead, so leases then wait for all its deletions.
//!
//! **Crashes.** An apply holds a `flock` on its file in `underway`. A file that is not locked tells of deletions that
//! were cut short, and `engine::revival` sees to those before a lease answers.
//!
//! **Cost.** Both are files of lines that are only appended to, and not flushed to the disk. A lease appends one line, and
//! an apply three for each batch of deletions. They are not in the database, since a commit there takes milliseconds.

mod lines;
mod store;
mod underway;

pub use store::{End, Follower, Store, Stored, Watch};
pub use underway::{LockedOut, Mark, Noted, Stage, Underway, UnderwayFile, Writer};
