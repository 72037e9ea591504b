//! The connections that the program's clusters make to us, each read by a thread.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use sparktop::Frame;
use sparktop::tools::{Connection, ConnectionError, KeepOpen, Rendezvous};

use super::super::known::PULSE;
use crate::console::spawn;
use crate::error::Error;

/// Connections are numbered in the order in which they came.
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
    open: Option<KeepOpen>,
}

impl Links {
    /// Also gives the socket to connect to.
    pub fn open() -> Result<(Self, PathBuf), Error> {
        let (rendezvous, open) =
            Rendezvous::open().map_err(Error::cannot("make a socket for the program"))?;
        let (socket, (tell, heard)) = (rendezvous.socket(), bounded(16));
        spawn("rendezvous", move || {
            accept(&rendezvous, &tell);
            // Its folder must be gone by the time that `tell` disconnects.
            drop(rendezvous);
        })?;
        Ok((Self { heard, open: Some(open) }, socket))
    }

    /// Clusters that have connected already are still heard.
    pub fn close(&mut self) {
        self.open = None;
    }
}

impl Drop for Links {
    /// Waits until the socket's folder is gone, also when the program could not be started.
    fn drop(&mut self) {
        self.close();
        while self.heard.recv_timeout(PULSE).is_ok() {}
    }
}

fn accept(rendezvous: &Rendezvous, tell: &Sender<(LinkId, Heard)>) {
    for link in 0.. {
        match rendezvous.accept() {
            Ok(Some(connection)) => {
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
