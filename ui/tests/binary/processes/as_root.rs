//! Reused pids, other users' processes and control groups.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::daemon::sandbox::{self, must, shell};
use crate::piped::Piped;
use crate::running::{frames, under_run};
use crate::{SUMMARY, eventually, send, wait_for_text};

#[test]
#[ignore = "needs root, for a pid namespace"]
fn a_later_process_with_the_same_pid_is_not_taken_for_the_first() {
    sandbox::run(|| {
        let mut first = shell("exec sleep 1000").spawn().unwrap();
        let viewer = Piped::start(&mut shell(&format!(
            "exec sparktop attach {} --interval 1h --format json",
            first.id()
        )));
        wait_for_text("\n", 1, || viewer.stdout.text());
        first.kill().unwrap();
        first.wait().unwrap();
        // Start times are in ticks.
        let uptime =
            || fs::read_to_string("/proc/uptime").unwrap().split(' ').next().map(String::from);
        let before = uptime();
        eventually(|| (uptime() != before).then_some(()).ok_or_else(String::new));
        fs::write("/proc/sys/kernel/ns_last_pid", (first.id() - 1).to_string()).unwrap();
        let second = Piped::start(&mut shell("exec yes >/dev/null"));
        assert_eq!(second.child.id(), first.id());
        send(viewer.child.id(), Signal::TERM);
        let frames = frames(&viewer.end().stdout);
        let last = frames.last().unwrap();
        assert_eq!(
            (&last["total"], &last["gauges"]["threads.alive"]),
            (&frames[0]["total"], &json!(0))
        );
    });
}

#[test]
#[ignore = "needs root, to mount /proc and act as another user"]
fn another_user_s_process_needs_no_root_unless_proc_hides_it() {
    sandbox::run(|| {
        let attach =
            "setpriv --reuid 65534 --clear-groups sparktop attach 1 --duration 1ms 2>&1; true";
        assert!(must(attach).contains(SUMMARY));
        for (hidepid, wanted) in [(1, "cannot read /proc/1"), (2, "process 1 is hidden")] {
            must(&format!("mount -t proc -o hidepid={hidepid},gid=7 proc /proc"));
            let said = must(attach);
            assert!(said.contains(wanted), "{said}");
        }
    });
}

#[test]
#[ignore = "needs root, to make a control group"]
fn a_real_quota_and_its_throttling_show_for_every_kind_of_source() {
    let name = format!("sparktop-test-{}", std::process::id());
    let (group, limit) = match fs::exists("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").unwrap() {
        true => (format!("/sys/fs/cgroup/cpu/{name}"), "echo 20000 >cpu.cfs_quota_us"),
        false => (format!("/sys/fs/cgroup/{name}"), "echo 20000 100000 >cpu.max"),
    };
    must(&format!("mkdir -p {group}/inner && cd {group} && {limit}"));
    for program in ["yes", &format!("{} watch yield -p 1", crate::BINARY)] {
        let script =
            format!("echo $$ >{group}/inner/cgroup.procs; exec taskset -c 0 {program} >/dev/null");
        let running =
            Piped::start(under_run("--format json", &script).env("PATH", "/usr/bin:/bin"));
        let process = eventually(|| {
            let process = frames(&running.stdout.text()).pop().map(|it| it["process"].clone());
            process
                .filter(|it| it["throttled_ns"].as_u64() > Some(0))
                .ok_or_else(|| running.stderr.text())
        });
        assert_eq!((&process["cpu_quota"], &process["allowed_cpus"]), (&json!(0.2), &json!("0")));
        send(running.child.id(), Signal::TERM);
        running.end();
    }
    must(&format!("rmdir {group}/inner {group}"));
}
