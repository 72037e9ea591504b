//! Making old segments smaller. Frames are cumulative, so leaving some out loses only detail.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::contents::{MOST_BYTES, first_bytes};
use super::folder::{self, Name};
use super::record::{Kind, Record, Scan};

/// A little under ten seconds, so that every tenth frame stays although their times waver.
const SPACING_MS: u64 = 9_500;
const SCRATCH_FILE: &str = "sparktop.tmp";

/// Gives the segment's new length, if it has changed. Readers see it whole, before or after.
pub(super) fn thin(dir: &Path, name: Name) -> io::Result<Option<u64>> {
    let (bytes, _) = first_bytes(dir, name, MOST_BYTES)?;
    let scan = Scan::of(&bytes);
    let last_ms = scan.of_kind(Kind::Frame).next_back().map(|record| record.unix_ms);
    let mut due_ms = 0;
    let stays = |record: &&Record| {
        let is_due = record.kind == Kind::Frame && record.unix_ms >= due_ms;
        if is_due {
            due_ms = record.unix_ms.saturating_add(SPACING_MS);
        }
        is_due || record.kind == Kind::Base || Some(record.unix_ms) == last_ms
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
