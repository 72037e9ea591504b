//! The library's few words on stderr.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use sparktop_model::units::printable;

use crate::wait::wait_until;

/// It has a thread of its own, so that a full or broken pipe neither blocks nor ends the program.
pub(crate) fn warn(text: &str) {
    let line = format!("sparktop: {}\n", printable(text));
    let writer = thread::Builder::new().name("sparktop-warn".into()).spawn(move || {
        crate::sigpipe::block();
        let _ = io::stderr().write_all(line.as_bytes());
    });
    if let Ok(writer) = writer {
        wait_until(Duration::from_secs(1), || writer.is_finished());
    }
}
