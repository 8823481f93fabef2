//! Any order of starts, deaths, hangs, cancels and edits, on a paused clock.

use std::sync::Mutex;

use proptest::prelude::*;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::*;
use crate::lock;

const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy)]
enum Start {
    Works { after_ms: u64, exit_ms: u64 },
    DiesAtOnce,
    Fails,
    Hangs,
}

#[derive(Debug, Clone)]
enum Step {
    Call { takes_ms: u64 },
    Cancel(usize),
    Kill,
    Edit,
    Wait(u64),
}

/// What the operating system would know, across all entries of one name.
#[derive(Default)]
struct World {
    script: Vec<Start>,
    starts: usize,
    live: usize,
    latest: Option<Scope>,
    faults: Vec<String>,
}

/// One entry, with the failures in a row that it has had and the time of the last.
struct Fake(Arc<Mutex<World>>, Mutex<Option<(u32, Instant)>>);

impl AsRef<Scope> for Scope {
    fn as_ref(&self) -> &Scope {
        self
    }
}

fn death() -> Error {
    Error::new(ErrorKind::Closed, "it died")
}

impl Launcher for Fake {
    type Connection = Scope;

    async fn start(&self, scope: &Scope) -> Result<Scope, Error> {
        let (process, start) = (scope.child(), {
            let mut world = lock(&self.0);
            (world.live, world.starts) = (world.live + 1, world.starts + 1);
            if world.live > 1 {
                world.faults.push("two live processes".into());
            }
            if let Some((failures @ 2.., at)) = *lock(&self.1)
                && at.elapsed()
                    < LONGEST_BACK_OFF.min(FIRST_BACK_OFF * (1 << (failures - 2).min(9)))
            {
                world.faults.push(format!("a start {:?} after failure {failures}", at.elapsed()));
            }
            world.script[world.starts % world.script.len()]
        });
        lock(&self.0).latest = Some(process.clone());
        let (world, watched) = (self.0.clone(), process.clone());
        scope.spawn(async move {
            watched.ended().await;
            let exit_ms = if let Start::Works { exit_ms, .. } = start { exit_ms } else { 2000 };
            sleep(Duration::from_millis(exit_ms)).await;
            lock(&world).live -= 1;
        });
        match start {
            Start::Works { after_ms, .. } => sleep(Duration::from_millis(after_ms)).await,
            Start::DiesAtOnce => process.fail(death()),
            Start::Fails => return Err(death()),
            Start::Hangs => {
                sleep(START_TIMEOUT).await;
                return Err(death());
            }
        }
        Ok(process)
    }

    fn started(&self) {}

    fn failed(&self, _: &Error) {
        let mut failures = lock(&self.1);
        *failures = Some((failures.map_or(1, |(count, _)| count + 1), Instant::now()));
    }

    fn queue_timeout(&self) -> Duration {
        START_TIMEOUT
    }

    fn idle_ttl(&self) -> Option<Duration> {
        Some(Duration::from_secs(20))
    }
}

/// Like the broker, it goes on to the successor of an entry that was edited while it waited.
async fn call(current: Arc<Mutex<Arc<Supervisor<Fake>>>>, takes: Duration) {
    let lease = loop {
        let supervisor = lock(&current).clone();
        match supervisor.connection().await {
            Err(error) if error.is_superseded() => {}
            Err(_) => return,
            Ok(lease) => break lease,
        }
    };
    let launcher = &lease.user.0.launcher;
    if timeout(takes, lease.ended()).await.is_err() {
        lease.mark_served();
        *lock(&launcher.1) = None;
    } else if lease.cause().to_string() != "it died" {
        lock(&launcher.0).faults.push("stopped under a call".into());
    }
}

async fn play(script: Vec<Start>, steps: Vec<Step>) -> World {
    let world = Arc::new(Mutex::new(World { script, ..World::default() }));
    let (scope, seat, capacity) = (Scope::default(), Seat::default(), Capacity::new(None));
    let entry = || {
        let launcher = Fake(world.clone(), Mutex::default());
        Supervisor::new(launcher, seat.clone(), capacity.clone(), scope.clone())
    };
    let current = Arc::new(Mutex::new(entry()));
    let mut calls: Vec<JoinHandle<()>> = Vec::new();
    for step in steps {
        match step {
            Step::Call { takes_ms } => {
                calls.push(tokio::spawn(call(current.clone(), Duration::from_millis(takes_ms))))
            }
            Step::Cancel(index) if index < calls.len() => calls.remove(index).abort(),
            Step::Cancel(_) => {}
            Step::Kill => lock(&world).latest.iter().for_each(|process| process.fail(death())),
            Step::Edit => std::mem::replace(&mut *lock(&current), entry()).retired.cancel(),
            Step::Wait(milliseconds) => sleep(Duration::from_millis(milliseconds)).await,
        }
    }
    let answered = timeout(Duration::from_mins(10), futures::future::try_join_all(calls)).await;
    answered.expect("every request is answered").unwrap();
    sleep(Duration::from_mins(2)).await;
    let starts = lock(&world).starts;
    assert_eq!(lock(&world).live, 0, "an idle server has gone");
    sleep(Duration::from_mins(10)).await;
    assert_eq!(lock(&world).starts, starts, "nothing starts unasked");
    scope.end_and_wait().await;
    std::mem::take(&mut *lock(&world))
}

fn run(script: Vec<Start>, steps: Vec<Step>) -> World {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(play(script, steps))
}

#[test]
fn a_cancelled_request_leaves_the_start_to_the_next() {
    let retry = [Step::Call { takes_ms: 1 }, Step::Wait(1000), Step::Cancel(0)];
    let steps = retry.iter().cycle().take(18).cloned().collect();
    assert_eq!(run(vec![Start::Works { after_ms: 3000, exit_ms: 0 }], steps).starts, 1);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn one_process_at_a_time_no_start_inside_a_back_off_and_every_request_answered(
        script in prop::collection::vec(prop_oneof![
            3 => (0..4000_u64, 0..2500_u64).prop_map(|(after_ms, exit_ms)| Start::Works { after_ms, exit_ms }),
            2 => Just(Start::DiesAtOnce),
            2 => Just(Start::Fails),
            1 => Just(Start::Hangs),
        ], 1..6),
        steps in prop::collection::vec(prop_oneof![
            6 => prop_oneof![1..500_u64, 1..50_000_u64].prop_map(|takes_ms| Step::Call { takes_ms }),
            1 => (0..8_usize).prop_map(Step::Cancel),
            2 => Just(Step::Kill),
            1 => Just(Step::Edit),
            6 => prop_oneof![0..20_u64, 0..3000_u64].prop_map(Step::Wait),
        ], 0..80),
    ) {
        prop_assert_eq!(run(script, steps).faults, [] as [String; 0]);
    }
}
