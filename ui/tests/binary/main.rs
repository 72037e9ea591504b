//! The real binary, on pipes and in a terminal. Tests wait for conditions, and never for a time.

mod arguments;
mod attaching;
mod completions;
mod daemon;
mod dashboard;
mod diff;
mod eventlogs;
mod exports;
mod findings;
mod folder;
mod go;
mod gr;
mod haskell;
mod history;
mod limits;
mod manual;
mod perfetto;
mod piped;
mod pipes;
mod processes;
mod progress;
mod recordings;
mod running;
mod simulating;
mod terminal;
mod timeline;
mod top;
mod tracing;
mod why;

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use sparktop_inspect::proc::ProcFs;

const BINARY: &str = env!("CARGO_BIN_EXE_sparktop");
/// A workload that does a little at its start and then costs nothing.
const IDLE: &str = "watch bursty --gap-ms 3600000 -p 2 --interval 50ms";
/// A socket folder that cannot exist, so that tests do not see one another's programs. Whatever is
/// started with it is also told not to publish.
const NOWHERE: &str = "/dev/null/nowhere";
const SUMMARY: &str = "sparktop summary:";
const ENDING_SIGNALS: [Signal; 3] = [Signal::INT, Signal::TERM, Signal::HUP];

/// `nohup` and a shell's `&` start the tests with signals ignored, and children would inherit that.
/// One with a handler goes back to its default in a child.
fn reset_signals_for_children() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let own = ProcFs::default().own();
        for signal in (1..32).filter(|&it| it != Signal::PIPE.as_raw() && own.ignores(it)) {
            signal_hook::flag::register(signal, Arc::default()).unwrap();
        }
    });
}

/// Polls until `check` succeeds. Its error describes the state of things, for when it never does.
#[track_caller]
fn eventually<T>(mut check: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match check() {
            Ok(value) => return value,
            Err(state) => assert!(Instant::now() < deadline, "gave up waiting: {state}"),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Waits until the text that `read` gives holds `wanted` at least so many times.
#[track_caller]
fn wait_for_text(wanted: &str, times: usize, read: impl Fn() -> String) -> String {
    eventually(|| match read() {
        text if text.matches(wanted).count() >= times => Ok(text),
        text => Err(format!("{times} of `{wanted}` in\n{text}")),
    })
}

fn pid(id: u32) -> Pid {
    Pid::from_raw(id as i32).unwrap()
}

fn send(id: u32, signal: Signal) {
    kill_process(pid(id), signal).unwrap();
}
