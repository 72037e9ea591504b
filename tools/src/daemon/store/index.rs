//! Each segment's findings in a small file of their own, so that a search reads no frames.
//!
//! The file is written before the frames that it tells of, and is empty if there are none. It only
//! repeats the segment: where it is missing or damaged, a search reads that instead.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use sparktop_model::finding::Finding;
use sparktop_model::findings::{FindingLog, Tracker};
use sparktop_model::frame::{FrameData, Source};
use sparktop_model::parse::parse_frame;
use zstd::zstd_safe::DCtx;

use super::contents::SegmentContents;
use super::folder::{self, SegmentName};

const FOLDER: &str = "findings";
const SCRATCH_FILE: &str = "sparktop.tmp";
/// The end of a finding that lasts is brought up to date so often.
const BETWEEN_UPDATES_MS: u64 = 10_000;

/// The findings of one segment, without their stacks.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct SegmentFindings {
    pub(super) source: Arc<Source>,
    pub(super) findings: Vec<Finding>,
}

/// Gathers those from frames.
#[derive(Clone, Default)]
pub(super) struct Indexer {
    source: Arc<Source>,
    log: FindingLog,
    /// When there was last anything new.
    changed_ms: Option<u64>,
}

impl Indexer {
    /// Takes the frame that is stored with this time. Returns whether the file should be written now.
    pub(super) fn follow(&mut self, frame: &FrameData, unix_ms: u64) -> bool {
        let outline = |log: &FindingLog| {
            Vec::from_iter(log.findings().iter().map(|it| (it.kind, it.from_ns, it.active)))
        };
        let (before, start_ms) =
            (outline(&self.log), unix_ms.saturating_sub(frame.elapsed_ns / 1_000_000));
        let date = |ns: u64| Some(start_ms.saturating_add(ns / 1_000_000));
        let brief = |it: &Finding| Finding {
            from_unix_ms: date(it.from_ns),
            until_unix_ms: date(it.until_ns),
            active: it.active && !frame.last,
            others: Vec::new(),
            ..it.clone()
        };
        self.log.follow(&Vec::from_iter(frame.findings.iter().map(brief)));
        self.source = Arc::clone(&frame.source);
        let is_due = |changed_ms| {
            !frame.findings.is_empty() && unix_ms.abs_diff(changed_ms) >= BETWEEN_UPDATES_MS
        };
        let has_news = self.changed_ms.is_none_or(is_due) || before != outline(&self.log);
        self.changed_ms = if has_news { Some(unix_ms) } else { self.changed_ms };
        has_news
    }

    /// Goes through a stored segment.
    pub(super) fn of(contents: &SegmentContents) -> Self {
        let (mut indexer, mut zstd, mut tracker) =
            (Self::default(), DCtx::create(), Tracker::default());
        let [none, any] = [&br#""findings":[]"#[..], br#""findings""#].map(memmem::Finder::new);
        for (unix_ms, payload) in &contents.frames {
            let Some(json) = contents.json(&mut zstd, payload) else { continue };
            if none.find(&json).is_some() {
                indexer.log.follow(&[]);
            } else if let Ok(mut frame) = parse_frame(&json) {
                if any.find(&json).is_none() {
                    tracker.annotate(&mut frame);
                }
                indexer.follow(&frame, *unix_ms);
            }
        }
        indexer
    }

    pub(super) fn findings(&self) -> SegmentFindings {
        let findings =
            self.log.findings().iter().map(|it| Finding { stack: None, ..it.clone() }).collect();
        SegmentFindings { source: Arc::clone(&self.source), findings }
    }

    /// The content of the file.
    pub(super) fn to_bytes(&self) -> io::Result<Vec<u8>> {
        Ok(if self.log.findings().is_empty() {
            Vec::new()
        } else {
            serde_json::to_vec(&self.findings())?
        })
    }
}

pub(super) fn path(dir: &Path, name: SegmentName) -> PathBuf {
    dir.join(FOLDER).join(name.to_string())
}

/// Readers see the file whole, before or after.
pub(super) fn write(dir: &Path, name: SegmentName, bytes: &[u8]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o750).create(dir.join(FOLDER))?;
    let scratch = dir.join(FOLDER).join(SCRATCH_FILE);
    let _ = fs::remove_file(&scratch);
    let written = folder::appending().create_new(true).open(&scratch)?.write_all(bytes);
    written
        .and_then(|()| fs::rename(&scratch, path(dir, name)))
        .inspect_err(|_| _ = fs::remove_file(&scratch))
}

pub(super) fn read(dir: &Path, name: SegmentName) -> Option<SegmentFindings> {
    let file = path(dir, name);
    match file.metadata().ok()?.len() {
        0 => Some(SegmentFindings::default()),
        _ => serde_json::from_slice(&fs::read(file).ok()?).ok(),
    }
}

pub(super) fn remove(dir: &Path, name: SegmentName) -> io::Result<()> {
    fs::remove_file(path(dir, name))
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Removes the files of segments that were deleted by hand.
pub(super) fn remove_all_but(dir: &Path, is_kept: impl Fn(SegmentName) -> bool) {
    let files = fs::read_dir(dir.join(FOLDER)).into_iter().flatten().flatten();
    let names = files.filter_map(|it| SegmentName::of_stem(it.file_name().to_str()?));
    names.filter(|&name| !is_kept(name)).for_each(|name| _ = remove(dir, name));
}
