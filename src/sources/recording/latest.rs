//! Where each source of a recording ended.

use std::collections::HashMap;

use super::{Reader, RecordingError};
use crate::stats::frame::{Frame, ProcessorData, Site};
use crate::stats::sparks::SparkSite;

/// Enough for thousands of sources.
const MOST_MIB: usize = 128;

/// The latest frame of each source, in the order in which the sources first appear.
pub fn last_frames(reader: &mut Reader) -> Result<Vec<Frame>, RecordingError> {
    let (mut places, mut kept, mut all_bytes) = (HashMap::new(), Vec::new(), 0);
    while let Some(frame) = reader.next_frame()? {
        let bytes = reader.json().len() + fixed_bytes(&frame);
        let place = *places.entry(frame.source.id.clone()).or_insert(kept.len());
        match kept.get_mut(place) {
            None => kept.push((frame, bytes)),
            // Files can be joined in any order.
            Some((was, _)) if (was.elapsed_ns, was.seq) > (frame.elapsed_ns, frame.seq) => continue,
            Some(entry) => all_bytes -= std::mem::replace(entry, (frame, bytes)).1,
        }
        all_bytes += bytes;
        if all_bytes > MOST_MIB << 20 {
            return Err(RecordingError::TooManySources(MOST_MIB));
        }
    }
    Ok(kept.into_iter().map(|(frame, _)| frame).collect())
}

/// The frame that stands for all: the first that a scheduler made, else the first.
pub fn principal(frames: &[Frame]) -> Option<&Frame> {
    frames.iter().find(|frame| frame.source.runtime != "os").or(frames.first())
}

/// The memory that a frame takes however short its JSON is.
fn fixed_bytes(frame: &Frame) -> usize {
    let sparks = frame.sparks.as_ref().map_or(0, |it| it.sites.len() + it.depths.len());
    size_of::<Frame>()
        + frame.processors.len() * size_of::<ProcessorData>()
        + frame.sites.len() * size_of::<Site>()
        + sparks * size_of::<SparkSite>()
}
