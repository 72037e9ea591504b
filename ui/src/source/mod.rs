//! Where frames come from. [`Source`] is all that the session and the outputs know of that.

mod attached;
mod workload;

use std::sync::Arc;
use std::time::Duration;

pub use attached::Attached;
use crossbeam_channel::Receiver;
use sparktop::Frame;
pub use workload::RunningWorkload;

use crate::error::Error;

pub trait Source {
    /// The frames, starting with one of the present. It disconnects when the source is over.
    fn updates(&self) -> &Receiver<Update>;

    /// News of frames failing to come, with `None` when they come again.
    fn lapses(&self) -> Receiver<Option<Lapse>> {
        crossbeam_channel::never()
    }

    /// The freshest frame to be had.
    fn snapshot(&self) -> Arc<Frame>;

    /// Asks for another time between frames.
    fn set_interval(&self, interval: Duration);

    /// Ends the source, within a bounded time.
    fn finish(self: Box<Self>) -> Ending;
}

/// A frame, and what the source had to say at that time.
#[derive(Clone, Debug)]
pub struct Update {
    pub frame: Arc<Frame>,
    pub caption: Option<Caption>,
}

/// The newest frame is not of the present.
#[derive(Clone, Copy, Debug)]
pub struct Lapse {
    pub cause: Cause,
    pub age: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Ended,
    /// It vanished without a last frame.
    Gone,
    Stopped,
    Silent,
}

/// Tells the viewer what is going on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caption {
    pub title: String,
    /// Which of how many parts this is.
    pub step: Option<(usize, usize)>,
    pub text: String,
}

pub struct Ending {
    /// Its frame is marked as the last.
    pub last: Update,
    /// Something that the user should know, though it is no failure.
    pub warning: Option<String>,
    pub outcome: Result<(), Error>,
}
