//! Deleting stopped containers. Only those with this run's label are touched.

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use crate::race::{Bench, Contender, output, race};

pub fn containers(bench: &Bench) {
    let name = format!("lapse-bench-{}", std::process::id());
    let import = format!(
        "mkdir bin && cp \"$(command -v busybox)\" bin/true && tar c bin | docker import -c 'LABEL {name}=1' - {name}"
    );
    if !bench
        .command("sh -c")
        .arg(import)
        .output()
        .unwrap()
        .status
        .success()
    {
        return println!("\nSKIPPED: the containers need a Docker engine and a static busybox");
    }
    let listed = || {
        output(&mut bench.command(&format!("docker ps -aq --filter label={name}")))
            .lines()
            .count()
    };
    let policy = format!("[containers.c]\nlabels = [\"{name}\"]\nretention = \"immediate\"\n");
    let contenders = vec![
        Contender(
            "lapse apply",
            bench.lapse("apply --yes", "a", &policy),
            "200 deleted".into(),
        ),
        Contender(
            "docker container prune",
            bench.command(&format!("docker container prune -f --filter label={name}")),
            "Deleted".into(),
        ),
    ];
    let make = |_: &str| {
        (0..200).into_par_iter().for_each(|_| {
            drop(output(
                &mut bench.command(&format!("docker run --network none {name} true")),
            ))
        });
        assert_eq!(listed(), 200);
    };
    race("apply: 200 stopped containers", 3, contenders, make, |_| {
        assert_eq!(listed(), 0)
    })
    .compare(&["docker container prune"], 0.6);
    output(&mut bench.command(&format!("docker rmi {name}")));
}
