//! Made-up looks, for what takes too long or is too rare to wait for in a real program.

use super::Diagnosis;
use crate::finding::FindingKind::{self, *};
use crate::findings::MS;
use crate::inspection::*;
use crate::stack::{Location, Primitive, Stack};

fn stack(line: u32) -> Stack {
    Stack::new([Location {
        function: format!("f{line}").into(),
        line: Some(line),
        own: true,
        ..Location::default()
    }])
}

/// It is at the line of its id.
fn thread(
    tid: u32,
    (on, lock): (Primitive, Option<u64>),
    holds: &[u64],
    still_ms: u64,
) -> ThreadView {
    let claim =
        |&it: &u64| Claim { resource: Resource::Address(it), is_certain: true, since: None };
    let wait = Some(Wait { on, resource: lock.map(Resource::Address), has_way_out: false });
    let party = Party {
        id: PartyId::Thread(tid),
        stack: stack(tid),
        wait,
        claims: holds.iter().map(claim).collect(),
        still_ns: still_ms * MS,
    };
    ThreadView {
        tid,
        name: "t".into(),
        party,
        call: None,
        role: None,
        phase: Some(Phase::Plain),
        runnable_ns: 0,
        switches: 0,
        poll_ns: 0,
    }
}

/// The kinds and blamed lines after a look each `step_ms`, in a program that is `age_ms` old at the first.
fn verdict(
    age_ms: u64,
    [step_ms, length_ms]: [u64; 2],
    look: impl Fn(u64) -> Inspection,
) -> Vec<(FindingKind, Option<u32>)> {
    let mut diagnosis = Diagnosis::default();
    for ms in (0..=length_ms).step_by(step_ms as usize) {
        diagnosis.observe(Inspection {
            ns: (10_000 + ms) * MS,
            age_ns: (age_ms + ms) * MS,
            is_close: step_ms < 1000,
            ..look(ms)
        });
    }
    diagnosis
        .evidence()
        .findings
        .iter()
        .map(|it| (it.kind, it.blame.as_ref().and_then(|it| it.line)))
        .collect()
}

fn of_threads(
    length_ms: u64,
    threads: impl Fn(u64) -> Vec<ThreadView>,
) -> Vec<(FindingKind, Option<u32>)> {
    verdict(0, [20, length_ms], |ms| Inspection { threads: threads(ms), ..Inspection::default() })
}

fn of_crowd(
    on: Primitive,
    age_ms: u64,
    times: [u64; 2],
    count: impl Fn(u64) -> u64,
) -> Vec<(FindingKind, Option<u32>)> {
    verdict(age_ms, times, |ms| {
        let groups = vec![TaskGroup {
            stack: stack(7),
            on: Some(on),
            count: count(ms),
            still_ns: ms * MS,
            ..TaskGroup::default()
        }];
        Inspection { census: Some(Census { groups, ..Census::default() }), ..Inspection::default() }
    })
}

#[test]
fn a_circle_counts_only_if_it_is_seen_to_stand_still() {
    let circle = |still_ms| {
        vec![
            thread(1, (Primitive::Mutex, Some(8)), &[16], still_ms),
            thread(2, (Primitive::Mutex, Some(16)), &[8], still_ms),
        ]
    };
    assert_eq!(of_threads(400, circle), [(Deadlock, Some(1))]);
    assert_eq!(of_threads(1000, |ms| circle(ms % 100)), []);
}

#[test]
fn a_holder_that_sleeps_is_blamed_and_is_no_deadlock() {
    let threads = |ms| {
        vec![
            thread(1, (Primitive::Mutex, Some(8)), &[], ms),
            thread(2, (Primitive::Sleep, None), &[8], ms),
        ]
    };
    assert_eq!(of_threads(5000, threads), [(Contention, Some(2))]);
}

#[test]
fn a_parked_worker_that_only_points_at_a_lock_is_not_its_holder() {
    let threads = |ms| {
        let mut parked = thread(2, (Primitive::Work, None), &[8], ms);
        parked.party.claims[0].is_certain = false;
        vec![thread(1, (Primitive::Mutex, Some(8)), &[], ms % 100), parked]
    };
    assert_eq!(of_threads(5000, threads), [(Contention, None)]);
}

#[test]
fn a_probable_deadlock_is_taken_back_when_the_lock_is_released() {
    let threads = |ms| {
        vec![thread(
            1,
            if ms < 4000 { (Primitive::Mutex, Some(8)) } else { (Primitive::Accept, None) },
            &[],
            ms % 4000,
        )]
    };
    assert_eq!(of_threads(3500, threads), [(Deadlock, Some(1))]);
    assert!(of_threads(4500, threads).iter().all(|it| it.0 != Deadlock));
}

#[test]
fn a_slow_leak_shows_over_hours_and_a_level_or_filling_crowd_never() {
    const HOURS: [u64; 2] = [10_000, 2 * 3_600_000];
    assert_eq!(
        of_crowd(Primitive::Receive, 60_000, HOURS, |ms| 10 + ms / 60_000),
        [(Leak, Some(7))]
    );
    assert_eq!(of_crowd(Primitive::Receive, 60_000, HOURS, |ms| 100_000 + ms / 10_000 % 7), []);
    assert_eq!(of_crowd(Primitive::Receive, 0, [200, 10_000], |ms| 1 + ms.min(4000)), []);
    assert_eq!(of_crowd(Primitive::Socket, 60_000, [200, 10_000], |ms| 1 + ms), []);
}

#[test]
fn a_line_that_mostly_polls_spins_but_not_beside_a_line_that_works() {
    let of_loop = |samples: [(u32, Effort); 5]| {
        let sample = |(line, effort)| {
            let at = Location { line: Some(line), ..stack(1).locations()[0].clone() };
            let (stack, ns) = (Stack::new([at.clone()]), 4 * MS);
            CpuSample { tid: 1, stack, effort, entry: Some(at), cpu_ns: ns, runnable_ns: ns }
        };
        verdict(0, [20, 4000], |_| Inspection {
            samples: samples.map(sample).into(),
            ..Inspection::default()
        })
    };
    let (polls, works) = ((1, Effort::Polling), |line| (line, Effort::Work));
    assert_eq!(of_loop([polls, polls, polls, works(1), works(1)]), [(Spin, Some(1))]);
    assert_eq!(of_loop([polls, polls, polls, works(2), works(2)]), []);
    assert_eq!(of_loop([polls, polls, works(1), works(1), works(1)]), []);
}
