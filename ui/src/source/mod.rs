//! Where frames come from. [`FrameSource`] is all that the session and the outputs know of that.

mod attached;
pub mod latest;
mod sampled;
mod workload;

use std::sync::Arc;
use std::time::Duration;

pub use attached::Attached;
use crossbeam_channel::Receiver;
pub use sampled::Sampled;
use sparktop::Frame;
pub use workload::RunningWorkload;

use crate::error::Error;

pub trait FrameSource {
    /// It starts with a frame of the present, and disconnects when the source is over.
    fn news(&self) -> &Receiver<SourceEvent>;

    /// The freshest frame to be had of each cluster.
    fn snapshots(&self) -> Vec<Arc<Frame>>;

    /// Asks for another time between frames.
    fn set_interval(&self, interval: Duration);

    /// Turns to the next of its clusters, if it has several.
    fn show_next(&self) {}

    /// True if that takes time, and the news go on until it is done.
    fn wind_down(&self, _: Leaving) -> bool {
        false
    }

    /// Ends the source, within a bounded time.
    fn finish(self: Box<Self>) -> Ending;
}

/// Why the watching is to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaving {
    /// The user wants a program that we started ended. Each time after the first insists.
    Quit,
    /// `--duration` has passed, which ends it too.
    TimeIsUp,
    /// `why` has proven a deadlock, which ends it in the same way.
    Deadlocked,
    /// Nobody looks any more, and it runs on.
    Unwatched,
}

pub enum SourceEvent {
    Frame(Update),
    /// A frame of another cluster than the one on show.
    Aside(Arc<Frame>),
    /// Another cluster is on show from now on. This frame of it has come before.
    Turn(Update),
    /// Frames are failing to come, or with `None` come again.
    Lapse(Option<Lapse>),
    Pane(Pane),
    /// What that program has written, once there is no dashboard to show it.
    Output(Vec<u8>),
}

/// A program that we started.
pub struct Pane {
    /// Whether it runs, or how it ended.
    pub state: String,
    /// Whether quitting would be the first thing to end it.
    pub is_at_work: bool,
    /// The end of its output, as plain text.
    pub lines: Vec<String>,
}

/// A frame, and what the source had to say at that time.
#[derive(Clone, Debug)]
pub struct Update {
    pub frame: Arc<Frame>,
    pub caption: Option<Caption>,
}

impl Update {
    /// Marks a frame as the last.
    pub fn last(mut frame: Arc<Frame>) -> Self {
        Arc::make_mut(&mut frame).last = true;
        Self { frame, caption: None }
    }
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

#[derive(Default)]
pub struct Ending {
    /// A frame of each cluster, marked as its last.
    pub last: Vec<Update>,
    /// What a program wrote while the dashboard had the terminal.
    pub program_output: Vec<u8>,
    /// What the user should know, though it is no failure.
    pub warnings: Vec<String>,
    /// A signal has asked for this end, so slow readers are not waited for.
    pub is_urgent: bool,
    pub failure: Option<Error>,
}
