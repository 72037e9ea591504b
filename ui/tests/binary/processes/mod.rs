//! Programs that publish nothing, with this test binary as the program.

#![cfg(target_os = "linux")]

mod as_root;
mod trees;

use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, io, thread};

use nix::sys::resource::{UsageWho, getrusage};
use rustix::process::Signal;
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::piped::{self, Piped};
use crate::running::{command, frames, program, ready_pid, under_run};
use crate::terminal::{self, Terminal};
use crate::{SUMMARY, eventually, send, wait_for_text};

/// Starts the program with a pipe for its stdin, and waits until it is ready.
fn start(program: &str) -> Piped {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("exec {program}")]);
    let running = Piped::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
    wait_for_text("ready", 1, || running.stdout.text());
    running
}

fn attach(pid: u32, options: &str) -> Piped {
    let viewer = Piped::start(&mut command(&format!("attach {pid} --format json {options}")));
    wait_for_text("\n", 1, || viewer.stdout.text());
    viewer
}

fn wait_for_a_line() {
    io::stdin().read_line(&mut String::new()).unwrap();
}

fn compute(time: Duration) {
    while Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap() < time {}
}

/// The CPU time in ns, and the switches of both kinds.
fn print_own_usage() {
    let usage = getrusage(UsageWho::RUSAGE_SELF).unwrap();
    let times = [usage.user_time(), usage.system_time()];
    let cpu_us: i64 = times.iter().map(|it| it.tv_sec() * 1_000_000 + it.tv_usec()).sum();
    let switches = usage.voluntary_context_switches() + usage.involuntary_context_switches();
    println!("usage {} {switches} .", cpu_us * 1000);
}

/// Ours ÷ the program's own, for CPU time and for switches.
fn agreement(frame: &Value, output: &str) -> [f64; 2] {
    let own = output.split("usage ").nth(1).unwrap().split(' ').map_while(|it| it.parse().ok());
    let own: Vec<f64> = own.collect();
    let total = |name: &str| frame["total"][name].as_f64().unwrap();
    let switches = total("os.switches.voluntary") + total("os.switches.forced");
    [total("os.cpu_ns") / own[0], switches / own[1]]
}

#[track_caller]
fn assert_the_laws(frames: &[Value]) {
    for (earlier, later) in frames.iter().zip(&frames[1..]) {
        for (name, was) in earlier["total"].as_object().unwrap() {
            assert!(later["total"][name].as_u64() >= was.as_u64(), "{name}: {earlier} {later}");
        }
    }
    for frame in frames {
        for (name, total) in frame["total"].as_object().unwrap() {
            assert!(name.starts_with("os."), "{name} is a guess");
            let rows = frame["processors"].as_array().unwrap().iter().map(|it| &it["counters"]);
            let parts = rows.chain([&frame["outside"]]).filter_map(|it| it[name].as_u64());
            assert_eq!(Some(parts.sum()), total.as_u64(), "{name} in {frame}");
        }
    }
}

#[test]
fn cpu_time_is_right_and_never_falls_though_threads_live_for_less_than_an_interval() {
    let program = program(|| {
        println!("ready");
        wait_for_a_line();
        for _ in 0..100 {
            let brief = || thread::spawn(|| compute(Duration::from_millis(3)));
            [brief(), brief()].into_iter().for_each(|thread| thread.join().unwrap());
        }
        print_own_usage();
    });
    let mut running = start(&program);
    let viewer = attach(running.child.id(), "--interval 5ms");
    drop(running.child.stdin.take());
    let frames = frames(&viewer.end().stdout);
    let last = frames.last().unwrap();
    assert_eq!((&last["last"], &last["source"]["runtime"]), (&json!(true), &json!("os")));
    assert_the_laws(&frames);
    let [cpu, _] = agreement(last, &running.end().stdout);
    assert!((0.95..1.05).contains(&cpu), "{cpu}");
}

#[test]
fn switches_are_right_while_threads_live_and_under_run_also_after_them() {
    let program = program(|| {
        let (done, all_done) = mpsc::channel();
        for _ in 0..4 {
            let done = done.clone();
            thread::spawn(move || {
                (0..500).for_each(|_| thread::sleep(Duration::from_micros(50)));
                compute(Duration::from_millis(100));
                done.send(()).unwrap();
                thread::park();
            });
        }
        all_done.iter().take(4).count();
        print_own_usage();
        println!("ready");
        wait_for_a_line();
    });
    let running = start(&program);
    let attached = frames(&attach(running.child.id(), "").stdout.text()).remove(0);
    // Not through a shell, which may have children of its own.
    let words = program.replace('\'', "");
    let mut direct = command(&format!("run --format json --interval 1h -- {words}"));
    let ran = Piped::start(direct.env("PATH", env::var_os("PATH").unwrap())).end();
    for ratios in [
        agreement(&attached, &running.stdout.text()),
        agreement(frames(&ran.stdout).last().unwrap(), &ran.stderr),
    ] {
        assert!(ratios.iter().all(|ratio| (0.95..1.05).contains(ratio)), "{ratios:?}");
    }
}

#[test]
fn odd_names_stay_text_and_a_dump_sends_the_process_no_signal() {
    const NAME: &[u8] = b"a) Z (\n\x1b[2J\xff";
    let program = program(|| {
        fs::write("/proc/thread-self/comm", NAME).unwrap();
        fs::write("/proc/self/comm", NAME).unwrap();
        println!("ready");
        wait_for_a_line();
    });
    let running = start(&program);
    let viewer = attach(running.child.id(), "");
    let frame = frames(&viewer.stdout.text()).remove(0);
    let name = String::from_utf8_lossy(NAME);
    assert!(frame["source"]["name"] == *name && frame["processors"][0]["name"] == *name, "{frame}");
    assert_ne!(frame["processors"][0]["os_state"], "ended");

    send(viewer.child.id(), Signal::USR1);
    assert!(!wait_for_text(SUMMARY, 1, || viewer.stderr.text()).contains('\x1b'));
    // A thread's id stands for its process.
    let tid = frame["processors"][1]["tid"].as_u64().unwrap() as u32;
    assert_eq!(frames(&attach(tid, "").stdout.text())[0]["source"]["pid"], running.child.id());
    let mut running = running;
    drop(running.child.stdin.take());
    assert_eq!(running.end().status, Some(0));
}

#[test]
fn a_missing_process_and_a_zombie_are_named_as_such() {
    let mut zombie = Command::new("true").spawn().unwrap();
    let status = format!("/proc/{}/status", zombie.id());
    wait_for_text("(zombie)", 1, || fs::read_to_string(&status).unwrap());
    for (pid, wanted) in [(zombie.id(), "zombie"), (u32::MAX, "no process"), (0, "no process")] {
        let ended = piped::run(&format!("attach {pid}"));
        assert!(ended.status == Some(1) && ended.stderr.contains(wanted), "{ended:?}");
    }
    zombie.wait().unwrap();
}

#[test]
fn run_gives_a_last_frame_of_the_shortest_program_and_looks_through_a_wrapper() {
    let brief = frames(&Piped::start(&mut command("run --format json -- /bin/true")).end().stdout);
    let last = brief.last().unwrap();
    assert!(last["last"] == true && last["source"]["name"] == "true", "{last}");
    assert!(last["process"]["cpu_ns"].as_u64() > Some(0));

    let mut command = under_run("--format json --interval 20ms", "cat; exit 5");
    let mut running = Piped::start(command.stdin(Stdio::piped()));
    wait_for_text(r#""runtime":"os","name":"cat""#, 1, || running.stdout.text());
    drop(running.child.stdin.take());
    let ended = running.end();
    assert_eq!((ended.status, ended.stderr.matches(SUMMARY).count()), (Some(5), 1), "{ended:?}");
    assert!(ended.stderr.contains(&format!("{SUMMARY} cat")), "{ended:?}");
}

#[test]
fn the_kernel_s_view_gives_way_to_a_cluster_that_comes_late() {
    let program = program(|| {
        wait_for_a_line();
        sparktop::Cluster::builder().name("late").build().unwrap().shutdown();
    });
    let mut command = under_run("--format json --interval 20ms", &format!("exec {program}"));
    let mut running = Piped::start(command.stdin(Stdio::piped()));
    wait_for_text(r#""runtime":"os""#, 1, || running.stdout.text());
    drop(running.child.stdin.take());
    let ended = running.end();
    assert_eq!(frames(&ended.stdout).last().unwrap()["source"]["name"], "late");
    assert_eq!(ended.stderr.matches(SUMMARY).count(), 1);
}

#[test]
fn many_threads_are_read_less_often_and_it_says_so() {
    let program = program(|| {
        (0..300).for_each(|_| drop(thread::spawn(thread::park)));
        println!("ready");
        wait_for_a_line();
    });
    let running = start(&program);
    let frame = frames(&attach(running.child.id(), "--interval 1ms").stdout.text()).remove(0);
    assert!(frame["gauges"]["threads.alive"].as_u64() > Some(300));
    assert!(frame["interval_ns"].as_u64() > Some(1_000_000));
    assert!(frame["notes"][0].as_str().unwrap().contains("less often"));
}

#[test]
fn a_bare_pid_attaches_and_the_dashboard_marks_its_end() {
    let running = start("sh -c 'echo ready; exec cat'");
    let pid = running.child.id();
    let mut terminal = Terminal::watching(terminal::command(&pid.to_string()));
    terminal.wait_for("live");
    drop(running);
    terminal.wait_for("ENDED, ");
    terminal.type_in("q");
    assert!(terminal.end() == 0 && terminal.output().contains(&format!("pid {pid}")));
}

#[test]
fn what_run_watches_is_published_for_others() {
    let folder = tempdir().unwrap();
    let mut command = under_run("", "echo ready as $$.; exec cat");
    let running = Piped::start(command.stdin(Stdio::piped()).env("SPARKTOP_DIR", folder.path()));
    let pid = ready_pid(|| running.stdout.text());
    let mut list = piped::command("list --format json");
    list.env("SPARKTOP_DIR", folder.path());
    let listed =
        eventually(|| frames(&Piped::start(&mut list).end().stdout).pop().ok_or("".into()));
    assert_eq!((&listed["pid"], &listed["runtime"]), (&json!(pid), &json!("os")));
}
