//! Publishing on behalf of a program that cannot, so that viewers and the daemon find it too.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::lock::Unpoisoned;
use crate::publish::Publisher;
use crate::runtime::default_audience;
use crate::stats::frame::{Frame, Source};

/// Serves the latest frame that it was given, and when dropped serves that as the last.
pub struct Relay {
    latest: Arc<Mutex<Arc<Frame>>>,
    publisher: Option<Publisher>,
}

impl Relay {
    /// If it cannot or may not publish, it does nothing.
    pub fn start(first: Arc<Frame>, interval: Duration) -> Self {
        let latest = Arc::new(Mutex::new(first));
        let served = Arc::clone(&latest);
        let snapshot = move || Frame::clone(&served.lock().unpoisoned());
        Self { latest, publisher: Publisher::start(default_audience(), interval, snapshot).ok() }
    }

    /// Replaces the frame.
    pub fn update(&self, frame: Arc<Frame>) {
        *self.latest.lock().unpoisoned() = frame;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        Arc::make_mut(&mut self.latest.lock().unpoisoned()).last = true;
        self.publisher.take().into_iter().for_each(Publisher::finish);
    }
}

impl Source {
    /// Whether its frames are made by a sparktop beside the program, and come with `process`.
    pub fn is_relayed(&self) -> bool {
        ["os", "go", "ghc"].contains(&self.runtime.as_str())
    }

    /// The program's process, given the one at the other end of its socket.
    pub fn process_behind(&self, peer: Option<u32>) -> Option<u32> {
        if self.is_relayed() { self.pid } else { peer }
    }
}
