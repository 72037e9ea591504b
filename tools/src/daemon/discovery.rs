//! Looking for new publishers, and starting a follower for each.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::collector::{AT_ONCE, Collector};
use super::http::MOST_CLIENTS;
use super::source_table::MOST_SOURCES;
use crate::sources::socket::{Connection, Finder, complaint};

const BETWEEN_SEARCHES: Duration = Duration::from_millis(400);
/// How long a socket is left alone after it has sent junk, turned us away or found no room.
const RESPITE: Duration = Duration::from_secs(5);
/// Descriptors that followers must leave for clients, dumps, the store and the search.
const RESERVED_FILES: usize = MOST_CLIENTS + AT_ONCE + 64;
/// Its socket, and a file in `/proc`.
const FILES_PER_SOURCE: usize = 2;

struct Scout {
    finder: Finder,
    collector: Arc<Collector>,
    capacity: usize,
    followers: HashMap<PathBuf, JoinHandle<Result<(), String>>>,
    refusals: HashMap<PathBuf, Refusal>,
}

struct Refusal {
    reason: String,
    retry: Instant,
}

pub(super) fn start(finder: Finder, collector: Arc<Collector>) -> io::Result<()> {
    let places = Vec::from_iter(finder.places().iter().map(|place| place.display().to_string()));
    collector.notes.say(&format!("looking in {}", places.join(", ")));
    let (followers, refusals) = Default::default();
    let mut discovery = Scout { finder, collector, capacity: capacity(), followers, refusals };
    let patrol = move || {
        loop {
            discovery.search();
            thread::sleep(BETWEEN_SEARCHES);
        }
    };
    super::spawn("discovery", patrol).map(drop::<JoinHandle<()>>)
}

/// How many sources can be followed, once the limit on open files is as high as it goes.
fn capacity() -> usize {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    let files = getrlimit(Resource::Nofile).current.and_then(|it| usize::try_from(it).ok());
    let spare = files.unwrap_or(usize::MAX).saturating_sub(RESERVED_FILES);
    (spare / FILES_PER_SOURCE).clamp(8, MOST_SOURCES)
}

impl Scout {
    fn search(&mut self) {
        let finished = Vec::from_iter(self.followers.extract_if(|_, it| it.is_finished()));
        for (socket, follower) in finished {
            match follower.join() {
                Ok(Ok(())) => {}
                Ok(Err(reason)) => self.refuse(socket, reason, RESPITE),
                Err(_) => self.refuse(socket, "reading it made us panic".to_owned(), RESPITE),
            }
        }
        let found = self.finder.search();
        let failures = HashMap::<_, _>::from_iter(
            found.failures.into_iter().filter_map(|(place, it)| Some((place, complaint(&it)?))),
        );
        let now = Instant::now();
        self.refusals.retain(|place, refusal| {
            // A follower that has lasted has got past what was wrong.
            let is_mended = self.followers.contains_key(place) && now > refusal.retry + RESPITE;
            failures.contains_key(place) || (found.sockets.contains(place) && !is_mended)
        });
        failures.into_iter().for_each(|(place, reason)| self.refuse(place, reason, Duration::ZERO));
        for socket in found.sockets {
            let is_due = self.refusals.get(&socket).is_none_or(|refusal| refusal.retry <= now);
            if is_due
                && !self.followers.contains_key(&socket)
                && let Err(error) = self.follow(&socket)
                && let Some(reason) = complaint(&error)
            {
                self.refuse(socket, reason, Duration::ZERO);
            }
        }
        let refused = self.refusals.keys().filter(|place| !self.followers.contains_key(*place));
        self.collector.tidy(refused.count());
    }

    fn follow(&mut self, socket: &Path) -> io::Result<()> {
        // Also without room, so that a dead program's socket is cleared and does not count as refused.
        let connection = Connection::open(socket).inspect_err(|_| self.finder.forget(socket))?;
        if self.followers.len() >= self.capacity {
            let limit = if self.capacity < MOST_SOURCES { "`ulimit -n`" } else { "the daemon" };
            let reason = format!("{limit} allows for only {} sources", self.capacity);
            self.refuse(socket.to_owned(), reason, RESPITE);
            return Ok(());
        }
        let (collector, path) = (Arc::clone(&self.collector), socket.to_owned());
        let follower = super::spawn("follower", move || collector.follow(&path, connection))?;
        self.followers.insert(socket.to_owned(), follower);
        Ok(())
    }

    /// Says so, unless it is what was said of this place last time.
    fn refuse(&mut self, place: PathBuf, reason: String, respite: Duration) {
        if self.refusals.get(&place).is_none_or(|known| known.reason != reason) {
            self.collector.notes.say(&format!("cannot use {}: {reason}", place.display()));
        }
        self.refusals.insert(place, Refusal { reason, retry: Instant::now() + respite });
    }
}
