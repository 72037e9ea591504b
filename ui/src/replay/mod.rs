//! Playing a recording back. Unlike a live source it can wait, and can go back.

mod indexer;
mod lines;
mod player;
mod screen;

use std::sync::Arc;

pub use lines::print;
pub use player::{Control, Playback, SPEEDS};
pub use screen::show;
use sparktop::Frame;
use sparktop::tools::recording::Zone;

use crate::source::{Caption, Update};

/// How a replay ended.
pub struct Played {
    /// The last frame that was shown.
    pub frame: Arc<Frame>,
    /// What was left out of the recording.
    pub notes: Vec<String>,
}

/// With a zone, the caption gives the frame's time of day.
fn update(frame: &Arc<Frame>, zone: Option<&Zone>) -> Update {
    let caption = zone.and_then(|zone| {
        let since = zone.time(frame.source.started_unix_ms?);
        let text = format!("{}; totals are since {since}", zone.name());
        Some(Caption { title: zone.time(frame.unix_ms()?), step: None, text })
    });
    Update { frame: Arc::clone(frame), caption }
}
