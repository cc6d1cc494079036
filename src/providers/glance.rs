//! The readings that take only a few system calls, which are read once more just before a deletion.
//!
//! A look stays fresh for seconds, and a hook may run in that time. If `current` is switched to a
//! release meanwhile, the look still says that nothing links to it. So each deletion carries the
//! quick questions that it rests on, with what they said. Any news sends it back for a new look.

use std::sync::Arc;

use super::files::readings as files;
use super::probes::readings::{self as probes, ListSource};
use super::{Answer, Inventory, Question, World};
use crate::model::{HashMap, HashSet, Place, Reading, Text, digest};

/// By the index of the resource.
pub type Glances = HashMap<usize, Vec<Arc<Glance>>>;

/// More paths than this are not a few system calls.
const FEW: usize = 16;

pub struct Glance {
    question: Question,
    signs: HashSet<Text>,
    /// It lists a folder or reads a file of any size, so it is repeated only where a command may
    /// have run since the look.
    pub is_slow: bool,
}

impl Glance {
    /// `None` for a question that is left to the looks.
    pub(super) fn of(question: &Question, reading: &Reading<Answer>) -> Option<Self> {
        let places = match question {
            Question::Files(files::Question::Find(files::ask::Find { place }))
            | Question::Probes(
                probes::Question::PidFiles(probes::ask::PidFiles { place })
                | probes::Question::Locked(probes::ask::Locked { place }),
            ) => std::slice::from_ref(place),
            Question::Probes(probes::Question::List(probes::ask::List {
                source: ListSource::Files(places),
                ..
            })) => places,
            _ => return None,
        };
        let is_a_search = |place: &Place| place.glob.rest.windows(2).any(|pair| pair == b"**");
        let Reading::Known(answer) = reading else {
            return None;
        };
        (!places.iter().any(is_a_search)).then(|| Self {
            question: question.clone(),
            signs: signs(answer),
            is_slow: matches!(question, Question::Probes(probes::Question::List(_)))
                || places.iter().any(|place| !place.glob.rest.is_empty()),
        })
    }

    /// That these paths, which a floor has picked, are still there.
    pub fn at_picks(paths: Arc<[Text]>) -> Self {
        Self {
            is_slow: paths.len() > FEW,
            question: files::ask::Stat { paths }.into(),
            signs: HashSet::default(),
        }
    }

    /// Whether it shows a sign that it did not show at the look, or cannot be read.
    pub fn has_news(&self, world: &World) -> bool {
        let answers = world.answer(&Inventory::default(), &[&self.question]);
        answers.iter().any(|(_, reading)| match reading {
            Reading::Known(answer) => !signs(answer).is_subset(&self.signs),
            Reading::Unknown(_) => true,
        })
    }
}

/// All in an answer that could keep a resource. A sign that has gone is no news, since the run's own
/// deletions do that.
fn signs(answer: &Answer) -> HashSet<Text> {
    let sign_if = |is_so: bool| HashSet::from_iter(is_so.then(Text::default));
    let joined = |parts: Vec<&[u8]>| Text::from(digest(parts.join(&0)));
    match answer {
        Answer::Files(answer) => match &**answer {
            files::Answer::Find(found) => {
                let mut signs = sign_if(found.iter().all(|it| it.leads_to.is_empty()));
                signs.extend(found.iter().map(|it| {
                    joined(
                        it.leads_to
                            .iter()
                            .chain([&it.path])
                            .map(AsRef::as_ref)
                            .collect(),
                    )
                }));
                signs
            }
            files::Answer::Stat(all) => {
                sign_if(!all.iter().all(|it| matches!(it, Reading::Known(Some(_)))))
            }
            _ => HashSet::default(),
        },
        Answer::Probes(answer) => match &**answer {
            probes::Answer::PidFiles(files) => {
                files.iter().map(|it| it.pid.to_string().into()).collect()
            }
            probes::Answer::Locked(is_locked) => sign_if(*is_locked),
            probes::Answer::List(items) => {
                HashSet::from_iter([joined(items.iter().map(AsRef::as_ref).collect())])
            }
            _ => HashSet::default(),
        },
        _ => HashSet::default(),
    }
}
