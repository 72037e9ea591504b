//! A line on stderr that says how far long work has got.
//!
//! A process has one such line. The thread that works says what it is doing with [`begin`], and
//! the one that waits for it keeps a [`Display`].

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};
use std::{env, fmt};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};
use parking_lot::Mutex;
use rustix::{process, stdio, termios};
use sparktop_model::units::printable;

use super::spool::Spool;
use super::{Console, GRACE};

/// Work that is over sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(500);
pub const TICK: Duration = Duration::from_millis(100);
const STEPS: u64 = 1000;

static PHASE: Mutex<Option<ProgressPhase>> = Mutex::new(None);

struct ProgressPhase {
    doing: String,
    share_done: Box<dyn Fn() -> Option<f64> + Send>,
}

/// Names the work from here on. Where `share_done` gives nothing, there is a spinner and no bar.
pub fn begin(doing: &str, share_done: impl Fn() -> Option<f64> + Send + 'static) {
    *PHASE.lock() =
        Some(ProgressPhase { doing: printable(doing), share_done: Box::new(share_done) });
}

/// There is nothing to show until the next phase begins.
pub fn end() {
    *PHASE.lock() = None;
}

/// The line is gone once this is dropped.
pub struct Display<'a> {
    console: &'a Console,
    started: Instant,
    bar: Option<ProgressBar>,
}

impl<'a> Display<'a> {
    pub fn new(console: &'a Console) -> Self {
        Self { console, started: Instant::now(), bar: None }
    }

    /// To be called every [`TICK`].
    pub fn draw(&mut self) {
        let (look, stderr) = (self.console.look, &self.console.stderr);
        if self.started.elapsed() < PATIENCE || !is_watched() || stderr.is_backed_up() {
            return;
        }
        let now = PHASE.lock().as_ref().map(|it| (it.doing.clone(), (it.share_done)()));
        let Some((doing, share_done)) = now else { return self.clear() };
        let bar = self.bar.get_or_insert_with(|| {
            let line = ProgressLine { stderr: stderr.clone(), pending: Mutex::default() };
            let target = ProgressDrawTarget::term_like(Box::new(line));
            ProgressBar::with_draw_target(Some(STEPS), target).with_elapsed(self.started.elapsed())
        });
        let template = match share_done {
            Some(_) => "{bar:20} {percent:>3}% {elapsed:>3} {wide_msg}",
            None => "{spinner} {elapsed:>3} {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        bar.set_style(style.tick_chars("-\\|/ ").progress_chars(&look.text("█░".to_owned())));
        bar.update(|state| state.set_pos((share_done.unwrap_or(0.0) * STEPS as f64) as u64));
        bar.set_message(look.text(doing));
    }

    /// Waits until the line is gone, so that what follows on stdout does not land on it.
    pub fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
            let _ = self.console.stderr.drained().recv_timeout(GRACE);
        }
    }
}

impl Drop for Display<'_> {
    fn drop(&mut self) {
        self.clear();
        end();
    }
}

/// A job in the background must not draw over the prompt.
fn is_watched() -> bool {
    io::stderr().is_terminal()
        && env::var_os("TERM").is_none_or(|name| name != "dumb")
        && !termios::tcgetpgrp(stdio::stderr()).is_ok_and(|group| group != process::getpgrp())
}

/// One line of the terminal. It is written through the spool, so a frozen one holds up no signal.
struct ProgressLine {
    stderr: Spool,
    pending: Mutex<String>,
}

impl fmt::Debug for ProgressLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Line")
    }
}

/// With a height of one, the cursor is never asked to move.
impl TermLike for ProgressLine {
    /// It leaves room for the `^C` that the terminal echoes, which would otherwise begin a new line.
    fn width(&self) -> u16 {
        let columns = termios::tcgetwinsize(stdio::stderr()).map_or(0, |size| size.ws_col);
        if columns == 0 { 77 } else { columns.saturating_sub(3).max(1) }
    }

    fn height(&self) -> u16 {
        1
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.pending.lock().push_str(text);
        Ok(())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        self.stderr.send(std::mem::take(&mut *self.pending.lock()));
        Ok(())
    }
}
