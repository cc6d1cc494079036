//! A thousand sweeps, with the policy broken and the engine cut off again and again.

use super::*;

const ROUNDS: usize = 10;
const SWEEPS_A_ROUND: usize = 100;

#[derive(Clone, Copy, Debug)]
struct Usage {
    resident_kb: u64,
    threads: u64,
    descriptors: u64,
    state_kb: u64,
}

/// Taken while sweeps are skipped. The least of several looks leaves out what is just passing.
fn usage(world: &World, watch: &mut Watch) -> Usage {
    let process = format!("/proc/{}", watch.process.0.id());
    let mut least = [u64::MAX; 3];
    for _ in 0..20 {
        watch.next("refused");
        let status = fs::read_to_string(format!("{process}/status")).unwrap();
        let field = |name| {
            status
                .split_once(name)
                .unwrap()
                .1
                .split_whitespace()
                .next()
                .unwrap()
                .parse()
                .unwrap()
        };
        let now = [
            field("VmRSS:"),
            field("Threads:"),
            fs::read_dir(format!("{process}/fd")).unwrap().count() as u64,
        ];
        least = std::array::from_fn(|index| least[index].min(now[index]));
    }
    let state = fs::read_dir(world.top.join("state"))
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().len());
    Usage {
        resident_kb: least[0],
        threads: least[1],
        descriptors: least[2],
        state_kb: state.sum::<u64>() / 1024,
    }
}

#[test]
fn a_thousand_troubled_sweeps_leak_nothing_and_lose_nothing_live() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let mounted = world.folder("jobs/mounted", 40);
    docker.container(
        "busy",
        &docker.image("base"),
        State::Running,
        &["-v", &format!("{}:/work", mounted.display())],
    );
    world.folder("jobs/worked-in", 40);
    let _user = world.process("cd jobs/worked-in; echo ready; exec sleep 3600");
    world.folder("jobs/new", 5);
    let policy = format!("{JOBS}[containers.jobs]\nnames = 'TAG-*'\nretention = 'immediate'");
    world.policy(&policy);

    let mut proxy = Proxy::start(&world, &docker);
    let mut watch = Watch::start(&world, "--every 1ms --metrics lapse.prom");
    let mut rounds = Vec::new();
    for round in 1..=ROUNDS {
        watch.until("sweep", |sweep| sweep["exit_code"] == 0);
        drop(proxy);
        // The first of these may have had its answers from the engine already.
        for _ in 0..2 {
            watch.until("sweep", |sweep| sweep["exit_code"] == 3);
        }
        let due = add_due(&world, &round.to_string());
        watch.until("unknown", |event| event["name"] == due);
        proxy = Proxy::start(&world, &docker);
        watch.until("deleted", |event| event["name"] == due);
        while watch.sweeps < round * SWEEPS_A_ROUND {
            watch.next("sweep");
        }
        swap_policy(&world, BROKEN);
        rounds.push(usage(&world, &mut watch));
        swap_policy(&world, &policy);
    }
    watch.next("sweep");
    // With hardly a pause, the signal may well fall within a sweep, which makes it exit 3.
    assert!(matches!(watch.stop(Signal::TERM), Some(0 | 3)));
    println!("{} sweeps", watch.sweeps);
    rounds.iter().for_each(|usage| println!("{usage:?}"));

    assert_eq!(world.left("jobs"), ["mounted", "new", "worked-in"]);
    assert_eq!(docker.left("container"), ["busy"]);
    // The first rounds fill the allocator's pools. The margins are far below one leak a round, or
    // 10 kB a sweep.
    let (early, last) = (rounds[1], rounds[ROUNDS - 1]);
    assert!(last.resident_kb <= early.resident_kb + 4096, "{rounds:#?}");
    assert!(
        last.threads <= early.threads + 3 && last.descriptors <= early.descriptors + 3,
        "{rounds:#?}"
    );
    assert!(last.state_kb <= early.state_kb + 64, "{rounds:#?}");
    let history = world.lapse("history -v").exits(0).stdout;
    assert_eq!(
        history.matches("/jobs/").count(),
        ROUNDS,
        "a sweep that deletes nothing adds no history"
    );
}
