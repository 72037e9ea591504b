//! A little machine of one's own: processes, network and `/tmp`. A daemon that looks everywhere
//! finds only what the test has started there, and all of that ends with the test.

use std::process::{Command, Stdio};

use tempfile::tempdir;

use super::child::{in_child, stderr_of};
use crate::BINARY;

const PATH: &str = "/mnt:/usr/sbin:/usr/bin:/sbin:/bin";

/// Runs the test as root in such a machine, where every user has `sparktop` on the path.
pub fn run(test: impl FnOnce()) {
    let inner = in_child(|| {
        must("ip link set lo up && mount --bind . /mnt && mount -t tmpfs private /tmp");
        test();
    });
    let tools = tempdir().unwrap();
    must(&format!("cd '{}' && install '{BINARY}' . && chmod 755 .", tools.path().display()));
    let mut outer = Command::new("unshare");
    outer.args(["--mount-proc", "--pid", "--net", "--kill-child"]).env_clear().env("PATH", PATH);
    outer.arg(inner.get_program()).args(inner.get_args()).current_dir(tools.path());
    stderr_of(outer.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?)))));
}

pub fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script]).env_clear().env("PATH", PATH);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Runs the script to a good end, and gives its stdout.
#[track_caller]
pub fn must(script: &str) -> String {
    let output = shell(script).output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{script}: {stdout}{stderr}");
    stdout.into_owned()
}
