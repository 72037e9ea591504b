//! The program has no way to make it panic, so this test runs itself in a terminal and panics there.

use std::io::Read;
use std::{env, thread};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use super::{Console, ConsoleEvent, Screen, modes};
use crate::cli::LookOptions;
use crate::look::Look;

const IN_TERMINAL: &str = "PANIC_IN_THIS_TERMINAL";

fn panic_under_a_screen() {
    let console = Console::open(Look::choose(&LookOptions::default(), |_| None)).unwrap();
    let mut screen = Screen::open(&console, true).unwrap();
    console.stdout.drained().recv().unwrap_err();
    thread::spawn(|| panic!("the roof fell in")).join().unwrap_err();
    screen.draw(|buffer| buffer.set_string(0, 0, "latecomer", ratatui::style::Style::new()));
    assert!(console.events().try_iter().any(|event| matches!(event, ConsoleEvent::Failed(_))));
    // Only the hook may have restored the terminal.
    std::mem::forget(screen);
    console.settle();
}

#[test]
fn a_panic_on_any_thread_restores_the_terminal_before_it_prints() {
    if env::var_os(IN_TERMINAL).is_some() {
        return panic_under_a_screen();
    }
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let cooked = pty.master.get_termios();
    let mut command = CommandBuilder::new(env::current_exe().unwrap());
    command.args(["--nocapture", "a_panic_on_any_thread_restores_the_terminal"]);
    command.env(IN_TERMINAL, "1");
    let mut child = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);

    let mut output = String::new();
    pty.master.try_clone_reader().unwrap().read_to_string(&mut output).unwrap();
    assert!(child.wait().unwrap().success(), "{output}");
    let [entered, left, message] =
        [modes::ENTER, modes::LEAVE, "the roof fell in"].map(|text| output.find(text).unwrap());
    assert!(entered < left && left < message && !output.contains("latecomer"), "{output:?}");
    assert_eq!(pty.master.get_termios(), cooked);
}
