//! The connections that the program's clusters make to us, each read by a thread.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use sparktop::Frame;
use sparktop_tools::sources::socket::{Connection, ConnectionError, KeepOpen, Rendezvous};

use super::leftovers::claim_and_sweep;
use crate::console::spawn;
use crate::error::Error;
use crate::source::latest::PULSE;

/// Sources are numbered in the order in which they came.
pub type LinkId = u64;

pub enum Heard {
    /// With a handle for making requests.
    Connected(Connection),
    Frame(Box<Frame>),
    Broken(ConnectionError),
}

pub struct Links {
    /// It disconnects when the rendezvous and every connection are closed.
    pub heard: Receiver<(LinkId, Heard)>,
    /// Both are dropped on closing.
    open: Option<(KeepOpen, Sender<(LinkId, Heard)>)>,
    ids: Arc<AtomicU64>,
    held: Vec<Box<dyn Send>>,
}

/// The way in for a source that we make frames of ourselves. The run ends only when this is dropped.
pub struct FrameSender {
    link: LinkId,
    tell: Sender<(LinkId, Heard)>,
    ids: Arc<AtomicU64>,
}

impl FrameSender {
    /// The way in for one more source.
    pub fn another(&self) -> Self {
        let link = self.ids.fetch_add(1, Relaxed);
        Self { link, tell: self.tell.clone(), ids: Arc::clone(&self.ids) }
    }

    /// Its `source.pid` says whose `process` to add. It may wait a moment for the supervisor.
    pub fn send(&self, frame: Frame) {
        let _ = self.tell.send((self.link, Heard::Frame(Box::new(frame))));
    }
}

impl Links {
    /// Also gives the socket to connect to.
    pub fn open() -> Result<(Self, PathBuf), Error> {
        let (rendezvous, open) =
            Rendezvous::open().map_err(Error::cannot("make a socket for the program"))?;
        let (socket, (tell, heard)) = (rendezvous.socket(), bounded(16));
        let links =
            Self { heard, open: Some((open, tell.clone())), ids: Arc::default(), held: Vec::new() };
        let (ids, claim) = (Arc::clone(&links.ids), claim_and_sweep(&socket));
        spawn("rendezvous", move || {
            accept(&rendezvous, &ids, &tell);
            // Its folder must be gone by the time that `tell` disconnects.
            drop((claim, rendezvous));
        })?;
        Ok((links, socket))
    }

    pub fn next_id(&self) -> LinkId {
        self.ids.fetch_add(1, Relaxed)
    }

    /// `None` once closed.
    pub fn feed(&self) -> Option<FrameSender> {
        Some(FrameSender {
            link: self.next_id(),
            tell: self.open.as_ref()?.1.clone(),
            ids: Arc::clone(&self.ids),
        })
    }

    /// Drops `guard` on closing, which is how the owner of a feed learns that the run is over.
    pub fn hold(&mut self, guard: impl Send + 'static) {
        self.held.push(Box::new(guard));
    }

    /// Clusters that have connected already are still heard.
    pub fn close(&mut self) {
        self.open = None;
        self.held.clear();
    }
}

impl Drop for Links {
    /// Waits until the socket's folder is gone, also when the program could not be started.
    fn drop(&mut self) {
        self.close();
        while self.heard.recv_timeout(PULSE).is_ok() {}
    }
}

fn accept(rendezvous: &Rendezvous, ids: &AtomicU64, tell: &Sender<(LinkId, Heard)>) {
    loop {
        match rendezvous.accept() {
            Ok(Some(connection)) => {
                let link = ids.fetch_add(1, Relaxed);
                let reading = connection.try_clone().and_then(|requests| {
                    let tell = tell.clone();
                    thread::Builder::new().name("link".into()).spawn(move || {
                        tell.send((link, Heard::Connected(requests))).ok()?;
                        read(link, connection, &tell)
                    })
                });
                if let Err(error) = reading {
                    let _ = tell.send((link, Heard::Broken(error.into())));
                }
            }
            Ok(None) => return,
            // Descriptors have run out, until another cluster ends.
            Err(_) => thread::sleep(PULSE),
        }
    }
}

fn read(link: LinkId, mut connection: Connection, tell: &Sender<(LinkId, Heard)>) -> Option<()> {
    loop {
        match connection.receive(Duration::from_secs(3600)) {
            Ok(Some(frame)) => {
                let is_last = frame.last;
                tell.send((link, Heard::Frame(Box::new(frame)))).ok().filter(|()| !is_last)?;
            }
            Ok(None) => {}
            Err(error) => return tell.send((link, Heard::Broken(error))).ok(),
        }
    }
}
