use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use sparktop::tokio::{Watch, install_hooks, watch};
use tokio::runtime::{Builder, Runtime};

pub const MS: u64 = 1_000_000;
/// Well past the time after which a silent worker counts as held.
pub const LONG_NS: u64 = 600 * MS;

pub fn watched(builder: &mut Builder) -> (Runtime, Watch) {
    let runtime = builder.build().unwrap();
    let watch = watch(runtime.handle()).unwrap();
    (runtime, watch)
}

pub fn workers(count: usize) -> Builder {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(count);
    builder
}

pub fn hooked(count: usize) -> Builder {
    let mut builder = workers(count);
    install_hooks(&mut builder);
    builder
}

pub fn frame(watch: &Watch) -> Value {
    serde_json::to_value(watch.snapshot()).unwrap()
}

/// The first frame that meets the condition.
#[track_caller]
pub fn until(watch: &Watch, condition: impl Fn(&Value) -> bool) -> Value {
    let deadline = Instant::now() + Duration::from_secs(30);
    loop {
        let frame = frame(watch);
        if condition(&frame) {
            return frame;
        }
        assert!(Instant::now() < deadline, "gave up at {frame}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// Follows the frames for long enough to see a hold, finds none, and returns the last.
#[track_caller]
pub fn never_held(watch: &Watch) -> Value {
    let end = number(&frame(watch)["elapsed_ns"]) + LONG_NS;
    until(watch, |frame| {
        assert!(rows(frame).iter().all(|row| row["held_ns"].is_null()), "{frame}");
        number(&frame["elapsed_ns"]) >= end
    })
}

pub fn all_parked(frame: &Value) -> bool {
    rows(frame).iter().all(|row| row["state"] == "halted")
}

pub fn rows(frame: &Value) -> &[Value] {
    frame["processors"].as_array().unwrap()
}

pub fn site<'a>(frame: &'a Value, name: &str) -> &'a Value {
    let sites = frame["sites"].as_array().unwrap();
    sites.iter().find(|site| site["site"] == name).unwrap_or(&Value::Null)
}

#[track_caller]
pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

pub fn is_held(row: &Value) -> bool {
    row["held_ns"].is_u64()
}

/// The call blocks its thread until the other half is dropped.
pub fn gate() -> (mpsc::Sender<()>, impl FnOnce() + Send + 'static) {
    let (open, opened) = mpsc::channel();
    (open, move || while opened.recv().is_ok() {})
}

/// Whether this release of Tokio tells a thread which of several workers it is.
#[allow(dead_code, unused_imports, reason = "which depends on Tokio's version")]
pub fn tells_worker_index() -> bool {
    fn worker_index() {}
    {
        use tokio::runtime::*;
        size_of_val(&worker_index()) > 0
    }
}

pub fn holds(frame: &Value) -> &[Value] {
    frame["holds"].as_array().unwrap()
}

/// The holds that last, once there are so many.
#[track_caller]
pub fn lasting(watch: &Watch, count: usize) -> (Vec<Value>, Value) {
    let lasting = |frame: &Value| {
        Vec::from_iter(holds(frame).iter().filter(|it| it["ended"] == false).cloned())
    };
    let frame = until(watch, |frame| lasting(frame).len() == count);
    (lasting(&frame), frame)
}

/// Follows the frames for long enough to see a hog, finds none, and returns the last.
#[track_caller]
pub fn never_a_hog(watch: &Watch) -> Value {
    let end = number(&frame(watch)["elapsed_ns"]) + 2 * LONG_NS;
    until(watch, |frame| {
        assert!(holds(frame).is_empty(), "{frame}");
        number(&frame["elapsed_ns"]) >= end
    })
}

pub fn own_tid() -> i32 {
    rustix::thread::gettid().as_raw_pid()
}
