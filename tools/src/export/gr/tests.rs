use sparktop_model::trace::event::Event::*;
use sparktop_model::trace::event::{Event, SparkCounts};

use super::{GrHeader, GrLine, GrTranslator, TimeUnit};
use crate::sources::eventlog::Timed;

/// The lines with single spaces and without nodes, and the notes.
fn translated(events: &[(u64, Option<u16>, Event)]) -> (Vec<String>, Vec<String>) {
    let mut bytes = Vec::new();
    let mut translator =
        GrTranslator::new(2, |line: GrLine| line.write(TimeUnit::Nanosecond, &mut bytes));
    for &(time_ns, capability, event) in events {
        translator.take(Timed { time_ns, capability, event }).unwrap();
    }
    let notes = translator.finish(100).unwrap();
    let text = String::from_utf8(bytes).unwrap().replace("________", "").replace("ffffffff", "");
    let lines = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    (lines.collect(), notes)
}

fn stop(thread: u32, status: u16) -> Event<'static> {
    StopThread { thread, status, blocked_on: 0 }
}

#[test]
fn a_task_s_end_record_adds_up_its_life() {
    let (lines, notes) = translated(&[
        (1, Some(0), CreateThread { thread: 26 }),
        (1, Some(0), ThreadLabel { thread: 26, text: b"main.rs:4" }),
        (2, Some(0), RunThread { thread: 26 }),
        (3, Some(0), ThreadLabel { thread: 26, text: b"renamed" }),
        (4, Some(0), Folded { site: 1, joins: 70, elapsed_ns: 1, work_ns: 1, span_ns: 1 }),
        (5, Some(0), stop(26, 7)),
        (15, None, WakeThread { thread: 26, on: 0 }),
        (20, Some(1), MigrateThread { thread: 26, to: 1 }),
        (20, Some(1), RunThread { thread: 26 }),
        (24, Some(1), Fetch { thread: 26, from: 0 }),
        (24, Some(1), stop(26, 7)),
        (54, Some(1), Reply { thread: 26, from: 0 }),
        (54, Some(1), RunThread { thread: 26 }),
        (55, Some(1), stop(26, 3)),
        (60, Some(0), Cancelled { thread: 26 }),
    ]);
    let expected = [
        "PE 0 [1]: START(Q) 1a [SN 1] [sparks 0]",
        "PE 0 [2]: SCHEDULE 1a",
        "PE 0 [5]: BLOCK 1a (from 0)",
        "PE 0 [15]: RESUME(Q) 1a",
        "PE 0 [20]: STEALING 1a (from 0)",
        "PE 1 [20]: STOLEN 1a (from 0)",
        "PE 1 [24]: FETCH 1a (from 0)",
        "PE 1 [54]: REPLY 1a (from 0)",
        "PE 1 [54]: RESUME 1a",
        "PE 1 [55]: DESCHEDULE 1a",
        "PE 1 [60]: END 1a, SN 1, ST 1, EXP T, BB 0, HA 0, RT 8, BT 10 (1), FT 30 (1), LS 70, GS 0, MY T",
    ];
    assert_eq!(lines, expected);
    assert_eq!(notes, ["SN 1 is main.rs:4"]);
}

#[test]
fn a_stolen_spark_travels_before_its_thread_starts() {
    let counts = SparkCounts { created: 5, ..SparkCounts::default() };
    let (lines, notes) = translated(&[
        (1, None, CreateThread { thread: 1 }),
        (2, Some(0), RunThread { thread: 1 }),
        (3, Some(0), SparkCreate),
        (4, Some(0), SparkCreate),
        (5, Some(1), CreateThread { thread: 2 }),
        (5, Some(1), SparkThread { thread: 2 }),
        (5, Some(1), RunThread { thread: 2 }),
        (5, Some(1), SparkSteal { victim: 0 }),
        (6, Some(0), SparkFizzle),
        (7, Some(0), StopThread { thread: 1, status: 8, blocked_on: 2 }),
        (9, Some(1), stop(2, 5)),
        (9, Some(0), SparkCounters { counts }),
    ]);
    let expected = [
        "PE 0 [2]: START 1 [SN 0] [sparks 0]",
        "PE 0 [3]: SPARK [sparks 1]",
        "PE 0 [4]: SPARK [sparks 2]",
        "PE 0 [5]: EXPORTED [sparks 1]",
        "PE 1 [5]: ACQUIRED [sparks 1]",
        "PE 1 [5]: USED [sparks 0]",
        "PE 1 [5]: START 2 [SN 0] [sparks 0]",
        "PE 0 [6]: PRUNED [sparks 0]",
        "PE 0 [7]: BLOCK 1 (from 1)",
        "PE 1 [9]: END 2, SN 0, ST 5, EXP T, BB 0, HA 0, RT 4, BT 0 (0), FT 0 (0), LS 0, GS 0, MY F",
        "PE 0 [100]: END 1, SN 0, ST 2, EXP F, BB 0, HA 0, RT 5, BT 93 (1), FT 0 (0), LS 0, GS 2, MY T",
    ];
    assert_eq!(lines, expected);
    assert!(notes[0].starts_with("threads that had not ended") && notes[0].ends_with(": 1"));
    assert!(notes[1].starts_with("sparks that no END counts") && notes[1].ends_with(": 3"));
}

#[test]
fn a_spark_s_thread_needs_no_other_creation() {
    let events = [SparkThread { thread: 4 }, RunThread { thread: 4 }, stop(4, 5)];
    let (lines, _) = translated(&events.map(|event| (1, Some(1), event)));
    assert!(lines[0].starts_with("PE 1 [1]: START 4") && lines[1].ends_with("MY F"), "{lines:?}");
}

#[test]
fn lost_and_senseless_events_leave_every_thread_in_a_lawful_state() {
    let (lines, _) = translated(&[
        (1, Some(0), stop(9, 5)),
        (1, Some(0), RunThread { thread: 1 }),
        (2, Some(0), RunThread { thread: 2 }),
        (3, Some(0), MigrateThread { thread: 1, to: 999 }),
        (3, Some(0), Reply { thread: 1, from: 1 }),
        (3, Some(0), stop(1, 7)),
        (4, Some(1), RunThread { thread: 2 }),
        (5, Some(1), WakeThread { thread: 2, on: 1 }),
        (5, Some(1), SparkSteal { victim: 999 }),
    ]);
    let names = Vec::from_iter(lines.iter().map(|line| line.split(' ').nth(3).unwrap()));
    assert_eq!(names.join(" "), "START DESCHEDULE START DESCHEDULE STEALING STOLEN USED END END");
}

fn header(arguments: &str, machine: &str) -> GrHeader {
    let (arguments, machine) = (arguments.to_owned(), machine.to_owned());
    GrHeader { processors: 8, arguments, started_unix_ms: 86_400_000, machine }
}

#[test]
fn the_header_has_each_cost_in_its_place() {
    let machine = "machine=gum migrate=after-sparks fair=1 fetch_strategy=2 packet_size=64 \
        create=1 queue=2 schedule=3 deschedule=4 unblock=5 global_unblock=6 latency=7 packet=8 \
        fetch=9 pack=10 tidy=11 unpack=12";
    let text = header("fib\0+RTS\0-N8\0-RTS\0x\0", machine).gransim();
    let expected = [
        "Granularity Simulation for fib x +RTS -N8 ",
        "Start time: Fri Jan  2 00:00:00 1970",
        "PEs 8, Fair Scheduler, Migrate Threads , Asynchronous Fetch",
        "Bulk Fetching: Fetch as many closures as possible (Packet Size = 64 closures)",
        "Fetch Strategy(2):If outstanding fetches also start local sparks",
        "Thread Creation Time 1, Thread Queue Time 2",
        "Thread DeSchedule Time 4, Thread Schedule Time 3",
        "Thread Context-Switch Time 7",
        "Latency 7 (1st) 8 (rest), Fetch 9, Notify 6 (Global) 5 (Local)",
        "Message Creation 10 (+ 11 after send), Message Read 12",
    ];
    for line in expected {
        assert!(text.lines().any(|it| it == line), "{line:?} in {text}");
    }
}

#[test]
fn no_text_of_the_user_s_makes_a_line_of_its_own() {
    let odd = header("PE\0a b\n++++\u{2028}\x1b\0", "latency=1\n+++ fetch_strategy=99");
    let command = r"./PE a\u{20}b\n++++\u{2028}\u{1b} +RTS ";
    let expected = format!("{command}\nStart-Time: Fri Jan  2 00:00:00 1970\nPE  3 [0]: TIME\n");
    assert_eq!(odd.gum(3), expected);
    assert_eq!(odd.gransim().lines().count(), header("", "").gransim().lines().count());
}
