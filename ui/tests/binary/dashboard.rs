//! The dashboard and the picker in a terminal.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;

use crate::terminal::{Terminal, command};
use crate::{ENDING_SIGNALS, IDLE, SUMMARY, wait_for_text};

const LEAVE_SCREEN: &str = "\x1b[?1049l";

/// A file that stderr is redirected to.
struct Log(PathBuf);

impl Log {
    fn new(test: &str) -> Self {
        let name = format!("{test}-{}.log", std::process::id());
        Self(PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name))
    }

    fn redirection(&self) -> String {
        format!("2>'{}'", self.0.display())
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.0).unwrap_or_default()
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// It exits with 0, restores the terminal, and only then prints so many summaries.
#[track_caller]
fn assert_ends_well(mut terminal: Terminal, summaries: usize) {
    assert_eq!(terminal.end(), 0, "{}", terminal.screen().contents());
    terminal.wait_until_restored();
    let output = terminal.output();
    let (_, afterwards) = output.rsplit_once(LEAVE_SCREEN).unwrap();
    assert_eq!(afterwards.matches(SUMMARY).count(), summaries, "{afterwards}");
}

#[test]
fn q_and_ctrl_c_quit() {
    for keys in ["q", "\x03", "/typing\x03"] {
        let mut terminal = Terminal::watching(command(IDLE));
        assert!(terminal.screen().alternate_screen() && !terminal.has_its_modes_back());
        terminal.type_in(keys);
        assert_ends_well(terminal, 1);
    }
}

#[test]
fn each_ending_signal_quits() {
    for signal in ENDING_SIGNALS {
        let terminal = Terminal::watching(command(IDLE));
        terminal.signal(signal);
        assert_ends_well(terminal, 1);
    }
}

#[test]
fn a_duration_or_the_workloads_end_quits() {
    assert_ends_well(Terminal::start(command(&format!("{IDLE} --duration 200ms"))), 1);
    assert_ends_well(Terminal::start(command("watch bursty --rounds 2")), 1);
}

#[test]
fn a_dump_shows_on_screen_and_reaches_the_terminal_on_leaving() {
    let mut terminal = Terminal::watching(command(IDLE));
    terminal.signal(Signal::USR1);
    let screen = terminal.wait_for("Esc close");
    assert!(
        screen.starts_with(" sparktop bursty") && screen.contains("│ sparktop summary:"),
        "{screen}"
    );
    terminal.type_in("q");
    assert_ends_well(terminal, 2);
}

#[test]
fn a_dump_reaches_a_redirected_stderr_at_once() {
    let log = Log::new("dump");
    let mut terminal = Terminal::watching(command(&format!("{IDLE} {}", log.redirection())));
    terminal.signal(Signal::USR1);
    wait_for_text(SUMMARY, 1, || log.text());
    terminal.wait_for(SUMMARY);
    terminal.type_in("d");
    wait_for_text(SUMMARY, 2, || log.text());
    terminal.type_in("q");
    assert_ends_well(terminal, 0);
    assert_eq!(log.text().matches(SUMMARY).count(), 3);
}

#[test]
fn suspending_restores_the_terminal_and_continuing_repaints() {
    let mut terminal = Terminal::watching(command(&format!("{IDLE} --interval 1h")));
    for by_key in [true, false] {
        if by_key {
            terminal.type_in("\x1a")
        } else {
            terminal.signal(Signal::TSTP)
        }
        terminal.wait_until_stopped();
        terminal.wait_until_restored();
        terminal.signal(Signal::CONT);
        terminal.wait_for("q quit");
        assert!(terminal.screen().alternate_screen() && !terminal.has_its_modes_back());
    }
    terminal.type_in("q");
    assert_ends_well(terminal, 1);
}

#[test]
fn it_exits_when_the_terminal_goes_away_with_or_without_sighup() {
    for sends_sighup in [true, false] {
        let log = Log::new("gone");
        let mut command = command(&format!("{IDLE} {}", log.redirection()));
        command.set_controlling_tty(sends_sighup);
        let mut terminal = Terminal::watching(command);
        terminal.hang_up();
        assert_eq!((terminal.end(), log.text().matches(SUMMARY).count()), (0, 1), "{}", log.text());
    }
}

#[test]
fn a_frozen_terminal_does_not_keep_a_signal_from_ending_it() {
    let log = Log::new("frozen");
    let mut terminal = Terminal::watching(command(&format!("{IDLE} {}", log.redirection())));
    terminal.stop_reading();
    // Each dump is an answered key, and each repaint is output that nobody takes.
    for dumps in 1..=60 {
        terminal.type_in("\x0cd");
        wait_for_text(SUMMARY, dumps, || log.text());
    }
    terminal.signal(Signal::TERM);
    assert_eq!((terminal.end(), log.text().matches(SUMMARY).count()), (0, 61));
    assert!(terminal.has_its_modes_back());
}

#[test]
fn a_resize_redraws_without_waiting_for_a_frame() {
    let terminal = Terminal::watching(command(&format!("{IDLE} --interval 1h")));
    terminal.resize(30, 5);
    terminal.wait_for("Window too small");
    terminal.resize(160, 50);
    terminal.wait_for("where time went");
}

#[test]
fn a_shorter_interval_reaches_the_cluster() {
    let mut terminal = Terminal::watching(command(&format!("{IDLE} --interval 1h")));
    terminal.type_in("--------");
    terminal.wait_for("live 100ms");
    terminal.wait_for("last ");
}

#[test]
fn a_held_processor_is_named_with_its_site() {
    let terminal = Terminal::watching(command("watch hog -p 2 --hold-ms 3600000 --interval 50ms"));
    terminal.wait_for("! held");
    terminal.wait_for("(+1 more)");
    terminal.signal(Signal::INT);
    assert_ends_well(terminal, 1);
}

#[test]
fn the_sparks_tab_names_the_call_site_of_a_real_workload() {
    let mut terminal = Terminal::watching(command("watch fib -p 2 --interval 50ms"));
    terminal.wait_for("making sparks");
    terminal.type_in("3r");
    for text in ["TOTALS", "inlined", "mean size by depth", "cut-off", "fib.rs:"] {
        terminal.wait_for(text);
    }
    terminal.type_in("q");
    assert_ends_well(terminal, 1);
}

#[test]
fn the_mouse_works_unless_it_is_turned_off() {
    let mut terminal = Terminal::watching(command(IDLE));
    assert_ne!(terminal.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    terminal.type_in("\x1b[<0;18;2M\x1b[<0;18;2m");
    terminal.wait_for("thief");

    let terminal = Terminal::watching(command(&format!("{IDLE} --no-mouse")));
    assert_eq!(terminal.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
}

#[test]
fn no_color_and_ascii_hold_for_every_byte() {
    let output = |variables: &[(&str, &str)]| {
        let mut command = command(IDLE);
        variables.iter().for_each(|(name, value)| command.env(name, value));
        let mut terminal = Terminal::watching(command);
        terminal.type_in("d");
        terminal.wait_for(SUMMARY);
        terminal.type_in("q");
        terminal.end();
        terminal.output()
    };
    let has_colour = |output: &str| {
        let styles = output.split("\x1b[").filter_map(|rest| Some(rest.split_once('m')?.0));
        let mut first_codes = styles.filter_map(|codes| {
            let all_numbers = codes.chars().all(|it| it == ';' || it.is_ascii_digit());
            codes.split(';').next().filter(|_| all_numbers)?.parse::<u8>().ok()
        });
        first_codes.any(|code| code >= 30)
    };
    let usual = output(&[("NO_COLOR", "")]);
    assert!(has_colour(&usual) && !usual.is_ascii());
    let plain = output(&[("NO_COLOR", "1"), ("LC_ALL", "C")]);
    assert!(!has_colour(&plain) && plain.is_ascii(), "{plain:?}");
}
