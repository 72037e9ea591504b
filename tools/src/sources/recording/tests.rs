use std::io::{self, Cursor, Write};

use serde_json::Value;
use sparktop_model::frame::Frame;
use sparktop_model::window::Window;

use super::*;

/// Written by release 0.1.0. It is never to be made again: later releases must still read it.
const FIXTURE: &str = include_str!("../../../tests/fixtures/recording-v1.jsonl");

fn read(bytes: impl Into<Vec<u8>>) -> Result<(Vec<Frame>, String), RecordingError> {
    let (mut reader, mut frames) = (Reader::new(Cursor::new(bytes.into()), None)?, Vec::new());
    while let Some(frame) = reader.next_frame()? {
        frames.push(frame);
    }
    Ok((frames, reader.notes().join("\n")))
}

fn json(frames: &[Frame]) -> String {
    serde_json::to_string(frames).unwrap()
}

fn each_line(change: impl Fn(&str) -> String) -> Vec<u8> {
    FIXTURE.lines().map(change).collect::<String>().into()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn clean_forms() -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{FIXTURE}");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    vec![
        each_line(|line| format!("\u{feff}{line}\r\n \r\n")),
        each_line(str::to_owned),
        each_line(|line| format!("{:#}\n", line.parse::<Value>().unwrap())),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        zstd::encode_all(FIXTURE.as_bytes(), 1).unwrap(),
        gzip(&utf16),
        utf16,
    ]
}

#[test]
fn every_form_of_a_file_reads_the_same() {
    let (clean, _) = read(FIXTURE).unwrap();
    assert_eq!((clean.len(), clean.last().unwrap().last), (FIXTURE.lines().count(), true));
    for form in clean_forms() {
        let (frames, notes) = read(form).unwrap();
        assert_eq!((json(&frames), notes), (json(&clean), String::new()));
    }
}

#[test]
fn log_lines_are_skipped_and_counted() {
    let (clean, _) = read(FIXTURE).unwrap();
    for log in
        ["up\n", "{\n", "} {x}\n", "{\"a\":\n", "{\"a\":[\n", "{\"a\n", "{\"version\":3}\n", "50% "]
    {
        let (frames, notes) = read(each_line(|line| format!("{log}{line}\n"))).unwrap();
        assert_eq!(json(&frames), json(&clean), "{log}");
        assert!(notes.contains("not frames"), "{log}: {notes}");
    }
}

#[test]
fn wherever_a_recording_stops_its_whole_frames_are_read() {
    let (frames, _) = read(FIXTURE).unwrap();
    for compressed in [false, true] {
        let written = |count: usize| {
            let mut bytes = Vec::new();
            let mut writer = Writer::new(&mut bytes, compressed).unwrap();
            frames[..count].iter().for_each(|frame| writer.write(frame).unwrap());
            drop(writer);
            bytes
        };
        for count in 1..frames.len() {
            for extra in [0, 1, 40] {
                let (kept, notes) =
                    read(&written(count + 1)[..written(count).len() + extra]).unwrap();
                assert_eq!(json(&kept), json(&frames[..count]));
                assert_eq!(notes.contains("cut off"), compressed || extra > 0, "{notes}");
            }
        }
    }
}

#[test]
fn a_file_without_frames_says_why() {
    for (text, wanted) in [
        (" \n".to_owned(), "empty"),
        ("a,b\n{\"a\":1}\n".to_owned(), "not a sparktop recording"),
        (FIXTURE.replace("\"version\":1", "\"version\":1.0"), "floating point"),
        (FIXTURE[..99].to_owned(), "cut off"),
        (FIXTURE.replace("\"version\":1", "\"version\":2"), "line 1 is a frame of version 2"),
        ("{\"a\":".repeat(999), "levels of nesting"),
    ] {
        assert!(read(text).unwrap_err().to_string().contains(wanted), "{wanted}");
    }
    let endless = Reader::new(io::repeat(0), None).unwrap().next_frame();
    assert!(matches!(endless, Err(RecordingError::Foreign)));
}

#[test]
fn sources_stay_apart() {
    let os =
        r#"{"version":1,"source":{"id":"b","runtime":"os","name":"sh","pid":7},"elapsed_ns":1}"#;
    let last = |source: Option<&str>| {
        let file = Cursor::new(each_line(|line| format!("{os}\n{line}\n")));
        last_frames(&mut Reader::new(file, source.map(str::to_owned))?)
    };
    let both = last(None).unwrap();
    assert!(both.len() == 2 && both[1].last);
    for name in ["b", "sh", "7"] {
        assert_eq!(json(&last(Some(name)).unwrap()), json(&both[..1]));
    }
    assert!(last(Some("x")).unwrap_err().to_string().contains("it has sh (id b), mixed"));
}

#[test]
fn csv_keeps_names_as_text_and_absent_values_empty() {
    let frame = r#"{"version":1,"source":{"name":"=A1,\u001b"},"elapsed_ns":5,"processors":[{"site":" @x","name":"+1","os_state":"blocked"}]}"#;
    let mut bytes = Vec::new();
    let mut table = CsvWriter::new(&mut bytes).unwrap();
    table.write(&read(frame).unwrap().0[0]).unwrap();
    table.finish().unwrap();
    let rows: Vec<_> = csv::Reader::from_reader(&bytes[..]).records().flatten().collect();
    assert_eq!([&rows[0][2], &rows[0][7], &rows[1][9]], ["'=A1,\\u{1b}", "total", "' @x"]);
    assert_eq!(Vec::from_iter(rows[1].iter().rev().skip(11).take(2)), ["blocked", "'+1"]);
    assert!(rows[0].iter().skip(8).all(str::is_empty));
}

#[test]
fn mutated_recordings_cause_no_panic() {
    let (mut random, mut forms) = (fastrand::Rng::with_seed(1), clean_forms());
    forms.resize(2 * forms.len(), FIXTURE.into());
    let pieces = ["{", "}", "[", "\"", "\\", "\n", "-", "0", "9999999999", "null", "A", "/"];
    for _ in 0..400 {
        let mut bytes = random.choice(&forms).unwrap().clone();
        for _ in 0..random.usize(1..8) {
            let at = random.usize(..bytes.len());
            let end = bytes.len().min(at + random.usize(..3));
            match random.u8(..3) {
                0 => bytes[at] ^= 1 << random.u8(..8),
                _ => drop(bytes.splice(at..end, random.choice(pieces).unwrap().bytes())),
            }
        }
        let Ok((frames, _)) = read(bytes) else { continue };
        let mut table = CsvWriter::new(io::sink()).unwrap();
        for (earlier, later) in frames.iter().zip(&frames[1..]) {
            let window = Window::between(earlier, later);
            let _ = (later.to_string(), window.digest(), window.sites(), window.spark_profile());
            table.write(later).unwrap();
        }
    }
}

#[test]
fn a_cache_gives_one_source_in_any_order() {
    let padding = " ".repeat(100_000);
    let line = |id, ns| {
        format!(r#"{{"version":1,"source":{{"id":"{id}","name":"{padding}"}},"elapsed_ns":{ns}}}"#)
    };
    let file: String = (1..=40).map(|n| line("a", n * 10) + &line("b", n)).collect();
    let reader = Reader::new(Cursor::new(file + &line("a", 5)), None).unwrap();
    let ((mut track, first), cache) = (Track::start(reader).unwrap(), FrameCache::default());
    cache.append(&track, &first).unwrap();
    while let Some(frame) = track.next() {
        cache.append(&track, &frame).unwrap();
    }
    for index in [39, 0, 25, 24, 11, 10] {
        assert_eq!(cache.frame(index).unwrap().elapsed_ns, (index as u64 + 1) * 10);
    }
    assert_eq!([0, 29, u64::MAX].map(|ns| cache.index_at(ns)), [0, 1, 39]);
    assert_eq!(track.notes().len(), 2);
}

#[test]
fn a_track_prefers_a_publisher_however_late_it_comes() {
    let os = |n, padding: &str| {
        format!(r#"{{"version":1,"source":{{"id":"b","runtime":"os"}},"elapsed_ns":{n}{padding}}}"#)
    };
    let names = |file: String| {
        let (track, first) = Track::start(Reader::new(Cursor::new(file), None).unwrap()).unwrap();
        Vec::from_iter(
            [first].into_iter().chain(track).map(|frame| frame.source.runtime.to_string()),
        )
    };
    let published = vec!["sparktop"; FIXTURE.lines().count()];
    assert_eq!(names(os(1, "") + &os(2, "")), ["os", "os"]);
    assert_eq!(names(os(1, "") + FIXTURE + &os(2, "")), published);
    let long: String = (0..18).map(|n| os(n, &" ".repeat(1 << 20))).collect();
    assert_eq!(names(long + FIXTURE + &os(99, "")), [vec!["os"; 18], published].concat());
}
