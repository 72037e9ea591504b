//! Making old segments smaller. Frames are cumulative, so leaving some out loses only detail.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use sparktop_model::finding::Finding;
use sparktop_model::parse::parse_frame;
use zstd::zstd_safe::DCtx;

use super::contents::{MOST_BYTES, SegmentContents, first_bytes};
use super::folder::{self, SegmentName};
use super::record::{Record, RecordKind, Scan};

/// A little under ten seconds, so that every tenth frame stays although their times waver.
const SPACING_MS: u64 = 9_500;
const SCRATCH_FILE: &str = "sparktop.tmp";

/// Gives the segment's new length, if it has changed. Readers see it whole, before or after.
pub(super) fn thin(dir: &Path, name: SegmentName) -> io::Result<Option<u64>> {
    let (bytes, _) = first_bytes(dir, name, MOST_BYTES)?;
    let scan = Scan::of(&bytes);
    let (mut due_ms, mut is_needed) = (0, needed_frames(&SegmentContents::of(&bytes)).into_iter());
    let stays = |record: &&Record| {
        if record.kind != RecordKind::Frame {
            return record.kind == RecordKind::Base;
        }
        let is_due = record.unix_ms >= due_ms;
        if is_due {
            due_ms = record.unix_ms.saturating_add(SPACING_MS);
        }
        is_needed.next() != Some(false) || is_due
    };
    let kept: Vec<u8> = scan.records.iter().filter(stays).flat_map(Record::to_bytes).collect();
    // Damage stays, so that readers go on saying that something was lost.
    if scan.damaged > 0 || kept.len() == bytes.len() {
        return Ok(None);
    }
    let scratch = dir.join(SCRATCH_FILE);
    let _ = fs::remove_file(&scratch);
    let mut file = folder::appending().create_new(true).open(&scratch)?;
    let replaced = file.write_all(&kept).and_then(|()| fs::rename(&scratch, name.path(dir)));
    replaced.inspect_err(|_| _ = fs::remove_file(&scratch))?;
    Ok(Some(kept.len() as u64))
}

/// For each frame, whether it is the segment's last, or the last to tell of a finding.
fn needed_frames(contents: &SegmentContents) -> Vec<bool> {
    let mut zstd = DCtx::create();
    let findings = Vec::from_iter(contents.frames.iter().map(|(_, payload)| {
        let frame = contents.json(&mut zstd, payload).and_then(|json| parse_frame(&json).ok());
        frame.map(|it| it.findings.clone()).unwrap_or_default()
    }));
    let ends_one = |pair: &[Vec<_>]| {
        pair[0].iter().any(|was| !pair[1].iter().any(|it| Finding::is_same_as(it, was)))
    };
    findings.windows(2).map(ends_one).chain([true]).collect()
}
