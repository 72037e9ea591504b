//! From bytes to events.

use std::io::{Read, Write};

use sparktop_model::parse::parse_frame;
use sparktop_model::window::Window;

use super::*;
use crate::sources::eventlog::{EventLog, FrameMaker, Parser};
use crate::sources::recording::CsvWriter;

fn events(mut log: EventLog) -> Vec<(u64, Option<u16>, String)> {
    let next = || log.next().map(|it| (it.time_ns, it.capability, format!("{:?}", it.event)));
    std::iter::from_fn(next).collect()
}

fn open(bytes: Vec<u8>) -> EventLog {
    EventLog::of_stream(Cursor::new(bytes)).unwrap()
}

#[track_caller]
fn assert_reads(log: Log, expected: &[(Option<u16>, Event)]) {
    let log = open(log.end());
    assert_eq!(log.warnings(), [""; 0]);
    let found = Vec::from_iter(events(log).into_iter().map(|it| (it.1, it.2)));
    assert_eq!(found, Vec::from_iter(expected.iter().map(|it| (it.0, format!("{:?}", it.1)))));
}

#[test]
fn merging_is_a_stable_sort_even_with_a_full_index() {
    let mut random = fastrand::Rng::with_seed(1);
    for (most_stretches, goes_back) in [(usize::MAX, true), (usize::MAX, false), (5, false)] {
        let (mut log, mut clocks, mut expected) = (Log::new(), [9_u64; 4], Vec::new());
        for _ in 0..300 {
            let place = random.usize(..4);
            let capability = [Some(0), Some(1), Some(7), None][place];
            let mut block = Vec::new();
            for _ in 0..random.usize(1..30) {
                clocks[place] += random.u64(..3);
                let time_ns = clocks[place] - if goes_back { random.u64(..9) } else { 0 };
                let event = RunThread { thread: expected.len() as u32 };
                block.push((time_ns, event));
                expected.push((time_ns, capability, format!("{event:?}")));
            }
            log = log.block(capability.unwrap_or(NO_CAPABILITY), &block);
        }
        expected.sort_by_key(|event| event.0);
        let log = EventLog::spool(&log.end()[..], most_stretches).unwrap();
        assert!(events(log) == expected, "{most_stretches} {goes_back}");
    }
}

#[test]
fn the_share_read_rises_through_each_pass() {
    let block = Vec::from_iter((1..20_000).map(|time_ns| (time_ns, GcStart)));
    let log = open(Log::new().block(0, &block).end());
    assert_eq!(log.share_read(), 0.0);
    for mut pass in [log.again(), log.again()] {
        let shares = Vec::from_iter(std::iter::from_fn(|| pass.next().map(|_| log.share_read())));
        assert!(shares.is_sorted() && shares[0] < 0.5 && log.share_read() > 0.99);
    }
}

#[test]
fn unknown_longer_and_too_short_events_are_passed_by_their_declared_size() {
    let log = Log::declaring([(0, 4), (1, 7), (3, 2), (200, VARIABLE), (403, 0)])
        .raw(200, 1, &[[0xff; 2].as_slice(), &[7; 0xffff]].concat())
        .raw(1, 2, b"\0\0\0\x05abc")
        .raw(3, 3, b"\0\x05")
        .raw(403, 4, b"")
        .raw(0, 5, b"\0\0\0\x06");
    assert_eq!(open(log.clone().end()).facts().events, 5);
    assert_reads(log, &[(None, RunThread { thread: 5 }), (None, CreateThread { thread: 6 })]);
}

#[test]
fn old_dialects_are_translated() {
    let ghc_6_12 = Log::declaring([(0, 8), (2, 10), (6, 10), (17, 0), (18, 14)])
        .raw(17, 1, b"\0\x04")
        .raw(2, 2, b"\0\0\0\x05\0\x03")
        .raw(6, 3, b"\0\0\0\x05\0\x02");
    let expected = [Startup { capabilities: 4 }, stop(5, 3), SparkSteal { victim: 2 }];
    assert_reads(ghc_6_12, &expected.map(|event| (None, event)));

    let stops = [7, 8, 9].into_iter().fold(Log::declaring([(2, 10), (58, VARIABLE)]), |log, it| {
        log.raw(2, 1, &[0, 0, 0, 5, 0, it, 0, 0, 0, 0])
    });
    assert_reads(stops, &[7, 20, 8].map(|status| (None, stop(5, status))));

    let mercury = Log::declaring([(5, 8), (39, VARIABLE), (40, 0)])
        .raw(39, 1, b"\0\x08main\0\0\0\x01")
        .raw(40, 2, b"")
        .raw(5, 3, b"\0\0\0\x05\0\0\0\x01");
    assert_reads(mercury, &[(None, SparkRun)]);

    let of_2009 = Log::declaring([(0, 10), (9, 2)]).raw(0, 1, b"\0\x03\0\0\0\0\0\0\0\x05");
    let expected = [(Some(3), CreateThread { thread: 5 }), (Some(1), GcStart)];
    assert_reads(of_2009.raw(9, 2, b"\0\x01"), &expected);
}

#[test]
fn the_end_marker_may_be_the_end_of_a_block() {
    let log = Log::new().raw(18, 1, b"\0\0\0\x24\0\0\0\0\0\0\0\x02\0\x01").raw(9, 2, b"");
    assert_reads(log, &[(Some(1), GcStart)]);
}

#[test]
fn a_pipe_gives_each_event_as_soon_as_it_is_there() {
    let (pipe, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&Log::new().block(2, &[(5, GcStart)]).0).unwrap();
    let mut parser = Parser::new(pipe).unwrap();
    let first = parser.next().unwrap().unwrap();
    assert_eq!((first.time_ns, first.capability, first.event), (5, Some(2), GcStart));
    drop(writer);
    assert!(parser.next().unwrap_err().to_string().contains("cut off"));
}

#[test]
fn a_log_cut_anywhere_gives_the_events_before_the_cut() {
    let (header, whole) = (Log::new().0.len(), program().end());
    let mut parser = Parser::new(&whole[..]).unwrap();
    let ends = Vec::from_iter(std::iter::from_fn(|| {
        parser.next().unwrap()?;
        Some(parser.offset())
    }));
    for length in (4..header).step_by(37).chain(header..whole.len()) {
        let before = ends.iter().filter(|&&end| end <= length as u64).count();
        let said = match EventLog::of_stream(Cursor::new(whole[..length].to_vec())) {
            Ok(log) => (log.warnings().concat(), events(log).len()),
            Err(error) => (error.to_string(), 0),
        };
        assert!(said.0.contains("cut off at byte") && said.1 == before, "{length}: {said:?}");
    }
}

#[test]
fn damage_is_named_with_its_offset() {
    let good = Log::new().block(0, &[(5, CreateThread { thread: 1 })]);
    let marker = |capability: &[u8]| [b"\0\0\x01\0\0\0\0\0\0\0\0\x09", capability].concat();
    let cases = [
        (good.clone().raw(300, 6, b""), 0, "type 300 is not in its header"),
        (good.clone().raw(0, 0, &[0; 400]), 0, "zeros"),
        (good.clone().raw(18, 6, &marker(b"\x20\0")), 0, "8192 is past the limit"),
        (good.clone().raw(18, 6, &marker(b"\0\0")), 24, "end marker is inside"),
        (good.clone().raw(18, 6, &marker(b"\0\0")).raw(9, 1 << 62, b""), 24, "far later"),
    ];
    for (log, further, why) in cases {
        let (frames, notes) = read(log.end()).unwrap();
        let place = format!("damaged at byte {} ", good.0.len() + further);
        assert!(
            notes.len() == 1 && notes[0].contains(&place) && notes[0].contains(why),
            "{notes:?}"
        );
        let last = frames.last().unwrap();
        assert_eq!((last.get("tasks.spawned"), last.last), (Some(1), false));
    }
    let (_, notes) = read([good.clone().end(), good.end()].concat()).unwrap();
    assert!(notes[0].contains("follows the end marker"));
}

#[test]
fn compressed_logs_read_like_plain_ones() {
    let plain = program().end();
    let mut gzip = Vec::new();
    flate2::read::GzEncoder::new(&plain[..], Default::default()).read_to_end(&mut gzip).unwrap();
    for packed in [gzip, zstd::encode_all(&plain[..], 1).unwrap()] {
        assert_eq!(last_frame(packed).to_string(), last_frame(plain.clone()).to_string());
    }
}

#[test]
fn mutated_logs_cause_no_panic_and_give_frames_that_can_be_read_back() {
    let (mut random, mut readable) = (fastrand::Rng::with_seed(2), 0);
    let seeds = [program().end(), super::traces::FIXTURE.to_vec()];
    for round in 0..600 {
        let mut bytes = seeds[round % 2].clone();
        let events_at = memchr::memmem::find(&bytes, b"datb").unwrap();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(if round % 5 == 0 { 0 } else { events_at }..bytes.len());
            let end = bytes.len().min(at + random.usize(1..9));
            match random.u8(..8) {
                0 => drop(bytes.drain(at..end)),
                1 | 2 => bytes[at..end].fill(0xff),
                3 => bytes[at..end].fill(0),
                _ => bytes[at] ^= 1 << random.u8(..8),
            }
        }
        let Ok(log) = EventLog::of_stream(Cursor::new(bytes)) else { continue };
        assert!(events(log.again()).is_sorted_by_key(|event| event.0));
        let mut maker = FrameMaker::sorted(log.facts().clone());
        let (first, mut log) = (maker.frame(0, 1, false), log);
        while let Some(timed) = log.next() {
            maker.add(&timed);
        }
        let last = Frame::from(maker.frame(log.facts().end_ns, 1, true));
        let _ = (last.to_string(), Window::between(&first, &last).digest());
        CsvWriter::new(std::io::sink()).unwrap().write(&last).unwrap();
        assert_eq!(parse_frame(&serde_json::to_vec(&last).unwrap()).unwrap().total, last.total);
        readable += 1;
    }
    assert!(readable > 300, "{readable}");
}
