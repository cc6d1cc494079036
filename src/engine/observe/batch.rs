//! Answers a round of questions side by side: those that compute on the cores, those that wait on
//! threads of their own.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::model::Reading;
use crate::providers::{Answer, Inventory, Question, Speed, World};

/// How many commands run at once.
const COMMANDS: usize = 48;
/// How many engine requests, repositories and stores are waited on at once.
const OTHERS: usize = 8;

type Answers = Vec<(Question, Reading<Answer>)>;

/// Questions that threads take one at a time.
struct Queue<'q> {
    questions: Vec<&'q Question>,
    next: AtomicUsize,
    width: usize,
    /// How many of its threads may work, once it is known how many the system gave.
    workers: OnceLock<usize>,
}

impl<'q> Queue<'q> {
    fn new(questions: Vec<&'q Question>, most: usize) -> Self {
        Self {
            width: questions.len().min(most),
            questions,
            next: AtomicUsize::new(0),
            workers: OnceLock::new(),
        }
    }

    fn drain(&self, world: &World, inventory: &Inventory) -> Answers {
        let mut answers = Answers::new();
        while let Some(question) = self
            .questions
            .get(self.next.fetch_add(1, Ordering::Relaxed))
        {
            if world.local.is_cancelled() {
                break;
            }
            answers.extend(world.answer(inventory, &[question]));
        }
        answers
    }
}

pub fn answer(world: &World, inventory: &Inventory, mut questions: Vec<&Question>) -> Answers {
    let commands = questions
        .extract_if(.., |question| question.effects().runs_a_command)
        .collect();
    let waiting = questions
        .extract_if(.., |question| {
            matches!(question.effects().speed, Speed::Waits | Speed::Probes)
        })
        .collect();
    let queues = [Queue::new(waiting, OTHERS), Queue::new(commands, COMMANDS)];
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for queue in &queues {
            let start = |number: usize| {
                let work = move || {
                    if number < *queue.workers.wait() {
                        queue.drain(world, inventory)
                    } else {
                        Answers::new()
                    }
                };
                thread::Builder::new().spawn_scoped(scope, work).ok()
            };
            let started: Vec<_> = (0..queue.width).map_while(start).collect();
            // A limit on threads counts processes too. At that limit, most threads end and leave
            // room for commands.
            let workers = if started.len() < queue.width {
                started.len() / 4
            } else {
                queue.width
            };
            queue.workers.get_or_init(|| workers);
            threads.extend(started);
        }
        let mut answers = world.answer(inventory, &questions);
        answers.extend(
            threads
                .into_iter()
                .flat_map(|thread| thread.join().expect("no provider panics")),
        );
        // Something is left only where the system gave no thread for it.
        answers.extend(
            queues
                .iter()
                .flat_map(|queue| queue.drain(world, inventory)),
        );
        answers
    })
}
