//! Where each source of a recording ended.

use std::collections::HashMap;

use super::memory::MOST_MIB;
use super::{Reader, RecordingError};
use crate::findings::Tracker;
use crate::stats::frame::{Frame, Source};
use crate::stats::parse::parse_frame;

/// About what a tracker takes, beyond its two readings of the source's frames.
const TRACKER_BYTES: usize = 4096;

/// The latest frame of each source, in the order in which the sources first appear. Each has the
/// findings of its whole run or range, worked out anew.
pub fn last_frames(reader: &mut Reader) -> Result<Vec<Frame>, RecordingError> {
    let (mut places, mut kept, mut all_bytes) = (HashMap::new(), Vec::new(), 0);
    let mut trackers: Vec<Tracker> = Vec::new();
    while let Some(frame) = reader.next_uncut()? {
        let bytes = reader.bytes_of(&frame);
        let place = *places.entry(frame.source.id.clone()).or_insert(kept.len());
        if place == trackers.len() {
            trackers.push(Tracker::default());
            all_bytes += TRACKER_BYTES + bytes;
        }
        trackers[place].observe(&frame);
        match kept.get_mut(place) {
            None => kept.push((frame, bytes)),
            // Files can be joined in any order.
            Some((was, _)) if (was.elapsed_ns, was.seq) > (frame.elapsed_ns, frame.seq) => continue,
            Some(entry) => all_bytes -= std::mem::replace(entry, (frame, bytes)).1,
        }
        all_bytes += bytes;
        if all_bytes + reader.kept_bytes() > MOST_MIB << 20 {
            return Err(RecordingError::TooManySources(MOST_MIB));
        }
    }
    let conclude = |((mut frame, _), tracker): ((Frame, _), Tracker)| {
        tracker.conclude(&mut frame);
        reader.cut(&frame).map_or(frame, packed)
    };
    Ok(kept.into_iter().zip(trackers).map(conclude).collect())
}

/// The histograms of a frame that is read from JSON take no room until somebody looks.
fn packed(frame: Frame) -> Frame {
    serde_json::to_vec(&frame).ok().and_then(|json| parse_frame(&json).ok()).unwrap_or(frame)
}

/// The frame that stands for all: the first that a scheduler made, else the first.
pub fn principal(frames: &[Frame]) -> Option<&Frame> {
    frames.iter().find(|frame| is_publisher(&frame.source)).or(frames.first())
}

/// Whether a scheduler made its frames, rather than the kernel's view of a process.
pub(crate) fn is_publisher(source: &Source) -> bool {
    source.runtime != "os"
}
