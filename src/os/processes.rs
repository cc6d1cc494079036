//! What both back ends do with the processes that they have read.

use crate::model::{HashMap, HashSet, How, Text, User, last_part};

/// A process may start a child and leave a folder while the others are read. So the processes are
/// listed again until there is no new one, at most this often.
pub const LISTINGS: usize = 4;

/// A process that has not exited.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Living {
    pub pid: u32,
    pub parent: u32,
    /// When it started, which tells it from a later process with its pid.
    pub ticks: u64,
}

/// The program's name and its first arguments. Plans are shared, so it ends before an option or
/// anything else that may carry a secret.
pub fn shown_command(line: &[u8]) -> Option<Text> {
    const MOST_WORDS: usize = 3;
    let mut words = line.split(|&byte| byte == 0 || byte == b' ');
    let program = last_part(words.next().filter(|word| !word.is_empty())?);
    let is_plain = |word: &&[u8]| {
        let is_safe = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        (1..=200).contains(&word.len()) && word[0] != b'-' && word.iter().all(is_safe)
    };
    let shown: Vec<&[u8]> = [program]
        .into_iter()
        .chain(words.take_while(is_plain))
        .take(MOST_WORDS)
        .collect();
    Some(shown.join(&b' ').as_slice().into())
}

/// Forgets all that the run's own `commands` use, and all that their descendants do. Also forgets that lapse and its
/// ancestors work in the `cleaned` folder.
pub fn forget_own_doing(users: &mut [User], commands: &HashSet<u32>, cleaned: Option<&Text>) {
    let parents: HashMap<_, _> = users.iter().map(|user| (user.pid, user.parent)).collect();
    let first = std::os::unix::process::parent_id();
    let callers = std::iter::successors(Some(first), |pid| parents.get(pid).copied());
    let callers: HashSet<u32> = callers
        .take(parents.len())
        .chain([std::process::id()])
        .collect();
    for user in users {
        if cleaned.is_some() && callers.contains(&user.pid) {
            user.uses
                .retain(|it| it.how != How::WorksIn || it.path.as_ref() != cleaned);
        }
        let lineage = std::iter::successors(Some(user.pid), |pid| parents.get(pid).copied());
        if lineage
            .take(parents.len())
            .any(|pid| commands.contains(&pid))
        {
            user.uses.clear();
        }
    }
}
