//! Telling a signal to our whole process group from one to us alone, which look the same to us.
//!
//! An idle shell in the group says which signals it gets. It is a shell and no process of ours, so
//! that a `kill` of all that is called sparktop misses it. In any doubt the answer is "to us alone",
//! since a signal is better doubled than lost.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, unbounded};
use rustix::process::{Pid, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use sparktop_tools::sources::descendants::spawn_helper;

use crate::console::spawn;

/// Prints each signal among its arguments as it comes, and an empty line for each that it reads.
const SCRIPT: &str = r#"for s; do trap "echo $s; got=1" $s; done
    while got=; read line && echo || [ "$got" ]; do :; done"#;
/// How long it has to answer, and how far apart its signal and ours may be.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct GroupSignalProbe {
    pub pid: Pid,
    /// It ends when this is closed.
    questions: Option<ChildStdin>,
    /// A signal and its time, or `None` for an answer.
    reports: Receiver<Option<(i32, Instant)>>,
    seen: Vec<(i32, Instant)>,
}

impl GroupSignalProbe {
    /// Start it after the program, so that whatever it sees has reached that too.
    pub fn start() -> Option<Self> {
        let signals = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].map(|it| it.to_string());
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "signal-probe"]).args(signals).env_clear();
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // It is reaped with the orphans, if it ends before the program.
        let mut shell = spawn_helper(&mut shell).ok()?;
        let (lines, (tell, reports)) = (BufReader::new(shell.stdout.take()?).lines(), unbounded());
        let report = |line: String| Some((line.parse().ok()?, Instant::now()));
        let listen = move || lines.map_while(Result::ok).try_for_each(|it| tell.send(report(it)));
        spawn("signal-probe", listen).ok()?;
        let pid = Pid::from_child(&shell);
        Some(Self { pid, questions: shell.stdin.take(), reports, seen: Vec::new() })
    }

    /// Whether it has just had `signal` too.
    pub fn has_seen(&mut self, signal: Signal) -> bool {
        if self.catch_up().is_none() {
            self.questions = None;
        }
        self.seen.retain(|(_, time)| time.elapsed() < PATIENCE);
        self.seen.extract_if(.., |it| it.0 == signal.as_raw()).count() > 0
    }

    /// A shell runs its traps before its next command, so their lines come before the answer.
    fn catch_up(&mut self) -> Option<()> {
        self.questions.as_mut()?.write_all(b"\n").ok()?;
        while let Some(report) = self.reports.recv_timeout(PATIENCE).ok()? {
            self.seen.push(report);
        }
        Some(())
    }
}
