//! Instances share nothing, with each other or with their host program.

use lapse::{Builder, Cancel, Lapse, Policy, Selection};

use crate::harness::{World, wait_for};

/// Its hook waits for the file `go`, and says what environment it has.
fn instance(world: &World, who: &str) -> Builder {
    for job in 0..40 {
        world.folder(&format!("jobs/{job}"), 30);
    }
    world.policy(
        "[folders.jobs]\npaths = 'jobs/*'\nretention = 'immediate'
        before_delete = ['sh', '-c', 'echo $WHO$CARGO > waiting; until test -e go; do sleep 0.05; done']",
    );
    let env = [
        ("WHO", who),
        ("PATH", "/usr/bin:/bin"),
        ("DOCKER_HOST", "unix:///nonexistent"),
    ];
    Lapse::builder(Policy::load(world.path("lapse.toml")).unwrap())
        .env(env)
        .state(world.path("state"))
}

#[test]
fn of_two_instances_in_one_tokio_runtime_only_the_cancelled_one_stops() {
    let (first, second, cancel) = (World::new(), World::new(), Cancel::default());
    let instances = [
        instance(&first, "first").cancel(cancel.clone()),
        instance(&second, "second"),
    ];
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let (stopped, finished) = runtime.block_on(async {
        let [stopped, finished] = instances
            .map(|it| tokio::task::spawn_blocking(|| it.build()?.sweep(&Selection::all(), |_| {})));
        wait_for("both hooks", || {
            [&first, &second]
                .iter()
                .all(|it| it.path("waiting").exists())
        });
        cancel.cancel();
        first.write("go", "");
        let stopped = stopped.await.unwrap().unwrap();
        assert_eq!(second.left("jobs").len(), 40);
        second.write("go", "");
        (stopped, finished.await.unwrap().unwrap())
    });
    assert!(!stopped.is_complete() && first.left("jobs").len() == 40);
    assert!(finished.is_complete() && second.left("jobs").is_empty());
    assert_eq!(second.read("waiting"), "second\n");
}

#[test]
fn a_plan_can_be_made_on_an_async_thread_while_an_engine_is_asked() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.volume("kept");
    let policy = format!(
        "version = 1\nvolumes.own = {{ labels = '{}', retention = '7d' }}",
        docker.label()
    );
    let lapse = Lapse::builder(Policy::from_text(policy, &world.root).unwrap())
        .env(std::env::vars_os())
        .state(world.path("state"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let plan = runtime
        .block_on(async { lapse.build()?.plan(&Selection::all()) })
        .unwrap();
    assert_eq!((plan.summary().keep, plan.summary().unknown), (1, 0));
}
