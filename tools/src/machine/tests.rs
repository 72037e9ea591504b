#![cfg(target_os = "linux")]

use std::process::{Child, Command, Stdio};

use super::*;

struct Script(Child);

impl Script {
    fn start(script: &str) -> Self {
        Self(Command::new("/bin/sh").args(["-c", script]).stdin(Stdio::piped()).spawn().unwrap())
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[track_caller]
fn until(
    machine: &mut Machine,
    selected: Option<u32>,
    holds: impl Fn(&[ProcessRow]) -> bool,
) -> Vec<ProcessRow> {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        std::thread::sleep(Duration::from_millis(50));
        match machine.read(selected).rows {
            rows if holds(&rows) => return rows,
            rows => assert!(Instant::now() < deadline, "{rows:?}"),
        }
    }
}

#[test]
fn only_the_busy_and_the_selected_are_looked_into_and_one_that_ends_goes() {
    let [idle, busy] = ["read line", "while :; do :; done"].map(Script::start);
    // A `/proc` with only these two in it.
    let root = tempfile::tempdir().unwrap();
    let [idle_pid, busy_pid] = [&idle, &busy].map(|it| it.0.id());
    for pid in [idle_pid, busy_pid] {
        std::os::unix::fs::symlink(format!("/proc/{pid}"), root.path().join(pid.to_string()))
            .unwrap();
    }
    let mut machine =
        Machine::open(ProcFs::at(root.path()), Duration::from_millis(50), None).unwrap();
    let first = machine.read(None).rows;
    assert!(first.len() == 2 && first.iter().all(|it| it.cpu.is_none() && it.checked.is_none()));

    let rows = until(&mut machine, None, |it| {
        it[0].checked.is_some()
            && it[0].waiting.is_some()
            && it[1].cpu == Some(0.0)
            && it[1].checked.is_none()
    });
    assert_eq!(
        [rows[0].pid, rows[1].pid, rows[0].parent],
        [busy_pid, idle_pid, std::process::id()]
    );
    assert!(rows[1].command.ends_with("-c read line") && rows[1].rss_bytes > 0, "{rows:?}");
    drop(busy);
    until(&mut machine, Some(idle_pid), |it| it.len() == 1 && it[0].checked.is_some());
}
