//! A temporary folder to run the binary in.

use std::fs;
use std::path::PathBuf;

use portable_pty::CommandBuilder;
use serde_json::Value;
use tempfile::TempDir;

use crate::piped::{Ended, Piped, command};
use crate::terminal;

pub const RECORDING: &str = include_str!("../fixtures/recording-v1.jsonl");
pub const TRACE: &[u8] = include_bytes!("../fixtures/trace-v1.eventlog");

pub struct Folder(TempDir);

impl Folder {
    /// It holds the recording `old` and the trace `trace`.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::write(folder.file("old"), RECORDING).unwrap();
        fs::write(folder.file("trace"), TRACE).unwrap();
        folder
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn start(&self, arguments: &str) -> Piped {
        Piped::start(command(arguments).current_dir(&self.0))
    }

    #[track_caller]
    pub fn run(&self, arguments: &str, status: i32) -> Ended {
        let ended = self.start(arguments).end();
        assert_eq!(ended.status, Some(status), "{arguments}: {ended:?}");
        ended
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --format json"), 0).stdout.parse().unwrap()
    }

    pub fn terminal_command(&self, line: &str) -> CommandBuilder {
        let mut command = terminal::command(line);
        command.cwd(self.0.path());
        command
    }
}
