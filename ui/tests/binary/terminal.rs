//! Running the binary in a pseudo-terminal, and seeing what a user would.

use std::io::Write;
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Signal, WaitOptions, waitpid};

use crate::{BINARY, eventually, pid, send, wait_for_text};

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    /// `None` after a hang-up.
    master: Option<(Box<dyn MasterPty + Send>, Box<dyn Write + Send>)>,
    modes_before: String,
    seen: Arc<Mutex<Seen>>,
    reader: Option<JoinHandle<()>>,
}

struct Seen {
    parser: vt100::Parser,
    bytes: Vec<u8>,
    stop_reading: bool,
}

/// `line` is what follows the binary's name in a shell, so it can redirect.
pub fn command(line: &str) -> CommandBuilder {
    let mut command = CommandBuilder::new("/bin/sh");
    command.args(["-c", &format!("exec \"$0\" {line}"), BINARY]);
    command.env_clear();
    command.env("SPARKTOP_DIR", crate::NOWHERE);
    command.env("TERM", "xterm-256color");
    command
}

fn side(length: u16) -> NonZeroU16 {
    NonZeroU16::new(length).unwrap()
}

impl Terminal {
    pub fn start(mut command: CommandBuilder) -> Self {
        if command.get_env("SPARKTOP_DIR").is_some_and(|it| it == crate::NOWHERE) {
            command.env("SPARKTOP_PUBLISH", "0");
        }
        crate::reset_signals_for_children();
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let modes_before = format!("{:?}", pty.master.get_termios());
        let child = pty.slave.spawn_command(command).unwrap();
        let parser = vt100::Parser::new(side(24), side(80), 0);
        let seen = Arc::new(Mutex::new(Seen { parser, bytes: Vec::new(), stop_reading: false }));
        let (mut output, shared) = (pty.master.try_clone_reader().unwrap(), Arc::clone(&seen));
        let reader = thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                let mut seen = shared.lock().unwrap();
                seen.parser.process(&chunk[..length]);
                seen.bytes.extend(&chunk[..length]);
                if seen.stop_reading {
                    break;
                }
            }
        });
        let input = pty.master.take_writer().unwrap();
        Self { child, master: Some((pty.master, input)), modes_before, seen, reader: Some(reader) }
    }

    /// Starts it and waits for the dashboard.
    pub fn watching(command: CommandBuilder) -> Self {
        let terminal = Self::start(command);
        terminal.wait_for("q quit");
        terminal
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    pub fn screen(&self) -> vt100::Screen {
        self.seen().parser.screen().clone()
    }

    /// Every byte that it has written.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.seen().bytes).into_owned()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        wait_for_text(text, 1, || self.screen().contents())
    }

    pub fn type_in(&mut self, keys: &str) {
        self.master.as_mut().unwrap().1.write_all(keys.as_bytes()).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        send(self.child.process_id().unwrap(), signal);
    }

    pub fn resize(&self, cols: u16, rows: u16) {
        self.seen().parser.set_size(side(rows), side(cols));
        self.master
            .as_ref()
            .unwrap()
            .0
            .resize(PtySize { rows, cols, ..PtySize::default() })
            .unwrap();
    }

    /// Reads nothing after the next output, as a frozen terminal would.
    pub fn stop_reading(&mut self) {
        self.seen().stop_reading = true;
        self.reader.take().unwrap().join().unwrap();
    }

    pub fn hang_up(&mut self) {
        self.stop_reading();
        self.master = None;
    }

    #[track_caller]
    pub fn wait_until_stopped(&self) {
        let child = pid(self.child.process_id().unwrap());
        let changed = || waitpid(Some(child), WaitOptions::UNTRACED | WaitOptions::NOHANG).unwrap();
        let (_, status) = eventually(|| changed().ok_or_else(|| "it still runs".to_owned()));
        assert!(status.stopped());
    }

    pub fn has_its_modes_back(&self) -> bool {
        format!("{:?}", self.master.as_ref().unwrap().0.get_termios()) == self.modes_before
    }

    #[track_caller]
    pub fn wait_until_restored(&self) {
        eventually(|| {
            let screen = self.screen();
            let mouse = screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
            let left_on = [screen.alternate_screen(), screen.hide_cursor(), mouse];
            let restored = left_on == [false; 3] && self.has_its_modes_back();
            restored.then_some(()).ok_or_else(|| format!("not restored: {left_on:?}"))
        });
    }

    /// Waits for the exit and the last output, and gives the status.
    #[track_caller]
    pub fn end(&mut self) -> u32 {
        let status =
            eventually(|| self.child.try_wait().unwrap().ok_or_else(|| self.screen().contents()));
        self.reader.take().into_iter().for_each(|reader| reader.join().unwrap());
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
