//! Answers a batch of questions side by side: those that compute on the cores, those that wait on threads of
//! their own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::Builder;

use rayon::prelude::*;

use super::answer::one;
use crate::model::*;
use crate::providers::system::{interrupt, start_thread_pool};
use crate::providers::{Providers, fs};

/// How many commands run at once.
const PROBES: usize = 48;
/// How many engine requests, repositories and stores are waited on at once.
const OTHERS: usize = 8;

type Answers<'q> = Vec<(&'q Question, Reading<Answer>)>;

pub fn answer<'q>(providers: &Providers, inventory: &Inventory, mut questions: Vec<&'q Question>) -> Answers<'q> {
    start_thread_pool();
    let mut take = |is: fn(&Question) -> bool| questions.extract_if(.., |question| is(question)).collect::<Vec<_>>();
    let probes = take(Question::runs_a_command);
    let others =
        take(|question| question.calls_docker() || matches!(question, Question::Git(_) | Question::JsonStore(_)));
    let trees = take(|question| matches!(question, Question::Tree(_)));
    let cursors = [AtomicUsize::new(0), AtomicUsize::new(0)];
    std::thread::scope(|scope| {
        let (mut threads, mut queues) = (Vec::new(), Vec::new());
        for ((queue, most), cursor) in [(&probes, PROBES), (&others, OTHERS)].into_iter().zip(&cursors) {
            let work = move || {
                let next = std::iter::from_fn(|| {
                    queue.get(cursor.fetch_add(1, Ordering::Relaxed)).filter(|_| !interrupt::requested())
                });
                next.map(|question| (*question, one(providers, question))).collect::<Answers>()
            };
            threads.extend((0..queue.len().min(most)).map_while(|_| Builder::new().spawn_scoped(scope, work).ok()));
            queues.push(work);
        }
        let mut answers: Answers = questions.par_iter().map(|question| (*question, one(providers, question))).collect();
        answers.extend(walk(providers, inventory, &trees));
        answers.extend(threads.into_iter().flat_map(|thread| thread.join().expect("no provider panics")));
        // Something is left only where the system gave no thread for it.
        answers.extend(queues.into_iter().flat_map(|work| work()));
        answers
    })
}

fn walk<'q>(providers: &Providers, inventory: &Inventory, questions: &[&'q Question]) -> Answers<'q> {
    let trees: Vec<_> = questions
        .iter()
        .filter_map(|question| if let Question::Tree(tree) = question { Some(tree) } else { None })
        .collect();
    if trees.is_empty() {
        return Vec::new();
    }
    // If the processes could not be read, the planner knows, and every path is unknown.
    let users = inventory.get(ask::Processes {}).into_iter().flatten().flat_map(|processes| &processes.users);
    let open = users.flat_map(|user| &user.uses).map(|used| used.id).collect();
    let walks: Vec<_> = trees
        .iter()
        .map(|tree| fs::Walk { path: tree.path.clone(), keep: Some(&tree.keep), until: tree.until })
        .collect();
    questions
        .iter()
        .copied()
        .zip(fs::walk(&walks, &open, &providers.touched).into_iter().map(|tree| Ok(Answer::Tree(tree))))
        .collect()
}
