//! What a program that only links the library sees: signals, exit, the environment, and leaks.

#![cfg(target_os = "linux")]

#[path = "runtime/child.rs"]
mod child;
#[allow(dead_code, reason = "shared with the other tests")]
#[path = "runtime/common.rs"]
mod common;

use std::alloc::System;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, process, thread};

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use sparktop::{BuildError, Cluster};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use self::child::{in_child, stderr_of};
use self::common::*;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const HEADING: &str = "sparktop summary: ";

fn thread_statuses() -> impl Iterator<Item = String> {
    let threads = fs::read_dir("/proc/self/task").unwrap();
    threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("status")).unwrap())
}

fn heap() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated - stats.bytes_deallocated
}

fn entries(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn sigusr1_dumps_each_cluster_once_while_it_is_stuck_and_the_program_goes_on() {
    let mut command = in_child(|| {
        // The handler outlives this cluster, and serves the next ones.
        drop(cluster(1));
        let stuck = builder(1).name("stuck").build().unwrap();
        let _silent = builder(1).name("silent").dump_on_sigusr1(false).build().unwrap();
        let _idle = builder(1).name("idle").build().unwrap();
        let gate = Gate::holding(&stuck, 1);
        eprintln!("ready");
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        gate.open();
        result_of(stuck.spawn(async {})).unwrap();
    });
    let pipes = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut child: Child = pipes.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "ready");
    let mut names =
        lines.filter_map(|it| Some(it.strip_prefix(HEADING)?.split(' ').next()?.to_owned()));
    for _ in 0..2 {
        kill_process(Pid::from_child(&child), Signal::USR1).unwrap();
        assert_eq!(Vec::from_iter(names.by_ref().take(2)), ["stuck", "idle"]);
    }
    drop(child.stdin.take());
    assert_eq!(names.next(), None);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_dump_to_a_closed_stderr_gives_the_program_no_sigpipe() {
    let mut command = in_child(|| {
        let delivered = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(libc::SIGPIPE, Arc::clone(&delivered)).unwrap();
        let _cluster = cluster(1);
        let held_back = format!("SigPnd:\t{:016x}", 1 << (libc::SIGPIPE - 1));
        let is_held_back =
            |status: String| status.contains("sparktop-dump") && status.contains(&held_back);
        until("a dump has met the closed pipe", || {
            signal_hook::low_level::raise(libc::SIGUSR1).unwrap();
            delivered.load(Ordering::SeqCst) || thread_statuses().any(is_held_back)
        });
        assert!(!delivered.load(Ordering::SeqCst));
    });
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    assert!(command.stdout(Stdio::null()).stderr(closed).status().unwrap().success());
}

#[test]
fn a_handler_of_the_program_s_own_is_left_alone() {
    let mut command = in_child(|| {
        let seen = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(libc::SIGUSR1, Arc::clone(&seen)).unwrap();
        let threads = entries("/proc/self/task");
        let cluster = cluster(1);
        assert_eq!(
            entries("/proc/self/task"),
            threads + 3,
            "a processor, the timer and the socket"
        );
        signal_hook::low_level::raise(libc::SIGUSR1).unwrap();
        assert!(seen.load(Ordering::SeqCst));
        drop(cluster);
    });
    assert_eq!(stderr_of(&mut command), "");
}

#[test]
fn a_program_that_takes_the_signal_later_gets_it_and_no_dump() {
    let mut command = in_child(|| {
        let (cluster, seen) = (cluster(1), Arc::new(AtomicBool::new(false)));
        let dumper = || {
            thread_statuses().find(|it| it.contains("sparktop-dump") && it.contains("(sleeping)"))
        };
        until("the dumper sleeps", || dumper().is_some());
        let before = dumper();
        signal_hook::flag::register(libc::SIGUSR1, Arc::clone(&seen)).unwrap();
        signal_hook::low_level::raise(libc::SIGUSR1).unwrap();
        let sleeps =
            |status: &str| status.lines().find(|it| it.starts_with("voluntary")).map(str::to_owned);
        until("the dumper has heard of it", || {
            dumper().is_some_and(|it| sleeps(&it) != sleeps(before.as_ref().unwrap()))
        });
        assert!(seen.load(Ordering::SeqCst));
        drop(cluster);
    });
    assert_eq!(stderr_of(&mut command), "");
}

#[test]
fn processors_have_a_main_thread_s_stack_or_the_one_that_is_set() {
    /// Recurses through joins until it has used so many bytes of stack.
    fn descend(top: usize, bytes: usize) {
        let here = std::hint::black_box(0_u8);
        if top - (&raw const here).addr() < bytes {
            sparktop::join(|| descend(top, bytes), || ());
        }
    }

    let mut command = in_child(|| {
        let bytes = env::var("BYTES").unwrap().parse::<usize>().unwrap();
        let builder = if bytes == 30 << 20 { builder(1).stack_size(32 << 20) } else { builder(1) };
        builder.build().unwrap().install(|| {
            descend((&raw const *std::hint::black_box(&mut 0_u8)).addr() + 4096, bytes)
        });
    });
    stderr_of(command.env("BYTES", (7 << 20).to_string()));
    stderr_of(command.env("BYTES", (15 << 20).to_string()).env("SPARKTOP_STACK_SIZE", "16MiB"));
    stderr_of(command.env("BYTES", (30 << 20).to_string()));
}

#[test]
fn the_summary_prints_once_however_the_program_ends() {
    let mut command = in_child(|| {
        let cluster = Cluster::builder().processors(1).build().unwrap();
        match env::var("END").unwrap().as_str() {
            "drop" => drop(cluster),
            "shutdown" => drop(cluster.shutdown()),
            "exit" => process::exit(0),
            _ => drop(result_of(cluster.spawn(async { process::exit(0) }))),
        }
    });
    assert_eq!(stderr_of(command.env("END", "drop")), "");
    for end in ["drop", "shutdown", "exit", "exit in a task"] {
        let stderr = stderr_of(command.env("SPARKTOP_SUMMARY", "1").env("END", end));
        assert_eq!(stderr.matches(HEADING).count(), 1, "{end}: {stderr}");
    }
}

#[test]
fn a_builder_call_beats_the_environment_which_beats_the_default() {
    let mut command = in_child(|| {
        let quiet = || Cluster::builder().summary_on_exit(false);
        assert_eq!(quiet().build().unwrap().snapshot().processors().len(), 7);
        assert_eq!(quiet().processors(3).build().unwrap().snapshot().processors().len(), 3);
    });
    assert_eq!(
        stderr_of(command.env("SPARKTOP_PROCESSORS", " 7").env("SPARKTOP_SUMMARY", "1")),
        ""
    );
}

#[test]
fn a_bad_variable_is_an_error_that_says_what_is_accepted() {
    let mut command = in_child(|| eprint!("{}", Cluster::builder().build().unwrap_err()));
    assert_eq!(
        stderr_of(command.env("SPARKTOP_PROCESSORS", "0")),
        "SPARKTOP_PROCESSORS must be a whole number from 1 to 256, not `0`",
    );
    assert_eq!(
        stderr_of(command.env("SPARKTOP_PROCESSORS", "").env("SPARKTOP_SUMMARY", "ba\nnana")),
        "SPARKTOP_SUMMARY must be 0 or 1 (or false, true, no, yes, off, on), not `ba\\nnana`",
    );
}

#[test]
fn a_thread_that_cannot_start_is_an_error_and_leaves_none_behind() {
    let mut command = in_child(|| {
        let threads = entries("/proc/self/task");
        let pages: u64 = fs::read_to_string("/proc/self/statm")
            .unwrap()
            .split(' ')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        // Room for a few of the huge stacks, and for much else, but not for eight.
        let room = pages * rustix::param::page_size() as u64 + (7 << 29);
        setrlimit(Resource::As, Rlimit { current: Some(room), ..getrlimit(Resource::As) }).unwrap();
        let error = builder(8).summary_on_exit(true).build().unwrap_err();
        assert!(matches!(error, BuildError::Thread(_)), "{error}");
        until("the threads are gone", || entries("/proc/self/task") == threads);
    });
    assert_eq!(stderr_of(command.env("RUST_MIN_STACK", (1 << 30).to_string())), "");
}

#[test]
fn a_thousand_clusters_leak_no_thread_descriptor_or_memory() {
    fn one_life() {
        let cluster = builder(3).build().unwrap();
        let _frames = cluster.subscribe();
        cluster.spawn(std::future::pending::<()>());
        result_of(cluster.spawn(async { drop(sparktop::spawn(sparktop::yield_now())) })).unwrap();
    }

    let mut command = in_child(|| {
        let threads = entries("/proc/self/task");
        one_life();
        let (bytes, descriptors) = (heap(), entries("/proc/self/fd"));
        (0..1000).for_each(|_| one_life());
        until("the threads are gone", || entries("/proc/self/task") == threads);
        assert_eq!(entries("/proc/self/fd"), descriptors);
        assert!(heap() < bytes + 1000, "{} bytes more", heap() - bytes);
    });
    stderr_of(&mut command);
}

#[test]
fn memory_goes_back_when_tasks_have_ended() {
    let mut command = in_child(|| {
        let (cluster, gate) = (cluster(2), Gate::default());
        let before = heap();
        (0..200_000).for_each(|_| drop(cluster.spawn(gate.wait())));
        gate.until_arrived(200_000);
        gate.open();
        frame_when(&cluster, "all have ended", |frame| get(frame, "tasks.alive") == 0);
        assert!(heap() < before + 500_000, "{} bytes more", heap() - before);
    });
    stderr_of(&mut command);
}

#[test]
fn the_tick_stops_while_every_processor_is_halted_and_frames_go_on() {
    let mut command = in_child(|| {
        let fast_ticks = builder(2).time_slice(Duration::from_micros(100));
        let cluster = fast_ticks.tally_interval(Duration::from_millis(20)).build().unwrap();
        let frames = cluster.subscribe();
        let timer_sleeps = || {
            let status = thread_statuses().find(|it| it.contains("sparktop-timer")).unwrap();
            let line =
                status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
            line.unwrap().trim().parse::<usize>().unwrap()
        };
        frames.recv().unwrap();
        until("the timer sleeps about once per frame", || {
            let before = timer_sleeps();
            frames.try_iter().for_each(drop);
            frames.iter().take(5).for_each(drop);
            timer_sleeps() - before <= 10
        });
    });
    stderr_of(&mut command);
}

#[test]
fn a_join_allocates_nothing_even_when_it_is_stolen() {
    let mut command = in_child(|| {
        // The timer, which does allocate, has nothing to do for an hour.
        let cluster = builder(2).time_slice(Duration::from_secs(3600));
        let cluster = cluster.tally_interval(Duration::from_secs(3600)).build().unwrap();
        until("the other threads have started up and gone to sleep", || {
            thread_statuses().filter(|status| !status.contains("(sleeping)")).count() == 1
        });
        let allocations = cluster.install(|| {
            let before = ALLOCATOR.stats();
            for _ in 0..20 {
                let started = AtomicBool::new(false);
                let owner = || {
                    while !started.load(Ordering::SeqCst) {
                        thread::yield_now()
                    }
                };
                sparktop::join(owner, || (started.store(true, Ordering::SeqCst), fib(20)));
            }
            let change = ALLOCATOR.stats() - before;
            change.allocations + change.reallocations
        });
        assert_eq!(allocations, 0);
    });
    stderr_of(&mut command);
}

#[test]
fn joins_are_stolen_where_membarrier_is_forbidden_from_the_start_or_later() {
    use seccompiler::{SeccompAction, SeccompFilter};

    let mut command = in_child(|| {
        let forbid = |action| {
            let rules = [(libc::SYS_membarrier, Vec::new())].into();
            let machine = env::consts::ARCH.try_into().unwrap();
            let filter = SeccompFilter::new(rules, SeccompAction::Allow, action, machine).unwrap();
            seccompiler::apply_filter_all_threads(
                &seccompiler::BpfProgram::try_from(filter).unwrap(),
            )
            .unwrap();
        };
        let refusal = SeccompAction::Errno(libc::EPERM as u32);
        let when = env::var("FORBID").unwrap();
        match when.as_str() {
            "at the start" => forbid(refusal.clone()),
            "on pain of death" => forbid(SeccompAction::KillProcess),
            _ => {}
        }
        let cluster = cluster(2);
        // All in one piece of work, since its end would end the unfenced path anyway.
        cluster.install(|| {
            assert_eq!(fib(22), 17_711);
            if when == "later" {
                forbid(refusal);
            }
            // A half that was offered before the refusal came to light cannot be stolen, so this
            // waits for thefts in general, and not for any one.
            let thefts = || get(&cluster.snapshot(), "sparks.stolen");
            let before = thefts();
            until("thefts go on", || {
                assert_eq!(fib(22), 17_711);
                thefts() > before + 30
            });
        });
    });
    stderr_of(command.env("FORBID", "at the start"));
    stderr_of(command.env("FORBID", "later"));
    stderr_of(command.env("FORBID", "on pain of death").env("SPARKTOP_MEMBARRIER", "0"));
}
