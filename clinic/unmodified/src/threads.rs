//! Faults of plain threads and of Rayon's jobs, and the loads that the benchmarks watch.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Mutex, RwLock, mpsc};
use std::thread::{self, sleep, spawn};

use crate::{mix, ms, report_pace};

/// Returns only if it has no such case.
pub fn run(case: &str, is_sick: bool, count: usize) {
    match case {
        "parking" => cross_locks(is_sick),
        "reread" => read_twice(is_sick),
        "joiner" => join_under_lock(is_sick),
        "halves" => split_under_lock(is_sick),
        "flag" => wait_for_flag(is_sick),
        "sessions" => start_sessions(is_sick),
        "logger" => log_slowly(is_sick),
        "pool" => share_receiver(count.min(2000)), // healthy: pool
        "compute" => report_pace(|| _ = mix(100_000)),
        "switch" => ping_pong(),
        _ => return,
    }
    loop {
        thread::park();
    }
}

fn cross_locks(is_sick: bool) {
    static LOCKS: [parking_lot::Mutex<u64>; 2] = [const { parking_lot::Mutex::new(0) }; 2];
    for first in [0, usize::from(is_sick)] {
        spawn(move || {
            loop {
                let mut guard = LOCKS[first].lock();
                sleep(ms(1));
                *guard += *LOCKS[1 - first].lock(); // guilty: parking deadlock
                drop(guard);
                sleep(ms(10));
            }
        });
    }
}

fn read_twice(is_sick: bool) {
    static SETTINGS: RwLock<u64> = RwLock::new(0);
    spawn(|| {
        loop {
            sleep(ms(50));
            *SETTINGS.write().unwrap() += 1;
        }
    });
    loop {
        let outer = Some(SETTINGS.read().unwrap()).filter(|_| is_sick);
        sleep(ms(5));
        mix(*SETTINGS.read().unwrap()); // guilty: reread deadlock
        drop(outer);
    }
}

fn join_under_lock(is_sick: bool) {
    static STATE: Mutex<u64> = Mutex::new(0);
    let guard = Some(STATE.lock().unwrap()).filter(|_| is_sick);
    let flusher = spawn(|| *STATE.lock().unwrap() += 1); // guilty: joiner deadlock
    flusher.join().unwrap(); // guilty: joiner deadlock
    drop(guard);
}

fn split_under_lock(is_sick: bool) {
    static TOTAL: Mutex<u64> = Mutex::new(0);
    let half = || {
        for _ in 0..200 {
            let guard = Some(TOTAL.lock().unwrap()).filter(|_| is_sick); // guilty: halves contention
            mix(500_000);
            drop(guard);
        }
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    loop {
        pool.join(half, half);
    }
}

fn wait_for_flag(is_sick: bool) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    loop {
        let is_done = std::hint::black_box(&IS_DONE).load(Acquire); // guilty: flag spin
        match is_sick {
            _ if is_done => return,
            true => std::hint::spin_loop(), // guilty: flag spin
            false => sleep(ms(1)),
        }
    }
}

fn start_sessions(is_sick: bool) {
    let mut kept = Vec::new();
    while kept.len() < 2000 {
        let (sender, inbox) = mpsc::channel::<()>();
        spawn(move || inbox.recv()); // guilty: sessions leak
        kept.extend(is_sick.then_some(sender));
        sleep(ms(25));
    }
}

fn log_slowly(is_sick: bool) {
    static LOG: Mutex<()> = Mutex::new(());
    for _ in 0..6 {
        spawn(move || {
            loop {
                mix(50_000);
                let guard = Some(LOG.lock().unwrap()).filter(|_| is_sick); // guilty: logger contention
                sleep(ms(4)); // guilty: logger contention
                drop(guard);
            }
        });
    }
}

/// Idle workers, all but one of which wait for the lock around their receiver.
fn share_receiver(workers: usize) {
    let (sender, jobs) = mpsc::channel::<()>();
    for jobs in std::iter::repeat_n(Arc::new(Mutex::new(jobs)), workers) {
        spawn(move || while jobs.lock().unwrap().recv().is_ok() {});
    }
    std::mem::forget(sender);
}

fn ping_pong() {
    use std::io::{Read, Write};
    let (mut here, mut there) = std::os::unix::net::UnixStream::pair().unwrap();
    spawn(move || while there.read_exact(&mut [0]).and_then(|()| there.write_all(&[0])).is_ok() {});
    report_pace(|| here.write_all(&[0]).and_then(|()| here.read_exact(&mut [0])).unwrap())
}
