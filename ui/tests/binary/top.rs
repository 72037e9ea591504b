//! Bare `sparktop`, on a machine where there is only what the test has started.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::process::Stdio;

use portable_pty::CommandBuilder;
use serde_json::Value;
use sparktop_workloads::WORKLOADS;

use crate::daemon::sandbox::{self, must, shell};
use crate::piped::Piped;
use crate::terminal::Terminal;
use crate::why::{built, guilty_line};
use crate::{SUMMARY, eventually};

fn start(script: &str) -> Piped {
    Piped::start(shell(&format!("exec {script}")).stdin(Stdio::piped()))
}

#[test]
#[ignore = "needs root to give it processes of its own"]
fn the_sick_come_first_and_enter_and_esc_lead_there_and_back() {
    sandbox::run(|| {
        let folder = built();
        let program = folder.path().join("sick").display().to_string();
        let (sick, _well) =
            (start(&format!("{program} order sick")), start(&format!("{program} order well")));
        let (_busy, cluster) = (
            start("sh -c 'while :; do :; done'"),
            start("sparktop watch bursty --gap-ms 3600000 -p 3"),
        );
        let guilty = format!("deadlock at threads.c:{}", guilty_line("order"));

        let mut bare = CommandBuilder::new("sparktop");
        bare.env("TERM", "xterm-256color");
        let mut terminal = Terminal::watching(bare);
        terminal.resize(120, 30);
        eventually(|| {
            let screen = terminal.screen().contents();
            let rows = Vec::from_iter(
                screen
                    .lines()
                    .skip_while(|it| !it.contains(" finding ") || !it.contains("pid"))
                    .skip(1),
            );
            let is_ranked = rows.len() > 2 && rows[0].contains(&guilty) && rows[1].contains(" sh ");
            (is_ranked && screen.contains(" 0/3 ") && screen.contains("1 with findings"))
                .then_some(())
                .ok_or(screen)
        });
        terminal.wait_for("pthread_mutex_lock(&locks[1 - first]);");
        terminal.type_in("\r");
        terminal.wait_for(&format!("pid {}", sick.child.id()));
        terminal.type_in("\x1b");
        terminal.wait_for("w workloads");

        terminal.type_in("/bursty");
        terminal.wait_for(&format!("sparktop why {}", cluster.child.id()));
        terminal.type_in("\r");
        terminal.wait_for("sparktop bursty · 3 processors");
        terminal.type_in("\x1b");
        terminal.wait_for("w workloads");
        assert!(!terminal.output().contains(SUMMARY));

        let row = WORKLOADS.iter().position(|workload| workload.name == "cycle").unwrap();
        terminal.type_in(&format!("w{}\r", "j".repeat(row)));
        terminal.wait_for("sparktop cycle");
        terminal.type_in("q");
        assert!(terminal.end() == 0 && terminal.output().matches(SUMMARY).count() == 1);
        terminal.wait_until_restored();
    });
}

#[test]
#[ignore = "needs root to give it processes of its own"]
fn without_a_terminal_it_lists_once_and_another_user_learns_what_is_hidden() {
    sandbox::run(|| {
        let folder = built();
        let _sick = start(&format!("{}/sick order sick", folder.path().display()));
        let _odd = start("sh -c 'printf \"a\\033[2Jb\" >/proc/$$/comm; while :; do :; done'");
        let text = eventually(|| match must("sparktop") {
            text if text.lines().nth(1).unwrap().contains("deadlock at threads.c:") => Ok(text),
            text => Err(text),
        });
        assert!(text.contains(r"a\u{1b}[2Jb") && !text.contains('\x1b'), "{text}");
        assert_eq!(
            shell("sparktop --fail-on deadlock --duration 5s").output().unwrap().status.code(),
            Some(3)
        );

        let json =
            must("setpriv --reuid 65534 --regid 65534 --clear-groups sparktop --format json");
        let busiest: Value = json.lines().next().unwrap().parse().unwrap();
        assert!(busiest["cpu"].as_f64() > Some(0.0) && busiest["user"] == "root", "{json}");
        assert!(busiest["unseen"].as_str().unwrap().contains("another user's"), "{json}");
    });
}
