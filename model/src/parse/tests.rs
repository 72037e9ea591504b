use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::ZlibEncoder;

use super::*;
use crate::frame::State;
use crate::limits::MAX_FRAME_BYTES;
use crate::window::{LatencyKind, Window};

fn with(rest: &str) -> Result<Frame, FrameError> {
    parse_frame(format!(r#"{{"version":1,"source":{{"id":"a"}},"elapsed_ns":9{rest}}}"#).as_bytes())
}

fn with_hdr(hdr: &str) -> Result<Frame, FrameError> {
    with(&format!(
        r#","latency":{{"ready_wait":{{"count":8,"p99_ns":41,"hdr":"{hdr}"}},"run":{{}}}}"#
    ))
}

#[test]
fn the_unknown_is_passed_over_and_the_absent_stays_absent() {
    let frame = with(
        r#","new":[{}],"total":{"tasks.runs":0,"tasks.spawned":null,"new":-1.5},
        "processors":[{"id":3,"state":"new","doing":"new","stolen_from":{"1":17}}],
        "sites":[{"site":"a","samples":1}],"sparks":{"sites":[{"fates":{"new":1,"dud":2}}]}"#,
    )
    .unwrap();
    assert_eq!((frame.get("tasks.runs"), frame.get("tasks.spawned")), (Some(0), None));
    assert_eq!((frame.processors[0].state, frame.processors[0].doing), (State::Unknown, None));
    assert_eq!(frame.sparks.as_ref().unwrap().sites[0].sparks(), 2);
    assert_eq!(frame.sites[0].timed_runs, None);
    assert!(frame.latency.run.is_none() && frame.process.is_none());
}

/// A histogram with this header, and a payload of so many empty buckets.
fn packed(claimed: u32, figures: u32, highest: u64, payload: usize) -> String {
    let mut plain = [0x1c84_9313, claimed, 0, figures].map(u32::to_be_bytes).concat();
    plain.extend([1, highest, 1_f64.to_bits()].map(u64::to_be_bytes).concat());
    plain.resize(plain.len() + payload, 0);
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflater.write_all(&plain).unwrap();
    let body = deflater.finish().unwrap();
    let header = [0x1c84_9314, body.len() as u32].map(u32::to_be_bytes).concat();
    BASE64_STANDARD.encode([header, body].concat())
}

#[test]
fn stated_percentiles_stand_in_for_an_unusable_histogram() {
    let sound = with_hdr(&packed(1, 2, 1000, 1)).unwrap();
    assert!(sound.latency.ready_wait.as_ref().unwrap().histogram().is_some());
    for hdr in [
        "…".to_owned(),
        packed(u32::MAX, 2, 1000, 1),
        packed(1, 5, 1000, 1),
        packed(1, 2, u64::MAX, 1),
        packed(2 << 20, 2, 1000, 2 << 20),
    ] {
        let frame = with_hdr(&hdr).unwrap();
        let waits = frame.latency.ready_wait.as_ref().unwrap();
        assert!(waits.histogram().is_none());
        assert_eq!((waits.quantile_ns(0.99), waits.quantile_ns(0.9)), (Some(41), None));
        assert_eq!(Window::since_start(&frame).latency(LatencyKind::ReadyWait).unwrap().count(), 8);
    }
}

#[test]
fn each_refusal_has_its_own_error() {
    for other in ["", "[1]", "{", "{}", r#"{"version":7,"message":"up"}"#] {
        assert!(matches!(parse_frame(other.as_bytes()), Err(FrameError::NotAFrame(_))), "{other}");
    }
    for newer in [r#"{"version":2,"source":3}"#, r#"{"version":2,"source":{},"elapsed_ns":1}"#] {
        assert_eq!(parse_frame(newer.as_bytes()).unwrap_err(), FrameError::NewerVersion(2));
    }
    for (frame, limit) in [
        (with(&" ".repeat(MAX_FRAME_BYTES)), Limit::Bytes),
        (with(&format!(r#","new":{}"#, "[".repeat(64))), Limit::Nesting),
        (with(&format!(r#","processors":[{}"#, "{},".repeat(20_000))), Limit::Processors),
        (with(&format!(r#","sites":[{}"#, "{},".repeat(70_000))), Limit::Entries),
        (with_hdr(&"A".repeat(2 << 20)), Limit::Histogram),
    ] {
        assert_eq!(frame.unwrap_err(), FrameError::PastLimit(limit));
    }
    assert!(with(&format!(r#","new":"\"{}""#, "[".repeat(99))).is_ok());
}
