//! Where each source of a recording ended.

use std::collections::{HashMap, VecDeque};

use sparktop_model::frame::{Frame, Runtime, Source};

use super::memory::MOST_MIB;
use super::{Reader, RecordingError};

/// Gives the latest frame of each source, in the order in which the sources first appear. Each has
/// the findings of its whole run or range. It keeps only those that may yet be replaced, and those
/// behind them.
pub fn each_last_frame(
    reader: &mut Reader,
    mut take: impl FnMut(Frame),
) -> Result<(), RecordingError> {
    let (mut places, mut given) = (HashMap::new(), 0);
    let (mut kept, mut all_bytes) = (VecDeque::<(Frame, usize)>::new(), 0);
    while let Some(frame) = reader.next_uncut()? {
        let bytes = reader.bytes_of(&frame);
        let place = *places.entry(frame.source.id.clone()).or_insert(given + kept.len());
        match place.checked_sub(given).map(|place| kept.get_mut(place)) {
            Some(None) => kept.push_back((frame, bytes)),
            // Files can be joined in any order.
            Some(Some(entry))
                if (entry.0.elapsed_ns, entry.0.seq) <= (frame.elapsed_ns, frame.seq)
                    || frame.last =>
            {
                all_bytes -= std::mem::replace(entry, (frame, bytes)).1;
            }
            _ => continue,
        }
        all_bytes += bytes;
        while let Some((first, _)) = kept.front()
            && (first.last || (reader.gives_runs_in_turn() && kept.len() > 1))
            && let Some((frame, bytes)) = kept.pop_front()
        {
            (given, all_bytes) = (given + 1, all_bytes - bytes);
            take(reader.conclude(frame));
        }
        if all_bytes + reader.kept_bytes() > MOST_MIB << 20 {
            return Err(RecordingError::TooManySources(MOST_MIB));
        }
    }
    kept.into_iter().for_each(|(frame, _)| take(reader.conclude(frame)));
    Ok(())
}

#[cfg(test)]
pub(crate) fn last_frames(reader: &mut Reader) -> Result<Vec<Frame>, RecordingError> {
    let mut frames = Vec::new();
    each_last_frame(reader, |frame| frames.push(frame)).map(|()| frames)
}

/// Whether a scheduler made its frames, rather than the kernel's view of a process.
pub fn is_publisher(source: &Source) -> bool {
    source.runtime != Runtime::Os
}
