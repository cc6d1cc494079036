//! Which provider answers which question.

use crate::model::*;
use crate::providers::{Providers, fs, probes, records, system};

/// Answers any question but [`ask::Tree`], whose walks share one reading of the processes.
pub fn one(providers: &Providers, question: &Question) -> Reading<Answer> {
    let Providers { folder, state, engine, touched, .. } = providers;
    let walk = |path: &Text, until| {
        fs::walk(&[fs::Walk { path: path.clone(), keep: None, until }], &HashSet::default(), touched).remove(0)
    };
    match question {
        Question::Host(q) => q.reply(system::host(providers)),
        Question::Processes(q) => q.reply(system::processes()),
        Question::Pid(q) => q.reply(system::process(q.pid)),

        Question::Real(q) => q.reply(fs::real(&q.path)),
        Question::Scan(q) => q.reply(fs::scan(&q.search, touched)),
        Question::Stat(q) => q.reply(fs::stat(&q.path, touched)),
        Question::Tree(_) => unreachable!("a batch answers these"),
        Question::Activity(q) => q.reply(fs::activity_root(&q.path).and_then(|root| {
            let times = |tree: Tree| tree.unreadable.filter(|_| !tree.cut_short).map_or(Ok(tree.times), Err);
            root.map(|root| times(walk(&root, q.until))).transpose()
        })),
        Question::Above(q) => q.reply(fs::above(&q.folder)),
        Question::Listing(q) => q.reply(fs::listing(&q.folder, touched)),
        Question::Owned(q) => q.reply(fs::owned(&q.within, &q.path, touched)),
        Question::Trash(q) => q.reply(fs::trash(&q.folder, touched)),
        Question::Space(q) => q.reply(fs::space(&q.path)),

        Question::Find(q) => q.reply(fs::found(&q.place)),
        Question::PidFiles(q) => q.reply(probes::pid_files(&q.place)),
        Question::Locked(q) => q.reply(probes::locked(&q.place)),
        Question::Git(q) => q.reply(probes::git(&q.repository)),
        Question::Command(q) => q.reply(probes::probe(&q.run, &q.tries, folder)),
        Question::Exec(q) => q.reply(engine.exec(q)),
        Question::List(q) => q.reply(probes::list(&q.source, q.lowercase, folder)),

        Question::Endpoint(q) => q.reply(engine.endpoint()),
        Question::Containers(q) => q.reply(engine.containers(q.inspected)),
        Question::Networks(q) => q.reply(engine.networks()),
        Question::Volumes(q) => q.reply(engine.volumes()),
        Question::Images(q) => q.reply(engine.images()),
        Question::BuildCache(q) => q.reply(engine.build_cache()),
        Question::Events(q) => q.reply(engine.recent_uses()),
        Question::ContainerSize(q) => q.reply(engine.container_size(&q.id)),
        Question::VolumeSize(q) => q.reply(engine.is_on_this_machine().and_then(|local| {
            // A walk counts blocks, as `df` does. The engine counts apparent sizes, and of every volume at once.
            let walked = q.folder.as_ref().filter(|_| local).map(|folder| walk(folder, None));
            match walked.filter(|tree| tree.unreadable.is_none()) {
                Some(tree) => Ok(tree.bytes),
                None if q.insist => engine.volume_size(&q.name),
                None => Err(Doubt::Unreadable.because("its folder cannot be read")),
            }
        })),
        Question::EngineSpace(q) => q.reply(engine.space()),

        Question::JsonStore(q) => q.reply(records::read_json(&q.file, q.lock.as_ref(), &q.layout)),
        Question::CommandStore(q) => q.reply(records::read_commands(&q.run, folder)),
        Question::Ledger(q) => q.reply(state.records(&q.rule).map(Store::Entries).map_err(Into::into)),
        Question::Memory(q) => q.reply(state.memory(&q.engine).map_err(Into::into)),
        Question::Restored(q) => q.reply(state.restored().map_err(Into::into)),
    }
}
