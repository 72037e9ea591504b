//! `why` and the stacks of other commands, on a C program. `clinic/` has the findings themselves.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};
use serde_json::Value;
use tempfile::{TempDir, tempdir};

use crate::daemon::sandbox::{self, must, shell};
use crate::piped::{Ended, Piped, command};
use crate::{eventually, wait_for_text};

const SOURCE: &str = include_str!("../../../clinic/unmodified/threads.c");

/// A folder with the program in it, as `sick`. Rust needs the same compiler to link.
pub fn built() -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("threads.c"), SOURCE).unwrap();
    sh("cc -O2 -g -pthread threads.c -o sick", &folder);
    folder
}

fn sh(script: &str, folder: &TempDir) {
    let mut shell = Command::new("/bin/sh");
    assert!(
        shell
            .args(["-c", script])
            .env("PATH", "/usr/bin:/bin")
            .current_dir(folder)
            .status()
            .unwrap()
            .success()
    );
}

pub fn guilty_line(case: &str) -> usize {
    1 + SOURCE.lines().position(|it| it.contains(&format!("guilty: {case} "))).unwrap()
}

fn within(folder: &TempDir, arguments: &str) -> Ended {
    Piped::start(command(arguments).current_dir(folder)).end()
}

fn json(ended: &Ended) -> Value {
    serde_json::from_str(&ended.stdout).unwrap_or_else(|error| panic!("{error}: {ended:?}"))
}

/// Runs `work` on a thread that, with its children, is refused this system call as in Docker.
fn without<T: Send>(call: i64, work: impl FnOnce() -> T + Send) -> T {
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(
        [(call, Vec::new())].into(),
        SeccompAction::Allow,
        refusal,
        TargetArch::x86_64,
    );
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| seccompiler::apply_filter(&filter).map(|()| work()).unwrap()).join().unwrap()
    })
}

#[test]
fn a_proven_deadlock_ends_the_command_and_is_told_with_its_line() {
    let folder = built();
    let Ended { status, stdout, stderr } = within(&folder, "why -- ./sick order sick");
    let place = format!(
        "at threads.c:{} in transfer\n        pthread_mutex_lock(&locks[1 - first]);",
        guilty_line("order")
    );
    assert!(
        stdout.contains("! deadlock: 2 threads wait for each other") && stdout.contains(&place),
        "{stdout}"
    );
    assert!(status == Some(0) && stderr.contains("the deadlock was proven"), "{stderr}");

    let ended = within(&folder, "why --format json --fail-on deadlock -- ./sick order sick");
    let (frame, waiters) = (json(&ended), |it: &&Value| it["waits_on"] == "lock");
    assert_eq!((ended.status, &frame["findings"][0]["others"][0]["count"]), (Some(3), &1.into()));
    assert_eq!(frame["threads"].as_array().unwrap().iter().filter(waiters).count(), 2);
    assert_eq!(frame["tasks"], Value::Array(Vec::new()));
}

#[test]
fn the_program_s_output_and_status_are_not_the_verdict_s() {
    let ended = Piped::start(command("why -- /bin/sh -c").arg("echo hello; exit 7")).end();
    assert!(ended.stderr.contains("hello") && ended.stderr.contains("status 7"), "{ended:?}");
    assert!(
        ended.stdout.starts_with("sparktop why:") && !ended.stdout.contains("Nothing"),
        "{ended:?}"
    );
    assert_eq!(ended.status, Some(0));
}

#[test]
fn a_recording_has_each_stack_once_and_no_source_and_outlives_the_binary() {
    let folder = built();
    let live = json(&within(&folder, "why --format json --record run.jsonl -- ./sick order sick"));
    sh("rm sick threads.c", &folder);
    let replayed = json(&within(&folder, "report run.jsonl --format json"));
    assert_eq!(replayed["findings"][0]["stack"], live["findings"][0]["stack"]);
    let recording = fs::read_to_string(folder.path().join("run.jsonl")).unwrap();
    // The main thread's stack, and its leaner form in the profile.
    assert_eq!(
        (recording.matches(r#""function":"main""#).count(), recording.contains("&locks[")),
        (2, false)
    );
}

#[test]
fn debug_info_may_be_separate_and_compressed_and_the_program_deleted() {
    let folder = built();
    sh(
        "objcopy --only-keep-debug --compress-debug-sections sick sick.debug && strip sick && cp sick bare",
        &folder,
    );
    sh("objcopy --add-gnu-debuglink=sick.debug sick", &folder);
    let script = "exec 3<sick; rm sick; exec /proc/self/fd/3 order sick";
    let linked = json(
        &Piped::start(command("why --format json -- /bin/sh -c").arg(script).current_dir(&folder))
            .end(),
    );
    assert_eq!(linked["findings"][0]["blame"]["line"], guilty_line("order"), "{linked}");

    let bare = json(&within(&folder, "why --format json -- ./bare order sick"));
    assert!(
        bare["findings"][0]["kind"] == "deadlock" && bare["findings"][0]["blame"].is_null(),
        "{bare}"
    );
    assert!(bare["stacks"]["unseen"].to_string().contains("bare has no symbols"), "{bare}");
}

#[test]
fn what_is_not_read_is_not_called_healthy() {
    let folder = built();
    let arguments = "why --duration 1s -- ./sick order sick";
    let refused =
        eventually(|| match without(libc::SYS_process_vm_readv, || within(&folder, arguments)) {
            ended if ended.stdout.contains("seccomp filter forbids process_vm_readv") => Ok(ended),
            ended => Err(ended.stdout),
        });
    assert!(refused.stdout.contains("No verdict"), "{refused:?}");
    let unread = within(&folder, &format!("--no-stacks {arguments}")).stdout;
    assert!(unread.contains("No stacks were read") && !unread.contains("transfer"), "{unread}");
}

#[test]
fn without_perf_events_only_allow_pause_shows_running_threads() {
    let folder = built();
    let watch = |option: &str, wanted: &str| {
        let arguments = format!("run {option} --format json -- ./sick tally cured");
        let mut run = without(libc::SYS_perf_event_open, || {
            Piped::start(command(&arguments).current_dir(&folder))
        });
        let frames = wait_for_text(wanted, 1, || run.stdout.text());
        crate::send(run.child.id(), rustix::process::Signal::TERM);
        assert_eq!(run.child.wait().unwrap().code(), Some(143));
        frames
    };
    let hidden = watch("", "a seccomp filter forbids perf_event_open");
    assert!(hidden.contains("or pass --allow-pause") && !hidden.contains(r#""function":"tally""#));
    watch("--allow-pause", r#""function":"tally""#);
}

#[test]
#[ignore = "needs root, to act as other users in a pid namespace"]
fn an_ordinary_user_reads_their_own_process_by_name_and_is_told_why_not_another_s() {
    let program = fs::read(built().path().join("sick")).unwrap();
    sandbox::run(|| {
        fs::write("/tmp/sick", program).unwrap();
        must("chmod 755 /tmp/sick");
        let as_user = |user: u32, script: &str| {
            format!("exec setpriv --reuid {user} --regid {user} --clear-groups {script}")
        };
        let _program = Piped::start(&mut shell(&as_user(4001, "/tmp/sick order sick")));
        let verdict = wait_for_text("! deadlock", 1, || {
            must(&format!("({}) 2>&1; true", as_user(4001, "sparktop why sick")))
        });
        assert!(verdict.contains(&format!("threads.c:{}", guilty_line("order"))), "{verdict}");
        let refused = must(&as_user(4002, "sparktop why sick --duration 300ms"));
        assert!(
            refused.contains("No verdict")
                && refused.contains("run sparktop as that user, or with sudo"),
            "{refused}"
        );
    });
}
