//! Running the binary without a terminal.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crate::{BINARY, eventually};

/// What has come out of a stream so far.
#[derive(Default)]
pub struct Collected {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Collected {
    fn from(stream: Option<impl Read + Send + 'static>) -> Self {
        let Some(mut stream) = stream else { return Self::default() };
        let bytes = Arc::<Mutex<Vec<u8>>>::default();
        let shared = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut chunk = [0; 8192];
            while let Ok(length @ 1..) = stream.read(&mut chunk) {
                shared.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { bytes, reader: Some(reader) }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn whole(&mut self) -> String {
        self.reader.take().into_iter().for_each(|reader| reader.join().unwrap());
        self.text()
    }
}

pub struct Piped {
    pub child: Child,
    pub stdout: Collected,
    pub stderr: Collected,
}

#[derive(Debug)]
pub struct Ended {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn command(arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments.split(' ').filter(|word| !word.is_empty())).env_clear();
    command.env("SPARKTOP_DIR", crate::NOWHERE);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn run(arguments: &str) -> Ended {
    Piped::start(&mut command(arguments)).end()
}

impl Piped {
    pub fn start(command: &mut Command) -> Self {
        crate::reset_signals_for_children();
        if command.get_envs().any(|(_, value)| value.is_some_and(|it| it == crate::NOWHERE))
            && command.get_envs().all(|(name, _)| name != "SPARKTOP_PUBLISH")
        {
            command.env("SPARKTOP_PUBLISH", "0");
        }
        let mut child = command.spawn().unwrap();
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        Self { child, stdout: Collected::from(stdout), stderr: Collected::from(stderr) }
    }

    #[track_caller]
    pub fn end(mut self) -> Ended {
        let status =
            eventually(|| self.child.try_wait().unwrap().ok_or_else(|| self.stderr.text()));
        Ended { status: status.code(), stdout: self.stdout.whole(), stderr: self.stderr.whole() }
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
