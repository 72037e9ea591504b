//! Programs of other users, with a private `/tmp` or in a container.

use std::fs;

use serde_json::Value;

use super::Daemon;
use super::sandbox::{self, must, shell};
use crate::piped::Piped;
use crate::{IDLE, wait_for_text};

const UNIT: &str = include_str!("../../../../assets/sparktop.service");
/// What systemd does for `PrivateTmp=yes`.
const SERVICE: &str = "--mount";
const CONTAINER: &str = "--mount-proc --pid --net --kill-child";

fn as_user(user: u32) -> String {
    format!("setpriv --reuid {user} --regid {user} --clear-groups")
}

/// A program with a `/tmp` of its own and no variables set, and its pid as we see it.
fn isolated(namespaces: &str, user: u32) -> (Piped, u32) {
    let program = format!("{} sparktop {IDLE} --format json", as_user(user));
    let script = format!("mount -t tmpfs private /tmp && exec {program}");
    let process = Piped::start(&mut shell(&format!("exec unshare {namespaces} sh -c '{script}'")));
    wait_for_text("\n", 1, || process.stdout.text());
    let pid = process.child.id();
    let inner = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    (process, inner.trim().parse().unwrap_or(pid))
}

fn setting(name: &str) -> &'static str {
    UNIT.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap()
}

/// Runs what follows as the unit's user, with only these of its capabilities.
fn confined(capabilities: &[&str]) -> String {
    let kept = capabilities.iter().map(|it| it.replace("CAP_", ",+").to_lowercase());
    let (user, kept) = (setting("User"), String::from_iter(kept));
    format!("setpriv --reuid {user} --no-new-privs --inh-caps -all --bounding-set -all{kept}")
}

#[test]
#[ignore = "needs root, to act as other users in namespaces, and systemd-analyze"]
fn the_shipped_unit_collects_other_users_services_and_list_says_what_it_was_refused() {
    sandbox::run(|| {
        let command = setting("ExecStart").replace("/usr/local/bin", "/mnt");
        fs::write("/tmp/sparktop.service", UNIT.replace(setting("ExecStart"), &command)).unwrap();
        assert_eq!(
            must(
                "mount -t tmpfs private /run && systemd-analyze verify /tmp/sparktop.service 2>&1"
            ),
            ""
        );

        let (_service, service) = isolated(SERVICE, 4001);
        let granted = Vec::from_iter(setting("CapabilityBoundingSet").split(' '));
        must("mount -t tmpfs state /var/lib");
        let daemon = Daemon::start(&mut shell(&format!("exec {} {command}", confined(&granted))));
        let (_container, container) = isolated(CONTAINER, 4002);
        for pid in [service, container] {
            daemon.wait_for("tasks_runs_total", &[&format!("pid=\"{pid}\"")], |it| it > 0.0);
            daemon.wait_for("process_cpu_seconds_total", &[&format!("pid=\"{pid}\"")], |_| true);
        }
        daemon.wait_for("daemon_sources", &[], |it| it == 2.0);

        let list = |who: &str| must(&format!("{who} sparktop list --verbose 2>&1"));
        let listed = list(&confined(&granted));
        assert_eq!((listed.matches("bursty").count(), listed.contains("cannot")), (2, false));
        assert!(listed.contains("looked in /proc/*/net/unix"), "{listed}");
        assert_eq!(list(&as_user(4001)).matches("bursty").count(), 1);
        assert!(!list("SPARKTOP_DIR=/tmp/chosen").contains("bursty"));

        // The first two capabilities are needed for that, and a stranger is told why nothing shows.
        let lacking = granted[..2].iter().map(|&one| {
            confined(&Vec::from_iter(granted.iter().copied().filter(|&other| other != one)))
        });
        for who in lacking.chain([as_user(4003)]) {
            let refused = list(&who);
            let names_it = refused.contains(&format!("/tmp/sparktop-4001/{service}-"));
            assert!(names_it && refused.contains("Permission denied"), "{who}: {refused}");
            assert!(!refused.contains("bursty"), "{who}: {refused}");
        }
    });
}

#[test]
#[ignore = "needs root, to act as another user"]
fn root_may_be_pointed_at_another_user_s_folder() {
    sandbox::run(|| {
        let script = format!("SPARKTOP_DIR=/tmp/theirs exec {} sparktop {IDLE}", as_user(4001));
        let _program = Piped::start(&mut shell(&script));
        wait_for_text("bursty", 1, || must("SPARKTOP_DIR=/tmp/theirs sparktop list"));
        let open = must("chmod 777 /tmp/theirs && SPARKTOP_DIR=/tmp/theirs sparktop list 2>&1");
        assert!(open.contains("cannot use /tmp/theirs") && !open.contains("bursty"), "{open}");
    });
}

#[test]
#[ignore = "needs root, to make namespaces"]
fn attach_reaches_into_a_container_by_the_pid_seen_outside() {
    sandbox::run(|| {
        let (_container, pid) = isolated(CONTAINER, 4001);
        let attach = format!("sparktop attach {pid} --duration 10ms --format json");
        let frames = must(&format!("SPARKTOP_DIR=/tmp/elsewhere {attach}"));
        let last: Value = serde_json::from_str(frames.lines().last().unwrap()).unwrap();
        assert!(last["source"]["name"] == "bursty" && last["source"]["pid"] == 1, "{last}");
        assert!(last["process"]["rss_bytes"].as_u64() > Some(0), "{last}");
    });
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[ignore = "needs root, to act as another user in a container"]
fn stacks_are_read_as_the_program_s_user_and_kept_without_its_source() {
    let built = crate::why::built();
    let program = fs::read(built.path().join("sick")).unwrap();
    sandbox::run(|| {
        fs::write("/tmp/sick", program).unwrap();
        let script = format!(
            "mount -t tmpfs private /var && install /tmp/sick /var/sick && exec {} /var/sick order sick",
            as_user(4001)
        );
        let _container =
            Piped::start(&mut shell(&format!("exec unshare {CONTAINER} sh -c '{script}'")));
        let pid = wait_for_text("\n", 1, || must("pgrep -u 4001 -x sick; true"));
        let granted = confined(&Vec::from_iter(setting("CapabilityBoundingSet").split(' ')));
        let daemon = Daemon::start(&mut shell(&format!(
            "exec {granted} sparktop daemon --store /tmp/store --pid {pid}"
        )));
        daemon.wait_for("finding", &["kind=\"deadlock\""], |it| it == 1.0);
        let helper = must("cd /proc/$(pgrep -x sparktop-stacks) && cat status && ls root/var");
        for wanted in ["Uid:\t4001\t4001\t4001\t4001", "CapPrm:\t0000000000000000", "\nsick\n"] {
            assert!(helper.contains(wanted), "{helper}");
        }
        must(&format!("kill -9 {pid}"));
        wait_for_text("gone", 1, || must("pgrep -x sparktop-stacks || echo gone"));
        let line = format!("threads.c:{} in transfer", crate::why::guilty_line("order"));
        let report =
            wait_for_text(&line, 1, || must("sparktop report sick --store /tmp/store 2>&1; true"));
        assert!(!report.contains("&locks["), "{report}");
    });
}
