//! Publishing on behalf of a program that cannot, so that viewers and the daemon find it too.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sparktop::internal::{Publisher, default_audience};
use sparktop_model::frame::Frame;

/// Serves the latest frame that it was given, and when dropped serves that as the last.
pub struct Relay {
    latest: Arc<Mutex<Arc<Frame>>>,
    publisher: Option<Publisher>,
}

impl Relay {
    /// If it may not publish it does nothing, and if it cannot, `complain` hears why.
    pub fn start(first: Arc<Frame>, interval: Duration, complain: impl Fn(String)) -> Self {
        let latest = Arc::new(Mutex::new(first));
        let served = Arc::clone(&latest);
        let snapshot = move || Frame::clone(&served.lock());
        Self {
            latest,
            publisher: Publisher::start(default_audience(), interval, snapshot, complain),
        }
    }

    /// Replaces the frame.
    pub fn update(&self, frame: Arc<Frame>) {
        *self.latest.lock() = frame;
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        Arc::make_mut(&mut self.latest.lock()).last = true;
        self.publisher.take().into_iter().for_each(Publisher::finish);
    }
}
