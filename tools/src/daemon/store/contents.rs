//! Reading one segment, while a daemon may be adding to it or deleting it.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::Duration;

use sparktop_model::frame::Frame;
use sparktop_model::limits::MAX_FRAME_BYTES;
use sparktop_model::parse::parse_frame;
use zstd::zstd_safe::{self, DCtx};

use super::folder::{FULL_BYTES, SegmentName};
use super::record::{RecordKind, Scan};

/// More than a full segment and the three records that one frame can take.
pub(super) const MOST_BYTES: u64 = FULL_BYTES + 4 * MAX_FRAME_BYTES as u64;
/// Enough for the base of most programs.
const HEAD_BYTES: u64 = 16 << 10;
/// Long enough for a write that is under way to end.
const WRITE_TIME: Duration = Duration::from_millis(20);

/// What could not be read of one segment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Loss {
    pub(super) damaged: u64,
    pub(super) is_cut_off: bool,
}

/// The frames of a segment, still compressed. Note "Base" says against what.
#[derive(Default)]
pub(super) struct SegmentContents {
    base: Vec<u8>,
    /// With their times.
    pub(super) frames: Vec<(u64, Vec<u8>)>,
    pub(super) loss: Loss,
}

impl SegmentContents {
    /// One that has expired since it was listed is empty.
    pub(super) fn read(dir: &Path, name: SegmentName) -> io::Result<Self> {
        let (bytes, is_fresh) = first_bytes(dir, name, MOST_BYTES)?;
        let contents = Self::of(&bytes);
        if !(contents.loss.is_cut_off && is_fresh) {
            return Ok(contents);
        }
        std::thread::sleep(WRITE_TIME);
        Ok(Self::of(&first_bytes(dir, name, MOST_BYTES)?.0))
    }

    /// The segment's first frame, for which its beginning is nearly always enough.
    pub(super) fn sample(dir: &Path, name: SegmentName) -> io::Result<Option<Frame>> {
        let sample = |most| {
            let base = Self::of(&first_bytes(dir, name, most)?.0).base;
            Ok(parse_frame(&base).ok())
        };
        sample(HEAD_BYTES)?.map_or_else(|| sample(MOST_BYTES), |frame| Ok(Some(frame)))
    }

    pub(super) fn of(bytes: &[u8]) -> Self {
        let (scan, mut zstd) = (Scan::of(bytes), DCtx::create());
        let mut loss = Loss { damaged: scan.damaged, is_cut_off: scan.is_cut_off };
        let base = scan.of_kind(RecordKind::Base).find_map(|it| unpack(&mut zstd, it.payload, &[]));
        let Some(base) = base else {
            loss.damaged += scan.records.len() as u64;
            return Self { loss, ..Self::default() };
        };
        let frames = scan.of_kind(RecordKind::Frame).map(|it| (it.unix_ms, it.payload.to_vec()));
        Self { base, frames: frames.collect(), loss }
    }

    /// The text of the frame with this payload.
    pub(super) fn json(&self, zstd: &mut DCtx, payload: &[u8]) -> Option<Vec<u8>> {
        unpack(zstd, payload, &self.base)
    }
}

fn unpack(zstd: &mut DCtx, payload: &[u8], base: &[u8]) -> Option<Vec<u8>> {
    let length = zstd_safe::get_frame_content_size(payload).ok()??;
    let mut text = Vec::with_capacity(length.min(MAX_FRAME_BYTES as u64) as usize);
    zstd.decompress_using_dict(&mut text, payload, base).ok()?;
    Some(text)
}

/// Also tells whether the file was written to in the last moments.
pub(super) fn first_bytes(dir: &Path, name: SegmentName, most: u64) -> io::Result<(Vec<u8>, bool)> {
    let file = match File::open(name.path(dir)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok((Vec::new(), false)),
        file => file?,
    };
    let facts = file.metadata()?;
    let mut bytes = Vec::with_capacity(facts.len().min(most) as usize);
    file.take(most).read_to_end(&mut bytes)?;
    Ok((bytes, facts.modified()?.elapsed().is_ok_and(|age| age.as_secs() < 2)))
}
