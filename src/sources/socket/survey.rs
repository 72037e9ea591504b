//! Finding the programs that publish.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use super::Connection;
use crate::publish::{folder, socket_file};
use crate::stats::frame::Frame;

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
    pub fn of_folders() -> Self {
        let mut survey = Self { looked_in: folder::candidates(), ..Self::default() };
        let mut sockets = Vec::new();
        for folder in survey.looked_in.clone() {
            match folder::check(&folder).and_then(|real| socket_file::sockets_in(&real)) {
                Ok(found) => sockets.extend(found),
                Err(error) => survey.note(folder, &error),
            }
        }
        survey.call_on(sockets);
        survey
    }

    /// Looks at the sockets that one process holds, whatever their folder or container. Where
    /// `/proc` cannot tell, it looks in the usual folders.
    pub fn of_process(pid: u32) -> Self {
        let mut survey = Self::default();
        match sockets_of(pid) {
            Ok(sockets) => survey.call_on(sockets),
            Err(error) => survey.note(format!("/proc/{pid}").into(), &error),
        }
        if survey.programs.is_empty() {
            let usual = Self::of_folders();
            survey.programs.extend(usual.programs.into_iter().filter(|it| it.pid == Some(pid)));
        }
        survey
    }

    fn call_on(&mut self, mut sockets: Vec<PathBuf>) {
        sockets.sort();
        sockets.dedup();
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
        let started = |it: &Program| it.frame.as_ref().and_then(|it| it.0.source.started_unix_ms);
        self.programs.sort_by_key(|program| (program.pid, started(program)));
    }

    fn hear(&mut self, socket: PathBuf, connection: io::Result<Connection>, patience: Duration) {
        let pid = connection.as_ref().ok().and_then(Connection::pid);
        let pid = pid.or_else(|| socket_file::pid_in_name(&socket));
        match connection.map(|mut connection| connection.receive(patience)) {
            Ok(Ok(frame)) => self.programs.push(Program { socket, pid, frame }),
            Ok(Err(error)) => self.refusals.push((socket, error.to_string())),
            // Its backlog is full.
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                self.programs.push(Program { socket, pid, frame: None });
            }
            Err(error) => self.note(socket, &error),
        }
    }

    /// A missing folder and a dead program are nothing to complain of.
    fn note(&mut self, path: PathBuf, error: &io::Error) {
        if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) {
            self.refusals.push((path, error.to_string()));
        }
    }
}

/// The publishers' sockets among a process's descriptors, by paths that lead into its own root.
fn sockets_of(pid: u32) -> io::Result<Vec<PathBuf>> {
    let process = Path::new("/proc").join(pid.to_string());
    let links =
        fs::read_dir(process.join("fd"))?.filter_map(|it| fs::read_link(it.ok()?.path()).ok());
    let inode = |link: PathBuf| {
        Some(link.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.to_owned())
    };
    let inodes: HashSet<String> = links.filter_map(inode).collect();

    // The columns end with the inode and then the path, which may hold spaces.
    let table = fs::read(process.join("net/unix"))?;
    let own_path = |line: &str| {
        let (columns, path) = line.split_once(" /")?;
        inodes.contains(columns.rsplit(' ').next()?).then(|| process.join("root").join(path))
    };
    let table = String::from_utf8_lossy(&table);
    Ok(table
        .lines()
        .filter_map(own_path)
        .filter(|it| socket_file::pid_in_name(it).is_some())
        .collect())
}
