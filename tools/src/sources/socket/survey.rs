//! Finding the programs that publish.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use sparktop::internal::socket_file;
use sparktop_model::frame::Frame;

use super::{Connection, Finder, complaint, listeners};

/// How long all programs together have to send a frame, and how long each has in any case.
const PATIENCE: Duration = Duration::from_secs(2);
const LEAST_PATIENCE: Duration = Duration::from_millis(100);
/// Sockets that are open at once, well under the usual limit on descriptors.
const AT_ONCE: usize = 200;

/// One cluster that publishes.
#[derive(Debug)]
pub struct Program {
    /// Where it listens.
    pub socket: PathBuf,
    /// Its process, as we see it.
    pub pid: Option<u32>,
    /// `None` if it did not answer, as when it is stopped.
    pub frame: Option<Frame>,
}

/// What a search for programs found.
#[derive(Debug, Default)]
pub struct Survey {
    /// By pid, and then oldest first.
    pub programs: Vec<Program>,
    /// Where it looked.
    pub looked_in: Vec<PathBuf>,
    /// The folders and sockets that could not be used, and why.
    pub refusals: Vec<(PathBuf, String)>,
}

impl Survey {
    /// Looks where a program with our own environment could publish.
    fn of_folders() -> Self {
        Self::by(Finder::of_folders())
    }

    /// Looks there, and also for programs with another folder, user or container. With
    /// `SPARKTOP_DIR` set, it looks there alone.
    pub fn of_machine() -> Self {
        Self::by(Finder::of_machine())
    }

    fn by(mut finder: Finder) -> Self {
        let mut survey = Self { looked_in: finder.places(), ..Self::default() };
        let found = finder.search();
        found.failures.into_iter().for_each(|(place, error)| survey.note(place, &error));
        survey.call_on(Vec::from_iter(found.sockets));
        survey
    }

    /// Looks at the sockets that one process holds, whatever their folder or container. Where
    /// `/proc` cannot tell, it looks in the usual folders.
    pub fn of_process(pid: u32) -> Self {
        let mut survey = Self::default();
        match listeners::held_by(pid) {
            Ok(sockets) => survey.call_on(sockets),
            Err(error) => survey.note(format!("/proc/{pid}").into(), &error),
        }
        if survey.programs.is_empty() {
            let usual = Self::of_folders();
            survey.programs.extend(usual.programs.into_iter().filter(|it| it.pid == Some(pid)));
        }
        survey
    }

    fn call_on(&mut self, sockets: Vec<PathBuf>) {
        for batch in sockets.chunks(AT_ONCE) {
            // All connect first, so that their answers come side by side.
            let calls = Vec::from_iter(
                batch.iter().map(|socket| (socket.clone(), Connection::open(socket))),
            );
            let deadline = Instant::now() + PATIENCE;
            for (socket, connection) in calls {
                let patience =
                    deadline.saturating_duration_since(Instant::now()).max(LEAST_PATIENCE);
                self.hear(socket, connection, patience);
            }
        }
        let started = |it: &Program| it.frame.as_ref().and_then(|it| it.source.started_unix_ms);
        self.programs.sort_by_key(|it| (it.pid, started(it), it.id().map(str::to_owned)));
        // A folder that is shared with a container has two paths.
        self.programs.dedup_by(|a, b| a.id().is_some() && (a.pid, a.id()) == (b.pid, b.id()));
    }

    fn hear(&mut self, socket: PathBuf, connection: io::Result<Connection>, patience: Duration) {
        let pid = connection.as_ref().ok().and_then(Connection::pid);
        let pid = pid.or_else(|| socket_file::pid_in_name(&socket));
        match connection.map(|mut connection| connection.receive(patience)) {
            Ok(Ok(frame)) => {
                let pid = frame.as_ref().map_or(pid, |it| it.source.process_behind(pid));
                self.programs.push(Program { socket, pid, frame });
            }
            Ok(Err(error)) => self.refusals.push((socket, error.to_string())),
            // Its backlog is full.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.programs.push(Program { socket, pid, frame: None });
            }
            Err(error) => self.note(socket, &error),
        }
    }

    fn note(&mut self, path: PathBuf, error: &io::Error) {
        self.refusals.extend(complaint(error).map(|reason| (path, reason)));
    }
}
