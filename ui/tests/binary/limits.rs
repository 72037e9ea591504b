//! Recordings at and past the stated limits, read under a cap on memory.

#![cfg(target_os = "linux")]

use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use crate::BINARY;
use crate::piped::{Ended, Piped};

/// Of writable memory, which unlike address space does not depend on the allocator's reserves.
const CAP_MIB: usize = 256;

/// The input may be endless: it is written until nobody reads.
fn capped(arguments: &str, input: impl Iterator<Item = String> + Send + 'static) -> Ended {
    let script = format!("ulimit -d {} && exec \"$0\" {arguments}", CAP_MIB << 10);
    let mut command = Command::new("sh");
    command.args(["-c", &script, BINARY]);
    let mut piped =
        Piped::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let mut stdin = BufWriter::new(piped.child.stdin.take().unwrap());
    std::thread::spawn(move || { input }.try_for_each(|text| stdin.write_all(text.as_bytes())));
    piped.end()
}

fn frame(id: usize, rest: &str) -> String {
    format!("{{\"version\":1,\"source\":{{\"id\":\"{id}\"}},\"elapsed_ns\":1,{rest}}}\n")
}

fn list(key: &str, entry: &str, count: usize) -> String {
    format!("\"{key}\":[{}]", vec![entry; count].join(","))
}

#[track_caller]
fn assert_refused(ended: &Ended, wanted: &str) {
    assert!(ended.status == Some(1) && ended.stderr.contains(wanted), "{wanted}: {ended:?}");
}

#[test]
fn a_frame_past_a_limit_is_refused() {
    for (rest, wanted) in [
        (format!("\"x\":{}", "[".repeat(1 << 20)), "64 levels of nesting"),
        (list("processors", "{}", 1 << 20), "16384 processors"),
        (list("sites", "{}", 1 << 20), "65536 entries in a list"),
        (format!(r#""latency":{{"run":{{"hdr":"{}"}}}}"#, "A".repeat(2 << 20)), "for a histogram"),
    ] {
        assert_refused(&capped("report -", [frame(0, &rest)].into_iter()), wanted);
    }
    let endless = ["{\"x\":\"".to_owned()].into_iter().chain(std::iter::repeat("a".repeat(4096)));
    assert_refused(&capped("report -", endless), "16 MiB in size");
}

#[test]
fn a_frame_at_the_limits_is_read() {
    let sparks = format!("{},{}", list("sites", "{}", 65_536), list("depths", "{}", 65_536));
    let lists = [list("processors", "{}", 16_384), list("sites", "{}", 65_536)].join(",");
    // The header of a histogram with five figures and the widest range, which would take 50 MB.
    let hdr = "HISTEwAAAAAAAAAAAAAABQAAAAAAAAABf/////////8/8AAAAAAAAA==";
    let latency = format!(r#""latency":{{"run":{{"hdr":"{hdr}","max_ns":7}}}}"#);
    let ended = capped(
        "report -",
        [frame(0, &format!("{lists},{latency},\"sparks\":{{{sparks}}}"))].into_iter(),
    );
    assert_eq!((ended.status, &*ended.stderr), (Some(0), ""));
    assert!(ended.stdout.contains("16384 processors") && ended.stdout.contains("7ns"));
}

#[test]
fn endless_sources_are_refused() {
    let fates = r#"{"fates":{"dud":1}}"#;
    for rest in [
        "\"seq\":0".to_owned(),
        list("processors", "{}", 1025),
        list("notes", r#""a""#, 1025),
        list("processors", r#"{"stolen_from":{"0":1},"sparks_stolen_from":{"0":1}}"#, 1025),
        format!("\"sparks\":{{{}}}", list("sites", fates, 1025)),
    ] {
        for arguments in ["report -", "report - --from 1ns"] {
            let rest = rest.clone();
            let ended = capped(arguments, (0..).map(move |id| frame(id, &rest)));
            assert_refused(&ended, "past the limit of 128 MiB together");
        }
    }
}

#[test]
fn the_histograms_of_many_sources_are_not_all_unpacked_at_once() {
    // It has three figures and the widest range, which takes 450 kB.
    let hdr = r#"{"hdr":"HISTEwAAAAAAAAAAAAAAAwAAAAAAAAABf/////////8/8AAAAAAAAA=="}"#;
    let rest = format!(r#""latency":{{"run":{hdr},"ready_wait":{hdr}}}"#);
    let frames = (0..400).map(move |id| frame(id, &rest));
    assert_eq!(capped("report -", frames.clone()).stdout.matches(crate::SUMMARY).count(), 400);
    assert_refused(&capped("export - --to csv --from 1ns", frames), "128 MiB together");
}
