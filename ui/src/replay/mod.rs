//! Playing a recording back. Unlike a live source it can wait, and can go back.

mod lines;
mod player;
mod screen;

use std::sync::Arc;

pub use lines::print;
pub use player::{Control, Playback, SPEEDS};
pub use screen::show;
use sparktop::Frame;

use crate::source::Update;

/// How a replay ended.
pub struct Played {
    /// The last frame that was shown.
    pub frame: Arc<Frame>,
    /// What was left out of the recording.
    pub notes: Vec<String>,
}

fn update(frame: &Arc<Frame>) -> Update {
    Update { frame: Arc::clone(frame), caption: None }
}
