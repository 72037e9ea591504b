//! `daemon`, with real programs, clients and disks.

#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "shared with the library's tests")]
#[path = "../../../../tests/runtime/child.rs"]
mod child;
mod collecting;
mod history;
mod prometheus;
pub mod sandbox;
mod users;

use std::io::{self, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::piped::{Ended, Piped, command};
use crate::{IDLE, eventually, send, wait_for_text};

const DAEMON_SUMMARY: &str = "sparktop daemon summary:";

struct Daemon {
    process: Piped,
    address: String,
}

/// The command with these arguments, confined to the sockets in `root`.
fn within(root: &Path, arguments: &str) -> Command {
    let mut command = command(arguments);
    command.env("SPARKTOP_DIR", root.join("sockets")).current_dir(root);
    command
}

/// A program named `bursty`, and the label that picks its series.
fn program(root: &Path) -> (Piped, String) {
    let program = Piped::start(&mut within(root, IDLE));
    let label = format!("pid=\"{}\"", program.child.id());
    (program, label)
}

impl Daemon {
    /// Its store is the folder `store` in `root`.
    fn within(root: &Path, options: &str) -> Self {
        Self::start(&mut within(root, &format!("daemon --listen 0 --store store {options}")))
    }

    fn start(command: &mut Command) -> Self {
        let process = Piped::start(command);
        let log = wait_for_text("\n", 1, || process.stderr.text());
        let address = log.lines().find_map(|it| it.strip_prefix("sparktop: listening on http://"));
        Self { address: address.unwrap_or_else(|| panic!("{log}")).to_owned(), process }
    }

    fn get(&self, path: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {}\r\n\r\n", self.address).unwrap();
        let answer = io::read_to_string(stream).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(head.starts_with("HTTP/1.1 200"), "{answer}");
        assert!(head.contains(&format!("Content-Length: {}\r", body.len())), "{head}");
        body.to_owned()
    }

    /// Waits for a series of this metric that has all these labels and an accepted value.
    #[track_caller]
    fn wait_for(&self, metric: &str, labels: &[&str], accepts: impl Fn(f64) -> bool) -> f64 {
        eventually(|| {
            let page = self.get("/metrics");
            let series = page.lines().filter(|line| {
                line.split(['{', ' ']).next().unwrap().strip_prefix("sparktop_") == Some(metric)
                    && labels.iter().all(|label| line.contains(label))
            });
            let mut values = series.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap());
            let found = values.find(|&value| accepts(value));
            found.ok_or_else(|| format!("{metric} {labels:?} in\n{page}\n{}", self.log()))
        })
    }

    #[track_caller]
    fn wait_for_state(&self, label: &str, state: &str) {
        self.wait_for("state", &[label, &format!("state=\"{state}\"")], |it| it == 1.0);
    }

    fn log(&self) -> String {
        self.process.stderr.text()
    }

    fn end(self, signal: Signal) -> Ended {
        send(self.process.child.id(), signal);
        self.process.end()
    }
}
